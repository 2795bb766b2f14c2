//! A hub in memory, with a Planner that follows its events and writes to it.

use std::collections::BTreeMap;

use berth_decision::api::{
    Input, Kind, Object, ObjectId, PlacementDecision, PlacementKey, Timestamp, WorkspacePath,
};
use berth_decision::{Access, Budget, Change, Planner, Ticket, Write};
use serde_json::Value;

use crate::case::{input, path, time};
use crate::runner::{Checked, Dice, Stop};

pub(crate) struct Hub {
    pub(crate) planner: Planner,
    objects: BTreeMap<(WorkspacePath, ObjectId), Input>,
    decisions: BTreeMap<PlacementKey, PlacementDecision>,
    grants: Vec<(WorkspacePath, WorkspacePath, Access)>,
    pub(crate) now: Timestamp,
    /// Changes that were handed out and are not settled.
    pending: Vec<Change>,
    /// The writes that had no known result, and what really became of them.
    in_doubt: Vec<(PlacementKey, Ticket, Write)>,
}

fn open() -> Planner {
    Planner::builder().default_access(Access::Allowed).build()
}

impl Hub {
    /// A hub with the objects of a case, but not its events.
    pub(crate) fn new(case: &[Value]) -> Checked<Self> {
        let (objects, decisions, grants, pending, in_doubt) = Default::default();
        let mut hub =
            Self { planner: open(), now: time(0), objects, decisions, grants, pending, in_doubt };
        case.iter().filter(|it| it["kind"].is_string()).try_for_each(|it| hub.upsert(it))?;
        hub.planner.declare_complete();
        Ok(hub)
    }

    fn upsert(&mut self, object: &Value) -> Checked {
        let input = input(object)?;
        self.planner
            .upsert(&input.workspace, input.object.clone())
            .map_err(crate::case::invalid)?;
        if let Object::PlacementDecision(it) = &input.object {
            self.decisions.insert(it.placement(&input.workspace), (**it).clone());
        } else {
            self.objects.insert((input.workspace.clone(), input.object.id()), input);
        }
        Ok(())
    }

    pub(crate) fn apply(&mut self, event: &Value) -> Checked {
        let number = |field: &str| event[field].as_u64().unwrap_or(0);
        match event["do"].as_str() {
            Some("upsert") => self.upsert(&event["object"])?,
            Some("remove") => {
                let Input { workspace, object, .. } = input(&event["object"])?;
                self.planner.remove(&workspace, &object.id());
                self.objects.remove(&(workspace, object.id()));
            }
            Some("access") => {
                let (tenant, provider) = (path(&event["tenant"]), path(&event["provider"]));
                let access = match event["to"].as_str() {
                    Some("Denied") => Access::Denied,
                    Some("Unknown") => Access::Unknown,
                    _ => Access::Allowed,
                };
                self.planner.set_access(&tenant, &provider, access);
                self.grants.push((tenant, provider, access));
            }
            Some("wait") => self.now += std::time::Duration::from_secs(number("seconds")),
            Some("rebalance") => {
                let named =
                    self.planner.placements().into_iter().filter(|it| event["name"] == *it.name);
                named.for_each(|it| self.planner.rebalance(&it));
            }
            Some("step") => {
                let budget = event["turns"]
                    .as_u64()
                    .map_or(Budget::UNLIMITED, |it| Budget::steps(it as usize));
                self.pending.extend(self.planner.step(self.now, budget).changes);
            }
            Some("write") => self.write(event["luck"].as_u64().map(Dice)),
            Some("read") => self.read_back(),
            Some("echo") => self.planner.placements().iter().for_each(|it| self.echo(it)),
            _ => {}
        }
        Ok(())
    }

    /// Stores what is pending. With dice, some writes fail, and some are echoed before they are settled.
    fn write(&mut self, mut luck: Option<Dice>) {
        let mut has_failed = false;
        for Change { ticket, placement, decision, .. } in std::mem::take(&mut self.pending) {
            let mut chance = |percent| luck.as_mut().is_some_and(|dice| dice.chance(percent));
            let result = match () {
                () if has_failed || chance(15) => Write::Refused,
                () if chance(20) => Write::Unknown,
                () => Write::Stored,
            };
            has_failed = result != Write::Stored;
            let lands = result == Write::Stored || result == Write::Unknown && chance(50);
            let mut replaced = None;
            if lands {
                replaced = self.decisions.remove(&placement).filter(|_| decision.is_some());
                self.decisions.extend(decision.map(|it| (placement.clone(), it)));
            }
            if chance(25) {
                self.echo(&placement);
            }
            self.planner.settle(ticket, result);
            if let Some(late) = replaced.filter(|it| it.spec.sequence.is_some() && chance(25)) {
                self.planner.upsert(&placement.workspace, late).unwrap();
            }
            let truth = if lands { Write::Stored } else { Write::Refused };
            self.in_doubt.extend((result == Write::Unknown).then_some((placement, ticket, truth)));
        }
    }

    fn echo(&mut self, placement: &PlacementKey) {
        let id = ObjectId::new(Kind::PlacementDecision, &placement.namespace, &placement.name);
        match self.decisions.get(placement) {
            Some(decision) => self.planner.upsert(&placement.workspace, decision.clone()).unwrap(),
            None => self.planner.remove(&placement.workspace, &id),
        }
    }

    fn read_back(&mut self) {
        for (placement, ticket, truth) in std::mem::take(&mut self.in_doubt) {
            self.echo(&placement);
            self.planner.settle(ticket, truth);
        }
    }

    /// Steps and stores until there is no more to do.
    pub(crate) fn come_to_rest(&mut self) -> Checked {
        for _ in 0..20 {
            self.write(None);
            self.read_back();
            self.pending = self.planner.step(self.now, Budget::UNLIMITED).changes;
            if self.pending.is_empty() {
                return Ok(());
            }
        }
        Err(Stop::Failed("it never comes to rest".to_owned()))
    }

    pub(crate) fn inputs(&self) -> Vec<Input> {
        let decisions =
            self.decisions.iter().map(|(key, it)| Input::new(key.workspace.clone(), it.clone()));
        self.objects.values().cloned().chain(decisions).collect()
    }

    /// A Planner that starts now.
    pub(crate) fn restarted(&self) -> Planner {
        let mut planner = open();
        self.grants
            .iter()
            .for_each(|(tenant, provider, it)| planner.set_access(tenant, provider, *it));
        self.inputs().into_iter().for_each(|it| planner.upsert(&it.workspace, it.object).unwrap());
        planner.declare_complete();
        planner
    }
}
