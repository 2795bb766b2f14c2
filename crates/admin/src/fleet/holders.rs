//! The placements that still hold something on a target, and why.

use std::collections::{BTreeMap, BTreeSet};

use berth_hub::Hub;
use berth_placement_api::conditions::SCHEDULED;
use berth_placement_api::layout::target_namespace;
use berth_placement_api::{Mobility, Movement, WorkloadPlacementSpec, WorkspacePath};
use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::api::Api;
use crate::api::kinds::{BINDING, PLACEMENT, TARGET};
use crate::error::if_allowed;
use crate::json::Parts;
use crate::state::{Address, State, list};

pub(super) struct Holder {
    /// As in `shop/web`, with the workspace before it if that is another.
    pub(super) name: String,
    pub(super) mobility: Mobility,
    /// Why it is still there.
    pub(super) why: String,
}

/// What a share's first binding says.
#[derive(Clone, Copy, Default)]
struct Bound {
    is_withdrawn: bool,
    mobility: Mobility,
}

pub(super) async fn holders(hub: &Hub, target: &str) -> Result<Vec<Holder>, Error> {
    let (api, here) = (Api::of(hub), hub.workspace());
    let is_ready = api.require(TARGET, "", target).await?["status"]["phase"] == "Ready";
    let mut shares = BTreeMap::new();
    for binding in api.list(BINDING, &target_namespace(target), "").await? {
        let (spec, of) = (&binding["spec"], &binding["spec"]["placementRef"]);
        let address = Address {
            workspace: of.text("/workspace").parse().unwrap_or_default(),
            kind: PLACEMENT,
            namespace: of.text("/namespace").to_owned(),
            name: of.text("/name").to_owned(),
        };
        let bound: &mut Bound = shares.entry(address).or_default();
        if spec["part"].as_i64().unwrap_or(0) == 0 {
            bound.is_withdrawn = spec["withdrawn"] == true;
            bound.mobility = Mobility::deserialize(&spec["mobility"]).unwrap_or_default();
        }
    }
    let placements = placements(hub, shares.keys()).await?;
    // A placement that only decides has no binding.
    for (address, _) in placements.0.iter().filter(|(_, it)| entry(it, here, target).is_some()) {
        shares.entry(address.clone()).or_default();
    }
    // A syncer that is away removes these when it returns.
    shares.retain(|_, bound| is_ready || !bound.is_withdrawn);

    let holder = |(address, bound): (Address, Bound)| {
        let placement = placements.0.get(&address);
        let why = match placement {
            _ if bound.is_withdrawn => "its pods are stopping".to_owned(),
            Some(placement) => why(placement, here, target),
            None => "its status is not yours to read".to_owned(),
        };
        let Address { workspace, namespace, name, .. } = address;
        let prefix = if workspace == *here { String::new() } else { format!("{workspace}/") };
        let name = format!("{prefix}{namespace}/{name}");
        Holder { name, mobility: mobility(placement, bound), why }
    };
    Ok(shares.into_iter().map(holder).collect())
}

/// The placements of this workspace and of those that have bindings here, as far as allowed.
async fn placements(hub: &Hub, bound: impl Iterator<Item = &Address>) -> Result<State, Error> {
    let workspaces: BTreeSet<_> = bound.map(|it| &it.workspace).chain([hub.workspace()]).collect();
    let mut state = State::default();
    for workspace in workspaces {
        let found = if_allowed(list(&Api::at(hub, workspace)?, PLACEMENT, "").await)?;
        state.add(workspace, PLACEMENT, found.unwrap_or_default());
    }
    Ok(state)
}

/// A placement that the user may read goes before its binding, which lags an edit.
fn mobility(placement: Option<&Value>, bound: Bound) -> Mobility {
    if bound.is_withdrawn || placement.is_some_and(Parts::is_being_deleted) {
        return Mobility::Free;
    }
    let spec = placement.and_then(|it| WorkloadPlacementSpec::deserialize(&it["spec"]).ok());
    spec.map_or(bound.mobility, |spec| {
        let has_data = bound.mobility == Mobility::Pinned;
        Mobility::of(&spec, spec.movement.map_or(has_data, |it| it == Movement::Pinned))
    })
}

/// What a placement's status says of one target.
fn entry<'a>(placement: &'a Value, workspace: &WorkspacePath, target: &str) -> Option<&'a Value> {
    let lists = ["/status/decision/leaving", "/status/decision/clusters"];
    let mut entries = lists.into_iter().flat_map(|list| placement.items(list));
    entries.find(|it| it["clusterName"] == target && it["workspace"] == workspace.as_str())
}

fn why(placement: &Value, workspace: &WorkspacePath, target: &str) -> String {
    let on_target = entry(placement, workspace, target).filter(|it| !it.text("/reason").is_empty());
    let unscheduled = placement.condition(SCHEDULED).filter(|it| it["status"] == "False");
    match unscheduled.or(on_target) {
        Some(it) => format!("{}: {}", it.text("/reason"), it.text("/message")),
        None => "the controller has not moved it yet".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_binding_speaks_for_a_placement_that_cannot_be_read_and_for_its_volumes() {
        let pinned = Bound { is_withdrawn: false, mobility: Mobility::Pinned };
        let with = |spec: Value, bound| mobility(Some(&json!({"spec": spec})), bound);
        assert_eq!([mobility(None, pinned), with(json!({}), pinned)], [Mobility::Pinned; 2]);
        assert_eq!(with(json!({"movement": "Free"}), pinned), Mobility::Free);
        assert_eq!(mobility(None, Bound { is_withdrawn: true, ..pinned }), Mobility::Free);

        let add_on = |toleration: Value| {
            let spec = json!({"division": {"mode": "Everywhere"}, "tolerations": [toleration]});
            with(spec, Bound::default())
        };
        assert_eq!(add_on(json!({"operator": "Exists"})), Mobility::Tolerant);
        assert_eq!(add_on(json!({"operator": "Exists", "key": "gpu"})), Mobility::Everywhere);
        let brief = json!({"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5});
        assert_eq!(add_on(brief), Mobility::Everywhere);
    }

    #[test]
    fn the_reason_is_that_of_this_target_unless_there_is_nowhere_to_go() {
        let leaving = |workspace, reason| json!({"workspace": workspace, "clusterName": "a", "reason": reason, "message": "m"});
        let both = [leaving("root:other", "Cycle"), leaving("root", "WaitingForRoom")];
        let mut placement = json!({"status": {"decision": {"leaving": both}}});
        assert_eq!(why(&placement, &WorkspacePath::root(), "a"), "WaitingForRoom: m");
        placement["status"]["conditions"] = json!([{"type": SCHEDULED, "status": "False", "reason": "NoCandidates", "message": "n"}]);
        assert_eq!(why(&placement, &WorkspacePath::root(), "a"), "NoCandidates: n");
    }
}
