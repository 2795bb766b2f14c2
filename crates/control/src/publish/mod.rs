//! The publisher: it keeps the copies of a stored decision that `spec.publish` asks for.
//!
//! Other tools remove workloads when a copy lists less. So a copy follows only a stored decision, and
//! goes only when its placement is proven gone or is known not to name it.

mod argo;
mod condition;
mod outlet;
mod sig;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_decision::{Diff, Phase};
use berth_placement_api::{PlacementDecisionSpec, PlacementKey, TargetKey};
use foldhash::HashMap;
use serde_json::Value;

use self::condition::Progress;
pub(crate) use self::outlet::Outlet;
use crate::calls::Ending;
use crate::queue::Work;
use crate::status::Urgency;
use crate::{Action, Address, Controller, Resource, after};

/// Nothing tells an outlet that the object which had its name has gone.
const NAMES_RETRIED_AFTER: Duration = Duration::from_secs(5);

/// It knows nothing of the placements that do not publish.
#[derive(Debug, Default)]
pub(crate) struct Publisher {
    outlets: BTreeMap<Outlet, Copies>,
    /// The outlet, the slice and the uid of each object that is a copy.
    owners: HashMap<Address, (Outlet, usize, Value)>,
}

#[derive(Debug, Default)]
struct Copies {
    /// What the hub holds, as JSON, which takes a fraction of the memory.
    slices: BTreeMap<usize, Box<str>>,
    progress: Progress,
}

/// A target that a copy lists.
struct Listed {
    target: TargetKey,
    replicas: i32,
    is_leaving: bool,
}

impl Publisher {
    pub(crate) fn outlets_of(&self, key: &PlacementKey) -> impl Iterator<Item = &Outlet> {
        let first =
            Outlet { placement: key.clone(), resource: Resource::Decision, namespace: "".into() };
        self.outlets.range(first..).map(|(it, _)| it).take_while(move |it| it.placement == *key)
    }

    fn held(&self, outlet: &Outlet) -> BTreeMap<usize, Value> {
        let slices = self.outlets.get(outlet).into_iter().flat_map(|it| &it.slices);
        slices.map(|(&index, it)| (index, serde_json::from_str(it).unwrap_or_default())).collect()
    }
}

/// The targets with a share, and those that may still run what they had.
fn listed(decision: &PlacementDecisionSpec) -> Vec<Listed> {
    let staying = decision.clusters.iter().map(|it| Listed {
        target: TargetKey::new(&it.workspace, &it.cluster_name),
        replicas: it.replicas,
        is_leaving: false,
    });
    let leaving = decision.leaving.iter().filter_map(|it| {
        let replicas = decision.interim_at(it.interim).filter(|it| !it.withdrawn)?.replicas;
        let target = TargetKey::new(&it.workspace, &it.cluster_name);
        Some(Listed { target, replicas, is_leaving: true })
    });
    let mut all: Vec<_> = staying.chain(leaving).collect();
    all.sort_by(|a, b| a.target.cmp(&b.target));
    all
}

/// Whether a merge patch would change nothing.
fn says(held: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(name, field)| says(&held[name], field)),
        _ => held == wanted,
    }
}

impl Controller {
    /// Takes an object of a kind that copies have. It may be somebody else's.
    pub(crate) fn take_published(&mut self, address: &Address, object: Option<&Value>) {
        let old = self.publisher.owners.remove(address);
        if let Some((outlet, slice, _)) = &old {
            let slices = &mut self.publisher.outlets.entry(outlet.clone()).or_default().slices;
            slices.remove(slice);
            // A standby does no work that would forget it.
            if slices.is_empty() && self.term.is_none() {
                self.publisher.outlets.remove(outlet);
                self.tidy(&outlet.placement);
            }
            self.restate(&outlet.placement, Urgency::Soon);
        }
        let Some(object) = object else { return };
        let uid = &object["metadata"]["uid"];
        // An edit does not make a copy somebody else's.
        let known = old.filter(|(.., was)| was == uid).map(|(outlet, slice, _)| (outlet, slice));
        let Some((outlet, slice)) = known.or_else(|| Outlet::of(address, object)) else { return };
        let copies = self.publisher.outlets.entry(outlet.clone()).or_default();
        copies.slices.insert(slice, object.to_string().into());
        self.records.open(&outlet.placement);
        self.expect_owner(&outlet.placement);
        self.restate(&outlet.placement, Urgency::Soon);
        self.publisher.owners.insert(address.clone(), (outlet, slice, uid.clone()));
    }

    fn named_outlets(&self, key: &PlacementKey) -> impl Iterator<Item = Outlet> {
        let record = self.records.get(key).filter(|it| !it.is_gone);
        let spec = record.and_then(|it| it.placement.as_ref()?.spec());
        spec.into_iter().flat_map(|it| &it.publish).map(move |entry| Outlet::new(key, entry))
    }

    /// Brings up to date the copies that a placement has, and those that it asks for.
    pub(crate) fn publish_all(&mut self, key: &PlacementKey) {
        let all: BTreeSet<Outlet> =
            self.named_outlets(key).chain(self.publisher.outlets_of(key).cloned()).collect();
        for outlet in all {
            self.work_on(&Work::Publication(outlet));
        }
    }

