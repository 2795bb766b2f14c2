//! Workspaces that come into the tree, leave it, or are not reached.

use std::time::Duration;

use berth_control::{Address, Event, Resource};
use berth_placement_api::{Labels, WorkspacePath};
use foldhash::HashSet;
use serde_json::Value;

use super::objects::ObjectId;
use super::{Cluster, Model, Order};
use crate::Step;
use crate::kinds::{Export, Kind};
use crate::probe::Probe;

/// The time between two searches for one workspace.
const SEARCH_PAUSE: Duration = Duration::from_secs(5);
/// How long the walk has to reach a cluster before its placements are told, and the time between reminders.
const NOTICE_GRACE: Duration = Duration::from_secs(3);

/// The logical cluster and the labels that a Workspace gives its child. A mount has no cluster.
pub(super) fn child_of(workspace: &Value) -> (String, Labels) {
    let cluster =
        workspace["spec"]["cluster"].as_str().filter(|_| workspace["spec"]["mount"].is_null());
    let labels = workspace["metadata"]["labels"].as_object().into_iter().flatten();
    let labels = labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())));
    (cluster.unwrap_or_default().to_owned(), labels.collect())
}

impl Model {
    pub(super) fn plant(&mut self, root: &WorkspacePath, cluster: &str) {
        let steps = self.tree.plant(root, cluster);
        self.take_steps(steps);
    }

    pub(super) fn tend_roots(&mut self) {
        self.searches.retain(|_, next| *next > self.now);
        for root in self.roots.clone() {
            if let Some(cluster) =
                root.cluster.or_else(|| self.tree.resolve(&root.path).map(str::to_owned))
            {
                self.plant(&root.path, &cluster);
            } else if self.tree.cluster(root.path.as_str()).is_none() && self.may_search(&root.path)
            {
                self.orders.push(Order::Probe(Probe::Root(root.path)));
            }
        }
    }

    pub(super) fn take_steps(&mut self, steps: Vec<Step>) {
        let cut = steps.iter().filter_map(|step| {
            if let Step::Cut(_, path) = step { Some(path.clone()) } else { None }
        });
        let cut: HashSet<_> = cut.collect();
        if !cut.is_empty() {
            self.reviews.forget(&cut);
        }
        for step in steps {
            match step {
                Step::Reached(cluster, path) => {
                    tracing::debug!(
                        workspace = path.as_str(),
                        cluster = &*cluster,
                        "discovered a workspace"
                    );
                    let objects =
                        self.clusters.entry(cluster.to_string()).or_default().objects.iter_mut();
                    let kept = objects
                        .filter_map(|(name, stored)| Some((name.at(&path), stored.kept.take()?)));
                    for (address, object) in kept.collect::<Vec<_>>() {
                        self.tell(address, *object, true);
                    }
                    self.stale.insert(path);
                }
                Step::Cut(cluster, path) => {
                    tracing::info!(
                        workspace = path.as_str(),
                        cluster = &*cluster,
                        "a workspace is gone"
                    );
                    let objects = self.clusters.remove(&*cluster).unwrap_or_default().objects;
                    for ticket in objects.values().filter_map(|stored| stored.doubt) {
                        self.doubts.remove(&ticket);
                    }
                    self.gates.remove(&path);
                    self.definitions.forget_binding(&path);
                    self.events.push(Event::WorkspaceGone(path));
                }
            }
        }
    }

    /// Looks for proof that a workspace which the controller knows of has vanished.
    pub(super) fn search(&mut self, path: &WorkspacePath) {
        let Some((parent, name)) = self.missing_link(path) else { return };
        let Some(inquiry) = self.inquiry(parent, &ObjectId::new(Resource::Workspace, "", name))
        else {
            return;
        };
        if self.may_search(path) {
            self.orders.push(Order::Probe(Probe::Workspace(path.clone(), inquiry)));
        }
    }

    pub(super) fn proven_missing(&mut self, path: &WorkspacePath, asked: &str) {
        // While a cluster that the walk lacks lays claim to the path, its Workspace may only be hidden.
        let claims_it = |(name, cluster): (&String, &Cluster)| {
            cluster.alleged_path.as_ref() == Some(path)
                && cluster.memberships.iter().any(|member| !member.terms.leaving)
                && self.tree.path(name).is_none()
        };
        if self.missing_link(path).is_some_and(|(parent, _)| parent == asked)
            && !self.clusters.iter().any(claims_it)
        {
            self.events.push(Event::WorkspaceGone(path.clone()));
        }
    }

    /// The last reached cluster on the way to a path, if it lacks the next Workspace, and the name of that.
    fn missing_link<'a>(&self, path: &'a WorkspacePath) -> Option<(&str, &'a str)> {
        let (above, name) = self.tree.frontier(path)?;
        let parent = self.tree.cluster(above.as_str())?;
        self.tree.child(parent, name).is_none().then_some((parent, name))
    }

    fn may_search(&mut self, path: &WorkspacePath) -> bool {
        !self.searches.contains_key(path)
            && self.searches.insert(path.clone(), self.now + SEARCH_PAUSE).is_none()
    }

    /// Goes through the placements that the walk has not reached for a while, with the ancestor at which it stops.
    pub(crate) fn undiscovered(
        &mut self,
        mut visit: impl FnMut(&super::Source, &str, &Address, &Value, &str),
    ) {
        let mut due = Vec::new();
        for (name, cluster) in self.clusters.iter_mut().filter(|(name, _)| *name != super::HOME) {
            let unreached =
                self.tree.path(name).is_none() && cluster.all(Resource::Placement).next().is_some();
            let next = self.now + NOTICE_GRACE;
            cluster.notice_due = unreached.then(|| cluster.notice_due.unwrap_or(next));
            if cluster.notice_due.is_some_and(|at| at <= self.now) {
                cluster.notice_due = Some(next);
                due.push(name.clone());
            }
        }
        for (cluster, state) in due.iter().filter_map(|name| self.clusters.get_key_value(name)) {
            let Some((path, missing)) =
                state.alleged_path.as_ref().and_then(|p| Some((p, self.obstacle(p)?)))
            else {
                continue;
            };
            for (name, stored) in state.all(Resource::Placement) {
                if let Some(placement) = &stored.kept {
                    visit(&stored.source, cluster, &name.at(path), placement, &missing);
                }
            }
        }
    }

    /// The workspace that keeps the walk from a path. There is none to blame while a shard is merely down.
    fn obstacle(&self, path: &WorkspacePath) -> Option<String> {
        let Some((above, name)) = self.tree.frontier(path) else {
            let awaits_root = |root: &crate::Root| {
                path.is_under(&root.path) && self.tree.cluster(path.as_str()).is_none()
            };
            let parent = path.as_str().rsplit_once(':').map_or(path.as_str(), |(parent, _)| parent);
            return (!self.roots.iter().any(awaits_root)).then(|| parent.to_owned());
        };
        let parent = self.clusters.get(self.tree.cluster(above.as_str())?)?;
        match parent.membership(Export::Governance) {
            Some(member) if !self.is_current(&member.source, Kind::Memberships) => None,
            Some(member) if !member.terms.shows(Resource::Workspace) => Some(above.to_string()),
            Some(member) => {
                self.sees(member, Resource::Workspace).then(|| format!("{above}:{name}"))
            }
            // A message needs no proof, and should not wait for one.
            None => {
                let mut shards =
                    self.endpoints.values().filter(|it| it.export == Export::Governance);
                shards.all(|endpoint| self.knows_members(endpoint)).then(|| above.to_string())
            }
        }
    }
}
