//! Make before break, and room that is physically free.

use berth_decision::api::{TargetKey, WorkspacePath};
use berth_decision::{Access, Budget, Health, Observed};

use super::live::Live;
use super::{EVEN, URGENT, app, on, placement, silent, target, target_with};
use crate::world::{at, key};

const DRAINING: &str = "draining: true";
const FORCED: &str = "annotations: {berth.dev/force-drain: 'true'}";

fn web_on_a(replicas: u32) -> Live {
    let mut live = Live::running(&[&target("a", 4), &app("web", replicas, "")]);
    live.apply(&target("b", 4));
    live
}

#[test]
fn a_new_placement_takes_one_write() {
    let mut live = Live::running(&[&target("a", 4)]);
    live.apply(&app("web", 3, ""));
    assert_eq!(live.runs("web"), "a=3");
    live.starting("web", "a", 1);
    live.done("web", "a");
    assert_eq!((live.writes, &*live.waits("web")), (1, ""));
    assert!(live.spec("web").interim.is_empty());
}

#[test]
fn a_placement_that_fits_nowhere_has_no_decision() {
    let live = Live::running(&[&target("a", 1), &app("web", 3, "")]);
    assert!(live.stored.is_empty());
}

#[test]
fn old_replicas_stay_until_the_new_ones_are_ready() {
    let mut live = web_on_a(3);
    live.apply(&target_with("a", 4, "", DRAINING));
    live.starting("web", "b", 2);
    live.pass(100_000);
    live.restart();
    assert_eq!(live.state("web"), "Scheduled b=3");
    assert_eq!([live.runs("web"), live.waits("web")], ["a=3 b=3", "a:WaitingForReplacement"]);
    live.done("web", "b");
    live.restart();
    assert_eq!([live.runs("web"), live.waits("web")], ["b=3", "a:Stopping"]);
    live.done("web", "a");
    assert_eq!((live.spec("web").leaving.len(), live.writes), (0, 3));
}

#[test]
fn a_share_shrinks_in_favour_of_another_replica_by_replica() {
    let mut live = Live::running(&[&target("a", 4), &app("web", 4, EVEN)]);
    live.apply(&target("b", 4));
    assert_eq!(live.runs("web"), "a=4 b=2");
    live.starting("web", "b", 1);
    assert_eq!(live.runs("web"), "a=3 b=2");
    live.converge();
    assert_eq!(live.runs("web"), "a=2 b=2");
    assert!(live.spec("web").interim.is_empty());
}

#[test]
fn scaling_down_keeps_as_many_ready_as_are_wanted_under_every_mode() {
    let twice = "constraints: {minClusters: 2}";
    for (spec, before, after) in [(EVEN, 8, 4), (twice, 4, 2)] {
        let mut live =
            Live::running(&[&target("a", 4), &target("b", 4), &app("web", before, spec)]);
        live.failing("web", "b", 0, false);
        live.apply(&placement("web", after, spec));
        assert_eq!([live.runs("web"), live.waits("web")], ["a=4 b=2", "a:WaitingForReplacement"]);
        live.done("web", "b");
        assert_eq!(live.runs("web"), "a=2 b=2");
    }
}

#[test]
fn scaling_down_healthy_shares_does_not_wait_but_their_room_does() {
    let mut live = Live::running(&[&target("a", 4), &target("b", 4), &app("web", 8, EVEN)]);
    live.apply(&(placement("web", 4, EVEN) + &app("api", 2, &on("a"))));
    assert_eq!([live.runs("web"), live.waits("api")], ["a=2 b=2", "a:WaitingForRoom"]);
    live.report("web", "a", |it| it.present = 3);
    assert_eq!(live.runs("api"), "");
    live.done("web", "a");
    assert_eq!(live.runs("api"), "a=2");
}

#[test]
fn scaling_down_keeps_ready_replicas_while_another_share_is_starting() {
    let mut live = Live::running(&[&target("a", 8), &app("web", 4, EVEN)]);
    live.apply(&target("b", 8));
    live.starting("web", "b", 0);
    live.apply(&placement("web", 2, EVEN));
    assert_eq!(live.runs("web"), "a=2 b=1");
}

