//! The placements that still hold something on a target, and why.

use std::collections::{BTreeMap, BTreeSet};

use berth_hub::Hub;
use berth_placement_api::conditions::{HELD, PUBLISHED, READY, SCHEDULED};
use berth_placement_api::layout::SYSTEM_NAMESPACE;
use berth_placement_api::{Mobility, Movement, PlacementRef, WorkloadPlacementSpec, WorkspacePath};
use serde::Deserialize;
use serde_json::Value;

use super::copies::Copies;
use crate::api::Api;
use crate::api::kinds::{DECISION, PLACEMENT, TARGET};
use crate::error::if_allowed;
use crate::json::Parts;
use crate::state::{Address, State, list};
use crate::{Error, pages};

const CLUSTERS: &str = "/status/decision/clusters";
const LEAVING: &str = "/status/decision/leaving";

pub(super) struct Holder {
    /// As in `shop/web`, with the workspace before it if that is another.
    pub(super) name: String,
    pub(super) mobility: Mobility,
    /// Why it is still there.
    pub(super) why: String,
    pub(super) obstacle: Obstacle,
}

/// What keeps a placement on a target, by what the user can do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Obstacle {
    /// It is on its way, or its status says what it waits for.
    Move,
    /// Its replacement on this cluster is not ready.
    Replacement(String),
    /// A revision has failed or is unproven, so its replacement gets none.
    Revision,
    /// It waits for room that other moves hold, which wait for it in turn.
    Cycle,
    /// Its placement went with the CRD, and left the decision of this name.
    Orphaned(String),
    NowhereToGo,
    Suspended,
    /// Only its tenant can tell.
    Unreadable,
    /// It has left, and a published copy of its decision does not say so.
    Copy,
}

/// What a share's allocation says.
#[derive(Clone, Copy, Default)]
struct Allocated {
    is_withdrawn: bool,
    mobility: Mobility,
}

pub(super) async fn holders(
    hub: &Hub,
    target: &str,
    copies: &Copies,
) -> Result<Vec<Holder>, Error> {
    let (api, here) = (Api::of(hub), hub.workspace());
    let is_ready = api.require(TARGET, "", target).await?["status"]["phase"] == "Ready";
    let mut shares = BTreeMap::new();
    for share in pages::shares(&api, target).await? {
        let allocated = Allocated { is_withdrawn: share.is_ending(), mobility: share.mobility };
        shares.insert(address_of(share.placement_ref), allocated);
    }
    let mut copies = copies.listing(hub).await?;
    let placements = placements(hub, shares.keys().chain(copies.keys())).await?;
    // A placement that only decides has no allocation.
    for (address, _) in placements.0.iter().filter(|(_, it)| entry(it, here, target).is_some()) {
        shares.entry(address.clone()).or_default();
    }
    // A syncer that is away removes these when it returns.
    shares.retain(|_, allocated| is_ready || !allocated.is_withdrawn);
    copies.retain(|address, _| !shares.contains_key(address));
    shares.extend(copies.keys().map(|address| (address.clone(), Allocated::default())));

    let is_any_missing = shares.keys().any(|it| !placements.0.contains_key(it));
    let orphans = if is_any_missing { orphans(hub).await? } else { BTreeMap::new() };

    let holder = |(address, allocated): (Address, Allocated)| {
        let placement = placements.0.get(&address);
        let (obstacle, why) = match placement {
            _ if copies.contains_key(&address) => {
                (Obstacle::Copy, why_listed(&copies[&address], placement))
            }
            _ if allocated.is_withdrawn => (Obstacle::Move, "its pods are stopping".to_owned()),
            Some(placement) => why(placement, here, target),
            None => match orphans.get(&address) {
                Some(decision) => (
                    Obstacle::Orphaned(decision.clone()),
                    "its placement went with its CRD, or lost its successor".to_owned(),
                ),
                None => (
                    Obstacle::Unreadable,
                    "its placement is gone, or is not yours to read".to_owned(),
                ),
            },
        };
        let Address { workspace, namespace, name, .. } = address;
        let prefix = if workspace == *here { String::new() } else { format!("{workspace}/") };
        let name = format!("{prefix}{namespace}/{name}");
        Holder { name, mobility: mobility(placement, allocated), why, obstacle }
    };
    Ok(shares.into_iter().map(holder).collect())
}

