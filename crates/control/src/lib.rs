//! The controller's logic, as a state machine without I/O.
//!
//! A [`Controller`] is told what is on the hub as [`Event`]s, and asks for writes as [`Request`]s. It
//! holds the scheduler loop round the Planner, the allocator, the status writer, the health monitor and the
//! publisher. It reads no clock, so a simulation can drive the very code that runs live.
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
//!     Event::Sight(root, Sight { cluster: "root".into(), governed: true, tenant: true, provider: true, ..Sight::default() }),
//!     Event::Elected(1),
//! ] {
//!     controller.handle(event, now);
//! }
//! let requests = controller.tick(now).requests;
//! let first = requests.iter().find(|it| it.address.resource == Resource::Decision).unwrap();
//! let Action::Create(decision) = &first.action else { unreachable!() };
//! assert_eq!(decision["spec"]["clusters"][0]["clusterName"], "fra-1");
//! ```

mod allocator;
mod controller;
mod convert;
mod decision;
mod definition;
mod event;
mod figures;
mod health;
mod parts;
mod publish;
mod records;
mod request;
mod revisions;
mod scheduler;
mod settings;
mod sorted;
mod status;
mod store;

pub use crate::controller::{Controller, Tick};
pub use crate::event::{Address, Event, Resource, Sight, Visibility};
pub use crate::figures::{Figures, Interests};
pub use crate::request::{Action, Answer, Request, RequestId};
pub use crate::settings::Settings;
pub use crate::status::{StuckSeconds, Troubles, undiscovered};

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

/// The start of a text, in at most so many bytes.
fn clipped(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(most.saturating_sub(3))])
}

/// `new`, with a null for each field that only `old` has.
fn replacing(old: &serde_json::Value, mut new: serde_json::Value) -> serde_json::Value {
    if let (Some(old), Some(new)) = (old.as_object(), new.as_object_mut()) {
        for (field, before) in old {
            let after =
                new.remove(field).map_or(serde_json::Value::Null, |after| replacing(before, after));
            new.insert(field.clone(), after);
        }
    }
    new
}
