//! What users do, and what befalls their clusters.

use berth_control::{Address, Resource};
use berth_placement_api::{HoldReason, PlacementKey, SyncTarget, TargetKey, WorkspacePath};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::hub::uid;
use crate::member::Member;
use crate::objects::{
    BAD_IMAGE, Pod, condition, object, of_heartbeat, of_target, of_tenant, path, secret, workload,
};
use crate::world::{Happening, World};

const REGIONS: [&str; 2] = ["eu", "us"];

pub(crate) fn policy_address() -> Address {
    Address::new(Resource::Policy, &WorkspacePath::root(), "", "residency")
}

impl World {
    pub(crate) fn random(seed: u64, is_traced: bool) -> Self {
        let mut world = Self::new(seed, seed % 2 == 1, is_traced);
        world.populate();
        world
    }

    /// Adds random targets, grants and placements.
    pub(crate) fn populate(&mut self) {
        let class = Address::new(Resource::PriorityClass, &WorkspacePath::root(), "", "high");
        self.hub.put(&class, object("PlacementPriorityClass", json!({"value": 10})));
        for index in 0..self.rng.usize(3..6) {
            let workspace = self.workspace(["root:edge", "root:fleet"]);
            self.join_random(&TargetKey::new(&workspace, &format!("t{index}")));
        }
        for tenant in ["root:a", "root:b"] {
            let providers =
                ["root:edge", "root:fleet"].into_iter().filter(|_| self.rng.u32(..5) > 0);
            self.grants.extend(providers.map(|provider| (path(tenant), path(provider))));
        }
        for _ in 0..self.rng.usize(2..5) {
            let key = self.any_placement();
            self.create_random(&key);
        }
    }

    fn workspace(&mut self, on_kcp: [&str; 2]) -> WorkspacePath {
        path(if self.workspaces.len() > 1 { self.rng.choice(on_kcp).unwrap() } else { "root" })
    }

    fn any_placement(&mut self) -> PlacementKey {
        let (workspace, names) = (self.workspace(["root:a", "root:b"]), 5 / self.down_until.len());
        PlacementKey::new(&workspace, "shop", &format!("p{}", self.rng.usize(..=names)))
    }

    pub(crate) fn join(&mut self, key: &TargetKey, region: &str, cpu: u64) {
        let mut target = object("SyncTarget", json!({}));
        target["metadata"] = json!({"labels": {"region": region}});
        target["status"] = json!({"availableResources": {"cpu": cpu}});
        let stored = self.hub.put(&of_target(key), target);
        self.hub.put(&of_heartbeat(key), json!({"spec": {}}));
        self.members
            .entry(key.clone())
            .insert_entry(Member::new(cpu))
            .get_mut()
            .serve(uid(&stored));
    }

    fn join_random(&mut self, key: &TargetKey) {
        let (region, cpu) = (self.rng.choice(REGIONS).unwrap(), self.rng.u64(3..12));
        self.join(key, region, cpu);
    }

    /// A Deployment with a Secret.
    pub(crate) fn create_manifests(&mut self, key: &PlacementKey, cpu: u64) {
        self.hub.put(&of_tenant(Resource::Secret, key), secret("c2VjcmV0"));
        self.hub.put(&of_tenant(Resource::Workload, key), workload(&key.name, "app:1", cpu));
    }

    /// Those, and their placement. `spec` is laid over its own.
    pub(crate) fn create(&mut self, key: &PlacementKey, cpu: u64, spec: &Value) {
        self.create_manifests(key, cpu);
        let mut own = json!({"workloads": [{"kind": "Deployment", "name": key.name}]});
        json_patch::merge(&mut own, spec);
        self.hub.put(&of_tenant(Resource::Placement, key), object("WorkloadPlacement", own));
    }

