//! Whose turn is next, and what wakes those that wait.
//!
//! The result is that of passes over all placements in order, until one changes nothing. But a
//! pass visits only those for which something that they depend on has changed. A paced
//! Planner has no passes: its workspaces take turns by a [`FairQueue`].

use std::collections::BTreeSet;

use berth_placement_api::Timestamp;
use berth_scheduler_core::{Reason, Slot};
use foldhash::HashMap;

use super::FairQueue;
use super::entries::Entries;
use crate::Id;
use crate::priority::Order;

/// A placement that would still change in this pass is left as it is.
const LAST_PASS: u32 = 10;

/// What could change a placement's result, besides its own objects and its own targets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct QueueingHints {
    /// More room, or other figures, on any target.
    pub(crate) room: bool,
    /// A new or changed target.
    pub(crate) targets: bool,
    /// Any share coming or going.
    pub(crate) load: bool,
}

/// The news that each list of waiting placements is woken by.
#[derive(Clone, Copy)]
pub(crate) enum WakeEvent {
    Room,
    Target,
    Load,
}

/// How a placement's last turn ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum TurnResult {
    #[default]
    Undecided,
    Scheduled,
    /// Its Jobs have ended, well or badly.
    Completed,
    Short(Reason),
}

/// Why a placement is to be visited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Due {
    #[default]
    No,
    /// For the news from this position on, which may not concern it.
    Perhaps(u32),
    Surely,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct State {
    pub(crate) turn_result: TurnResult,
    pub(crate) rebalance: bool,
    /// Whether its last turn held a share where a newcomer would be rejected.
    pub(crate) is_held: bool,
    /// Whether it keeps a share only because of a brake, or of an edit that waits.
    pub(crate) is_spared: bool,
    /// The last run in which it lost all its shares, and the last in which it was a victim.
    pub(crate) unassigned_in_cycle: u32,
    pub(crate) displaced_in: u32,
    queueing_hints: QueueingHints,
    deadline: Option<Timestamp>,
    due: Due,
    /// Whether it is in each of the lists.
    listed: [bool; 6],
}

/// Lists of placements, none of which holds one twice. The first three are by [`WakeEvent`].
#[derive(Clone, Copy)]
pub(crate) enum List {
    /// Its shares must be checked before anything is placed.
    Suspect = 3,
    /// Its record has changed since changes were last handed out.
    Unwritten,
    /// Its standing has changed since then.
    Restated,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SchedulingQueue {
    states: Vec<State>,
    lists: [Vec<Id>; 6],
    /// Those that were due when this pass began, the next one last.
    this_pass: Vec<Id>,
    /// Those that have joined it since.
    joined: BTreeSet<(Order, Id)>,
    next_pass: Vec<Id>,
    /// The placement that was visited last in this pass.
    cursor: Option<Id>,
    /// From 1. It starts again with every change from outside.
    pass: u32,
    /// It takes the place of the passes.
    fair_queue: Option<FairQueue>,
    /// With a fair queue, how often each placement has moved since the last change from outside.
    moves: HashMap<Id, u32>,
    /// A run lasts until there is nothing left to do.
    finished_runs: u32,
    /// The targets that have made news in this run.
    news: Vec<Slot>,
    deadlines: BTreeSet<(Timestamp, Id)>,
}

impl SchedulingQueue {
    pub(crate) fn new(by_rota: bool) -> Self {
        Self { fair_queue: by_rota.then(FairQueue::default), ..Self::default() }
    }

    /// Counts a move, and says whether the placement has had its last.
    pub(crate) fn count_move(&mut self, id: Id) -> bool {
        if self.fair_queue.is_none() {
            return self.pass >= LAST_PASS;
        }
        let moves = self.moves.entry(id).or_default();
        *moves += 1;
        *moves >= LAST_PASS
    }

    /// To be called when a placement's order has changed.
    pub(crate) fn reorder(&mut self, id: Id, entries: &Entries) {
        if let Some(fair_queue) = &mut self.fair_queue
            && fair_queue.remove(id)
        {
            fair_queue.push(id, &entries[id].order);
        }
    }

