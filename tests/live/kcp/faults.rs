//! What berth cannot see, it neither removes nor gives away.

use std::collections::BTreeSet;

use berth_kcp_standin::{Fault, Shard};
use serde_json::{Value, json};

use super::estate::{Estate, everywhere, only, placement_path};
use super::tree::API_BINDINGS;
use super::{EDGE, FLEET, HOME, LAB, SHOP, on_kcp, on_shards, on_stand_in};
use crate::harness::{Rest, condition, eventually, paths, same};

/// `lab` fills most of `fleet`, and `shop` runs on both members and waits for more of `fleet`.
struct Scene<'a> {
    estate: &'a Estate,
    pods: BTreeSet<String>,
    probes: usize,
}

/// A placement that only decides, and needs so many CPUs of a provider.
fn decider(name: &str, provider: &str, cpu: &str) -> Value {
    let mut spec = only(provider);
    spec["resourceRequirements"] = json!({"requests": {"cpu": cpu}});
    json!({"apiVersion": "placement.kcp.io/v1alpha1", "kind": "WorkloadPlacement", "metadata": {"name": name}, "spec": spec})
}

impl<'a> Scene<'a> {
    async fn set(estate: &'a Estate) -> Self {
        estate.deploy(LAB, 6, &only(FLEET)).await;
        estate.deploy(SHOP, 1, &everywhere()).await;
        estate.until_pods(LAB, [6, 0]).await;
        estate.until_pods(SHOP, [1, 1]).await;
        let scene = Self { estate, pods: running(estate).await, probes: 0 };
        scene.place(SHOP, &decider("waiting", FLEET, "4"), "False").await;
        scene
    }

    async fn place(&self, tenant: &str, placement: &Value, scheduled: &str) {
        let (client, all) =
            (self.estate.client(tenant).await, paths::within(paths::PLACEMENTS, "default"));
        let name = placement["metadata"]["name"].as_str().unwrap();
        client.create(&all, placement).await;
        eventually(&format!("Scheduled is {scheduled} for {name}"), async || {
            let placement = client.read(&format!("{all}/{name}")).await;
            same(&condition(&placement, "Scheduled")["status"], scheduled)
                .map_err(|_| placement["status"].to_string())
        })
        .await;
    }

    /// Shows that a tenant still gets new placements from a provider, and that nothing was lost meanwhile.
    async fn goes_on(&mut self, tenant: &str, provider: &str) {
        self.probes += 1;
        self.place(tenant, &decider(&format!("probe-{}", self.probes), provider, "10m"), "True")
            .await;
        self.assert_intact().await;
    }

    async fn assert_intact(&self) {
        assert_eq!(running(self.estate).await, self.pods);
        let decisions = self.estate.client(HOME).await.items(paths::DECISIONS).await;
        let shares = |tenant: &str, name: &str| -> usize {
            let own = decisions.iter().map(|decision| &decision["spec"]);
            let own = own.filter(|spec| {
                spec["placementRef"]["workspace"] == tenant && spec["placementRef"]["name"] == name
            });
            own.map(|spec| spec["clusters"].as_array().map_or(0, Vec::len)).sum()
        };
        assert_eq!([shares(LAB, "web"), shares(SHOP, "web"), shares(SHOP, "waiting")], [1, 2, 0]);
    }

    /// Starts a fault, and waits until berth has run into it again and again.
    async fn suffer(&self, fault: Fault) {
        let stand_in = self.estate.faults();
        stand_in.inject(fault);
        eventually(&format!("berth has met {fault:?}"), async || {
            same(stand_in.met(fault) >= 12, true)
        })
        .await;
    }

    /// Two clear noes would withdraw a grant, so this waits for three reviews of each of the three.
    async fn until_reviewed(&self) {
        let reviews = async || self.estate.metric(&["berth_access_reviews_total"]).await;
        let enough = reviews().await + 9.0;
        eventually("the grants were reviewed", async || same(reviews().await >= enough, true))
            .await;
    }

    /// The room that `lab` held all along is free once it really leaves.
    async fn end(self) {
        self.assert_intact().await;
        self.estate.client(LAB).await.remove(&placement_path()).await;
        let (shop, path) =
            (self.estate.client(SHOP).await, paths::named(paths::PLACEMENTS, "default", "waiting"));
        eventually("the room is given away", async || {
            same(&condition(&shop.read(&path).await, "Scheduled")["status"], "True")
        })
        .await;
    }
}

