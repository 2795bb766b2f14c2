//! All that the controller decides from, at about one moment.

use std::collections::BTreeSet;

use berth_hub::Hub;
use berth_placement_api::WorkspacePath;
use berth_placement_api::layout::SYSTEM_NAMESPACE;
use berth_placement_api::names::{
    ALLOW_ANNOTATION, HOME_ANNOTATION, REQUIRES_TRUST_ANNOTATION, SHARD_ANNOTATION,
};
use serde_json::{Value, json};

use crate::api::kinds::{
    DECISION, PLACEMENT, POLICY, PRIORITY_CLASS, QUOTA, SECRET, TARGET, WORKLOAD, WORKSPACE,
};
use crate::api::{Api, Kind, side_by_side};
use crate::fleet::grant::Grants;
use crate::install::home::{find_home, no_home};
use crate::json::Parts;
use crate::state::{State, selector};
use crate::tree::{self, Node};
use crate::{Error, Note, Notes};

/// Which part of kcp to take. A plain hub needs neither.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SnapshotOptions {
    /// berth's own workspace. The default is to look for it.
    pub home: Option<WorkspacePath>,
    /// The workspace from which the controller walks down. The default is the top.
    pub root: Option<WorkspacePath>,
}

/// The state of a hub, without the data of any Secret.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub(super) state: State,
    pub(super) workspace: WorkspacePath,
    home: WorkspacePath,
}

impl Snapshot {
    /// Reads every workspace.
    ///
    /// # Errors
    /// If any list fails: with a gap, a plan would free room that is taken.
    pub async fn take(
        hub: &Hub,
        options: &SnapshotOptions,
        notes: Notes<'_>,
    ) -> Result<Self, Error> {
        let home = match &options.home {
            Some(home) => home.clone(),
            None => find_home(hub).await?.ok_or_else(no_home)?,
        };
        let (api, mut state) = (Api::at(hub, &home)?, State::default());
        let decisions = api.list(DECISION, SYSTEM_NAMESPACE, "").await;
        state.add(&home, DECISION, decisions.map_err(|error| not_for_tenants(error, hub, &home))?);
        state.add(&home, PRIORITY_CLASS, api.list(PRIORITY_CLASS, "", "").await?);

        let root = options.root.clone().unwrap_or_else(|| tree::top(hub));
        let tree = tree::walk(hub, &root).await;
        Error::of_all(tree.failures.into_iter().map(|(_, error)| error).collect())?;
        read_contents(hub, &tree.nodes, &mut state, notes).await?;

        let providers: BTreeSet<_> =
            state.of_kind(TARGET).map(|(it, _)| it.workspace.clone()).collect();
        let mut reads = Vec::new();
        for node in tree.nodes.iter().filter(|_| hub.is_kcp()) {
            let has_targets = providers.contains(&node.path);
            reads.push(async move {
                let api = Api::at(hub, &node.path)?;
                Ok((node, if has_targets { Grants::read(&api).await? } else { Grants::default() }))
            });
        }
        for (node, grants) in side_by_side(reads).await? {
            match workspace(node, &grants, &tree.nodes) {
                Some((parent, object)) => state.add(&parent, WORKSPACE, vec![object]),
                None if providers.contains(&node.path) && !grants.are_for_everybody() => {
                    notes(Note::Warning(format!(
                        "files cannot say who may use the targets of {}, so a plan lets everybody",
                        node.path
                    )));
                }
                None => {}
            }
        }
        settle(&mut state, &home);
        Ok(Self { state, workspace: hub.workspace().clone(), home })
    }

    /// The objects as `berth plan` reads them, by workspace, kind, namespace and name.
    pub fn objects(&self) -> impl Iterator<Item = Value> {
        self.state.documents()
    }

    /// berth's own workspace.
    pub fn home(&self) -> &WorkspacePath {
        &self.home
    }
}

fn not_for_tenants(error: Error, hub: &Hub, home: &WorkspacePath) -> Error {
    let Error::Refused { action, code: 403, message } = error else { return error };
    let place = if hub.is_kcp() {
        format!("berth's own workspace, {home}")
    } else {
        format!("berth's own namespace, {SYSTEM_NAMESPACE}")
    };
    let message = format!(
        "{message}. `snapshot` and `--live` need read access to {place}; a tenant uses `berth status`"
    );
    Error::Refused { action, code: 403, message }
}

/// Reads the workspaces that the controller discovers, and freezes what the others hold.
async fn read_contents(
    hub: &Hub,
    tree: &[Node],
    state: &mut State,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let mut reads = Vec::new();
    for Node { path, .. } in tree {
        for kind in [TARGET, PLACEMENT, WORKLOAD, SECRET, POLICY, QUOTA] {
            reads.push(async move {
                match Api::at(hub, path)?.list(kind, "", &selector(kind)).await {
                    Err(Error::NotServed { .. }) if hub.is_kcp() => Ok((path.clone(), kind, None)),
                    found => Ok((path.clone(), kind, Some(found?))),
                }
            });
        }
    }
    let found = side_by_side(reads).await?;
    let ungoverned = found.iter().filter(|(_, kind, objects)| *kind == POLICY && objects.is_none());
    let ungoverned: BTreeSet<_> = ungoverned.map(|(path, ..)| path.clone()).collect();
    let barrier = |path: &WorkspacePath| path.lineage().find_map(|it| ungoverned.get(it));
    for (path, kind, objects) in found {
        match (barrier(&path), objects.unwrap_or_default()) {
            (None, objects) => state.add(&path, kind, objects),
            (Some(barrier), objects)
                if matches!(kind, TARGET | PLACEMENT) && !objects.is_empty() =>
            {
                let plural = kind.plural;
                notes(Note::Warning(format!(
                    "the {plural} of {path} are frozen, and a plan calls them invalid and keeps their \
                     shares: berth does not find them until {barrier} is enabled"
                )));
                state.add(
                    &path,
                    kind,
                    objects.iter().map(|it| frozen(kind, it, barrier)).collect(),
                );
            }
            _ => {}
        }
    }
    Ok(())
}

