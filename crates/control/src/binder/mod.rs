//! The binder: it makes each target's binding say what the stored decision lets that target run.
//!
//! It chooses nothing. For one share it makes one call at a time: copies of Secrets, further parts,
//! the first part, and what is left over once the syncer has answered.

mod fate;
mod fence;
mod observe;
mod parts;
mod render;
mod report;
mod share;

use std::time::Duration;

use berth_placement_api::conditions::{REMOVED, holds};
use berth_placement_api::layout::{part_name, record_name, target_namespace};
use berth_placement_api::{
    DeletionPolicy, PlacementBinding, PlacementBindingSpec, PlacementKey, TargetKey,
};
use serde_json::Value;

use self::fate::{Fate, LEFTOVERS_KEPT_FOR};
use self::fence::TERM_ANNOTATION;
use self::render::Wanted;
pub(crate) use self::report::Report;
pub(crate) use self::share::Share;
use crate::calls::Ending;
use crate::queue::Work;
use crate::records::Placement;
use crate::status::Urgency;
use crate::{Address, Controller, Resource, after};

const OBSTACLES_RETRIED_AFTER: Duration = Duration::from_secs(5);

fn beside(resource: Resource, target: &TargetKey, name: &str) -> Address {
    Address::new(resource, &target.workspace, &target_namespace(&target.name), name)
}

fn part_address(key: &PlacementKey, target: &TargetKey, part: i32) -> Address {
    beside(Resource::Binding, target, &part_name(&record_name(key), part))
}

impl Controller {
    /// Has every binding of a placement looked at.
    pub(crate) fn rebind(&mut self, key: &PlacementKey) {
        let record = self.records.get(key).filter(|_| self.term.is_some());
        for target in record.into_iter().flat_map(|record| record.shares.keys()) {
            self.queue.add(Work::Binding(key.clone(), target.clone()));
        }
    }

    /// Has everything on a target looked at.
    pub(crate) fn refresh_holders(&mut self, target: &TargetKey) {
        for key in self.records.holders(target) {
            self.observe(&key, target);
            self.queue_if_leading(Work::Binding(key.clone(), target.clone()));
            self.restate(&key, Urgency::Later);
        }
    }

    pub(crate) fn binding_answered(
        &mut self,
        key: &PlacementKey,
        target: &TargetKey,
        ending: Ending,
    ) {
        let share = self.records.open_share(key, target);
        match ending {
            Ending::Done(_) => share.refusal = None,
            Ending::Overtaken => {}
            Ending::Refused(cause) => {
                share.refusal = Some(cause);
                self.restate(key, Urgency::Later);
            }
        }
        self.observe(key, target);
    }

    pub(crate) fn bind(&mut self, work: &Work, key: &PlacementKey, target: &TargetKey) {
        match self.fate(key, target) {
            _ if self.fence(work, key, target) => {}
            Fate::Keep => {}
            Fate::KeepAndRetry => {
                self.queue.add_at(work.clone(), after(self.now, OBSTACLES_RETRIED_AFTER));
            }
            Fate::Deliver => self.deliver(work, key, target),
            Fate::Withdraw => self.withdraw(work, key, target),
            Fate::Discard => self.discard(work, key, target),
            Fate::DiscardLater => {
                let now = self.now;
                let since = *self.records.open_share(key, target).target_gone_at.get_or_insert(now);
                match after(since, LEFTOVERS_KEPT_FOR) {
                    until if until <= now => self.discard(work, key, target),
                    until => self.queue.add_at(work.clone(), until),
                }
            }
        }
        self.observe(key, target);
        // What was refused is sent again at once, unless it is no longer wanted.
        let share = self.records.get_mut(key).and_then(|record| record.shares.get_mut(target));
        if share.is_some_and(|it| it.refusal.take_if(|_| !self.calls.is_busy(work)).is_some()) {
            self.restate(key, Urgency::Later);
        }
        if self.records.get(key).is_some_and(|record| record.is_waiting_on(target)) {
            self.queue.add(Work::Decision(key.clone()));
        }
        let is_needed = self.records.get(key).is_none_or(|record| {
            record.decision.as_ref().is_some_and(|it| it.targets.contains_key(target))
                || record.shares.get(target).is_none_or(|share| !share.is_empty())
        });
        if !is_needed && !self.calls.is_busy(work) {
            self.records.close_share(key, target);
            self.restate(key, Urgency::Soon);
        }
    }

