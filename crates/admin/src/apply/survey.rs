//! Reading the part of a hub that some files touch, as far as the user may.

use std::collections::{BTreeMap, BTreeSet};

use berth_hub::Hub;
use berth_placement_api::conditions::READY;
use berth_placement_api::{HoldReason, Input, Object, WorkspacePath};
use serde_json::Value;

use crate::Error;
use crate::api::kinds::{
    PLACEMENT, POLICY, PRIORITY_CLASS, QUOTA, SECRET, TARGET, WORKLOAD, WORKLOAD_KIND,
};
use crate::api::{Api, Kind, side_by_side};
use crate::error::if_allowed;
use crate::install::home::nearby_home;
use crate::json::Parts;
use crate::state::{Address, State, list, selector};

/// With more namespaces than this, one list of all Secrets is quicker than one for each.
const FEW: usize = 8;

#[derive(Default)]
pub(super) struct Survey {
    pub(super) state: State,
    /// berth's own workspace, if its priority classes were read.
    pub(super) home: Option<WorkspacePath>,
    /// Whether the hub's `WorkloadKind`s were read.
    pub(super) has_kinds: bool,
    /// Whether the user may not read some of the Workloads or Secrets of the files' namespaces.
    pub(super) has_gaps: bool,
    /// The same for their placements.
    pub(super) hides_placements: bool,
    /// The placements that already ran objects which they no longer select.
    pub(super) unselecting: BTreeSet<Address>,
    /// The kinds that a workspace does not serve.
    pub(super) unserved: BTreeSet<(WorkspacePath, Kind)>,
}

impl Survey {
    pub(super) async fn take(hub: &Hub, inputs: &[Input]) -> Result<Self, Error> {
        let mut touched = BTreeMap::<_, BTreeSet<String>>::new();
        for Input { workspace, object, .. } in inputs {
            if !matches!(object, Object::PlacementDecision(_) | Object::Workspace(_)) {
                let namespace = Some(object.id().namespace).filter(|it| !it.is_empty());
                touched.entry(workspace).or_default().extend(namespace);
            }
        }
        // Below, a list that is forbidden is only a gap.
        let mut entries = Vec::new();
        for &workspace in touched.keys() {
            entries.push(async move { Api::at(hub, workspace)?.enter().await });
        }
        side_by_side(entries).await?;
        let (home, nowhere) = (nearby_home(hub).await?, BTreeSet::new());
        let mut reads = Vec::new();
        for (&workspace, namespaces) in &touched {
            let kinds = [WORKLOAD, PLACEMENT, SECRET, TARGET, POLICY, QUOTA];
            reads.extend(kinds.map(|kind| read(hub, workspace, kind, namespaces)));
        }
        if let Some(home) = &home {
            reads.extend(
                [PRIORITY_CLASS, WORKLOAD_KIND].map(|kind| read(hub, home, kind, &nowhere)),
            );
        }

        let mut survey = Self::default();
        for Found { workspace, kind, objects, is_whole, is_served } in side_by_side(reads).await? {
            survey.state.add(workspace, kind, objects);
            if !is_served {
                survey.unserved.insert((workspace.clone(), kind));
            }
            match kind {
                PRIORITY_CLASS if is_whole => survey.home = Some(workspace.clone()),
                WORKLOAD_KIND => survey.has_kinds = is_whole,
                WORKLOAD | SECRET if !is_whole => survey.has_gaps = true,
                PLACEMENT if !is_whole => survey.hides_placements = true,
                _ => {}
            }
        }
        let placements = survey.state.of_kind(PLACEMENT);
        survey.unselecting =
            placements.filter(|it| unselected(it.1).is_some()).map(|it| it.0.clone()).collect();
        Ok(survey)
    }
}

/// What a placement's status says, if it keeps running objects that it no longer selects.
pub(super) fn unselected(placement: &Value) -> Option<String> {
    let is_unselected =
        |it: &&Value| HoldReason::named(it.text("/reason")) == Some(HoldReason::ObjectsUnselected);
    placement.condition(READY).filter(is_unselected).map(Parts::words)
}

struct Found<'a> {
    workspace: &'a WorkspacePath,
    kind: Kind,
    objects: Vec<Value>,
    is_whole: bool,
    is_served: bool,
}

async fn read<'a>(
    hub: &Hub,
    workspace: &'a WorkspacePath,
    kind: Kind,
    namespaces: &BTreeSet<String>,
) -> Result<Found<'a>, Error> {
    let api = Api::at(hub, workspace)?;
    let mut found = Found { workspace, kind, objects: Vec::new(), is_whole: true, is_served: true };
    // The wrapper of a cluster-scoped manifest may be in any namespace.
    if kind != SECRET || namespaces.len() > FEW {
        match api.list(kind, "", &selector(kind)).await {
            Ok(objects) => return Ok(Found { objects, ..found }),
            Err(Error::NotServed { .. }) => return Ok(Found { is_served: false, ..found }),
            Err(error) if !error.is_forbidden() => return Err(error),
            Err(_) if kind == SECRET || kind.is_namespaced() => {}
            Err(_) => return Ok(Found { is_whole: false, ..found }),
        }
    }
    for namespace in namespaces {
        match if_allowed(list(&api, kind, namespace).await)? {
            Some(objects) => found.objects.extend(objects),
            None => found.is_whole = false,
        }
    }
    Ok(found)
}
