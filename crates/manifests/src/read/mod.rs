//! Reads the fields of one manifest that berth needs. Of the others, it reports only [misreadings](misreading).

mod field;
mod pod;
mod references;
mod requests;
mod storage;

use std::cell::RefCell;
use std::collections::BTreeSet;

use berth_placement_api::{BasePods, FieldError, Labels, ManifestId, Pod, PodCount, Resources};
use serde_json::Value;

use self::field::ManifestField;
pub(crate) use self::references::References;
pub(crate) use self::storage::Storage;
pub use self::storage::has_writable_host_path;
use crate::kinds::{self, Role, group_of};
use crate::misreading;
use crate::surge::RollingUpdate;

/// All that berth knows of one manifest.
#[derive(Debug)]
pub(crate) struct Facts {
    pub(crate) role: Role,
    pub(crate) labels: Labels,
    pub(crate) pods: Option<(Pod, PodCount)>,
    pub(crate) storage: Storage,
    /// Whether Kubernetes promises that its pods never run twice at once.
    pub(crate) at_most_once: bool,
    /// Whether it is a Job, or a Pod that is not always restarted.
    pub(crate) runs_once: bool,
    /// The `completions` of a Job, or of the Jobs of a CronJob.
    pub(crate) completions: Option<u32>,
    /// Whether those have `completionMode: Indexed`.
    pub(crate) is_indexed: bool,
    /// The strategy of a Deployment that surges.
    pub(crate) rolling_update: Option<RollingUpdate>,
    pub(crate) references: References,
    /// The object that made it, if a controller did.
    pub(crate) controller: Option<Link>,
    /// What an autoscaler scales, and up to how many replicas.
    pub(crate) scales: Option<(Link, u32)>,
    pub(crate) defines: Option<Definition>,
    pub(crate) faults: Vec<FieldError>,
}

/// How a manifest names another object of its namespace.
#[derive(Debug, PartialEq, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Link {
    pub(crate) group: Option<String>,
    pub(crate) kind: String,
    pub(crate) name: String,
}

/// The kind that a CustomResourceDefinition defines.
#[derive(Debug, PartialEq)]
pub(crate) struct Definition {
    pub(crate) group: String,
    pub(crate) kind: String,
    pub(crate) cluster_scoped: bool,
}

impl Facts {
    pub(crate) fn of(id: &ManifestId, object: &Value) -> Self {
        let role = Role::of_kind(&id.group, &id.kind);
        let errors = RefCell::default();
        let object = ManifestField::root(object, &errors);
        let (metadata, spec) = (object.get("metadata"), object.get("spec"));
        let mut facts = Self {
            role,
            labels: metadata.get("labels").labels(),
            pods: None,
            storage: match role {
                Role::Claim => Storage::Claim,
                _ if kinds::is_stateless(&id.group, &id.kind) => Storage::None,
                _ => Storage::Possible,
            },
            at_most_once: false,
            runs_once: false,
            completions: None,
            is_indexed: false,
            rolling_update: None,
            references: References::new(),
            controller: controller(&metadata),
            scales: None,
            defines: None,
            faults: Vec::new(),
        };
        match role {
            Role::Deployment | Role::StatefulSet | Role::ReplicaSet => {
                let count = spec.get("replicas").count().unwrap_or(1);
                facts.read_pods(&spec.at(&["template", "spec"]), PodCount::Fixed(count));
                if spec.get("volumeClaimTemplates").items().next().is_some() {
                    facts.storage = Storage::Claim;
                }
                facts.at_most_once = role == Role::StatefulSet;
                if role == Role::Deployment {
                    facts.rolling_update = RollingUpdate::of(spec.value);
                }
            }
            Role::Job => {
                facts.read_job(&spec);
                facts.runs_once = true;
            }
            Role::CronJob => {
                facts.read_job(&spec.at(&["jobTemplate", "spec"]));
                facts.at_most_once =
                    matches!(spec.value["concurrencyPolicy"].as_str(), Some("Forbid" | "Replace"));
            }
            Role::Pod => {
                facts.read_pods(&spec, PodCount::Fixed(1));
                facts.runs_once =
                    matches!(spec.value["restartPolicy"].as_str(), Some("Never" | "OnFailure"));
            }
            Role::DaemonSet => facts.read_pods(&spec.at(&["template", "spec"]), PodCount::PerNode),
            Role::Autoscaler if object.value["kind"] == "ScaledObject" => {
                facts.scales = Some(scaled_object(&spec));
            }
            Role::Autoscaler => facts.scales = Some(autoscaler(&spec)),
            Role::ServiceAccount => facts.references = references::of_service_account(&object),
            Role::Definition => facts.defines = Some(definition(&spec)),
            // Its schema is unknown, so nothing in it is a fault.
            Role::Custom if spec.value["volumeClaimTemplates"].get(0).is_some() => {
                facts.storage = Storage::Claim;
            }
            _ => {}
        }
        facts.faults = errors.take();
        let mut misread = misreading::of(object.value);
        if !misread.is_empty() {
            let reported: BTreeSet<_> = facts.faults.iter().map(|it| &it.path).collect();
            misread.retain(|it| !reported.contains(&it.path));
        }
        facts.faults.extend(misread);
        // A field of the wrong type is reported by each read below it.
        facts.faults.sort();
        facts.faults.dedup();
        facts
    }

