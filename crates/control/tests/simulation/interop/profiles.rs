//! Targets for ClusterProfiles.

use super::*;
use crate::objects::workload;

fn profile() -> Address {
    at(Resource::Profile, "fleet", "a")
}

fn healthy(status: &str) -> Value {
    json!({
        "metadata": {"labels": {"env": "prod"}},
        "status": {
            "properties": [{"name": "location", "value": "eu"}],
            "conditions": [{"type": "ControlPlaneHealthy", "status": status}],
        },
    })
}

fn with_profile() -> Script {
    let mut script = Script::new(&[]);
    script.hub.put(&profile(), healthy("True"));
    script.run(3);
    script
}

#[test]
fn a_target_follows_its_profile_and_keeps_its_owners_spec() {
    let mut script = with_profile();
    script.hub.put(&at(Resource::Profile, "unnamed", "b"), healthy("True"));
    script.edit(&target("a"), &json!({"spec": {"unschedulable": true}}));
    assert_eq!(script.says(&target("a"), "Ready"), "True ClusterProfile");

    let mut changed = healthy("False");
    changed["metadata"]["labels"] = json!({"env": null, "tier": "gold"});
    script.edit(&profile(), &changed);
    let found = script.hub.get(&target("a")).unwrap();
    let labels = json!({"location": "eu", "tier": "gold", "kubernetes.io/metadata.name": "a"});
    assert_eq!(found["metadata"]["labels"], labels);
    assert_eq!(
        [&found["status"]["phase"], &found["spec"]["unschedulable"]],
        [&json!("NotReady"), &json!(true)]
    );
    script.run(30);
    assert_eq!(script.hub.get(&target("a")).unwrap()["status"]["accepted"]["labels"], labels);
    script.assert_at_rest();

    script.delete(&target("a"));
    assert_eq!(script.hub.all(Resource::Target).count(), 1);
}

#[test]
fn a_target_goes_only_when_the_hub_says_that_its_profile_has() {
    let mut script = with_profile();
    let before = script.hub.get(&target("a")).cloned();
    script.delete(&profile());
    script.hub.put(&profile(), json!({"metadata": {}}));
    script.run(60);
    script.hub.put(&profile(), healthy("True"));

    script.unwatched = vec![Resource::Profile];
    script.restart();
    script.run(60);
    script.refused = vec![Resource::Profile];
    script.delete(&profile());
    script.run(60);
    assert_eq!(script.hub.get(&target("a")).cloned(), before);

    script.refused.clear();
    script.run(20);
    assert_eq!(script.hub.get(&target("a")), None);
}

#[test]
fn a_target_of_the_same_name_is_not_taken_over() {
    let mut script = with_profile();
    script.hub.put(&at(Resource::Profile, "other", "a"), healthy("False"));
    script.run(3);
    assert_eq!(script.says(&target("a"), "Ready"), "True ClusterProfile");

    // This is what `berth join` does.
    script.edit(&target("a"), &json!({"spec": {"noSyncer": null}}));
    assert_eq!(script.says(&target("a"), "Ready"), "Unknown NoHeartbeat");
    script.calls.clear();
    script.delete(&profile());
    script.run(60);
    assert_eq!(script.calls, []);
}

#[test]
fn only_a_placement_that_has_no_manifests_goes_there() {
    let mut script = with_profile();
    script.place(&web(), json!({"clusterSelector": {"matchLabels": {"location": "eu"}}}));
    assert_eq!(script.says(&web(), "Ready"), "True Ready");

    script.hub.put(&at(Resource::Workload, "shop", "app"), workload("app", "app:1", 0));
    let app = at(Resource::Placement, "shop", "app");
    script.place(&app, json!({"workloadSelector": {}}));
    let message = condition(script.hub.get(&app).unwrap(), "Scheduled")["message"].to_string();
    assert!(message.contains("NoSyncer"), "{message}");

    // Nor does one that gains manifests get them delivered where it is.
    script.delete(&app);
    script.edit(&web(), &json!({"spec": {"workloadSelector": {}}}));
    script.run(2 * OVERLAP);
    assert!(script.calls.iter().all(|it| it.resource != Resource::Allocation));
    assert_eq!(script.says(&web(), "Applied"), "False NoSyncer");
}
