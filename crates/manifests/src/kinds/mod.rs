//! What is known of a kind from its name alone.

mod built_in;

use berth_placement_api::{Kind, ManifestId, ManifestRef};

pub(crate) use self::built_in::{GROUPS, Group};

/// What the objects of a kind are for, as far as berth treats them in a way of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A Deployment.
    Deployment,
    /// A `StatefulSet`.
    StatefulSet,
    /// A `ReplicaSet` or a `ReplicationController`.
    ReplicaSet,
    /// A `DaemonSet`.
    DaemonSet,
    /// A Job.
    Job,
    /// A `CronJob`.
    CronJob,
    /// A Pod.
    Pod,
    /// A `HorizontalPodAutoscaler`, or KEDA's `ScaledObject`.
    Autoscaler,
    /// A `PersistentVolumeClaim`.
    Claim,
    /// A `ServiceAccount`.
    ServiceAccount,
    /// A `CustomResourceDefinition`.
    Definition,
    /// An `APIService`.
    ApiService,
    /// A Namespace.
    Namespace,
    /// A `ConfigMap` or a Secret.
    Config,
    /// Any other kind that is known to run no pods.
    Passive,
    /// A kind whose controller may run pods that berth cannot see.
    Custom,
}

impl Role {
    /// The role of an object.
    pub fn of(object: &ManifestRef) -> Self {
        Self::of_kind(&object.group, &object.kind)
    }

    /// The role of a kind. The core group is the empty one.
    pub fn of_kind(group: &str, kind: &str) -> Self {
        match (group, kind) {
            ("apps" | "extensions", "Deployment") => Self::Deployment,
            ("apps", "StatefulSet") => Self::StatefulSet,
            ("apps" | "extensions", "ReplicaSet") | ("", "ReplicationController") => {
                Self::ReplicaSet
            }
            ("apps" | "extensions", "DaemonSet") => Self::DaemonSet,
            ("batch", "Job") => Self::Job,
            ("batch", "CronJob") => Self::CronJob,
            ("", "Pod") => Self::Pod,
            ("", "PersistentVolumeClaim") => Self::Claim,
            ("", "ServiceAccount") => Self::ServiceAccount,
            ("", "Namespace") => Self::Namespace,
            ("", "ConfigMap" | "Secret") => Self::Config,
            ("autoscaling", "HorizontalPodAutoscaler") | ("keda.sh", "ScaledObject") => {
                Self::Autoscaler
            }
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Self::Definition,
            ("apiregistration.k8s.io", "APIService") => Self::ApiService,
            _ if runs_no_pods(group, kind) => Self::Passive,
            _ => Self::Custom,
        }
    }

    /// Whether it is a pod, or has a template of pods where Kubernetes defines one.
    pub fn has_pods(self) -> bool {
        self.keeps_pods() || self.runs_once() || self == Self::CronJob
    }

    /// Whether it keeps a number of pods running.
    pub fn keeps_pods(self) -> bool {
        self.is_replicated() || self == Self::DaemonSet
    }

    /// Whether nothing starts it again once it has ended.
    pub fn runs_once(self) -> bool {
        matches!(self, Self::Job | Self::Pod)
    }

    /// Whether it has a pod template and a count of replicas.
    pub(crate) fn is_replicated(self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet | Self::ReplicaSet)
    }

    /// The field that scaling changes, if the kind can be scaled.
    pub(crate) fn count_field(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Deployment | Self::StatefulSet | Self::ReplicaSet | Self::Custom => {
                Some(&["spec", "replicas"])
            }
            Self::Job => Some(&["spec", "parallelism"]),
            Self::CronJob => Some(&["spec", "jobTemplate", "spec", "parallelism"]),
            _ => None,
        }
    }

    /// Where the spec of a Job is, in the kinds that have one.
    pub(crate) fn job_spec(self) -> Option<&'static str> {
        match self {
            Self::Job => Some("/spec"),
            Self::CronJob => Some("/spec/jobTemplate/spec"),
            _ => None,
        }
    }
}

