//! How a live fleet gets from one result to the next.
//!
//! The ledger holds where everything should be. [`step`] visits each placement for which something
//! has changed, and [`course`] works out the next decision that is safe to store: its shares, and by
//! [`berth_pacing`] what each target may run meanwhile. Both check against the [`books`], which count
//! what the hub may hold. All that must outlast the process is in the decisions.

mod barred;
mod books;
mod brake;
mod completion;
mod course;
mod edits;
mod failback;
mod fuel;
mod observe;
mod overcommit;
mod replace;
mod stable;
mod step;
mod succession;
mod terms;
mod waits;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berth_manifests::SavedRevision;
use berth_pacing::{Observation, Pacing};
use berth_placement_api::conditions::{HELD, find};
use berth_placement_api::{HoldReason, PlacementKey, Timestamp, WorkspacePath};
use berth_scheduler_core::{Fleet, Slot, TargetSet};
use foldhash::HashMap;

use self::books::Books;
use self::brake::Brakes;
pub(crate) use self::brake::Ration;
use self::edits::TargetEdits;
pub(crate) use self::failback::Failback;
pub(crate) use self::fuel::Fuel;
use self::succession::Succession;
pub use self::terms::{Brake, Counters, Wait};
use self::waits::Waits;
use crate::holds::listed;
use crate::ledger::Record;
use crate::planner::Rota;
use crate::preempt::Eviction;
use crate::{HeldBack, Id, Planner};

/// What a paced Planner knows besides the objects.
#[derive(Debug)]
pub(crate) struct Movement {
    pacing: Pacing,
    /// By row.
    tracks: Vec<Track>,
    tenants: HashMap<WorkspacePath, BTreeSet<Id>>,
    books: Books,
    waits: Waits,
    brakes: Brakes,
    edits: TargetEdits,
    /// The placements whose next decision is to be worked out.
    to_visit: Rota,
    alarms: BTreeSet<(Timestamp, Id)>,
    /// The targets that may have been promised more than they have.
    to_audit: BTreeSet<Slot>,
    /// The shares that have been observed since the last step.
    to_date: BTreeSet<(Id, Slot)>,
}

/// The same for one placement.
#[derive(Debug, Default)]
struct Track {
    seen: BTreeMap<Slot, Box<Observation>>,
    /// The stored record and the one being written, as they are in the books.
    booked: [Option<Arc<Record>>; 2],
    /// The shares that it has lost since its last visit, and that do not wait for replacements.
    evictions: BTreeMap<Slot, berth_pacing::Eviction>,
    /// The targets that a rule rejects, as of its last visit.
    barred: TargetSet,
    alarm: Option<Timestamp>,
    failback: Failback,
    /// What its last visit held back.
    held_back: Vec<HeldBack>,
    /// Its last stable revision, which may be the current one.
    stable: Option<Arc<SavedRevision>>,
    succession: Succession,
    /// How many writes in a row were refused.
    refusals: u32,
    /// Whether it is short, and may preempt once its last victims have left.
    holds_fire: bool,
    /// If its turn is unfinished: the ledger's version when that began.
    began_at: Option<u64>,
}

impl Movement {
    pub(crate) fn new(pacing: Pacing) -> Self {
        Self {
            pacing,
            tracks: Vec::new(),
            tenants: HashMap::default(),
            books: Books::default(),
            waits: Waits::default(),
            brakes: Brakes::default(),
            edits: TargetEdits::default(),
            to_visit: Rota::default(),
            alarms: BTreeSet::new(),
            to_audit: BTreeSet::new(),
            to_date: BTreeSet::new(),
        }
    }

    fn track(&self, id: Id) -> &Track {
        &self.tracks[id.index()]
    }

    fn track_mut(&mut self, id: Id) -> &mut Track {
        &mut self.tracks[id.index()]
    }

