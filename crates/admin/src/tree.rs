//! The workspaces of kcp, found by walking down from the top.

use berth_hub::Hub;
use berth_placement_api::WorkspacePath;
use berth_placement_api::names::SHARD_ANNOTATION;
use futures::{StreamExt, stream};
use serde_json::Value;

use crate::Error;
use crate::api::kinds::WORKSPACE;
use crate::api::{AT_ONCE, Api};
use crate::error::or_unserved;
use crate::json::Parts;

#[derive(Clone)]
pub(crate) struct WorkspaceNode {
    pub(crate) path: WorkspacePath,
    /// Its Workspace, as its parent has it. The top has none.
    pub(crate) object: Option<Value>,
}

impl WorkspaceNode {
    /// Its logical cluster, if that is known.
    pub(crate) fn cluster(&self) -> Option<&str> {
        match &self.object {
            Some(object) => Some(object.text("/spec/cluster")),
            None => Some(self.path.as_str()).filter(|path| !path.contains(':')),
        }
    }
}

#[derive(Default)]
pub(crate) struct Tree {
    /// By path.
    pub(crate) nodes: Vec<WorkspaceNode>,
    /// The workspaces whose children could not be listed.
    pub(crate) failures: Vec<(WorkspacePath, Error)>,
}

/// A workspace and its ancestors, from the top down.
pub(crate) fn lineage(workspace: &WorkspacePath) -> impl Iterator<Item = WorkspacePath> {
    workspace.lineage().filter_map(|path| path.parse().ok())
}

/// The topmost ancestor of the kubeconfig's workspace.
pub(crate) fn top(hub: &Hub) -> WorkspacePath {
    lineage(hub.workspace()).next().unwrap_or_default()
}

/// `start` and all below it. A plain hub is one workspace.
pub(crate) async fn walk(hub: &Hub, start: &WorkspacePath) -> Tree {
    let mut tree = Tree::default();
    let mut level = vec![WorkspaceNode { path: start.clone(), object: None }];
    while hub.is_kcp() && !level.is_empty() {
        let paths: Vec<_> = level.iter().map(|node| node.path.clone()).collect();
        tree.nodes.append(&mut level);
        let lists = paths.into_iter().map(|path| async { (children(hub, &path).await, path) });
        let mut lists = stream::iter(lists).buffered(AT_ONCE);
        while let Some((found, path)) = lists.next().await {
            match found {
                Ok(children) => level.extend(children),
                Err(error) => tree.failures.push((path, error)),
            }
        }
    }
    tree.nodes.append(&mut level);
    tree.nodes.sort_by(|a, b| a.path.as_str().split(':').cmp(b.path.as_str().split(':')));
    tree
}

async fn children(hub: &Hub, parent: &WorkspacePath) -> Result<Vec<WorkspaceNode>, Error> {
    let all = or_unserved(Api::at(hub, parent)?.list(WORKSPACE, "", "").await)?;
    // A mount, and a workspace that is still being made, hold nothing of berth's.
    let is_real = |it: &Value| {
        !it.text("/spec/cluster").is_empty()
            && it["spec"]["mount"].is_null()
            && !matches!(it.text("/status/phase"), "Scheduling" | "Initializing")
    };
    let node = |it: Value| {
        let path = parent.child(it.name()).ok()?;
        it.annotation(SHARD_ANNOTATION).into_iter().for_each(|shard| hub.note_shard(&path, shard));
        Some(WorkspaceNode { path, object: Some(it) })
    };
    Ok(all.into_iter().filter(is_real).filter_map(node).collect())
}
