//! What each target has, and what is reserved of it.

use std::sync::Arc;

use berth_placement_api::names::{CPU, MEMORY, PODS};
use berth_placement_api::{ResourceList, Resources, SyncTarget};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::account::{Account, UNLIMITED, Usage};
use super::changes::Changes;
use super::column::Column;
use crate::set::BLOCK;
use crate::{Share, Slot, TargetSet};

const COMMON: [&str; 3] = [CPU, MEMORY, PODS];

/// All that choosing reads of a target. Of 5,000 targets, these fit the processor's own cache.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
struct TargetSummary {
    replicas: u64,
    free: [i64; COMMON.len()],
}

/// What only booking reads.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Row {
    common: [Account; COMMON.len()],
}

/// What a target says of one resource.
#[derive(Clone, Copy, Default)]
struct Listed {
    in_cells: Option<i64>,
    available: Option<i64>,
    allocated: i64,
    managed: i64,
    orphaned: i64,
}

/// Every list by slot has whole blocks of rows.
#[derive(Clone, Debug)]
pub(crate) struct Capacity {
    standings: Vec<TargetSummary>,
    rows: Vec<Row>,
    /// The first three are cpu, memory and pods.
    columns: Vec<Column>,
    /// The accounts of the columns after those.
    others: Vec<Vec<Account>>,
    others_by_name: HashMap<Arc<str>, usize>,
    /// The Resource and the Load score of a placement that requests pods and no other resource.
    resource_score: Vec<f32>,
    load_score: Vec<f32>,
    pub(crate) changes: Changes,
}

impl Default for Capacity {
    fn default() -> Self {
        let columns = COMMON.map(|name| Column::new(name, 0)).into();
        let (standings, rows, others, others_by_name, resource_score, load_score, changes) =
            Default::default();
        Self {
            standings,
            rows,
            columns,
            others,
            others_by_name,
            resource_score,
            load_score,
            changes,
        }
    }
}

impl Capacity {
    pub(super) fn preallocate(&mut self, rows: usize) {
        self.standings.reserve(rows.next_multiple_of(BLOCK));
        self.rows.reserve(rows.next_multiple_of(BLOCK));
    }

    pub(super) fn make_room_for(&mut self, slot: Slot) {
        if slot.index() >= self.rows.len() {
            let rows = (slot.index() + 1).next_multiple_of(BLOCK);
            self.standings.resize(rows, TargetSummary::default());
            self.rows.resize(rows, Row::default());
            self.columns.iter_mut().for_each(|column| column.grow(rows));
            self.others.iter_mut().for_each(|accounts| accounts.resize(rows, Account::default()));
            self.resource_score.resize(rows, 0.0);
            self.load_score.resize(rows, 0.0);
        }
    }

    #[inline]
    fn find(&self, name: &str) -> Option<usize> {
        match name {
            CPU => Some(0),
            MEMORY => Some(1),
            PODS => Some(2),
            _ => self.others_by_name.get(name).copied(),
        }
    }

    fn find_or_add(&mut self, name: &str) -> usize {
        self.find(name).unwrap_or_else(|| {
            let column = Column::new(name, self.rows.len());
            self.others_by_name.insert(column.name.clone(), self.columns.len());
            self.columns.push(column);
            self.others.push(vec![Account::default(); self.rows.len()]);
            self.columns.len() - 1
        })
    }

    fn account(&self, column: usize, row: usize) -> &Account {
        match column.checked_sub(COMMON.len()) {
            None => &self.rows[row].common[column],
            Some(other) => &self.others[other][row],
        }
    }

    fn edit(&mut self, column: usize, row: usize, change: impl FnOnce(&mut Account)) {
        let account = match column.checked_sub(COMMON.len()) {
            None => &mut self.rows[row].common[column],
            Some(other) => &mut self.others[other][row],
        };
        change(account);
        self.columns[column].show(row, account.usage(), true);
    }

    /// What a target says of the resource of each column.
    fn read(&mut self, target: &SyncTarget) -> SmallVec<[Listed; 4]> {
        let mut all = smallvec::smallvec![Listed::default(); self.columns.len()];
        let mut read = |list: &ResourceList, note: fn(&mut Listed, i64)| {
            for (name, &quantity) in list {
                let column = self.find_or_add(name);
                if column == SmallVec::len(&all) {
                    all.push(Listed::default());
                }
                if let Ok(amount) = Resources::amount(name, quantity) {
                    note(&mut all[column], amount);
                }
            }
        };
        for cell in &target.spec.cells {
            read(&cell.capacity, |it, n| {
                it.in_cells = Some(n.saturating_add(it.in_cells.unwrap_or(0)));
            });
        }
        if let Some(available) = &target.status.available_resources {
            read(available, |it, n| it.available = Some(n));
        }
        read(&target.status.allocated_resources, |it, n| it.allocated = n);
        read(&target.status.managed_resources, |it, n| it.managed = n);
        read(&target.status.orphaned_resources, |it, n| it.orphaned = n);
        all
    }

