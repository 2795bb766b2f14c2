//! All that the controller decides from, at about one moment.

use std::collections::BTreeSet;
use std::time::Duration;

use berth_hub::{Hub, is_granted};
use berth_placement_api::WorkspacePath;
use berth_placement_api::layout::SYSTEM_NAMESPACE;
use berth_placement_api::names::{
    ALLOW_ANNOTATION, HOME_ANNOTATION, REQUIRES_TRUST_ANNOTATION, SHARD_ANNOTATION,
};
use serde_json::{Value, json};

use super::part::{self, frozen};
use super::sight::Sight;
use crate::api::kinds::{
    DECISION, PLACEMENT, POLICY, PRIORITY_CLASS, QUOTA, SECRET, TARGET, WORKLOAD, WORKLOAD_KIND,
    WORKSPACE,
};
use crate::api::{Api, side_by_side};
use crate::fleet::grant::Grants;
use crate::install::home::{find_home, no_home};
use crate::json::Parts;
use crate::patience::some_of;
use crate::state::{State, selector};
use crate::tree::{self, WorkspaceNode};
use crate::{Error, Note, Notes};

const REVIEW: Duration = Duration::from_secs(30);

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
    is_partial: bool,
}

impl Snapshot {
    /// Reads every workspace. On kcp, a user who may not read the decisions gets [their own part](Self::is_partial).
    ///
    /// # Errors
    /// If any list fails: with a gap, a plan would free room that is taken.
    pub async fn take(
        hub: &Hub,
        options: &SnapshotOptions,
        notes: Notes<'_>,
    ) -> Result<Self, Error> {
        let home = match &options.home {
            Some(home) => Some(home.clone()),
            None => find_home(hub).await?,
        };
        let mut state = State::default();
        let is_partial = match &home {
            Some(home) => !read_home(hub, home, &mut state).await?,
            None => true,
        };
        let own = Api::of(hub);
        if is_partial && !own.serves(PLACEMENT).await? && !own.serves(TARGET).await? {
            return Err(home.map_or_else(no_home, |home| {
                Error::Declined(format!(
                    "{} is neither a tenant nor a provider, and you may not read berth's own workspace, {home}",
                    hub.workspace()
                ))
            }));
        }
        let home = home.unwrap_or_default();
        let root = options.root.clone().unwrap_or_else(|| tree::top(hub));
        let mut sight = if is_partial {
            Sight::direct(hub, hub.workspace()).await
        } else {
            Sight::whole(hub, &home, &root).await
        };
        let is_all_open = !is_partial && !sight.is_through_exports;
        let (closed, failed): (Vec<_>, Vec<_>) = std::mem::take(&mut sight.tree.failures)
            .into_iter()
            .partition(|(_, error)| !is_all_open && error.is_forbidden());
        Error::of_all(failed.into_iter().map(|(_, error)| error).collect())?;
        for (path, _) in closed {
            notes(Note::Warning(format!("you may not read the workspaces in {path}")));
            sight
                .tree
                .nodes
                .retain(|it| !is_partial || it.path != path || path == *hub.workspace());
        }
        read_contents(&sight, &mut state, notes).await?;

        let providers = state.of_kind(TARGET).map(|(it, _)| it.workspace.clone()).collect();
        if is_partial {
            part::add_decisions(hub, &home, &mut state).await?;
        }
        let read: BTreeSet<_> = sight.tree.nodes.iter().map(|it| &it.path).collect();
        let unseen = part::freeze_the_rest(&mut state, |it| {
            read.contains(it) || (is_all_open && it.lineage().any(|it| it == root.as_str()))
        });
        if !is_partial && !unseen.is_empty() {
            let unseen: Vec<_> = unseen.iter().map(ToString::to_string).collect();
            notes(Note::Warning(format!(
                "a plan calls the placements and targets of these workspaces invalid, and keeps their \
                 shares, because they cannot be read: {}",
                some_of(&unseen)
            )));
        }
        if hub.is_kcp() {
            add_workspaces(&sight, &providers, &unseen, &mut state, notes).await?;
        }
        settle(&mut state, &home);
        Ok(Self { state, workspace: hub.workspace().clone(), home, is_partial })
    }

