//! Manifests arrive, stay as they are written, and are reported on.

use berth_manifests::Content;
use berth_placement_api::ManifestRef;
use serde_json::{Value, json};

use super::rig::{TARGET, config, definition, object, web, with_rig, writes};
use crate::harness::{Rest, documents, eventually, mentions, paths, same};

#[test]
fn drift_is_undone_and_nothing_else_is_written_even_after_a_restart() {
    with_rig("drift", async |rig| {
        rig.allocate("app", &[web(2), config("settings", "1")], json!({})).await;
        let status = rig.until_ready("app").await;
        assert_eq!((&status["replicas"], &status["readyReplicas"]), (&json!(2), &json!(2)));

        let (deployment, settings) =
            (rig.path(paths::DEPLOYMENTS, "web"), rig.path(paths::CONFIG_MAPS, "settings"));
        rig.client().merge(&format!("{deployment}/scale"), &json!({"spec": {"replicas": 3}})).await;
        rig.until_field(&deployment, "/spec/replicas", json!(2)).await;
        for edit in
            [json!({"data": {"key": "2"}}), json!({"metadata": {"labels": null}, "data": null})]
        {
            rig.client().merge(&settings, &edit).await;
            rig.until_field(&settings, "/data/key", json!("1")).await;
        }
        rig.client().remove(&settings).await;
        rig.until_field(&settings, "/data/key", json!("1")).await;

        // The syncer confirms the delivery with its next inventory, which it puts off for three seconds.
        let before = eventually("the syncer is at rest", async || {
            let before = writes(rig.member.server());
            tokio::time::sleep(std::time::Duration::from_secs(5)).await;
            same(writes(rig.member.server()).len(), before.len()).map(|()| before)
        })
        .await;
        rig.client()
            .merge(&settings, &json!({"metadata": {"annotations": {"note": "mine"}}}))
            .await;
        rig.stop_syncer().await;
        rig.start_syncer();
        rig.let_beat(4).await;
        assert_eq!(writes(rig.member.server())[before.len()..], [""; 0]);
    });
}

#[test]
fn large_content_is_applied_once_all_of_it_is_there_and_a_copy_that_the_hub_has_lost_stays() {
    with_rig("parts", async |rig| {
        let mut secret = object("v1", "Secret", "db");
        secret["metadata"]["annotations"] = json!({"berth.dev/secret-token": "t"});
        let secrets =
            [("db".to_owned(), [("password".to_owned(), "aHVudGVyMg==".to_owned())].into())];
        let manifests = vec![web(1), config("first", &"x".repeat(900_000)), secret];
        let content = Content { manifests, secrets: secrets.into(), ..Content::default() };
        let (share, parts) = rig.pack("big", content, &json!({}));
        rig.store(&parts[0]).await;
        rig.list(&share).await;
        rig.until("big", "NotApplied", "ContentMissing").await;
        assert!(rig.read(paths::DEPLOYMENTS, "web").await.is_null());
        rig.store(&parts[1]).await;
        rig.until_ready("big").await;

        let missing = vec![ManifestRef::new("", "Secret", "db")];
        let content = Content { manifests: vec![web(1)], missing, ..Content::default() };
        let (share, parts) = rig.pack("big", content, &json!({}));
        rig.store(&parts[0]).await;
        rig.list(&share).await;
        rig.until_gone(&rig.path(paths::CONFIG_MAPS, "first")).await;
        rig.until_ready("big").await;
        let delivered = rig.read(paths::SECRETS, "db").await;
        assert_eq!(delivered["data"], json!({"password": "aHVudGVyMg=="}));
        assert!(!delivered.to_string().contains("berth.dev/secret"));
    });
}

#[test]
fn an_autoscaler_takes_over_the_running_count() {
    with_rig("autoscaled", async |rig| {
        rig.allocate("app", &[web(3)], json!({})).await;
        rig.until_ready("app").await;
        let mut uncounted = web(3);
        uncounted["spec"].as_object_mut().unwrap().remove("replicas");
        let mut autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web");
        autoscaler["spec"] = json!({"maxReplicas": 4,
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}});
        rig.allocate("app", &[uncounted, autoscaler], json!({"replicas": 4})).await;
        assert_eq!(rig.until_ready("app").await["readyReplicas"], 3);

        let scale = format!("{}/scale", rig.path(paths::DEPLOYMENTS, "web"));
        rig.client().merge(&scale, &json!({"spec": {"replicas": 4}})).await;
        eventually("four are ready", async || same(&rig.report("app").await["readyReplicas"], 4))
            .await;
    });
}

