//! What befalls a tenant's workspace on kcp.

use berth_control::{Address, Event, Resource};
use berth_placement_api::{PlacementKey, TargetKey};
use serde_json::{Value, json};

use crate::objects::{
    condition, object, of_decision, of_page, of_tenant, of_trust, path, workload,
};
use crate::revisions::runs;
use crate::world::{Happening, World};

#[derive(Debug)]
pub(crate) enum Mishap {
    /// This tenant's placements vanish.
    Vanish(&'static str),
    /// They are applied again.
    Apply(Vec<(Address, Value)>),
    /// This tenant hides its Secrets, or shows them again.
    Claim(&'static str, bool),
}

/// A random kcp, whose tenants lose their placements and reject the claim on Secrets among all the other trouble.
pub(crate) fn run(seed: u64, is_traced: bool) -> World {
    let mut world = World::random(seed * 2 + 1, is_traced);
    world.round(4, 3);
    for _ in 0..2 {
        let [first, second] = [(); 2].map(|()| world.rng.choice(["root:a", "root:b"]).unwrap());
        let [vanishes, rejects, lasts] = [(); 3].map(|()| world.rng.u64(..6000));
        world.after(vanishes, Happening::Tenant(Mishap::Vanish(first)));
        world.after(rejects, Happening::Tenant(Mishap::Claim(second, true)));
        world.after(rejects + lasts, Happening::Tenant(Mishap::Claim(second, false)));
        world.round(6, 6);
    }
    world.repair();
    world
}

impl World {
    pub(crate) fn befall(&mut self, mishap: Mishap) {
        match mishap {
            Mishap::Vanish(tenant) => {
                let (lost, delay) = (self.lose_placements(tenant), self.rng.u64(..4000));
                self.after(delay, Happening::Tenant(Mishap::Apply(lost)));
            }
            Mishap::Apply(placements) => {
                for (address, spec) in placements {
                    if self.hub.get(&address).is_none() {
                        self.hub.put(&address, object("WorkloadPlacement", spec));
                    }
                }
            }
            Mishap::Claim(tenant, is_rejected) => self.hide_secrets(tenant, is_rejected),
        }
    }

    /// A tenant's placements are lost with no deletion, as when their export is made again under a new identity.
    fn lose_placements(&mut self, tenant: &str) -> Vec<(Address, Value)> {
        self.trace(format_args!("the placements of {tenant} vanish"));
        self.count("vanished placement");
        // One that has no finalizer yet, or is being deleted, cannot be told from one that its user has deleted.
        let is_settled = |it: &Value| {
            it["metadata"]["finalizers"][0].is_string()
                && it["metadata"]["deletionTimestamp"].is_null()
        };
        let all = self.hub.all(Resource::Placement);
        let own = all.filter(|(address, it)| address.workspace == path(tenant) && is_settled(it));
        let own: Vec<_> = own.map(|(address, it)| (address.clone(), it["spec"].clone())).collect();
        for (address, _) in &own {
            let key = PlacementKey::new(&address.workspace, &address.namespace, &address.name);
            self.watchdog.vanished.insert(key);
            self.hub.set(address, None);
        }
        own
    }

    /// A tenant rejects berth's claim on its Secrets, or accepts it again.
    fn hide_secrets(&mut self, tenant: &str, are_hidden: bool) {
        self.trace(format_args!("{tenant} hides its Secrets: {are_hidden}"));
        if are_hidden {
            self.count("rejected claim");
            self.hiding.insert(path(tenant));
        } else {
            self.hiding.remove(&path(tenant));
        }
        self.last_activity = self.clock;
        let now = self.now();
        for process in self.processes.values_mut() {
            process.hide_secrets(&self.hiding, &self.hub, &self.workspaces, now);
        }
        self.leader.into_iter().for_each(|id| self.tick_after(id, 0));
    }
}

fn key(name: &str) -> PlacementKey {
    PlacementKey::new(&path("root:a"), "shop", name)
}

/// `p0` of `root:a`, with its Secret, on the one target of `root:fleet`.
fn running() -> World {
    let mut world = World::new(1, true, false);
    world.join(&TargetKey::new(&path("root:fleet"), "t0"), "eu", 10);
    world.grants.insert((path("root:a"), path("root:fleet")));
    world.create(&key("p0"), 1, &json!({"replicas": 2}));
    world.settle();
    assert_eq!(runs(&world), ["t0 app:1 2"]);
    world
}

fn ready<'a>(world: &'a World, name: &str) -> &'a Value {
    condition(world.hub.get(&of_tenant(Resource::Placement, &key(name))).unwrap(), "Ready")
}

#[test]
fn a_placement_that_vanishes_is_no_order_and_is_taken_up_when_it_is_applied_again() {
    for (has_leader, is_noticed) in [(true, true), (false, true), (false, false)] {
        let mut world = running();
        if !has_leader {
            world.end_leader();
        }
        let lost = world.lose_placements("root:a");
        if is_noticed {
            world.settle();
            assert_eq!(world.hub.get(&of_decision(&key("p0"))).unwrap()["spec"]["orphaned"], true);
            assert_eq!(runs(&world), ["t0 app:1 2"]);
        }
        for (address, spec) in lost {
            world.hub.put(&address, object("WorkloadPlacement", spec));
        }
        for _ in 0..1000 {
            world.run_for(10);
            assert_eq!(runs(&world), ["t0 app:1 2"]);
        }
        world.settle();
        assert_eq!(ready(&world, "p0")["status"], "True");

        world.delete_placement(&of_tenant(Resource::Placement, &key("p0")));
        world.settle();
        assert_eq!(runs(&world), [""; 0]);
    }
}

