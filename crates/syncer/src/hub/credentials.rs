//! The token for the hub: which one is used, and how it is renewed and kept.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use berth_hub::{Renewal, Token};
use berth_placement_api::layout::{HUB_CREDENTIALS, SYNCER, SYSTEM_NAMESPACE, target_namespace};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::client::{Fault, Server, text};
use crate::context::Context;
use crate::member::records;
use crate::{Error, Probe};

const KEY: &str = "kubeconfig";
/// How soon a token from `berth join --renew` is noticed.
const INTERVAL: Duration = Duration::from_secs(10);
/// After so many checks, a syncer that is locked out says so again.
const REMINDER: u32 = 30;
/// Where `berth join` and the chart mount the Secret.
const MOUNT: &str = "/etc/berth";

fn secret_path() -> String {
    format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/secrets/{HUB_CREDENTIALS}")
}

/// A kubeconfig for the hub, cut down to its current context.
#[derive(Clone, PartialEq)]
pub(crate) struct Credentials {
    cluster: Value,
    user: Value,
    /// By this, `berth join` tells whose Secret the syncer has made.
    namespace: Value,
}

impl Credentials {
    // A parser's message would quote the text round the fault, which may be the token.
    fn of<E>(kubeconfig: Result<Kubeconfig, E>) -> Result<Self, String> {
        let kubeconfig = json!(kubeconfig.map_err(|_| "it is not a kubeconfig")?);
        let named = |list: &str, field: &str, name: &Value| {
            let mut entries = kubeconfig[list].as_array()?.iter();
            Some(entries.find(|it| it["name"] == *name)?[field].clone())
        };
        let context = named("contexts", "context", &kubeconfig["current-context"])
            .ok_or("it has no current context")?;
        Ok(Self {
            cluster: named("clusters", "cluster", &context["cluster"])
                .ok_or("its context names no cluster")?,
            user: named("users", "user", &context["user"]).ok_or("its context names no user")?,
            namespace: context["namespace"].clone(),
        })
    }

    pub(crate) fn from_file(path: &Path) -> Result<Self, Error> {
        let read = std::fs::File::open(path).map_err(|error| error.to_string());
        read.and_then(|_| Self::of(Kubeconfig::read_from(path)))
            .map_err(|cause| Error::Credentials { place: path.display().to_string(), cause })
    }

    /// The outer error is the member's, and the inner one the Secret's.
    pub(crate) async fn from_member(member: &Server) -> Result<Result<Self, Error>, Fault> {
        let secret =
            member.get(&secret_path()).await?.ok_or_else(|| "it does not exist".to_owned());
        let read = secret.and_then(|secret| {
            let bytes = STANDARD.decode(text(&secret["data"][KEY])).unwrap_or_default();
            Self::of(Kubeconfig::from_yaml(&String::from_utf8_lossy(&bytes)))
        });
        let place = format!("the member's Secret {SYSTEM_NAMESPACE}/{HUB_CREDENTIALS}");
        Ok(read.map_err(|cause| Error::Credentials { place, cause }))
    }

    fn token(&self) -> Option<Token> {
        Token::read(text(&self.user["token"]))
    }

    /// Takes the other's token if that is a newer one for the same hub and account.
    pub(crate) fn or_newer(mut self, other: Option<&Self>) -> Self {
        let server = |it: &Self| text(&it.cluster["server"]).trim_end_matches('/').to_owned();
        if let Some(other) = other.filter(|other| server(other) == server(&self))
            && let Some((own, others)) = self.token().zip(other.token())
            && others.supersedes(&own)
        {
            self.user["token"] = other.user["token"].clone();
        }
        self
    }

    fn kubeconfig(&self) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "hub",
            "contexts": [{"name": "hub", "context": {"cluster": "hub", "user": SYNCER, "namespace": self.namespace}}],
            "clusters": [{"name": "hub", "cluster": self.cluster}],
            "users": [{"name": SYNCER, "user": self.user}],
        })
    }

    /// A client, and where round trips to the hub are measured unless a proxy is in the way.
    pub(crate) async fn connect(&self) -> Result<(kube::Client, Option<Probe>), Error> {
        let unusable =
            |cause: String| Error::Credentials { place: "the hub's kubeconfig".to_owned(), cause };
        let kubeconfig = serde_json::from_value(self.kubeconfig())
            .map_err(|_| unusable("it is malformed".to_owned()))?;
        let config =
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
        let config = config.map_err(|error| unusable(error.to_string()))?;
        let url = &config.cluster_url;
        let port =
            url.port_u16().unwrap_or(if url.scheme_str() == Some("http") { 80 } else { 443 });
        let probe =
            url.host().filter(|_| config.proxy_url.is_none()).map(|host| Probe::of_hub(host, port));
        Ok((berth_hub::client(config).map_err(|error| unusable(error.to_string()))?, probe))
    }

    async fn store(&self, member: &Server) -> Result<(), Fault> {
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": HUB_CREDENTIALS},
            "data": {KEY: STANDARD.encode(self.kubeconfig().to_string())},
        });
        records::prepare(member).await?;
        // A refusal may quote the token.
        member.apply(&secret_path(), &secret).await.map(drop).map_err(|fault| match fault {
            Fault::Refused { code, reason, .. } => Fault::Unreachable(format!(
                "the member refused the Secret {HUB_CREDENTIALS}: {code} {reason}"
            )),
            other @ Fault::Unreachable(_) => other,
        })
    }
}

