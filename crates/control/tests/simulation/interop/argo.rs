//! The copy for Argo CD, and what all copies have in common.

use super::*;

fn copy() -> Address {
    at(Resource::PublishedDecision, "shop", "web")
}

fn on(name: &str) -> Value {
    json!({"clusterSelector": {"matchLabels": {"name": name}}, "publish": [{"format": "ArgoCD"}]})
}

fn published_on_a() -> Script {
    let mut script = Script::new(&["a", "b"]);
    script.place(&web(), on("a"));
    script
}

/// The clusters of every version that the copy has had, and `gone` for its deletion.
fn versions(script: &Script) -> Vec<String> {
    let names = |object: &Value| {
        let all = object["status"]["decisions"].as_array().unwrap().iter();
        all.map(|it| it["clusterName"].as_str().unwrap()).collect::<String>()
    };
    let changes = script.history.iter().filter(|it| it.address == copy());
    changes.map(|it| it.after.as_deref().map_or("gone".into(), names)).collect()
}

#[test]
fn a_copy_is_born_with_its_list_of_strings_and_then_left_alone() {
    let mut script = Script::new(&["b", "a"]);
    let spec =
        json!({"replicas": 4, "division": {"mode": "Even"}, "publish": [{"format": "ArgoCD"}]});
    script.place(&web(), spec);
    let entry = |name| json!({"clusterName": name, "workspace": "root", "replicas": "2", "leaving": "false"});
    assert_eq!(
        script.hub.get(&copy()).unwrap()["status"],
        json!({"decisions": [entry("a"), entry("b")]})
    );
    assert_eq!(versions(&script), ["ab"]);
    assert_eq!(script.says(&web(), "Published"), "True Published");
    assert_eq!(
        script.calls.iter().filter(|it| **it == web()).count(),
        2,
        "one write of its finalizer, and one of its status"
    );
    script.assert_at_rest();
}

#[test]
fn a_placement_that_does_not_publish_has_no_copy_and_no_condition() {
    let mut script = Script::new(&["a"]);
    script.place(&web(), json!({}));
    assert_eq!(script.says(&web(), "Published"), "none none");
    assert!(script.calls.iter().all(|it| it.resource < Resource::PublishedDecision));
}

#[test]
fn there_is_no_copy_before_the_first_decision() {
    let mut script = Script::new(&["a"]);
    script.place(&web(), on("nowhere"));
    assert_eq!(script.says(&web(), "Published"), "False NotDecided");
    script.place(&web(), on("a"));
    assert_eq!(versions(&script), ["a"]);
}

#[test]
fn a_new_cluster_is_listed_before_the_old_is_dropped() {
    let mut script = published_on_a();
    script.place(&web(), on("b"));
    script.restart();
    script.run(OVERLAP - 10);
    assert_eq!(script.hub.get(&copy()).unwrap()["status"]["decisions"][0]["leaving"], "true");
    script.run(10);
    assert_eq!(versions(&script), ["a", "ab", "b"]);
}

#[test]
fn the_last_list_outlives_mistakes_and_faults() {
    let mut script = published_on_a();
    for (patch, phase) in [
        (json!({"clusterSelector": {"matchLabels": {"name": "typo"}}}), "Degraded"),
        (json!({"constraints": {"minClusters": 3, "maxClusters": 2}}), "Invalid"),
        (json!({"publish": "unreadable"}), "Invalid"),
    ] {
        script.edit(&web(), &json!({"spec": patch}));
        script.run(2 * OVERLAP);
        assert_eq!(script.hub.get(&web()).unwrap()["status"]["phase"], phase);
        script.restart();
    }
    let decision = script.hub.all(Resource::Decision).next().unwrap().0.clone();
    script.delete(&decision);
    script.place(&web(), on("a"));

    // A leader whose cache lacks the placement asks the hub, and does nothing without an answer.
    script.unwatched = vec![Resource::Placement];
    script.restart();
    script.refused = vec![Resource::Placement];
    script.restart();
    assert_eq!(versions(&script), ["a"]);
}

#[test]
fn a_namesake_that_has_no_decision_does_not_empty_the_list() {
    let mut script = published_on_a();
    script.hub.set(&web(), None);
    script.hub.put(&web(), object("WorkloadPlacement", on("nowhere")));
    script.restart();
    script.run(2 * OVERLAP);
    assert_eq!(versions(&script), ["a", "a"], "the second has the new placement's uid");
}

#[test]
fn an_edit_or_a_deletion_is_repaired_and_foreign_labels_stay() {
    let mut script = published_on_a();
    let metadata = json!({"annotations": null, "labels": {"team": "x"}});
    script.edit(&copy(), &json!({"metadata": metadata, "status": {"decisions": []}}));
    assert_eq!(script.hub.get(&copy()).unwrap()["metadata"]["labels"]["team"], "x");
    script.assert_at_rest();
    script.delete(&copy());
    assert_eq!(versions(&script), ["a", "", "a", "gone", "a"]);
}

#[test]
fn a_copy_goes_with_its_entry_or_its_placement_even_between_two_leaders() {
    let removals: [fn(&mut Hub); 2] = [
        |hub| hub.delete(&web()),
        |hub| drop(hub.merge(&web(), &json!({"spec": {"publish": null}}))),
    ];
    for (remove, restarts) in removals.iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut script = published_on_a();
        remove(&mut script.hub);
        if restarts {
            script.restart();
        }
        script.run(3);
        assert_eq!(versions(&script), ["a", "gone"]);
        script.assert_at_rest();
    }
}

