//! The order in which the objects of a share are applied.

use berth_manifests::Role;
use berth_placement_api::ManifestRef;

/// When a kind is applied. Removal goes the other way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Definitions,
    /// What must be in force before the first pod is admitted.
    Policy,
    Accounts,
    /// A binding to a role that is missing is refused unless its author may bind any role.
    Grants,
    Config,
    Services,
    Workloads,
    /// What refers to workloads.
    Routing,
    Custom,
    /// What would refuse requests while its pods are not there.
    Webhooks,
}

impl Stage {
    pub(crate) fn of(object: &ManifestRef) -> Self {
        match (object.group.as_str(), object.kind.as_str()) {
            ("apiextensions.k8s.io", _) => Self::Definitions,
            ("", "ResourceQuota" | "LimitRange")
            | ("networking.k8s.io", "NetworkPolicy" | "IngressClass")
            | ("scheduling.k8s.io" | "storage.k8s.io" | "node.k8s.io", _) => Self::Policy,
            ("", "ServiceAccount") | ("rbac.authorization.k8s.io", "Role" | "ClusterRole") => {
                Self::Accounts
            }
            ("rbac.authorization.k8s.io", _) => Self::Grants,
            ("", "Service") => Self::Services,
            _ if Role::of(object).has_pods() => Self::Workloads,
            ("" | "resource.k8s.io", _) => Self::Config,
            ("apps" | "autoscaling" | "policy" | "networking.k8s.io" | "discovery.k8s.io", _) => {
                Self::Routing
            }
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Webhooks,
            _ => Self::Custom,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_comes_after_what_it_needs() {
        let order = [
            ("apiextensions.k8s.io", "CustomResourceDefinition"),
            ("networking.k8s.io", "NetworkPolicy"),
            ("", "ServiceAccount"),
            ("rbac.authorization.k8s.io", "RoleBinding"),
            ("", "Secret"),
            ("", "Service"),
            ("", "Pod"),
            ("autoscaling", "HorizontalPodAutoscaler"),
            ("example.com", "Deployment"),
            ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"),
        ];
        let stages = order.map(|(group, kind)| Stage::of(&ManifestRef::new(group, kind, "x")));
        assert!(stages.is_sorted_by(|a, b| a < b), "{stages:?}");
    }
}
