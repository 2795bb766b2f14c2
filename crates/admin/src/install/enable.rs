//! Binding workspaces of kcp to berth's exports.

use berth_hub::Hub;
use berth_placement_api::WorkspacePath;
use serde_json::{Value, json};

use super::exports::{EXPORTS, Export, GOVERNANCE, INTEROP, PROVIDERS, TENANTS};
use super::home::{find_home, no_home};
use super::{SERVING, complaint, content, needs_kcp, roles, workspaces_identity};
use crate::api::kinds::{API_BINDING, EXPORT, WORKSPACE};
use crate::api::{Api, change};
use crate::error::if_allowed;
use crate::json::Parts;
use crate::patience::Patience;
use crate::tree::lineage;
use crate::{Change, Error, Note, Notes};

/// How to enable a workspace.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EnableOptions {
    /// Binds it as a provider of targets, and not as a tenant.
    pub provider: bool,
    /// Binds it to governance alone, as a parent that is neither a tenant nor a provider.
    pub governance: bool,
    /// Also binds the optional export of published decisions and ClusterProfiles.
    pub interop: bool,
    /// berth's own workspace. The default is to look for it.
    pub home: Option<WorkspacePath>,
}

/// The exports that a workspace and its ancestors need, from the top down.
fn needs(workspace: &WorkspacePath, options: &EnableOptions) -> Vec<(WorkspacePath, Export)> {
    let governed = lineage(workspace).map(|path| (path, GOVERNANCE));
    let role = if options.provider { PROVIDERS } else { TENANTS };
    let own =
        (!options.governance).then_some(role).into_iter().chain(options.interop.then_some(INTEROP));
    governed.chain(own.map(|export| (workspace.clone(), export))).collect()
}

/// The bindings that enable a workspace, each with the workspace that it goes to, from the top down.
///
/// `workspaces_identity` is as in [`InitOptions`](crate::InitOptions).
pub fn kcp_bindings(
    workspace: &WorkspacePath,
    home: &WorkspacePath,
    workspaces_identity: &str,
    options: &EnableOptions,
) -> Vec<(WorkspacePath, Value)> {
    let needs = needs(workspace, options).into_iter();
    needs.map(|(path, export)| (path, export.binding(home, workspaces_identity))).collect()
}

/// The bindings that [`enable`] would send, as [`kcp_bindings`] gives it.
///
/// # Errors
/// If the hub is not kcp, or berth's own workspace is not found.
pub async fn enable_objects(
    hub: &Hub,
    options: &EnableOptions,
) -> Result<Vec<(WorkspacePath, Value)>, Error> {
    let (home, identity) = installation(hub, options).await?;
    Ok(kcp_bindings(hub.workspace(), &home, &identity, options))
}

/// Binds the kubeconfig's workspace and its ancestors to berth's exports, accepts the claims, and
/// waits until the kinds are served. A provider also gets the namespace for the content of its
/// targets' shares, and each gets the roles `berth-view` and `berth-edit`. Repeat it after an upgrade.
///
/// An ancestor whose bindings the user may not read draws a warning if it is seen not to be bound.
///
/// # Errors
/// If the hub is not kcp, or a workspace is not bound and the user may not bind it.
pub async fn enable(hub: &Hub, options: &EnableOptions, notes: Notes<'_>) -> Result<(), Error> {
    let (home, identity) = installation(hub, options).await?;
    let mut errors = Vec::new();
    for (path, export) in needs(hub.workspace(), options) {
        let (api, is_ancestor) = (Api::at(hub, &path)?, path != *hub.workspace());
        let cure = format!(
            "berth finds {} only once an administrator of {path} has run `berth enable --governance` there",
            hub.workspace()
        );
        let present = match bindings(&api).await {
            Err(error) if is_ancestor && error.is_forbidden() => {
                // Of one that is closed to the user, the controller tells in each placement's status.
                if if_allowed(api.serves(GOVERNANCE.first_kind()).await)? == Some(false) {
                    notes(Note::Warning(format!("the ancestor {path} is not enabled: {cure}")));
                }
                continue;
            }
            other => other?,
        };
        match bind(&api, export, &export.binding(&home, &identity), &present, notes).await {
            Err(error) if is_ancestor && error.is_forbidden() => {
                errors
                    .push(Error::Declined(format!("you may not bind the ancestor {path}: {cure}")));
            }
            Err(error) if error.is_forbidden() && export.name == PROVIDERS.name => {
                errors.push(Error::Declined(format!(
                    "{error}; berth's operator admits a provider with \
                     `berth init --provider-user NAME` in {home}"
                )));
            }
            other => other?,
        }
    }
    Error::of_all(errors)?;
    let api = Api::of(hub);
    if if_allowed(api.ensure(&roles::in_workspace(), notes).await)?.is_none() {
        let text = "you may not make the roles berth-view and berth-edit: this workspace's administrator can";
        notes(Note::Warning(text.to_owned()));
    }
    if options.provider && !options.governance {
        api.ensure(&content::objects(), notes).await?;
        content::admit_syncers(&api, notes).await?;
    }
    Ok(())
}

