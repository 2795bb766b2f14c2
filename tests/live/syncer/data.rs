//! Data stays on the member until a withdrawal says otherwise, and the target's status says whose it is.

use http::Method;
use serde_json::{Value, json};

use super::rig::{
    CLAIMS, DEFINITIONS, Rig, TARGET, claim, definition, object, owned_by, stateful_set, web,
    with_rig,
};
use crate::harness::{Rest, eventually, paths, same};

const SETS: &str = "/apis/apps/v1/statefulsets";

/// Waits until the target lists these objects for the test's namespace.
async fn until_volumes(rig: &Rig, wanted: &[&str]) {
    let describe = |it: &Value| {
        let state = if it["unusedSince"].is_null() { "" } else { " unused" };
        format!("{}{state}", it["object"]["kind"].as_str().unwrap())
    };
    rig.until_target("/volumes", |volumes| {
        let all = volumes.as_array().into_iter().flatten();
        let own = all.filter(|it| it["workspace"] == "root" && it["namespace"] == rig.namespace);
        own.map(describe).collect::<Vec<_>>() == wanted
    })
    .await;
}

/// The uid of each claim that nothing owns and that is not being deleted.
async fn free_claims(rig: &Rig) -> Vec<Value> {
    let claims = rig.client().items(&paths::within(CLAIMS, rig.namespace)).await;
    let all = claims.into_iter().map(|mut claim| claim["metadata"].take());
    let free =
        all.filter(|it| it["ownerReferences"].is_null() && it["deletionTimestamp"].is_null());
    free.map(|mut it| it["uid"].take()).collect()
}

