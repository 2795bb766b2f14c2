//! What each target has, and what is reserved of it, in columns.

use std::sync::Arc;

use berth_placement_api::names::{CPU, MEMORY, PODS};
use berth_placement_api::{ResourceList, Resources, SyncTarget};
use foldhash::HashMap;

use super::peaks::{Peaks, Weights};
use super::skyline::{Skyline, Summit};
use crate::set::{BLOCK, bits_where};
use crate::{Share, Slot, TargetSet};

/// Above every amount, as quantities stop short of it.
pub(crate) const UNLIMITED: i64 = i64::MAX;
const COMMON: [&str; 3] = [CPU, MEMORY, PODS];

/// The figures of one resource on one target: cpu in thousandths, and the rest in whole units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// All that it has, if it lists the resource.
    pub total: Option<i64>,
    /// What pods that berth did not place request.
    pub foreign: i64,
    /// What berth has promised.
    pub reserved: i64,
    /// What can still be promised, which is negative once too much is. `None` means no limit.
    pub free: Option<i64>,
}

impl Usage {
    /// The part of the total that is used, which can be above 1. It is 1 where the total is 0.
    pub fn utilization(&self) -> f64 {
        match self.total {
            Some(total) if total > 0 => (self.foreign as f64 + self.reserved as f64) / total as f64,
            _ => 1.0,
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Account {
    /// Wide, so that releasing undoes reserving exactly, whatever decisions claim.
    reserved: i128,
    total: Option<i64>,
    foreign: i64,
    /// What berth may promise in all.
    ceiling: i64,
}

/// One resource on every target.
#[derive(Clone, Debug)]
struct Column {
    name: Arc<str>,
    /// The utilisation of a target that does not list the resource.
    unlisted: f32,
    accounts: Vec<Account>,
    free: Vec<i64>,
    /// For each block, a value that no target in it has less free than.
    floor: Vec<i64>,
    /// The same for the whole fleet. It only ever falls.
    lowest: i64,
    /// At most 1.
    utilization: Vec<f32>,
}

impl Column {
    fn new(name: &str, rows: usize) -> Self {
        let unlisted = if matches!(name, CPU | MEMORY) { 1.0 } else { 0.0 };
        let (accounts, free, floor, utilization) = Default::default();
        let mut column = Self {
            name: name.into(),
            unlisted,
            accounts,
            free,
            floor,
            lowest: UNLIMITED,
            utilization,
        };
        column.grow(rows);
        if rows > 0 {
            // The targets that are there already have none of a new resource.
            column.free.fill(0);
            column.floor.fill(0);
            column.lowest = 0;
        }
        column
    }

    fn grow(&mut self, rows: usize) {
        self.accounts.resize(rows, Account { reserved: 0, total: None, foreign: 0, ceiling: 0 });
        // A row without a target is never a candidate, and must not pull its block's floor down.
        self.free.resize(rows, UNLIMITED);
        self.floor.resize(rows / BLOCK, UNLIMITED);
        self.utilization.resize(rows, self.unlisted);
    }

    #[inline]
    fn usage(&self, slot: Slot) -> Usage {
        let Account { reserved, total, foreign, ceiling } = self.accounts[slot.index()];
        let reserved = i64::try_from(reserved).unwrap_or(i64::MAX);
        let free = (ceiling != UNLIMITED).then(|| ceiling.saturating_sub(reserved));
        Usage { total, foreign, reserved, free }
    }

    #[inline]
    fn book(&mut self, slot: Slot, amount: i64) {
        self.accounts[slot.index()].reserved += i128::from(amount);
        self.refresh(slot);
    }

    #[inline]
    fn refresh(&mut self, slot: Slot) {
        let (usage, row) = (self.usage(slot), slot.index());
        let free = usage.free.unwrap_or(UNLIMITED);
        let before = std::mem::replace(&mut self.free[row], free);
        self.utilization[row] =
            if usage.total.is_some() { usage.utilization().min(1.0) as f32 } else { self.unlisted };

        let floor = &mut self.floor[row / BLOCK];
        if free < *floor {
            *floor = free;
            self.lowest = self.lowest.min(free);
        } else if before == *floor && free > before {
            let block = &self.free[row / BLOCK * BLOCK..][..BLOCK];
            *floor = block.iter().copied().min().unwrap_or(free);
        }
    }

    /// Keeps the targets that have this much free.
    fn narrow(&self, set: &mut TargetSet, amount: i64) {
        if amount <= self.lowest {
            return;
        }
        let blocks = self.free.as_chunks::<BLOCK>().0.iter().zip(&self.floor);
        for (word, (block, &floor)) in set.words_mut().iter_mut().zip(blocks) {
            if floor < amount && *word != 0 {
                *word &= bits_where(block, |free| free >= amount);
            }
        }
    }
}

/// Every column has whole blocks of rows.
#[derive(Clone, Debug)]
pub(crate) struct Capacity {
    /// The first three are cpu, memory and pods.
    columns: Vec<Column>,
    others_by_name: HashMap<Arc<str>, usize>,
    replicas: Vec<u64>,
    /// The Resource and the Load score of a placement that requests pods and no other resource.
    resource_score: Vec<f32>,
    load_score: Vec<f32>,
    peaks: Peaks,
}

impl Default for Capacity {
    fn default() -> Self {
        let columns = COMMON.map(|name| Column::new(name, 0)).into();
        let (others_by_name, replicas, resource_score, load_score) = Default::default();
        let peaks = Peaks::default();
        Self { columns, others_by_name, replicas, resource_score, load_score, peaks }
    }
}

impl Capacity {
    pub(super) fn make_room_for(&mut self, slot: Slot) {
        if slot.index() >= self.replicas.len() {
            let rows = (slot.index() + 1).next_multiple_of(BLOCK);
            self.columns.iter_mut().for_each(|column| column.grow(rows));
            self.replicas.resize(rows, 0);
            self.resource_score.resize(rows, 0.0);
            self.load_score.resize(rows, 0.0);
        }
    }

    fn find(&self, name: &str) -> Option<usize> {
        let common = COMMON.iter().position(|&common| common == name);
        common.or_else(|| self.others_by_name.get(name).copied())
    }

    fn find_or_add(&mut self, name: &str) -> usize {
        self.find(name).unwrap_or_else(|| {
            let column = Column::new(name, self.replicas.len());
            self.others_by_name.insert(column.name.clone(), self.columns.len());
            self.columns.push(column);
            self.columns.len() - 1
        })
    }

    /// Takes a target's own figures, and keeps what is reserved on it.
    pub(super) fn set(&mut self, slot: Slot, target: &SyncTarget) {
        let (cells, status) = (&target.spec.cells, &target.status);
        let lists = cells.iter().map(|cell| &cell.capacity).chain(&status.available_resources);
        for name in lists.chain([&status.allocated_resources]).flat_map(ResourceList::keys) {
            self.find_or_add(name);
        }
        for column in &mut self.columns {
            let name = &*column.name;
            let amount = |list: &ResourceList| Resources::amount(name, *list.get(name)?).ok();
            let offered =
                cells.iter().filter_map(|c| amount(&c.capacity)).reduce(i64::saturating_add);
            let total = status.available_resources.as_ref().map_or(offered, amount);
            let [allocated, managed] = [&status.allocated_resources, &status.managed_resources]
                .map(|list| amount(list).unwrap_or(0));
            let foreign = (allocated - managed).max(0);
            let unused = match total {
                None if name == PODS => UNLIMITED,
                total => total.unwrap_or(0) - foreign,
            };
            let ceiling = unused.min(offered.unwrap_or(UNLIMITED));
            let account = &mut column.accounts[slot.index()];
            *account = Account { reserved: account.reserved, total, foreign, ceiling };
            column.refresh(slot);
        }
        self.rescore(slot);
    }

    /// Reserves a share with a sign of 1, and releases it with -1.
    #[inline]
    pub(super) fn book(&mut self, share: &Share, sign: i64) {
        let slot = share.slot;
        for (column, amount) in self.columns.iter_mut().zip(share.resources.common()) {
            column.book(slot, sign * amount);
        }
        for (name, amount) in share.resources.others() {
            let index = self.find_or_add(name);
            self.columns[index].book(slot, sign * amount);
        }
        let replicas = &mut self.replicas[slot.index()];
        *replicas = replicas.saturating_add_signed(sign * i64::from(share.replicas));
        self.rescore(slot);
    }

    #[inline]
    fn rescore(&mut self, slot: Slot) {
        let row = slot.index();
        let utilization = |index: usize| self.columns[index].utilization[row];
        let (cpu, memory, pods) = (utilization(0), utilization(1), utilization(2));
        self.resource_score[row] = (2.0 - (cpu + memory)) * 50.0;
        self.load_score[row] = load_score(cpu.max(memory).max(pods));
        self.peaks.touch(row / BLOCK);
    }

    pub(super) fn usage(&self, slot: Slot, name: &str) -> Usage {
        let nothing = Usage { free: Some(0), ..Usage::default() };
        self.find(name).map_or(nothing, |index| self.columns[index].usage(slot))
    }

    pub(super) fn usages(&self, slot: Slot) -> impl Iterator<Item = (&Arc<str>, Usage)> {
        self.columns.iter().map(move |column| (&column.name, column.usage(slot)))
    }

    /// What is free of cpu, memory and pods.
    #[inline]
    pub(crate) fn common_free(&self, slot: Slot) -> [i64; 3] {
        let free = |index: usize| self.columns[index].free[slot.index()];
        [free(0), free(1), free(2)]
    }

    pub(crate) fn free(&self, slot: Slot, name: &str) -> i64 {
        self.find(name).map_or(0, |index| self.columns[index].free[slot.index()])
    }

    /// Keeps the targets that have all this free.
    pub(crate) fn narrow(&self, set: &mut TargetSet, wanted: &Resources) {
        for (column, amount) in self.columns.iter().zip(wanted.common()) {
            if amount > 0 {
                column.narrow(set, amount);
            }
        }
        for (name, amount) in wanted.others() {
            match self.find(name) {
                Some(index) => self.columns[index].narrow(set, amount),
                None => *set = TargetSet::default(),
            }
        }
    }

    #[inline]
    pub(crate) fn replicas(&self) -> &[u64] {
        &self.replicas
    }

    pub(crate) fn resource_scores(&self) -> &[f32] {
        &self.resource_score
    }

    pub(crate) fn common_load_scores(&self) -> &[f32] {
        &self.load_score
    }

    /// The skyline under a formula of only those two columns. `survey` gives what is not remembered.
    pub(crate) fn skyline(
        &self,
        weights: Weights,
        words: &[u64],
        survey: impl Fn(usize, u64, bool) -> (f32, Summit),
    ) -> Option<Skyline> {
        self.peaks.get(weights, words, survey)
    }

    /// The Load score of each target, by cpu, memory and these resources.
    pub(crate) fn load_scores(&self, requested: &Resources) -> Vec<f32> {
        let mut highest = self.columns[0].utilization.clone();
        let others = requested.iter().filter_map(|(name, _)| self.find(name)).filter(|&i| i > 1);
        for index in [1].into_iter().chain(others) {
            for (high, &other) in highest.iter_mut().zip(&self.columns[index].utilization) {
                *high = if other > *high { other } else { *high };
            }
        }
        for value in &mut highest {
            *value = load_score(*value);
        }
        highest
    }
}

#[inline]
fn load_score(utilization: f32) -> f32 {
    (1.0 - utilization) * 100.0
}
