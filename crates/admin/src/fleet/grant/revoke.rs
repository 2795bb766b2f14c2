//! Taking grants back. The controller removes at once what has no grant, so a policy first moves that away.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_hub::Hub;
use berth_placement_api::layout::hashed;
use berth_placement_api::names::ACKNOWLEDGED_ANNOTATION;
use berth_placement_api::{AllocatedShare, Mobility, WorkspacePath};
use serde_json::{Value, json};

use super::grantee::{GRANTEE_ANNOTATION, Grantee, cluster_of};
use super::{Grants, RBAC_LAG, Reach, announce, provider};
use crate::api::Api;
use crate::api::kinds::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, POLICY, TARGET};
use crate::json::Parts;
use crate::patience::{Awaited, Patience, some_of};
use crate::{Change, Error, Note, Notes, pages};

/// How long the controller has to learn that a grant is gone, before the policy that kept its tenant away goes too.
const REVIEW_LAG: Duration = Duration::from_secs(2);
/// So many paths keep a rule far below the limit on its length.
const PATHS_PER_RULE: usize = 32;

/// How to take grants back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RevokeOptions {
    /// Which of a workspace's grants is meant.
    pub reach: Reach,
    /// Removes the workloads at once, whether or not they run anywhere else.
    pub force: bool,
    /// Only tells what would have to leave.
    pub dry_run: bool,
    /// How long to wait for the workloads to leave. They go on leaving afterwards, and the grants stay.
    pub timeout: Duration,
}

impl Default for RevokeOptions {
    fn default() -> Self {
        let timeout = Duration::from_mins(10);
        Self { reach: Reach::default(), force: false, dry_run: false, timeout }
    }
}

/// The grants that are to go, and what is left without them.
struct Revocation {
    api: Api,
    provider: WorkspacePath,
    bindings: Vec<Value>,
    before: Grants,
    after: Grants,
}

/// A share that rests on one of those grants.
struct Affected {
    target: String,
    share: AllocatedShare,
}

/// Withdraws [`grant`](super::grant)s, once the workloads that rest on them run elsewhere.
///
/// # Errors
/// If the hub is not kcp, or there is no such grant. [`Error::Unfinished`], if some workload cannot leave in time.
pub async fn revoke(
    hub: &Hub,
    tenants: &[WorkspacePath],
    options: &RevokeOptions,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let api = provider(hub).await?;
    let roles = api.list(CLUSTER_ROLE, "", "").await?;
    let mut others = api.list(CLUSTER_ROLE_BINDING, "", "").await?;
    let (before, mut bindings, mut grantees) = (Grants::of(&roles, &others), vec![], vec![]);
    for tenant in tenants.iter().collect::<BTreeSet<_>>() {
        let forms = forms_of(hub, tenant, options.reach).await?;
        let names: Vec<_> = forms.iter().map(|it| it.binding().name().to_owned()).collect();
        let is_it = |it: &mut Value| {
            names.iter().any(|name| name == it.name())
                || (options.reach == Reach::Workspace
                    && it.annotation(GRANTEE_ANNOTATION) == Some(tenant.as_str()))
        };
        let found: Vec<_> = others.extract_if(.., is_it).collect();
        if found.is_empty() {
            return Err(no_such_grant(hub.workspace(), tenant, &before));
        }
        bindings.extend(found);
        grantees.extend(forms.into_iter().next());
    }
    let (provider, after) = (hub.workspace().clone(), Grants::of(&roles, &others));
    let revocation = Revocation { api, provider, bindings, before, after };
    let (kept, lost): (Vec<_>, Vec<_>) =
        grantees.iter().partition(|it| revocation.after.allow(it.cluster(), it.name()));
    kept.iter().for_each(|it| warn_of_other_grant(it, notes));
    if options.dry_run || options.force {
        let change = if options.dry_run { Change::WouldLeave } else { Change::Withdrawn };
        revocation.affected().await?.iter().for_each(|it| notes(Note::Changed(it.name(), change)));
    } else {
        revocation.drain(&lost, options.timeout, notes).await?;
    }
    if options.dry_run {
        return Ok(());
    }
    for binding in &revocation.bindings {
        revocation.api.delete(binding, notes).await?;
    }
    let mut patience = Patience::new(RBAC_LAG, notes);
    for grantee in lost {
        while grantee.is_granted(hub).await? {
            let what = format!("kcp to refuse {} the targets", grantee.name());
            if patience.wait_for(&what).await.is_err() {
                warn_of_other_grant(grantee, notes);
                break;
            }
        }
    }
    announce(&revocation.api, tenants).await?;
    revocation.end_drains(notes).await
}

