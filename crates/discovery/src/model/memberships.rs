//! Which workspace takes part in which export, on which shard.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use berth_control::Resource;
use berth_hub::Key;
use berth_placement_api::grant::CHANGED_ANNOTATION;
use serde_json::Value;

use super::absence::Absence;
use super::objects::ObjectId;
use super::{Cluster, Model, Order, Source};
use crate::kinds::{Export, Kind, is_claimed};
use crate::membership::{Terms, accepted, is_terminating, text};
use crate::probe::{Census, Probe};

/// How long the watches have to deliver what a census found, before it is taken again.
const CENSUS_PAUSE: Duration = Duration::from_secs(2);

/// One API binding, as one endpoint serves it.
#[derive(Debug)]
pub(super) struct Membership {
    pub(super) source: Source,
    pub(super) export: Export,
    pub(super) name: String,
    pub(super) terms: Terms,
    /// The sequence at which it came to show what it shows now.
    since: u64,
    seen: u64,
    /// What a provider last said of changes to its grants.
    grants_changed: String,
    catch_up: CatchUp,
}

/// Objects that a binding brings into view arrive on other watches than the binding, and perhaps later.
#[derive(Debug)]
enum CatchUp {
    Due(Instant),
    /// With what the last census found, and no watch had delivered.
    Counting(BTreeSet<ObjectId>),
    Awaiting(BTreeSet<ObjectId>, Instant),
    Done,
}

impl Model {
    pub(super) fn membership_seen(&mut self, source: &Source, key: Key, binding: &Value) {
        let Some(export) = self.endpoints.get(source.url()).map(|endpoint| endpoint.export) else {
            return;
        };
        let (terms, sequence) = (Terms::read(export, binding), self.sequence);
        self.touch(&key.cluster);
        let cluster = self.clusters.entry(key.cluster.clone()).or_default();
        cluster.alleged_path =
            binding["metadata"]["annotations"]["kcp.io/path"].as_str().and_then(|p| p.parse().ok());
        let at = cluster
            .memberships
            .iter()
            .position(|old| old.source == *source && old.name == key.name);
        let old = at.map(|at| cluster.memberships.swap_remove(at));
        let grants_changed = binding["metadata"]["annotations"][CHANGED_ANNOTATION].as_str();
        let grants_changed = grants_changed.unwrap_or_default().to_owned();
        let is_announced = old.as_ref().is_some_and(|old| old.grants_changed != grants_changed);
        let refused =
            export.resources().iter().find(|r| is_claimed(**r) && accepted(binding, **r).is_none());
        if let Some(refused) = refused.filter(|_| old.as_ref().is_none_or(|old| old.terms != terms))
        {
            let (cluster, export, claim) = (&key.cluster, export.name(), crate::plural(*refused));
            tracing::warn!(
                cluster,
                export,
                claim,
                "a workspace does not accept a claim: run `berth enable` there"
            );
        }
        let shows_more = |old: &Membership| {
            old.terms.uid != terms.uid
                || export.resources().iter().any(|r| terms.shows(*r) && !old.terms.shows(*r))
        };
        let (since, catch_up) = match old.filter(|old| !shows_more(old)) {
            Some(old) => (old.since, old.catch_up),
            None => (sequence, CatchUp::Due(self.now)),
        };
        let (source, name) = (source.clone(), key.name);
        cluster.memberships.push(Membership {
            source: source.clone(),
            export,
            name,
            terms,
            since,
            seen: sequence,
            grants_changed: grants_changed.clone(),
            catch_up,
        });
        if is_announced && export == Export::Providers {
            self.review_grants(&key.cluster, &grants_changed);
        }
        if self.is_current(&source, Kind::Memberships) {
            self.watch_objects(&source);
        }
        self.catch_up(&key.cluster);
    }

