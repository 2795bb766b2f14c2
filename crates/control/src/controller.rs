//! The state machine: news and answers in, requests out.

use std::collections::{BTreeMap, BTreeSet};

use berth_decision::{Access, Budget, Planner};
use berth_placement_api::{PlacementKey, Timestamp, WorkspacePath};
use foldhash::HashMap;

use crate::calls::{Calls, Ending};
use crate::edits::EditGate;
use crate::health::Monitor;
use crate::intake::{SecretData, Workspace};
use crate::profiles::Profiles;
use crate::proof::Doubts;
use crate::publish::Publisher;
use crate::queue::{Queue, Work};
use crate::records::{PlacementCrd, Records};
use crate::revisions::Revisions;
use crate::status::Governed;
use crate::stuck::StuckTimers;
use crate::versions::{News, Version, Versions};
use crate::{Address, Answer, Event, Request, RequestId, Resource, Settings};

/// The most work that one tick looks at, so that news and answers are never kept waiting for long.
const WORK_PER_TICK: usize = 256;

/// The scheduler loop, the binder, the status aggregator and the health monitor.
///
/// It starts as a standby, and leads from [`Event::Elected`] on. One that has lost its Lease is dropped.
#[derive(Debug)]
pub struct Controller {
    pub(crate) settings: Settings,
    pub(crate) now: Timestamp,
    /// `None` in a standby.
    pub(crate) term: Option<i64>,
    pub(crate) planner: Planner,
    pub(crate) queue: Queue,
    pub(crate) calls: Calls,
    pub(crate) versions: Versions,
    pub(crate) workspaces: BTreeMap<WorkspacePath, Workspace>,
    pub(crate) records: Records,
    pub(crate) revisions: Revisions,
    pub(crate) monitor: Monitor,
    pub(crate) edits: EditGate,
    pub(crate) placement_crd: PlacementCrd,
    /// The placements that have lost their decisions, and whose bindings cannot be read yet.
    pub(crate) awaiting_bindings: BTreeSet<PlacementKey>,
    pub(crate) doubts: Doubts,
    pub(crate) publisher: Publisher,
    pub(crate) profiles: Profiles,
    pub(crate) secrets: HashMap<Address, SecretData>,
    pub(crate) governed: BTreeMap<Address, Governed>,
    /// The events that are to be created.
    pub(crate) events: HashMap<Address, serde_json::Value>,
    pub(crate) rejections: BTreeMap<String, u64>,
    pub(crate) stuck: StuckTimers,
    /// How many decisions are handed out and not settled.
    pub(crate) deciding: usize,
}

/// What one call of [`Controller::tick`] asks for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use = "each request must be sent and answered"]
pub struct Tick {
    /// The calls to make.
    pub requests: Vec<Request>,
    /// When to tick again even if nothing happens. It is `now` if there is more to do.
    pub wake_at: Option<Timestamp>,
    /// How many turns the Planner gave.
    pub turns: usize,
}

impl Controller {
    /// A standby that knows nothing yet.
    pub fn new(mut settings: Settings) -> Self {
        settings.concurrency = settings.concurrency.max(2);
        let planner = settings.planner.clone().home(settings.home.clone());
        let planner = planner.default_access(Access::Unknown).paced(settings.pacing.clone());
        Self {
            settings,
            now: Timestamp::MIN,
            term: None,
            planner: planner.build(),
            queue: Queue::default(),
            calls: Calls::default(),
            versions: Versions::default(),
            workspaces: BTreeMap::new(),
            records: Records::default(),
            revisions: Revisions::default(),
            monitor: Monitor::default(),
            edits: EditGate::default(),
            placement_crd: PlacementCrd::Unknown,
            awaiting_bindings: BTreeSet::new(),
            doubts: Doubts::default(),
            publisher: Publisher::default(),
            profiles: Profiles::default(),
            secrets: HashMap::default(),
            governed: BTreeMap::new(),
            events: HashMap::default(),
            rejections: BTreeMap::new(),
            stuck: StuckTimers::default(),
            deciding: 0,
        }
    }

