//! The publisher: it keeps the copies of a stored decision that `spec.publish` asks for.
//!
//! Other tools remove workloads when a copy lists less. So a copy follows only a stored decision, keeps
//! its last clusters until there are others, and goes only when its placement was deleted or does not name it.
//!
//! The [`Reporter`] reads what those tools make of the copies.

mod applications;
mod argo;
mod condition;
mod deletion;
mod destination;
mod entries;
mod origin;
mod reporter;
mod share_report;
mod sig;
mod template;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_decision::{Diff, Phase, Planner};
use berth_placement_api::names::REPORTED_COPY_ANNOTATION;
use berth_placement_api::{PlacementKey, TargetKey};
use foldhash::HashMap;
use serde_json::Value;

use self::applications::ArgoCd;
use self::condition::Progress;
use self::deletion::{CopyAction, DeniedProviders, is_orphaned};
use self::entries::{Entry, entries, keeping};
pub(crate) use self::origin::RunningShares;
use self::reporter::report_annotations;
pub(crate) use self::reporter::{Reporter, Reporting, Reports};
use crate::decision::Decision;
use crate::health::Targets;
use crate::records::{Record, Records};
use crate::store::{CallResult, Destination, Notice, Store, Urgency, Work};
use crate::{Action, Address, Resource, Settings, Visibility, after};

/// Nothing tells a destination that the object which had its name has gone.
const NAMES_RETRIED_AFTER: Duration = Duration::from_secs(5);

/// It knows nothing of the placements that do not publish.
#[derive(Debug, Default)]
pub(crate) struct Publications {
    destinations: BTreeMap<Destination, PublishedCopies>,
    /// The destination, the slice and the uid of each object that is a copy.
    owners: HashMap<Address, (Destination, usize, Value)>,
    pub(crate) denials: DeniedProviders,
    argo_cd: ArgoCd,
    reports: HashMap<PlacementKey, Reports>,
}

#[derive(Debug, Default)]
struct PublishedCopies {
    /// What the hub holds, as JSON, which takes a fraction of the memory.
    slices: BTreeMap<usize, Box<str>>,
    progress: Progress,
}

/// What the slices of one destination are to say, in the order in which to write them.
struct Wanted {
    slices: Vec<(usize, Value)>,
    /// The clusters that they list only because the decision has none.
    kept: Vec<String>,
}

/// A target that a copy lists.
struct PublishedTarget {
    target: TargetKey,
    replicas: i32,
    is_leaving: bool,
}

impl Publications {
    /// On kcp, no export serves Argo CD's kinds, so there are none to wait for.
    pub(crate) fn new(is_kcp: bool) -> Self {
        let mut new = Self::default();
        if is_kcp {
            new.argo_cd.visibility = Visibility::Current;
        }
        new
    }

    pub(crate) fn destinations_of(&self, key: &PlacementKey) -> impl Iterator<Item = &Destination> {
        let first = Destination {
            placement: key.clone(),
            resource: Resource::Decision,
            namespace: "".into(),
        };
        self.destinations
            .range(first..)
            .map(|(it, _)| it)
            .take_while(move |it| it.placement == *key)
    }

    /// Whether a deleted placement must stay until its copies are marked, because only it says that they are to stay.
    pub(crate) fn has_copies_to_orphan(
        &self,
        key: &PlacementKey,
        record: &Record,
        is_placement_crd_gone: bool,
    ) -> bool {
        let is_unmarked = |destination| self.held(destination).values().any(|it| !is_orphaned(it));
        self.destinations_of(key).any(is_unmarked)
            && CopyAction::of(record, is_placement_crd_gone) == Some(CopyAction::Orphan)
    }

    fn held(&self, destination: &Destination) -> BTreeMap<usize, Value> {
        let slices = self.destinations.get(destination).into_iter().flat_map(|it| &it.slices);
        slices.map(|(&index, it)| (index, serde_json::from_str(it).unwrap_or_default())).collect()
    }
}