/// The forms that a grant to a workspace can have, the most exact first. The workspace may be gone.
async fn forms_of(hub: &Hub, tenant: &WorkspacePath, reach: Reach) -> Result<Vec<Grantee>, Error> {
    if reach == Reach::Subtree {
        return Ok(vec![Grantee::Subtree(tenant.clone())]);
    }
    let exact = cluster_of(hub, tenant).await?.map(|it| Grantee::Cluster(it, tenant.clone()));
    Ok(exact.into_iter().chain([Grantee::Path(tenant.clone())]).collect())
}

fn warn_of_other_grant(grantee: &Grantee, notes: Notes<'_>) {
    let name = grantee.name();
    notes(Note::Warning(format!("another ClusterRoleBinding still lets {name} use the targets")));
}

fn no_such_grant(provider: &WorkspacePath, tenant: &WorkspacePath, grants: &Grants) -> Error {
    let others = match &grants.describe(|_| None)[..] {
        [] => String::new(),
        all => format!(". It has these: {}. One to a subtree takes --subtree", some_of(all)),
    };
    Error::Declined(format!("{provider} has no such grant to {tenant}{others}"))
}

impl Revocation {
    async fn affected(&self) -> Result<Vec<Affected>, Error> {
        let mut all = Vec::new();
        for target in self.api.list(TARGET, "", "").await? {
            // A syncer that is away removes what is withdrawn when it returns.
            let is_ready = target["status"]["phase"] == "Ready";
            for share in pages::shares(&self.api, target.name()).await? {
                let (cluster, path) = (Some(&*share.tenant), &share.placement_ref.workspace);
                let rests_on_them =
                    self.before.allow(cluster, path) && !self.after.allow(cluster, path);
                if rests_on_them && *path != self.provider && (is_ready || !share.is_ending()) {
                    all.push(Affected { target: target.name().to_owned(), share });
                }
            }
        }
        Ok(all)
    }

    async fn drain(
        &self,
        named: &[&Grantee],
        timeout: Duration,
        notes: Notes<'_>,
    ) -> Result<(), Error> {
        const GOES_ON: &str = "The grant stays, and admits nothing new. To finish, run this again, \
            or with --force to remove what is left. To call it off, run `berth grant` without --revoke";
        let (mut patience, mut barred) = (Patience::new(timeout, notes), BTreeMap::new());
        // What another tool delivers is in no allocation, so only its tenant can tell when it has left.
        let mut unseen = self.api.list(TARGET, "", "").await?;
        unseen.retain(|it| it["spec"]["noSyncer"] == true && !named.is_empty());
        if !unseen.is_empty() {
            barred.extend(
                named.iter().map(|it| (it.name().clone(), it.cluster().map(str::to_owned))),
            );
            self.bar(&barred, notes).await?;
        }
        loop {
            let Some(affected) = patience.tolerate(self.affected().await).await? else { continue };
            let known = barred.len();
            barred.extend(affected.iter().map(|it| {
                (it.share.placement_ref.workspace.clone(), Some(it.share.tenant.clone()))
            }));
            if barred.len() > known {
                self.bar(&barred, notes).await?;
            }
            let (pinned, moving): (Vec<_>, Vec<_>) = affected
                .iter()
                .partition(|it| it.share.mobility == Mobility::Pinned && !it.share.is_ending());
            let awaited =
                |it: &Affected| Awaited { what: format!("{} to leave", it.name()), why: None };
            let moving: Vec<_> = moving.into_iter().map(awaited).collect();
            let pinned: Vec<_> = pinned.into_iter().map(Affected::name).collect();
            if !moving.is_empty() {
                let unfinished = |error| {
                    let why = "A workload leaves once it is ready elsewhere";
                    Error::Unfinished(format!("{error}. {why}. {GOES_ON}"))
                };
                patience.wait_for_each(&moving).await.map_err(unfinished)?;
            } else if pinned.is_empty() && unseen.is_empty() {
                return Ok(());
            } else if pinned.is_empty() {
                let unseen =
                    some_of(&unseen.iter().map(|it| it.name().to_owned()).collect::<Vec<_>>());
                return Err(Error::Unfinished(format!(
                    "only a tenant can see what it still runs on targets without a syncer: {unseen}. {GOES_ON}"
                )));
            } else {
                let pinned = some_of(&pinned);
                return Err(Error::Unfinished(format!(
                    "berth moves no data, so what is pinned stays: {pinned}. {GOES_ON}"
                )));
            }
        }
    }

