//! Tenants get what they were granted, and nothing of each other.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::{Value, json};

use super::estate::{APP, Estate, TARGET, application, everywhere, only, placement_path, secret};
use super::tree::{API_BINDINGS, code, gone};
use super::{EDGE, FLEET, HOME, LAB, SHOP, on_kcp};
use crate::harness::{Rest, condition, eventually, mentions, paths, same};

#[test]
fn two_tenants_share_a_member_and_never_meet() {
    on_kcp(async |estate| {
        estate.deploy(SHOP, 3, &everywhere()).await;
        estate.deploy(LAB, 2, &everywhere()).await;
        estate.until_pods(SHOP, [3, 3]).await;
        estate.until_pods(LAB, [2, 0]).await;
        for (tenant, ready) in [(SHOP, 6), (LAB, 2)] {
            let placement = estate.until(tenant, "Ready", "True", "").await;
            assert_eq!(placement["status"]["readyReplicas"], ready);
            // Each has a namespace of its own on the shared member, with its own Secret in it.
            let namespace = estate.pods(tenant).await[0][0]["metadata"]["namespace"].take();
            let path = paths::named(paths::SECRETS, namespace.as_str().unwrap(), APP);
            assert_eq!(
                estate.members[0].client().read(&path).await["data"]["key"],
                BASE64_STANDARD.encode(secret(tenant))
            );
        }

        let token = estate.owner(LAB).await;
        for (workspace, path) in [
            (SHOP, paths::PLACEMENTS),
            (HOME, paths::DECISIONS),
            (FLEET, paths::ALLOCATIONS),
            (FLEET, paths::SECRETS),
        ] {
            let outsider = estate
                .client_at(&format!("{}/clusters/{workspace}", estate.url), Some(&token))
                .await;
            assert_eq!(
                code(&outsider, Method::GET, path, &Value::Null).await,
                403,
                "{workspace} {path}"
            );
        }
        let own = estate.tenant(LAB, "status").await.arg(APP).ok().await;
        assert!(own.contains(TARGET) && !own.contains("shop"), "{own}");

        the_operator_sees_it_all(estate).await;

        let shop = estate.running(SHOP).await;
        estate.deploy(LAB, 9, &everywhere()).await;
        let refused = estate.until(LAB, "Scheduled", "False", "").await;
        assert!(!refused["status"].to_string().contains("shop"), "{refused}");
        estate
            .tenant(LAB, "delete -f -")
            .await
            .input(&application(LAB, 9, &everywhere()))
            .ok()
            .await;
        estate.until_pods(LAB, [0, 0]).await;
        assert_eq!(estate.running(SHOP).await, shop);
    });
}

async fn the_operator_sees_it_all(estate: &Estate) {
    let status = estate.berth("root", "status -A").ok().await;
    println!("{status}");
    for words in [SHOP, LAB, FLEET, EDGE, TARGET] {
        mentions(&status, words).unwrap();
    }

    for (words, wanted) in
        [(["berth_workspaces", "\"discovered"], 6.0), (["berth_watches", "lost"], 0.0)]
    {
        eventually(words[0], async || same(estate.metric(&words).await, wanted)).await;
    }
    assert!(estate.metric(&["berth_endpoints"]).await >= 3.0);
    assert!(estate.metric(&["berth_access_reviews_total", "allowed"]).await >= 3.0);

    let snapshot = estate.berth("root", "snapshot").ok().await;
    assert!(
        !snapshot.contains("only-for") && !snapshot.contains(&BASE64_STANDARD.encode(secret(LAB)))
    );
    let plan = estate.berth("root", "plan --exit-code -o json -f -").input(&snapshot).ok().await;
    let plan: Value = serde_json::from_str(&plan).unwrap();
    assert_eq!(plan["placements"].as_array().unwrap().len(), 2);
}

#[test]
fn a_grant_opens_a_provider_and_revoking_it_empties_it() {
    on_kcp(async |estate| {
        estate.deploy(SHOP, 1, &only(EDGE)).await;
        estate.deploy(LAB, 2, &only(EDGE)).await;
        estate.until_pods(SHOP, [0, 1]).await;
        let (shop, lab) = (estate.running(SHOP).await, estate.client(LAB).await);
        let placement = estate.until(LAB, "Scheduled", "False", "").await;
        let events = lab.items("/apis/events.k8s.io/v1/events").await;
        let about =
            events.iter().filter(|event| event["regarding"]["uid"] == placement["metadata"]["uid"]);
        let status = estate.tenant(LAB, "status").await.arg(APP).outcome().await;
        let told = format!("{placement} {:?} {status:?}", about.collect::<Vec<_>>());
        assert!(!told.contains(TARGET), "{told}");
        estate.until_pods(LAB, [0, 0]).await;

        estate.berth(EDGE, "grant").arg(LAB).ok().await;
        estate.until_pods(LAB, [0, 2]).await;
        estate.until(LAB, "Ready", "True", "").await;

        estate.berth(EDGE, "grant --revoke --force").arg(LAB).ok().await;
        estate.until_pods(LAB, [0, 0]).await;
        estate.until(LAB, "Scheduled", "False", "").await;
        assert_eq!(estate.running(SHOP).await, shop);
    });
}

