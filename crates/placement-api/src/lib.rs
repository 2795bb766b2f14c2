//! The objects of berth, with their validation, schemas and exact quantities.
//!
//! A [`SyncTarget`] is one cluster, a [`WorkloadPlacement`] is what a tenant wants, and a
//! [`PlacementDecision`] is what berth decided. Every kind implements kube's [`Resource`](kube_core::Resource).
//!
//! ```
//! use berth_placement_api::{Object, WorkloadPlacement};
//!
//! let placement: WorkloadPlacement = serde_json::from_value(serde_json::json!({
//!     "metadata": {"name": "shop"},
//!     "spec": {"constraints": {"minClusters": 3, "maxClusters": 2}},
//! }))?;
//! let errors = Object::from(placement).validate();
//! assert_eq!(errors[0].path.to_string(), "spec.constraints.minClusters");
//! # Ok::<(), serde_json::Error>(())
//! ```
//!
//! As with any library on `k8s-openapi`, the final binary chooses the Kubernetes version:
//! `k8s-openapi = { version = "0.29", features = ["v1_33"] }`.

pub mod conditions;
mod crd;
mod delivery;
mod demand;
mod field;
pub mod grant;
mod hold;
mod key;
mod kinds;
pub mod layout;
pub mod limits;
mod manifest;
pub mod matching;
pub mod multicluster;
pub mod names;
mod object;
mod quantity;
mod resources;
pub mod terminal;
mod validate;

pub use k8s_openapi::api::core::v1::{NodeSelectorTerm, Taint, Toleration};
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    LabelSelector, LabelSelectorRequirement, ObjectMeta, Time,
};
pub use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
pub use k8s_openapi::jiff::Timestamp;

pub use crate::crd::crds;
pub use crate::delivery::Delivery;
pub use crate::demand::{ApiNeed, BasePods, Demand, Pod, PodCount};
pub use crate::field::{FieldError, FieldPath, Segment, nearest};
pub use crate::hold::{HeldBack, HoldReason, remove_orphaned_command};
pub use crate::key::{PathError, PlacementKey, TargetKey, WorkspacePath};
pub use crate::kinds::*;
pub use crate::manifest::{Manifest, ManifestId};
pub use crate::object::{Input, Kind, Malformed, Object, ObjectId};
pub use crate::quantity::{Quantity, QuantityError};
pub use crate::resources::{ResourceList, Resources};

/// The labels of an object or a node.
pub type Labels = std::collections::BTreeMap<String, String>;
