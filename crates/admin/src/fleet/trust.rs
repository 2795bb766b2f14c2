//! On kcp, which providers the placements of this workspace and of those below it may use.

use berth_hub::Hub;
use berth_placement_api::layout::hashed;
use berth_placement_api::{PlacementPolicySpec, WorkspacePath};
use serde::Deserialize;
use serde_json::json;

use super::grant::{Lookup, Reach, look_up};
use crate::api::Api;
use crate::api::kinds::POLICY;
use crate::error::{if_allowed, or_unserved};
use crate::install::needs_kcp;
use crate::json::Parts;
use crate::{Error, Note, Notes, tree};

/// Lets the placements in and below the kubeconfig's workspace run on the targets that these providers grant them.
///
/// # Errors
/// If the hub is not kcp, or a provider is known not to exist.
pub async fn trust(
    hub: &Hub,
    providers: &[WorkspacePath],
    reach: Reach,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let api = tenant(hub)?;
    for provider in providers {
        // Trust is by path, so the name of a logical cluster would match nothing.
        let is_path = provider.is_root() || provider.as_str().contains(':');
        if !is_path || look_up(hub, provider).await? == Lookup::Missing {
            return Err(Error::Declined(format!(
                "there is no workspace {provider}: give its whole path, as in root:fleet"
            )));
        }
    }
    store(&api, providers, reach, false, notes).await
}

/// Takes [`trust`] back. What runs on those providers moves as soon as it is ready elsewhere.
///
/// # Errors
/// If the hub is not kcp, or refuses.
pub async fn revoke_trust(
    hub: &Hub,
    providers: &[WorkspacePath],
    reach: Reach,
    notes: Notes<'_>,
) -> Result<(), Error> {
    store(&tenant(hub)?, providers, reach, true, notes).await?;
    let warn = |provider, why: String| {
        notes(Note::Warning(format!("{provider} is still trusted, because {why}")));
    };
    for provider in providers.iter().filter(|it| hub.workspace().is_under(it)) {
        warn(provider, "a workspace trusts itself and its ancestors".to_owned());
    }
    for workspace in tree::lineage(hub.workspace()) {
        let listed = or_unserved(Api::at(hub, &workspace)?.list(POLICY, "", "").await);
        for policy in if_allowed(listed)?.unwrap_or_default() {
            let spec = PlacementPolicySpec::deserialize(&policy["spec"]).unwrap_or_default();
            let is_trusted = |provider: &&WorkspacePath| {
                spec.can_trust()
                    && spec.providers.iter().any(|it| !it.revoked && it.covers(provider))
            };
            for provider in providers.iter().filter(is_trusted) {
                warn(provider, format!("the policy {} in {workspace} lists it", policy.name()));
            }
        }
    }
    Ok(())
}

fn tenant(hub: &Hub) -> Result<Api, Error> {
    if hub.is_kcp() { Ok(Api::of(hub)) } else { Err(needs_kcp("providers to trust")) }
}

/// Each provider has a policy of its own, so two commands never write over each other.
async fn store(
    api: &Api,
    providers: &[WorkspacePath],
    reach: Reach,
    revoked: bool,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let policy = |path: &WorkspacePath| {
        let readable = format!("berth-trust-{}", path.as_str().replace(':', "-"));
        let entry = json!({"path": path, "subtree": reach == Reach::Subtree, "revoked": revoked});
        POLICY.object(
            "",
            &hashed(&readable, &[path.as_str()]),
            json!({"spec": {"providers": [entry]}}),
        )
    };
    api.ensure(&providers.iter().map(policy).collect::<Vec<_>>(), notes).await
}
