//! No tenant keeps another waiting, and no step does much.

use berth_decision::api::{Object, PlacementKey, WorkspacePath};
use berth_decision::{Budget, Planner, Write};

use super::live::paced;
use super::{deployment, target};
use crate::world::{at, feed, objects, state};

/// Adds copies of a placement or a target, numbered from 0.
fn add(planner: &mut Planner, workspace: &str, line: &str, copies: usize) {
    let (workspace, template) = (workspace.parse().unwrap(), objects(line).remove(0).object);
    for n in 0..copies {
        let mut object = template.clone();
        let metadata = match &mut object {
            Object::WorkloadPlacement(it) => &mut std::sync::Arc::make_mut(it).metadata,
            Object::SyncTarget(it) => &mut std::sync::Arc::make_mut(it).metadata,
            _ => panic!("{line} is not copied"),
        };
        metadata.name = metadata.name.as_ref().map(|name| format!("{name}{n}"));
        planner.upsert(&workspace, object).unwrap();
    }
}

/// Steps once, and returns the workspaces of the changes and the rules that it evaluated.
fn step(planner: &mut Planner) -> (Vec<WorkspacePath>, u64) {
    let before = planner.counters().rule_evaluations;
    let changes = planner.step(at(0), Budget::steps(16)).changes;
    changes.iter().for_each(|change| planner.settle(change.ticket, Write::Stored));
    let workspaces = changes.into_iter().map(|change| change.placement.workspace).collect();
    (workspaces, planner.counters().rule_evaluations - before)
}

/// A placement whose rule takes so many rounds of a loop, tells every target apart, and holds.
fn slow(rounds: [usize; 2], reads: &str) -> String {
    let [outer, inner] = rounds.map(|n| format!("{:?}", (0..n).collect::<Vec<_>>()));
    let rule = format!("{reads} && {outer}.all(x, {inner}.all(y, x + y >= 0))");
    format!("WorkloadPlacement slow | spec: {{rules: [{{name: r, celExpression: \"{rule}\"}}]}}")
}

#[test]
fn ten_thousand_placements_delay_another_tenant_by_no_step() {
    let mut planner = paced();
    feed(&mut planner, &target("a", 4));
    add(&mut planner, "root:big", "WorkloadPlacement p", 10_000);
    step(&mut planner);
    add(&mut planner, "root:small", "WorkloadPlacement p", 1);
    assert!(step(&mut planner).0.contains(&"root:small".parse().unwrap()));
}

#[test]
fn a_higher_priority_goes_first_whoever_has_had_turns() {
    let mut planner = paced();
    feed(&mut planner, &(target("a", 4) + super::URGENT));
    add(&mut planner, "root:low", "WorkloadPlacement p", 20);
    add(&mut planner, "root:top", "WorkloadPlacement p | spec: {priorityClassName: urgent}", 20);
    assert_eq!(step(&mut planner).0, vec!["root:top".parse().unwrap(); 16]);
}

#[test]
fn the_costliest_rule_on_five_thousand_targets_delays_another_tenant_by_no_step() {
    let mut planner = paced();
    add(&mut planner, "root", &target("t", 4), 5000);
    add(&mut planner, "root:greedy", &slow([200, 100], "target.metadata.name != ''"), 50);
    let (_, first) = step(&mut planner);
    add(&mut planner, "root:small", "WorkloadPlacement p", 10);
    let (changed, second) = step(&mut planner);
    assert_eq!(changed, vec!["root:small".parse().unwrap(); 10]);
    assert!([first, second].iter().all(|it| (1..=8).contains(it)), "{first} and {second}");
}

#[test]
fn a_slow_rule_that_reads_load_gets_through_while_the_load_keeps_changing() {
    let mut planner = paced();
    add(&mut planner, "root", &target("t", 4), 40);
    add(&mut planner, "root:greedy", &slow([100, 40], "target.free('cpu') > 0.0"), 1);
    let greedy = PlacementKey::new(&"root:greedy".parse().unwrap(), "default", "slow0");
    let steps = (1..20).find(|n| {
        let everywhere =
            format!("WorkloadPlacement p{n}- | spec: {{division: {{mode: Everywhere}}}}");
        add(&mut planner, "root:busy", &everywhere, 1);
        step(&mut planner).0.contains(&greedy.workspace)
    });
    assert!(steps > Some(1), "it took {steps:?} steps");
}

#[test]
fn the_outcome_of_a_placement_with_a_slow_rule_is_bounded_too() {
    let mut planner = paced();
    add(&mut planner, "root", &target("t", 4), 500);
    add(
        &mut planner,
        "root",
        "WorkloadPlacement slow | spec: {clusterSelector: {matchLabels: {a: b}}}",
        1,
    );
    step(&mut planner);
    add(&mut planner, "root", &slow([200, 100], "target.metadata.name != ''"), 1);
    assert_eq!(state(&mut planner, "slow0"), "Unschedulable NoCandidates");
    assert!(planner.counters().rule_evaluations <= 8);
}

#[test]
fn a_manifest_has_only_the_placements_that_may_read_it_resolved_again() {
    let mut planner = paced();
    feed(&mut planner, &target("a", 1000));
    for n in 0..100 {
        let (name, labels) = (format!("p{n}"), format!("{{all: shop, app: p{n}}}"));
        let spec = match n % 2 {
            0 => format!("workloads: [{{kind: Deployment, name: {name}}}]"),
            _ => format!("workloadSelector: {{matchLabels: {labels}}}"),
        };
        feed(&mut planner, &format!("WorkloadPlacement {name} | spec: {{{spec}}}"));
        step(&mut planner);
        feed(
            &mut planner,
            &deployment(&name, "v1", 1).replace(" |", &format!(", labels: {labels} |")),
        );
        assert_eq!(step(&mut planner).0.len(), 1);
    }
    assert!(planner.counters().resolutions <= 300, "{:?}", planner.counters());
}

#[test]
fn a_manifest_that_comes_along_or_loses_its_label_is_noticed() {
    let mut planner = paced();
    let web = deployment("web", "v1", 1)
        .replace("image:", "envFrom: [{configMapRef: {name: settings}}], image:");
    let placement = "WorkloadPlacement p | spec: {workloadSelector: {matchLabels: {app: web}}}";
    let labelled = web.replace(" |", ", labels: {app: web} |");
    feed(&mut planner, &(target("a", 4) + &labelled + placement));
    step(&mut planner);
    for value in ["comes", "changes"] {
        feed(&mut planner, &format!("ConfigMap settings | data: {{it: {value}}}"));
        assert_eq!(step(&mut planner).0.len(), 1);
    }
    feed(&mut planner, &web);
    step(&mut planner);
    assert_eq!(state(&mut planner, "p"), "Invalid Invalid a=1");
}