/// The targets with a share, and those that are to go on running what they had.
fn listed(stored: &Decision) -> Vec<PublishedTarget> {
    let decision = stored.spec();
    let staying = decision.clusters.iter().map(|it| {
        let target = TargetKey::new(&it.workspace, &it.cluster_name);
        let replicas = stored.listed.get(&target).map_or(it.replicas, |it| it.cast_signed());
        PublishedTarget { target, replicas, is_leaving: false }
    });
    let leaving = decision.leaving.iter().filter_map(|it| {
        let replicas = decision.interim_at(it.interim).filter(|it| !it.withdrawn)?.replicas;
        let target = TargetKey::new(&it.workspace, &it.cluster_name);
        let is_stopping = stored.listed.get(&target) == Some(&0);
        (!is_stopping).then_some(PublishedTarget { target, replicas, is_leaving: true })
    });
    let mut all: Vec<_> = staying.chain(leaving).collect();
    all.sort_by(|a, b| a.target.cmp(&b.target));
    all
}

/// Has a write note that the copy is reported on, and drop the reports on clusters that it does not list.
///
/// Such a report would pass for that of a later share.
fn reconcile_reports(
    destination: &Destination,
    write: &mut Value,
    held: Option<&Value>,
    names: &BTreeSet<String>,
    reports: Option<&Reports>,
) {
    let annotations = &mut write["metadata"]["annotations"];
    if reports.is_some_and(|it| it.reported.contains(destination)) {
        annotations[REPORTED_COPY_ANNOTATION] = "true".into();
    }
    for (annotation, ..) in
        held.into_iter().flat_map(report_annotations).filter(|it| !names.contains(it.1))
    {
        annotations[annotation] = Value::Null;
    }
}

/// Whether a merge patch would change nothing.
fn says(held: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(name, field)| says(&held[name], field)),
        _ => held == wanted,
    }
}

pub(crate) struct Publisher<'a> {
    pub(crate) store: &'a mut Store,
    pub(crate) planner: &'a mut Planner,
    pub(crate) publications: &'a mut Publications,
    pub(crate) settings: &'a Settings,
    pub(crate) records: &'a Records,
    pub(crate) targets: &'a Targets,
}

/// The destinations that a placement asks for.
fn named_destinations(records: &Records, key: &PlacementKey) -> impl Iterator<Item = Destination> {
    let record = records.get(key).filter(|it| !it.is_gone);
    let spec = record.and_then(|it| it.placement.as_ref()?.spec());
    spec.into_iter().flat_map(|it| &it.publish).map(move |entry| Destination::new(key, entry))
}

