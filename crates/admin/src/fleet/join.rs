//! Making a cluster a target.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use berth_hub::Hub;
use berth_placement_api::conditions::READY;
use berth_placement_api::layout::{
    CONTENT_NAMESPACE, HUB_CREDENTIALS, SYNCER, SYSTEM_NAMESPACE, target_namespace,
};
use berth_placement_api::names::{CLUSTER_ID_ANNOTATION, HUB_SERVER_ANNOTATION};
use berth_placement_api::{Labels, Object, SyncTarget, SyncTargetSpec};
use serde_json::{Value, json};

use super::objects::{self, TARGET_ANNOTATION};
use crate::api::kinds::{ACCOUNT, DEPLOYMENT, NAMESPACE, SECRET, TARGET};
use crate::api::{Api, NAMESPACE_REMOVAL, change};
use crate::credentials::Endpoint;
use crate::install::{content, needs_kcp};
use crate::json::Parts;
use crate::patience::Patience;
use crate::{ClientCertificate, Credentials, Error, Note, Notes, migrate};

/// What a dry run has in place of a token.
const NO_TOKEN: &str = "not-issued-in-a-dry-run";

/// How to join a cluster.
#[derive(Clone, Default)]
#[non_exhaustive]
#[allow(clippy::struct_excessive_bools, reason = "each is a flag of the command")]
pub struct JoinOptions {
    /// The labels of the target.
    pub labels: Labels,
    /// Takes no placements until it is uncordoned.
    pub cordoned: bool,
    /// The cluster itself. With it, the syncer's manifests are applied, and a second join is refused.
    pub member: Option<kube::Client>,
    /// The syncer runs outside the cluster, so there is no Deployment.
    pub outside: bool,
    /// Gives a target that has joined a new token.
    pub renew: bool,
    /// The syncer's image. It is required, unless the syncer runs `outside` or has been set up already.
    pub image: Option<String>,
    /// The URL at which the syncer reaches the hub. The default is the one given before, or else that of the kubeconfig.
    pub hub_server: Option<String>,
    /// On kcp, what the syncer uses in place of a token. Its user gets the syncer's rights.
    pub certificate: Option<ClientCertificate>,
    /// Checks, and writes nothing.
    pub dry_run: bool,
}

/// What a join made.
#[derive(Clone)]
#[non_exhaustive]
pub struct Joined {
    /// The objects on the hub.
    pub hub_objects: Vec<Value>,
    /// The syncer's manifests for the member. One is a Secret with the token.
    pub member_objects: Vec<Value>,
    /// The syncer's way to the hub.
    pub credentials: Credentials,
}

impl std::fmt::Debug for JoinOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("JoinOptions").field("labels", &self.labels).finish_non_exhaustive()
    }
}

/// Leaves out the token.
impl std::fmt::Debug for Joined {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Joined").field("credentials", &self.credentials).finish_non_exhaustive()
    }
}

