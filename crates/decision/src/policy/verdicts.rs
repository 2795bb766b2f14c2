//! What each rule says of each target, kept under a key made of what the rule reads.

use std::sync::Arc;

use berth_cel_policy::{Bindings, EvalError, Program, Usage};
use berth_placement_api::names::CPU;
use berth_placement_api::{SyncTarget, WorkloadPlacement, WorkspacePath};
use berth_scheduler_core::{Fleet, Slot, TargetSet};
use foldhash::HashMap;

use crate::Id;
use crate::workspaces::Workspaces;

/// The most tables that are kept. Each is three bits a target.
const CAPACITY: usize = 4096;
/// What any evaluation costs besides its own steps.
const OVERHEAD: u64 = 10;

/// All that a rule can read besides the target.
#[derive(Clone, Copy)]
pub(crate) struct RuleInputs<'a> {
    pub(crate) fleet: &'a Fleet,
    pub(crate) workspaces: &'a Workspaces,
    pub(crate) placement: &'a WorkloadPlacement,
    pub(crate) workspace: &'a WorkspacePath,
}

impl RuleInputs<'_> {
    /// Runs something on the bindings of one target, unless the slot is empty.
    pub(crate) fn bind<T>(&self, slot: Slot, run: impl FnOnce(&Bindings<'_>) -> T) -> Option<T> {
        let target: &SyncTarget = self.fleet.target(slot)?;
        let (provider, load) = (&self.fleet.key(slot).workspace, Load { fleet: self.fleet, slot });
        let bindings = Bindings::new(target, provider, self.placement, self.workspace)
            .shards(self.workspaces.shard(provider), self.workspaces.shard(self.workspace))
            .usage(&load);
        Some(run(&bindings))
    }

    pub(crate) fn test(&self, program: &Program, slot: Slot) -> Option<Result<bool, EvalError>> {
        self.bind(slot, |bindings| program.test(bindings))
    }

    pub(crate) fn key(&self, program: &Program) -> Vec<u8> {
        program.placement_key(self.placement, self.workspace, self.workspaces.shard(self.workspace))
    }
}

struct Load<'a> {
    fleet: &'a Fleet,
    slot: Slot,
}

impl Usage for Load<'_> {
    fn utilization(&self, resource: &str) -> f64 {
        self.fleet.usage(self.slot, resource).utilization()
    }

    fn free(&self, resource: &str) -> f64 {
        let per_unit = if resource == CPU { 1000.0 } else { 1.0 };
        self.fleet
            .usage(self.slot, resource)
            .free
            .map_or(f64::INFINITY, |free| free as f64 / per_unit)
    }
}

/// One program's results for all placements that look alike to it. Only those in `known` count.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    program: Arc<Program>,
    known: TargetSet,
    pub(crate) holds: TargetSet,
    pub(crate) fails: TargetSet,
    last_used: u64,
}

/// The table keeps its program alive, so no other can take that address.
type Key = (usize, Vec<u8>);

#[derive(Clone, Debug, Default)]
pub(crate) struct Verdicts {
    steady: HashMap<Key, Table>,
    /// Those that read load, and so go stale with every share.
    volatile: HashMap<Key, Table>,
    /// Copies of those, for each placement whose last turn took several calls, and might else never end.
    set_aside: HashMap<Id, HashMap<Key, Table>>,
    /// The placement whose work is limited, and the volatile tables that it has read.
    limited: Option<(Id, Vec<Key>)>,
    pub(crate) meter: Meter,
    clock: u64,
}

/// The work that rules have done, and may do.
#[derive(Clone, Debug, Default)]
pub(crate) struct Meter {
    pub(crate) evaluations: u64,
    pub(crate) errors: u64,
    spent: u64,
    /// No evaluation starts once so much is spent.
    limit: Option<u64>,
    is_exhausted: bool,
}

impl Verdicts {
    /// Limits the work for a placement. Once it [`is_exhausted`](Self::is_exhausted), results mean nothing.
    pub(crate) fn limit(&mut self, id: Id, steps: u64) {
        self.limited = Some((id, Vec::new()));
        (self.meter.spent, self.meter.limit) = (0, Some(steps));
    }

    #[inline]
    pub(crate) fn is_exhausted(&self) -> bool {
        self.meter.is_exhausted
    }

