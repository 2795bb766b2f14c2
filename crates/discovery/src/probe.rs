//! Fresh reads, for what a watch cannot say.

use std::time::Duration;

use berth_control::Resource;
use berth_hub::{ApiClient, Change, Collection, Error, Hub, Key, Settings, call};
use berth_placement_api::WorkspacePath;
use futures::StreamExt;
use http::Method;
use kube::Client;
use serde_json::Value;

use crate::Review;
use crate::kinds::{Kind, collection, definition_name, label};
use crate::membership::{hides_nothing, is_terminating, text};
use crate::model::{DefinitionId, Source};

const DEADLINE: Duration = Duration::from_secs(10);

/// A question of the model's.
#[derive(Debug)]
pub(crate) enum Probe {
    /// Is the object of this doubt gone?
    Object(u64, Inquiry),
    /// Is the Workspace gone that this path runs through?
    Workspace(WorkspacePath, Inquiry),
    /// Which objects does a cluster show?
    Census(Census),
    /// Does kcp serve this logical cluster?
    Cluster(String),
    /// Which logical cluster has this path?
    Root(WorkspacePath),
    /// Which CRD defines this kind?
    Crd(Resource),
    /// Does a tenant still have this API binding?
    ApiBinding { workspace: WorkspacePath, source: Source, cluster: String, name: String },
    /// May one logical cluster use the targets of another?
    Access { review: Review, source: Source, tenant: String, provider: String },
}

/// The answer to a [`Probe`].
#[derive(Debug)]
pub(crate) enum Finding {
    Object(u64, Verdict),
    /// This logical cluster lacks the next Workspace on the way to this path.
    NoWorkspace(WorkspacePath, String),
    Census(Census, Option<Vec<(Resource, Key)>>),
    Cluster(String, bool),
    Root(WorkspacePath, String),
    Definition(DefinitionId, Result<DefinitionState, String>),
    Access(Review, Option<bool>),
}

/// What a read found of a CRD or an API binding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum DefinitionState {
    /// With its uid.
    Serving(String),
    Terminating,
    Missing,
}

