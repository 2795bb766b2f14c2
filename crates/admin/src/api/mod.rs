//! One workspace of a hub, or a member, as the commands see it: objects by kind and name, and failures in words.
//! `berth_hub`'s client makes the calls.

pub(crate) mod kinds;

use std::time::Duration;

use berth_hub::{ApiClient, Collection, Hub, Settings, Source};
use berth_placement_api::WorkspacePath;
use berth_placement_api::names::WORKSPACE_ANNOTATION;
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::{Value, json};

pub(crate) use self::kinds::Kind;
use crate::json::{Parts, says_the_same};
use crate::patience::Patience;
use crate::{Change, Error, Note, Notes};

/// The owner of the fields that the commands write. Changing it would strand those already written.
pub(crate) const MANAGER: &str = "berth";
const SETTINGS: Settings = Settings {
    field_manager: MANAGER,
    keeps_managed_fields: true,
    throttled_pauses: &[
        Duration::from_millis(100),
        Duration::from_millis(400),
        Duration::from_secs(1),
        Duration::from_secs(2),
    ],
    ..Settings::with_deadline(Duration::from_secs(30))
};
/// How long a server may take to delete a namespace.
pub(crate) const NAMESPACE_REMOVAL: Duration = Duration::from_mins(2);
const LONGEST_MESSAGE: usize = 2000;
/// How many calls run side by side.
pub(crate) const AT_ONCE: usize = 16;

#[derive(Clone)]
pub(crate) struct Api {
    client: ApiClient,
    place: Place,
}

#[derive(Clone)]
enum Place {
    PlainHub(http::Uri),
    Workspace { path: WorkspacePath, is_current: bool },
    Member,
}

impl Api {
    /// The workspace that the kubeconfig points to.
    pub(crate) fn of(hub: &Hub) -> Self {
        let workspace = || Place::Workspace { path: hub.workspace().clone(), is_current: true };
        Self {
            client: ApiClient::new(hub.client(), SETTINGS),
            place: if hub.is_kcp() {
                workspace()
            } else {
                Place::PlainHub(hub.config().cluster_url.clone())
            },
        }
    }

    pub(crate) fn at(hub: &Hub, path: &WorkspacePath) -> Result<Self, Error> {
        if path == hub.workspace() {
            return Ok(Self::of(hub));
        }
        let place = Place::Workspace { path: path.clone(), is_current: false };
        Ok(Self { client: ApiClient::new(hub.client_for(path)?, SETTINGS), place })
    }

    pub(crate) fn member(client: kube::Client) -> Self {
        Self { client: ApiClient::new(client, SETTINGS), place: Place::Member }
    }

    /// An object in words, with its place unless that goes without saying.
    pub(crate) fn describe(&self, kind: Kind, namespace: &str, name: &str) -> String {
        let slash = if namespace.is_empty() { "" } else { "/" };
        format!("{} {namespace}{slash}{name}{}", kind.name, self.whereabouts())
    }

    fn whereabouts(&self) -> String {
        match &self.place {
            Place::Workspace { path, is_current: false } => format!(" in {path}"),
            Place::Member => " on the member".to_owned(),
            _ => String::new(),
        }
    }

    pub(crate) fn not_served(&self, kind: Kind) -> Error {
        let (place, cure) = match &self.place {
            Place::PlainHub(url) => (
                format!("the server {url}"),
                "check that it is the hub, and if so run `berth init`",
            ),
            Place::Member => ("the member".to_owned(), "check its kubeconfig"),
            Place::Workspace { path, .. } => {
                let cure = match kind {
                    kinds::TARGET | kinds::ALLOCATION => {
                        "run this in the provider's workspace, or if that is to be this one, \
                         run `berth enable --provider` there"
                    }
                    kinds::DECISION | kinds::PRIORITY_CLASS | kinds::WORKLOAD_KIND => {
                        "only berth's own workspace does"
                    }
                    _ => "run `berth enable` there",
                };
                (format!("the workspace {path}"), cure)
            }
        };
        Error::NotServed { place, kind: kind.name, cure }
    }

    /// Fails if this is a workspace that does not let the user in. kcp says the same of one that does not exist.
    pub(crate) async fn enter(&self) -> Result<(), Error> {
        let Place::Workspace { path, is_current: false } = &self.place else { return Ok(()) };
        // Discovery is open to whoever may enter.
        match self.client.get("/api").await {
            Err(error) if error.code() == Some(403) => Err(Error::Declined(format!(
                "the workspace {path} does not exist, or you may not enter it: \
                 check the annotation {WORKSPACE_ANNOTATION}"
            ))),
            // Any other trouble shows in the calls that follow.
            _ => Ok(()),
        }
    }