impl Publisher<'_> {
    /// Takes an object of a kind that copies have. It may be somebody else's.
    pub(crate) fn take_published(&mut self, address: &Address, object: Option<&Value>) {
        let old = self.publications.owners.remove(address);
        if let Some((destination, slice, _)) = &old {
            let slices =
                &mut self.publications.destinations.entry(destination.clone()).or_default().slices;
            slices.remove(slice);
            // A standby does no work that would forget it.
            if slices.is_empty() && self.store.term.is_none() {
                self.publications.destinations.remove(destination);
                self.store.notify(Notice::Released(destination.placement.clone()));
            }
            self.store.notify(Notice::Reports(destination.placement.clone()));
            self.store.enqueue_status(&destination.placement, Urgency::Soon);
        }
        let Some(object) = object else { return };
        let uid = &object["metadata"]["uid"];
        // An edit does not make a copy somebody else's.
        let known =
            old.filter(|(.., was)| was == uid).map(|(destination, slice, _)| (destination, slice));
        let Some((destination, slice)) = known.or_else(|| Destination::of(address, object)) else {
            return;
        };
        let copies = self.publications.destinations.entry(destination.clone()).or_default();
        copies.slices.insert(slice, object.to_string().into());
        self.store.notify(Notice::Mentioned(destination.placement.clone()));
        self.store.notify(Notice::Reports(destination.placement.clone()));
        self.store.enqueue_status(&destination.placement, Urgency::Soon);
        self.publications.owners.insert(address.clone(), (destination, slice, uid.clone()));
    }

    /// The destinations that a placement has copies in, and those that it asks for.
    pub(crate) fn destinations(&self, key: &PlacementKey) -> BTreeSet<Destination> {
        named_destinations(self.records, key)
            .chain(self.publications.destinations_of(key).cloned())
            .collect()
    }

    /// Makes the next write of one destination, if it needs any.
    pub(crate) fn publish(&mut self, work: &Work, destination: &Destination) {
        let (key, held) = (&destination.placement, self.publications.held(destination));
        let copy_action = self
            .records
            .get(key)
            .and_then(|it| CopyAction::of(it, self.records.placement_crd.is_gone()));
        let is_known = self.store.sees(&key.workspace, |sight| sight.tenant)
            && !self.store.pending_reads.contains(&Address::of_placement(key))
            && self.records.get(key).and_then(|it| it.placement.as_ref()?.spec()).is_some();
        if copy_action.is_none()
            && named_destinations(self.records, key).any(|it| it == *destination)
        {
            let progress =
                if is_known { self.follow(work, destination, &held) } else { Progress::Held };
            self.note_progress(destination, progress);
        } else if held.is_empty() {
            self.publications.destinations.remove(destination);
            self.store.notify(Notice::Released(key.clone()));
        } else if copy_action == Some(CopyAction::Orphan) {
            if let Some((&index, _)) = held.iter().find(|(_, it)| !is_orphaned(it)) {
                self.store.patch(
                    work,
                    destination.address(index),
                    deletion::orphaning(),
                    Action::Patch,
                );
            }
        } else if copy_action.map_or(is_known, |it| it == CopyAction::Delete)
            && !held.values().any(is_orphaned)
        {
            self.remove_slices(work, destination, &held, 0);
        }
    }

    fn follow(
        &mut self,
        work: &Work,
        destination: &Destination,
        held: &BTreeMap<usize, Value>,
    ) -> Progress {
        let is_shared =
            self.settings.publish_namespaces.iter().any(|it| **it == *destination.namespace);
        if !destination.is_at_home() && !is_shared {
            let cause = "berth's operator must allow that namespace, with --publish-namespace";
            return self.publications.refused("NamespaceNotAllowed", destination, cause);
        }
        let Some(Wanted { slices: mut wanted, kept }) = self.wanted_slices(destination, held)
        else {
            return if held.is_empty() { Progress::Undecided } else { Progress::Held };
        };
        let acknowledgement =
            self.records.get(&destination.placement).and_then(deletion::acknowledgement);
        let names = wanted.iter().flat_map(|(_, it)| entries(destination, it));
        let names = names.map(|it| it.name().to_owned()).collect();
        let reports = self.publications.reports(&destination.placement);
        for (index, write) in &mut wanted {
            reconcile_reports(destination, write, held.get(index), &names, reports);
            deletion::annotate(write, held.get(index), acknowledgement);
        }
        let count = wanted.iter().map(|(index, _)| index + 1).max().unwrap_or(0);
        let differs = |(index, object): &(usize, Value)| {
            !held.get(index).is_some_and(|held| says(held, object))
        };
        match wanted.into_iter().find(differs) {
            Some((index, object)) if held.contains_key(&index) => {
                self.store.patch(work, destination.address(index), object, Action::Patch);
            }
            Some((index, _)) if self.store.versions.get(&destination.address(index)).is_some() => {
                self.store.queue.add_at(work.clone(), after(self.store.now, NAMES_RETRIED_AFTER));
                let cause = format!("{} is somebody else's", destination.address(index).name);
                return self.publications.refused("NameTaken", destination, &cause);
            }
            Some((index, object)) => {
                self.store.call(work, destination.address(index), Action::Create(object));
            }
            None => self.remove_slices(work, destination, held, count),
        }
        match self.publications.destinations.get(destination).map(|it| &it.progress) {
            _ if !self.store.calls.is_busy(work) && kept.is_empty() => Progress::Current,
            _ if !self.store.calls.is_busy(work) => Progress::NoReplacement(kept),
            // A refusal stands until a write gets through.
            Some(refused @ Progress::Refused(..)) => refused.clone(),
            _ => Progress::Writing,
        }
    }

    /// What a destination's slices are to say, if that is certain.
    fn wanted_slices(
        &mut self,
        destination: &Destination,
        held: &BTreeMap<usize, Value>,
    ) -> Option<Wanted> {
        let key = &destination.placement;
        let record = self.records.get(key).filter(|it| it.is_in_step())?;
        let uid = record.placement.as_ref().filter(|it| it.is_fed)?.uid();
        let own = record.decision.as_ref().filter(|it| it.placement.uid.as_deref() == uid);
        let uid = uid.unwrap_or_default();
        let mut listed = own.map(|it| listed(it)).unwrap_or_default();
        listed.retain(|it| !(destination.is_sliced() && self.is_target_gone(&it.target)));
        // Those wait for replacements that are not even decided.
        let is_reported =
            self.publications.reports(key).is_some_and(|it| it.reporting != Reporting::Nobody);
        let is_stranded = is_reported && !held.is_empty() && listed.iter().all(|it| it.is_leaving);
        if listed.is_empty() || is_stranded {
            listed.clear();
            let outcome = self.planner.is_decided(key).then(|| self.planner.outcome(key))??;
            if outcome.change != Diff::None || record.writing.is_some() {
                return None;
            }
            let has_ended = outcome.phase.is_success() && outcome.phase != Phase::Scheduled;
            // To its readers, a copy that appears empty is the same as one that is emptied.
            if held.is_empty() && !has_ended {
                return None;
            }
            let kept =
                self.last_clusters(destination, uid, held, outcome.wanted_replicas == Some(0));
            if !has_ended && !kept.kept.is_empty() {
                return Some(kept);
            }
        }
        let slices = if destination.is_sliced() {
            // With a target that cannot be read, its entry would lose its reference.
            let profile = |it: &PublishedTarget| {
                Some(self.targets.target(&it.target)?.spec.cluster_profile.as_ref())
            };
            let listed = listed.iter().map(|it| Some((it, profile(it)?)));
            sig::render(destination, uid, &listed.collect::<Option<Vec<_>>>()?, held)
        } else {
            vec![(0, argo::render(destination, uid, &listed))]
        };
        Some(Wanted { slices, kept: Vec::new() })
    }

    /// The slices as they are, less what an acknowledgement or a withdrawn grant takes out of them.
    fn last_clusters(
        &self,
        destination: &Destination,
        uid: &str,
        held: &BTreeMap<usize, Value>,
        is_scaled_to_zero: bool,
    ) -> Wanted {
        let acknowledgement =
            self.records.get(&destination.placement).and_then(deletion::acknowledgement);
        let is_denied = |entry: &Entry<'_>| {
            let mut providers =
                self.publications.denials.providers_denying(&destination.placement.workspace);
            providers.any(|provider| match entry.workspace() {
                Some(workspace) => workspace == provider.as_str(),
                None => self.targets.target(&TargetKey::new(provider, entry.name())).is_some(),
            })
        };
        let mut wanted = Wanted { slices: Vec::new(), kept: Vec::new() };
        for (&index, copy) in held {
            let is_released = deletion::is_released_by(copy, acknowledgement);
            let kept: Vec<_> =
                entries(destination, copy).filter(|it| !is_released && !is_denied(it)).collect();
            let mut write = keeping(destination, &kept, is_scaled_to_zero);
            write["metadata"] = destination.metadata(index, uid);
            wanted.slices.push((index, write));
            wanted.kept.extend(kept.iter().map(|it| it.name().to_owned()));
        }
        wanted
    }

    fn is_target_gone(&self, target: &TargetKey) -> bool {
        let address = Address::of_target(target);
        self.store.sees(&target.workspace, |sight| sight.provider)
            && self.store.versions.get(&address).is_none()
            && !self.store.pending_reads.contains(&address)
    }

    /// Deletes the last of the slices from `first` on that is not being deleted already.
    fn remove_slices(
        &mut self,
        work: &Work,
        destination: &Destination,
        held: &BTreeMap<usize, Value>,
        first: usize,
    ) {
        let stays = |(_, it): &(&usize, &Value)| it["metadata"]["deletionTimestamp"].is_null();
        if let Some((&index, _)) = held.range(first..).rfind(stays) {
            self.store.delete(work, destination.address(index));
        }
    }

    pub(crate) fn publication_answered(
        &mut self,
        destination: &Destination,
        call_result: CallResult,
    ) {
        let progress = match call_result {
            CallResult::Done(_) => Progress::Writing,
            CallResult::Overtaken => {
                let cause = "somebody else has written an object of its name";
                self.publications.refused("CopyRefused", destination, cause)
            }
            CallResult::Refused(cause) => {
                self.publications.refused("CopyRefused", destination, &cause)
            }
        };
        self.note_progress(destination, progress);
    }

    fn note_progress(&mut self, destination: &Destination, progress: Progress) {
        let copies = self.publications.destinations.entry(destination.clone()).or_default();
        // A conflict is usually over before the status is written.
        let urgency = if progress == Progress::Current { Urgency::Soon } else { Urgency::Later };
        if copies.progress != progress {
            copies.progress = progress;
            self.store.notify(Notice::Reports(destination.placement.clone()));
            self.store.enqueue_status(&destination.placement, urgency);
        }
    }
}