impl DefinitionState {
    fn of(read: Result<Value, Error>, among: &Collection, name: &str) -> Result<Self, Error> {
        match read {
            Ok(it) if text(&it, "uid").is_empty() => {
                Err(Error::Broken("the answer is not an object".into()))
            }
            Ok(it) if is_terminating(&it) => Ok(Self::Terminating),
            Ok(it) => Ok(Self::Serving(text(&it, "uid").to_owned())),
            Err(error) if error.is_absence_of(among.plural(), name) => Ok(Self::Missing),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn uid(&self) -> Option<&str> {
        if let Self::Serving(uid) = self { Some(uid) } else { None }
    }
}

#[derive(Debug)]
pub(crate) struct Inquiry {
    pub(crate) source: Source,
    pub(crate) cluster: String,
    pub(crate) resource: Resource,
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// The API binding whose claim shows the object.
    pub(crate) claimed_in: Option<String>,
    /// For a Workspace, an endpoint that served its logical cluster, and that cluster.
    pub(crate) witness: Option<(Source, String)>,
}

#[derive(Debug)]
pub(crate) enum Verdict {
    Absent,
    Present(Value),
    Forbidden,
    Unknown,
}

#[derive(Debug)]
pub(crate) struct Census {
    pub(crate) source: Source,
    pub(crate) cluster: String,
    pub(crate) resources: Vec<Resource>,
    /// Names the state of the API binding that it is for.
    pub(crate) since: u64,
}

pub(crate) fn client(hub: &Hub, source: &Source) -> Result<Client, Error> {
    match source {
        Source::Home => Ok(hub.client()),
        Source::Endpoint(url) => hub.endpoint(url),
    }
}

impl Probe {
    pub(crate) async fn run(self, hub: &Hub) -> Option<Finding> {
        match self {
            Self::Object(ticket, inquiry) => {
                Some(Finding::Object(ticket, inquiry.verdict(hub).await))
            }
            Self::Workspace(path, inquiry) => matches!(inquiry.verdict(hub).await, Verdict::Absent)
                .then(|| Finding::NoWorkspace(path, inquiry.cluster)),
            Self::Census(census) => {
                let found = census.take(hub).await;
                Some(Finding::Census(census, found))
            }
            Self::Cluster(name) => {
                let is_served = is_served(hub, &name).await;
                Some(Finding::Cluster(name, is_served))
            }
            Self::Root(path) => root(hub, &path).await.map(|cluster| Finding::Root(path, cluster)),
            Self::Crd(resource) => {
                let state = definition(hub, resource).await.map_err(|error| match error.code() {
                    Some(403) => {
                        format!("{error}; run `berth init` to give the controller that right")
                    }
                    _ => error.to_string(),
                });
                Some(Finding::Definition(DefinitionId::Crd(resource), state))
            }
            Self::ApiBinding { workspace, source, cluster, name } => {
                let read = async {
                    let (client, bindings) = (client(hub, &source)?, memberships(&cluster));
                    let binding = get(&client, &bindings.path_of(&name)).await;
                    DefinitionState::of(binding, &bindings, &name)
                };
                let state = read.await.map_err(|error| error.to_string());
                Some(Finding::Definition(DefinitionId::ApiBinding(workspace), state))
            }
            Self::Access { review, source, tenant, provider } => {
                let answer = may_use(hub, &source, (&tenant, &review.tenant), &provider).await;
                if let (Err(error), false) = (&answer, review.failing) {
                    let (tenant, provider) = (review.tenant.as_str(), review.provider.as_str());
                    tracing::warn!(tenant, provider, %error, "an access review failed");
                }
                Some(Finding::Access(review, answer.ok()))
            }
        }
    }
}

impl Inquiry {
    async fn verdict(&self, hub: &Hub) -> Verdict {
        match self.ask(hub).await {
            Ok(verdict) => verdict,
            Err(error) if error.code() == Some(403) => Verdict::Forbidden,
            Err(_) => Verdict::Unknown,
        }
    }

    async fn ask(&self, hub: &Hub) -> Result<Verdict, Error> {
        let client = client(hub, &self.source)?;
        let before = self.claim(&client).await?;
        let objects =
            collection(self.resource).in_cluster(&self.cluster).in_namespace(&self.namespace);
        let concerns_berth = |object: &Value| {
            label(self.resource)
                .is_none_or(|(key, value)| object["metadata"]["labels"][key] == value)
        };
        match get(&client, &objects.path_of(&self.name)).await {
            Ok(object) => {
                return Ok(if concerns_berth(&object) {
                    Verdict::Present(object)
                } else {
                    Verdict::Absent
                });
            }
            Err(error) if error.is_absence_of(objects.plural(), &self.name) => {}
            Err(error) => return Err(error),
        }
        // An object outside the claim is a 404 too, so the claim must have been in force all the while.
        let proven = before.is_some()
            && before == self.claim(&client).await?
            && !self.is_contradicted(hub).await;
        Ok(if proven { Verdict::Absent } else { Verdict::Unknown })
    }

    /// The version of the API binding if its claim is in force, and an empty one if the object needs none.
    async fn claim(&self, client: &Client) -> Result<Option<String>, Error> {
        let Some(name) = &self.claimed_in else { return Ok(Some(String::new())) };
        let binding = get(client, &memberships(&self.cluster).path_of(name)).await?;
        Ok(hides_nothing(&binding, self.resource)
            .then(|| text(&binding, "resourceVersion").to_owned()))
    }

    /// kcp empties a workspace before its Workspace goes, so a binding that lives on says that it is only hidden.
    async fn is_contradicted(&self, hub: &Hub) -> bool {
        let Some((Ok(client), cluster)) =
            self.witness.as_ref().map(|(source, c)| (client(hub, source), c))
        else {
            return false;
        };
        match get(&client, &memberships(cluster).path()).await {
            Ok(list) => list["items"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|binding| !is_terminating(binding)),
            // A cluster that is gone is forbidden. One whose shard is down may live.
            Err(error) => !matches!(error.code(), Some(403 | 404)),
        }
    }
}

impl Census {
    async fn take(&self, hub: &Hub) -> Option<Vec<(Resource, Key)>> {
        let client = client(hub, &self.source).ok()?;
        let list = async |resource: Resource| {
            let mut changes =
                berth_hub::watch(client.clone(), collection(resource).in_cluster(&self.cluster));
            let mut found = Vec::new();
            loop {
                match changes.next().await? {
                    Change::Listing => found.clear(),
                    Change::Seen(key, _) => found.push((resource, key)),
                    Change::Listed => return Some(found),
                    // A workspace need not have kcp's tenancy API, and then has no children.
                    Change::Unserved if resource == Resource::Workspace => return Some(found),
                    _ => return None,
                }
            }
        };
        let mut found = Vec::new();
        for resource in self.resources.clone() {
            found.extend(list(resource).await?);
        }
        Some(found)
    }
}

fn memberships(cluster: &str) -> Collection {
    Kind::Memberships.collection().in_cluster(cluster)
}

async fn get(client: &Client, path: &str) -> Result<Value, Error> {
    call(client, Method::GET, path, None, DEADLINE).await
}

/// Reads only the metadata, because the schema is large.
async fn definition(hub: &Hub, resource: Resource) -> Result<DefinitionState, Error> {
    const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
    let crds = Collection::new("apiextensions.k8s.io/v1", "customresourcedefinitions");
    let name = definition_name(resource);
    let client: ApiClient = ApiClient::new(hub.client(), Settings::with_deadline(DEADLINE));
    DefinitionState::of(client.read(&crds.path_of(&name), METADATA).await, &crds, &name)
}

async fn logical_cluster(hub: &Hub, path: &WorkspacePath) -> Result<Value, Error> {
    let itself = Collection::new("core.kcp.io/v1alpha1", "logicalclusters").path_of("cluster");
    get(&hub.client_for(path)?, &itself).await
}

/// berth may not read there, but only a cluster that is not being moved says so.
async fn is_served(hub: &Hub, cluster: &str) -> bool {
    let Ok(path) = cluster.parse() else { return false };
    logical_cluster(hub, &path).await.err().is_none_or(|it| matches!(it.code(), Some(403 | 404)))
}

async fn root(hub: &Hub, path: &WorkspacePath) -> Option<String> {
    match logical_cluster(hub, path).await {
        Ok(object) => Key::of(&object).map(|key| key.cluster).filter(|cluster| !cluster.is_empty()),
        Err(error) => {
            let advice = "bind its ancestors to governance, or write --root PATH=LOGICAL-CLUSTER";
            tracing::warn!(root = path.as_str(), %error, "cannot find a root's logical cluster yet: {advice}");
            None
        }
    }
}

/// No part of the question comes from what a tenant wrote.
async fn may_use(
    hub: &Hub,
    source: &Source,
    (cluster, path): (&str, &WorkspacePath),
    provider: &str,
) -> Result<bool, Error> {
    berth_hub::is_granted(&client(hub, source)?, provider, Some(cluster), Some(path), DEADLINE)
        .await
}
