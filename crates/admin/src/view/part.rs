//! What a snapshot cannot read. Left out, it would count as deleted, and a plan would give its room away.

use std::collections::{BTreeMap, BTreeSet};

use berth_hub::Hub;
use berth_placement_api::layout::{SYSTEM_NAMESPACE, record_name};
use berth_placement_api::{PlacementRef, WorkspacePath};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::kinds::{DECISION, PLACEMENT, TARGET};
use crate::api::{Api, Kind};
use crate::json::Parts;
use crate::state::State;
use crate::{Error, pages};

/// A target or a placement that cannot be planned. With a uid and no readable spec, a plan keeps its shares.
pub(super) fn frozen(kind: Kind, object: &Value, why: &str) -> Value {
    let mut fields = json!({"spec": why});
    for field in ["uid", "creationTimestamp", "labels"] {
        if let Some(value) = object["metadata"].get(field) {
            fields["metadata"][field] = value.clone();
        }
    }
    kind.object(object.namespace(), object.name(), fields)
}

pub(super) fn is_frozen(object: &Value) -> bool {
    object["spec"].is_string()
}

/// For a user who may not read the decisions: what the statuses of their placements and the pages of their targets tell.
pub(super) async fn add_decisions(
    hub: &Hub,
    home: &WorkspacePath,
    state: &mut State,
) -> Result<(), Error> {
    let mut all = BTreeMap::<_, (PlacementRef, BTreeMap<_, _>)>::new();
    let mut add = |placement: PlacementRef, share: Value| {
        let target = [share.text("/workspace"), share.text("/clusterName")].map(str::to_owned);
        let name = record_name(&placement.key());
        all.entry(name).or_insert((placement, BTreeMap::new())).1.insert(target, share);
    };
    for (address, placement) in state.of_kind(PLACEMENT) {
        let mut of = PlacementRef::default();
        (of.workspace, of.uid) = (address.workspace.clone(), Some(placement.uid().to_owned()));
        (of.namespace, of.name) = (address.namespace.clone(), address.name.clone());
        for it in placement.items("/status/decision/clusters") {
            let fields = ["workspace", "clusterName", "replicas"];
            add(of.clone(), fields.into_iter().map(|field| (field, it[field].clone())).collect());
        }
    }
    for (target, _) in state.of_kind(TARGET) {
        let shares = pages::shares(&Api::at(hub, &target.workspace)?, &target.name).await?;
        for it in shares.into_iter().filter(|it| !it.is_ending()) {
            let share = json!({
                "workspace": target.workspace, "clusterName": target.name, "replicas": it.replicas,
                "resources": it.resources.to_list(), "revision": it.revision,
            });
            add(it.placement_ref, share);
        }
    }
    let decisions = all.into_iter().map(|(name, (of, shares))| {
        let spec = json!({"placementRef": of, "clusters": shares.into_values().collect::<Value>()});
        DECISION.object(SYSTEM_NAMESPACE, &name, json!({"spec": spec}))
    });
    state.add(home, DECISION, decisions.collect());
    Ok(())
}

/// Freezes what the decisions name outside the workspaces that are known, and returns the workspaces of that.
pub(super) fn freeze_the_rest(
    state: &mut State,
    is_known: impl Fn(&WorkspacePath) -> bool,
) -> BTreeSet<WorkspacePath> {
    let mut unseen = Vec::new();
    let mut note = |workspace: WorkspacePath, kind: Kind, (namespace, name), uid: Option<&str>| {
        if !is_known(&workspace) {
            let object = kind.object(
                namespace,
                name,
                json!({"metadata": {"uid": uid.unwrap_or("unknown")}}),
            );
            unseen.push((
                frozen(kind, &object, &format!("unseen in {workspace}")),
                workspace,
                kind,
            ));
        }
    };
    for (_, decision) in state.of_kind(DECISION) {
        let spec = &decision["spec"];
        let workspace =
            |it: &Value| WorkspacePath::deserialize(&it["workspace"]).unwrap_or_default();
        let of = &spec["placementRef"];
        if of.is_object() && spec["orphaned"] != true {
            note(
                workspace(of),
                PLACEMENT,
                (of.text("/namespace"), of.text("/name")),
                of["uid"].as_str(),
            );
        }
        for it in spec.items("/clusters").iter().chain(spec.items("/leaving")) {
            note(workspace(it), TARGET, ("", it.text("/clusterName")), it["clusterUid"].as_str());
        }
    }
    let add = |(object, workspace, kind)| {
        state.add(&workspace, kind, vec![object]);
        workspace
    };
    unseen.into_iter().map(add).collect()
}