/// Makes a SyncTarget in the kubeconfig's workspace, with a namespace and a confined account.
///
/// A target of this name that has never joined, as one from `berth apply`, is taken over.
///
/// # Errors
/// If the name or the cluster has joined already, the image is missing, or a server refuses an object.
pub async fn join(
    hub: &Hub,
    name: &str,
    options: &JoinOptions,
    notes: Notes<'_>,
) -> Result<Joined, Error> {
    check_name_and_labels(name, &options.labels)?;
    if options.certificate.is_some() && !hub.is_kcp() {
        return Err(needs_kcp("a use for a syncer's client certificate"));
    }
    let (api, namespace) = (Api::of(hub), target_namespace(name));
    let member = options.member.clone().map(Api::member);
    let owner = objects::owner(hub.workspace(), name);

    let targets = api.list(TARGET, "", "").await?;
    let present = targets.iter().find(|it| it.name() == name);
    let earlier_server = present.and_then(|it| it.annotation(HUB_SERVER_ANNOTATION));
    let endpoint = Endpoint::of(hub, options.hub_server.as_deref().or(earlier_server), notes)?;
    let has_account = api.get(ACCOUNT, &namespace, SYNCER).await?.is_some();
    check_repeat(name, present.is_some(), has_account, options.renew)?;
    if has_account {
        migrate::check_converted(&api, name).await?;
    }
    if !hub.is_kcp() && api.get(NAMESPACE, "", CONTENT_NAMESPACE).await?.is_none() {
        return Err(Error::Declined(format!(
            "the hub has no namespace {CONTENT_NAMESPACE}: run `berth init` first"
        )));
    }
    let mut patience = Patience::new(NAMESPACE_REMOVAL, notes);
    while api.get(NAMESPACE, "", &namespace).await?.is_some_and(|it| it.is_being_deleted()) {
        let what = format!(
            "the namespace of an earlier {name} to be deleted, which on the hub is the job of \
             kube-controller-manager's namespace controller"
        );
        patience.wait_for(&what).await?;
    }
    let (mut cluster_id, mut image, mut has_syncer) = (None, options.image.clone(), options.renew);
    if let Some(member) = &member {
        let id = member.require(NAMESPACE, "", "kube-system").await?.uid().to_owned();
        let secret = member.get(SECRET, SYSTEM_NAMESPACE, HUB_CREDENTIALS).await?;
        check_cluster(name, &id, &targets)?;
        check_credentials(&owner, secret.as_ref())?;
        has_syncer &= secret.is_some();
        let running = member.get(DEPLOYMENT, SYSTEM_NAMESPACE, SYNCER).await?.unwrap_or_default();
        let running = running["spec"]["template"]["spec"]["containers"][0]["image"].as_str();
        (cluster_id, image) = (Some(id), image.or(running.map(str::to_owned)));
    }
    // A syncer takes a new token from its Secret, wherever it runs.
    let needs_deployment = !options.outside && (image.is_some() || !has_syncer);
    let image = needs_deployment.then(|| required_image(image)).transpose()?;
    if needs_deployment && endpoint.is_loopback() {
        let advice = "a pod cannot reach the hub at a loopback address: give --hub-server";
        notes(Note::Warning(advice.to_owned()));
    }

    let target = objects::target(name, options, cluster_id.as_deref());
    // A workspace that was bound by its type has never run `berth enable`.
    let shared = content::objects().into_iter().filter(|_| hub.is_kcp());
    let user = options.certificate.as_ref().map(ClientCertificate::user);
    let mut hub_objects: Vec<_> = shared.chain(objects::on_hub(name, hub.is_kcp())).collect();
    hub_objects.extend(user.into_iter().flat_map(|it| objects::for_user(name, it)));
    let credentials = if options.dry_run {
        endpoint.credentials(&namespace, SYNCER, json!({"token": NO_TOKEN}), None)?
    } else {
        // The target is not applied, so that files which describe it can be, and neither undoes the other.
        let stored = match present {
            Some(_) => {
                let mut patch = target.clone();
                patch["spec"]["noSyncer"] = Value::Null;
                api.patch(TARGET, "", name, &patch).await?
            }
            None => api.create(&target).await?,
        };
        notes(Note::Changed(api.describe(TARGET, "", name), change(present, &stored)));
        api.ensure(&hub_objects, notes).await?;
        issue(hub, &endpoint, name, options).await?
    };
    hub_objects.insert(0, target);

    let mut member_objects = objects::member_account();
    member_objects.push(objects::member_secret(&owner, &credentials));
    member_objects.extend(image.map(|image| objects::deployment(name, &image, &credentials)));
    if let (Some(member), false) = (&member, options.dry_run) {
        member.ensure(&member_objects, notes).await?;
    }
    Ok(Joined { hub_objects, member_objects, credentials })
}

/// Credentials for the syncer that the hub has been seen to accept.
async fn issue(
    hub: &Hub,
    endpoint: &Endpoint,
    name: &str,
    options: &JoinOptions,
) -> Result<Credentials, Error> {
    let namespace = target_namespace(name);
    let credentials = match &options.certificate {
        Some(certificate) => endpoint.credentials(&namespace, SYNCER, certificate.entry(), None)?,
        None => endpoint.request(&Api::of(hub), &namespace, SYNCER).await?,
    };
    let cure = "give --client-certificate and --client-key. Either way, join again with --renew";
    credentials.try_on(hub, &[], cure).await?;
    Ok(credentials)
}

/// Waits until the controller has heard a target's syncer.
///
/// # Errors
/// If there is no such target, or the time runs out.
pub async fn wait_for_target(
    hub: &Hub,
    name: &str,
    timeout: Duration,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let (api, mut patience) = (Api::of(hub), Patience::new(timeout, notes));
    loop {
        let Some(target) = patience.tolerate(api.require(TARGET, "", name).await).await? else {
            continue;
        };
        if target.text("/status/phase") == "Ready" {
            return Ok(());
        }
        let why = target
            .condition(READY)
            .map_or("is berth-controller running?", |it| it.text("/message"));
        patience.wait_for(&format!("{name} to be Ready: {why}")).await?;
    }
}

