//! Taking a cluster out of the fleet.

use std::time::Duration;

use berth_hub::Hub;
use berth_placement_api::Mobility;
use berth_placement_api::layout::{HUB_CREDENTIALS, SYSTEM_NAMESPACE, target_namespace};
use serde_json::Value;

use super::copies::Copies;
use super::drain::{edit, empty, with_leaving_taint};
use super::join::check_credentials;
use super::member::{Remains, remove_syncer};
use super::objects;
use crate::api::Api;
use crate::api::kinds::{NAMESPACE, SECRET, TARGET};
use crate::json::Parts;
use crate::patience::{Patience, some_of};
use crate::{Change, Error, Note, Notes, pages};

/// How to take a cluster out.
#[derive(Clone)]
#[non_exhaustive]
pub struct UnjoinOptions {
    /// Does not drain. It is for a dead cluster: nothing will remove what berth has put there.
    pub force: bool,
    /// How long to wait for the cluster to be empty.
    pub timeout: Duration,
    /// The cluster itself. With it, the syncer and its rights are removed there too.
    pub member: Option<kube::Client>,
}

impl Default for UnjoinOptions {
    fn default() -> Self {
        Self { force: false, timeout: Duration::from_mins(10), member: None }
    }
}

impl std::fmt::Debug for UnjoinOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("UnjoinOptions").field("force", &self.force).finish_non_exhaustive()
    }
}

/// What [`unjoin`] has taken out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unjoined {
    /// False for a target with `spec.noSyncer`, which leaves no syncer to stop.
    pub had_syncer: bool,
}

/// Drains a target, removes what goes everywhere, and then deletes all that [`join`](crate::join) made.
///
/// # Errors
/// [`Error::Unfinished`], if something stays on the cluster. The target is then left draining.
/// [`Error::Declined`], if it is made from a ClusterProfile and `force` is not set.
pub async fn unjoin(
    hub: &Hub,
    name: &str,
    options: &UnjoinOptions,
    notes: Notes<'_>,
) -> Result<Unjoined, Error> {
    let (api, namespace) = (Api::of(hub), target_namespace(name));
    let target = api.get(TARGET, "", name).await?;
    // Without the target, this finishes an unjoin that was cut short.
    if target.is_none() && api.get(NAMESPACE, "", &namespace).await?.is_none() {
        return Err(Error::Declined(format!("there is no SyncTarget {name}")));
    }
    if let Some(target) = &target {
        check_profile(target, options.force, notes)?;
    }
    let had_syncer = target.as_ref().is_none_or(|it| it["spec"]["noSyncer"] != true);
    let member = options.member.clone().map(Api::member);
    if let Some(member) = &member {
        let secret = member.get(SECRET, SYSTEM_NAMESPACE, HUB_CREDENTIALS).await?;
        check_credentials(&objects::owner(hub.workspace(), name), secret.as_ref())?;
    }
    let is_in_use = !pages::shares(&api, name).await?.is_empty()
        || target.as_ref().is_some_and(|it| !it.items("/status/unmatchedShares").is_empty());
    match &target {
        _ if options.force && !had_syncer && !is_in_use => {}
        _ if options.force => notes(Note::Warning(format!(
            "nothing will clean {name} up: whatever berth has put on that cluster stays there, \
             until `{}` removes it",
            by_hand(name)
        ))),
        Some(target) if target["status"]["phase"] == "Ready" || !is_in_use => {
            vacate(hub, name, options.timeout, notes).await?;
        }
        _ if is_in_use => {
            let cure = if had_syncer { "start its syncer, or " } else { "" };
            return Err(Error::Declined(format!(
                "{name} is not Ready, so nothing can remove what runs there: \
                 {cure}if the cluster is gone for good, use --force"
            )));
        }
        _ => {}
    }
    if had_syncer && !options.force {
        check_is_empty(name, target.as_ref(), options.member.as_ref(), notes).await?;
    }

    // The target goes first: while it is there, the controller writes its pages again.
    let on_hub = objects::on_hub(name, hub.is_kcp()).into_iter().rev();
    let for_user = objects::for_user(name, "").into_iter().filter(|_| hub.is_kcp());
    for object in target.into_iter().chain(for_user).chain(on_hub) {
        api.delete(&object, notes).await?;
    }
    if let Some(member) = member {
        remove_syncer(&member, notes).await?;
    }
    Ok(Unjoined { had_syncer })
}

