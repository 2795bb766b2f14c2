//! What a program says that it reads is all that its result depends on.

#![expect(clippy::unwrap_used, reason = "helpers of tests")]

use berth_cel_policy::{Bindings, Compiler, EvalError, Program};
use berth_placement_api::{Labels, SyncTarget, WorkloadPlacement, WorkspacePath};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

#[test]
fn literal_label_keys_are_listed() {
    let source = "target.hasLabel('a') && target.hasLabel('b', placement.metadata.name) \
        && target.metadata.labels['c'] == target.metadata.labels.d && 'e' in target.metadata.labels \
        && has(target.metadata.labels.f) && target.?metadata.labels[?'g'].hasValue() \
        && target.metadata.labels.?h.hasValue() && target.hasLabel('a', 'x')";
    let program = Compiler::new().compile(source).unwrap();
    assert_eq!(program.reads().target_labels().unwrap(), ["a", "b", "c", "d", "e", "f", "g", "h"]);
    assert!(!program.reads().target_workspace() && !program.reads().load());

    for source in [
        "target.hasLabel(shard)",
        "size(target.metadata.labels) > 0",
        "dyn(target).hasLabel('a')",
        "[target.metadata.labels].all(l, 'a' in l)",
        "target.capacity('cpu') > 0",
        "target.free('cpu') > 0",
    ] {
        assert_eq!(Compiler::new().compile(source).unwrap().reads().target_labels(), None);
    }
}

#[test]
fn a_key_holds_only_what_is_read() {
    let key = |source, labels: Value| {
        let placement = serde_json::from_value(json!({"metadata": {"labels": labels}})).unwrap();
        let program = Compiler::new().compile(source).unwrap();
        program.placement_key(&placement, &WorkspacePath::root(), "")
    };
    assert_eq!(key("target.under('root') && shard == ''", json!({"a": "x"})).capacity(), 0);
    let two = "placement.metadata.labels.a == placement.metadata.labels.b";
    assert_eq!(key(two, json!({"a": "x", "c": "1"})), key(two, json!({"a": "x", "c": "2"})));
    assert_ne!(key(two, json!({"a": "xy", "b": ""})), key(two, json!({"a": "x", "b": "y"})));
    assert_ne!(key(two, json!({"a": ""})), key(two, json!({"b": ""})));
}

/// What the tests vary of a target or of a placement.
#[derive(Clone, Debug)]
struct Party {
    labels: Option<Labels>,
    workspace: &'static str,
    shard: &'static str,
    number: Option<i32>,
}

fn party() -> impl Strategy<Value = Party> {
    let word = |words| select(words).prop_map(str::to_owned);
    let labels = prop::collection::btree_map(word(&["a", "b"][..]), word(&["", "a"][..]), 0..3);
    let places = (select(&["root", "root:a"][..]), select(&["", "a"][..]));
    (prop::option::of(labels), places, prop::option::of(0..2))
        .prop_map(|(labels, (workspace, shard), number)| Party { labels, workspace, shard, number })
}

impl Party {
    fn placement(&self) -> WorkloadPlacement {
        let object =
            json!({"metadata": {"labels": self.labels}, "spec": {"replicas": self.number}});
        serde_json::from_value(object).unwrap()
    }

    fn target(&self) -> SyncTarget {
        let status = json!({"availableResources": self.number.map(|cpu| json!({"cpu": cpu}))});
        serde_json::from_value(json!({"metadata": {"labels": self.labels}, "status": status}))
            .unwrap()
    }

    fn label(&self, key: &str) -> Option<&String> {
        self.labels.as_ref()?.get(key)
    }
}

fn evaluate(program: &Program, target: &Party, placement: &Party) -> Result<Value, EvalError> {
    let paths = [target, placement].map(|party| party.workspace.parse().unwrap());
    let objects = (target.target(), placement.placement());
    let bindings = Bindings::new(&objects.0, &paths[0], &objects.1, &paths[1]);
    program.evaluate(&bindings.shards(target.shard, placement.shard))
}

/// A condition on `$`, which is either object, with `%` for a text.
const ON_EITHER: &[&str] = &[
    "$.hasLabel(%)",
    "$.hasLabel(%, %)",
    "$.metadata.labels[%] == %",
    "$.metadata.labels.a == %",
    "% in $.metadata.labels",
    "has($.metadata.labels.b)",
    "has($.metadata.labels)",
    "$.?metadata.labels[%].orValue('b') == %",
    "$.metadata.labels.?a.hasValue()",
    "$.metadata.labels.exists(k, k == %)",
    "[$.metadata].all(m, % in m.labels)",
    "has($.status)",
];
const OTHERS: &[&str] = &[
    "target.under('root:a')",
    "target.inWorkspace(placementWorkspace)",
    "workspace == placementWorkspace",
    "target.free('cpu') > 0",
    "[target].all(t, t.capacity('cpu') > 0)",
    "placement.spec.replicas > 0",
    "placement.spec.?replicas.hasValue()",
];
const ALIASES: &[&str] =
    &["$", "$", "$", "$", "dyn($)", "[$][0]", "(true ? $ : $)", "cel.bind(x, $, x)", "{1: $}[1]"];
const TEXTS: &[&str] =
    &["'a'", "'a'", "'b'", "''", "shard", "placementShard", "placement.metadata.labels.b"];

fn expression() -> impl Strategy<Value = String> {
    let object = (select(ALIASES), select(&["target", "placement"][..]));
    let on_either = (select(ON_EITHER), object, select(TEXTS), select(TEXTS)).prop_map(
        |(condition, (alias, object), first, second)| {
            let condition = condition.replace('$', alias).replace('$', object);
            condition.replacen('%', first, 1).replace('%', second)
        },
    );
    let leaf = prop_oneof![4 => on_either, 1 => select(OTHERS).prop_map(str::to_owned)];
    leaf.prop_recursive(2, 4, 2, |inner| {
        (inner.clone(), select(&["&&", "||", "=="][..]), inner)
            .prop_map(|(left, operator, right)| format!("({left}) {operator} ({right})"))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn equal_keys_give_equal_results(
        source in expression(),
        target in party(),
        placements in prop::collection::vec(party(), 12),
    ) {
        let program = Compiler::new().compile(&source).unwrap();
        let mut by_key = std::collections::BTreeMap::new();
        for it in &placements {
            let key = program.placement_key(&it.placement(), &it.workspace.parse().unwrap(), it.shard);
            let result = evaluate(&program, &target, it);
            prop_assert_eq!(&*by_key.entry(key).or_insert_with(|| result.clone()), &result);
        }
    }

    #[test]
    fn targets_that_agree_on_what_is_read_give_equal_results(
        source in expression(),
        placement in party(),
        targets in prop::collection::vec(party(), 12),
    ) {
        let program = Compiler::new().compile(&source).unwrap();
        let reads = program.reads();
        prop_assert_eq!(reads.load(), source.contains("free"));
        let mut by_view = std::collections::BTreeMap::new();
        for it in &targets {
            let place = reads.target_workspace().then_some((it.workspace, it.shard));
            let rest = match reads.target_labels() {
                Some(keys) => json!(keys.iter().map(|key| it.label(key)).collect::<Vec<_>>()),
                None => json!(it.target()),
            };
            let result = evaluate(&program, it, &placement);
            let known = by_view.entry((place, rest.to_string())).or_insert_with(|| result.clone());
            prop_assert_eq!(&*known, &result);
        }
    }
}
