//! How a live fleet gets from one result to the next.
//!
//! The [`Placer`](crate::Placer) holds where everything should be, and knows nothing of this module: it leaves [`notices`].
//! Each function here borrows the two, and its signature says which it may change.
//!
//! [`step`] visits each placement for which something
//! has changed, and [`next_decision`] works out the next decision that is safe to store: its shares, and by
//! [`berth_pacing`] what each target may run meanwhile. Both check against the [`reservations`], which count
//! what the hub may hold. All that must outlast the process is in the decisions.

pub(crate) mod brake;
mod completion;
pub(crate) mod edits;
mod next_decision;
pub(crate) mod observe;
mod overcommit;
pub(crate) mod placer_events;
mod replace;
mod reports;
mod reservations;
pub(crate) mod rule_budget;
pub(crate) mod stable;
pub(crate) mod step;
pub(crate) mod succession;
mod violations;
pub(crate) mod waits;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berth_manifests::SavedRevision;
use berth_pacing::{Observation, Pacing};
use berth_placement_api::conditions::{HELD, find};
use berth_placement_api::{HoldReason, PlacementKey, Timestamp, WorkspacePath};
use berth_scheduler_core::{Fleet, Slot, TargetSet};
use foldhash::HashMap;

use self::brake::Brakes;
use self::edits::TargetEdits;
pub use self::reports::{Brake, Counters, Wait};
use self::reservations::Reservations;
use self::succession::{Succession, Successions};
use self::waits::Waits;
use crate::holds::listed;
use crate::ledger::Record;
use crate::placer::{Failback, FairQueue};
use crate::{HeldBack, Id};

/// What a paced Planner knows besides the objects.
#[derive(Debug)]
pub(crate) struct Movement {
    pacing: Pacing,
    /// By row.
    move_states: Vec<MoveState>,
    tenants: HashMap<WorkspacePath, BTreeSet<Id>>,
    reservations: Reservations,
    waits: Waits,
    brakes: Brakes,
    successions: Successions,
    pub(crate) edits: TargetEdits,
    /// The placements whose next decision is to be worked out.
    to_visit: FairQueue,
    /// Those that gave up nothing at their last visit, because their turn was due. It may then be found needless.
    visited_early: BTreeSet<Id>,
    alarms: BTreeSet<(Timestamp, Id)>,
    /// The targets that may have been promised more than they have.
    to_audit: BTreeSet<Slot>,
    /// The shares that have been observed since the last step.
    to_date: BTreeSet<(Id, Slot)>,
    /// The placements to visit when any target changes, because that may have held their data.
    parted_from_data: BTreeSet<Id>,
}

/// The same for one placement.
#[derive(Debug, Default)]
struct MoveState {
    seen: BTreeMap<Slot, Box<Observation>>,
    /// If it only decides: whether the tool that deploys it reports on its shares.
    is_reported: bool,
    /// The stored record and the one being written, as they are in the reservations.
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
    is_awaiting_victims: bool,
    /// If its turn is unfinished: the ledger's version when that began.
    began_at: Option<u64>,
}

impl Movement {
    pub(crate) fn new(pacing: Pacing) -> Self {
        Self {
            pacing,
            move_states: Vec::new(),
            tenants: HashMap::default(),
            reservations: Reservations::default(),
            waits: Waits::default(),
            brakes: Brakes::default(),
            successions: Successions::default(),
            edits: TargetEdits::default(),
            to_visit: FairQueue::default(),
            visited_early: BTreeSet::new(),
            alarms: BTreeSet::new(),
            to_audit: BTreeSet::new(),
            to_date: BTreeSet::new(),
            parted_from_data: BTreeSet::new(),
        }
    }

    fn move_state(&self, id: Id) -> &MoveState {
        &self.move_states[id.index()]
    }

    fn move_state_mut(&mut self, id: Id) -> &mut MoveState {
        &mut self.move_states[id.index()]
    }

    fn open(&mut self, id: Id, key: &PlacementKey) {
        self.move_states
            .resize_with(self.move_states.len().max(id.index() + 1), MoveState::default);
        self.to_visit.remove(id);
        self.tenants.entry(key.workspace.clone()).or_default().insert(id);
    }

    /// Forgets a placement that has nothing in the reservations.
    fn close(&mut self, id: Id, key: &PlacementKey) {
        self.set_alarm(id, None);
        self.visited_early.remove(&id);
        self.parted_from_data.remove(&id);
        self.successions.forget(id);
        self.waits.set(id, Vec::new(), Vec::new());
        self.brakes.set_held(id, Vec::new());
        self.edits.set_spared(id, Vec::new());
        *self.move_state_mut(id) = MoveState::default();
        unlist(&mut self.tenants, &key.workspace, id);
    }

    /// Whether a placement keeps a share only because of a brake, or of an edit that waits.
    fn spares(&self, id: Id) -> bool {
        self.brakes.holds(id) || self.edits.spared(id).next().is_some()
    }

    /// What pacing holds back of a placement.
    pub(crate) fn held_back(&self, id: Id, fleet: &Fleet) -> Vec<HeldBack> {
        let mut all = self.move_state(id).held_back.clone();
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

    fn set_alarm(&mut self, id: Id, time: Option<Timestamp>) {
        if let Some(old) = std::mem::replace(&mut self.move_state_mut(id).alarm, time) {
            self.alarms.remove(&(old, id));
        }
        self.alarms.extend(time.map(|time| (time, id)));
    }
}

/// Takes a placement out of an index, which keeps no empty set.
fn unlist<K: Eq + std::hash::Hash>(index: &mut HashMap<K, BTreeSet<Id>>, key: &K, id: Id) {
    if index.get_mut(key).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
        index.remove(key);
    }
}
