//! What does not fit, who was displaced, and what rules object to.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use berth_decision::{Breach, Outcome, Plan, Rejection, RuleRef};
use berth_placement_api::{DivisionMode, PlacementKey};

use super::clusters::state;
use crate::layout::{Page, Table, Text, Tone};
use crate::words::{count, list, number, verdict};

const CASES: usize = 4;
const REJECTIONS: usize = 6;
const FINDINGS: usize = 6;
const NAMES: usize = 6;

/// Each placement that is not scheduled or, if they are many, one for each set of reasons.
pub(super) fn unscheduled(page: &mut Page, outcomes: &[Outcome]) {
    let troubled: Vec<&Outcome> = outcomes.iter().filter(|it| !it.phase.is_success()).collect();
    let cases = if page.view.shown(troubled.len(), CASES) == troubled.len() {
        troubled.into_iter().map(|outcome| vec![outcome]).collect()
    } else {
        alike(troubled)
    };
    let Some(&first) = cases.first().and_then(|case| case.first()) else { return };

    let (shown, hidden) = cases.split_at(page.view.shown(cases.len(), CASES));
    for (outcome, others) in shown.iter().filter_map(|case| case.split_first()) {
        page.gap();
        page.paragraph(verdict(outcome));
        rejections(page, outcome);
        if !others.is_empty() {
            let names = list(page.view, 3, others.iter().map(|it| &it.placement));
            page.item("  ", Text::from("For the same reasons: ").then(names));
        }
    }
    page.gap();
    if !hidden.is_empty() {
        page.omitted(0, &format!("{} more, for other reasons", number(hidden.concat().len())));
    }
    let command = Tone::Accent.of(format!("berth explain {} -f ...", first.placement));
    page.paragraph(Text::from("To see what would make it fit: ").then(command.unbroken()));
}

/// The largest group comes first.
pub(crate) fn alike(outcomes: Vec<&Outcome>) -> Vec<Vec<&Outcome>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for outcome in outcomes {
        let rejections: Vec<_> = outcome.rejected.iter().map(|it| (&it.reason, &it.rule)).collect();
        groups.entry((outcome.phase, outcome.reason, rejections)).or_default().push(outcome);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| Reverse(group.len()));
    groups
}

fn rejections(page: &mut Page, outcome: &Outcome) {
    let groups = &outcome.rejected;
    let (shown, hidden) = groups.split_at(page.view.shown(groups.len(), REJECTIONS));
    let digits = shown.iter().map(|group| number(group.count).len()).max().unwrap_or(0);
    let mut table = Table::untitled(2);
    for group in shown {
        let lead = if group.count == 1 { "" } else { "such as " };
        table.row([
            format!("{:>digits$} {}", number(group.count), group.reason).into(),
            Tone::Faint.of(format!("{lead}{}: ", group.example)).then(&group.message),
        ]);
    }
    table.print(page);
    if !hidden.is_empty() {
        let clusters: usize = hidden.iter().map(|group| group.count).sum();
        page.omitted(2, &format!("{} for other reasons", count(clusters, "cluster")));
    }
}

/// Shares that stay on a cluster that is down or draining. What goes everywhere is meant to.
pub(super) fn left_behind(page: &mut Page, plan: &Plan) {
    let leaving = plan.targets.iter().filter(|it| !it.ready || it.draining);
    let mut holders: BTreeMap<_, _> = leaving.map(|it| (&it.target, (it, Vec::new()))).collect();
    for outcome in &plan.placements {
        if outcome.mode != DivisionMode::Everywhere {
            for cluster in &outcome.clusters {
                holders.entry(&cluster.target).and_modify(|it| it.1.push(&outcome.placement));
            }
        }
    }
    let held = holders.into_values().filter(|(_, names)| !names.is_empty()).map(|(load, names)| {
        Text::from(format!("{} is {}, and still holds ", load.target, state(load))).then(list(
            page.view,
            NAMES,
            names.into_iter(),
        ))
    });
    let held = held.collect();
    page.bullets("Left behind", FINDINGS, held);
}

/// Preemptions, violations, and what policies in Audit mode would reject.
///
/// A page about one placement may be for its tenant, so it names no placement of another workspace.
pub(crate) fn side_effects(page: &mut Page, outcomes: &[Outcome]) {
    let mut victims = BTreeMap::<Option<&PlacementKey>, Vec<Text>>::new();
    for outcome in outcomes {
        for winner in &outcome.preempted_by {
            let is_named = outcomes.len() > 1 || winner.workspace == outcome.placement.workspace;
            victims
                .entry(is_named.then_some(winner))
                .or_default()
                .push((&outcome.placement).into());
        }
    }
    let preemptions = victims.into_iter().map(|(winner, victims)| {
        let winner =
            winner.map_or("A placement of another workspace".to_owned(), ToString::to_string);
        Text::from(format!("{winner} preempts ")).then(list(page.view, NAMES, victims.into_iter()))
    });
    let preemptions = preemptions.collect();
    page.bullets("Preemption", FINDINGS, preemptions);

    let violations = breaches(page, outcomes, |it| &it.violations, "rejects");
    page.bullets("Policy violations, which stay because they cannot move", FINDINGS, violations);
    page.bullets(
        "Rules that fail, and so are not enforced on what runs",
        FINDINGS,
        failing_rules(page, outcomes),
    );
    let audited = breaches(page, outcomes, |it| &it.audited, "would reject");
    page.bullets("Policies in Audit mode", FINDINGS, audited);
}

fn failing_rules(page: &Page, outcomes: &[Outcome]) -> Vec<Text> {
    let mut by_failure = BTreeMap::<&str, Vec<String>>::new();
    for outcome in outcomes {
        for cluster in &outcome.clusters {
            for hold in cluster.held.iter().filter(|it| it.reason == Rejection::PolicyError) {
                let share = format!("{} on {}", outcome.placement, cluster.target);
                by_failure.entry(&hold.message).or_default().push(share);
            }
        }
    }
    let spell = |(failure, shares): (&str, Vec<String>)| {
        Text::from(format!("{failure}, for ")).then(list(page.view, NAMES, shares.into_iter()))
    };
    by_failure.into_iter().map(spell).collect()
}

fn breaches(
    page: &Page,
    outcomes: &[Outcome],
    pick: fn(&Outcome) -> &Vec<Breach>,
    verb: &str,
) -> Vec<Text> {
    let mut by_rule = BTreeMap::<&RuleRef, Vec<_>>::new();
    for outcome in outcomes {
        for breach in pick(outcome) {
            by_rule.entry(&breach.rule).or_default().push((&outcome.placement, &breach.target));
        }
    }
    let spell = |(rule, shares): (&RuleRef, Vec<_>)| {
        let shares =
            shares.into_iter().map(|(placement, target)| format!("{placement} on {target}"));
        let text = Text::from(format!("{rule} {verb} ")).then(list(page.view, NAMES, shares));
        match &rule.message {
            Some(message) => text.then(Tone::Faint.of(format!(" ({message})"))),
            None => text,
        }
    };
    by_rule.into_iter().map(spell).collect()
}
