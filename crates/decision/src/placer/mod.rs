//! The desired state: where every placement should be.
//!
//! Objects come in through [`input`]. [`prepare`] works out what follows from them, [`place`] gives
//! turns in the order of the [`queue`], [`advance`] hands out what has changed, and [`settle`] takes
//! what becomes of that.

mod advance;
mod entries;
mod failback;
mod fair_queue;
mod input;
mod next_record;
mod notice;
mod place;
mod prepare;
mod queue;
mod targets;
mod trial;
mod turn_adjustment;
mod writeback;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use berth_cel_policy::Compiler;
use berth_placement_api::{ObjectId, PlacementKey, Timestamp, WorkspacePath};
use berth_scheduler_core::Scheduler;
use foldhash::HashMap;

pub use self::advance::{Change, Step, Ticket};
use self::entries::Entries;
pub(crate) use self::entries::{Entry, Presence};
pub(crate) use self::failback::Failback;
pub(crate) use self::fair_queue::FairQueue;
pub use self::input::Invalid;
pub(crate) use self::notice::Notice;
pub(crate) use self::place::PacingInput;
pub use self::place::{Budget, Progress};
use self::queue::SchedulingQueue;
pub(crate) use self::queue::{List, QueueingHints, TurnResult};
pub(crate) use self::targets::TargetPresence;
pub use self::trial::Trial;
pub(crate) use self::turn_adjustment::{TurnAdjustment, fewest_clusters};
pub use self::writeback::Write;
use crate::affinity::Peers;
use crate::applications::ManifestIndex;
use crate::ledger::Ledger;
use crate::policy::eviction_budget::ShareCounts;
use crate::policy::{Policies, Verdicts};
use crate::priority::Classes;
use crate::trust::Trust;
use crate::volumes::Volumes;
use crate::workspaces::Workspaces;
use crate::{Access, Counters, Id};

/// The objects, and the shares that follow from them.
#[derive(Debug)]
pub(crate) struct Placer {
    pub(crate) scheduler: Arc<Scheduler>,
    pub(crate) scorer_names: Arc<[Arc<str>]>,
    /// The workspace whose priority classes count.
    pub(crate) home: WorkspacePath,
    pub(crate) ledger: Ledger,
    pub(crate) entries: Entries,
    pub(crate) queue: SchedulingQueue,
    pub(crate) workspaces: Workspaces,
    pub(crate) trust: Trust,
    pub(crate) applications: ManifestIndex,
    pub(crate) policies: Policies,
    pub(crate) verdicts: Verdicts,
    pub(crate) compiler: Compiler,
    pub(crate) classes: Classes,
    pub(crate) peers: Peers,
    pub(crate) volumes: Volumes,
    /// As of each placement's last surroundings. Few have one.
    pub(crate) amendments: HashMap<Id, TurnAdjustment>,
    /// By slot.
    pub(crate) target_presence: Vec<TargetPresence>,
    /// The placements whose references are to be resolved anew. One may be listed twice.
    unresolved: Vec<Id>,
    /// The placement of each decision that has a `placementRef`.
    referenced: HashMap<(WorkspacePath, ObjectId), PlacementKey>,
    /// The highest sequence number of any decision that was read or handed out.
    last_sequence: i64,
    /// The placements whose change is handed out and not settled.
    writing: BTreeSet<Id>,
    has_placed: bool,
    pub(crate) share_counts: ShareCounts,
    /// For whoever paces it, if somebody does.
    notices: Option<VecDeque<Notice>>,
    /// The rules' part is counted with their verdicts.
    pub(crate) counters: Counters,
    /// The time that it was last given.
    pub(crate) now: Timestamp,
}

impl Placer {
    pub(crate) fn new(
        scheduler: Scheduler,
        home: WorkspacePath,
        access: Access,
        is_paced: bool,
    ) -> Self {
        let mut workspaces = Workspaces::default();
        workspaces.set_default_access(access);
        Self {
            scorer_names: scheduler.scorer_names().cloned().collect(),
            scheduler: Arc::new(scheduler),
            home,
            ledger: Ledger::default(),
            entries: Entries::default(),
            queue: SchedulingQueue::new(is_paced),
            workspaces,
            trust: Trust::default(),
            applications: ManifestIndex::new(is_paced),
            policies: Policies::default(),
            verdicts: Verdicts::default(),
            compiler: Compiler::new(),
            classes: Classes::default(),
            peers: Peers::default(),
            volumes: Volumes::default(),
            amendments: HashMap::default(),
            target_presence: Vec::new(),
            unresolved: Vec::new(),
            referenced: HashMap::default(),
            last_sequence: 0,
            writing: BTreeSet::new(),
            has_placed: false,
            share_counts: ShareCounts::default(),
            notices: is_paced.then(VecDeque::new),
            counters: Counters::default(),
            now: Timestamp::UNIX_EPOCH,
        }
    }

    /// Whether its changes are paced. What is only supposed never is.
    pub(crate) fn is_paced(&self) -> bool {
        self.notices.is_some()
    }

    #[inline]
    fn notify(&mut self, notice: Notice) {
        if let Some(notices) = &mut self.notices {
            notices.push_back(notice);
        }
    }

    pub(crate) fn next_notice(&mut self) -> Option<Notice> {
        self.notices.as_mut()?.pop_front()
    }

    /// Sets memory aside at once, since growing would copy it and leave as much behind.
    pub(crate) fn preallocate(&mut self, targets: usize, placements: usize) {
        self.entries.preallocate(placements);
        self.queue.preallocate(placements);
        self.ledger.preallocate(targets, placements);
    }

    /// The row of a placement, which is made if there is none.
    fn id_for(&mut self, key: PlacementKey) -> Id {
        let (id, is_new) = self.entries.find_or_add(key);
        if is_new {
            self.ledger.open(id, self.entries[id].key());
            self.queue.open(id);
            self.queue.reorder(id, &self.entries);
            self.notify(Notice::Opened(id));
        }
        id
    }

    /// Has a placement's shares checked, and gives it a turn.
    #[inline]
    pub(crate) fn reconsider(&mut self, id: Id) {
        self.queue.restart();
        self.queue.add(List::Suspect, id);
        self.queue.wake(id, &self.entries);
    }

    fn reconsider_where(&mut self, wanted: impl Fn(&Entry) -> bool) {
        self.entries.ids_where(wanted).into_iter().for_each(|id| self.reconsider(id));
    }
}