    pub(crate) fn open(&mut self, id: Id, key: &PlacementKey) {
        self.tracks.resize_with(self.tracks.len().max(id.index() + 1), Track::default);
        self.to_visit.remove(id);
        self.tenants.entry(key.workspace.clone()).or_default().insert(id);
    }

    /// Forgets a placement that has nothing in the books.
    fn close(&mut self, id: Id, key: &PlacementKey) {
        self.set_alarm(id, None);
        self.waits.set(id, Vec::new(), Vec::new());
        self.brakes.set_held(id, Vec::new());
        self.edits.set_spared(id, Vec::new());
        *self.track_mut(id) = Track::default();
        unlist(&mut self.tenants, &key.workspace, id);
    }

    /// Whether a placement keeps a share only because of a brake, or of an edit that waits.
    pub(crate) fn spares(&self, id: Id) -> bool {
        self.brakes.holds(id) || self.edits.spared(id).next().is_some()
    }

    /// What pacing holds back of a placement.
    pub(crate) fn held_back(&self, id: Id, fleet: &Fleet) -> Vec<HeldBack> {
        let mut all = self.track(id).held_back.clone();
        all.extend(self.brakes.held_back(id));
        let mut edited: Vec<_> = self.edits.spared(id).map(|slot| fleet.key(slot)).collect();
        edited.sort();
        let mut reasons = self
            .edits
            .spared(id)
            .filter_map(|slot| find(&fleet.target(slot)?.status.conditions, HELD));
        let is_braked =
            reasons.any(|it| HoldReason::named(&it.reason) == Some(HoldReason::TooManyTargetEdits));
        let (reason, until) = if is_braked {
            (HoldReason::TooManyTargetEdits, "because such edits would disrupt much of the fleet")
        } else {
            (HoldReason::TargetEditsSettling, "until such edits have stopped")
        };
        all.extend((!edited.is_empty()).then(|| {
            let what = format_args!(
                "An edit of labels or taints would drive it off {}, or change its overrides there. It stays as it is {until}",
                listed(&edited)
            );
            HeldBack::new(reason, what, "let it move now", "berth acknowledge")
        }));
        all
    }

    pub(crate) fn placements_of(&self, tenant: &WorkspacePath) -> Vec<Id> {
        self.tenants.get(tenant).into_iter().flatten().copied().collect()
    }

    fn set_alarm(&mut self, id: Id, time: Option<Timestamp>) {
        if let Some(old) = std::mem::replace(&mut self.track_mut(id).alarm, time) {
            self.alarms.remove(&(old, id));
        }
        self.alarms.extend(time.map(|time| (time, id)));
    }

    pub(crate) fn note_write(&mut self, id: Id, landed: bool) {
        let refusals = &mut self.track_mut(id).refusals;
        *refusals = if landed { 0 } else { refusals.saturating_add(1) };
    }

    pub(crate) fn note_preemption(&mut self, victim: Id, losses: &[Eviction]) {
        for Eviction { slot, left, .. } in losses {
            let left = left.as_ref().map_or(0, |share| share.replicas);
            self.track_mut(victim).evictions.insert(*slot, berth_pacing::Eviction::Preempted(left));
        }
    }

    pub(crate) fn note_failback(&mut self, id: Id, failback: Failback) {
        self.track_mut(id).failback = failback;
    }

    pub(crate) fn forget_evictions(&mut self, id: Id) {
        self.track_mut(id).evictions.clear();
    }
}

impl Planner {
    /// Running totals of the work done.
    pub fn counters(&self) -> Counters {
        let meter = &self.verdicts.meter;
        Counters { rule_evaluations: meter.evaluations, rule_errors: meter.errors, ..self.counters }
    }
}

/// Takes a placement out of an index, which keeps no empty set.
fn unlist<K: Eq + std::hash::Hash>(index: &mut HashMap<K, BTreeSet<Id>>, key: &K, id: Id) {
    if index.get_mut(key).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
        index.remove(key);
    }
}
