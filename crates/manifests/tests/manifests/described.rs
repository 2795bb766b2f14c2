//! Custom kinds that berth or a hub describes.

use berth_manifests::{Application, Catalog, Description, Destination, Progress, WorkloadKinds};
use berth_placement_api::{Labels, ManifestRef, Resources};
use serde_json::{Value, json};

use crate::fixtures::{
    With, all, application, assert_one, assert_refused, autoscaler, catalog, object, pod_spec,
    resolve, web,
};

fn template(cpu: &str) -> Value {
    json!({"spec": pod_spec().with("containers.0.resources.requests.cpu", cpu)})
}

fn of(kind: &str, spec: Value) -> Value {
    let it = WorkloadKinds::shipped().find(|it| it.spec.kind == kind).unwrap();
    object(&format!("{}/v1", it.spec.group), kind, "x").with("spec", spec)
}

fn total(application: &Application) -> String {
    let (demand, mut total) = (&application.demand, Resources::default());
    total.add(&demand.replica.requests, demand.replicas);
    demand.base.iter().for_each(|it| total.add(&it.pod.requests, it.count.fixed().unwrap()));
    total.to_string()
}

fn ray() -> Value {
    json!({
        "headGroupSpec": {"template": template("1")},
        "workerGroupSpecs": [
            {"groupName": "a", "replicas": 2, "numOfHosts": 4, "template": template("2")},
            {"groupName": "b", "template": template("9")},
        ],
    })
}

fn job_set() -> Value {
    let job = json!({"spec": {"parallelism": 4, "completions": 3, "template": template("2")}});
    of("JobSet", json!({"replicatedJobs": [{"name": "a", "replicas": 2, "template": job}]}))
}

fn groups() -> Value {
    let group =
        json!({"size": 3, "leaderTemplate": template("1"), "workerTemplate": template("2")});
    of("LeaderWorkerSet", json!({"replicas": 4, "leaderWorkerTemplate": group}))
}