/// Keeps the hub's client on the newest token, for ever.
pub(crate) async fn keep_fresh(context: Arc<Context>, current: Credentials) {
    let mut keeper = TokenRenewer {
        context: &context,
        current,
        stored: None,
        renewal: Renewal::default(),
        refusals: 0,
    };
    let mut last_error = None;
    loop {
        let error = keeper.check().await.err().map(|error| error.to_string());
        if let Some(error) = error.as_ref().filter(|_| error != last_error) {
            tracing::warn!(error, "cannot keep the hub's token fresh; trying again");
        }
        last_error = error;
        sleep(INTERVAL.min(context.options.heartbeat)).await;
    }
}

struct TokenRenewer<'a> {
    context: &'a Context,
    current: Credentials,
    /// What this process last stored. It does not fight over the Secret with another writer.
    stored: Option<Credentials>,
    renewal: Renewal,
    /// How many checks in a row have found it locked out.
    refusals: u32,
}

impl TokenRenewer<'_> {
    async fn check(&mut self) -> Result<(), Fault> {
        let Context { options, member, hub, .. } = self.context;
        let kept = Credentials::from_member(member).await?.ok();
        let given = match &options.hub_kubeconfig {
            Some(path) => Credentials::from_file(path).ok(),
            None => kept.clone(),
        };
        let newest = given.unwrap_or_else(|| self.current.clone());
        self.switch_to(newest.or_newer(kept.as_ref()).or_newer(Some(&self.current))).await?;

        if self.is_locked_out().await {
            return Ok(());
        }

        // Any other kind of credentials is its owner's to renew.
        let namespace = target_namespace(&options.target);
        let Some(token) = self.current.token().filter(|it| it.is_of(&namespace, SYNCER)) else {
            return Ok(());
        };
        if let Some(token) = self.renewal.renew(hub, &token).await? {
            self.context.metrics().count_hub_write("token");
            let mut renewed = self.current.clone();
            renewed.user["token"] = token.text().into();
            self.switch_to(renewed).await?;
        }
        let both = kept.as_ref().and_then(Credentials::token).zip(self.current.token());
        let is_kept = both.is_some_and(|(kept, own)| kept == own || kept.supersedes(&own));
        // A token for another cluster's target must not replace this cluster's own.
        if !is_kept
            && self.context.cache().target.is_some()
            && (kept.is_none() || self.stored.as_ref() != Some(&self.current))
        {
            self.current.store(member).await?;
            self.stored = Some(self.current.clone());
        }
        Ok(())
    }

    /// Whether the hub refuses the credentials themselves. It asks only while no heartbeat gets through.
    async fn is_locked_out(&mut self) -> bool {
        let Context { options, hub, paths, .. } = self.context;
        let is_refused = !self.context.metrics().is_beating() && {
            let answer = hub.failing_with::<berth_hub::Error>().get_metadata(&paths.target).await;
            answer.is_err_and(|error| error.code() == Some(401))
        };
        if is_refused && self.refusals.is_multiple_of(REMINDER) {
            let cause = match self.current.token() {
                Some(token) if token.has_expired() => "its token has expired",
                Some(_) => "the hub does not accept its token",
                None => "the hub does not accept its credentials",
            };
            let flags = match &options.hub_kubeconfig {
                Some(path) if !path.starts_with(MOUNT) => {
                    format!("--hub-kubeconfig-out {}", path.display())
                }
                _ => "--cluster-kubeconfig FILE".to_owned(),
            };
            tracing::error!(
                "the syncer is locked out, because {cause}. What it has placed keeps running. \
                 To let it in, run: berth join {} --renew {flags}",
                options.target
            );
        }
        self.refusals = if is_refused { self.refusals.saturating_add(1) } else { 0 };
        self.context.metrics().set_locked_out(is_refused);
        is_refused
    }

    async fn switch_to(&mut self, credentials: Credentials) -> Result<(), Fault> {
        if credentials != self.current {
            let connected = credentials.connect().await;
            self.context
                .hub
                .switch_to(connected.map_err(|error| Fault::Unreachable(error.to_string()))?.0);
            self.current = credentials;
            tracing::info!("using a new token for the hub");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::URL_SAFE_NO_PAD;

    use super::*;

    fn credentials(server: &str, account: &str, issued: i64) -> Credentials {
        let claims = json!({"sub": format!("system:serviceaccount:a:{account}"), "iat": issued, "exp": issued + 600}).to_string();
        let token = format!("a.{}.c", URL_SAFE_NO_PAD.encode(claims));
        Credentials {
            cluster: json!({"server": server}),
            user: json!({"token": token}),
            namespace: json!("berth-target-a"),
        }
    }

    #[test]
    fn only_a_newer_token_of_the_same_hub_and_account_is_taken() {
        let is_taken = |other: Credentials| {
            credentials("https://a", "me", 5).or_newer(Some(&other)).user == other.user
        };
        assert!(is_taken(credentials("https://a/", "me", 9)));
        assert!(!is_taken(credentials("https://a", "me", 1)));
        assert!(!is_taken(credentials("https://a/clusters/b", "me", 9)));
        assert!(!is_taken(credentials("https://a", "you", 9)));
    }

    #[test]
    fn what_is_stored_reads_back_the_same() {
        let stored = credentials("https://a", "me", 5);
        let read = Credentials::of(Kubeconfig::from_yaml(&stored.kubeconfig().to_string()));
        assert!(read.unwrap() == stored);
    }
}
