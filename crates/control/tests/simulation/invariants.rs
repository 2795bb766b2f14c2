//! What must hold after every step.

use std::collections::{BTreeMap, BTreeSet};

use berth_control::{Action, Address, Request, Resource};
use berth_placement_api::{PlacementKey, TargetKey, WorkspacePath};
use serde_json::Value;

use crate::hub::{Change, uid};
use crate::member::{App, Member};
use crate::objects::{given, of_target, path, placement_of, pod_of, shares, target_of};
use crate::users::policy_address;
use crate::world::World;

const BLIND_ELECTION: &str = "election after a loss";

/// What the checks remember since the fleet was last still.
#[derive(Debug, Default)]
pub(crate) struct Watchdog {
    /// Whether users and clusters do nothing in this round, so that nothing may change.
    is_calm: bool,
    /// The placements that may lose replicas without waiting: deleted, evicted, displaced and the like.
    excused: BTreeSet<PlacementKey>,
    /// The fewest replicas that each placement has asked for, and whether that is on each target.
    asked: BTreeMap<PlacementKey, (u64, bool)>,
    /// The fewest targets that its decisions have listed.
    spread: BTreeMap<PlacementKey, usize>,
    /// The pairs of workspaces that have had no grant all this time.
    pub(crate) denied: BTreeSet<(WorkspacePath, WorkspacePath)>,
    /// The targets that the policy has rejected all this time.
    rejected: BTreeSet<TargetKey>,
    /// The objects of berth's own that somebody has deleted, and that it has not written again.
    pub(crate) lost: BTreeSet<Address>,
    /// The uids of bindings that a late request made. No precondition can stop a create.
    strays: BTreeSet<String>,
    /// Whether a late decision has landed. Its promises count for nothing, but stand until they are undone.
    has_late_decision: bool,
}

impl World {
    pub(crate) fn begin_round(&mut self, is_calm: bool) {
        let pairs =
            ["root:a", "root:b"].into_iter().flat_map(|it| [(it, "root:edge"), (it, "root:fleet")]);
        let denied = pairs.map(|(tenant, provider)| (path(tenant), path(provider)));
        self.watchdog = Watchdog {
            is_calm,
            denied: denied.filter(|pair| !self.grants.contains(pair)).collect(),
            rejected: self.members.keys().filter(|it| self.is_rejected(it)).cloned().collect(),
            // One that a later leader has adopted can outlast its round.
            has_late_decision: self.watchdog.has_late_decision
                && self.members.values().any(|it| self.promised(it) > it.cpu),
            ..Watchdog::default()
        };
        for (address, object) in self.hub.objects.clone() {
            match address.resource {
                Resource::Placement => self.note_placement(&address, Some(&object)),
                Resource::Decision => self.note_decision(&object),
                _ => {}
            }
        }
        let is_forced =
            |target: &Value| target["metadata"]["annotations"]["berth.dev/force-drain"] == "true";
        if self.is_evicting() || self.hub.all(Resource::Target).any(|(_, it)| is_forced(it)) {
            self.excuse(|_| true);
        }
    }

    fn note_placement(&mut self, address: &Address, placement: Option<&Value>) {
        let key = PlacementKey::new(&address.workspace, &address.namespace, &address.name);
        let Some(Value::Object(spec)) = placement.map(|it| &it["spec"]) else {
            return self.excuse(|other| *other == key);
        };
        let replicas = spec.get("replicas").map_or(1, |it| it.as_u64().unwrap());
        let is_copied = spec.get("division").is_none_or(|it| it["mode"] == "Duplicate");
        if replicas == 0
            || placement.is_some_and(|it| !it["metadata"]["deletionTimestamp"].is_null())
        {
            self.excuse(|other| *other == key);
        }
        let (fewest, _) = self.watchdog.asked.entry(key).or_insert((replicas, is_copied));
        *fewest = replicas.min(*fewest);
    }

    fn note_decision(&mut self, decision: &Value) {
        let fewest = self.watchdog.spread.entry(placement_of(decision)).or_insert(usize::MAX);
        *fewest = shares(decision).count().min(*fewest);
    }

    fn wanted(&self, key: &PlacementKey) -> u64 {
        let (replicas, is_copied) = self.watchdog.asked[key];
        replicas * if is_copied { self.watchdog.spread[key].max(1) as u64 } else { 1 }
    }

    fn is_evicting(&self) -> bool {
        self.hub
            .get(&policy_address())
            .is_some_and(|it| it["spec"]["rules"][0]["onViolation"] == "Evict")
    }

    fn is_rejected(&self, target: &TargetKey) -> bool {
        let both = self.hub.get(&policy_address()).zip(self.hub.get(&of_target(target)));
        both.is_some_and(|(policy, target)| {
            let region = target["metadata"]["labels"]["region"].to_string().replace('"', "'");
            !policy["spec"]["rules"][0]["celExpression"].as_str().unwrap().contains(&region)
        })
    }

