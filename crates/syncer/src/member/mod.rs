//! What is on the member, in slim form, and the tasks that keep it current.

pub(crate) mod claims;
pub(crate) mod discovery;
mod objects;
pub(crate) mod owners;
mod pods;
mod record_store;
pub(crate) mod records;
pub(crate) mod volumes;
pub(crate) mod watches;

pub(crate) use self::objects::{Objects, Seen};
pub(crate) use self::pods::{Owner, Pod, Pods};
pub(crate) use self::record_store::RecordStore;

/// The object whose uid identifies a cluster.
pub(crate) const CLUSTER_ID_PATH: &str = "/api/v1/namespaces/kube-system";
