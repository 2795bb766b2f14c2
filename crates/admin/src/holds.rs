//! Releasing what berth holds back of targets and of placements.

use std::collections::BTreeSet;

use berth_hub::Hub;
use berth_placement_api::conditions::HELD;
use berth_placement_api::matching::labels_of;
use berth_placement_api::names::{ACKNOWLEDGED_ANNOTATION, UNJOINING_TAINT};
use berth_placement_api::{HeldBack, HoldReason, SyncTarget, Taint, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::kinds::{PLACEMENT, TARGET};
use crate::api::{Api, Kind, side_by_side};
use crate::error::or_unserved;
use crate::json::Parts;
use crate::{AcknowledgeOptions, Change, Error, Note, Notes, overview, placement_overview};

/// Lets the held edits of every target of the workspace reach running shares, and says what each edit is.
///
/// If there are none, it says what else is held back.
///
/// # Errors
/// If the hub refuses, or a target is edited again meanwhile. The others are acknowledged all the same.
pub async fn acknowledge_targets(
    hub: &Hub,
    options: &AcknowledgeOptions,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let api = &Api::of(hub);
    let mut held = or_unserved(api.list(TARGET, "", "").await)?;
    // An edit that moves nothing yet has no condition, and waits all the same.
    held.retain(|it| SyncTarget::deserialize(it).is_ok_and(|it| it.has_unaccepted_edit()));
    if held.is_empty() {
        notes(Note::Warning(
            "no edit of a SyncTarget is held back, so nothing was acknowledged".to_owned(),
        ));
        overview(hub, None).await?.held_back().into_iter().for_each(|it| notes(Note::Warning(it)));
    }
    let mut calls = Vec::new();
    for stored in held {
        calls.push(async move { Ok(acknowledge_target(api, stored, options, notes).await.err()) });
    }
    Error::of_all(side_by_side(calls).await?.into_iter().flatten().collect())
}

async fn acknowledge_target(
    api: &Api,
    stored: Value,
    options: &AcknowledgeOptions,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let described = api.describe(TARGET, "", stored.name());
    let target = SyncTarget::deserialize(&stored)
        .map_err(|cause| Error::Declined(format!("{described} is malformed: {cause}")))?;
    let digest = target.terms_digest();
    if !options.dry_run {
        let is_same =
            |it: &Value| SyncTarget::deserialize(it).is_ok_and(|it| it.terms_digest() == digest);
        annotate(api, TARGET, stored, &digest, is_same).await?;
    }
    notes(Note::Changed(
        format!("{described} ({})", edits(&target).join(", ")),
        Change::Acknowledged,
    ));
    Ok(())
}

/// How a target's labels and taints differ from the accepted ones.
fn edits(target: &SyncTarget) -> Vec<String> {
    let accepted = target.status.accepted.clone().unwrap_or_default();
    let (old, new) = (&accepted.labels, labels_of(&target.metadata));
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let labels = keys.into_iter().filter_map(|key| match (old.get(key), new.get(key)) {
        (None, Some(new)) => Some(format!("label {key}={new} added")),
        (Some(old), None) => Some(format!("label {key}={old} removed")),
        (Some(old), Some(new)) if old != new => {
            Some(format!("label {key} changed from {old} to {new}"))
        }
        _ => None,
    });
    let only_in = |these: &[Taint], those: &[Taint], verb: &str| -> Vec<String> {
        let own = these.iter().filter(|it| it.key != UNJOINING_TAINT && !those.contains(it));
        own.map(|Taint { key, value, effect, .. }| {
            let value = value.as_ref().map(|it| format!("={it}")).unwrap_or_default();
            format!("taint {key}{value}:{effect} {verb}")
        })
        .collect()
    };
    let (old, new) = (&accepted.taints, &target.spec.taints);
    labels.chain(only_in(new, old, "added")).chain(only_in(old, new, "removed")).collect()
}

/// Releases what is held back of one placement, once.
///
/// # Errors
/// [`Error::Declined`], if nothing is held, or if another command releases it. The text then names that command.
pub async fn acknowledge_placement(
    hub: &Hub,
    namespace: &str,
    name: &str,
    options: &AcknowledgeOptions,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let api = Api::of(hub);
    let stored = match api.require(PLACEMENT, namespace, name).await {
        Ok(stored) => stored,
        Err(error) => {
            // One that went with its CRD is held all the same.
            let orphaned = placement_overview(hub, Some(namespace), name).await;
            let held = orphaned.ok().and_then(|it| it.held_back().pop());
            return Err(held.map_or(error, Error::Declined));
        }
    };
    let (reason, what) = releasable(&stored, options.remove)?;
    let effect = if options.remove { ". Once this is acknowledged, that is removed" } else { "" };
    notes(Note::Warning(format!("{namespace}/{name} is held: {reason}: {what}{effect}")));
    if !options.dry_run {
        let shown = |it: &Value| {
            (releasable(it, options.remove).ok(), it["metadata"]["generation"].clone())
        };
        let (before, value) = (shown(&stored), format!("{reason}/{}", Timestamp::now()));
        annotate(&api, PLACEMENT, stored, &value, |it| shown(it) == before).await?;
    }
    notes(Note::Changed(api.describe(PLACEMENT, namespace, name), Change::Acknowledged));
    Ok(())
}

/// The first of a placement's holds that an acknowledgement releases, with its message but not its command.
///
/// The command that another hold prints must not remove a workload, so that takes `remove`.
fn releasable(placement: &Value, remove: bool) -> Result<(HoldReason, String), Error> {
    let name = format!("{}/{}", placement.namespace(), placement.name());
    let Some(held) = placement.condition(HELD).filter(|_| placement.holds(HELD)) else {
        return Err(Error::Declined(format!(
            "nothing of {name} is held back: see `berth status {name}`"
        )));
    };
    let all = HeldBack::listed_in(held.text("/reason"), held.text("/message"));
    let found = all.iter().find_map(|&HeldBack { reason, ref message, .. }| {
        let what = message.rsplit_once(". To ").map_or(&**message, |it| it.0);
        let takes_deletion = message.contains("run: kubectl delete");
        (reason.is_released_on_placement()
            && reason.removes_workloads() == remove
            && !takes_deletion)
            .then(|| (reason, what.to_owned()))
    });
    found.ok_or_else(|| {
        Error::Declined(format!("this does not release {name}, which is held: {}", held.words()))
    })
}

/// Writes an acknowledgement on just the state that was shown. A write that leaves `is_same` true is no obstacle.
async fn annotate(
    api: &Api,
    kind: Kind,
    mut stored: Value,
    value: &str,
    is_same: impl Fn(&Value) -> bool,
) -> Result<(), Error> {
    const TRIES: usize = 5;
    let [namespace, name, uid] =
        [stored.namespace(), stored.name(), stored.uid()].map(str::to_owned);
    for _ in 0..TRIES {
        let patch = json!({"metadata": {
            "resourceVersion": stored["metadata"]["resourceVersion"],
            "annotations": {ACKNOWLEDGED_ANNOTATION: value},
        }});
        match api.patch(kind, &namespace, &name, &patch).await {
            Err(error) if error.has_code(409) => {
                stored = api.require(kind, &namespace, &name).await?;
            }
            other => return other.map(drop),
        }
        if stored.uid() != uid || !is_same(&stored) {
            break;
        }
    }
    Err(Error::Declined(format!(
        "{} changed meanwhile, and was not acknowledged: check it with `berth status`, and try again",
        api.describe(kind, &namespace, &name)
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_remove_releases_a_hold_that_keeps_workloads_running() {
        let reason = |message: &str, remove| {
            let held = json!({"type": HELD, "status": "True", "reason": "ObjectsUnselected", "message": message});
            releasable(&json!({"status": {"conditions": [held]}}), remove).ok().map(|it| it.0)
        };
        let (alone, both) = ("It runs. To remove it, run: a", "It runs\nSoaking: It waits");
        assert_eq!(reason(alone, false), None);
        assert_eq!(reason(both, false), Some(HoldReason::Soaking));
        assert_eq!(reason(both, true), Some(HoldReason::ObjectsUnselected));
    }
}
