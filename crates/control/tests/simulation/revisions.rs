//! The revision that a new share gets during a rollout.

use berth_control::Resource;
use serde_json::{Value, json};

use crate::objects::{
    BAD_IMAGE, Pod, condition, of_decision, of_target, of_tenant, secret, workload,
};
use crate::scenarios::{fleet, running, silence, target, web};
use crate::world::{Happening, World};

/// Each share that is not withdrawn, as `target image ready`.
pub(crate) fn runs(world: &World) -> Vec<String> {
    let described =
        world.allocated.all().filter(|(.., it)| !it.is_ending()).map(|(target, page, share)| {
            let pod = Pod::stored(&world.hub, &target.workspace, share.content.as_ref().unwrap())
                .unwrap();
            format!(
                "{} {} {}",
                target.name,
                pod.image,
                json!(page.report(share).map(|it| it.ready_replicas))
            )
        });
    described.collect()
}

/// The data of the Secret that the last share is given.
fn copy(world: &World) -> berth_manifests::SecretData {
    world.allocated.pod(world.allocated.all().last().unwrap().2).unwrap().secret.clone().unwrap()
}

pub(crate) fn held(world: &World) -> &Value {
    &condition(world.hub.get(&of_tenant(Resource::Placement, &web())).unwrap(), "Held")["reason"]
}

fn set_image(world: &mut World, image: &str) {
    world.hub.put(&of_tenant(Resource::Workload, &web()), workload("p0", image, 1));
}

fn drain(world: &mut World, index: usize) {
    world.hub.merge(&of_target(&target(index)), &json!({"spec": {"draining": true}}));
}

#[test]
fn a_failover_during_a_bad_rollout_restores_the_stable_revision() {
    for lost in 0..2 {
        let mut world = fleet(4);
        let two = json!({"minClusters": 2, "maxClusters": 2});
        world.create(
            &web(),
            1,
            &json!({"replicas": 2, "constraints": two, "failover": {"afterSeconds": 3}}),
        );
        world.settle();
        set_image(&mut world, BAD_IMAGE);
        world.settle();
        assert_eq!(runs(&world), ["t0 app:missing 2", "t1 app:1 2"]);

        silence(&mut world, lost..lost + 1, true);
        world.run_for(60_000);
        let left = ["t1 app:1 2", "t0 app:missing 2"][lost];
        assert_eq!(
            runs(&world).iter().filter(|it| [left, "t2 app:1 2"].contains(&it.as_str())).count(),
            2
        );
        assert_eq!(held(&world), "RevisionFailed");

        world.after(0, Happening::Return(target(lost)));
        set_image(&mut world, "app:2");
        world.settle();
        assert!(runs(&world).iter().all(|it| it.ends_with("app:2 2")), "{:?}", runs(&world));
    }
}

#[test]
fn a_new_leader_announces_a_hold_in_case_the_last_one_stopped_before_it_could() {
    let mut world = running(2);
    let patch = json!({"spec": {"movement": "Pinned"}});
    world.hub.merge(&of_tenant(Resource::Placement, &web()), &patch);
    world.settle();
    drain(&mut world, 0);
    world.run_until_still();
    assert_eq!(held(&world), "Pinned");
    world.writes.clear();
    world.end_leader();
    world.run_for(600_000);
    assert_eq!(world.writes.get(&Resource::Event), Some(&1));
}

#[test]
fn a_failed_revision_stays_held_when_its_decision_is_lost_even_with_its_placement() {
    for loses_placement in [false, true] {
        let mut world = fleet(2);
        world.create(&web(), 1, &json!({"replicas": 2, "constraints": {"minClusters": 2}}));
        world.settle();
        set_image(&mut world, BAD_IMAGE);
        world.settle();
        world.end_leader();
        world.hub.delete(&of_decision(&web()));
        world.note_deletion(of_decision(&web()));
        if loses_placement {
            world.delete_placement_crd();
        }
        world.settle();
        assert_eq!(runs(&world), ["t0 app:missing 2", "t1 app:1 2"]);
        assert_eq!(held(&world), "RevisionFailed");
    }
}