    /// Lets a placement's workspace wait for as long as so many turns take.
    pub(crate) fn charge(&mut self, order: &Order, turns: u64) {
        self.fair_queue.iter_mut().for_each(|fair_queue| fair_queue.charge(order, turns));
    }

    /// Whether something that a placement surely depends on has changed since its last turn.
    pub(crate) fn is_due(&self, id: Id) -> bool {
        self.state(id).due == Due::Surely
    }

    pub(crate) fn preallocate(&mut self, placements: usize) {
        self.states.reserve(placements);
    }

    pub(crate) fn open(&mut self, id: Id) {
        self.states.resize_with(self.states.len().max(id.index() + 1), State::default);
        let state = self.state_mut(id);
        (state.turn_result, state.rebalance) = (TurnResult::Undecided, false);
        (state.unassigned_in_cycle, state.displaced_in, state.is_held, state.is_spared) =
            (0, 0, false, false);
    }

    /// The number of this run, from 1.
    pub(crate) fn run(&self) -> u32 {
        self.finished_runs.wrapping_add(1)
    }

    #[inline]
    pub(crate) fn state(&self, id: Id) -> &State {
        &self.states[id.index()]
    }

    #[inline]
    pub(crate) fn state_mut(&mut self, id: Id) -> &mut State {
        &mut self.states[id.index()]
    }

    #[inline]
    fn enlist(&mut self, list: usize, id: Id) {
        if !std::mem::replace(&mut self.states[id.index()].listed[list], true) {
            self.lists[list].push(id);
        }
    }

    fn drain(&mut self, list: usize) -> Vec<Id> {
        let ids = std::mem::take(&mut self.lists[list]);
        ids.iter().for_each(|id| self.states[id.index()].listed[list] = false);
        ids
    }

    #[inline]
    pub(crate) fn add(&mut self, list: List, id: Id) {
        self.enlist(list as usize, id);
    }

    pub(crate) fn take(&mut self, list: List) -> Vec<Id> {
        self.drain(list as usize)
    }

    pub(crate) fn peek(&self, list: List) -> &[Id] {
        &self.lists[list as usize]
    }

    /// Gives a placement a turn: in this pass if that has yet to reach it, and else in the next.
    #[inline]
    pub(crate) fn wake(&mut self, id: Id, entries: &Entries) {
        self.enqueue(id, Due::Surely, entries);
    }

    fn enqueue(&mut self, id: Id, why: Due, entries: &Entries) {
        let due = &mut self.states[id.index()].due;
        if *due != Due::No {
            *due = if why == Due::Surely { why } else { *due };
            return;
        }
        *due = why;
        let order = &entries[id].order;
        if let Some(fair_queue) = &mut self.fair_queue {
            fair_queue.push(id, order);
        } else if self.cursor.is_some_and(|cursor| entries[cursor].order < *order) {
            self.joined.insert((order.clone(), id));
        } else {
            self.next_pass.push(id);
        }
    }

    /// Tells those that wait for such news that there is some from a target.
    #[inline]
    pub(crate) fn announce(&mut self, kind: WakeEvent, slot: Slot, entries: &Entries) {
        // Those that are woken already will look at all the news up to their turn.
        if self.news.last() != Some(&slot) {
            self.news.push(slot);
        }
        if !self.lists[kind as usize].is_empty() {
            let from = Due::Perhaps(self.news.len() as u32 - 1);
            for id in self.drain(kind as usize) {
                if self.state(id).queueing_hints.has(kind) {
                    self.enqueue(id, from, entries);
                }
            }
        }
    }

    /// Begins the passes anew after a change from outside. It keeps whoever is due.
    pub(crate) fn restart(&mut self) {
        while let Some(id) = self.this_pass.pop().or_else(|| Some(self.joined.pop_first()?.1)) {
            self.next_pass.push(id);
        }
        (self.cursor, self.pass) = (None, 0);
        if !self.moves.is_empty() {
            self.moves = HashMap::default();
        }
    }

