//! Placements are stored last, but a new `suspend` or `rollout` must hold for the manifests that come with it.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_hub::Hub;
use serde_json::{Value, json};

use super::settle::look;
use super::wrap::Item;
use crate::api::kinds::{PLACEMENT, SECRET, WORKLOAD};
use crate::api::{Api, side_by_side};
use crate::json::Parts;
use crate::patience::Patience;
use crate::state::{Address, State};
use crate::{Error, Notes};

/// Owns the fields until the placement is stored. As `berth` it would drop all the others, and
/// after a merge patch no later apply could remove them.
const MANAGER: &str = "berth-ahead";

/// Sets the brakes of the stored placements, and waits until the controller has seen them.
pub(super) async fn set(
    hub: &Hub,
    items: &[Item],
    state: &State,
    timeout: Duration,
    notes: Notes<'_>,
) -> Result<(), Error> {
    if !items.iter().any(|it| matches!(it.address.kind, WORKLOAD | SECRET)) {
        return Ok(());
    }
    let mut writes = Vec::new();
    for Item { address, object, .. } in items.iter().filter(|it| it.address.kind == PLACEMENT) {
        let Some(stored) = state.0.get(address) else { continue };
        let Some(spec) = ahead(object, stored) else { continue };
        writes.push(async move {
            let written = write(hub, address, stored, json!({"spec": spec})).await?;
            Ok((address.clone(), written["metadata"]["generation"].as_i64()))
        });
    }
    let mut unseen: BTreeMap<_, _> = side_by_side(writes).await?.into_iter().collect();
    let mut patience = Patience::new(timeout, notes);
    while !unseen.is_empty() {
        let Some(now) = patience.tolerate(look(hub, &unseen).await).await? else { continue };
        unseen.retain(|address, generation| {
            // No controller has ever seen one without a status, so nothing of it runs.
            let seen =
                now.0.get(address).and_then(|it| it["status"]["observedGeneration"].as_i64());
            seen.is_some() && seen < *generation
        });
        if !unseen.is_empty() {
            let what = "the controller to see the new suspend or rollout, before the manifests \
                        that it must hold for are stored";
            patience.wait_for(what).await?;
        }
    }
    Ok(())
}

/// Leaves the fields to the stored placements, also those of an earlier apply that failed halfway.
pub(super) async fn hand_over(hub: &Hub, items: &[Item], state: &State) -> Result<(), Error> {
    let mut writes = Vec::new();
    for Item { address, .. } in items.iter().filter(|it| it.address.kind == PLACEMENT) {
        let Some(stored) = state.0.get(address) else { continue };
        if stored.items("/metadata/managedFields").iter().any(|it| it["manager"] == MANAGER) {
            writes.push(write(hub, address, stored, json!({})));
        }
    }
    side_by_side(writes).await.map(drop)
}

async fn write(
    hub: &Hub,
    address: &Address,
    stored: &Value,
    mut fields: Value,
) -> Result<Value, Error> {
    // With the uid, this cannot bring back a placement that has just been deleted.
    fields["metadata"]["uid"] = stored.uid().into();
    let object = PLACEMENT.object(&address.namespace, &address.name, fields);
    Api::at(hub, &address.workspace)?.apply_as(MANAGER, &object, false).await
}

/// The part of a placement's spec to store before its manifests, if any of that is new.
fn ahead(given: &Value, stored: &Value) -> Option<Value> {
    let (given, mut spec, mut is_new) = (&given["spec"], json!({}), false);
    for (field, is_set) in
        [("suspend", given["suspend"] == true), ("rollout", given["rollout"].is_object())]
    {
        if is_set {
            is_new |= given[field] != stored["spec"][field];
            spec[field] = given[field].clone();
        }
    }
    is_new.then_some(spec)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suspension_and_a_rollout_go_first_and_a_resumption_last() {
        let of =
            |given: Value, stored: Value| ahead(&json!({"spec": given}), &json!({"spec": stored}));
        let (suspended, slow) =
            (json!({"suspend": true}), json!({"rollout": {"maxUnavailable": 1}}));
        assert_eq!(of(json!({"suspend": true, "replicas": 2}), json!({})), Some(suspended.clone()));
        assert_eq!(of(slow.clone(), json!({"rollout": {}})), Some(slow.clone()));
        assert_eq!(of(slow.clone(), slow), None);
        assert_eq!(of(json!({}), suspended), None);
    }
}