#[test]
fn a_cache_that_is_not_current_removes_no_copy() {
    let mut script = published_on_a();
    script.see_tenants(false);
    script.edit(&web(), &json!({"spec": {"publish": null}}));
    assert_eq!(versions(&script), ["a"]);
    script.see_tenants(true);
    script.run(3);
    assert_eq!(versions(&script), ["a", "gone"]);
}

#[test]
fn another_namespace_must_be_allowed_and_tenants_stay_apart_in_it() {
    let mut script = Script::new(&["a"]);
    let entry = |namespace| json!({"format": "ArgoCD", "namespace": namespace});
    let long = "x".repeat(253);
    for (namespace, name) in [("shop", "web"), ("blog", "web"), ("blog", &*long)] {
        let spec = json!({"publish": [entry("kube-system"), entry("argocd")]});
        script.place(&at(Resource::Placement, namespace, name), spec);
    }
    let copies: Vec<_> = script.hub.all(Resource::PublishedDecision).map(|(it, _)| it).collect();
    assert!(copies.iter().all(|it| &*it.namespace == "argocd" && it.name.len() <= 253));
    assert_eq!([&*copies[1].name, &*copies[2].name], ["blog.web", "shop.web"]);
    assert_eq!(script.says(&web(), "Published"), "False NamespaceNotAllowed");
    assert_eq!(script.says(&web(), "Ready"), "False NamespaceNotAllowed");
    script.assert_at_rest();
}

#[test]
fn an_object_of_somebody_else_is_never_written() {
    let mut script = Script::new(&["a"]);
    let (taken, rival) = (
        at(Resource::PublishedDecision, "argocd", "shop.web"),
        at(Resource::Placement, "argocd", "shop.web"),
    );
    script.place(&rival, json!({"publish": [{"format": "ArgoCD"}]}));
    let foreign = script.hub.put(&copy(), json!({"metadata": {}, "status": {"decisions": []}}));
    let theirs = script.hub.get(&taken).unwrap().clone();
    script.place(
        &web(),
        json!({"publish": [{"format": "ArgoCD"}, {"format": "ArgoCD", "namespace": "argocd"}]}),
    );
    assert_eq!(script.says(&web(), "Published"), "False NameTaken");
    assert_eq!([script.hub.get(&copy()), script.hub.get(&taken)], [Some(&foreign), Some(&theirs)]);

    script.delete(&rival);
    script.delete(&copy());
    script.run(5);
    assert_eq!(script.says(&web(), "Published"), "True Published");
}

#[test]
fn a_refusal_shows_until_a_write_gets_through_and_holds_up_no_other_copy() {
    let mut script = Script::new(&["a"]);
    script.refused = vec![Resource::SigDecision];
    script.place(&web(), json!({"publish": [{"format": "SIGMulticluster"}, {"format": "ArgoCD"}]}));
    assert_eq!(script.says(&web(), "Published"), "False CopyRefused");
    assert_eq!(versions(&script), ["a"]);
    script.calls.clear();
    script.run(60);
    assert!(script.calls.len() < 10 && !script.calls.contains(&web()), "{:?}", script.calls);
    script.refused.clear();
    script.run(12);
    assert_eq!(script.says(&web(), "Ready"), "Unknown NotReported");
}

#[test]
fn a_phase_that_a_user_writes_sticks_and_failover_waits_from_then() {
    let phase = |phase| json!({"status": {"phase": phase}});
    for restarts in [false, true] {
        let mut script = Script::new(&["a"]);
        script.place(&web(), json!({"publish": [{"format": "ArgoCD"}]}));
        script.hub.put(&target("b"), object("SyncTarget", json!({"noSyncer": true})));
        script.run(600);
        script.hub.merge(&target("a"), &phase("NotReady")).unwrap();
        if restarts {
            script.restart();
        }
        script.run(50);
        assert_eq!(script.says(&target("a"), "Ready"), "False NoSyncer");
        assert_eq!(versions(&script), ["a"]);
        script.run(20 + 2 * OVERLAP);
        assert_eq!(versions(&script).last().unwrap(), "b");
        script.assert_at_rest();
        assert_eq!(script.hub.get(&target("a")).unwrap()["status"]["phase"], "NotReady");

        script.edit(&target("a"), &phase("Ready"));
        assert_eq!(script.says(&target("a"), "Ready"), "True NoSyncer");
    }
}

#[test]
fn a_copy_that_is_no_longer_allowed_is_said_to_remain() {
    let mut script = Script::new(&["a"]);
    let message = |script: &Script| {
        condition(script.hub.get(&web()).unwrap(), "Published")["message"].to_string()
    };
    script.place(&web(), json!({"publish": [{"format": "ArgoCD", "namespace": "old"}]}));
    assert!(message(&script).contains("in old cannot be made"), "{}", message(&script));
    assert_eq!(script.controller.figures().troubles.not_ready["NotPublished"], 1);

    let left = json!({"metadata": {"annotations": {"berth.dev/placement": "shop/web"}}});
    script.hub.put(&at(Resource::PublishedDecision, "old", "shop.web"), left);
    script.restart();
    assert!(message(&script).contains("in old remains"), "{}", message(&script));
    script.assert_at_rest();
}
