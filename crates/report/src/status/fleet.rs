//! All targets and placements, and what holds any of them back.

use std::collections::BTreeMap;

use berth_placement_api::conditions::{COMPLIANT, FAILOVER_PAUSED, READY, STALLED, find, holds};
use berth_placement_api::names::{CPU, FORCE_DRAIN_ANNOTATION, MEMORY};
use berth_placement_api::{
    ClusterSummary, PlacementPhase, ResourceList, Resources, SyncTarget, TargetKey, TargetPhase,
    WorkloadPlacement,
};

use super::{
    BULLETS, Kept, Overview, Unknown, cause_of, entries, held, is_observed, is_retained, name,
    only_decides, phase, ready_in_all, replicas_on, shortfall, still_serving, waits,
};
use crate::View;
use crate::layout::{Page, Table, Text, Tone};
use crate::plan::Gauge;
use crate::words::{count, list, tally};

const MOST_ROWS: usize = 20;
const MOST_CLUSTERS: usize = 4;

/// The workspaces, targets and placements of a hub, and below them all that is not as it should be.
pub fn status(overview: &Overview, view: View) -> String {
    let (mut page, unknown) = (Page::new(view), Unknown::of(overview));
    super::warnings(&mut page, overview);
    workspaces(&mut page, overview);
    targets(&mut page, overview);
    placements(&mut page, overview, &unknown);
    print(&mut page, &super::guests::TITLES, super::guests::rows(overview), "share");
    held::print(&mut page, overview);
    page.bullets(
        "Clusters in trouble",
        BULLETS,
        overview.targets.iter().filter_map(|it| target_trouble(it, &unknown)).collect(),
    );
    page.bullets(
        "Not ready",
        BULLETS,
        overview.placements.iter().filter_map(placement_trouble).collect(),
    );
    page.bullets("Moves under way", BULLETS, overview.placements.iter().flat_map(moves).collect());
    page.bullets("Policies and quotas", BULLETS, governance(overview));
    page.bullets(
        "Warnings",
        BULLETS,
        overview.placements.iter().flat_map(placement_warnings).collect(),
    );
    page.bullets("Not shown", BULLETS, overview.unread.iter().map(Text::from).collect());

    page.gap();
    page.paragraph(totals(overview));
    page.finish()
}

/// A kind that may be out of the user's sight is never said to have no objects.
fn totals(overview: &Overview) -> String {
    let ready = overview.placements.iter().filter(|it| is_ready(&it.object)).count();
    let (targets, all, guests) =
        (overview.targets.len(), overview.placements.len(), overview.guests.len());
    let mut parts = Vec::new();
    if targets > 0 || (!overview.is_partial && overview.workspaces.is_empty()) {
        parts.push(count(targets, "cluster"));
    }
    if guests > 0 {
        parts.push(format!("{} of tenants", count(guests, "share")));
    }
    if all > 0 {
        let states = tally([("ready", ready), ("not ready", all - ready)]);
        parts.push(format!("{}: {states}", count(all, "placement")));
    } else if guests == 0 && !overview.is_partial {
        parts.push(count(all, "placement"));
    }
    let rest = match (overview.is_partial, parts.is_empty()) {
        (false, _) => ".",
        (true, false) => ". The rest is unknown.",
        (true, true) => "The clusters and the placements are unknown.",
    };
    parts.join(", ") + rest
}

fn is_ready(placement: &WorkloadPlacement) -> bool {
    let status = &placement.status;
    is_observed(placement)
        && (holds(&status.conditions, READY) || status.phase == Some(PlacementPhase::Completed))
}

/// A table of the rows that fit. If not all do, those in trouble come first.
fn print(page: &mut Page, titles: &[&str], mut rows: Vec<(bool, Vec<Text>)>, noun: &str) {
    let (all, shown) = (rows.len(), page.view.shown(rows.len(), MOST_ROWS));
    if all == 0 {
        return;
    }
    if shown < all {
        rows.sort_by_key(|(is_fine, _)| *is_fine);
    }
    let mut table = Table::new(titles);
    rows.into_iter().take(shown).for_each(|(_, cells)| table.row(cells));
    page.gap();
    table.print(page);
    if shown < all {
        page.omitted(0, &count(all - shown, &format!("more {noun}")));
    }
}

