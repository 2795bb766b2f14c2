//! Shards that the controller cannot reach as they advertise.

use std::collections::BTreeSet;

use berth_sandbox::{Certificate, Proxy};

use super::estate::{Estate, everywhere};
use super::{HOME, SHOP, on_kcp};
use crate::harness::{Rest, eventually, mentions, same};

const COMPLAINT: &str = "The controller cannot watch the shard at";

async fn until_status_has(estate: &Estate, words: &str) {
    eventually(&format!("the status says {words}"), async || {
        let status = estate.user(HOME, "status").outcome().await.stdout;
        mentions(status.split_whitespace().collect::<Vec<_>>().join(" "), words)
    })
    .await;
}

#[test]
fn a_kubeconfig_gives_a_shard_another_address_and_authority_and_status_names_what_fails() {
    on_kcp(async |estate| {
        let home = estate.client(HOME).await;
        let slices = home.items("/apis/apis.kcp.io/v1alpha1/apiexportendpointslices").await;
        let endpoints = slices.iter().filter_map(|it| it["status"]["endpoints"].as_array());
        let addresses = endpoints.flatten().filter_map(|it| it["url"].as_str()?.split('/').nth(2));
        let addresses: BTreeSet<_> = addresses.collect();
        let address = *addresses.first().unwrap();
        let proxy = Proxy::start(address.parse().unwrap()).await.unwrap();

        let own = std::fs::read_to_string(estate.kubeconfig_of(&super::tree::user_of(HOME), HOME));
        let own = estate.lab.write("operator.kubeconfig", &own.unwrap());
        let entry = format!("config set-cluster shard/{address}");
        let set = format!("{entry} --server https://{}", proxy.address());
        estate.lab.kubectl(&own, &set).ok().await;
        estate.lab.berth(&own, "init --controller-kubeconfig-out detour.kubeconfig").ok().await;

        proxy.cut();
        estate.replace_controller("detour.kubeconfig").await;
        until_status_has(estate, &format!("{COMPLAINT} {address}")).await;
        proxy.restore();
        estate.deploy(SHOP, 1, &everywhere()).await;
        estate.until_pods(SHOP, [1, 1]).await;
        let pods = estate.running(SHOP).await;

        estate.lab.write("stranger.crt", &Certificate::generate().unwrap().ca_pem);
        let set = format!("{entry} --certificate-authority stranger.crt");
        estate.lab.kubectl(&estate.lab.path("detour.kubeconfig"), &set).ok().await;
        estate.replace_controller("detour.kubeconfig").await;
        until_status_has(estate, "invalid peer certificate").await;

        estate.replace_controller("controller.kubeconfig").await;
        eventually("the status no longer complains", async || {
            same(estate.user(HOME, "status").ok().await.contains(COMPLAINT), false)
        })
        .await;
        assert_eq!(estate.running(SHOP).await, pods);
        estate.tidy().await;
    });
}