async fn running(estate: &Estate) -> BTreeSet<String> {
    &estate.running(SHOP).await | &estate.running(LAB).await
}

#[test]
fn no_failure_of_kcp_removes_a_workload_or_frees_its_room() {
    on_stand_in(async |estate| {
        let (mut scene, stand_in) = (Scene::set(estate).await, estate.faults());
        for fault in [Fault::ShardDown(Shard::Beta), Fault::Forbidden(Shard::Beta)] {
            scene.suffer(fault).await;
            scene.until_reviewed().await;
            scene.goes_on(SHOP, FLEET).await;
            stand_in.clear(fault);
            scene.goes_on(LAB, FLEET).await;
            scene.goes_on(SHOP, EDGE).await;
        }

        let failed = async || estate.metric(&["berth_access_reviews_total", "failed"]).await;
        let before = failed().await;
        scene.suffer(Fault::FailingReviews).await;
        scene.assert_intact().await;
        assert!(failed().await > before);
        stand_in.clear(Fault::FailingReviews);
        scene.goes_on(LAB, FLEET).await;

        for shard in [Shard::Root, Shard::Beta] {
            stand_in.drop_watches(shard);
        }
        scene.goes_on(LAB, FLEET).await;
        for shard in [Shard::Root, Shard::Beta] {
            stand_in.expire_watches(shard);
        }
        scene.goes_on(LAB, FLEET).await;
        scene.goes_on(SHOP, EDGE).await;
        scene.end().await;
    });
}

#[test]
fn a_hung_shard_and_a_restart_remove_no_workload_and_free_no_room() {
    on_shards(async |estate| {
        let mut scene = Scene::set(estate).await;
        let lost = async || estate.metric(&["berth_watches", "lost"]).await;
        estate.set_beta_hung(true);
        scene.goes_on(SHOP, FLEET).await;
        estate.set_beta_hung(false);
        scene.goes_on(LAB, FLEET).await;

        let is_missed = async || same(lost().await > 0.0, true);
        estate.restart(eventually("the controller misses kcp", is_missed)).await;
        for (workspace, path) in
            [(HOME, paths::DECISIONS), (SHOP, paths::PLACEMENTS), (LAB, paths::PLACEMENTS)]
        {
            let client = estate.client(workspace).await;
            eventually(&format!("{workspace} is back"), async || {
                client.call(http::Method::GET, path, &Value::Null).await.map_err(|it| it.1)
            })
            .await;
        }
        scene.goes_on(LAB, FLEET).await;
        scene.goes_on(SHOP, EDGE).await;
        scene.end().await;
    });
}

#[test]
fn a_withdrawn_claim_removes_nothing() {
    on_kcp(async |estate| {
        let mut scene = Scene::set(estate).await;
        // Each withdrawal looks to a watch like deletions: of Secrets, of Workspaces, and of Leases and content.
        for (workspace, export, (tenant, provider)) in [
            (LAB, "tenants.berth.dev", (SHOP, FLEET)),
            (HOME, "governance.berth.dev", (LAB, FLEET)),
            (FLEET, "providers.berth.dev", (SHOP, EDGE)),
        ] {
            let (client, path) =
                (estate.client(workspace).await, format!("{API_BINDINGS}/{export}"));
            let accepted = client.read(&path).await["spec"]["permissionClaims"].take();
            let mut rejected = accepted.clone();
            rejected
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(|claim| claim["state"] = "Rejected".into());
            client.merge(&path, &json!({"spec": {"permissionClaims": rejected}})).await;
            eventually("kcp has withdrawn the claims", async || {
                same(
                    client.read(&path).await["status"]["appliedPermissionClaims"].get(0),
                    None::<&Value>,
                )
            })
            .await;
            scene.until_reviewed().await;
            scene.goes_on(tenant, provider).await;
            client.merge(&path, &json!({"spec": {"permissionClaims": accepted}})).await;
        }
        scene.goes_on(SHOP, FLEET).await;
        scene.end().await;
    });
}
