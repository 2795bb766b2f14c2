//! Writes that land in any order, late or never, and the work that a change causes.

use berth_decision::api::{TargetKey, WorkspacePath};
use berth_decision::{Budget, Change, Observed, Write};

use super::live::Live;
use super::{URGENT, app, deployment, on, placement, target, target_with};
use crate::world::{at, key};

fn names(changes: &[Change]) -> Vec<&str> {
    changes.iter().map(|change| &*change.placement.name).collect()
}

#[test]
fn a_change_waits_until_the_write_that_frees_its_room_is_confirmed() {
    let mut live = Live::running(&[URGENT, &target("a", 4), &app("low", 4, "")]);
    live.feed(&app("high", 4, "priorityClassName: urgent"));
    let changes = live.step();
    assert_eq!(names(&changes), ["low"]);
    assert!(live.step().is_empty());
    assert_eq!(live.waits("high"), "a:WaitingForRoom");
    live.land(&changes[0]);
    assert_eq!(names(&live.step()), ["high"]);
}

#[test]
fn two_placements_swap_places_whichever_write_lands_first() {
    for first in [0, 1] {
        let fleet = target("a", 4) + &target("b", 4) + &target("c", 4);
        let mut live = Live::running(&[&fleet, &app("one", 4, &on("a")), &app("two", 4, &on("b"))]);
        for (name, to) in [("one", "c"), ("two", "a"), ("one", "b")] {
            live.feed(&placement(name, 4, &on(to)));
            live.planner.place(at(0), Budget::UNLIMITED);
        }
        let changes = live.step();
        live.land(&changes[first]);
        live.settle();
        live.land(&changes[1 - first]);
        live.settle();
        let shares = ["one", "two"].map(|name| live.spec(name).clusters[0].cluster_name.clone());
        assert_eq!(shares, ["b", "a"]);
        assert_eq!([live.runs("one"), live.runs("two")], ["a=4", "b=4"]);
    }
}

#[test]
fn a_write_that_is_always_refused_blocks_nobody() {
    let fleet = target("a", 4) + &target("b", 4);
    let mut live =
        Live::running(&[URGENT, &fleet, &app("bad", 4, &on("a")), &app("good", 4, &on("b"))]);
    live.feed(&app("high", 4, "priorityClassName: urgent"));
    for _ in 0..6 {
        for change in live.step() {
            if change.placement == key("bad") {
                live.planner.settle(change.ticket, Write::Refused);
            } else {
                live.land(&change);
            }
        }
    }
    assert_eq!([live.runs("bad"), live.runs("good")], ["a=4", ""]);
    assert_eq!(live.spec("high").clusters[0].cluster_name, "b");
}

#[test]
fn after_a_late_write_the_share_that_is_not_there_gives_way() {
    let mut live = Live::running(&[&target("a", 4), &target("b", 4), &app("new", 4, &on("a"))]);
    let mut late = live.stored[&key("new")].clone();
    late.metadata.name = Some("late".to_owned());
    live.feed(&app("late", 4, ""));
    live.planner.upsert(&WorkspacePath::root(), late).unwrap();
    let a = TargetKey::new(&WorkspacePath::root(), "a");
    live.planner.observe(&key("late"), &a, Observed::Absent);
    live.settle();
    assert_eq!([live.runs("new"), live.runs("late")], ["a=4", "b=4"]);
    assert_eq!(live.spec("late").leaving, []);
}

#[test]
fn on_a_target_that_shrinks_the_replicas_that_wait_for_room_give_way() {
    let even = super::EVEN;
    let mut live = Live::running(&[&target("a", 6), &app("web", 2, even), &app("old", 2, "")]);
    live.delete("WorkloadPlacement old");
    live.apply(&placement("web", 5, even));
    assert_eq!([live.state("web"), live.runs("web")], ["Scheduled a=5", "a=2"]);
    live.apply(&(target("a", 4) + &target("b", 4)));
    live.converge();
    assert_eq!(live.runs("web"), "a=3 b=2");
}

#[test]
fn a_placement_that_only_decides_does_not_give_way() {
    let argo = "WorkloadPlacement argo | spec: {resourceRequirements: {requests: {cpu: 4}}}";
    let mut live = Live::running(&[&target("a", 4), argo]);
    live.apply(&(target("a", 2) + &target("b", 4)));
    assert_eq!(live.state("argo"), "Scheduled a=1");
}

#[test]
fn the_budget_bounds_the_changes() {
    let mut live = Live::running(&[&target("a", 100)]);
    (0..20).for_each(|n| live.feed(&app(&format!("p{n}"), 1, "")));
    live.planner.place(at(0), Budget::UNLIMITED);
    let steps = [0; 3].map(|_| live.planner.step(at(0), Budget::steps(8)));
    assert_eq!(steps.map(|it| (it.changes.len(), it.more)), [(8, true), (8, true), (4, false)]);
}

#[test]
fn bookkeeping_and_status_cause_no_turn() {
    let mut live = Live::running(&[&target("a", 4), &app("web", 1, "")]);
    let (turns, kept) =
        (live.planner.counters().turns, "resourceVersion: '7', finalizers: [a.b/c]");
    let stamped = placement("web", 1, "")
        .replace("web |", &format!("web, {kept} | status: {{phase: Scheduled}},"));
    live.feed(&(stamped + &target_with("a", 4, kept, "")));
    let step = live.planner.step(at(0), Budget::UNLIMITED);
    assert_eq!((step.reconsidered.len(), live.planner.counters().turns), (0, turns));
    live.apply(&deployment("web", "v2", 1));
    assert_eq!(live.planner.counters().turns, turns + 1);
}

#[test]
fn what_is_gone_or_unknown_leaves_nothing_behind() {
    let mut live = Live::running(&[&target("a", 4), &deployment("web", "v1", 1)]);
    let mut sizes = Vec::new();
    for round in 100..140 {
        let name = format!("p{round}");
        live.apply(&placement("web", 1, "").replace("Placement web", &format!("Placement {name}")));
        for (placement, target) in [(&*name, &*name), ("stranger", "a")] {
            let target = TargetKey::new(&WorkspacePath::root(), target);
            let running = Observed::Running(berth_decision::Running::default());
            live.planner.observe(&key(placement), &target, running);
        }
        live.delete(&format!("WorkloadPlacement {name}"));
        live.converge();
        sizes.push(format!("{:?}", live.planner).replace(|c: char| c.is_ascii_digit(), "").len());
    }
    assert_eq!(sizes[2], sizes[39]);
}

#[test]
fn a_rollout_to_five_thousand_targets_adds_little_to_the_decision() {
    let mut live = Live::running(&[URGENT]);
    let template = crate::world::objects(&target("a", 4)).remove(0);
    let berth_decision::api::Object::SyncTarget(template) = template.object else { panic!() };
    for n in 0..5000 {
        let mut target = (*template).clone();
        target.metadata.name = Some(format!("cluster-{n}"));
        target.metadata.uid = Some(format!("{n:036}"));
        live.planner.upsert(&"root:fleet:eu".parse().unwrap(), target).unwrap();
    }
    let mut store = |lines: &str| {
        live.feed(lines);
        let change = live.step().remove(0);
        live.planner.settle(change.ticket, Write::Stored);
        serde_json::to_string(&change.decision).unwrap().len()
    };
    let at_rest = store(&app("agent", 1, "division: {mode: Everywhere}"));
    let rolling = store(&deployment("agent", "v2", 1));
    assert!(rolling < at_rest + 70_000 && rolling < 1_500_000, "{at_rest} became {rolling}");
}
