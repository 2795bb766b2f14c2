//! The objects: what has been told of each, and what is kept back.

use std::time::{Duration, Instant};

use berth_control::{Address, Event, Resource};
use berth_placement_api::WorkspacePath;
use serde_json::Value;

use super::{Cluster, HOME, Model, Source};
use crate::membership::{is_terminating, text};

/// How long a new placement waits for its tenant's reviews.
const LONGEST_HOLD: Duration = Duration::from_secs(2);

/// Names an object within its cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ObjectId {
    pub(super) resource: Resource,
    pub(super) namespace: Box<str>,
    pub(super) name: Box<str>,
}

impl ObjectId {
    pub(super) fn new(
        resource: Resource,
        namespace: impl Into<Box<str>>,
        name: impl Into<Box<str>>,
    ) -> Self {
        Self { resource, namespace: namespace.into(), name: name.into() }
    }

    pub(super) fn at(&self, workspace: &WorkspacePath) -> Address {
        let (namespace, name) = (self.namespace.to_string(), self.name.to_string());
        Address { resource: self.resource, workspace: workspace.clone(), namespace, name }
    }
}

/// What is remembered of an object.
#[derive(Debug)]
pub(super) struct Stored {
    pub(super) source: Source,
    pub(super) uid: Box<str>,
    version: Box<str>,
    generation: Option<i64>,
    /// The sequence at which it was last seen.
    seen: u64,
    /// All of it, only while its cluster has no path.
    pub(super) kept: Option<Box<Value>>,
    /// Its ticket among the doubts.
    pub(super) doubt: Option<u64>,
}

/// The news of a tenant's placements that waits for reviews, in order.
#[derive(Debug)]
pub(super) struct Gate {
    until: Instant,
    events: Vec<Event>,
}

impl Cluster {
    pub(super) fn all(&self, resource: Resource) -> impl Iterator<Item = (&ObjectId, &Stored)> {
        self.objects
            .range(ObjectId::new(resource, "", "")..)
            .take_while(move |(name, _)| name.resource == resource)
    }
}

impl Model {
    pub(super) fn seen(&mut self, source: &Source, cluster: &str, name: &ObjectId, object: Value) {
        let (uid, version) = (text(&object, "uid"), text(&object, "resourceVersion"));
        if self.stored(cluster, name).is_some_and(|old| *old.uid != *uid) {
            self.gone(cluster, name);
        }
        self.clear_doubt(cluster, name);
        let path = self.path_of(cluster).cloned();
        let state = self.clusters.entry(cluster.to_owned()).or_default();
        let caught_up = state.delivered(name);
        self.stale.extend(path.clone().filter(|_| caught_up));
        let old = state.objects.get_mut(name);
        let generation = object["metadata"]["generation"].as_i64();
        let edited = old.as_ref().is_none_or(|old| old.generation != generation);
        if let Some(old) = old.filter(|old| old.source == *source && *old.version == *version) {
            old.seen = self.sequence;
            return;
        }
        let (source, uid, version) = (source.clone(), uid.into(), version.into());
        let mut stored = Stored {
            source,
            uid,
            version,
            generation,
            seen: self.sequence,
            kept: None,
            doubt: None,
        };
        let child =
            (name.resource == Resource::Workspace).then(|| super::workspaces::child_of(&object));
        if let Some(path) = &path {
            state.objects.insert(name.clone(), stored);
            self.tell(name.at(path), object, edited);
        } else {
            stored.kept = Some(Box::new(object));
            state.objects.insert(name.clone(), stored);
        }
        if let Some((child, labels)) = child {
            let steps = self.tree.link(cluster, &name.name, &child, labels);
            self.take_steps(steps);
        }
    }

    pub(super) fn deleted(
        &mut self,
        source: &Source,
        cluster: &str,
        name: &ObjectId,
        last: &Value,
    ) {
        if self
            .stored(cluster, name)
            .is_some_and(|old| old.source == *source && *old.uid == *text(last, "uid"))
        {
            // Whatever else made it drop out of view, an object that was terminating is not wanted.
            if is_terminating(last) { self.gone(cluster, name) } else { self.missed(cluster, name) }
        }
    }

