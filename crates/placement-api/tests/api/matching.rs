//! Tolerations, label selectors and node selectors.

use berth_placement_api::matching::{selects, tolerates};
use berth_placement_api::{NodeGroup, Pod, Taint};
use serde_json::{Value, json};

use crate::parse;

fn taint(key: &str, effect: &str) -> Taint {
    parse(json!({"key": key, "value": "v", "effect": effect}))
}

fn term(operator: &str, values: &[&str]) -> Value {
    json!({"matchExpressions": [{"key": "k", "operator": operator, "values": values}]})
}

fn matches(selector: Value, labels: Value) -> bool {
    selects(&parse(selector), &parse(labels))
}

fn nodes(field: &str, value: Value) -> NodeGroup {
    parse([("count", json!(1)), (field, value)].into_iter().collect())
}

fn admits(terms: Value, labels: Value) -> bool {
    let mut pod = Pod::default();
    pod.node_affinity = parse(terms);
    nodes("labels", labels).allows(&pod)
}

#[test]
fn a_toleration_matches_by_key_value_and_effect() {
    for (toleration, expected) in [
        (json!({"key": "k", "value": "v"}), true),
        (json!({"key": "k", "value": "v", "operator": "", "effect": ""}), true),
        (json!({"key": "k", "operator": "Equal"}), false),
        (json!({"key": "k", "operator": "Equal", "value": "w"}), false),
        (json!({"key": "k", "operator": "Exists"}), true),
        (json!({"operator": "Exists"}), true),
        (json!({"key": "k", "operator": "Exists", "effect": "NoExecute"}), false),
        (json!({"key": "K", "operator": "Exists"}), false),
    ] {
        let found = tolerates(&parse(toleration.clone()), &taint("k", "NoSchedule"));
        assert_eq!(found, expected, "{toleration}");
    }
}

#[test]
fn a_toleration_compares_no_numbers() {
    let five = parse(json!({"key": "k", "value": "5", "effect": "NoSchedule"}));
    for (operator, value) in [("Gt", "1"), ("Lt", "9"), ("Gt", "5")] {
        assert!(!tolerates(
            &parse(json!({"key": "k", "operator": operator, "value": value})),
            &five
        ));
    }
}

#[test]
fn a_time_limit_does_not_stop_a_match() {
    for seconds in [None, Some(-1), Some(0), Some(300)] {
        let toleration =
            json!({"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds});
        assert!(tolerates(&parse(toleration), &taint("k", "NoExecute")));
    }
}

#[test]
fn every_hard_taint_must_be_tolerated() {
    let mut pod = Pod::default();
    pod.tolerations = parse(json!([{"key": "k", "operator": "Exists"}]));
    for (effect, expected) in
        [("NoSchedule", false), ("NoExecute", false), ("PreferNoSchedule", true)]
    {
        let taints = [taint("k", "NoSchedule"), taint("other", effect)];
        assert_eq!(nodes("taints", json!(taints)).allows(&pod), expected, "{effect}");
    }
}

#[test]
fn the_empty_selector_matches_everything() {
    assert!(matches(json!({}), json!({})) && matches(json!({}), json!({"k": "v"})));
}

#[test]
fn an_absent_key_meets_only_the_negative_operators() {
    let terms =
        [term("In", &["v"]), term("NotIn", &["v"]), term("Exists", &[]), term("DoesNotExist", &[])];
    assert_eq!(terms.clone().map(|it| matches(it, json!({}))), [false, true, false, true]);
    assert_eq!(terms.map(|it| matches(it, json!({"k": "v"}))), [true, false, true, false]);
}

#[test]
fn an_empty_value_is_not_an_absent_key() {
    assert!(matches(term("Exists", &[]), json!({"k": ""})));
    assert!(matches(term("In", &[""]), json!({"k": ""})));
    assert!(!matches(json!({"matchLabels": {"k": ""}}), json!({})));
}

#[test]
fn all_parts_of_a_label_selector_must_hold() {
    let mut both = term("In", &["v"]);
    both["matchLabels"] = json!({"a": "b"});
    let labels = [json!({"a": "b", "k": "v"}), json!({"a": "b"}), json!({"k": "v"})];
    assert_eq!(labels.map(|labels| matches(both.clone(), labels)), [true, false, false]);
}

#[test]
fn one_node_term_must_hold_and_an_empty_one_never_does() {
    assert!(admits(json!([term("In", &["w"]), term("In", &["v"])]), json!({"k": "v"})));
    assert!(!admits(json!([{}]), json!({"k": "v"})) && !admits(json!([]), json!({})));
    assert!(admits(Value::Null, json!({})));
    let named =
        json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]}]);
    assert!(admits(named, json!({})));
}

#[test]
fn a_node_term_compares_whole_numbers() {
    let labels = [json!({"k": "10"}), json!({"k": "5"}), json!({"k": "5.5"}), json!({})];
    assert_eq!(
        labels.map(|it| admits(json!([term("Gt", &["5"])]), it)),
        [true, false, false, false]
    );
    assert!(admits(json!([term("Lt", &["10"])]), json!({"k": "9"})));
}

#[test]
fn a_node_selector_holds_beside_the_affinity() {
    let mut pod = Pod::default();
    (pod.node_selector, pod.node_affinity) = parse(json!([{"a": "b"}, [term("Exists", &[])]]));
    let labels = [json!({"a": "b", "k": ""}), json!({"a": "b"}), json!({"k": ""})];
    assert_eq!(labels.map(|it| nodes("labels", it).allows(&pod)), [true, false, false]);
}

#[test]
fn a_label_in_which_nodes_differ_may_have_any_value() {
    let mut pod = Pod::default();
    (pod.node_selector, pod.node_affinity) = parse(json!([{"a": "b"}, [term("In", &["v"])]]));
    let mixed = [json!(["a", "k"]), json!(["a"]), json!(["k"])];
    assert_eq!(mixed.map(|it| nodes("mixedLabels", it).allows(&pod)), [true, false, false]);
}
