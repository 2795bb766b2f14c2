//! All that discovery concludes, without I/O: it takes what watches and probes found, and gives events and orders.

mod absence;
mod definitions;
mod endpoints;
mod feeds;
mod memberships;
mod objects;
mod proofs;
mod routes;
mod sight;
#[cfg(test)]
mod tests;
mod workspaces;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use berth_control::{Address, Event, Interests, Sight, Visibility};
use berth_hub::Change;
use berth_placement_api::WorkspacePath;
use foldhash::HashMap;

use self::absence::Absence;
pub(crate) use self::definitions::DefinitionId;
pub use self::definitions::DefinitionRead;
use self::definitions::Definitions;
use self::endpoints::{Endpoint, Slice};
use self::feeds::Feed;
pub(crate) use self::feeds::{FeedId, Source};
use self::memberships::Membership;
use self::objects::{Gate, ObjectId, Stored};
use self::proofs::Doubt;
pub(crate) use self::routes::NoRoute;
use crate::kinds::{Export, Kind};
use crate::probe::{DefinitionState, Finding, Probe};
use crate::{Options, Reviews, Root, Tree};

/// How often what has no event of its own is looked at.
const BEAT: Duration = Duration::from_secs(1);
/// The logical cluster under which the objects of berth's own watches are filed. On a plain hub that is all.
const HOME: &str = "";

/// What the model needs to have done.
#[derive(Debug)]
pub(crate) enum Order {
    Watch(FeedId, Source, Kind),
    Stop(FeedId),
    Probe(Probe),
}

/// Counts for metrics.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Figures {
    /// The workspaces that the walk reaches.
    pub workspaces: usize,
    /// The logical clusters that bind an export, and that it does not reach.
    pub undiscovered: usize,
    /// The endpoints of virtual workspaces that are watched.
    pub endpoints: usize,
    /// The watches that are open.
    pub current_watches: usize,
    /// The watches that have failed.
    pub lost_watches: usize,
    /// The objects that have disappeared, and are not proven gone.
    pub doubts: usize,
    /// The running totals of access reviews that said yes, said no, and failed.
    pub reviews: [u64; 3],
}

#[derive(Debug)]
pub(crate) struct Model {
    kcp: bool,
    home: WorkspacePath,
    roots: Vec<Root>,
    now: Instant,
    next_beat: Instant,
    /// Rises with everything that is taken, so that it tells which of two came first.
    sequence: u64,
    feeds: HashMap<FeedId, Feed>,
    feed_of: HashMap<(Source, Kind), FeedId>,
    slices: BTreeMap<Export, Slice>,
    /// When the slices last changed, or were listed.
    slices_changed: Instant,
    /// For each export, whether every workspace that binds it is known.
    complete: [bool; Export::ALL.len()],
    endpoints: BTreeMap<String, Endpoint>,
    clusters: HashMap<String, Cluster>,
    tree: Tree,
    doubts: HashMap<u64, Doubt>,
    /// The doubts that are to be looked into, and when.
    inquiries: BTreeSet<(Instant, u64)>,
    /// When each missing workspace or root may next be asked for.
    searches: HashMap<WorkspacePath, Instant>,
    reviews: Reviews,
    review_totals: [u64; 3],
    gates: HashMap<WorkspacePath, Gate>,
    definitions: Definitions,
    /// What the controller was last told of Argo CD's objects.
    argo_cd: Visibility,
    /// The workspaces whose sight may have changed. A parent sorts before its children.
    stale: BTreeSet<WorkspacePath>,
    all_stale: bool,
    /// A term that is won and not yet told, and since when no list has got further.
    election: Option<(i64, Instant)>,
    events: Vec<Event>,
    orders: Vec<Order>,
}

/// What is known of one logical cluster, whether or not the walk reaches it.
#[derive(Debug, Default)]
struct Cluster {
    objects: BTreeMap<ObjectId, Stored>,
    memberships: Vec<Membership>,
    /// The shard on which it was last seen to unbind an export.
    unbound_on: Option<String>,
    /// It is doubted when an API binding disappears without having been deleted, as in a move to another shard.
    absence: Absence,
    /// The path that it gives itself, which is good for messages and for caution only.
    alleged_path: Option<WorkspacePath>,
    /// When to tell its placements that the walk does not reach it.
    notice_due: Option<Instant>,
    /// Whether its own policies and quotas have been told.
    rules_told: bool,
    /// Whether it is governed, and shows its children.
    governs: bool,
    /// The ancestor that the controller was told is in the way.
    cut_off_by: Option<WorkspacePath>,
    sight: Option<Sight>,
}

impl Model {
    pub(crate) fn new(kcp: bool, home: WorkspacePath, options: &Options, now: Instant) -> Self {
        let mut roots = options.roots.clone();
        roots.sort_by(|a, b| a.path.cmp(&b.path));
        roots.dedup_by(|a, b| a.path == b.path);
        roots.retain(|root| {
            !options.roots.iter().any(|top| top.path != root.path && root.path.is_under(&top.path))
        });
        let mut model = Self {
            kcp,
            home,
            roots,
            now,
            next_beat: now,
            sequence: 0,
            feeds: HashMap::default(),
            feed_of: HashMap::default(),
            slices: BTreeMap::new(),
            slices_changed: now,
            complete: [false; Export::ALL.len()],
            endpoints: BTreeMap::new(),
            clusters: HashMap::default(),
            tree: Tree::default(),
            doubts: HashMap::default(),
            inquiries: BTreeSet::new(),
            searches: HashMap::default(),
            reviews: Reviews::new(options.review_interval),
            review_totals: [0; 3],
            gates: HashMap::default(),
            definitions: Definitions::new(kcp, now),
            argo_cd: Visibility::default(),
            stale: BTreeSet::new(),
            all_stale: false,
            election: None,
            events: Vec::new(),
            orders: Vec::new(),
        };
        model.watch_home(options.profiles);
        model
    }

