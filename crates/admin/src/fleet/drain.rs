//! Closing a target to placements, emptying it, and opening it again.

use std::time::Duration;

use berth_hub::Hub;
use berth_placement_api::Mobility;
use berth_placement_api::matching::NO_EXECUTE;
use berth_placement_api::names::{FORCE_DRAIN_ANNOTATION, UNJOINING_TAINT};
use berth_placement_api::remove_orphaned_command;
use serde_json::{Value, json};

use super::copies::Copies;
use super::holders::{Holder, Obstacle, holders};
use crate::api::Api;
use crate::api::kinds::TARGET;
use crate::json::Parts;
use crate::patience::{Awaited, Patience, some_of};
use crate::{Change, Error, Note, Notes};

/// How to drain a target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DrainOptions {
    /// Stops the replicas of every placement here before those that replace them are ready.
    /// What has nowhere to go, is suspended or is pinned still stays.
    pub force: bool,
    /// How long to wait. The drain goes on afterwards.
    pub timeout: Duration,
}

impl Default for DrainOptions {
    fn default() -> Self {
        Self { force: false, timeout: Duration::from_mins(10) }
    }
}

/// Adds no placement to a target from now on. What runs there stays.
///
/// # Errors
/// If there is no such target, or the hub refuses.
pub async fn cordon(hub: &Hub, name: &str, notes: Notes<'_>) -> Result<(), Error> {
    edit(hub, name, |_| json!({"spec": {"unschedulable": true}}), Change::Cordoned, notes).await
}

/// Ends a cordon, a drain and its force, and an unjoin that did not finish.
///
/// # Errors
/// If there is no such target, or the hub refuses.
pub async fn uncordon(hub: &Hub, name: &str, notes: Notes<'_>) -> Result<(), Error> {
    let patch = |target: &Value| {
        let mut patch = with_leaving_taint(target, false);
        patch["metadata"]["annotations"][FORCE_DRAIN_ANNOTATION] = Value::Null;
        patch["spec"]["unschedulable"] = Value::Null;
        patch["spec"]["draining"] = Value::Null;
        patch
    };
    edit(hub, name, patch, Change::Uncordoned, notes).await
}

/// A patch that adds or removes the taint of an unjoin. A list is replaced whole, so it carries a precondition.
pub(super) fn with_leaving_taint(target: &Value, is_wanted: bool) -> Value {
    let present = target.items("/spec/taints");
    let taint = json!({"key": UNJOINING_TAINT, "effect": NO_EXECUTE});
    if present.iter().any(|it| it["key"] == taint["key"]) == is_wanted {
        return json!({});
    }
    let others = present.iter().filter(|it| it["key"] != taint["key"]);
    let taints: Vec<_> = others.chain(is_wanted.then_some(&taint)).collect();
    let version = &target["metadata"]["resourceVersion"];
    json!({"metadata": {"resourceVersion": version}, "spec": {"taints": taints}})
}

pub(super) async fn edit(
    hub: &Hub,
    name: &str,
    patch: impl Fn(&Value) -> Value,
    change: Change,
    notes: Notes<'_>,
) -> Result<(), Error> {
    const TRIES: usize = 5;
    let api = Api::of(hub);
    for left in (0..TRIES).rev() {
        let target = api.require(TARGET, "", name).await?;
        match api.patch(TARGET, "", name, &patch(&target)).await {
            Err(error) if error.has_code(409) && left > 0 => {}
            Err(error) => return Err(error),
            Ok(_) => break,
        }
    }
    notes(Note::Changed(api.describe(TARGET, "", name), change));
    Ok(())
}

/// Moves away all that can move, and waits for that and for the published copies. What goes everywhere stays, with a warning.
///
/// # Errors
/// [`Error::Unfinished`], if a pinned placement stays or the time runs out.
pub async fn drain(
    hub: &Hub,
    name: &str,
    options: &DrainOptions,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let mut patience = Patience::new(options.timeout, notes);
    let copies = Copies::of(hub, name).await?;
    let add_ons = empty(hub, name, &copies, options.force, &mut patience, notes).await?;
    for Holder { name, .. } in add_ons {
        notes(Note::Warning(format!("{name} stays, because it goes Everywhere")));
    }
    notes(Note::Changed(Api::of(hub).describe(TARGET, "", name), Change::Drained));
    Ok(())
}