/// A target or a placement that the controller does not see, and whose shares it therefore keeps.
///
/// Left out, it would count as deleted. With a uid and no readable spec, a plan keeps its shares too.
fn frozen(kind: Kind, object: &Value, barrier: &WorkspacePath) -> Value {
    let mut fields = json!({"spec": format!("unseen until {barrier} is enabled")});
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

/// Spells out what a hub leaves unsaid, and files would take the other way.
fn settle(state: &mut State, home: &WorkspacePath) {
    state.0.retain(|address, object| address.kind != PLACEMENT || !object.is_being_deleted());
    for (address, object) in &mut state.0 {
        match address.kind {
            TARGET if object["status"]["phase"].is_null() => {
                object["status"]["phase"] = "Pending".into();
            }
            PRIORITY_CLASS if !home.is_root() => {
                object["metadata"]["annotations"][HOME_ANNOTATION] = "true".into();
            }
            _ => {}
        }
    }
}

/// A node's Workspace with its grants, and the parent that it is kept in. The top has none.
fn workspace(node: &Node, grants: &Grants, all: &[Node]) -> Option<(WorkspacePath, Value)> {
    let (parent, name) = node.path.as_str().rsplit_once(':')?;
    let mut object = WORKSPACE.bare("", name);
    if let Some(stored) = &node.object {
        object["metadata"]["uid"] = stored.uid().into();
        if let Some(labels) = stored["metadata"].get("labels") {
            object["metadata"]["labels"] = labels.clone();
        }
        if let Some(shard) = stored.annotation(SHARD_ANNOTATION) {
            object["metadata"]["annotations"][SHARD_ANNOTATION] = shard.into();
        }
    }
    object["metadata"]["annotations"][REQUIRES_TRUST_ANNOTATION] = "true".into();
    if !grants.are_for_everybody() {
        let is_allowed = |it: &&Node| it.path == node.path || grants.allow(it.cluster(), &it.path);
        let allowed: Vec<_> = all.iter().filter(is_allowed).map(|it| it.path.as_str()).collect();
        object["metadata"]["annotations"][ALLOW_ANNOTATION] = json!(allowed.join(","));
    }
    Some((parent.parse().ok()?, object))
}

#[cfg(test)]
pub(crate) mod tests {
    use berth_placement_api::Object;

    use super::*;

    /// A plain hub that holds these objects.
    pub(crate) fn snapshot(objects: impl IntoIterator<Item = Value>) -> Snapshot {
        let (root, mut state) = (WorkspacePath::root(), State::default());
        for object in objects {
            state.add(&root, Kind::of(&object).unwrap(), vec![object]);
        }
        settle(&mut state, &root);
        Snapshot { state, workspace: root.clone(), home: root }
    }

    #[test]
    fn nothing_in_it_helps_to_guess_a_secret() {
        let applied = json!({crate::json::LAST_APPLIED: "aHVudGVyMg=="});
        let fields = json!({"metadata": {"uid": "8f1c", "annotations": applied}, "data": {"key": "aHVudGVyMg=="}});
        let taken = snapshot([SECRET.object("shop", "db", fields)]);
        let text = taken.objects().collect::<Value>().to_string();
        assert!(text.contains("secret-token") && !text.contains("aHVud") && !text.contains("8f1c"));
        assert!(!format!("{taken:?}").contains("aHVud"));
    }

    #[test]
    fn a_silent_target_is_pending_and_a_deleted_placement_is_gone() {
        let deleted = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
        let taken = snapshot([TARGET.bare("", "a"), PLACEMENT.object("shop", "web", deleted)]);
        let objects: Vec<_> = taken.objects().collect();
        assert_eq!(objects.len(), 1);
        assert_eq!(objects[0]["status"]["phase"], "Pending");
    }

    #[test]
    fn what_the_controller_does_not_see_is_neither_gone_nor_planned() {
        let fields = json!({"metadata": {"uid": "8f1c"}, "spec": {}});
        let all = [(TARGET, ""), (PLACEMENT, "shop")];
        let taken = snapshot(all.map(|(kind, namespace)| {
            frozen(kind, &kind.object(namespace, "a", fields.clone()), &WorkspacePath::root())
        }));
        let edit = PLACEMENT.object("shop", "a", json!({"spec": {"replicas": 2}}));
        for files in [Vec::new(), crate::state::inputs([edit].into_iter()).unwrap()] {
            let stored = taken.overlay(&files, &crate::ApplyOptions::default()).unwrap().stored;
            assert_eq!(stored.len(), 2);
            for input in stored {
                assert!(matches!(input.object, Object::Malformed(_)) && input.object.is_stored());
            }
        }
    }

    #[test]
    fn a_workspace_lists_its_grants_and_never_its_own_claim_to_them() {
        let node = |path: &str, cluster| Node {
            path: path.parse().unwrap(),
            object: Some(
                json!({"metadata": {"annotations": {ALLOW_ANNOTATION: "root:guest"}}, "spec": {"cluster": cluster}}),
            ),
        };
        let all = [node("root:fleet", "f"), node("root:guest", "g"), node("root:shop", "s")];
        let grants = Grants::to_clusters(&["s", "gone"]);
        let (parent, object) = workspace(&all[0], &grants, &all).unwrap();
        assert!(parent.is_root());
        assert_eq!(object.annotation(ALLOW_ANNOTATION), Some("root:fleet,root:shop"));
    }
}
