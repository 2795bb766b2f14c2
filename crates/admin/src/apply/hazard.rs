//! The pruning that needs confirmation, because the wrong folder would cause it too.

use std::collections::{BTreeMap, BTreeSet};

use berth_manifests::{Catalog, is_workload};
use berth_placement_api::{ManifestId, ObjectRef, WorkloadPlacementSpec, WorkspacePath};
use serde::Deserialize;

use super::draft::Draft;
use super::rename::Rename;
use crate::api::kinds::{PLACEMENT, WORKLOAD};
use crate::patience::some_of;
use crate::state::{Address, State, manifests_of};

/// Why pruning needs confirmation. Each reason follows "would".
pub(super) fn of(draft: &Draft, renames: &[Rename], state: &State) -> Vec<String> {
    let leftovers = &draft.leftovers;
    if leftovers.pruned.is_empty() {
        return Vec::new();
    }
    let (catalogs, empty) = (state.catalogs(), Catalog::default());
    let catalog = |workspace| catalogs.get(workspace).unwrap_or(&empty);
    let named = |it: &Address| format!("{}/{}", it.namespace, it.name);
    let renames: BTreeMap<_, _> = renames.iter().map(|it| (&it.old, it)).collect();
    let is_lost = |it: &Address| leftovers.pruned.contains(it) && !renames.contains_key(it);

    let mut reasons = Vec::new();
    let (mut pinned, mut pins) = (Vec::new(), Pins::default());
    for (address, placement) in state.of_kind(PLACEMENT) {
        let spec = WorkloadPlacementSpec::deserialize(&placement["spec"]).ok();
        let may_hold_data = pins.add(address, spec.as_ref(), catalog(&address.workspace));
        if may_hold_data && is_lost(address) {
            pinned.push(format!("the placement {}", named(address)));
        }
        if let Some(rename) = renames.get(address).filter(|it| may_hold_data && !it.is_pure) {
            reasons.push(format!(
                "rename the placement {}, which is pinned or may hold data, to {}, and \
                 change it in the same step",
                named(address),
                rename.new.name
            ));
        }
    }
    for address in leftovers.pruned.iter().filter(|it| it.kind == WORKLOAD) {
        let catalog = catalog(&address.workspace);
        for manifest in manifests_of(WORKLOAD, &state.0[address]) {
            let id = catalog.canonical(manifest.id());
            if pins.holds_data(address, &id, catalog) {
                pinned.push(format!("{} {}/{}", id.kind, address.namespace, id.name));
            }
        }
    }

    if !pinned.is_empty() {
        reasons.push(format!("delete what is pinned or may hold data ({})", some_of(&pinned)));
    }
    let placements = leftovers.members.iter().filter(|it| it.kind == PLACEMENT);
    let most = majority("placements", placements.map(|it| (named(it), is_lost(it))));
    reasons.extend(most.or_else(|| most_manifests(draft, state)));
    reasons
}

/// Says so if more than half of the set's workloads, or else of all its manifests, would be deleted.
fn most_manifests(draft: &Draft, state: &State) -> Option<String> {
    let new = draft.items.iter().filter(|it| !state.0.contains_key(&it.address));
    let new = new.flat_map(|it| manifests_of(it.address.kind, &it.object));
    let successors: BTreeSet<_> = new.filter_map(|it| generator(it.id())).collect();
    let mut manifests = Vec::new();
    for address in &draft.leftovers.members {
        for manifest in manifests_of(address.kind, &state.0[address]) {
            let id = manifest.id();
            let is_lost = draft.leftovers.pruned.contains(address)
                && !generator(id).is_some_and(|it| successors.contains(&it));
            let name = format!("{} {}/{}", id.kind, address.namespace, id.name);
            manifests.push((is_workload(id), name, is_lost));
        }
    }
    let workloads = manifests.iter().filter(|it| it.0).map(|it| (it.1.clone(), it.2));
    majority("workloads", workloads)
        .or_else(|| majority("manifests", manifests.into_iter().map(|it| (it.1, it.2))))
}

/// A ConfigMap or a Secret without the last part of its name, which kustomize changes with each edit.
fn generator(id: &ManifestId) -> Option<ManifestId> {
    let is_generated = id.group.is_empty() && matches!(id.kind.as_str(), "ConfigMap" | "Secret");
    let (name, _) = id.name.rsplit_once('-').filter(|_| is_generated)?;
    Some(ManifestId { name: name.to_owned(), ..id.clone() })
}

/// Says so if more than half of some things are lost. Each is given as its name, and whether it is.
fn majority(noun: &str, all: impl Iterator<Item = (String, bool)>) -> Option<String> {
    let all: Vec<_> = all.collect();
    let total = all.len();
    let lost: Vec<_> =
        all.into_iter().filter_map(|(name, is_lost)| is_lost.then_some(name)).collect();
    (lost.len() * 2 > total)
        .then(|| format!("delete {} of the set's {total} {noun} ({})", lost.len(), some_of(&lost)))
}

/// For each manifest that a valid placement uses, whether its loss would lose data or stop what is pinned.
#[derive(Default)]
struct Pins(BTreeMap<(WorkspacePath, ManifestId), bool>);

impl Pins {
    /// Notes a placement's manifests, and says whether it may hold data. An invalid one may.
    fn add(
        &mut self,
        address: &Address,
        spec: Option<&WorkloadPlacementSpec>,
        catalog: &Catalog,
    ) -> bool {
        let resolved = spec.and_then(|spec| catalog.resolve(&address.namespace, spec).ok());
        let Some(application) = resolved else { return true };
        let workloads = application.exclusive.iter().filter(|_| application.pinned);
        let holders: BTreeSet<_> = application.data_holders.iter().chain(workloads).collect();
        for id in application.objects.iter().chain(&application.dependencies) {
            let key = (address.workspace.clone(), id.clone());
            *self.0.entry(key).or_default() |= holders.contains(id);
        }
        application.pinned || !holders.is_empty()
    }

    /// A manifest that no valid placement selects may still be running, so it is judged by itself.
    fn holds_data(&self, address: &Address, id: &ManifestId, catalog: &Catalog) -> bool {
        self.0.get(&(address.workspace.clone(), id.clone())).copied().unwrap_or_else(|| {
            let mut reference = ObjectRef::default();
            reference.api_version = Some(format!("{}/", id.group));
            (reference.kind, reference.name) = (id.kind.clone(), id.name.clone());
            let mut alone = WorkloadPlacementSpec::default();
            alone.workloads = vec![reference];
            catalog.resolve(&address.namespace, &alone).is_ok_and(|it| it.pinned)
        })
    }
}
