//! Bringing a hub and its members to agree again, as after a restore from a backup.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use berth_hub::Hub;
use berth_placement_api::layout::{SYSTEM_NAMESPACE, target_namespace};
use berth_placement_api::names::RESTORE_ACCEPTED_ANNOTATION;
use berth_placement_api::{DeletionPolicy, PlacementBindingSpec, SyncTarget, UnmatchedShare};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::Api;
use crate::api::kinds::{BINDING, DECISION, PLACEMENT, TARGET};
use crate::error::or_unserved;
use crate::install::home::{find_home, no_home};
use crate::json::Parts;
use crate::{Change, Error, Note, Notes};

/// One share in which a member and the hub disagree.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// The target's name.
    pub target: String,
    /// What the member runs.
    pub share: UnmatchedShare,
    /// What the hub asks of it, without the manifests.
    pub binding: Option<PlacementBindingSpec>,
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
        let Self { target, share, binding } = self;
        let runs = match share.revision.as_str() {
            _ if share.absent => "nothing".to_owned(),
            "" => "an unknown revision".to_owned(),
            revision => words(share.replicas, revision),
        };
        let asked = match binding {
            None => "has no binding for it".to_owned(),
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
    /// If the targets or their bindings cannot be read.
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
            let bindings = api.list(BINDING, &target_namespace(name), "").await?;
            let bindings: HashMap<_, _> = bindings.iter().map(|it| (it.name(), it)).collect();
            found.shares.extend(target.status.unmatched_shares.iter().map(|share| {
                let stored = bindings.get(share.binding.as_str());
                let mut binding =
                    stored.and_then(|it| PlacementBindingSpec::deserialize(&it["spec"]).ok());
                binding.iter_mut().for_each(|it| it.manifests = Vec::new());
                Difference { target: name.to_owned(), share: share.clone(), binding }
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
        for share in running.filter(|it| seen.insert(&it.binding)) {
            // The controller writes a deleted decision again, from the syncers' reports.
            let decision = home.get(DECISION, SYSTEM_NAMESPACE, &share.binding).await?;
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
            if let Some(restore) = &target.status.restore_detected {
                let patch =
                    json!({"metadata": {"annotations": {RESTORE_ACCEPTED_ANNOTATION: restore}}});
                api.patch(TARGET, "", name, &patch).await?;
                notes(Note::Changed(api.describe(TARGET, "", name), Change::Acknowledged));
            }
            // The controller cannot tell that all of these are unwanted.
            for it in self.shares.iter().filter(|it| it.target == name && it.binding.is_none()) {
                if is_unknown(hub, &it.share).await? {
                    match api.create(&withdrawal(target, name, &it.share)).await {
                        Err(error) if error.has_code(409) => {}
                        other => drop(other?),
                    }
                    notes(Note::Changed(format!("{} on {name}", it.share), Change::Withdrawn));
                }
            }
        }
        Ok(())
    }
}

/// Whether the hub certainly has neither a placement nor a decision for a share.
async fn is_unknown(hub: &Hub, share: &UnmatchedShare) -> Result<bool, Error> {
    let of = &share.placement_ref;
    if !share.is_named() || share.absent {
        return Ok(false);
    }
    let placements =
        or_unserved(Api::at(hub, &of.workspace)?.list(PLACEMENT, &of.namespace, "").await)?;
    Ok(placements.iter().all(|it| it.name() != of.name)
        && (hub.is_kcp()
            || Api::of(hub).get(DECISION, SYSTEM_NAMESPACE, &share.binding).await?.is_none()))
}

fn withdrawal(target: &SyncTarget, name: &str, share: &UnmatchedShare) -> Value {
    let mut spec = share.spec(name);
    spec.orphaned = spec.deletion_policy == DeletionPolicy::Orphan;
    (spec.withdrawn, spec.cluster_uid) = (!spec.orphaned, target.metadata.uid.clone());
    BINDING.object(&target_namespace(name), &share.binding, json!({"spec": spec}))
}
