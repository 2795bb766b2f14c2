//! Kubeconfigs for berth's own accounts.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use berth_hub::{Hub, Shards, Token};
use berth_placement_api::{Timestamp, WorkspacePath};
use serde_json::{Value, json};

use crate::api::Api;
use crate::json::Parts;
use crate::patience::Patience;
use crate::{Error, Note, Notes};

/// How long a hub may take to learn of a new account and its roles.
const LEARNING: Duration = Duration::from_secs(5);

/// A kubeconfig that reaches the hub as one of berth's accounts.
#[derive(Clone)]
pub struct Credentials {
    kubeconfig: String,
    /// Its `user`.
    user: Value,
    expires: Option<Timestamp>,
}

impl Credentials {
    /// The kubeconfig, with its token or key.
    pub fn kubeconfig(&self) -> &str {
        &self.kubeconfig
    }

    /// When the token ends, if it does.
    pub fn expires(&self) -> Option<Timestamp> {
        self.expires
    }

    /// Fails if the hub does not accept them at the user's own address, or in one of the `shards`' API roots.
    ///
    /// `cure` is the way to use a certificate in place of a token.
    pub(crate) async fn try_on(
        &self,
        hub: &Hub,
        shards: &[String],
        cure: &str,
    ) -> Result<(), Error> {
        let mut config = hub.config().clone();
        config.auth_info = serde_json::from_value(self.user.clone()).unwrap_or_default();
        let mut patience = Patience::new(LEARNING, &|_| {});
        let refused = loop {
            let refused = match Hub::from_config(config.clone()).await {
                Ok(own) => match refusing(&own.with_shards(hub.shards().clone()), shards).await {
                    Some(url) => url,
                    None => return Ok(()),
                },
                Err(error) if error.code() == Some(401) => config.cluster_url.to_string(),
                Err(error) if error.code() == Some(403) && patience.wait_for("").await.is_ok() => {
                    continue;
                }
                Err(error) => {
                    return Err(Error::Declined(format!(
                        "the new kubeconfig does not work: {error}"
                    )));
                }
            };
            if patience.wait_for("").await.is_err() {
                break refused;
            }
        };
        let cause = match (self.user.get("token"), hub.is_kcp()) {
            (None, _) => "It does not trust the authority of this client certificate".to_owned(),
            (Some(_), false) => {
                "A proxy before the hub may not pass service accounts' tokens on".to_owned()
            }
            (Some(_), true) => format!(
                "Each shard of kcp may sign service accounts' tokens with its own key, which the front-proxy \
                 and the other shards must have. Under kcp-operator, set auth.serviceAccount.enabled on all \
                 of them. Or {cure}"
            ),
        };
        Err(Error::Declined(format!(
            "the new kubeconfig does not work: {refused} answers 401 Unauthorized. {cause}"
        )))
    }

    /// Writes the kubeconfig to a file that only its owner can read.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let mut options = OpenOptions::new();
        options.write(true).create(true).truncate(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.open(path)?;
        // A file that was there keeps its mode.
        #[cfg(unix)]
        if file.metadata()?.is_file() {
            file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        }
        file.write_all(self.kubeconfig.as_bytes())
    }
}

/// The first of these API roots that answers 401. One that the user cannot reach says nothing.
async fn refusing(hub: &Hub, urls: &[String]) -> Option<String> {
    let ask = async |url: &String| {
        let client = hub.endpoint(url).ok()?;
        let answer = berth_hub::call(&client, http::Method::GET, "/apis", None, LEARNING).await;
        (answer.err()?.code() == Some(401)).then(|| url.clone())
    };
    futures::future::join_all(urls.iter().map(ask)).await.into_iter().flatten().next()
}

/// Leaves out the token.
impl std::fmt::Debug for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Credentials").field("expires", &self.expires).finish_non_exhaustive()
    }
}

/// Where the hub is and how to know it: the `clusters` of a kubeconfig.
pub(crate) struct Endpoint {
    cluster: Value,
    shards: Vec<Value>,
}

impl Endpoint {
    /// That of the user's own kubeconfig, or else `server` with the same authority to trust.
    pub(crate) fn of(hub: &Hub, server: Option<&str>, notes: Notes<'_>) -> Result<Self, Error> {
        let config = hub.config();
        let own = config.cluster_url.to_string();
        let url = url(server.unwrap_or(&own), hub.is_kcp().then(|| hub.workspace()))?;
        let mut cluster = cluster(config, &url, notes);
        if let (Some(cluster), Some(_)) = (cluster.as_object_mut(), server) {
            cluster.remove("tls-server-name");
        }
        Ok(Self { cluster, shards: Vec::new() })
    }

