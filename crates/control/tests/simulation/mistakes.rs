//! Edits that look harmless, and must be.

use berth_control::Resource;
use berth_placement_api::PlacementKey;
use serde_json::json;

use crate::objects::{BAD_IMAGE, object, of_page, of_target, of_tenant, workload};
use crate::revisions::{held, runs};
use crate::scenarios::{fleet, running, silence, target, web};
use crate::world::World;

fn relabel(world: &mut World, tier: &str) {
    for index in 0..3 {
        world
            .hub
            .merge(&of_target(&target(index)), &json!({"metadata": {"labels": {"tier": tier}}}));
    }
}

fn create_with_override(world: &mut World, tier: &str, image: &str) {
    let patch = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}]);
    let change = json!({"clusterSelector": {"matchLabels": {"tier": tier}}, "object": {"kind": "Deployment", "name": "p0"}, "patch": patch});
    world.create(&web(), 1, &json!({"division": {"mode": "Everywhere"}, "overrides": [change]}));
}

#[test]
fn labels_that_change_the_overrides_of_many_clusters_wait_for_an_acknowledgement() {
    let mut world = fleet(3);
    create_with_override(&mut world, "gold", BAD_IMAGE);
    world.settle();
    relabel(&mut world, "gold");
    world.run_for(60_000);
    assert_eq!(runs(&world), ["t0 app:1 1", "t1 app:1 1", "t2 app:1 1"]);
    assert_eq!(held(&world), "TooManyTargetEdits");

    assert!(world.acknowledge());
    world.settle();
    assert!(runs(&world).iter().all(|it| it.contains(BAD_IMAGE)), "{:?}", runs(&world));
}

#[test]
fn a_new_share_keeps_the_overrides_of_labels_that_were_just_edited() {
    let mut world = fleet(3);
    relabel(&mut world, "gold");
    world.run_for(100);
    create_with_override(&mut world, "gold", "app:gold");
    for _ in 0..20 {
        world.run_for(500);
        assert!(runs(&world).iter().all(|it| it.contains("app:gold")), "{:?}", runs(&world));
    }
    assert_eq!((runs(&world).len(), held(&world)), (3, &json!(null)));
}

#[test]
fn a_placement_that_is_renamed_while_no_controller_runs_keeps_its_cluster_and_its_data() {
    let mut world = running(2);
    let (old, new) = (web(), PlacementKey::new(&web().workspace, "shop", "p1"));
    world.hub.merge(&of_tenant(Resource::Placement, &old), &json!({"spec": {"deleteData": true}}));
    world.hub.merge(&of_target(&target(0)), &json!({"spec": {"unschedulable": true}}));
    world.settle();
    world.end_leader();
    let spec = json!({"workloads": [{"kind": "Deployment", "name": "p0"}], "replicas": 2});
    world.hub.put(&of_tenant(Resource::Placement, &new), object("WorkloadPlacement", spec));
    world.hub.delete(&of_tenant(Resource::Placement, &old));
    for _ in 0..2000 {
        world.run_for(5);
        assert!(world.allocated.all().all(|(.., it)| !(it.withdrawn && it.delete_data)));
        assert!(runs(&world).iter().any(|it| it.starts_with("t0")));
    }
    world.settle();
    let owners: Vec<_> = world.allocated.all().map(|(.., it)| it.placement_ref.key()).collect();
    assert_eq!((runs(&world), owners), (vec!["t0 app:1 2".to_owned()], vec![new]));
}

#[test]
fn a_new_leader_does_not_take_a_missing_page_for_replicas_that_have_stopped() {
    let mut world = running(2);
    silence(&mut world, 1..2, true);
    world.hub.merge(&of_target(&target(0)), &json!({"spec": {"draining": true}}));
    world.run_for(1500);
    assert_eq!(runs(&world), ["t0 app:1 2", "t1 app:1 null"]);

    world.end_leader();
    silence(&mut world, 0..1, true);
    world.hub.delete(&of_page(&target(0), 0));
    world.note_deletion(of_page(&target(0), 0));
    world.run_for(3000);
    assert_eq!(world.deliveries(&web()).len(), 2);
}

#[test]
fn a_placement_that_is_scaled_to_zero_with_a_larger_revision_stops() {
    let mut world = running(2);
    world.end_leader();
    world.hub.put(&of_tenant(Resource::Workload, &web()), workload("p0", "app:2", 2));
    let spec = json!({"replicas": 0, "clusterSelector": {"matchLabels": {"region": "us"}}});
    world.hub.merge(&of_tenant(Resource::Placement, &web()), &json!({"spec": spec}));
    world.settle();
    assert_eq!(runs(&world), [""; 0]);
}
