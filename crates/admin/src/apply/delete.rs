//! Taking objects off a hub.

use std::collections::{BTreeMap, BTreeSet};

use berth_hub::Hub;
use berth_placement_api::Input;
use berth_placement_api::conditions::READY;
use serde_json::Value;

use super::draft::Draft;
use super::settle::look;
use super::survey::Survey;
use super::wrap::housed;
use super::{ApplyOptions, needed};
use crate::api::kinds::{NAMESPACE, PLACEMENT, TARGET};
use crate::api::{Api, side_by_side};
use crate::json::Parts;
use crate::patience::{Patience, some_of};
use crate::state::Address;
use crate::{Change, Error, Note, Notes};

/// Undoes [`apply`](crate::apply). Of the options, `timeout` and `dry_run` count.
///
/// Placements go first, and the rest once their workloads are removed. Namespaces and targets stay,
/// and so does what the pods of another placement refer to.
///
/// # Errors
/// If the hub refuses, or a placement is not gone in time.
pub async fn delete(
    hub: &Hub,
    inputs: &[Input],
    options: &ApplyOptions,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let inputs = housed(inputs, hub.workspace());
    let mut state = Survey::take(hub, &inputs).await?.state;
    let draft = Draft::new(&inputs, &state, &ApplyOptions::default())?;
    let clashes = draft.clashes(&state);
    if !clashes.is_empty() {
        return Err(Error::Input(clashes));
    }
    let mut doomed = BTreeSet::new();
    for address in draft.given.iter().filter(|it| it.kind != NAMESPACE) {
        let Address { workspace, kind, namespace, name } = address;
        let api = Api::at(hub, workspace)?;
        let why = match state.0.get(address) {
            Some(_) if *kind == TARGET => format!("stays: `berth unjoin {name}` removes a target"),
            Some(_) => {
                doomed.insert(address.clone());
                continue;
            }
            // The list may have been forbidden, and then this says so.
            None => match api.get(*kind, namespace, name).await? {
                Some(_) => "stays: it is not berth's, or you may not list its kind".to_owned(),
                None => "is not on the hub".to_owned(),
            },
        };
        notes(Note::Warning(format!("{} {why}", api.describe(*kind, namespace, name))));
    }
    tell_of_kept(hub, &needed::spare(&mut doomed, &[], &state), "deleted", notes)?;
    let doomed = doomed.iter().filter_map(|it| state.0.remove_entry(it)).collect();
    remove(hub, doomed, options, notes).await
}

/// Warns of each object that stays for the sake of a placement.
pub(super) fn tell_of_kept(
    hub: &Hub,
    kept: &[(Address, Address)],
    verb: &str,
    notes: Notes<'_>,
) -> Result<(), Error> {
    for (kept, Address { namespace, name, .. }) in kept {
        let kept = Api::at(hub, &kept.workspace)?.describe(kept.kind, &kept.namespace, &kept.name);
        notes(Note::Warning(format!(
            "{kept} is not {verb}: the placement {namespace}/{name} uses it, or is invalid and may"
        )));
    }
    Ok(())
}

/// Deletes the placements, waits for their finalizers, and then deletes the rest.
pub(super) async fn remove(
    hub: &Hub,
    objects: Vec<(Address, Value)>,
    options: &ApplyOptions,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let (mut placements, rest): (BTreeMap<_, _>, BTreeMap<_, _>) =
        objects.into_iter().partition(|(address, _)| address.kind == PLACEMENT);
    delete_all(hub, &placements, options.dry_run, notes).await?;
    let mut patience = Patience::new(options.timeout, notes);
    while !placements.is_empty() && !options.dry_run {
        let Some(now) = patience.tolerate(look(hub, &placements).await).await? else { continue };
        placements
            .retain(|address, old| now.0.get(address).is_some_and(|it| it.uid() == old.uid()));
        let hold = |address: &Address| {
            let ready = now.0[address].condition(READY).filter(|it| it["status"] != "True");
            let why = ready.map(|it| format!(" ({})", it.text("/message"))).unwrap_or_default();
            format!("the workloads of {}/{} to be removed{why}", address.namespace, address.name)
        };
        if !placements.is_empty() {
            let holds: Vec<_> = placements.keys().map(hold).collect();
            patience.wait_for(&some_of(&holds)).await?;
        }
    }
    delete_all(hub, &rest, options.dry_run, notes).await
}

async fn delete_all(
    hub: &Hub,
    objects: &BTreeMap<Address, Value>,
    dry_run: bool,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let mut calls = Vec::new();
    for (Address { workspace, kind, namespace, name }, object) in objects {
        let api = Api::at(hub, workspace)?;
        if dry_run {
            notes(Note::Changed(api.describe(*kind, namespace, name), Change::Deleted));
        } else {
            calls.push(async move { api.delete(object, notes).await });
        }
    }
    side_by_side(calls).await.map(drop)
}
