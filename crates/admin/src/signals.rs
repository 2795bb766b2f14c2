//! The annotations by which a user tells the controller to go ahead.

use berth_hub::Hub;
use berth_placement_api::Timestamp;
use berth_placement_api::conditions::BRAKED;
use berth_placement_api::names::{ACKNOWLEDGED_ANNOTATION, REBALANCE_ANNOTATION};
use serde_json::{Value, json};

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

/// How to acknowledge a policy, a placement or the edits of targets.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AcknowledgeOptions {
    /// Says what would follow, and changes nothing.
    pub dry_run: bool,
    /// For a placement: releases the hold that keeps objects running, and no other.
    pub remove: bool,
}

/// Lets a policy, as it is written now, evict all that it rejects. The next edit is braked again.
///
/// # Errors
/// If there is no such policy, or the hub refuses.
pub async fn acknowledge(
    hub: &Hub,
    policy: &str,
    options: &AcknowledgeOptions,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let api = Api::of(hub);
    let stored = api.get(POLICY, "", policy).await?.ok_or_else(|| {
        Error::Declined(format!(
            "there is no PlacementPolicy {policy}: for a placement, run `berth acknowledge --placement {policy}` in its namespace, \
             and for edits of targets, `berth acknowledge`"
        ))
    })?;
    for words in consequences(&stored) {
        notes(Note::Warning(words));
    }
    if !options.dry_run {
        let generation = stored["metadata"]["generation"].to_string();
        let patch = json!({"metadata": {"annotations": {ACKNOWLEDGED_ANNOTATION: generation}}});
        api.patch(POLICY, "", policy, &patch).await?;
    }
    notes(Note::Changed(api.describe(POLICY, "", policy), Change::Acknowledged));
    Ok(())
}

/// What follows from acknowledging a policy, and the way around that.
fn consequences(policy: &Value) -> [String; 2] {
    let name = policy.name();
    // The figures of an earlier generation say nothing of this one.
    let is_current = policy["status"]["observedGeneration"] == policy["metadata"]["generation"];
    let Some(brake) = policy.condition(BRAKED).filter(|_| is_current && policy.holds(BRAKED))
    else {
        return [
            format!("{name} is not braked, and once acknowledged this generation never will be"),
            format!(
                "to put the brake back, run \
                 `kubectl annotate placementpolicy {name} {ACKNOWLEDGED_ANNOTATION}-`"
            ),
        ];
    };
    // The message goes on to recommend this very command.
    let figures = brake.text("/message").split(". ").next().unwrap_or_default();
    [
        format!(
            "{name} is braked. {figures}. Once it is acknowledged, all of those may go at once"
        ),
        "if that is not meant, fix the policy or delete it".to_owned(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_says_what_will_go_or_how_to_put_the_brake_back() {
        let message = "This generation has evicted 2 shares, and rejects 16 more. If that is meant, run berth acknowledge eu.";
        let mut policy = json!({"metadata": {"name": "eu", "generation": 2}, "status": {
            "observedGeneration": 2,
            "conditions": [{"type": BRAKED, "status": "True", "message": message}],
        }});
        let [effect, other_way] = consequences(&policy);
        assert!(effect.contains("rejects 16 more. Once it is acknowledged"), "{effect}");
        assert!(other_way.contains("fix the policy or delete it"));
        policy["metadata"]["generation"] = 3.into();
        assert!(consequences(&policy)[1].ends_with("placementpolicy eu berth.dev/acknowledged-`"));
    }
}