    pub(super) fn membership_deleted(&mut self, source: &Source, key: &Key, last: &Value) {
        let is_it = |old: &Membership| old.source == *source && old.terms.uid == text(last, "uid");
        // kcp's own finalizer holds a binding that is deleted, so its last state shows a real deletion.
        self.end_memberships(&key.cluster, is_terminating(last), is_it);
    }

    pub(super) fn memberships_listed(&mut self, source: &Source, began: u64) {
        let is_missing = |old: &Membership| old.source == *source && old.seen < began;
        for cluster in self.clusters_with(is_missing) {
            self.end_memberships(&cluster, false, is_missing);
        }
        if self.has_members(source) {
            self.watch_objects(source);
        }
    }

    /// Forgets what a dead endpoint served, where another serves it now.
    pub(super) fn drop_superseded(&mut self, source: &Source, export: Export) {
        for cluster in self.clusters.values_mut() {
            if cluster
                .memberships
                .iter()
                .any(|other| other.export == export && other.source != *source)
            {
                cluster.memberships.retain(|old| old.source != *source);
            }
        }
    }

    pub(super) fn has_members(&self, source: &Source) -> bool {
        self.clusters
            .values()
            .flat_map(|cluster| &cluster.memberships)
            .any(|member| member.source == *source)
    }

    fn clusters_with(&self, wanted: impl Fn(&Membership) -> bool) -> Vec<String> {
        let having =
            self.clusters.iter().filter(|(_, cluster)| cluster.memberships.iter().any(&wanted));
        having.map(|(name, _)| name.clone()).collect()
    }

    fn end_memberships(&mut self, name: &str, deleted: bool, ends: impl Fn(&Membership) -> bool) {
        let Some(cluster) = self.clusters.get_mut(name) else { return };
        let ended: Vec<_> = cluster.memberships.extract_if(.., |old| ends(old)).collect();
        for old in &ended {
            if deleted || old.terms.leaving {
                let shard =
                    self.endpoints.get(old.source.url()).and_then(|endpoint| endpoint.shard());
                cluster.unbound_on = shard.map(str::to_owned);
            } else {
                (cluster.unbound_on, cluster.absence) = (None, Absence::doubted(self.now));
            }
        }
        for old in ended {
            self.doubt_objects(name, &old.source);
        }
        self.touch(name);
    }

    /// Whether it is proven that a cluster does not bind an export, and so has none of its objects.
    pub(super) fn is_unbound(&self, cluster: &Cluster, export: Export) -> bool {
        if cluster.absence.is_doubted()
            || cluster.memberships.iter().any(|member| member.export == export)
        {
            return false;
        }
        let newest = cluster.memberships.iter().max_by_key(|member| member.since);
        if newest.is_some_and(|member| !self.is_current(&member.source, Kind::Memberships)) {
            return false;
        }
        let shard = match newest {
            Some(member) => {
                self.endpoints.get(member.source.url()).and_then(|endpoint| endpoint.shard())
            }
            None => cluster.unbound_on.as_deref(),
        };
        match shard.map(|shard| self.endpoints.get(&format!("{shard}{}", export.name()))) {
            Some(Some(endpoint)) => self.knows_members(endpoint),
            // It unbound, and its shard has since proved to serve nobody.
            Some(None) if newest.is_none() => true,
            _ => self.complete[export as usize],
        }
    }

    /// Whether all objects of a resource in a cluster have been told, and changes arrive as they happen.
    pub(super) fn sees(&self, member: &Membership, resource: Resource) -> bool {
        let caught_up = |began| began > member.since || matches!(member.catch_up, CatchUp::Done);
        let feed = self.feed(&member.source, Kind::Objects(resource));
        member.terms.shows(resource)
            && self.is_current(&member.source, Kind::Memberships)
            && feed.is_some_and(|feed| feed.current && caught_up(feed.began))
    }

    pub(super) fn tend_clusters(&mut self) {
        let now = self.now;
        self.ask_after_the_absent();
        self.clusters.retain(|name, cluster| {
            !cluster.objects.is_empty()
                || !cluster.memberships.is_empty()
                || cluster.absence.is_doubted()
                || self.tree.path(name).is_some()
        });
        for cluster in self.clusters_with(|member| member.catch_up.is_due(now)) {
            self.catch_up(&cluster);
        }
    }

