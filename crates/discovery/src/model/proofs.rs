//! From "out of view" to "gone".
//!
//! An object also drops out of a virtual workspace when a claim is withdrawn, or its cluster moves to another
//! shard. So it stays as it was told until a fresh read finds it absent, or its cluster is proven to have unbound.

use std::time::Duration;

use berth_control::Resource;

use super::objects::ObjectId;
use super::{Cluster, Model, Order, Source};
use crate::kinds::{Export, Kind, is_claimed};
use crate::probe::{Inquiry, Probe, Verdict};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

/// An object that is out of view.
#[derive(Debug)]
pub(super) struct Doubt {
    cluster: String,
    name: ObjectId,
    /// Who was last asked.
    asked: Option<Source>,
    pause: Duration,
}

impl Model {
    /// Starts afresh, because a read that is under way may be older than the reason to doubt.
    pub(super) fn doubt(&mut self, cluster: &str, name: &ObjectId) {
        self.clear_doubt(cluster, name);
        let ticket = self.ticket();
        let Some(stored) =
            self.clusters.get_mut(cluster).and_then(|state| state.objects.get_mut(name))
        else {
            return;
        };
        stored.doubt = Some(ticket);
        self.doubts.insert(
            ticket,
            Doubt {
                cluster: cluster.to_owned(),
                name: name.clone(),
                asked: None,
                pause: FIRST_PAUSE,
            },
        );
        self.inquiries.insert((self.now, ticket));
        self.touch_child(cluster, name);
    }

    pub(super) fn clear_doubt(&mut self, cluster: &str, name: &ObjectId) {
        let stored = self.clusters.get_mut(cluster).and_then(|state| state.objects.get_mut(name));
        if let Some(ticket) = stored.and_then(|stored| stored.doubt.take()) {
            self.doubts.remove(&ticket);
            self.touch_child(cluster, name);
        }
    }

    fn touch_child(&mut self, parent: &str, name: &ObjectId) {
        if name.resource == Resource::Workspace {
            self.stale.extend(
                self.tree
                    .child(parent, &name.name)
                    .and_then(|child| self.tree.path(child))
                    .cloned(),
            );
        }
    }

    /// Doubts all that an endpoint told of a cluster.
    pub(super) fn doubt_objects(&mut self, cluster: &str, source: &Source) {
        let objects = self.clusters.get(cluster).into_iter().flat_map(|state| &state.objects);
        let told = objects.filter(|(_, old)| old.source == *source && old.doubt.is_none());
        for name in told.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.missed(cluster, &name);
        }
    }

    pub(super) fn doubt_all_of(&mut self, source: &Source) {
        for cluster in self.clusters.keys().cloned().collect::<Vec<_>>() {
            self.doubt_objects(&cluster, source);
        }
    }

    pub(super) fn inquire(&mut self) {
        while let Some(&(due, ticket)) = self.inquiries.first()
            && due <= self.now
        {
            self.inquiries.pop_first();
            let Some(Doubt { cluster, name, .. }) = self.doubts.get(&ticket) else { continue };
            let (cluster, name) = (cluster.clone(), name.clone());
            let told_by = self.stored(&cluster, &name).map(|old| old.source.clone());
            let served = told_by.filter(|source| self.feed(source, Kind::Memberships).is_some());
            let unbound = self.left_with_its_export(&cluster, &name);
            // The cluster may have bound again since, which only the endpoint can say.
            let last_resort = served
                .filter(|_| unbound)
                .map(|source| Self::plain_inquiry(source, &cluster, &name));
            match self.inquiry(&cluster, &name).or(last_resort) {
                Some(inquiry) => {
                    if let Some(doubt) = self.doubts.get_mut(&ticket) {
                        doubt.asked = Some(inquiry.source.clone());
                    }
                    self.orders.push(Order::Probe(Probe::Object(ticket, inquiry)));
                }
                None if unbound => self.gone(&cluster, &name),
                None => self.inquire_later(ticket),
            }
        }
    }

    /// How to ask for an object, if its absence would mean anything now.
    pub(super) fn inquiry(&self, cluster: &str, name: &ObjectId) -> Option<Inquiry> {
        let member = self.clusters.get(cluster)?.membership(Export::of(name.resource)?)?;
        if !member.terms.shows(name.resource) || !self.is_current(&member.source, Kind::Memberships)
        {
            return None;
        }
        let child =
            self.tree.child(cluster, &name.name).filter(|_| name.resource == Resource::Workspace);
        let witness = |child: &str| {
            let state: &Cluster = self.clusters.get(child)?;
            Some((state.memberships.first()?.source.clone(), child.to_owned()))
        };
        Some(Inquiry {
            claimed_in: is_claimed(name.resource).then(|| member.name.clone()),
            witness: child.and_then(witness),
            ..Self::plain_inquiry(member.source.clone(), cluster, name)
        })
    }

    fn plain_inquiry(source: Source, cluster: &str, name: &ObjectId) -> Inquiry {
        Inquiry {
            source,
            cluster: cluster.to_owned(),
            resource: name.resource,
            namespace: name.namespace.to_string(),
            name: name.name.to_string(),
            claimed_in: None,
            witness: None,
        }
    }

    /// Unbinding governance hides a workspace's children, and deletes none of them.
    fn left_with_its_export(&self, cluster: &str, name: &ObjectId) -> bool {
        let export = Export::of(name.resource).filter(|_| name.resource != Resource::Workspace);
        self.clusters
            .get(cluster)
            .zip(export)
            .is_some_and(|(state, export)| self.is_unbound(state, export))
    }

    pub(super) fn verdict(&mut self, ticket: u64, verdict: Verdict) {
        let Some(Doubt { cluster, name, asked: Some(asked), .. }) = self.doubts.get(&ticket) else {
            return;
        };
        let (cluster, name, asked) = (cluster.clone(), name.clone(), asked.clone());
        match verdict {
            Verdict::Absent => self.gone(&cluster, &name),
            Verdict::Forbidden if self.left_with_its_export(&cluster, &name) => {
                self.gone(&cluster, &name);
            }
            Verdict::Present(object) => match self.stored(&cluster, &name) {
                Some(old) if *old.uid != *crate::membership::text(&object, "uid") => {
                    self.gone(&cluster, &name);
                }
                Some(old) if old.source != asked => self.seen(&asked, &cluster, &name, object),
                // A watch that reports on it again says the rest. Until then it may yet go unseen.
                _ if self.is_watched(&cluster, &name) => self.clear_doubt(&cluster, &name),
                _ => self.inquire_later(ticket),
            },
            Verdict::Forbidden | Verdict::Unknown => self.inquire_later(ticket),
        }
    }

    fn is_watched(&self, cluster: &str, name: &ObjectId) -> bool {
        let member = self.clusters.get(cluster).zip(Export::of(name.resource));
        member
            .and_then(|(state, export)| state.membership(export))
            .is_some_and(|m| !m.terms.leaving)
    }

    fn inquire_later(&mut self, ticket: u64) {
        if let Some(doubt) = self.doubts.get_mut(&ticket) {
            self.inquiries.insert((self.now + doubt.pause, ticket));
            doubt.pause = LONGEST_PAUSE.min(doubt.pause * 2);
        }
    }
}
