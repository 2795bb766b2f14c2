//! What a share's entry should say.

use std::time::Duration;

use berth_placement_api::layout::{isolated_namespace, record_name};
use berth_placement_api::{
    AllocatedShare, DeletionPolicy, Delivery, InitialReplicas, ManifestRef, Mobility,
    NamespaceMode, PlacementKey, ShareState, SyncTarget, TargetKey, Time, Timestamp, limits,
};

use super::entry_action::EntryAction;
use super::state::Allocation;
use super::{Allocator, Share};
use crate::definition::PlacementCrd;
use crate::records::{Placement, Record};
use crate::store::Work;
use crate::{Address, after};

const RETRIED_AFTER: Duration = Duration::from_secs(5);

/// What is to be written of one share.
pub(super) enum Step {
    Leave,
    /// With the generation that it had.
    List(Box<AllocatedShare>),
    Drop,
}

impl From<Option<AllocatedShare>> for Step {
    fn from(entry: Option<AllocatedShare>) -> Self {
        entry.map_or(Self::Leave, |entry| Self::List(Box::new(entry)))
    }
}

/// The entry under which a share runs on unchanged.
pub(super) fn as_it_runs(
    record: &Record,
    share: &Share,
    target: Option<&SyncTarget>,
    crd: &PlacementCrd,
) -> Option<AllocatedShare> {
    let mut entry = share.last()?.clone();
    if share.entry.is_none() {
        // Data is deleted only on a user's word, and this is the member's.
        (entry.unverified, entry.delete_data) = (true, false);
    }
    // An order to end it stays that of the placement which gave it.
    if let Some(decision) =
        record.decision.as_ref().filter(|_| !entry.is_ending() && record.owns(&entry, crd))
    {
        entry.placement_ref.uid.clone_from(&decision.placement.uid);
    }
    // A syncer follows only the shares that name its SyncTarget as it is now.
    if let Some(target) =
        target.filter(|it| entry.cluster_uid.as_ref().is_none_or(|uid| it.continues(uid)))
    {
        entry.cluster_uid.clone_from(&target.metadata.uid);
    }
    Some(entry)
}

/// Takes a refused entry back to what the member runs. The Planner then sees that, and finds the rest a place.
fn taken_back(share: &Share) -> Step {
    let Some((entry, Some(accepted))) =
        share.answered().map(|(entry, report)| (entry, &report.accepted))
    else {
        return Step::Drop;
    };
    let (mut entry, accepted) = (entry.clone(), AllocatedShare::clone(accepted));
    (entry.revision, entry.content, entry.scaled) =
        (accepted.revision, accepted.content, accepted.scaled);
    (entry.replicas, entry.resources, entry.completions) =
        (accepted.replicas, accepted.resources, accepted.completions);
    Step::List(Box::new(entry))
}

