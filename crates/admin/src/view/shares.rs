//! How many placements each target holds. A provider can read its bindings, and not their placements.

use std::collections::{BTreeMap, BTreeSet};

use berth_hub::Hub;
use berth_placement_api::layout::target_namespace;
use berth_placement_api::{PlacementKey, PlacementRef, WorkspacePath};
use berth_report::Overview;
use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::api::kinds::BINDING;
use crate::api::{Api, side_by_side};
use crate::error::if_allowed;
use crate::json::Parts;

/// For each target of one workspace whose bindings could be read, the placements on it.
type Holders = BTreeMap<String, BTreeSet<PlacementKey>>;

/// Fills in `shares`, for the targets whose bindings the user may read.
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
    // A placement that only decides has no binding.
    for placement in &overview.placements {
        let key = PlacementKey::of(&placement.workspace, &placement.object.metadata);
        for share in placement.object.status.decision.iter().flat_map(|it| &it.clusters) {
            if let Some(held) =
                all.get_mut(&share.workspace).and_then(|it| it.get_mut(&share.cluster_name))
            {
                held.insert(key.clone());
            }
        }
    }
    for (workspace, holders) in all {
        let counts = holders.into_iter().map(|(target, held)| (target, held.len()));
        overview.shares.insert(workspace, counts.collect());
    }
}

async fn read(hub: &Hub, workspace: &WorkspacePath, targets: &[String]) -> Result<Holders, Error> {
    let api = &Api::at(hub, workspace)?;
    if let Some(bindings) = if_allowed(api.list(BINDING, "", "").await)? {
        return Ok(holders(targets, &bindings));
    }
    let mut reads = Vec::new();
    for target in targets {
        reads.push(async move {
            let bindings = if_allowed(api.list(BINDING, &target_namespace(target), "").await)?;
            Ok(bindings.map(|it| holders(std::slice::from_ref(target), &it)))
        });
    }
    Ok(side_by_side(reads).await?.into_iter().flatten().flatten().collect())
}

fn holders(targets: &[String], bindings: &[Value]) -> Holders {
    let mut by_namespace = BTreeMap::<_, BTreeSet<_>>::new();
    for binding in bindings.iter().filter(|it| it["spec"]["part"].as_i64().unwrap_or(0) == 0) {
        let placement = PlacementRef::deserialize(&binding["spec"]["placementRef"]);
        by_namespace.entry(binding.namespace()).or_default().extend(placement.map(|it| it.key()));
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
    fn each_tenants_placement_counts_once_however_many_parts_it_has() {
        let binding = |workspace: &str, part: i32| {
            let of = json!({"workspace": workspace, "namespace": "default", "name": "web"});
            BINDING.object(
                "berth-target-a",
                "b",
                json!({"spec": {"placementRef": of, "part": part}}),
            )
        };
        let bindings = [binding("root:shop", 0), binding("root:shop", 1), binding("root:lab", 0)];
        let found = holders(&["a".to_owned(), "b".to_owned()], &bindings);
        assert_eq!([found["a"].len(), found["b"].len()], [2, 0]);
    }
}
