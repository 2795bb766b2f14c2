//! What ordinary Kubernetes manifests need from a cluster.
//!
//! A [`Catalog`] holds the manifests of one workspace. It resolves a placement to an
//! [`Application`]: the objects that the placement selects, the pods that they run, the APIs that
//! they need, and a revision that changes when they do. It also [renders](Catalog::render) them for one target.
//!
//! ```
//! use berth_manifests::Catalog;
//! use berth_placement_api::Manifest;
//! use serde_json::json;
//!
//! let web = json!({
//!     "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
//!     "spec": {"replicas": 3, "template": {"spec": {"containers": [
//!         {"name": "app", "resources": {"requests": {"cpu": "500m"}, "limits": {"memory": "1Gi"}}},
//!     ]}}},
//! });
//! let mut catalog = Catalog::default();
//! assert_eq!(catalog.insert(Manifest::new(web, "shop")?), []);
//!
//! let spec = serde_json::from_value(json!({"workloadSelector": {}}))?;
//! let demand = catalog.resolve("shop", &spec).map_err(|mut errors| errors.remove(0))?.demand;
//! assert_eq!(demand.replicas, 3);
//! assert_eq!(demand.replica.requests.to_string(), "cpu 500m, memory 1Gi, pods 1");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod application;
mod catalog;
mod clean;
mod content;
mod described;
mod kinds;
mod misreading;
mod read;
mod render;
mod resolve;
mod revision;
mod saved;
mod secret;
mod surge;
pub mod vault;
mod workload;

pub use crate::application::{Application, RunOnce};
pub use crate::catalog::Catalog;
pub use crate::content::{Content, PackedContent, SecretData, content_names, content_part};
pub use crate::described::{Description, Progress, WorkloadKinds};
pub use crate::kinds::{Role, group_of, is_data, is_stateless, is_workload, may_hide_pods};
pub use crate::misreading::misreadings;
pub use crate::read::{has_writable_host_path, pod_requests};
pub use crate::render::{Destination, rescale};
pub use crate::saved::{OpenedRevision, SavedRevision};
pub use crate::secret::{redact, secret_data};
pub use crate::surge::Surge;
pub use crate::workload::unwrap;
