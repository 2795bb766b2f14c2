//! Members that fall silent, and return.

use serde_json::{Value, json};

use super::application::{IMAGE, field};
use crate::harness::documents::{first_of, only_on, placed};
use crate::harness::{Rest, condition, eventually, mentions, paths, same, scenario};

#[test]
fn a_member_whose_syncer_stops_is_failed_over_and_cleaned_up_on_its_return() {
    scenario("failover", async |fleet| {
        let patient = placed("patient", 1, on_c_or_a(3600));
        fleet.apply(&(placed("web", 2, on_c_or_a(3600)) + &patient)).await;
        fleet.wait_ready("web").await;
        fleet.wait_ready("patient").await;
        fleet.set_hasty(2, true).await;
        fleet.syncers[2].kill().await;
        fleet.until_phase("c", "NotReady").await;
        eventually("what c last reported is not shown as true", async || {
            let shown = fleet.berth("status patient").ok().await;
            let row = shown.lines().find(|it| it.contains("└─ Deployment")).unwrap_or_default();
            ["Unknown", "?/1", "last report at 20"].iter().try_for_each(|it| mentions(row, it))
        })
        .await;
        let shown = fleet.berth("status patient -o json").ok().await;
        let shown: Value = serde_json::from_str(&shown).unwrap();
        assert_eq!(
            shown["allocations"][0]["status"]["shares"][0]["objects"][0]["state"],
            "Unknown"
        );
        // Only now, so that a busy machine cannot have made it move while the syncer lived.
        fleet.apply(&placed("web", 2, on_c_or_a(3))).await;

        // Nobody is there to stop the pods on c.
        fleet.until_pods("web", [2, 0, 2]).await;
        fleet.wait_ready("web").await;
        assert_eq!(fleet.pods("patient").await, [(0, 0), (0, 0), (1, 1)]);

        fleet.syncers[2] = fleet.start_syncer(2, "500ms");
        fleet.until_pods("web", [2, 0, 0]).await;
        fleet.until_phase("c", "Ready").await;
        fleet.set_hasty(2, false).await;
        fleet.wait_ready("patient").await;
        eventually("c has only what it still runs", async || {
            same(fleet.client().shares(&paths::of_target("c")).await.len(), 1)?;
            same(&fleet.on_members(&fleet.path(paths::DEPLOYMENTS, "web")).await[2], &Value::Null)
        })
        .await;
        assert_eq!(
            fleet.history.pod_churn("failover", fleet.began).await,
            [(2, 0), (0, 0), (3, 2)]
        );
    });
}

#[test]
fn a_syncer_that_is_cut_off_keeps_everything_running_and_catches_up() {
    scenario("cut-off", async |fleet| {
        let documents = |name| {
            let mut spec = only_on("b");
            spec["failover"] = json!({"afterSeconds": 3600});
            placed(name, 2, spec)
        };
        fleet.apply(&["kept", "edited", "deleted"].map(documents).concat()).await;
        for name in ["kept", "edited", "deleted"] {
            fleet.wait_ready(name).await;
        }
        fleet.set_hasty(1, true).await;

        fleet.links[1].cut();
        fleet.apply(&documents("edited").replace("web:1", "web:2")).await;
        fleet.client().remove(&fleet.path(paths::PLACEMENTS, "deleted")).await;
        fleet.until_phase("b", "NotReady").await;
        eventually("what cannot be seen is not called Ready", async || {
            same(condition(&fleet.placement("kept").await, "Ready")["status"] == "True", false)
        })
        .await;
        assert_eq!(fleet.history.pod_churn("cut-off", fleet.began).await[1], (6, 0));
        assert_eq!(fleet.syncers[1].exited(), None);

        fleet.links[1].restore();
        fleet.until_pods("deleted", [0; 3]).await;
        eventually("the edit has arrived", async || {
            same(&field(fleet, paths::DEPLOYMENTS, "edited", IMAGE).await[1], "example.com/web:2")
        })
        .await;
        fleet.until_phase("b", "Ready").await;
        fleet.set_hasty(1, false).await;
        fleet.wait_ready("edited").await;
        fleet.wait_ready("kept").await;
        assert_eq!(fleet.history.pod_churn("cut-off", fleet.began).await, [(0, 0), (8, 4), (0, 0)]);
    });
}

#[test]
fn a_member_that_has_lost_its_nodes_is_failed_over_though_its_syncer_is_heard() {
    scenario("no-nodes", async |fleet| {
        fleet.apply(&placed("web", 2, on_c_or_a(3))).await;
        fleet.until_pods("web", [0, 0, 2]).await;
        fleet.members[2].set_nodes_ready(false).await.unwrap();
        eventually("the replicas run on a", async || same(fleet.pods("web").await[0], (2, 2)))
            .await;
        assert_eq!(condition(&fleet.target("c").await, "Ready")["reason"], "NoReadyNodes");
        fleet.members[2].set_nodes_ready(true).await.unwrap();
        fleet.until_pods("web", [2, 0, 0]).await;
    });
}

fn on_c_or_a(grace_seconds: u32) -> Value {
    let mut spec = first_of(["c", "a"]);
    spec["failover"] = json!({"afterSeconds": grace_seconds});
    spec
}