/// No image is published, so any default name would be pulled from whoever owns it in a public registry.
fn required_image(image: Option<String>) -> Result<String, Error> {
    image.filter(|it| !it.trim().is_empty()).ok_or_else(|| {
        let advice = "the syncer's image is required: give --image, with one built from \
                      deploy/Containerfile, or --hub-kubeconfig-out to run the syncer elsewhere";
        Error::Declined(advice.to_owned())
    })
}

fn check_name_and_labels(name: &str, labels: &Labels) -> Result<(), Error> {
    let mut target = SyncTarget::new(name, SyncTargetSpec::default());
    target.metadata.labels = Some(labels.clone());
    let errors = Object::from(target).validate();
    Error::of_all(errors.into_iter().map(|it| Error::Declined(it.message)).collect())
}

fn check_repeat(name: &str, exists: bool, has_account: bool, renew: bool) -> Result<(), Error> {
    let refusal = match (exists, has_account, renew) {
        (false, _, true) => format!(
            "there is no SyncTarget {name} to renew: to make it again, leave out --renew and give its labels"
        ),
        (true, true, false) => {
            format!(
                "{name} has joined already: --renew gives it a new token and repairs its objects"
            )
        }
        _ => return Ok(()),
    };
    Err(Error::Declined(refusal))
}

fn check_cluster(name: &str, id: &str, targets: &[Value]) -> Result<(), Error> {
    for target in targets {
        let refusal = match (target.name(), target.annotation(CLUSTER_ID_ANNOTATION)) {
            (other, Some(known)) if other != name && known == id => {
                format!("this cluster has joined already, as {other}")
            }
            (same, Some(known)) if same == name && known != id => {
                format!("{name} is another cluster: choose a new name, or `berth unjoin {name}`")
            }
            _ => continue,
        };
        return Err(Error::Declined(refusal));
    }
    Ok(())
}

pub(super) fn check_credentials(owner: &str, secret: Option<&Value>) -> Result<(), Error> {
    let Some(secret) = secret else { return Ok(()) };
    let name = owner.rsplit('/').next().unwrap_or_default();
    let holder = match secret.annotation(TARGET_ANNOTATION) {
        Some(holder) if holder == owner => return Ok(()),
        Some(holder) => holder,
        // A syncer that runs outside has made the Secret itself.
        None if reaches(secret, &target_namespace(name)) => return Ok(()),
        None => "another target",
    };
    Err(Error::Declined(format!(
        "this cluster holds the credentials of {holder}: unjoin that first, or if it is gone, \
         delete the Secret {SYSTEM_NAMESPACE}/{HUB_CREDENTIALS} on the cluster"
    )))
}

/// Whether a member's Secret is for a target of this name, in whichever workspace.
pub(super) fn is_for_target(secret: &Value, name: &str) -> bool {
    match secret.annotation(TARGET_ANNOTATION) {
        Some(holder) => holder.rsplit('/').next() == Some(name),
        None => reaches(secret, &target_namespace(name)),
    }
}

/// Whether the kubeconfig in a Secret is one that `join` made for this namespace.
fn reaches(secret: &Value, namespace: &str) -> bool {
    let text = STANDARD.decode(secret.text("/data/kubeconfig"));
    let text = String::from_utf8(text.unwrap_or_default()).unwrap_or_default();
    let contexts = kube::config::Kubeconfig::from_yaml(&text).unwrap_or_default().contexts;
    contexts.into_iter().filter_map(|it| it.context?.namespace).any(|it| it == namespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_joins_once() {
        let targets = [objects::target("fra-1", &JoinOptions::default(), Some("one"))];
        let refusal = |name, id| check_cluster(name, id, &targets).err().map(|it| it.to_string());
        assert_eq!(refusal("fra-1", "one"), None);
        assert_eq!(refusal("ams-1", "two"), None);
        assert_eq!(refusal("ams-1", "one").unwrap(), "this cluster has joined already, as fra-1");
        assert!(refusal("fra-1", "two").unwrap().contains("is another cluster"));
    }

    #[test]
    fn a_member_keeps_the_credentials_of_another_target() {
        let secret = json!({"metadata": {"annotations": {TARGET_ANNOTATION: "root:a/fra-1"}}});
        assert!(check_credentials("root:a/fra-1", Some(&secret)).is_ok());
        assert!(check_credentials("root:b/fra-1", Some(&secret)).is_err());
        assert!(check_credentials("root:a/fra-1", Some(&json!({}))).is_err());
    }

    #[test]
    fn a_bad_name_or_label_is_refused_before_any_call() {
        assert!(check_name_and_labels("Fra 1", &Labels::new()).is_err());
        let labels = Labels::from([("region".to_owned(), "e u".to_owned())]);
        assert!(check_name_and_labels("fra-1", &labels).is_err());
    }
}
