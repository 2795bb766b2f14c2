//! The targets that have no syncer, and the ClusterProfiles that some of them stand for.
//!
//! Such a target is deleted only when the hub, asked for that very profile, says that there is none. A
//! watch that fails proves nothing, and neither does a hub that no longer serves the kind.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_placement_api::conditions::{READY, find, stamp};
use berth_placement_api::multicluster::{self, FROM_PROFILE};
use berth_placement_api::{
    Condition, SyncTarget, SyncTargetStatus, TargetKey, TargetPhase, Time, Timestamp,
};
use serde_json::{Map, Value, json};

use super::verdict::is_of_heartbeats;
use super::{HealthMonitor, set_ready};
use crate::store::CallResult;
use crate::store::Work;
use crate::{Action, Address, Resource, after};

/// Time for a manager to make a profile again, and for the deletion of a CRD to show as that.
const MISSING_FOR: Duration = Duration::from_secs(10);
const SIGHT_AWAITED_FOR: Duration = Duration::from_secs(1);
const NO_SYNCER: &str = "NoSyncer";

#[derive(Debug, Default)]
pub(crate) struct Profiles {
    /// The target that each profile would be, by namespace.
    by_name: BTreeMap<TargetKey, BTreeMap<String, SyncTarget>>,
    missing: BTreeMap<TargetKey, ProfileAbsence>,
}

/// How far it is proven that a target's profile is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ProfileAbsence {
    Since(Timestamp),
    Asked,
    Proven,
}

/// Whether a target's phase is from a time when it had no syncer.
pub(crate) fn is_without_heartbeats(status: &SyncTargetStatus) -> bool {
    find(&status.conditions, READY)
        .is_some_and(|it| [NO_SYNCER, FROM_PROFILE].contains(&&*it.reason))
}

/// The Ready condition of a target that has no syncer and this phase.
fn ready_in(phase: TargetPhase) -> Condition {
    let (holds, state) = match phase {
        TargetPhase::Ready => (Some(true), "is taken to be up"),
        TargetPhase::NotReady => (Some(false), "is down until its phase is set to Ready"),
        _ => (None, "is not used until its phase is set to Ready"),
    };
    Condition::new(READY, holds, NO_SYNCER, format!("It has no syncer, and {state}."))
}

/// Whether somebody has written the phase, and no Ready condition to match.
fn is_phase_new(status: &SyncTargetStatus) -> bool {
    status.phase.is_some_and(|phase| match find(&status.conditions, READY) {
        Some(ready) if ready.reason == NO_SYNCER => ready.status != ready_in(phase).status,
        Some(ready) => (ready.status == "True") != (phase == TargetPhase::Ready),
        None => true,
    })
}

/// The condition that a target with no syncer is about to get, if its phase has just been written.
pub(crate) fn coming_ready(target: &SyncTarget, now: Timestamp) -> Option<Condition> {
    let phase =
        target.status.phase.filter(|_| target.spec.no_syncer && is_phase_new(&target.status))?;
    let mut ready = ready_in(phase);
    ready.last_transition_time = Some(Time(now));
    Some(ready)
}

