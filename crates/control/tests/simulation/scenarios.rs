//! Stories with one right ending, told in the same model.

use berth_control::{Action, Answer, Controller, Event, Resource, Settings};
use berth_placement_api::{PlacementKey, TargetKey, Timestamp, WorkspacePath};
use serde_json::{Value, json};

use crate::objects::{
    condition, of_decision, of_page, of_target, of_tenant, path, shares, workload,
};
use crate::revisions::{held, runs};
use crate::world::World;

pub(crate) fn target(index: usize) -> TargetKey {
    TargetKey::new(&WorkspacePath::root(), &format!("t{index}"))
}

pub(crate) fn web() -> PlacementKey {
    PlacementKey::new(&WorkspacePath::root(), "shop", "p0")
}

/// A plain hub with so many targets that are Ready.
pub(crate) fn fleet(targets: usize) -> World {
    let mut world = World::new(0, false, false);
    (0..targets).for_each(|index| world.join(&target(index), "eu", 10));
    world.settle();
    world
}

/// `web` on the first of so many targets.
pub(crate) fn running(targets: usize) -> World {
    let mut world = fleet(targets);
    world.create(&web(), 1, &json!({"replicas": 2, "failover": {"afterSeconds": 3}}));
    world.settle();
    assert_eq!(places(&world, &web()), ["t0"]);
    world
}

pub(crate) fn places(world: &World, key: &PlacementKey) -> Vec<String> {
    let decision = world.hub.get(&of_decision(key));
    decision.into_iter().flat_map(shares).map(|(target, ..)| target.name.to_string()).collect()
}

pub(crate) fn ready(world: &World) -> &Value {
    condition(world.hub.get(&of_tenant(Resource::Placement, &web())).unwrap(), "Ready")
}

pub(crate) fn silence(world: &mut World, targets: std::ops::Range<usize>, is_silent: bool) {
    targets.for_each(|index| world.members.get_mut(&target(index)).unwrap().is_silent = is_silent);
}

#[test]
fn a_placement_takes_few_writes_and_a_new_leader_only_claims_the_pages() {
    let mut world = fleet(3);
    world.create_manifests(&web(), 1);
    world.settle();
    world.writes.clear();
    world.create(&web(), 1, &json!({"replicas": 2}));
    world.settle();
    assert_eq!(ready(&world)["status"], "True");
    let expected = [
        (Resource::Decision, 1),
        (Resource::Placement, 2),
        (Resource::Allocation, 1),
        (Resource::Content, 1),
        (Resource::Revision, 1),
        (Resource::Event, 1),
    ];
    assert_eq!(std::mem::take(&mut world.writes), expected.into());

    world.end_leader();
    world.run_for(600_000);
    assert_eq!(world.writes, [(Resource::Allocation, 3)].into());
}

#[test]
fn a_burst_costs_less_than_one_write_for_each_further_cluster_and_a_new_count_no_content() {
    let mut world = fleet(5);
    world.writes.clear();
    let keys: Vec<_> =
        (0..100).map(|it| PlacementKey::new(&web().workspace, "shop", &format!("p{it}"))).collect();
    keys.iter().for_each(|key| world.create(key, 0, &json!({"division": {"mode": "Everywhere"}})));
    world.settle();
    assert_eq!((world.allocated.all().count(), world.writes[&Resource::Content]), (500, 100));
    assert!(world.writes[&Resource::Allocation] < 200, "{:?}", world.writes);

    world.writes.clear();
    world.hub.merge(&of_tenant(Resource::Placement, &web()), &json!({"spec": {"replicas": 3}}));
    world.settle();
    assert_eq!(
        (world.writes[&Resource::Allocation], world.writes.get(&Resource::Content)),
        (5, None)
    );
}

#[test]
fn the_progress_of_very_many_clusters_is_written_less_often_and_their_readiness_at_once() {
    let mut world = fleet(200);
    let late = [0, 1, 2].map(target);
    late.iter().for_each(|key| world.members.get_mut(key).unwrap().is_silent = true);
    world.create(&web(), 0, &json!({"division": {"mode": "Everywhere"}}));
    world.run_for(1500);
    world.writes.clear();
    for (index, key) in late.into_iter().enumerate() {
        assert_eq!(world.writes.get(&Resource::Placement), None, "after {index}");
        world.after(0, crate::world::Happening::Return(key));
        world.run_for(1300);
    }
    assert_eq!(ready(&world)["status"], "True");
    // One for each of the conditions Applied and Ready.
    assert_eq!(world.writes[&Resource::Placement], 2);
}

#[test]
fn a_silent_target_is_failed_over_only_after_its_grace_period() {
    let mut world = running(4);
    silence(&mut world, 0..1, true);
    world.run_for(8000);
    assert_eq!(places(&world, &web()), ["t0"]);
    world.run_for(6000);
    assert_eq!(
        (places(&world, &web()), &ready(&world)["status"]),
        (vec!["t1".into()], &json!("True"))
    );
}

