//! The health monitor: it judges each target's heartbeats and nodes on the controller's clock, and writes its phase.

mod downtime;
mod heartbeat;
mod verdict;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use berth_placement_api::conditions::{FAILOVER_PAUSED, HELD, READY, find, stamp};
use berth_placement_api::layout::{HEARTBEAT, target_namespace};
use berth_placement_api::{
    Condition, HeldBack, HoldReason, Kind, Object, ObjectId, SyncTarget, TargetKey, TargetPhase,
    Time, Timestamp, WorkspacePath,
};
use foldhash::HashMap;
use serde_json::{Value, json};

use self::downtime::Downtime;
use self::heartbeat::{Heartbeat, NEVER_HEARD};
use self::verdict::Verdict;
pub(crate) use self::verdict::is_of_heartbeats;
use crate::binder::Report;
use crate::edits::Census;
use crate::intake::decode;
use crate::profiles::{coming_ready, is_without_heartbeats};
use crate::queue::Work;
use crate::status::replacing;
use crate::{Action, Address, Controller, Resource, after};

const CHECK_EVERY: Duration = Duration::from_millis(500);
/// A check that is this late means that the controller itself stood still.
const OVERSLEPT: Duration = Duration::from_secs(3);
const FEWEST_FOR_A_PAUSE: usize = 3;

#[derive(Debug)]
struct Watched {
    object: Object,
    heartbeat: Address,
    verdict: Verdict,
    downtime: Downtime,
    /// Since when its heartbeats have been in sight without a gap.
    in_sight_since: Timestamp,
    is_fed: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Monitor {
    targets: BTreeMap<TargetKey, Watched>,
    heartbeats: HashMap<Address, Heartbeat>,
    paused_since: Option<Timestamp>,
    next_check: Option<Timestamp>,
}

impl Watched {
    fn target(&self) -> Option<&Arc<SyncTarget>> {
        if let Object::SyncTarget(target) = &self.object { Some(target) } else { None }
    }

    fn stored_verdict(&self) -> Verdict {
        self.target().map(|it| Verdict::stored(it)).unwrap_or_default()
    }

    /// Whether its status shows it down for a cause that may have ended while nobody was looking.
    fn may_have_recovered(&self) -> bool {
        match self.stored_verdict() {
            Verdict::NoReadyNodes => !self.target().is_some_and(|it| has_no_ready_node(it)),
            verdict => verdict == Verdict::Silent,
        }
    }

    /// Puts the verdict into a copy of the target, unless its phase is left to others.
    fn write_health(&self, target: &mut SyncTarget, heartbeat: &Heartbeat, now: Timestamp) {
        let (status, generation) = (&target.status, target.metadata.generation);
        let is_of_others = status.phase.is_some() && !is_without_heartbeats(status);
        if target.spec.no_syncer || (self.verdict == Verdict::Unheard && is_of_others) {
            return;
        }
        let (phase, mut ready) = self.verdict.status();
        // Tenants cannot read the Lease, and get this message in their placements' statuses.
        if let (Verdict::Silent, Some(at)) = (self.verdict, heartbeat.stated_renewal()) {
            ready.message = format!("{} Its last report was at {at:.0}.", ready.message);
        }
        // The Planner counts from the transition, so an earlier one makes recent outages add up.
        let since =
            if self.verdict.is_down() { self.downtime.outage_counts_from(now) } else { now };
        stamp(std::slice::from_mut(&mut ready), &status.conditions, generation, since);
        set_ready(target, phase, ready);
        target.status.observed_generation = generation;
    }

    /// Its downtime once its status says `stored`. That follows the status, so a standby knows it too.
    fn downtime_with(&self, stored: Verdict, now: Timestamp) -> Downtime {
        match self.target().and_then(|it| it.ready_changed_at()) {
            Some(since) if self.stored_verdict().is_down() && !stored.is_down() => {
                Downtime::until(now, since.max(self.in_sight_since))
            }
            _ => self.downtime,
        }
    }
}

impl Monitor {
    pub(crate) fn target(&self, key: &TargetKey) -> Option<&SyncTarget> {
        self.targets.get(key)?.target().map(Arc::as_ref)
    }

