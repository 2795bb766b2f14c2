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
    estate.berth(LAB, "trust").arg(FLEET).ok().await;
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

#[test]
fn the_providers_export_keeps_bindings_until_no_workspace_has_any() {
    on_kcp(async |estate| {
        const BINDINGS: &str =
            "/apis/placement.kcp.io/v1alpha1/namespaces/berth-target-metal-1/placementbindings";
        let (home, fleet) = (estate.client(HOME).await, estate.client(FLEET).await);
        let (name, export) =
            ("first.placementbindings.placement.kcp.io", format!("{EXPORTS}/providers.berth.dev"));
        let version = json!({"name": "v1alpha1", "served": true, "storage": true, "schema": {"type": "object"}});
        let names = json!({"plural": "placementbindings", "singular": "placementbinding",
            "kind": "PlacementBinding", "listKind": "PlacementBindingList"});
        let schema = json!({
            "apiVersion": "apis.kcp.io/v1alpha1", "kind": "APIResourceSchema", "metadata": {"name": name},
            "spec": {"group": "placement.kcp.io", "scope": "Namespaced", "names": names, "versions": [version]},
        });
        home.create(SCHEMAS, &schema).await;
        let resource = json!({"group": "placement.kcp.io", "name": "placementbindings", "schema": name, "storage": {"crd": {}}});
        let mut resources = home.read(&export).await["spec"]["resources"].take();
        resources.as_array_mut().unwrap().push(resource);
        home.merge(&export, &json!({"spec": {"resources": resources}})).await;
        let binding = json!({"apiVersion": "placement.kcp.io/v1alpha1", "kind": "PlacementBinding", "metadata": {"name": "web"}});
        eventually("the provider has a binding", async || {
            fleet.call(http::Method::POST, BINDINGS, &binding).await.map_err(|it| it.1)
        })
        .await;
        let is_exported = async || home.read(&export).await["spec"].to_string().contains(name);

        mentions(estate.berth(HOME, "init").outcome().await.stderr, "berth migrate").unwrap();
        mentions(estate.berth("root", "status").ok().await, "migrate").unwrap();
        mentions(estate.berth(HOME, "migrate").ok().await, FLEET).unwrap();
        assert!(is_exported().await);

        mentions(estate.berth(FLEET, "migrate").ok().await, "Nothing is left").unwrap();
        assert!(!estate.berth("root", "status").ok().await.contains("migrate"));
        estate.berth(HOME, "init").ok().await;
        assert!(!is_exported().await);
    });
}

#[test]
fn a_provider_gets_its_content_back_by_enabling_its_workspace_again() {
    on_kcp(async |estate| {
        estate.deploy(SHOP, 1, &only(FLEET)).await;
        estate.until_pods(SHOP, [1, 0]).await;
        let (before, fleet) = (estate.running(SHOP).await, estate.client(FLEET).await);
        fleet.remove("/api/v1/namespaces/berth-content").await;
        estate.berth(FLEET, "enable --provider").ok().await;
        estate.deploy(LAB, 1, &only(FLEET)).await;
        estate.until_pods(LAB, [1, 0]).await;
        eventually("both tenants' content is stored", async || {
            same(fleet.items(paths::CONTENT).await.len(), 2)
        })
        .await;
        assert_eq!(estate.running(SHOP).await, before);
    });
}
