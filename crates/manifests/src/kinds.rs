//! What is known of a kind from its name alone.

use berth_placement_api::{Kind, ManifestId};

/// What berth reads in the objects of a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A workload with a pod template and a count of replicas, such as a Deployment.
    Replicated,
    Job,
    CronJob,
    Pod,
    DaemonSet,
    Autoscaler,
    Claim,
    ServiceAccount,
    Definition,
    /// A kind that is known to run no pods.
    Passive,
    /// A kind whose controller may run pods that berth cannot see.
    Custom,
}

impl Role {
    pub(crate) fn of(id: &ManifestId) -> Self {
        match (id.group.as_str(), id.kind.as_str()) {
            ("apps" | "extensions", "Deployment" | "ReplicaSet")
            | ("apps", "StatefulSet")
            | ("", "ReplicationController") => Self::Replicated,
            ("apps" | "extensions", "DaemonSet") => Self::DaemonSet,
            ("batch", "Job") => Self::Job,
            ("batch", "CronJob") => Self::CronJob,
            ("", "Pod") => Self::Pod,
            ("", "PersistentVolumeClaim") => Self::Claim,
            ("", "ServiceAccount") => Self::ServiceAccount,
            ("autoscaling", "HorizontalPodAutoscaler") | ("keda.sh", "ScaledObject") => {
                Self::Autoscaler
            }
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Self::Definition,
            (group, kind) if runs_no_pods(group, kind) => Self::Passive,
            _ => Self::Custom,
        }
    }

    /// The field that scaling changes, if the kind can be scaled.
    pub(crate) fn count_field(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Replicated | Self::Custom => Some(&["spec", "replicas"]),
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

pub(crate) fn is_berths(group: &str) -> bool {
    Kind::ALL.iter().any(|kind| kind.group() == group)
}

/// Whether a selector may take this object.
pub(crate) fn is_selectable(id: &ManifestId) -> bool {
    !(is_berths(&id.group) || (id.group.is_empty() && id.kind == "Namespace"))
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
        "operator.victoriametrics.com" => "VMPodScrape VMProbe VMRule VMServiceScrape",
        _ => return false,
    };
    kinds.split(' ').any(|known| known == kind)
}

/// An object's role is part of its revision, so a kind that is added here is rolled out again.
/// Add new kinds to [`is_configuration`].
fn runs_no_pods(group: &str, kind: &str) -> bool {
    match group {
        // Kubernetes itself.
        "" | "apps" | "autoscaling" | "batch" | "extensions" | "policy"
        | "admissionregistration.k8s.io" | "apiextensions.k8s.io" | "apiregistration.k8s.io"
        | "authentication.k8s.io" | "authorization.k8s.io" | "certificates.k8s.io"
        | "coordination.k8s.io" | "discovery.k8s.io" | "events.k8s.io"
        | "flowcontrol.apiserver.k8s.io" | "internal.apiserver.k8s.io" | "networking.k8s.io"
        | "node.k8s.io" | "rbac.authorization.k8s.io" | "resource.k8s.io" | "scheduling.k8s.io"
        | "storage.k8s.io" | "storagemigration.k8s.io"
        // Add-ons whose objects are only configuration.
        | "bitnami.com" | "cert-manager.io" | "cilium.io" | "external-secrets.io" | "kyverno.io"
        | "networking.istio.io" | "policy.linkerd.io" | "policy.networking.k8s.io"
        | "route.openshift.io" | "secrets-store.csi.x-k8s.io" | "security.istio.io"
        | "snapshot.storage.k8s.io" | "telemetry.istio.io" | "traefik.io"
        | "trust.cert-manager.io" => true,
        "gateway.networking.k8s.io" => kind != "Gateway",
        "keda.sh" => kind != "ScaledJob",
        "monitoring.coreos.com" => {
            !matches!(kind, "Alertmanager" | "Prometheus" | "PrometheusAgent" | "ThanosRuler")
        }
        _ => false,
    }
}

/// Whether a kind of Kubernetes, or of a common add-on, has no namespace.
pub(crate) fn is_cluster_scoped(group: &str, kind: &str) -> bool {
    let kinds = match group {
        "" => "ComponentStatus Namespace Node PersistentVolume",
        "admissionregistration.k8s.io"
        | "apiextensions.k8s.io"
        | "apiregistration.k8s.io"
        | "authentication.k8s.io"
        | "flowcontrol.apiserver.k8s.io"
        | "internal.apiserver.k8s.io"
        | "node.k8s.io"
        | "storagemigration.k8s.io" => return true,
        "authorization.k8s.io" => {
            "SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview"
        }
        "certificates.k8s.io" => "CertificateSigningRequest ClusterTrustBundle",
        "extensions" | "policy" => "PodSecurityPolicy",
        "networking.k8s.io" => "ClusterCIDR IPAddress IngressClass ServiceCIDR",
        "rbac.authorization.k8s.io" => "ClusterRole ClusterRoleBinding",
        "resource.k8s.io" => "DeviceClass DeviceTaintRule ResourceClass ResourceSlice",
        "scheduling.k8s.io" => "PriorityClass",
        "storage.k8s.io" => "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
        _ => return is_cluster_scoped_add_on(group, kind),
    };
    kinds.split(' ').any(|known| known == kind)
}

fn is_cluster_scoped_add_on(group: &str, kind: &str) -> bool {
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
        "trust.cert-manager.io" => "Bundle",
        _ => return false,
    };
    kinds.split(' ').any(|known| known == kind)
}