#[test]
#[expect(clippy::too_many_lines, reason = "it is one table")]
fn every_shipped_kind_has_the_pods_that_its_operator_makes() {
    let cpu = |amount| json!({"requests": {"cpu": amount}});
    let roles = json!({"Worker": {"replicas": 3, "template": template("2")}});
    let cases = [
        (job_set(), "cpu 12, pods 6"),
        (groups(), "cpu 20, pods 12"),
        (of("RayCluster", ray()), "cpu 17, pods 9"),
        (
            of("RayCluster", ray().with("enableInTreeAutoscaling", true)),
            "cpu 17500m, memory 512Mi, pods 9",
        ),
        (of("RayJob", json!({"rayClusterSpec": ray()})), "cpu 17500m, memory 200Mi, pods 10"),
        (
            of("RayJob", json!({"rayClusterSpec": ray(), "submissionMode": "SidecarMode"})),
            "cpu 17500m, memory 200Mi, pods 9",
        ),
        (of("RayService", json!({"rayClusterConfig": ray()})), "cpu 17, pods 9"),
        (
            of(
                "PyTorchJob",
                json!({"pytorchReplicaSpecs": roles.clone().with("Master.template", template("1"))}),
            ),
            "cpu 7, pods 4",
        ),
        (
            of(
                "PyTorchJob",
                json!({"pytorchReplicaSpecs": roles, "elasticPolicy": {"maxReplicas": 5}}),
            ),
            "cpu 10, pods 5",
        ),
        (
            of(
                "MPIJob",
                json!({"mpiReplicaSpecs": {"Launcher": {"template": template("1")}, "Worker": {"template": template("2")}}}),
            ),
            "cpu 1, pods 1",
        ),
        (
            of(
                "TrainJob",
                json!({"trainer": {"numNodes": 3, "resourcesPerNode": {"limits": {"cpu": 2}}}}),
            ),
            "cpu 6, pods 3",
        ),
        (
            of(
                "SparkApplication",
                json!({"type": "Scala", "driver": {"memory": "512m"},
                "executor": {"instances": 2, "coreRequest": "500m", "memory": "10g", "gpu": {"name": "amd.com/gpu", "quantity": 1}}}),
            ),
            "cpu 2, memory 23424Mi, pods 3, amd.com/gpu 2",
        ),
        (
            of(
                "SparkApplication",
                json!({"type": "Python", "driver": {"memoryOverhead": "100"},
                "executor": {"memory": "5g"}, "dynamicAllocation": {"enabled": true, "maxExecutors": 4}}),
            ),
            "cpu 5, memory 29796Mi, pods 5",
        ),
        (
            of(
                "FlinkDeployment",
                json!({"flinkConfiguration": {"taskmanager.numberOfTaskSlots": "2"}, "job": {"parallelism": 5},
                "jobManager": {"resource": {"cpu": 0.5, "memory": "1024m"}}, "taskManager": {"resource": {"cpu": 1, "memory": "2 gb"}}}),
            ),
            "cpu 3500m, memory 7Gi, pods 4",
        ),
        (
            of(
                "Job",
                json!({"tasks": [{"replicas": 4, "minAvailable": 1, "template": template("2")}]}),
            ),
            "cpu 8, pods 4",
        ),
        (of("Rollout", json!({"replicas": 5, "template": template("1")})), "cpu 5, pods 5"),
        (of("Service", json!({"template": template("1")})), "cpu 1025m, pods 1"),
        (
            of(
                "Service",
                json!({"template": template("1").with("metadata", json!({"annotations": {"autoscaling.knative.dev/max-scale": "4"}}))}),
            ),
            "cpu 4100m, pods 4",
        ),
        (
            of(
                "InferenceService",
                json!({"predictor": {"maxReplicas": 3, "pytorch": {"resources": cpu("2")}}, "transformer": pod_spec()}),
            ),
            "cpu 7, pods 4",
        ),
        (of("Cluster", json!({"instances": 3, "resources": cpu("8")})), "cpu 24, pods 3"),
        (of("KafkaNodePool", json!({"replicas": 3, "resources": cpu("2")})), "cpu 6, pods 3"),
        (
            of(
                "Kafka",
                json!({"kafka": {}, "entityOperator": {"topicOperator": {"resources": cpu("1")}, "userOperator": {}}}),
            ),
            "cpu 1, pods 1",
        ),
        (
            of("Prometheus", json!({"replicas": 2, "shards": 3, "resources": cpu("1")})),
            "cpu 6, pods 6",
        ),
        (of("Alertmanager", json!({"resources": cpu("1")})), "cpu 1, pods 1"),
    ];
    for (object, expected) in &cases {
        let application = application(std::slice::from_ref(object), all());
        assert_eq!(
            (total(&application).as_str(), &application.warnings[..]),
            (*expected, &[][..]),
            "{object}"
        );
    }
    for kind in WorkloadKinds::shipped() {
        assert_eq!(WorkloadKinds::default().insert("it", &kind.spec), []);
        assert!(cases.iter().any(|(it, _)| it["kind"] == kind.spec.kind), "{}", kind.spec.kind);
        assert!(resolve(&catalog(&[of(&kind.spec.kind, json!({}))]), all()).is_ok());
    }
    assert_eq!(WorkloadKinds::shipped().count(), 19);
}

#[test]
fn every_shipped_kind_is_judged_by_its_own_status() {
    use Progress::{Completed, Failed, Progressing, Ready};
    let holds = |type_| json!({"conditions": [{"type": type_, "status": "True"}]});
    let jobs =
        |ready| json!({"replicatedJobsStatus": [{"name": "a", "ready": ready, "succeeded": 1}]});
    let ray_job = |shuts_down| of("RayJob", json!({"shutdownAfterJobFinishes": shuts_down}));
    let ray = |deployment, job| json!({"jobDeploymentStatus": deployment, "jobStatus": job});
    let bare = |kind| of(kind, json!({}));
    let mut cases = vec![
        (job_set(), jobs(0), Progressing),
        (job_set(), jobs(1), Ready),
        (job_set(), holds("Completed"), Completed),
        (job_set(), holds("Failed"), Failed),
        (groups(), json!({"readyReplicas": 3}), Progressing),
        (groups(), json!({"readyReplicas": 4}), Ready),
        (groups(), holds("UpdateInProgress").with("readyReplicas", 4), Progressing),
        (bare("RayCluster"), holds("HeadPodReady"), Progressing),
        (bare("RayCluster"), json!({"state": "ready"}), Ready),
        (bare("RayCluster"), holds("ReplicaFailure"), Failed),
        (ray_job(true), ray("Running", "RUNNING"), Ready),
        (ray_job(true), ray("Complete", "SUCCEEDED"), Completed),
        (ray_job(true), ray("Complete", "STOPPED"), Failed),
        (ray_job(false), ray("Complete", "SUCCEEDED"), Ready),
        (bare("TrainJob"), json!({"jobsStatus": [{"ready": 1}]}), Ready),
        (bare("TrainJob"), holds("Complete"), Completed),
        (bare("TrainJob"), holds("Failed"), Failed),
        (
            of("FlinkDeployment", json!({"job": {}})),
            json!({"jobManagerDeploymentStatus": "READY"}),
            Progressing,
        ),
        (bare("FlinkDeployment"), json!({"jobManagerDeploymentStatus": "READY"}), Ready),
        (bare("FlinkDeployment"), json!({"jobStatus": {"state": "FAILED"}}), Failed),
        (bare("Rollout"), json!({"phase": "Healthy", "observedGeneration": "1"}), Progressing),
        (bare("Rollout"), json!({"phase": "Healthy", "observedGeneration": "2"}), Ready),
        (bare("Rollout"), json!({"phase": "Degraded"}), Failed),
    ];
    for (words, progress) in
        [(["Running"; 2], Ready), (["Succeeded", "Completed"], Completed), (["Failed"; 2], Failed)]
    {
        cases.extend(["PyTorchJob", "MPIJob"].map(|kind| (bare(kind), holds(words[0]), progress)));
        cases.push((bare("Job"), json!({"state": {"phase": words[1]}}), progress));
        let state = json!({"applicationState": {"state": words[1].to_uppercase()}});
        cases.push((bare("SparkApplication"), state, progress));
    }
    for (object, status, expected) in cases {
        let description = Description::of_delivered(&ManifestRef::of(&object), &object).unwrap();
        assert_eq!(description.progress(&object), Some(Progressing), "{object}");
        let object = object.with("status", status).with("metadata.generation", 2);
        assert_eq!(description.progress(&object), Some(expected), "{object}");
    }
}

