//! The syncer's side of the hub: its credentials, its heartbeat, and what it reads there.

pub(crate) mod content;
pub(crate) mod credentials;
pub(crate) mod heartbeat;
pub(crate) mod reports;
pub(crate) mod restore;
pub(crate) mod watches;

use berth_placement_api::layout::{CONTENT_NAMESPACE, HEARTBEAT, page_name, target_namespace};

use crate::client::escape;

const TARGETS: &str = "/apis/workload.kcp.io/v1alpha1/synctargets";

/// All that a syncer's account may reach.
pub(crate) struct Paths {
    pub(crate) target: String,
    pages: String,
    pub(crate) lease: String,
    content: String,
}

impl Paths {
    pub(crate) fn new(target: &str) -> Self {
        let namespace = format!("namespaces/{}", target_namespace(target));
        Self {
            target: format!("{TARGETS}/{}", escape(target)),
            pages: format!("/apis/placement.kcp.io/v1alpha1/{namespace}/targetallocations"),
            lease: format!("/apis/coordination.k8s.io/v1/{namespace}/leases/{HEARTBEAT}"),
            content: format!("/api/v1/namespaces/{CONTENT_NAMESPACE}/secrets"),
        }
    }

    pub(crate) fn page(&self, index: u32) -> String {
        format!("{}/{}", self.pages, page_name(index))
    }
}
