//! What goes where, and what changes.

use std::collections::BTreeMap;

use berth_decision::{Cluster, Diff, Outcome};
use berth_placement_api::TargetKey;

use super::change;
use crate::View;
use crate::layout::{Page, Table, Text, Tone};
use crate::words::{self, count, list, number, previous_replicas, replicas};

const ROWS: usize = 20;
const SHARES_IN_A_ROW: usize = 6;

pub(super) fn print(page: &mut Page, outcomes: &[Outcome]) {
    if outcomes.is_empty() {
        return;
    }
    if page.view.is_wide {
        return share_by_share(outcomes).print(page);
    }
    let shown = page.view.shown(outcomes.len(), ROWS);
    let rows =
        if shown < outcomes.len() { most_telling(outcomes) } else { outcomes.iter().collect() };
    let mut table = Table::new(["  PLACEMENT", "PHASE", "REPLICAS", "CLUSTERS"]);
    for outcome in rows {
        let phase = words::phase(outcome.phase);
        table.row([name(outcome), phase, total(outcome), shares(page.view, outcome)]);
    }
    table.print(page);
    if shown < outcomes.len() {
        page.omitted(2, &count(outcomes.len() - shown, "more placement"));
    }
}

/// Trouble, then what is taken away, then what is added. Trouble leaves half the rows to changes.
fn most_telling(outcomes: &[Outcome]) -> Vec<&Outcome> {
    let urgency = |outcome: &Outcome| match change(outcome) {
        Diff::Delete => 0,
        Diff::Update => 1,
        Diff::Create => 2,
        _ => 3,
    };
    let (mut fine, mut troubled): (Vec<_>, Vec<_>) =
        outcomes.iter().partition(|it| it.phase.is_success());
    troubled.sort_by_key(|it| urgency(it));
    fine.sort_by_key(|it| urgency(it));
    let changing = fine.iter().filter(|it| change(it) != Diff::None).count();
    troubled.into_iter().take(ROWS - changing.min(ROWS / 2)).chain(fine).take(ROWS).collect()
}

fn share_by_share(outcomes: &[Outcome]) -> Table {
    let mut table = Table::new([
        "  PLACEMENT",
        "PHASE",
        "MODE",
        "PRIORITY",
        "CLUSTER",
        "REPLICAS",
        "SCORE",
        "RESERVED",
    ]);
    for outcome in outcomes {
        let known =
            |text: String| if outcome.change == Diff::Delete { absent() } else { text.into() };
        let start = [
            name(outcome),
            words::phase(outcome.phase),
            known(format!("{:?}", outcome.mode)),
            known(outcome.priority.to_string()),
        ];
        let moves = moves(outcome);
        if moves.is_empty() {
            table.row(start.clone().into_iter().chain([
                absent(),
                total(outcome),
                absent(),
                absent(),
            ]));
        }
        for share in moves {
            let scores = share.after.and_then(|it| it.scores.as_ref());
            table.row(start.clone().into_iter().chain([
                share.tone().of(share.target),
                share.tone().of(share.replicas(outcome)),
                scores.map_or_else(absent, |it| format!("{:.1}", it.total()).into()),
                share.after.map_or_else(absent, |it| (&it.resources).into()),
            ]));
        }
    }
    table
}

fn absent() -> Text {
    Tone::Faint.of("-")
}

fn name(outcome: &Outcome) -> Text {
    let (tone, mark) = match change(outcome) {
        Diff::Create => (Tone::Good, '+'),
        Diff::Update => (Tone::Warn, '~'),
        Diff::Delete => (Tone::Bad, '-'),
        _ => (Tone::Plain, ' '),
    };
    tone.of(format!("{mark} {}", outcome.placement))
}

/// As in `12`, `12 -> 16` or `12 -> 8 of 12`.
pub(crate) fn total(outcome: &Outcome) -> Text {
    let (before, after) = (previous_replicas(outcome), replicas(outcome));
    let mut text = Text::default();
    if before != after && !outcome.previous.is_empty() {
        text = text.then(format!("{} -> ", number(before)));
    }
    text = text.then(number(after));
    match outcome.wanted_replicas {
        Some(wanted) if !outcome.phase.is_success() && after < u64::from(wanted) => {
            text.then(format!(" of {}", number(wanted)))
        }
        _ => text,
    }
}

/// As in `dub-1 (4 -> 6), fra-1 (6)`. If they are too many to list, those that change come first.
pub(crate) fn shares(view: View, outcome: &Outcome) -> Text {
    let mut moves = moves(outcome);
    if view.shown(moves.len(), SHARES_IN_A_ROW) < moves.len() {
        moves.sort_by_key(|share| share.tone() == Tone::Plain);
    }
    let spell = |share: &Move<'_>| {
        let tone = if outcome.change == Diff::Create { Tone::Plain } else { share.tone() };
        tone.of(format!("{} ({})", share.target, share.replicas(outcome)))
    };
    let text = if moves.is_empty() {
        absent()
    } else {
        list(view, SHARES_IN_A_ROW, moves.iter().map(spell))
    };
    if outcome.manifests_changed {
        return text.then("; ").then(Tone::Warn.of("new manifests").unbroken());
    }
    if outcome.resized {
        return text.then("; ").then(Tone::Warn.of("resized").unbroken());
    }
    text
}

/// One target of a placement, before and after.
pub(crate) struct Move<'a> {
    pub(crate) target: &'a TargetKey,
    pub(crate) before: Option<u32>,
    pub(crate) after: Option<&'a Cluster>,
}

pub(crate) fn moves(outcome: &Outcome) -> Vec<Move<'_>> {
    let mut moves = BTreeMap::new();
    for (target, replicas) in &outcome.previous {
        moves.insert(target, Move { target, before: Some(*replicas), after: None });
    }
    for cluster in &outcome.clusters {
        let target = &cluster.target;
        moves.entry(target).or_insert(Move { target, before: None, after: None }).after =
            Some(cluster);
    }
    moves.into_values().collect()
}

impl Move<'_> {
    fn tone(&self) -> Tone {
        match (self.before, self.after) {
            (None, _) => Tone::Good,
            (_, None) => Tone::Bad,
            (Some(before), Some(after)) if before != after.replicas => Tone::Warn,
            _ => Tone::Plain,
        }
    }

    fn replicas(&self, outcome: &Outcome) -> String {
        let after = number(self.after.map_or(0, |it| it.replicas));
        match (self.before, self.after) {
            _ if outcome.change == Diff::Create || self.tone() == Tone::Plain => after,
            // A share of no replicas still holds the other manifests.
            (Some(0), None) => "0 -> none".to_owned(),
            (None, Some(Cluster { replicas: 0, .. })) => "none -> 0".to_owned(),
            (before, _) => format!("{} -> {after}", number(before.unwrap_or(0))),
        }
    }
}
