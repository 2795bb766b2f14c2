//! The objects that may not be deleted, because the pods of a placement that stays refer to them.

use std::collections::{BTreeMap, BTreeSet};

use berth_manifests::Catalog;
use berth_placement_api::{ManifestId, WorkloadPlacementSpec, WorkspacePath};
use serde::Deserialize;
use serde_json::Value;

use super::wrap::Item;
use crate::api::kinds::{PLACEMENT, SECRET, WORKLOAD};
use crate::json::Parts;
use crate::state::{Address, State, catalogs_of, manifests_of};

/// What the hub holds once the items are stored and the doomed objects are deleted.
pub(super) fn survivors<'a>(
    state: &'a State,
    items: &'a [Item],
    doomed: &BTreeSet<Address>,
) -> BTreeMap<&'a Address, &'a Value> {
    let stored = state.0.iter().filter(|(address, _)| !doomed.contains(address));
    stored.chain(items.iter().map(|it| (&it.address, &it.object))).collect()
}

/// Takes out of `doomed` what pods would miss, and returns each such object with a placement that needs it.
pub(super) fn spare(
    doomed: &mut BTreeSet<Address>,
    items: &[Item],
    state: &State,
) -> Vec<(Address, Address)> {
    let mut spared = Vec::new();
    // A ServiceAccount that is spared needs its pull secrets in turn.
    while doomed.iter().any(|it| matches!(it.kind, WORKLOAD | SECRET)) {
        let missed = missed(&survivors(state, items, doomed));
        let before = spared.len();
        doomed.retain(|address| {
            let manifests = manifests_of(address.kind, &state.0[address]);
            let user = (manifests.iter())
                .find_map(|it| missed.get(&(address.workspace.clone(), it.id().clone())));
            spared.extend(user.map(|user| (address.clone(), user.clone())));
            user.is_none()
        });
        if spared.len() == before {
            break;
        }
    }
    spared
}

/// What the pods of each placement refer to, and these objects lack.
fn missed(objects: &BTreeMap<&Address, &Value>) -> BTreeMap<(WorkspacePath, ManifestId), Address> {
    let (catalogs, none) = (catalogs_of(objects.iter().map(|(a, b)| (*a, *b))), Catalog::default());
    let (mut missed, mut invalid) = (BTreeMap::new(), BTreeMap::new());
    for (&address, placement) in objects {
        if address.kind != PLACEMENT || placement.is_being_deleted() {
            continue;
        }
        let Address { workspace, namespace, .. } = address;
        let catalog = catalogs.get(workspace).unwrap_or(&none);
        let spec = WorkloadPlacementSpec::deserialize(&placement["spec"]).ok();
        match spec.and_then(|spec| catalog.resolve(namespace, &spec).ok()) {
            Some(it) => missed
                .extend(it.absent.into_iter().map(|id| ((workspace.clone(), id), address.clone()))),
            None => drop(invalid.insert((workspace, namespace), address)),
        }
    }
    // An invalid placement goes on running what it last selected, which may be any workload of its namespace.
    for (workspace, catalog) in &catalogs {
        for id in catalog.ids() {
            let Some(&user) = invalid.get(&(workspace, &id.namespace)) else { continue };
            for needed in catalog.references(id) {
                missed.entry((workspace.clone(), needed)).or_insert_with(|| user.clone());
            }
        }
    }
    missed
}
