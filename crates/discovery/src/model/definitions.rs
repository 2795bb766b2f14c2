//! Tells an object that somebody deleted from one that goes with its CRD, or on kcp with its API binding.
//!
//! A server marks either as terminating before it deletes the first of its objects. So a read of it that
//! begins after an object was seen to go shows which of the two happened, and the news waits for such a read.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use berth_control::{Address, Event, Resource};
use berth_placement_api::WorkspacePath;
use foldhash::HashMap;

use crate::kinds::{Export, definition_name};
use crate::membership::is_terminating;
use crate::probe::DefinitionState;

/// How soon a definition is read again after a failure, and a CRD while it is terminating or missing.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// berth's kinds whose deletion removes workloads.
const GUARDED: [Resource; 2] = [Resource::Placement, Resource::Workload];

/// What takes objects with it when it is deleted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DefinitionId {
    /// The CRD of a kind, on a plain hub.
    Crd(Resource),
    /// A workspace's binding of the tenants' export, on kcp.
    ApiBinding(WorkspacePath),
}

/// A read of a CRD or an API binding that something waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DefinitionRead {
    id: DefinitionId,
    number: u64,
}

/// The CRDs of placements and of Workloads, or the API bindings that are being read or are out of service.
#[derive(Debug)]
pub(super) struct Definitions {
    is_kcp: bool,
    by_id: BTreeMap<DefinitionId, Definition>,
    /// How many reads have begun. A binding's numbers go on from there, so none is used twice.
    reads: u64,
    started: Instant,
}

/// One read is under way at a time.
#[derive(Debug)]
struct Definition {
    id: DefinitionId,
    state: Option<DefinitionState>,
    /// The last read that was begun, the last that succeeded, and the last that something waits for.
    begun: u64,
    answered: u64,
    wanted: u64,
    /// The read that the last list waits for.
    wanted_by_list: u64,
    is_reading: bool,
    next_read: Instant,
    last_error: Option<String>,
    /// News in its order, each with the read that it waits for.
    held: Vec<(u64, Event)>,
    /// The read that the last held news of each placement waits for. All Workloads and Secrets share one entry.
    last_held: HashMap<Option<Address>, u64>,
}

impl Definitions {
    pub(super) fn new(is_kcp: bool, now: Instant) -> Self {
        let mut definitions = Self { is_kcp, by_id: BTreeMap::new(), reads: 0, started: now };
        // The first read also tells of a CRD whose kind cannot be listed because it is missing.
        for resource in GUARDED.into_iter().filter(|_| !is_kcp) {
            definitions.open(DefinitionId::Crd(resource));
            definitions.listed(resource);
        }
        definitions
    }

    fn id_of(&self, address: &Address) -> Option<DefinitionId> {
        if self.is_kcp {
            let is_bound = Export::Tenants.resources().contains(&address.resource);
            is_bound.then(|| DefinitionId::ApiBinding(address.workspace.clone()))
        } else {
            GUARDED.contains(&address.resource).then_some(DefinitionId::Crd(address.resource))
        }
    }

    fn open(&mut self, id: DefinitionId) -> &mut Definition {
        let (reads, started) = (self.reads, self.started);
        self.by_id.entry(id.clone()).or_insert_with(|| Definition::new(id, reads, started))
    }

    fn crd(&self, resource: Resource) -> Option<&Definition> {
        self.by_id.get(&DefinitionId::Crd(resource))
    }

    /// Gives news back if it may be told now, and otherwise keeps it until a read has answered.
    pub(super) fn admit(&mut self, event: Event) -> Option<Event> {
        let (address, is_ending) = match &event {
            Event::Seen(address, object) => (address, is_terminating(object)),
            Event::Gone(address, _) => (address, true),
            _ => return Some(event),
        };
        let id = self.id_of(address).filter(|id| is_ending || self.by_id.contains_key(id));
        let Some(definition) = id.map(|id| self.open(id)) else { return Some(event) };
        // While the definition is not in service, any object may be the first of a new one.
        let needs_read = is_ending || definition.is_out_of_service();
        if !needs_read && definition.held.is_empty() {
            return Some(event);
        }
        // A manifest can move from one Workload to another, so their news keeps one order.
        let queue = (address.resource == Resource::Placement).then(|| address.clone());
        let read = match definition.last_held.get(&queue) {
            _ if needs_read => definition.want_read(),
            Some(&read) => read,
            None => return Some(event),
        };
        definition.last_held.insert(queue, read);
        definition.held.push((read, event));
        None
    }

    /// Notes that a list of a kind is complete, and all of its news has been admitted.
    pub(super) fn listed(&mut self, resource: Resource) {
        if let Some(definition) = self.by_id.get_mut(&DefinitionId::Crd(resource)) {
            definition.wanted_by_list = definition.want_read();
        }
    }

    /// Whether the last list of a kind still waits for a read.
    pub(super) fn holds_list(&self, resource: Resource) -> bool {
        self.crd(resource).is_some_and(|it| it.answered < it.wanted_by_list)
    }

    /// Whether the last list of any kind does.
    pub(super) fn holds_any_list(&self) -> bool {
        GUARDED.into_iter().any(|it| self.holds_list(it))
    }

    /// Whether a workspace's API binding is yet to be read.
    pub(super) fn awaits_binding(&self, workspace: &WorkspacePath) -> bool {
        let definition = self.by_id.get(&DefinitionId::ApiBinding(workspace.clone()));
        definition.is_some_and(|it| it.answered < it.wanted)
    }

