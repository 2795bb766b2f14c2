//! The kinds that the commands read and write.

use berth_placement_api::{self as berth, multicluster};
use k8s_openapi::api::{admissionregistration, apps, coordination, core, rbac};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions;
use serde_json::{Value, json};

/// A kind, and where a server has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Kind {
    pub(crate) name: &'static str,
    pub(crate) api_version: &'static str,
    pub(crate) plural: &'static str,
}

const fn typed<K: k8s_openapi::Resource>() -> Kind {
    Kind { name: K::KIND, api_version: K::API_VERSION, plural: K::URL_PATH_SEGMENT }
}

/// For kcp's kinds, of which there is no Rust type.
const fn kcp(api_version: &'static str, name: &'static str, plural: &'static str) -> Kind {
    Kind { name, api_version, plural }
}

macro_rules! kinds {
    ($($constant:ident: $kind:expr,)*) => {
        $(pub(crate) const $constant: Kind = $kind;)*
        const ALL: &[Kind] = &[$($constant,)*];
    };
}

kinds! {
    NAMESPACE: typed::<core::v1::Namespace>(),
    SECRET: typed::<core::v1::Secret>(),
    CONFIG_MAP: typed::<core::v1::ConfigMap>(),
    ACCOUNT: typed::<core::v1::ServiceAccount>(),
    DEPLOYMENT: typed::<apps::v1::Deployment>(),
    LEASE: typed::<coordination::v1::Lease>(),
    CRD: typed::<apiextensions::v1::CustomResourceDefinition>(),
    ADMISSION_POLICY: typed::<admissionregistration::v1::ValidatingAdmissionPolicy>(),
    ADMISSION_BINDING: typed::<admissionregistration::v1::ValidatingAdmissionPolicyBinding>(),
    ROLE: typed::<rbac::v1::Role>(),
    ROLE_BINDING: typed::<rbac::v1::RoleBinding>(),
    CLUSTER_ROLE: typed::<rbac::v1::ClusterRole>(),
    CLUSTER_ROLE_BINDING: typed::<rbac::v1::ClusterRoleBinding>(),
    TARGET: typed::<berth::SyncTarget>(),
    WORKLOAD: typed::<berth::Workload>(),
    PLACEMENT: typed::<berth::WorkloadPlacement>(),
    DECISION: typed::<berth::PlacementDecision>(),
    ALLOCATION: typed::<berth::TargetAllocation>(),
    POLICY: typed::<berth::PlacementPolicy>(),
    PRIORITY_CLASS: typed::<berth::PlacementPriorityClass>(),
    WORKLOAD_KIND: typed::<berth::WorkloadKind>(),
    QUOTA: typed::<berth::PlacementQuota>(),
    PUBLISHED: typed::<berth::PublishedDecision>(),
    WORKSPACE: typed::<berth::Workspace>(),
    SCHEMA: kcp("apis.kcp.io/v1alpha1", "APIResourceSchema", "apiresourceschemas"),
    ENDPOINT_SLICE: kcp("apis.kcp.io/v1alpha1", "APIExportEndpointSlice", "apiexportendpointslices"),
    EXPORT: kcp("apis.kcp.io/v1alpha2", "APIExport", "apiexports"),
    API_BINDING: kcp("apis.kcp.io/v1alpha2", "APIBinding", "apibindings"),
    LOGICAL_CLUSTER: kcp("core.kcp.io/v1alpha1", "LogicalCluster", "logicalclusters"),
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
        matches!(self, WORKLOAD | PLACEMENT | DECISION | ALLOCATION | PUBLISHED)
    }

    pub(crate) fn group(self) -> &'static str {
        berth_manifests::group_of(self.api_version)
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
