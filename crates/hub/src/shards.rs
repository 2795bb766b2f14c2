//! Other ways to reach kcp's shards than the ones that they advertise.

use std::collections::BTreeMap;
use std::path::Path;

use kube::Config;
use kube::config::{Context, KubeConfigOptions, Kubeconfig, NamedContext};

use crate::Error;

/// The addresses and authorities that a kubeconfig gives for shards, each in a cluster named `shard/HOST:PORT`.
#[derive(Clone, Debug, Default)]
pub struct Shards(BTreeMap<String, Config>);

impl Shards {
    /// How the name of such a cluster begins. The rest is the address that the shard advertises.
    pub const PREFIX: &str = "shard/";

    /// Reads them from the kubeconfig that [`config`](crate::config) reads.
    ///
    /// # Errors
    /// If one of them cannot be used.
    pub async fn read(kubeconfig: Option<&Path>) -> Result<Self, Error> {
        // A pod may have no kubeconfig, and `config` reports one that is malformed.
        let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        Self::of(file.unwrap_or_default()).await
    }

    async fn of(file: Kubeconfig) -> Result<Self, Error> {
        let mut shards = BTreeMap::new();
        for named in file.clusters {
            let name = named.name.clone();
            let Some(advertised) = name.strip_prefix(Self::PREFIX) else { continue };
            let unusable = |cause: &str| {
                Error::Config(format!("cannot use the kubeconfig's cluster {name}: {cause}"))
            };
            if advertised.parse::<http::uri::Authority>().is_err() {
                return Err(unusable("name it shard/HOST:PORT, with no scheme and no path"));
            }
            let context = Context { cluster: name.clone(), ..Context::default() };
            let context =
                NamedContext { name: name.clone(), context: Some(context), ..Default::default() };
            let alone =
                Kubeconfig { clusters: vec![named], contexts: vec![context], ..Default::default() };
            let options = KubeConfigOptions { context: Some(name.clone()), ..Default::default() };
            let config = Config::from_custom_kubeconfig(alone, &options).await;
            let config = config.map_err(|cause| unusable(&cause.to_string()))?;
            if config.cluster_url.scheme_str() != Some("https") || config.cluster_url.path() != "/"
            {
                return Err(unusable("write its server as https://HOST:PORT"));
            }
            shards.insert(advertised.to_owned(), config);
        }
        Ok(Self(shards))
    }

    /// Each advertised address, and how to reach it.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Config)> {
        self.0.iter().map(|(advertised, config)| (advertised.as_str(), config))
    }

    /// How to reach a shard with the hub's credentials. It has the hub's authority unless it names its own.
    pub(crate) fn config(&self, advertised: &str, hub: &Config) -> Option<Config> {
        let (own, mut config) = (self.0.get(advertised)?.clone(), hub.clone());
        if own.root_cert.is_some() || own.accept_invalid_certs {
            (config.root_cert, config.root_cert_file) = (own.root_cert, own.root_cert_file);
            config.accept_invalid_certs = own.accept_invalid_certs;
        }
        (config.cluster_url, config.tls_server_name) = (own.cluster_url, own.tls_server_name);
        config.proxy_url = own.proxy_url;
        Some(config)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn read(name: &str, server: &str) -> Result<Shards, String> {
        let text = format!("clusters: [{{name: '{name}', cluster: {{server: '{server}'}}}}]");
        Shards::of(Kubeconfig::from_yaml(&text).unwrap()).await.map_err(|it| it.to_string())
    }

    #[tokio::test]
    async fn a_shard_keeps_the_hubs_authority_and_not_its_server_name() {
        let shards = read("shard/alpha:6443", "https://127.0.0.1:7443").await.unwrap();
        let mut hub = Config::new("https://front:443".parse().unwrap());
        (hub.root_cert, hub.tls_server_name) = (Some(vec![vec![1]]), Some("front".into()));
        let config = shards.config("alpha:6443", &hub).unwrap();
        assert_eq!(config.cluster_url, "https://127.0.0.1:7443/");
        assert_eq!((config.root_cert, config.tls_server_name), (hub.root_cert.clone(), None));
        assert!(shards.config("beta:6443", &hub).is_none());
    }

    #[tokio::test]
    async fn only_the_clusters_of_shards_are_judged() {
        assert_eq!(read("other", "http://a/b").await.unwrap().iter().count(), 0);
        for (name, server, advice) in [
            ("shard/https://alpha:6443", "https://a", "no scheme"),
            ("shard/alpha:6443", "http://a", "https://HOST:PORT"),
            ("shard/alpha:6443", "https://a/clusters/root", "https://HOST:PORT"),
        ] {
            let error = read(name, server).await.unwrap_err();
            assert!(error.contains(name) && error.contains(advice), "{error}");
        }
    }
}
