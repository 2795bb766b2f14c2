//! The workspace tree, who may use whose targets, and so which targets a placement sees.

use berth_placement_api::matching::{labels_of, selects};
use berth_placement_api::names::SHARD_ANNOTATION;
use berth_placement_api::{LabelSelector, Labels, ObjectMeta, WorkspacePath, WorkspaceScope};
use berth_scheduler_core::{Fleet, TargetSet};
use foldhash::HashMap;

/// The most sets that each cache keeps.
const CACHED_SETS: usize = 4096;
const CACHED_SELECTORS: usize = 64;

/// Whether one workspace may use the targets of another. It may always use its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// It may.
    Allowed,
    /// It may not, and loses the shares that it has there.
    Denied,
    /// Nobody could tell. It keeps what it has there, and gets no more.
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Workspaces {
    by_path: HashMap<WorkspacePath, WorkspaceInfo>,
    grants_by_provider: HashMap<WorkspacePath, Grants>,
    default_access: Access,
    usable_by_tenant: HashMap<WorkspacePath, TargetSet>,
    under_path: HashMap<WorkspacePath, TargetSet>,
    by_selector: Vec<(LabelSelector, TargetSet)>,
}

#[derive(Clone, Debug, PartialEq)]
struct WorkspaceInfo {
    labels: Labels,
    shard: String,
}

#[derive(Clone, Debug, Default)]
struct Grants {
    by_tenant: HashMap<WorkspacePath, Access>,
    others: Option<Access>,
}

impl Workspaces {
    /// Takes a workspace's labels and shard, or forgets them, and says whether that changed anything.
    pub(crate) fn describe(&mut self, path: WorkspacePath, metadata: Option<&ObjectMeta>) -> bool {
        let facts = metadata.map(|metadata| {
            let shard = metadata.annotations.as_ref().and_then(|all| all.get(SHARD_ANNOTATION));
            WorkspaceInfo {
                labels: labels_of(metadata).clone(),
                shard: shard.cloned().unwrap_or_default(),
            }
        });
        if self.by_path.get(&path) == facts.as_ref() {
            return false;
        }
        match facts {
            Some(facts) => self.by_path.insert(path, facts),
            None => self.by_path.remove(&path),
        };
        self.by_selector.clear();
        true
    }

    pub(crate) fn shard(&self, path: &WorkspacePath) -> &str {
        self.by_path.get(path).map_or("", |facts| &facts.shard)
    }

    pub(crate) fn default_access(&self) -> Access {
        self.default_access
    }

    pub(crate) fn set_default_access(&mut self, access: Access) {
        self.default_access = access;
        self.usable_by_tenant.clear();
    }

    /// Sets one tenant's access, or with `None` that of all that have none of their own.
    pub(crate) fn grant(
        &mut self,
        tenant: Option<&WorkspacePath>,
        provider: &WorkspacePath,
        access: Access,
    ) {
        let grants = self.grants_by_provider.entry(provider.clone()).or_default();
        if let Some(tenant) = tenant {
            grants.by_tenant.insert(tenant.clone(), access);
            self.usable_by_tenant.remove(tenant);
        } else {
            grants.others = Some(access);
            self.usable_by_tenant.clear();
        }
    }

    pub(crate) fn access(&self, tenant: &WorkspacePath, provider: &WorkspacePath) -> Access {
        if self.is_open() || tenant == provider {
            return Access::Allowed;
        }
        let grants = self.grants_by_provider.get(provider);
        let access =
            grants.and_then(|grants| grants.by_tenant.get(tenant).copied().or(grants.others));
        access.unwrap_or(self.default_access)
    }

    fn is_open(&self) -> bool {
        self.default_access == Access::Allowed && self.grants_by_provider.is_empty()
    }

    /// To be called when a target comes or goes.
    pub(crate) fn forget_targets(&mut self) {
        self.usable_by_tenant.clear();
        self.under_path.clear();
        self.by_selector.clear();
    }

    /// The targets that a tenant is known to be allowed.
    pub(crate) fn usable(&mut self, fleet: &Fleet, tenant: &WorkspacePath) -> TargetSet {
        if self.is_open() {
            return fleet.all().clone();
        }
        if let Some(usable) = self.usable_by_tenant.get(tenant) {
            return usable.clone();
        }
        let usable =
            fleet.in_workspaces(|provider| self.access(tenant, provider) == Access::Allowed);
        bounded(&mut self.usable_by_tenant).insert(tenant.clone(), usable.clone());
        usable
    }

    /// The targets in and below a workspace.
    pub(crate) fn under(&mut self, fleet: &Fleet, path: &WorkspacePath) -> &TargetSet {
        let entry = bounded(&mut self.under_path).entry(path.clone());
        entry.or_insert_with(|| fleet.in_workspaces(|provider| provider.is_under(path)))
    }

    /// Keeps the targets that are within a placement's `workspaces`.
    pub(crate) fn narrow(&mut self, fleet: &Fleet, set: &mut TargetSet, scope: &WorkspaceScope) {
        if !scope.paths.is_empty() {
            let mut within = TargetSet::default();
            scope.paths.iter().for_each(|path| within.union_with(self.under(fleet, path)));
            set.intersect_with(&within);
        }
        let Some(selector) = &scope.selector else { return };
        if let Some((_, matching)) = self.by_selector.iter().find(|(known, _)| known == selector) {
            return set.intersect_with(matching);
        }
        let none = Labels::new();
        let labels =
            |path: &WorkspacePath| self.by_path.get(path).map_or(&none, |facts| &facts.labels);
        let matching = fleet.in_workspaces(|path| selects(selector, labels(path)));
        set.intersect_with(&matching);
        self.by_selector.truncate(CACHED_SELECTORS - 1);
        self.by_selector.insert(0, (selector.clone(), matching));
    }
}

pub(crate) fn bounded<K, V>(cache: &mut HashMap<K, V>) -> &mut HashMap<K, V> {
    if cache.len() >= CACHED_SETS {
        cache.clear();
    }
    cache
}
