//! A hub, and the way to each of its workspaces.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;

use berth_placement_api::WorkspacePath;
use http::{Method, Uri};
use kube::{Client, Config};

use crate::connect::{bearing, prefixed};
use crate::keeper::Origin;
use crate::silence::Silence;
use crate::{Error, Route, Shards, Token, call, route};

const DEADLINE: Duration = Duration::from_secs(30);
const ITSELF: &str = "/apis/core.kcp.io/v1alpha1/logicalclusters/cluster";

/// kcp, or a Kubernetes API server. Clones are cheap, and share their connections.
#[derive(Clone)]
pub struct Hub {
    shared: Arc<Shared>,
    silence: Option<Arc<Silence>>,
    router: Option<Arc<Router>>,
    shards: Arc<Shards>,
}

type Router = dyn Fn(&WorkspacePath, &str) -> Route + Send + Sync;

struct Shared {
    config: Config,
    /// The server's URL without the workspace.
    base: Uri,
    kcp: bool,
    workspace: WorkspacePath,
    client: Client,
    /// One pool of connections for each host.
    pools: Mutex<HashMap<String, Client>>,
    /// The token that all of them send, if it is one that can be renewed.
    token: Option<Arc<RwLock<Token>>>,
    origin: Option<Origin>,
}

impl Hub {
    /// Connects as a kubeconfig says. Without a path, that is `KUBECONFIG`, `~/.kube/config` or the pod's account.
    ///
    /// # Errors
    /// As [`config`](crate::config) and [`Hub::from_config`].
    pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self, Error> {
        let origin =
            Origin { path: kubeconfig.map(Path::to_owned), context: context.map(str::to_owned) };
        let (config, shards) =
            (crate::config(kubeconfig, context).await?, Shards::read(kubeconfig).await?);
        Ok(Self::open(config, Some(origin), DEADLINE).await?.with_shards(shards))
    }

    /// Connects, and finds out whether the server is kcp. Any account that may enter the workspace can.
    ///
    /// # Errors
    /// [`Error::Hub`] if the server cannot be reached or refuses, and [`Error::Config`] if trying again is no use.
    pub async fn from_config(config: Config) -> Result<Self, Error> {
        Self::open(config, None, DEADLINE).await
    }

    /// Connects for a quick look. On kcp, a shard that has not begun an answer within `patience` is asked no more.
    ///
    /// # Errors
    /// As [`Hub::from_config`].
    pub async fn impatient(config: Config, patience: Duration) -> Result<Self, Error> {
        let names_workspace = split(config.cluster_url.path().trim_end_matches('/')).1.is_some();
        let hub =
            Self::open(config, None, if names_workspace { patience } else { DEADLINE }).await?;
        let own = hub.url_for(hub.workspace())?;
        Ok(Self { silence: hub.is_kcp().then(|| Arc::new(Silence::new(patience, own))), ..hub })
    }

    /// The same hub, which reaches the [endpoints](Self::endpoint) of these shards as they say.
    #[must_use]
    pub fn with_shards(self, shards: Shards) -> Self {
        Self { shards: Arc::new(shards), ..self }
    }

    /// The shards that it does not reach as they advertise.
    pub fn shards(&self) -> &Shards {
        &self.shards
    }

    /// The same hub, which reaches each resource of every other workspace as `router` says.
    pub fn routed(
        &self,
        router: impl Fn(&WorkspacePath, &str) -> Route + Send + Sync + 'static,
    ) -> Self {
        Self { router: Some(Arc::new(router)), ..self.clone() }
    }

    async fn open(config: Config, from: Option<Origin>, deadline: Duration) -> Result<Self, Error> {
        let url = &config.cluster_url;
        let (origin, path) = (origin(url)?, url.path().trim_end_matches('/'));
        let token = Token::of(&config).map(|it| Arc::new(RwLock::new(it)));
        let pool = pool(&config, token.as_ref(), &origin)?;
        let found = crate::within(deadline, locate(&pool, path)).await;
        let found =
            found.map_err(|cause| Error::Hub { url: url.to_string(), cause: Box::new(cause) })?;
        let base = if found.is_some() { split(path).0 } else { path };
        let prefix = found.as_ref().map_or(path.to_owned(), |(prefix, _)| prefix.clone());
        let shared = Shared {
            base: parse(&format!("{origin}{base}"))?,
            kcp: found.is_some(),
            workspace: found.map(|(_, workspace)| workspace).unwrap_or_default(),
            client: below(&pool, prefix),
            pools: Mutex::new(HashMap::from([(origin, pool)])),
            token,
            origin: from,
            config,
        };
        Ok(Self { shared: Arc::new(shared), silence: None, router: None, shards: Arc::default() })
    }

