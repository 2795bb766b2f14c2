//! The WorkloadPlacement CRD is deleted, which takes every placement with it, and is then installed again.

use berth_control::{Address, Answer, Resource};
use serde_json::{Value, json};

use crate::objects::{object, of_decision, of_tenant};
use crate::revisions::runs;
use crate::scenarios::{running, web};
use crate::world::{Happening, World};

impl World {
    pub(crate) fn delete_placement_crd(&mut self) {
        // kcp has no such CRD.
        if self.workspaces.len() > 1 || self.placement_crd.is_none() {
            return;
        }
        self.trace(format_args!("somebody deletes the CRD of placements"));
        self.count("lost placement CRD");
        self.publish();
        self.define_placements(None);
        let all = self
            .hub
            .all(Resource::Placement)
            .map(|(address, it)| (address.clone(), Value::clone(it)));
        let all: Vec<_> = all.collect();
        all.iter().for_each(|(address, _)| self.hub.delete(address));
        let kept =
            all.into_iter().filter(|(_, it)| it["metadata"].get("deletionTimestamp").is_none());
        let delay = self.rng.u64(..4000);
        self.after(delay, Happening::Reinstall(kept.collect()));
    }

    /// Has nobody apply the placements again once their CRD is back.
    pub(crate) fn forget_files(&mut self) {
        for happening in self.agenda.values_mut() {
            if let Happening::Reinstall(placements) = happening {
                placements.clear();
            }
        }
    }

    /// Once the last placement has gone, installs the CRD and applies the users' files.
    pub(crate) fn reinstall(&mut self, placements: Vec<(Address, Value)>) {
        self.last_activity = self.clock;
        if self.hub.all(Resource::Placement).next().is_some() {
            // One that was deleted before can wait for a cluster that is held after a restore.
            self.accept_restores();
            return self.after(500, Happening::Reinstall(placements));
        }
        self.define_placements(Some(format!("crd-{}", self.clock)));
        for (address, mut old) in placements {
            self.hub.put(&address, object("WorkloadPlacement", old["spec"].take()));
        }
    }

    /// A controller reads the CRD before it is told of any placement's deletion.
    fn define_placements(&mut self, uid: Option<String>) {
        let now = self.now();
        for process in self.processes.values_mut() {
            process.define_placements(uid.clone(), now);
        }
        self.placement_crd = uid;
    }
}

#[test]
fn a_late_decision_for_a_placement_that_went_with_its_crd_removes_nothing() {
    for has_leader in [true, false] {
        let mut world = running(2);
        let late = world.hub.get(&of_decision(&web())).unwrap()["spec"].clone();
        world.delete_placement_crd();
        world.settle();
        if !has_leader {
            world.end_leader();
        }
        world.hub.delete(&of_decision(&web()));
        world.note_deletion(of_decision(&web()));
        world.hub.put(&of_decision(&web()), object("PlacementDecision", late));
        world.settle();
        assert_eq!(runs(&world), ["t0 app:1 2"]);
    }
}

#[test]
fn a_placement_takes_up_its_shares_though_its_decision_could_not_be_marked_as_orphaned() {
    let mut world = running(2);
    world.missing_until.insert(Resource::Decision, world.clock + 10_000);
    world.hub.delete(&of_decision(&web()));
    world.note_deletion(of_decision(&web()));
    world.delete_placement_crd();
    world.settle();
    assert_eq!(runs(&world), ["t0 app:1 2"]);
}

#[test]
fn a_release_deletes_no_data_even_before_the_allocation_says_so() {
    for has_leader in [true, false] {
        let mut world = running(2);
        let patch = json!({"spec": {"deleteData": true}});
        world.hub.merge(&of_tenant(Resource::Placement, &web()), &patch);
        world.settle();
        world.webhook = Some(Answer::Refused("forbidden".to_owned()));
        world.delete_placement_crd();
        world.forget_files();
        world.run_for(10_000);
        if !has_leader {
            world.end_leader();
        }
        assert!(world.recover());
        world.run_for(100);
        world.webhook = None;
        world.settle();
        assert_eq!(runs(&world), [""; 0]);
        assert!(world.members.values().all(|it| it.erased.is_empty()));
    }
}
