//! The table of Kubernetes' own API groups and kinds.

/// One of Kubernetes' own API groups.
pub(crate) struct Group {
    pub(crate) name: &'static str,
    /// Every version that it has had, the current one first. A group that ends in `*` may gain others.
    pub(crate) versions: &'static [&'static str],
    /// `None` where even the kinds of later releases are taken to be cluster-scoped.
    namespaced: Option<&'static str>,
    cluster_scoped: &'static str,
}

const fn group(
    name: &'static str,
    versions: &'static [&'static str],
    namespaced: &'static str,
    cluster_scoped: &'static str,
) -> Group {
    Group { name, versions, namespaced: Some(namespaced), cluster_scoped }
}

const fn cluster_wide(
    name: &'static str,
    versions: &'static [&'static str],
    kinds: &'static str,
) -> Group {
    Group { name, versions, namespaced: None, cluster_scoped: kinds }
}

const GROWING: &[&str] = &["v1", "*"];

/// A kind that two groups have is suggested in the first.
pub(crate) static GROUPS: [Group; 24] = [
    group(
        "",
        &["v1"],
        "ConfigMap Pod Secret Service ServiceAccount PersistentVolumeClaim Endpoints LimitRange \
         ResourceQuota ReplicationController PodTemplate Event Binding",
        "PersistentVolume Namespace Node ComponentStatus",
    ),
    group(
        "apps",
        &["v1", "v1beta2", "v1beta1"],
        "Deployment StatefulSet DaemonSet ReplicaSet ControllerRevision",
        "",
    ),
    group("batch", &["v1", "v1beta1", "v2alpha1"], "Job CronJob", ""),
    group("autoscaling", &["v2", "v1", "v2beta2", "v2beta1"], "HorizontalPodAutoscaler", ""),
    group("policy", &["v1", "v1beta1"], "PodDisruptionBudget Eviction", "PodSecurityPolicy"),
    group(
        "networking.k8s.io",
        &["v1", "v1beta1", "v1alpha1"],
        "Ingress NetworkPolicy",
        "IngressClass IPAddress ServiceCIDR ClusterCIDR",
    ),
    group(
        "rbac.authorization.k8s.io",
        &["v1", "v1beta1", "v1alpha1"],
        "Role RoleBinding",
        "ClusterRole ClusterRoleBinding",
    ),
    cluster_wide("apiextensions.k8s.io", &["v1", "v1beta1"], "CustomResourceDefinition"),
    cluster_wide("apiregistration.k8s.io", &["v1", "v1beta1"], "APIService"),
    cluster_wide(
        "admissionregistration.k8s.io",
        GROWING,
        "MutatingWebhookConfiguration ValidatingWebhookConfiguration MutatingAdmissionPolicy \
         MutatingAdmissionPolicyBinding ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
    ),
    cluster_wide("authentication.k8s.io", GROWING, "SelfSubjectReview TokenReview"),
    group(
        "authorization.k8s.io",
        GROWING,
        "LocalSubjectAccessReview",
        "SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview",
    ),
    group("certificates.k8s.io", GROWING, "", "CertificateSigningRequest ClusterTrustBundle"),
    group("coordination.k8s.io", GROWING, "Lease LeaseCandidate", ""),
    group("discovery.k8s.io", GROWING, "EndpointSlice", ""),
    group("events.k8s.io", GROWING, "Event", ""),
    cluster_wide("flowcontrol.apiserver.k8s.io", GROWING, "FlowSchema PriorityLevelConfiguration"),
    cluster_wide("internal.apiserver.k8s.io", &["v1alpha1", "*"], "StorageVersion"),
    cluster_wide("node.k8s.io", GROWING, "RuntimeClass"),
    group(
        "resource.k8s.io",
        GROWING,
        "ResourceClaim ResourceClaimTemplate",
        "DeviceClass DeviceTaintRule ResourceClass ResourceSlice",
    ),
    group("scheduling.k8s.io", GROWING, "", "PriorityClass"),
    group(
        "storage.k8s.io",
        GROWING,
        "CSIStorageCapacity",
        "StorageClass CSIDriver CSINode VolumeAttachment VolumeAttributesClass",
    ),
    cluster_wide("storagemigration.k8s.io", &["v1beta1", "*"], "StorageVersionMigration"),
    group(
        "extensions",
        &["v1beta1"],
        "Deployment DaemonSet ReplicaSet Ingress NetworkPolicy",
        "PodSecurityPolicy",
    ),
];

impl Group {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        GROUPS.iter().find(|group| group.name == name)
    }

    pub(crate) fn kinds(&self) -> impl Iterator<Item = &'static str> + use<> {
        let namespaced = self.namespaced.unwrap_or_default().split_ascii_whitespace();
        namespaced.chain(self.cluster_scoped.split_ascii_whitespace())
    }

    pub(super) fn is_cluster_scoped(&self, kind: &str) -> bool {
        self.namespaced.is_none()
            || self.cluster_scoped.split_ascii_whitespace().any(|known| known == kind)
    }
}