    /// Tells an [impatient](Self::impatient) hub which shard a workspace is on.
    pub fn note_shard(&self, workspace: &WorkspacePath, shard: &str) {
        if let (Some(silence), Ok(url)) = (&self.silence, self.url_for(workspace)) {
            silence.locate(url, shard);
        }
    }

    pub(crate) fn origin(&self) -> Option<&Origin> {
        self.shared.origin.as_ref()
    }

    pub(crate) fn token(&self) -> Option<Token> {
        Some(self.shared.token.as_ref()?.read().unwrap_or_else(PoisonError::into_inner).clone())
    }

    /// Makes every later call with this token, also those of clients that were given out before.
    pub(crate) fn use_token(&self, token: Token) {
        if let Some(current) = &self.shared.token {
            *current.write().unwrap_or_else(PoisonError::into_inner) = token;
        }
    }

    fn guarded(&self, client: Client, url: impl FnOnce() -> String) -> Client {
        match &self.silence {
            Some(silence) => silence.guard(client, url()),
            None => client,
        }
    }

    /// Whether the server is kcp.
    pub fn is_kcp(&self) -> bool {
        self.shared.kcp
    }

    /// The workspace that the kubeconfig points to.
    pub fn workspace(&self) -> &WorkspacePath {
        &self.shared.workspace
    }

    /// The client of that workspace.
    pub fn client(&self) -> Client {
        self.guarded(self.shared.client.clone(), || {
            self.url_for(self.workspace()).unwrap_or_default()
        })
    }

    /// The configuration as it was given.
    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// The URL of a workspace, as a kubeconfig's `server`.
    ///
    /// # Errors
    /// If the hub is plain Kubernetes and the workspace is not `root`.
    pub fn url_for(&self, workspace: &WorkspacePath) -> Result<String, Error> {
        let base = self.shared.base.to_string();
        let base = base.trim_end_matches('/');
        match (self.is_kcp(), workspace.is_root()) {
            (true, _) => Ok(format!("{base}/clusters/{workspace}")),
            (false, true) => Ok(base.to_owned()),
            (false, false) => Err(Error::NotKcp(workspace.clone())),
        }
    }

    /// The client of a workspace, which may also be named by its logical cluster.
    ///
    /// # Errors
    /// If the hub is plain Kubernetes and the workspace is not `root`.
    pub fn client_for(&self, workspace: &WorkspacePath) -> Result<Client, Error> {
        if workspace == self.workspace() {
            return Ok(self.client());
        }
        let url = self.url_for(workspace)?;
        let mut client = self.shared.root(&url, &Shards::default())?;
        if let Some(router) = self.router.clone() {
            let (shared, shards) = (self.shared.clone(), self.shards.clone());
            let workspace = workspace.clone();
            client = route::client(
                client,
                move |it| router(&workspace, it),
                move |it| shared.root(it, &shards),
            );
        }
        Ok(self.guarded(client, || url))
    }

    /// The client of a virtual workspace, by its URL in an endpoint slice. It uses the hub's credentials.
    ///
    /// # Errors
    /// If the URL is malformed, or would send the credentials unencrypted.
    pub fn endpoint(&self, url: &str) -> Result<Client, Error> {
        Ok(self.guarded(self.shared.root(url, &self.shards)?, || url.to_owned()))
    }
}

impl Shared {
    /// The client of any API root.
    fn root(&self, url: &str, shards: &Shards) -> Result<Client, Error> {
        let url = parse(url)?;
        if url.scheme_str() != Some("https") && url.scheme() != self.base.scheme() {
            return Err(Error::Config(format!("the endpoint {url} does not use https")));
        }
        let advertised = url.authority().map_or("", |it| it.as_str());
        let shard = shards.config(advertised, &self.config);
        let origin = origin(shard.as_ref().map_or(&url, |it| &it.cluster_url))?;
        // Two shards may share an address, and differ in their authority or their server name.
        let key = if shard.is_some() { advertised } else { &origin }.to_owned();
        let mut pools = self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        let pool = match pools.get(&key) {
            Some(pool) => pool.clone(),
            None => pool(shard.as_ref().unwrap_or(&self.config), self.token.as_ref(), &origin)?,
        };
        let prefix = url.path().trim_end_matches('/').to_owned();
        Ok(below(pools.entry(key).or_insert(pool), prefix))
    }
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shared { base, kcp, workspace, .. } = &*self.shared;
        f.debug_struct("Hub")
            .field("url", base)
            .field("kcp", kcp)
            .field("workspace", workspace)
            .finish_non_exhaustive()
    }
}

