//! What the loss of each failure domain would do.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use berth_decision::Scenario;
use serde::Serialize;

use crate::View;
use crate::layout::{Page, Table, Text, Tone};
use crate::words::{count, list, number};

const ROWS: usize = 20;
const NAMES: usize = 4;

/// All the scenarios, and what they leave out. It serialises as `berth survive -o json` prints it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SurvivalReport {
    /// The label whose values fail in turn. Without one, each target does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The scenarios, in order of their domains.
    pub scenarios: Vec<Scenario>,
    /// How many targets lack the label, and so never fail.
    pub unlabelled_targets: usize,
    /// How many placements were not scheduled to begin with, and so are never stranded.
    pub unscheduled_placements: usize,
}

/// The table of `berth survive`.
pub fn survival(report: &SurvivalReport, view: View) -> String {
    let mut page = Page::new(view);
    scenarios(&mut page, &report.scenarios);
    page.gap();
    if let (Some(label), 1..) = (&report.by, report.unlabelled_targets) {
        let clusters = count(report.unlabelled_targets, "cluster");
        page.paragraph(
            Tone::Warn.of(format!("Never failed: {clusters} without the label {label}.")),
        );
    }
    if report.unscheduled_placements > 0 {
        let placements = count(report.unscheduled_placements, "placement");
        page.paragraph(
            Tone::Warn.of(format!("Not counted: {placements} not scheduled to begin with.")),
        );
    }
    page.paragraph(Tone::Strong.of(summary(&report.scenarios)));
    page.finish()
}

fn scenarios(page: &mut Page, scenarios: &[Scenario]) {
    if scenarios.is_empty() {
        return;
    }
    let mut rows: Vec<&Scenario> = scenarios.iter().collect();
    let shown = page.view.shown(rows.len(), ROWS);
    if shown < rows.len() {
        rows.sort_by_key(|it| Reverse((it.stranded.len(), it.moved_replicas)));
    }
    let mut table = Table::new(["IF THIS FAILS", "CLUSTERS", "MOVES", "STRANDED"]);
    for scenario in &rows[..shown] {
        let moves = match scenario.moved_replicas {
            0 => Tone::Faint.of("nothing"),
            replicas => Text::from(count(replicas, "replica"))
                .then(format!(" of {}", count(scenario.moved_placements, "placement"))),
        };
        let stranded = match &scenario.stranded[..] {
            [] => Tone::Good.of("nothing"),
            names => list(page.view, NAMES, names.iter().map(|name| Tone::Bad.of(name))),
        };
        let domain = if scenario.domain.is_empty() { "\"\"" } else { &scenario.domain };
        table.row([domain.into(), number(scenario.targets).into(), moves, stranded]);
    }
    table.print(page);
    if shown < rows.len() {
        page.omitted(
            0,
            &format!("{}, none of them worse", count(rows.len() - shown, "more failure")),
        );
    }
}

fn summary(scenarios: &[Scenario]) -> String {
    let failures = count(scenarios.len(), "failure");
    let stranded: BTreeSet<_> = scenarios.iter().flat_map(|it| &it.stranded).collect();
    match scenarios.iter().filter(|it| !it.stranded.is_empty()).count() {
        0 => format!("{failures} tried, and nothing is stranded."),
        bad => {
            format!(
                "{failures} tried: {} would strand {}.",
                number(bad),
                count(stranded.len(), "placement")
            )
        }
    }
}