fn workspaces(page: &mut Page, overview: &Overview) {
    let Some(top) = overview.workspaces.first() else { return };
    let or_dash = |text: Option<&String>| text.map_or_else(|| Tone::Faint.of("-"), Text::from);
    let mut held = BTreeMap::<_, Vec<_>>::new();
    for Kept { workspace, object } in &overview.targets {
        held.entry(workspace).or_default().extend(&object.metadata.name);
    }
    let rows = overview.workspaces.iter().map(|it| {
        let depth = it.path.lineage().count().saturating_sub(top.path.lineage().count());
        let own = it.path.as_str().rsplit(':').next().filter(|_| depth > 0);
        let targets = held.get(&it.path).map_or(&[][..], Vec::as_slice);
        let grants = match it.grants.as_deref() {
            Some([]) => Tone::Faint.of("nobody"),
            Some(all) => list(page.view, MOST_CLUSTERS, all.iter()),
            None => or_dash(None),
        };
        let cells = vec![
            Text::spaces(2 * depth).then(own.unwrap_or(it.path.as_str())),
            or_dash(it.cluster.as_ref()),
            or_dash(it.shard.as_ref()),
            if targets.is_empty() { or_dash(None) } else { list(page.view, 2, targets.iter()) },
            grants,
        ];
        // A tree keeps its order.
        (true, cells)
    });
    let titles = ["WORKSPACE", "LOGICAL CLUSTER", "SHARD", "TARGETS", "GRANTED TO"];
    let rows = rows.collect();
    print(page, &titles, rows, "workspace");
}

fn targets(page: &mut Page, overview: &Overview) {
    let mut shares = BTreeMap::<_, usize>::new();
    for placement in &overview.placements {
        for share in entries(&placement.object).0 {
            *shares.entry((&share.workspace, share.cluster_name.as_str())).or_default() += 1;
        }
    }
    let rows = overview.targets.iter().map(|Kept { workspace, object: target }| {
        let own = (workspace, target.metadata.name.as_deref().unwrap_or_default());
        let counted = overview.shares.get(workspace).and_then(|all| all.get(own.1));
        // Without the allocations, there may be more than the placements that the user can read.
        let held: Text = match (counted, shares.get(&own)) {
            (Some(&all), _) => all.into(),
            (None, Some(seen)) => format!("{seen}+").into(),
            (None, None) => Tone::Faint.of("?"),
        };
        let reserved = overview.reserved.get(workspace).and_then(|all| all.get(own.1));
        let cells = vec![
            name(workspace, &target.metadata).into(),
            state(target),
            held,
            usage(target, reserved, CPU),
            usage(target, reserved, MEMORY),
            target.status.kubernetes_version.as_deref().unwrap_or("-").into(),
        ];
        let is_open = !target.spec.draining && !target.spec.unschedulable;
        (is_open && target.status.phase == Some(TargetPhase::Ready), cells)
    });
    print(
        page,
        &["CLUSTER", "STATE", "SHARES", "CPU", "MEMORY", "VERSION"],
        rows.collect(),
        "cluster",
    );
}

fn state(target: &SyncTarget) -> Text {
    let phase = match target.status.phase.unwrap_or_default() {
        TargetPhase::Ready => Tone::Good.of("Ready"),
        TargetPhase::NotReady => Tone::Bad.of("NotReady"),
        _ => Tone::Warn.of("Pending"),
    };
    let force =
        target.metadata.annotations.as_ref().and_then(|all| all.get(FORCE_DRAIN_ANNOTATION));
    match (target.spec.draining, target.spec.unschedulable) {
        (true, _) if force.is_some_and(|it| it == "true") => {
            phase.then(",").then(Tone::Bad.of("Draining(forced)"))
        }
        (true, _) => phase.then(",").then(Tone::Warn.of("Draining")),
        (false, true) => phase.then(",").then(Tone::Warn.of("Cordoned")),
        (false, false) => phase,
    }
}

/// What all pods request, as in `56% of 24`. Of a cluster that reports nothing, what berth reserves in its cells.
fn usage(target: &SyncTarget, reserved: Option<&ResourceList>, resource: &str) -> Text {
    let amount = |list: &ResourceList| Resources::amount(resource, *list.get(resource)?).ok();
    let or_zero = |list| amount(list).unwrap_or(0);
    let status = &target.status;
    let allocated = or_zero(&status.allocated_resources);
    let (total, used) = if let Some(available) = &status.available_resources {
        (available.get(resource).copied(), Some(allocated))
    } else {
        let cells = target.spec.cells.iter().filter_map(|it| amount(&it.capacity));
        let others = allocated.saturating_sub(or_zero(&status.managed_resources)).max(0);
        (
            cells.reduce(i64::saturating_add).map(|it| Resources::quantity(resource, it)),
            reserved.map(|it| or_zero(it).saturating_add(others)),
        )
    };
    let whole = total.and_then(|it| Resources::amount(resource, it).ok()).filter(|it| *it > 0);
    match (total.zip(whole), used) {
        (Some((total, whole)), Some(used)) => {
            format!("{}% of {total}", Gauge::filled(used, whole).percent()).into()
        }
        (Some((total, _)), None) => Tone::Faint.of("?").then(format!(" of {total}")),
        (None, _) => Tone::Faint.of("-"),
    }
}

