//! The health monitor: it judges each heartbeat on the controller's clock, and writes the target's phase.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use berth_placement_api::conditions::{FAILOVER_PAUSED, READY, find, stamp};
use berth_placement_api::layout::{HEARTBEAT, target_namespace};
use berth_placement_api::{
    Condition, Kind, Object, ObjectId, SyncTarget, TargetKey, TargetPhase, Time, Timestamp,
    WorkspacePath,
};
use foldhash::HashMap;
use serde_json::{Value, json};

use crate::intake::decode;
use crate::profiles::{coming_ready, is_without_heartbeats};
use crate::queue::Work;
use crate::{Action, Address, Controller, Resource, after};

const CHECK_EVERY: Duration = Duration::from_millis(500);
/// A check that is this late means that the controller itself stood still.
const OVERSLEPT: Duration = Duration::from_secs(3);
/// For a Lease that states no duration, and the longest that one may state.
const USUAL_SILENCE: Duration = Duration::from_secs(40);
const LONGEST_SILENCE: u64 = 600;
const FEWEST_FOR_A_PAUSE: usize = 3;

const HEARD: &str = "SyncerHeard";
const SILENT: &str = "SyncerSilent";
const UNHEARD: &str = "NoHeartbeat";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    /// It has no syncer, or that has not been heard yet. Its status is left to others.
    Unheard,
    Heard,
    Silent,
    /// It fell silent with most others.
    Paused,
}

#[derive(Debug)]
struct Watched {
    object: Object,
    heartbeat: Address,
    verdict: Verdict,
    /// Since when its heartbeats have been in sight without a gap.
    in_sight_since: Timestamp,
    is_fed: bool,
}

#[derive(Debug)]
struct Heartbeat {
    renewed: Value,
    silence: Duration,
    /// When it was last seen to change, and since when it has done so in time.
    heard: Option<(Timestamp, Timestamp)>,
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
}

impl Monitor {
    pub(crate) fn target(&self, key: &TargetKey) -> Option<&SyncTarget> {
        self.targets.get(key)?.target().map(Arc::as_ref)
    }

    pub(crate) fn phases(&self) -> impl Iterator<Item = TargetPhase> {
        self.targets.values().filter_map(|it| Some(it.target()?.status.phase.unwrap_or_default()))
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.paused_since.is_some()
    }

    /// How long a target may be silent, and when it was last heard.
    fn beat(&self, watched: &Watched) -> (Duration, Option<(Timestamp, Timestamp)>) {
        self.heartbeats
            .get(&watched.heartbeat)
            .map_or((USUAL_SILENCE, None), |it| (it.silence, it.heard))
    }
}

/// The verdict that an earlier leader left in a status.
fn stored_verdict(object: &Object) -> Verdict {
    let Object::SyncTarget(target) = object else { return Verdict::Unheard };
    match find(&target.status.conditions, READY).map(|ready| ready.reason.as_str()) {
        Some(HEARD) => Verdict::Heard,
        Some(SILENT) => Verdict::Silent,
        Some(FAILOVER_PAUSED) => Verdict::Paused,
        _ => Verdict::Unheard,
    }
}

