//! The published copies that list a target. Other tools deploy to a cluster for as long as one does.

use std::collections::{BTreeMap, BTreeSet};

use berth_hub::Hub;
use berth_placement_api::WorkspacePath;
use berth_placement_api::names::{COPY_OWNER_ANNOTATION, ORPHANED_COPY_ANNOTATION};
use serde_json::Value;

use crate::Error;
use crate::api::kinds::{PLACEMENT, PUBLISHED, SIG_DECISION, TARGET};
use crate::api::{Api, side_by_side};
use crate::error::if_allowed;
use crate::json::Parts;
use crate::state::{Address, list};
use crate::tree;

/// Where to look for the copies that list one target.
pub(super) struct Copies {
    target: Value,
    /// A target that is draining gets into no further copy, so the tree is searched only once.
    workspaces: BTreeSet<WorkspacePath>,
}

impl Copies {
    /// Finds the workspaces that have such a copy, among those that the user may read.
    pub(super) async fn of(hub: &Hub, target: &str) -> Result<Self, Error> {
        let (target, here) = (Api::of(hub).require(TARGET, "", target).await?, hub.workspace());
        let all = tree::walk(hub, &tree::top(hub)).await.nodes.into_iter().map(|it| it.path);
        let mut copies = Self { target, workspaces: all.filter(|it| it != here).collect() };
        let others = copies.listing(hub).await?.into_keys().map(|it| it.workspace);
        copies.workspaces = others.chain([here.clone()]).collect();
        Ok(copies)
    }

    /// Each placement that has a copy which lists the target now, with that copy in words.
    pub(super) async fn listing(&self, hub: &Hub) -> Result<BTreeMap<Address, String>, Error> {
        let mut reads = Vec::new();
        for workspace in &self.workspaces {
            for kind in [PUBLISHED, SIG_DECISION] {
                reads.push(async move {
                    let found = if_allowed(list(&Api::at(hub, workspace)?, kind, "").await)?;
                    Ok((workspace, kind, found.unwrap_or_default()))
                });
            }
        }
        let mut listing = BTreeMap::new();
        for (workspace, kind, copies) in side_by_side(reads).await? {
            for copy in copies.iter().filter(|it| lists(it, hub.workspace(), &self.target)) {
                let owner =
                    copy.annotation(COPY_OWNER_ANNOTATION).and_then(|it| it.split_once('/'));
                let Some((namespace, name)) = owner else { continue };
                let [namespace, name] = [namespace, name].map(str::to_owned);
                let placement =
                    Address { workspace: workspace.clone(), kind: PLACEMENT, namespace, name };
                listing.insert(
                    placement,
                    format!("{} {}/{}", kind.name, copy.namespace(), copy.name()),
                );
            }
        }
        Ok(listing)
    }
}

/// A copy that its placement has left behind is no longer berth's, and never changes.
fn lists(copy: &Value, workspace: &WorkspacePath, target: &Value) -> bool {
    let by_name = serde_json::json!({"name": target.name()});
    let profile = target.pointer("/spec/clusterProfile").unwrap_or(&by_name);
    let in_argo =
        |it: &Value| it["clusterName"] == target.name() && it["workspace"] == workspace.as_str();
    copy.annotation(ORPHANED_COPY_ANNOTATION).is_none()
        && (copy.items("/status/decisions").iter().any(in_argo)
            || copy.items("/decisions").iter().any(|it| it["clusterProfileRef"] == *profile))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_slice_lists_a_target_by_its_profile_or_else_by_its_name() {
        let profile = json!({"namespace": "fleet", "name": "bee"});
        let slice = |reference: &Value| json!({"decisions": [{"clusterProfileRef": reference}]});
        let (root, mut target) = (WorkspacePath::root(), json!({"metadata": {"name": "b"}}));
        let slices = [slice(&json!({"name": "b"})), slice(&profile)];
        assert_eq!(slices.each_ref().map(|it| lists(it, &root, &target)), [true, false]);
        target["spec"]["clusterProfile"] = profile;
        assert_eq!(slices.each_ref().map(|it| lists(it, &root, &target)), [false, true]);
    }
}
