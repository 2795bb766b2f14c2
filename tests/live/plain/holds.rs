//! How `berth status` shows what is held back, and how `berth acknowledge` releases it.
//!
//! No controller runs. The tests write the statuses that it would, and read the annotations that it acts on.

use berth_placement_api::SyncTarget;
use serde_json::{Value, json};

use crate::harness::bare::{Bare, decide};
use crate::harness::{Rest, alone, mentions, paths};

fn held(reason: &str, command: &str) -> Value {
    json!([{
        "type": "Held", "status": "True", "reason": reason, "lastTransitionTime": "2026-01-01T00:00:00Z",
        "message": format!("It waits. To go on, run: {command}"),
    }])
}

#[test]
fn each_hold_is_shown_and_is_released_by_its_own_command() {
    alone(async |lab| {
        let hub = Bare::start(lab, &["shop"], "").await;
        let client = hub.client();
        let acknowledged = async |path: &str| {
            client.read(path).await["metadata"]["annotations"]["berth.dev/acknowledged"].take()
        };
        let web = decide(&client, "shop", "web", json!({})).await;
        let hold = async |reason, command| {
            let status = json!({"status": {"conditions": held(reason, command)}});
            client.merge(&format!("{web}/status"), &status).await;
        };
        let release = "acknowledge --placement shop/web";
        mentions(hub.berth(release).fails().await, "nothing of shop/web is held").unwrap();
        hold("SingletonUnreachable", "berth drain a").await;
        mentions(hub.berth(release).fails().await, "run: berth drain a").unwrap();
        mentions(hub.berth("acknowledge").outcome().await.stderr, "run: berth drain a").unwrap();

        hold("RevisionFailed", "berth acknowledge --placement shop/web").await;
        hub.berth(&format!("{release} --dry-run")).ok().await;
        assert_eq!(acknowledged(&web).await, Value::Null);
        hub.berth(release).ok().await;
        let first = acknowledged(&web).await;
        assert!(first.as_str().unwrap().starts_with("RevisionFailed/"));
        for short in ["acknowledge shop/web", "acknowledge web -n shop"] {
            let before = acknowledged(&web).await;
            hub.berth(short).ok().await;
            assert_ne!(acknowledged(&web).await, before);
        }

        let [a, b] = ["a", "b"].map(|name| format!("{}/{name}", paths::TARGETS));
        for name in ["a", "b"] {
            let target = json!({
                "apiVersion": "workload.kcp.io/v1alpha1", "kind": "SyncTarget",
                "metadata": {"name": name, "labels": {"env": "prd"}},
                "spec": {"taints": [{"key": "gone", "effect": "NoExecute"}]},
            });
            client.create(paths::TARGETS, &target).await;
        }
        let conditions = held("TooManyTargetEdits", "berth acknowledge");
        let status = json!({"accepted": {"labels": {"env": "prod"}}, "conditions": conditions});
        let target = client.merge(&format!("{a}/status"), &json!({"status": status})).await;
        let edit = "SyncTarget a (label env changed from prod to prd, taint gone:NoExecute added)";
        mentions(hub.berth("acknowledge --dry-run").ok().await, edit).unwrap();
        assert_eq!(acknowledged(&a).await, Value::Null);
        mentions(hub.berth("acknowledge").ok().await, edit).unwrap();
        let digest = serde_json::from_value::<SyncTarget>(target).unwrap().terms_digest();
        assert_eq!([acknowledged(&a).await, acknowledged(&b).await], [digest.into(), Value::Null]);

        let settling = json!({"status": {"accepted": {"labels": {"env": "prod"}}}});
        client.merge(&format!("{b}/status"), &settling).await;
        mentions(hub.berth("status").ok().await, "b is held: TargetEditsSettling").unwrap();
        mentions(hub.berth("acknowledge").ok().await, "SyncTarget b (label env").unwrap();
        assert_ne!(acknowledged(&b).await, Value::Null);

        let orphan = json!({
            "apiVersion": "placement.kcp.io/v1alpha1", "kind": "PlacementDecision",
            "metadata": {"name": "db-1"},
            "spec": {"placementRef": {"namespace": "shop", "name": "db"}, "orphaned": true},
        });
        client.create(&paths::within(paths::DECISIONS, "berth-system"), &orphan).await;
        let (is_failed, is_orphaned) =
            ("shop/web is held: RevisionFailed", "shop/db is held: Orphaned");
        let fleet = hub.berth("status").ok().await;
        for words in ["The cluster a is held: TooManyTargetEdits", is_failed, is_orphaned] {
            mentions(&fleet, words).unwrap();
        }
        mentions(hub.berth("status shop/web").ok().await, is_failed).unwrap();
        mentions(hub.berth("status shop/db").ok().await, is_orphaned).unwrap();

        client.create("/api/v1/namespaces", &json!({"metadata": {"name": "berth-target-a"}})).await;
        let binding = json!({
            "apiVersion": "placement.kcp.io/v1alpha1", "kind": "PlacementBinding",
            "metadata": {"name": "db-1"},
            "spec": {
                "placementRef": {"namespace": "shop", "name": "db"}, "tenant": "root", "clusterName": "a",
                "memberNamespace": "shop", "namespaces": "Same", "revision": "r", "replicas": 1, "digest": "d",
            },
        });
        client.create(&paths::within(paths::BINDINGS, "berth-target-a"), &binding).await;
        let timed_out = hub.berth("drain a --timeout 1s").fails().await;
        mentions(timed_out, "shop/db is Orphaned, so nothing moves it").unwrap();
    });
}