    /// Whether it has only the user's own workspaces. What those share with others is then frozen.
    pub fn is_partial(&self) -> bool {
        self.is_partial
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

/// Reads what berth's own workspace holds. Says whether the user may, which on a plain hub is a must.
async fn read_home(hub: &Hub, home: &WorkspacePath, state: &mut State) -> Result<bool, Error> {
    let api = Api::at(hub, home)?;
    match api.list(DECISION, SYSTEM_NAMESPACE, "").await {
        Err(error) if error.is_forbidden() && hub.is_kcp() => return Ok(false),
        Err(Error::Refused { action, code: 403, message }) => {
            let message = format!(
                "{message}. `snapshot` and `--live` need read access to berth's own namespace, \
                 {SYSTEM_NAMESPACE}; a tenant uses `berth status`"
            );
            return Err(Error::Refused { action, code: 403, message });
        }
        decisions => state.add(home, DECISION, decisions?),
    }
    state.add(home, PRIORITY_CLASS, api.list(PRIORITY_CLASS, "", "").await?);
    state.add(home, WORKLOAD_KIND, crate::state::list(&api, WORKLOAD_KIND, "").await?);
    Ok(true)
}

/// Adds each Workspace, with who may use its targets. Those that are `unseen` keep what they have.
async fn add_workspaces(
    sight: &Sight,
    providers: &BTreeSet<WorkspacePath>,
    unseen: &BTreeSet<WorkspacePath>,
    state: &mut State,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let mut reads = Vec::new();
    for node in &sight.tree.nodes {
        reads.push(async move {
            if !providers.contains(&node.path) {
                return Ok((node, Some(vec![&node.path])));
            }
            let mut allowed = granted(sight, node).await?;
            allowed.iter_mut().for_each(|it| it.extend(unseen));
            Ok((node, allowed))
        });
    }
    for (node, allowed) in side_by_side(reads).await? {
        match workspace(node, allowed.as_deref()) {
            Some((parent, object)) => state.add(&parent, WORKSPACE, vec![object]),
            None if providers.contains(&node.path) && allowed.is_some() => {
                notes(Note::Warning(format!(
                    "files cannot say who may use the targets of {}, so a plan lets everybody",
                    node.path
                )));
            }
            None => {}
        }
    }
    Ok(())
}

/// The workspaces that may use a provider's targets, or `None` if all may.
async fn granted<'a>(
    sight: &'a Sight,
    provider: &WorkspaceNode,
) -> Result<Option<Vec<&'a WorkspacePath>>, Error> {
    let (hub, all) = (&sight.hub, &sight.tree.nodes);
    if !sight.is_through_exports {
        return Ok(allowed(provider, &Grants::read(&Api::at(hub, &provider.path)?).await?, all));
    }
    // No export shows a provider's roles, so the operator asks as the controller does.
    let client = &hub.client_for(&provider.path)?;
    let mut reviews = Vec::new();
    for tenant in all {
        reviews.push(async move {
            let review = is_granted(client, "", tenant.cluster(), Some(&tenant.path), REVIEW);
            let failure = |cause: berth_hub::Error| Error::Unreachable {
                action: format!("ask {} about its grants", provider.path),
                cause: cause.message(),
            };
            let is_allowed = tenant.path == provider.path || review.await.map_err(failure)?;
            Ok(is_allowed.then_some(&tenant.path))
        });
    }
    Ok(Some(side_by_side(reviews).await?.into_iter().flatten().collect()))
}