    fn create_random(&mut self, key: &PlacementKey) {
        if self.hub.get(&of_tenant(Resource::Placement, key)).is_some() {
            return;
        }
        let mode = self.rng.choice(["Duplicate", "Even", "Capacity", "Pack"]).unwrap();
        let cpu = self.rng.u64(1..3);
        let mut spec = json!({
            "replicas": self.rng.u64(1..if mode == "Duplicate" { 4 } else { 9 }),
            "division": {"mode": mode},
            "constraints": {"maxClusters": self.rng.u64(1..4)},
            "clusterSelector": self.selector(),
            "priorityClassName": (self.rng.u32(..4) == 0).then_some("high"),
            "failover": {"afterSeconds": self.rng.u64(..3)},
            "deleteData": cpu == 1,
        });
        // A name that Argo CD deploys is never used for anything else.
        let is_deployed = self.argo_cd.is_some() && *key.name != *"p0";
        if is_deployed {
            spec["publish"] = json!([{"format": "ArgoCD", "namespace": "argocd"}]);
            self.note_taken_up(key);
        }
        if is_deployed || self.rng.u32(..10) == 0 {
            let only_decides =
                json!({"workloads": [], "resourceRequirements": {"requests": {"cpu": cpu}}});
            json_patch::merge(&mut spec, &only_decides);
        }
        self.create(key, cpu, &spec);
    }

    fn selector(&mut self) -> Value {
        let region = self.rng.choice(REGIONS).filter(|_| self.rng.bool());
        region.map_or(Value::Null, |region| json!({"matchLabels": {"region": region}}))
    }

    pub(crate) fn edit(&mut self) {
        let is_loss = self.is_harsh && self.rng.u32(..5) < 2;
        match if is_loss { self.rng.choice([18, 18, 19]).unwrap() } else { self.rng.u32(..23) } {
            0..11 => self.edit_placement(),
            11..17 => self.edit_target(),
            17 => self.edit_every_target(),
            18 => self.delete_berths_objects(),
            19 => self.delete_placement_crd(),
            _ => self.edit_governance(),
        }
    }

    pub(crate) fn edit_placement(&mut self) {
        if self.placement_crd.is_none() {
            return;
        }
        let key = self.any_placement();
        let [placement, wrapper, source] =
            [Resource::Placement, Resource::Workload, Resource::Secret]
                .map(|it| of_tenant(it, &key));
        if self.hub.get(&placement).is_none() {
            return self.create_random(&key);
        }
        let patch = match self.rng.u32(..14) {
            0..3 => json!({"spec": {"replicas": self.rng.u64(..9)}}),
            3 | 4 => json!({"spec": {"clusterSelector": self.selector()}}),
            5 => json!({"spec": {"suspend": self.rng.bool()}}),
            6 => {
                json!({"metadata": {"annotations": {"berth.dev/rebalance": self.clock.to_string()}}})
            }
            7..10 => {
                let image = self.rng.choice(["app:1", "app:2", "app:3", BAD_IMAGE]).unwrap();
                return drop(
                    self.hub.put(&wrapper, workload(&key.name, image, self.rng.u64(1..3))),
                );
            }
            10 => {
                return drop(
                    self.hub.put(&source, secret(self.rng.choice(["b25l", "dHdv"]).unwrap())),
                );
            }
            11 => return self.hub.delete(if self.rng.bool() { &wrapper } else { &source }),
            12 => return self.delete_placement(&placement),
            _ => {
                // Somebody removes the finalizer, and makes another of the same name.
                self.hub.set(&placement, None);
                return self.create_random(&key);
            }
        };
        self.hub.merge(&placement, &patch);
    }

    /// As its user, which is the only order to delete its data.
    pub(crate) fn delete_placement(&mut self, address: &Address) {
        self.deleted_placements.extend(self.hub.get(address).map(|it| uid(it).to_owned()));
        self.hub.delete(address);
    }

