//! The wrapper in which manifests travel on a hub.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::resource::{is_default, parts, resource};

resource! {
    /// Manifests that are kept on the hub without running there. Placements select the manifests, never the wrapper.
    Workload, "workload.kcp.io", "workloads", NamespaceResourceScope, WorkloadSpec, WorkloadStatus
}

parts! {
    /// The wrapped manifests.
    pub struct WorkloadSpec {
        /// Whole objects, in the Workload's own namespace. Duplicates and berth's own kinds are refused, and on a hub so are Secrets.
        #[schemars(schema_with = "whole_objects")]
        #[serde(default, skip_serializing_if = "is_default")]
        pub manifests: Vec<Value>,
    }

    /// Whether berth has seen them. How they run is in the statuses of their placements.
    pub struct WorkloadStatus {
        /// The last generation that the statuses of the placements in its namespace take into account.
        #[serde(default, skip_serializing_if = "is_default")]
        pub observed_generation: Option<i64>,
    }
}

fn whole_objects(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    })
}
