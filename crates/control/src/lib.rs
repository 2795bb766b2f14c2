//! The controller's logic, as a state machine without I/O.
//!
//! A [`Controller`] is told what is on the hub as [`Event`]s, and asks for writes as [`Request`]s. It
//! holds the scheduler loop round the Planner, the binder, the status aggregator and the health
//! monitor. It reads no clock, so a simulation can drive the very code that runs live.
//!
//! ```
//! use berth_control::{Action, Address, Controller, Event, Resource, Settings, Sight};
//! use berth_placement_api::{Timestamp, WorkspacePath};
//! use serde_json::json;
//!
//! let (root, now) = (WorkspacePath::root(), Timestamp::UNIX_EPOCH);
//! let target = json!({
//!     "metadata": {"name": "fra-1", "uid": "1", "resourceVersion": "1"},
//!     "status": {"phase": "Ready"},
//! });
//! let placement = json!({
//!     "metadata": {"name": "shop", "namespace": "default", "uid": "2", "resourceVersion": "2"},
//! });
//! let mut controller = Controller::new(Settings::default());
//! for event in [
//!     Event::Seen(Address::new(Resource::Target, &root, "", "fra-1"), target),
//!     Event::Seen(Address::new(Resource::Placement, &root, "default", "shop"), placement),
//!     Event::Sight(root, Sight { cluster: "root".into(), governed: true, tenant: true, provider: true }),
//!     Event::Elected(1),
//! ] {
//!     controller.handle(event, now);
//! }
//! let requests = controller.tick(now).requests;
//! let first = requests.iter().find(|it| it.address.resource == Resource::Decision).unwrap();
//! let Action::Create(decision) = &first.action else { unreachable!() };
//! assert_eq!(decision["spec"]["clusters"][0]["clusterName"], "fra-1");
//! ```

mod binder;
mod calls;
mod controller;
mod edits;
mod event;
mod figures;
mod health;
mod intake;
mod profiles;
mod proof;
mod publish;
mod queue;
mod records;
mod request;
mod revisions;
mod scheduler;
mod settings;
mod sorted;
mod status;
mod stuck;
mod troubles;
mod versions;

pub use crate::controller::{Controller, Tick};
pub use crate::event::{Address, Event, Resource, Sight};
pub use crate::figures::{Figures, Interests};
pub use crate::request::{Action, Answer, Request, RequestId};
pub use crate::settings::Settings;
pub use crate::status::undiscovered;
pub use crate::stuck::StuckSeconds;
pub use crate::troubles::Troubles;

fn after(
    time: berth_placement_api::Timestamp,
    delay: std::time::Duration,
) -> berth_placement_api::Timestamp {
    time.checked_add(delay).unwrap_or(berth_placement_api::Timestamp::MAX)
}

/// JSON in an allocation of just its size, to be kept for long.
fn as_text(value: &impl serde::Serialize) -> Box<str> {
    serde_json::to_string(value).unwrap_or_default().as_str().into()
}
