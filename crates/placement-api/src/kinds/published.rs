//! What Argo CD is told.

use super::resource::{is_default, parts, resource};
use crate::PlacementRef;

resource! {
    /// The clusters of one placement, in the shape that Argo CD's cluster decision generator reads.
    PublishedDecision, "placement.kcp.io", "publisheddecisions", NamespaceResourceScope,
    PublishedDecisionSpec, PublishedDecisionStatus
}

parts! {
    /// Whose decision it is.
    pub struct PublishedDecisionSpec {
        /// The placement.
        #[serde(default, skip_serializing_if = "is_default")]
        pub placement_ref: Option<PlacementRef>,
    }

    /// The list. It is no subresource, so the object is never seen without it.
    pub struct PublishedDecisionStatus {
        /// The clusters, by workspace and name.
        pub decisions: Vec<PublishedCluster>,
    }

    /// One cluster. Each field is a parameter of a template, and so is a string.
    pub struct PublishedCluster {
        /// The cluster's name.
        pub cluster_name: String,
        /// The cluster's workspace.
        pub workspace: String,
        /// The replicas that are to run there.
        pub replicas: String,
        /// `true` if it has lost its share and is listed only for a while, and else `false`.
        pub leaving: String,
    }
}
