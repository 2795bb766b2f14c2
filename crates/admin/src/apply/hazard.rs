//! The pruning that needs confirmation, because the wrong folder would cause it too.

use std::collections::{BTreeMap, BTreeSet};

use berth_manifests::Catalog;
use berth_placement_api::{ManifestId, ObjectRef, WorkloadPlacementSpec, WorkspacePath};
use serde::Deserialize;

use super::set::Leftovers;
use crate::api::kinds::{PLACEMENT, WORKLOAD};
use crate::patience::some_of;
use crate::state::{Address, State, manifests_of};

/// Why deleting these leftovers needs confirmation. Each reason follows "would delete".
pub(super) fn of(leftovers: &Leftovers, state: &State) -> Vec<String> {
    if leftovers.pruned.is_empty() {
        return Vec::new();
    }
    let (catalogs, empty) = (state.catalogs(), Catalog::default());
    let catalog = |workspace| catalogs.get(workspace).unwrap_or(&empty);
    let named = |it: &Address| format!("{}/{}", it.namespace, it.name);

    let (mut pinned, mut pins) = (Vec::new(), Pins::default());
    for (address, placement) in state.of_kind(PLACEMENT) {
        let spec = WorkloadPlacementSpec::deserialize(&placement["spec"]).ok();
        let may_hold_data = pins.add(address, spec.as_ref(), catalog(&address.workspace));
        if may_hold_data && leftovers.pruned.contains(address) {
            pinned.push(format!("the placement {}", named(address)));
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

    let mut reasons = Vec::new();
    if !pinned.is_empty() {
        reasons.push(format!("what is pinned or may hold data ({})", some_of(&pinned)));
    }
    let placements = leftovers.pruned.iter().filter(|it| it.kind == PLACEMENT);
    let placements: Vec<String> = placements.map(named).collect();
    if placements.len() * 2 > leftovers.placements_in_set {
        let (count, all) = (placements.len(), leftovers.placements_in_set);
        reasons.push(format!("{count} of the set's {all} placements ({})", some_of(&placements)));
    }
    reasons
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
