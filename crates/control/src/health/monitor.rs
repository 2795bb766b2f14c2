//! Takes in targets and heartbeats, reaches a verdict on each target, and writes its status.

use std::sync::Arc;
use std::time::Duration;

use berth_decision::Planner;
use berth_placement_api::conditions::{FAILOVER_PAUSED, HELD, READY, find, stamp};
use berth_placement_api::{
    Condition, HeldBack, HoldReason, Kind, Object, ObjectId, SyncTarget, TargetKey, TargetPhase,
    Time, WorkspacePath,
};
use serde_json::{Value, json};

use super::edits::EditGate;
use super::heartbeat::Heartbeat;
use super::profiles::{Profiles, coming_ready};
use super::verdict::Verdict;
use super::{TargetState, Targets, has_no_ready_node, heartbeat_address, set_ready};
use crate::allocator::Allocations;
use crate::convert::decode;
use crate::records::Records;
use crate::store::{Notice, Store, Work};
use crate::{Action, Address, Settings, after, replacing};

const CHECK_EVERY: Duration = Duration::from_millis(500);
/// A check that is this late means that the controller itself stood still.
const OVERSLEPT: Duration = Duration::from_secs(3);
const FEWEST_FOR_A_PAUSE: usize = 3;

pub(crate) struct HealthMonitor<'a> {
    pub(crate) store: &'a mut Store,
    pub(crate) planner: &'a mut Planner,
    pub(crate) targets: &'a mut Targets,
    pub(crate) edits: &'a mut EditGate,
    pub(crate) profiles: &'a mut Profiles,
    pub(crate) settings: &'a Settings,
    pub(crate) records: &'a Records,
    pub(crate) allocations: &'a Allocations,
}