fn by_hand(name: &str) -> String {
    format!("berth unjoin {name} --without-hub --cluster-kubeconfig FILE")
}

/// The hub knows what a cluster runs only while that has a target, and a syncer that reports.
async fn check_is_empty(
    name: &str,
    target: Option<&Value>,
    member: Option<&kube::Client>,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let Some(member) = member else {
        if target.is_none_or(|it| it["status"]["phase"] != "Ready") {
            notes(Note::Warning(format!(
                "no syncer says what {name} still runs: `{}` lists that, and removes it",
                by_hand(name)
            )));
        }
        return Ok(());
    };
    match Remains::read(member.clone(), name).await?.placements() {
        None => Ok(()),
        Some(placements) => Err(Error::Unfinished(format!(
            "the cluster still runs {placements}, of which the hub knows nothing. Join it and start \
             its syncer, so that those move first, or remove them with `{}`. Then run this again",
            by_hand(name)
        ))),
    }
}

/// Deleting a target that mirrors a ClusterProfile only has the controller make it again.
fn check_profile(target: &Value, force: bool, notes: Notes<'_>) -> Result<(), Error> {
    let Some(profile) = target.pointer("/spec/clusterProfile") else { return Ok(()) };
    let name = target.name();
    let returns = format!(
        "the controller makes {name} again for as long as it follows the ClusterProfile {}/{}",
        profile.text("/namespace"),
        profile.text("/name")
    );
    if force {
        notes(Note::Warning(returns));
        return Ok(());
    }
    Err(Error::Declined(format!(
        "{returns}: empty it with `berth drain {name}`, or delete the profile. \
         --force deletes the target all the same"
    )))
}

/// Waits until no page lists a share, and no published copy lists the target.
async fn vacate(hub: &Hub, name: &str, timeout: Duration, notes: Notes<'_>) -> Result<(), Error> {
    let (api, mut patience) = (Api::of(hub), Patience::new(timeout, notes));
    let copies = Copies::of(hub, name).await?;
    let add_ons = empty(hub, name, &copies, false, &mut patience, notes).await?;
    let immune = add_ons.iter().filter(|it| it.mobility == Mobility::Tolerant);
    let immune: Vec<_> = immune.map(|it| it.name.clone()).collect();
    if !immune.is_empty() {
        return Err(Error::Unfinished(format!(
            "what goes Everywhere and tolerates every taint stays: {}. Take {name} out of its \
             clusterSelector and try again, or leave it running there with --force",
            some_of(&immune)
        )));
    }
    if !add_ons.is_empty() {
        let names: Vec<_> = add_ons.into_iter().map(|it| it.name).collect();
        let names = some_of(&names);
        notes(Note::Warning(format!(
            "no drain moves what goes Everywhere, so a taint removes it: {names}"
        )));
        edit(hub, name, |it| with_leaving_taint(it, true), Change::Configured, notes).await?;
    }
    loop {
        let Some(left) = patience.tolerate(pages::shares(&api, name).await).await? else {
            continue;
        };
        let mut left: Vec<_> = left.iter().map(|it| format!("{it} to be removed")).collect();
        let Some(target) = patience.tolerate(api.require(TARGET, "", name).await).await? else {
            continue;
        };
        left.extend(target.items("/status/unmatchedShares").iter().map(|it| {
            let share = it.text("/share/name");
            format!("{share}, which runs without an allocation (see `berth recover`)")
        }));
        let Some(listing) = patience.tolerate(copies.listing(hub).await).await? else { continue };
        left.extend(listing.values().map(|copy| format!("the {copy} to drop {name}")));
        if left.is_empty() {
            return Ok(());
        }
        patience.wait_for(&some_of(&left)).await?;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_target_of_a_profile_goes_only_by_force() {
        let mut target = json!({"metadata": {"name": "a"}, "spec": {"noSyncer": true}});
        assert!(check_profile(&target, false, &|_| {}).is_ok());
        target["spec"]["clusterProfile"] = json!({"namespace": "fleet", "name": "a"});
        let refusal = check_profile(&target, false, &|_| {}).unwrap_err().to_string();
        assert!(refusal.contains("fleet/a: empty it with `berth drain a`"), "{refusal}");
        assert!(check_profile(&target, true, &|_| {}).is_ok());
    }
}
