//! What must hold after every step.

use std::collections::{BTreeMap, BTreeSet};

use berth_control::{Address, Request, Resource};
use berth_placement_api::layout::record_name;
use berth_placement_api::{
    AllocatedShare, PlacementDecisionSpec, PlacementKey, TargetKey, WorkspacePath,
};
use serde::Deserialize;
use serde_json::Value;

use crate::allocated::PageChange;
use crate::argo_cd::{applications, set_of};
use crate::hub::Change;
use crate::member::{Member, Restore};
use crate::objects::{given, millicpu_of, path, placement_of, shares};
use crate::users::policy_address;
use crate::world::World;

/// What the checks remember since the fleet was last still.
#[derive(Debug, Default)]
pub(crate) struct Watchdog {
    /// Whether users and clusters do nothing in this round, so that nothing may change.
    is_calm: bool,
    /// The placements that a user's order lets lose replicas without waiting: deleted, evicted, displaced and the like.
    excused: BTreeSet<PlacementKey>,
    /// Those that select no manifests. That is an order to remove what syncers run of them, and nothing else.
    only_deciding: BTreeSet<PlacementKey>,
    /// The fewest replicas that each placement has asked for, in all or on each target. One that is made again may do both.
    asked: BTreeMap<PlacementKey, BTreeMap<bool, u64>>,
    /// The fewest targets that its decisions have listed.
    spread: BTreeMap<PlacementKey, usize>,
    /// The pairs of workspaces that have had no grant all this time.
    pub(crate) denied: BTreeSet<(WorkspacePath, WorkspacePath)>,
    /// Every region that each target has been in. Its watch and that of the policy may each be at any point.
    regions: BTreeMap<TargetKey, BTreeSet<String>>,
    /// Every region that the policy has admitted, or `None` if there was no policy at some time.
    admitted: Option<BTreeSet<String>>,
    /// The shares that decisions had when the round began.
    held_before: BTreeSet<(PlacementKey, TargetKey)>,
    /// Those that a user's order of an earlier round has withdrawn, and that are still to be removed.
    ordered_away: BTreeSet<(PlacementKey, TargetKey)>,
    /// The Deployments that must have a ready pod somewhere, and keep their data.
    pub(crate) must_serve: BTreeSet<String>,
    /// The placements that have vanished without being deleted, which is no order.
    pub(crate) vanished: BTreeSet<PlacementKey>,
    /// The objects of berth's own that a user is deleting.
    deleted: BTreeSet<Address>,
    /// Whether a decision has landed late or been lost, so that a leader may not know all that is promised.
    has_unknown_promises: bool,
}

