//! The objects that the syncer applied, as the member has them now.

use std::collections::HashMap;
use std::sync::Arc;

use berth_placement_api::layout::hashed;
use berth_placement_api::{ManifestRef, Timestamp};
use serde_json::Value;

use crate::client::{MANAGER, MirrorEvent, Served, group_of, items, text};
use crate::share::{Applied, Entry, Item, JobResult, JobSettings, Role, marks};
use crate::status::{Health, custom};

/// One object on the member.
#[derive(Clone, Debug, Default)]
pub(crate) struct Seen {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) state: Applied,
    pub(crate) version: String,
    pub(crate) created: String,
    pub(crate) deleted: Option<String>,
    /// Whether it has the finalizer [`marks::KEEP_CLAIMS`].
    pub(crate) is_held: bool,
    /// `spec.replicas`, if the syncer manages it.
    pub(crate) managed_replicas: Option<i64>,
    pub(crate) job: JobSettings,
    pub(crate) health: Health,
    seal: String,
}

impl Seen {
    pub(crate) fn read(served: &Served, object: &Value) -> Self {
        let metadata = &object["metadata"];
        let field = |name: &str| text(&metadata[name]).to_owned();
        let annotation = |name: &str| text(&metadata["annotations"][name]).to_owned();
        let mut managers = items(&metadata["managedFields"]).iter();
        let ours = managers.find(|it| it["manager"] == MANAGER && it["operation"] == "Apply");
        let mut fields = ours.map(|it| it["fieldsV1"].clone()).unwrap_or_default();
        fields.sort_all_objects();
        let group = group_of(&served.api_version);
        let role = Role::of(&ManifestRef::new(group, &served.kind, ""));
        Self {
            namespace: field("namespace"),
            name: field("name"),
            state: Applied {
                uid: field("uid"),
                generation: metadata["generation"].as_i64().unwrap_or_default(),
                content: annotation(marks::CONTENT),
                fields: hashed("", &[&fields.to_string()]),
                run: annotation(marks::RUN),
            },
            version: field("resourceVersion"),
            created: field("creationTimestamp"),
            deleted: metadata["deletionTimestamp"].as_str().map(str::to_owned),
            is_held: items(&metadata["finalizers"]).iter().any(|it| it == marks::KEEP_CLAIMS),
            managed_replicas: fields["f:spec"]
                .get("f:replicas")
                .and(object["spec"]["replicas"].as_i64()),
            job: JobSettings::of(&object["spec"]),
            health: if berth_manifests::may_hide_pods(group, &served.kind) {
                custom::health(
                    &ManifestRef::new(group, &served.kind, ""),
                    object,
                    served.has_status,
                )
            } else {
                Health::of(role, object)
            },
            seal: text(&metadata["labels"][marks::OWNED]).to_owned(),
        }
    }

    /// Whether the syncer made it for this owner. The uid still tells when the label has been taken off.
    pub(crate) fn is_ours(&self, owner: &str, id: &ManifestRef, entry: Option<&Entry>) -> bool {
        entry.and_then(Entry::uid) == Some(&self.state.uid)
            || self.seal == marks::seal(owner, &self.namespace, id)
    }

    /// Whether it is this manifest, untouched since it was applied.
    pub(crate) fn is_intact(&self, item: &Item, entry: Option<&Entry>) -> bool {
        entry.and_then(|entry| entry.applied.as_ref()).is_some_and(|applied| {
            let now = &self.state;
            self.deleted.is_none()
                && (item.run.mark.is_empty() || item.run.is(&now.run))
                && (&applied.content, &now.content) == (&item.content, &item.content)
                && (&now.uid, &now.fields) == (&applied.uid, &applied.fields)
                && now.generation >= applied.generation
        })
    }

    /// For how many seconds it has been being deleted, if it is.
    pub(crate) fn seconds_since_deletion(&self) -> Option<i64> {
        let since = self.deleted.as_ref()?.parse::<Timestamp>().ok()?;
        Some(Timestamp::now().as_second() - since.as_second())
    }

    pub(crate) fn ending(&self) -> Option<JobResult> {
        let failure = self.health.why.clone();
        self.health.finished.then(|| JobResult { run: self.state.run.clone(), failure })
    }
}

/// The objects of every kind that is watched.
#[derive(Debug, Default)]
pub(crate) struct Objects {
    kinds: HashMap<Served, HashMap<(String, String), Arc<Seen>>>,
    /// By uid, the Jobs and Pods that finished, or with `None` were deleted before they did.
    /// A TTL of 0 deletes a Job sooner than its share is looked at.
    endings: HashMap<String, Option<JobResult>>,
}

impl Objects {
    pub(crate) fn get(&self, served: &Served, namespace: &str, name: &str) -> Option<Arc<Seen>> {
        self.kinds.get(served)?.get(&(namespace.to_owned(), name.to_owned())).cloned()
    }

    pub(crate) fn ending(&self, uid: &str) -> Option<&JobResult> {
        self.endings.get(uid)?.as_ref()
    }

    pub(crate) fn was_cut_short(&self, uid: &str) -> bool {
        self.endings.get(uid).is_some_and(Option::is_none)
    }

    pub(crate) fn update(&mut self, served: &Served, change: MirrorEvent<Seen>) {
        let key = |seen: &Seen| (seen.namespace.clone(), seen.name.clone());
        match change {
            MirrorEvent::Lost => drop(self.kinds.remove(served)),
            MirrorEvent::All(all) => {
                self.kinds.insert(served.clone(), HashMap::new());
                all.into_iter().for_each(|seen| self.update(served, MirrorEvent::Put(seen)));
            }
            MirrorEvent::Put(seen) => {
                if let Some(ending) = seen.ending() {
                    self.endings.insert(seen.state.uid.clone(), Some(ending));
                }
                if let Some(objects) = self.kinds.get_mut(served) {
                    objects.insert(key(&seen), Arc::new(seen));
                }
            }
            MirrorEvent::Gone(seen) => {
                if !seen.state.run.is_empty() {
                    let known = self.endings.entry(seen.state.uid.clone()).or_default();
                    *known = known.take().or_else(|| seen.ending());
                }
                if let Some(objects) = self.kinds.get_mut(served) {
                    objects.remove(&key(&seen));
                }
            }
        }
    }

    pub(crate) fn retain_kinds(&mut self, is_watched: impl Fn(&Served) -> bool) {
        self.kinds.retain(|served, _| is_watched(served));
    }

    pub(crate) fn retain_endings(&mut self, is_held: impl Fn(&str) -> bool) {
        self.endings.retain(|uid, _| is_held(uid));
    }
}
