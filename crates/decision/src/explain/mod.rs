//! Why one placement is where it is, and what would get it scheduled.

mod fixes;
mod patch;
mod relaxations;

use std::fmt;

use berth_placement_api::{Kind, PlacementKey, TargetKey, Timestamp, WorkspacePath};
use berth_scheduler_core::{Reason, Rejection, Slot, Turn};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::{Id, Outcome, Phase, Placer, RuleRef, Scores};

/// One placement in full. It serialises as `berth explain -o json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// Where it goes.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Every target that it can see: the chosen and the other candidates in rank order, then the
    /// rejected by reason and name.
    pub targets: Vec<TargetVerdict>,
    /// If it is not scheduled: the smallest changes to it that would each get it scheduled.
    pub fixes: Vec<Fix>,
    /// If it is not scheduled: the policies and quotas in its way, which are not its own to change.
    pub obstacles: Vec<Obstacle>,
}

/// What became of one target.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TargetVerdict {
    /// The target.
    #[serde(flatten)]
    pub target: TargetKey,
    /// The verdict in a word.
    pub verdict: Verdict,
    /// The verdict in words and figures.
    pub message: String,
    /// A chosen target's scores when it was chosen, and another candidate's now.
    #[serde(flatten)]
    pub scores: Option<Scores>,
    /// The rule that rejects it, if one does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleRef>,
}

/// What became of one target, in a word.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It is a candidate, and holds a share.
    Chosen,
    /// It would do, and holds none.
    Candidate,
    /// It will not do.
    Rejected(Rejection),
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Chosen => "Chosen",
            Self::Candidate => "Candidate",
            Self::Rejected(reason) => reason.as_str(),
        })
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A change to a placement that was planned, and got it scheduled.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Fix {
    /// The change in words.
    pub description: String,
    /// The change as a JSON Patch on the WorkloadPlacement.
    pub patch: Value,
    /// The placements of its workspace that are scheduled without the change, and not with it.
    pub displaces: Vec<PlacementKey>,
    /// How many of other workspaces are, which are not named to this one.
    pub displaces_elsewhere: usize,
}

/// A policy or a quota that stands in a placement's way.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Obstacle {
    /// Whether it is a policy or a quota.
    pub kind: Kind,
    /// The workspace whose owners can change it.
    pub workspace: WorkspacePath,
    /// Its name.
    pub name: String,
    /// What it does to the placement.
    pub message: String,
}

impl Obstacle {
    pub(crate) fn quota(workspace: &WorkspacePath, name: &str, message: String) -> Self {
        Self {
            kind: Kind::PlacementQuota,
            workspace: workspace.clone(),
            name: name.to_owned(),
            message,
        }
    }
}

impl Placer {
    pub(crate) fn explain(
        &mut self,
        now: Timestamp,
        placement: &PlacementKey,
    ) -> Option<Explanation> {
        let id = self.entries.find(placement).filter(|&id| self.entries[id].object().is_some())?;
        let mut trial = self.trial();
        trial.run(now);
        let outcome = trial.placer.report_against_stored(id);
        let is_short = matches!(outcome.phase, Phase::Degraded | Phase::Unschedulable);
        let seen = trial.placer.look(id, |placer, turn, surroundings| {
            let mut obstacles = policies_in_the_way(&outcome);
            let quotas = is_short.then(|| placer.binding_quotas(id, turn));
            obstacles.extend(quotas.into_iter().flatten());
            let relaxations =
                is_short.then(|| relaxations::find(placer, id, &surroundings.visible));
            (
                placer.verdicts_on_targets(id, turn, &outcome),
                obstacles,
                relaxations.unwrap_or_default(),
            )
        });
        drop(trial);

        let (targets, obstacles, relaxations) = seen.unwrap_or_default();
        let is_frozen = matches!(
            outcome.reason,
            Some(Reason::PinnedTargetGone | Reason::DataElsewhere | Reason::TargetUnknown)
        );
        let fixes = if is_frozen { Vec::new() } else { fixes::search(self, id, now, &relaxations) };
        Some(Explanation { outcome, targets, fixes, obstacles })
    }

    fn verdicts_on_targets(
        &self,
        id: Id,
        turn: &Turn<'_>,
        outcome: &Outcome,
    ) -> Vec<TargetVerdict> {
        let (fleet, record) = (self.fleet(), self.ledger.record(id));
        let mut verdicts = Vec::new();
        for (slot, score, room) in turn.ranked() {
            let (share, room) = (record.share(slot), room_in_words(room));
            let score = share.and_then(|share| share.score.clone()).unwrap_or(score);
            let (verdict, message) = match share {
                Some(share) => {
                    let why =
                        holds(outcome, fleet.key(slot)).unwrap_or_else(|| format!("has {room}"));
                    (Verdict::Chosen, format!("gets {}; {why}", share.replicas))
                }
                None => (Verdict::Candidate, format!("has {room}")),
            };
            let (target, scores) =
                (fleet.key(slot).clone(), Some(Scores::new(score, &self.scorer_names)));
            verdicts.push(TargetVerdict { target, verdict, message, scores, rule: None });
        }
        for group in turn.survey().rejected {
            let mut slots: Vec<Slot> = group.targets.iter().collect();
            slots.sort_by_key(|&slot| fleet.position(slot));
            verdicts.extend(slots.into_iter().map(|slot| {
                let (rule, mut message) = self.describe(id, turn, &group, slot);
                if let Some(share) = record.share(slot) {
                    message =
                        format!("{message} (it keeps the {} that it has there)", share.replicas);
                }
                let verdict = Verdict::Rejected(group.reason.clone());
                TargetVerdict {
                    target: fleet.key(slot).clone(),
                    verdict,
                    message,
                    scores: None,
                    rule,
                }
            }));
        }
        verdicts
    }
}

fn holds(outcome: &Outcome, target: &TargetKey) -> Option<String> {
    let index = outcome.clusters.binary_search_by(|it| it.target.cmp(target)).ok()?;
    let held = outcome.clusters[index].held.iter();
    let words: Vec<String> = held.map(|it| format!("{} ({})", it.reason, it.message)).collect();
    (!words.is_empty()).then(|| format!("held despite {}", words.join(" and ")))
}

fn room_in_words(room: u32) -> String {
    match room {
        berth_placement_api::limits::REPLICAS.. => "room".to_owned(),
        room => format!("room for {room}"),
    }
}

fn policies_in_the_way(outcome: &Outcome) -> Vec<Obstacle> {
    let obstacles = outcome.rejected.iter().filter_map(|group| {
        let rule = group.rule.as_ref()?;
        let clusters = if group.count == 1 { "cluster" } else { "clusters" };
        let note = rule.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
        Some(Obstacle {
            kind: Kind::PlacementPolicy,
            workspace: rule.workspace.clone()?,
            name: rule.policy.clone()?,
            message: format!("{rule} rejects {} {clusters}{note}", group.count),
        })
    });
    obstacles.collect()
}
