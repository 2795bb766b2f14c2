//! Removes what is withdrawn, and what a share has dropped.

use std::cmp::Reverse;
use std::time::Duration;

use berth_placement_api::ManifestRef;
use serde_json::Value;

use super::deletion::{ClaimKeeper, delete, set_finalizer};
use super::orphan;
use super::pass::{LONGEST_PAUSE, Pass};
use crate::client::{Fault, Served, escape, group_of, items, text};
use crate::hub::restore;
use crate::member::discovery::Catalog;
use crate::member::{Seen, claims, volumes};
use crate::share::{Cause, Disposal, Entry, Record, ReleaseAction, Role, Share, Stage, marks};
use crate::status::{DeferredPrune, ObservedObject, Outcome};

/// How long workloads wait for a custom object whose operator is probably not among them.
const FINALIZER_SECONDS: i64 = 30;

/// An object that is not gone yet.
struct StillPresent {
    why: Cause,
    /// Whether the earlier stages must stay for its sake.
    blocks: bool,
    /// Whether the next step is the syncer's, so that no watch will call for it.
    is_ours_to_finish: bool,
}

/// Whether a share brought a CRD of this object's group.
fn defines(record: &Record, object: &ManifestRef) -> bool {
    let mut definitions = record.entries.iter().filter(|it| Role::of(&it.id) == Role::Definition);
    definitions.any(|it| it.id.name.split_once('.').is_some_and(|(_, group)| group == object.group))
}