    fn fate(&mut self, key: &PlacementKey, target: &TargetKey) -> Fate {
        if let Some(record) = self.records.get_mut(key).filter(|it| !it.is_in_step()) {
            record.has_idle_bindings = true;
            return Fate::Keep;
        }
        let Some(record) = self.records.get(key) else { return Fate::Keep };
        // The Planner may be freeing room on the strength of what this binding says now.
        let is_changing = record.is_changing(target);
        let is_visible = self.sees(&target.workspace, |sight| sight.provider);
        let address = Address::of_target(target);
        if is_changing
            || !is_visible
            || !record.shares.contains_key(target)
            || self.doubts.contains(&address)
        {
            return Fate::Keep;
        }
        match self.versions.get(&address) {
            Some(_) if Fate::is_unclaimed(record, target, &self.placement_crd) => Fate::Keep,
            Some(version) => Fate::on(record, target, &version.uid, self.monitor.target(target)),
            None if self.monitor.is_joined(target)
                && Fate::is_unclaimed(record, target, &self.placement_crd) =>
            {
                Fate::Keep
            }
            None => Fate::without_target(record, target, self.monitor.is_joined(target)),
        }
    }

    fn deliver(&mut self, work: &Work, key: &PlacementKey, target: &TargetKey) {
        let Some(inputs) = self.inputs(key, target) else { return };
        if self.records.share(key, target).is_some_and(|it| it.bound.as_ref() == Some(&inputs)) {
            return self.collect_garbage(work, key, target);
        }
        let wanted = if self.is_unbacked(key, &inputs.delivery) {
            Err("the cluster has been promised more than it has".to_owned())
        } else {
            self.wanted(key, target, &inputs)
        };
        let share = self.records.open_share(key, target);
        let obstacle = wanted.as_ref().err().cloned();
        if std::mem::replace(&mut share.obstacle, obstacle.clone()) != obstacle {
            self.restate(key, Urgency::Later);
        }
        let share = self.records.open_share(key, target);
        let Ok(Wanted { parts, copies }) = wanted else {
            share.bound = None;
            // Nothing tells of the return of a revision, or of room, for a decision that stays the same.
            self.queue.add_at(work.clone(), after(self.now, OBSTACLES_RETRIED_AFTER));
            return self.collect_garbage(work, key, target);
        };
        if let Some((name, copy)) =
            copies.into_iter().find(|(name, _)| !share.copies.contains(name))
        {
            return self.store(work, beside(Resource::SecretCopy, target, &name), copy);
        }
        let is_stored = |part: &PlacementBindingSpec| {
            share.parts.get(&part.part).is_some_and(|it| it.says(part))
        };
        if let Some(part) = parts.into_iter().find(|part| !is_stored(part)) {
            share.labels.clone_from(&inputs.labels);
            return self.store_part(work, key, target, part);
        }
        (share.labels, share.bound) = (inputs.labels.clone(), Some(inputs));
        self.collect_garbage(work, key, target);
    }

    fn store_part(
        &mut self,
        work: &Work,
        key: &PlacementKey,
        target: &TargetKey,
        spec: PlacementBindingSpec,
    ) {
        if !self.own_decision(key) {
            return self.queue.add_at(work.clone(), after(self.now, OBSTACLES_RETRIED_AFTER));
        }
        tracing::info!(
            placement = %key, %target, replicas = spec.replicas, revision = spec.revision,
            withdrawn = spec.withdrawn, orphaned = spec.orphaned, "binding"
        );
        let address = part_address(key, target, spec.part);
        let mut binding = PlacementBinding::new(&address.name, spec);
        binding.metadata.namespace = Some(address.namespace.clone());
        let term = self.term.map(|term| (TERM_ANNOTATION.to_owned(), term.to_string()));
        binding.metadata.annotations = Some(term.into_iter().collect());
        self.store(work, address, serde_json::to_value(binding).unwrap_or(Value::Null));
    }

