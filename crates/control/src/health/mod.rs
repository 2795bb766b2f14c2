//! The health monitor: it judges each target's heartbeats and nodes on the controller's clock, and writes its phase.

mod api_lists;
mod downtime;
mod edits;
mod heartbeat;
mod monitor;
mod profiles;
mod verdict;

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_placement_api::conditions::{READY, stamp};
use berth_placement_api::layout::{HEARTBEAT, target_namespace};
use berth_placement_api::{
    Condition, HeldBack, HoldReason, Object, SyncTarget, TargetKey, TargetPhase, Timestamp,
    WorkspacePath,
};
use foldhash::HashMap;

use self::api_lists::ApiLists;
use self::downtime::Downtime;
pub(crate) use self::edits::EditGate;
use self::edits::TargetCounts;
use self::heartbeat::{Heartbeat, NEVER_HEARD};
pub(crate) use self::monitor::HealthMonitor;
pub(crate) use self::profiles::Profiles;
use self::profiles::is_without_heartbeats;
use self::verdict::Verdict;
use crate::{Address, Resource};

#[derive(Debug)]
struct TargetState {
    object: Object,
    heartbeat: Address,
    verdict: Verdict,
    downtime: Downtime,
    /// Since when its heartbeats have been in sight without a gap.
    in_sight_since: Timestamp,
    is_fed: bool,
    /// The reason of the hold that this controller last announced. An earlier one may have stopped before it could.
    announced_hold: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Targets {
    watched: BTreeMap<TargetKey, TargetState>,
    heartbeats: HashMap<Address, Heartbeat>,
    by_heartbeat: HashMap<Address, TargetKey>,
    api_lists: ApiLists,
    paused_since: Option<Timestamp>,
    next_check: Option<Timestamp>,
}

impl TargetState {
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

impl Targets {
    pub(crate) fn target(&self, key: &TargetKey) -> Option<&SyncTarget> {
        self.watched.get(key)?.target().map(Arc::as_ref)
    }

    pub(crate) fn keys_in(&self, workspace: &WorkspacePath) -> impl Iterator<Item = &TargetKey> {
        let from = self.watched.range(TargetKey::new(workspace, "")..);
        from.map(|(key, _)| key).take_while(move |key| key.workspace == *workspace)
    }

    /// When the heartbeats are next judged.
    pub(crate) fn next_check(&self) -> Option<Timestamp> {
        self.next_check
    }

    pub(crate) fn phases(&self) -> impl Iterator<Item = TargetPhase> {
        self.watched.values().filter_map(|it| Some(it.target()?.status.phase.unwrap_or_default()))
    }

    /// Whether a cluster of this name has a syncer's Lease, which stays until it is unjoined.
    pub(crate) fn is_joined(&self, key: &TargetKey) -> bool {
        self.heartbeats.contains_key(&heartbeat_address(key))
    }

    /// Why a target's syncer does not follow the hub, if it takes a command to fix that.
    pub(crate) fn hold(&self, key: &TargetKey) -> Option<HeldBack> {
        let watched = self.watched.get(key)?;
        if watched.verdict == Verdict::LockedOut {
            let what = format!(
                "The namespace {} was deleted from the hub, or the Lease in it. What runs on {key} keeps \
                 running, and does not fail over",
                target_namespace(&key.name)
            );
            let command = format!("berth join {} --renew --cluster-kubeconfig FILE", key.name);
            return Some(HeldBack::new(
                HoldReason::TargetNamespaceLost,
                what,
                "reconnect its syncer, with that cluster's kubeconfig as FILE",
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

    fn target_counts(&self, workspace: &WorkspacePath) -> TargetCounts {
        let from = self.watched.range(TargetKey::new(workspace, "")..);
        let all = from.take_while(|(key, _)| key.workspace == *workspace);
        let evictions = all.clone().filter_map(|(key, watched)| {
            Some((key.clone(), watched.target()?.status.accepted.as_ref()?.evicted_at.as_ref()?.0))
        });
        TargetCounts { evictions: evictions.collect(), targets: all.count() }
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.paused_since.is_some()
    }

    fn heartbeat(&self, watched: &TargetState) -> &Heartbeat {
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
