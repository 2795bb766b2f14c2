//! Finding berth's own workspace.

use berth_hub::Hub;
use berth_placement_api::WorkspacePath;

use super::enable::{bindings, exported};
use super::exports::{EXPORTS, GOVERNANCE};
use crate::Error;
use crate::api::kinds::EXPORT;
use crate::api::{Api, side_by_side};
use crate::error::if_allowed;
use crate::json::Parts;
use crate::tree::{self, lineage};

pub(crate) fn no_home() -> Error {
    Error::Declined(
        "cannot find the workspace in which `berth init` was run: name it with --home".to_owned(),
    )
}

/// berth's own workspace, as the bindings and the exports of this workspace and those above it show.
pub(crate) async fn nearby_home(hub: &Hub) -> Result<Option<WorkspacePath>, Error> {
    if !hub.is_kcp() {
        return Ok(Some(WorkspacePath::root()));
    }
    let upwards: Vec<_> = lineage(hub.workspace()).collect();
    for path in upwards.into_iter().rev() {
        let api = Api::at(hub, &path)?;
        let present = if_allowed(bindings(&api).await)?.unwrap_or_default();
        if let Some(own) = present.iter().find(|it| EXPORTS.iter().any(|e| e.name == exported(it)))
        {
            // A binding without a path means its own workspace.
            return Ok(Some(own.text("/spec/reference/export/path").parse().unwrap_or(path)));
        }
        if has_exports(&api).await? {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

pub(crate) async fn has_exports(api: &Api) -> Result<bool, Error> {
    Ok(if_allowed(api.get(EXPORT, "", GOVERNANCE.name).await)?.flatten().is_some())
}

/// Refuses to install berth if the user can see that another workspace has it.
pub(super) async fn check_is_first(hub: &Hub) -> Result<(), Error> {
    let mut other = nearby_home(hub).await?;
    if other.is_none() {
        let nodes = tree::walk(hub, &tree::top(hub)).await.nodes;
        let looks = nodes.into_iter().map(|node| async move {
            let has = has_exports(&Api::at(hub, &node.path)?).await.unwrap_or(false);
            Ok(has.then_some(node.path))
        });
        other = side_by_side(looks.collect()).await?.into_iter().flatten().next();
    }
    let mut place = other.filter(|it| it != hub.workspace()).map(|it| format!("in {it}"));
    for path in lineage(hub.workspace()).filter(|it| it != hub.workspace()) {
        // Whoever may enter a workspace may see which kinds it serves.
        let api = Api::at(hub, &path)?;
        if place.is_none()
            && if_allowed(api.serves(GOVERNANCE.first_kind()).await)? == Some(true)
            && !has_exports(&Api::of(hub)).await?
        {
            place = Some(format!("in a workspace to which {path} is bound"));
        }
    }
    let Some(place) = place else { return Ok(()) };
    Err(Error::Declined(format!(
        "berth is installed {place} already: to upgrade it, run `berth init` there. A workspace can be \
         bound to only one berth. For a second one, with a tree of its own, give --separate"
    )))
}

/// Before anything is bound, berth's own workspace can only be searched for.
pub(crate) async fn find_home(hub: &Hub) -> Result<Option<WorkspacePath>, Error> {
    if let Some(home) = nearby_home(hub).await? {
        return Ok(Some(home));
    }
    // Anybody can make an export of this name, so a find counts only if no other can be hidden.
    let (tree, mut found) = (tree::walk(hub, &tree::top(hub)).await, Vec::new());
    if !tree.failures.is_empty() {
        return Ok(None);
    }
    for node in tree.nodes {
        match Api::at(hub, &node.path)?.get(EXPORT, "", GOVERNANCE.name).await {
            Ok(export) => found.extend(export.map(|_| node.path)),
            Err(_) => return Ok(None),
        }
    }
    if let [first, second, ..] = &found[..] {
        return Err(Error::Declined(format!(
            "both {first} and {second} export berth's APIs: choose with --home"
        )));
    }
    Ok(found.pop())
}