    /// Takes news of a watch.
    pub(crate) fn take(&mut self, feed: FeedId, change: Change, now: Instant) {
        self.advance(now);
        self.feed_changed(feed, change);
    }

    /// Takes what a probe found.
    pub(crate) fn found(&mut self, finding: Finding, now: Instant) {
        self.advance(now);
        match finding {
            Finding::Object(ticket, verdict) => self.verdict(ticket, verdict),
            Finding::Census(census, names) => self.counted(&census, names),
            Finding::NoWorkspace(path, parent) => self.proven_missing(&path, &parent),
            Finding::Cluster(name, is_served) => self.heard_of(&name, is_served),
            Finding::Root(path, cluster) => self.plant(&path, &cluster),
            Finding::Definition(id, state) => self.definition_read(&id, state),
            Finding::Access(review, allowed) => self.reviewed(&review, allowed),
        }
    }

    fn definition_read(&mut self, id: &DefinitionId, state: Result<DefinitionState, String>) {
        let resource = match id {
            DefinitionId::Crd(resource) => *resource,
            DefinitionId::ApiBinding(workspace) => {
                self.stale.insert(workspace.clone());
                return self.events.extend(self.definitions.answer(id, state, self.now));
            }
        };
        let was_missing = self.definitions.is_missing(resource);
        self.events.extend(self.definitions.answer(id, state, self.now));
        self.all_stale = true;
        // With no CRD there are no objects, though no list can say so. Without this, deleting one
        // of the two CRDs would stop all work on the other kind, such as removing its finalizers.
        if self.definitions.is_missing(resource) && !was_missing {
            self.listed(&Source::Home, resource, self.sequence);
        }
    }

    /// Asks for a read of an object's CRD or API binding that begins from now on, if its deletion removes anything.
    pub(crate) fn read_definition(&mut self, address: &Address) -> Option<DefinitionRead> {
        self.definitions.want_read(address)
    }

    pub(crate) fn has_answered(&self, read: &DefinitionRead) -> bool {
        self.definitions.has_answered(read)
    }

    fn begin_definition_reads(&mut self) {
        for id in self.definitions.begin_reads(self.now) {
            let probe = match &id {
                DefinitionId::Crd(resource) => Ok(Probe::Crd(*resource)),
                DefinitionId::ApiBinding(workspace) => self.binding_probe(workspace),
            };
            match probe {
                Ok(probe) => self.orders.push(Order::Probe(probe)),
                Err(NoRoute::Unbound(..)) => {
                    self.definition_read(&id, Ok(DefinitionState::Missing));
                }
                Err(unreachable) => self.definition_read(&id, Err(unreachable.to_string())),
            }
        }
    }

    /// Takes what the controller needs to have found out.
    pub(crate) fn follow(&mut self, interests: Interests, now: Instant) {
        self.advance(now);
        let Interests { workspaces, mut holding, mut wanting, .. } = interests;
        let reached = |path: &WorkspacePath| self.tree.cluster(path.as_str()).is_some();
        holding.retain(|(tenant, provider)| {
            tenant != provider && reached(tenant) && reached(provider)
        });
        wanting.retain(reached);
        self.reviews.follow(holding, &wanting, now);
        for path in &workspaces {
            self.search(path);
            self.question(path);
        }
    }

    /// Draws the conclusions from all that was taken.
    pub(crate) fn settle(&mut self, now: Instant) -> (Vec<Event>, Vec<Order>) {
        self.advance(now);
        if self.kcp {
            if self.all_stale || self.next_beat <= now {
                self.tend_endpoints();
            }
            if self.next_beat <= now {
                self.next_beat = now + BEAT;
                self.tend_roots();
                self.tend_clusters();
            }
            self.inquire();
            self.open_gates();
            self.begin_definition_reads();
            self.tell_sights();
            self.review();
        } else {
            self.begin_definition_reads();
            self.tell_plain_sight();
        }
        self.tell_election();
        (std::mem::take(&mut self.events), std::mem::take(&mut self.orders))
    }

    pub(crate) fn figures(&self) -> Figures {
        let undiscovered = |(name, cluster): &(&String, &Cluster)| {
            !cluster.memberships.is_empty() && self.tree.path(name).is_none()
        };
        Figures {
            workspaces: if self.kcp { self.tree.paths().len() } else { 1 },
            undiscovered: self.clusters.iter().filter(undiscovered).count(),
            endpoints: self.endpoints.values().filter(|endpoint| !endpoint.vacant).count(),
            current_watches: self.feeds.values().filter(|feed| feed.current).count(),
            lost_watches: self.feeds.values().filter(|feed| feed.is_lost()).count(),
            doubts: self.doubts.len(),
            reviews: self.review_totals,
        }
    }

    fn advance(&mut self, now: Instant) {
        self.now = now;
        self.sequence += 1;
    }

    fn ticket(&mut self) -> u64 {
        self.sequence += 1;
        self.sequence
    }

    fn path_of(&self, cluster: &str) -> Option<&WorkspacePath> {
        if cluster == HOME { Some(&self.home) } else { self.tree.path(cluster) }
    }

    /// Marks a cluster's sight as one that may have changed.
    fn touch(&mut self, cluster: &str) {
        self.stale.extend(self.tree.path(cluster).cloned());
    }
}
