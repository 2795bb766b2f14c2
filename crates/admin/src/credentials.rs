//! Kubeconfigs for berth's own accounts.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use berth_hub::Hub;
use berth_placement_api::{Timestamp, WorkspacePath};
use serde_json::{Value, json};

use crate::api::Api;
use crate::json::Parts;
use crate::{Error, Note, Notes};

/// A kubeconfig that reaches the hub as one of berth's accounts.
#[derive(Clone)]
pub struct Credentials {
    kubeconfig: String,
    expires: Option<Timestamp>,
}

impl Credentials {
    /// The kubeconfig, with its token.
    pub fn kubeconfig(&self) -> &str {
        &self.kubeconfig
    }

    /// When the token ends, if it does.
    pub fn expires(&self) -> Option<Timestamp> {
        self.expires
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

/// Leaves out the token.
impl std::fmt::Debug for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Credentials").field("expires", &self.expires).finish_non_exhaustive()
    }
}

/// Where the hub is and how to know it: the `cluster` of a kubeconfig.
pub(crate) struct Endpoint(Value);

impl Endpoint {
    /// That of the user's own kubeconfig, or else `server` with the same authority to trust.
    pub(crate) fn of(hub: &Hub, server: Option<&str>, notes: Notes<'_>) -> Result<Self, Error> {
        let config = hub.config();
        let own = config.cluster_url.to_string();
        let url = url(server.unwrap_or(&own), hub.is_kcp().then(|| hub.workspace()))?;
        let mut cluster = json!({"server": url});
        if let (Some(name), None) = (&config.tls_server_name, server) {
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
        Ok(Self(cluster))
    }

    pub(crate) fn is_loopback(&self) -> bool {
        let url = self.0.text("/server").parse::<http::Uri>().unwrap_or_default();
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|it| it.is_loopback())
    }

    pub(crate) fn credentials(
        &self,
        namespace: &str,
        account: &str,
        token: &str,
        expires: Option<Timestamp>,
    ) -> Result<Credentials, Error> {
        let context = json!({"cluster": "hub", "user": account, "namespace": namespace});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "hub", "cluster": self.0}],
            "users": [{"name": account, "user": {"token": token}}],
            "contexts": [{"name": "hub", "context": context}],
            "current-context": "hub",
        });
        let kubeconfig =
            berth_files::to_yaml(&kubeconfig).map_err(|it| Error::Declined(it.to_string()))?;
        Ok(Credentials { kubeconfig, expires })
    }

    /// Asks for a token of this life. The server may grant a shorter one.
    pub(crate) async fn request(
        &self,
        api: &Api,
        namespace: &str,
        account: &str,
        life: Duration,
    ) -> Result<Credentials, Error> {
        let answer = api.token(namespace, account, life.as_secs()).await?;
        let expires = answer.text("/status/expirationTimestamp").parse().ok();
        self.credentials(namespace, account, answer.text("/status/token"), expires)
    }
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
        let endpoint = Endpoint(json!({"server": "https://[::1]:6443"}));
        let credentials = endpoint.credentials("space", "account", "t0ken", None).unwrap();
        assert!(endpoint.is_loopback());
        assert!(credentials.kubeconfig().contains("token: t0ken"));
        assert!(!format!("{credentials:?}").contains("t0ken"));
    }
}
