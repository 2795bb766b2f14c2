//! One running controller, with a model of its watches.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use berth_control::{Address, Controller, Event, Resource, Settings, Sight, Visibility};
use berth_placement_api::{Timestamp, WorkspacePath};
use serde_json::Value;

use crate::hub::{Change, Hub, uid};

/// One watch: a kind on a shard.
pub(crate) type Stream = (Resource, usize);

const GOVERNANCE: [Resource; 3] = [Resource::Policy, Resource::Quota, Resource::PriorityClass];
const TENANT: [Resource; 3] = [Resource::Placement, Resource::Workload, Resource::Secret];
const PROVIDER: [Resource; 4] =
    [Resource::Target, Resource::Allocation, Resource::Heartbeat, Resource::Content];
const ARGO_CD: [Resource; 2] = [Resource::ApplicationSet, Resource::Application];

pub(crate) fn streams(shards: usize, has_argo_cd: bool) -> impl Iterator<Item = Stream> {
    let published = ARGO_CD.into_iter().chain([Resource::PublishedDecision]);
    let kinds = GOVERNANCE
        .into_iter()
        .chain(TENANT)
        .chain(PROVIDER)
        .chain([Resource::Decision, Resource::Revision])
        .chain(published.filter(move |_| has_argo_cd));
    kinds.flat_map(move |resource| (0..shards).map(move |shard| (resource, shard)))
}

/// Each workspace, with its shard and its logical cluster.
pub(crate) type Workspaces = BTreeMap<WorkspacePath, (usize, String)>;

#[derive(Debug, Default)]
pub(crate) struct Watch {
    pub(crate) is_open: bool,
    pub(crate) has_listed: bool,
    /// What has happened, and has not been told yet.
    pub(crate) pending: VecDeque<Change>,
    /// The uid and the version of what has been told.
    told: BTreeMap<Address, (String, Value)>,
}

#[derive(Debug)]
pub(crate) struct Process {
    pub(crate) controller: Controller,
    pub(crate) watches: BTreeMap<Stream, Watch>,
    sights: BTreeMap<WorkspacePath, Sight>,
    /// The tenants whose Secrets its watches do not show.
    pub(crate) hiding: BTreeSet<WorkspacePath>,
    /// The tenants and providers whose review it has been told.
    pub(crate) reviewed: BTreeSet<(WorkspacePath, WorkspacePath)>,
    /// While it is stopped, nothing reaches it and it does nothing.
    pub(crate) stopped_until: u64,
    pub(crate) tick_at: Option<u64>,
}

impl Process {
    pub(crate) fn new(shards: usize, concurrency: usize, has_argo_cd: bool) -> Self {
        let mut settings = Settings::default();
        (settings.kcp, settings.concurrency) = (shards > 1, concurrency);
        settings.publish_namespaces = vec!["argocd".to_owned()];
        settings.pause = Duration::from_secs(6);
        settings.abandon_after = Duration::from_secs(3);
        settings.pacing.overlap = Duration::from_secs(3);
        settings.pacing.soak = Duration::from_secs(2);
        settings.pacing.unschedulable_after = Duration::from_secs(4);
        settings.pacing.target_edit_delay = Duration::from_secs(2);
        Self {
            controller: Controller::new(settings),
            watches: streams(shards, has_argo_cd)
                .map(|stream| (stream, Watch::default()))
                .collect(),
            sights: BTreeMap::new(),
            hiding: BTreeSet::new(),
            reviewed: BTreeSet::new(),
            stopped_until: 0,
            tick_at: None,
        }
    }

    /// Tells the controller of the CRD of placements.
    pub(crate) fn define_placements(&mut self, uid: Option<String>, now: Timestamp) {
        self.controller.handle(Event::Definition(Resource::Placement, uid), now);
    }

    /// Tells the controller the next change of a watch.
    pub(crate) fn deliver(&mut self, stream: Stream, now: Timestamp) {
        if let Some(change) = self.watches.get_mut(&stream).unwrap().pending.pop_front() {
            self.tell(stream, change.address, change.after.as_deref(), now);
        }
    }

