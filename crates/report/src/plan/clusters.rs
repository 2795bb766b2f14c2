//! How full each cluster is.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use berth_decision::TargetLoad;
use berth_placement_api::names::{CPU, MEMORY, PODS};

use super::gauge::{Gauge, NEARLY_FULL};
use crate::layout::{Page, Table, Text, Tone};
use crate::words::{count, list, number, tally};

const ROWS: usize = 12;
/// cpu, memory and one more are shown however narrow the page is.
const LEAST_RESOURCES: usize = 3;

/// How much a cell says.
#[derive(Clone, Copy)]
enum Detail {
    Figures,
    Capacity(usize),
    Bar(usize),
}

/// From the best to the narrowest.
const DETAILS: [Detail; 4] =
    [Detail::Capacity(10), Detail::Capacity(8), Detail::Bar(10), Detail::Bar(5)];

struct Row<'a> {
    name: Text,
    state: Text,
    placements: usize,
    gauges: BTreeMap<&'a str, Gauge>,
}

pub(super) fn print(page: &mut Page, targets: &[TargetLoad]) {
    page.gap();
    if targets.is_empty() {
        return page.paragraph(
            "There is no cluster that a placement may use: give SyncTargets with -f, or a grant.",
        );
    }
    let view = page.view;
    let (shown, hidden) = if view.shown(targets.len(), ROWS) < targets.len() {
        most_telling(targets)
    } else {
        (targets.iter().collect(), Vec::new())
    };
    let mut rows: Vec<Row<'_>> = shown.into_iter().map(row).collect();
    if !hidden.is_empty() {
        rows.splice(0..0, sum(targets));
    }

    let resources = resources(targets, view.is_wide);
    let (table, columns) = if view.is_wide {
        (table(&rows, &resources, Detail::Figures), resources.len())
    } else {
        fitting_table(&rows, &resources, view.width)
    };
    table.print(page);
    if !hidden.is_empty() {
        let mut states = BTreeMap::new();
        hidden.iter().for_each(|target| *states.entry(state(target)).or_insert(0) += 1);
        let states = match states.first_key_value() {
            Some((state, _)) if states.len() == 1 => format!("all {state}"),
            _ => tally(states),
        };
        page.omitted(2, &format!("{} ({states})", count(hidden.len(), "more cluster")));
    }
    if resources.is_empty() {
        return;
    }
    let mut legend = Gauge::legend();
    if columns < resources.len() {
        legend = legend.then("  -o wide adds ").then(list(view, 3, resources[columns..].iter()));
    }
    page.item("  ", legend);
}

/// Splits off those to show: clusters that are not simply Ready, and the fullest of the rest.
fn most_telling(targets: &[TargetLoad]) -> (Vec<&TargetLoad>, Vec<&TargetLoad>) {
    let mut sorted: Vec<&TargetLoad> = targets.iter().collect();
    sorted.sort_by_cached_key(|target| {
        (target.placements == 0, Reverse(gauges(target).map(|(_, it)| it.percent()).max()))
    });
    let (usual, mut shown): (Vec<_>, Vec<_>) = sorted.into_iter().partition(|it| is_usual(it));
    let unusual = shown.split_off(shown.len().min(ROWS - usual.len().min(ROWS / 2)));
    shown.extend(usual.into_iter().chain(unusual));
    let hidden = shown.split_off(ROWS);
    (shown, hidden)
}

fn is_usual(target: &TargetLoad) -> bool {
    target.ready && !target.draining && !target.cordoned
}

pub(crate) fn state(target: &TargetLoad) -> &'static str {
    match target {
        TargetLoad { ready: false, .. } => "NotReady",
        TargetLoad { draining: true, .. } => "Draining",
        TargetLoad { cordoned: true, .. } => "Cordoned",
        _ => "Ready",
    }
}

pub(crate) fn gauges(target: &TargetLoad) -> impl Iterator<Item = (&str, Gauge)> {
    target.resources.iter().filter_map(|(name, usage)| Some((&**name, Gauge::of(usage)?)))
}

fn row(target: &TargetLoad) -> Row<'_> {
    let tone = match (is_usual(target), target.ready) {
        (true, _) => Tone::Plain,
        (_, true) => Tone::Warn,
        _ => Tone::Bad,
    };
    Row {
        name: (&target.target).into(),
        state: tone.of(state(target)),
        placements: target.placements,
        gauges: gauges(target).collect(),
    }
}

/// All the clusters that take work, as one.
fn sum(targets: &[TargetLoad]) -> Option<Row<'_>> {
    let usual: Vec<&TargetLoad> = targets.iter().filter(|it| is_usual(it)).collect();
    let mut all = BTreeMap::<_, Gauge>::new();
    for (name, gauge) in usual.iter().flat_map(|it| gauges(it)) {
        all.entry(name).and_modify(|sum| *sum = sum.plus(gauge)).or_insert(gauge);
    }
    (!usual.is_empty()).then(|| Row {
        name: Tone::Strong.of(format!("all {}", number(usual.len()))),
        state: "Ready".into(),
        placements: usual.iter().map(|it| it.placements).sum(),
        gauges: all,
    })
}

/// cpu and memory, then what berth uses, then extended resources. Pods count only once they run short.
fn resources(targets: &[TargetLoad], is_wide: bool) -> Vec<&str> {
    let mut ranks = BTreeMap::new();
    for (name, gauge) in targets.iter().flat_map(gauges) {
        let rank = match name {
            CPU | MEMORY => 0,
            PODS if gauge.percent() >= NEARLY_FULL => 2,
            _ if name != PODS && gauge.is_used_by_berth() => 1,
            _ if name.contains('/') => 3,
            _ if is_wide => 4,
            _ => continue,
        };
        ranks.entry(name).and_modify(|best| *best = rank.min(*best)).or_insert(rank);
    }
    let mut names: Vec<&str> = ranks.keys().copied().collect();
    names.sort_by_key(|name| ranks[name]);
    names
}

/// Gives up detail, and then resources, until it fits. Returns how many resources it kept.
fn fitting_table(rows: &[Row<'_>], resources: &[&str], width: usize) -> (Table, usize) {
    let least = resources.len().min(LEAST_RESOURCES);
    // No column is narrower than its bar.
    let most = resources.len().min(width / 10);
    let tries = (least..=most).rev().flat_map(|columns| DETAILS.map(|detail| (columns, detail)));
    tries
        .map(|(columns, detail)| (table(rows, &resources[..columns], detail), columns))
        .find(|(table, _)| table.width() <= width)
        .unwrap_or_else(|| (table(rows, &resources[..least], Detail::Bar(5)), least))
}

fn table(rows: &[Row<'_>], resources: &[&str], detail: Detail) -> Table {
    let titles = ["  CLUSTER", "STATE", "SHARES"].iter().chain(resources);
    let mut table = Table::new(titles.map(|title| title.to_uppercase()));
    for row in rows {
        let cells = resources.iter().map(|&name| match (row.gauges.get(name), detail) {
            (None, _) => Tone::Faint.of("-"),
            (Some(gauge), Detail::Figures) => gauge.bar(10).then(" ").then(gauge.figures(name)),
            (Some(gauge), Detail::Capacity(cells)) => {
                gauge.bar(cells).then(" ").then(Tone::Faint.of(gauge.capacity(name)))
            }
            (Some(gauge), Detail::Bar(cells)) => gauge.bar(cells),
        });
        let name = Text::spaces(2).then(row.name.clone());
        let start = [name, row.state.clone(), number(row.placements).into()];
        table.row(start.into_iter().chain(cells.map(Text::unbroken)));
    }
    table
}