    /// Makes the next write of one outlet, if it needs any.
    pub(crate) fn publish(&mut self, work: &Work, outlet: &Outlet) {
        let (key, held) = (&outlet.placement, self.publisher.held(outlet));
        let is_gone = self.records.get(key).is_some_and(|it| it.is_gone);
        let is_known = self.sees(&key.workspace, |sight| sight.tenant)
            && !self.doubts.contains(&Address::of_placement(key))
            && self.records.get(key).and_then(|it| it.placement.as_ref()?.spec()).is_some();
        if self.named_outlets(key).any(|it| it == *outlet) {
            let progress = if is_known { self.follow(work, outlet, &held) } else { Progress::Held };
            self.note_progress(outlet, progress);
        } else if held.is_empty() {
            self.publisher.outlets.remove(outlet);
            self.tidy(key);
        } else if is_gone || is_known {
            self.remove_slices(work, outlet, &held, 0);
        }
    }

    fn follow(&mut self, work: &Work, outlet: &Outlet, held: &BTreeMap<usize, Value>) -> Progress {
        let is_shared = self.settings.publish_namespaces.iter().any(|it| **it == *outlet.namespace);
        if !outlet.is_at_home() && !is_shared {
            let cause = "berth's operator must allow that namespace, with --publish-namespace";
            return self.publisher.refused("NamespaceNotAllowed", outlet, cause);
        }
        let Some(wanted) = self.wanted_slices(outlet, held) else {
            return if held.is_empty() { Progress::Undecided } else { Progress::Held };
        };
        let count = wanted.len();
        let differs = |(index, object): &(usize, Value)| {
            !held.get(index).is_some_and(|held| says(held, object))
        };
        match wanted.into_iter().find(differs) {
            Some((index, object)) if held.contains_key(&index) => {
                self.patch(work, outlet.address(index), object, Action::Patch);
            }
            Some((index, _)) if self.versions.get(&outlet.address(index)).is_some() => {
                self.queue.add_at(work.clone(), after(self.now, NAMES_RETRIED_AFTER));
                let cause = format!("{} is somebody else's", outlet.address(index).name);
                return self.publisher.refused("NameTaken", outlet, &cause);
            }
            Some((index, object)) => self.call(work, outlet.address(index), Action::Create(object)),
            None => self.remove_slices(work, outlet, held, count),
        }
        match self.publisher.outlets.get(outlet).map(|it| &it.progress) {
            _ if !self.calls.is_busy(work) => Progress::Current,
            // A refusal stands until a write gets through.
            Some(refused @ Progress::Refused(..)) => refused.clone(),
            _ => Progress::Writing,
        }
    }

    /// What an outlet's slices are to be, in the order in which to write them, if that is certain.
    fn wanted_slices(
        &mut self,
        outlet: &Outlet,
        held: &BTreeMap<usize, Value>,
    ) -> Option<Vec<(usize, Value)>> {
        let key = &outlet.placement;
        let record = self.records.get(key).filter(|it| it.is_in_step())?;
        let uid = record.placement.as_ref().filter(|it| it.is_fed)?.uid();
        let own = record.decision.as_ref().filter(|it| it.placement.uid.as_deref() == uid);
        let uid = uid.unwrap_or_default();
        let listed = own.map(|it| listed(&it.spec())).unwrap_or_default();
        if listed.is_empty() {
            let outcome = self.planner.is_decided(key).then(|| self.planner.outcome(key))??;
            let is_certain = match outcome.phase {
                Phase::Scheduled | Phase::Completed => true,
                // Only one that has had something can have lost it.
                Phase::Unschedulable => held.values().any(|it| outlet::is_for(it, uid)),
                _ => false,
            };
            if !is_certain || outcome.change != Diff::None || record.writing.is_some() {
                return None;
            }
        }
        if !outlet.is_sliced() {
            return Some(vec![(0, argo::render(outlet, uid, &listed))]);
        }
        // With a target that cannot be read, its entry would lose its reference.
        let profile =
            |it: &Listed| Some(self.monitor.target(&it.target)?.spec.cluster_profile.as_ref());
        let present = listed.iter().filter(|it| !self.is_target_gone(&it.target));
        let listed = present.map(|it| Some((it, profile(it)?))).collect::<Option<Vec<_>>>()?;
        Some(sig::render(outlet, uid, &listed, held))
    }

    fn is_target_gone(&self, target: &TargetKey) -> bool {
        let address = Address::of_target(target);
        self.sees(&target.workspace, |sight| sight.provider)
            && self.versions.get(&address).is_none()
            && !self.doubts.contains(&address)
    }

    /// Deletes the last of the slices from `first` on that is not being deleted already.
    fn remove_slices(
        &mut self,
        work: &Work,
        outlet: &Outlet,
        held: &BTreeMap<usize, Value>,
        first: usize,
    ) {
        let stays = |(_, it): &(&usize, &Value)| it["metadata"]["deletionTimestamp"].is_null();
        if let Some((&index, _)) = held.range(first..).rfind(stays) {
            self.delete(work, outlet.address(index));
        }
    }

    pub(crate) fn publication_answered(&mut self, outlet: &Outlet, ending: Ending) {
        let progress = match ending {
            Ending::Done(_) => Progress::Writing,
            Ending::Overtaken => {
                let cause = "somebody else has written an object of its name";
                self.publisher.refused("CopyRefused", outlet, cause)
            }
            Ending::Refused(cause) => self.publisher.refused("CopyRefused", outlet, &cause),
        };
        self.note_progress(outlet, progress);
    }

    fn note_progress(&mut self, outlet: &Outlet, progress: Progress) {
        let copies = self.publisher.outlets.entry(outlet.clone()).or_default();
        // A conflict is usually over before the status is written.
        let urgency = if progress == Progress::Current { Urgency::Soon } else { Urgency::Later };
        if copies.progress != progress {
            copies.progress = progress;
            self.restate(&outlet.placement, urgency);
        }
    }
}
