//! The incremental Planner.
//!
//! Objects come in through [`input`]. [`prepare`] works out what follows from them, [`place`] gives
//! turns in the order of the [`agenda`], [`advance`] hands out what has changed, and [`settle`] takes
//! what becomes of that.

mod advance;
mod agenda;
mod amendment;
mod entries;
mod input;
mod next_record;
mod place;
mod prepare;
mod rota;
mod settle;
mod targets;
mod trial;

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_cel_policy::Compiler;
use berth_placement_api::{ObjectId, PlacementKey, Timestamp, WorkspacePath};
use berth_scheduler_core::{Filter, Scheduler, Scorer, Strategy};
use foldhash::HashMap;

pub use self::advance::{Change, Step, Ticket};
use self::agenda::Agenda;
pub(crate) use self::agenda::{Interests, List, Standing};
pub(crate) use self::amendment::{Amendment, fewest_clusters};
use self::entries::Entries;
pub(crate) use self::entries::{Entry, Presence};
pub use self::input::Invalid;
pub use self::place::{Budget, Progress};
pub(crate) use self::rota::Rota;
pub use self::settle::Write;
pub(crate) use self::targets::Whereabouts;
pub use self::trial::Trial;
use crate::affinity::Peers;
use crate::applications::Applications;
use crate::ledger::Ledger;
use crate::movement::Movement;
use crate::policy::{Policies, Verdicts};
use crate::priority::Classes;
use crate::volumes::Volumes;
use crate::workspaces::Workspaces;
use crate::{Access, Counters, Id, Pacing};

/// Decides many placements on one fleet, and keeps them decided as objects come and go.
///
/// Absence is never an input: only [`remove`](Self::remove) and
/// [`declare_complete`](Self::declare_complete) make something gone. Whatever the order of events,
/// once it has no more to do, a fresh Planner with the same objects and decisions changes nothing.
#[derive(Debug)]
pub struct Planner {
    pub(crate) scheduler: Arc<Scheduler>,
    pub(crate) scorer_names: Arc<[Arc<str>]>,
    /// The workspace whose priority classes count.
    pub(crate) home: WorkspacePath,
    pub(crate) ledger: Ledger,
    pub(crate) entries: Entries,
    pub(crate) agenda: Agenda,
    pub(crate) workspaces: Workspaces,
    pub(crate) applications: Applications,
    pub(crate) policies: Policies,
    pub(crate) verdicts: Verdicts,
    pub(crate) compiler: Compiler,
    pub(crate) classes: Classes,
    pub(crate) peers: Peers,
    volumes: Volumes,
    /// As of each placement's last surroundings. Few have one.
    pub(crate) amendments: HashMap<Id, Amendment>,
    /// By slot.
    pub(crate) whereabouts: Vec<Whereabouts>,
    /// The placements whose references are to be resolved anew. One may be listed twice.
    unresolved: Vec<Id>,
    /// The placement of each decision that has a `placementRef`.
    referenced: HashMap<(WorkspacePath, ObjectId), PlacementKey>,
    /// The highest sequence number of any decision that was read or handed out.
    last_sequence: i64,
    /// The placements whose change is handed out and not settled.
    writing: BTreeSet<Id>,
    has_placed: bool,
    /// `None` lets every change through at once.
    pub(crate) movement: Option<Box<Movement>>,
    /// The rules' part is counted with their verdicts.
    pub(crate) counters: Counters,
    /// The time that it was last given.
    pub(crate) now: Timestamp,
}

impl Default for Planner {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl Planner {
    /// Starts a Planner with scorers, filters or strategies of your own.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Sets memory aside at once, since growing would copy it and leave as much behind.
    pub(crate) fn preallocate(&mut self, targets: usize, placements: usize) {
        self.entries.preallocate(placements);
        self.agenda.preallocate(placements);
        self.ledger.preallocate(targets, placements);
    }

    /// The row of a placement, which is made if there is none.
    fn id_for(&mut self, key: PlacementKey) -> Id {
        let (id, is_new) = self.entries.find_or_add(key);
        if is_new {
            self.ledger.open(id, self.entries[id].key());
            self.agenda.open(id);
            if let Some(movement) = &mut self.movement {
                movement.open(id, self.entries[id].key());
                self.agenda.reorder(id, &self.entries);
            }
        }
        id
    }

    /// Has a placement's shares checked, and gives it a turn.
    #[inline]
    pub(crate) fn reconsider(&mut self, id: Id) {
        self.agenda.restart();
        self.agenda.add(List::Suspect, id);
        self.agenda.wake(id, &self.entries);
    }

    fn reconsider_where(&mut self, wanted: impl Fn(&Entry) -> bool) {
        self.entries.ids_where(wanted).into_iter().for_each(|id| self.reconsider(id));
    }
}

/// The settings of a [`Planner`].
#[derive(Clone, Debug, Default)]
pub struct Builder {
    scheduler: Scheduler,
    home: WorkspacePath,
    access: Access,
    pacing: Option<Pacing>,
}

impl Builder {
    /// Adds a scorer with its default weight, or replaces the one of that name. Placements can
    /// change the weight in `scoreWeights`.
    pub fn scorer(self, name: &str, weight: u32, scorer: impl Scorer + 'static) -> Self {
        Self { scheduler: self.scheduler.scorer(name, weight, scorer), ..self }
    }

    /// Adds a filter for all placements, or replaces the one of that name. Its name is the reason of the targets that it rejects.
    pub fn filter(self, name: &str, filter: impl Filter + 'static) -> Self {
        Self { scheduler: self.scheduler.filter(name, filter), ..self }
    }

    /// Adds a strategy that placements can name, or replaces the one of that name.
    pub fn strategy(self, name: &str, strategy: impl Strategy + 'static) -> Self {
        Self { scheduler: self.scheduler.strategy(name, strategy), ..self }
    }

    /// Sets berth's own workspace, the only one whose priority classes count. The default is `root`.
    pub fn home(self, home: WorkspacePath) -> Self {
        Self { home, ..self }
    }

    /// Sets the access between two workspaces of which nothing has been said. The default is unknown.
    pub fn default_access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    /// Paces every change by what the targets are [observed](Planner::observe) to run, and lets
    /// the workspaces of one priority take turns.
    pub fn paced(self, pacing: Pacing) -> Self {
        Self { pacing: Some(pacing), ..self }
    }

    /// A Planner that knows no object yet.
    pub fn build(self) -> Planner {
        let mut workspaces = Workspaces::default();
        workspaces.set_default_access(self.access);
        Planner {
            scorer_names: self.scheduler.scorer_names().cloned().collect(),
            scheduler: Arc::new(self.scheduler),
            home: self.home,
            ledger: Ledger::default(),
            entries: Entries::default(),
            agenda: Agenda::new(self.pacing.is_some()),
            workspaces,
            applications: Applications::new(self.pacing.is_some()),
            policies: Policies::default(),
            verdicts: Verdicts::default(),
            compiler: Compiler::new(),
            classes: Classes::default(),
            peers: Peers::default(),
            volumes: Volumes::default(),
            amendments: HashMap::default(),
            whereabouts: Vec::new(),
            unresolved: Vec::new(),
            referenced: HashMap::default(),
            last_sequence: 0,
            writing: BTreeSet::new(),
            has_placed: false,
            movement: self.pacing.map(|pacing| Box::new(Movement::new(pacing))),
            counters: Counters::default(),
            now: Timestamp::UNIX_EPOCH,
        }
    }
}
