//! The life of a Workspace.

use http::Method;
use kube::core::SelectorExt;
use serde_json::{Value, json};

use super::provision::Birth;
use super::{Step, condition, tenancy};
use crate::Shard;
use crate::json::Lenient;
use crate::kinds::{
    BINDINGS, LOGICAL_CLUSTERS, NAMESPACES, OWNER_ANNOTATION, PATH_ANNOTATION, PHASE_LABEL,
    SHARD_ANNOTATION, WORKSPACE_TYPES,
};
use crate::state::State;
use crate::store::{Cluster, Stored, World, selector};

const FINALIZER: &str = "core.kcp.io/logicalcluster";

pub(super) fn steps(
    state: &State,
    world: &World,
    parent: &Cluster,
    workspace: &Stored,
) -> Vec<Step> {
    let cluster =
        world.clusters.values().find(|cluster| workspace.metadata()["uid"] == cluster.owner);
    let step = match cluster {
        Some(cluster) if cluster.server.is_none() => None,
        Some(cluster) if workspace.is_deleting() => return empty(workspace, cluster),
        Some(cluster) if tenancy::is_pending(cluster) => None,
        Some(cluster) => match initialize(world, parent, workspace, cluster) {
            Some(steps) => return steps,
            None => announce(state, workspace, cluster),
        },
        None if workspace.is_deleting() => Step::finalizer(workspace, FINALIZER, false),
        None if workspace.spec()["cluster"].is_string()
            || workspace.spec()["mount"].is_object() =>
        {
            None
        }
        None => Step::finalizer(workspace, FINALIZER, true)
            .or_else(|| Step::status(workspace, &json!({"phase": "Scheduling"})))
            .or_else(|| schedule(parent, workspace)),
    };
    step.into_iter().collect()
}

fn schedule(parent: &Cluster, workspace: &Stored) -> Option<Step> {
    let wanted = selector::from_json(&workspace.spec()["location"]["selector"]).unwrap_or_default();
    let fits =
        |shard: &Shard| wanted.matches(&[("name".to_owned(), shard.name().to_owned())].into());
    let creator: Value =
        serde_json::from_str(workspace.metadata()["annotations"][OWNER_ANNOTATION].text())
            .unwrap_or_default();
    Some(Step::Start(Birth {
        name: (0..16).map(|_| fastrand::digit(36)).collect(),
        path: format!("{}:{}", parent.path, workspace.key.name),
        shard: fastrand::choice(Shard::ALL.into_iter().filter(fits).collect::<Vec<_>>())?,
        owner: json!({
            "apiVersion": workspace.object["apiVersion"], "resource": "workspaces", "name": workspace.key.name,
            "cluster": parent.name, "uid": workspace.metadata()["uid"],
        }),
        creator: creator["username"].as_str().map(str::to_owned),
    }))
}

/// While a new workspace lacks a default binding of its type, or one is not bound, the steps that make them.
fn initialize(
    world: &World,
    parent: &Cluster,
    workspace: &Stored,
    cluster: &Cluster,
) -> Option<Vec<Step>> {
    if workspace.status()["phase"] == "Ready" {
        return None;
    }
    let named = &workspace.spec()["type"];
    let home = named["path"].as_str().map_or(Some(parent), |path| world.find(path))?;
    let defaults = &home.get(WORKSPACE_TYPES, named["name"].text())?.spec()["defaultAPIBindings"];
    let (mut steps, mut is_bound) = (Vec::new(), true);
    for default in defaults.items() {
        let reference = json!({"path": default["path"], "name": default["export"]});
        let export = world.export(home, &reference);
        let binding = export.and_then(|it| cluster.binding(it));
        is_bound &= binding.is_some_and(|it| it.status()["phase"] == "Bound");
        let name = format!("{}-default", default["export"].text());
        let Some(export) = export.filter(|_| cluster.get(BINDINGS, &name).is_none()) else {
            continue;
        };
        let accepted = export.spec()["permissionClaims"].items().iter().map(|claim| {
            let selector = claim.get("defaultSelector").cloned();
            json!({
                "group": claim["group"], "resource": claim["resource"], "verbs": claim["verbs"],
                "identityHash": claim["identityHash"], "state": "Accepted",
                "selector": selector.unwrap_or_else(|| json!({"matchAll": true})),
            })
        });
        steps.push(Step::Write {
            cluster: cluster.name.clone(),
            method: Method::POST,
            path: "/apis/apis.kcp.io/v1alpha2/apibindings".into(),
            body: json!({
                "apiVersion": "apis.kcp.io/v1alpha2", "kind": "APIBinding",
                "metadata": {"name": name, "annotations": {PATH_ANNOTATION: cluster.path}},
                "spec": {"reference": {"export": reference}, "permissionClaims": accepted.collect::<Value>()},
            }),
        });
    }
    (!is_bound).then_some(steps)
}

fn announce(state: &State, workspace: &Stored, cluster: &Cluster) -> Option<Step> {
    let scheduled = json!({
        "metadata": {"labels": {PHASE_LABEL: "Ready"}, "annotations": {SHARD_ANNOTATION: cluster.shard.name()}},
        "spec": {"cluster": cluster.name, "URL": format!("{}/clusters/{}", state.front_url, cluster.path)},
    });
    let conditions =
        ["WorkspaceScheduled", "WorkspaceInitialized"].map(|name| condition(workspace, name, None));
    Step::patch(workspace, "", scheduled)
        .or_else(|| Step::status(workspace, &json!({"phase": "Ready", "conditions": conditions})))
}

/// Deletes all that a workspace holds at once, and stops it when the last finalizer has let go.
fn empty(workspace: &Stored, cluster: &Cluster) -> Vec<Step> {
    let deleting = json!({"phase": "Deleting"});
    let marked = [Some(workspace), cluster.get(LOGICAL_CLUSTERS, "cluster")].into_iter().flatten();
    let marks: Vec<Step> = marked.filter_map(|object| Step::status(object, &deleting)).collect();
    if !marks.is_empty() {
        cluster.closing.cancel();
        return marks;
    }
    let contents: Vec<&Stored> = cluster
        .objects
        .values()
        .map(|stored| &**stored)
        .filter(|stored| is_content(stored))
        .collect();
    if contents.is_empty() {
        return vec![Step::Stop { cluster: cluster.name.clone() }];
    }
    contents.into_iter().filter_map(Step::delete).collect()
}

/// Whether an object is the users', and not one that the API server or the stand-in keeps there.
fn is_content(stored: &Stored) -> bool {
    let labels = &stored.metadata()["labels"];
    let kept = match stored.key.kind() {
        LOGICAL_CLUSTERS => true,
        NAMESPACES => stored.key.name == "default" || stored.key.name.starts_with("kube-"),
        kind => !crate::kinds::has_resource(kind) || stored.key.namespace == "kube-system",
    };
    !kept && !stored.is_system() && labels["kubernetes.io/bootstrapping"].is_null()
}
