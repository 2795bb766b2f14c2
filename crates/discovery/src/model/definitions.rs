//! Tells an object that somebody deleted from one that goes with its CRD.
//!
//! A server marks a CRD as terminating before it deletes the first of its objects. So a read of the CRD that
//! begins after an object was seen to go shows which of the two happened, and the news waits for such a read.

use std::time::{Duration, Instant};

use berth_control::{Address, Event, Resource};
use foldhash::HashMap;

use crate::kinds::definition_name;
use crate::membership::is_terminating;
use crate::probe::CrdState;

/// How soon a CRD is read again after a failure, and while it is terminating or missing.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// A read of a CRD that something waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DefinitionRead {
    resource: Resource,
    number: u64,
}

/// The CRDs of placements and of Workloads. On kcp there are none, and nothing is held back.
#[derive(Debug)]
pub(super) struct Definitions(Vec<Definition>);

/// Reads are numbered from 1, and one is under way at a time.
#[derive(Debug)]
struct Definition {
    resource: Resource,
    state: Option<CrdState>,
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
    /// The read that the last held news of each placement waits for. All Workloads share one entry.
    last_held: HashMap<Option<Address>, u64>,
}

impl Definitions {
    pub(super) fn new(is_kcp: bool, now: Instant) -> Self {
        let resources = [Resource::Placement, Resource::Workload].into_iter().filter(|_| !is_kcp);
        Self(resources.map(|resource| Definition::new(resource, now)).collect())
    }

    fn get(&self, resource: Resource) -> Option<&Definition> {
        self.0.iter().find(|it| it.resource == resource)
    }

    fn get_mut(&mut self, resource: Resource) -> Option<&mut Definition> {
        self.0.iter_mut().find(|it| it.resource == resource)
    }

    /// Gives news back if it may be told now, and otherwise keeps it until a read has answered.
    pub(super) fn admit(&mut self, event: Event) -> Option<Event> {
        let (address, is_ending) = match &event {
            Event::Seen(address, object) => (address, is_terminating(object)),
            Event::Gone(address, _) => (address, true),
            _ => return Some(event),
        };
        let Some(definition) = self.get_mut(address.resource) else { return Some(event) };
        // While the CRD is not in service, any object may be the first of a new CRD.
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
        if let Some(definition) = self.get_mut(resource) {
            definition.wanted_by_list = definition.want_read();
        }
    }

    /// Whether the last list of a kind still waits for a read.
    pub(super) fn holds_list(&self, resource: Resource) -> bool {
        self.get(resource).is_some_and(|it| it.answered < it.wanted_by_list)
    }

    /// Whether the last list of any kind does.
    pub(super) fn holds_any_list(&self) -> bool {
        self.0.iter().any(|it| self.holds_list(it.resource))
    }

    /// Whether the hub has no such CRD, and so no objects of the kind.
    pub(super) fn is_missing(&self, resource: Resource) -> bool {
        self.get(resource).is_some_and(|it| it.state == Some(CrdState::Missing))
    }

    /// Asks for a read that begins from now on, if the kind has a CRD.
    pub(super) fn want_read(&mut self, resource: Resource) -> Option<DefinitionRead> {
        Some(DefinitionRead { resource, number: self.get_mut(resource)?.want_read() })
    }

    pub(super) fn has_answered(&self, read: DefinitionRead) -> bool {
        self.get(read.resource).is_none_or(|it| read.number <= it.answered)
    }

    /// The kinds whose CRDs are to be read now. Each must get an answer.
    pub(super) fn begin_reads(&mut self, now: Instant) -> Vec<Resource> {
        self.0.iter_mut().filter_map(|it| it.begin_read(now).then_some(it.resource)).collect()
    }

    /// Takes the answer to a read, and gives the news that may be told now.
    pub(super) fn answer(
        &mut self,
        resource: Resource,
        answer: Result<CrdState, String>,
        now: Instant,
    ) -> Vec<Event> {
        self.get_mut(resource).map(|it| it.answer(answer, now)).unwrap_or_default()
    }
}

impl Definition {
    fn new(resource: Resource, now: Instant) -> Self {
        Self {
            resource,
            state: None,
            begun: 0,
            answered: 0,
            // The first read also tells of a CRD whose kind cannot be listed because it is missing.
            wanted: 1,
            wanted_by_list: 1,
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
            has_paused && self.is_out_of_service()
        };
        let begins = is_due && !self.is_reading;
        self.begun += u64::from(begins);
        self.is_reading |= begins;
        begins
    }

    fn answer(&mut self, answer: Result<CrdState, String>, now: Instant) -> Vec<Event> {
        (self.is_reading, self.next_read) = (false, now + READ_AGAIN_AFTER);
        let crd = definition_name(self.resource);
        let state = match answer {
            Ok(state) => state,
            Err(error) => {
                if self.last_error.as_ref() != Some(&error) {
                    tracing::warn!(crd, error, "cannot read a CRD, so lists and deletions wait");
                }
                self.last_error = Some(error);
                return Vec::new();
            }
        };
        (self.answered, self.last_error) = (self.begun, None);
        let mut events = Vec::new();
        if self.state.as_ref().map(CrdState::uid) != Some(state.uid()) {
            if state.uid().is_none() {
                tracing::warn!(crd, "a CRD is terminating or missing; `berth init` creates it");
            }
            events.push(Event::Definition(self.resource, state.uid().map(str::to_owned)));
        }
        self.state = Some(state);
        let released = self.held.extract_if(.., |(read, _)| *read <= self.answered);
        events.extend(released.map(|(_, event)| event));
        self.last_held.retain(|_, read| *read > self.answered);
        events
    }
}
