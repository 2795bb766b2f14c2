//! The brake on what a policy evicts.

use super::live::Live;
use super::{app, placement, target};
use crate::world::key;

/// A policy that wants everything on `b`.
fn law(generation: u32, acknowledged: u32, action: &str) -> String {
    let metadata = format!(
        "generation: {generation}, annotations: {{berth.dev/acknowledged: '{acknowledged}'}}"
    );
    let rule = format!("celExpression: \"target.hasLabel('name', 'b')\", onViolation: {action}");
    format!("PlacementPolicy law, {metadata} | spec: {{rules: [{{name: r, {rule}}}]}}\n")
}

fn all_on_a(placements: usize) -> Live {
    let apps: Vec<String> = (0..placements).map(|n| app(&format!("p{n:02}"), 1, "")).collect();
    Live::running(&[&target("a", 100), &apps.concat()])
}

fn left_on_a(live: &Live) -> usize {
    live.bindings.keys().filter(|(_, target)| &*target.name == "a").count()
}

fn figures(live: &Live) -> Vec<(usize, usize)> {
    live.planner.brakes().iter().map(|it| (it.evicted, it.held)).collect()
}

#[test]
fn a_generation_evicts_a_tenth_until_it_is_acknowledged_whoever_leads() {
    for action in ["Migrate", "Evict"] {
        let mut live = all_on_a(20);
        live.apply(&(target("b", 100) + &law(2, 1, action)));
        live.converge();
        live.elect();
        live.converge();
        assert_eq!((left_on_a(&live), figures(&live)), (18, vec![(2, 18)]));
        assert_eq!(live.planner.outcome(&key("p19")).unwrap().violations.len(), 1);
        live.apply(&law(2, 2, action));
        live.converge();
        assert_eq!((left_on_a(&live), figures(&live)), (0, vec![]));
    }
}

#[test]
fn it_evicts_at_least_one_and_an_edit_evicts_no_more_within_an_hour() {
    let mut live = all_on_a(3);
    live.apply(&target("b", 100));
    for generation in 1..4 {
        live.remove("PlacementPolicy law");
        live.apply(&law(generation, 0, "Evict"));
        live.elect();
        live.converge();
        assert_eq!((left_on_a(&live), figures(&live)), (2, vec![(1, 2)]));
        assert_eq!(live.held("p02"), "TooManyEvictions");
        live.pass(1000);
    }
    for seconds in [600, 100_000] {
        live.pass(seconds);
        live.converge();
        assert_eq!((left_on_a(&live), figures(&live)), (1, vec![(1, 1)]));
    }
    live.delete("PlacementPolicy law");
    assert_eq!(figures(&live), []);
}

#[test]
fn a_braked_policy_admits_no_newcomer() {
    let mut live = all_on_a(3);
    live.apply(&(law(1, 0, "Evict") + &app("new", 1, "")));
    assert_eq!(live.state("new"), "Unschedulable NoCandidates");
}

#[test]
fn the_shares_of_one_placement_are_braked_one_by_one() {
    let fleet: Vec<String> = (0..20).map(|n| target(&format!("t{n:02}"), 4)).collect();
    let mut live =
        Live::running(&[&fleet.concat(), &app("agent", 1, "division: {mode: Everywhere}")]);
    live.apply(&law(1, 0, "Migrate"));
    live.converge();
    assert_eq!((live.bindings.len(), figures(&live)), (18, vec![(2, 18)]));
}

#[test]
fn a_share_that_a_rule_has_come_to_reject_is_not_delivered() {
    let mut live = Live::running(&[&target("a", 4), &app("old", 4, "")]);
    live.delete(&placement("old", 4, ""));
    live.apply(&app("web", 4, ""));
    assert_eq!(live.waits("web"), "a:WaitingForRoom");
    live.apply(&law(1, 1, "Migrate"));
    live.converge();
    assert_eq!((live.runs("web"), live.waits("web")), (String::new(), "a:PolicyDenied".into()));
    live.delete(&law(1, 1, "Migrate"));
    assert_eq!(live.runs("web"), "a=4");
}

#[test]
fn a_new_leader_delivers_nothing_to_a_target_that_it_cannot_judge_yet() {
    let others: Vec<String> = (0..3).map(|n| app(&format!("p{n}"), 1, "")).collect();
    let mut live = Live::running(&[&target("a", 7), &app("old", 4, ""), &others.concat()]);
    live.delete(&placement("old", 4, ""));
    live.apply(&app("web", 4, super::EVEN));
    live.apply(&(target("b", 1) + &law(1, 0, "Evict")));
    live.apply(&placement("web", 0, super::EVEN));
    live.converge();
    assert_eq!(live.waits("web"), "a:PolicyDenied");
    live.planner = super::live::paced();
    for input in live.snapshot() {
        if !matches!(input.object, berth_decision::api::Object::SyncTarget(_)) {
            live.planner.upsert(&input.workspace, input.object).unwrap();
        }
    }
    live.settle();
    assert_eq!(live.runs("web"), "");
}

#[test]
fn what_has_nowhere_else_to_go_is_evicted_only_once_that_is_acknowledged() {
    let mut live = all_on_a(20);
    live.apply(&law(1, 0, "Evict"));
    live.elect();
    live.converge();
    assert_eq!((left_on_a(&live), figures(&live)), (20, vec![(0, 20)]));
    assert_eq!(live.held("p00"), "TooManyEvictions");
    live.apply(&law(1, 1, "Evict"));
    live.converge();
    assert_eq!(left_on_a(&live), 0);
}

#[test]
fn a_placement_on_several_clusters_that_are_all_rejected_has_nowhere_to_go() {
    let web = app("web", 1, "constraints: {minClusters: 2}");
    let mut live = Live::running(&[&target("a", 4), &target("c", 4), &web]);
    live.apply(&law(1, 0, "Evict"));
    live.converge();
    assert_eq!([live.runs("web"), live.held("web")], ["a=1 c=1", "TooManyEvictions"]);
}
