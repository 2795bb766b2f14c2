//! What one share was given. It is stored on the member, so later versions must be able to read it.

use berth_placement_api::{DeletionPolicy, Labels, ManifestRef, Time, WorkspacePath};
use serde::{Deserialize, Serialize};

use super::{Role, Share, Why};
use crate::client::{items, text};

/// Everything that may have been made for one binding. It is saved before anything is made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Record {
    pub(crate) binding: String,
    pub(crate) binding_uid: String,
    pub(crate) generation: i64,
    pub(crate) target_uid: String,
    pub(crate) placement_uid: Option<String>,
    /// The placement's workspace, which the first release did not record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) workspace: Option<WorkspacePath>,
    /// Nor did it record the placement's name, or any field from here to `checkpoint`.
    pub(crate) placement: Option<String>,
    /// When the binding was created, by the hub's clock.
    pub(crate) bound_at: Option<Time>,
    pub(crate) digest: String,
    pub(crate) revision: String,
    pub(crate) replicas: i32,
    pub(crate) deletion_policy: DeletionPolicy,
    pub(crate) definition_uid: Option<String>,
    /// The first checkpoint of the [`History`](super::History) that covers its last change.
    pub(crate) checkpoint: i64,
    pub(crate) owner: String,
    pub(crate) namespace: String,
    /// Whether the share was let into the namespace.
    pub(crate) entered: bool,
    /// Whether berth has begun to let go of the objects. It finishes that even if the binding goes.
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
    pub(crate) ending: Option<Ending>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) claims: Option<Claims>,
    /// Whether its pods could ever write to their node.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) host_path: bool,
    /// Whether it was taken over from a share of an earlier SyncTarget that had lost its binding.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) inherited: bool,
    /// Whether the hub has been restored from a backup, and has not asked for this object since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) predates_restore: bool,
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
pub(crate) struct Ending {
    pub(crate) run: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failure: Option<Why>,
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
    pub(crate) fn continues_in(&self, share: &Share) -> bool {
        self.owner == share.owner() && self.namespace == share.spec.member_namespace
    }

    /// Whether the member has had a later state of this very binding.
    pub(crate) fn is_newer_than(&self, share: &Share) -> bool {
        let is_other = !self.digest.is_empty() && self.digest != share.spec.digest;
        self.binding_uid == share.uid
            && (self.generation > share.generation
                || (self.generation == share.generation && is_other))
    }

    /// Whether it holds objects that berth has not begun to let go of.
    pub(crate) fn is_running(&self) -> bool {
        !self.entries.is_empty() && !self.orphaned
    }

    /// Keeps the data of its objects from being deleted on the word of a restored hub.
    pub(crate) fn note_restore(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.predates_restore = true);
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

    /// Whether deleting the object itself destroys data, as with a claim, a volume, a snapshot or a CRD.
    pub(crate) fn is_data(&self) -> bool {
        let ManifestRef { group, kind, .. } = &self.id;
        matches!(Role::of(&self.id), Role::Claim | Role::Definition)
            || !(berth_manifests::is_stateless(group, kind)
                || berth_manifests::may_hide_pods(group, kind))
    }

    pub(crate) fn uid(&self) -> Option<&str> {
        self.applied.as_ref().map(|applied| applied.uid.as_str())
    }
}

#[cfg(test)]
mod tests {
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
