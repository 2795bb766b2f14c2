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

        // A new leader that finds no decision holds it too.
        fleet.lose_decisions_and_leader().await;
        eventually("the decision is back", async || {
            let all = fleet.client().items(paths::DECISIONS).await;
            same(all.iter().any(|it| it["spec"]["placementRef"]["namespace"] == "typo"), true)
        })
        .await;
        assert_eq!(fleet.until_held("web", "ObjectsUnselected").await, command);
        assert_eq!(fleet.history.pod_churn("typo", before).await, [(0, 0); 3]);

        fleet.release("ObjectsUnselected", &command).await;
        fleet.until_pods("web", [0; 3]).await;
    });
}

#[test]
fn what_goes_with_its_crd_keeps_running_and_is_taken_up_again() {
    scenario("crds", async |fleet| {
        let files = application("web") + &placed("old", 1, only_on("c"));
        fleet.berth("apply --wait -f -").input(&files).ok().await;
        let before = fleet.history.now().await;
        let restart = async |fleet: &mut Fleet| {
            fleet.controller.stop().await;
            fleet.berth("init").ok().await;
            fleet.controller = fleet.start_controller("controller", PATIENT);
        };

        fleet.kubectl("delete crd workloads.workload.kcp.io").ok().await;
        restart(fleet).await;
        // The Workloads went one by one, and the status may still tell of the first alone.
        eventually("all are known to be lost", async || {
            mentions(fleet.placement("web").await, "is invalid without them")
        })
        .await;
        let command = fleet.until_held("web", "ManifestsLost").await;
        // With nothing left to select, an acknowledgement would only make the placement invalid.
        assert_eq!(command, "kubectl delete workloadplacement web --namespace crds");
        mentions(fleet.berth("acknowledge --placement web --remove").fails().await, &command)
            .unwrap();

        fleet.kubectl("delete crd workloadplacements.placement.kcp.io").ok().await;
        restart(fleet).await;
        eventually("berth status, an event and a metric tell what is orphaned", async || {
            let status = fleet.berth("status").outcome().await.stdout;
            mentions(status, "crds/web is held: Orphaned")?;
            let events = fleet.client().items(&paths::within(paths::EVENTS, "berth-system")).await;
            same(events.iter().any(|it| it["reason"] == "Orphaned"), true)?;
            same(fleet.held_count("Orphaned").await?, 2.0)
        })
        .await;
        let timed_out = fleet.berth("drain a --timeout 1s").fails().await;
        mentions(timed_out, "crds/web is Orphaned, so nothing moves it").unwrap();
        fleet.berth("uncordon a").ok().await;
        fleet.until_controller_has_seen("a").await;

        fleet.berth("apply --wait -f -").input(&application("web")).ok().await;
        assert_eq!(fleet.history.pod_churn("crds", before).await, [(0, 0); 3]);

        mentions(fleet.berth("acknowledge --placement old").fails().await, "kubectl patch")
            .unwrap();
        mentions(fleet.berth("acknowledge old").fails().await, "--placement old").unwrap();
        let status = fleet.berth("status old").outcome().await.stdout;
        let command = &status[status.find("kubectl patch").unwrap()..];
        fleet.release("Orphaned", command.lines().next().unwrap()).await;
        fleet.until_pods("old", [0; 3]).await;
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
            same(fleet.shares().await.len(), 0)?;
            same(fleet.placement("cascade").await, Value::Null)
        })
        .await;
        for (member, name) in fleet.members.iter().zip(["cascade", "policy"]) {
            let left = member.client().read(&fleet.path(paths::DEPLOYMENTS, name)).await;
            assert_eq!(left["metadata"]["labels"], json!({"app": name}));
        }

        // The same files meet what was left, and change nothing of it.
        fleet.apply(&placed("cascade", 1, only_on("a"))).await;
        eventually("the status says what is in the way", async || {
            let placement = fleet.placement("cascade").await;
            mentions(condition(&placement, "Applied"), "an orphaning deletion left it")?;
            mentions(condition(&placement, "Applied"), "kubectl delete --cascade=orphan")
        })
        .await;
        assert_eq!(fleet.history.pod_churn("orphans", before).await, [(0, 0); 3]);

        fleet.kubectl("delete workloadplacement cascade").ok().await;
        for (member, name) in fleet.members.iter().zip(["cascade", "policy"]) {
            member.client().remove(&fleet.path(paths::DEPLOYMENTS, name)).await;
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
        eventually("taking them back ends the hold", async || {
            same(fleet.held_count("TooManyTargetEdits").await?, 0.0)
        })
        .await;

        let taint = async |taints: Value| {
            let patch = json!({"spec": {"taints": taints}});
            for name in ["a", "b"] {
                fleet.client().merge(&format!("{}/{name}", paths::TARGETS), &patch).await;
            }
        };
        taint(json!([{"key": "maintenance", "effect": "NoExecute"}])).await;
        let command = fleet.until_held("web", "TooManyTargetEdits").await;
        assert_eq!(fleet.history.pod_churn("mass-edit", before).await, [(0, 0); 3]);
        eventually("berth status names the clusters", async || {
            mentions(fleet.berth("status").ok().await, "The cluster b is held: TooManyTargetEdits")
        })
        .await;
        let shown = fleet.berth("acknowledge --dry-run").ok().await;
        mentions(&shown, "SyncTarget b (taint maintenance:NoExecute added)").unwrap();
        assert!(!shown.contains("SyncTarget c"), "{shown}");
        fleet.release("TooManyTargetEdits", &command).await;
        fleet.until_pods("web", [0, 0, 3]).await;

        fleet.kubectl("delete workloadplacements --all").ok().await;
        taint(Value::Null).await;
        fleet.kubectl("label synctargets --all env-").ok().await;
        until_accepted(Value::Null).await;
    });
}
