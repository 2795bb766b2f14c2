//! What `berth status` shows, as far as the user may read it.

use std::collections::BTreeSet;

use berth_hub::Hub;
use berth_placement_api::conditions::COMPLIANT;
use berth_placement_api::layout::{SYSTEM_NAMESPACE, record_name};
use berth_placement_api::names::SHARD_ANNOTATION;
use berth_placement_api::{PlacementKey, TargetAllocation, WorkloadPlacement, WorkspacePath};
use berth_report::{Kept, Overview, WorkspaceSummary};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::sight::Sight;
use crate::api::kinds::{DECISION, PLACEMENT, POLICY, QUOTA, TARGET};
use crate::api::{Api, Kind, side_by_side};
use crate::error::{if_allowed, or_unserved};
use crate::fleet::grant::{Grants, cluster_of};
use crate::install::enable::{bindings, wide_claims};
use crate::install::home::{has_exports, nearby_home};
use crate::json::Parts;
use crate::tree::{self, WorkspaceNode};
use crate::{Error, migrate, pages};

/// The targets, placements and policies of the kubeconfig's workspace and all below it.
///
/// In berth's own workspace it takes the whole tree. With no `namespace` it takes the placements of all, or if that is not allowed, of the context's.
/// What cannot be read is listed in the result.
///
/// # Errors
/// If nothing at all can be read.
pub async fn overview(hub: &Hub, namespace: Option<&str>) -> Result<Overview, Error> {
    let own = hub;
    let Sight { ref hub, mut tree, is_through_exports } =
        if hub.is_kcp() && has_exports(&Api::of(hub)).await.unwrap_or(false) {
            Sight::whole(hub, hub.workspace(), &tree::top(hub)).await
        } else {
            Sight::direct(hub, hub.workspace()).await
        };
    let mut reads = Vec::new();
    for WorkspaceNode { path, .. } in &tree.nodes {
        for kind in [TARGET, PLACEMENT, POLICY, QUOTA] {
            reads.push(async move { Ok((path, kind, read(hub, path, kind, namespace).await)) });
        }
    }
    let (mut overview, mut errors, mut is_blind) = (Overview::default(), Vec::new(), true);
    for (path, kind, found) in side_by_side(reads).await? {
        let objects = match found {
            Ok(objects) => objects,
            // That is no news to a tenant.
            Err(error) if error.is_forbidden() && matches!(kind, POLICY | QUOTA) => continue,
            // One line says it for the whole workspace.
            Err(error) if error.is_passing() && overview.silent.contains(path) => continue,
            Err(error) => {
                overview.unread.push(unread(&format!("the {}", kind.plural), hub, path, &error));
                overview.is_partial |= matches!(kind, TARGET | PLACEMENT);
                if kind == TARGET && error.is_passing() {
                    overview.silent.insert(path.clone());
                }
                errors.push(error);
                continue;
            }
        };
        is_blind = false;
        let unread = &mut overview.unread;
        match kind {
            TARGET => overview.targets.extend(typed(path, objects, unread)),
            PLACEMENT => overview.placements.extend(typed(path, objects, unread)),
            POLICY => overview.policies.extend(typed(path, objects, unread)),
            _ => overview.quotas.extend(typed(path, objects, unread)),
        }
    }
    if let (true, Some(error)) = (is_blind, errors.pop()) {
        return Err(error);
    }
    let (controller, claims) = tokio::join!(super::controller::warnings(hub), claim_warnings(hub));
    overview.warnings.extend(controller.into_iter().chain(claims));
    let providers = overview.targets.iter().map(|it| it.workspace.clone()).collect();
    warn_of_upgrade(hub, providers, &mut overview).await;
    super::shares::count(hub, &mut overview).await;
    super::reserved::count(hub, &mut overview).await;
    super::heartbeats::add(hub, &mut overview).await;
    add_orphaned(own, namespace, &mut overview).await;
    if hub.is_kcp() {
        for (path, error) in std::mem::take(&mut tree.failures) {
            if !overview.silent.contains(&path) {
                overview.unread.push(unread("the workspaces", hub, &path, &error));
            }
            overview.is_partial = true;
        }
        add_workspaces(hub, &tree.nodes, !is_through_exports, &mut overview).await?;
    }
    Ok(overview)
}

