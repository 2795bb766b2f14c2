//! Data is never deleted or left behind by inference.

use serde_json::{Value, json};

use crate::harness::documents::{deployment, first_of, only_on, placement, stream};
use crate::harness::{Fleet, PATIENT, Rest, eventually, mentions, paths, same, scenario};

const CLAIMS: &str = "/api/v1/persistentvolumeclaims";

/// A Deployment beside a claim, which waits for its first consumer and so needs no volume.
async fn database(fleet: &Fleet) -> String {
    let class = json!({
        "metadata": {"name": fleet.namespace},
        "provisioner": "example.com/none",
        "volumeBindingMode": "WaitForFirstConsumer",
    });
    for member in &fleet.members {
        member.client().create("/apis/storage.k8s.io/v1/storageclasses", &class).await;
    }
    stream(&[deployment("db", 1, "example.com/db:1"), claim(fleet, "data")])
}

fn claim(fleet: &Fleet, name: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "labels": {"app": "db"}},
        "spec": {
            "storageClassName": fleet.namespace,
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
        },
    })
}

fn of_database(name: &str, mut spec: Value) -> String {
    spec["workloadSelector"] = json!({"matchLabels": {"app": "db"}});
    stream(&[placement(name, spec)])
}

/// The uid of the claim on each member.
async fn claims(fleet: &Fleet) -> Vec<Value> {
    let claims = fleet.on_members(&fleet.path(CLAIMS, "data")).await;
    claims.into_iter().map(|it| it["metadata"]["uid"].clone()).collect()
}

async fn apply_target_c_again(fleet: &mut Fleet) {
    let target = json!({"apiVersion": "workload.kcp.io/v1alpha1", "kind": "SyncTarget", "metadata": {"name": "c", "labels": {"name": "c"}}});
    fleet.kubectl("apply -f -").input(&stream(&[target])).ok().await;
    // A calm syncer's next heartbeat is far off.
    fleet.set_hasty(2, true).await;
    fleet.until_targets_are_ready().await;
    fleet.set_hasty(2, false).await;
}

#[test]
fn a_target_that_is_applied_again_keeps_its_database_and_gives_up_what_has_moved() {
    scenario("same-target", async |fleet| {
        let web = stream(&[
            deployment("web", 1, "example.com/web:1"),
            placement("web", first_of(["c", "a"])),
        ]);
        fleet
            .apply(&(database(fleet).await + &of_database("db", first_of(["c", "a"])) + &web))
            .await;
        fleet.wait_ready("db").await;
        fleet.wait_ready("web").await;
        let (before, volumes) = (fleet.history.now().await, claims(fleet).await);

        fleet.kubectl("delete synctarget c").ok().await;
        fleet.until_held("db", "Pinned").await;
        fleet.until_pods("web", [1, 0, 1]).await;
        eventually("what runs on is listed", async || {
            same(
                &fleet.placement("web").await["status"]["decision"]["leaving"][0]["reason"],
                "TargetGone",
            )
        })
        .await;

        apply_target_c_again(fleet).await;
        fleet.wait_ready("db").await;
        fleet.until_pods("web", [1, 0, 0]).await;
        assert_eq!(fleet.history.pod_churn("same-target", before).await, [(1, 0), (0, 0), (0, 1)]);
        assert_eq!(
            (fleet.pods("db").await, claims(fleet).await),
            (vec![(0, 0), (0, 0), (1, 1)], volumes)
        );
    });
}

#[test]
fn a_database_that_is_renamed_while_its_target_is_deleted_waits_for_its_data_whoever_leads() {
    scenario("renamed-meanwhile", async |fleet| {
        let mut spec = first_of(["c", "a"]);
        spec["deleteData"] = true.into();
        fleet.apply(&(database(fleet).await + &of_database("db", spec))).await;
        fleet.wait_ready("db").await;
        let volumes = claims(fleet).await;
        eventually("the target lists the claim", async || {
            let target = fleet.kubectl("get synctarget c -o json").outcome().await.stdout;
            mentions(target, "renamed-meanwhile")
        })
        .await;
        fleet.kubectl("delete synctarget c").ok().await;
        fleet.until_held("db", "Pinned").await;
        fleet.controller.stop().await;
        fleet.kubectl("delete workloadplacement db --wait=false").ok().await;
        fleet.controller = fleet.start_controller("controller", PATIENT);
        fleet.kubectl("wait --for=delete workloadplacement/db --timeout=60s").ok().await;

        fleet.kubectl("apply -f -").input(&of_database("postgres", json!({}))).ok().await;
        fleet.until_held("postgres", "DataElsewhere").await;
        mentions(
            fleet.placement("postgres").await,
            "pinned to c, which holds its data and is gone",
        )
        .unwrap();
        assert_eq!(fleet.pods("db").await, [(0, 0), (0, 0), (1, 1)]);

        apply_target_c_again(fleet).await;
        fleet.wait_ready("postgres").await;
        fleet.until_pods("db", [0, 0, 1]).await;
        assert_eq!(claims(fleet).await, volumes);
    });
}

