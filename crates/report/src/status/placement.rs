//! One placement, down to each object on each cluster.

use berth_placement_api::conditions::{HELD, STALLED};
use berth_placement_api::{
    ClusterSummary, ObjectState, ObjectStatus, ShareReport, TargetKey, WorkloadPlacement,
};

use super::{
    BULLETS, Kept, Overview, Unknown, cause, cause_of, held, is_observed, is_retained, name,
    only_decides, phase, ready_in_all, ready_of, replicas_on, shortfall, still_serving, unknown_of,
};
use crate::View;
use crate::layout::{Page, Table, Text, Tone};
use crate::words::count;

const MOST_CLUSTERS: usize = 12;
const MOST_OBJECTS: usize = 12;

/// Each placement with its conditions and its clusters, and their objects where the allocation can be read.
pub fn placement_status(overview: &Overview, view: View) -> String {
    let (mut page, unknown) = (Page::new(view), Unknown::of(overview));
    super::warnings(&mut page, overview);
    for placement in &overview.placements {
        page.gap();
        summary(&mut page, placement, &unknown);
        tree(&mut page, &placement.object, overview, &unknown);
        page.bullets(
            "Warnings",
            BULLETS,
            placement.object.status.warnings.iter().map(Text::from).collect(),
        );
    }
    held::print(&mut page, overview);
    page.bullets("Not shown", BULLETS, overview.unread.iter().map(Text::from).collect());
    page.finish()
}

fn summary(
    page: &mut Page,
    Kept { workspace, object: placement }: &Kept<WorkloadPlacement>,
    unknown: &Unknown,
) {
    let status = &placement.status;
    let mut text =
        Tone::Strong.of(name(workspace, &placement.metadata)).then(" is ").then(phase(placement));
    if let Some(all) = status.replicas {
        text = text.then(", with ").then(match status.ready_replicas {
            Some(_) => ready_in_all(placement, unknown).then(" replicas ready"),
            None => format!("{} decided", count(all.max(0), "replica")).into(),
        });
    }
    if let Some(wants) = shortfall(placement) {
        text = text.then(", and ").then(wants);
    }
    text = text.then(still_serving(placement, unknown));
    if let Some(revision) = &status.revision {
        text = text.then(Tone::Faint.of(format!(" (revision {revision})")));
    }
    page.paragraph(text);
    if !is_observed(placement) {
        page.paragraph(Tone::Warn.of("The controller has not seen this generation."));
    }
    let mut table = Table::untitled(2);
    for condition in &status.conditions {
        let is_fine = (condition.status == "True") != [STALLED, HELD].contains(&&*condition.type_);
        let tone = if is_fine { Tone::Good } else { Tone::Warn };
        let detail = match is_fine {
            true => condition.message.clone(),
            // Its message is under a heading of its own.
            false if condition.type_ == HELD => condition.reason.clone(),
            false => cause_of(condition),
        };
        table.row([Text::from(&condition.type_), tone.of(&condition.status), detail.into()]);
    }
    table.print(page);
}

fn tree(page: &mut Page, placement: &WorkloadPlacement, overview: &Overview, unknown: &Unknown) {
    let Some(decision) = &placement.status.decision else { return };
    let shares = decision.clusters.iter().map(|it| (it, false));
    let mut clusters: Vec<_> = shares.chain(decision.leaving.iter().map(|it| (it, true))).collect();
    let (all, shown) = (clusters.len(), page.view.shown(clusters.len(), MOST_CLUSTERS));
    if all == 0 {
        return;
    }
    if shown < all {
        clusters.sort_by_key(|(it, is_leaving)| it.reason.is_empty() && !is_leaving);
    }
    let replicas = if only_decides(placement) { "REPLICAS" } else { "READY" };
    let mut table = Table::new(["CLUSTER", "STATE", replicas, "DETAIL"]);
    for (cluster, is_leaving) in clusters.into_iter().take(shown) {
        table.row(cluster_row(placement, cluster, is_leaving, unknown));
        if let Some(report) = report_on(overview, placement, cluster) {
            let target = TargetKey::new(&cluster.workspace, &cluster.cluster_name);
            let outdated =
                unknown.contains(cluster).then(|| unknown.last_report(&target).unwrap_or_default());
            objects(&mut table, report, outdated.as_deref(), page.view);
        }
    }
    page.gap();
    table.print(page);
    if shown < all {
        page.omitted(0, &count(all - shown, "more cluster"));
    }
}

