//! The watches, and how far each can be believed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use berth_control::{Event, Resource, Visibility};
use berth_hub::{Change, Error};

use super::objects::ObjectId;
use super::{HOME, Model, Order};
use crate::kinds::{ARGO_CD, Export, Kind, plural, unserved};

/// How long a new leader waits for its first reviews, and for a list that does not get further.
const LONGEST_WARM_UP: Duration = Duration::from_secs(5);

/// Who serves a watch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    /// berth's own workspace.
    Home,
    /// The virtual workspace of one export on one shard, by its URL.
    Endpoint(Arc<str>),
}

impl Source {
    pub(super) fn url(&self) -> &str {
        match self {
            Self::Home => "",
            Self::Endpoint(url) => url,
        }
    }
}

/// Names one run of one watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FeedId(u64);

#[derive(Debug)]
pub(super) struct Feed {
    source: Source,
    kind: Kind,
    /// The sequence at which its last list began.
    pub(super) began: u64,
    pub(super) current: bool,
    /// How its last try ended.
    health: Health,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Health {
    Untried,
    Good,
    Unserved,
    Lost(String),
}

impl Feed {
    pub(super) fn is_lost(&self) -> bool {
        matches!(self.health, Health::Lost(_))
    }
}

impl Model {
    pub(super) fn watch_home(&mut self, profiles: bool) {
        let own = [
            Resource::Decision,
            Resource::PriorityClass,
            Resource::WorkloadKind,
            Resource::Revision,
        ];
        let mut kinds = own.map(Kind::Objects).to_vec();
        if self.kcp {
            kinds.push(Kind::Slices);
        } else {
            let all = Export::ALL.iter().flat_map(|export| export.resources());
            let is_wanted = |it: &Resource| {
                *it != Resource::Workspace && (profiles || *it != Resource::Profile)
            };
            kinds.extend(all.copied().filter(is_wanted).chain(ARGO_CD).map(Kind::Objects));
        }
        kinds.into_iter().for_each(|kind| self.watch(&Source::Home, kind));
    }

    /// Starts a watch, in place of any that runs.
    pub(super) fn watch(&mut self, source: &Source, kind: Kind) {
        let health = self.unwatch(source, kind).map_or(Health::Untried, |feed| feed.health);
        let id = FeedId(self.ticket());
        self.feeds
            .insert(id, Feed { source: source.clone(), kind, began: id.0, current: false, health });
        self.feed_of.insert((source.clone(), kind), id);
        self.orders.push(Order::Watch(id, source.clone(), kind));
    }

    pub(super) fn unwatch(&mut self, source: &Source, kind: Kind) -> Option<Feed> {
        let id = self.feed_of.remove(&(source.clone(), kind))?;
        self.orders.push(Order::Stop(id));
        self.all_stale = true;
        self.feeds.remove(&id)
    }

    pub(super) fn feed(&self, source: &Source, kind: Kind) -> Option<&Feed> {
        self.feeds.get(self.feed_of.get(&(source.clone(), kind))?)
    }

    pub(super) fn is_current(&self, source: &Source, kind: Kind) -> bool {
        self.feed(source, kind).is_some_and(|feed| feed.current)
    }

    /// How much is known of Argo CD's objects on a plain hub.
    pub(super) fn argo_cd_visibility(&self) -> Visibility {
        let of = |resource| match self.feed(&Source::Home, Kind::Objects(resource)) {
            Some(Feed { health: Health::Lost(cause), .. }) => Visibility::Unreadable(cause.clone()),
            // A server that is starting answers so too, and what was told before must not pass for current.
            Some(Feed { health: Health::Unserved, .. })
                if self.clusters.get(HOME).is_some_and(|it| it.all(resource).next().is_some()) =>
            {
                Visibility::Unreadable(format!("the hub no longer serves {}", plural(resource)))
            }
            Some(feed) if feed.current || feed.health == Health::Unserved => Visibility::Current,
            _ => Visibility::Listing,
        };
        ARGO_CD
            .into_iter()
            .map(of)
            .find(|it| *it != Visibility::Current)
            .unwrap_or(Visibility::Current)
    }

    /// By URL, each endpoint that is watched, and the error of one of its watches that have failed.
    pub(crate) fn endpoint_health(&self) -> BTreeMap<String, Option<String>> {
        let mut health = BTreeMap::new();
        for feed in self.feeds.values().filter(|feed| feed.source != Source::Home) {
            let error: &mut Option<String> =
                health.entry(feed.source.url().to_owned()).or_default();
            // The same one each time, whatever the order of the watches.
            if let Health::Lost(cause) = &feed.health
                && error.as_ref().is_none_or(|other| cause < other)
            {
                *error = Some(cause.clone());
            }
        }
        health
    }

    /// Whether berth's own watches work, and each of the others has been tried. A shard that is down does not count.
    pub(crate) fn is_synced(&self) -> bool {
        !self.definitions.holds_any_list()
            && self.feeds.values().all(|feed| match feed.source {
                Source::Home if !feed.kind.is_optional() => feed.health == Health::Good,
                _ => feed.health != Health::Untried,
            })
    }

