//! Near misses of Kubernetes' own kinds, groups and versions, which would count as objects that run no pods.

use berth_placement_api::{FieldError, FieldPath};
use serde_json::Value;

/// One of Kubernetes' own API groups.
struct Group {
    name: &'static str,
    /// Every version that it has had, the current one first. A group that ends in `*` may gain others.
    versions: &'static [&'static str],
    kinds: &'static str,
}

const fn group(
    name: &'static str,
    versions: &'static [&'static str],
    kinds: &'static str,
) -> Group {
    Group { name, versions, kinds }
}

const GROWING: &[&str] = &["v1", "*"];

/// A kind that two groups have is suggested in the first.
const GROUPS: [Group; 19] = [
    group(
        "",
        &["v1"],
        "ConfigMap Pod Secret Service ServiceAccount PersistentVolumeClaim PersistentVolume \
         Namespace Endpoints LimitRange ResourceQuota ReplicationController PodTemplate Node \
         Event Binding ComponentStatus",
    ),
    group(
        "apps",
        &["v1", "v1beta2", "v1beta1"],
        "Deployment StatefulSet DaemonSet ReplicaSet ControllerRevision",
    ),
    group("batch", &["v1", "v1beta1", "v2alpha1"], "Job CronJob"),
    group("autoscaling", &["v2", "v1", "v2beta2", "v2beta1"], "HorizontalPodAutoscaler"),
    group("policy", &["v1", "v1beta1"], "PodDisruptionBudget PodSecurityPolicy Eviction"),
    group(
        "networking.k8s.io",
        &["v1", "v1beta1", "v1alpha1"],
        "Ingress IngressClass NetworkPolicy IPAddress ServiceCIDR ClusterCIDR",
    ),
    group(
        "rbac.authorization.k8s.io",
        &["v1", "v1beta1", "v1alpha1"],
        "Role RoleBinding ClusterRole ClusterRoleBinding",
    ),
    group("apiextensions.k8s.io", &["v1", "v1beta1"], "CustomResourceDefinition"),
    group("apiregistration.k8s.io", &["v1", "v1beta1"], "APIService"),
    group(
        "admissionregistration.k8s.io",
        GROWING,
        "MutatingWebhookConfiguration ValidatingWebhookConfiguration MutatingAdmissionPolicy \
         MutatingAdmissionPolicyBinding ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
    ),
    group("certificates.k8s.io", GROWING, "CertificateSigningRequest ClusterTrustBundle"),
    group("coordination.k8s.io", GROWING, "Lease LeaseCandidate"),
    group("discovery.k8s.io", GROWING, "EndpointSlice"),
    group("events.k8s.io", GROWING, "Event"),
    group("node.k8s.io", GROWING, "RuntimeClass"),
    group(
        "resource.k8s.io",
        GROWING,
        "DeviceClass ResourceClaim ResourceClaimTemplate ResourceClass ResourceSlice",
    ),
    group("scheduling.k8s.io", GROWING, "PriorityClass"),
    group(
        "storage.k8s.io",
        GROWING,
        "StorageClass CSIDriver CSINode CSIStorageCapacity VolumeAttachment VolumeAttributesClass",
    ),
    group(
        "extensions",
        &["v1beta1"],
        "Deployment DaemonSet ReplicaSet Ingress NetworkPolicy PodSecurityPolicy",
    ),
];

/// The names that kubectl accepts on its command line.
const SHORT_NAMES: [(&str, &str); 12] = [
    ("cj", "CronJob"),
    ("cm", "ConfigMap"),
    ("crd", "CustomResourceDefinition"),
    ("deploy", "Deployment"),
    ("ds", "DaemonSet"),
    ("hpa", "HorizontalPodAutoscaler"),
    ("pdb", "PodDisruptionBudget"),
    ("pvc", "PersistentVolumeClaim"),
    ("rs", "ReplicaSet"),
    ("sa", "ServiceAccount"),
    ("sts", "StatefulSet"),
    ("svc", "Service"),
];

impl Group {
    fn kinds(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.kinds.split(' ')
    }

    fn has(&self, kind: &str) -> bool {
        self.kinds().any(|known| known == kind)
    }

    fn serves(&self, version: &str) -> bool {
        let is_version = || {
            let digits = version.strip_prefix('v').unwrap_or_default();
            let digits = digits.replacen("alpha", "", 1).replacen("beta", "", 1);
            digits.parse::<u32>().is_ok()
        };
        self.versions
            .iter()
            .any(|&known| if known == "*" { is_version() } else { known == version })
    }

    fn api_version(&self) -> String {
        let version = self.versions[0];
        if self.name.is_empty() { version.to_owned() } else { format!("{}/{version}", self.name) }
    }

    /// Whether a group with a dot, which a CRD could define, is a slip for this one.
    fn is_misspelt_as(&self, written: &str) -> bool {
        match written.strip_suffix(".k8s.io") {
            Some(short) if self.name.split('.').next() == Some(short) => true,
            _ => self.name.contains('.') && distance(written, self.name, 1).is_some(),
        }
    }
}

pub(super) fn check(object: &Value) -> Vec<FieldError> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|it| object[it].as_str().unwrap_or(""));
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let own = GROUPS.iter().find(|it| it.name == group);
    if own.is_some_and(|it| it.has(kind) && it.serves(version)) {
        return Vec::new();
    }
    let Some((home, meant)) = meant(group, own, kind) else { return Vec::new() };
    let error = |field, message, suggestion| {
        let mut error = FieldError::new(FieldPath::of(field), message);
        error.suggestion = Some(suggestion);
        error
    };
    let mut errors = Vec::new();
    if home.name != group || !home.serves(version) {
        let written: String = api_version.chars().take(LONGEST_NAME).collect();
        errors.push(error("apiVersion", format!("{written:?} has no {meant}"), home.api_version()));
    }
    if meant != kind {
        errors.push(error("kind", format!("unknown kind {kind:?}"), meant.to_owned()));
    }
    errors
}

const LONGEST_NAME: usize = 253;

/// The built-in kind that was meant, and its group.
fn meant(
    group: &str,
    own: Option<&'static Group>,
    kind: &str,
) -> Option<(&'static Group, &'static str)> {
    let own = own.or_else(|| GROUPS.iter().find(|it| it.is_misspelt_as(group)));
    // The group of a CRD has a dot, so every other one can only be Kubernetes' own.
    let is_reserved = !group.contains('.');
    if own.is_none() && !is_reserved {
        return None;
    }
    let short = SHORT_NAMES.iter().find(|(short, _)| short.eq_ignore_ascii_case(kind));
    let kind = short.map_or(kind, |&(_, long)| long);
    let candidates = own.into_iter().chain(&GROUPS).flat_map(|home| {
        // A group with a dot gains kinds, and a new one may resemble a kind of another group.
        let is_open = is_reserved || own.is_some_and(|it| it.name == home.name);
        home.kinds().filter_map(move |known| {
            let most = if is_open { 1 + usize::from(known.len() > 5) } else { 0 };
            Some((distance(kind, known, most)?, home, known))
        })
    });
    candidates.min_by_key(|&(distance, ..)| distance).map(|(_, home, known)| (home, known))
}

/// The edits between two names, whatever their case, if they are at most `most`.
fn distance(written: &str, known: &str, most: usize) -> Option<usize> {
    if written.len().abs_diff(known.len()) > most {
        return None;
    }
    let distance = strsim::osa_distance(&written.to_lowercase(), &known.to_lowercase());
    (distance <= most).then_some(distance)
}