    /// Lets the placements that may ever exist, and that this picks, lose replicas without waiting.
    pub(crate) fn excuse(&mut self, picks: impl Fn(&PlacementKey) -> bool) {
        let names = |workspace| {
            (0..=5).map(move |it| PlacementKey::new(workspace, "shop", &format!("p{it}")))
        };
        self.watchdog.excused.extend(self.workspaces.keys().flat_map(names).filter(picks));
    }

    pub(crate) fn note_election(&mut self) {
        if self.watchdog.lost.iter().any(|it| it.resource != Resource::Revision) {
            self.count(BLIND_ELECTION);
        }
    }

    /// Whether a leader has taken office while decisions or bindings were lost, and so could not know all that runs.
    pub(crate) fn has_forgotten(&self) -> bool {
        self.tally.contains_key(BLIND_ELECTION)
    }

    pub(crate) fn note_late_write(&mut self, request: &Request, is_deposed: bool) {
        match (request.address.resource, &request.action) {
            (Resource::Binding, Action::Create(binding)) => {
                let target = target_of(&request.address, binding);
                let is_decided = self.deliveries(&placement_of(binding)).iter().any(|it| {
                    (&it.target, u64::from(it.replicas)) == (&target, given(binding))
                        && binding["spec"]["revision"] == it.revision
                });
                if is_deposed || !is_decided || self.is_writing_decision(binding) {
                    self.count("stray binding");
                    self.watchdog
                        .strays
                        .insert(uid(self.hub.get(&request.address).unwrap()).to_owned());
                }
            }
            (Resource::Decision, action) if is_deposed || matches!(action, Action::Create(_)) => {
                self.count("late decision");
                self.watchdog.has_late_decision = true;
            }
            _ => {}
        }
    }

    /// Whether a decision for this binding's placement is on its way, which may have been made while the binding was absent.
    fn is_writing_decision(&self, binding: &Value) -> bool {
        let address = crate::objects::of_decision(&placement_of(binding));
        self.agenda.values().any(|it| matches!(it, crate::world::Happening::Land(_, request, _) if request.address == address))
    }

