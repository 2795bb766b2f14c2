//! The placements that still hold something on a target, and why.

use std::collections::{BTreeMap, BTreeSet};

use berth_hub::Hub;
use berth_placement_api::conditions::SCHEDULED;
use berth_placement_api::layout::target_namespace;
use berth_placement_api::{DivisionMode, Movement, WorkloadPlacementSpec, WorkspacePath};
use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::api::Api;
use crate::api::kinds::{BINDING, PLACEMENT, SECRET, TARGET, WORKLOAD};
use crate::error::if_allowed;
use crate::json::Parts;
use crate::state::{Address, State, list};

/// How a placement takes a drain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Nature {
    Movable,
    Everywhere,
    Pinned,
}

pub(super) struct Holder {
    /// As in `shop/web`, with the workspace before it if that is another.
    pub(super) name: String,
    pub(super) nature: Nature,
    /// Its spec, if the user may read it.
    pub(super) spec: Option<WorkloadPlacementSpec>,
    /// Why it is still there.
    pub(super) why: String,
}

/// Looks at one target again and again.
pub(super) struct Lookout<'a> {
    hub: &'a Hub,
    target: &'a str,
    /// Whether each placement, by uid and generation, has data.
    pinned: BTreeMap<(String, Option<i64>), bool>,
}

impl<'a> Lookout<'a> {
    pub(super) fn new(hub: &'a Hub, target: &'a str) -> Self {
        Self { hub, target, pinned: BTreeMap::new() }
    }

    pub(super) async fn look(&mut self) -> Result<Vec<Holder>, Error> {
        let (api, here) = (Api::of(self.hub), self.hub.workspace());
        let is_ready = api.require(TARGET, "", self.target).await?["status"]["phase"] == "Ready";
        let mut withdrawn = BTreeMap::new();
        for binding in api.list(BINDING, &target_namespace(self.target), "").await? {
            let of = &binding["spec"]["placementRef"];
            let address = Address {
                workspace: of.text("/workspace").parse().unwrap_or_default(),
                kind: PLACEMENT,
                namespace: of.text("/namespace").to_owned(),
                name: of.text("/name").to_owned(),
            };
            *withdrawn.entry(address).or_default() |= binding["spec"]["withdrawn"] == true;
        }
        let placements = self.placements(withdrawn.keys()).await?;
        // A placement that only decides has no binding.
        let listed = placements.0.iter().filter(|(_, it)| entry(it, here, self.target).is_some());
        let addresses: BTreeSet<_> = withdrawn.keys().chain(listed.map(|(it, _)| it)).collect();

        let mut holders = Vec::new();
        for address in addresses {
            let (placement, is_withdrawn) =
                (placements.0.get(address), withdrawn.get(address) == Some(&true));
            // A syncer that is away removes these when it returns.
            if is_withdrawn && !is_ready {
                continue;
            }
            let spec =
                placement.and_then(|it| WorkloadPlacementSpec::deserialize(&it["spec"]).ok());
            let nature = match placement.zip(spec.as_ref()).filter(|_| !is_withdrawn) {
                Some((placement, _)) if placement.is_being_deleted() => Nature::Movable,
                Some((placement, spec)) => self.nature(address, placement, spec).await?,
                None => Nature::Movable,
            };
            let why = match placement {
                _ if is_withdrawn => "its pods are stopping".to_owned(),
                Some(placement) => why(placement, here, self.target),
                None => "its status is not yours to read".to_owned(),
            };
            let Address { workspace, namespace, name, .. } = address;
            let prefix = if workspace == here { String::new() } else { format!("{workspace}/") };
            holders.push(Holder { name: format!("{prefix}{namespace}/{name}"), nature, spec, why });
        }
        Ok(holders)
    }

    /// The placements of this workspace and of those that have bindings here, as far as allowed.
    async fn placements(&self, bound: impl Iterator<Item = &Address>) -> Result<State, Error> {
        let workspaces: BTreeSet<_> = bound.map(|it| &it.workspace).collect();
        let mut state = State::default();
        for workspace in workspaces.union(&BTreeSet::from([self.hub.workspace()])) {
            let found = if_allowed(list(&Api::at(self.hub, workspace)?, PLACEMENT, "").await)?;
            state.add(workspace, PLACEMENT, found.unwrap_or_default());
        }
        Ok(state)
    }

    async fn nature(
        &mut self,
        address: &Address,
        placement: &Value,
        spec: &WorkloadPlacementSpec,
    ) -> Result<Nature, Error> {
        let key = (placement.uid().to_owned(), placement["metadata"]["generation"].as_i64());
        let is_pinned = match (spec.movement, self.pinned.get(&key)) {
            (Some(movement), _) => movement == Movement::Pinned,
            (None, Some(&known)) => known,
            (None, None) => {
                let has_data =
                    !spec.division.mode.divides() && has_data(self.hub, address, spec).await?;
                *self.pinned.entry(key).or_insert(has_data)
            }
        };
        Ok(match spec.division.mode {
            _ if is_pinned => Nature::Pinned,
            DivisionMode::Everywhere => Nature::Everywhere,
            _ => Nature::Movable,
        })
    }
}

/// Whether a placement is pinned by its volumes, as far as the user can see.
async fn has_data(
    hub: &Hub,
    address: &Address,
    spec: &WorkloadPlacementSpec,
) -> Result<bool, Error> {
    let Address { workspace, namespace, .. } = address;
    let (api, mut state) = (Api::at(hub, workspace)?, State::default());
    for kind in [WORKLOAD, SECRET] {
        state.add(
            workspace,
            kind,
            if_allowed(list(&api, kind, namespace).await)?.unwrap_or_default(),
        );
    }
    let catalog = state.catalogs().remove(workspace).unwrap_or_default();
    Ok(catalog.resolve(namespace, spec).is_ok_and(|it| it.pinned))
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
    fn the_reason_is_that_of_this_target_unless_there_is_nowhere_to_go() {
        let leaving = |workspace, reason| json!({"workspace": workspace, "clusterName": "a", "reason": reason, "message": "m"});
        let both = [leaving("root:other", "Cycle"), leaving("root", "WaitingForRoom")];
        let mut placement = json!({"status": {"decision": {"leaving": both}}});
        assert_eq!(why(&placement, &WorkspacePath::root(), "a"), "WaitingForRoom: m");
        placement["status"]["conditions"] = json!([{"type": SCHEDULED, "status": "False", "reason": "NoCandidates", "message": "n"}]);
        assert_eq!(why(&placement, &WorkspacePath::root(), "a"), "NoCandidates: n");
    }
}