    /// Has an API binding read that a watch says is terminating, unless that is known.
    pub(super) fn check_binding(&mut self, workspace: &WorkspacePath) {
        let id = DefinitionId::ApiBinding(workspace.clone());
        if !self.by_id.contains_key(&id) {
            self.open(id).want_read();
        }
    }

    pub(super) fn forget_binding(&mut self, workspace: &WorkspacePath) {
        self.by_id.remove(&DefinitionId::ApiBinding(workspace.clone()));
    }

    /// Whether the hub has no such CRD, and so no objects of the kind.
    pub(super) fn is_missing(&self, resource: Resource) -> bool {
        self.crd(resource).is_some_and(|it| it.state == Some(DefinitionState::Missing))
    }

    /// Has the CRD of a kind read, if it has one.
    pub(super) fn check_crd(&mut self, resource: Resource) {
        self.by_id.get_mut(&DefinitionId::Crd(resource)).map(Definition::want_read);
    }

    /// Asks for a read of an object's definition that begins from now on, if its deletion removes anything.
    pub(super) fn want_read(&mut self, address: &Address) -> Option<DefinitionRead> {
        let id = self.id_of(address)?;
        Some(DefinitionRead { number: self.open(id.clone()).want_read(), id })
    }

    pub(super) fn has_answered(&self, read: &DefinitionRead) -> bool {
        self.by_id.get(&read.id).is_none_or(|it| read.number <= it.answered)
    }

    /// The definitions that are to be read now. Each must get an answer.
    pub(super) fn begin_reads(&mut self, now: Instant) -> Vec<DefinitionId> {
        let all = self.by_id.values_mut();
        let due: Vec<_> = all.filter_map(|it| it.begin_read(now).then(|| it.id.clone())).collect();
        self.reads += due.len() as u64;
        due
    }

    /// Takes the answer to a read, and gives the news that may be told now.
    pub(super) fn answer(
        &mut self,
        id: &DefinitionId,
        answer: Result<DefinitionState, String>,
        now: Instant,
    ) -> Vec<Event> {
        let Some(definition) = self.by_id.get_mut(id) else { return Vec::new() };
        let events = definition.answer(answer, now);
        if self.is_kcp
            && definition.wanted <= definition.answered
            && !definition.is_out_of_service()
        {
            self.by_id.remove(id);
        }
        events
    }
}

impl Definition {
    fn new(id: DefinitionId, reads: u64, now: Instant) -> Self {
        Self {
            id,
            state: None,
            begun: reads,
            answered: reads,
            wanted: reads,
            wanted_by_list: reads,
            is_reading: false,
            next_read: now,
            last_error: None,
            held: Vec::new(),
            last_held: HashMap::default(),
        }
    }

    fn is_out_of_service(&self) -> bool {
        self.state.as_ref().is_some_and(|it| it.uid().is_none())
    }

    fn want_read(&mut self) -> u64 {
        self.wanted = self.begun + 1;
        self.wanted
    }

    fn begin_read(&mut self, now: Instant) -> bool {
        let (is_wanted, has_paused) = (self.answered < self.wanted, self.next_read <= now);
        let is_due = if is_wanted {
            has_paused || self.last_error.is_none()
        } else {
            // The first object of a new API binding has that read. A new CRD's kind may not be watched yet.
            has_paused && self.is_out_of_service() && matches!(self.id, DefinitionId::Crd(_))
        };
        let begins = is_due && !self.is_reading;
        self.begun += u64::from(begins);
        self.is_reading |= begins;
        begins
    }

    fn answer(&mut self, answer: Result<DefinitionState, String>, now: Instant) -> Vec<Event> {
        (self.is_reading, self.next_read) = (false, now + READ_AGAIN_AFTER);
        let state = match answer {
            Ok(state) => state,
            Err(error) => {
                if self.last_error.as_ref() != Some(&error) {
                    tracing::warn!(error, "cannot read {}, so deletions wait", self.id);
                }
                self.last_error = Some(error);
                return Vec::new();
            }
        };
        (self.answered, self.last_error) = (self.begun, None);
        let uid = state.uid().map(str::to_owned);
        let change = match &self.id {
            DefinitionId::Crd(resource) => (self.state.as_ref().map(DefinitionState::uid)
                != Some(state.uid()))
            .then_some(Event::Definition(*resource, uid)),
            DefinitionId::ApiBinding(workspace) => (self.is_out_of_service() == uid.is_some())
                .then(|| Event::TenantBinding {
                    workspace: workspace.clone(),
                    is_bound: uid.is_some(),
                }),
        };
        if change.is_some() && state.uid().is_none() {
            let command = if let DefinitionId::Crd(_) = self.id { "init" } else { "enable" };
            tracing::warn!("{} is terminating or missing; `berth {command}` creates it", self.id);
        }
        let mut events = Vec::from_iter(change);
        self.state = Some(state);
        let released = self.held.extract_if(.., |(read, _)| *read <= self.answered);
        events.extend(released.map(|(_, event)| event));
        self.last_held.retain(|_, read| *read > self.answered);
        events
    }
}

impl std::fmt::Display for DefinitionId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Crd(resource) => write!(f, "the CRD {}", definition_name(*resource)),
            Self::ApiBinding(workspace) => write!(f, "the tenant's API binding in {workspace}"),
        }
    }
}
