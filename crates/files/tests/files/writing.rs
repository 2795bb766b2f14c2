//! What is written reads back.

use berth_files::to_yaml;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::*;

fn thing(value: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "x"}, "v": value})
}

#[test]
fn the_layout_is_kubectls() {
    let value =
        json!({"a": [{"b": "500m", "c": [[1, 2], {}]}, []], "d": {"e": "f\ng\n", "h": null}});
    assert_eq!(
        to_yaml(&value).unwrap(),
        "a:\n- b: 500m\n  c:\n  - - 1\n    - 2\n  - {}\n- []\nd:\n  e: |\n    f\n    g\n  h: null\n"
    );
}

#[test]
fn text_that_any_yaml_reads_as_something_else_is_quoted() {
    for text in [
        "y",
        "no",
        "NULL",
        "1e3",
        "0644",
        "3",
        "1:30",
        "2026-01-01",
        "1234e567",
        "<<",
        "~",
        "",
        "a:",
    ] {
        assert_eq!(to_yaml(text).unwrap(), format!("\"{text}\"\n"));
    }
    assert_eq!(to_yaml("root:fleet").unwrap(), "root:fleet\n");
}

#[test]
fn tabs_and_what_could_harm_a_terminal_are_escaped() {
    let written = |value| to_yaml(&value).unwrap();
    assert_eq!(
        written(json!({"a": "\tb\n", "c": "d\u{202e}"})),
        "a: \"\\tb\\n\"\nc: \"d\\u202e\"\n"
    );
    assert_eq!(written(json!([{"a\u{202e}": 1}])), "[{\"a\\u202e\":1}]\n");
}

#[test]
fn a_long_key_reads_back() {
    let key = "k".repeat(2000);
    let object = thing(&json!([{&key: {"a": 1}}, {&key: [1]}, {&key: "a\nb"}]));
    assert_eq!(manifest(&clean(to_yaml(&object).unwrap()), 0), &object);
}

#[test]
fn berths_own_objects_read_back() {
    let spec =
        "{replicas: 3, strategy: 'no', resourceRequirements: {requests: {cpu: 2, memory: 1Gi}}}";
    let loaded = clean(format!("{PLACEMENT}spec: {spec}"));
    assert_eq!(clean(to_yaml(placement(&loaded)).unwrap()).inputs(), loaded.inputs());
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = || {
        let marks =
            "[-a-c0-9eyn \n\t\r:#'\"\\\\.,&*!|>%@`<?{}\\[\\]\u{85}\u{a0}\u{2028}\u{feff}é😀]{0,8}";
        prop_oneof![marks, "(a|b| |\n|---|#|: ){0,8}", any::<String>()]
    };
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_filter("whole", |it| it.fract() != 0.0).prop_map(Value::from),
        text().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_value_reads_back_from_yaml_and_from_json(value in any_json()) {
        let object = thing(&value);
        for text in [to_yaml(&object).unwrap(), object.to_string(), format!("{object:#}")] {
            let loaded = clean(&text);
            prop_assert_eq!(manifest(&loaded, 0), &object, "{}", text);
        }
    }
}
