//! Workspaces that go and come back, and upgrades.

use serde_json::{Value, json};

use super::estate::{Estate, everywhere, only};
use super::tree::{API_BINDINGS, EXPORTS, SCHEMAS};
use super::{FLEET, HOME, LAB, SHOP, on_kcp, on_stand_in};
use crate::harness::{Rest, eventually, mentions, paths, same};

/// Runs both tenants on `fleet`, has `remove` take `lab` away, and makes that again.
async fn replace_lab(estate: &Estate, remove: impl AsyncFnOnce()) {
    for tenant in [SHOP, LAB] {
        estate.deploy(tenant, 1, &only(FLEET)).await;
    }
    for tenant in [SHOP, LAB] {
        estate.until_pods(tenant, [1, 0]).await;
    }
    let (shop, old) = (estate.running(SHOP).await, estate.cluster(LAB).await);
    remove().await;
    estate.until_pods(LAB, [0, 0]).await;
    let home = estate.client(HOME).await;
    eventually("its decision is gone", async || same(home.items(paths::DECISIONS).await.len(), 1))
        .await;

    estate.make(LAB).await;
    assert_ne!(estate.cluster(LAB).await, old);
    estate.tenant(LAB, "enable --home").await.arg(HOME).ok().await;
    let denials = async || estate.metric(&["berth_access_reviews_total", "denied"]).await;
    let before = denials().await;
    estate.deploy(LAB, 1, &only(FLEET)).await;
    eventually("the newcomer is denied", async || same(denials().await > before, true)).await;
    estate.until(LAB, "Scheduled", "False", "").await;
    assert!(estate.running(LAB).await.is_empty());

    estate.berth(FLEET, "grant").arg(LAB).ok().await;
    estate.until_pods(LAB, [1, 0]).await;
    assert_eq!(estate.running(SHOP).await, shop);
}

#[test]
fn a_deleted_workspace_takes_its_workloads_and_its_grants_along() {
    on_kcp(async |estate| replace_lab(estate, async || estate.delete(LAB).await).await);
}

#[test]
fn a_workspace_that_vanishes_is_gone_once_its_parent_says_so() {
    on_stand_in(async |estate| {
        let vanish = async || {
            estate.faults().vanish(LAB).await.unwrap();
            estate.delete(LAB).await;
        };
        replace_lab(estate, vanish).await;
    });
}

#[test]
fn an_upgrade_repoints_the_exports_and_restarts_no_pod() {
    on_kcp(async |estate| {
        estate.deploy(SHOP, 1, &everywhere()).await;
        estate.until_pods(SHOP, [1, 1]).await;
        let (before, home, shop) =
            (estate.running(SHOP).await, estate.client(HOME).await, estate.client(SHOP).await);
        let follows = async |schema: &str| {
            let binding = format!("{API_BINDINGS}/tenants.berth.dev");
            eventually("the binding follows", async || {
                mentions(&shop.read(&binding).await["status"]["boundResources"], schema)
            })
            .await;
        };

        // An older berth, whose placements could not be suspended.
        let export = format!("{EXPORTS}/tenants.berth.dev");
        let mut resources = home.read(&export).await["spec"]["resources"].take();
        let entry = resources
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .find(|it| it["name"] == "workloadplacements")
            .unwrap();
        let older = "older.workloadplacements.placement.kcp.io";
        let Value::String(current) = std::mem::replace(&mut entry["schema"], older.into()) else {
            panic!("{entry}")
        };
        let mut schema = home.read(&format!("{SCHEMAS}/{current}")).await;
        schema["metadata"] = json!({"name": older});
        let fields =
            &mut schema["spec"]["versions"][0]["schema"]["properties"]["spec"]["properties"];
        fields.as_object_mut().unwrap().remove("suspend").unwrap();
        home.create(SCHEMAS, &schema).await;
        home.merge(&export, &json!({"spec": {"resources": resources}})).await;
        follows(older).await;
        let suspend = "patch workloadplacement web --type=merge -o jsonpath={.spec.suspend} --dry-run=server -p {\"spec\":{\"suspend\":true}}";
        let suspends = async || estate.kubectl(SHOP, suspend).outcome().await.stdout == "true";
        eventually("the field is unknown", async || same(suspends().await, false)).await;

        estate.berth(HOME, "init").ok().await;
        follows(&current).await;
        eventually("the field is known", async || same(suspends().await, true)).await;
        estate.deploy(SHOP, 2, &everywhere()).await;
        estate.until_pods(SHOP, [2, 2]).await;
        assert!(estate.running(SHOP).await.is_superset(&before));
    });
}