#[test]
fn a_tenant_that_deletes_its_api_binding_loses_nothing_though_its_workloads_go_first() {
    for has_leader in [true, false] {
        let mut world = running();
        let tell = |world: &mut World, is_bound| {
            let now = world.now();
            for process in world.processes.values_mut() {
                let event = Event::TenantBinding { workspace: path("root:a"), is_bound };
                process.controller.handle(event, now);
            }
        };
        let files = [Resource::Workload, Resource::Placement].map(|it| of_tenant(it, &key("p0")));
        let stored = files.each_ref().map(|it| world.hub.get(it).unwrap().clone());
        world.watchdog.vanished.insert(key("p0"));
        if !has_leader {
            world.end_leader();
            world.start_process();
        }
        tell(&mut world, false);
        for address in &files {
            world.hub.delete(address);
            world.run_for(20_000);
        }
        assert_eq!(world.hub.get(&files[1]), None);
        assert_eq!(world.hub.get(&of_decision(&key("p0"))).unwrap()["spec"]["orphaned"], true);
        assert_eq!(runs(&world), ["t0 app:1 2"]);

        tell(&mut world, true);
        for (address, it) in files.iter().zip(stored) {
            world.hub.put(address, object(it["kind"].as_str().unwrap(), it["spec"].clone()));
        }
        world.settle();
        assert_eq!(ready(&world, "p0")["status"], "True");
    }
}

#[test]
fn a_provider_that_withdraws_its_grant_is_rid_of_an_orphan_too() {
    for has_leader in [true, false] {
        let mut world = running();
        world.lose_placements("root:a");
        world.settle();
        if !has_leader {
            world.end_leader();
        }
        world.excuse(|_| true);
        world.grants.clear();
        world.review_soon();
        world.settle();
        assert!(world.members.values().all(|it| it.apps.is_empty()));
        let decision = world.hub.get(&of_decision(&key("p0"))).unwrap();
        assert_eq!(crate::objects::shares(decision).count(), 0);
    }
}

#[test]
fn a_rejected_claim_stops_only_what_needs_a_secret_and_says_so() {
    for has_leader in [true, false] {
        let mut world = running();
        if !has_leader {
            world.end_leader();
        }
        world.hide_secrets("root:a", true);
        world.create(&key("p1"), 1, &json!({"replicas": 1}));
        let mut plain = workload("p1", "app:2", 1);
        plain["spec"]["manifests"][0]["spec"]["template"]["spec"]["containers"][0]["envFrom"]
            .take();
        world.hub.put(&of_tenant(Resource::Workload, &key("p1")), plain);
        world.run_until_still();
        assert_eq!(runs(&world), ["t0 app:1 2", "t0 app:2 1"]);
        assert_eq!(ready(&world, "p1")["status"], "True");
        let message = ready(&world, "p0")["message"].as_str().unwrap();
        assert!(message.contains("the Secret p0") && message.contains("berth enable"), "{message}");

        world.hide_secrets("root:a", false);
        world.settle();
        assert_eq!(ready(&world, "p0")["status"], "True");
    }
}

#[test]
fn a_hub_from_before_trust_moves_no_share_and_goes_on_delivering_to_it() {
    let mut world = running();
    world.end_leader();
    world.hub.delete(&of_trust());
    world.hub.put(&of_tenant(Resource::Workload, &key("p0")), workload("p0", "app:2", 1));
    world.create(&key("p1"), 1, &json!({"replicas": 1}));
    world.settle();
    assert_eq!(runs(&world), ["t0 app:2 2"]);
    assert!(ready(&world, "p1")["message"].as_str().unwrap().contains("berth trust root:fleet"));
    let status = &world.hub.get(&of_tenant(Resource::Placement, &key("p0"))).unwrap()["status"];
    assert!(status["warnings"].to_string().contains("berth trust root:fleet"), "{status}");
}

#[test]
fn a_workspace_that_is_made_again_unnoticed_inherits_nothing_that_the_last_one_ran() {
    for has_namesake in [false, true] {
        let mut world = running();
        world.end_leader();
        world.excuse(|_| true);
        world.hub.objects.retain(|address, _| address.workspace != path("root:a"));
        world.workspaces.get_mut(&path("root:a")).unwrap().1 = "newcomer".to_owned();
        if has_namesake {
            world.create(&key("p0"), 1, &json!({"replicas": 2}));
        }
        world.settle();
        let page = world.hub.get(&of_page(&TargetKey::new(&path("root:fleet"), "t0"), 0)).unwrap();
        let shares = page["spec"]["shares"].as_array().into_iter().flatten();
        let tenants: Vec<_> = shares.map(|it| it["tenant"].as_str().unwrap()).collect();
        assert_eq!(tenants, Vec::from_iter(has_namesake.then_some("newcomer")));
    }
}

#[test]
fn what_a_vanished_placement_left_running_goes_with_its_workspace() {
    for has_leader in [true, false] {
        let mut world = running();
        world.lose_placements("root:a");
        world.settle();
        if !has_leader {
            world.end_leader();
        }
        world.replace_workspace(&path("root:a"));
        world.settle();
        assert_eq!(runs(&world), [""; 0]);
    }
}
