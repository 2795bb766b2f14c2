//! Removes what no binding holds any more.

use std::cmp::Reverse;
use std::time::Duration;

use berth_placement_api::{ManifestRef, Timestamp};
use serde_json::{Value, json};

use super::pass::{LONGEST_PAUSE, Pass};
use crate::client::{Fault, Served, Source, escape, group_of, text};
use crate::member::Seen;
use crate::member::discovery::Catalog;
use crate::share::{Entry, Record, Release, Role, Share, Stage, Why, marks};

/// How long workloads wait for a custom object whose operator is probably not among them.
const FINALIZER_SECONDS: i64 = 30;

/// An object that is not gone yet.
struct Lingering {
    why: Why,
    /// Whether the earlier stages must stay for its sake.
    blocks: bool,
}

/// Whether a share brought a CRD of this object's group.
fn defines(record: &Record, object: &ManifestRef) -> bool {
    let mut definitions = record.entries.iter().filter(|it| Role::of(&it.id) == Role::Definition);
    definitions.any(|it| it.id.name.split_once('.').is_some_and(|(_, group)| group == object.group))
}

impl Pass<'_> {
    /// Removes the whole share. Returns what is left, if anything is.
    pub(super) async fn remove_all(&mut self, share: Option<&Share>) -> Result<Option<Why>, Fault> {
        let Some(record) = self.record() else { return Ok(None) };
        self.confirm(share).await?;
        self.save().await?;
        let left = self.remove(&record, record.entries.iter().collect()).await;
        if let Some((why, _)) = left? {
            self.save().await?;
            return Ok(Some(why));
        }
        match self.leave_namespace(&record.namespace).await {
            // The share is gone all the same, and its empty record remembers the namespace.
            Err(error) if share.is_some_and(|share| share.spec.withdrawn) => {
                tracing::warn!(%error, "cannot remove the namespace yet");
                self.retry_in(LONGEST_PAUSE);
                self.save().await?;
            }
            result => {
                result?;
                self.forget().await?;
                tracing::info!("the share is removed");
            }
        }
        Ok(None)
    }

    /// Removes what the share has dropped. Returns a workload that is left, if one is.
    pub(super) async fn prune(&mut self, share: &Share) -> Result<Option<Why>, Fault> {
        let Some(record) = self.record() else { return Ok(None) };
        let dropped: Vec<_> =
            record.entries.iter().filter(|it| share.item(&it.id).is_none()).collect();
        if dropped.is_empty() {
            return Ok(None);
        }
        self.confirm(Some(share)).await?;
        let left = self.remove(&record, dropped).await?;
        Ok(left.filter(|(_, has_pods)| *has_pods).map(|(why, _)| why))
    }

    /// Asks the hub itself before anything is deleted. A cache proves nothing when the hub is cut off,
    /// and `unjoin --force` deletes the bindings too, whose watch may well be the first to tell.
    async fn confirm(&self, share: Option<&Share>) -> Result<(), Fault> {
        let (hub, paths) = (&self.context.hub, &self.context.paths);
        let binding =
            hub.get_metadata(&format!("{}/{}", paths.bindings, escape(self.name))).await?;
        let binding = binding.as_ref().map(|it| &it["metadata"]);
        let found = binding.map(|it| (text(&it["uid"]), it["generation"].as_i64()));
        let doubt = |what: &str| Err(Fault::Unreachable(format!("{what}, so nothing is removed")));
        if found != share.map(|share| (share.uid.as_str(), Some(share.generation))) {
            return doubt("the binding has changed on the hub");
        }
        let target = hub.get_metadata(&paths.target).await?.unwrap_or_default();
        if target["metadata"]["uid"] != self.target_uid()
            || !target["metadata"]["deletionTimestamp"].is_null()
        {
            return doubt("the SyncTarget has been deleted");
        }
        Ok(())
    }

    /// Returns the first thing that is left, and whether any workload is.
    async fn remove(
        &mut self,
        record: &Record,
        mut entries: Vec<&Entry>,
    ) -> Result<Option<(Why, bool)>, Fault> {
        entries.sort_by_key(|entry| Reverse(Stage::of(&entry.id)));
        let (mut first, mut blocking, mut has_pods) = (None, None, false);
        for entry in entries {
            let stage = Stage::of(&entry.id);
            let lingering = if blocking.is_some_and(|blocking| stage < blocking) {
                true
            } else if let Some(lingering) = self.remove_one(record, entry).await? {
                blocking = blocking.or(lingering.blocks.then_some(stage));
                first.get_or_insert(lingering.why);
                true
            } else {
                false
            };
            has_pods |= lingering && stage == Stage::Workloads;
        }
        if first.is_some() {
            self.memory.troubled = true;
            self.retry_in(Duration::from_secs(5));
        }
        Ok(first.map(|why| (why, has_pods)))
    }

    async fn remove_one(&self, record: &Record, entry: &Entry) -> Result<Option<Lingering>, Fault> {
        let release = {
            let world = &mut *self.context.world();
            world.ledger.release(self.name, entry, &world.bindings)
        };
        let stage = Stage::of(&entry.id);
        let lingering = |reason: &str, what: &str, blocks| {
            Ok(Some(Lingering { why: Why::new(reason, format!("{}: {what}", entry.id)), blocks }))
        };
        match release {
            Release::Left => return Ok(None),
            Release::Wait => {
                return lingering("Removing", "another placement is taking it over", false);
            }
            Release::Delete => {}
        }
        let remains = match self.delete_entry(record, entry).await {
            Err(Fault::Refused { reason, message, .. }) => {
                return lingering(&reason, &message, stage == Stage::Workloads);
            }
            other => other?,
        };
        let has_pods = entry.uid().filter(|_| stage >= Stage::Workloads).is_some_and(|uid| {
            let world = self.context.world();
            !world.pods.current || !world.pods.under(&record.namespace, uid).is_empty()
        });
        if has_pods && (stage == Stage::Workloads || remains.is_none()) {
            return lingering("Removing", "its pods are still stopping", stage == Stage::Workloads);
        }
        if let Some(seen) = remains {
            let since = seen.deleted.and_then(|time| time.parse::<Timestamp>().ok());
            let is_recent = since
                .is_none_or(|it| Timestamp::now().as_second() - it.as_second() < FINALIZER_SECONDS);
            // An operator that went first would leave its finalizer for ever.
            let needs_operator = is_recent || defines(record, &entry.id);
            let blocks = stage == Stage::Workloads || (stage == Stage::Custom && needs_operator);
            return lingering("Removing", "it is being deleted", blocks);
        }
        if record.delete_data {
            self.delete_claims(record, entry).await?;
        }
        self.context.world().ledger.strike(self.name, &entry.id);
        Ok(None)
    }

    /// Deletes the object if it is the share's own. Returns it if it is still there.
    async fn delete_entry(&self, record: &Record, entry: &Entry) -> Result<Option<Seen>, Fault> {
        let Some(served) = self.served_in_any_version(entry).await? else { return Ok(None) };
        let path = served.object(record.namespace_of(entry), &entry.id.name);
        let read = async || {
            let found = self.context.member.get_metadata(&path).await?;
            let seen = found.map(|object| Seen::read(&served, &object));
            Ok::<_, Fault>(seen.filter(|seen| seen.is_ours(&record.owner, &entry.id, Some(entry))))
        };
        match read().await? {
            Some(seen) if seen.deleted.is_none() => {
                self.delete(&entry.id, &path, &seen.state.uid).await?;
                read().await
            }
            other => Ok(other),
        }
    }

    /// The member may have been upgraded since the object was applied.
    async fn served_in_any_version(&self, entry: &Entry) -> Result<Option<Served>, Fault> {
        let ManifestRef { group, kind, .. } = &entry.id;
        if let Some(served) = self.context.served(&entry.api_version, kind).await? {
            return Ok(Some(served));
        }
        let catalog = Catalog::read(&self.context.member).await?;
        let mut kinds = catalog.stored().into_iter();
        Ok(kinds.find(|it| it.kind == *kind && group_of(&it.api_version) == group).cloned())
    }

    /// The claims that a StatefulSet made from its templates outlive it.
    async fn delete_claims(&self, record: &Record, entry: &Entry) -> Result<(), Fault> {
        let Some(claims) = entry.claims.as_ref().filter(|_| entry.applied.is_some()) else {
            return Ok(());
        };
        // In a namespace that others use, a claim that is older than the set is not the set's work.
        let namespace = self.read_namespace(&record.namespace).await?;
        let is_own = namespace.is_some_and(|it| it.owner.as_ref() == Some(&record.owner));
        let path =
            format!("/api/v1/namespaces/{}/persistentvolumeclaims", escape(&record.namespace));
        let mut found = Vec::new();
        let mut check = |claim: Value| {
            let metadata = &claim["metadata"];
            let [name, uid, created] =
                ["name", "uid", "creationTimestamp"].map(|it| text(&metadata[it]));
            // One that a binding holds goes by that binding's terms.
            let is_held = !metadata["labels"][marks::OWNED].is_null();
            if claims.include(name, &metadata["labels"])
                && !is_held
                && (is_own || created >= entry.since.as_str())
            {
                found.push((ManifestRef::new("", "PersistentVolumeClaim", name), uid.to_owned()));
            }
        };
        self.context.member.list(&Source::new(&path).metadata_only(), &mut check).await?;
        for (id, uid) in found {
            self.delete(&id, &format!("{path}/{}", escape(&id.name)), &uid).await?;
        }
        Ok(())
    }

    pub(super) async fn delete(
        &self,
        id: &ManifestRef,
        path: &str,
        uid: &str,
    ) -> Result<(), Fault> {
        // In the foreground a workload stays until its pods are gone, which even a restart cannot miss.
        let role = Role::of(id);
        let policy = if role.has_pods() && role != Role::Pod { "Foreground" } else { "Background" };
        let options = json!({"propagationPolicy": policy, "preconditions": {"uid": uid}});
        self.context.member.delete(path, &options).await?;
        tracing::info!(object = ?id.to_string(), "deleted");
        self.context.metrics().count_object("deleted");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_with_a_groups_crd_is_taken_to_hold_its_operator() {
        let id = ManifestRef::new(
            "apiextensions.k8s.io",
            "CustomResourceDefinition",
            "backups.db.example.com",
        );
        let record =
            Record { entries: vec![Entry { id, ..Entry::default() }], ..Record::default() };
        let holds = |group| defines(&record, &ManifestRef::new(group, "Backup", "x"));
        assert_eq!([holds("db.example.com"), holds("example.com")], [true, false]);
    }
}