    pub(crate) fn phases(&self) -> impl Iterator<Item = TargetPhase> {
        self.targets.values().filter_map(|it| Some(it.target()?.status.phase.unwrap_or_default()))
    }

    /// Whether a cluster of this name has a syncer's Lease, which stays until it is unjoined.
    pub(crate) fn is_joined(&self, key: &TargetKey) -> bool {
        self.heartbeats.contains_key(&heartbeat_address(key))
    }

    /// Why a target's syncer does not follow the hub, if it takes a command to fix that.
    pub(crate) fn hold(&self, key: &TargetKey) -> Option<HeldBack> {
        let watched = self.targets.get(key)?;
        if watched.verdict == Verdict::LockedOut {
            let what = format!(
                "The namespace {} was deleted from the hub, or the Lease in it. What runs on {key} keeps \
                 running, and does not fail over",
                target_namespace(&key.name)
            );
            let command = format!("berth join {} --renew", key.name);
            return Some(HeldBack::new(
                HoldReason::TargetNamespaceLost,
                what,
                "reconnect its syncer",
                command,
            ));
        }
        watched.target()?.status.restore_detected.as_ref()?;
        let what = format!(
            "The hub is older than what runs on {key}, as after a restore from a backup, so nothing \
             is changed there"
        );
        Some(HeldBack::new(HoldReason::HubRestored, what, "see the differences", "berth recover"))
    }

    fn census(&self, workspace: &WorkspacePath) -> Census {
        let from = self.targets.range(TargetKey::new(workspace, "")..);
        let all = from.take_while(|(key, _)| key.workspace == *workspace);
        let evictions = all.clone().filter_map(|(key, watched)| {
            Some((key.clone(), watched.target()?.status.accepted.as_ref()?.evicted_at.as_ref()?.0))
        });
        Census { evictions: evictions.collect(), targets: all.count() }
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.paused_since.is_some()
    }