    pub(super) fn listed(&mut self, source: &Source, resource: Resource, began: u64) {
        let mut missing = Vec::new();
        for (cluster, state) in &self.clusters {
            let absent =
                state.all(resource).filter(|(_, old)| old.source == *source && old.seen < began);
            missing.extend(absent.map(|(name, _)| (cluster.clone(), name.clone())));
        }
        missing.iter().for_each(|(cluster, name)| self.missed(cluster, name));
        self.definitions.listed(resource);
    }

    /// Notes an object that the controller made, whose whole life a watch that is down might miss.
    pub(crate) fn created(&mut self, address: &Address, object: &Value, now: Instant) {
        self.advance(now);
        let Ok((source, cluster)) = self.route(address) else { return };
        let state = self.clusters.entry(cluster).or_default();
        state
            .objects
            .entry(ObjectId::new(address.resource, &*address.namespace, &*address.name))
            .or_insert(Stored {
                source,
                uid: text(object, "uid").into(),
                version: "".into(),
                generation: None,
                seen: self.sequence,
                kept: None,
                doubt: None,
            });
    }

    /// An object is out of view. Only through a virtual workspace can that be anything but its deletion.
    pub(super) fn missed(&mut self, cluster: &str, name: &ObjectId) {
        if cluster == HOME || self.tree.path(cluster).is_none() {
            self.gone(cluster, name);
        } else {
            self.doubt(cluster, name);
        }
    }

    pub(super) fn gone(&mut self, cluster: &str, name: &ObjectId) {
        self.clear_doubt(cluster, name);
        let path = self.path_of(cluster).cloned();
        let Some(state) = self.clusters.get_mut(cluster) else { return };
        let Some(old) = state.objects.remove(name) else { return };
        if let Some(path) = path {
            match name.resource {
                resource if state.all(resource).next().is_some() => {}
                Resource::Placement => self.reviews.lost_last_placement(&path),
                Resource::Target => self.reviews.lost_last_target(&path),
                _ => {}
            }
            self.queue(name.resource, &path, Event::Gone(name.at(&path), old.uid.into()));
        }
        if name.resource == Resource::Workspace {
            let steps = self.tree.unlink(cluster, &name.name);
            self.take_steps(steps);
        }
    }

    pub(super) fn stored(&self, cluster: &str, name: &ObjectId) -> Option<&Stored> {
        self.clusters.get(cluster)?.objects.get(name)
    }

    pub(super) fn tell(&mut self, address: Address, object: Value, edited: bool) {
        let path = address.workspace.clone();
        match address.resource {
            Resource::Placement if self.kcp && edited && !is_terminating(&object) => {
                self.reviews.placement_changed(&path, self.now);
                if self.reviews.is_awaited(&path) {
                    let until = self.now + LONGEST_HOLD;
                    self.gates.entry(path.clone()).or_insert(Gate { until, events: Vec::new() });
                }
            }
            Resource::Target if self.kcp && !self.reviews.is_provider(&path) => {
                self.stale.insert(path.clone());
            }
            _ => {}
        }
        self.queue(address.resource, &path, Event::Seen(address, object));
    }

    fn queue(&mut self, resource: Resource, workspace: &WorkspacePath, event: Event) {
        match self.gates.get_mut(workspace) {
            Some(gate) if resource == Resource::Placement => gate.events.push(event),
            _ => self.events.extend(self.definitions.admit(event)),
        }
    }

    pub(super) fn open_gates(&mut self) {
        let is_open = |tenant: &WorkspacePath, gate: &mut Gate| {
            gate.until <= self.now || !self.reviews.is_awaited(tenant)
        };
        for (tenant, gate) in self.gates.extract_if(is_open) {
            self.events.extend(gate.events.into_iter().filter_map(|it| self.definitions.admit(it)));
            self.stale.insert(tenant);
        }
    }
}
