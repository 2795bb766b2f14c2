//! Which placements a change makes worse.

use std::collections::{HashMap, HashSet};

use berth_decision::{Outcome, Phase, Plan};
use berth_placement_api::names::PHASE_ANNOTATION;
use berth_placement_api::{Input, Object, PlacementDecision, PlacementKey, PlacementPhase};

use crate::View;
use crate::layout::{Page, Tone};
use crate::words::{count, list, previous_replicas, replicas};

const NAMES: usize = 10;
pub(crate) const WITHOUT_DATA: &str =
    "Renamed, and would start on another cluster without its data";

/// What a plan is compared with.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Baseline<'a> {
    /// The plan of the objects as they were before the change. A placement is excused if it was
    /// not scheduled there either, and has no fewer replicas now.
    Plan(&'a Plan),
    /// The present state, as the plan's own inputs show it. A placement is excused if no target
    /// loses any of its replicas, and its decision or its status on a hub shows a phase other than
    /// Scheduled. A decision that records no phase shows that by being short of replicas.
    State(&'a [Input]),
}

/// The placements that are not scheduled or would lose their data, split by whether a baseline excuses them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Regressions {
    /// Those that are worse off than in the baseline, in order.
    pub worse: Vec<PlacementKey>,
    /// Those that are not, in order.
    pub excused: Vec<PlacementKey>,
    /// Those of the worse that are pinned, and would start without the data that a placement of another name had.
    pub without_data: Vec<PlacementKey>,
}

impl Regressions {
    /// Compares a plan with its baseline.
    pub fn find(plan: &Plan, baseline: Baseline<'_>) -> Self {
        match baseline {
            Baseline::Plan(base) => {
                let mut found = Self::split(plan, |now| {
                    base.get(&now.placement).is_some_and(|then| {
                        !then.phase.is_success() && replicas(now) >= replicas(then)
                    })
                });
                found.without_data = parted_from_data(plan, base);
                found.worse.extend(found.without_data.iter().cloned());
                found.worse.sort();
                found
            }
            Baseline::State(inputs) => {
                let state = State::of(inputs);
                Self::split(plan, |outcome| state.excuses(outcome))
            }
        }
    }

    fn split(plan: &Plan, is_excused: impl Fn(&Outcome) -> bool) -> Self {
        let mut found = Self::default();
        for outcome in plan.placements.iter().filter(|it| !it.phase.is_success()) {
            let side = if is_excused(outcome) { &mut found.excused } else { &mut found.worse };
            side.push(outcome.placement.clone());
        }
        found
    }

    /// The finding in a line or two.
    pub fn render(&self, view: View) -> String {
        let mut page = Page::new(view);
        if !self.excused.is_empty() {
            let names = list(view, NAMES, self.excused.iter());
            page.paragraph(Tone::Warn.of("Not scheduled, but no worse than before: ").then(names));
        }
        if !self.without_data.is_empty() {
            let names = list(view, NAMES, self.without_data.iter());
            page.paragraph(Tone::Bad.of(WITHOUT_DATA).then(": ").then(names));
        }
        page.paragraph(match self.worse.len() {
            0 => Tone::Good.of("No regression."),
            all => (Tone::Bad.of(count(all, "regression")).then(": ")).then(list(
                view,
                NAMES,
                self.worse.iter(),
            )),
        });
        page.finish()
    }
}

/// The scheduled placements that take over pinned objects from another, and lack one of its clusters.
fn parted_from_data(plan: &Plan, base: &Plan) -> Vec<PlacementKey> {
    let holders = base.placements.iter().flat_map(|then| {
        then.data_holders.iter().map(move |object| ((&then.placement.workspace, object), then))
    });
    let holders: HashMap<_, &Outcome> = holders.collect();
    let is_parted = |now: &&Outcome| {
        let earlier =
            now.data_holders.iter().filter_map(|it| holders.get(&(&now.placement.workspace, it)));
        let is_same = base.get(&now.placement).is_some_and(|then| !then.data_holders.is_empty());
        let mut clusters = earlier.flat_map(|then| &then.clusters);
        now.phase == Phase::Scheduled
            && !is_same
            && clusters
                .any(|old| now.clusters.binary_search_by(|it| it.target.cmp(&old.target)).is_err())
    };
    plan.placements.iter().filter(is_parted).map(|it| it.placement.clone()).collect()
}

/// A plan's decisions, each annotated with its placement's phase, to be a later [`Baseline::State`].
pub fn decisions(plan: &Plan) -> impl Iterator<Item = PlacementDecision> {
    plan.placements.iter().filter_map(|outcome| {
        let mut decision = outcome.decision()?;
        let annotations = decision.metadata.annotations.get_or_insert_default();
        annotations.insert(PHASE_ANNOTATION.to_owned(), outcome.phase.to_string());
        Some(decision)
    })
}

#[derive(Default)]
struct State {
    /// For each decision, whether its placement was scheduled, if it says.
    decided: HashMap<PlacementKey, Option<bool>>,
    troubled_on_hub: HashSet<PlacementKey>,
}

impl State {
    fn of(inputs: &[Input]) -> Self {
        let mut state = Self::default();
        for Input { workspace, object, .. } in inputs {
            match object {
                Object::PlacementDecision(decision) => {
                    let phase = decision
                        .metadata
                        .annotations
                        .as_ref()
                        .and_then(|all| all.get(PHASE_ANNOTATION));
                    let sound = [Phase::Scheduled, Phase::Completed, Phase::Failed]
                        .map(|it| it.to_string());
                    let was_scheduled = phase.map(|phase| sound.contains(phase));
                    state.decided.insert(decision.placement(workspace), was_scheduled);
                }
                Object::WorkloadPlacement(it)
                    if object.is_stored()
                        && it.status.phase.is_some_and(|phase| {
                            !matches!(
                                phase,
                                PlacementPhase::Scheduled
                                    | PlacementPhase::Completed
                                    | PlacementPhase::Failed
                            )
                        }) =>
                {
                    state.troubled_on_hub.insert(PlacementKey::of(workspace, &it.metadata));
                }
                _ => {}
            }
        }
        state
    }

    fn excuses(&self, outcome: &Outcome) -> bool {
        let was_short = self.decided.get(&outcome.placement).is_some_and(|was_scheduled| {
            !was_scheduled.unwrap_or_else(|| had_its_replicas(outcome))
        });
        (was_short || self.troubled_on_hub.contains(&outcome.placement)) && loses_nothing(outcome)
    }
}

fn had_its_replicas(outcome: &Outcome) -> bool {
    let wanted = outcome.wanted_replicas.unwrap_or(0);
    if outcome.previous.is_empty() {
        false
    } else if outcome.mode.divides() {
        previous_replicas(outcome) >= u64::from(wanted)
    } else {
        outcome.previous.iter().all(|&(_, replicas)| replicas >= wanted)
    }
}

fn loses_nothing(outcome: &Outcome) -> bool {
    outcome.previous.iter().all(|(target, before)| {
        let found = outcome.clusters.binary_search_by(|cluster| cluster.target.cmp(target));
        found.is_ok_and(|index| outcome.clusters[index].replicas >= *before)
    })
}