#[test]
fn a_new_leader_restores_a_revision_that_no_cluster_has_with_its_secret() {
    let mut world = running(4);
    let first = copy(&world);
    set_image(&mut world, BAD_IMAGE);
    world.hub.put(&of_tenant(Resource::Secret, &web()), secret("bmV3"));
    world.settle();
    assert_eq!((runs(&world), held(&world)), (vec!["t0 app:missing 2".to_owned()], &Value::Null));
    assert_ne!(copy(&world), first);

    world.end_leader();
    drain(&mut world, 0);
    world.settle();
    assert_eq!(runs(&world), ["t1 app:1 2"]);
    assert_eq!((copy(&world), held(&world)), (first, &json!("RevisionFailed")));
}

#[test]
fn a_secret_that_was_deleted_from_the_hub_still_reaches_a_new_member() {
    let mut world = running(2);
    let first = copy(&world);
    world.hub.delete(&of_tenant(Resource::Secret, &web()));
    world.settle();
    world.end_leader();
    drain(&mut world, 0);
    world.settle();
    assert_eq!((runs(&world), copy(&world)), (vec!["t1 app:1 2".to_owned()], first));
}

#[test]
fn a_revision_that_has_soaked_replaces_the_stable_one_and_goes_with_its_placement() {
    let mut world = running(4);
    for image in ["app:2", BAD_IMAGE] {
        set_image(&mut world, image);
        world.settle();
    }
    drain(&mut world, 0);
    world.settle();
    assert_eq!(runs(&world), ["t1 app:2 2"]);
    assert_eq!(world.hub.all(Resource::Revision).count(), 1);

    world.hub.delete(&of_tenant(Resource::Placement, &web()));
    world.settle();
    assert_eq!(world.hub.all(Resource::Revision).count(), 0);
}

#[test]
fn the_stable_revision_goes_to_no_cluster_that_it_was_not_meant_for() {
    let mut world = fleet(1);
    (1..3).for_each(|index| world.join(&target(index), "us", 10));
    let place = |region, clusters| {
        json!({
            "clusterSelector": {"matchLabels": {"region": region}},
            "constraints": {"minClusters": clusters, "maxClusters": clusters},
        })
    };
    world.create(&web(), 1, &place("eu", 1));
    world.settle();
    set_image(&mut world, BAD_IMAGE);
    world.settle();
    world.hub.merge(&of_tenant(Resource::Placement, &web()), &json!({"spec": place("us", 2)}));
    world.settle();
    assert_eq!(runs(&world), ["t0 app:missing 1", "t1 app:missing 0", "t2 app:missing 0"]);
}

#[test]
fn a_move_does_not_go_back_from_a_revision_that_alone_serves() {
    let mut world = running(2);
    let soak = json!({"spec": {"rollout": {"soakSeconds": 100}}});
    world.hub.merge(&of_tenant(Resource::Placement, &web()), &soak);
    set_image(&mut world, "app:2");
    world.run_for(10_000);
    drain(&mut world, 0);
    world.run_for(10_000);
    assert_eq!(runs(&world), ["t1 app:2 2"]);
}

#[test]
fn a_new_share_does_not_wait_for_capacity_that_only_the_stable_revision_needs() {
    let mut world = fleet(1);
    let spec =
        json!({"replicas": 2, "rollout": {"soakSeconds": 100}, "failover": {"afterSeconds": 3}});
    world.create(&web(), 4, &spec);
    world.settle();
    world.join(&target(1), "eu", 2);
    set_image(&mut world, "app:2");
    world.run_for(10_000);
    silence(&mut world, 0..1, true);
    world.run_for(30_000);
    assert_eq!(runs(&world), ["t1 app:2 2"]);
}