    pub(super) fn feed_changed(&mut self, id: FeedId, change: Change) {
        // A watch that was stopped may still have had news under way.
        let Some(feed) = self.feeds.get_mut(&id) else { return };
        let (source, kind, began) = (feed.source.clone(), feed.kind, feed.began);
        // A leader that began in the middle of a long list would report its workloads as unknown.
        if let (Change::Seen(..), Some((_, waits_since))) = (&change, &mut self.election)
            && !feed.current
            && !feed.is_lost()
        {
            *waits_since = self.now;
        }
        // Only a virtual workspace's word on the cluster counts: on plain Kubernetes anybody can write it.
        let cluster = |named: String| if source == Source::Home { HOME.to_owned() } else { named };
        match (change, kind) {
            (Change::Listing, _) => {
                feed.began = self.sequence;
                self.all_stale |= std::mem::take(&mut feed.current);
            }
            (Change::Current, _) => self.tried(id, Health::Good),
            (Change::Unserved, _) => self.tried(id, Health::Unserved),
            // A placement that needs it says so in its status.
            (Change::Lost(error), _)
                if kind.may_be_unserved()
                    && source == Source::Home
                    && error.code() == Some(404) =>
            {
                self.tried(id, Health::Unserved);
            }
            (Change::Lost(error), _) => {
                if let (Kind::Objects(resource), Some(404)) = (kind, error.code()) {
                    self.definitions.check_crd(resource);
                }
                self.tried(id, Health::Lost(complaint(&source, kind, &error)));
            }
            (Change::Seen(key, _) | Change::Deleted(key, _), _)
                if key.cluster.is_empty() && source != Source::Home => {}
            (Change::Seen(key, object), Kind::Objects(resource)) => {
                self.seen(
                    &source,
                    &cluster(key.cluster),
                    &ObjectId::new(resource, key.namespace, key.name),
                    object,
                );
            }
            (Change::Deleted(key, last), Kind::Objects(resource)) => {
                self.deleted(
                    &source,
                    &cluster(key.cluster),
                    &ObjectId::new(resource, key.namespace, key.name),
                    &last,
                );
            }
            (Change::Listed, Kind::Objects(resource)) => self.listed(&source, resource, began),
            (Change::Seen(key, binding), Kind::Memberships) => {
                self.membership_seen(&source, key, &binding);
            }
            (Change::Deleted(key, last), Kind::Memberships) => {
                self.membership_deleted(&source, &key, &last);
            }
            (Change::Listed, Kind::Memberships) => self.memberships_listed(&source, began),
            (Change::Seen(key, slice), Kind::Slices) => self.slice_changed(&key, Some(&slice)),
            (Change::Deleted(key, _), Kind::Slices) => self.slice_changed(&key, None),
            (Change::Listed, Kind::Slices) => self.slices_listed(began),
        }
    }

    fn tried(&mut self, id: FeedId, health: Health) {
        let Some(feed) = self.feeds.get_mut(&id) else { return };
        let resource = feed.kind.collection().plural();
        let endpoint = Some(feed.source.url()).filter(|url| !url.is_empty());
        match &health {
            Health::Lost(error) if feed.health != health => {
                tracing::warn!(resource, endpoint, error, "cannot watch");
            }
            Health::Good if feed.is_lost() => tracing::info!(resource, endpoint, "watching again"),
            _ => {}
        }
        let current = health == Health::Good;
        self.all_stale |=
            feed.current != current || (feed.kind.is_optional() && feed.health != health);
        (feed.current, feed.health) = (current, health);
    }

    /// Lists afresh what an earlier leader wrote or acted on, and then tells the controller that it leads.
    pub(crate) fn elect(&mut self, term: i64, now: Instant) {
        self.advance(now);
        let feeds = self.feed_of.keys().filter(|(_, kind)| matches!(kind, Kind::Objects(_)));
        for (source, kind) in feeds.cloned().collect::<Vec<_>>() {
            self.watch(&source, kind);
        }
        self.clusters.values_mut().for_each(|cluster| cluster.rules_told = false);
        self.election = Some((term, now));
    }

    pub(super) fn tell_election(&mut self) {
        let Some((term, waits_since)) = self.election else { return };
        let has = |resource| self.is_current(&Source::Home, Kind::Objects(resource));
        let warm = self
            .feeds
            .values()
            .all(|feed| feed.current || feed.is_lost() || feed.health == Health::Unserved)
            && self.reviews.is_idle()
            && !self.definitions.holds_any_list()
            && self.gates.is_empty();
        if has(Resource::Decision)
            && has(Resource::PriorityClass)
            && has(Resource::WorkloadKind)
            && (warm || waits_since + LONGEST_WARM_UP <= self.now)
        {
            self.election = None;
            self.reviews.forget_noes(self.now);
            self.events.extend(self.reviews.news(self.now));
            self.events.push(Event::Elected(term));
        }
    }
}

fn complaint(source: &Source, kind: Kind, error: &Error) -> String {
    let is_profile = kind == Kind::Objects(Resource::Profile);
    match (source, error.code()) {
        (Source::Home, Some(404)) if is_profile => unserved(Resource::Profile),
        (Source::Home, Some(403)) if is_profile => {
            format!("{error}; `berth init --cluster-profiles` gives the controller that right")
        }
        (Source::Home, Some(404)) => {
            "the hub does not serve it; has `berth init` been run there?".to_owned()
        }
        (_, Some(403)) => format!("{error}; `berth init` gives the controller's account its roles"),
        (_, Some(401)) => {
            format!("{error}; `berth init --controller-kubeconfig-out` writes new credentials")
        }
        _ => error.to_string(),
    }
}