#[test]
fn a_placement_that_is_renamed_restarts_nothing_even_on_a_cordoned_cluster() {
    scenario("taken-over", async |fleet| {
        let mut spec = first_of(["c", "a"]);
        spec["deleteData"] = true.into();
        fleet.apply(&(database(fleet).await + &of_database("db", spec))).await;
        fleet.wait_ready("db").await;
        let (volumes, before) = (claims(fleet).await, fleet.history.now().await);
        fleet.berth("cordon c").ok().await;

        fleet.kubectl("apply -f -").input(&of_database("postgres", json!({}))).ok().await;
        fleet.kubectl("delete workloadplacement db").ok().await;
        fleet.wait_ready("postgres").await;
        assert_eq!(fleet.history.pod_churn("taken-over", before).await, [(0, 0); 3]);
        assert_eq!(claims(fleet).await, volumes);
        fleet.berth("uncordon c").ok().await;
        fleet.until_controller_has_seen("c").await;
    });
}

#[test]
fn delete_data_spares_a_claim_that_an_edit_drops_and_deletes_one_that_is_deleted() {
    scenario("dropped-claim", async |fleet| {
        let naming = |claims: &[&str]| {
            let named =
                claims.iter().map(|it| json!({"kind": "PersistentVolumeClaim", "name": it}));
            let mut placement = placement("db", only_on("c"));
            placement["spec"]["deleteData"] = true.into();
            placement["spec"]["workloads"].as_array_mut().unwrap().extend(named);
            stream(&[placement])
        };
        let files = database(fleet).await;
        fleet
            .apply(&(files.clone() + &stream(&[claim(fleet, "logs")]) + &naming(&["data", "logs"])))
            .await;
        fleet.wait_ready("db").await;
        let volumes = claims(fleet).await;

        fleet.kubectl("apply -f -").input(&naming(&["logs"])).ok().await;
        eventually("the claim has been let go, and deleteData holds again", async || {
            let placement = fleet.placement("db").await;
            let shares = fleet.shares().await;
            same(&placement["status"]["observedGeneration"], 2)?;
            same(&shares[0]["revision"], &placement["status"]["revision"])?;
            same(&shares[0]["deleteData"], true)
        })
        .await;
        fleet.berth("apply --prune --yes -f -").input(&(files + &naming(&[]))).ok().await;
        eventually("the claim that was deleted is gone", async || {
            same(&fleet.on_members(&fleet.path(CLAIMS, "logs")).await[2], &Value::Null)
        })
        .await;
        assert_eq!(claims(fleet).await, volumes);
    });
}

#[test]
fn delete_data_spares_the_claims_of_a_stateful_set_that_is_dropped_or_deleted() {
    scenario("dropped-set", async |fleet| {
        let sets = ["dropped", "deleted"].map(|name| {
            let mut set = deployment(name, 1, "example.com/db:1");
            set["kind"] = "StatefulSet".into();
            set["spec"]["volumeClaimTemplates"] = json!([claim(fleet, "data")]);
            set
        });
        let naming = |sets: &[&str]| {
            let mut placement = placement("db", only_on("c"));
            placement["spec"]["deleteData"] = true.into();
            let named = sets.iter().map(|it| json!({"kind": "StatefulSet", "name": it}));
            placement["spec"]["workloads"].as_array_mut().unwrap().extend(named);
            stream(&[placement])
        };
        let (files, member) = (database(fleet).await, fleet.members[2].client());
        let claims = async || {
            let all = member.items(&paths::within(CLAIMS, "dropped-set")).await.into_iter();
            all.filter(|it| it["metadata"]["deletionTimestamp"].is_null()).count()
        };
        fleet.apply(&(files.clone() + &stream(&sets) + &naming(&["dropped", "deleted"]))).await;
        eventually("each set has a claim", async || same(claims().await, 2)).await;

        let rest = files + &stream(&sets[..1]) + &naming(&[]);
        fleet.berth("apply --prune --yes -f -").input(&rest).ok().await;
        eventually("the sets are gone", async || {
            let sets = paths::within("/apis/apps/v1/statefulsets", "dropped-set");
            same(member.items(&sets).await.len(), 0)
        })
        .await;
        fleet.wait_ready("db").await;
        assert_eq!(claims().await, 2);
    });
}