/// Adds the decisions whose placements went with their CRD or their API binding, if the user may read them.
async fn add_orphaned(hub: &Hub, namespace: Option<&str>, overview: &mut Overview) {
    let Ok(Some(home)) = nearby_home(hub).await else { return };
    let read = async { Api::at(hub, &home)?.list(DECISION, SYSTEM_NAMESPACE, "").await };
    let mut decisions = match if_allowed(read.await) {
        Ok(decisions) => decisions.unwrap_or_default(),
        Err(error) => return overview.unread.push(error.to_string()),
    };
    let key = |it: &Kept<WorkloadPlacement>| PlacementKey::of(&it.workspace, &it.object.metadata);
    let placed: BTreeSet<_> = overview.placements.iter().map(key).collect();
    decisions.retain(|it| {
        let of = &it["spec"]["placementRef"];
        let (within, name) = (of.text("/namespace"), of.text("/name"));
        let workspace = of.text("/workspace").parse().unwrap_or_else(|_| home.clone());
        it["spec"]["orphaned"] == true
            && (*hub.workspace() == home || workspace.is_under(hub.workspace()))
            && namespace.is_none_or(|it| it == within)
            && !placed.contains(&PlacementKey::new(&workspace, within, name))
    });
    overview.orphaned = typed(&home, decisions, &mut overview.unread);
}

/// Adds the policies of the workspace and of those above it, as far as the user may read them.
async fn add_policies(hub: &Hub, overview: &mut Overview) {
    for path in tree::lineage(hub.workspace()) {
        match if_allowed(read(hub, &path, POLICY, None).await) {
            Ok(found) => overview.policies.extend(typed(
                &path,
                found.unwrap_or_default(),
                &mut overview.unread,
            )),
            Err(error) => overview.unread.push(error.to_string()),
        }
    }
}

async fn warn_of_upgrade(hub: &Hub, providers: BTreeSet<WorkspacePath>, overview: &mut Overview) {
    for workspace in &providers {
        overview.warnings.extend(migrate::advice(hub, workspace).await);
    }
}

async fn claim_warnings(hub: &Hub) -> Vec<String> {
    let api = Api::of(hub);
    let own = if hub.is_kcp() { bindings(&api).await.unwrap_or_default() } else { Vec::new() };
    own.iter().flat_map(|it| wide_claims(&api, it)).map(|it| format!("Warning: {it}.")).collect()
}

async fn read(
    hub: &Hub,
    path: &WorkspacePath,
    kind: Kind,
    namespace: Option<&str>,
) -> Result<Vec<Value>, Error> {
    let (api, namespace) = (Api::at(hub, path)?, namespace.filter(|_| kind.is_namespaced()));
    let found = match api.list(kind, namespace.unwrap_or_default(), "").await {
        Err(error) if error.is_forbidden() && kind.is_namespaced() && namespace.is_none() => {
            api.list(kind, &hub.config().default_namespace, "").await
        }
        other => other,
    };
    if hub.is_kcp() { or_unserved(found) } else { found }
}

fn unread(what: &str, hub: &Hub, path: &WorkspacePath, error: &Error) -> String {
    match (error.is_forbidden(), hub.is_kcp()) {
        (true, true) => format!("you may not list {what} in {path}"),
        (true, false) => format!("you may not list {what}"),
        (false, _) => error.to_string(),
    }
}

fn typed<K: DeserializeOwned>(
    workspace: &WorkspacePath,
    objects: Vec<Value>,
    unread: &mut Vec<String>,
) -> Vec<Kept<K>> {
    let read = |mut object: Value| {
        object.discard("/metadata", "managedFields");
        let (kind, name) = (object.text("/kind"), object.name());
        let read = K::deserialize(&object).or_else(|error| {
            unread.push(format!("the spec of the {kind} {name} is malformed: {error}"));
            K::deserialize(
                serde_json::json!({"metadata": object["metadata"], "status": object["status"]}),
            )
        });
        read.ok().map(|it| Kept::new(workspace.clone(), it))
    };
    objects.into_iter().filter_map(read).collect()
}

/// No export shows a workspace's grants.
async fn add_workspaces(
    hub: &Hub,
    nodes: &[WorkspaceNode],
    with_grants: bool,
    overview: &mut Overview,
) -> Result<(), Error> {
    let mut reads = Vec::new();
    for node in nodes {
        let has_targets =
            with_grants && overview.targets.iter().any(|it| it.workspace == node.path);
        reads.push(async move {
            let api = Api::at(hub, &node.path)?;
            Ok(if has_targets { Some(Grants::read(&api).await) } else { None })
        });
    }
    let all_grants = side_by_side(reads).await?;
    let own = cluster_of(hub, hub.workspace()).await.unwrap_or_default();
    let cluster = |node: &WorkspaceNode| node.cluster().map(str::to_owned).or_else(|| own.clone());
    for (node, grants) in nodes.iter().zip(all_grants) {
        let mut summary = WorkspaceSummary::default();
        (summary.path, summary.cluster) = (node.path.clone(), cluster(node));
        summary.shard =
            node.object.as_ref().and_then(|it| it.annotation(SHARD_ANNOTATION)).map(str::to_owned);
        match grants {
            Some(Ok(grants)) => {
                let path_of = |tenant: &str| {
                    let known = nodes.iter().find(|it| cluster(it).as_deref() == Some(tenant));
                    known.map(|it| it.path.to_string())
                };
                summary.grants = Some(grants.describe(path_of));
            }
            Some(Err(error)) => overview.unread.push(unread("the grants", hub, &node.path, &error)),
            None => {}
        }
        overview.workspaces.push(summary);
    }
    Ok(())
}