    fn tell(&mut self, stream: Stream, address: Address, object: Option<&Value>, now: Timestamp) {
        if address.resource == Resource::Secret && self.hiding.contains(&address.workspace) {
            return;
        }
        let told = &mut self.watches.get_mut(&stream).unwrap().told;
        let event = match object {
            Some(object) => {
                let version =
                    (uid(object).to_owned(), object["metadata"]["resourceVersion"].clone());
                let is_news = told.insert(address.clone(), version.clone()) != Some(version);
                is_news.then(|| Event::Seen(address, object.clone()))
            }
            None => told.remove(&address).map(|(uid, _)| Event::Gone(address, uid)),
        };
        event.into_iter().for_each(|event| self.controller.handle(event, now));
    }

    /// Ends a watch. What it had not told is lost.
    pub(crate) fn lose(&mut self, stream: Stream, workspaces: &Workspaces, now: Timestamp) {
        let watch = self.watches.get_mut(&stream).unwrap();
        watch.is_open = false;
        watch.pending.clear();
        self.tell_sights(workspaces, now);
    }

    /// Lists afresh, and opens the watch from there.
    pub(crate) fn list(
        &mut self,
        stream: Stream,
        hub: &Hub,
        workspaces: &Workspaces,
        now: Timestamp,
    ) {
        let watch = self.watches.get_mut(&stream).unwrap();
        (watch.is_open, watch.has_listed) = (true, true);
        watch.pending.clear();
        let gone: Vec<Address> =
            watch.told.keys().filter(|it| hub.get(it).is_none()).cloned().collect();
        for (address, object) in hub.all(stream.0) {
            if workspaces[&address.workspace].0 == stream.1 {
                self.tell(stream, address.clone(), Some(object), now);
            }
        }
        gone.into_iter().for_each(|address| self.tell(stream, address, None, now));
        self.tell_sights(workspaces, now);
    }

    /// Takes which tenants hide their Secrets. Those that come into view are told before the sight that vouches for them.
    pub(crate) fn hide_secrets(
        &mut self,
        hiding: &BTreeSet<WorkspacePath>,
        hub: &Hub,
        workspaces: &Workspaces,
        now: Timestamp,
    ) {
        let before = std::mem::replace(&mut self.hiding, hiding.clone());
        for tenant in before.difference(hiding) {
            let stream = (Resource::Secret, workspaces[tenant].0);
            if self.watches[&stream].is_open {
                self.list(stream, hub, workspaces, now);
            }
        }
        self.tell_sights(workspaces, now);
    }

    /// Tells that a workspace has vanished with no last events, and that another has its path.
    pub(crate) fn replace_workspace(
        &mut self,
        path: &WorkspacePath,
        workspaces: &Workspaces,
        now: Timestamp,
    ) {
        for watch in self.watches.values_mut() {
            watch.told.retain(|address, _| address.workspace != *path);
            watch.pending.retain(|change| change.address.workspace != *path);
        }
        self.sights.remove(path);
        self.controller.handle(Event::WorkspaceGone(path.clone()), now);
        self.tell_sights(workspaces, now);
    }

    fn tell_sights(&mut self, workspaces: &Workspaces, now: Timestamp) {
        let is_lost = |kind| self.watches.get(&(kind, 0)).is_some_and(|it| !it.is_open);
        let visibility = if ARGO_CD.into_iter().any(is_lost) {
            Visibility::Unreadable("the watch is lost".to_owned())
        } else {
            Visibility::Current
        };
        self.controller.handle(Event::ArgoCd(visibility), now);
        for (path, &(shard, ref cluster)) in workspaces {
            let are_open =
                |kinds: &[Resource]| kinds.iter().all(|&it| self.watches[&(it, shard)].is_open);
            let have_listed =
                |shard| GOVERNANCE.iter().all(|&it| self.watches[&(it, shard)].has_listed);
            let sight = Sight {
                cluster: cluster.clone(),
                governed: have_listed(0) && have_listed(shard),
                tenant: are_open(&TENANT),
                hides_secrets: self.hiding.contains(path),
                provider: are_open(&PROVIDER),
            };
            if self.sights.get(path) != Some(&sight) {
                self.sights.insert(path.clone(), sight.clone());
                self.controller.handle(Event::Sight(path.clone(), sight), now);
            }
        }
    }
}
