//! Installs berth on a hub, joins clusters to it, and applies files.
//!
//! Each live command of `berth` is a function over a [`Hub`](berth_hub::Hub), which may be
//! Kubernetes or kcp. It tells what it does through [`Notes`].
//!
//! ```no_run
//! use berth_admin::{InitOptions, JoinOptions};
//! use berth_hub::Hub;
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let hub = Hub::connect(None, None).await?;
//! berth_admin::init(&hub, &InitOptions::default(), &|note| println!("{note:?}")).await?;
//!
//! let mut options = JoinOptions::default();
//! options.labels.insert("region".into(), "eu".into());
//! options.outside = true;
//! let joined = berth_admin::join(&hub, "fra-1", &options, &|_| {}).await?;
//! joined.credentials.write("fra-1.kubeconfig".as_ref())?;
//! # Ok(())
//! # }
//! ```

mod api;
mod apply;
mod certificate;
mod credentials;
mod error;
mod fleet;
mod holds;
mod install;
mod json;
mod migrate;
mod note;
mod pages;
mod patience;
mod rbac;
mod recover;
mod signals;
mod state;
mod tree;
mod view;

pub use crate::apply::delete::delete;
pub use crate::apply::wrap::{Wrapped, wrap};
pub use crate::apply::{ApplyOptions, Changeset, apply};
pub use crate::certificate::ClientCertificate;
pub use crate::credentials::Credentials;
pub use crate::error::{Error, Problem};
pub use crate::fleet::drain::{DrainOptions, cordon, drain, uncordon};
pub use crate::fleet::grant::{Reach, RevokeOptions, grant, revoke};
pub use crate::fleet::join::{JoinOptions, Joined, join, wait_for_target};
pub use crate::fleet::member::Remains;
pub use crate::fleet::trust::{revoke_trust, trust};
pub use crate::fleet::unjoin::{UnjoinOptions, Unjoined, unjoin};
pub use crate::holds::{acknowledge_placement, acknowledge_targets};
pub use crate::install::enable::{EnableOptions, enable, enable_objects, kcp_bindings};
pub use crate::install::{
    InitOptions, certified_controller, controller_credentials, init, init_objects, kcp_objects,
    kubernetes_objects,
};
pub use crate::migrate::migrate;
pub use crate::note::{Change, Note, Notes};
pub use crate::recover::{Difference, Differences};
pub use crate::signals::{AcknowledgeOptions, acknowledge, rebalance};
pub use crate::view::overlay::Overlay;
pub use crate::view::overview::{overview, placement_overview};
pub use crate::view::snapshot::{Snapshot, SnapshotOptions};