    /// Takes a target's own figures, and keeps what is reserved on it.
    pub(super) fn set(&mut self, slot: Slot, target: &SyncTarget) {
        let (row, reports) = (slot.index(), target.status.available_resources.is_some());
        for (column, listed) in self.read(target).iter().enumerate() {
            let total = if reports { listed.available } else { listed.in_cells };
            let foreign =
                (listed.allocated - listed.managed).max(0).saturating_add(listed.orphaned);
            let unused = match total {
                None if &*self.columns[column].name == PODS => UNLIMITED,
                total => total.unwrap_or(0) - foreign,
            };
            let ceiling = unused.min(listed.in_cells.unwrap_or(UNLIMITED));
            self.edit(column, row, |account| account.set(total, foreign, ceiling));
        }
        self.standings[row].free = self.rows[row].common.map(|account| account.free());
        self.rescore(row, [0, 1, 2].map(|column| self.columns[column].utilization[row]));
    }

    /// Reserves a share with a sign of 1, and releases it with -1.
    pub(super) fn book<const SIGN: i64>(&mut self, share: &Share) {
        let (row, amounts) = (share.slot.index(), share.resources.common());
        let (TargetSummary { replicas, free }, Row { common }) =
            (&mut self.standings[row], &mut self.rows[row]);
        *replicas = replicas.saturating_add_signed(SIGN * i64::from(share.replicas));
        let mut utilization = [0.0; COMMON.len()];
        for (index, column) in self.columns[..COMMON.len()].iter_mut().enumerate() {
            common[index].book(SIGN * amounts[index]);
            let usage = common[index].usage();
            free[index] = usage.free.unwrap_or(UNLIMITED);
            utilization[index] = column.show(row, usage, SIGN < 0);
        }
        self.rescore(row, utilization);
        for (name, amount) in share.resources.others() {
            let column = self.find_or_add(name);
            self.edit(column, row, |account| account.book(SIGN * amount));
        }
    }

    #[inline]
    fn rescore(&mut self, row: usize, [cpu, memory, pods]: [f32; 3]) {
        self.resource_score[row] = (2.0 - (cpu + memory)) * 50.0;
        self.load_score[row] = load_score(cpu.max(memory).max(pods));
        self.changes.note(Slot::new(row));
    }

    pub(super) fn usage(&self, slot: Slot, name: &str) -> Usage {
        let nothing = Usage { free: Some(0), ..Usage::default() };
        self.find(name).map_or(nothing, |column| self.account(column, slot.index()).usage())
    }

    pub(super) fn usages(&self, slot: Slot) -> impl Iterator<Item = (&Arc<str>, Usage)> {
        let columns = self.columns.iter().enumerate();
        columns.map(move |(index, it)| (&it.name, self.account(index, slot.index()).usage()))
    }

    /// Fetches what choosing and booking a target read. Several fetches in a row overlap.
    #[inline]
    pub(crate) fn warm(&self, slot: Slot) {
        let [cpu, _, pods] = &self.rows[slot.index()].common;
        std::hint::black_box((self.replicas(slot), cpu.foreign(), pods.foreign()));
    }

    /// What is free of cpu, memory and pods.
    #[inline]
    pub(crate) fn common_free(&self, slot: Slot) -> [i64; 3] {
        self.standings[slot.index()].free
    }

    pub(crate) fn free(&self, slot: Slot, name: &str) -> i64 {
        self.free_of(name)(slot)
    }

    /// The same for many slots, with the name looked up once.
    pub(crate) fn free_of(&self, name: &str) -> impl Fn(Slot) -> i64 + use<'_> {
        let column = self.find(name);
        move |slot| column.map_or(0, |column| self.account(column, slot.index()).free())
    }

    /// Keeps the targets that have all this free.
    pub(crate) fn narrow(&self, set: &mut TargetSet, wanted: &Resources) {
        let common = (0..).map(Some).zip(wanted.common()).filter(|&(_, amount)| amount > 0);
        let others = wanted.others().map(|(name, amount)| (self.find(name), amount));
        common.chain(others).for_each(|(column, amount)| match column {
            Some(column) => {
                let exact = |slot: Slot| self.account(column, slot.index()).free();
                self.columns[column].narrow(set, amount, exact);
            }
            None => *set = TargetSet::default(),
        });
    }

    #[inline]
    pub(crate) fn replicas(&self, slot: Slot) -> u64 {
        self.standings[slot.index()].replicas
    }

    pub(crate) fn resource_scores(&self) -> &[f32] {
        &self.resource_score
    }

    pub(crate) fn common_load_scores(&self) -> &[f32] {
        &self.load_score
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
