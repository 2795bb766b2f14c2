//! The syncer's side of the hub: its credentials, its heartbeat, and what it reads there.

pub(crate) mod credentials;
pub(crate) mod heartbeat;
pub(crate) mod restore;
mod token;
pub(crate) mod watches;

use berth_placement_api::layout::{HEARTBEAT, SYNCER, target_namespace};

use crate::client::escape;

const TARGETS: &str = "/apis/workload.kcp.io/v1alpha1/synctargets";

/// All that a syncer's account may reach.
pub(crate) struct Paths {
    pub(crate) target: String,
    pub(crate) bindings: String,
    pub(crate) lease: String,
    secrets: String,
    token: String,
}

impl Paths {
    pub(crate) fn new(target: &str) -> Self {
        let namespace = format!("namespaces/{}", target_namespace(target));
        Self {
            target: format!("{TARGETS}/{}", escape(target)),
            bindings: format!("/apis/placement.kcp.io/v1alpha1/{namespace}/placementbindings"),
            lease: format!("/apis/coordination.k8s.io/v1/{namespace}/leases/{HEARTBEAT}"),
            secrets: format!("/api/v1/{namespace}/secrets"),
            token: format!("/api/v1/{namespace}/serviceaccounts/{SYNCER}/token"),
        }
    }
}
