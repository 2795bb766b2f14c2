//! The target's Pod Security level holds in namespaces that berth does not label.

use serde_json::{Value, json};

use super::rig::{TARGET, object, stateful_set, web, with_rig};
use crate::harness::{Rest, mentions, paths};

#[test]
fn the_targets_level_holds_in_a_shared_namespace() {
    with_rig("default", async |rig| {
        let namespace = rig.client().read("/api/v1/namespaces/default").await;
        let spec = json!({"restartPolicy": "Never", "containers": [
            {"name": "main", "image": "example.com/web:1", "securityContext": {"privileged": true}}]});
        let [mut pod, mut cron] =
            [("v1", "Pod"), ("batch/v1", "CronJob")].map(|(v, kind)| object(v, kind, "root"));
        cron["spec"] =
            json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": {"spec": spec}}}});
        pod["spec"] = spec;
        let mut role = object("rbac.authorization.k8s.io/v1", "Role", "starter");
        role["rules"] = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]}]);
        // Neither its account nor its claim is there for the check.
        let mut set = stateful_set("db");
        set["spec"]["replicas"] = 0.into();
        let template = &mut set["spec"]["template"]["spec"];
        template["serviceAccountName"] = "db".into();
        template["containers"][0]["volumeMounts"] = json!([{"name": "data", "mountPath": "/data"}]);

        rig.allocate("app", &[pod, set, cron, role], json!({})).await;
        let status = rig.until("app", "NotApplied", "Forbidden").await;
        let reasons: Vec<_> =
            status["objects"].as_array().unwrap().iter().map(|it| &it["reason"]).collect();
        let is_forbidden: Vec<_> = reasons.iter().map(|it| *it == "Forbidden").collect();
        assert_eq!(is_forbidden, [true, false, true, true], "{status}");
        assert_ne!(status["objects"][1]["state"], "Refused");
        mentions(&status["objects"][0]["message"], "violates PodSecurity").unwrap();
        assert_eq!(rig.read(paths::PODS, "root").await, Value::Null);

        rig.allocate("app", &[web(1)], json!({})).await;
        rig.until_ready("app").await;
        let pods = rig.pod_uids().await;
        rig.hub.client().merge(TARGET, &json!({"spec": {"podSecurity": "restricted"}})).await;
        mentions(rig.until("app", "NotApplied", "Forbidden").await, "restricted").unwrap();
        rig.hub.client().merge(TARGET, &json!({"spec": {"podSecurity": null}})).await;
        rig.until_ready("app").await;
        assert_eq!(rig.pod_uids().await, pods);
        assert_eq!(rig.client().read("/api/v1/namespaces/default").await, namespace);
    });
}
