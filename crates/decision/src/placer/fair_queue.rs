//! A queue in which the workspaces of one priority take turns.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use berth_placement_api::WorkspacePath;
use foldhash::HashMap;

use crate::Id;
use crate::priority::Order;

type LaneKey = (Reverse<i32>, WorkspacePath);
/// A lane's priority, the work that it has been given, and a serial number that breaks ties.
type Position = (Reverse<i32>, u64, u64);

/// The next placement is the first of the lane that has had the least work.
#[derive(Clone, Debug, Default)]
pub(crate) struct FairQueue {
    queued: HashMap<Id, Order>,
    lanes: HashMap<LaneKey, Lane>,
    positions: BTreeMap<Position, WorkspacePath>,
    serial: u64,
}

/// The placements of one workspace and priority. It is never empty.
#[derive(Clone, Debug)]
struct Lane {
    position: Position,
    waiting: BTreeSet<(Order, Id)>,
}

fn lane_of(order: &Order) -> LaneKey {
    (order.priority, order.key.workspace.clone())
}

impl FairQueue {
    pub(crate) fn len(&self) -> usize {
        self.queued.len()
    }

    /// Adds a placement, unless it is queued.
    pub(crate) fn push(&mut self, id: Id, order: &Order) {
        if self.queued.contains_key(&id) {
            return;
        }
        self.queued.insert(id, order.clone());
        let lane = self.lanes.entry(lane_of(order)).or_insert_with(|| {
            // It starts level with the lane that is next, so being idle earns no credit.
            let mut peers = self.positions.range((order.priority, 0, 0)..);
            let next = peers.next().filter(|((priority, ..), _)| *priority == order.priority);
            self.serial += 1;
            let position = (order.priority, next.map_or(0, |((_, work, _), _)| *work), self.serial);
            self.positions.insert(position, order.key.workspace.clone());
            Lane { position, waiting: BTreeSet::new() }
        });
        lane.waiting.insert((order.clone(), id));
    }

    /// Takes a placement out, and says whether it was queued.
    pub(crate) fn remove(&mut self, id: Id) -> bool {
        let Some(order) = self.queued.remove(&id) else { return false };
        let key = lane_of(&order);
        if let Some(lane) = self.lanes.get_mut(&key) {
            lane.waiting.remove(&(order, id));
            if lane.waiting.is_empty() {
                self.positions.remove(&lane.position);
                self.lanes.remove(&key);
            }
        }
        true
    }

    /// The next placement, whose lane is charged one turn.
    pub(crate) fn pop(&mut self) -> Option<Id> {
        let (&(priority, ..), workspace) = self.positions.first_key_value()?;
        let (order, id) = self.lanes.get(&(priority, workspace.clone()))?.waiting.first()?.clone();
        self.remove(id);
        self.charge(&order, 1);
        Some(id)
    }

    /// Puts the lane of a placement back by so many turns.
    pub(crate) fn charge(&mut self, order: &Order, turns: u64) {
        let Some(lane) = self.lanes.get_mut(&lane_of(order)).filter(|_| turns > 0) else { return };
        self.positions.remove(&lane.position);
        self.serial += 1;
        lane.position = (order.priority, lane.position.1.saturating_add(turns), self.serial);
        self.positions.insert(lane.position, order.key.workspace.clone());
    }
}
