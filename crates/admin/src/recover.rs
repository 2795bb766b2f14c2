//! Bringing a hub and its members to agree again, as after a restore from a backup.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use berth_hub::Hub;
use berth_placement_api::layout::SYSTEM_NAMESPACE;
use berth_placement_api::names::RESTORE_ACCEPTED_ANNOTATION;
use berth_placement_api::{
    AllocatedShare, DeletionPolicy, HeldBack, HoldReason, SyncTarget, UnmatchedShare,
};
use serde::Deserialize;
use serde_json::json;

use crate::api::Api;
use crate::api::kinds::{DECISION, PLACEMENT, TARGET};
use crate::error::or_unserved;
use crate::install::home::{find_home, no_home};
use crate::json::Parts;
use crate::{Change, Error, Note, Notes, pages};

/// One share in which a member and the hub disagree.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// The target's name.
    pub target: String,
    /// What the member runs.
    pub share: UnmatchedShare,
    /// What the hub asks of it.
    pub allocated: Option<AllocatedShare>,
}

/// All that the syncers of a workspace report to differ from the hub.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Differences {
    /// The shares, by target.
    pub shares: Vec<Difference>,
    /// The targets that report any.
    targets: Vec<SyncTarget>,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = |replicas: i32, revision: &str| {
            format!(
                "{replicas} replica{} of revision {revision}",
                if replicas == 1 { "" } else { "s" }
            )
        };
        let Self { target, share: UnmatchedShare { share, absent, .. }, allocated } = self;
        let runs = match share.revision.as_str() {
            _ if *absent => "nothing".to_owned(),
            "" => "an unknown revision".to_owned(),
            revision => words(share.replicas, revision),
        };
        let asked = match allocated {
            None => "does not allocate it".to_owned(),
            Some(it) if it.is_ending() => "withdraws it".to_owned(),
            Some(it) => format!("asks for {}", words(it.replicas, &it.revision)),
        };
        write!(f, "{share} on {target}: the cluster runs {runs}, and the hub {asked}")
    }
}

impl Differences {
    /// Reads them from the targets of the kubeconfig's workspace.
    ///
    /// # Errors
    /// If the targets or their allocations cannot be read.
    pub async fn read(hub: &Hub) -> Result<Self, Error> {
        let (api, mut found) = (Api::of(hub), Self { shares: Vec::new(), targets: Vec::new() });
        for stored in api.list(TARGET, "", "").await? {
            let name = stored.name();
            let target = SyncTarget::deserialize(&stored).map_err(|cause| {
                Error::Declined(format!("{} is malformed: {cause}", api.describe(TARGET, "", name)))
            })?;
            if target.status.unmatched_shares.is_empty() {
                continue;
            }
            let all = pages::shares(&api, name).await?;
            let mut all: HashMap<_, _> = all.into_iter().map(|it| (it.name.clone(), it)).collect();
            found.shares.extend(target.status.unmatched_shares.iter().map(|share| {
                let allocated = all.remove(&share.share.name);
                Difference { target: name.to_owned(), share: share.clone(), allocated }
            }));
            found.targets.push(target);
        }
        Ok(found)
    }

    /// Has the controller decide each of these placements as it runs. Their manifests must come from files.
    ///
    /// # Errors
    /// If the hub refuses.
    pub async fn adopt(&self, hub: &Hub, notes: Notes<'_>) -> Result<(), Error> {
        let home = Api::at(hub, &find_home(hub).await?.ok_or_else(no_home)?)?;
        let mut seen = BTreeSet::new();
        let running = self.shares.iter().map(|it| &it.share).filter(|it| !it.absent);
        for share in running.map(|it| &it.share).filter(|it| seen.insert(&it.name)) {
            // The controller writes a deleted decision again, from the syncers' reports.
            let decision = home.get(DECISION, SYSTEM_NAMESPACE, &share.name).await?;
            if let Some(decision) = decision.filter(|it| it["spec"]["orphaned"] != true) {
                home.delete(&decision, &|_| {}).await?;
                notes(Note::Changed(format!("placement {share}"), Change::Adopted));
            } else {
                notes(Note::Warning(format!(
                    "{share} is taken up where it runs once it is applied again"
                )));
            }
        }
        Ok(())
    }