    fn edit_target(&mut self) {
        let key = self.rng.choice(self.members.keys()).unwrap().clone();
        if self.hub.get(&of_target(&key)).is_none() {
            return;
        }
        let patch = match self.rng.u32(..15) {
            14 => return self.delete_target_by_mistake(&key),
            0..4 => json!({"spec": {"draining": self.rng.u32(..4) > 0}}),
            4 => json!({"spec": {"unschedulable": self.rng.bool()}}),
            5 | 6 => json!({"metadata": {"labels": {"region": self.rng.choice(REGIONS)}}}),
            7 => {
                let member = self.members.get_mut(&key).unwrap();
                member.cpu += 3;
                json!({"status": {"availableResources": {"cpu": member.cpu}}})
            }
            8 => {
                self.excuse(|_| true);
                json!({"metadata": {"annotations": {"berth.dev/force-drain": "true"}}, "spec": {"draining": true}})
            }
            9 => {
                self.excuse(|_| true);
                self.hub.delete(&of_target(&key));
                return self.join_random(&key);
            }
            10 => {
                return self
                    .members
                    .keys()
                    .cloned()
                    .collect::<Vec<_>>()
                    .iter()
                    .for_each(|it| self.fall_silent(it));
            }
            _ => return self.fall_silent(&key),
        };
        self.hub.merge(&of_target(&key), &patch);
    }

    /// As with `kubectl label --all` and `kubectl taint --all`, mostly by mistake.
    fn edit_every_target(&mut self) {
        self.count("mass edit");
        let taint = json!({"key": "maintenance", "effect": "NoExecute"});
        let patch = match self.rng.u32(..4) {
            0 => json!({"metadata": {"labels": {"region": "ue"}}}),
            1 => json!({"metadata": {"labels": {"region": self.rng.choice(REGIONS)}}}),
            2 => json!({"spec": {"taints": [taint]}}),
            _ => json!({"spec": {"taints": null}}),
        };
        for key in self.members.keys() {
            self.hub.merge(&of_target(key), &patch);
        }
    }

    /// Somebody deletes a SyncTarget, and applies it again a little later.
    fn delete_target_by_mistake(&mut self, key: &TargetKey) {
        self.count("target made again");
        let old = self.hub.get(&of_target(key)).unwrap();
        let mut again = object("SyncTarget", old["spec"].clone());
        again["metadata"] = json!({"labels": old["metadata"]["labels"]});
        self.hub.delete(&of_target(key));
        let delay = self.rng.u64(..3000);
        self.after(delay, Happening::ApplyAgain(key.clone(), again));
    }

    pub(crate) fn apply_again(&mut self, key: &TargetKey, target: Value) {
        let stored = self.hub.put(&of_target(key), target);
        self.members.get_mut(key).unwrap().serve(uid(&stored));
    }

    /// Somebody deletes some of the objects of one of the controller's kinds, or all, or their CRD or namespace.
    fn delete_berths_objects(&mut self) {
        let kinds =
            [Resource::Decision, Resource::Allocation, Resource::Content, Resource::Revision];
        let (resource, deletes_all) = (self.rng.choice(kinds).unwrap(), self.rng.bool());
        if deletes_all && self.rng.bool() {
            let duration = self.rng.u64(..5000);
            self.trace(format_args!(
                "the CRD or namespace of every {resource:?} is gone for {duration}"
            ));
            self.count("lost CRD");
            self.missing_until.insert(resource, self.clock + duration);
        }
        let all = self.hub.all(resource).map(|(address, _)| address.clone());
        for address in all.filter(|_| deletes_all || self.rng.bool()).collect::<Vec<_>>() {
            self.trace(format_args!("somebody deletes {address}"));
            self.count("lost object");
            self.allow_for_unnoticed_deletions();
            self.hub.delete(&address);
            self.note_deletion(address);
        }
    }

    pub(crate) fn fall_silent(&mut self, key: &TargetKey) {
        let duration = self.rng.u64(2000..20_000);
        self.trace(format_args!("{key} falls silent for {duration}"));
        self.count("silent member");
        self.members.get_mut(key).unwrap().is_silent = true;
        self.after(duration, Happening::Return(key.clone()));
    }