    fn read_job(&mut self, spec: &ManifestField<'_>) {
        let parallelism = spec.get("parallelism").count().unwrap_or(1);
        // Any number of completions is fine, as they do not all run at once.
        let completions = spec.get("completions");
        let plenty = completions.value.as_f64().is_some_and(|most| most >= parallelism.into());
        let count = if plenty { None } else { completions.count() }.unwrap_or(parallelism);
        let whole = completions.value.as_f64().map(|count| count as i64);
        self.completions = whole.and_then(|count| count.try_into().ok());
        self.is_indexed = spec.value["completionMode"] == "Indexed";
        self.read_pods(&spec.at(&["template", "spec"]), PodCount::Fixed(count));
    }

    fn read_pods(&mut self, spec: &ManifestField<'_>, count: PodCount) {
        pod::require_containers(spec);
        let mut pod = pod::read(spec);
        match count {
            PodCount::PerNode => pod.tolerations.extend(pod::daemon_tolerations(spec)),
            PodCount::Fixed(count) => {
                let mut total = Resources::default();
                total.add(&pod.requests, count);
                if total.overflowed() {
                    spec.fail(format!("the requests of {count} such pods are too large to count"));
                }
            }
        }
        self.references = references::of_pod(spec);
        if self.references.iter().any(|&(kind, _)| kind == references::CLAIM) {
            self.storage = Storage::Claim;
        } else if count != PodCount::PerNode && storage::has_writable_host_path(spec.value) {
            self.storage = Storage::HostPath;
        }
        self.pods = Some((pod, count));
    }
}

/// What a pod with this spec reserves on a node, its pod slot included. What is malformed counts as nothing.
///
/// ```
/// let spec = serde_json::json!({"containers": [{"resources": {"limits": {"cpu": "2"}}}]});
/// assert_eq!(berth_manifests::pod_requests(&spec).to_string(), "cpu 2, pods 1");
/// ```
pub fn pod_requests(spec: &Value) -> Resources {
    requests::of_pod(&ManifestField::root(spec, &RefCell::default()))
}

/// The count of an object of a custom kind, which is at this JSON pointer.
pub(crate) fn custom_replicas(object: &Value, path: &str) -> Result<u32, FieldError> {
    let (errors, keys): (_, Vec<_>) = (RefCell::default(), path.split('/').skip(1).collect());
    let count = ManifestField::root(object, &errors).at(&keys).count();
    errors.take().pop().map_or(Ok(count.unwrap_or(1)), Err)
}

/// The pod sets that a description gave, and where those pods keep data.
pub(crate) fn pod_sets(found: &Value) -> Result<(Vec<BasePods>, Storage), String> {
    let (errors, mut sets, mut storage) = (RefCell::default(), Vec::new(), Storage::None);
    for set in ManifestField::root(found, &errors).items() {
        for (key, field) in set.entries() {
            field.one_of(key, &["name", "count", "template", "requests", "containers"]);
        }
        let (spec, count) = (set.at(&["template", "spec"]), set.get("count"));
        if !count.is_set() {
            count.fail("is required");
        }
        let mut pod = pod::read(&spec);
        pod.requests = requests::with_more(&spec, &set.get("requests"), &set.get("containers"));
        if references::of_pod(&spec).iter().any(|&(kind, _)| kind == references::CLAIM) {
            storage = Storage::Claim;
        } else if has_writable_host_path(spec.value) {
            storage = storage.max(Storage::HostPath);
        }
        let count = PodCount::Fixed(count.count().unwrap_or(0));
        sets.push(BasePods::new(set.get("name").required_text(), pod, count));
    }
    match errors.take().into_iter().min() {
        None => Ok((sets, storage)),
        Some(error) if error.path == berth_placement_api::FieldPath::default() => {
            Err(format!(" {error}"))
        }
        Some(error) => Err(error.to_string()),
    }
}

fn link(field: &ManifestField<'_>) -> Link {
    Link {
        group: field.get("apiVersion").text().map(|version| group_of(version).to_owned()),
        kind: field.get("kind").required_text().to_owned(),
        name: field.get("name").required_text().to_owned(),
    }
}

fn controller(metadata: &ManifestField<'_>) -> Option<Link> {
    let owners = metadata.get("ownerReferences");
    let owner = owners.items().find(|owner| owner.get("controller").flag())?;
    Some(link(&owner))
}

fn autoscaler(spec: &ManifestField<'_>) -> (Link, u32) {
    let most = spec.get("maxReplicas");
    let count = most.count();
    if !most.is_set() || count == Some(0) {
        most.fail("is required, and must be at least 1");
    }
    (link(&spec.get("scaleTargetRef")), count.unwrap_or(1))
}

/// KEDA's autoscaler, with its defaults.
fn scaled_object(spec: &ManifestField<'_>) -> (Link, u32) {
    let target = spec.get("scaleTargetRef");
    let link = Link {
        group: Some(target.get("apiVersion").text().map_or("apps", group_of).to_owned()),
        kind: target.get("kind").text().unwrap_or("Deployment").to_owned(),
        name: target.get("name").required_text().to_owned(),
    };
    (link, spec.get("maxReplicaCount").count().unwrap_or(100))
}

fn definition(spec: &ManifestField<'_>) -> Definition {
    let scope = spec.get("scope");
    let word = scope.text().filter(|word| scope.one_of(word, &["Namespaced", "Cluster"]));
    Definition {
        group: spec.get("group").required_text().to_owned(),
        kind: spec.at(&["names", "kind"]).required_text().to_owned(),
        cluster_scoped: word == Some("Cluster"),
    }
}

/// `Deployment web`, with any control characters escaped.
pub(crate) fn named(id: &ManifestId) -> String {
    id.to_string().escape_debug().to_string()
}
