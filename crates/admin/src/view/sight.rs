//! The whole tree, for kcp's administrator, who may enter each workspace, and for berth's operator, who may not.
//!
//! The operator reads what the controller reads, through the virtual workspaces of berth's exports.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::pin::pin;
use std::time::Duration;

use berth_hub::{ApiClient, Collection, Hub, Route, Settings};
use berth_placement_api::WorkspacePath;
use berth_placement_api::names::CLUSTER_ANNOTATION;
use futures::future::{Either, join_all, select};
use serde_json::Value;

use crate::api::kinds::{API_BINDING, ENDPOINT_SLICE, WORKSPACE};
use crate::api::{Api, Kind};
use crate::install::exports::{Export, GOVERNANCE, PROVIDERS, TENANTS};
use crate::json::Parts;
use crate::tree::{self, Tree};

const SETTINGS: Settings = Settings::with_deadline(Duration::from_secs(30));

/// Some workspaces, and the hub through which they are read.
pub(super) struct Sight {
    pub(super) hub: Hub,
    pub(super) tree: Tree,
    pub(super) is_through_exports: bool,
}

impl Sight {
    /// `top` and all below it, as far as the user may enter.
    pub(super) async fn direct(hub: &Hub, top: &WorkspacePath) -> Self {
        Self { hub: hub.clone(), tree: tree::walk(hub, top).await, is_through_exports: false }
    }

    /// The same, or if some of that is closed to the user, what the exports in `home` show of it.
    pub(super) async fn whole(hub: &Hub, home: &WorkspacePath, top: &WorkspacePath) -> Self {
        // Side by side, so that a shard which hangs is waited for once.
        let (direct, routes) = (pin!(Self::direct(hub, top)), pin!(Routes::read(hub, home)));
        let is_open = |it: &Self| !it.tree.failures.iter().any(|(_, error)| error.is_forbidden());
        let (direct, routes) = match select(direct, routes).await {
            Either::Left((direct, _)) if is_open(&direct) => return direct,
            Either::Left((direct, routes)) => (direct, routes.await),
            Either::Right((routes, direct)) => (direct.await, routes),
        };
        let Some(routes) = routes.filter(|_| !is_open(&direct)) else { return direct };
        let hub = hub.routed(move |workspace, resource| routes.to(workspace, resource));
        Self { is_through_exports: true, ..Self::direct(&hub, top).await }
    }
}

/// One export's virtual workspace on one shard.
struct Endpoint {
    export: Export,
    url: String,
    /// The logical clusters that bind the export there, or why that is unknown.
    bound: Result<BTreeSet<String>, String>,
}

impl Endpoint {
    fn shard(&self) -> &str {
        self.url.split("/services/").next().unwrap_or_default()
    }

    fn has(&self, cluster: &str) -> bool {
        self.bound.as_ref().is_ok_and(|it| it.contains(cluster))
    }
}

struct Routes {
    endpoints: Vec<Endpoint>,
    clusters: HashMap<WorkspacePath, String>,
}

impl Routes {
    /// Gives `None` to a user who may not read the exports' content.
    async fn read(hub: &Hub, home: &WorkspacePath) -> Option<Self> {
        if !hub.is_kcp() {
            return None;
        }
        let slices = Api::at(hub, home).ok()?.list(ENDPOINT_SLICE, "", "").await.ok()?;
        let mut reads = Vec::new();
        for export in [GOVERNANCE, TENANTS, PROVIDERS] {
            let own = slices.iter().filter(|it| it.name() == export.name);
            for url in own.flat_map(|it| it.items("/status/endpoints")).map(|it| it.text("/url")) {
                reads.push(async move {
                    let listed = async {
                        let bindings = list(hub, url, API_BINDING).await?;
                        let is_governance = export.name == GOVERNANCE.name;
                        let children = if is_governance {
                            list(hub, url, WORKSPACE).await?
                        } else {
                            Vec::new()
                        };
                        Ok::<_, berth_hub::Error>((bindings, children))
                    };
                    (export, url, listed.await)
                });
            }
        }
        let (mut endpoints, mut children) = (Vec::new(), Vec::new());
        for (export, url, listed) in join_all(reads).await {
            let bound = match listed {
                Ok((bindings, found)) => {
                    children.extend(found);
                    Ok(bindings.iter().map(|it| cluster_of(it).to_owned()).collect())
                }
                Err(error) if error.code() == Some(403) => return None,
                Err(error) => Err(format!("{url}: {error}")),
            };
            endpoints.push(Endpoint { export, url: url.to_owned(), bound });
        }
        Some(Self { endpoints, clusters: clusters(&children) })
    }

    fn to(&self, workspace: &WorkspacePath, resource: &str) -> Route {
        // Tenants come before providers, whose Secrets are only the content of shares.
        let export = [GOVERNANCE, TENANTS, PROVIDERS].into_iter().find(|it| it.serves(resource));
        let (Some(export), Some(cluster)) = (export, self.clusters.get(workspace)) else {
            return Route::Direct;
        };
        let own = || self.endpoints.iter().filter(|it| it.export.name == export.name);
        if let Some(endpoint) = own().find(|it| it.has(cluster)) {
            return Route::Through(format!("{}/clusters/{cluster}", endpoint.url));
        }
        let shard = self.endpoints.iter().find(|it| it.has(cluster)).map(Endpoint::shard);
        let mut possible = own().filter(|it| shard.is_none_or(|shard| shard == it.shard()));
        possible.find_map(|it| it.bound.clone().err()).map_or(Route::Unserved, Route::Unknown)
    }
}

/// All that an endpoint has of a kind. A shard serves a kind only once a workspace there has it.
async fn list(hub: &Hub, url: &str, kind: Kind) -> Result<Vec<Value>, berth_hub::Error> {
    let source = Collection::new(kind.api_version, kind.plural).in_cluster("*").into();
    let mut all = Vec::new();
    let client = ApiClient::<berth_hub::Error>::new(hub.endpoint(url)?, SETTINGS);
    match client.list(&source, |it| all.push(it)).await {
        Err(error) if error.code() != Some(404) => Err(error),
        _ => Ok(all),
    }
}

fn cluster_of(object: &Value) -> &str {
    object.annotation(CLUSTER_ANNOTATION).unwrap_or_default()
}

/// The logical cluster of each path, going down from `root`. What a workspace says of its own path counts for nothing.
fn clusters(workspaces: &[Value]) -> HashMap<WorkspacePath, String> {
    let mut children = BTreeMap::<_, Vec<_>>::new();
    workspaces.iter().for_each(|it| children.entry(cluster_of(it)).or_default().push(it));
    let (mut clusters, mut open) = (HashMap::new(), vec![(WorkspacePath::root(), "root")]);
    while let Some((path, cluster)) = open.pop() {
        for child in children.remove(cluster).unwrap_or_default() {
            open.extend(path.child(child.name()).ok().zip(child["spec"]["cluster"].as_str()));
        }
        clusters.insert(path, cluster.to_owned());
    }
    clusters
}
