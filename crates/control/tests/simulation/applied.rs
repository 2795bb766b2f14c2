//! What a tool sees that applies berth's own objects, and waits for them.

use berth_control::Resource;
use serde_json::{Value, json};

use crate::objects::{BAD_IMAGE, condition, of_tenant, workload};
use crate::scenarios::{fleet, ready, running, target, web};
use crate::world::World;

fn stored(world: &World, resource: Resource) -> &Value {
    world.hub.get(&of_tenant(resource, &web())).unwrap()
}

fn roll_out(world: &mut World, image: &str) {
    let spec = workload("p0", image, 1)["spec"].take();
    world.hub.merge(&of_tenant(Resource::Workload, &web()), &json!({"spec": spec}));
}

#[test]
fn a_deployment_past_its_deadline_stalls_its_placement_until_the_fix_is_applied() {
    let mut world = running(1);
    roll_out(&mut world, BAD_IMAGE);
    world.settle();
    let stalled = condition(stored(&world, Resource::Placement), "Stalled");
    assert_eq!([&stalled["status"], &stalled["reason"]], ["True", "ProgressDeadlineExceeded"]);

    // The member has yet to hear of the fix, and what it says is about the last revision.
    world.members.get_mut(&target(0)).unwrap().is_silent = true;
    roll_out(&mut world, "app:2");
    world.run_for(3000);
    assert_eq!(*condition(stored(&world, Resource::Placement), "Stalled"), Value::Null);
}

#[test]
fn a_workload_is_observed_only_once_its_placement_shows_the_change() {
    let mut world = running(1);
    let is_observed = |world: &World| {
        let workload = stored(world, Resource::Workload);
        workload["status"]["observedGeneration"] == workload["metadata"]["generation"]
    };
    assert!(is_observed(&world));
    let old = stored(&world, Resource::Placement)["status"]["revision"].clone();
    world.missing_until.insert(Resource::Placement, world.clock + 5000);
    roll_out(&mut world, "app:2");
    world.run_for(4500);
    assert_eq!(stored(&world, Resource::Placement)["status"]["revision"], old);
    assert!(!is_observed(&world));
    world.settle();
    assert!(is_observed(&world));
}

#[test]
fn the_message_names_the_cluster_that_is_waited_for_and_not_the_one_that_waits() {
    let mut world = fleet(2);
    let spec =
        json!({"replicas": 4, "division": {"mode": "Even"}, "constraints": {"maxClusters": 1}});
    world.create(&web(), 1, &spec);
    world.settle();
    world.members.get_mut(&target(1)).unwrap().is_silent = true;
    let wider = json!({"spec": {"constraints": {"maxClusters": 2}, "division": {"mode": "Even"}},
                       "metadata": {"annotations": {"berth.dev/rebalance": "1"}}});
    world.hub.merge(&of_tenant(Resource::Placement, &web()), &wider);
    world.run_for(3000);
    let clusters = &stored(&world, Resource::Placement)["status"]["decision"]["clusters"];
    assert_eq!(clusters[0]["reason"], "WaitingForReplacement");
    assert!(ready(&world)["message"].as_str().unwrap().starts_with("t1: "), "{}", ready(&world));
}
