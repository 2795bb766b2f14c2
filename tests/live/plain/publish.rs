//! Decisions for Argo CD, read as its cluster decision generator reads them. Nothing reports on them here.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use berth_files::{Options, Source};
use berth_placement_api::Object;
use serde_json::{Value, json};

use crate::harness::bare::{Bare, decide, until_says};
use crate::harness::{Lab, Rest, alone, eventually, mentions, paths, same};

const FLAGS: &str = "--publish-namespace argocd --overlap 2s";
const ACCOUNT: &str = "argocd-applicationset-controller";

/// The template's parameters for one cluster. The generator can take nothing but strings.
type Parameters = BTreeMap<String, String>;

fn shipped(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy/argocd").join(name)
}

/// The placement and the spec of the `ApplicationSet` that are shipped as an example.
fn example() -> (Value, Value) {
    let file = Source::new("example", std::fs::read(shipped("example.yaml")).unwrap());
    let loaded = berth_files::read(vec![file], &Options::default());
    let objects: Vec<_> = loaded.inputs().iter().map(|it| &it.object).collect();
    let [Object::WorkloadPlacement(placement), Object::Manifest(set)] = objects[..] else {
        panic!("{objects:?}")
    };
    (json!(placement.spec), set.object()["spec"].clone())
}

/// What the generator yields, with its own account. With no object it fails, and changes nothing.
async fn generate(lab: &Lab, hub: &Bare<'_>, generator: &Value) -> Option<Vec<Parameters>> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let path = paths::named(paths::CONFIG_MAPS, "argocd", &text(&generator["configMapRef"]));
    let settings = hub.client().read(&path).await["data"].take();
    let line = format!(
        "get --raw /apis/{}/namespaces/argocd/{}?fieldSelector=metadata.name={}",
        text(&settings["apiVersion"]),
        text(&settings["kind"]),
        text(&generator["name"]),
    );
    let list = lab.kubectl(&lab.path("argo.kubeconfig"), &line).ok().await;
    let list: Value = serde_json::from_str(&list).unwrap();
    let entries = &list["items"].get(0)?["status"][text(&settings["statusListKey"])];
    let all: Vec<Parameters> = serde_json::from_value(entries.clone()).unwrap();
    assert!(all.iter().all(|it| it.contains_key(&text(&settings["matchKey"]))));
    assert!(all.iter().all(|it| !it.contains_key("name") && !it.contains_key("server")));
    Some(all)
}

#[test]
fn the_generator_follows_a_placement_through_moves_edits_and_restarts() {
    alone(async |lab| {
        let hub = Bare::start(lab, &["shop", "argocd"], "").await;
        let (client, controller) = (hub.client(), hub.controller("controller", FLAGS));
        hub.kubectl("-n argocd apply -f").arg(shipped("generator.yaml")).ok().await;
        hub.kubectl("-n argocd create serviceaccount").arg(ACCOUNT).ok().await;
        lab.write("argo.kubeconfig", &hub.server.kubeconfig_of("argocd", ACCOUNT).await.unwrap());
        let add = async |name: &str| {
            let target = json!({
                "apiVersion": "workload.kcp.io/v1alpha1", "kind": "SyncTarget",
                "metadata": {"name": name, "labels": {"env": "prod"}}, "spec": {"noSyncer": true},
            });
            client.create(paths::TARGETS, &target).await;
            until_says(&client, &format!("{}/{name}", paths::TARGETS), "Ready", "True").await;
        };
        let (spec, set) = example();
        let generator = &set["generators"][0]["clusterDecisionResource"];
        let yields = async |wanted: Option<&str>| {
            eventually(&format!("the generator yields {wanted:?}"), async || {
                let share = |it: &Parameters| format!("{}={}", it["clusterName"], it["replicas"]);
                let all = generate(lab, &hub, generator).await;
                let found = all.map(|all| all.iter().map(share).collect::<Vec<_>>().join(" "));
                same(found.as_deref(), wanted)
            })
            .await;
        };

        add("a").await;
        add("b").await;
        let web = decide(&client, "shop", "web", spec).await;
        yields(Some("a=3 b=3")).await;
        until_says(&client, &web, "Published", "True").await;

        let copies = "/apis/placement.kcp.io/v1alpha1/namespaces/argocd/publisheddecisions";
        let copy = format!("{copies}/shop.web");
        let before = client.read(&copy).await["metadata"]["resourceVersion"].take();
        add("c").await;
        client.merge(&format!("{}/a", paths::TARGETS), &json!({"spec": {"draining": true}})).await;
        yields(Some("b=3 c=3")).await;
        let since = before.as_str().unwrap();
        let watch =
            format!("get --raw {copies}?watch=true&timeoutSeconds=1&resourceVersion={since}");
        let changes = hub.kubectl(&watch).ok().await;
        let sizes = changes.lines().map(|line| line.matches("\"clusterName\":\"").count());
        assert_eq!(sizes.collect::<Vec<_>>(), [3, 2], "{changes}");

        client.merge(&copy, &json!({"status": {"decisions": []}})).await;
        yields(Some("b=3 c=3")).await;
        client.remove(&copy).await;
        yields(Some("b=3 c=3")).await;

        // What the hub has besides berth's input troubles no reader.
        let all = hub.kubectl("get berth -A -o yaml").ok().await;
        mentions(&all, "kind: PublishedDecision").unwrap();
        hub.berth("check -f -").input(&all).ok().await;

        let entry =
            |format, namespace| json!({"publish": [{"format": format, "namespace": namespace}]});
        let stray = decide(&client, "shop", "stray", entry("ArgoCD", "default")).await;
        until_says(&client, &stray, "Published", "--publish-namespace").await;
        let sig = decide(&client, "shop", "sig", entry("SIGMulticluster", "shop")).await;
        until_says(&client, &sig, "Published", "placementdecisions.multicluster.x-k8s.io: install")
            .await;
        // A server that has only just started may put a watch off.
        let log = controller.log();
        let complains = |line: &str| line.contains("cannot watch") && !line.contains("HTTP 429");
        assert!(!log.lines().any(complains), "{log}");

        // The last targets go, and the copy keeps them until it is told otherwise.
        client.remove(&format!("{}/b", paths::TARGETS)).await;
        yields(Some("c=6")).await;
        client.remove(paths::TARGETS).await;
        until_says(&client, &web, "Held", "berth acknowledge --placement shop/web").await;
        yields(Some("c=6")).await;

        // The cluster is back, with no share. A drain waits for the copy that still lists it.
        for path in [stray, sig] {
            client.remove(&path).await;
        }
        let target = json!({
            "apiVersion": "workload.kcp.io/v1alpha1", "kind": "SyncTarget",
            "metadata": {"name": "c"}, "spec": {"noSyncer": true},
        });
        client.create(paths::TARGETS, &target).await;
        for command in ["drain", "unjoin"] {
            let refusal = hub.berth(&format!("{command} c --timeout 1s")).fails().await;
            mentions(refusal, "PublishedDecision argocd/shop.web still lists the cluster").unwrap();
        }
        hub.berth("acknowledge --placement shop/web").ok().await;
        hub.berth("drain c").ok().await;
        yields(Some("")).await;
        drop(controller);
        client.remove(&web).await;
        let _controller = hub.controller("successor", FLAGS);
        yields(None).await;
        hub.assert_nothing_was_forbidden();
    });
}
