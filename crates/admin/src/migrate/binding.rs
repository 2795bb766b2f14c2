//! From a PlacementBinding to an entry of a page, with its content and its report.

use std::collections::{BTreeMap, HashMap};

use berth_manifests::{Content, PackedContent, Role, SecretData, pod_requests, secret_data};
use berth_placement_api::conditions::READY;
use berth_placement_api::{
    AllocatedShare, Delivery, ManifestRef, ObjectState, Resources, ShareReport, ShareState,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::json::Parts;

/// The annotation of a Secret's manifest that named the copy with its data.
const COPY_ANNOTATION: &str = "berth.dev/secret-copy";

/// What one target's namespace holds, by name.
pub(super) struct Stored {
    bindings: BTreeMap<String, Value>,
    copies: HashMap<String, SecretData>,
}

/// One share in its new form.
pub(super) struct Converted {
    pub(super) share: AllocatedShare,
    /// It has none if a part or a copy is missing.
    pub(super) content: Option<PackedContent>,
    report: Option<ShareReport>,
}

impl Converted {
    /// The report on an entry, if that still asks for what the binding did.
    pub(super) fn report_on(&self, entry: &AllocatedShare) -> Option<ShareReport> {
        let order = |it: &AllocatedShare| (it.content.clone(), it.replicas, it.is_ending());
        let mut report = self.report.clone().filter(|_| order(entry) == order(&self.share))?;
        report.observed_generation = entry.generation;
        Some(report)
    }
}

impl Stored {
    pub(super) fn new(bindings: Vec<Value>, copies: &[Value]) -> Self {
        Self {
            bindings: bindings.into_iter().map(|it| (it.name().to_owned(), it)).collect(),
            copies: copies.iter().map(|it| (it.name().to_owned(), secret_data(it))).collect(),
        }
    }

    /// The first binding of each share, but for those of which nothing is left on the member.
    pub(super) fn first_parts(&self) -> impl Iterator<Item = &Value> {
        let is_removed = |it: &Value| is_reported(it) && it.holds("Removed");
        let all = self.bindings.values();
        all.filter(move |it| it["spec"]["part"].as_i64().unwrap_or(0) == 0 && !is_removed(it))
    }

    /// Converts the share of this first binding. `delivery` is what its decision lets the target run.
    pub(super) fn convert(
        &self,
        first: &Value,
        delivery: Option<&Delivery>,
    ) -> Result<Converted, serde_json::Error> {
        // An entry has the other fields under the same names.
        let mut fields = first["spec"].clone();
        (fields["name"], fields["generation"]) = (first.name().into(), 0.into());
        fields["addedAt"] = first["metadata"]["creationTimestamp"].clone();
        let mut share = AllocatedShare::deserialize(fields)?;
        // It was set on every withdrawal, and a move no longer deletes data.
        share.delete_data &= !share.withdrawn;

        let (manifests, is_whole) = self.manifests(first);
        share.resources = delivery.map(|it| it.resources.clone()).unwrap_or_default();
        if delivery.is_none_or(|it| {
            (&it.revision, it.replicas.cast_signed()) != (&share.revision, share.replicas)
        }) {
            share.resources.raise_to(&requests(&manifests));
        }
        let content = self.content(manifests).filter(|_| is_whole);
        let content = content.map(|it| it.pack(&share.placement_ref, share.scaled.as_ref()));
        share.content = content.as_ref().map(|it| it.reference().clone());
        Ok(Converted { report: report(first, &share), share, content })
    }

    /// The manifests of the parts that agree with the first, and whether all do.
    fn manifests(&self, first: &Value) -> (Vec<Value>, bool) {
        let (mut manifests, mut is_whole) = (first.items("/spec/manifests").to_vec(), true);
        for index in 1..=first["spec"]["furtherParts"].as_u64().unwrap_or(0) {
            let part = self.bindings.get(&format!("{}.{index}", first.name()));
            let Some(part) = part.filter(|it| it["spec"]["digest"] == first["spec"]["digest"])
            else {
                is_whole = false;
                break;
            };
            manifests.extend_from_slice(part.items("/spec/manifests"));
        }
        (manifests, is_whole)
    }

    fn content(&self, mut manifests: Vec<Value>) -> Option<Content> {
        let mut secrets = BTreeMap::new();
        for secret in manifests.iter_mut().filter(|it| ManifestRef::of(it).is_secret()) {
            let data = self.copies.get(secret.annotation(COPY_ANNOTATION)?)?;
            secrets.insert(secret.name().to_owned(), data.clone());
            secret.discard("/metadata/annotations", COPY_ANNOTATION);
        }
        Some(Content { manifests, secrets, ..Content::default() })
    }
}

fn is_reported(binding: &Value) -> bool {
    binding["status"]["observedGeneration"] == binding["metadata"]["generation"]
}

/// The report on a share that is Ready. Nothing updates it until the syncer is replaced, so trouble is left
/// unknown: an unready share would be replaced elsewhere after a while, even if it had recovered.
fn report(binding: &Value, share: &AllocatedShare) -> Option<ShareReport> {
    if !is_reported(binding) || !binding.holds(READY) {
        return None;
    }
    let state = if binding.holds("Completed") { ShareState::Completed } else { ShareState::Ready };
    let mut fields = binding["status"].clone();
    (fields["name"], fields["state"]) = (json!(share.name), json!(state));
    let mut report = ShareReport::deserialize(fields).ok()?;
    report.ready_revision = Some(share.revision.clone());
    let all = report.objects.len();
    report.objects.retain(|it| it.replicas.is_some() || it.state != ObjectState::Ready);
    report.other_objects = i32::try_from(all - report.objects.len()).ok()?;
    Some(report)
}

/// What the pods of some manifests request. The controller corrects it from the decision.
fn requests(manifests: &[Value]) -> Resources {
    let mut sum = Resources::default();
    for manifest in manifests {
        let spec = &manifest["spec"];
        let (pod, count) = match Role::of(&ManifestRef::of(manifest)) {
            Role::Pod => (spec, &Value::Null),
            Role::Job => (&spec["template"]["spec"], &spec["parallelism"]),
            Role::CronJob => {
                let job = &spec["jobTemplate"]["spec"];
                (&job["template"]["spec"], &job["parallelism"])
            }
            role if role.keeps_pods() => (&spec["template"]["spec"], &spec["replicas"]),
            _ => continue,
        };
        sum.add(&pod_requests(pod), u32::deserialize(count).unwrap_or(1));
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(index: u32, digest: &str, manifest: &Value) -> Value {
        let name = if index == 0 { "web".to_owned() } else { format!("web.{index}") };
        json!({"metadata": {"name": name, "generation": 3}, "spec": {
            "placementRef": {"namespace": "shop", "name": "web"}, "tenant": "root", "clusterName": "a",
            "memberNamespace": "shop", "namespaces": "Same", "revision": "r", "replicas": 3, "deleteData": true,
            "digest": digest, "part": index, "furtherParts": 1, "manifests": [manifest],
        }})
    }

    fn parts(second_digest: &str) -> Vec<Value> {
        let pod = json!({"containers": [{"resources": {"requests": {"cpu": "500m"}}}]});
        let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
            "spec": {"replicas": 3, "template": {"spec": pod}}});
        let secret = json!({"apiVersion": "v1", "kind": "Secret",
            "metadata": {"name": "key", "annotations": {COPY_ANNOTATION: "copy"}}});
        vec![part(0, "d", &web), part(1, second_digest, &secret)]
    }

    fn converted(bindings: Vec<Value>, copy: &str) -> Vec<Converted> {
        let stored =
            Stored::new(bindings, &[json!({"metadata": {"name": copy}, "data": {"k": "dg=="}})]);
        stored.first_parts().map(|it| stored.convert(it, None).unwrap()).collect()
    }

    #[test]
    fn the_parts_and_the_copies_make_one_content() {
        let [Converted { share, content, .. }] = &converted(parts("d"), "copy")[..] else {
            panic!()
        };
        let content = content.as_ref().unwrap().unpack().unwrap();
        assert_eq!((content.manifests.len(), &*content.secrets["key"]["k"]), (2, "dg=="));
        assert!(!json!(content).to_string().contains(COPY_ANNOTATION));
        assert_eq!((share.resources.get("cpu"), share.delete_data), (1500, true));
    }

    #[test]
    fn half_of_a_change_or_a_lost_copy_gives_a_share_without_content() {
        for (digest, copy) in [("newer", "copy"), ("d", "another")] {
            let share = &converted(parts(digest), copy)[0].share;
            assert_eq!((&share.content, share.replicas, share.is_ending()), (&None, 3, false));
        }
    }

    #[test]
    fn a_withdrawal_is_listed_until_it_is_done_and_deletes_no_data() {
        let mut bindings = parts("d");
        bindings[0]["spec"]["withdrawn"] = true.into();
        let share = &converted(bindings.clone(), "copy")[0].share;
        assert!(share.withdrawn && !share.delete_data);
        bindings[0]["status"] =
            json!({"observedGeneration": 3, "conditions": [{"type": "Removed", "status": "True"}]});
        assert!(converted(bindings, "copy").is_empty());
    }

    #[test]
    fn only_a_current_report_of_readiness_is_carried_over() {
        let state = |generation: i32, ready: &str| {
            let mut bindings = parts("d");
            let conditions = json!([{"type": READY, "status": ready}]);
            bindings[0]["status"] =
                json!({"observedGeneration": generation, "conditions": conditions});
            let it = converted(bindings, "copy").remove(0);
            it.report_on(&it.share).map(|it| it.state)
        };
        let states = [state(3, "True"), state(2, "True"), state(3, "False")];
        assert_eq!(states, [Some(ShareState::Ready), None, None]);
    }
}
