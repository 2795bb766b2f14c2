//! The SIG's PlacementDecision.

use std::collections::BTreeMap;

use super::*;

fn names(slice: &Value) -> Vec<&str> {
    let all = slice["decisions"].as_array().unwrap().iter();
    all.map(|it| it["clusterProfileRef"]["name"].as_str().unwrap()).collect()
}

fn sizes(script: &Script) -> Vec<usize> {
    script.hub.all(Resource::SigDecision).map(|(_, it)| names(it).len()).collect()
}

fn everywhere() -> Value {
    json!({"constraints": {"maxClusters": "All"}, "publish": [{"format": "SIGMulticluster"}]})
}

#[test]
fn slices_have_their_labels_and_no_cluster_drops_out_while_they_change() {
    let all: Vec<String> = (0..205).map(|it| format!("t{it:03}")).collect();
    let mut script = Script::new(&all.iter().map(String::as_str).collect::<Vec<_>>());
    script.place(&web(), everywhere());
    assert_eq!(sizes(&script), [100, 100, 5]);
    let last = script.hub.get(&at(Resource::SigDecision, "shop", "web-2")).unwrap();
    let label = |name| &last["metadata"]["labels"][format!("multicluster.x-k8s.io/{name}")];
    assert_eq!(["decision-key", "placement-key", "decision-index"].map(label), ["web", "web", "2"]);
    script.assert_at_rest();

    let began = script.history.len();
    script.delete(&target("t000"));
    script.hub.put(&target("a"), object("SyncTarget", json!({"noSyncer": true})));
    all[200..].iter().for_each(|name| script.hub.delete(&target(name)));
    script.run(3);
    assert_eq!(sizes(&script), [100, 100]);

    let mut slices = BTreeMap::new();
    for (index, change) in script.history.iter().enumerate() {
        if change.address.resource == Resource::SigDecision {
            slices.insert(&change.address, change.after.as_deref().map(names).unwrap_or_default());
            let listed: Vec<&str> = slices.values().flatten().copied().collect();
            assert!(index < began || all[1..200].iter().all(|it| listed.contains(&it.as_str())));
        }
    }
    script.delete(&web());
    assert_eq!(sizes(&script), [0; 0]);
}

#[test]
fn an_entry_refers_to_the_targets_profile_and_keeps_that_while_the_target_is_unknown() {
    let (mut script, slice) =
        (Script::new(&["a", "b"]), at(Resource::SigDecision, "shop", "web-0"));
    script.place(&web(), everywhere());
    let profile = json!({"namespace": "elsewhere", "name": "bee"});
    script.edit(&target("b"), &json!({"spec": {"clusterProfile": profile}}));
    let wanted = [json!({"name": "a"}), profile]
        .map(|it| json!({"clusterProfileRef": it, "reason": "Scheduled"}));
    assert_eq!(script.hub.get(&slice).unwrap()["decisions"], json!(wanted));

    script.unwatched = vec![Resource::Target];
    script.restart();
    assert_eq!(script.hub.get(&slice).unwrap()["decisions"], json!(wanted));
}