    /// Stores, for each grant, a policy that moves away those of these tenants, with their logical clusters, that rest on it.
    async fn bar(
        &self,
        tenants: &BTreeMap<WorkspacePath, Option<String>>,
        notes: Notes<'_>,
    ) -> Result<(), Error> {
        for binding in &self.bindings {
            let own = Grants::of(&[super::role()], std::slice::from_ref(binding));
            let covered = tenants.iter().filter(|(path, it)| own.allow(it.as_deref(), path));
            let covered: Vec<_> = covered.map(|(path, _)| path).collect();
            if covered.is_empty() {
                continue;
            }
            let policy = drain_policy(binding, &self.provider, &covered);
            self.api.ensure(std::slice::from_ref(&policy), notes).await?;
            // The provider means it, so the brake on policies is released.
            let stored = self.api.require(POLICY, "", policy.name()).await?;
            let generation = stored["metadata"]["generation"].to_string();
            let patch = json!({"metadata": {"annotations": {ACKNOWLEDGED_ANNOTATION: generation}}});
            self.api.patch(POLICY, "", policy.name(), &patch).await?;
        }
        Ok(())
    }

    async fn end_drains(&self, notes: Notes<'_>) -> Result<(), Error> {
        let names: BTreeSet<_> = self.bindings.iter().map(policy_name).collect();
        let mut policies = self.api.list(POLICY, "", "").await?;
        policies.retain(|it| names.contains(it.name()));
        if !policies.is_empty() {
            tokio::time::sleep(REVIEW_LAG).await;
        }
        for policy in &policies {
            self.api.delete(policy, notes).await?;
        }
        Ok(())
    }
}

impl Affected {
    fn name(&self) -> String {
        format!("{} on {}", self.share.placement_ref.key(), self.target)
    }
}

/// Calls off the revocation of a grant, if one is under way.
pub(super) async fn end_drain(api: &Api, binding: &Value, notes: Notes<'_>) -> Result<(), Error> {
    api.delete(&POLICY.bare("", &policy_name(binding)), notes).await
}

fn policy_name(binding: &Value) -> String {
    hashed("berth-revoke", &[binding.name()])
}

fn drain_policy(binding: &Value, provider: &WorkspacePath, tenants: &[&WorkspacePath]) -> Value {
    // A path holds no quote. A policy on Targets also binds the workspaces below, which have grants of their own.
    let rule = |(index, tenants): (usize, &[&WorkspacePath])| {
        let test = format!("workspace == '{provider}' && placementWorkspace in {}", json!(tenants));
        json!({
            "name": format!("revoked-{index}"), "effect": "Forbid", "celExpression": test,
            "message": "Its provider is taking the grant back.",
        })
    };
    let rules: Vec<_> = tenants.chunks(PATHS_PER_RULE).enumerate().map(rule).collect();
    let spec = json!({"appliesTo": "Targets", "rules": rules});
    POLICY.object("", &policy_name(binding), json!({"spec": spec}))
}