    /// The placement whose turn it is, with the news that woke it if nothing surer did.
    pub(crate) fn next(&mut self, entries: &Entries) -> Option<(Id, Option<&[Slot]>)> {
        let id = match &mut self.fair_queue {
            Some(fair_queue) => fair_queue.pop()?,
            None => self.next_in_pass(entries)?,
        };
        Some(match std::mem::take(&mut self.states[id.index()].due) {
            Due::Perhaps(from) => (id, self.news.get(from as usize..)),
            Due::Surely | Due::No => (id, None),
        })
    }

    fn next_in_pass(&mut self, entries: &Entries) -> Option<Id> {
        if self.this_pass.is_empty() && self.joined.is_empty() {
            let mut due: Vec<_> =
                self.next_pass.drain(..).map(|id| (&entries[id].order, id)).collect();
            due.sort();
            self.this_pass.extend(due.iter().rev().map(|&(_, id)| id));
            self.pass += 1;
        }
        let comes_first = |&mut id: &mut Id| {
            self.joined
                .first()
                .is_none_or(|(order, other)| (&entries[id].order, id) < (order, *other))
        };
        let id = self.this_pass.pop_if(comes_first).or_else(|| Some(self.joined.pop_first()?.1))?;
        self.cursor = Some(id);
        self.cursor
    }

    /// Up to so many of the placements that are about to have their turn.
    pub(crate) fn upcoming(&self, most: usize) -> &[Id] {
        &self.this_pass[self.this_pass.len().saturating_sub(most)..]
    }

    /// How many turns are due.
    pub(crate) fn due(&self) -> usize {
        let in_passes = self.this_pass.len() + self.joined.len() + self.next_pass.len();
        in_passes + self.fair_queue.as_ref().map_or(0, FairQueue::len)
    }

    pub(crate) fn finish_run(&mut self) {
        self.restart();
        self.news.clear();
        self.finished_runs = self.run();
    }

    /// Ends a turn.
    pub(crate) fn conclude(
        &mut self,
        id: Id,
        turn_result: TurnResult,
        queueing_hints: QueueingHints,
        deadline: Option<Timestamp>,
    ) {
        let state = self.state_mut(id);
        let before = std::mem::replace(&mut state.turn_result, turn_result);
        let old_deadline = std::mem::replace(&mut state.deadline, deadline);
        state.queueing_hints = queueing_hints;
        if before != turn_result {
            self.add(List::Restated, id);
        }
        if old_deadline != deadline {
            old_deadline.map(|time| self.deadlines.remove(&(time, id)));
            self.deadlines.extend(deadline.map(|time| (time, id)));
        }
        self.keep_waiting(id);
    }

    /// Lets a placement wait for the same as before.
    pub(crate) fn keep_waiting(&mut self, id: Id) {
        for kind in [WakeEvent::Room, WakeEvent::Target, WakeEvent::Load] {
            if self.state(id).queueing_hints.has(kind) {
                self.enlist(kind as usize, id);
            }
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Timestamp> {
        self.deadlines.first().map(|&(time, _)| time)
    }

    pub(crate) fn wake_overdue(&mut self, now: Timestamp, entries: &Entries) {
        while let Some(&(_, id)) = self.deadlines.first().filter(|&&(time, _)| time <= now) {
            self.deadlines.pop_first();
            self.state_mut(id).deadline = None;
            self.restart();
            self.wake(id, entries);
        }
    }
}

impl State {
    /// Whether news from other targets could change its result.
    pub(crate) fn wants_events(&self) -> bool {
        self.queueing_hints != QueueingHints::default()
    }
}

impl QueueingHints {
    fn has(self, kind: WakeEvent) -> bool {
        match kind {
            WakeEvent::Room => self.room,
            WakeEvent::Target => self.targets,
            WakeEvent::Load => self.load,
        }
    }
}
