//! A plan at a glance: what goes where, how full the clusters are, and what is amiss.

mod clusters;
mod gauge;
mod placements;
mod remarks;
mod trouble;

use std::collections::BTreeMap;

use berth_decision::{Diff, Outcome, Plan};

pub(crate) use self::clusters::{gauges, state};
pub(crate) use self::gauge::Gauge;
pub(crate) use self::placements::{moves, shares, total};
pub(crate) use self::remarks::remarks;
pub(crate) use self::trouble::{alike, side_effects};
use crate::View;
use crate::layout::{Page, Tone};
use crate::words::{count, tally};

/// The table of `berth plan`.
pub fn plan(plan: &Plan, view: View) -> String {
    let mut page = Page::new(view);
    placements::print(&mut page, &plan.placements);
    clusters::print(&mut page, &plan.targets);
    trouble::unscheduled(&mut page, &plan.placements);
    trouble::left_behind(&mut page, plan);
    side_effects(&mut page, &plan.placements);
    page.gap();
    let [state, changes] = summary(plan).map(|sentence| Tone::Strong.of(sentence));
    page.paragraph(state.then(" ").then(changes.unbroken()));
    page.finish()
}

pub(crate) fn summary(plan: &Plan) -> [String; 2] {
    let mut phases = BTreeMap::new();
    for outcome in plan.placements.iter().filter(|it| it.change != Diff::Delete) {
        *phases.entry(outcome.phase).or_insert(0) += 1;
    }
    let state = match phases.values().sum::<usize>() {
        0 => "No placements.".to_owned(),
        all => format!("{}: {}.", count(all, "placement"), tally(phases)),
    };
    let kinds =
        [(Diff::Create, "to create"), (Diff::Update, "to update"), (Diff::Delete, "to delete")];
    let changes = tally(kinds.map(|(kind, words)| {
        (words, plan.placements.iter().filter(|it| change(it) == kind).count())
    }));
    if changes.is_empty() {
        return [state, "Nothing would change.".to_owned()];
    }
    [state, format!("Changes: {changes}.")]
}

/// New manifests or another size on the same targets are an update too.
pub(crate) fn change(outcome: &Outcome) -> Diff {
    match outcome.change {
        Diff::None if outcome.manifests_changed || outcome.resized => Diff::Update,
        change => change,
    }
}