    /// Ends the limit, and returns the steps that were spent. Unfinished work is kept for the next time.
    pub(crate) fn end_limit(&mut self) -> u64 {
        if let Some((id, read)) = self.limited.take().filter(|_| self.meter.is_exhausted) {
            let copies = read.iter().filter_map(|key| self.volatile.get_key_value(key));
            let copies = copies.map(|(key, table)| (key.clone(), table.clone()));
            self.set_aside.entry(id).or_default().extend(copies);
        }
        (self.meter.limit, self.meter.is_exhausted) = (None, false);
        self.meter.spent
    }

    /// Whether a placement has verdicts on load that are not kept up to date.
    pub(crate) fn has_set_aside(&self, id: Id) -> bool {
        self.set_aside.get(&id).is_some_and(|own| !own.is_empty())
    }

    pub(crate) fn drop_set_aside(&mut self, id: Id) {
        self.set_aside.remove(&id);
    }

    pub(crate) fn forget_all(&mut self) {
        *self = Self { meter: self.meter.clone(), ..Self::default() };
    }

    /// The results of a program, which are known at least for the `wanted` targets.
    pub(crate) fn of(
        &mut self,
        program: &Arc<Program>,
        rule_inputs: &RuleInputs<'_>,
        wanted: &TargetSet,
    ) -> &Table {
        let key = (Arc::as_ptr(program).addr(), rule_inputs.key(program));
        let tables = match &mut self.limited {
            _ if !program.reads().load() => &mut self.steady,
            None => &mut self.volatile,
            Some((id, read)) => {
                let own = self.set_aside.get_mut(id).filter(|own| own.contains_key(&key));
                read.extend(own.is_none().then(|| key.clone()));
                own.unwrap_or(&mut self.volatile)
            }
        };
        self.clock += 1;
        if tables.len() >= CAPACITY {
            let recent = self.clock.saturating_sub(CAPACITY as u64 / 2);
            tables.retain(|_, table| table.last_used > recent);
        }
        let table = tables.entry(key).or_insert_with(|| {
            let (known, holds, fails) = Default::default();
            Table { program: program.clone(), known, holds, fails, last_used: 0 }
        });
        table.last_used = self.clock;
        if !wanted.is_subset(&table.known) {
            table.evaluate(rule_inputs, &wanted.without(&table.known), &mut self.meter);
        }
        table
    }

    /// Forgets what a changed target may have changed.
    pub(crate) fn forget_target(&mut self, slot: Slot, same_labels: bool) {
        for table in self.steady.values_mut().chain(self.volatile.values_mut()) {
            if !same_labels || table.program.reads().target_labels().is_none() {
                table.known.remove(slot);
            }
        }
        if !same_labels {
            let copies = self.set_aside.values_mut().flat_map(HashMap::values_mut);
            copies.for_each(|table| table.known.remove(slot));
        }
    }

    #[inline]
    pub(crate) fn forget_load(&mut self, slots: &mut Vec<Slot>) {
        for table in self.volatile.values_mut() {
            slots.iter().for_each(|&slot| table.known.remove(slot));
        }
        slots.clear();
    }
}

impl Table {
    fn evaluate(&mut self, rule_inputs: &RuleInputs<'_>, missing: &TargetSet, meter: &mut Meter) {
        let (fleet, program) = (rule_inputs.fleet, self.program.clone());
        for slot in missing.iter() {
            if self.known.contains(slot) {
                continue;
            }
            if meter.limit.is_some_and(|limit| meter.spent >= limit) {
                meter.is_exhausted = true;
                return;
            }
            let tested = rule_inputs.bind(slot, |bindings| program.test_with_cost(bindings));
            let Some((result, cost)) = tested else { continue };
            meter.spent = meter.spent.saturating_add(cost + OVERHEAD);
            meter.evaluations += 1;
            meter.errors += u64::from(result.is_err());
            tracing::debug!(expression = program.source(), target = %fleet.key(slot), ?result, "evaluated a rule");
            let (holds, fails) = (matches!(result, Ok(true)), result.is_err());
            let Some(keys) = program.reads().target_labels() else {
                self.known.insert(slot);
                self.holds.set(slot, holds);
                self.fails.set(slot, fails);
                continue;
            };
            // The program cannot tell these targets apart, so one result serves for all.
            let mut alike = fleet.all().clone();
            keys.iter()
                .for_each(|key| fleet.narrow_to_label(&mut alike, key, fleet.label(slot, key)));
            if program.reads().target_workspace() {
                fleet.narrow_to_workspace(&mut alike, &fleet.key(slot).workspace);
            }
            for (set, member) in
                [(&mut self.known, true), (&mut self.holds, holds), (&mut self.fails, fails)]
            {
                if member { set.union_with(&alike) } else { set.subtract(&alike) }
            }
        }
    }
}