impl HealthMonitor<'_> {
    fn follows(&self, key: &TargetKey, namespace: &str) -> bool {
        let mut followed = self.settings.profile_namespaces.iter();
        followed.any(|(workspace, it)| *workspace == key.workspace && it == namespace)
    }

    pub(crate) fn take_profile(&mut self, address: &Address, profile: Option<&Value>) {
        let key = TargetKey::new(&address.workspace, &address.name);
        if !self.follows(&key, &address.namespace) {
            return;
        }
        let namespace = address.namespace.clone();
        let namesakes = self.profiles.by_name.entry(key.clone()).or_default();
        if let Some(profile) = profile {
            let is_new = namesakes.insert(namespace, multicluster::target(profile)).is_none();
            if is_new && namesakes.len() > 1 {
                tracing::warn!(object = %address, "only one profile of a name can be a target");
            }
        } else if namesakes.remove(&namespace).is_some() && namesakes.is_empty() {
            self.profiles.by_name.remove(&key);
        }
        // A standby keeps this work for when it leads.
        self.store.queue.add(Work::Target(key));
    }

    /// Has a target that is gone made again, if it has a profile.
    pub(crate) fn miss_target(&mut self, key: &TargetKey) {
        self.profiles.missing.remove(key);
        if self.profiles.by_name.contains_key(key) {
            self.store.queue.add(Work::Target(key.clone()));
        }
    }

    /// Makes the next write of a target that has no syncer.
    pub(crate) fn keep_without_syncer(&mut self, work: &Work, key: &TargetKey) {
        let (address, namesakes) = (Address::of_target(key), self.profiles.by_name.get(key));
        let is_in_sight = self.store.sees(&key.workspace, |sight| sight.provider);
        let Some(target) = self.targets.target(key) else {
            match namesakes.and_then(|it| it.values().next()) {
                Some(_) if !is_in_sight => {
                    self.store.queue.add_at(work.clone(), after(self.store.now, SIGHT_AWAITED_FOR));
                }
                Some(new) if self.store.versions.get(&address).is_none() => {
                    let new = SyncTarget::clone(new);
                    self.store.call(work, address, Action::Create(json!(new)));
                }
                _ => {}
            }
            return;
        };
        if !target.spec.no_syncer || !is_in_sight {
            return;
        }
        let source = (target.spec.cluster_profile.as_ref())
            .filter(|it| it.name == *key.name && self.follows(key, &it.namespace));
        let write = match source.map(|it| (it, namesakes.and_then(|all| all.get(&it.namespace)))) {
            Some((source, None)) => {
                let profile =
                    Address::new(Resource::Profile, &key.workspace, &source.namespace, &key.name);
                self.look_for_profile(work, key, profile);
                return;
            }
            Some((_, Some(wanted))) => self.mirror(target, wanted),
            None => self.presume_ready(target),
        };
        self.profiles.missing.remove(key);
        if let Some(patch) = write {
            let action =
                if patch["status"].is_null() { Action::Patch } else { Action::PatchStatus };
            self.store.patch(work, address, patch, action);
        }
    }

    /// The next patch that makes a target say what its profile does.
    fn mirror(&self, target: &SyncTarget, wanted: &SyncTarget) -> Option<Value> {
        let has_reported =
            |it: &SyncTarget| it.status.phase.unwrap_or_default() != TargetPhase::Pending;
        // A profile that has been made anew lacks its properties until it has a status.
        if has_reported(target) && !has_reported(wanted) {
            return None;
        }
        let [old, new] = [target, wanted].map(|it| it.metadata.labels.clone().unwrap_or_default());
        let dropped =
            old.keys().filter(|it| !new.contains_key(*it) && !multicluster::is_reserved(it));
        let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
        let labels: Map<_, _> = (dropped.map(|key| (key.clone(), Value::Null)))
            .chain(changed.map(|(key, value)| (key.clone(), json!(value))))
            .collect();
        if labels.is_empty() {
            self.status_patch(target, &wanted.status)
        } else {
            Some(json!({"metadata": {"labels": labels}}))
        }
    }

    /// Nothing tells how a target with neither a syncer nor a profile fares, unless somebody writes its phase.
    fn presume_ready(&self, target: &SyncTarget) -> Option<Value> {
        let old = &target.status;
        let reason = find(&old.conditions, READY).map_or("", |it| &it.reason);
        let phase = match old.phase {
            Some(phase) if reason == NO_SYNCER || is_phase_new(old) => phase,
            Some(_) if !is_of_heartbeats(reason) => return None,
            _ => TargetPhase::Ready,
        };
        let mut status = SyncTargetStatus::default();
        (status.phase, status.conditions) = (Some(phase), vec![ready_in(phase)]);
        status.kubernetes_version.clone_from(&old.kubernetes_version);
        self.status_patch(target, &status)
    }

    fn status_patch(&self, target: &SyncTarget, wanted: &SyncTargetStatus) -> Option<Value> {
        let (mut new, mut ready) = (target.clone(), wanted.conditions.clone());
        stamp(&mut ready, &target.status.conditions, target.metadata.generation, self.store.now);
        set_ready(&mut new, wanted.phase?, ready.pop()?);
        new.status.observed_generation = target.metadata.generation;
        new.status.kubernetes_version.clone_from(&wanted.kubernetes_version);
        (new.status != target.status).then(|| {
            json!({"status": {
                "phase": new.status.phase,
                "conditions": new.status.conditions,
                "observedGeneration": new.status.observed_generation,
                "kubernetesVersion": new.status.kubernetes_version,
            }})
        })
    }

    fn look_for_profile(&mut self, work: &Work, key: &TargetKey, profile: Address) {
        let missing = self
            .profiles
            .missing
            .entry(key.clone())
            .or_insert(ProfileAbsence::Since(self.store.now));
        match *missing {
            ProfileAbsence::Since(since) if self.store.now < after(since, MISSING_FOR) => {
                self.store.queue.add_at(work.clone(), after(since, MISSING_FOR));
            }
            ProfileAbsence::Since(_) | ProfileAbsence::Asked => {
                *missing = ProfileAbsence::Asked;
                self.store.call(work, profile, Action::Get);
            }
            ProfileAbsence::Proven => {
                tracing::info!(target = %key, "its ClusterProfile is gone");
                self.profiles.missing.remove(key);
                self.store.delete(work, Address::of_target(key));
            }
        }
    }

    pub(crate) fn target_answered(&mut self, key: &TargetKey, call_result: &CallResult) {
        if let Some(missing @ ProfileAbsence::Asked) = self.profiles.missing.get_mut(key) {
            let is_gone = matches!(call_result, CallResult::Done(None));
            *missing = if is_gone {
                ProfileAbsence::Proven
            } else {
                ProfileAbsence::Since(self.store.now)
            };
        }
    }
}
