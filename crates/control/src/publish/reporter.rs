//! The reporter: it tells the Planner how the shares fare that other tools deploy, as the allocator does for syncers.

use std::collections::BTreeMap;

use berth_decision::{Observed, Planner};
use berth_placement_api::names::{READY_REPLICAS_ANNOTATION_PREFIX, REPORTED_COPY_ANNOTATION};
use berth_placement_api::{Labels, PlacementKey, TargetKey};
use serde::Deserialize;
use serde_json::Value;

use super::applications::{Deployed, Generator};
use super::condition::Progress;
use super::entries::{entries, entry_name};
use super::share_report::{Degradation, PendingScaleDown, Report};
use super::{Publications, named_destinations};
use crate::allocator::Allocations;
use crate::health::Targets;
use crate::records::Records;
use crate::store::{Destination, Notice, Store, Urgency, Work};
use crate::{Address, Resource, Visibility};

/// Whether the consumers of a placement's copies report on its shares. The greater prevails.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reporting {
    /// None ever has, or the placement asks for the timer.
    #[default]
    Nobody,
    Current,
    /// What they say is about to be known.
    Awaited,
    /// It cannot be read, for this reason.
    Unreadable(String),
}

/// What is reported of one placement that only decides, and publishes.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Reports {
    pub(crate) reporting: Reporting,
    /// For each target that the Planner has been told of.
    pub(crate) shares: BTreeMap<TargetKey, Report>,
    /// The destinations that have ever been reported on.
    pub(super) reported: Vec<Destination>,
    cuts: BTreeMap<(Destination, String), PendingScaleDown>,
}

pub(crate) struct Reporter<'a> {
    pub(crate) store: &'a mut Store,
    pub(crate) planner: &'a mut Planner,
    pub(crate) publications: &'a mut Publications,
    pub(crate) records: &'a Records,
    pub(crate) allocations: &'a Allocations,
    pub(crate) targets: &'a Targets,
}

/// The slices of one destination, as the hub holds them.
type ObservedSlices = BTreeMap<usize, Value>;

/// The replicas that a copy gives each cluster. The SIG's format has none.
fn counts(destination: &Destination, held: &ObservedSlices) -> BTreeMap<String, u32> {
    let all = held.values().flat_map(|copy| entries(destination, copy));
    all.filter_map(|it| Some((it.name().to_owned(), it.replicas()?))).collect()
}

/// The annotations by which a consumer reports on a copy: the name of each, its cluster, and its value.
pub(super) fn report_annotations(copy: &Value) -> impl Iterator<Item = (&str, &str, &Value)> {
    let all = copy["metadata"]["annotations"].as_object().into_iter().flatten();
    all.filter_map(|(name, value)| {
        Some((&**name, name.strip_prefix(READY_REPLICAS_ANNOTATION_PREFIX)?, value))
    })
}

/// What a consumer has written on the copies, if anything.
fn annotated(held: &ObservedSlices) -> Option<Deployed> {
    let report = |(name, cluster, value): (&str, &str, &Value)| {
        let report = match value.as_str().and_then(|it| it.parse().ok()) {
            Some(ready) => Report { given: ready, ready, degradation: None },
            None => Report::none(Degradation::failing(
                "InvalidReport",
                format!(
                    "the annotation {name} of its copy must be a number of replicas, not {value}"
                ),
            )),
        };
        (cluster.to_owned(), report)
    };
    let reports: BTreeMap<_, _> = held.values().flat_map(report_annotations).map(report).collect();
    let message =
        format!("its copy has no annotation {READY_REPLICAS_ANNOTATION_PREFIX}NAME for it");
    (!reports.is_empty())
        .then(|| Deployed { reports, absence: Degradation::pending("NoReport", message) })
}

impl Publications {
    pub(crate) fn reports(&self, key: &PlacementKey) -> Option<&Reports> {
        self.reports.get(key)
    }

    /// Whether it is another tool, and not a syncer, that says how a share fares.
    pub(crate) fn reports_on(&self, key: &PlacementKey, target: &TargetKey) -> bool {
        self.reports(key).is_some_and(|it| it.shares.contains_key(target))
    }

