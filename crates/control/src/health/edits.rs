//! When an edit of a target's labels or taints is accepted for the shares that run there.
//!
//! `kubectl label --all` edits one target after another, and a mistake in it hits them all. So edits are judged
//! together, once they have stopped. Each provider's workspace is judged alone.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_placement_api::conditions::{HELD, find, stamp};
use berth_placement_api::matching::labels_of;
use berth_placement_api::{
    AcceptedTerms, Condition, HoldReason, SyncTarget, TargetKey, Time, Timestamp, WorkspacePath,
};

use crate::after;

/// Evictions within this time count together. An edit waits no longer, even if others never stop.
const WINDOW: Duration = Duration::from_mins(10);
/// Edits may drive shares off one target in so many without an acknowledgement, and always off one.
const ONE_IN: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    /// It waits for edits to stop, and would drive no share off or has not been weighed.
    Settling,
    /// It would drive shares off.
    Held(HoldReason),
    Accepted {
        evicts: bool,
    },
}

#[derive(Debug)]
struct Edit {
    digest: String,
    since: Timestamp,
    verdict: Verdict,
}

#[derive(Debug)]
struct Provider {
    last_edit: Timestamp,
    edits: BTreeMap<TargetKey, Edit>,
}

/// The edits that the targets' statuses do not show as accepted yet.
#[derive(Debug, Default)]
pub(crate) struct EditGate(BTreeMap<WorkspacePath, Provider>);

/// What the gate needs to know of a provider's targets.
pub(crate) struct TargetCounts {
    pub(crate) targets: usize,
    /// When an accepted edit last drove shares off each, if one has.
    pub(crate) evictions: Vec<(TargetKey, Timestamp)>,
}

impl EditGate {
    /// Takes a target as the hub has it.
    pub(crate) fn observe(&mut self, key: &TargetKey, target: Option<&SyncTarget>, now: Timestamp) {
        let Some(target) = target.filter(|it| it.has_unaccepted_edit()) else {
            if self
                .0
                .get_mut(&key.workspace)
                .is_some_and(|it| it.edits.remove(key).is_some() && it.edits.is_empty())
            {
                self.0.remove(&key.workspace);
            }
            return;
        };
        let provider = self.0.entry(key.workspace.clone());
        let provider =
            provider.or_insert_with(|| Provider { last_edit: now, edits: BTreeMap::new() });
        let (digest, old) = (target.terms_digest(), provider.edits.get(key));
        if old.is_some_and(|old| old.digest == digest) {
            return;
        }
        // The status remembers the brake for a new leader.
        let held = find(&target.status.conditions, HELD)
            .and_then(|it| HoldReason::named(&it.reason))
            .filter(|it| {
                matches!(it, HoldReason::TooManyTargetEdits | HoldReason::TargetEditsSettling)
            });
        let (since, verdict) =
            (old.map_or(now, |old| old.since), held.map_or(Verdict::Settling, Verdict::Held));
        provider.edits.insert(key.clone(), Edit { digest, since, verdict });
        provider.last_edit = now;
    }

    /// Judges the edits that wait, and returns the targets whose status is to change.
    ///
    /// `at_stake` gives the shares that a target's edit would drive off, once that is known.
    pub(crate) fn judge(
        &mut self,
        (now, delay): (Timestamp, Duration),
        at_stake: impl Fn(&TargetKey) -> Option<usize>,
        target_counts: impl Fn(&WorkspacePath) -> TargetCounts,
    ) -> Vec<TargetKey> {
        let mut changed = Vec::new();
        for (workspace, Provider { last_edit, edits }) in &mut self.0 {
            let evicts: Option<Vec<bool>> =
                edits.keys().map(|key| Some(at_stake(key)? > 0)).collect();
            let Some(evicts) = evicts else { continue };
            let is_overdue = |edit: &Edit| after(edit.since, WINDOW) <= now;
            let is_quiet = after(*last_edit, delay) <= now;
            let mut evicting = evicts.iter().filter(|&&evicts| evicts).count();
            let is_too_many = evicting > 0 && {
                let TargetCounts { targets, evictions } = target_counts(workspace);
                let recent = evictions.iter().filter(|(_, at)| now < after(*at, WINDOW));
                let is_counted = |key| edits.contains_key(key) && at_stake(key) > Some(0);
                evicting += recent.filter(|(key, _)| !is_counted(key)).count();
                evicting > 1 && evicting * ONE_IN > targets
            };
            for ((key, edit), evicts) in edits.iter_mut().zip(evicts) {
                let braked = Verdict::Held(HoldReason::TooManyTargetEdits);
                let is_settled = is_quiet || is_overdue(edit);
                let verdict = match edit.verdict {
                    Verdict::Accepted { .. } => continue,
                    old if evicts && (old == braked || (is_settled && is_too_many)) => braked,
                    _ if is_settled => Verdict::Accepted { evicts },
                    _ if evicts => Verdict::Held(HoldReason::TargetEditsSettling),
                    _ => Verdict::Settling,
                };
                changed.extend(
                    (std::mem::replace(&mut edit.verdict, verdict) != verdict).then(|| key.clone()),
                );
            }
        }
        changed
    }

    /// Puts the verdict on a target's edit into a copy of that target.
    pub(crate) fn write(&self, key: &TargetKey, target: &mut SyncTarget, now: Timestamp) {
        let edit = self.0.get(&key.workspace).and_then(|provider| provider.edits.get(key));
        let mut held = None;
        match edit.map(|edit| edit.verdict) {
            Some(Verdict::Held(reason)) => held = Some(held_condition(reason)),
            Some(Verdict::Accepted { evicts }) => accept(target, evicts, now),
            // It is new, or its edit has been acknowledged.
            None if target.status.accepted.is_none() || target.is_edited() => {
                accept(target, false, now);
            }
            Some(Verdict::Settling) | None => {}
        }
        let conditions = &mut target.status.conditions;
        stamp(held.as_mut_slice(), conditions, target.metadata.generation, now);
        match (conditions.iter().position(|it| it.type_ == HELD), held) {
            (Some(index), Some(held)) => conditions[index] = held,
            (Some(index), None) => drop(conditions.remove(index)),
            (None, held) => conditions.extend(held),
        }
    }
}

fn held_condition(reason: HoldReason) -> Condition {
    let why = match reason {
        HoldReason::TooManyTargetEdits => {
            "such edits would drive shares off more than a quarter of the targets"
        }
        _ => "such edits have not stopped yet",
    };
    let message = format!(
        "The last edit of its labels or taints has not reached its running shares, because {why}. \
         To let them move now, run: berth acknowledge"
    );
    Condition::new(HELD, Some(true), &reason.to_string(), message)
}

fn accept(target: &mut SyncTarget, evicts: bool, now: Timestamp) {
    let now = Timestamp::from_second(now.as_second()).ok().map(Time);
    let earlier = target.status.accepted.take().and_then(|old| old.evicted_at);
    let mut accepted = AcceptedTerms::default();
    accepted.labels = labels_of(&target.metadata).clone();
    accepted.taints = target.edited_taints().cloned().collect();
    accepted.evicted_at = if evicts { now.clone() } else { earlier };
    accepted.at = now;
    target.status.accepted = Some(accepted);
}