#[test]
fn mass_silence_pauses_failover_until_some_target_has_been_heard_for_a_while() {
    let mut world = running(4);
    silence(&mut world, 0..4, true);
    world.run_for(60_000);
    assert_eq!(ready(&world)["reason"], "FailoverPaused");
    world.end_leader();
    world.run_for(60_000);
    assert_eq!(ready(&world)["reason"], "FailoverPaused");

    silence(&mut world, 3..4, false);
    world.run_for(6000);
    assert_eq!(places(&world, &web()), ["t0"]);
    world.run_for(10_000);
    assert_eq!(places(&world, &web()), ["t3"]);
}

#[test]
fn a_pinned_placement_is_not_told_to_leave_its_data_while_failover_is_paused() {
    for (silent, expected) in [(0..3, Value::Null), (0..1, "Pinned".into())] {
        let mut world = fleet(4);
        world.create(&web(), 1, &json!({"movement": "Pinned"}));
        world.settle();
        silence(&mut world, silent, true);
        world.run_for(12_000);
        assert_eq!(*held(&world), expected);
    }
}

#[test]
fn a_share_that_only_its_syncer_knows_is_held_and_counted() {
    let mut world = running(1);
    world.end_leader();
    world.hub.delete(&of_decision(&web()));
    world.note_deletion(of_decision(&web()));
    world.delete_placement_crd();
    world.forget_files();
    world.settle();
    let held =
        |world: &World| condition(world.hub.get(&of_target(&target(0))).unwrap(), "Held").clone();
    let figures = world.processes.first_entry().unwrap().get_mut().controller.figures();
    assert_eq!((&held(&world)["reason"], figures.held["Orphaned"]), (&json!("Orphaned"), 1));

    world.create(&web(), 1, &json!({"replicas": 2}));
    world.settle();
    assert_eq!((held(&world), runs(&world)), (Value::Null, vec!["t0 app:1 2".to_owned()]));
}

#[test]
fn a_drain_overrides_the_pause() {
    let mut world = running(4);
    silence(&mut world, 0..3, true);
    world.run_for(10_000);
    assert_eq!(ready(&world)["reason"], "FailoverPaused");
    world.hub.merge(&of_target(&target(0)), &json!({"spec": {"draining": true}}));
    world.run_for(1000);
    assert_eq!(places(&world, &web()), ["t3"]);
}

#[test]
fn after_an_outage_of_the_hub_every_target_has_a_full_grace_period() {
    let mut world = running(2);
    world.take_down(0, 60_000);
    silence(&mut world, 0..1, true);
    world.run_for(66_000);
    silence(&mut world, 0..1, false);
    world.writes.clear();
    world.settle();
    assert_eq!((places(&world, &web()), world.writes), (vec!["t0".into()], [].into()));
}

#[test]
fn a_dead_target_does_not_block_a_deletion_and_is_cleaned_up_when_it_returns() {
    let mut world = running(2);
    let placement = of_tenant(Resource::Placement, &web());
    silence(&mut world, 0..1, true);
    world.hub.delete(&placement);
    world.run_for(15_000);
    assert_eq!(world.hub.get(&placement), None);
    assert_eq!(world.members[&target(0)].apps.len(), 1);

    world.after(0, crate::world::Happening::Return(target(0)));
    world.settle();
    assert_eq!(
        (world.members[&target(0)].apps.len(), world.hub.all(Resource::Decision).count()),
        (0, 0)
    );
}

#[test]
fn an_earlier_leaders_write_of_a_page_cannot_land_once_that_is_claimed() {
    let mut world = running(1);
    let page = of_page(&target(0), 0);
    let mut stale = world.hub.get(&page).unwrap().clone();
    stale["spec"]["shares"][0]["replicas"] = 9.into();
    silence(&mut world, 0..1, true);
    world.end_leader();
    world.run_for(3000);
    assert_eq!(world.hub.call(&page, &Action::Replace(stale)), Answer::Conflict);
}

#[test]
fn a_share_that_a_late_decision_does_not_name_moves_like_any_other() {
    let mut world = running(2);
    silence(&mut world, 1..2, true);
    let mut clusters = world.hub.get(&of_decision(&web())).unwrap()["spec"]["clusters"].clone();
    (clusters[0]["clusterName"], clusters[0]["clusterUid"]) = ("t1".into(), Value::Null);
    world.hub.merge(&of_decision(&web()), &json!({"spec": {"clusters": clusters}}));
    world.run_for(2000);
    assert_eq!(runs(&world), ["t0 app:1 2", "t1 app:1 null"]);
    world.after(0, crate::world::Happening::Return(target(1)));
    world.settle();
    assert_eq!(runs(&world), ["t1 app:1 2"]);
}