async fn bind(
    api: &Api,
    export: Export,
    wanted: &Value,
    present: &[Value],
    notes: Notes<'_>,
) -> Result<(), Error> {
    let before = present.iter().find(|it| exported(it) == export.name);
    let name = before.unwrap_or(wanted).name();
    let [old, new] =
        [before.unwrap_or(wanted), wanted].map(|it| it.text("/spec/reference/export/path"));
    if !old.is_empty() && old != new {
        let binding = api.describe(API_BINDING, "", name);
        return Err(Error::Declined(format!(
            "the {binding} is to the berth in {old}, not in {new}"
        )));
    }
    let outcome = match before.map(|it| (it, accepting(it, wanted))) {
        None => change(None, &api.create(wanted).await?),
        Some((before, claims)) if claims == json!(before.items("/spec/permissionClaims")) => {
            Change::Unchanged
        }
        Some((before, claims)) => {
            let patch = json!({"spec": {"permissionClaims": claims}});
            change(Some(before), &api.patch(API_BINDING, "", name, &patch).await?)
        }
    };
    let described = api.describe(API_BINDING, "", name);
    notes(Note::Changed(described.clone(), outcome));
    before.into_iter().flat_map(|it| wide_claims(api, it)).for_each(|it| notes(Note::Warning(it)));

    let mut patience = Patience::new(SERVING, notes);
    loop {
        let stored = api.require(API_BINDING, "", name).await?;
        if is_in_force(&stored) {
            match if_allowed(api.list(export.first_kind(), "", "").await) {
                Err(Error::NotServed { .. }) => {}
                _ => return Ok(()),
            }
        }
        patience.wait_for(&format!("{described} to be bound{}", complaint(&stored))).await?;
    }
}

/// A warning for each claim that a binding to berth accepts for all objects, though a label would do.
pub(crate) fn wide_claims(api: &Api, binding: &Value) -> Vec<String> {
    let Some(export) = EXPORTS.iter().find(|it| it.name == exported(binding)) else {
        return Vec::new();
    };
    let narrow = export.binding(&WorkspacePath::root(), "");
    let is_wide = |claim: &&Value| {
        let needs_less =
            |it: &Value| is_same_claim(it, claim) && it["selector"]["matchAll"] != true;
        claim["selector"]["matchAll"] == true
            && narrow.items("/spec/permissionClaims").iter().any(needs_less)
    };
    let flag = if export.name == PROVIDERS.name { " --provider" } else { "" };
    let warning = |claim: &Value| {
        format!(
            "the {} opens all {} of its workspace to berth's operator, by matchAll, and berth needs \
             only those with its label: take that claim out of the binding, and run `berth enable{flag}` again",
            api.describe(API_BINDING, "", binding.name()),
            claim.text("/resource"),
        )
    };
    binding.items("/spec/permissionClaims").iter().filter(is_wide).map(warning).collect()
}

fn is_same_claim(one: &Value, other: &Value) -> bool {
    ["/group", "/resource", "/identityHash"].iter().all(|it| one.text(it) == other.text(it))
}