fn parse(url: &str) -> Result<Uri, Error> {
    url.parse().map_err(|cause| Error::Config(format!("{url:?} is no URL: {cause}")))
}

fn origin(url: &Uri) -> Result<String, Error> {
    match (url.scheme(), url.authority()) {
        (Some(scheme), Some(authority)) => Ok(format!("{scheme}://{authority}")),
        _ => {
            Err(Error::Config(format!("the server {url} is no URL: write it as https://HOST:PORT")))
        }
    }
}

fn pool(
    config: &Config,
    token: Option<&Arc<RwLock<Token>>>,
    origin: &str,
) -> Result<Client, Error> {
    let mut config = config.clone();
    config.cluster_url = parse(origin)?;
    let Some(token) = token else { return crate::client(config) };
    config.auth_info.token = None;
    Ok(bearing(crate::client(config)?, token.clone()))
}

fn below(pool: &Client, prefix: String) -> Client {
    if prefix.is_empty() { pool.clone() } else { prefixed(pool, prefix) }
}

/// Takes a final `/clusters/X` off a path.
fn split(path: &str) -> (&str, Option<WorkspacePath>) {
    let named =
        |(base, name): (_, &str)| Some((base, Some(name.replace("%3A", ":").parse().ok()?)));
    path.rsplit_once("/clusters/").and_then(named).unwrap_or((path, None))
}

/// On kcp, the prefix and the path of the workspace that is meant. The URL alone cannot tell: proxies
/// in front of plain Kubernetes use `/clusters/X` too.
async fn locate(pool: &Client, path: &str) -> Result<Option<(String, WorkspacePath)>, Error> {
    let here = serves_kcp(pool, path).await;
    match (split(path).1, here) {
        // Only kcp has such names, and while it starts its discovery can be incomplete.
        (Some(named), Ok(_)) if named.is_root() || named.as_str().contains(':') => {
            Ok(Some((path.to_owned(), named)))
        }
        (_, Ok(false)) => Ok(None),
        (Some(named), Ok(true)) => {
            Ok(Some((path.to_owned(), own_path(pool, path).await?.unwrap_or(named))))
        }
        (None, here) if here.as_ref().err().is_none_or(is_refusal) => {
            // kcp sends a service account that names no workspace to its own.
            if here.is_ok()
                && let Some(own) = own_path(pool, path).await?
            {
                return Ok(Some((path.to_owned(), own)));
            }
            let root = format!("{path}/clusters/root");
            match serves_kcp(pool, &root).await {
                Ok(true) => Ok(Some((root, WorkspacePath::root()))),
                Err(error) if !is_refusal(&error) => Err(error),
                _ => here.map(|_| None),
            }
        }
        (_, here) => here.map(|_| None),
    }
}

fn is_refusal(error: &Error) -> bool {
    matches!(error.code(), Some(400 | 403 | 404))
}

async fn serves_kcp(pool: &Client, prefix: &str) -> Result<bool, Error> {
    let answer = call(pool, Method::GET, &format!("{prefix}/apis"), None, DEADLINE).await?;
    let groups = answer["groups"]
        .as_array()
        .ok_or(Error::Broken("it is no Kubernetes API server".into()))?;
    Ok(groups.iter().any(|group| group["name"] == "apis.kcp.io"))
}

async fn own_path(pool: &Client, prefix: &str) -> Result<Option<WorkspacePath>, Error> {
    match call(pool, Method::GET, &format!("{prefix}{ITSELF}"), None, DEADLINE).await {
        Ok(own) => {
            Ok(own["metadata"]["annotations"]["kcp.io/path"].as_str().and_then(|p| p.parse().ok()))
        }
        Err(error) if is_refusal(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_final_workspace_is_taken_off() {
        assert_eq!(split("/clusters/root:org"), ("", "root:org".parse().ok()));
        assert_eq!(split("/kcp/clusters/root%3Aorg"), ("/kcp", "root:org".parse().ok()));
        for path in ["", "/clusters/a/proxy", "/clusters/*", "/clusters/"] {
            assert_eq!(split(path), (path, None));
        }
    }
}
