//! An application's life: applied, scaled, edited, tampered with and deleted.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::harness::documents::{only_on, placement, stream};
use crate::harness::{Fleet, Rest, condition, eventually, mentions, paths, same, scenario};

pub(super) const SHOP: &str = include_str!("shop.yaml");
pub(super) const PASSWORD: &str = "correct-horse-battery";

#[test]
fn is_divided_scaled_edited_and_deleted() {
    scenario("life", async |fleet| {
        let earlier = fleet.hub.audit().unwrap().len();
        fleet.apply(SHOP).await;
        fleet.wait_ready("shop").await;
        // Ready means that it runs already.
        assert_eq!(fleet.pods("web").await, [(2, 2); 3]);
        assert_eq!(fleet.pods("cache").await, [(1, 1); 3]);
        let status = fleet.placement("shop").await["status"].take();
        assert_eq!([&status["clusters"], &status["replicas"], &status["readyReplicas"]], [3, 6, 6]);
        let tree = fleet.berth("status shop").ok().await;
        for object in ["Deployment", "StatefulSet", "other objects"] {
            mentions(&tree, object).unwrap();
        }

        // The three targets share one content, and a change of replicas stores none.
        let content = fleet.client().items(paths::CONTENT).await;
        assert_eq!(content.len(), 1);
        fleet.kubectl("scale workloadplacement/shop --replicas=9").ok().await;
        fleet.wait_ready("shop").await;
        assert!(fleet.client().items(paths::CONTENT).await == content, "content was stored");
        assert_eq!(fleet.pods("web").await, [(3, 3); 3]);
        assert_eq!(fleet.history.pod_churn("life", fleet.began).await, [(4, 0); 3]);

        let edited = SHOP.replace("web:1", "web:2").replace("hello", "hi").replace(PASSWORD, "new");
        fleet.berth("apply --wait -f -").input(&edited).ok().await;
        for (collection, name, pointer, wanted) in [
            (paths::DEPLOYMENTS, "web", IMAGE, "example.com/web:2"),
            (paths::CONFIG_MAPS, "settings", "/data/GREETING", "hi"),
            (paths::SECRETS, "database", "/data/PASSWORD", &BASE64_STANDARD.encode("new")),
        ] {
            assert_eq!(field(fleet, collection, name, pointer).await, [wanted; 3]);
        }
        fleet.until_pods("web", [3; 3]).await;

        fleet.berth("delete -f -").input(&edited).ok().await;
        eventually("the placement is gone", async || {
            same(fleet.placement("shop").await, Value::Null)
        })
        .await;
        // The finalizer kept it until then.
        for path in [fleet.path(paths::DEPLOYMENTS, "web"), fleet.path(paths::SECRETS, "database")]
        {
            assert_eq!(fleet.on_members(&path).await, [const { Value::Null }; 3]);
        }
        assert_eq!(fleet.pods("web").await, [(0, 0); 3]);
        assert_eq!(fleet.kubectl("get workloads,secrets -o name").ok().await, "");

        // The roles that berth gave itself were enough for all of that.
        let mut requests = fleet.hub.audit().unwrap().split_off(earlier);
        assert!(requests.iter().any(|request| request.user.ends_with(":berth-controller")));
        requests.retain(|request| request.code == 403);
        assert_eq!(requests, []);
    });
}

#[test]
fn drift_is_undone() {
    scenario("drift", async |fleet| {
        fleet.apply(SHOP).await;
        fleet.wait_ready("shop").await;
        for (member, line) in fleet.members.iter().zip([
            "scale deployment/web --replicas=1",
            "set image deployment/web web=example.com/other:1",
            "delete configmap/settings secret/database --wait=false",
        ]) {
            fleet.lab.kubectl(member.kubeconfig(), &format!("-n drift {line}")).ok().await;
        }
        eventually("all is as it was", async || {
            same(field(fleet, paths::DEPLOYMENTS, "web", "/spec/replicas").await, [2; 3])?;
            same(field(fleet, paths::DEPLOYMENTS, "web", IMAGE).await, ["example.com/web:1"; 3])?;
            same(
                field(fleet, paths::CONFIG_MAPS, "settings", "/data/GREETING").await,
                ["hello"; 3],
            )?;
            let password = BASE64_STANDARD.encode(PASSWORD);
            same(field(fleet, paths::SECRETS, "database", "/data/PASSWORD").await, [&*password; 3])
        })
        .await;
        fleet.until_pods("web", [2; 3]).await;
    });
}

#[test]
fn a_finished_job_frees_its_share_and_does_not_run_again() {
    scenario("batch", async |fleet| {
        let container = json!({"name": "main", "image": "report:1"});
        let job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": "report"},
            "spec": {
                "ttlSecondsAfterFinished": 0,
                "template": {"spec": {"restartPolicy": "Never", "containers": [container]}},
            },
        });
        let mut spec = only_on("a");
        spec["workloads"] = json!([{"kind": "Job", "name": "report"}]);
        fleet.apply(&stream(&[job, placement("report", spec)])).await;
        eventually("it is Completed, and holds nothing", async || {
            let placement = fleet.placement("report").await;
            same(&placement["status"]["phase"], "Completed")?;
            same(&condition(&placement, "Ready")["status"], "True")?;
            same(fleet.shares().await.len(), 0)
        })
        .await;
        let churn = fleet.history.pod_churn("batch", fleet.began).await;
        assert_eq!(churn.iter().map(|(created, _)| *created).collect::<Vec<_>>(), [1, 0, 0]);
    });
}

pub(super) const IMAGE: &str = "/spec/template/spec/containers/0/image";

/// One field of one object, on each member.
pub(super) async fn field(
    fleet: &Fleet,
    collection: &str,
    name: &str,
    pointer: &str,
) -> Vec<Value> {
    let objects = fleet.on_members(&fleet.path(collection, name)).await;
    objects.iter().map(|object| object.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn one_that_is_larger_than_an_object_may_be_arrives_in_parts() {
    scenario("large", async |fleet| {
        let map = |name: &str| {
            let data = json!({"text": name.repeat(700_000)});
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
        };
        let mut spec = only_on("a");
        spec["workloadSelector"] = json!({});
        let large = placement("large", spec);
        let until = async |parts: usize, maps: [bool; 3]| {
            eventually("the parts and their ConfigMaps are there", async || {
                for (name, is_wanted) in ["x", "y", "z"].into_iter().zip(maps) {
                    let path = fleet.path(paths::CONFIG_MAPS, name);
                    same(fleet.members[0].client().read(&path).await.is_object(), is_wanted)?;
                }
                same(fleet.shares().await.len(), 1)?;
                same(fleet.client().items(paths::CONTENT).await.len(), parts)
            })
            .await;
        };
        let files = json!({"apiVersion": "v1", "kind": "List", "items": [map("x"), map("y"), map("z"), large]});
        fleet.apply(&files.to_string()).await;
        fleet.wait_ready("large").await;
        until(3, [true; 3]).await;

        fleet.kubectl("delete workload configmap-y").ok().await;
        until(2, [true, false, true]).await;
    });
}
