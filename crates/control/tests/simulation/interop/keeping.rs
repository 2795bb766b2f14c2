//! A copy that would become empty, or go, without an order.

use berth_decision::Access;

use super::*;

fn copies() -> [Address; 2] {
    [at(Resource::PublishedDecision, "shop", "web"), at(Resource::SigDecision, "shop", "web-0")]
}

fn published(mut spec: Value) -> Script {
    let mut script = Script::new(&["a"]);
    spec["publish"] = json!([{"format": "ArgoCD"}, {"format": "SIGMulticluster"}]);
    script.place(&web(), spec);
    script
}

/// The lists that both copies have had, which must be the same, and `gone` for their deletion.
fn lists(script: &Script) -> Vec<String> {
    let names = |copy: &Value| {
        let all = copy["decisions"].as_array().or(copy["status"]["decisions"].as_array()).unwrap();
        let name = |it: &Value| {
            it.get("clusterProfileRef").map_or(it["clusterName"].clone(), |it| it["name"].clone())
        };
        all.iter().map(|it| name(it).as_str().unwrap().to_owned()).collect::<String>()
    };
    let [argo, sig] = copies().map(|copy| {
        let changes = script.history.iter().filter(|it| it.address == copy);
        let mut all: Vec<_> =
            changes.map(|it| it.after.as_deref().map_or("gone".into(), names)).collect();
        all.dedup();
        all
    });
    assert_eq!(argo, sig);
    argo
}

fn add_target(script: &mut Script, name: &str) {
    script.hub.put(&target(name), object("SyncTarget", json!({"noSyncer": true})));
    script.run(3);
}

#[test]
fn a_copy_keeps_its_deleted_last_target_until_there_is_a_replacement() {
    for spec in [json!({}), json!({"division": {"mode": "Everywhere"}})] {
        let mut script = published(spec);
        script.delete(&target("a"));
        assert_eq!(script.says(&web(), "Held"), "True NoReplacement");
        assert_eq!(script.says(&web(), "Published"), "False NoReplacement");
        assert_eq!(script.controller.figures().held["NoReplacement"], 1);
        script.assert_at_rest();
        add_target(&mut script, "b");
        assert_eq!(lists(&script), ["a", "b"]);
        assert_eq!(script.says(&web(), "Held"), "none none");
    }
}

#[test]
fn a_selector_that_matches_nothing_empties_no_copy_and_makes_no_empty_one() {
    let typo = json!({"matchLabels": {"name": "typo"}});
    for mode in ["Everywhere", "Even", "Duplicate"] {
        let mut script = published(json!({"replicas": 2, "division": {"mode": mode}}));
        script.edit(&web(), &json!({"spec": {"replicas": 0, "clusterSelector": typo}}));
        script.run(2 * OVERLAP);
        script.restart();
        assert_eq!(lists(&script), ["a"], "{mode}");
        let kept = &script.hub.get(&copies()[0]).unwrap()["status"]["decisions"][0];
        assert_eq!(kept["replicas"], "0", "{mode}");
    }
    let script = published(json!({"division": {"mode": "Everywhere"}, "clusterSelector": typo}));
    assert_eq!(lists(&script), [""; 0]);
}

#[test]
fn a_preempted_placement_keeps_its_copy() {
    let needs = json!({"resourceRequirements": {"requests": {"cpu": 1}}});
    let mut script = published(needs.clone());
    script
        .edit(&target("a"), &json!({"spec": {"cells": [{"name": "all", "capacity": {"cpu": 1}}]}}));
    let class = object("PlacementPriorityClass", json!({"value": 9}));
    script.hub.put(&at(Resource::PriorityClass, "", "high"), class);
    let mut urgent = needs;
    urgent["priorityClassName"] = "high".into();
    script.place(&at(Resource::Placement, "shop", "urgent"), urgent);
    script.run(2 * OVERLAP);
    assert_eq!(script.says(&web(), "Held"), "True NoReplacement");
    assert_eq!(lists(&script), ["a"]);
}

