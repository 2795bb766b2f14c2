//! What `berth apply --prune` and `berth delete` leave on the hub, and in which order they write.

use serde_json::{Value, json};

use crate::harness::bare::Bare;
use crate::harness::documents::{deployment, placement, stream};
use crate::harness::{alone, mentions, scenario};

/// A pinned placement of a Deployment whose pods use the Secret `shared`, and that Secret.
fn application(name: &str, workload: &str) -> String {
    let mut user = deployment(workload, 1, "example.com/web:1");
    user["spec"]["template"]["spec"]["imagePullSecrets"] = json!([{"name": "shared"}]);
    let secret: Value =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shared"}});
    let spec =
        json!({"movement": "Pinned", "workloads": [{"kind": "Deployment", "name": workload}]});
    stream(&[user, secret, placement(name, spec)])
}

#[test]
fn a_rename_waits_for_the_controller_and_a_delete_keeps_what_others_use() {
    alone(async |lab| {
        let hub = Bare::start(lab, &[], "").await;
        let stored = async || hub.kubectl("get workloadplacements,secrets -o name").ok().await;
        let (old, new, other) =
            (application("old", "db"), application("new", "db"), application("other", "web"));
        hub.berth("apply --set data -f -").input(&old).ok().await;
        let refusal = hub.berth("apply --prune -f -").input(&new).fails().await;
        mentions(&refusal, "to rename the placement old to new").unwrap();
        mentions(&refusal, "--prune --set data").unwrap();

        let rename = "apply --prune --set data -f -";
        let unseen = hub.berth(&format!("{rename} --timeout 1s")).input(&new).fails().await;
        mentions(unseen, "Nothing was pruned").unwrap();
        mentions(stored().await, "/old").unwrap();
        let _controller = hub.controller("controller", "");
        hub.berth(rename).input(&new).ok().await;
        let names = stored().await;
        assert!(names.contains("/new") && !names.contains("/old"), "{names}");

        hub.berth("apply -f -").input(&other).ok().await;
        let deleted = hub.berth("delete -f -").input(&new).outcome().await;
        mentions(deleted.stderr, "is not deleted: the placement default/other uses it").unwrap();
        let names = stored().await;
        assert!(names.contains("secret/shared") && !names.contains("/new"), "{names}");
        hub.berth("delete -f -").input(&other).ok().await;
        assert!(!stored().await.contains("secret/shared"));
    });
}

#[test]
fn a_pinned_placement_is_renamed_on_a_cordoned_cluster_with_no_pod_restarted() {
    scenario("renamed-set", async |fleet| {
        let apply = "apply --set data --prune --wait -f -";
        fleet.berth(apply).input(&application("old", "db")).ok().await;
        let before = fleet.history.now().await;
        fleet.berth("cordon a b c").ok().await;
        fleet.berth(apply).input(&application("new", "db")).ok().await;
        assert_eq!(fleet.placement("old").await, Value::Null);
        assert_eq!(fleet.history.pod_churn("renamed-set", before).await, [(0, 0); 3]);
        fleet.berth("uncordon a b c").ok().await;
        for target in ["a", "b", "c"] {
            fleet.until_controller_has_seen(target).await;
        }
    });
}