fn placements(page: &mut Page, overview: &Overview, unknown: &Unknown) {
    let rows = overview.placements.iter().map(|Kept { workspace, object: placement }| {
        let (status, is_ready) = (&placement.status, is_ready(placement));
        let (shares, leaving) = entries(placement);
        let share = |it: &ClusterSummary, is_leaving: bool| {
            let name = TargetKey::new(&it.workspace, &it.cluster_name);
            let state =
                is_leaving.then(|| if is_retained(it) { "ended" } else { "leaving" }.into());
            let parts = [replicas_on(placement, it, is_leaving, unknown), state];
            Text::from(name)
                .then(" (")
                .then(Text::join(parts.into_iter().flatten(), ", "))
                .then(")")
        };
        let clusters = shares.iter().map(|it| share(it, false));
        let clusters: Vec<_> = clusters.chain(leaving.iter().map(|it| share(it, true))).collect();
        let all = status.replicas.unwrap_or(0);
        let mut replicas =
            if only_decides(placement) { all.into() } else { ready_in_all(placement, unknown) };
        if let Some(wants) = shortfall(placement) {
            replicas = replicas.then(", ").then(wants);
        }
        let cells = vec![
            name(workspace, &placement.metadata).into(),
            phase(placement),
            if is_ready { Tone::Good.of("Yes") } else { Tone::Warn.of("No") },
            replicas.then(still_serving(placement, unknown)),
            list(page.view, MOST_CLUSTERS, clusters.into_iter()),
        ];
        (is_ready, cells)
    });
    let rows = rows.collect();
    print(page, &["PLACEMENT", "PHASE", "READY", "REPLICAS", "CLUSTERS"], rows, "placement");
}

fn target_trouble(
    Kept { workspace, object: target }: &Kept<SyncTarget>,
    unknown: &Unknown,
) -> Option<Text> {
    let why = match find(&target.status.conditions, READY) {
        Some(ready) if ready.status == "True" => return None,
        Some(ready) if ready.reason == FAILOVER_PAUSED => {
            format!("failover is paused, and `berth drain` overrides that: {}", ready.message)
        }
        Some(ready) => cause_of(ready),
        None if target.status.phase == Some(TargetPhase::Ready) => return None,
        None => "the controller has not seen it".to_owned(),
    };
    let since =
        target.ready_changed_at().filter(|_| target.status.phase == Some(TargetPhase::NotReady));
    let since = since.map(|it| format!(", NotReady since {it:.0}")).unwrap_or_default();
    let key = TargetKey::new(workspace, target.metadata.name.as_deref().unwrap_or_default());
    let report = unknown.last_report(&key).map(|it| format!(", {it}")).unwrap_or_default();
    Some(
        Tone::Strong
            .of(name(workspace, &target.metadata))
            .then(since)
            .then(report)
            .then(": ")
            .then(why),
    )
}

fn placement_trouble(
    Kept { workspace, object: placement }: &Kept<WorkloadPlacement>,
) -> Option<Text> {
    let why = match find(&placement.status.conditions, READY) {
        _ if is_ready(placement) => return None,
        Some(ready) if is_observed(placement) => cause_of(ready),
        _ => "the controller has not seen this generation".to_owned(),
    };
    Some(Tone::Strong.of(name(workspace, &placement.metadata)).then(": ").then(why))
}

fn placement_warnings(
    Kept { workspace, object: placement }: &Kept<WorkloadPlacement>,
) -> Vec<Text> {
    let line = |it| Tone::Strong.of(name(workspace, &placement.metadata)).then(": ").then(it);
    placement.status.warnings.iter().map(line).collect()
}

fn moves(Kept { workspace, object: placement }: &Kept<WorkloadPlacement>) -> Vec<Text> {
    let line = |wait| Tone::Strong.of(name(workspace, &placement.metadata)).then(" ").then(wait);
    waits(placement).map(line).collect()
}

fn governance(overview: &Overview) -> Vec<Text> {
    let policies = overview
        .policies
        .iter()
        .map(|it| ("policy", &it.workspace, &it.object.metadata, &it.object.status));
    let quotas = overview
        .quotas
        .iter()
        .map(|it| ("quota", &it.workspace, &it.object.metadata, &it.object.status));
    let mut lines = Vec::new();
    for (kind, workspace, metadata, status) in policies.chain(quotas) {
        let found = find(&status.conditions, STALLED).filter(|it| it.status == "True");
        let name =
            Text::from(format!("The {kind} ")).then(Tone::Strong.of(name(workspace, metadata)));
        lines.extend(found.map(|it| name.then(format!(" is invalid: {}", it.message))));
    }
    for Kept { workspace, object } in &overview.placements {
        let found = find(&object.status.conditions, COMPLIANT).filter(|it| it.status == "False");
        let name = Tone::Strong.of(name(workspace, &object.metadata));
        lines.extend(found.map(|it| name.then(format!(" breaks a rule: {}", it.message))));
    }
    lines
}
