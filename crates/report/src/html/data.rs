//! What the page's script is given. Clusters and placements refer to one another by index.

use std::collections::HashMap;
use std::fmt::Display;

use berth_decision::{Outcome, Scenario, TargetLoad};
use berth_placement_api::TargetKey;
use berth_placement_api::matching::labels_of;
use berth_placement_api::terminal::escaped;
use serde_json::{Value, json};

use super::Html;
use crate::Unsettled;
use crate::plan::{change, gauges, moves, remarks, state, total};

/// The most objects that are listed as unsettled, and the most causes of each.
const MOST_UNSETTLED: usize = 20;
const MOST_CAUSES: usize = 4;

type Indexes<'a> = HashMap<&'a TargetKey, usize>;

pub(super) fn of(page: &Html<'_>) -> Value {
    let plan = page.plan;
    let indexes: Indexes<'_> = plan.targets.iter().map(|it| &it.target).zip(0..).collect();
    let mut data = json!({
        "time": page.now.strftime("%Y-%m-%d %H:%M UTC").to_string(),
        "regionLabel": text(page.region_label),
        "zoneLabel": text(page.zone_label),
    });
    data["clusters"] = plan.targets.iter().map(|it| cluster(page, it)).collect();
    data["placements"] = plan.placements.iter().map(|it| placement(it, &indexes)).collect();
    data["losses"] = page.losses.iter().map(|it| loss(page, it)).collect();
    data["unsettled"] = unsettled(page.unsettled.unwrap_or(&Unsettled::default()));
    data
}

/// Policies come first: one brake may be what holds all the placements.
fn unsettled(Unsettled { policies, placements }: &Unsettled) -> Value {
    let all = policies.iter().map(|it| (it, true)).chain(placements.iter().map(|it| (it, false)));
    let listed = all.take(MOST_UNSETTLED).map(|(it, is_policy)| {
        json!({
            "name": text(&it.name),
            "isPolicy": is_policy,
            "causes": it.causes.iter().take(MOST_CAUSES).map(text).collect::<Vec<_>>(),
            "moreCauses": it.causes.len().saturating_sub(MOST_CAUSES),
        })
    });
    json!({"listed": listed.collect::<Vec<_>>(), "all": policies.len() + placements.len()})
}

/// Characters that would hide or reorder their neighbours are spelled out.
fn text(text: impl Display) -> String {
    escaped(&text.to_string())
}

fn cluster(page: &Html<'_>, load: &TargetLoad) -> Value {
    let target = page.fleet.slot(&load.target).and_then(|slot| page.fleet.target(slot));
    let labels = target.into_iter().flat_map(|it| labels_of(&it.metadata));
    let resources = gauges(load).map(|(name, gauge)| {
        json!([text(name), gauge.percent(), gauge.others_percent(), gauge.figures(name)])
    });
    json!({
        "name": text(&load.target),
        "state": state(load),
        "labels": labels.map(|(key, value)| [text(key), text(value)]).collect::<Vec<_>>(),
        "resources": resources.collect::<Vec<_>>(),
    })
}

fn placement(outcome: &Outcome, indexes: &Indexes<'_>) -> Value {
    let shares = moves(outcome).into_iter().map(|share| {
        // A target that is gone has no index, and keeps its name.
        let target =
            indexes.get(share.target).map_or_else(|| json!(text(share.target)), |it| json!(it));
        let reserved = share.after.map(|it| text(&it.resources));
        json!([target, share.before, share.after.map(|it| it.replicas), reserved])
    });
    let mut placement = json!({
        "name": text(&outcome.placement),
        "phase": outcome.phase,
        "change": change(outcome),
        "mode": outcome.mode,
        "priority": outcome.priority,
        "replicas": total(outcome).plain(),
        "shares": shares.collect::<Vec<_>>(),
        "remarks": remarks(outcome).iter().map(text).collect::<Vec<_>>(),
    });
    if !outcome.phase.is_success() {
        let rejected = (outcome.rejected.iter())
            .map(|it| json!([it.reason, it.count, text(&it.example), text(&it.message)]));
        placement["trouble"] = json!({
            "reason": outcome.reason.map(text),
            "headline": outcome.headline.as_ref().map(text),
            "rejected": rejected.collect::<Vec<_>>(),
        });
    }
    placement
}

fn loss(page: &Html<'_>, scenario: &Scenario) -> Value {
    let placements = &page.plan.placements;
    let stranded = (scenario.stranded.iter())
        .filter_map(|key| placements.binary_search_by(|it| it.placement.cmp(key)).ok());
    json!({
        "region": text(&scenario.domain),
        "clusters": scenario.targets,
        "movedReplicas": scenario.moved_replicas,
        "movedPlacements": scenario.moved_placements,
        "stranded": stranded.collect::<Vec<_>>(),
    })
}
