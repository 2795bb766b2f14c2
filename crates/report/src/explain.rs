//! One placement in full.

use berth_decision::{Explanation, Outcome, Phase, TargetVerdict, Verdict};
use berth_placement_api::DivisionMode;
use berth_placement_api::terminal::harmless_json;

use crate::View;
use crate::layout::{Page, Table, Text, Tone};
use crate::plan::{shares, side_effects};
use crate::words::{count, number, tally, verdict};

const CANDIDATES: usize = 10;
const TARGETS_OF_A_REASON: usize = 4;

/// The text of `berth explain`.
pub fn explanation(explanation: &Explanation, view: View) -> String {
    let Explanation { outcome, targets, obstacles, .. } = explanation;
    let mut page = Page::new(view);
    page.paragraph(verdict(outcome));
    if let Some(wish) = wish(outcome) {
        page.item("  Wants: ", wish);
    }
    if !outcome.clusters.is_empty() || !outcome.previous.is_empty() {
        page.item("  Gets:  ", shares(view, outcome));
    }

    let (rejected, ranked): (Vec<_>, Vec<_>) =
        targets.iter().partition(|target| matches!(target.verdict, Verdict::Rejected(_)));
    candidates(&mut page, ranked);
    rejections(&mut page, &rejected);
    side_effects(&mut page, std::slice::from_ref(outcome));
    if !obstacles.is_empty() {
        page.heading("In the way, and for their owners to change");
        obstacles.iter().for_each(|obstacle| page.item("  * ", &obstacle.message));
    }
    fixes(&mut page, explanation);
    page.finish()
}

fn wish(outcome: &Outcome) -> Option<String> {
    let (replicas, mode) = (count(outcome.wanted_replicas?, "replica"), outcome.mode);
    let place = match mode {
        DivisionMode::Everywhere => "on every cluster",
        _ if mode.divides() => "in all",
        _ => "on each chosen cluster",
    };
    Some(format!("{replicas} {place} ({mode:?}), at priority {}", outcome.priority))
}

fn candidates(page: &mut Page, mut ranked: Vec<&TargetVerdict>) {
    let Some(scores) = ranked.iter().find_map(|target| target.scores.as_ref()) else { return };
    let columns: Vec<&str> = scores.parts().map(|(name, _)| name).collect();
    let titles = ["CLUSTER", "VERDICT", "SCORE"].iter().chain(&columns).chain(&["DETAIL"]);
    let mut table = Table::new(titles.map(|title| title.to_uppercase()));

    let shown = page.view.shown(ranked.len(), CANDIDATES);
    if shown < ranked.len() {
        ranked.sort_by_key(|target| target.verdict != Verdict::Chosen);
    }
    let (shown, hidden) = ranked.split_at(shown);
    for target in shown {
        let tone = if target.verdict == Verdict::Chosen { Tone::Good } else { Tone::Plain };
        let mut points: Vec<Text> = (target.scores.iter())
            .flat_map(|it| [it.total()].into_iter().chain(it.parts().map(|(_, points)| points)))
            .map(|points| format!("{points:5.1}").into())
            .collect();
        points.resize(columns.len() + 1, Text::default());
        let start = [(&target.target).into(), tone.of(&target.verdict)];
        table.row(start.into_iter().chain(points).chain([(&target.message).into()]));
    }
    page.gap();
    table.print(page);
    if !hidden.is_empty() {
        let chosen = hidden.iter().filter(|target| target.verdict == Verdict::Chosen).count();
        let verdicts = tally([("Chosen", chosen), ("Candidate", hidden.len() - chosen)]);
        page.omitted(0, &format!("{} ({verdicts})", count(hidden.len(), "more cluster")));
    }
}

fn rejections(page: &mut Page, rejected: &[&TargetVerdict]) {
    if rejected.is_empty() {
        return;
    }
    let mut table = Table::new(["REJECTED", "REASON", "DETAIL"]);
    let mut hidden = 0;
    for group in rejected.chunk_by(|a, b| (&a.verdict, &a.rule) == (&b.verdict, &b.rule)) {
        let (shown, rest) = group.split_at(page.view.shown(group.len(), TARGETS_OF_A_REASON));
        for it in shown {
            table.row([(&it.target).into(), Tone::Warn.of(&it.verdict), (&it.message).into()]);
        }
        if let Some(next) = rest.first() {
            let more = Tone::Faint.of(format!("{} more", number(rest.len())));
            table.row([more, Tone::Faint.of(&next.verdict), Text::default()]);
            hidden += rest.len();
        }
    }
    page.gap();
    table.print(page);
    if hidden > 0 {
        let all = count(rejected.len(), "rejected cluster");
        page.paragraph(Tone::Faint.of(format!("-o wide shows all {all}")));
    }
}

/// Whom a fix would leave unscheduled, as an addition to its description.
fn cost(fix: &berth_decision::Fix) -> String {
    let all = fix.displaces.len() + fix.displaces_elsewhere;
    match (all, fix.displaces.first()) {
        (0, _) => String::new(),
        (1, Some(only)) => format!(" (it then takes the room of {only})"),
        (_, Some(first)) => format!(" (it then takes the room of {first} and {} more)", all - 1),
        (_, None) => format!(" (it then takes the room of {all} in other workspaces)"),
    }
}

fn fixes(page: &mut Page, Explanation { outcome, fixes, .. }: &Explanation) {
    if fixes.is_empty() {
        if matches!(outcome.phase, Phase::Degraded | Phase::Unschedulable) {
            page.gap();
            page.paragraph("No change to the placement alone was found that gets it scheduled. The manifests, such as a pod's requests, or the clusters may have to change.");
        }
        return;
    }
    page.heading(match fixes.len() {
        1 => "This change was planned, and gets it scheduled",
        _ => "Each of these changes was planned, and gets it scheduled",
    });
    for (position, fix) in (1..).zip(fixes) {
        let lead = format!("{position:>3}. ");
        page.item(&lead, format!("{}{}", fix.description, cost(fix)));
        // With its own quotes escaped, it can be pasted between a shell's.
        let patch = harmless_json(&fix.patch.to_string()).replace('\'', r"\u0027");
        page.line(&Text::spaces(lead.len()).then(Tone::Accent.of(patch)));
    }
    page.gap();
    let advice = "Add --fix NUMBER to print the placement's file with that change. On a hub, run";
    page.paragraph(Tone::Faint.of(advice));
    let (name, namespace) = (&outcome.placement.name, &outcome.placement.namespace);
    let command =
        format!("  kubectl patch workloadplacement {name} -n {namespace} --type json -p 'PATCH'");
    page.line(&Tone::Faint.of(command));
}