/// The wanted claims, for a binding that exists. kcp lets no selector change, so those stay.
fn accepting(present: &Value, wanted: &Value) -> Value {
    let claims = wanted.items("/spec/permissionClaims").iter().map(|claim| {
        let old =
            present.items("/spec/permissionClaims").iter().find(|it| is_same_claim(it, claim));
        let mut new = old.unwrap_or(claim).clone();
        new["verbs"] = claim["verbs"].clone();
        new["state"] = claim["state"].clone();
        new
    });
    claims.collect()
}

fn is_in_force(binding: &Value) -> bool {
    let applied = binding.items("/status/appliedPermissionClaims");
    let is_applied = |claim| applied.iter().any(|it| is_same_claim(it, claim));
    binding.text("/status/phase") == "Bound"
        && binding.items("/spec/permissionClaims").iter().all(is_applied)
}

pub(super) fn exported(binding: &Value) -> &str {
    binding.text("/spec/reference/export/name")
}

pub(crate) async fn bindings(api: &Api) -> Result<Vec<Value>, Error> {
    api.list(API_BINDING, "", "").await
}

pub(super) fn claimed_identity(claims: &[Value]) -> Option<String> {
    let claim = claims.iter().find(|it| it["resource"] == WORKSPACE.plural)?;
    claim["identityHash"].as_str().map(str::to_owned)
}

/// The identity of Workspaces, as the binding shows it through which a workspace has them.
pub(super) fn bound_identity(bindings: &[Value]) -> Option<String> {
    let mut bound = bindings.iter().flat_map(|it| it.items("/status/boundResources"));
    let workspaces =
        bound.find(|it| it["group"] == WORKSPACE.group() && it["resource"] == WORKSPACE.plural)?;
    workspaces["schema"]["identityHash"].as_str().map(str::to_owned)
}

/// berth's own workspace, and the identity of Workspaces.
async fn installation(
    hub: &Hub,
    options: &EnableOptions,
) -> Result<(WorkspacePath, String), Error> {
    if !hub.is_kcp() {
        return Err(needs_kcp("workspaces to enable"));
    }
    let home = match &options.home {
        Some(home) => home.clone(),
        None => find_home(hub).await?.ok_or_else(no_home)?,
    };
    let export = if_allowed(Api::at(hub, &home)?.get(EXPORT, "", GOVERNANCE.name).await)?;
    let claimed = match export {
        Some(Some(export)) => claimed_identity(export.items("/spec/permissionClaims")),
        Some(None) => {
            return Err(Error::Declined(format!(
                "berth is not installed in {home}: run `berth init`"
            )));
        }
        None => bound_identity(&bindings(&Api::of(hub)).await?),
    };
    match claimed {
        Some(identity) => Ok((home, identity)),
        None => Ok((home, workspaces_identity(hub).await?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_ancestor_binds_governance() {
        let [workspace, home] = ["root:a:b", "root:berth"].map(|it| it.parse().unwrap());
        let summary = |provider| {
            let options = EnableOptions { provider, interop: provider, ..EnableOptions::default() };
            let all = kcp_bindings(&workspace, &home, "hash", &options).into_iter();
            all.map(|(path, it)| format!("{path} {}", it.name())).collect::<Vec<_>>()
        };
        let governed =
            ["root", "root:a", "root:a:b"].map(|it| format!("{it} governance.berth.dev"));
        assert_eq!(summary(false)[..3], governed);
        assert_eq!(summary(false)[3..], ["root:a:b tenants.berth.dev"]);
        assert_eq!(
            summary(true)[3..],
            ["root:a:b providers.berth.dev", "root:a:b interop.berth.dev"]
        );
    }

    #[test]
    fn an_upgrade_accepts_new_claims_and_keeps_old_selectors() {
        let wanted = TENANTS.binding(&WorkspacePath::root(), "");
        let old = json!({
            "resource": "secrets", "verbs": ["get"], "state": "Rejected", "selector": {"matchAll": true},
        });
        let claims = accepting(&json!({"spec": {"permissionClaims": [old]}}), &wanted);
        assert_eq!(claims[0]["selector"], json!({"matchAll": true}));
        assert_eq!(claims[0]["verbs"], json!(["get", "list", "watch"]));
        assert_eq!(claims[0]["state"], "Accepted");
        assert_eq!(claims[1], wanted["spec"]["permissionClaims"][1]);
    }
}
