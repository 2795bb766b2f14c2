//! The kinds that the commands read and write.

use berth_placement_api::multicluster;
use serde_json::{Value, json};

/// A kind, and where a server has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Kind {
    pub(crate) name: &'static str,
    pub(crate) api_version: &'static str,
    pub(crate) plural: &'static str,
}

macro_rules! kinds {
    ($($api_version:literal { $($constant:ident: $name:literal $plural:literal,)* })*) => {
        $($(pub(crate) const $constant: Kind =
            Kind { name: $name, api_version: $api_version, plural: $plural };)*)*
        const ALL: &[Kind] = &[$($($constant,)*)*];
    };
}

kinds! {
    "v1" {
        NAMESPACE: "Namespace" "namespaces",
        SECRET: "Secret" "secrets",
        ACCOUNT: "ServiceAccount" "serviceaccounts",
    }
    "apps/v1" { DEPLOYMENT: "Deployment" "deployments", }
    "coordination.k8s.io/v1" { LEASE: "Lease" "leases", }
    "apiextensions.k8s.io/v1" { CRD: "CustomResourceDefinition" "customresourcedefinitions", }
    "admissionregistration.k8s.io/v1" {
        ADMISSION_POLICY: "ValidatingAdmissionPolicy" "validatingadmissionpolicies",
        ADMISSION_BINDING: "ValidatingAdmissionPolicyBinding" "validatingadmissionpolicybindings",
    }
    "rbac.authorization.k8s.io/v1" {
        ROLE: "Role" "roles",
        ROLE_BINDING: "RoleBinding" "rolebindings",
        CLUSTER_ROLE: "ClusterRole" "clusterroles",
        CLUSTER_ROLE_BINDING: "ClusterRoleBinding" "clusterrolebindings",
    }
    "workload.kcp.io/v1alpha1" {
        TARGET: "SyncTarget" "synctargets",
        WORKLOAD: "Workload" "workloads",
    }
    "placement.kcp.io/v1alpha1" {
        PLACEMENT: "WorkloadPlacement" "workloadplacements",
        DECISION: "PlacementDecision" "placementdecisions",
        BINDING: "PlacementBinding" "placementbindings",
        POLICY: "PlacementPolicy" "placementpolicies",
        PRIORITY_CLASS: "PlacementPriorityClass" "placementpriorityclasses",
        QUOTA: "PlacementQuota" "placementquotas",
        PUBLISHED: "PublishedDecision" "publisheddecisions",
    }
    "apis.kcp.io/v1alpha1" {
        SCHEMA: "APIResourceSchema" "apiresourceschemas",
        ENDPOINT_SLICE: "APIExportEndpointSlice" "apiexportendpointslices",
    }
    "apis.kcp.io/v1alpha2" {
        EXPORT: "APIExport" "apiexports",
        API_BINDING: "APIBinding" "apibindings",
    }
    "tenancy.kcp.io/v1alpha1" { WORKSPACE: "Workspace" "workspaces", }
    "core.kcp.io/v1alpha1" { LOGICAL_CLUSTER: "LogicalCluster" "logicalclusters", }
}

pub(crate) const SIG_DECISION: Kind = Kind { api_version: multicluster::API_VERSION, ..DECISION };
pub(crate) const PROFILE: Kind =
    Kind { name: "ClusterProfile", plural: "clusterprofiles", ..SIG_DECISION };

impl Kind {
    pub(crate) fn of(object: &Value) -> Option<Self> {
        ALL.iter().copied().find(|kind| kind.is_of(object))
    }

    pub(crate) fn is_of(self, object: &Value) -> bool {
        object["kind"] == self.name && object["apiVersion"] == self.api_version
    }

    /// Whether it is one of berth's own that lives in a namespace.
    pub(crate) fn is_namespaced(self) -> bool {
        matches!(self, WORKLOAD | PLACEMENT | DECISION | BINDING | PUBLISHED)
    }

    pub(crate) fn group(self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// An object of this kind with these further fields. A cluster-scoped one has an empty namespace.
    pub(crate) fn object(self, namespace: &str, name: &str, mut fields: Value) -> Value {
        fields["apiVersion"] = self.api_version.into();
        fields["kind"] = self.name.into();
        fields["metadata"]["name"] = name.into();
        if !namespace.is_empty() {
            fields["metadata"]["namespace"] = namespace.into();
        }
        fields
    }

    /// An object that is nothing but its name.
    pub(crate) fn bare(self, namespace: &str, name: &str) -> Value {
        self.object(namespace, name, json!({}))
    }
}
