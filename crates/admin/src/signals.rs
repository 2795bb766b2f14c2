//! The annotations by which a user tells the controller to go ahead.

use berth_hub::Hub;
use berth_placement_api::Timestamp;
use berth_placement_api::conditions::BRAKED;
use berth_placement_api::names::{ACKNOWLEDGED_ANNOTATION, REBALANCE_ANNOTATION};
use serde_json::json;

use crate::api::kinds::{PLACEMENT, POLICY};
use crate::api::{Api, side_by_side};
use crate::json::Parts;
use crate::{Change, Error, Note, Notes};

/// Has placements decided afresh, once, as if they held nothing.
///
/// A name may be `namespace/name`. With no `names` it takes all of the namespace, and with no namespace either, all of the workspace.
///
/// # Errors
/// If a named placement does not exist, in which case none is touched.
pub async fn rebalance(
    hub: &Hub,
    namespace: Option<&str>,
    names: &[String],
    notes: Notes<'_>,
) -> Result<(), Error> {
    let (api, namespace) = (&Api::of(hub), namespace.unwrap_or_default());
    let placements = if names.is_empty() {
        api.list(PLACEMENT, namespace, "").await?
    } else {
        let keys = names.iter().map(|name| name.split_once('/').unwrap_or((namespace, name)));
        side_by_side(keys.map(|(within, name)| api.require(PLACEMENT, within, name)).collect())
            .await?
    };
    if placements.is_empty() {
        notes(Note::Warning("there is no placement to rebalance".to_owned()));
    }
    let patch =
        &json!({"metadata": {"annotations": {REBALANCE_ANNOTATION: Timestamp::now().to_string()}}});
    let mut calls = Vec::new();
    for placement in &placements {
        calls.push(async move {
            let (namespace, name) = (placement.namespace(), placement.name());
            api.patch(PLACEMENT, namespace, name, patch).await?;
            notes(Note::Changed(api.describe(PLACEMENT, namespace, name), Change::Rebalancing));
            Ok(())
        });
    }
    side_by_side(calls).await.map(drop)
}

/// Lets a policy, as it is written now, evict all that it rejects. The next edit is braked again.
///
/// # Errors
/// If there is no such policy, or the hub refuses.
pub async fn acknowledge(hub: &Hub, policy: &str, notes: Notes<'_>) -> Result<(), Error> {
    let api = Api::of(hub);
    let stored = api.require(POLICY, "", policy).await?;
    if !stored.holds(BRAKED) {
        notes(Note::Warning(format!(
            "{policy} is not braked, and this generation now never will be"
        )));
    }
    let generation = stored["metadata"]["generation"].to_string();
    let patch = json!({"metadata": {"annotations": {ACKNOWLEDGED_ANNOTATION: generation}}});
    api.patch(POLICY, "", policy, &patch).await?;
    notes(Note::Changed(api.describe(POLICY, "", policy), Change::Acknowledged));
    Ok(())
}
