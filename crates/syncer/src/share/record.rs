//! What one share was given. It is stored on the member, so later versions must be able to read it.

use berth_placement_api::{AllocatedShare, Labels, ManifestRef, NamespaceMode, WorkspacePath};
use berth_receiver::Accepted;
use serde::{Deserialize, Serialize};

use super::{Cause, Role};
use crate::client::{items, text};

/// Everything that may have been made for one share. It is saved before anything is made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Record {
    /// The share's name.
    #[serde(alias = "binding")]
    pub(crate) name: String,
    /// The order that was last followed, which the first release did not record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) accepted: Option<Accepted>,
    pub(crate) target_uid: String,
    pub(crate) placement_uid: Option<String>,
    /// The placement's workspace, which the first release did not record either.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) workspace: Option<WorkspacePath>,
    pub(crate) owner: String,
    pub(crate) namespace: String,
    /// Whether the share was let into the namespace.
    pub(crate) entered: bool,
    /// Whether berth has begun to let go of the objects. It finishes that even if the allocation goes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) orphaned: bool,
    /// Sorted by `id`.
    pub(crate) entries: Vec<Entry>,
}

/// One object that a share holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub(crate) struct Entry {
    #[serde(flatten)]
    pub(crate) id: ManifestRef,
    pub(crate) api_version: String,
    pub(crate) namespaced: bool,
    /// The digest of the manifest that the share claims it for.
    pub(crate) content: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) applied: Option<Applied>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ending: Option<JobResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) claims: Option<Claims>,
    /// Whether its pods could ever write to their node.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) host_path: bool,
    /// Whether it is a custom object whose description says that it holds no data.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_described_as_stateless: bool,
    /// Whether it was taken over from a share of an earlier SyncTarget that was no longer allocated.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) inherited: bool,
    /// Whether it was given up without `deleteData`, or the hub was restored from a backup, and it has not been asked for since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) keeps_data: bool,
    /// When the member first made it, by the member's clock.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) since: String,
}

/// An object as the last apply left it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Applied {
    pub(crate) uid: String,
    pub(crate) generation: i64,
    pub(crate) content: String,
    /// The digest of the set of fields that the syncer manages. Whoever edits one takes it out of the set.
    pub(crate) fields: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) run: String,
}

/// How a Job or a Pod finished.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct JobResult {
    pub(crate) run: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failure: Option<Cause>,
}

/// How to tell the volume claims that a StatefulSet makes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Claims {
    pub(crate) prefixes: Vec<String>,
    pub(crate) labels: Labels,
}

impl Claims {
    /// Those of the StatefulSet with this name and spec, if it has templates.
    pub(crate) fn of(set: &str, spec: &serde_json::Value) -> Option<Self> {
        let templates = items(&spec["volumeClaimTemplates"]).iter();
        let prefixes: Vec<_> =
            templates.map(|it| format!("{}-{set}-", text(&it["metadata"]["name"]))).collect();
        let labels = spec["selector"]["matchLabels"].as_object().into_iter().flatten();
        let labels = labels.map(|(key, value)| (key.clone(), text(value).to_owned())).collect();
        (!prefixes.is_empty()).then_some(Self { prefixes, labels })
    }

    pub(crate) fn include(&self, name: &str, labels: &serde_json::Value) -> bool {
        let is_ordinal = |rest: &str| rest.parse::<u32>().is_ok();
        self.prefixes.iter().any(|prefix| name.strip_prefix(prefix).is_some_and(is_ordinal))
            && self.labels.iter().all(|(key, value)| labels[key] == **value)
    }
}

impl Record {
    pub(crate) fn entry(&self, id: &ManifestRef) -> Option<&Entry> {
        self.position(id).ok().map(|index| &self.entries[index])
    }

    pub(crate) fn entry_mut(&mut self, id: &ManifestRef) -> Option<&mut Entry> {
        self.position(id).ok().map(|index| &mut self.entries[index])
    }

    pub(super) fn position(&self, id: &ManifestRef) -> Result<usize, usize> {
        self.entries.binary_search_by(|entry| entry.id.cmp(id))
    }

    /// The namespace of an entry, which is empty if it is cluster-scoped.
    pub(crate) fn namespace_of(&self, entry: &Entry) -> &str {
        if entry.namespaced { &self.namespace } else { "" }
    }