fn allowed<'a>(
    provider: &WorkspaceNode,
    grants: &Grants,
    all: &'a [WorkspaceNode],
) -> Option<Vec<&'a WorkspacePath>> {
    let is_allowed =
        |it: &&WorkspaceNode| it.path == provider.path || grants.allow(it.cluster(), &it.path);
    (!grants.are_for_everybody())
        .then(|| all.iter().filter(is_allowed).map(|it| &it.path).collect())
}

/// Reads the workspaces that the controller discovers, and freezes what the others hold.
async fn read_contents(sight: &Sight, state: &mut State, notes: Notes<'_>) -> Result<(), Error> {
    let (hub, mut reads) = (&sight.hub, Vec::new());
    for WorkspaceNode { path, .. } in &sight.tree.nodes {
        for kind in [TARGET, PLACEMENT, WORKLOAD, SECRET, POLICY, QUOTA] {
            reads.push(async move {
                match Api::at(hub, path)?.list(kind, "", &selector(kind)).await {
                    Err(Error::NotServed { .. }) if hub.is_kcp() => Ok((path.clone(), kind, None)),
                    // Without its claim, the controller has none of them either.
                    Err(error)
                        if error.is_forbidden() && kind == SECRET && sight.is_through_exports =>
                    {
                        Ok((path.clone(), kind, None))
                    }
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
                let why = format!("unseen until {barrier} is enabled");
                state.add(&path, kind, objects.iter().map(|it| frozen(kind, it, &why)).collect());
            }
            _ => {}
        }
    }
    Ok(())
}

/// Spells out what a hub leaves unsaid, and files would take the other way.
fn settle(state: &mut State, home: &WorkspacePath) {
    state.0.retain(|address, object| address.kind != PLACEMENT || !object.is_being_deleted());
    for (address, object) in &mut state.0 {
        match address.kind {
            TARGET if object["status"]["phase"].is_null() => {
                object["status"]["phase"] = "Pending".into();
            }
            PRIORITY_CLASS | WORKLOAD_KIND if !home.is_root() => {
                object["metadata"]["annotations"][HOME_ANNOTATION] = "true".into();
            }
            _ => {}
        }
    }
}

/// A node's Workspace with its grants, and the parent that it is kept in. The top has none.
fn workspace(
    node: &WorkspaceNode,
    allowed: Option<&[&WorkspacePath]>,
) -> Option<(WorkspacePath, Value)> {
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
    if let Some(allowed) = allowed {
        let allowed: Vec<_> = allowed.iter().map(|it| it.as_str()).collect();
        object["metadata"]["annotations"][ALLOW_ANNOTATION] = json!(allowed.join(","));
    }
    Some((parent.parse().ok()?, object))
}

#[cfg(test)]
pub(crate) mod tests {
    use berth_placement_api::Object;

    use super::*;
    use crate::api::Kind;

    /// A plain hub that holds these objects.
    pub(crate) fn snapshot(objects: impl IntoIterator<Item = Value>) -> Snapshot {
        let (root, mut state) = (WorkspacePath::root(), State::default());
        for object in objects {
            state.add(&root, Kind::of(&object).unwrap(), vec![object]);
        }
        settle(&mut state, &root);
        Snapshot { state, workspace: root.clone(), home: root, is_partial: false }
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
            frozen(kind, &kind.object(namespace, "a", fields.clone()), "unseen")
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
        let node = |path: &str, cluster| WorkspaceNode {
            path: path.parse().unwrap(),
            object: Some(
                json!({"metadata": {"annotations": {ALLOW_ANNOTATION: "root:guest"}}, "spec": {"cluster": cluster}}),
            ),
        };
        let all = [node("root:fleet", "f"), node("root:guest", "g"), node("root:shop", "s")];
        let grants = Grants::to_clusters(&["s", "gone"]);
        let (parent, object) =
            workspace(&all[0], allowed(&all[0], &grants, &all).as_deref()).unwrap();
        assert!(parent.is_root());
        assert_eq!(object.annotation(ALLOW_ANNOTATION), Some("root:fleet,root:shop"));
    }
}