fn address_of(PlacementRef { workspace, namespace, name, .. }: PlacementRef) -> Address {
    Address { workspace, kind: PLACEMENT, namespace, name }
}

/// The names of the decisions whose placements went with their CRD, as far as allowed. On kcp they are in another workspace.
async fn orphans(hub: &Hub) -> Result<BTreeMap<Address, String>, Error> {
    if hub.is_kcp() {
        return Ok(BTreeMap::new());
    }
    let decisions = if_allowed(list(&Api::of(hub), DECISION, SYSTEM_NAMESPACE).await)?;
    let orphaned = decisions.iter().flatten().filter(|it| it["spec"]["orphaned"] == true);
    let named = |it: &Value| {
        let of = PlacementRef::deserialize(&it["spec"]["placementRef"]).ok()?;
        Some((address_of(of), it.name().to_owned()))
    };
    Ok(orphaned.filter_map(named).collect())
}

/// The placements of this workspace and of those that have shares here, as far as allowed.
async fn placements(hub: &Hub, allocated: impl Iterator<Item = &Address>) -> Result<State, Error> {
    let workspaces: BTreeSet<_> =
        allocated.map(|it| &it.workspace).chain([hub.workspace()]).collect();
    let mut state = State::default();
    for workspace in workspaces {
        let found = if_allowed(list(&Api::at(hub, workspace)?, PLACEMENT, "").await)?;
        state.add(workspace, PLACEMENT, found.unwrap_or_default());
    }
    Ok(state)
}

/// A placement that the user may read goes before its allocation, which lags an edit.
fn mobility(placement: Option<&Value>, allocated: Allocated) -> Mobility {
    if allocated.is_withdrawn || placement.is_some_and(Parts::is_being_deleted) {
        return Mobility::Free;
    }
    let spec = placement.and_then(|it| WorkloadPlacementSpec::deserialize(&it["spec"]).ok());
    spec.map_or(allocated.mobility, |spec| {
        let has_data = allocated.mobility == Mobility::Pinned;
        Mobility::of(&spec, spec.movement.map_or(has_data, |it| it == Movement::Pinned))
    })
}

/// What a placement's status says of one target.
fn entry<'a>(placement: &'a Value, workspace: &WorkspacePath, target: &str) -> Option<&'a Value> {
    let mut entries = [LEAVING, CLUSTERS].into_iter().flat_map(|list| placement.items(list));
    entries.find(|it| is_about(it, workspace, target))
}

fn is_about(entry: &Value, workspace: &WorkspacePath, target: &str) -> bool {
    entry["clusterName"] == target && entry["workspace"] == workspace.as_str()
}

fn why(placement: &Value, workspace: &WorkspacePath, target: &str) -> (Obstacle, String) {
    let is_leaving = placement.items(LEAVING).iter().any(|it| is_about(it, workspace, target));
    let unscheduled = placement.condition(SCHEDULED).filter(|it| it["status"] == "False");
    if placement["spec"]["suspend"] == true && !placement.is_being_deleted() {
        return (Obstacle::Suspended, "it is suspended".to_owned());
    }
    if let Some(it) = unscheduled.filter(|_| !is_leaving) {
        return (Obstacle::NowhereToGo, format!("it has nowhere to go ({})", it.words()));
    }
    let Some(here) = entry(placement, workspace, target).filter(|_| is_leaving) else {
        return (Obstacle::Move, "the controller has not moved it yet".to_owned());
    };
    let reason = here.text("/reason");
    let words = match (replacement(placement), unscheduled) {
        _ if matches!(reason, "Stopping" | "Removing" | "Overlap") => here.words(),
        (Some(new), _) => {
            format!(
                "{reason}, and its replacement on {} is not Ready ({})",
                new.text("/clusterName"),
                new.words()
            )
        }
        (None, Some(it)) => format!("{reason}, and it is not fully scheduled ({})", it.words()),
        (None, None) => here.words(),
    };
    let obstacle = match replacement(placement) {
        _ if matches!(reason, "Stopping" | "Removing" | "Overlap") => Obstacle::Move,
        _ if reason == "Cycle" => Obstacle::Cycle,
        Some(new) if matches!(new.text("/reason"), "RevisionFailed" | "RevisionUnproven") => {
            Obstacle::Revision
        }
        Some(new) => Obstacle::Replacement(new.text("/clusterName").to_owned()),
        None => Obstacle::Move,
    };
    (obstacle, words)
}