/// Drains, and returns the placements that stay because they go everywhere.
pub(super) async fn empty(
    hub: &Hub,
    name: &str,
    copies: &Copies,
    force: bool,
    patience: &mut Patience<'_>,
    notes: Notes<'_>,
) -> Result<Vec<Holder>, Error> {
    let target = Api::of(hub).require(TARGET, "", name).await?;
    if force {
        warn_of_force(name, &holders(hub, name, copies).await?, notes);
    } else if target.annotation(FORCE_DRAIN_ANNOTATION) == Some("true") {
        notes(Note::Warning(format!(
            "this ends the force of an earlier drain: what is left on {name} waits for its \
             replacements again"
        )));
    }
    let annotations = json!({FORCE_DRAIN_ANNOTATION: force.then_some("true")});
    let patch = json!({"metadata": {"annotations": annotations}, "spec": {"draining": true}});
    edit(hub, name, |_| patch.clone(), Change::Draining, notes).await?;
    let goes_on = format!("{name} goes on draining until `berth uncordon {name}`");
    loop {
        let Some(holders) = patience.tolerate(holders(hub, name, copies).await).await? else {
            continue;
        };
        let of = |mobility| holders.iter().filter(move |it| it.mobility == mobility);
        let awaited = |it: &Holder| Awaited {
            what: format!("{} to leave", it.name),
            why: Some(it.why.clone()),
        };
        let moving: Vec<_> = of(Mobility::Free).map(awaited).collect();
        let pinned: Vec<_> = of(Mobility::Pinned).map(|it| it.name.clone()).collect();
        if !moving.is_empty() {
            if let Err(error) = patience.wait_for_each(&moving).await {
                of(Mobility::Free).for_each(|it| notes(Note::Warning(next_step(it))));
                return Err(Error::Unfinished(format!("{error}. {goes_on}")));
            }
        } else if pinned.is_empty() {
            return Ok(holders);
        } else {
            return Err(Error::Unfinished(format!(
                "berth moves no data, so what is pinned stays: {}. Move the data, and then set \
                 spec.movement to Free, or delete the placement. {goes_on}",
                some_of(&pinned)
            )));
        }
    }
}

fn warn_of_force(target: &str, holders: &[Holder], notes: Notes<'_>) {
    let is_hit = |it: &&Holder| it.mobility == Mobility::Free && it.obstacle != Obstacle::Suspended;
    let hit: Vec<_> = holders.iter().filter(is_hit).map(|it| it.name.as_str()).collect();
    if !hit.is_empty() {
        notes(Note::Warning(format!(
            "--force stops the replicas on {target} before their replacements are ready, \
             for each of: {}",
            hit.join(", ")
        )));
    }
    notes(Note::Warning(
        "--force does not remove what has nowhere to go, is suspended or is pinned".to_owned(),
    ));
}

/// What to do about a placement that has not left in time.
fn next_step(Holder { name, obstacle, why, .. }: &Holder) -> String {
    match obstacle {
        Obstacle::Move => format!("{name} is still moving ({why}): see `berth status {name}`"),
        Obstacle::Replacement(cluster) => format!(
            "{name} leaves once its replacement on {cluster} is ready ({why}): fix that and apply \
             its files again, or drain with --force to stop it here first"
        ),
        Obstacle::Revision => format!(
            "{name} cannot start elsewhere with its newest revision ({why}): apply a good \
             revision, or run `berth acknowledge {name}` to go on with this one"
        ),
        Obstacle::Cycle => format!(
            "{name} is in a cycle of moves that wait for each other: add capacity, scale one of \
             them down, or drain with --force"
        ),
        Obstacle::Orphaned(decision) => format!(
            "{name} is Orphaned, so nothing moves it: apply the placement again, or remove its \
             workloads with `{}`",
            remove_orphaned_command(decision)
        ),
        Obstacle::NowhereToGo => format!(
            "{name} has nowhere to go, so even a forced drain leaves it: \
             see `berth explain {name} --live`"
        ),
        Obstacle::Suspended => {
            format!("{name} is suspended, so even a forced drain leaves it: clear its spec.suspend")
        }
        Obstacle::Copy => format!(
            "{name} has a published copy that still lists the cluster, so other tools still deploy \
             there: see `berth status {name}`"
        ),
        Obstacle::Unreadable => {
            format!("{name} has not left: ask its owner for `berth status {name}`")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_owners_taints_stay() {
        let own = json!({"key": "gpu", "effect": "NoSchedule"});
        let target = json!({"metadata": {"resourceVersion": "7"}, "spec": {"taints": [own]}});
        assert_eq!(with_leaving_taint(&target, false), json!({}));
        let tainted = with_leaving_taint(&target, true);
        assert_eq!(
            tainted["spec"]["taints"],
            json!([own, {"key": UNJOINING_TAINT, "effect": "NoExecute"}])
        );
        assert_eq!(with_leaving_taint(&tainted, false), target);
    }
}