#[test]
fn an_autoscaled_workload_starts_at_the_count_that_it_is_given() {
    with_rig("initial", async |rig| {
        let mut uncounted = web(1);
        uncounted["spec"].as_object_mut().unwrap().remove("replicas");
        let mut autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web");
        autoscaler["spec"] = json!({"maxReplicas": 3,
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}});
        let id = json!({"group": "apps", "kind": "Deployment", "name": "web"});
        let more = json!({"replicas": 3, "initialReplicas": [{"object": id, "replicas": 5}]});
        rig.allocate("app", &[uncounted.clone(), autoscaler.clone()], more.clone()).await;
        assert_eq!(rig.until_ready("app").await["objects"][0]["replicas"], 3);
        assert_eq!(rig.read(paths::DEPLOYMENTS, "web").await["metadata"]["generation"], 1);

        let scale = format!("{}/scale", rig.path(paths::DEPLOYMENTS, "web"));
        rig.client().merge(&scale, &json!({"spec": {"replicas": 2}})).await;
        uncounted["metadata"]["labels"]["edited"] = "yes".into();
        rig.allocate("app", &[uncounted, autoscaler], more).await;
        assert_eq!(rig.until_ready("app").await["objects"][0]["replicas"], 2);
    });
}

#[test]
fn a_workload_can_leave_rolling_updates_and_return_to_them() {
    with_rig("strategy", async |rig| {
        let mut recreated = web(1);
        recreated["spec"]["strategy"] = json!({"type": "Recreate"});
        for (manifest, type_) in
            [(web(1), "RollingUpdate"), (recreated, "Recreate"), (web(1), "RollingUpdate")]
        {
            rig.allocate("app", &[manifest], json!({})).await;
            rig.until_field(
                &rig.path(paths::DEPLOYMENTS, "web"),
                "/spec/strategy/type",
                json!(type_),
            )
            .await;
            rig.until_ready("app").await;
        }
    });
}

#[test]
fn the_rules_of_an_aggregated_role_are_left_to_the_member() {
    with_rig("aggregated", async |rig| {
        let mut role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "sum");
        role["aggregationRule"] =
            json!({"clusterRoleSelectors": [{"matchLabels": {"part": "of-sum"}}]});
        role["rules"] = json!([]);
        rig.allocate("app", &[role], json!({"clusterScoped": true})).await;
        rig.until_ready("app").await;
        let before = writes(rig.member.server()).len();
        let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
        let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/sum";
        rig.client().merge(path, &json!({"rules": rules})).await;
        rig.let_beat(4).await;
        assert!(writes(rig.member.server())[before..].iter().all(|it| it != "clusterroles sum"));
    });
}

#[test]
fn a_refused_manifest_stops_no_other_and_removes_nothing() {
    with_rig("refused", async |rig| {
        let frozen = |value| {
            let mut frozen = config("frozen", value);
            frozen["immutable"] = true.into();
            frozen
        };
        rig.allocate("app", &[web(1), frozen("1")], json!({})).await;
        rig.until_ready("app").await;

        let mut renamed = documents::deployment("web-2", 1, "example.com/web:1");
        renamed["spec"]["template"]["spec"]["restartPolicy"] = "Never".into();
        let others = [
            frozen("2"),
            object("example.com/v1", "Gadget", "g"),
            object("rbac.authorization.k8s.io/v1", "ClusterRole", "r"),
        ];
        rig.allocate("app", &[&[renamed], &others[..]].concat(), json!({})).await;
        rig.until_field(&rig.path(paths::CONFIG_MAPS, "frozen"), "/data/key", json!("2")).await;
        let status = rig.until("app", "NotApplied", "Forbidden").await;
        let reasons: Vec<_> =
            status["objects"].as_array().unwrap().iter().map(|it| &it["reason"]).collect();
        assert_eq!(json!(reasons), json!(["Invalid", "NotServed", "Forbidden"]));
        mentions(&status["objects"][0]["message"], "spec.template.spec.restartPolicy").unwrap();
        assert_eq!(rig.pods().await.len(), 1);

        rig.allocate("app", &[documents::deployment("web-2", 1, "example.com/web:1")], json!({}))
            .await;
        rig.until_ready("app").await;
        assert!(rig.read(paths::DEPLOYMENTS, "web").await.is_null());
    });
}