fn why_listed(copy: &str, placement: Option<&Value>) -> String {
    let held = placement.and_then(|it| it.condition(HELD));
    let published =
        placement.and_then(|it| it.condition(PUBLISHED)).filter(|it| it["status"] != "True");
    let cause = held.or(published).map(|it| format!(" ({})", it.words())).unwrap_or_default();
    format!("its {copy} still lists the cluster{cause}")
}

/// The cluster that fares worst, of those that are to run a placement.
fn replacement(placement: &Value) -> Option<&Value> {
    let blamed = placement.condition(READY).map(|it| &it["reason"]);
    let lags = |it: &&Value| !matches!(it.text("/reason"), "" | "WaitingForReplacement");
    let lagging = placement.items(CLUSTERS).iter().filter(lags);
    lagging.min_by_key(|it| Some(&it["reason"]) != blamed)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_allocation_speaks_for_a_placement_that_cannot_be_read_and_for_its_volumes() {
        let pinned = Allocated { is_withdrawn: false, mobility: Mobility::Pinned };
        let with = |spec: Value, allocated| mobility(Some(&json!({"spec": spec})), allocated);
        assert_eq!([mobility(None, pinned), with(json!({}), pinned)], [Mobility::Pinned; 2]);
        assert_eq!(with(json!({"movement": "Free"}), pinned), Mobility::Free);
        assert_eq!(mobility(None, Allocated { is_withdrawn: true, ..pinned }), Mobility::Free);

        let add_on = |toleration: Value| {
            let spec = json!({"division": {"mode": "Everywhere"}, "tolerations": [toleration]});
            with(spec, Allocated::default())
        };
        assert_eq!(add_on(json!({"operator": "Exists"})), Mobility::Tolerant);
        assert_eq!(add_on(json!({"operator": "Exists", "key": "gpu"})), Mobility::Everywhere);
        let brief = json!({"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5});
        assert_eq!(add_on(brief), Mobility::Everywhere);
    }

    fn on(cluster: &str, reason: &str) -> Value {
        json!({"workspace": "root", "clusterName": cluster, "reason": reason, "message": "m"})
    }

    fn why_on_a(placement: &Value) -> (Obstacle, String) {
        why(placement, &WorkspacePath::root(), "a")
    }

    #[test]
    fn a_move_is_explained_by_this_target_and_by_the_worst_replacement() {
        let mut namesake = on("a", "Cycle");
        namesake["workspace"] = "root:other".into();
        let with = |reason| {
            why_on_a(&json!({"status": {
                "conditions": [{"type": READY, "status": "False", "reason": "ImagePullBackOff"}],
                "decision": {
                    "leaving": [namesake, on("a", reason)],
                    "clusters": [on("b", ""), on("c", "Starting"), on("d", "ImagePullBackOff")],
                },
            }}))
        };
        for reason in ["WaitingForReplacement", "TargetNotReady"] {
            let words =
                format!("{reason}, and its replacement on d is not Ready (ImagePullBackOff: m)");
            assert_eq!(with(reason), (Obstacle::Replacement("d".to_owned()), words));
        }
        assert_eq!(with("Cycle").0, Obstacle::Cycle);
        assert_eq!(with("Stopping").1, "Stopping: m");
    }

    #[test]
    fn a_failed_revision_is_an_obstacle_of_its_own() {
        let decision =
            json!({"leaving": [on("a", "Moving")], "clusters": [on("b", "RevisionFailed")]});
        assert_eq!(why_on_a(&json!({"status": {"decision": decision}})).0, Obstacle::Revision);
    }

    #[test]
    fn what_cannot_move_is_told_from_what_has_not_yet() {
        let mut placement = json!({"status": {"decision": {"clusters": [on("a", "")]}}});
        assert_eq!(why_on_a(&placement).0, Obstacle::Move);
        placement["status"]["conditions"] = json!([{"type": SCHEDULED, "status": "False", "reason": "NoCandidates", "message": "n"}]);
        let words = "it has nowhere to go (NoCandidates: n)".to_owned();
        assert_eq!(why_on_a(&placement), (Obstacle::NowhereToGo, words));
        placement["spec"]["suspend"] = true.into();
        assert_eq!(why_on_a(&placement).0, Obstacle::Suspended);
    }
}