#[test]
fn a_paused_target_is_no_reason_to_make_do() {
    let elsewhere = format!("{EVEN}, {}", on("b"));
    let mut live = Live::running(&[&target("a", 4), &app("web", 3, EVEN)]);
    live.apply(&(placement("web", 3, &elsewhere) + &target("b", 1)));
    live.apply(&silent("a", 4, "FailoverPaused", ""));
    assert_eq!(live.state("web"), "Degraded ConstraintsUnmet a=3");
}

#[test]
fn old_replicas_that_are_not_ready_do_not_wait_and_unknown_ones_do() {
    let mut live = web_on_a(3);
    live.planner.observe(
        &key("web"),
        &TargetKey::new(&WorkspacePath::root(), "a"),
        Observed::Unknown,
    );
    live.apply(&target_with("a", 4, "", DRAINING));
    assert_eq!(live.runs("web"), "a=3 b=3");
    live.report("web", "a", |it| (it.ready, it.health) = (0, Health::Failing));
    assert_eq!(live.runs("web"), "b=3");
}

#[test]
fn old_replicas_that_are_starting_may_be_ready_by_now_and_wait_for_a_while() {
    let mut live = web_on_a(3);
    live.starting("web", "a", 0);
    live.apply(&target_with("a", 4, "", DRAINING));
    live.pass(29);
    assert_eq!(live.runs("web"), "a=3 b=3");
    live.pass(1);
    assert_eq!(live.runs("web"), "b=3");
}

#[test]
fn replicas_on_a_silent_target_count_as_last_observed() {
    for (ready, expected) in [(3, "a=3 b=3"), (0, "b=3")] {
        let mut live = web_on_a(3);
        live.starting("web", "a", ready);
        live.pass(30);
        let a = TargetKey::new(&WorkspacePath::root(), "a");
        live.planner.observe(&key("web"), &a, Observed::Unknown);
        live.apply(&silent("a", 4, "Silent", ""));
        assert_eq!(live.runs("web"), expected);
    }
}

#[test]
fn a_paused_failover_holds_its_shares_until_the_target_is_drained() {
    let mut live = web_on_a(3);
    live.apply(&silent("a", 4, "FailoverPaused", ""));
    live.pass(100_000);
    live.restart();
    assert_eq!(live.state("web"), "Scheduled a=3");
    let (snapshot, now) = (live.snapshot(), at(live.now));
    let plan = berth_decision::plan(&snapshot, now).unwrap();
    assert_eq!(berth_decision::audit(&snapshot, &plan, now), []);
    live.apply(&silent("a", 4, "FailoverPaused", DRAINING));
    assert_eq!(live.state("web"), "Scheduled b=3");
}

#[test]
fn a_lost_target_releases_everything() {
    let mut live = Live::running(&[&target_with("a", 4, "uid: first", ""), &app("web", 4, "")]);
    live.apply(&(target("b", 4) + &target_with("a", 4, "uid: first", DRAINING)));
    live.apply(&(target_with("a", 4, "uid: second", "") + &app("api", 4, "")));
    assert_eq!([live.runs("web"), live.runs("api")], ["b=4", "a=4"]);
    live.delete("SyncTarget b");
    assert_eq!(live.spec("web").targets(), []);
}

#[test]
fn a_victim_stops_at_once_and_its_preemptor_waits_for_the_room() {
    let mut live = Live::running(&[URGENT, &target("a", 4), &app("low", 4, EVEN)]);
    live.apply(&app("high", 3, "priorityClassName: urgent"));
    live.restart();
    assert_eq!([live.runs("low"), live.runs("high")], ["a=1", ""]);
    live.done("low", "a");
    assert_eq!(live.runs("high"), "a=3");
}

