//! Questions about the fleet that plan nothing.

use std::collections::{BTreeMap, BTreeSet};

use berth_cel_policy::{CompileError, EvalError};
use berth_placement_api::{PlacementKey, TargetKey, WorkloadPlacement, WorkspacePath};
use berth_scheduler_core::{Slot, by_preference};
use serde::Serialize;
use serde_json::Value;

use crate::Placer;
use crate::policy::RuleInputs;

/// The kinds that the targets of one workspace serve.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WorkspaceApis {
    /// The workspace.
    pub workspace: WorkspacePath,
    /// How many of its targets list their APIs. The others have no say.
    pub targets: usize,
    /// The kinds, by group and name.
    pub apis: Vec<ServedKind>,
}

/// One kind, over the targets of a workspace.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServedKind {
    /// The API group, which is empty for the core group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// The best version that all the targets serve, if there is one.
    pub common_version: Option<String>,
    /// The versions that some target serves, best first.
    pub versions: Vec<String>,
    /// How many targets serve some version.
    pub targets: usize,
}

/// What an expression gives on one target.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// The target.
    pub target: TargetKey,
    /// The value, or why there is none.
    pub result: Result<Value, EvalError>,
}

pub(crate) fn apis(placer: &Placer) -> Vec<WorkspaceApis> {
    type Servers<'a> = BTreeMap<&'a str, BTreeSet<Slot>>;
    let mut by_workspace: BTreeMap<_, (usize, BTreeMap<_, Servers<'_>>)> = BTreeMap::new();
    for (slot, target) in
        placer.fleet().slots().filter_map(|it| Some((it, placer.fleet().target(it)?)))
    {
        let (listing, kinds) = by_workspace.entry(&placer.fleet().key(slot).workspace).or_default();
        *listing += usize::from(!target.status.apis.is_empty());
        for api in target.status.apis.iter() {
            let servers = kinds.entry((&api.group, &api.kind)).or_default();
            api.versions.iter().for_each(|it| _ = servers.entry(it).or_default().insert(slot));
        }
    }
    let workspaces = by_workspace.into_iter().map(|(workspace, (targets, kinds))| {
        let apis = kinds.into_iter().map(|((group, kind), servers)| {
            let mut versions: Vec<String> = servers.keys().map(|&it| it.to_owned()).collect();
            versions.sort_by(|a, b| by_preference(a, b));
            ServedKind {
                group: group.clone(),
                kind: kind.clone(),
                common_version: versions
                    .iter()
                    .find(|it| servers[it.as_str()].len() == targets)
                    .cloned(),
                targets: servers.values().flatten().collect::<BTreeSet<_>>().len(),
                versions,
            }
        });
        WorkspaceApis { workspace: workspace.clone(), targets, apis: apis.collect() }
    });
    workspaces.collect()
}

pub(crate) fn evaluate(
    placer: &mut Placer,
    expression: &str,
    placement: Option<&PlacementKey>,
) -> Result<Vec<Evaluation>, CompileError> {
    let program = placer.compiler.compile_any(expression)?;
    let id = placement.and_then(|key| placer.entries.find(key));
    id.into_iter().for_each(|id| placer.ledger.lift(id));
    let (fleet, root, nobody) =
        (placer.ledger.fleet(), WorkspacePath::root(), WorkloadPlacement::default());
    let entry = id.map(|id| &placer.entries[id]);
    let workspace = entry.map_or(&root, |entry| &entry.key().workspace);
    let targets =
        if id.is_some() { placer.workspaces.usable(fleet, workspace) } else { fleet.all().clone() };
    let placement = entry.and_then(|entry| entry.object()).map_or(&nobody, |object| &**object);
    let rule_inputs = RuleInputs { fleet, workspaces: &placer.workspaces, placement, workspace };
    let results = targets.iter().filter_map(|slot| {
        let result = rule_inputs.bind(slot, |bindings| program.evaluate(bindings))?;
        Some(Evaluation { target: fleet.key(slot).clone(), result })
    });
    let mut results: Vec<Evaluation> = results.collect();
    id.into_iter().for_each(|id| placer.ledger.end_lift(id, None));
    results.sort_by(|a, b| a.target.cmp(&b.target));
    Ok(results)
}