/// Whether the monitor gives a Ready condition this reason.
pub(crate) fn is_of_heartbeats(reason: &str) -> bool {
    [UNHEARD, HEARD, SILENT, FAILOVER_PAUSED].contains(&reason)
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
        let Some(object) = object.map(|object| decode::<SyncTarget>(Kind::SyncTarget, object))
        else {
            if !self.doubts.contains(address) {
                self.drop_target(&key);
            }
            return;
        };
        let uid = |object: &Object| object.header().and_then(|(_, metadata)| metadata.uid.clone());
        let old = old.filter(|old| uid(&old.object) == uid(&object));
        let namespace = target_namespace(&key.name);
        let watched = Watched {
            heartbeat: Address::new(Resource::Heartbeat, &key.workspace, &namespace, HEARTBEAT),
            verdict: old
                .as_ref()
                .filter(|_| self.term.is_some())
                .map_or_else(|| stored_verdict(&object), |it| it.verdict),
            in_sight_since: old.as_ref().map_or(self.now, |old| old.in_sight_since),
            is_fed: old.as_ref().is_some_and(|old| old.is_fed),
            object,
        };
        let face = |it: &Watched| {
            let it = it.target()?;
            Some((it.metadata.labels.clone(), it.status.phase, it.spec.cluster_profile.clone()))
        };
        let concerns_holders = old.is_none_or(|old| face(&old) != face(&watched));
        self.monitor.targets.insert(key.clone(), watched);
        self.feed_target(&key);
        if concerns_holders {
            self.refresh_holders(&key);
        }
        self.queue_if_leading(Work::Target(key));
    }

    pub(crate) fn take_heartbeat(&mut self, address: &Address, lease: Option<&Value>) {
        let old = self.monitor.heartbeats.remove(address);
        let Some(lease) = lease else { return };
        let stated = lease["spec"]["leaseDurationSeconds"].as_u64();
        let silence =
            stated.map_or(USUAL_SILENCE, |it| Duration::from_secs(it.clamp(1, LONGEST_SILENCE)));
        let (renewed, now) = (lease["spec"]["renewTime"].clone(), self.now);
        // The syncer's clock is never read, so only a change counts, and a first sight does not.
        let heard = old.and_then(|old| match old.heard {
            _ if old.renewed == renewed => old.heard,
            Some((last, since)) if now <= after(last, silence) => Some((now, since)),
            _ => Some((now, now)),
        });
        self.monitor.heartbeats.insert(address.clone(), Heartbeat { renewed, silence, heard });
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
            let grace_from = after(watched.in_sight_since, self.monitor.beat(watched).0);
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
            } else if stored_verdict(&watched.object) == Verdict::Silent && is_early {
                // It may have come back while nobody was looking.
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
            tracing::info!(target = %key, ?verdict, "judged its heartbeat");
            self.monitor.targets.entry(key.clone()).and_modify(|watched| watched.verdict = verdict);
            self.queue.add(Work::Target(key));
        }
        let is_paused = self.monitor.targets.values().any(|it| it.verdict == Verdict::Paused);
        self.monitor.paused_since = is_paused.then(|| self.monitor.paused_since.unwrap_or(now));
        self.check_brakes();
        *self.monitor.next_check.insert(after(now, CHECK_EVERY))
    }

    fn new_verdicts(&self) -> Vec<(TargetKey, Verdict)> {
        let (monitor, now) = (&self.monitor, self.now);
        let (mut verdicts, mut fallen, mut paused) = (Vec::new(), Vec::new(), Vec::new());
        let (mut living, mut overdue, mut is_hub_sound) = (0, 0, false);
        let visible =
            monitor.targets.iter().filter(|(key, _)| self.sees(&key.workspace, |it| it.provider));
        for (key, watched) in visible {
            let (silence, heard) = monitor.beat(watched);
            let heard = heard.filter(|&(last, _)| now <= after(last, silence));
            let last =
                heard.map_or(watched.in_sight_since, |(last, _)| last.max(watched.in_sight_since));
            match (watched.verdict, heard) {
                (Verdict::Heard, _) => {
                    living += 1;
                    // Targets that fall silent together run out of time one by one.
                    overdue += usize::from(after(last, silence / 2) < now);
                    fallen.extend((after(last, silence) < now).then_some(key));
                }
                (_, Some(_)) => verdicts.push((key.clone(), Verdict::Heard)),
                (Verdict::Paused, None) => paused.push(key),
                _ => {}
            }
            is_hub_sound |=
                heard.zip(monitor.paused_since).is_some_and(|((last, since), paused)| {
                    after(since.max(paused), self.settings.pause) <= last
                });
        }
        let is_mass_silence = overdue >= FEWEST_FOR_A_PAUSE && overdue * 2 > living;
        let should_pause = !is_hub_sound && (is_mass_silence || !paused.is_empty());
        let verdict = if should_pause { Verdict::Paused } else { Verdict::Silent };
        fallen.extend(paused.into_iter().filter(|_| is_hub_sound));
        verdicts.extend(fallen.into_iter().map(|key| (key.clone(), verdict)));
        verdicts
    }

    pub(crate) fn report_target(&mut self, work: &Work, key: &TargetKey) {
        let Some(watched) = self.monitor.targets.get(key) else { return };
        let Some(target) = watched.target().filter(|_| self.sees(&key.workspace, |it| it.provider))
        else {
            return;
        };
        let (phase, holds, reason, message) = match watched.verdict {
            Verdict::Unheard
                if target.status.phase.is_some() && !is_without_heartbeats(&target.status) =>
            {
                return;
            }
            Verdict::Unheard => (
                TargetPhase::Pending,
                None,
                UNHEARD,
                "Its syncer has not been heard yet. If it is to have none, set spec.noSyncer.",
            ),
            Verdict::Heard => {
                (TargetPhase::Ready, Some(true), HEARD, "Its syncer sends heartbeats.")
            }
            Verdict::Silent => (
                TargetPhase::NotReady,
                Some(false),
                SILENT,
                "Its syncer has stopped sending heartbeats.",
            ),
            Verdict::Paused => (
                TargetPhase::NotReady,
                None,
                FAILOVER_PAUSED,
                "Most targets fell silent together, so the hub is the likely fault and failover is \
                 paused. To move its shares anyway, drain it.",
            ),
        };
        let (old, generation) = (&target.status, target.metadata.generation);
        let mut ready = [Condition::new(READY, holds, reason, message)];
        stamp(&mut ready, &old.conditions, generation, self.now);
        let mut new = SyncTarget::clone(target);
        ready.into_iter().for_each(|ready| set_ready(&mut new, phase, ready));
        let is_observed = old.observed_generation == generation;
        if (new.status.phase, &new.status.conditions) == (old.phase, &old.conditions) && is_observed
        {
            return;
        }
        let is_news = old.phase.is_some_and(|old| old != phase);
        let status = json!({"phase": phase, "conditions": new.status.conditions, "observedGeneration": generation});
        let address = Address::of_target(key);
        self.patch(work, address.clone(), json!({"status": status}), Action::PatchStatus);
        // On kcp, berth may write events only in tenants' workspaces.
        if is_news && !self.settings.kcp {
            self.announce(&address, holds == Some(true), reason, message);
        }
    }
}
