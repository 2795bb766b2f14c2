//! Replicas, base, and what cannot be divided.

use berth_manifests::Application;
use berth_placement_api::PodCount::{Fixed, PerNode};
use berth_placement_api::{NodeGroup, Taint};
use serde_json::{Value, json};

use crate::fixtures::*;

fn replicas(application: &Application) -> (u32, String) {
    (application.demand.replicas, application.demand.replica.requests.to_string())
}

fn scaling(kind: &str, name: &str) -> Value {
    all().with("scaleTarget", json!({"kind": kind, "name": name}))
}

#[test]
fn a_placement_that_selects_nothing_only_decides() {
    let bare = application(&[], json!({}));
    assert_eq!(replicas(&bare), (1, "pods 1".into()));
    assert_eq!((bare.revision, bare.objects, bare.warnings), (None, vec![], vec![]));
    let spec = json!({"replicas": 0, "movement": "Pinned"});
    let stated = application(&[web()], spec.with("resourceRequirements.requests.cpu", "500m"));
    assert_eq!((replicas(&stated), stated.pinned), ((0, "cpu 500m, pods 1".into()), true));
}

#[test]
fn the_only_replicated_workload_is_scaled() {
    for kind in ["Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"] {
        let app = application(&[workload(kind, "one"), workload("Pod", "debug")], all());
        assert_eq!(replicas(&app), (1, "cpu 1, pods 1".into()));
        assert_eq!(base(&app), [("Pod debug", Fixed(1))]);
    }
    assert_eq!(application(&[web().with("spec.replicas", 4.0)], all()).demand.replicas, 4);
    assert_eq!(application(&[web()], all().with("replicas", 7)).demand.replicas, 7);
}

#[test]
fn requirements_raise_a_replica_and_never_lower_it() {
    let spec = all().with("resourceRequirements.requests", json!({"cpu": "500m", "memory": "1Gi"}));
    assert_eq!(replicas(&application(&[web()], spec)).1, "cpu 1, memory 1Gi, pods 1");
}

#[test]
fn a_pod_that_berth_cannot_see_tolerates_its_devices_and_what_the_placement_does() {
    let tolerated = |objects: &[Value], spec: Value| {
        let spec = spec
            .with(
                "resourceRequirements.requests",
                json!({"example.com/gpu": 1, "hugepages-2Mi": "2Mi"}),
            )
            .with("tolerations", json!([{"key": "spot", "operator": "Exists"}]));
        let tolerations = application(objects, spec).demand.replica.tolerations;
        tolerations.into_iter().filter_map(|it| it.key).collect::<Vec<_>>()
    };
    let (custom, both) = ([object("example.com/v1", "Trainer", "t")], ["spot", "example.com/gpu"]);
    assert_eq!(tolerated(&[], json!({})), both);
    assert_eq!(tolerated(&custom, all()), both);
    assert_eq!(tolerated(&custom, scaling("Trainer", "t")), both);
    assert_eq!(tolerated(&[web()], all()), [""; 0]);
}

#[test]
fn without_a_scaled_workload_all_is_base() {
    let objects = [web(), workload("StatefulSet", "db")];
    let app = application(&objects, all());
    assert_eq!((replicas(&app), &app.warnings[..]), ((1, "nothing".into()), &[][..]));
    assert_eq!(base(&app), [("Deployment web", Fixed(3)), ("StatefulSet db", Fixed(1))]);

    let app = application(&objects, all().with("resourceRequirements.requests.cpu", 2));
    assert_eq!(replicas(&app), (1, "cpu 2".into()));
}

#[test]
fn a_count_that_could_be_of_several_workloads_is_refused() {
    let spec = || all().with("replicas", 5);
    assert_refused(&[web(), workload("StatefulSet", "db")], spec(), "spec.replicas", "scaleTarget");
    let app = application(&[workload("DaemonSet", "agent")], spec());
    assert_one(&app.warnings, "spec.replicas", "has no effect");
}

#[test]
fn a_job_runs_its_parallelism_and_at_most_its_completions() {
    for (parallelism, completions, pods) in [
        (Some(10), Some(3), 3),
        (None, Some(3), 1),
        (Some(4), None, 4),
        (Some(2), Some(5_000_000), 2),
    ] {
        for (kind, spec) in [("Job", "spec"), ("CronJob", "spec.jobTemplate.spec")] {
            let job = workload(kind, "seed")
                .with(&format!("{spec}.parallelism"), parallelism)
                .with(&format!("{spec}.completions"), completions);
            let objects = [job];
            assert_eq!(application(&objects, all()).demand.base[0].count, Fixed(pods));
            assert_eq!(application(&objects, scaling(kind, "seed")).demand.replicas, pods);
        }
    }
}

#[test]
fn a_daemon_set_tolerates_what_its_controller_adds() {
    let runs = |kind: &str, host_network: bool, key: &str| {
        let agent = workload(kind, "agent").with("spec.template.spec.hostNetwork", host_network);
        let base = application(&[agent], all()).demand.base.remove(0);
        assert_eq!(base.count == PerNode, kind == "DaemonSet");
        let key = format!("node.kubernetes.io/{key}");
        let mut nodes = NodeGroup::default();
        nodes.taints.push(Taint { key, effect: "NoSchedule".into(), ..Taint::default() });
        nodes.allows(&base.pod)
    };
    assert!(runs("DaemonSet", false, "unschedulable") && !runs("Job", false, "unschedulable"));
    assert!(runs("DaemonSet", true, "network-unavailable"));
    assert!(!runs("DaemonSet", false, "network-unavailable"));
}

