//! Removal needs an order, and one edit cannot empty the fleet.

use serde_json::{Value, json};

use crate::harness::documents::{deployment, evenly, only_on, placed, placement, stream};
use crate::harness::{
    Fleet, PATIENT, Rest, condition, eventually, mentions, paths, same, scenario,
};

/// A Deployment with this label and a ConfigMap, on every member.
fn application(label: &str) -> String {
    let mut web = deployment("web", 3, "example.com/web:1");
    web["metadata"]["labels"]["app"] = label.into();
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "web", "labels": {"app": "web"}}});
    let spec = json!({"workloadSelector": {"matchLabels": {"app": "web"}}, "constraints": {"minClusters": 3}});
    stream(&[web, settings, placement("web", spec)])
}

async fn release(fleet: &Fleet, command: &str) {
    fleet.berth(command.strip_prefix("berth ").unwrap()).ok().await;
}

#[test]
fn a_misspelt_label_removes_nothing_until_that_is_acknowledged() {
    scenario("typo", async |fleet| {
        fleet.berth("apply --wait -f -").input(&application("web")).ok().await;
        let before = fleet.history.now().await;
        let warnings = fleet.berth("apply -f -").input(&application("wbe")).outcome().await.stderr;
        mentions(warnings, "typo/web is held: ObjectsUnselected").unwrap();
        let command = fleet.until_held("web", "ObjectsUnselected").await;
        let placement = fleet.placement("web").await;
        assert_eq!(condition(&placement, "Ready")["status"], "False");
        mentions(&condition(&placement, "Ready")["message"], "Deployment web").unwrap();
        assert_eq!(fleet.history.pod_churn("typo", before).await, [(0, 0); 3]);

        release(fleet, &command).await;
        fleet.until_pods("web", [0; 3]).await;
    });
}

#[test]
fn what_goes_with_its_crd_keeps_running_and_is_taken_up_again() {
    scenario("crds", async |fleet| {
        fleet.berth("apply --wait -f -").input(&application("web")).ok().await;
        let before = fleet.history.now().await;
        let restart = async |fleet: &mut Fleet| {
            fleet.controller.stop().await;
            fleet.berth("init").ok().await;
            fleet.controller = fleet.start_controller("controller", PATIENT);
        };

        fleet.kubectl("delete crd workloads.workload.kcp.io").ok().await;
        restart(fleet).await;
        fleet.until_held("web", "ManifestsLost").await;

        fleet.kubectl("delete crd workloadplacements.placement.kcp.io").ok().await;
        restart(fleet).await;
        eventually("berth status lists what is orphaned", async || {
            mentions(
                fleet.berth("status").outcome().await.stdout,
                "kubectl delete placementdecision",
            )
        })
        .await;

        fleet.berth("apply --wait -f -").input(&application("web")).ok().await;
        assert_eq!(fleet.history.pod_churn("crds", before).await, [(0, 0); 3]);
    });
}

#[test]
fn an_orphaning_deletion_leaves_the_workloads_running_even_with_no_controller_at_the_time() {
    scenario("orphans", async |fleet| {
        let mut spec = only_on("b");
        spec["deletionPolicy"] = "Orphan".into();
        let documents = placed("cascade", 1, only_on("a")) + &placed("policy", 1, spec);
        fleet.berth("apply --wait -f -").input(&documents).ok().await;
        let before = fleet.history.now().await;

        fleet.controller.stop().await;
        fleet.kubectl("delete workloadplacement cascade --cascade=orphan --wait=false").ok().await;
        fleet.controller = fleet.start_controller("controller", PATIENT);
        fleet.kubectl("delete workloadplacement policy").ok().await;
        eventually("berth has let go", async || {
            same(fleet.client().items(paths::BINDINGS).await.len(), 0)?;
            same(fleet.placement("cascade").await, Value::Null)
        })
        .await;
        assert_eq!(fleet.history.pod_churn("orphans", before).await, [(0, 0); 3]);

        for (member, name) in fleet.members.iter().zip(["cascade", "policy"]) {
            let path = fleet.path(paths::DEPLOYMENTS, name);
            assert_eq!(
                member.client().read(&path).await["metadata"]["labels"],
                json!({"app": name})
            );
            member.client().remove(&path).await;
        }
    });
}

#[test]
fn relabelling_or_tainting_every_target_moves_nothing_until_it_is_acknowledged() {
    scenario("mass-edit", async |fleet| {
        fleet.kubectl("label synctargets --all env=prod").ok().await;
        let in_prod = |mut spec: Value| {
            spec["clusterSelector"] = json!({"matchLabels": {"env": "prod"}});
            spec
        };
        let documents = placed("web", 3, in_prod(evenly()))
            + &placed("agent", 1, in_prod(json!({"division": {"mode": "Everywhere"}})));
        fleet.berth("apply --wait -f -").input(&documents).ok().await;
        let until_accepted = async |labels: Value| {
            eventually("the edits are accepted", async || {
                let targets = fleet.client().items(paths::TARGETS).await;
                targets.iter().try_for_each(|it| {
                    same(&it["status"]["accepted"]["labels"]["env"], &labels)?;
                    same(condition(it, "Held"), &Value::Null)
                })
            })
            .await;
        };
        until_accepted("prod".into()).await;
        let before = fleet.history.now().await;

        fleet.kubectl("label synctargets --all env=prd --overwrite").ok().await;
        fleet.until_held("agent", "TooManyTargetEdits").await;
        fleet.kubectl("label synctargets --all env=prod --overwrite").ok().await;
        until_accepted("prod".into()).await;

        let taint = async |taints: Value| {
            let patch = json!({"spec": {"taints": taints}});
            for name in ["a", "b"] {
                fleet.client().merge(&format!("{}/{name}", paths::TARGETS), &patch).await;
            }
        };
        taint(json!([{"key": "maintenance", "effect": "NoExecute"}])).await;
        let command = fleet.until_held("web", "TooManyTargetEdits").await;
        assert_eq!(fleet.history.pod_churn("mass-edit", before).await, [(0, 0); 3]);
        release(fleet, &command).await;
        fleet.until_pods("web", [0, 0, 3]).await;

        fleet.kubectl("delete workloadplacements --all").ok().await;
        taint(Value::Null).await;
        fleet.kubectl("label synctargets --all env-").ok().await;
        until_accepted(Value::Null).await;
    });
}