impl Pass<'_> {
    /// Removes or orphans the whole share. Returns what is left, if anything is.
    pub(super) async fn remove_all(
        &mut self,
        share: Option<&Share>,
    ) -> Result<Option<Cause>, Fault> {
        let Some(record) = self.record() else { return Ok(None) };
        self.save().await?;
        self.confirm(share).await?;
        self.remove_confirmed(&record, share).await
    }

    pub(super) async fn remove_confirmed(
        &mut self,
        record: &Record,
        share: Option<&Share>,
    ) -> Result<Option<Cause>, Fault> {
        let disposal = Disposal::of(record, share);
        let left = self.remove(record, record.entries.iter().collect(), disposal).await;
        if let Some((why, _)) = left? {
            self.save().await?;
            return Ok(Some(why));
        }
        if disposal == Disposal::Orphan {
            self.forget().await?;
            tracing::info!("the share is orphaned");
            return Ok(None);
        }
        match self.leave_namespace(&record.namespace).await {
            // The share is gone all the same, and its empty record remembers the namespace.
            Err(error) if share.is_some_and(|share| share.spec().withdrawn) => {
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

    /// Removes what the share has dropped and no longer needs. Returns a workload that is left, if one is.
    pub(super) async fn prune(
        &mut self,
        share: &Share,
        wanted: &[ObservedObject],
    ) -> Result<Option<Cause>, Fault> {
        let Some(record) = self.record() else { return Ok(None) };
        let mut dropped: Vec<_> = record.entries.iter().filter(|it| !share.needs(&it.id)).collect();
        if dropped.is_empty() {
            return Ok(None);
        }
        let observed_object = |it: &&Entry| self.observed_object(&it.id, Outcome::Applied, None);
        let retained =
            DeferredPrune::of(wanted, &dropped.iter().map(observed_object).collect::<Vec<_>>());
        dropped.retain(|it| !retained.includes(&it.id));
        let serving = (retained == DeferredPrune::Workloads).then(|| {
            Cause::new("Replacing", "what it has dropped runs until the new objects are ready")
        });
        if dropped.is_empty() {
            return Ok(serving);
        }
        self.confirm(Some(share)).await?;
        let left = self.remove(&record, dropped, Disposal::of(&record, Some(share))).await?;
        Ok(left.filter(|(_, has_pods)| *has_pods).map(|(why, _)| why).or(serving))
    }

    /// Asks the hub itself before anything is deleted. A cache proves nothing when the hub is cut off.
    async fn confirm(&self, share: Option<&Share>) -> Result<(), Fault> {
        let was_held = self.context.cache().receiver.is_hub_restored();
        let doubt = |what: &str| Err(Fault::Unreachable(format!("{what}, so nothing is removed")));
        if let Some(Share { listed, .. }) = share {
            let page = self
                .context
                .hub
                .get(&self.context.paths.page(listed.page))
                .await?
                .unwrap_or_default();
            let is_it =
                |it: &Value| it["name"] == self.name && it["generation"] == listed.share.generation;
            if page["metadata"]["uid"] != listed.page_uid
                || !items(&page["spec"]["shares"]).iter().any(is_it)
            {
                return doubt("the allocation has changed on the hub");
            }
        }
        if restore::verify(self.context).await? != self.target_uid() {
            return doubt("the SyncTarget has been deleted");
        }
        if !was_held && self.context.cache().receiver.is_hub_restored() {
            return doubt("the hub has been restored from a backup");
        }
        Ok(())
    }

    /// Returns the first thing that is left, and whether any workload is.
    async fn remove(
        &mut self,
        record: &Record,
        mut entries: Vec<&Entry>,
        disposal: Disposal,
    ) -> Result<Option<(Cause, bool)>, Fault> {
        entries.sort_by_key(|entry| Reverse(Stage::of(&entry.id)));
        let (mut first, mut blocking, mut has_pods) = (None, None, false);
        let mut keeper = ClaimKeeper::new(self.context);
        for entry in entries {
            let stage = Stage::of(&entry.id);
            let lingering = if blocking.is_some_and(|blocking| stage < blocking) {
                true
            } else if let Some(lingering) =
                self.remove_one(record, entry, disposal.for_entry(entry), &mut keeper).await?
            {
                if lingering.is_ours_to_finish {
                    self.retry_in(Duration::from_secs(1));
                }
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

    async fn remove_one(
        &self,
        record: &Record,
        entry: &Entry,
        disposal: Disposal,
        keeper: &mut ClaimKeeper<'_>,
    ) -> Result<Option<StillPresent>, Fault> {
        let release = {
            let cache = &mut *self.context.cache();
            cache.ledger.release(self.name, entry, cache.receiver.allocation())
        };
        let stage = Stage::of(&entry.id);
        let lingering = |reason: &str, what: &str, blocks, is_ours_to_finish| {
            let why = Cause::new(reason, format!("{}: {what}", entry.id));
            Ok(Some(StillPresent { why, blocks, is_ours_to_finish }))
        };
        match release {
            ReleaseAction::Left => return Ok(None),
            ReleaseAction::Wait => {
                return lingering("Removing", "another placement is taking it over", false, false);
            }
            ReleaseAction::Free => {}
        }
        let remains = match self.dispose_of(record, entry, disposal, keeper).await {
            Err(Fault::Refused { code, reason, message }) => {
                // It still runs, and needs what came before it.
                return lingering(
                    &reason,
                    &message,
                    matches!(stage, Stage::Workloads | Stage::Custom),
                    code == 409,
                );
            }
            other => other?,
        };
        if remains.as_ref().is_some_and(|seen| seen.is_held) {
            return lingering("Removing", "its volume claims are being orphaned", true, true);
        }
        let stops_pods = stage >= Stage::Workloads && disposal != Disposal::Orphan;
        let has_pods = entry.uid().filter(|_| stops_pods).is_some_and(|uid| {
            let cache = self.context.cache();
            !cache.pods.current || !cache.pods.under(&record.namespace, uid).is_empty()
        });
        if has_pods && (stage == Stage::Workloads || remains.is_none()) {
            let blocks = stage == Stage::Workloads;
            return lingering("Removing", "its pods are still stopping", blocks, false);
        }
        if let Some(seen) = remains {
            let is_recent = seen.seconds_since_deletion().is_none_or(|it| it < FINALIZER_SECONDS);
            // An operator that went first would leave its finalizer for ever.
            let needs_operator = is_recent || defines(record, &entry.id);
            let blocks = stage == Stage::Workloads || (stage == Stage::Custom && needs_operator);
            return lingering("Removing", "it is being deleted", blocks, false);
        }
        if disposal == Disposal::DeleteData {
            self.delete_claims(record, entry).await?;
        }
        let claims = keeper.claims_of(record, entry).await?;
        volumes::note_unused(self.context, (record, entry), claims, disposal).await?;
        self.context.cache().ledger.remove_entry(self.name, &entry.id);
        Ok(None)
    }

    /// Deletes or orphans the object if it is the share's own. Returns it if it is being deleted.
    async fn dispose_of(
        &self,
        record: &Record,
        entry: &Entry,
        disposal: Disposal,
        keeper: &mut ClaimKeeper<'_>,
    ) -> Result<Option<Seen>, Fault> {
        if disposal == Disposal::KeepData && entry.is_data() {
            return Ok(None);
        }
        let (context, id) = (self.context, &entry.id);
        let Some(served) = self.served_in_any_version(entry).await? else { return Ok(None) };
        let path = served.object(record.namespace_of(entry), &id.name);
        let read = async || {
            let found = context.member.get_metadata(&path).await?;
            let found = found.map(|object| (Seen::read(&served, &object), object));
            Ok::<_, Fault>(found.filter(|(seen, _)| seen.is_ours(&record.owner, id, Some(entry))))
        };
        let Some((seen, object)) = read().await? else { return Ok(None) };
        match disposal {
            _ if seen.deleted.is_some() && !seen.is_held => return Ok(Some(seen)),
            Disposal::Orphan if seen.deleted.is_none() => {
                context.member.patch(&path, &orphan::patch(&object["metadata"])).await?;
                tracing::info!(object = ?id.to_string(), "orphaned");
                context.metrics().count_object("orphaned");
                return Ok(None);
            }
            Disposal::Orphan | Disposal::KeepData => {
                let claims = keeper.claims_of(record, entry).await?;
                volumes::note_claims(context, (record, entry), claims).await?;
                keeper.delete(&served, &seen).await?;
            }
            Disposal::DeleteData if seen.is_held => {
                set_finalizer(context, &served, &seen, false).await?;
            }
            Disposal::DeleteData => {
                if Role::of(id) == Role::Definition {
                    let definition = context.member.get(&path).await?.unwrap_or_default();
                    // Its objects would go with it, and their data with them, whoever they belong to.
                    if let Some(object) = claims::instance_of(context, &definition).await? {
                        tracing::info!(crd = id.name, object, "the CRD is kept, as it is in use");
                        return Ok(None);
                    }
                }
                delete(context, id, &path, &seen.state.uid).await?;
            }
        }
        Ok(read().await?.map(|(seen, _)| seen))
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
        let Some(templates) = entry.claims.as_ref().filter(|_| entry.applied.is_some()) else {
            return Ok(());
        };
        // In a namespace that others use, a claim that is older than the set is not the set's work.
        let namespace = self.read_namespace(&record.namespace).await?;
        let is_own = namespace.is_some_and(|it| it.owner.as_ref() == Some(&record.owner));
        let path = claims::claims_in(&record.namespace);
        for metadata in claims::list_metadata(self.context, path.clone()).await? {
            let [name, uid, created] =
                ["name", "uid", "creationTimestamp"].map(|it| text(&metadata[it]));
            // One that a share holds goes by that share's terms.
            let is_held = !metadata["labels"][marks::OWNED].is_null();
            if templates.include(name, &metadata["labels"])
                && !is_held
                && (is_own || created >= entry.since.as_str())
            {
                let id = ManifestRef::new("", "PersistentVolumeClaim", name);
                delete(self.context, &id, &format!("{path}/{}", escape(name)), uid).await?;
            }
        }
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