#[test]
fn a_replica_keeps_its_node_constraints() {
    let terms = json!([{"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}]);
    let required = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution";
    let spec = pod_spec()
        .with("nodeSelector.arch", "arm64")
        .with("tolerations", json!([{"key": "gpu", "operator": "Exists"}]))
        .with(&format!("{required}.nodeSelectorTerms"), terms.clone());
    let pod = application(&[web().with("spec.template.spec", spec)], all()).demand.replica;
    assert_eq!(json!([pod.node_selector, pod.node_affinity]), json!([{"arch": "arm64"}, terms]));
    assert_eq!(json!(pod.tolerations), json!([{"key": "gpu", "operator": "Exists"}]));
}

#[test]
fn a_selected_autoscaler_reserves_its_maximum() {
    let objects =
        [web(), autoscaler("web", 40), workload("Deployment", "api"), autoscaler("api", 9)];
    let app = application(&objects, scaling("Deployment", "web"));
    assert_eq!((app.demand.replicas, base(&app)), (40, vec![("Deployment api", Fixed(9))]));
    assert_eq!(application(&objects, only("Deployment", "web")).demand.replicas, 3);
}

#[test]
fn a_count_below_the_autoscalers_maximum_is_refused() {
    let objects = [web(), autoscaler("web", 40)];
    for replicas in [0, 39] {
        let spec = all().with("replicas", replicas);
        assert_refused(&objects, spec, "spec.replicas", "may scale Deployment web to 40");
    }
    assert_eq!(application(&objects, all().with("replicas", 40)).demand.replicas, 40);
}

#[test]
fn a_custom_kind_states_its_needs_in_the_placement() {
    let objects = [widget("big").with("spec.replicas", 4)];
    assert_one(&application(&objects, all()).warnings, "spec.resourceRequirements", "Widget big");
    let app = application(
        &objects,
        scaling("Widget", "big").with("resourceRequirements.requests.cpu", 2),
    );
    assert_eq!((replicas(&app), &app.warnings[..]), ((4, "cpu 2, pods 1".into()), &[][..]));
    assert_eq!(names(&app.exclusive), ["Widget big"]);

    let odd = [widget("odd").with("spec.replicas", "auto")];
    assert_eq!(application(&odd, all()).demand.replicas, 1);
    assert_refused(&odd, scaling("Widget", "odd"), "spec.scaleTarget", "spec.replicas");
    let route = object("gateway.networking.k8s.io/v1", "HTTPRoute", "web");
    assert_eq!(application(&[web(), route], all()).warnings, []);
}

#[test]
fn a_scale_target_must_be_selected_and_scalable() {
    let objects = [web(), workload("DaemonSet", "agent"), workload("Deployment", "api")];
    let path = "spec.scaleTarget";
    assert_refused(&objects, scaling("DaemonSet", "agent"), path, "cannot be scaled");
    assert_refused(&objects, scaling("Deployment", "wbe"), path, "did you mean \"web\"");
    for selector in [json!({"matchLabels": {"app": "web"}}), Value::Null] {
        let spec = scaling("Deployment", "api").with("workloadSelector", selector);
        assert_refused(&objects, spec, path, "is not selected");
    }
}

#[test]
fn data_pins_unless_the_placement_says_otherwise() {
    let mounting = |volume| web().with("spec.template.spec.volumes", json!([volume]));
    for object in [
        object("v1", "PersistentVolumeClaim", "data"),
        mounting(json!({"persistentVolumeClaim": {"claimName": "data"}})),
        workload("StatefulSet", "db").with("spec.volumeClaimTemplates", json!([{}])),
    ] {
        let objects = [object];
        assert!(application(&objects, all()).pinned);
        assert!(!application(&objects, all().with("movement", "Free")).pinned);
    }
    let scratch = mounting(json!({"ephemeral": {"volumeClaimTemplate": {}}}));
    assert!(!application(&[scratch.with("spec.volumeClaimTemplates", json!([]))], all()).pinned);
}

#[test]
fn what_cannot_be_divided_is_refused() {
    let path = "spec.division.mode";
    let db = [workload("StatefulSet", "db").with("spec.volumeClaimTemplates", json!([{}]))];
    for mode in ["Even", "Weighted", "Capacity", "Pack"] {
        let spec = || all().with("division.mode", mode);
        assert_refused(&[web(), workload("Deployment", "api")], spec(), path, "scaleTarget");
        assert_refused(&[object("v1", "Service", "web")], spec(), path, "scaleTarget");
        assert_refused(&[web(), autoscaler("web", 9)], spec(), path, "HorizontalPodAutoscaler web");
        assert_refused(&db, spec(), path, "movement");
        assert_refused(
            &[],
            json!({"division": {"mode": mode}, "movement": "Pinned"}),
            path,
            "movement",
        );
        assert!(!application(&db, spec().with("movement", "Free")).pinned);
    }
    assert!(application(&db, all().with("division.mode", "Everywhere")).pinned);
}

#[test]
fn a_demand_too_large_to_count_is_refused() {
    let spec = json!({"replicas": 2}).with("resourceRequirements.requests.memory", "4Ei");
    assert_refused(&[], spec, "spec", "too large");
    let huge = |name| workload("Pod", name).with("spec.overhead.memory", "4Ei");
    assert_refused(&[huge("a"), huge("b")], all(), "spec", "too large");
    assert_refused(&[], json!({"replicas": -1}), "spec.replicas", "not -1");
}