#[test]
fn an_acknowledgement_empties_the_copies_once() {
    let mut script = published(json!({}));
    script.delete(&target("a"));
    let held = condition(script.hub.get(&web()).unwrap(), "Held");
    assert!(held["message"].as_str().unwrap().ends_with("berth acknowledge --placement shop/web"));
    let annotations = json!({"berth.dev/acknowledged": "NoReplacement/1"});
    script.edit(&web(), &json!({"metadata": {"annotations": annotations}}));
    assert_eq!(script.says(&web(), "Held"), "none none");
    script.assert_at_rest();
    add_target(&mut script, "b");
    script.restart();
    script.delete(&target("b"));
    assert_eq!(lists(&script), ["a", "", "b"]);
}

#[test]
fn a_withdrawn_grant_is_an_order() {
    let mut script = Script::new(&[]);
    let (tenant, provider): (_, WorkspacePath) =
        (WorkspacePath::root(), "root:fleet".parse().unwrap());
    let sight = Sight {
        cluster: "fleet".into(),
        governed: true,
        tenant: true,
        provider: true,
        ..Sight::default()
    };
    script.controller.handle(Event::Sight(provider.clone(), sight), script.now);
    let lent = Address::new(Resource::Target, &provider, "", "a");
    script.hub.put(&lent, object("SyncTarget", json!({"noSyncer": true})));
    let grant = |script: &mut Script, access| {
        let (tenant, provider) = (tenant.clone(), provider.clone());
        script.controller.handle(Event::Access { tenant, provider, access }, script.now);
        script.run(3);
    };
    grant(&mut script, Access::Allowed);
    let publish = json!([{"format": "ArgoCD"}, {"format": "SIGMulticluster"}]);
    script.place(&web(), json!({"publish": publish, "workspaces": {"paths": [provider]}}));
    grant(&mut script, Access::Unknown);
    assert_eq!(lists(&script), ["a"]);
    grant(&mut script, Access::Denied);
    assert_eq!(lists(&script), ["a", ""]);
}

#[test]
fn the_deletion_policy_orphan_leaves_the_copies_for_a_later_placement() {
    for restarts in [false, true] {
        let mut script = published(json!({"deletionPolicy": "Orphan"}));
        let spec = script.hub.get(&web()).unwrap()["spec"].clone();
        script.hub.delete(&web());
        if restarts {
            script.restart();
        }
        script.run(3);
        assert_eq!(script.hub.get(&web()), None);
        script.restart();
        assert_eq!(lists(&script), ["a"]);

        script.place(&web(), json!({"publish": spec["publish"]}));
        assert_eq!(script.says(&web(), "Published"), "True Published");
        script.delete(&web());
        assert_eq!(lists(&script), ["a", "gone"]);
    }
}

#[test]
fn copies_outlive_the_placement_crd_even_with_no_decision() {
    let mut script = published(json!({}));
    script.delete(&target("a"));
    script.controller.handle(Event::Definition(Resource::Placement, None), script.now);
    script.delete(&web());
    assert_eq!(script.hub.get(&web()), None);
    script.restart();
    assert_eq!(lists(&script), ["a"]);
}

#[test]
fn copies_stay_with_an_orphaned_decision_until_it_is_taken_over_or_released() {
    for is_applied_again in [true, false] {
        let mut script = published(json!({}));
        let spec = script.hub.get(&web()).unwrap()["spec"].clone();
        script.controller.handle(Event::Definition(Resource::Placement, None), script.now);
        script.delete(&web());
        script.restart();
        assert_eq!(script.hub.get(&web()), None);
        assert_eq!(script.controller.figures().held["Orphaned"], 1);
        if is_applied_again {
            script.place(&web(), spec);
            assert_eq!(script.says(&web(), "Published"), "True Published");
        }
        assert_eq!(lists(&script), ["a"]);
        let decision = script.hub.all(Resource::Decision).next().unwrap().0.clone();
        script.delete(&decision);
        assert_eq!(lists(&script), ["a"]);
        if is_applied_again {
            script.delete(&web());
        } else {
            script.edit(&decision, &json!({"spec": {"orphaned": false}}));
        }
        assert_eq!(lists(&script), ["a", "gone"]);
    }
}