/// One placement of the kubeconfig's workspace, with those of its allocated shares that the user may read.
///
/// With no `namespace` it is looked for in the context's, and then in all.
///
/// # Errors
/// If there are several such placements, or none and no orphaned decision of one.
pub async fn placement_overview(
    hub: &Hub,
    namespace: Option<&str>,
    name: &str,
) -> Result<Overview, Error> {
    let error = match existing_placement(hub, namespace, name).await {
        Err(error) if !error.is_passing() && !error.is_forbidden() => error,
        other => return other,
    };
    let mut overview = Overview::default();
    add_orphaned(hub, namespace, &mut overview).await;
    overview
        .orphaned
        .retain(|it| it.object.spec.placement_ref.as_ref().is_some_and(|it| it.name == name));
    if overview.orphaned.is_empty() { Err(error) } else { Ok(overview) }
}

async fn existing_placement(
    hub: &Hub,
    namespace: Option<&str>,
    name: &str,
) -> Result<Overview, Error> {
    let (api, mut overview) = (Api::of(hub), Overview::default());
    let first = namespace.unwrap_or(&hub.config().default_namespace);
    let found = match api.require(PLACEMENT, first, name).await {
        Err(error) if namespace.is_none() && !error.is_passing() => {
            let mut all = if_allowed(api.list(PLACEMENT, "", "").await)?.unwrap_or_default();
            all.retain(|it| it.name() == name);
            if let [one, other, ..] = &all[..] {
                let [one, other] = [one.namespace(), other.namespace()];
                return Err(Error::Declined(format!(
                    "both {one} and {other} have a {name}: choose with -n"
                )));
            }
            all.pop().ok_or(error)?
        }
        other => other?,
    };
    let share = record_name(&PlacementKey::new(hub.workspace(), found.namespace(), name));
    let mut reads = Vec::new();
    for entry in ["clusters", "leaving"]
        .iter()
        .filter_map(|it| found["status"]["decision"][it].as_array())
        .flatten()
    {
        let workspace: WorkspacePath = entry.text("/workspace").parse().unwrap_or_default();
        reads.push(async move {
            let target = entry.text("/clusterName");
            let read = async { pages::read(&Api::at(hub, &workspace)?, target).await };
            Ok((if_allowed(read.await), workspace))
        });
    }
    let (pages, controller) = tokio::join!(side_by_side(reads), super::controller::warnings(hub));
    for (read, workspace) in pages? {
        match read {
            Ok(pages) => {
                let own = pages.into_iter().flatten().filter_map(|it| narrowed(it, &share));
                overview.allocations.extend(own.map(|it| Kept::new(workspace.clone(), it)));
            }
            Err(error) => {
                overview.unread.push(error.to_string());
                overview.silent.extend(error.is_passing().then_some(workspace));
            }
        }
    }
    overview.warnings.extend(controller);
    let shares = found.items("/status/decision/clusters").iter();
    let providers = shares.map(|it| it.text("/workspace").parse().unwrap_or_default()).collect();
    warn_of_upgrade(hub, providers, &mut overview).await;
    // A braked policy concerns only a placement that keeps a share which some rule rejects.
    if found.condition(COMPLIANT).is_some_and(|it| it["status"] == "False") {
        add_policies(hub, &mut overview).await;
    }
    overview.placements = typed(hub.workspace(), vec![found], &mut overview.unread);
    super::heartbeats::add(hub, &mut overview).await;
    Ok(overview)
}

/// A page with nothing in it but this share, if it lists that.
fn narrowed(mut page: TargetAllocation, share: &str) -> Option<TargetAllocation> {
    page.spec.shares.retain(|it| it.name == share);
    page.status.shares.retain(|it| it.name == share);
    (page.status.ready, page.metadata.managed_fields) = (String::new(), None);
    (!page.spec.shares.is_empty()).then_some(page)
}