    /// Takes news.
    pub fn handle(&mut self, event: Event, now: Timestamp) {
        self.now = self.now.max(now);
        match event {
            Event::Seen(address, object) => {
                match self.versions.seen(&address, Version::of(&object)) {
                    News::Newer => self.ingest(&address, Some(object)),
                    News::Known => {}
                    News::Unplaced => {
                        if let Some(work) = self.records.owner(&address).cloned() {
                            self.doubt(work, address);
                        }
                    }
                }
            }
            Event::Gone(address, uid) => self.take_gone(&address, &uid),
            Event::Sight(path, sight) => self.take_sight(&path, &sight),
            Event::CutOff(path, ancestor) => self.take_cut_off(&path, ancestor),
            Event::WorkspaceGone(path) => self.forget_workspace(&path),
            Event::Access { tenant, provider, access } => {
                self.publisher.denials.set_access(&tenant, &provider, access);
                self.take_access(tenant, provider, access);
            }
            Event::Elected(term) if self.term.is_none() => self.take_office(term),
            Event::Definition(Resource::Placement, uid) => {
                self.placement_crd = uid.map_or(PlacementCrd::Gone, PlacementCrd::Present);
            }
            Event::Definition(Resource::Workload, uid) => self.planner.set_workload_definition(uid),
            Event::Definition(..) | Event::Elected(_) => {}
        }
    }

    pub(crate) fn take_gone(&mut self, address: &Address, uid: &str) {
        if self.versions.gone(address, uid, self.now) {
            self.ingest(address, None);
        }
    }

    /// Takes the answer to a request.
    pub fn answer(&mut self, id: RequestId, answer: Answer, now: Timestamp) {
        self.now = self.now.max(now);
        let Some((work, ending)) = self.conclude(id, answer) else { return };
        match &ending {
            // A status waits for more news before it is written again.
            Some(Ending::Done(_)) if matches!(work, Work::Placement(_)) => {}
            Some(Ending::Done(_)) if !matches!(work, Work::Proof(_)) => {
                self.queue.add(work.clone());
            }
            _ => self.queue.retry(work.clone(), self.now),
        }
        match (&work, ending) {
            (Work::Decision(key), ending) => self.decision_answered(key, ending),
            (Work::Binding(key, target), Some(ending)) => {
                self.binding_answered(key, target, ending);
            }
            (Work::Placement(key), Some(ending)) => self.placement_answered(key, &ending),
            (Work::Publication(outlet), Some(ending)) => self.publication_answered(outlet, ending),
            (Work::Target(key), Some(ending)) => self.target_answered(key, &ending),
            (Work::Proof(address), Some(Ending::Done(found))) => {
                self.take_proof(address, found.as_ref());
            }
            _ => {}
        }
    }

    /// Does a bounded amount of work. A standby asks for nothing.
    pub fn tick(&mut self, now: Timestamp) -> Tick {
        self.now = self.now.max(now);
        if self.term.is_none() {
            // The Planner has no placements yet, and would pile up its notes of what has changed.
            let _ = self.planner.place(self.now, Budget::steps(0));
            return Tick::default();
        }
        self.check_echoes();
        let next_check = self.check_health();
        let has_room = |this: &Self| this.calls.unanswered() < this.settings.concurrency;
        for _ in 0..WORK_PER_TICK {
            let Some(work) = has_room(self).then(|| self.queue.next(self.now)).flatten() else {
                break;
            };
            self.work_on(&work);
        }
        let turns = self.planner.counters().turns;
        let next_step = self.step();
        let next_work = self.queue.wake_at(self.now).filter(|_| has_room(self));
        Tick {
            requests: std::mem::take(&mut self.calls.outbox),
            wake_at: [Some(next_check), next_step, next_work].into_iter().flatten().min(),
            turns: (self.planner.counters().turns - turns) as usize,
        }
    }

    pub(crate) fn work_on(&mut self, work: &Work) {
        if self.is_calling(work) {
            return;
        }
        match work {
            Work::Decision(key) => self.store_decision(work, key),
            Work::Binding(key, target) => self.bind(work, key, target),
            Work::Placement(key) => {
                self.publish_all(key);
                self.save_revision(key);
                self.tend_placement(work, key);
            }
            Work::Revision(key) => self.store_revision(work, key),
            Work::Publication(outlet) => self.publish(work, outlet),
            Work::Target(key) => {
                self.keep_without_syncer(work, key);
                if !self.calls.is_busy(work) {
                    self.report_target(work, key);
                }
            }
            Work::Governance(address) => self.report_governed(work, address),
            Work::Proof(address) => self.ask_for_proof(work, address),
            Work::Event(address) => self.send_event(work, address),
        }
        if !self.calls.is_busy(work) && !self.records.is_refused(work) {
            self.queue.forgive(work);
        }
        if let Work::Decision(key) | Work::Binding(key, _) | Work::Placement(key) = work {
            self.tidy(key);
        }
    }
}