    /// Deletes the parts and the copies of earlier revisions, once the syncer has moved on from them.
    fn collect_garbage(&mut self, work: &Work, key: &PlacementKey, target: &TargetKey) {
        let Some(share) = self.records.share(key, target) else { return };
        let Some(first) = share.first().filter(|first| first.binding.is_reported()) else { return };
        if let Some(&extra) =
            share.parts.keys().find(|&&part| part > first.binding.spec.further_parts)
        {
            return self.delete(work, part_address(key, target, extra));
        }
        let is_used = |name: &&String| share.parts.values().any(|part| part.copies.contains(*name));
        if let Some(unused) = share.copies.iter().find(|name| !is_used(name)) {
            self.delete(work, beside(Resource::SecretCopy, target, unused));
        }
    }

    fn withdraw(&mut self, work: &Work, key: &PlacementKey, target: &TargetKey) {
        let Some(record) = self.records.get(key) else { return };
        let Some(share) = record.shares.get(target) else { return };
        let (Some(old), cluster) = (share.last_spec(), self.monitor.target(target)) else { return };
        // A syncer follows only the bindings that name its SyncTarget as it is now.
        let cluster_uid = cluster.map_or(&old.cluster_uid, |it| &it.metadata.uid);
        let mut spec = share.last_binding().map_or_else(|| old.clone(), share::Part::spec);
        spec.cluster_uid.clone_from(cluster_uid);
        let first = share.first().map(|it| &it.binding);
        if !old.is_ending() {
            let is_own = |uid: Option<&str>| {
                uid == spec.placement_ref.uid.as_deref()
                    || record.decision.as_ref().is_some_and(|it| {
                        it.placement.uid.as_deref() == uid && it.owns(&spec.placement_ref)
                    })
            };
            let own = record.placement.as_ref().filter(|it| is_own(it.uid()));
            let is_deleted =
                record.is_gone || (own.is_none() && record.is_other_than(&spec.placement_ref));
            spec.deletion_policy =
                own.and_then(Placement::deletion_policy).unwrap_or(spec.deletion_policy);
            spec.orphaned = is_deleted && spec.deletion_policy == DeletionPolicy::Orphan;
            spec.withdrawn = !spec.orphaned;
            // A move, a failover or a rename leaves the data behind, and so does a lost binding or decision.
            spec.delete_data = is_deleted
                && first.is_some()
                && (own.is_some() || record.decision.is_some())
                && spec.withdrawn
                && !self.planner.has_successor(key)
                && own.and_then(|it| it.spec()).map_or(spec.delete_data, |it| it.delete_data);
            self.store_part(work, key, target, spec);
        } else if first.is_some_and(|it| it.is_reported() && holds(&it.status.conditions, REMOVED))
        {
            self.discard(work, key, target);
        } else if first.is_none() || old.cluster_uid != *cluster_uid {
            self.store_part(work, key, target, spec);
        } else if let Some(copy) = share.copies.first().filter(|_| cluster.is_none()) {
            // The binding waits for a SyncTarget that may never return, and removal needs no Secret.
            self.delete(work, beside(Resource::SecretCopy, target, copy));
        }
    }

    /// Deletes one object of a share. The first part goes first, so no binding ever lacks what it names.
    fn discard(&mut self, work: &Work, key: &PlacementKey, target: &TargetKey) {
        let share = self.records.open_share(key, target);
        share.lost.clear();
        let part = share.parts.keys().next().map(|&part| part_address(key, target, part));
        let copy = || share.copies.first().map(|name| beside(Resource::SecretCopy, target, name));
        if let Some(address) = part.or_else(copy) {
            self.delete(work, address);
        }
    }
}