    /// Whether discovery lists a kind, which takes no right to its objects.
    pub(crate) async fn serves(&self, kind: Kind) -> Result<bool, Error> {
        let path = format!("/apis/{}", kind.api_version);
        match self.client.send(Method::GET, &path, None).await {
            Ok(all) => Ok(all.items("/resources").iter().any(|it| it["name"] == kind.plural)),
            Err(error) if error.code() == Some(404) => Ok(false),
            Err(error) => {
                Err(self.failure(format!("read {path}{}", self.whereabouts()), kind, &error))
            }
        }
    }

    /// The server's `gitVersion`.
    pub(crate) async fn version(&self) -> Result<String, Error> {
        let answer = self.client.send(Method::GET, "/version", None).await;
        let failure = |error| self.failure("read /version".to_owned(), kinds::EXPORT, &error);
        Ok(answer.map_err(failure)?.text("/gitVersion").to_owned())
    }

    /// One object, or `None` if the server says that this very object does not exist.
    pub(crate) async fn get(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, Error> {
        let read = async |path: String| self.client.send(Method::GET, &path, None).await;
        absent_if_missing(self.call("read", kind, namespace, name, read).await)
    }

    /// One object that the user has named.
    pub(crate) async fn require(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Value, Error> {
        let missing = || format!("there is no {}", self.describe(kind, namespace, name));
        self.get(kind, namespace, name).await?.ok_or_else(|| Error::Declined(missing()))
    }

    /// All that matches a label selector. An empty namespace stands for all.
    pub(crate) async fn list(
        &self,
        kind: Kind,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<Value>, Error> {
        let source = Source::from(collection(kind, namespace)?).labels(selector);
        let mut all = Vec::new();
        let listed = self.client.list(&source, |item| all.push(item)).await;
        let action = || format!("list the {}{}", kind.plural, self.whereabouts());
        listed.map_err(|error| self.failure(action(), kind, &error))?;
        Ok(all)
    }

    /// Server-side apply, which takes over the fields that others hold.
    pub(crate) async fn apply(&self, object: &Value, dry_run: bool) -> Result<Value, Error> {
        self.apply_as(MANAGER, object, dry_run).await
    }

    pub(crate) async fn apply_as(
        &self,
        manager: &str,
        object: &Value,
        dry_run: bool,
    ) -> Result<Value, Error> {
        let query = if dry_run { "?dryRun=All" } else { "" };
        let apply =
            async |path: String| self.client.apply_as(manager, &(path + query), object).await;
        self.call("apply", kind_of(object)?, object.namespace(), object.name(), apply).await
    }

    pub(crate) async fn create(&self, object: &Value) -> Result<Value, Error> {
        let (kind, namespace) = (kind_of(object)?, object.namespace());
        let path = format!("{}?fieldManager={MANAGER}", collection(kind, namespace)?.path());
        self.call("create", kind, namespace, object.name(), |_| self.client.post(&path, object))
            .await
    }

    /// A JSON merge patch.
    pub(crate) async fn patch(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
        patch: &Value,
    ) -> Result<Value, Error> {
        let change = async |path: String| self.client.patch(&path, patch).await;
        self.call("change", kind, namespace, name, change).await
    }

    /// A JSON merge patch of an object's status.
    pub(crate) async fn patch_status(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
        status: Value,
    ) -> Result<(), Error> {
        let patch = Value::from_iter([("status", status)]);
        let change = async |path: String| self.client.patch(&(path + "/status"), &patch).await;
        self.call("change the status of", kind, namespace, name, change).await.map(drop)
    }

    /// Deletes an object, if it is there and, where it has a uid, is still the same one.
    pub(crate) async fn delete(&self, object: &Value, notes: Notes<'_>) -> Result<(), Error> {
        self.delete_of_kind(kind_of(object)?, object, notes).await
    }

    /// The same for a kind that is not in the table.
    pub(crate) async fn delete_of_kind(
        &self,
        kind: Kind,
        object: &Value,
        notes: Notes<'_>,
    ) -> Result<(), Error> {
        let (namespace, name) = (object.namespace(), object.name());
        let mut options = json!({"apiVersion": "v1", "kind": "DeleteOptions"});
        if !object.uid().is_empty() {
            options["preconditions"] = json!({"uid": object.uid()});
        }
        let delete =
            async |path: String| self.client.send(Method::DELETE, &path, Some(&options)).await;
        if absent_if_missing(self.call("delete", kind, namespace, name, delete).await)?.is_some() {
            notes(Note::Changed(self.describe(kind, namespace, name), Change::Deleted));
        }
        Ok(())
    }

    /// The answer to a `TokenRequest`.
    pub(crate) async fn token(
        &self,
        namespace: &str,
        account: &str,
        seconds: u64,
    ) -> Result<Value, Error> {
        let request = json!({
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenRequest",
            "spec": {"expirationSeconds": seconds},
        });
        let ask = async |path: String| self.client.post(&(path + "/token"), &request).await;
        self.call("get a token of", kinds::ACCOUNT, namespace, account, ask).await
    }

    /// Applies the objects in their order, and tells what that changed.
    pub(crate) async fn ensure(&self, objects: &[Value], notes: Notes<'_>) -> Result<(), Error> {
        for object in objects {
            let (kind, namespace, name) = (kind_of(object)?, object.namespace(), object.name());
            let mut before = self.get(kind, namespace, name).await?;
            let mut patience = Patience::new(NAMESPACE_REMOVAL, notes);
            // Nothing can be created in a namespace that is being deleted.
            while kind == kinds::NAMESPACE && before.as_ref().is_some_and(Parts::is_being_deleted) {
                let what = format!(
                    "the earlier {} to be deleted, which is the job of kube-controller-manager's \
                     namespace controller",
                    self.describe(kind, namespace, name)
                );
                patience.wait_for(&what).await?;
                before = self.get(kind, namespace, name).await?;
            }
            let change = change(before.as_ref(), &self.apply(object, false).await?);
            notes(Note::Changed(self.describe(kind, namespace, name), change));
        }
        Ok(())
    }

    /// Makes a call that is given the path of an object, and words its failure.
    async fn call<F: Future<Output = Result<Value, berth_hub::Error>>>(
        &self,
        verb: &str,
        kind: Kind,
        namespace: &str,
        name: &str,
        call: impl FnOnce(String) -> F,
    ) -> Result<Value, Error> {
        let answer = call(collection(kind, namespace)?.path_of(checked(name)?)).await;
        let action = || format!("{verb} {}", self.describe(kind, namespace, name));
        answer.map_err(|error| self.failure(action(), kind, &error))
    }

    fn failure(&self, action: String, kind: Kind, error: &berth_hub::Error) -> Error {
        let message = error.message().chars().take(LONGEST_MESSAGE).collect();
        let Some(status) = error.status() else {
            return Error::Unreachable { action, cause: message };
        };
        // A 404 that names no object is about the kind, and one that names a Workspace about the path.
        match (status.code, status.details.as_ref().filter(|it| !it.name.is_empty())) {
            (404, None) => self.not_served(kind),
            (404, Some(it)) if it.kind == kinds::WORKSPACE.plural && kind != kinds::WORKSPACE => {
                Error::Unreachable { action, cause: message }
            }
            (code, _) => Error::Refused { action, code, message },
        }
    }
}

/// Runs calls a bounded number at a time, and gives their results in order, or the first error.
pub(crate) async fn side_by_side<T>(
    calls: Vec<impl Future<Output = Result<T, Error>>>,
) -> Result<Vec<T>, Error> {
    stream::iter(calls).buffered(AT_ONCE).try_collect().await
}

pub(crate) fn change(before: Option<&Value>, after: &Value) -> Change {
    match before {
        None => Change::Created,
        Some(before) if says_the_same(before, after) => Change::Unchanged,
        Some(_) => Change::Configured,
    }
}

fn absent_if_missing(result: Result<Value, Error>) -> Result<Option<Value>, Error> {
    match result {
        Err(error) if error.has_code(404) => Ok(None),
        other => other.map(Some),
    }
}

fn kind_of(object: &Value) -> Result<Kind, Error> {
    let unknown = || Error::Declined(format!("berth does not store a {}", object.text("/kind")));
    Kind::of(object).ok_or_else(unknown)
}

fn collection(kind: Kind, namespace: &str) -> Result<Collection, Error> {
    let namespace = if namespace.is_empty() { "" } else { checked(namespace)? };
    Ok(Collection::new(kind.api_version, kind.plural).in_namespace(namespace))
}

/// A name that can address nothing but one object, even once a server has unescaped it.
fn checked(name: &str) -> Result<&str, Error> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(Error::Declined(format!("{name:?} is no Kubernetes name")));
    }
    Ok(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_addresses_one_object() {
        for name in ["", ".", "..", "a/status", "%2e%2e"] {
            assert!(checked(name).is_err(), "{name}");
        }
        assert!(collection(kinds::SECRET, "..").is_err());
    }
}
