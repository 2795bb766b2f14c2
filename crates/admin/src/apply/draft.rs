//! What some files would change on a hub, worked out without calling it.

use std::collections::{BTreeMap, BTreeSet};

use berth_placement_api::{Input, Manifest, ManifestId, Object, WorkspacePath};

use super::set::{self, Set};
use super::wrap::{Item, items, wrapper_name};
use super::{ApplyOptions, needed};
use crate::api::kinds::{SECRET, WORKLOAD};
use crate::state::{Address, State, manifests_of};
use crate::{Error, Problem};

pub(crate) struct Draft {
    pub(crate) items: Vec<Item>,
    /// The addresses of the items, and of the Secrets that were skipped.
    pub(crate) given: BTreeSet<Address>,
    pub(crate) leftovers: set::Leftovers,
    pub(crate) warnings: Vec<Problem>,
}

/// A manifest of the files that a Workload on the hub has too, and that Workload stays.
pub(crate) struct Twin {
    pub(crate) input: usize,
    pub(crate) workload: Address,
    pub(crate) manifest: ManifestId,
}

impl Draft {
    pub(crate) fn new(
        inputs: &[Input],
        state: &State,
        options: &ApplyOptions,
    ) -> Result<Self, Error> {
        let (mut items, warnings) = items(inputs, state)?;
        let set = match &options.set {
            Some(name) => Ok(Set::named(name)?),
            None => Set::of_placements(&items, state),
        };
        set::label(&mut items, set.as_ref().ok(), state);
        let stored = items.iter().map(|it| it.address.clone());
        let given: BTreeSet<_> = stored.chain(inputs.iter().filter_map(secret_address)).collect();
        let mut leftovers = match (options.prune, set) {
            (false, _) => set::Leftovers::default(),
            (true, Ok(set)) => set::leftovers(&given, &set, state),
            (true, Err(why)) => {
                return Err(Error::Declined(format!(
                    "--prune cannot tell which set these files are, because {why}: \
                     name it with --set, now and on every later apply"
                )));
            }
        };
        leftovers.in_use.extend(needed::spare(&mut leftovers.pruned, &items, state));
        Ok(Self { items, given, leftovers, warnings })
    }

    /// Whether a stored object stays as it is.
    pub(crate) fn spares(&self, address: &Address) -> bool {
        !self.given.contains(address) && !self.leftovers.pruned.contains(address)
    }

    pub(crate) fn twins(&self, state: &State) -> Vec<Twin> {
        let (catalogs, none) = (state.catalogs(), berth_manifests::Catalog::default());
        let key = |workspace: &WorkspacePath, manifest: &Manifest| {
            (workspace.clone(), catalogs.get(workspace).unwrap_or(&none).canonical(manifest.id()))
        };
        let mut given = BTreeMap::new();
        for Item { input, address, object, .. } in &self.items {
            let manifests = manifests_of(address.kind, object);
            given.extend(manifests.iter().map(|it| (key(&address.workspace, it), *input)));
        }
        let mut twins = Vec::new();
        for (address, workload) in state.of_kind(WORKLOAD).filter(|(it, _)| self.spares(it)) {
            for manifest in manifests_of(WORKLOAD, workload) {
                if let Some(&input) = given.get(&key(&address.workspace, &manifest)) {
                    let (workload, manifest) = (address.clone(), manifest.id().clone());
                    twins.push(Twin { input, workload, manifest });
                }
            }
        }
        twins
    }

    /// The wrappers whose names somebody has given to Workloads with other things in them.
    pub(crate) fn clashes(&self, state: &State) -> Vec<Problem> {
        let clash = |Item { input, address, .. }: &Item| {
            let inside = manifests_of(WORKLOAD, state.0.get(address)?);
            let other = inside.iter().find(|it| wrapper_name(it.id()) != address.name)?;
            let cause = format!(
                "its Workload would be {}, which on the hub holds {}: rename that Workload",
                address.name,
                other.id()
            );
            Some(Problem::new(*input, "metadata.name", cause))
        };
        self.items.iter().filter(|it| it.is_wrapper).filter_map(clash).collect()
    }
}

fn secret_address(input: &Input) -> Option<Address> {
    let Object::Manifest(manifest) = &input.object else { return None };
    let ManifestId { namespace, name, .. } = manifest.id().clone();
    let address = Address { workspace: input.workspace.clone(), kind: SECRET, namespace, name };
    SECRET.is_of(manifest.object()).then_some(address)
}