    /// Has the syncers follow the hub: they roll back what is newer, and remove what it does not know. No data is deleted.
    ///
    /// # Errors
    /// If the hub refuses.
    pub async fn accept_hub(&self, hub: &Hub, notes: Notes<'_>) -> Result<(), Error> {
        let api = Api::of(hub);
        for target in &self.targets {
            let name = target.metadata.name.as_deref().unwrap_or_default();
            // They come first, or the controller would keep them.
            self.withdraw_unknown(hub, target, notes).await?;
            if let Some(restore) = &target.status.restore_detected {
                let patch =
                    json!({"metadata": {"annotations": {RESTORE_ACCEPTED_ANNOTATION: restore}}});
                api.patch(TARGET, "", name, &patch).await?;
                notes(Note::Changed(api.describe(TARGET, "", name), Change::Acknowledged));
            }
        }
        Ok(())
    }

    /// Whether a syncer has found the hub to be older than what it runs.
    pub fn is_hub_restored(&self) -> bool {
        self.targets.iter().any(|it| it.status.restore_detected.is_some())
    }

    /// Removes the shares whose placements the hub has lost, but from no cluster that is held after a restore. No data is deleted.
    ///
    /// # Errors
    /// If the hub refuses.
    pub async fn remove_orphans(&self, hub: &Hub, notes: Notes<'_>) -> Result<(), Error> {
        for target in self.targets.iter().filter(|it| it.status.restore_detected.is_none()) {
            self.withdraw_unknown(hub, target, notes).await?;
        }
        Ok(())
    }

    /// The controller cannot tell that these are unwanted.
    async fn withdraw_unknown(
        &self,
        hub: &Hub,
        target: &SyncTarget,
        notes: Notes<'_>,
    ) -> Result<(), Error> {
        let (name, mut unknown) = (target.metadata.name.as_deref().unwrap_or_default(), Vec::new());
        for it in self.shares.iter().filter(|it| it.target == name && it.allocated.is_none()) {
            if is_unknown(hub, target, &it.share).await? {
                unknown.push(withdrawal(target, &it.share.share));
            }
        }
        let added = pages::add(&Api::of(hub), name, unknown.clone()).await?;
        for share in unknown.iter().filter(|it| added.contains(&it.name)) {
            notes(Note::Changed(format!("{share} on {name}"), Change::Withdrawn));
        }
        Ok(())
    }
}

/// Whether the hub certainly has neither a placement nor a decision for a share.
async fn is_unknown(
    hub: &Hub,
    target: &SyncTarget,
    unmatched: &UnmatchedShare,
) -> Result<bool, Error> {
    let (share, of) = (&unmatched.share, &unmatched.share.placement_ref);
    if !share.is_named() || unmatched.absent {
        return Ok(false);
    }
    let placements = Api::at(hub, &of.workspace)?.list(PLACEMENT, &of.namespace, "").await;
    let placements = match or_unserved(placements) {
        // A provider may not read its tenants. The controller can, and allocates again each share that has a placement.
        Err(error)
            if error.is_forbidden() && hub.is_kcp() && target.status.restore_detected.is_none() =>
        {
            let holds = HeldBack::among(&target.status.conditions);
            return Ok(holds.iter().any(|it| it.reason == HoldReason::Orphaned));
        }
        other => other?,
    };
    Ok(placements.iter().all(|it| it.name() != of.name)
        && (hub.is_kcp()
            || Api::of(hub).get(DECISION, SYSTEM_NAMESPACE, &share.name).await?.is_none()))
}

fn withdrawal(target: &SyncTarget, running: &AllocatedShare) -> AllocatedShare {
    let mut share = running.clone();
    share.orphaned = share.deletion_policy == DeletionPolicy::Orphan;
    (share.withdrawn, share.cluster_uid) = (!share.orphaned, target.metadata.uid.clone());
    // Data is deleted only on a user's word, and this share is the member's. The hub may not have its content.
    (share.delete_data, share.content) = (false, None);
    share
}
