//! Replicas that a reachable cluster does not run, and that are placed elsewhere.
//!
//! All three causes end in a room limit on that cluster, which the next turn acts on.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use berth_pacing::{Observation, Running, after};
use berth_placement_api::{HoldReason, Replacement, Resources, TargetKey, Timestamp};
use berth_scheduler_core::{Share, Slot};

use super::{MoveState, Movement};
use crate::ledger::Record;
use crate::{HeldBack, Id, Placer};

/// How long replicas may stay unready, unless the placement says otherwise.
const UNHEALTHY_FOR: Duration = Duration::from_mins(5);
/// How often another cluster is looked for, while there is none.
const RETRIED_AFTER: Duration = Duration::from_secs(30);

/// A placement's room limits, during one visit.
pub(super) struct RoomLimits {
    now: Timestamp,
    lasting: Duration,
    most: BTreeMap<Slot, u32>,
    ends: BTreeMap<Slot, Timestamp>,
    replacement: Option<Replacement>,
    alarms: Vec<Timestamp>,
    pub(super) held_back: Vec<HeldBack>,
}

impl RoomLimits {
    fn of(record: &Record, now: Timestamp, lasting: Duration) -> Self {
        let mut most: BTreeMap<Slot, u32> = record.room_limits.iter().copied().collect();
        let mut ends: BTreeMap<Slot, Timestamp> =
            record.notes().limits_until.iter().copied().collect();
        for (slot, _) in ends.extract_if(.., |_, end| *end <= now) {
            most.remove(&slot);
        }
        let replacement = record.history().replacement.clone();
        Self { now, lasting, most, ends, replacement, alarms: Vec::new(), held_back: Vec::new() }
    }

    fn would_lower(&self, slot: Slot, replicas: u32) -> bool {
        self.most.get(&slot).is_none_or(|&limit| replicas < limit)
    }

    fn set(&mut self, slot: Slot, replicas: u32) {
        self.most.insert(slot, replicas);
        self.ends.insert(slot, after(self.now, self.lasting));
    }

    /// Ends a limit that a cluster has proven wrong, by running so many replicas that could not be moved.
    fn lift_below(&mut self, slot: Slot, running: u32) {
        if self.most.get(&slot).is_some_and(|&limit| limit < running) {
            self.most.remove(&slot);
            self.ends.remove(&slot);
        }
    }

    /// Whether a time has come. If not, the placement is visited then.
    fn is_due(&mut self, time: Timestamp) -> bool {
        self.alarms.extend((self.now < time).then_some(time));
        time <= self.now
    }

    /// When any of this may next change by itself.
    pub(super) fn alarm(&self) -> Option<Timestamp> {
        self.alarms.iter().chain(self.ends.values()).copied().min()
    }

    fn record(&self, old: &Record) -> Record {
        let mut new = old.clone();
        new.room_limits = self.most.clone().into_iter().collect();
        new.edit_notes(|notes| {
            notes.limits_until = self.ends.clone().into_iter().collect();
            notes.history.replacement.clone_from(&self.replacement);
        });
        new
    }
}

fn replicas(shares: &[Share]) -> u64 {
    shares.iter().map(|share| u64::from(share.replicas)).sum()
}

