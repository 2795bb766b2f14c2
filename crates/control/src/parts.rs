//! The controller's state, and which part may touch what of it.
//!
//! Each part borrows what it needs for one piece of work. It may change what it borrows mutably, and tells the other
//! parts through the [`Store`]. The Planner's queries take `&mut` too, since they first take in what has changed.

use berth_decision::{Access, Planner};
use berth_placement_api::PlacementKey;

use crate::allocator::{Allocations, Allocator, Contents};
use crate::convert::Secrets;
use crate::definition::PlacementCrd;
use crate::health::{EditGate, HealthMonitor, Profiles, Targets};
use crate::publish::{Publications, Publisher, Reporter};
use crate::records::Records;
use crate::revisions::{RevisionKeeper, Revisions};
use crate::scheduler::Scheduler;
use crate::status::{Governance, StatusWriter, Tallies, WidePlacements, Workloads};
use crate::store::{Store, Work};
use crate::{Address, Settings};

#[derive(Debug)]
pub(crate) struct Parts {
    pub(crate) settings: Settings,
    pub(crate) store: Store,
    pub(crate) planner: Planner,
    pub(crate) records: Records,
    pub(crate) secrets: Secrets,
    pub(crate) allocations: Allocations,
    contents: Contents,
    pub(crate) revisions: Revisions,
    pub(crate) targets: Targets,
    edits: EditGate,
    profiles: Profiles,
    pub(crate) publications: Publications,
    pub(crate) governance: Governance,
    pub(crate) workloads: Workloads,
    pub(crate) tallies: Tallies,
    wide: WidePlacements,
}

impl Parts {
    pub(crate) fn new(settings: Settings) -> Self {
        let planner = settings.planner.clone().home(settings.home.clone()).require_trust();
        let placement_crd =
            if settings.kcp { PlacementCrd::Exported } else { PlacementCrd::Unknown };
        Self {
            store: Store::new(&settings.identity),
            planner: planner.default_access(Access::Unknown).paced(settings.pacing.clone()).build(),
            publications: Publications::new(settings.kcp),
            settings,
            records: Records { placement_crd, ..Records::default() },
            secrets: Secrets::default(),
            allocations: Allocations::default(),
            contents: Contents::default(),
            revisions: Revisions::default(),
            targets: Targets::default(),
            edits: EditGate::default(),
            profiles: Profiles::default(),
            governance: Governance::default(),
            workloads: Workloads::default(),
            tallies: Tallies::default(),
            wide: WidePlacements::default(),
        }
    }

    pub(crate) fn scheduler(&mut self) -> Scheduler<'_> {
        Scheduler {
            store: &mut self.store,
            planner: &mut self.planner,
            records: &mut self.records,
            settings: &self.settings,
            allocations: &self.allocations,
            revisions: &self.revisions,
            targets: &self.targets,
            publications: &self.publications,
        }
    }

    pub(crate) fn allocator(&mut self) -> Allocator<'_> {
        Allocator {
            store: &mut self.store,
            planner: &mut self.planner,
            allocations: &mut self.allocations,
            contents: &mut self.contents,
            settings: &self.settings,
            records: &self.records,
            secrets: &self.secrets,
            revisions: &self.revisions,
            targets: &self.targets,
            publications: &self.publications,
        }
    }

    pub(crate) fn status_writer(&mut self) -> StatusWriter<'_> {
        StatusWriter {
            store: &mut self.store,
            planner: &mut self.planner,
            records: &mut self.records,
            tallies: &mut self.tallies,
            wide: &mut self.wide,
            settings: &self.settings,
            allocations: &self.allocations,
            targets: &self.targets,
            publications: &self.publications,
        }
    }

    pub(crate) fn health_monitor(&mut self) -> HealthMonitor<'_> {
        HealthMonitor {
            store: &mut self.store,
            planner: &mut self.planner,
            targets: &mut self.targets,
            edits: &mut self.edits,
            profiles: &mut self.profiles,
            settings: &self.settings,
            records: &self.records,
            allocations: &self.allocations,
        }
    }

    pub(crate) fn publisher(&mut self) -> Publisher<'_> {
        Publisher {
            store: &mut self.store,
            planner: &mut self.planner,
            publications: &mut self.publications,
            settings: &self.settings,
            records: &self.records,
            targets: &self.targets,
        }
    }

    pub(crate) fn reporter(&mut self) -> Reporter<'_> {
        Reporter {
            store: &mut self.store,
            planner: &mut self.planner,
            publications: &mut self.publications,
            records: &self.records,
            allocations: &self.allocations,
            targets: &self.targets,
        }
    }

    pub(crate) fn revision_keeper(&mut self) -> RevisionKeeper<'_> {
        RevisionKeeper {
            store: &mut self.store,
            planner: &mut self.planner,
            revisions: &mut self.revisions,
            settings: &self.settings,
            records: &self.records,
            secrets: &self.secrets,
        }
    }

    /// Forgets a placement of which no part has anything left.
    pub(crate) fn tidy(&mut self, key: &PlacementKey) {
        if self.revisions.is_abandoned(key, self.records.get(key)) {
            self.store.queue_if_leading(Work::Revision(key.clone()));
        }
        let work = Work::Decision(key.clone());
        if self.records.get(key).is_some_and(crate::records::Record::is_empty)
            && !self.store.calls.is_busy(&work)
            && self.allocations.shares_of(key).next().is_none()
            && self.publications.destinations_of(key).next().is_none()
        {
            self.records.by_key.remove(key);
            self.wide.forget(key);
            self.store.pending_reads.remove(&Address::of_placement(key));
            self.store.queue.forget(&work);
        }
    }
}