    pub(crate) fn check_change(&mut self, change: &Change) {
        let Change { address, before, after } = change;
        let (before, after) = (before.as_deref(), after.as_deref());
        let is_lost = self.watchdog.lost.contains(address);
        if after.is_some() {
            self.watchdog.lost.remove(address);
        }
        match address.resource {
            // That is a user's doing.
            _ if is_lost && after.is_none() => {}
            Resource::Binding => self.check_binding(change, is_lost),
            Resource::Decision => self.check_decision(before, after, is_lost),
            Resource::Placement => self.note_placement(address, after),
            Resource::Policy | Resource::Target => {
                let mut rejected = std::mem::take(&mut self.watchdog.rejected);
                rejected.retain(|target| self.is_rejected(target));
                self.watchdog.rejected = rejected;
                if self.is_evicting() {
                    self.excuse(|_| true);
                }
            }
            _ => {}
        }
        if !matches!(address.resource, Resource::Secret | Resource::SecretCopy | Resource::Revision)
        {
            let has_data = after.is_some_and(|it| {
                it["spec"]["manifests"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .any(|it| it.get("data").is_some())
            });
            assert!(!has_data, "seed {}: {address} holds the data of a Secret", self.seed);
        }
    }

    fn check_decision(&mut self, before: Option<&Value>, after: Option<&Value>, was_lost: bool) {
        let (seed, key) = (self.seed, placement_of(before.or(after).unwrap()));
        let [old, new] =
            [before, after].map(|it| it.into_iter().flat_map(shares).collect::<Vec<_>>());
        assert!(
            !self.watchdog.is_calm || old == new,
            "seed {seed}: an error moved {key} from {old:?} to {new:?}"
        );
        let victim = |decision: &Value| {
            let mut interim = decision["spec"]["interim"].as_array().into_iter().flatten();
            decision["spec"].get("preemptedBy").is_some()
                || interim.any(|it| it["preempted"] == true)
        };
        if before.is_some_and(victim) || after.is_some_and(victim) {
            self.count("preemption");
            self.watchdog.excused.insert(key.clone());
        }
        after.into_iter().for_each(|decision| self.note_decision(decision));
        // On its way into room that another has yet to give up, it holds no share, and runs on.
        let is_emptied = new.is_empty()
            && self
                .hub
                .all(Resource::Binding)
                .any(|(_, it)| placement_of(it) == key && given(it) > 0)
            && after.is_none_or(|it| it["spec"].get("leaving").is_none())
            && old.iter().any(|&(_, replicas, _)| replicas > 0);
        let may_be_emptied =
            self.watchdog.has_late_decision || self.watchdog.excused.contains(&key);
        assert!(
            !is_emptied || may_be_emptied,
            "seed {seed}: {key} lost all its shares for no reason"
        );
        for (target, ..) in &new {
            // Undoing a late decision puts back what was there.
            if !self.watchdog.has_late_decision
                && !was_lost
                && !old.iter().any(|(known, ..)| known == target)
            {
                self.check_permitted(&key, target);
            }
            let Some(member) = self.members.get(target) else { continue };
            let promised = self.promised(member);
            let is_fine =
                promised <= member.cpu || self.watchdog.has_late_decision || self.has_forgotten();
            assert!(
                is_fine,
                "seed {seed}: {target} has {} cpu, and is promised {promised}",
                member.cpu
            );
        }
    }

    /// The cpu that the stored decisions reserve on a member.
    fn promised(&self, member: &Member) -> u64 {
        let decisions = self.hub.all(Resource::Decision);
        let all = decisions.filter_map(|(_, it)| it["spec"]["clusters"].as_array()).flatten();
        let own = all.filter(|share| share["clusterUid"] == member.uid);
        own.filter_map(|it| it["resources"]["cpu"].as_str()?.parse::<u64>().ok()).sum()
    }

    fn check_permitted(&self, key: &PlacementKey, target: &TargetKey) {
        let pair = (key.workspace.clone(), target.workspace.clone());
        assert!(
            !self.watchdog.denied.contains(&pair),
            "seed {}: {key} is on {target} with no grant",
            self.seed
        );
        assert!(
            !self.watchdog.rejected.contains(target),
            "seed {}: {key} is on {target} against the policy",
            self.seed
        );
    }

    fn check_binding(&mut self, Change { address, before, after }: &Change, was_lost: bool) {
        let binding = after.as_deref().or(before.as_deref()).unwrap();
        let (seed, key, target) = (self.seed, placement_of(binding), target_of(address, binding));
        let [mut old, new] = [before, after].map(|it| it.as_deref().map_or(0, given));
        if was_lost {
            old = self
                .members
                .get(&target)
                .and_then(|it| it.apps.get(&address.name))
                .map_or(0, App::unbound_replicas);
        }
        if before.as_ref().zip(after.as_ref()).is_some_and(|(old, new)| old["spec"] == new["spec"])
        {
            return;
        }
        assert!(
            !self.watchdog.is_calm,
            "seed {seed}: an error changed the binding of {key} on {target}"
        );
        self.check_capacity(&target);
        if self.watchdog.strays.contains(uid(binding)) {
            return;
        }
        let runs = self.members.get(&target).is_some_and(|it| it.apps.contains_key(&address.name));
        let is_written_again = was_lost || (runs && self.has_forgotten());
        if before.is_none() && !is_written_again {
            self.check_permitted(&key, &target);
        }
        let has_secret = |it: &Option<std::rc::Rc<Value>>| {
            it.as_ref().map(|it| it["spec"]["manifests"][0]["kind"] == "Secret")
        };
        assert!(
            (has_secret(before), has_secret(after)) != (Some(true), Some(false)),
            "seed {seed}: {key} lost its Secret"
        );
        if new < old && !self.watchdog.excused.contains(&key) && !self.has_forgotten() {
            let ready = |given_here| self.ready_replicas(&key, (&target, given_here));
            let (was, is, wanted) = (ready(old), ready(new), self.wanted(&key));
            assert!(
                is >= was.min(wanted),
                "seed {seed}: {key} went from {was} ready to {is}, and wants {wanted}"
            );
            if is < was && is >= wanted && wanted > 0 {
                self.count("move");
            }
        }
    }

    /// The ready replicas that no binding has told to stop, with one binding's count replaced.
    fn ready_replicas(&self, key: &PlacementKey, replaced: (&TargetKey, u64)) -> u64 {
        let on_member = self.members.iter().flat_map(|(target, member)| {
            let bindings = member.bindings(&self.hub, target);
            member.apps.iter().filter(|(_, app)| app.placement == *key).map(move |(name, app)| {
                let binding = bindings.iter().find(|(address, _)| address.name == *name);
                let stored = binding.map_or(app.unbound_replicas(), |(_, binding)| given(binding));
                app.ready.min(if target == replaced.0 { replaced.1 } else { stored })
            })
        });
        on_member.sum()
    }

    /// What a target runs or has been told to run fits it.
    pub(crate) fn check_capacity(&self, target: &TargetKey) {
        let Some(member) = self.members.get(target) else { return };
        let taken = self.taken(target);
        assert!(
            taken.values().sum::<u64>() <= member.cpu || self.has_forgotten(),
            "seed {}: {target} has {} cpu, and is delivered {taken:?}",
            self.seed,
            member.cpu
        );
    }

    /// By binding, the cpu that a target runs or has been told to run.
    fn taken(&self, target: &TargetKey) -> BTreeMap<&str, u64> {
        let member = &self.members[target];
        let is_stray = |uid: &str| self.watchdog.strays.contains(uid);
        let running = member.apps.iter().filter(|(_, app)| !is_stray(&app.binding));
        let mut taken: BTreeMap<&str, u64> =
            running.map(|(name, app)| (&**name, app.pods * app.cpu)).collect();
        for (address, binding) in member.bindings(&self.hub, target) {
            let most = taken.entry(&address.name).or_default();
            *most = (given(binding) * pod_of(binding).1 * u64::from(!is_stray(uid(binding))))
                .max(*most);
        }
        taken
    }
}