/// Sets and ends a placement's room limits. Returns whether any changed, which gives it a turn.
pub(super) fn limit_room(placer: &mut Placer, movement: &Movement, id: Id) -> (bool, RoomLimits) {
    let (record, move_state) = (placer.ledger.record(id).clone(), movement.move_state(id));
    let mut limits = RoomLimits::of(&record, placer.now, movement.pacing.room_limit_for);
    let patience = movement.pacing.unschedulable_after;
    let troubled = move_state.seen.iter().filter(|&(&slot, seen)| {
        record.share(slot).is_some() && seen.running().is_some_and(|it| !it.is_well())
    });
    let mut troubled: Vec<(Slot, Observation)> =
        troubled.map(|(&slot, seen)| (slot, Observation::clone(seen))).collect();
    troubled.sort_by_key(|&(slot, _)| placer.fleet().position(slot));
    end_replacement(placer, move_state, id, &mut limits);
    for slot in record.room_limits.iter().map(|&(slot, _)| slot) {
        let report = move_state.seen.get(&slot).and_then(|it| it.running());
        if let Some((share, report)) = record.share(slot).zip(report.filter(|it| it.is_well())) {
            limits.lift_below(slot, share.replicas.min(report.given));
        }
    }
    for (slot, seen) in &troubled {
        let Some((share, report)) = record.share(*slot).zip(seen.running()) else { continue };
        let runs = report.given.saturating_sub(report.unschedulable).max(report.ready);
        match seen.unschedulable_since().map(|since| after(since, patience)) {
            Some(due) if report.ready >= report.given => {
                make_room_to_surge(placer, id, share, report, due, &mut limits);
            }
            Some(due) if runs < share.replicas.min(report.given) => {
                if limits.is_due(due) && limits.would_lower(*slot, runs) {
                    limits.set(*slot, runs);
                }
            }
            Some(_) => {}
            None => replace_unready(placer, move_state, id, share, seen, &mut limits),
        }
    }
    let has_changed = !limits
        .most
        .iter()
        .map(|(&slot, &most)| (slot, most))
        .eq(record.room_limits.iter().copied());
    let has_new_ends = !limits.ends.iter().map(|(&slot, &end)| (slot, end)).eq(record
        .notes()
        .limits_until
        .iter()
        .copied());
    if has_changed || has_new_ends || limits.replacement != record.history().replacement {
        placer.commit(id, Arc::new(limits.record(&record)));
    }
    if has_changed {
        placer.reconsider(id);
    }
    (has_changed, limits)
}

/// Sets a limit only if other clusters take all that it displaces, and says whether it did.
fn limit_if_replaceable(
    placer: &mut Placer,
    id: Id,
    slot: Slot,
    most: u32,
    limits: &mut RoomLimits,
) -> bool {
    if !limits.would_lower(slot, most) {
        return true;
    }
    let record = placer.ledger.record(id).clone();
    let mut supposed = limits.record(&record);
    supposed.room_limits.retain(|&(other, _)| other != slot);
    supposed.room_limits.push((slot, most));
    supposed.room_limits.sort_unstable();
    placer.ledger.replace(id, Arc::new(supposed));
    let is_replaceable = placer.look(id, |_, turn, _| {
        turn.decide().is_ok_and(|it| {
            it.shortfall.is_none() && replicas(&it.shares) >= replicas(&record.shares)
        })
    });
    placer.ledger.replace(id, record);
    if is_replaceable == Some(true) {
        limits.set(slot, most);
    } else {
        limits.alarms.push(after(placer.now, RETRIED_AFTER));
    }
    is_replaceable == Some(true)
}

/// Every replica is ready and yet a pod finds no node, as when a rolling update surges on a full cluster.
fn make_room_to_surge(
    placer: &mut Placer,
    id: Id,
    share: &Share,
    report: &Running,
    due: Timestamp,
    limits: &mut RoomLimits,
) {
    let (entry, slot) = (&placer.entries[id], share.slot);
    let Some(surge) =
        entry.application().map(|it| &it.surge).filter(|it| !it.is_optional(report.given))
    else {
        return;
    };
    let needed = surge.resources(report.given);
    let lacking = needed.iter().filter_map(|(name, amount)| {
        let missing = amount.saturating_sub(placer.fleet().usage(slot, name).free?.max(0));
        (missing > 0).then_some((name, missing))
    });
    let lacking: Resources = lacking.collect();
    // Where the surge is reserved, or the sums leave room, a node is found once an old pod has stopped.
    if (lacking.is_empty() || is_reserved(placer, id, share, &needed)) && !limits.is_due(due) {
        return;
    }
    let most = report.given.saturating_sub(report.unschedulable);
    if most < share.replicas && !limit_if_replaceable(placer, id, slot, most, limits) {
        limits.held_back.push(no_surge_capacity(placer, id, slot, report, &lacking));
    }
}

/// Whether a cluster has been given so much beyond a share.
fn is_reserved(placer: &Placer, id: Id, share: &Share, extra: &Resources) -> bool {
    let mut peak = share.resources.clone();
    peak.add(extra, 1);
    let mut runs = placer.entries[id].stored.iter().flat_map(|it| &it.notes().transit);
    runs.any(|run| run.target == share.slot && peak.fits_in(&run.commitment.resources))
}