/// The API group in an `apiVersion`, which is empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub(crate) fn is_berths(group: &str) -> bool {
    Kind::ALL.iter().any(|kind| kind.group() == group)
}

/// Whether a selector may take this object.
pub(crate) fn is_selectable(id: &ManifestId) -> bool {
    !(is_berths(&id.group) || (id.group.is_empty() && id.kind == "Namespace"))
}

/// Whether an object runs pods, or is of an unknown kind that may.
pub fn is_workload(id: &ManifestId) -> bool {
    match Role::of_kind(&id.group, &id.kind) {
        Role::Custom => may_hide_pods(&id.group, &id.kind),
        role => role.has_pods(),
    }
}

/// Whether a kind is not known to berth, so that its controller may run pods that no manifest shows.
///
/// ```
/// assert!(berth_manifests::may_hide_pods("serving.knative.dev", "Service"));
/// assert!(!berth_manifests::may_hide_pods("", "Service"));
/// ```
pub fn may_hide_pods(group: &str, kind: &str) -> bool {
    !runs_no_pods(group, kind) && !is_configuration(group, kind)
}

/// Whether the objects of a kind are known to keep no data, apart from the volumes of a pod template.
pub fn is_stateless(group: &str, kind: &str) -> bool {
    match (group, kind) {
        ("", "PersistentVolume")
        | ("snapshot.storage.k8s.io", "VolumeSnapshot" | "VolumeSnapshotContent") => false,
        ("gateway.networking.k8s.io", "Gateway") => true,
        _ => !may_hide_pods(group, kind),
    }
}

/// Whether deleting an object of a kind itself destroys data, as with a claim, a volume, a snapshot or a CRD.
pub fn is_data(group: &str, kind: &str) -> bool {
    matches!(Role::of_kind(group, kind), Role::Claim | Role::Definition)
        || !(is_stateless(group, kind) || may_hide_pods(group, kind))
}

/// Further kinds of add-ons that only configure something. Their role stays [`Role::Custom`].
fn is_configuration(group: &str, kind: &str) -> bool {
    let kinds = match group {
        "acme.cert-manager.io"
        | "appmesh.k8s.aws"
        | "autoscaling.k8s.io"
        | "config.gatekeeper.sh"
        | "configuration.konghq.com"
        | "constraints.gatekeeper.sh"
        | "crd.projectcalico.org"
        | "elbv2.k8s.aws"
        | "extensions.istio.io"
        | "externaldns.k8s.io"
        | "gateway.envoyproxy.io"
        | "gateway.networking.x-k8s.io"
        | "generators.external-secrets.io"
        | "getambassador.io"
        | "k8s.cni.cncf.io"
        | "k8s.nginx.org"
        | "kueue.x-k8s.io"
        | "linkerd.io"
        | "metallb.io"
        | "monitoring.googleapis.com"
        | "multicluster.x-k8s.io"
        | "mutations.gatekeeper.sh"
        | "networking.gke.io"
        | "policies.kyverno.io"
        | "projectcalico.org"
        | "projectcontour.io"
        | "secrets.hashicorp.com"
        | "security.openshift.io"
        | "split.smi-spec.io"
        | "templates.gatekeeper.sh"
        | "traefik.containo.us" => return true,
        "argoproj.io" => {
            "AnalysisTemplate ClusterAnalysisTemplate ClusterWorkflowTemplate WorkflowTemplate"
        }
        "cloud.google.com" => "BackendConfig",
        "grafana.integreatly.org" => "GrafanaDashboard GrafanaDatasource GrafanaFolder",
        "opentelemetry.io" => "Instrumentation",
        "trainer.kubeflow.org" => "ClusterTrainingRuntime TrainingRuntime",
        "operator.victoriametrics.com" => "VMPodScrape VMProbe VMRule VMServiceScrape",
        _ => return false,
    };
    kinds.split(' ').any(|known| known == kind)
}