    /// Why it is not known what Argo CD has made of a destination's copy, if it is not.
    pub(super) fn why_unknown(&self, destination: &Destination) -> Option<Reporting> {
        match &self.argo_cd.visibility {
            _ if destination.is_sliced() => None,
            Visibility::Current => None,
            Visibility::Listing => Some(Reporting::Awaited),
            Visibility::Unreadable(cause) => Some(Reporting::Unreadable(format!(
                "Argo CD's Applications cannot be read: {cause}"
            ))),
        }
    }

    /// What Argo CD has made of a destination's copy, if it reads that.
    pub(super) fn applications(
        &self,
        destination: &Destination,
        held: &ObservedSlices,
        targets: &Targets,
    ) -> Option<Deployed> {
        if destination.is_sliced() {
            return None;
        }
        let unwritten = destination.metadata(0, "");
        let metadata = held.get(&0).map_or(&unwritten, |it| &it["metadata"]);
        let labels = Labels::deserialize(&metadata["labels"]).unwrap_or_default();
        let is_target = |name: &str| {
            targets.target(&TargetKey::new(&destination.placement.workspace, name)).is_some()
        };
        self.argo_cd.deployed(
            (&destination.address(0), &labels),
            &counts(destination, held),
            is_target,
        )
    }
}

impl Reporter<'_> {
    /// Takes one of Argo CD's objects, or its deletion.
    pub(crate) fn take_argo_cd(&mut self, address: &Address, object: Option<&Value>) {
        let argo_cd = &mut self.publications.argo_cd;
        let generators = match address.resource {
            Resource::ApplicationSet => argo_cd.take_set(address, object),
            _ => argo_cd.take_application(address, object),
        };
        // At the end of a list, everything is looked at.
        if argo_cd.visibility != Visibility::Current {
            return;
        }
        let owners = &self.publications.owners;
        for Generator { name, .. } in generators {
            let (resource, namespace) = (Resource::PublishedDecision, &address.namespace);
            let read: Vec<_> = match name {
                Some(name) => Vec::from_iter(owners.get(&Address::new(
                    resource,
                    &address.workspace,
                    namespace,
                    &name,
                ))),
                None => owners.values().filter(|(it, ..)| *it.namespace == **namespace).collect(),
            };
            for (destination, ..) in read {
                self.store.notify(Notice::Reports(destination.placement.clone()));
            }
        }
    }

    pub(crate) fn see_argo_cd(&mut self, visibility: Visibility) {
        self.publications.argo_cd.visibility = visibility;
        let mut keys: Vec<_> = self.publications.reports.keys().cloned().collect();
        keys.sort();
        keys.into_iter().for_each(|key| self.store.notify(Notice::Reports(key)));
    }

    /// Tells the Planner what is reported of a placement now.
    pub(crate) fn follow(&mut self, key: &PlacementKey) {
        let record = self.records.get(key).filter(|it| !it.is_gone && self.store.term.is_some());
        let placement = record.and_then(|it| it.placement.as_ref());
        let spec = placement.and_then(|it| it.spec());
        if placement.is_some() && spec.is_none() {
            // It cannot be read, which is no reason to start a timer.
            let has_copies = self.publications.destinations_of(key).next().is_some();
            return self.planner.expect_reports(key, has_copies);
        }
        let spec = spec.filter(|it| it.only_decides() && !it.publish.is_empty());
        let old = self.publications.reports.remove(key);
        let new = spec.map(|spec| match spec.overlap_seconds {
            Some(_) => Reports::default(),
            None => self.gather(key, old.as_ref().unwrap_or(&Reports::default())),
        });
        self.planner
            .expect_reports(key, new.as_ref().is_some_and(|it| it.reporting != Reporting::Nobody));
        for target in old.iter().flat_map(|it| it.shares.keys()) {
            let is_listed = new.as_ref().is_some_and(|it| it.shares.contains_key(target));
            if !is_listed && !self.is_allocated(key, target) {
                // The last word on a share would be remembered, and trusted if its cluster were down.
                self.planner.observe(key, target, Observed::Absent);
                self.planner.observe(key, target, Observed::Unknown);
            }
        }
        if old != new {
            self.store.enqueue_status(key, Urgency::Soon);
        }
        let Some(new) = new else { return };
        for (target, report) in &new.shares {
            let is_current = new.reporting == Reporting::Current;
            self.planner.observe(
                key,
                target,
                if is_current { report.observed() } else { Observed::Unknown },
            );
        }
        if let Some(until) = new.cuts.values().filter_map(|it| it.until).min() {
            self.store.queue.add_at(Work::Placement(key.clone()), until);
        }
        self.publications.reports.insert(key.clone(), new);
    }

    /// Whether a syncer still runs something of a share, which is the allocator's to report.
    fn is_allocated(&self, key: &PlacementKey, target: &TargetKey) -> bool {
        self.allocations.share(key, target).is_some_and(|it| it.last().is_some())
    }

    fn gather(&self, key: &PlacementKey, old: &Reports) -> Reports {
        let decision = self.records.get(key).and_then(|it| it.decision.as_ref());
        let listed = decision.iter().flat_map(|it| it.listed.iter());
        let listed: Vec<_> = listed.filter(|(target, _)| !self.is_allocated(key, target)).collect();
        let mut new = Reports::default();
        for destination in named_destinations(self.records, key) {
            let held = self.publications.held(&destination);
            let (reporting, sources) =
                self.sources(&destination, &held, old.reported.contains(&destination));
            new.reporting = reporting.max(new.reporting);
            new.reported.extend((!sources.is_empty()).then(|| destination.clone()));
            let name_of = |target| entry_name(&destination, target, self.targets);
            let decided: BTreeMap<_, _> =
                listed.iter().map(|&(it, &count)| (name_of(it), count)).collect();
            let written = counts(&destination, &held);
            for Deployed { mut reports, absence } in sources {
                for (cluster, report) in reports.iter_mut().filter(|_| !held.is_empty()) {
                    let decided = decided.get(&**cluster).copied().unwrap_or(0);
                    let asked = if destination.is_sliced() {
                        decided
                    } else {
                        decided.min(written.get(cluster).copied().unwrap_or(0))
                    };
                    let place = (destination.clone(), cluster.clone());
                    if let Some(cut) = PendingScaleDown::next(
                        old.cuts.get(&place).copied(),
                        asked,
                        report,
                        self.store.now,
                    ) {
                        cut.limit(report);
                        new.cuts.insert(place, cut);
                    }
                }
                for &(target, _) in &listed {
                    let report = reports
                        .get(name_of(target))
                        .cloned()
                        .unwrap_or_else(|| Report::none(absence.clone()));
                    new.shares
                        .entry(target.clone())
                        .and_modify(|it| it.join(&report))
                        .or_insert(report);
                }
            }
        }
        new
    }

    /// Whoever reports on a destination's copies, and how far that is known.
    fn sources(
        &self,
        destination: &Destination,
        held: &ObservedSlices,
        was_reported: bool,
    ) -> (Reporting, Vec<Deployed>) {
        let applications = self.publications.applications(destination, held, self.targets);
        let mut sources: Vec<_> = applications.into_iter().chain(annotated(held)).collect();
        let is_marked =
            |copy: &Value| !copy["metadata"]["annotations"][REPORTED_COPY_ANNOTATION].is_null();
        if sources.is_empty() && (was_reported || held.values().any(is_marked)) {
            let message = "no ApplicationSet reads its copy any more, and nothing else reports on it. \
                           To move on a timer instead, set spec.overlapSeconds";
            sources.push(Deployed {
                reports: BTreeMap::new(),
                absence: Degradation::failing("NoReport", message),
            });
        }
        // A copy that is about to be written may turn out to be there already, with reports on it.
        let progress = self.publications.destinations.get(destination).map(|it| &it.progress);
        let is_unseen = held.is_empty() && matches!(progress, None | Some(Progress::Writing));
        let known = match (is_unseen, sources.is_empty()) {
            (true, _) => Reporting::Awaited,
            (false, true) => Reporting::Nobody,
            (false, false) => Reporting::Current,
        };
        (self.publications.why_unknown(destination).unwrap_or(known), sources)
    }
}
