//! What berth reserves on the targets that report no load of their own.

use std::collections::BTreeMap;

use berth_hub::Hub;
use berth_placement_api::layout::SYSTEM_NAMESPACE;
use berth_placement_api::{ClusterShare, Resources, WorkspacePath};
use berth_report::Overview;
use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::api::Api;
use crate::api::kinds::DECISION;
use crate::error::if_allowed;
use crate::install::home::nearby_home;
use crate::json::Parts;

/// By a target's workspace and name.
type Sums = BTreeMap<(WorkspacePath, String), Resources>;

/// Fills in `reserved`, if some target has only cells and the user may read the decisions.
pub(super) async fn count(hub: &Hub, overview: &mut Overview) {
    let mut sums = Sums::new();
    for target in &overview.targets {
        let (spec, status) = (&target.object.spec, &target.object.status);
        if status.available_resources.is_none() && !spec.cells.is_empty() {
            let name = target.object.metadata.name.clone().unwrap_or_default();
            sums.insert((target.workspace.clone(), name), Resources::default());
        }
    }
    if sums.is_empty() {
        return;
    }
    match if_allowed(decisions(hub).await).map(Option::flatten) {
        Ok(Some(decisions)) => add(&mut sums, &decisions),
        Ok(None) => return,
        Err(error) => return overview.unread.push(error.to_string()),
    }
    for ((workspace, name), sum) in sums {
        overview.reserved.entry(workspace).or_default().insert(name, sum.to_list());
    }
}

async fn decisions(hub: &Hub) -> Result<Option<Vec<Value>>, Error> {
    let Some(home) = nearby_home(hub).await? else { return Ok(None) };
    Ok(Some(Api::at(hub, &home)?.list(DECISION, SYSTEM_NAMESPACE, "").await?))
}

fn add(sums: &mut Sums, decisions: &[Value]) {
    let shares = decisions.iter().flat_map(|it| it.items("/spec/clusters"));
    for share in shares.filter_map(|it| ClusterShare::deserialize(it).ok()) {
        let reserved = share.resources.and_then(|it| Resources::from_list(&it).ok());
        if let Some(sum) = sums.get_mut(&(share.workspace, share.cluster_name)) {
            sum.add(&reserved.unwrap_or_default(), 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_shares_of_every_decision_add_up_on_their_own_target() {
        let share = |workspace: &str| json!({"workspace": workspace, "clusterName": "a", "replicas": 3, "resources": {"cpu": "1500m"}});
        let decision = json!({"spec": {"clusters": [share("root"), share("root:edge")]}});
        let key = (WorkspacePath::root(), "a".to_owned());
        let mut sums = Sums::from([(key.clone(), Resources::default())]);
        add(&mut sums, &[decision.clone(), decision]);
        assert_eq!((sums.len(), sums[&key].get("cpu")), (1, 3000));
    }
}