    fn edit_governance(&mut self) {
        let (tenant, provider) =
            (self.workspace(["root:a", "root:b"]), self.workspace(["root:edge", "root:fleet"]));
        match self.rng.u32(..if tenant.is_root() { 3 } else { 7 }) {
            0 => self.hub.delete(&policy_address()),
            1 | 2 => {
                let rule = json!({
                    "name": "region",
                    "celExpression": format!("target.hasLabel('region', '{}')", self.rng.choice(REGIONS).unwrap()),
                    "onViolation": self.rng.choice(["Migrate", "Evict"]),
                });
                self.hub
                    .put(&policy_address(), object("PlacementPolicy", json!({"rules": [rule]})));
            }
            3 => self.replace_workspace(&tenant),
            _ => {
                let pair = (tenant.clone(), provider);
                self.trace(format_args!("the grant {pair:?} changes"));
                if self.grants.remove(&pair) {
                    self.excuse(|key| key.workspace == tenant);
                } else {
                    self.watchdog.denied.remove(&pair);
                    self.grants.insert(pair);
                }
                self.review_soon();
            }
        }
    }

    pub(crate) fn review_soon(&mut self) {
        for id in self.processes.keys().copied().collect::<Vec<_>>() {
            let latency = self.latency();
            self.after(latency, Happening::Review(id));
        }
    }

    pub(crate) fn replace_workspace(&mut self, workspace: &WorkspacePath) {
        self.trace(format_args!("{workspace} vanishes, and is made again"));
        self.count("vanished workspace");
        self.excuse(|key| key.workspace == *workspace);
        self.hub.objects.retain(|address, _| address.workspace != *workspace);
        self.workspaces.get_mut(workspace).unwrap().1 = format!("cluster-{}", self.clock);
        let now = self.now();
        for process in self.processes.values_mut() {
            process.replace_workspace(workspace, &self.workspaces, now);
        }
        self.review_soon();
    }

    /// Takes away all that may rightly hold a move back for ever, so that everything must become ready.
    pub(crate) fn repair(&mut self) {
        self.trace(format_args!("== the users repair what they broke"));
        self.publish();
        self.begin_round(false);
        let placements: Vec<Address> =
            self.hub.all(Resource::Placement).map(|(it, _)| it.clone()).collect();
        for address in placements {
            let key = PlacementKey::new(&address.workspace, &address.namespace, &address.name);
            let wrapper = of_tenant(Resource::Workload, &key);
            if self.hub.get(&wrapper).is_none_or(|it| {
                Pod::of(it["spec"]["manifests"].as_array().unwrap()).image == BAD_IMAGE
            }) {
                self.hub.put(&wrapper, workload(&key.name, "app:4", 1));
            }
            self.hub.merge(&address, &json!({"spec": {"suspend": false}}));
        }
        if let Some(policy) = self.hub.get(&policy_address()) {
            let annotations =
                json!({"berth.dev/acknowledged": policy["metadata"]["generation"].to_string()});
            self.hub.merge(&policy_address(), &json!({"metadata": {"annotations": annotations}}));
        }
        self.settle();
        while self.acknowledge() | self.recover() {
            self.settle();
        }
        self.check_all_is_ready();
    }

    /// Releases all that waits for `berth acknowledge`, and says whether anything did.
    pub(crate) fn acknowledge(&mut self) -> bool {
        let held = self.hub.objects.iter().filter_map(|(address, object)| {
            let reason = HoldReason::named(condition(object, "Held")["reason"].as_str()?)?;
            let value = match address.resource {
                Resource::Target if reason == HoldReason::Orphaned => return None,
                Resource::Target => SyncTarget::deserialize(&**object).unwrap().terms_digest(),
                _ if reason.is_released_on_placement() => format!("{reason}/{}", self.clock),
                _ => return None,
            };
            Some((
                address.clone(),
                json!({"metadata": {"annotations": {"berth.dev/acknowledged": value}}}),
            ))
        });
        let held: Vec<_> = held.collect();
        assert!(
            self.clock < 3_000_000,
            "seed {}: acknowledging never releases {held:?}",
            self.seed
        );
        for (address, patch) in &held {
            // That one is an order to empty the copies.
            if condition(self.hub.get(address).unwrap(), "Held")["reason"] == "NoReplacement" {
                self.excuse(|key| of_tenant(Resource::Placement, key) == *address);
            }
            self.hub.merge(address, patch);
        }
        !held.is_empty()
    }
}
