//! Sets: which objects were applied together, and so which of them `--prune` may delete.

use std::collections::{BTreeMap, BTreeSet};

use berth_placement_api::layout::hashed;
use berth_placement_api::names::SET_LABEL;
use berth_placement_api::{ManifestId, WorkloadPlacementSpec};
use serde::Deserialize;

use super::wrap::Item;
use crate::Error;
use crate::api::kinds::{NAMESPACE, PLACEMENT, SECRET, TARGET, WORKLOAD};
use crate::json::Parts;
use crate::state::{Address, State, manifests_of};

/// The set that some files are.
pub(crate) struct Set {
    name: String,
    /// Whether the user gave the name.
    is_named: bool,
}

impl Set {
    pub(crate) fn named(name: &str) -> Result<Self, Error> {
        let is_plain = |c: char| c.is_ascii_alphanumeric();
        let is_valid = name.len() <= 63
            && name.starts_with(is_plain)
            && name.ends_with(is_plain)
            && name.chars().all(|c| is_plain(c) || "-_.".contains(c));
        is_valid.then(|| Self { name: name.to_owned(), is_named: true }).ok_or_else(|| {
            Error::Declined(format!(
                "{name:?} cannot name a set: use up to 63 letters, digits, '-', '_' and '.', \
                 with a letter or a digit at each end"
            ))
        })
    }

    /// The set that the placements of the files are in already, or a new one, or why there is none.
    pub(crate) fn of_placements(items: &[Item], state: &State) -> Result<Self, String> {
        let placements = || items.iter().map(|it| &it.address).filter(|it| it.kind == PLACEMENT);
        let known: BTreeSet<&str> =
            placements().filter_map(|it| state.0.get(it)?.label(SET_LABEL)).collect();
        let name = match (Vec::from_iter(known).as_slice(), placements().min()) {
            (_, None) => return Err("the files have no placement".to_owned()),
            ([], Some(Address { workspace, namespace, name, .. })) => {
                hashed(name, &[workspace.as_str(), namespace, name])
            }
            ([only], _) => (*only).to_owned(),
            ([first, second, ..], _) => {
                return Err(format!(
                    "their placements were applied apart, as {first} and {second}"
                ));
            }
        };
        Ok(Self { name, is_named: false })
    }

    /// Whether a kind can be in it. A target leaves by `unjoin`, and a namespace may hold anything.
    fn takes(&self, address: &Address) -> bool {
        match address.kind {
            TARGET | NAMESPACE => false,
            _ => self.is_named || !address.namespace.is_empty(),
        }
    }
}

/// Labels the items. One that is in another set stays there, unless the user has named this one.
pub(crate) fn label(items: &mut [Item], set: Option<&Set>, state: &State) {
    for item in items {
        let present = state.0.get(&item.address).and_then(|it| it.label(SET_LABEL));
        let name = match set.filter(|set| set.takes(&item.address)) {
            Some(set) if set.is_named || present.is_none() => Some(set.name.as_str()),
            _ => present,
        };
        match name {
            Some(name) => item.object["metadata"]["labels"][SET_LABEL] = name.into(),
            None => item.object.discard("/metadata/labels", SET_LABEL),
        }
    }
}

/// What the set holds and the files do not.
#[derive(Default)]
pub(crate) struct Leftovers {
    pub(crate) pruned: BTreeSet<Address>,
    /// Each that stays, with a placement that uses it, or may.
    pub(crate) in_use: Vec<(Address, Address)>,
    /// All that the set has on the hub, in the namespaces of the files.
    pub(crate) members: Vec<Address>,
}

/// Looks only where the files have objects, so that two teams may give their sets one name.
///
/// `given` are the addresses of all that the files have, stored or skipped.
pub(crate) fn leftovers(given: &BTreeSet<Address>, set: &Set, state: &State) -> Leftovers {
    let mut places = BTreeSet::new();
    for Address { workspace, namespace, .. } in given {
        places.extend([(workspace, namespace.as_str()), (workspace, "")]);
    }
    let is_member = |address: &&Address| {
        set.takes(address)
            && places.contains(&(&address.workspace, address.namespace.as_str()))
            && state.0[*address].label(SET_LABEL) == Some(&set.name)
    };
    let mut found = Leftovers::default();
    for address in state.0.keys().filter(is_member) {
        found.members.push(address.clone());
        found.pruned.extend((!given.contains(address)).then(|| address.clone()));
    }
    if !found.pruned.iter().any(|it| matches!(it.kind, WORKLOAD | SECRET)) {
        return found;
    }

    let catalogs = state.catalogs();
    let (mut claims, mut invalid) = (BTreeMap::new(), Vec::new());
    let is_foreign = |it: &&Address| !given.contains(it) && !found.pruned.contains(it);
    for address in state.of_kind(PLACEMENT).map(|(address, _)| address).filter(is_foreign) {
        let Some(catalog) = catalogs.get(&address.workspace) else { continue };
        let spec = WorkloadPlacementSpec::deserialize(&state.0[address]["spec"]).ok();
        match spec.as_ref().and_then(|spec| catalog.resolve(&address.namespace, spec).ok()) {
            Some(it) => {
                let ids = it.objects.into_iter().chain(it.dependencies);
                claims.extend(ids.map(|id| ((&address.workspace, id), address)));
            }
            None => invalid.push((address, spec)),
        }
    }
    found.pruned.retain(|address| {
        let manifests = manifests_of(address.kind, &state.0[address]);
        let user = manifests.iter().find_map(|manifest| {
            let id = catalogs.get(&address.workspace)?.canonical(manifest.id());
            let mut invalid = invalid.iter().filter(|(it, _)| it.workspace == address.workspace);
            let doubtful = invalid.find(|(it, spec)| may_use(&it.namespace, spec.as_ref(), &id));
            claims.get(&(&address.workspace, id)).or(doubtful.map(|(it, _)| it))
        });
        found.in_use.extend(user.map(|&user| (address.clone(), user.clone())));
        user.is_none()
    });
    found
}

/// Whether a manifest is within the reach of a placement that cannot be resolved, and so runs what it last selected.
fn may_use(namespace: &str, spec: Option<&WorkloadPlacementSpec>, id: &ManifestId) -> bool {
    let reaches = |spec: &WorkloadPlacementSpec| {
        spec.cluster_scoped_selector.is_some()
            || spec.workloads.iter().any(|it| it.kind == id.kind && it.name == id.name)
    };
    id.namespace == namespace || (id.namespace.is_empty() && spec.is_none_or(reaches))
}