/// An object's role is part of its revision, so a kind that is added here is rolled out again.
/// Add new kinds to [`is_configuration`].
fn runs_no_pods(group: &str, kind: &str) -> bool {
    match group {
        // Add-ons whose objects are only configuration.
        "bitnami.com"
        | "cert-manager.io"
        | "cilium.io"
        | "external-secrets.io"
        | "kyverno.io"
        | "networking.istio.io"
        | "policy.linkerd.io"
        | "policy.networking.k8s.io"
        | "route.openshift.io"
        | "secrets-store.csi.x-k8s.io"
        | "security.istio.io"
        | "snapshot.storage.k8s.io"
        | "telemetry.istio.io"
        | "traefik.io"
        | "trust.cert-manager.io" => true,
        "gateway.networking.k8s.io" => kind != "Gateway",
        "keda.sh" => kind != "ScaledJob",
        "monitoring.coreos.com" => {
            !matches!(kind, "Alertmanager" | "Prometheus" | "PrometheusAgent" | "ThanosRuler")
        }
        _ => Group::named(group).is_some(),
    }
}

/// Whether a kind of Kubernetes, or of a common add-on, has no namespace.
pub(crate) fn is_cluster_scoped(group: &str, kind: &str) -> bool {
    if let Some(built_in) = Group::named(group) {
        return built_in.is_cluster_scoped(kind);
    }
    let kinds = match group {
        "constraints.gatekeeper.sh" | "templates.gatekeeper.sh" => return true,
        "apiextensions.crossplane.io" => "CompositeResourceDefinition Composition",
        "argoproj.io" => "ClusterAnalysisTemplate ClusterWorkflowTemplate",
        "cert-manager.io" => "ClusterIssuer",
        "cilium.io" => "CiliumClusterwideNetworkPolicy CiliumLoadBalancerIPPool",
        "crd.projectcalico.org" | "projectcalico.org" => {
            "GlobalNetworkPolicy GlobalNetworkSet IPPool"
        }
        "external-secrets.io" => "ClusterExternalSecret ClusterSecretStore",
        "gateway.networking.k8s.io" => "GatewayClass",
        "karpenter.k8s.aws" => "EC2NodeClass",
        "karpenter.sh" => "NodeClaim NodePool",
        "keda.sh" => "ClusterTriggerAuthentication",
        "kueue.x-k8s.io" => "AdmissionCheck ClusterQueue ResourceFlavor WorkloadPriorityClass",
        "kyverno.io" => "ClusterCleanupPolicy ClusterPolicy",
        "nvidia.com" => "ClusterPolicy",
        "pkg.crossplane.io" => "Configuration Function Provider",
        "policy.networking.k8s.io" => "AdminNetworkPolicy BaselineAdminNetworkPolicy",
        "security.openshift.io" => "SecurityContextConstraints",
        "snapshot.storage.k8s.io" => "VolumeSnapshotClass VolumeSnapshotContent",
        "trainer.kubeflow.org" => "ClusterTrainingRuntime",
        "trust.cert-manager.io" => "Bundle",
        _ => return false,
    };
    kinds.split(' ').any(|known| known == kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workload_has_the_same_role_in_the_group_that_it_came_from() {
        for kind in ["Deployment", "ReplicaSet", "DaemonSet"] {
            assert_eq!(Role::of_kind("extensions", kind), Role::of_kind("apps", kind));
            assert!(Role::of_kind("extensions", kind).keeps_pods());
        }
        assert_eq!(Role::of_kind("extensions", "StatefulSet"), Role::Passive);
        assert_eq!(Role::of_kind("example.com", "Deployment"), Role::Custom);
    }

    #[test]
    fn a_kind_of_a_later_release_is_namespaced_unless_its_whole_group_is_not() {
        assert!(is_cluster_scoped("admissionregistration.k8s.io", "Later"));
        assert!(!is_cluster_scoped("scheduling.k8s.io", "Later"));
        assert!(is_cluster_scoped("scheduling.k8s.io", "PriorityClass"));
    }
}
