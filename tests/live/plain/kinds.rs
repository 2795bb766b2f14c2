//! Custom kinds are counted and judged by their descriptions. The test writes the statuses that their operators would.

use serde_json::{Value, json};

use crate::harness::documents::{evenly, only_on, placement, stream};
use crate::harness::{Fleet, Rest, condition, eventually, mentions, same, scenario};

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Defines a kind on every member, and gives the path of its objects.
async fn define(fleet: &Fleet, group: &str, kind: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
    });
    for member in &fleet.members {
        member.client().create(DEFINITIONS, &definition).await;
    }
    for target in crate::harness::MEMBERS {
        eventually("the target serves the kind", async || {
            mentions(&fleet.target(target).await["status"]["apis"], kind)
        })
        .await;
    }
    format!("/apis/{group}/v1/{plural}")
}

async fn until_phase(fleet: &Fleet, name: &str, phase: &str) {
    eventually(&format!("{name} is {phase}"), async || {
        same(&fleet.placement(name).await["status"]["phase"], phase)
    })
    .await;
}

/// A `JobSet` of eight pods that together need over half of a member's cpu.
fn job_set(name: &str, image: &str) -> String {
    let container =
        json!({"name": "main", "image": image, "resources": {"requests": {"cpu": "1"}}});
    let job =
        json!({"spec": {"parallelism": 4, "template": {"spec": {"containers": [container]}}}});
    let mut spec = only_on("a");
    spec["workloads"] = json!([{"kind": "JobSet", "name": name}]);
    let set = json!({
        "apiVersion": "jobset.x-k8s.io/v1", "kind": "JobSet", "metadata": {"name": name},
        "spec": {"replicatedJobs": [{"name": "workers", "replicas": 2, "template": job}]},
    });
    stream(&[set, placement(name, spec)])
}

#[test]
fn a_job_set_waits_for_capacity_until_another_has_failed_and_an_edit_runs_that_again() {
    scenario("job-sets", async |fleet| {
        let sets = define(fleet, "jobset.x-k8s.io", "JobSet").await;
        let member = fleet.members[0].client();
        let end = async |name: &str, type_: &str, other_than: &Value| {
            let path = fleet.path(&sets, name);
            let uid = eventually("it is on the member", async || {
                let uid = member.read(&path).await["metadata"]["uid"].take();
                same(uid.is_null() || uid == *other_than, false).map(|()| uid)
            });
            let (uid, ending) = (uid.await, json!({"type": type_, "status": "True"}));
            member
                .merge(&format!("{path}/status"), &json!({"status": {"conditions": [ending]}}))
                .await;
            until_phase(fleet, name, type_).await;
            uid
        };
        fleet.apply(&job_set("first", "train:1")).await;
        until_phase(fleet, "first", "Scheduled").await;
        fleet.apply(&job_set("second", "train:1")).await;
        until_phase(fleet, "second", "Unschedulable").await;

        let failed = end("first", "Failed", &Value::Null).await;
        assert_eq!(condition(&fleet.placement("first").await, "Ready")["status"], "False");
        end("second", "Completed", &Value::Null).await;
        fleet.apply(&job_set("first", "train:2")).await;
        end("first", "Completed", &failed).await;
    });
}

#[test]
fn a_users_own_kind_is_divided_and_drained_with_nothing_but_a_workload_kind() {
    scenario("own-kind", async |fleet| {
        let farms = fleet.path(&define(fleet, "example.com", "Farm").await, "farm");
        let kind = json!({
            "apiVersion": "placement.kcp.io/v1alpha1", "kind": "WorkloadKind", "metadata": {"name": "farms.example.com"},
            "spec": {
                "group": "example.com", "kind": "Farm", "replicasPath": "/spec/size",
                "podSets": "[{'name': 'workers', 'count': 2 * object.spec.size, 'requests': {'cpu': '100m'}}]",
                "ready": "object.status.grazing == object.spec.size",
            },
        });
        let farm = json!({"apiVersion": "example.com/v1", "kind": "Farm", "metadata": {"name": "farm"}, "spec": {"size": 6}});
        let mut spec = evenly();
        spec["workloads"] = json!([{"kind": "Farm", "name": "farm"}]);
        fleet.apply(&stream(&[kind, farm, placement("farm", spec)])).await;
        let until_sizes = async |wanted: [Option<i64>; 3]| {
            eventually(&format!("the members have {wanted:?}"), async || {
                let all = fleet.on_members(&farms).await;
                same(all.iter().map(|it| it["spec"]["size"].as_i64()).collect::<Vec<_>>(), wanted)
            })
            .await;
        };
        let graze = async |size: i64, members: std::ops::Range<usize>| {
            for member in &fleet.members[members] {
                member
                    .client()
                    .merge(&format!("{farms}/status"), &json!({"status": {"grazing": size}}))
                    .await;
            }
        };
        until_sizes([Some(2); 3]).await;
        assert_eq!(fleet.shares().await[0]["resources"], json!({"cpu": "400m", "pods": "4"}));
        eventually("it is not ready before its status says so", async || {
            mentions(
                condition(&fleet.placement("farm").await, "Ready"),
                "does not say that it is ready",
            )
        })
        .await;
        graze(2, 0..3).await;
        fleet
            .kubectl("wait --for=condition=Ready workloadplacement/farm --timeout=120s")
            .ok()
            .await;

        fleet
            .kubectl("patch synctarget a --type merge -p")
            .arg(r#"{"spec":{"draining":true}}"#)
            .ok()
            .await;
        until_sizes([Some(2), Some(3), Some(3)]).await;
        graze(3, 1..3).await;
        until_sizes([None, Some(3), Some(3)]).await;
        assert_eq!(fleet.target("b").await["status"]["volumes"], Value::Null);
        fleet.kubectl("delete workloadkind farms.example.com").ok().await;
        until_phase(fleet, "farm", "Invalid").await;
        until_sizes([None, Some(3), Some(3)]).await;
    });
}
