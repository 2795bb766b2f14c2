//! A plan at a glance: what goes where, how full the clusters are, and what is amiss.

mod clusters;
mod gauge;
mod placements;
mod trouble;

use std::collections::BTreeMap;

use berth_decision::{Diff, Outcome, Plan};

pub(crate) use self::placements::shares;
pub(crate) use self::trouble::side_effects;
use crate::View;
use crate::layout::{Page, Tone};
use crate::words::{count, tally};

/// The table of `berth plan`.
pub fn plan(plan: &Plan, view: View) -> String {
    let mut page = Page::new(view);
    placements::print(&mut page, &plan.placements);
    clusters::print(&mut page, &plan.targets);
    trouble::unscheduled(&mut page, &plan.placements);
    side_effects(&mut page, &plan.placements);
    page.gap();
    page.paragraph(Tone::Strong.of(summary(plan)));
    page.finish()
}

fn summary(plan: &Plan) -> String {
    let mut phases = BTreeMap::new();
    for outcome in plan.placements.iter().filter(|it| it.change != Diff::Delete) {
        *phases.entry(outcome.phase).or_insert(0) += 1;
    }
    let state = match phases.values().sum::<usize>() {
        0 => "No placements".to_owned(),
        all => format!("{}: {}", count(all, "placement"), tally(phases)),
    };
    match changes(&plan.placements.iter()).as_str() {
        "" => format!("{state}. Nothing would change."),
        changes => format!("{state}. Changes: {changes}."),
    }
}

/// As in `2 to create, 1 to delete`.
fn changes<'a>(outcomes: &(impl Iterator<Item = &'a Outcome> + Clone)) -> String {
    let kinds =
        [(Diff::Create, "to create"), (Diff::Update, "to update"), (Diff::Delete, "to delete")];
    tally(
        kinds
            .map(|(kind, words)| (words, outcomes.clone().filter(|it| change(it) == kind).count())),
    )
}

/// New manifests on the same targets are an update too.
fn change(outcome: &Outcome) -> Diff {
    match outcome.change {
        Diff::None if outcome.manifests_changed => Diff::Update,
        change => change,
    }
}