fn no_surge_capacity(
    placer: &Placer,
    id: Id,
    slot: Slot,
    report: &Running,
    lacking: &Resources,
) -> HeldBack {
    let (key, target) = (placer.entries[id].key(), placer.fleet().key(slot));
    let missing =
        if lacking.is_empty() { "a node that fits".to_owned() } else { lacking.to_string() };
    let what = format_args!(
        "The rolling update on {target} lacks {missing} for its extra pods, and no other cluster can take the share"
    );
    let (purpose, command) = match replicas_that_leave_room(placer, id, report) {
        Some(replicas) => (
            "make room by running fewer replicas until you scale it up again",
            format!(
                "kubectl scale workloadplacement {} --namespace {} --replicas {replicas}",
                key.name, key.namespace
            ),
        ),
        None => (
            "stop an old pod first, set the Deployment's maxUnavailable to 1 in your files. To deliver that",
            "berth apply -f FILES".to_owned(),
        ),
    };
    HeldBack::new(HoldReason::NoSurgeCapacity, what, purpose, command)
}

/// The count at which a placement's own replicas leave room for the pods that find no node, if there is one
/// that it can be scaled to and still serve.
fn replicas_that_leave_room(placer: &Placer, id: Id, report: &Running) -> Option<u32> {
    let entry = &placer.entries[id];
    let application = entry.application().filter(|it| {
        it.surge.is_only_of_scaled_workload()
            && it.scaled.as_deref().is_some_and(|scaled| !it.autoscaled.contains(scaled))
    })?;
    let divides = entry.object().is_some_and(|it| it.spec.division.mode.divides());
    let shares = if divides { placer.ledger.record(id).shares.len() as u32 } else { 1 };
    let surplus = report.unschedulable.saturating_mul(shares);
    application.demand.replicas.checked_sub(surplus).filter(|&replicas| replicas > 0)
}

/// Forgets a replacement once every share is healthy, or the revision has changed.
fn end_replacement(placer: &Placer, move_state: &MoveState, id: Id, limits: &mut RoomLimits) {
    let healthy = |slot| move_state.seen.get(&slot)?.running().filter(|it| it.is_well());
    let (record, application) = (placer.ledger.record(id), placer.entries[id].application());
    limits.replacement.take_if(|it| {
        application.is_some_and(|application| application.revision.as_deref() != Some(&it.revision))
            || record.slots().all(|slot| healthy(slot).is_some())
    });
}

/// Replaces replicas that have stayed unready at a revision that has been Ready. It does so once, until all is well.
fn replace_unready(
    placer: &mut Placer,
    move_state: &MoveState,
    id: Id,
    share: &Share,
    seen: &Observation,
    limits: &mut RoomLimits,
) {
    let (entry, slot) = (&placer.entries[id], share.slot);
    let (Some(placement), Some(application), Some(report), Some(since)) = (
        entry.object(),
        entry.class().and(entry.application()),
        seen.running(),
        seen.unready_since(),
    ) else {
        return;
    };
    let has_been_ready = |seen: &Observation| {
        seen.last()
            .is_some_and(|it| it.revision == report.revision && (it.was_ready || it.is_well()))
    };
    let is_in_rollout = entry.stored.as_ref().is_some_and(|it| it.history().rollout.is_some());
    if !application.fails_over(&placement.spec)
        || application.runs_to_completion
        || placement.spec.suspend
        || is_in_rollout
        || !placer.fleet().is_ready(slot)
        || application.revision.as_ref() != Some(&report.revision)
        || report.ready >= share.replicas
        || !move_state.seen.values().any(|it| has_been_ready(it))
    {
        return;
    }
    let seconds = placement.spec.failover.unhealthy_seconds;
    if !limits.is_due(after(
        since,
        seconds.map_or(UNHEALTHY_FOR, |it| Duration::from_secs(it.unsigned_abs())),
    )) {
        return;
    }
    let target = placer.fleet().key(slot).clone();
    if let Some(first) = limits.replacement.as_ref().filter(|it| !it.is_on(&target)) {
        let first = TargetKey::new(&first.workspace, &first.cluster_name);
        let what = format_args!(
            "The unready replicas on {first} were to be replaced, but those on {target} stay unready too, so no more are moved"
        );
        limits.held_back.push(HeldBack::of_placement(
            HoldReason::ReplacementFailed,
            entry.key(),
            what,
            "try another cluster",
        ));
    } else if limit_if_replaceable(placer, id, slot, report.ready, limits) {
        let mut replacement = Replacement::default();
        (replacement.workspace, replacement.cluster_name) =
            (target.workspace, target.name.to_string());
        replacement.revision = report.revision.to_string();
        limits.replacement = Some(replacement);
    }
}
