//! Every file in `cases/`: an input whose leading comments say what must come out.
//!
//! ```text
//! # args: --drain a
//! # expect: {"name": "web", "phase": "Scheduled", "clusters": {"a": 2, "root:fleet/b": 1}}
//! # expect: {"error": ["words", "in the message"]}
//! ```

use std::path::Path;

use berth_decision::api::{
    Input, LabelSelector, Object, ResourceList, Resources, TargetKey, WorkspacePath,
};
use berth_decision::{Diff, Outcome, Plan, Planner};
use berth_files::{Options, Source};
use serde_json::{Value, json};

use crate::world::at;

fn plan(inputs: &[Input], args: &[&str]) -> Plan {
    let mut planner = Planner::default();
    planner.load(inputs).unwrap();
    match args {
        [] => {}
        ["--rebalance"] => planner.placements().iter().for_each(|key| planner.rebalance(key)),
        ["--drain", name] => planner.drain(&TargetKey::new(&WorkspacePath::root(), name)),
        ["--fail", label] => {
            let (key, value) = label.split_once('=').unwrap();
            let selector: LabelSelector =
                serde_json::from_value(json!({"matchLabels": {key: value}})).unwrap();
            planner.targets(&selector).iter().for_each(|target| planner.fail(target));
        }
        _ => panic!("unknown arguments {args:?}"),
    }
    let plan = planner.plan(at(0));

    // The audit must see the targets as the arguments left them.
    let mut supposed = inputs.to_vec();
    for Input { workspace, object, .. } in &mut supposed {
        if let Object::SyncTarget(target) = object {
            let key = TargetKey::new(workspace, target.metadata.name.as_ref().unwrap());
            *target = planner.fleet().target(planner.fleet().slot(&key).unwrap()).unwrap().clone();
        }
    }
    assert_eq!(berth_decision::audit(&supposed, &plan, at(0)), []);
    plan
}

fn is_close(want: &Value, got: &Value) -> bool {
    match want.as_object() {
        Some(want) => want.iter().all(|(key, value)| is_close(value, &got[key])),
        None => got.as_f64().zip(want.as_f64()).is_some_and(|(a, b)| (a - b).abs() < 0.01),
    }
}

fn amounts(list: &Value) -> Resources {
    Resources::from_list(&serde_json::from_value::<ResourceList>(list.clone()).unwrap()).unwrap()
}

fn meets(outcome: &Outcome, key: &str, want: &Value) -> bool {
    let each = |field: &str| -> Value {
        outcome
            .clusters
            .iter()
            .map(|it| (it.target.to_string(), json!(it)[field].clone()))
            .collect()
    };
    match key {
        "clusters" => each("replicas") == *want,
        "score" | "scores" => is_close(want, &each(key)),
        "resources" => want
            .as_object()
            .unwrap()
            .iter()
            .all(|(on, list)| amounts(list) == amounts(&each(key)[on])),
        "preemptedBy" => {
            outcome.preempted_by.iter().map(|by| &*by.name).collect::<Value>() == *want
        }
        _ => json!(outcome)[key] == *want,
    }
}

fn check(path: &Path) {
    let (case, text) = (path.display(), std::fs::read_to_string(path).unwrap());
    let comments =
        |prefix: &'static str| text.lines().filter_map(move |line| line.strip_prefix(prefix));
    let expected: Vec<Value> =
        comments("# expect: ").map(|it| serde_json::from_str(it).unwrap()).collect();
    let args: Vec<&str> = comments("# args: ").flat_map(str::split_whitespace).collect();
    let loaded =
        berth_files::read(vec![Source::new("case", text.clone().into())], &Options::default());
    let mut inputs = loaded.inputs().to_vec();

    if let Some(words) = expected[0]["error"].as_array() {
        let said =
            format!("{:?} {:?}", loaded.diagnostics(), Planner::default().load(&inputs).err());
        words.iter().for_each(|word| {
            assert!(said.contains(word.as_str().unwrap()), "{case}: no {word} in {said}");
        });
        return;
    }
    let first = plan(&inputs, &args);
    for want in &expected {
        let outcome =
            first.placements.iter().find(|it| *it.placement.name == want["name"]).unwrap();
        for (key, value) in want.as_object().unwrap() {
            assert!(
                meets(outcome, key, value),
                "{case}: {key} should be {value} in {}",
                json!(outcome)
            );
        }
    }
    inputs.reverse();
    assert_eq!(plan(&inputs, &args), first, "{case}: the order matters");

    inputs.retain(|input| !matches!(input.object, Object::PlacementDecision(_)));
    let decisions = first
        .placements
        .iter()
        .filter_map(|it| Some(Input::new(it.placement.workspace.clone(), it.decision()?)));
    inputs.extend(decisions);
    let again = plan(&inputs, if args == ["--rebalance"] { &[] } else { &args });
    assert!(
        again.placements.iter().all(|it| it.change == Diff::None),
        "{case}: it changes when planned again"
    );
}

#[test]
fn every_case_holds() {
    let entries = |folder: &Path| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let folders = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("cases"));
    let cases: Vec<_> = folders.flat_map(|folder| entries(&folder)).collect();
    assert!(!cases.is_empty());
    cases.iter().for_each(|case| check(case));
}
