//! The pod templates in a manifest.

use serde_json::Value;

use super::Role;

/// The template of one of Kubernetes' own workloads. A Pod is its own.
pub(crate) fn of_workload(role: Role, manifest: &Value) -> Option<&Value> {
    match role {
        Role::Pod => Some(manifest),
        Role::CronJob => manifest.pointer("/spec/jobTemplate/spec/template"),
        _ => manifest.pointer("/spec/template").filter(|_| role.has_pods()),
    }
}