#[test]
fn a_share_that_was_undeliverable_for_a_while_is_ready_again() {
    let mut world = running(1);
    let mut clusters = world.hub.get(&of_decision(&web())).unwrap()["spec"]["clusters"].clone();
    clusters[0]["revision"] = "unknown".into();
    world.excuse(|_| true);
    world.hub.merge(&of_decision(&web()), &json!({"spec": {"clusters": clusters}}));
    world.settle();
    assert_eq!(ready(&world)["reason"], "Ready");
}

#[test]
fn a_backlog_in_one_workspace_does_not_hold_up_another() {
    let mut world = World::new(0, true, false);
    world.grants.extend(["root:a", "root:b"].map(|tenant| (path(tenant), path("root:fleet"))));
    world.join(&TargetKey::new(&path("root:fleet"), "t0"), "eu", 10);
    world.settle();
    let only_decides = json!({"workloads": []});
    for index in 0..500 {
        let key = PlacementKey::new(&path("root:a"), "shop", &format!("bulk{index}"));
        world.create(&key, 1, &only_decides);
    }
    world.run_for(20);
    let late = PlacementKey::new(&path("root:b"), "shop", "p0");
    world.create(&late, 1, &json!({}));
    while world.allocated.all().count() == 0 {
        world.run_for(1);
    }
    assert!(world.writes[&Resource::Decision] < 100, "{:?}", world.writes);
}

#[test]
fn one_unknown_outcome_among_refusals_does_not_block_a_placement_for_ever() {
    let mut world = fleet(1);
    world.webhook = Some(Answer::Unknown("timed out".to_owned()));
    world.create(&web(), 1, &json!({}));
    world.run_for(5000);
    world.webhook = Some(Answer::Refused("denied".to_owned()));
    world.hub.delete(&of_tenant(Resource::Placement, &web()));
    world.run_for(30_000);
    assert_eq!(world.hub.all(Resource::Decision).count(), 1, "the write may still land");
    world.run_for(120_000);
    assert_eq!(world.hub.all(Resource::Decision).count(), 0);
}

#[test]
fn a_new_leader_does_not_roll_out_the_manifests_that_it_knew_as_a_standby() {
    let mut world = World::new(0, true, false);
    let (key, provider) = (PlacementKey::new(&path("root:b"), "shop", "p0"), path("root:edge"));
    world.grants.insert((key.workspace.clone(), provider.clone()));
    world.join(&TargetKey::new(&provider, "t0"), "eu", 10);
    world.create(&key, 1, &json!({}));
    world.settle();
    world.start_process();
    world.run_for(100);
    let (now, mut standby) = (world.now(), world.processes.last_entry().unwrap());
    standby.get_mut().lose((Resource::Workload, 1), &world.workspaces, now);
    world.hub.put(&of_tenant(Resource::Workload, &key), workload("p0", "app:2", 1));
    world.settle();

    // The tenant's policies are known, and only its Workloads cannot be listed.
    world.unlisted = Some(Resource::Workload);
    world.end_leader();
    world.run_for(30_000);
    assert_eq!(runs(&world), ["t0 app:2 1"]);
}

#[test]
fn a_dead_target_holds_up_a_new_placement_of_the_same_name_only_if_that_is_pinned() {
    for (spec, expected) in
        [(json!({}), "Ready"), (json!({"movement": "Pinned"}), "WaitingForRemoval")]
    {
        let mut world = running(2);
        silence(&mut world, 0..1, true);
        world.hub.delete(&of_tenant(Resource::Placement, &web()));
        world.run_for(15_000);
        world.create(&web(), 1, &spec);
        world.run_for(5000);
        assert_eq!(ready(&world)["reason"], expected);

        world.after(0, crate::world::Happening::Return(target(0)));
        world.settle();
        let apps: usize = world.members.values().map(|it| it.apps.len()).sum();
        assert_eq!((&ready(&world)["reason"], apps), (&json!("Ready"), 1));
    }
}

#[test]
fn a_standby_does_not_grow_with_every_edit() {
    let mut standby = Controller::new(Settings::default());
    let mut size_after = |edits: std::ops::Range<u32>| {
        for edit in edits {
            let mut object = workload("p0", "app:1", 1);
            object["metadata"] =
                json!({"name": "p0", "uid": "u", "resourceVersion": edit.to_string()});
            object["spec"]["manifests"][0]["metadata"]["labels"] =
                json!({"commit": edit.to_string()});
            let now = Timestamp::UNIX_EPOCH;
            standby.handle(Event::Seen(of_tenant(Resource::Workload, &web()), object), now);
            assert_eq!(standby.tick(now).requests, []);
        }
        format!("{standby:?}").len()
    };
    assert!(size_after(100..110) + 100 > size_after(110..300));
}