impl HealthMonitor<'_> {
    pub(crate) fn take_target(&mut self, address: &Address, object: Option<Value>) {
        let key = TargetKey::new(&address.workspace, &address.name);
        let old = self.targets.watched.remove(&key);
        let Some(mut object) = object.map(|object| decode::<SyncTarget>(Kind::SyncTarget, object))
        else {
            self.targets.by_heartbeat.remove(&heartbeat_address(&key));
            self.edits.observe(&key, None, self.store.now);
            self.notify(&key, true);
            if !self.store.pending_reads.contains(address) {
                self.drop_target(&key);
            }
            return;
        };
        if let Object::SyncTarget(target) = &mut object {
            self.targets.api_lists.share(&mut Arc::make_mut(target).status.apis);
        }
        let uid = |object: &Object| object.header().and_then(|(_, metadata)| metadata.uid.clone());
        let old = old.filter(|old| uid(&old.object) == uid(&object));
        let stored = match &object {
            Object::SyncTarget(target) => Verdict::stored(target),
            _ => Verdict::Unheard,
        };
        let watched = TargetState {
            heartbeat: heartbeat_address(&key),
            verdict: old
                .as_ref()
                .filter(|_| self.store.term.is_some())
                .map_or(stored, |it| it.verdict),
            downtime: old
                .as_ref()
                .map(|it| it.downtime_with(stored, self.store.now))
                .unwrap_or_default(),
            in_sight_since: old.as_ref().map_or(self.store.now, |old| old.in_sight_since),
            is_fed: old.as_ref().is_some_and(|old| old.is_fed),
            announced_hold: old.as_ref().and_then(|old| old.announced_hold.clone()),
            object,
        };
        let face = |it: &TargetState| {
            let it = it.target()?;
            let health = (it.status.phase, Verdict::stored(it));
            let edit = (it.has_unaccepted_edit(), find(&it.status.conditions, HELD).cloned());
            let identity =
                (it.status.previous_uids.clone(), it.status.available_resources.is_some());
            Some((
                it.metadata.labels.clone(),
                edit,
                health,
                identity,
                it.spec.cluster_profile.clone(),
            ))
        };
        let concerns_holders = old.is_none_or(|old| face(&old) != face(&watched));
        self.edits.observe(&key, watched.target().map(Arc::as_ref), self.store.now);
        self.targets.by_heartbeat.insert(watched.heartbeat.clone(), key.clone());
        self.targets.watched.insert(key.clone(), watched);
        self.feed_target(&key);
        self.notify(&key, concerns_holders);
        self.store.queue_if_leading(Work::Target(key));
    }

    pub(crate) fn take_heartbeat(&mut self, address: &Address, lease: Option<&Value>) {
        let heartbeats = &mut self.targets.heartbeats;
        match (heartbeats.get_mut(address), lease) {
            (Some(heartbeat), Some(lease)) => heartbeat.observe(lease, self.store.now),
            (None, Some(lease)) => {
                heartbeats.insert(address.clone(), Heartbeat::new(lease));
                self.notify_of_joining(address);
            }
            (_, None) => {
                heartbeats.remove(address);
                self.notify_of_joining(address);
            }
        }
    }

    /// A target has pages while it is joined, and a deleted one keeps its shares for as long.
    fn notify_of_joining(&mut self, heartbeat: &Address) {
        let target = self.targets.by_heartbeat.get(heartbeat).cloned();
        let allocated =
            || self.allocations.target_of_namespace(&heartbeat.workspace, &heartbeat.namespace);
        if let Some(key) = target.or_else(allocated) {
            self.notify(&key, true);
        }
    }

    fn notify(&mut self, key: &TargetKey, concerns_shares: bool) {
        self.store.notify(Notice::Target { target: key.clone(), concerns_shares });
    }

    /// Tells the Planner how the targets of a workspace stand. Those that come back into sight get a full grace period.
    pub(crate) fn watch_targets(&mut self, workspace: &WorkspacePath, is_back: bool) {
        let from = self.targets.watched.range_mut(TargetKey::new(workspace, "")..);
        let mut keys = Vec::new();
        for (key, watched) in from.take_while(|(key, _)| key.workspace == *workspace) {
            if is_back {
                watched.in_sight_since = self.store.now;
            }
            keys.push(key.clone());
        }
        for key in keys {
            self.feed_target(&key);
            self.store.queue_if_leading(Work::Target(key));
        }
    }

    /// Gives the Planner a target, once the policies above it are known.
    pub(crate) fn feed_target(&mut self, key: &TargetKey) {
        let Some(watched) = self.targets.watched.get(key).filter(|_| self.store.term.is_some())
        else {
            return;
        };
        let (address, mut object) = (Address::of_target(key), watched.object.clone());
        let was_doubted = self.store.pending_reads.contains(&address);
        let uid = object.header().and_then(|(_, metadata)| metadata.uid.as_deref());
        let is_visible = self.store.sees(&key.workspace, |sight| sight.governed && sight.provider);
        if !self.store.pending_reads.clear(&address, uid) {
            return;
        }
        if let Object::SyncTarget(target) = &mut object {
            let grace_from =
                after(watched.in_sight_since, self.targets.heartbeat(watched).timeout());
            let is_early = target.ready_changed_at().is_none_or(|since| since < grace_from);
            if !is_visible {
                let cause = "its workspace cannot be read, so what runs there is held";
                let held = Condition::new(READY, None, FAILOVER_PAUSED, cause);
                set_ready(Arc::make_mut(target), TargetPhase::NotReady, held);
            } else if target.status.phase.is_none() {
                Arc::make_mut(target).status.phase = Some(TargetPhase::Pending);
            } else if let Some(ready) = coming_ready(target, self.store.now) {
                // The grace period must not count from the time of the condition before.
                let phase = target.status.phase.unwrap_or_default();
                set_ready(Arc::make_mut(target), phase, ready);
            } else if watched.may_have_recovered() && is_early {
                let conditions = Arc::make_mut(target).status.conditions.iter_mut();
                conditions
                    .filter(|it| it.type_ == READY)
                    .for_each(|it| it.last_transition_time = Some(Time(grace_from)));
            }
        }
        if is_visible || watched.is_fed {
            if let Err(invalid) = self.planner.upsert(&key.workspace, object) {
                tracing::warn!(object = %address, "{invalid}");
            }
            self.targets.watched.entry(key.clone()).and_modify(|watched| watched.is_fed = true);
        }
        if was_doubted {
            self.notify(key, true);
        }
    }

    /// Takes a target to be gone for certain.
    pub(crate) fn drop_target(&mut self, key: &TargetKey) {
        if self.store.term.is_some() {
            self.planner.remove(&key.workspace, &ObjectId::new(Kind::SyncTarget, "", &key.name));
            self.notify(key, true);
            self.miss_target(key);
        }
    }

    /// Judges every heartbeat, if that is due, and says whether it was.
    pub(crate) fn check_if_due(&mut self) -> bool {
        let now = self.store.now;
        match self.targets.next_check {
            Some(due) if now < due => return false,
            Some(due) if after(due, OVERSLEPT) < now => {
                let workspaces: Vec<_> = self.store.workspaces.keys().cloned().collect();
                workspaces.iter().for_each(|path| self.watch_targets(path, true));
            }
            _ => {}
        }
        for (key, verdict) in self.new_verdicts() {
            tracing::info!(target = %key, ?verdict, "judged its health");
            self.targets.watched.entry(key.clone()).and_modify(|watched| watched.verdict = verdict);
            self.store.queue.add(Work::Target(key));
        }
        let is_paused = self.targets.watched.values().any(|it| it.verdict == Verdict::Paused);
        self.targets.paused_since = is_paused.then(|| self.targets.paused_since.unwrap_or(now));
        let timing = (now, self.settings.pacing.target_edit_delay);
        let at_stake = |key: &TargetKey| self.planner.shares_at_stake(key);
        for key in
            self.edits.judge(timing, at_stake, |workspace| self.targets.target_counts(workspace))
        {
            self.store.queue.add(Work::Target(key));
        }
        self.targets.next_check = Some(after(now, CHECK_EVERY));
        true
    }

    fn new_verdicts(&self) -> Vec<(TargetKey, Verdict)> {
        let (monitor, now) = (&*self.targets, self.store.now);
        let (mut verdicts, mut fallen, mut paused) = (Vec::new(), Vec::new(), Vec::new());
        let (mut living, mut overdue, mut is_hub_sound) = (0, 0, false);
        let visible = monitor
            .watched
            .iter()
            .filter(|(key, _)| self.store.sees(&key.workspace, |it| it.provider));
        for (key, watched) in visible {
            let heartbeat = monitor.heartbeat(watched);
            let (timeout, heard) = (heartbeat.timeout(), heartbeat.unexpired(now));
            let last =
                heard.map_or(watched.in_sight_since, |it| it.last.max(watched.in_sight_since));
            let has_expired = after(last, timeout) < now;
            if watched.verdict == Verdict::Heard {
                living += 1;
                // Targets that fall silent together run out of time one by one.
                overdue += usize::from(after(last, timeout / 2) < now);
            }
            let verdict = match (watched.verdict, heard) {
                (Verdict::Heard | Verdict::Paused | Verdict::LockedOut, _)
                    if !monitor.heartbeats.contains_key(&watched.heartbeat) =>
                {
                    Verdict::LockedOut
                }
                (Verdict::LockedOut, None) => Verdict::Paused,
                (Verdict::Heard, _) if has_expired => {
                    fallen.push(key);
                    continue;
                }
                // A syncer dies with its nodes, which says nothing about the hub.
                (Verdict::NoReadyNodes, _) if has_expired => Verdict::Silent,
                (Verdict::Silent, _) if !heartbeat.is_steady(now) => Verdict::Silent,
                (Verdict::Paused, None) => {
                    paused.push(key);
                    continue;
                }
                (Verdict::Unheard, None) => continue,
                _ if self.has_lost_its_nodes(key, watched) => Verdict::NoReadyNodes,
                _ => Verdict::Heard,
            };
            verdicts.extend((verdict != watched.verdict).then(|| (key.clone(), verdict)));
            is_hub_sound |= heard.zip(monitor.paused_since).is_some_and(|(heard, paused)| {
                after(heard.unexpired_since.max(paused), self.settings.pause) <= heard.last
            });
        }
        let is_mass_silence = overdue >= FEWEST_FOR_A_PAUSE && overdue * 2 > living;
        let should_pause = !is_hub_sound && (is_mass_silence || !paused.is_empty());
        let verdict = if should_pause { Verdict::Paused } else { Verdict::Silent };
        fallen.extend(paused.into_iter().filter(|_| is_hub_sound));
        verdicts.extend(fallen.into_iter().map(|key| (key.clone(), verdict)));
        verdicts
    }

    /// Whether no node is Ready. A cluster that has none at all has lost them only if it was to run pods.
    fn has_lost_its_nodes(&self, key: &TargetKey, watched: &TargetState) -> bool {
        let Some(target) = watched.target().filter(|it| has_no_ready_node(it)) else {
            return false;
        };
        let runs_pods = |holder| {
            let decision = self.records.get(holder).and_then(|it| it.decision.as_ref());
            let mut shares = decision.into_iter().flat_map(|it| it.spec().clusters);
            shares.any(|it| {
                TargetKey::new(&it.workspace, &it.cluster_name) == *key
                    && it.resources.is_some_and(|it| !it.is_empty())
            })
        };
        target.status.nodes.as_ref().is_some_and(|nodes| nodes.total > 0)
            // It has not recovered merely because its shares have failed over.
            || watched.verdict == Verdict::NoReadyNodes
            || self.allocations.holders(key).any(runs_pods)
    }

    /// Makes the next write of a target.
    pub(crate) fn reconcile_target(&mut self, work: &Work, key: &TargetKey) {
        self.keep_without_syncer(work, key);
        if !self.store.calls.is_busy(work) {
            self.report_target(work, key);
        }
    }

    /// The hold of the shares that a target runs, and whose placements the hub does not have.
    fn orphan_hold(&self, key: &TargetKey) -> Option<HeldBack> {
        let mut orphans = self.allocations.orphans(key);
        let (first, more) = (orphans.next()?, orphans.count());
        let others = if more > 0 { format!(" and {more} more") } else { String::new() };
        let what = format!(
            "The hub has lost the placements of workloads that still run on {key}: {first}{others}. \
             Apply those placements again to manage them"
        );
        Some(HeldBack::new(
            HoldReason::Orphaned,
            what,
            "remove them",
            "berth recover --remove-orphans",
        ))
    }

    /// Writes the parts of a target's status that are the controller's, if they have changed.
    fn report_target(&mut self, work: &Work, key: &TargetKey) {
        let Some(watched) = self.targets.watched.get(key) else { return };
        let Some(old) =
            watched.target().filter(|_| self.store.sees(&key.workspace, |it| it.provider))
        else {
            return;
        };
        let mut new = SyncTarget::clone(old);
        watched.write_health(&mut new, self.targets.heartbeat(watched), self.store.now);
        self.edits.write(key, &mut new, self.store.now);
        new.status.orphaned_resources = self.allocations.orphaned_resources(key).to_list();
        let orphans = find(&new.status.conditions, HELD).is_none().then(|| self.orphan_hold(key));
        if let Some(HeldBack { reason, message, .. }) = self.targets.hold(key).or(orphans.flatten())
        {
            let mut held = [Condition::new(HELD, Some(true), &reason.to_string(), message)];
            stamp(&mut held, &old.status.conditions, old.metadata.generation, self.store.now);
            new.status.conditions.retain(|it| it.type_ != HELD);
            new.status.conditions.extend(held);
        }
        let is_new_phase = old.status.phase.is_some_and(|old| Some(old) != new.status.phase);
        let address = Address::of_target(key);
        if new.status != old.status {
            let status = json!({
                "phase": new.status.phase,
                "conditions": new.status.conditions,
                "observedGeneration": new.status.observed_generation,
                "accepted": replacing(&json!(old.status.accepted), json!(new.status.accepted)),
                "orphanedResources": replacing(&json!(old.status.orphaned_resources), json!(new.status.orphaned_resources)),
            });
            self.store.patch(work, address.clone(), json!({"status": status}), Action::PatchStatus);
        }
        // On kcp, berth may write events only in tenants' workspaces.
        let Some(watched) = self.targets.watched.get_mut(key).filter(|_| !self.settings.kcp) else {
            return;
        };
        let hold = find(&new.status.conditions, HELD).map(|it| it.reason.clone());
        let is_new_hold = std::mem::replace(&mut watched.announced_hold, hold.clone()) != hold;
        let news = [(READY, is_new_phase), (HELD, is_new_hold)];
        for (type_, _) in news.into_iter().filter(|&(_, is_news)| is_news) {
            if let Some(it) = find(&new.status.conditions, type_) {
                let is_good = type_ == READY && it.status == "True";
                self.store.announce(&address, is_good, &it.reason, &it.message);
            }
        }
    }
}
