//! The commands with which an operator runs a fleet.

use serde_json::{Value, json};

use crate::harness::documents::{evenly, first_of, only_on, placed, stream};
use crate::harness::{Fleet, Rest, condition, eventually, mentions, same, scenario};

#[test]
fn a_cordon_keeps_newcomers_away_until_a_rebalance() {
    scenario("cordon", async |fleet| {
        fleet.apply(&placed("old", 3, evenly())).await;
        fleet.wait_ready("old").await;
        fleet.berth("cordon c").ok().await;
        fleet.until_controller_has_seen("c").await;
        fleet.apply(&placed("new", 2, first_of(["c", "a"]))).await;
        fleet.wait_ready("new").await;
        assert_eq!(fleet.pods("new").await, [(2, 2), (0, 0), (0, 0)]);

        fleet.berth("uncordon c").ok().await;
        fleet.until_controller_has_seen("c").await;
        let before = fleet.history.now().await;
        fleet.berth("rebalance new").ok().await;
        fleet.until_pods("new", [0, 0, 2]).await;
        assert_eq!(fleet.history.fewest_ready("cordon", before).await, 5);
        assert_eq!(fleet.history.pod_churn("cordon", fleet.began).await, [(3, 2), (1, 0), (3, 0)]);
    });
}

#[test]
fn a_policy_moves_one_share_however_it_is_edited_and_the_rest_once_it_is_acknowledged() {
    const APPS: [&str; 3] = ["one", "two", "three"];
    async fn until_left_on_c(fleet: &Fleet, left: usize) {
        eventually(&format!("{left} are left on c"), async || {
            let mut sums = [(0, 0); 3];
            for app in APPS {
                for (sum, (ready, all)) in sums.iter_mut().zip(fleet.pods(app).await) {
                    *sum = (sum.0 + ready, sum.1 + all);
                }
            }
            same(sums, [APPS.len() - left, 0, left].map(|count| (count, count)))
        })
        .await;
    }

    scenario("brake", async |fleet| {
        let files = APPS.map(|app| placed(app, 1, first_of(["c", "a"]))).concat();
        fleet.berth("apply --wait -f -").input(&files).ok().await;
        let before = fleet.history.now().await;
        let policy = stream(&[json!({
            "apiVersion": "placement.kcp.io/v1alpha1", "kind": "PlacementPolicy", "metadata": {"name": "not-c"},
            "spec": {"rules": [{"name": "not-c", "celExpression": "!target.hasLabel('name', 'c')"}]},
        })]);
        fleet.apply(&policy).await;
        fleet.kubectl("wait --for=condition=Braked placementpolicy/not-c --timeout=2m").ok().await;
        until_left_on_c(fleet, 2).await;

        // Neither a new generation nor a new leader gives it another tenth.
        fleet.apply(&policy.replace("'c')", "'c') && true")).await;
        fleet.restart_controller("").await;
        fleet.apply(&placed("later", 1, only_on("b"))).await;
        fleet.wait_ready("later").await;
        eventually("the second generation is braked too", async || {
            let stored = fleet.kubectl("get placementpolicy not-c -o json").ok().await;
            let stored: Value = serde_json::from_str(&stored).unwrap();
            same(&stored["metadata"]["generation"], 2)?;
            mentions(condition(&stored, "Braked"), "evicted 1 share in")?;
            same(fleet.held_count("TooManyEvictions").await?, 2.0)
        })
        .await;
        let mut command = String::new();
        for app in APPS {
            if fleet.pods(app).await[2] == (1, 1) {
                command = fleet.until_held(app, "TooManyEvictions").await;
            }
        }
        mentions(fleet.berth("status").outcome().await.stdout, "The policy not-c is braked")
            .unwrap();
        assert_eq!(fleet.history.pod_churn("brake", before).await, [(1, 0), (1, 0), (0, 1)]);

        eventually("a dry run counts what would go", async || {
            let outcome = fleet.berth("acknowledge not-c --dry-run").outcome().await;
            assert_eq!(outcome.code, Some(0), "{outcome:?}");
            mentions(outcome.stderr, "rejects 2 more")
        })
        .await;
        let stored = fleet.kubectl("get placementpolicy not-c -o json").ok().await;
        let stored: Value = serde_json::from_str(&stored).unwrap();
        assert_eq!(stored["metadata"]["annotations"]["berth.dev/acknowledged"], Value::Null);

        fleet.release("TooManyEvictions", &command).await;
        until_left_on_c(fleet, 0).await;
        assert_eq!(fleet.history.fewest_ready("brake", before).await, 3);
        fleet.berth("delete -f -").input(&policy).ok().await;
    });
}