    fn heartbeat(&self, watched: &Watched) -> &Heartbeat {
        self.heartbeats.get(&watched.heartbeat).unwrap_or(&NEVER_HEARD)
    }
}

fn heartbeat_address(key: &TargetKey) -> Address {
    Address::new(Resource::Heartbeat, &key.workspace, &target_namespace(&key.name), HEARTBEAT)
}

fn has_no_ready_node(target: &SyncTarget) -> bool {
    target.status.nodes.as_ref().is_some_and(|nodes| nodes.ready == 0)
}

pub(crate) fn set_ready(target: &mut SyncTarget, phase: TargetPhase, ready: Condition) {
    target.status.phase = Some(phase);
    match target.status.conditions.iter_mut().find(|it| it.type_ == READY) {
        Some(old) => *old = ready,
        None => target.status.conditions.push(ready),
    }
}

impl Controller {
    pub(crate) fn take_target(&mut self, address: &Address, object: Option<Value>) {
        let key = TargetKey::new(&address.workspace, &address.name);
        let old = self.monitor.targets.remove(&key);
        let reports = Report::all(old.as_ref().and_then(Watched::target).map(Arc::as_ref));
        let Some(object) = object.map(|object| decode::<SyncTarget>(Kind::SyncTarget, object))
        else {
            self.edits.observe(&key, None, self.now);
            self.take_reports(&key, reports);
            if !self.doubts.contains(address) {
                self.drop_target(&key);
            }
            return;
        };
        let uid = |object: &Object| object.header().and_then(|(_, metadata)| metadata.uid.clone());
        let old = old.filter(|old| uid(&old.object) == uid(&object));
        let stored = match &object {
            Object::SyncTarget(target) => Verdict::stored(target),
            _ => Verdict::Unheard,
        };
        let watched = Watched {
            heartbeat: heartbeat_address(&key),
            verdict: old.as_ref().filter(|_| self.term.is_some()).map_or(stored, |it| it.verdict),
            downtime: old.as_ref().map(|it| it.downtime_with(stored, self.now)).unwrap_or_default(),
            in_sight_since: old.as_ref().map_or(self.now, |old| old.in_sight_since),
            is_fed: old.as_ref().is_some_and(|old| old.is_fed),
            object,
        };
        let face = |it: &Watched| {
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
        self.edits.observe(&key, watched.target().map(Arc::as_ref), self.now);
        self.monitor.targets.insert(key.clone(), watched);
        self.feed_target(&key);
        self.take_reports(&key, reports);
        if concerns_holders {
            self.refresh_holders(&key);
        }
        self.queue_if_leading(Work::Target(key));
    }

    pub(crate) fn take_heartbeat(&mut self, address: &Address, lease: Option<&Value>) {
        let heartbeats = &mut self.monitor.heartbeats;
        match (heartbeats.get_mut(address), lease) {
            (Some(heartbeat), Some(lease)) => heartbeat.observe(lease, self.now),
            (None, Some(lease)) => drop(heartbeats.insert(address.clone(), Heartbeat::new(lease))),
            (_, None) => {
                heartbeats.remove(address);
                // The bindings of a deleted target were kept only because it was still joined.
                let mut held = self.records.held_targets().into_iter();
                if let Some(key) = held.find(|key| heartbeat_address(key) == *address) {
                    self.refresh_holders(&key);
                }
            }
        }
    }

    /// Tells the Planner how the targets of a workspace stand. Those that come back into sight get a full grace period.
    pub(crate) fn watch_targets(&mut self, workspace: &WorkspacePath, is_back: bool) {
        let from = self.monitor.targets.range_mut(TargetKey::new(workspace, "")..);
        let mut keys = Vec::new();
        for (key, watched) in from.take_while(|(key, _)| key.workspace == *workspace) {
            if is_back {
                watched.in_sight_since = self.now;
            }
            keys.push(key.clone());
        }
        for key in keys {
            self.feed_target(&key);
            self.queue_if_leading(Work::Target(key));
        }
    }

    /// Gives the Planner a target, once the policies above it are known.
    pub(crate) fn feed_target(&mut self, key: &TargetKey) {
        let Some(watched) = self.monitor.targets.get(key).filter(|_| self.term.is_some()) else {
            return;
        };
        let (address, mut object) = (Address::of_target(key), watched.object.clone());
        let was_doubted = self.doubts.contains(&address);
        let uid = object.header().and_then(|(_, metadata)| metadata.uid.as_deref());
        let is_visible = self.sees(&key.workspace, |sight| sight.governed && sight.provider);
        if !self.doubts.clear(&address, uid) {
            return;
        }
        if let Object::SyncTarget(target) = &mut object {
            let grace_from =
                after(watched.in_sight_since, self.monitor.heartbeat(watched).timeout());
            let is_early = target.ready_changed_at().is_none_or(|since| since < grace_from);
            if !is_visible {
                let cause = "its workspace cannot be read, so what runs there is held";
                let held = Condition::new(READY, None, FAILOVER_PAUSED, cause);
                set_ready(Arc::make_mut(target), TargetPhase::NotReady, held);
            } else if target.status.phase.is_none() {
                Arc::make_mut(target).status.phase = Some(TargetPhase::Pending);
            } else if let Some(ready) = coming_ready(target, self.now) {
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
            self.monitor.targets.entry(key.clone()).and_modify(|watched| watched.is_fed = true);
        }
        if was_doubted {
            self.refresh_holders(key);
        }
    }

    /// Takes a target to be gone for certain.
    pub(crate) fn drop_target(&mut self, key: &TargetKey) {
        if self.term.is_some() {
            self.planner.remove(&key.workspace, &ObjectId::new(Kind::SyncTarget, "", &key.name));
            self.refresh_holders(key);
            self.miss_target(key);
        }
    }

    /// Judges every heartbeat, if that is due, and says when it next is.
    pub(crate) fn check_health(&mut self) -> Timestamp {
        let now = self.now;
        match self.monitor.next_check {
            Some(due) if now < due => return due,
            Some(due) if after(due, OVERSLEPT) < now => {
                let workspaces: Vec<_> = self.workspaces.keys().cloned().collect();
                workspaces.iter().for_each(|path| self.watch_targets(path, true));
            }
            _ => {}
        }
        for (key, verdict) in self.new_verdicts() {
            tracing::info!(target = %key, ?verdict, "judged its health");
            self.monitor.targets.entry(key.clone()).and_modify(|watched| watched.verdict = verdict);
            self.queue.add(Work::Target(key));
        }
        let is_paused = self.monitor.targets.values().any(|it| it.verdict == Verdict::Paused);
        self.monitor.paused_since = is_paused.then(|| self.monitor.paused_since.unwrap_or(now));
        self.check_brakes();
        let timing = (now, self.settings.pacing.target_edit_delay);
        let at_stake = |key: &TargetKey| self.planner.shares_at_stake(key);
        for key in self.edits.judge(timing, at_stake, |workspace| self.monitor.census(workspace)) {
            self.queue.add(Work::Target(key));
        }
        *self.monitor.next_check.insert(after(now, CHECK_EVERY))
    }

    fn new_verdicts(&self) -> Vec<(TargetKey, Verdict)> {
        let (monitor, now) = (&self.monitor, self.now);
        let (mut verdicts, mut fallen, mut paused) = (Vec::new(), Vec::new(), Vec::new());
        let (mut living, mut overdue, mut is_hub_sound) = (0, 0, false);
        let visible =
            monitor.targets.iter().filter(|(key, _)| self.sees(&key.workspace, |it| it.provider));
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
    fn has_lost_its_nodes(&self, key: &TargetKey, watched: &Watched) -> bool {
        let Some(target) = watched.target().filter(|it| has_no_ready_node(it)) else {
            return false;
        };
        let runs_pods = |holder| {
            let decision = self.records.get(&holder).and_then(|it| it.decision.as_ref());
            let mut shares = decision.into_iter().flat_map(|it| it.spec().clusters);
            shares.any(|it| {
                TargetKey::new(&it.workspace, &it.cluster_name) == *key
                    && it.resources.is_some_and(|it| !it.is_empty())
            })
        };
        target.status.nodes.as_ref().is_some_and(|nodes| nodes.total > 0)
            // It has not recovered merely because its shares have failed over.
            || watched.verdict == Verdict::NoReadyNodes
            || self.records.holders(key).into_iter().any(runs_pods)
    }

    /// Writes the parts of a target's status that are the controller's, if they have changed.
    pub(crate) fn report_target(&mut self, work: &Work, key: &TargetKey) {
        let Some(watched) = self.monitor.targets.get(key) else { return };
        let Some(old) = watched.target().filter(|_| self.sees(&key.workspace, |it| it.provider))
        else {
            return;
        };
        let mut new = SyncTarget::clone(old);
        watched.write_health(&mut new, self.monitor.heartbeat(watched), self.now);
        self.edits.write(key, &mut new, self.now);
        if let Some(HeldBack { reason, message, .. }) = self.monitor.hold(key) {
            let mut held = [Condition::new(HELD, Some(true), &reason.to_string(), message)];
            stamp(&mut held, &old.status.conditions, old.metadata.generation, self.now);
            new.status.conditions.retain(|it| it.type_ != HELD);
            new.status.conditions.extend(held);
        }
        if new.status == old.status {
            return;
        }
        let is_new_phase = old.status.phase.is_some_and(|old| Some(old) != new.status.phase);
        let reason =
            |it: &SyncTarget| find(&it.status.conditions, HELD).map(|it| it.reason.clone());
        let news = [(READY, is_new_phase), (HELD, reason(old) != reason(&new))];
        let status = json!({
            "phase": new.status.phase,
            "conditions": new.status.conditions,
            "observedGeneration": new.status.observed_generation,
            "accepted": replacing(&json!(old.status.accepted), json!(new.status.accepted)),
        });
        let address = Address::of_target(key);
        self.patch(work, address.clone(), json!({"status": status}), Action::PatchStatus);
        // On kcp, berth may write events only in tenants' workspaces.
        let has_events = !self.settings.kcp;
        for (type_, _) in news.into_iter().filter(|&(_, is_news)| is_news && has_events) {
            if let Some(it) = find(&new.status.conditions, type_) {
                self.announce(
                    &address,
                    type_ == READY && it.status == "True",
                    &it.reason,
                    &it.message,
                );
            }
        }
    }
}