    /// The same for the controller, which also gets the user's ways to reach shards.
    pub(crate) fn with_shards(hub: &Hub, notes: Notes<'_>) -> Result<Self, Error> {
        let shards = hub.shards().iter().filter(|_| hub.is_kcp()).map(|(advertised, config)| {
            let cluster = cluster(config, &config.cluster_url.to_string(), notes);
            json!({"name": format!("{}{advertised}", Shards::PREFIX), "cluster": cluster})
        });
        Ok(Self { shards: shards.collect(), ..Self::of(hub, None, notes)? })
    }

    pub(crate) fn is_loopback(&self) -> bool {
        let url = self.cluster.text("/server").parse::<http::Uri>().unwrap_or_default();
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|it| it.is_loopback())
    }

    pub(crate) fn credentials(
        &self,
        namespace: &str,
        account: &str,
        user: Value,
        expires: Option<Timestamp>,
    ) -> Result<Credentials, Error> {
        let context = json!({"cluster": "hub", "user": account, "namespace": namespace});
        let clusters =
            [&[json!({"name": "hub", "cluster": self.cluster})], &self.shards[..]].concat();
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": clusters,
            "users": [{"name": account, "user": user}],
            "contexts": [{"name": "hub", "context": context}],
            "current-context": "hub",
        });
        let kubeconfig =
            berth_files::to_yaml(&kubeconfig).map_err(|it| Error::Declined(it.to_string()))?;
        Ok(Credentials { kubeconfig, user, expires })
    }

    /// Asks for a token, which its holder renews. The server may grant a shorter life than usual.
    pub(crate) async fn request(
        &self,
        api: &Api,
        namespace: &str,
        account: &str,
    ) -> Result<Credentials, Error> {
        let answer = api.token(namespace, account, Token::LIFE.as_secs()).await?;
        let expires = answer.text("/status/expirationTimestamp").parse().ok();
        self.credentials(
            namespace,
            account,
            json!({"token": answer.text("/status/token")}),
            expires,
        )
    }
}

/// The `cluster` of a kubeconfig that trusts what `config` does.
fn cluster(config: &kube::Config, url: &str, notes: Notes<'_>) -> Value {
    let mut cluster = json!({"server": url});
    if let Some(name) = &config.tls_server_name {
        cluster["tls-server-name"] = name.as_str().into();
    }
    let from_file = config.root_cert_file.as_ref().and_then(|it| std::fs::read(it).ok());
    let authority = config.root_cert.as_deref().map(|all| pem(all).into_bytes()).or(from_file);
    if config.accept_invalid_certs {
        cluster["insecure-skip-tls-verify"] = true.into();
        notes(Note::Warning(
            "your kubeconfig does not verify the hub's certificate, so the new one will not either"
                .to_owned(),
        ));
    } else if let Some(authority) = authority {
        cluster["certificate-authority-data"] = STANDARD.encode(authority).into();
    }
    cluster
}

/// The URL of a server, which on kcp ends in a workspace.
fn url(server: &str, workspace: Option<&WorkspacePath>) -> Result<String, Error> {
    let is_url = server.parse::<http::Uri>().is_ok_and(|url| {
        matches!(url.scheme_str(), Some("https" | "http")) && url.query().is_none()
    });
    if !is_url {
        return Err(Error::Declined(format!("{server:?} is no URL: write https://HOST:PORT")));
    }
    let server = server.trim_end_matches('/');
    Ok(match workspace {
        Some(path) if !server.contains("/clusters/") => format!("{server}/clusters/{path}"),
        _ => server.to_owned(),
    })
}

fn pem(certificates: &[Vec<u8>]) -> String {
    /// So many bytes make a line of 64 characters.
    const LINE: usize = 48;
    let mut text = String::new();
    for der in certificates {
        text.push_str("-----BEGIN CERTIFICATE-----\n");
        for line in der.chunks(LINE) {
            STANDARD.encode_string(line, &mut text);
            text.push('\n');
        }
        text.push_str("-----END CERTIFICATE-----\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_kcp_the_url_names_the_workspace() {
        let fleet = "root:fleet".parse().unwrap();
        assert_eq!(url("https://hub:6443/", None).unwrap(), "https://hub:6443");
        assert_eq!(url("https://hub", Some(&fleet)).unwrap(), "https://hub/clusters/root:fleet");
        assert_eq!(url("https://hub/clusters/x", Some(&fleet)).unwrap(), "https://hub/clusters/x");
        assert!(url("hub:6443", None).is_err());
    }

    #[test]
    fn the_token_is_in_the_kubeconfig_alone() {
        let endpoint =
            Endpoint { cluster: json!({"server": "https://[::1]:6443"}), shards: Vec::new() };
        let credentials =
            endpoint.credentials("space", "account", json!({"token": "t0ken"}), None).unwrap();
        assert!(endpoint.is_loopback());
        assert!(credentials.kubeconfig().contains("token: t0ken"));
        assert!(!format!("{credentials:?}").contains("t0ken"));
    }
}
