//! What a syncer may see, and where a Secret's data may be.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::application::{PASSWORD, SHOP};
use crate::harness::{Fleet, Rest, eventually, mentions, paths, same, scenario};

#[test]
fn a_syncer_reaches_only_what_is_its_own() {
    scenario("confined", async |fleet| {
        fleet.apply(SHOP).await;
        fleet.wait_ready("shop").await;
        let syncer = |line: &str| fleet.lab.kubectl(&fleet.lab.path("a-hub.kubeconfig"), line);
        mentions(
            syncer("get targetallocations -n berth-target-a -o yaml").ok().await,
            "confined-shop",
        )
        .unwrap();
        syncer("get synctarget a").ok().await;
        let content = fleet.client().items(paths::CONTENT).await.remove(0);
        let content = content["metadata"]["name"].as_str().unwrap();
        syncer("get secret -n berth-content").arg(content).ok().await;
        for line in [
            "get targetallocations -n berth-target-b",
            "get targetallocations -A",
            "get targetallocation page-0 -n berth-target-b",
            "label targetallocation page-0 -n berth-target-a a=b",
            "get secrets -n berth-content",
            "get --raw /api/v1/namespaces/berth-content/secrets?watch=true&timeoutSeconds=1",
            &format!("delete secret {content} -n berth-content"),
            "get secrets -n berth-target-a",
            "get secrets -n berth-target-b",
            "get synctarget b",
            "get workloadplacement shop -n confined",
            "get workloads -n confined",
            "get secret database -n confined",
            "get placementdecisions -n berth-system",
            "get secrets -n berth-system",
            "label synctarget a name=b --overwrite",
            "delete targetallocations --all -n berth-target-a",
        ] {
            mentions(syncer(line).fails().await, "forbidden").unwrap();
        }
    });
}

#[test]
fn a_secrets_data_is_only_in_secrets() {
    scenario("secret", async |fleet| {
        fleet.apply(SHOP).await;
        fleet.wait_ready("shop").await;
        // A member quotes what it refuses, and a Secret's type cannot change.
        let changed = SHOP.replace("stringData:", "type: example.com/other\nstringData:");
        fleet.berth("apply -vv -f -").input(&changed).outcome().await;
        for line in
            ["snapshot", "status shop -o json", "plan --live -o yaml", "explain shop --live"]
        {
            fleet.berth(line).ok().await;
        }
        fleet.berth("plan --live -vv -o yaml -f -").input(SHOP).ok().await;

        let what = "the tenant's Secret, the content of the shares and the stable revision have it";
        let holders = eventually(what, async || {
            let mut holders = fleet.client().items(paths::SECRETS).await;
            holders.retain(|it| leaks(&it.to_string()));
            let places: Vec<_> = holders.iter().map(|it| &it["metadata"]["namespace"]).collect();
            same(json!(places), json!(["berth-content", "berth-revisions", "secret"]))?;
            Ok(holders)
        })
        .await;
        for mut secret in holders {
            secret["data"] = json!({});
            assert!(!leaks(&secret.to_string()), "{secret}");
        }
        let collections = collections(fleet).await;
        assert!(collections.iter().any(|path| path == paths::ALLOCATIONS));
        for path in collections.iter().filter(|path| *path != paths::SECRETS) {
            assert!(!leaks(&fleet.client().read(path).await.to_string()), "{path} has it");
        }
        for (name, log) in fleet.lab.logs() {
            assert!(!leaks(&log), "{name} has it");
        }
    });
}

/// Whether the text has the password: plain, or in base64 at any offset, once or twice over.
fn leaks(text: &str) -> bool {
    let encodings = |plain: &str| {
        [0, 1, 2].map(|skip| {
            let rest = &plain[skip..];
            BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3])
        })
    };
    let mut forms = encodings(PASSWORD).to_vec();
    forms.extend(encodings(&BASE64_STANDARD.encode(PASSWORD)));
    text.contains(PASSWORD) || forms.iter().any(|form| text.contains(form))
}

/// The path of every collection that the hub can list.
async fn collections(fleet: &Fleet) -> Vec<String> {
    let groups = fleet.client().read("/apis").await;
    let versions = groups["groups"].as_array().unwrap().iter().map(|group| {
        format!("/apis/{}", group["preferredVersion"]["groupVersion"].as_str().unwrap())
    });
    let mut paths = Vec::new();
    for version in versions.chain(["/api/v1".to_owned()]) {
        for resource in fleet.client().read(&version).await["resources"].as_array().unwrap() {
            // Those that cannot be watched are not stored.
            if resource["verbs"].as_array().unwrap().contains(&json!("watch")) {
                paths.push(format!("{version}/{}", resource["name"].as_str().unwrap()));
            }
        }
    }
    paths
}
