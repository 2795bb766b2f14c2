//! How many placements each target holds. A provider can read its pages, and not their placements.

use std::collections::{BTreeMap, BTreeSet};

use berth_hub::Hub;
use berth_placement_api::layout::target_namespace;
use berth_placement_api::{AllocatedShare, PlacementKey, UnmatchedShare, WorkspacePath};
use berth_report::{Guest, Kept, Overview};
use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::api::kinds::ALLOCATION;
use crate::api::{Api, side_by_side};
use crate::error::if_allowed;
use crate::json::Parts;

/// For each target of one workspace whose pages could be read, the placements on it.
type Holders = BTreeMap<String, BTreeMap<PlacementKey, Option<Guest>>>;

/// Fills in `shares` and `guests`, for the targets whose pages the user may read.
pub(super) async fn count(hub: &Hub, overview: &mut Overview) {
    let mut providers = BTreeMap::<_, Vec<_>>::new();
    for target in &overview.targets {
        providers
            .entry(target.workspace.clone())
            .or_default()
            .extend(target.object.metadata.name.clone());
    }
    let mut all = BTreeMap::new();
    for (workspace, targets) in providers {
        match read(hub, &workspace, &targets).await {
            Ok(holders) => drop(all.insert(workspace, holders)),
            Err(error) => overview.unread.push(error.to_string()),
        }
    }
    for Kept { workspace, object: target, .. } in &overview.targets {
        let name = target.metadata.name.as_deref().unwrap_or_default();
        let Some(held) = all.get_mut(workspace).and_then(|it| it.get_mut(name)) else { continue };
        for UnmatchedShare { share, .. } in
            target.status.unmatched_shares.iter().filter(|it| !it.absent)
        {
            let mut guest = Guest::new(share);
            guest.is_unallocated = true;
            held.entry(share.placement_ref.key()).or_insert(Some(guest));
        }
    }
    // A placement that only decides has no allocation.
    for placement in &overview.placements {
        let key = PlacementKey::of(&placement.workspace, &placement.object.metadata);
        for share in placement.object.status.decision.iter().flat_map(|it| &it.clusters) {
            if let Some(held) =
                all.get_mut(&share.workspace).and_then(|it| it.get_mut(&share.cluster_name))
            {
                held.entry(key.clone()).or_default();
            }
        }
    }
    let read: BTreeSet<_> = overview.placements.iter().map(|it| it.workspace.clone()).collect();
    for (workspace, holders) in all {
        for (target, held) in holders.iter().filter(|_| hub.is_kcp()) {
            let others = held.values().flatten();
            let others =
                others.filter(|it| it.is_unallocated || !read.contains(&it.placement.workspace));
            let here = |it: &Guest| {
                let mut guest = it.clone();
                guest.cluster_name.clone_from(target);
                Kept::new(workspace.clone(), guest)
            };
            overview.guests.extend(others.map(here));
        }
        let counts = holders.into_iter().map(|(target, held)| (target, held.len()));
        overview.shares.insert(workspace, counts.collect());
    }
}

async fn read(hub: &Hub, workspace: &WorkspacePath, targets: &[String]) -> Result<Holders, Error> {
    let api = &Api::at(hub, workspace)?;
    if let Some(pages) = if_allowed(api.list(ALLOCATION, "", "").await)? {
        return Ok(holders(targets, &pages));
    }
    let mut reads = Vec::new();
    for target in targets {
        reads.push(async move {
            let pages = if_allowed(api.list(ALLOCATION, &target_namespace(target), "").await)?;
            Ok(pages.map(|it| holders(std::slice::from_ref(target), &it)))
        });
    }
    Ok(side_by_side(reads).await?.into_iter().flatten().flatten().collect())
}

fn holders(targets: &[String], pages: &[Value]) -> Holders {
    let mut by_namespace = BTreeMap::<_, BTreeMap<_, _>>::new();
    for page in pages {
        let guest = |listed: &Value| {
            let share = AllocatedShare::deserialize(listed).ok()?;
            let mut guest = Guest::new(&share);
            let report = page.items("/status/shares").iter().find(|it| it["name"] == share.name);
            guest.ready_replicas = report.map(|it| it["readyReplicas"].as_i64().unwrap_or(0));
            Some((share.placement_ref.key(), Some(guest)))
        };
        let guests = page.items("/spec/shares").iter().filter_map(guest);
        by_namespace.entry(page.namespace()).or_default().extend(guests);
    }
    let held = |target: &String| {
        (target.clone(), by_namespace.remove(target_namespace(target).as_str()).unwrap_or_default())
    };
    targets.iter().map(held).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_tenants_placement_counts_once_on_whichever_page() {
        let page = |workspaces: &[&str]| {
            let share = |workspace| {
                json!({
                    "name": "web", "generation": 1, "tenant": "t", "memberNamespace": "n", "namespaces": "Same", "revision": "r", "replicas": 1,
                    "placementRef": {"workspace": workspace, "namespace": "default", "name": "web"},
                })
            };
            let shares: Value = workspaces.iter().map(share).collect();
            ALLOCATION.object("berth-target-a", "page", json!({"spec": {"shares": shares}}))
        };
        let pages = [page(&["root:shop"]), page(&["root:shop", "root:lab"])];
        let found = holders(&["a".to_owned(), "b".to_owned()], &pages);
        assert_eq!([found["a"].len(), found["b"].len()], [2, 0]);
    }
}