#[test]
fn only_what_holds_data_is_pinned_and_only_what_completes_runs_once() {
    let mounting = job_set().with(
        "spec.replicatedJobs.0.template.spec.template.spec.volumes",
        json!([{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]),
    );
    let cases = [
        (job_set(), (false, true)),
        (mounting, (true, true)),
        (groups(), (false, false)),
        (of("Cluster", json!({})), (true, false)),
    ];
    for (object, expected) in cases {
        let application = application(&[object], all());
        assert_eq!((application.pinned, application.runs_to_completion), expected);
    }
}

#[test]
fn a_replica_of_a_leader_worker_set_is_a_group_of_pods() {
    let divided = application(&[groups()], all().with("division.mode", "Even"));
    let pods: Vec<_> = (divided.demand.pods_of_replica())
        .map(|(pod, count)| (pod.requests.to_string(), count))
        .collect();
    assert_eq!(pods, [("cpu 1, pods 1".to_owned(), 1), ("cpu 2, pods 1".to_owned(), 2)]);
    assert_eq!((divided.demand.replicas, total(&divided).as_str()), (4, "cpu 20, pods 12"));
    let beside = application(&[groups(), web()], all().with("division.mode", "Even"));
    assert_eq!(beside.scaled.unwrap().kind, "Deployment");
}

#[test]
fn like_pods_of_a_group_share_the_nodes() {
    let alike = groups().with("spec.leaderWorkerTemplate.leaderTemplate", template("2"));
    let demand = application(&[alike], all().with("division.mode", "Even")).demand;
    assert_eq!(demand.pods_of_replica().map(|(_, count)| count).collect::<Vec<_>>(), [3]);
}

#[test]
fn a_misspelt_field_that_hides_pods_draws_a_warning() {
    let no_jobs = application(&[of("JobSet", json!({"replicatedJob": []}))], all());
    assert_one(&no_jobs.warnings, "spec", "JobSet x has no pods");
    let group = json!({"leaderWorkerTemplate": {"workersTemplate": template("1")}});
    let no_template = application(&[of("LeaderWorkerSet", group)], all());
    assert_one(&no_template.warnings, "spec", "has no containers for its pods \"leader\"");
}

#[test]
fn stated_requests_and_autoscalers_count_once() {
    let stating = |cpu| all().with("resourceRequirements.requests.cpu", cpu);
    assert_eq!(total(&application(&[job_set()], stating("12"))), "cpu 12, pods 6");
    assert_eq!(total(&application(&[job_set()], stating("15"))), "cpu 15, pods 6");
    let rollout = of("Rollout", json!({"replicas": 2, "template": template("1")}));
    let target = json!({"apiVersion": "argoproj.io/v1", "kind": "Rollout", "name": "x"});
    let objects = [rollout, autoscaler("x", 7).with("spec.scaleTargetRef", target)];
    assert_eq!(total(&application(&objects, all())), "cpu 7, pods 7");
}

#[test]
fn pods_can_come_from_another_manifest_which_a_saved_revision_keeps() {
    let reference = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let rollout = of("Rollout", json!({"replicas": 5, "workloadRef": reference}));
    let alone = application(std::slice::from_ref(&rollout), all());
    assert_one(
        &alone.warnings,
        "spec",
        "refers to Deployment web, which is not among the manifests",
    );

    let catalog = catalog(&[rollout, web().with("spec.replicas", 0)]);
    let divided = resolve(&catalog, all().with("division.mode", "Even")).unwrap();
    assert_eq!(
        (total(&divided).as_str(), &*divided.scaled.unwrap().kind),
        ("cpu 5, pods 5", "Rollout")
    );
    let spec =
        serde_json::from_value(json!({"workloads": [{"kind": "Rollout", "name": "x"}]})).unwrap();
    let saved =
        catalog.save("default", &spec, &catalog.resolve("default", &spec).unwrap()).unwrap();
    assert_eq!(total(&saved.open().unwrap().application), "cpu 5, pods 5");
}

#[test]
fn an_override_may_change_an_image_and_not_the_pods() {
    let patching = |path: &str, value: Value| {
        let pointer = format!("/spec/replicatedJobs/0{path}");
        let operations = json!([{"op": "replace", "path": pointer, "value": value}]);
        all().with(
            "overrides",
            json!([{"object": {"kind": "JobSet", "name": "x"}, "patch": operations}]),
        )
    };
    let image = patching("/template/spec/template/spec/containers/0/image", "other".into());
    assert_eq!(total(&application(&[job_set()], image)), "cpu 12, pods 6");
    let more = patching("/replicas", 9.into());
    assert_refused(&[job_set()], more, "spec.overrides[0].patch", "changes the pods of JobSet x");
}

/// A farm of 4 workers, under a hub's own descriptions with these pod sets.
fn farm(pod_sets: &[&str]) -> Catalog {
    let mut catalog = catalog(&[object("example.com/v1", "Farm", "f").with("spec.size", 4)]);
    let mut kinds = WorkloadKinds::default();
    for (index, pod_sets) in pod_sets.iter().enumerate() {
        let spec = json!({"group": "example.com", "kind": "Farm", "podSets": pod_sets, "replicasPath": "/spec/size"});
        kinds.insert(&format!("k{index}"), &serde_json::from_value(spec).unwrap());
    }
    catalog.set_kinds(kinds);
    catalog
}

#[test]
fn a_hubs_own_kind_is_divided_at_its_own_path() {
    let catalog = farm(&["[{'name': 'head', 'count': 1, 'requests': {'cpu': 1}}, \
                          {'name': 'workers', 'count': object.spec.size, 'requests': {'cpu': '2'}}]"]);
    let spec = serde_json::from_value(all().with("division.mode", "Even")).unwrap();
    let application = catalog.resolve("default", &spec).unwrap();
    assert_eq!(total(&application), "cpu 9, pods 5");

    let saved = catalog.save("default", &spec, &application).unwrap();
    let (opened, labels) = (saved.open().unwrap(), Labels::new());
    let to = Destination::new("default", 3, &labels);
    let mut rendered = opened.catalog.render("default", &spec, &opened.application, &to).unwrap();
    assert_eq!(rendered[0]["spec"], json!({"size": 3}));
    berth_manifests::rescale(&mut rendered, &ManifestRef::new("example.com", "Farm", "f"), 2);
    assert_eq!(rendered[0]["spec"], json!({"size": 2}));
}

#[test]
fn a_description_that_cannot_count_makes_its_placements_invalid() {
    for (pod_sets, words) in [
        (&["[{'name': "][..], "the WorkloadKind k0 is invalid: spec.podSets"),
        (&["[]", "[]"], "k0 and k1 both describe its kind"),
        (&["[{'name': 'a', 'count': object.spec.sise}]"], "podSets fails: no such key: \"sise\""),
        (&["[{'name': 'a', 'cuont': 1}]"], "podSets[0].count: is required"),
        (&["[{'name': 'a', 'count': 4}]"], "no pod set depends on that"),
        (&[], "give the kind \"Farm\" of the group \"example.com\" a WorkloadKind"),
        (&["{'name': 'a', 'count': 1}"], "must be a list, not a map"),
        (&["[{'name': 'a', 'count': 1, 'requests': {'cpus': 1}}]"], "is no resource of a pod"),
        (
            &["[{'name': 'a', 'count': object.spec.size / 2}]"],
            "each replica must add the same pods",
        ),
    ] {
        let errors = resolve(&farm(pod_sets), all().with("division.mode", "Even")).unwrap_err();
        assert!(errors[0].to_string().contains(words), "{errors:?}");
    }
}