#[test]
fn releasing_what_went_with_a_crd_deletes_no_data() {
    scenario("released", async |fleet| {
        let files = database(fleet).await + &of_database("db", json!({"deleteData": true}));
        fleet.berth("apply --wait -f -").input(&files).ok().await;
        let volumes = claims(fleet).await;
        let delete_crd = async |fleet: &mut Fleet, name: &str| {
            fleet.kubectl(&format!("delete crd {name}")).ok().await;
            fleet.controller.stop().await;
            fleet.berth("init").ok().await;
            fleet.controller = fleet.start_controller("controller", PATIENT);
        };

        delete_crd(fleet, "workloads.workload.kcp.io").await;
        let other = deployment("db", 1, "example.com/db:2");
        fleet.berth("apply -f -").input(&stream(&[other])).ok().await;
        eventually("only the claim is still missing", async || {
            mentions(fleet.placement("db").await, "again: PersistentVolumeClaim data.")
        })
        .await;
        let command = fleet.until_held("db", "ManifestsLost").await;
        fleet.release("ManifestsLost", &command).await;
        fleet.wait_ready("db").await;
        assert_eq!(claims(fleet).await, volumes);

        fleet.berth("apply --wait -f -").input(&files).ok().await;
        eventually("deleteData holds again", async || {
            same(&fleet.shares().await[0]["deleteData"], true)
        })
        .await;
        delete_crd(fleet, "workloadplacements.placement.kcp.io").await;
        let command = eventually("it is orphaned", async || {
            let status = fleet.berth("status db").outcome().await.stdout;
            let command = status.lines().find_map(|it| Some(&it[it.find("kubectl patch")?..]));
            command.map(str::to_owned).ok_or(status)
        })
        .await;
        fleet.release("Orphaned", &command).await;
        eventually("it is removed", async || same(fleet.shares().await.len(), 0)).await;
        assert_eq!(claims(fleet).await, volumes);
    });
}

#[test]
fn a_renamed_placement_follows_its_data_and_a_move_deletes_none() {
    scenario("renamed", async |fleet| {
        fleet.apply(&(database(fleet).await + &of_database("db", first_of(["c", "a"])))).await;
        fleet.wait_ready("db").await;
        let volumes = claims(fleet).await;
        fleet.kubectl("delete workloadplacement db").ok().await;

        fleet.apply(&of_database("postgres", json!({}))).await;
        fleet.wait_ready("postgres").await;
        assert_eq!(
            (fleet.pods("db").await, claims(fleet).await),
            (vec![(0, 0), (0, 0), (1, 1)], volumes.clone())
        );

        let moved = json!({"movement": "Free", "deleteData": true, "clusterSelector": {"matchLabels": {"name": "a"}}});
        fleet.apply(&of_database("postgres", moved)).await;
        fleet.until_pods("db", [1, 0, 0]).await;
        eventually("the move is over", async || same(fleet.shares().await.len(), 1)).await;
        assert_eq!(claims(fleet).await[2], volumes[2]);
    });
}

#[test]
fn a_placement_that_may_not_go_to_its_data_starts_empty_only_when_it_is_told_to() {
    scenario("data-elsewhere", async |fleet| {
        fleet.apply(&(database(fleet).await + &of_database("db", only_on("c")))).await;
        fleet.wait_ready("db").await;
        let volumes = claims(fleet).await;
        fleet.kubectl("delete workloadplacement db").ok().await;

        fleet.apply(&of_database("db", only_on("a"))).await;
        let command = fleet.until_held("db", "DataElsewhere").await;
        assert_eq!((fleet.pods("db").await, &claims(fleet).await), (vec![(0, 0); 3], &volumes));

        fleet.release("DataElsewhere", &command).await;
        fleet.until_pods("db", [1, 0, 0]).await;
        assert_eq!(claims(fleet).await[2], volumes[2]);
    });
}
