//! Putting berth's APIs, account and roles on a hub.

mod admission;
pub(crate) mod content;
pub(crate) mod enable;
pub(crate) mod exports;
pub(crate) mod home;
mod identity;
mod release;
pub(crate) mod roles;

use std::time::Duration;

use berth_hub::Hub;
use berth_placement_api::layout::{CONTROLLER, SYSTEM_NAMESPACE, hashed};
use berth_placement_api::{WorkspacePath, crds, multicluster};
use futures::future::try_join_all;
use serde_json::Value;

use self::exports::{EXPORTS, GOVERNANCE};
use crate::api::kinds::{ACCOUNT, CRD, DECISION, ENDPOINT_SLICE, EXPORT, SCHEMA, WORKSPACE};
use crate::api::{Api, Kind};
use crate::credentials::Endpoint;
use crate::error::if_allowed;
use crate::json::Parts;
use crate::patience::Patience;
use crate::{
    Change, ClientCertificate, Credentials, Error, Note, Notes, certificate, migrate, rbac,
};

/// How long a server may take to serve a new kind.
const SERVING: Duration = Duration::from_mins(2);

/// How to install berth.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InitOptions {
    /// On kcp, the identity hash of the APIExport `tenancy.kcp.io`. The default is to read it in `root`.
    pub workspaces_identity: Option<String>,
    /// On kcp, further users who may bind the providers' export.
    pub provider_users: Vec<String>,
    /// On kcp, further groups who may.
    pub provider_groups: Vec<String>,
    /// Lets the controller read ClusterProfiles, and keep targets for them. On kcp it may anyway.
    pub cluster_profiles: bool,
    /// On kcp, a user who gets the controller's rights too. The default is the one of the last run, if any.
    pub controller_user: Option<String>,
    /// On kcp, installs berth here although another workspace has it.
    pub separate: bool,
    /// On kcp, goes on although an export has lost its identity, which hides all that was stored through it.
    pub new_identity: bool,
}

/// What [`init`] sends to a hub that is not kcp, in order.
pub fn kubernetes_objects() -> Vec<Value> {
    [crds(), roles::at_home(), roles::on_kubernetes(), admission::objects()].concat()
}

/// What [`init`] sends to kcp, in order. `workspaces_identity` is as in [`InitOptions`].
pub fn kcp_objects(workspaces_identity: &str) -> Vec<Value> {
    let crds = [crds(), multicluster::crds()].concat();
    let own = crds.iter().filter(|crd| !EXPORTS.iter().any(|export| export.has(crd))).cloned();
    let exported = EXPORTS.iter().flat_map(|export| export.objects(&crds, workspaces_identity));
    // kcp applies the admission policies of an export's workspace wherever the export is bound.
    let rest = [roles::at_home(), roles::on_kcp(), admission::objects()];
    own.chain(exported).chain(rest.concat()).collect()
}

/// What [`init`] would send to this hub, in order.
///
/// # Errors
/// If the options do not fit the hub. On kcp, also if the identity of Workspaces cannot be read, that of an export
/// is lost, or another workspace has berth.
pub async fn init_objects(hub: &Hub, options: &InitOptions) -> Result<Vec<Value>, Error> {
    let users = options.provider_users.iter().map(|name| rbac::user(name));
    let subjects: Vec<_> =
        users.chain(options.provider_groups.iter().map(|name| rbac::group(name))).collect();
    if !hub.is_kcp() {
        if options.workspaces_identity.is_some() || !subjects.is_empty() {
            return Err(needs_kcp("providers and the identity of workspaces"));
        }
        if options.controller_user.is_some() {
            return Err(needs_kcp("a use for a controller's client certificate"));
        }
        let profiles = options.cluster_profiles.then(roles::profiles_binding);
        return Ok(kubernetes_objects().into_iter().chain(profiles).collect());
    }
    let api = Api::of(hub);
    if !options.new_identity {
        identity::check(&api).await?;
    }
    if !options.separate && !api.serves(DECISION).await? {
        home::check_is_first(hub).await?;
    }
    let identity = match &options.workspaces_identity {
        Some(identity) => identity.clone(),
        None => workspaces_identity(hub).await?,
    };
    // One binding each, so that a later run takes nobody's right away.
    let provider = |subject: &Value| {
        let (kind, name) = (subject.text("/kind"), subject.text("/name"));
        let name = hashed(&format!("berth-provider-{name}"), &[kind, name]);
        rbac::binding("", &name, &roles::provider(), subject)
    };
    let mut objects = kcp_objects(&identity);
    migrate::keep_exported(&api, &mut objects).await?;
    let earlier = certificate::bound_user(&api, CONTROLLER).await?;
    if let Some(user) = options.controller_user.as_ref().or(earlier.as_ref()) {
        objects.extend(certificate::bindings(&objects, &roles::controller(), CONTROLLER, user));
    }
    Ok(objects.into_iter().chain(subjects.iter().map(provider)).collect())
}