fn report_on<'a>(
    overview: &'a Overview,
    placement: &WorkloadPlacement,
    cluster: &ClusterSummary,
) -> Option<&'a ShareReport> {
    let mut pages = overview.allocations.iter().filter(|it| {
        it.workspace == cluster.workspace && it.object.spec.cluster_name == cluster.cluster_name
    });
    let is_own = |uid: &String| Some(uid) == placement.metadata.uid.as_ref();
    pages.find_map(|Kept { object: page, .. }| {
        let mut shares = page.spec.shares.iter();
        page.report(shares.find(|it| it.placement_ref.uid.as_ref().is_none_or(is_own))?)
    })
}

fn cluster_row(
    placement: &WorkloadPlacement,
    cluster: &ClusterSummary,
    is_leaving: bool,
    unknown: &Unknown,
) -> [Text; 4] {
    let (state, detail) = match cluster.reason.as_str() {
        reason if is_retained(cluster) => (Tone::Plain.of(reason), cluster.message.clone()),
        reason if is_leaving => (Tone::Warn.of("Leaving"), cause(reason, &cluster.message)),
        "" if only_decides(placement) => (Tone::Good.of("Decided"), cluster.message.clone()),
        "" => (Tone::Good.of("Ready"), cluster.message.clone()),
        reason => (Tone::Warn.of(reason), cluster.message.clone()),
    };
    let name = Tone::Strong.of(TargetKey::new(&cluster.workspace, &cluster.cluster_name));
    [
        name,
        state,
        replicas_on(placement, cluster, is_leaving, unknown).unwrap_or_default(),
        detail.into(),
    ]
}

/// `outdated` says when the cluster last reported, if nothing is known of it now.
fn objects(table: &mut Table, report: &ShareReport, outdated: Option<&str>, view: View) {
    let mut objects: Vec<&ObjectStatus> = report.objects.iter().collect();
    let (all, shown) = (objects.len(), view.shown(objects.len(), MOST_OBJECTS));
    if shown < all {
        let is_fine =
            |it: &ObjectStatus| matches!(it.state, ObjectState::Ready | ObjectState::Completed);
        objects.sort_by_key(|it| (is_fine(it), it.replicas.is_none()));
    }
    let others = report.other_objects;
    for (index, it) in objects.into_iter().take(shown).enumerate() {
        let tone = match it.state {
            ObjectState::Ready | ObjectState::Completed => Tone::Good,
            ObjectState::Progressing => Tone::Warn,
            _ => Tone::Bad,
        };
        let branch =
            Tone::Faint.of(if index + 1 == all && others < 1 { "└─ " } else { "├─ " });
        if let Some(last_report) = outdated {
            let replicas = it.replicas.map(unknown_of).unwrap_or_default();
            table.row([
                branch.then(&it.object),
                Tone::Warn.of("Unknown"),
                replicas,
                last_report.into(),
            ]);
            continue;
        }
        table.row([
            branch.then(&it.object),
            tone.of(format!("{:?}", it.state)),
            it.replicas
                .map(|all| ready_of(it.ready_replicas.unwrap_or(0), all))
                .unwrap_or_default(),
            cause(&it.reason, &it.message).into(),
        ]);
    }
    if shown < all {
        let branch = if others < 1 { "└─" } else { "├─" };
        let more = Tone::Faint.of(format!("{branch} {} more", all - shown));
        table.row([more, Text::default(), Text::default(), Tone::Faint.of("-o wide shows all")]);
    }
    if others > 0 {
        let noun = if all == 0 { "object" } else { "other object" };
        let rest = Tone::Faint.of(format!("└─ {}", count(others, noun)));
        table.row([rest, Text::default(), Text::default(), Text::default()]);
    }
}
