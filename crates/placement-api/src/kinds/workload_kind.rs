//! How to count the pods of a custom kind.

use super::resource::{is_default, parts, resource};

resource! {
    /// Describes a custom kind, so that berth can count its pods and judge its status. It counts only in berth's own workspace.
    WorkloadKind, "placement.kcp.io", "workloadkinds", ClusterResourceScope, WorkloadKindSpec
}

parts! {
    /// A kind, and CEL expressions over one `object` of it.
    pub struct WorkloadKindSpec {
        /// The API group of the kind.
        pub group: String,
        /// The kind.
        pub kind: String,
        /// Gives a list of pod sets. Each has a `name` and a `count`, and what one pod asks for: a pod `template`,
        /// plain `requests`, and the resource requirements of further `containers`, all of which add up.
        pub pod_sets: String,
        /// Gives the `group`, `kind` and `name` of another manifest, or nothing. `podSets` reads that as `referenced`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub refers_to: Option<String>,
        /// The JSON pointer of the count of replicas, such as `/spec/size`. With it, an object can be divided among clusters.
        #[serde(default, skip_serializing_if = "is_default")]
        pub replicas_path: Option<String>,
        /// Whether the object keeps data on its cluster, which pins it there. The default is that only its pods' volumes do.
        #[serde(default, skip_serializing_if = "is_default")]
        pub holds_data: Option<String>,
        /// Whether it runs as it should. The default is to go by the usual conditions and phases, and by its pods.
        #[serde(default, skip_serializing_if = "is_default")]
        pub ready: Option<String>,
        /// Whether it has finished well. With this, the kind runs once and then frees its capacity, like a Job.
        #[serde(default, skip_serializing_if = "is_default")]
        pub completed: Option<String>,
        /// Whether it has failed. For a kind that has `completed`, that is final.
        #[serde(default, skip_serializing_if = "is_default")]
        pub failed: Option<String>,
    }
}
