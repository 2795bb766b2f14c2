//! Renamed placements. The controller hands a deleted placement's shares to one that selects the same workloads,
//! but only if it knows that one already.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_hub::Hub;
use berth_manifests::{Application, Catalog};
use berth_placement_api::conditions::STALLED;
use berth_placement_api::names::SET_LABEL;
use berth_placement_api::{WorkloadPlacementSpec, WorkspacePath};
use serde::Deserialize;
use serde_json::Value;

use super::draft::Draft;
use super::needed::survivors;
use super::settle::{MOMENT, is_observed, look};
use crate::api::kinds::PLACEMENT;
use crate::json::Parts;
use crate::patience::{Patience, some_of};
use crate::state::{Address, State, catalogs_of};
use crate::{Change, Error, Notes, Problem};

/// A placement of the files selects workloads that one on the hub runs, which the files do not have.
pub(super) struct Rename {
    pub(super) old: Address,
    pub(super) new: Address,
    /// The index of the new placement's input.
    input: usize,
    /// Whether the new one runs all that the old one does, on the same terms.
    pub(super) is_pure: bool,
}

/// The renames of those stored placements that `is_old` accepts.
pub(super) fn find(draft: &Draft, state: &State, is_old: impl Fn(&Address) -> bool) -> Vec<Rename> {
    let olds: Vec<_> = state.of_kind(PLACEMENT).filter(|(address, _)| is_old(address)).collect();
    if olds.is_empty() {
        return Vec::new();
    }
    let after = catalogs_of(survivors(state, &draft.items, &draft.leftovers.pruned));
    let news: Vec<_> = (draft.items.iter().filter(|it| it.address.kind == PLACEMENT))
        .filter_map(|item| Some((item, resolve(&after, &item.address, &item.object)?)))
        .collect();
    let mut claims = BTreeMap::new();
    for (index, (item, (_, application))) in news.iter().enumerate() {
        claims
            .extend(application.exclusive.iter().map(|id| ((&item.address.workspace, id), index)));
    }
    let (before, mut renames) = (state.catalogs(), Vec::new());
    for (old, stored) in olds {
        // The files may be what makes an invalid placement valid again.
        let resolved = resolve(&before, old, stored).or_else(|| resolve(&after, old, stored));
        let Some((spec, ran)) = resolved else { continue };
        let heirs: BTreeSet<_> = ran
            .exclusive
            .iter()
            .filter_map(|id| claims.get(&(&old.workspace, id)).copied())
            .collect();
        for (item, (new_spec, runs)) in heirs.into_iter().map(|index| &news[index]) {
            let is_pure = spec == *new_spec
                && ran.exclusive.iter().all(|id| runs.exclusive.binary_search(id).is_ok());
            let (old, new) = (old.clone(), item.address.clone());
            renames.push(Rename { old, new, input: item.input, is_pure });
        }
    }
    renames
}

fn resolve(
    catalogs: &BTreeMap<WorkspacePath, Catalog>,
    address: &Address,
    placement: &Value,
) -> Option<(WorkloadPlacementSpec, Application)> {
    let spec = WorkloadPlacementSpec::deserialize(&placement["spec"]).ok()?;
    let application = catalogs.get(&address.workspace)?.resolve(&address.namespace, &spec).ok()?;
    Some((spec, application))
}

/// How to rename each placement that stays on the hub, and whose workloads one of the files selects.
pub(super) fn advice(draft: &Draft, state: &State) -> Vec<Problem> {
    let advise = |Rename { old, new, input, .. }| {
        let how = match state.0[&old].label(SET_LABEL) {
            Some(set) => format!("apply all the files of its set with --prune --set {set}"),
            None => "apply it under its old name with --set NAME, and then under the new one \
                     with --prune --set NAME"
                .to_owned(),
        };
        let advice = format!("to rename the placement {} to {}, {how}", old.name, new.name);
        Problem::new(input, "metadata.name", advice)
    };
    find(draft, state, |it| draft.spares(it)).into_iter().map(advise).collect()
}

/// Waits until the controller knows the new placements, so that the old ones may be deleted.
pub(super) async fn until_seen(
    hub: &Hub,
    renames: &[Rename],
    timeout: Duration,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let is_seen = |it: &Value| is_observed(it) && !it.is_being_deleted();
    until(hub, renames, Patience::new(timeout, notes), is_seen).await.map_err(|error| match error {
        Error::Unfinished(why) => Error::Unfinished(format!(
            "{why}. Nothing was pruned: apply again while a controller runs"
        )),
        other => other,
    })
}

/// A deletion cannot be taken back, so a placement that is applied meanwhile goes all the same.
pub(super) fn check_none_is_being_deleted(
    applied: &BTreeMap<Address, Change>,
    state: &State,
) -> Result<(), Error> {
    let doomed = state
        .of_kind(PLACEMENT)
        .filter(|(address, it)| applied.contains_key(address) && it.is_being_deleted());
    let names: Vec<_> = doomed.map(|(it, _)| format!("{}/{}", it.namespace, it.name)).collect();
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::Unfinished(format!(
        "{} is being deleted, which cannot be taken back: apply the files again once it has gone",
        some_of(&names)
    )))
}

/// Gives the new placements a moment to stop saying that the old ones claim their workloads.
pub(super) async fn until_taken_over(hub: &Hub, renames: &[Rename]) -> Result<(), Error> {
    match until(hub, renames, Patience::new(MOMENT, &|_| {}), |it| !it.holds(STALLED)).await {
        // One that is stalled for another cause says so itself.
        Err(Error::Unfinished(_)) => Ok(()),
        other => other,
    }
}

async fn until(
    hub: &Hub,
    renames: &[Rename],
    mut patience: Patience<'_>,
    is_done: impl Fn(&Value) -> bool,
) -> Result<(), Error> {
    let mut awaited: BTreeMap<_, _> = renames.iter().map(|it| (it.new.clone(), &it.old)).collect();
    while !awaited.is_empty() {
        let Some(now) = patience.tolerate(look(hub, &awaited).await).await? else { continue };
        awaited.retain(|address, _| !now.0.get(address).is_some_and(&is_done));
        let names: Vec<_> = (awaited.iter())
            .map(|(new, old)| {
                format!("{}/{}, which replaces {}", new.namespace, new.name, old.name)
            })
            .collect();
        if !names.is_empty() {
            patience.wait_for(&format!("the controller to see {}", some_of(&names))).await?;
        }
    }
    Ok(())
}