#[test]
fn a_preemptor_does_not_preempt_again_while_its_victims_are_leaving() {
    let high = format!("priorityClassName: urgent, {EVEN}");
    let mut live =
        Live::running(&[URGENT, &target("a", 4), &app("one", 2, ""), &app("two", 2, "")]);
    live.apply(&app("high", 2, &high));
    live.apply(&placement("high", 4, &high));
    assert_eq!([live.runs("one"), live.runs("two")], ["a=2", ""]);
    assert_eq!(live.planner.counters().preemptions, 1);
    live.done("two", "a");
    assert_eq!((&*live.runs("one"), live.planner.counters().preemptions), ("", 2));
    live.converge();
    assert_eq!(live.runs("high"), "a=4");
}

#[test]
fn a_suspended_victim_does_not_keep_its_preemptor_from_preempting_elsewhere() {
    let high = |target| app("high", 4, &format!("priorityClassName: urgent, {}", on(target)));
    let fleet = target("a", 4) + &target("b", 4);
    let mut live =
        Live::running(&[URGENT, &fleet, &app("one", 4, &on("a")), &app("two", 4, &on("b"))]);
    live.apply(&placement("one", 4, &format!("suspend: true, {}", on("a"))));
    live.apply(&high("a"));
    assert_eq!([live.runs("one"), live.waits("high")], ["a=4", "a:WaitingForRoom"]);
    live.apply(&high("b"));
    live.converge();
    assert_eq!([live.runs("one"), live.runs("high")], ["a=4", "b=4"]);
}

#[test]
fn old_replicas_stay_when_their_replacement_is_preempted() {
    let mut live = web_on_a(3);
    live.apply(&(target_with("a", 4, "", DRAINING) + URGENT));
    live.apply(&app("high", 4, "priorityClassName: urgent"));
    live.converge();
    assert_eq!([live.runs("web"), live.runs("high")], ["a=3", "b=4"]);
}

#[test]
fn old_replicas_stay_while_it_is_unknown_what_is_wanted() {
    let mut live = web_on_a(3);
    live.apply(&target_with("a", 4, "", DRAINING));
    live.delete("SyncTarget b");
    live.delete("Deployment web");
    assert_eq!([live.state("web"), live.runs("web")], ["Invalid Invalid", "a=3"]);
}

#[test]
fn a_withdrawn_grant_and_eviction_do_not_wait_even_when_suspended() {
    let theirs = target_with("a", 4, "annotations: {berth.dev/workspace: 'root:fleet'}", "");
    let law = "PlacementPolicy law | spec: {rules: [{name: r, celExpression: \"target.hasLabel('name', 'b')\", onViolation: Evict}]}";
    for (spec, expected) in [("", "b=3"), ("suspend: true", "")] {
        for by_rule in [true, false] {
            let mut live = Live::running(&[&theirs, &app("web", 3, "")]);
            live.apply(&(target("b", 4) + &placement("web", 3, spec)));
            if by_rule {
                live.feed(law);
            } else {
                let fleet = "root:fleet".parse().unwrap();
                live.planner.set_access(&WorkspacePath::root(), &fleet, Access::Denied);
            }
            live.settle();
            assert_eq!(live.runs("web"), expected);
        }
    }
}

#[test]
fn an_orphan_keeps_its_capacity_through_a_grant_that_goes_and_comes_back() {
    let theirs = target_with("a", 4, "annotations: {berth.dev/workspace: 'root:fleet'}", "");
    let mut live = Live::running(&[&theirs, &app("web", 3, "")]);
    live.planner.orphan(&key("web"));
    for access in [Access::Denied, Access::Allowed] {
        live.planner.set_access(&WorkspacePath::root(), &"root:fleet".parse().unwrap(), access);
        live.settle();
    }
    live.apply(&app("next", 3, ""));
    assert_eq!(live.runs("web"), "a=3");
    assert_eq!(live.state("next"), "Unschedulable NoCandidates");
}