#[test]
fn nobody_is_a_provider_until_the_operator_says_so() {
    on_kcp(async |estate| {
        let refusal = estate.tenant(LAB, "enable --provider").await.fails().await;
        mentions(refusal, "--provider-user").unwrap();
        let user = super::tree::user_of(LAB);
        estate.berth(HOME, "init --provider-user").arg(user).ok().await;
        eventually("the owner may bind the providers' export", async || {
            let outcome = estate.tenant(LAB, "enable --provider").await.outcome().await;
            same(outcome.code, Some(0)).map_err(|_| outcome.stderr)
        })
        .await;
        let lab = estate.client(LAB).await;
        assert!(lab.items(paths::TARGETS).await.is_empty());
        gone(&lab, &format!("{API_BINDINGS}/providers.berth.dev")).await;
    });
}

#[test]
fn each_member_gets_a_version_that_it_serves() {
    on_kcp(async |estate| {
        const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        let versions = ["v1", "v1beta1"];
        for ((member, provider), version) in estate.members.iter().zip([FLEET, EDGE]).zip(versions)
        {
            let schema = json!({"openAPIV3Schema": {"type": "object"}});
            let spec = json!({
                "group": "example.com", "scope": "Namespaced", "names": {"plural": "routes", "kind": "Route"},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            });
            member
                .client()
                .create(CRDS, &json!({"metadata": {"name": "routes.example.com"}, "spec": spec}))
                .await;
            let (provider, path) =
                (estate.client(provider).await, format!("{}/{TARGET}", paths::TARGETS));
            eventually("the target lists routes", async || {
                mentions(&provider.read(&path).await["status"]["apis"], "\"Route\"")
            })
            .await;
        }
        let mut placement = everywhere();
        placement["compatibleVersions"] =
            json!([{"group": "example.com", "kind": "Route", "versions": versions}]);
        let route = json!({"apiVersion": "example.com/v1", "kind": "Route", "metadata": {"name": APP, "labels": {"app": APP}}});
        let files = format!("{}---\n{route}\n", application(SHOP, 1, &placement));
        estate.tenant(SHOP, "apply --wait -f -").await.input(&files).ok().await;
        for (member, version) in estate.members.iter().zip(versions) {
            assert_eq!(
                member.client().items(&format!("/apis/example.com/{version}/routes")).await.len(),
                1
            );
        }
    });
}

#[test]
fn a_provider_is_told_at_once_what_its_drain_leaves_behind() {
    on_kcp(async |estate| {
        let with = |field: &str, value: Value| {
            let mut spec = only(FLEET);
            spec[field] = value;
            spec
        };
        estate.deploy(SHOP, 1, &with("movement", json!("Pinned"))).await;
        estate.deploy(LAB, 1, &with("division", json!({"mode": "Everywhere"}))).await;
        for tenant in [SHOP, LAB] {
            estate.until_pods(tenant, [1, 0]).await;
        }
        // The owner of `fleet` can read neither placement, and the command's own timeout outlasts the test's.
        let owner = async |line| estate.tenant(FLEET, line).await.arg(TARGET).outcome().await;
        let pinned = owner("drain").await;
        assert_eq!(pinned.code, Some(1));
        mentions(pinned.stderr, &format!("what is pinned stays: {SHOP}/default/{APP}.")).unwrap();

        estate.client(SHOP).await.remove(&placement_path()).await;
        estate.until_pods(SHOP, [0, 0]).await;
        let drained = owner("drain").await;
        assert_eq!(drained.code, Some(0));
        mentions(drained.stderr, &format!("{LAB}/default/{APP} stays, because it goes Everywhere"))
            .unwrap();

        let tolerant = json!({"spec": {"tolerations": [{"operator": "Exists"}]}});
        estate.client(LAB).await.merge(&placement_path(), &tolerant).await;
        let fleet = estate.client(FLEET).await;
        eventually("its allocation says so", async || {
            same(&fleet.shares(paths::ALLOCATIONS).await[0]["mobility"], "Tolerant")
        })
        .await;
        mentions(owner("unjoin").await.stderr, "tolerates every taint stays").unwrap();

        assert_eq!(owner("uncordon").await.code, Some(0));
        eventually("the controller has seen that", async || {
            let target = fleet.read(&format!("{}/{TARGET}", paths::TARGETS)).await;
            same(&condition(&target, "Ready")["status"], "True")
        })
        .await;
    });
}