/// Installs or upgrades berth's APIs, account and roles, and waits until the kinds are served.
///
/// On kcp, the kubeconfig's workspace becomes berth's own. It is safe to repeat.
///
/// # Errors
/// As [`init_objects`], and if the hub is older than Kubernetes 1.30 or kcp v0.32.0, refuses an object, or does not
/// come to serve a kind.
pub async fn init(hub: &Hub, options: &InitOptions, notes: Notes<'_>) -> Result<(), Error> {
    let api = Api::of(hub);
    if hub.is_kcp() {
        release::check(&api).await?;
    }
    let objects = init_objects(hub, options).await?;
    admission::check_is_served(&api).await?;
    let is_reinstalled = api.serves(DECISION).await?
        && api.get(ACCOUNT, SYSTEM_NAMESPACE, CONTROLLER).await?.is_none();
    for object in &objects {
        // A schema cannot be changed, and its name says what it holds.
        if SCHEMA.is_of(object) && api.get(SCHEMA, "", object.name()).await?.is_some() {
            notes(Note::Changed(api.describe(SCHEMA, "", object.name()), Change::Unchanged));
            continue;
        }
        api.ensure(std::slice::from_ref(object), notes).await?;
    }
    if is_reinstalled {
        notes(Note::Warning(format!(
            "the account {SYSTEM_NAMESPACE}/{CONTROLLER} was missing, so no earlier token of the controller is \
             valid: install its chart again, or restart it with a kubeconfig from --controller-kubeconfig-out"
        )));
    }
    if !hub.is_kcp() {
        content::admit_syncers(&api, notes).await?;
    }
    let awaited = objects.iter().filter(|it| CRD.is_of(it) || EXPORT.is_of(it));
    try_join_all(awaited.map(|object| until_served(&api, object, notes))).await?;
    if hub.is_kcp() {
        identity::record(&api).await?;
    }
    migrate::advise_after_init(hub, &objects, notes).await;
    Ok(())
}

/// A CRD that is being deleted is still established, so this waits until it is gone, and creates it again.
async fn until_served(api: &Api, object: &Value, notes: Notes<'_>) -> Result<(), Error> {
    let kind = Kind::of(object).unwrap_or(CRD);
    let wanted = if kind == CRD { "Established" } else { "IdentityValid" };
    let mut patience = Patience::new(SERVING, notes);
    loop {
        let name = object.name();
        let what = match api.get(kind, "", name).await? {
            None => {
                api.ensure(std::slice::from_ref(object), notes).await?;
                format!("{name} to be served")
            }
            Some(stored) if !stored["metadata"]["deletionTimestamp"].is_null() => format!(
                "the deletion of {name} to finish: berth's controller must run to release its objects"
            ),
            Some(stored) if stored.holds(wanted) => return Ok(()),
            Some(stored) => format!("{name} to be served{}", complaint(&stored)),
        };
        patience.wait_for(&what).await?;
    }
}

/// The words of an object's first condition that does not hold, after a colon.
fn complaint(object: &Value) -> String {
    let failing = object.items("/status/conditions").iter().filter(|it| it["status"] == "False");
    let message = failing.map(|it| it.text("/message")).find(|it| !it.is_empty());
    message.map(|message| format!(": {message}")).unwrap_or_default()
}

pub(crate) fn needs_kcp(what: &str) -> Error {
    Error::Declined(format!("only kcp has {what}, and this hub is plain Kubernetes"))
}

/// The identity hash of Workspaces: from the export in `root`, or else from what is known here.
async fn workspaces_identity(hub: &Hub) -> Result<String, Error> {
    let root = Api::at(hub, &WorkspacePath::root())?;
    let export = if_allowed(root.get(EXPORT, "", WORKSPACE.group()).await)?.flatten();
    if let Some(hash) = export.as_ref().map(|it| it.text("/status/identityHash"))
        && !hash.is_empty()
    {
        return Ok(hash.to_owned());
    }
    let api = Api::of(hub);
    let installed = api.get(EXPORT, "", GOVERNANCE.name).await?.unwrap_or_default();
    let claimed = enable::claimed_identity(installed.items("/spec/permissionClaims"));
    match claimed {
        Some(hash) => Ok(hash),
        None => enable::bound_identity(&enable::bindings(&api).await?).ok_or_else(|| {
            Error::Declined(
                "cannot read the APIExport tenancy.kcp.io in root: ask for the right to get it, \
                 or give its status.identityHash to `berth init` with --workspaces-identity"
                    .to_owned(),
            )
        }),
    }
}

/// A kubeconfig for the controller, which [`init`] must have installed.
///
/// Its token lasts 30 days, and the controller renews it.
///
/// # Errors
/// If the hub gives no token, or does not accept it.
pub async fn controller_credentials(hub: &Hub, notes: Notes<'_>) -> Result<Credentials, Error> {
    let (api, endpoint) = (Api::of(hub), Endpoint::with_shards(hub, notes)?);
    api.ensure(&roles::renewal(), notes).await?;
    tried(hub, endpoint.request(&api, SYSTEM_NAMESPACE, CONTROLLER).await?).await
}

/// The same with a certificate, whose user [`init`] must have been given as [`InitOptions::controller_user`].
///
/// # Errors
/// If the hub does not accept it.
pub async fn certified_controller(
    hub: &Hub,
    certificate: &ClientCertificate,
    notes: Notes<'_>,
) -> Result<Credentials, Error> {
    let endpoint = Endpoint::with_shards(hub, notes)?;
    tried(hub, endpoint.credentials(SYSTEM_NAMESPACE, CONTROLLER, certificate.entry(), None)?).await
}

/// On kcp, the controller also talks to each shard that has a binding, and `root` will have one.
async fn tried(hub: &Hub, credentials: Credentials) -> Result<Credentials, Error> {
    let mut shards = Vec::new();
    if hub.is_kcp() {
        let slice =
            Api::of(hub).get(ENDPOINT_SLICE, "", GOVERNANCE.name).await?.unwrap_or_default();
        let endpoints = slice.items("/status/endpoints").iter();
        shards.extend(endpoints.map(|it| format!("{}/clusters/*", it.text("/url"))));
        shards.push(hub.url_for(&WorkspacePath::root())?);
    }
    let cure = "give `berth init` --client-certificate and --client-key";
    credentials.try_on(hub, &shards, cure).await?;
    Ok(credentials)
}
