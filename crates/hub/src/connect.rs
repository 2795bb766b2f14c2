//! From a kubeconfig to a client.

use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use http::header::{AUTHORIZATION, HeaderValue, USER_AGENT};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

use crate::error::root_cause;
use crate::{Error, Token};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Audit logs show it, and a server takes its first word for the manager of the fields that a call sets.
const AGENT: &str = concat!("berth/", env!("CARGO_PKG_VERSION"));

/// Reads a kubeconfig. Without a path, that is `KUBECONFIG`, `~/.kube/config` or the pod's account.
///
/// # Errors
/// If there is none, it is malformed, or it lacks the context.
pub async fn config(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Config, Error> {
    let place = kubeconfig
        .map_or("the kubeconfig".to_owned(), |p| format!("the kubeconfig {}", p.display()));
    let unusable =
        |error: KubeconfigError| Error::Config(format!("cannot use {place}: {}", explain(&error)));
    let file = match kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
        Ok(file) => file,
        Err(error @ (KubeconfigError::FindPath | KubeconfigError::ReadConfig(..)))
            if kubeconfig.is_none() && context.is_none() =>
        {
            let advice = "name one with --kubeconfig or KUBECONFIG";
            return Config::incluster()
                .map_err(|_| Error::Config(format!("{}; {advice}", unusable(error))));
        }
        Err(error) => return Err(unusable(error)),
    };
    let options = KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
    Config::from_custom_kubeconfig(file, &options).await.map_err(unusable)
}

fn explain(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::LoadContext(name) => format!("it has no context {name:?}"),
        KubeconfigError::CurrentContextNotSet => {
            "it has no current context; name one with --context".into()
        }
        KubeconfigError::ReadConfig(cause, path) => {
            format!("cannot read {}: {cause}", path.display())
        }
        // The parser's own message shows the lines round the fault, which may hold a token.
        KubeconfigError::Parse(cause) => match cause.location() {
            Some(at) => format!("it is malformed at line {}, column {}", at.line(), at.column()),
            None => "it is malformed".into(),
        },
        other => other.to_string(),
    }
}

/// A client that never retries by itself, so that an outage shows at once. Call it inside a tokio runtime.
///
/// # Errors
/// If the certificates, the credentials or the proxy of `config` cannot be used.
pub fn client(mut config: Config) -> Result<Client, Error> {
    // This fails only if a provider is installed already.
    #[expect(deprecated, reason = "kube is built with ring")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    config.default_retry = false;
    if config.headers.iter().all(|(name, _)| name != USER_AGENT) {
        config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
    }
    config.connect_timeout =
        Some(config.connect_timeout.map_or(CONNECT_TIMEOUT, |t| t.min(CONNECT_TIMEOUT)));
    let url = config.cluster_url.clone();
    if url.scheme().is_none() {
        return Err(Error::Config(format!(
            "the server {url} has no scheme: start it with https://"
        )));
    }
    Client::try_from(config).map_err(|error| {
        Error::Config(format!("cannot make a client for {url}: {}", root_cause(&error)))
    })
}

/// A client that shares the connections of `pool`, and puts `prefix` before every path.
pub(crate) fn prefixed(pool: &Client, prefix: String) -> Client {
    let namespace = pool.default_namespace().to_owned();
    let pool = pool.clone();
    let service = tower::service_fn(move |mut request: http::Request<kube::client::Body>| {
        let (pool, uri) = (pool.clone(), format!("{prefix}{}", request.uri()).parse());
        async move {
            *request.uri_mut() = uri?;
            Ok::<_, tower::BoxError>(pool.send(request).await?)
        }
    });
    Client::new(service, namespace)
}

/// A client that shares the connections of `pool`, and sends whatever `token` is at the time.
pub(crate) fn bearing(pool: Client, token: Arc<RwLock<Token>>) -> Client {
    let namespace = pool.default_namespace().to_owned();
    let service = tower::service_fn(move |mut request: http::Request<kube::client::Body>| {
        let token = token.read().unwrap_or_else(PoisonError::into_inner);
        let (pool, value) =
            (pool.clone(), HeaderValue::try_from(format!("Bearer {}", token.text())));
        async move {
            let mut value = value?;
            value.set_sensitive(true);
            request.headers_mut().insert(AUTHORIZATION, value);
            Ok::<_, tower::BoxError>(pool.send(request).await?)
        }
    });
    Client::new(service, namespace)
}
