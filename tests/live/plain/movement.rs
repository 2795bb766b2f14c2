//! Moves and rollouts that must cause no outage.

use berth_sandbox::Readiness;
use serde_json::json;

use super::application::{IMAGE, field};
use crate::harness::documents::{deployment, evenly, placed, placement, stream};
use crate::harness::{condition, eventually, mentions, paths, same, scenario};

#[test]
fn ready_replicas_never_dip_under_a_drain() {
    scenario("drain", async |fleet| {
        fleet.apply(&placed("web", 6, evenly())).await;
        fleet.wait_ready("web").await;
        let before = fleet.history.now().await;
        fleet.members.iter().for_each(|member| member.set_readiness(Readiness::Held));

        let replacements = async {
            eventually("the old replicas wait for the new", async || {
                same(fleet.pods("web").await, [(2, 3), (2, 3), (2, 2)])?;
                let leaving = fleet.placement("web").await["status"]["decision"]["leaving"].take();
                same(&leaving[0]["reason"], "WaitingForReplacement")
            })
            .await;
            fleet.members[0].set_readiness(Readiness::default());
            eventually("one of them is ready", async || same(fleet.pods("web").await[0], (3, 3)))
                .await;
            mentions(fleet.berth("status web").outcome().await.stdout, "WaitingForReplacement")
                .unwrap();
            fleet.members.iter().for_each(|member| member.set_readiness(Readiness::default()));
        };
        tokio::join!(fleet.berth("drain c").ok(), replacements);

        assert_eq!(fleet.pods("web").await, [(3, 3), (3, 3), (0, 0)]);
        assert_eq!(fleet.history.fewest_ready("drain", before).await, 6);
        assert_eq!(fleet.history.pod_churn("drain", before).await, [(1, 0), (1, 0), (0, 2)]);
        fleet.berth("uncordon c").ok().await;
        fleet.until_controller_has_seen("c").await;
    });
}

#[test]
fn a_bad_image_stops_at_the_first_cluster() {
    scenario("rollout", async |fleet| {
        let mut spec = evenly();
        spec["rollout"] = json!({"orderBy": "name"});
        let good = placed("web", 6, spec);
        fleet.apply(&good).await;
        fleet.wait_ready("web").await;
        let before = fleet.history.now().await;

        fleet.apply(&good.replace("web:1", "web:missing")).await;
        eventually("the status says where it stopped", async || {
            let placement = fleet.placement("web").await;
            same(&condition(&placement, "Ready")["status"], "False")?;
            let shares = &placement["status"]["decision"]["clusters"];
            same(
                [0, 1, 2].map(|at| shares[at]["reason"].clone()),
                ["ImagePullBackOff", "Rollout", "Rollout"],
            )
        })
        .await;
        let images = ["missing", "1", "1"].map(|tag| format!("example.com/web:{tag}"));
        assert_eq!(field(fleet, paths::DEPLOYMENTS, "web", IMAGE).await, images);

        // Going back touches only the cluster that had changed.
        fleet.berth("apply --wait -f -").input(&good).ok().await;
        fleet.until_pods("web", [2; 3]).await;
        assert_eq!(fleet.history.pod_churn("rollout", before).await, [(1, 1), (0, 0), (0, 0)]);
        assert_eq!(fleet.history.fewest_ready("rollout", before).await, 6);
    });
}

#[test]
fn suspending_and_editing_in_one_apply_delivers_nothing_until_it_is_resumed() {
    scenario("suspended", async |fleet| {
        let files = |image: &str, suspend: bool| {
            let mut spec = evenly();
            if suspend {
                spec["suspend"] = true.into();
            }
            stream(&[deployment("web", 3, image), placement("web", spec)])
        };
        fleet.berth("apply --wait -f -").input(&files("example.com/web:1", false)).ok().await;
        let before = fleet.history.now().await;
        fleet.apply(&files("example.com/web:2", true)).await;
        eventually("it says that it is suspended", async || {
            same(&condition(&fleet.placement("web").await, "Ready")["reason"], "Suspended")
        })
        .await;
        let waited = fleet.berth("apply --wait -f -").input(&files("example.com/web:2", true));
        mentions(waited.fails().await, "until spec.suspend is cleared").unwrap();
        assert_eq!(fleet.history.pod_churn("suspended", before).await, [(0, 0); 3]);

        fleet.berth("apply --wait -f -").input(&files("example.com/web:2", false)).ok().await;
        for web in fleet.on_members(&fleet.path(paths::DEPLOYMENTS, "web")).await {
            assert_eq!(
                web["spec"]["template"]["spec"]["containers"][0]["image"],
                "example.com/web:2"
            );
        }

        // No drain moves it either, and both kinds say so.
        fleet.berth("apply --wait -f -").input(&files("example.com/web:2", true)).ok().await;
        let forced = fleet.berth("drain c --force --timeout 1s").fails().await;
        mentions(&forced, "--force does not remove").unwrap();
        mentions(&forced, "clear its spec.suspend").unwrap();
        let plain = fleet.berth("drain c --timeout 2s").fails().await;
        mentions(&plain, "ends the force of an earlier drain").unwrap();
        assert_eq!(plain.matches("web to leave: it is suspended").count(), 1, "{plain}");
        fleet.berth("uncordon c").ok().await;
        fleet.until_controller_has_seen("c").await;
    });
}