impl World {
    pub(crate) fn begin_round(&mut self, is_calm: bool) {
        let pairs =
            ["root:a", "root:b"].into_iter().flat_map(|it| [(it, "root:edge"), (it, "root:fleet")]);
        let denied = pairs.map(|(tenant, provider)| (path(tenant), path(provider)));
        let earlier = std::mem::take(&mut self.watchdog);
        self.watchdog = Watchdog {
            is_calm,
            denied: denied.filter(|pair| !self.grants.contains(pair)).collect(),
            admitted: self.hub.get(&policy_address()).map(|it| [admitted_by(it)].into()),
            has_unknown_promises: self.members.iter().any(|(target, member)| {
                self.promised(target, |_| true) > member.cpu * 1000
                    || member.receiver.is_hub_restored()
            }),
            ..Watchdog::default()
        };
        for (address, object) in self.hub.objects.clone() {
            match address.resource {
                Resource::Placement => self.note_placement(&address, Some(&object)),
                Resource::Target => self.note_target(&address, &object),
                Resource::Decision => {
                    self.note_decision(&object);
                    let held = shares(&object).map(|(target, ..)| (placement_of(&object), target));
                    self.watchdog.held_before.extend(held);
                    let spec = PlacementDecisionSpec::deserialize(&object["spec"]).unwrap();
                    let withdrawn = spec.withdrawn().map(|it| (placement_of(&object), it));
                    let is_ordered = |share: &(PlacementKey, TargetKey)| {
                        earlier.excused.contains(&share.0) || earlier.ordered_away.contains(share)
                    };
                    self.watchdog.ordered_away.extend(withdrawn.filter(is_ordered));
                }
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
            let is_order = !self.watchdog.vanished.remove(&key);
            return self.excuse(|other| is_order && *other == key);
        };
        let replicas = spec.get("replicas").map_or(1, |it| it.as_u64().unwrap());
        let is_copied = spec.get("division").is_none_or(|it| it["mode"] == "Duplicate");
        if replicas == 0
            || placement.is_some_and(|it| !it["metadata"]["deletionTimestamp"].is_null())
        {
            self.excuse(|other| *other == key);
        }
        if spec["workloads"].as_array().is_some_and(Vec::is_empty) {
            self.watchdog.only_deciding.insert(key.clone());
        }
        let fewest =
            self.watchdog.asked.entry(key).or_default().entry(is_copied).or_insert(replicas);
        *fewest = replicas.min(*fewest);
    }

    fn note_decision(&mut self, decision: &Value) {
        let fewest = self.watchdog.spread.entry(placement_of(decision)).or_insert(usize::MAX);
        *fewest = shares(decision).count().min(*fewest);
    }

    fn wanted(&self, key: &PlacementKey) -> u64 {
        let copies =
            |is_copied| if is_copied { self.watchdog.spread[key].max(1) as u64 } else { 1 };
        self.watchdog.asked[key]
            .iter()
            .map(|(&is_copied, each)| each * copies(is_copied))
            .min()
            .unwrap()
    }

    fn is_evicting(&self) -> bool {
        self.hub
            .get(&policy_address())
            .is_some_and(|it| it["spec"]["rules"][0]["onViolation"] == "Evict")
    }

    fn note_target(&mut self, address: &Address, target: &Value) {
        let regions = self
            .watchdog
            .regions
            .entry(TargetKey::new(&address.workspace, &address.name))
            .or_default();
        regions.insert(target["metadata"]["labels"]["region"].as_str().unwrap().to_owned());
    }

    /// Lets the placements that may ever exist, and that this picks, lose replicas without waiting.
    pub(crate) fn excuse(&mut self, picks: impl Fn(&PlacementKey) -> bool) {
        let names = |workspace| {
            (0..=5).map(move |it| PlacementKey::new(workspace, "shop", &format!("p{it}")))
        };
        self.watchdog.excused.extend(self.workspaces.keys().flat_map(names).filter(picks));
    }

    pub(crate) fn note_deletion(&mut self, address: Address) {
        self.watchdog.has_unknown_promises |= address.resource == Resource::Decision;
        self.watchdog.deleted.insert(address);
    }

    pub(crate) fn note_late_write(&mut self, request: &Request) {
        self.watchdog.has_unknown_promises |= request.address.resource == Resource::Decision;
    }

    /// A placement starts where its Applications run, even if their room has been promised to another meanwhile.
    pub(crate) fn note_taken_up(&mut self, key: &PlacementKey) {
        for address in applications(&self.hub).iter().filter(|it| set_of(it) == &*key.name) {
            let target = TargetKey::new(&key.workspace, address.name.split_once('-').unwrap().1);
            self.watchdog.held_before.insert((key.clone(), target));
            self.watchdog.has_unknown_promises = true;
        }
    }

    pub(crate) fn is_excused(&self, key: &PlacementKey) -> bool {
        self.watchdog.excused.contains(key)
    }

    pub(crate) fn note_restore(&mut self) {
        self.watchdog.has_unknown_promises = true;
    }

    pub(crate) fn check_change(
        &mut self,
        Change { address, before, after }: &Change,
        page: Option<&PageChange>,
    ) {
        let (before, after) = (before.as_deref(), after.as_deref());
        if after.is_none() && self.watchdog.deleted.remove(address) {
            return;
        }
        match address.resource {
            Resource::Allocation => self.check_page(page.unwrap()),
            Resource::Decision => self.check_decision(before, after),
            // What goes with its CRD is no order to remove anything.
            Resource::Placement if self.placement_crd.is_none() => {}
            Resource::Placement => self.note_placement(address, after),
            Resource::Target => after.into_iter().for_each(|it| self.note_target(address, it)),
            Resource::Policy => {
                self.watchdog.admitted.take_if(|_| after.is_none());
                self.watchdog
                    .admitted
                    .iter_mut()
                    .for_each(|all| all.extend(after.map(admitted_by)));
                if self.is_evicting() {
                    self.excuse(|_| true);
                }
            }
            _ => {}
        }
    }

    fn check_decision(&mut self, before: Option<&Value>, after: Option<&Value>) {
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
        let listed = after.and_then(|it| it["spec"]["clusters"].as_array()).into_iter().flatten();
        for ((target, ..), share) in new.iter().zip(listed) {
            // Another cluster has taken the name of that one.
            if !self.members[target].has_served(share["clusterUid"].as_str()) {
                continue;
            }
            let is_written_again = before.is_none()
                && self.watchdog.held_before.contains(&(key.clone(), target.clone()));
            let runs_there = self.members[target].apps.contains_key(&record_name(&key));
            let is_new = !old.iter().any(|(known, ..)| known == target);
            if is_new && !is_written_again && !runs_there {
                self.check_permitted(&key, target);
            }
            // What already runs, or is allocated, is taken up, even if its room has been promised to another meanwhile.
            let is_allocated = self.allocated.on(target).any(|it| it.placement_ref.key() == key);
            self.watchdog.has_unknown_promises |= is_new && (runs_there || is_allocated);
            // This is more than is guaranteed. Capacity is committed in the pages, which are always checked.
            let (promised, cpu) = (self.promised(target, |_| true), self.members[target].cpu);
            let fits = promised <= cpu * 1000 || self.watchdog.has_unknown_promises;
            assert!(fits, "seed {seed}: {target} has {cpu} cpu, and is promised {promised}m");
        }
    }

    /// The thousandths of a cpu that some of the stored decisions' shares reserve on a member.
    pub(crate) fn promised(&self, target: &TargetKey, counts: fn(&Value) -> bool) -> u64 {
        let member: &Member = &self.members[target];
        let decisions = self.hub.all(Resource::Decision);
        let all = decisions.filter_map(|(_, it)| it["spec"]["clusters"].as_array()).flatten();
        let own = all.filter(|it| {
            it["clusterName"] == *target.name && member.has_served(it["clusterUid"].as_str())
        });
        own.filter(|it| counts(it)).map(millicpu_of).sum()
    }

    fn check_permitted(&self, key: &PlacementKey, target: &TargetKey) {
        let (seed, Watchdog { denied, admitted, regions, .. }) = (self.seed, &self.watchdog);
        let pair = (key.workspace.clone(), target.workspace.clone());
        assert!(!denied.contains(&pair), "seed {seed}: {key} is on {target} with no grant");
        let is_admitted = admitted.as_ref().is_none_or(|it| !it.is_disjoint(&regions[target]));
        assert!(is_admitted, "seed {seed}: {key} is on {target} against the policy");
    }

    fn check_page(&mut self, PageChange { target, before, after }: &PageChange) {
        let [old, new] =
            [before, after].map(|it| it.as_ref().map_or(&[][..], |it| &it.spec.shares));
        if old == new {
            return;
        }
        assert!(
            !self.watchdog.is_calm,
            "seed {}: an error changed the allocation of {target}",
            self.seed
        );
        self.check_capacity(target);
        for share in new.iter().filter(|it| !old.contains(it)) {
            // One that is listed again goes on from what its member was last given.
            let accepted =
                self.members[target].receiver.accepted(&share.name).map(|it| it.share.clone());
            let last = old.iter().find(|it| it.name == share.name).cloned().or(accepted);
            self.check_share(target, last.as_ref(), share);
        }
    }

    fn check_share(
        &mut self,
        target: &TargetKey,
        last: Option<&AllocatedShare>,
        share: &AllocatedShare,
    ) {
        let (seed, key) = (self.seed, share.placement_ref.key());
        let keeps_secret = self.allocated.pod(share).is_none_or(|pod| pod.keeps_secret);
        assert!(keeps_secret, "seed {seed}: {key} loses its Secret");
        let is_deleted =
            share.placement_ref.uid.as_ref().is_some_and(|it| self.deleted_placements.contains(it));
        assert!(
            is_deleted || !(share.withdrawn && share.delete_data),
            "seed {seed}: {key} loses its data, and nobody has deleted it"
        );
        let Some(last) = last else {
            let was_held = self.watchdog.held_before.contains(&(key.clone(), target.clone()));
            if !share.is_ending() && !was_held {
                self.check_permitted(&key, target);
            }
            return;
        };
        let (old, new) = (given(last), given(share));
        let is_ordered = is_deleted
            || self.watchdog.excused.contains(&key)
            || self.watchdog.only_deciding.contains(&key)
            || self.watchdog.ordered_away.contains(&(key.clone(), target.clone()));
        if new < old && !is_ordered && self.is_followed(target) {
            let ready = |given_here| self.ready_replicas(&key, (target, given_here));
            let (was, is) = (ready(old), ready(new));
            self.check_ready(&key, was, is, "move");
        }
    }

    /// No change takes the ready replicas below what they were, or below what is wanted if that is less.
    pub(crate) fn check_ready(
        &mut self,
        key: &PlacementKey,
        was: u64,
        is: u64,
        what: &'static str,
    ) {
        let (seed, wanted) = (self.seed, self.wanted(key));
        assert!(
            is >= was.min(wanted),
            "seed {seed}: {key} went from {was} ready to {is}, and wants {wanted}"
        );
        if is < was && is >= wanted && wanted > 0 {
            self.count(what);
        }
    }

    /// Whether a member follows its pages. One that is ahead of a restored hub does not.
    fn is_followed(&self, target: &TargetKey) -> bool {
        let member = &self.members[target];
        !member.receiver.is_hub_restored() && member.restore != Restore::Unnoticed
    }

    /// The ready replicas that have not been told to stop, with one target's count replaced.
    fn ready_replicas(&self, key: &PlacementKey, replaced: (&TargetKey, u64)) -> u64 {
        let on_member = self.members.iter().flat_map(|(target, member)| {
            member.apps.iter().filter(|(_, app)| app.placement == *key).map(move |(name, app)| {
                let listed = self.allocated.on(target).find(|it| it.name == *name);
                let listed = listed.filter(|_| self.is_followed(target));
                let told =
                    listed.or(member.receiver.accepted(name).map(|it| &it.share)).map_or(0, given);
                app.ready.min(if target == replaced.0 { replaced.1 } else { told })
            })
        });
        on_member.sum()
    }

    pub(crate) fn check_workloads(&self) {
        for name in &self.watchdog.must_serve {
            let (seed, mut members) = (self.seed, self.members.values());
            assert!(
                members.clone().any(|it| it.serving.contains(name)),
                "seed {seed}: {name} stops"
            );
            assert!(!members.any(|it| it.erased.contains(name)), "seed {seed}: {name} loses data");
        }
    }

    /// What a member runs fits it, and so does that together with what it has been told to run.
    pub(crate) fn check_capacity(&self, target: &TargetKey) {
        let member = &self.members[target];
        let mut taken: BTreeMap<&str, u64> =
            member.apps.iter().map(|(name, app)| (&**name, app.pods * app.cpu)).collect();
        let told =
            self.allocated.on(target).filter(|it| member.has_served(it.cluster_uid.as_deref()));
        // The syncer is the last gate. It must never be needed, unless the hub has lost what this member did.
        let told = told.filter(|_| member.restore == Restore::LostNothing);
        let accepted = member.receiver.accepted_names();
        let accepted = accepted.filter_map(|name| Some(&member.receiver.accepted(name)?.share));
        for share in told.chain(accepted) {
            let most = taken.entry(&share.name).or_default();
            *most = self.allocated.cpu(share).max(*most);
        }
        assert!(
            taken.values().sum::<u64>() <= member.cpu,
            "seed {}: {target} has {} cpu, and is given {taken:?}",
            self.seed,
            member.cpu
        );
    }
}

/// The region that the policy's one rule names.
fn admitted_by(policy: &Value) -> String {
    let rule = policy["spec"]["rules"][0]["celExpression"].as_str().unwrap();
    rule.split('\'').nth(3).unwrap().to_owned()
}