/// A StatefulSet whose controller makes it the owner of its claim.
fn possessive_set(name: &str) -> Value {
    let mut set = stateful_set(name);
    set["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({"whenDeleted": "Delete"});
    set
}

async fn until_owned(rig: &Rig, claim: &str) {
    let pointer = "/metadata/ownerReferences/0/kind";
    rig.until_field(&rig.path(CLAIMS, claim), pointer, json!("StatefulSet")).await;
}

#[test]
fn volumes_are_listed_for_as_long_as_their_data_is_there() {
    with_rig("volumes", async |rig| {
        rig.hub.client().merge(TARGET, &json!({"spec": {"podSecurity": "privileged"}})).await;
        let mut local = web(1);
        local["spec"]["template"]["spec"]["volumes"] =
            json!([{"name": "d", "hostPath": {"path": "/d"}}]);
        let manifests = [claim("own"), local, possessive_set("db")];
        let in_use = ["PersistentVolumeClaim", "Deployment", "StatefulSet"];
        rig.allocate("db", &manifests, json!({"deleteData": true})).await;
        until_volumes(rig, &in_use).await;
        until_owned(rig, "data-db-0").await;

        // A share that is merely missing removes nothing, and a withdrawal goes by its own terms.
        rig.unlist("db").await;
        rig.until_target("/unmatchedShares/0/share/name", |it| it == "db").await;
        until_volumes(rig, &in_use).await;
        rig.allocate("db", &[], json!({"withdrawn": true})).await;
        let unused = ["PersistentVolumeClaim unused", "Deployment unused", "StatefulSet unused"];
        until_volumes(rig, &unused).await;
        let claims = free_claims(rig).await;
        assert_eq!(claims.len(), 2);
        rig.stop_syncer().await;
        rig.hub
            .client()
            .merge(&format!("{TARGET}/status"), &json!({"status": {"volumes": null}}))
            .await;
        rig.start_syncer();
        until_volumes(rig, &unused).await;

        rig.allocate("renamed", &manifests, json!({})).await;
        rig.until_applied("renamed").await;
        until_volumes(rig, &in_use).await;
        rig.withdraw("renamed").await;
        assert_eq!(free_claims(rig).await, claims);
        rig.client().remove(&rig.path(CLAIMS, "own")).await;
        until_volumes(rig, &unused[1..]).await;

        rig.allocate("renamed", &manifests[1..], json!({"deleteData": true})).await;
        rig.until_applied("renamed").await;
        rig.withdraw("renamed").await;
        until_volumes(rig, &[]).await;
        rig.hub.client().merge(TARGET, &json!({"spec": {"podSecurity": null}})).await;
    });
}

#[test]
fn the_claims_that_an_object_owns_outlive_it() {
    with_rig("owned", async |rig| {
        let client = rig.client();
        let (databases, claims) =
            ("/apis/example.com/v1/databases", paths::within(CLAIMS, "owned"));
        let frozen = |value| {
            let mut frozen = object("v1", "ConfigMap", "frozen");
            (frozen["immutable"], frozen["data"]) = (true.into(), json!({"key": value}));
            frozen
        };
        let manifests =
            [definition("Database"), frozen("1"), object("example.com/v1", "Database", "db")];
        rig.allocate("db", &manifests, json!({"clusterScoped": true})).await;
        rig.until_applied("db").await;

        // As an operator would.
        let (database, config) =
            (rig.read(databases, "db").await, rig.read(paths::CONFIG_MAPS, "frozen").await);
        client.create(&claims, &owned_by(&database, claim("direct"))).await;
        client.create(&claims, &owned_by(&config, claim("of-config"))).await;
        client
            .create(&paths::within(SETS, "owned"), &owned_by(&database, possessive_set("db")))
            .await;
        until_owned(rig, "data-db-0").await;

        // One owner is deleted to be made again, and the other is pruned.
        rig.allocate("db", &[definition("Database"), frozen("2")], json!({"clusterScoped": true}))
            .await;
        rig.until_field(&rig.path(paths::CONFIG_MAPS, "frozen"), "/data/key", json!("2")).await;
        rig.until_gone(&rig.path(SETS, "db")).await;
        until_volumes(rig, &["Database unused"]).await;
        assert_eq!(free_claims(rig).await.len(), 3);

        // Somebody else's object would go with the CRD, and its claims with it.
        client.create(&paths::within(databases, "default"), &manifests[2]).await;
        rig.allocate("db", &[], json!({"withdrawn": true, "deleteData": true})).await;
        rig.until("db", "Removed", "").await;
        assert!(!client.read(&paths::named(databases, "default", "db")).await.is_null());
        client.remove(&format!("{DEFINITIONS}/databases.example.com")).await;
        client.remove(&claims).await;
        eventually("the claims are gone", async || same(free_claims(rig).await.len(), 0)).await;
        until_volumes(rig, &[]).await;
    });
}

#[test]
fn an_object_stays_for_as_long_as_its_claim_cannot_be_orphaned() {
    with_rig("unorphaned", async |rig| {
        const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
        const BINDINGS: &str =
            "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";
        let client = rig.client();
        rig.allocate("app", &[object("v1", "ConfigMap", "owner")], json!({})).await;
        rig.until_ready("app").await;
        let owner = rig.read(paths::CONFIG_MAPS, "owner").await;
        client
            .create(&paths::within(CLAIMS, rig.namespace), &owned_by(&owner, claim("data")))
            .await;

        let metadata = json!({"name": "no-updates"});
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"],
            "resources": ["persistentvolumeclaims"]});
        let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]});
        client.create(POLICIES, &json!({"metadata": metadata, "spec": policy})).await;
        let binding = json!({"policyName": "no-updates", "validationActions": ["Deny"]});
        client.create(BINDINGS, &json!({"metadata": metadata, "spec": binding})).await;
        eventually("the policy is in force", async || {
            let edit = json!({"metadata": {"labels": {"edited": "yes"}}});
            same(client.call(Method::PATCH, &rig.path(CLAIMS, "data"), &edit).await.is_err(), true)
        })
        .await;

        rig.allocate("app", &[], json!({"withdrawn": true})).await;
        rig.until("app", "Removing", "Invalid").await;
        assert_eq!(rig.read(paths::CONFIG_MAPS, "owner").await, owner);
        client.remove(BINDINGS).await;
        rig.until("app", "Removed", "").await;
        assert_eq!(free_claims(rig).await.len(), 1);
    });
}