#[test]
fn moves_that_wait_for_each_other_are_a_cycle_that_a_forced_drain_breaks() {
    let fleet = target("a", 4) + &target("b", 4);
    let mut live = Live::running(&[&fleet, &app("one", 4, &on("a")), &app("two", 4, &on("b"))]);
    live.apply(&(target("c", 4) + &placement("one", 4, &on("c"))));
    live.apply(&placement("two", 4, &on("a")));
    assert_eq!(live.waits("two"), "a:WaitingForRoom b:WaitingForReplacement");
    live.starting("one", "c", 0);

    live.feed(&placement("one", 4, &on("b")));
    let step = live.planner.step(at(0), Budget::UNLIMITED);
    assert_eq!(step.reconsidered, [key("one"), key("two")]);
    step.changes.iter().for_each(|change| live.land(change));
    live.converge();
    live.restart();
    assert_eq!(live.waits("one"), "a:WaitingForReplacement b:Cycle");
    assert_eq!(live.waits("two"), "a:Cycle b:WaitingForReplacement");

    live.apply(&target_with("a", 4, FORCED, DRAINING));
    assert_eq!(live.runs("one"), "");
    live.apply(&target("a", 4));
    live.converge();
    assert_eq!([live.runs("one"), live.runs("two")], ["b=4", "a=4"]);
}

#[test]
fn a_placement_that_only_decides_lists_both_targets_for_a_while() {
    let mut live = Live::running(&[&target("a", 4), "WorkloadPlacement argo"]);
    live.apply(&(target("b", 4) + &target_with("a", 4, "", DRAINING)));
    assert_eq!((live.spec("argo").targets().len(), live.wake_at), (2, Some(at(300))));
    live.pass(299);
    live.restart();
    assert_eq!([live.runs("argo"), live.waits("argo")], ["", "a:Overlap"]);
    live.pass(1);
    assert_eq!((live.spec("argo").targets().len(), live.wake_at), (1, None));
    live.delete("WorkloadPlacement argo");
    assert!(live.stored.is_empty());
}

#[test]
fn a_deleted_placement_keeps_its_decision_and_its_room_until_it_is_absent() {
    let mut live = Live::running(&[&target("a", 4), &app("web", 4, "")]);
    live.delete("WorkloadPlacement web");
    live.apply(&app("api", 4, ""));
    live.restart();
    assert_eq!((live.spec("web").clusters.len(), live.spec("web").leaving.len()), (0, 1));
    assert_eq!([live.runs("web"), live.runs("api")], ["", ""]);
    live.done("web", "a");
    assert_eq!((live.stored.len(), &*live.runs("api")), (1, "a=4"));
    assert_eq!(live.planner.outcome(&key("web")), None);
}

#[test]
fn a_placement_of_the_same_name_waits_for_the_old_one_to_be_removed() {
    let with_uid =
        |uid| app("web", 1, "").replace("Placement web", &format!("Placement web, uid: {uid}"));
    let uid = |live: &Live| live.spec("web").placement_ref.clone().unwrap().uid.unwrap();
    let mut live = Live::running(&[&target("a", 4), &with_uid("first")]);
    live.apply(&with_uid("second"));
    assert_eq!([uid(&live), live.runs("web")], ["first", ""]);
    live.done("web", "a");
    assert_eq!([uid(&live), live.runs("web")], ["second", "a=1"]);
}

#[test]
fn each_value_of_the_annotation_rebalances_once() {
    let asking = |value: &str| {
        let annotated = format!("web, annotations: {{berth.dev/rebalance: {value}}} |");
        placement("web", 1, "").replace("web |", &annotated)
    };
    let mut live = Live::running(&[&target("a", 4), &app("web", 1, ""), &app("load", 2, &on("a"))]);
    live.apply(&target("b", 4));
    live.feed(&asking("once"));
    let plan = berth_decision::plan(&live.snapshot(), at(0)).unwrap();
    assert_eq!(crate::world::brief(plan.get(&key("web")).unwrap()), "Scheduled b=1");
    live.converge();
    live.apply(&placement("load", 2, &on("b")));
    live.converge();
    live.restart();
    assert_eq!(live.runs("web"), "b=1");
    live.apply(&asking("twice"));
    assert_eq!(live.state("web"), "Scheduled a=1");
}