#[test]
fn live_is_a_dry_run_and_prune_deletes_what_the_files_lack() {
    scenario("prune", async |fleet| {
        let (kept, dropped) = (placed("kept", 3, evenly()), placed("dropped", 3, evenly()));
        fleet.berth("apply --wait -f -").input(&format!("{kept}{dropped}")).ok().await;
        assert_eq!(fleet.pods("dropped").await, [(1, 1); 3]);
        let again = fleet.berth("apply -f -").input(&kept).ok().await;
        assert!(again.lines().all(|line| line.ends_with("unchanged")), "{again}");

        let plan = async |flags: &str, files: &str| {
            let line = format!("plan --live --exit-code -f - {flags}");
            fleet.berth(&line).input(files).outcome().await.code
        };
        assert_eq!(plan("", &kept).await, Some(0));
        assert_eq!(plan("", &placed("kept", 6, evenly())).await, Some(3));
        assert_eq!(plan("", &placed("kept", 600, evenly())).await, Some(1));
        assert_eq!(plan("--prune", &kept).await, Some(3));
        assert_eq!(fleet.history.pod_churn("prune", fleet.began).await, [(2, 0); 3]);

        fleet.berth("apply --prune -f -").input(&kept).ok().await;
        fleet.until_pods("dropped", [0; 3]).await;
        assert_eq!(fleet.history.pod_churn("prune", fleet.began).await, [(2, 1); 3]);

        fleet.berth("apply --set prod -f -").input(&kept).ok().await;
        let files = fleet.lab.write("kept.yaml", &kept);
        let broken_pipe = fleet.berth("apply --prune -f - -f").arg(files).input("").fails().await;
        mentions(broken_pipe, "standard input has no object").unwrap();
        let wrong = placed("wrong", 3, evenly());
        let refusal = fleet.berth("apply --prune --set prod -f -").input(&wrong).fails().await;
        mentions(refusal, "would delete 1 of the set's 1 placements").unwrap();
        let stored = fleet.kubectl("get workloadplacements,workloads -o name").ok().await;
        assert!(stored.contains("kept") && !stored.contains("wrong"), "{stored}");
        fleet.berth("apply --prune --set prod --yes -f -").input(&wrong).ok().await;
        fleet.until_pods("kept", [0; 3]).await;
    });
}

#[test]
fn a_cluster_joins_once_leaves_empty_and_may_return() {
    scenario("unjoin", async |fleet| {
        let join = "join again --hub-kubeconfig-out again.kubeconfig --cluster-kubeconfig";
        let refusal = fleet.berth(join).arg(fleet.members[2].kubeconfig()).fails().await;
        mentions(refusal, "has joined already, as c").unwrap();
        fleet.berth("init").ok().await;

        fleet.apply(&placed("web", 6, evenly())).await;
        fleet.wait_ready("web").await;
        let before = fleet.history.now().await;
        let trials = json!({"metadata": {"name": "berth-pod-security-restricted"}});
        fleet.members[2].client().create("/api/v1/namespaces", &trials).await;
        fleet.berth("unjoin c --cluster-kubeconfig").arg(fleet.members[2].kubeconfig()).ok().await;
        assert_eq!(fleet.pods("web").await, [(3, 3), (3, 3), (0, 0)]);
        assert_eq!(fleet.history.fewest_ready("unjoin", before).await, 6);
        assert_eq!(fleet.target("c").await, Value::Null);
        let trials = "/api/v1/namespaces/berth-pod-security-restricted";
        assert_ne!(fleet.members[2].client().read(trials).await["status"]["phase"], "Active");

        fleet.syncers[2].kill().await;
        eventually("its namespaces are gone", async || {
            same(fleet.client().read("/api/v1/namespaces/berth-target-c").await, Value::Null)?;
            let own = fleet.members[2].client().read("/api/v1/namespaces/berth-system").await;
            same(&own["metadata"]["deletionTimestamp"], &Value::Null)
        })
        .await;
        fleet.syncers[2] = fleet.join(2).await;
        fleet.until_targets_are_ready().await;
        fleet.until_pods("web", [2; 3]).await;
        assert_eq!(fleet.history.fewest_ready("unjoin", before).await, 6);
    });
}