    /// Takes a census where a binding is newer than the lists of the watches.
    fn catch_up(&mut self, name: &str) {
        let mut members = self
            .clusters
            .get_mut(name)
            .map(|c| std::mem::take(&mut c.memberships))
            .unwrap_or_default();
        for member in members.iter_mut().filter(|member| member.catch_up.is_due(self.now)) {
            let is_older = |resource: &Resource| {
                let feed = self.feed(&member.source, Kind::Objects(*resource));
                member.terms.shows(*resource) && feed.is_some_and(|feed| feed.began < member.since)
            };
            let resources: Vec<_> =
                member.export.resources().iter().copied().filter(is_older).collect();
            let last = std::mem::replace(&mut member.catch_up, CatchUp::Done);
            if !resources.is_empty() {
                let awaited =
                    if let CatchUp::Awaiting(it, _) = last { it } else { BTreeSet::new() };
                member.catch_up = CatchUp::Counting(awaited);
                let (source, cluster) = (member.source.clone(), name.to_owned());
                self.orders.push(Order::Probe(Probe::Census(Census {
                    source,
                    cluster,
                    resources,
                    since: member.since,
                })));
            }
        }
        if let Some(cluster) = self.clusters.get_mut(name) {
            cluster.memberships = members;
        }
        self.touch(name);
    }

    pub(super) fn counted(&mut self, census: &Census, found: Option<Vec<(Resource, Key)>>) {
        let Some(Cluster { memberships, objects, .. }) = self.clusters.get_mut(&census.cluster)
        else {
            return;
        };
        let Some(member) = memberships.iter_mut().find(|member| member.since == census.since)
        else {
            return;
        };
        let again = self.now + CENSUS_PAUSE;
        let last = std::mem::replace(&mut member.catch_up, CatchUp::Done);
        member.catch_up = found.map_or(CatchUp::Due(again), |found| {
            let names = found
                .into_iter()
                .map(|(resource, key)| ObjectId::new(resource, key.namespace, key.name));
            let told =
                |name: &ObjectId| objects.get(name).is_some_and(|old| old.source == census.source);
            let awaited: BTreeSet<_> = names.filter(|name| !told(name)).collect();
            if awaited.is_empty() { CatchUp::Done } else { CatchUp::Awaiting(awaited, again) }
        });
        // An object that kept its claim's label while the workspace was unbound never changes, so only a list tells of it.
        if let (CatchUp::Counting(last), CatchUp::Awaiting(awaited, _)) = (&last, &member.catch_up)
        {
            let overdue: BTreeSet<_> = last.intersection(awaited).map(|it| it.resource).collect();
            overdue.into_iter().for_each(|it| self.watch(&census.source, Kind::Objects(it)));
        }
        self.touch(&census.cluster);
    }
}

impl Cluster {
    /// The binding through which it is reached. It has several only by mistake, or while it moves.
    pub(super) fn membership(&self, export: Export) -> Option<&Membership> {
        let candidates = self.memberships.iter().filter(|member| member.export == export);
        candidates.max_by_key(|member| (member.terms.bound, member.since))
    }

    /// Notes that a watch has delivered an object. Returns whether that was the last one awaited.
    pub(super) fn delivered(&mut self, name: &ObjectId) -> bool {
        let mut last = false;
        for member in &mut self.memberships {
            if let CatchUp::Awaiting(names, _) = &mut member.catch_up
                && names.remove(name)
                && names.is_empty()
            {
                (member.catch_up, last) = (CatchUp::Done, true);
            }
        }
        last
    }
}

impl CatchUp {
    fn is_due(&self, now: Instant) -> bool {
        matches!(self, Self::Due(at) | Self::Awaiting(_, at) if *at <= now)
    }
}
