//! What must hold once the faults have stopped and all is still.

use std::collections::BTreeSet;

use berth_control::Resource;
use berth_decision::Diff;
use berth_files::{Options, Source};
use berth_manifests::{content_part, vault};
use berth_placement_api::{
    AllocatedShare, Delivery, PlacementDecisionSpec, PlacementKey, TargetKey,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::hub::uid;
use crate::objects::{
    Pod, condition, given, millicpu_of, of_decision, of_target, of_tenant, placement_of,
};
use crate::users::policy_address;
use crate::world::World;

impl World {
    pub(crate) fn deliveries(&self, key: &PlacementKey) -> Vec<Delivery> {
        let decision = self.hub.get(&of_decision(key));
        let spec = decision.map(|it| PlacementDecisionSpec::deserialize(&it["spec"]).unwrap());
        spec.unwrap_or_default().deliveries()
    }

    pub(crate) fn check_settled(&self) {
        // A plan shows what a policy or an edit of targets will do once it is acknowledged.
        let policy = self.hub.get(&policy_address());
        let is_accepted = self.hub.all(Resource::Target).all(|(_, it)| {
            condition(it, "Held")["reason"].as_str().is_none_or(|it| it == "Orphaned")
        });
        if is_accepted && policy.is_none_or(|policy| condition(policy, "Braked").is_null()) {
            self.check_plan();
        }
        if self.members.values().all(|it| !it.is_silent) && !self.awaits_recovery() {
            self.check_statuses();
            self.check_promises();
            self.check_nothing_is_left_over();
        }
    }

    /// The hub's state as `berth snapshot` writes it.
    fn snapshot(&self) -> Value {
        let objects = self.hub.objects.iter().filter_map(|(address, object)| {
            let mut object = match address.resource {
                Resource::Allocation
                | Resource::Heartbeat
                | Resource::Content
                | Resource::PublishedDecision
                | Resource::ApplicationSet
                | Resource::Application
                | Resource::Revision => return None,
                Resource::Secret => berth_manifests::redact(object, uid(object)),
                _ => Value::clone(object),
            };
            object["metadata"]["annotations"]["berth.dev/workspace"] =
                address.workspace.as_str().into();
            Some(object).filter(|it| it["metadata"].get("deletionTimestamp").is_none())
        });
        let providers = self.workspaces.keys().filter_map(|path| {
            let tenants = self.grants.iter().filter(|(_, provider)| provider == path).map(|(it, _)| it);
            let allowed: Vec<&str> = tenants.chain([path]).map(berth_placement_api::WorkspacePath::as_str).collect();
            let metadata = json!({
                "name": path.as_str().strip_prefix("root:")?,
                "annotations": {"berth.dev/allow": allowed.join(","), "berth.dev/requires-trust": "true"},
            });
            Some(json!({"apiVersion": "tenancy.kcp.io/v1alpha1", "kind": "Workspace", "metadata": metadata}))
        });
        json!({"apiVersion": "v1", "kind": "List", "items": objects.chain(providers).collect::<Vec<_>>()})
    }

    fn check_plan(&self) {
        let source = Source::new("snapshot.json", self.snapshot().to_string().into());
        let loaded = berth_files::read(vec![source], &Options::default());
        assert_eq!(loaded.diagnostics(), [], "seed {}", self.seed);
        let plan = berth_decision::plan(loaded.inputs(), self.now());
        for outcome in plan.unwrap_or_else(|bad| panic!("seed {}: {bad:?}", self.seed)).placements {
            let Some(stored) = self.hub.get(&of_tenant(Resource::Placement, &outcome.placement))
            else {
                let is_orphaned = self
                    .hub
                    .get(&of_decision(&outcome.placement))
                    .is_some_and(|it| it["spec"]["orphaned"] == true);
                assert!(
                    outcome.previous.is_empty() || is_orphaned,
                    "seed {}: {} is gone",
                    self.seed,
                    outcome.placement
                );
                continue;
            };
            if is_deletion_held(stored) {
                continue;
            }
            let is_unchanged = outcome.change == Diff::None && !outcome.manifests_changed;
            assert!(is_unchanged, "seed {}: berth plan would change {outcome:?}", self.seed);
            assert_eq!(
                stored["status"]["phase"],
                outcome.phase.to_string(),
                "seed {}: {}",
                self.seed,
                outcome.placement
            );
        }
    }

    /// Whatever decisions were lost or came late, the shares that are to be delivered fit in the end.
    fn check_promises(&self) {
        for (target, member) in &self.members {
            let (promised, cpu) =
                (self.promised(target, |it| it.get("revision").is_some()), member.cpu);
            assert!(
                promised <= cpu * 1000,
                "seed {}: at rest, {target} has {cpu} cpu, and is promised {promised}m",
                self.seed
            );
        }
    }

    fn check_statuses(&self) {
        for (address, placement) in self.hub.all(Resource::Placement) {
            let key = PlacementKey::new(&address.workspace, &address.namespace, &address.name);
            let (status, about) = (&placement["status"], format!("seed {}: {key}", self.seed));
            let is_deleted = placement["metadata"].get("deletionTimestamp").is_some();
            assert!(!is_deleted || is_deletion_held(placement), "{about} is never deleted");
            assert_eq!(
                status["observedGeneration"], placement["metadata"]["generation"],
                "{about}"
            );
            let is_deployed = placement["spec"].get("publish").is_some();
            if condition(placement, "Ready")["status"] == "True"
                && (is_deployed || status.get("revision").is_some())
            {
                let apps = self
                    .members
                    .values()
                    .filter(|it| !it.is_silent)
                    .flat_map(|it| it.apps.values());
                let ready: u64 = apps.filter(|app| app.placement == key).map(|app| app.ready).sum();
                let ready = ready + self.argo_cd.as_ref().map_or(0, |it| it.ready(&key.name));
                assert!(
                    status["replicas"].as_u64().unwrap() <= ready,
                    "{about} is Ready, and {ready} replicas are"
                );
            }
        }
    }

    fn check_nothing_is_left_over(&self) {
        let seed = self.seed;
        for (address, decision) in self.hub.all(Resource::Decision) {
            let owner = self.hub.get(&of_tenant(Resource::Placement, &placement_of(decision)));
            assert!(owner.is_some(), "seed {seed}: {address} outlives its placement");
        }
        let mut owners = BTreeSet::new();
        for (address, secret) in self.hub.all(Resource::Revision) {
            let owner = vault::owner(secret).unwrap();
            let exists = self.hub.get(&of_tenant(Resource::Placement, &owner)).is_some();
            assert!(exists && owners.insert(owner), "seed {seed}: {address} is left over");
        }
        let mut used = BTreeSet::new();
        for (target, _, share) in self.allocated.all() {
            let key = share.placement_ref.key();
            let is_delivered = self.deliveries(&key).iter().any(|it| it.target == *target);
            assert!(
                is_delivered && !share.is_ending(),
                "seed {seed}: {key} is left over on {target}"
            );
            let is_granted = key.workspace == target.workspace
                || self.grants.contains(&(key.workspace.clone(), target.workspace.clone()));
            assert!(is_granted, "seed {seed}: {key} outlives its grant on {target}");
            used.insert((&target.workspace, share.content.clone().unwrap()));
        }
        for (address, secret) in self.hub.all(Resource::Content) {
            let (content, owner) =
                (content_part(&address.name).unwrap().0, vault::owner(secret).unwrap());
            // It is stored before its share is allocated, which may wait for room.
            let is_awaited = self.deliveries(&owner).iter().any(|it| {
                it.target.workspace == address.workspace
                    && self.allocated.on(&it.target).all(|share| share.placement_ref.key() != owner)
            });
            assert!(
                is_awaited || used.contains(&(&address.workspace, content)),
                "seed {seed}: {address} is left over"
            );
        }
        for (target, member) in &self.members {
            let lost: BTreeSet<_> = self.lost_for_good(target).collect();
            let asked = self.allocated.on(target).map(|it| (&it.name, given(it)));
            let running = member.apps.iter().map(|(name, app)| (name, app.pods));
            let [asked, running]: [BTreeSet<_>; 2] = [
                asked.filter(|it| !lost.contains(it.0)).collect(),
                running.filter(|it| !lost.contains(it.0)).collect(),
            ];
            assert_eq!(running, asked, "seed {seed}: on {target}");
            assert_eq!(
                self.hub.get(&of_target(target)).unwrap()["status"]["phase"],
                "Ready",
                "seed {seed}: {target}"
            );
        }
    }

    /// The shares of an earlier revision whose manifests somebody has deleted. They can only run on as they are.
    fn lost_for_good(&self, target: &TargetKey) -> impl Iterator<Item = &String> {
        let is_lost = |share: &&AllocatedShare| {
            let placement = of_tenant(Resource::Placement, &share.placement_ref.key());
            self.hub.get(&placement).unwrap()["status"]["revision"] != share.revision
                && Pod::stored(&self.hub, &target.workspace, share.content.as_ref().unwrap())
                    .is_none()
        };
        self.allocated.on(target).filter(is_lost).map(|it| &it.name)
    }

    /// Whether a placement's decision lets it take more room on some target than its share.
    fn has_old_replicas(&self, key: &PlacementKey) -> bool {
        let Some(spec) = self.hub.get(&of_decision(key)).map(|it| &it["spec"]) else {
            return false;
        };
        let mut all = ["clusters", "leaving"].iter().filter_map(|it| spec[it].as_array()).flatten();
        all.any(|share| {
            let index = share["interim"].as_u64();
            index.map_or(0, |index| millicpu_of(&spec["interim"][index as usize]))
                > millicpu_of(share)
        })
    }

    /// With nothing broken, only a cycle or a placement that could not be decided anew keeps one from being Ready.
    pub(crate) fn check_all_is_ready(&mut self) {
        let placements: Vec<_> = self.hub.all(Resource::Placement).collect();
        let is_blocked = placements.iter().any(|(address, it)| {
            let key = PlacementKey::new(&address.workspace, &address.namespace, &address.name);
            let (status, holds_on) = (it["status"].to_string(), self.has_old_replicas(&key));
            status.contains("\"Cycle\"") || (it["status"]["phase"] != "Scheduled" && holds_on)
        });
        for (address, placement) in
            placements.into_iter().filter(|(_, it)| it["status"]["phase"] == "Scheduled")
        {
            let ready = condition(placement, "Ready");
            let may_wait = is_blocked && ready["reason"] != "Delivering";
            let is_done = ready["status"] == "True"
                && placement["status"]["decision"].get("leaving").is_none();
            assert!(
                is_done || may_wait,
                "seed {}: {address} is stuck: {}",
                self.seed,
                placement["status"]
            );
        }
        if is_blocked {
            self.count("held for good");
        }
    }
}

/// Whether the removal of a placement, or of an earlier one of its name, waits for an acknowledgement. A plan does not wait.
fn is_deletion_held(placement: &Value) -> bool {
    matches!(
        condition(placement, "Ready")["reason"].as_str(),
        Some("Deleting" | "WaitingForRemoval")
    ) && condition(placement, "Held")["reason"] == "HandoverBlocked"
}
