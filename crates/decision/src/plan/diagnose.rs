//! Why a placement is not scheduled, as things stand at the end.

use std::fmt::Write;

use berth_placement_api::{DivisionMode, Resources};
use berth_scheduler_core::{
    Reason, Rejected, Rejection, Slot, Surroundings, Survey, TargetSet, Turn,
};

use super::{Cluster, Hold, Outcome, Rejections, RuleRef};
use crate::placer::{TargetPresence, TurnAdjustment};
use crate::{Id, Obstacle, Placer, parallel};

/// The most groups of rejections that a message spells out.
const SPELLED_OUT: usize = 6;
/// The surroundings of so many placements are held at once.
const AT_A_TIME: usize = 2048;

/// The reason, the headline and the rejections.
type Diagnosis = (Reason, String, Vec<Rejections>);

impl Placer {
    /// Looks at the fleet as a valid placement would in a turn now, and changes nothing.
    pub(crate) fn look<T>(
        &mut self,
        id: Id,
        see: impl FnOnce(&Self, &Turn<'_>, &Surroundings) -> T,
    ) -> Option<T> {
        self.entries[id].class()?;
        self.ledger.lift(id);
        let (surroundings, _) = self.surroundings(id);
        let seen = self.turn(id, &surroundings).map(|turn| see(self, &turn, &surroundings));
        self.ledger.end_lift(id, None);
        seen
    }

    /// Adds the words to the sketch of a placement that is not scheduled.
    pub(super) fn diagnose(&mut self, id: Id, outcome: &mut Outcome) {
        let Some(reason) = outcome.reason else { return };
        let seen = self.look(id, |placer, turn, _| placer.examine(id, reason, turn));
        self.describe_outcome(id, reason, seen, outcome);
    }

    /// The same for many. Those that hold nothing all see the same fleet, and share the cores.
    pub(super) fn diagnose_all<'a>(&mut self, all: impl Iterator<Item = (Id, &'a mut Outcome)>) {
        let mut jobs = Vec::new();
        let mut all =
            all.filter_map(|(id, outcome)| Some((id, outcome.reason?, outcome))).peekable();
        while let Some((id, reason, outcome)) = all.next() {
            if self.entries[id].class().is_some() && self.ledger.record(id).shares.is_empty() {
                jobs.push((id, reason, self.surroundings(id).0, outcome));
            } else {
                self.diagnose(id, outcome);
            }
            if jobs.len() == AT_A_TIME || all.peek().is_none() {
                parallel::map(&mut jobs, |(id, reason, surroundings, outcome)| {
                    let seen =
                        self.turn(*id, surroundings).map(|it| self.examine(*id, *reason, &it));
                    self.describe_outcome(*id, *reason, seen, outcome);
                });
                jobs.clear();
            }
        }
    }

    fn examine(&self, id: Id, reason: Reason, turn: &Turn<'_>) -> Diagnosis {
        let survey = turn.survey();
        // Others may have taken the candidates that it had in its own turn.
        let reason = match (reason, self.reason_to_skip(id)) {
            (Reason::Unstable, _) | (_, Some(_)) => reason,
            _ if self.is_cut_off_from_data(id, turn) => Reason::DataElsewhere,
            _ => turn.decide().map_or_else(Some, |choice| choice.shortfall).unwrap_or(reason),
        };
        let groups = survey.rejected.iter().filter_map(|group| self.sum_up(id, turn, group));
        (reason, self.headline(id, reason, turn, &survey), groups.collect())
    }

    fn describe_outcome(
        &self,
        id: Id,
        reason: Reason,
        seen: Option<Diagnosis>,
        outcome: &mut Outcome,
    ) {
        let (reason, headline, rejected) = seen.unwrap_or_else(|| {
            let errors: Vec<String> = self.entries[id].errors().map(ToString::to_string).collect();
            let words =
                if errors.is_empty() { "it cannot be read".to_owned() } else { errors.join("; ") };
            (reason, words, Vec::new())
        });
        let mut message = headline.clone();
        for Rejections { reason, count, example, message: words, .. } in
            rejected.iter().take(SPELLED_OUT)
        {
            let _ = write!(message, ". {count} {reason} ({example}: {words})");
        }
        if rejected.len() > SPELLED_OUT {
            let more: usize = rejected[SPELLED_OUT..].iter().map(|group| group.count).sum();
            let _ = write!(message, ". {more} for other reasons");
        }
        (outcome.reason, outcome.rejected) = (Some(reason), rejected);
        (outcome.headline, outcome.message) = (Some(headline), Some(message));
    }

    /// Tells each of a placement's shares, which are in order, what holds it.
    pub(super) fn note_holds(&mut self, id: Id, clusters: &mut [Cluster]) {
        self.look(id, |placer, turn, _| {
            for group in turn.survey().held {
                for slot in group.targets.and(turn.eligible()).iter() {
                    let target = placer.fleet().key(slot);
                    if let Ok(index) = clusters.binary_search_by(|it| it.target.cmp(target)) {
                        let (_, message) = placer.describe(id, turn, &group, slot);
                        clusters[index].held.push(Hold { reason: group.reason.clone(), message });
                    }
                }
            }
        });
    }

    fn sum_up(&self, id: Id, turn: &Turn<'_>, group: &Rejected) -> Option<Rejections> {
        let example = turn.example(group)?;
        let (rule, message) = self.describe(id, turn, group, example);
        let (reason, example) = (group.reason.clone(), self.fleet().key(example).clone());
        Some(Rejections { reason, count: group.targets.len(), example, message, rule })
    }

    /// The rule behind a rejection, if any, and what the rejection means for one of its targets.
    pub(crate) fn describe(
        &self,
        id: Id,
        turn: &Turn<'_>,
        group: &Rejected,
        slot: Slot,
    ) -> (Option<RuleRef>, String) {
        if let Some((rule, words)) =
            group.rule.and_then(|index| self.describe_rule(id, index, slot))
        {
            return (Some(rule), words);
        }
        let words = match group.reason {
            Rejection::AffinityUnmet => self.describe_unmet_affinity(id, slot),
            Rejection::AntiAffinityConflict => self.describe_conflict(id, slot),
            _ => None,
        };
        (None, words.unwrap_or_else(|| turn.describe(slot, &group.reason)))
    }

    fn headline(&self, id: Id, reason: Reason, turn: &Turn<'_>, survey: &Survey) -> String {
        let (fleet, record) = (self.fleet(), self.ledger.record(id));
        let first = |slots: &mut dyn Iterator<Item = Slot>| {
            slots.map(|slot| fleet.key(slot)).min().map(ToString::to_string).unwrap_or_default()
        };
        let mode = self.entries[id].object().map(|placement| placement.spec.division.mode);
        let (all, fitting) = (turn.eligible().len(), survey.candidates.len());
        match reason {
            Reason::NoCandidates => match survey.rejected.iter().map(|it| it.targets.len()).sum() {
                0 => "there is no cluster that it can see, within its workspaces and its grants"
                    .to_owned(),
                1 => "0 of 1 cluster is available".to_owned(),
                count => format!("0 of {count} clusters are available"),
            },
            Reason::ConstraintsUnmet if mode == Some(DivisionMode::Everywhere) && fitting < all => {
                format!("it belongs on {all} clusters, and has room on {fitting}")
            }
            Reason::ConstraintsUnmet => turn.describe_constraints(),
            Reason::QuotaExceeded => {
                let words: Vec<String> =
                    self.binding_quotas(id, turn).into_iter().map(|it| it.message).collect();
                words.join("; ")
            }
            Reason::SearchLimit => {
                "the search reached its limit without finding a valid set; there may be one"
                    .to_owned()
            }
            Reason::PinnedTargetGone => {
                let lost =
                    record.parts().filter(|(share, detail)| self.has_lost_target(share, detail));
                format!(
                    "it is pinned to {}, which is gone",
                    first(&mut lost.map(|(share, _)| share.slot))
                )
            }
            Reason::DataElsewhere => {
                let sites: TargetSet = self
                    .amendments
                    .get(&id)
                    .into_iter()
                    .flat_map(TurnAdjustment::data_sites)
                    .collect();
                let mut barred = survey.held.iter().chain(&survey.rejected).flat_map(|group| {
                    group
                        .targets
                        .and(&sites)
                        .iter()
                        .map(|slot| (fleet.key(slot), &group.reason))
                        .collect::<Vec<_>>()
                });
                let tenant = &self.entries[id].key().workspace;
                let gone = sites.iter().filter(|&slot| fleet.target(slot).is_none());
                let gone = gone.map(|slot| fleet.key(slot)).find(|target| {
                    self.workspaces.access(tenant, &target.workspace) == crate::Access::Allowed
                });
                match (barred.next(), gone) {
                    (Some((target, why)), _) => format!(
                        "it is pinned to {target}, which holds its data and rejects it: {why}"
                    ),
                    (None, Some(target)) => format!(
                        "it is pinned to {target}, which holds its data and is gone: apply that SyncTarget again"
                    ),
                    (None, None) => {
                        "it is pinned to a cluster that holds its data, and that it may not use"
                            .to_owned()
                    }
                }
            }
            Reason::TargetUnknown => {
                let mut unknown = record
                    .slots()
                    .filter(|slot| self.target_presence[slot.index()] != TargetPresence::Present);
                format!("nothing is known of {}, so it is left as it is", first(&mut unknown))
            }
            _ => "it would still change after nine passes, so it is left as it is".to_owned(),
        }
    }

    /// The quotas that even the least that a placement could be given would exceed.
    pub(crate) fn binding_quotas(&self, id: Id, turn: &Turn<'_>) -> Vec<Obstacle> {
        let (key, record) = (self.entries[id].key(), self.ledger.record(id));
        let Some(needed) = turn.least_total() else { return Vec::new() };
        let passed =
            self.ledger.quotas.headroom(key, record).filter(|it| needed.get(it.resource) > it.left);
        let obstacles = passed.map(|limit| {
            let (quota, name) = (limit.quota, &**limit.resource);
            let [needed, left, hard] =
                [needed.get(name), limit.left, limit.hard].map(|n| Resources::quantity(name, n));
            let message = format!(
                "needs {needed} {name}; quota {} in {} leaves it {left} of {hard}",
                quota.name, quota.workspace
            );
            let message = if quota.is_invalid {
                format!(
                    "quota {} in {} is invalid, so it lets nothing grow",
                    quota.name, quota.workspace
                )
            } else {
                message
            };
            Obstacle::quota(&quota.workspace, &quota.name, message)
        });
        let mut obstacles: Vec<Obstacle> = obstacles.collect();
        obstacles.dedup();
        obstacles
    }
}