    pub(crate) fn uids(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter_map(Entry::uid)
    }

    /// Whether the share is for the same tenant and namespace. If not, all this must go first.
    pub(crate) fn continues_in(&self, share: &AllocatedShare) -> bool {
        self.owner == share.owner() && self.namespace == share.member_namespace
    }

    /// The order that was last followed, or as much of it as the record tells.
    pub(crate) fn to_accepted(&self) -> Accepted {
        self.accepted.clone().unwrap_or_else(|| Accepted::found_running(self.guess_share()))
    }

    fn guess_share(&self) -> AllocatedShare {
        let (tenant, namespace) = self.owner.rsplit_once('/').unwrap_or_default();
        let mut share = AllocatedShare::default();
        (share.name, share.tenant) = (self.name.clone(), tenant.to_owned());
        (share.cluster_uid, share.orphaned) = (Some(self.target_uid.clone()), self.orphaned);
        share.member_namespace.clone_from(&self.namespace);
        share.namespaces =
            if self.namespace == namespace { NamespaceMode::Same } else { NamespaceMode::Isolated };
        let placement = &mut share.placement_ref;
        placement.workspace = self.workspace.clone().unwrap_or_default();
        (placement.namespace, placement.uid) = (namespace.to_owned(), self.placement_uid.clone());
        // The share's name has the placement's in it, unless that is long.
        let name = self.name.strip_prefix(namespace).and_then(|it| it.get(1..)?.rsplit_once('-'));
        placement.name = name.map(|(name, _)| name.to_owned()).unwrap_or_default();
        if !share.is_named() {
            share.placement_ref.name.clear();
        }
        share
    }

    /// Whether it holds objects that berth has not begun to let go of.
    pub(crate) fn is_running(&self) -> bool {
        !self.entries.is_empty() && !self.orphaned
    }

    /// Keeps the data of its objects from being deleted on the word of a restored hub.
    pub(crate) fn note_restore(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.keeps_data = true);
    }
}

impl Entry {
    /// Whether the object may keep data on the member.
    pub(crate) fn has_data(&self) -> bool {
        Role::of(&self.id) == Role::Claim
            || self.claims.is_some()
            || self.host_path
            || !berth_manifests::is_stateless(&self.id.group, &self.id.kind)
    }

    pub(crate) fn is_data(&self) -> bool {
        berth_manifests::is_data(&self.id.group, &self.id.kind)
    }

    pub(crate) fn uid(&self) -> Option<&str> {
        self.applied.as_ref().map(|applied| applied.uid.as_str())
    }
}

#[cfg(test)]
mod tests {
    use berth_placement_api::PlacementKey;
    use berth_placement_api::layout::record_name;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_set_owns_only_claims_of_its_names_and_labels() {
        let labels = Labels::from([("app".into(), "db".into())]);
        let claims = Claims { prefixes: vec!["data-db-".into()], labels };
        assert!(claims.include("data-db-12", &json!({"app": "db", "more": "x"})));
        assert!(!claims.include("data-db-backup-0", &json!({"app": "db"})));
        assert!(!claims.include("data-db-0", &json!(null)));
    }

    #[test]
    fn a_record_of_the_first_release_names_its_placement_if_it_can() {
        let name_of = |name: &str| {
            let binding = record_name(&PlacementKey::new(&WorkspacePath::root(), "my-shop", name));
            let stored = json!({"binding": binding, "owner": "root/my-shop"});
            serde_json::from_value::<Record>(stored).unwrap().to_accepted().share.placement_ref.name
        };
        assert_eq!([name_of("my-web"), name_of(&"x".repeat(60))], ["my-web", ""]);
    }

    #[test]
    fn the_stored_form_stays_readable() {
        let stored = json!({"binding": "a", "generation": 2, "later": true, "entries": [
            {"group": "batch", "kind": "Job", "name": "once", "apiVersion": "batch/v1",
             "namespaced": true, "applied": {"uid": "1"}, "ending": {"run": "r"}},
        ]});
        let record: Record = serde_json::from_value(stored).unwrap();
        let entry = record.entry(&ManifestRef::new("batch", "Job", "once")).unwrap();
        assert_eq!((entry.uid(), entry.ending.as_ref().unwrap().run.as_str()), (Some("1"), "r"));
    }
}
