//! Answers about the input and the fleet.

use std::collections::BTreeMap;

use berth_decision::{Evaluation, ServedKind, WorkspaceApis};
use berth_placement_api::terminal::harmless_json;
use berth_placement_api::{Input, Kind};
use serde_json::Value;

use crate::View;
use crate::layout::{Page, Table, Text, Tone};
use crate::words::{count, number, tally};

const KINDS: usize = 40;
const TARGETS: usize = 20;

/// The line of `berth check`: how many valid objects there are of each kind.
pub fn inventory(inputs: &[Input], view: View) -> String {
    let kind_of = |input: &Input| input.object.header().map(|(kind, _)| kind);
    let kinds = Kind::ALL.iter().copied().map(Some).chain([None]).filter_map(|kind| {
        let objects = inputs.iter().filter(|input| kind_of(input) == kind).count();
        (objects > 0)
            .then(|| Text::from(count(objects, kind.map_or("manifest", Kind::name))).unbroken())
    });
    let mut page = Page::new(view);
    page.paragraph(Tone::Good.of("No errors").then(" in ").then(Text::join(kinds, ", ")).then("."));
    page.finish()
}

/// The tables of `berth apis`.
pub fn apis(workspaces: &[WorkspaceApis], view: View) -> String {
    let mut page = Page::new(view);
    if workspaces.is_empty() {
        page.paragraph("There is no cluster: give SyncTargets with -f.");
    }
    for WorkspaceApis { workspace, targets, apis, .. } in workspaces {
        if apis.is_empty() {
            page.gap();
            let note = ": no cluster lists its status.apis, so each is taken to serve every kind";
            page.paragraph(Tone::Strong.of(workspace).then(note));
        } else {
            page.heading(&format!("{workspace}: {} with status.apis", count(targets, "cluster")));
            kinds(&mut page, apis, *targets);
        }
    }
    page.finish()
}

fn kinds(page: &mut Page, kinds: &[ServedKind], targets: usize) {
    let mut rows: Vec<&ServedKind> = kinds.iter().collect();
    let shown = page.view.shown(rows.len(), KINDS);
    if shown < rows.len() {
        rows.sort_by_key(|kind| kind.common_version.is_some());
    }
    let mut table = Table::new(["KIND", "GROUP", "CLUSTERS", "COMMON", "VERSIONS"]);
    for kind in &rows[..shown] {
        let tone = if kind.targets == targets { Tone::Plain } else { Tone::Warn };
        table.row([
            (&kind.kind).into(),
            if kind.group.is_empty() { Tone::Faint.of("core") } else { (&kind.group).into() },
            tone.of(format!("{} of {}", number(kind.targets), number(targets))),
            kind.common_version.as_ref().map_or_else(|| Tone::Warn.of("none"), Text::from),
            kind.versions.join(", ").into(),
        ]);
    }
    table.print(page);
    if shown < rows.len() {
        page.omitted(0, &count(rows.len() - shown, "more kind"));
    }
}

/// The table of `berth eval`.
pub fn evaluations(evaluations: &[Evaluation], view: View) -> String {
    let mut page = Page::new(view);
    let class = |it: &Evaluation| match it.result.as_ref().map(Value::as_bool) {
        Ok(Some(true)) => "true",
        Ok(Some(false)) => "false",
        Ok(None) => "with a value",
        Err(_) => "with an error",
    };
    let mut classes = BTreeMap::<_, Vec<_>>::new();
    evaluations.iter().for_each(|it| classes.entry(class(it)).or_default().push(it));

    let rows: Vec<&Evaluation> = if view.shown(evaluations.len(), TARGETS) < evaluations.len() {
        classes.values().flat_map(|it| it.iter().take(TARGETS / classes.len())).copied().collect()
    } else {
        evaluations.iter().collect()
    };
    if rows.is_empty() {
        page.paragraph("There is no cluster to try it on.");
        return page.finish();
    }
    let mut table = Table::new(["CLUSTER", "RESULT"]);
    for row in &rows {
        let result = match &row.result {
            Ok(value) if value.as_bool() == Some(true) => Tone::Good.of(value),
            Ok(value) => Text::from(harmless_json(&value.to_string())).unbroken(),
            Err(cause) => Tone::Bad.of("error: ").then(cause),
        };
        table.row([(&row.target).into(), result]);
    }
    table.print(&mut page);
    if rows.len() < evaluations.len() {
        page.omitted(0, &count(evaluations.len() - rows.len(), "more cluster"));
    }
    let order = ["true", "false", "with a value", "with an error"];
    let results = tally(order.map(|class| (class, classes.get(class).map_or(0, Vec::len))));
    page.gap();
    page.paragraph(Tone::Strong.of(format!("{}: {results}.", count(evaluations.len(), "cluster"))));
    page.finish()
}
