//! Targets that are heard and yet cannot run anything, and targets that come and go.

use berth_control::Resource;
use serde_json::json;

use crate::objects::{condition, of_decision, of_heartbeat, of_target, shares};
use crate::scenarios::{fleet, target, web};
use crate::world::World;

/// `web` on the first of five targets, with the default wait of a minute before a failover.
fn running() -> World {
    let mut world = fleet(5);
    world.create(&web(), 1, &json!({"replicas": 2}));
    world.settle();
    assert_eq!(place(&world), "t0");
    world
}

fn place(world: &World) -> String {
    let decision = world.hub.get(&of_decision(&web())).unwrap();
    shares(decision).map(|(target, ..)| target.name.to_string()).collect()
}

fn reason(world: &World, index: usize) -> &str {
    let target = world.hub.get(&of_target(&target(index))).unwrap();
    condition(target, "Ready")["reason"].as_str().unwrap()
}

fn set_nodes(world: &mut World, index: usize, total: u32, ready: u32) {
    let status = json!({"status": {"nodes": {"total": total, "ready": ready}}});
    world.hub.merge(&of_target(&target(index)), &status).unwrap();
}

/// Lets `t0` be heard for `up` seconds in every `period`, and gives the second at which `web` left it.
fn flap(world: &mut World, heartbeat: u64, up: u64, period: u64, seconds: u64) -> Option<u64> {
    world.members.get_mut(&target(0)).unwrap().is_silent = true;
    (0..seconds).find(|second| {
        let phase = second % period;
        if phase < up && phase.is_multiple_of(heartbeat) {
            let spec = json!({"renewTime": world.clock, "leaseDurationSeconds": 4 * heartbeat});
            world.hub.put(&of_heartbeat(&target(0)), json!({"spec": spec}));
        }
        world.run_for(1000);
        place(world) != "t0"
    })
}

#[test]
fn a_target_with_no_ready_node_fails_over_after_the_usual_wait() {
    for total in [3, 0] {
        let mut world = running();
        set_nodes(&mut world, 0, total, 0);
        // A cluster that has no nodes and runs nothing has lost nothing.
        set_nodes(&mut world, 4, 0, 0);
        world.run_for(55_000);
        assert_eq!([reason(&world, 0), reason(&world, 4)], ["NoReadyNodes", "SyncerHeard"]);
        assert_eq!(place(&world), "t0");
        world.run_for(10_000);
        assert_eq!((&*place(&world), reason(&world, 0)), ("t1", "NoReadyNodes"));

        set_nodes(&mut world, 0, 3, 1);
        world.run_for(1000);
        assert_eq!(reason(&world, 0), "SyncerHeard");
    }
}

#[test]
fn a_new_leader_keeps_counting_for_a_target_with_no_ready_node() {
    let mut world = running();
    set_nodes(&mut world, 0, 3, 0);
    world.run_for(30_000);
    world.writes.clear();
    world.end_leader();
    world.run_for(35_000);
    assert_eq!((&*place(&world), world.writes.get(&Resource::Target)), ("t1", None));
}

#[test]
fn targets_that_lost_their_nodes_do_not_pause_failover_when_their_syncers_follow() {
    let mut world = running();
    (0..4).for_each(|index| set_nodes(&mut world, index, 3, 0));
    world.run_for(5000);
    (0..4).for_each(|index| world.members.get_mut(&target(index)).unwrap().is_silent = true);
    world.run_for(12_000);
    assert_eq!(reason(&world, 0), "SyncerSilent");
    world.run_for(48_000);
    assert_eq!(place(&world), "t4");
}

#[test]
fn a_flapping_syncer_fails_over_whatever_its_duty_cycle() {
    for (heartbeat, up, period, within) in [
        (10, 5, 85, 110),
        (1, 5, 85, 110),
        (1, 5, 45, 110),
        (1, 20, 40, 240),
        (10, 35, 100, 240),
        (10, 65, 120, 900),
    ] {
        let left = flap(&mut running(), heartbeat, up, period, within);
        assert!(left.is_some_and(|it| it >= 60), "{heartbeat} s, {up} of {period}: {left:?}");
    }
}

#[test]
fn outages_that_are_far_apart_do_not_add_up() {
    assert_eq!(flap(&mut running(), 10, 660, 710, 2200), None);
}