#[test]
fn the_member_says_why_pods_do_not_run() {
    with_rig("failing", async |rig| {
        let with = |name, pointer, value: Value| {
            let mut workload = documents::deployment(name, 2, "example.com/web:1");
            *workload["spec"]["template"]["spec"].pointer_mut(pointer).unwrap() = value;
            workload
        };
        let mut set = documents::deployment("set", 1, "example.com/web:1");
        set["kind"] = "StatefulSet".into();
        set["spec"]["template"]["spec"]["hostNetwork"] = true.into();
        rig.allocate(
            "image",
            &[with("image", "/containers/0/image", json!("example.com/web:missing"))],
            json!({}),
        )
        .await;
        rig.allocate(
            "huge",
            &[with("huge", "/containers/0/resources/requests/cpu", json!("5"))],
            json!({}),
        )
        .await;
        rig.allocate("set", &[set], json!({})).await;

        mentions(rig.until("image", "NotReady", "ImagePullBackOff").await, "web:missing").unwrap();
        let status = rig.until("huge", "NotReady", "Unschedulable").await;
        mentions(&status, "Insufficient cpu").unwrap();
        eventually("both are unschedulable", async || {
            same(&rig.report("huge").await["unschedulableReplicas"], 2)
        })
        .await;
        mentions(rig.until("set", "NotReady", "FailedCreate").await, "violates PodSecurity")
            .unwrap();
    });
}

#[test]
fn a_definition_comes_before_its_objects_and_goes_only_with_delete_data() {
    with_rig("custom", async |rig| {
        let manifests = [object("example.com/v1", "Widget", "w"), definition("Widget")];
        rig.allocate("app", &manifests, json!({"clusterScoped": true})).await;
        rig.until_applied("app").await;
        let widget = rig.path("/apis/example.com/v1/widgets", "w");
        let stalled = json!({"type": "Stalled", "status": "True", "reason": "NoLicense"});
        rig.client().merge(&widget, &json!({"status": {"conditions": [stalled]}})).await;
        rig.until("app", "NotReady", "NoLicense").await;
        let apis = async || rig.hub.client().read(TARGET).await["status"]["apis"].take();
        eventually("the kind is reported", async || mentions(apis().await, "widgets")).await;

        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";
        rig.allocate("app", &[], json!({"clusterScoped": true})).await;
        rig.until_gone(&widget).await;
        rig.until_ready("app").await;
        assert!(!rig.client().read(path).await.is_null());
        rig.allocate("app", &manifests[1..], json!({"clusterScoped": true, "deleteData": true}))
            .await;
        rig.until_ready("app").await;
        rig.withdraw("app").await;
        assert!(rig.client().read(path).await.is_null());
    });
}

#[test]
fn content_that_is_too_deep_to_read_stops_no_other() {
    with_rig("deep", async |rig| {
        let mut deep = config("deep", "1");
        deep["data"] = (0..150).fold(json!({}), |inner, _| json!({"a": inner}));
        rig.allocate("deep", &[deep], json!({})).await;
        rig.allocate("other", &[config("other", "1")], json!({})).await;
        rig.until_ready("other").await;
        rig.until("deep", "NotApplied", "ContentMissing").await;
    });
}

#[test]
fn growth_beyond_what_the_cluster_offers_is_refused_until_it_fits() {
    with_rig("gate", async |rig| {
        let cpu = |amount: u32| json!({"resources": {"cpu": amount}});
        rig.allocate("first", &[config("first", "1")], cpu(5)).await;
        rig.allocate("app", &[web(1)], cpu(1)).await;
        rig.until_ready("first").await;
        rig.until_ready("app").await;
        rig.allocate("app", &[web(2)], cpu(4)).await;
        let report = rig.until("app", "InsufficientCapacity", "InsufficientCapacity").await;
        assert_eq!((&report["accepted"]["replicas"], rig.pods().await.len()), (&json!(1), 1));
        rig.withdraw("first").await;
        assert_eq!(rig.until_ready("app").await["readyReplicas"], 2);
    });
}

#[test]
fn a_burst_of_shares_costs_little_more_than_one_write_each() {
    with_rig("burst", async |rig| {
        rig.allocate("first", &[config("first", "1")], json!({})).await;
        rig.until_ready("first").await;
        rig.stop_syncer().await;
        let names: Vec<_> = (0..48).map(|it| format!("app-{it}")).collect();
        for name in &names {
            rig.allocate(name, &[config(name, "1")], json!({})).await;
        }
        let before = [&rig.hub, rig.member.server()].map(|it| writes(it).len());
        rig.start_syncer();
        for name in &names {
            rig.until_ready(name).await;
        }
        let [on_hub, on_member] =
            [writes(&rig.hub).len() - before[0], writes(rig.member.server()).len() - before[1]];
        println!("{on_hub} writes on the hub, and {on_member} on the member");
        assert!(on_hub < names.len() && on_member < 2 * names.len());
    });
}
