//! What kcp refuses of its own kinds. Every refusal is a 403.

use serde_json::Value;

use super::{Attempt, schemas};
use crate::front::Refusal;
use crate::json::Lenient;
use crate::state::State;
use crate::{claims, kinds};

pub(super) async fn check(state: &State, attempt: &Attempt<'_>) -> Result<(), Refusal> {
    let Attempt { new, old, .. } = *attempt;
    let verdict = match attempt.kind {
        kinds::LOGICAL_CLUSTERS if new.is_null() || old.is_null() => {
            Err("only kcp makes and deletes a LogicalCluster".into())
        }
        _ if new.is_null() => Ok(()),
        kinds::WORKSPACES => workspace(new, old),
        kinds::EXPORTS => export(&new["spec"]),
        kinds::BINDINGS => return binding(state, attempt).await,
        kinds::SCHEMAS => return schemas::check(state, attempt).await,
        kinds::CRDS if new["spec"]["group"].text().ends_with(kinds::EXPORTS.0) => {
            Err("the group is reserved".into())
        }
        _ => Ok(()),
    };
    verdict.map_err(Refusal::forbidden)
}

fn workspace(new: &Value, old: &Value) -> Result<(), String> {
    if !schemas::is_label(new["metadata"]["name"].text()) {
        return Err("metadata.name must be a DNS label".into());
    }
    match ["cluster", "URL"].into_iter().find(|field| new["spec"][field] != old["spec"][field]) {
        Some(field) => Err(format!("only kcp sets spec.{field}")),
        None => Ok(()),
    }
}

fn export(spec: &Value) -> Result<(), String> {
    for claim in spec["permissionClaims"].items() {
        let resource = claims::resource(claim);
        if claim["identityHash"].text().is_empty() && !kinds::is_built_in(resource) {
            return Err(format!(
                "the claim of {} needs an identityHash, as they are not built in",
                resource.1
            ));
        }
    }
    for resource in spec["resources"].items() {
        let suffix = schemas::suffix(resource["name"].text(), resource["group"].text());
        if !resource["schema"].text().ends_with(&suffix) {
            return Err(format!("the schema {} must end in {suffix}", resource["schema"]));
        }
    }
    Ok(())
}

async fn binding(state: &State, attempt: &Attempt<'_>) -> Result<(), Refusal> {
    for claim in attempt.new["spec"]["permissionClaims"].items() {
        let selector = &claim["selector"];
        let selects = !selector["matchLabels"].strings().is_empty()
            || !selector["matchExpressions"].items().is_empty();
        if selects == (selector["matchAll"] == true) {
            return Err(Refusal::forbidden(
                "a claim's selector has either matchAll, or labels or expressions",
            ));
        }
    }
    if !attempt.old.is_null() {
        return Ok(());
    }
    state.catch_up_everywhere().await?;
    let reference = &attempt.new["spec"]["reference"]["export"];
    let home = {
        let world = state.world.lock();
        let export = world
            .clusters
            .get(attempt.cluster)
            .and_then(|cluster| world.export(cluster, reference));
        export.map(|export| export.cluster.clone())
    };
    let (path, name) = (reference["path"].text(), reference["name"].text());
    match home {
        Some(home) if attempt.caller.may(state, "bind", (&home, name), "").await? => Ok(()),
        _ => Err(Refusal::forbidden(format!("no permission to bind to export {path}:{name}"))),
    }
}