impl Allocator<'_> {
    /// The next step of a share, or why it cannot be delivered.
    pub(super) fn next_step(
        &mut self,
        key: &PlacementKey,
        target: &TargetKey,
    ) -> Result<Step, String> {
        let (Some(record), Some(share)) =
            (self.records.get(key), self.allocations.share(key, target))
        else {
            return Ok(Step::Leave);
        };
        match self.entry_action(record, share, target) {
            EntryAction::Leave => Ok(Step::Leave),
            EntryAction::Keep | EntryAction::Deliver if self.is_rightly_refused(share, target) => {
                Ok(taken_back(share))
            }
            EntryAction::Keep => Ok(as_it_runs(
                record,
                share,
                self.targets.target(target),
                &self.records.placement_crd,
            )
            .into()),
            // Nothing of it is left, so it starts afresh, and gives way if its capacity has gone meanwhile.
            EntryAction::Deliver if share.is_removed() => Ok(Step::Drop),
            EntryAction::Deliver => self.delivery(key, target).map(Step::from),
            EntryAction::Withdraw => Ok(self.withdrawal(key, target, record, share)),
            EntryAction::Discard => Ok(Step::Drop),
        }
    }

    /// Whether a syncer has refused a share, and its pages do list more than the cluster offers, as they can after a restore.
    fn is_rightly_refused(&self, share: &Share, target: &TargetKey) -> bool {
        let refusal =
            share.answered().filter(|(_, it)| it.state == ShareState::InsufficientCapacity);
        let Some(((entry, report), cluster)) = refusal.zip(self.targets.target(target)) else {
            return false;
        };
        let mut others = self.allocations.get(target).map(Allocation::taken).unwrap_or_default();
        others.subtract(&share.held());
        let held = report.accepted.as_ref().map(|it| it.resources.clone()).unwrap_or_default();
        cluster.lacks(&held, &entry.resources, &others).is_some()
    }

    /// Has a share looked at again, for something of which no event tells.
    pub(super) fn retry_later(&mut self, key: &PlacementKey, target: &TargetKey) {
        self.allocations.open(target).blocked.insert(key.clone());
        self.store.queue_after(Work::Allocation(target.clone()), RETRIED_AFTER);
    }

    fn entry_action(&self, record: &Record, share: &Share, target: &TargetKey) -> EntryAction {
        let (address, is_joined) = (Address::of_target(target), self.targets.is_joined(target));
        let is_unclaimed = EntryAction::is_unclaimed(record, share, &self.records.placement_crd);
        match self.store.versions.get(&address) {
            // The next decision was made from what the entry says now.
            _ if record.is_changing(target) || self.store.pending_reads.contains(&address) => {
                EntryAction::Leave
            }
            // No turn of the Planner takes an orphan off a provider that has withdrawn its grant.
            Some(_)
                if record.is_orphaned
                    && share.last().is_some_and(|it| {
                        self.publications
                            .denials
                            .denies(&it.placement_ref.workspace, &target.workspace)
                    }) =>
            {
                EntryAction::Withdraw
            }
            Some(version) => {
                match EntryAction::on(
                    record,
                    share,
                    target,
                    &version.uid,
                    self.targets.target(target),
                    &self.records.placement_crd,
                ) {
                    // What an earlier workspace of this path ran is not the new one's to inherit.
                    EntryAction::Deliver | EntryAction::Keep
                        if self.is_of_earlier_workspace(record, share) =>
                    {
                        EntryAction::Withdraw
                    }
                    // Its syncer then reports it, so that `berth recover` lists it and can remove it.
                    EntryAction::Withdraw | EntryAction::Keep
                        if is_unclaimed && record.placement.is_none() =>
                    {
                        EntryAction::of_orphan(share, &version.uid)
                    }
                    EntryAction::Withdraw
                        if is_unclaimed && !self.is_of_earlier_workspace(record, share) =>
                    {
                        EntryAction::Keep
                    }
                    entry_action => entry_action,
                }
            }
            None if is_joined && is_unclaimed => EntryAction::Keep,
            None => EntryAction::without_target(record, target, is_joined),
        }
    }

    fn is_of_earlier_workspace(&self, record: &Record, share: &Share) -> bool {
        // After a move to a new kcp, every logical cluster has a new name, and the syncers' reports have the old.
        share.listed().filter(|it| !it.unverified).is_some_and(|entry| {
            record.is_other_than(&entry.placement_ref)
                && self.store.has_replaced(&entry.placement_ref.workspace, &entry.tenant)
        })
    }

    /// The entry that a stored decision asks for.
    fn delivery(
        &mut self,
        key: &PlacementKey,
        target: &TargetKey,
    ) -> Result<Option<AllocatedShare>, String> {
        let records = self.records;
        let Some((record, decision)) =
            records.get(key).and_then(|it| Some((it, it.decision.as_ref()?)))
        else {
            return Ok(None);
        };
        let (Some(delivery), Some(share)) =
            (decision.deliveries.get(target), self.allocations.share(key, target))
        else {
            return Ok(None);
        };
        let placement =
            record.placement.as_ref().filter(|it| it.uid() == decision.placement.uid.as_deref());
        let is_new = share.last().is_none();
        let mut entry = match as_it_runs(
            record,
            share,
            self.targets.target(target),
            &self.records.placement_crd,
        ) {
            Some(entry) => entry,
            None if !decision.may_start_on(target) => return Ok(None),
            None if placement.is_some_and(|it| it.has_finalizer() && it.deleted_at.is_none()) => {
                self.new_entry(key, target)?
            }
            None => return Ok(None),
        };
        // The decision was made without knowing of these replicas, and the Planner is about to pace their end.
        if delivery.replicas < entry.replicas.unsigned_abs()
            && !entry.is_ending()
            && !entry.resources.fits_in(&delivery.resources)
        {
            return Ok(Some(entry));
        }
        let has_shrunk =
            share.answered().is_some_and(|(entry, report)| report.replicas <= entry.replicas);
        // Until its syncer has answered, it may not know that what was dropped is to keep its data.
        let may_delete_data = is_new
            || entry.delete_data
            || share.answered().is_some_and(|(_, report)| report.state.is_applied());
        let before = entry.clone();
        (entry.withdrawn, entry.unverified) = (false, false);
        entry.placement_ref.uid.clone_from(&decision.placement.uid);
        entry.replicas = delivery.replicas.cast_signed();
        if let Some(spec) = placement.and_then(Placement::spec) {
            entry.deletion_policy = spec.deletion_policy;
            // A workload that passes to another placement has not been deleted.
            entry.delete_data =
                spec.delete_data && may_delete_data && !self.planner.has_successor(key);
            if entry.definition_uid.is_none() || !records.placement_crd.is_gone() {
                entry.definition_uid =
                    records.placement_crd.uid().map(str::to_owned).or(entry.definition_uid);
            }
            if let Some(it) = self.planner.contents(key) {
                entry.mobility = Mobility::of(&it.placement.spec, it.application.pinned);
            }
        }
        entry.succeeds = self.planner.predecessors(key).map(record_name).collect();
        let autoscaled = self.render(key, (target, delivery), &mut entry)?;
        if !(entry.delete_data && self.drops_undeleted_data(key, target, [&before, &entry])) {
            self.allocations.open_share(key, target).dropping_since = None;
        } else if self.awaits_deletion(key, target) {
            return Ok(Some(before));
        } else {
            entry.delete_data = false;
        }
        let awaits_answer = !entry.delete_data
            && placement.and_then(Placement::spec).is_some_and(|it| it.delete_data);
        if is_new {
            entry.initial_replicas = self.initial_replicas(key, &autoscaled);
        }
        entry.resources.clone_from(&delivery.resources);
        if !(has_shrunk && decision.has_size_on(target) && covers(delivery, &before)) {
            entry.resources.raise_to(&before.resources);
        }
        self.allocations.open_share(key, target).awaits_answer =
            awaits_answer || entry.resources != delivery.resources;
        Ok(Some(entry))
    }

    /// Whether a share waits to see if what it drops is being deleted. `berth apply --prune` edits first, and deletes afterwards.
    fn awaits_deletion(&mut self, key: &PlacementKey, target: &TargetKey) -> bool {
        let now = self.store.now;
        let since = *self.allocations.open_share(key, target).dropping_since.get_or_insert(now);
        let waits = now < after(since, RETRIED_AFTER);
        if waits {
            self.retry_later(key, target);
        }
        waits
    }

    /// Whether an entry's new content lacks a claim, a volume or a CRD that nobody has deleted from the hub.
    fn drops_undeleted_data(
        &mut self,
        key: &PlacementKey,
        target: &TargetKey,
        [old, new]: [&AllocatedShare; 2],
    ) -> bool {
        if old.content.is_none() || old.content == new.content {
            return false;
        }
        let objects = |entry: &AllocatedShare| -> Option<Vec<ManifestRef>> {
            let content = self.contents.packed(key, &target.workspace, entry.content.as_ref()?)?;
            Some(content.unpack()?.manifests.iter().map(ManifestRef::of).collect())
        };
        let (Some(old), Some(new), Some(hub)) =
            (objects(old), objects(new), self.planner.contents(key))
        else {
            return true;
        };
        let is_data = |it: &ManifestRef| berth_manifests::is_data(&it.group, &it.kind);
        let decision = self.records.get(key).and_then(|it| it.decision.as_ref());
        let may_be_lost = decision.is_some_and(|it| it.has_lost_manifests);
        let mut dropped = old.into_iter().filter(|it| is_data(it) && !new.contains(it));
        dropped.any(|it| may_be_lost || hub.catalog.get(&it.within(&key.namespace)).is_some())
    }

    /// What never changes in an entry. Above all, a running workload keeps its namespace.
    fn new_entry(&self, key: &PlacementKey, target: &TargetKey) -> Result<AllocatedShare, String> {
        let tenant = self.store.workspaces.get(&key.workspace).map(|it| &it.sight.cluster);
        let (Some(tenant), Some(cluster)) =
            (tenant.filter(|it| !it.is_empty()), self.targets.target(target))
        else {
            return Err("its workspace or its target cannot be read".to_owned());
        };
        let in_namespace = format!("{}/{}", key.workspace, key.namespace);
        let is_trusted = cluster
            .spec
            .allow_cluster_scoped
            .iter()
            .any(|it| *it == in_namespace || it == key.workspace.as_str());
        let usual = if self.settings.kcp { NamespaceMode::Isolated } else { NamespaceMode::Same };
        let mut entry = AllocatedShare::default();
        (entry.name, entry.placement_ref) = (record_name(key), key.into());
        entry.added_at = Timestamp::from_second(self.store.now.as_second()).ok().map(Time);
        entry.tenant.clone_from(tenant);
        entry.cluster_uid.clone_from(&cluster.metadata.uid);
        entry.namespaces =
            if is_trusted { NamespaceMode::Same } else { cluster.spec.namespaces.unwrap_or(usual) };
        entry.member_namespace = match entry.namespaces {
            NamespaceMode::Same => key.namespace.to_string(),
            _ => isolated_namespace(tenant, &key.namespace),
        };
        Ok(entry)
    }

    /// The most replicas that each autoscaled workload runs on a placement's other clusters.
    fn initial_replicas(
        &self,
        key: &PlacementKey,
        autoscaled: &[ManifestRef],
    ) -> Vec<InitialReplicas> {
        let counts = autoscaled.iter().filter_map(|object| {
            let reports = self.allocations.shares_of(key).filter_map(|(_, it)| it.last_report());
            let statuses = reports.flat_map(|it| &it.objects).filter(|it| it.object == *object);
            let mut initial = InitialReplicas::default();
            // A provider writes these figures.
            initial.replicas = statuses
                .filter_map(|it| it.replicas)
                .max()?
                .clamp(0, limits::REPLICAS.cast_signed());
            initial.object = object.clone();
            Some(initial)
        });
        counts.collect()
    }

    fn withdrawal(
        &self,
        key: &PlacementKey,
        target: &TargetKey,
        record: &Record,
        share: &Share,
    ) -> Step {
        let Some(mut entry) =
            as_it_runs(record, share, self.targets.target(target), &self.records.placement_crd)
        else {
            return Step::Leave;
        };
        if share.is_removed() {
            return Step::Drop;
        }
        // It waits for a SyncTarget that may never return, and removal needs no Secret.
        entry.content.take_if(|_| self.targets.target(target).is_none());
        if !entry.is_ending() {
            let own = record
                .placement
                .as_ref()
                .filter(|it| it.uid() == entry.placement_ref.uid.as_deref());
            let is_deleted =
                record.is_gone || (own.is_none() && record.is_other_than(&entry.placement_ref));
            entry.deletion_policy =
                own.and_then(Placement::deletion_policy).unwrap_or(entry.deletion_policy);
            entry.orphaned = is_deleted && entry.deletion_policy == DeletionPolicy::Orphan;
            entry.withdrawn = !entry.orphaned;
            // Only the placement's own word deletes data. One that is missing may have gone with its CRD, or its workspace.
            // A move, a failover or a rename leaves the data behind, and so does a lost page.
            // Without its SyncTarget no successor can take a share over, so a rename looks like a deletion.
            entry.delete_data = is_deleted
                && own.and_then(Placement::spec).is_some_and(|it| it.delete_data)
                && self.targets.target(target).is_some()
                && share.listed().is_some()
                && entry.withdrawn
                && !self.planner.has_successor(key)
                && !record.decision.as_ref().is_some_and(|it| it.has_successor);
        }
        Step::List(Box::new(entry))
    }
}

/// Whether a delivery's resources are enough for what an entry runs too. A decision that was lost or late may not know of that.
fn covers(delivery: &Delivery, entry: &AllocatedShare) -> bool {
    delivery.covers_earlier
        || (delivery.revision == entry.revision
            && delivery.replicas.cast_signed() >= entry.replicas)
}
