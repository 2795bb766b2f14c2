//! Quotas, and what is held under each.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_placement_api::names::{CPU, MEMORY, PODS};
use berth_placement_api::{PlacementKey, PlacementQuotaSpec, Resources, WorkspacePath};
use foldhash::HashMap;

use super::Record;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Quota {
    /// Where the object is, and its name.
    pub(crate) workspace: WorkspacePath,
    pub(crate) name: String,
    pub(crate) is_invalid: bool,
    covers: WorkspacePath,
    namespace: Option<String>,
    hard: Vec<(Arc<str>, i64)>,
}

impl Quota {
    /// With no spec, it is a quota that cannot be read, and lets nothing under it grow.
    pub(crate) fn new(
        workspace: &WorkspacePath,
        name: &str,
        spec: Option<&PlacementQuotaSpec>,
    ) -> Self {
        let hard = match spec {
            Some(spec) => {
                let limit =
                    |(name, most)| (Arc::from(name), Resources::amount(name, most).unwrap_or(0));
                spec.limits().map(limit).collect()
            }
            None => [CPU, MEMORY, PODS].map(|name| (name.into(), 0)).into(),
        };
        Self {
            workspace: workspace.clone(),
            name: name.to_owned(),
            is_invalid: spec.is_none(),
            covers: spec
                .and_then(|spec| spec.workspace.clone())
                .unwrap_or_else(|| workspace.clone()),
            namespace: spec.and_then(|spec| spec.namespace.clone()),
            hard,
        }
    }

    pub(crate) fn covers(&self, key: &PlacementKey) -> bool {
        key.workspace.is_under(&self.covers)
            && self.namespace.as_ref().is_none_or(|only| **only == *key.namespace)
    }
}

/// How much of one resource a quota leaves to one placement.
pub(crate) struct Headroom<'a> {
    pub(crate) quota: &'a Quota,
    pub(crate) resource: &'a Arc<str>,
    pub(crate) hard: i64,
    /// What the others do not hold, or what the placement holds already if that is more.
    pub(crate) left: i64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Quotas {
    by_identity: BTreeMap<(WorkspacePath, String), Quota>,
    /// Each quota with what is held of each of its resources, by the workspace that it covers.
    accounts: HashMap<WorkspacePath, Vec<(Quota, Vec<i128>)>>,
    /// The quotas that have changed since the accounts were made, as they were and as they are.
    changed: Vec<Quota>,
}

impl Quotas {
    pub(crate) fn set(&mut self, workspace: &WorkspacePath, name: &str, quota: Option<Quota>) {
        let identity = (workspace.clone(), name.to_owned());
        if self.by_identity.get(&identity) != quota.as_ref() {
            self.changed
                .extend(self.by_identity.remove(&identity).into_iter().chain(quota.clone()));
            self.by_identity.extend(quota.map(|quota| (identity, quota)));
        }
    }

    /// Makes the accounts anew if a quota has changed, and returns those that have.
    pub(super) fn recount<'a>(
        &mut self,
        records: impl Iterator<Item = (&'a PlacementKey, &'a Record)>,
    ) -> Vec<Quota> {
        if !self.changed.is_empty() {
            self.accounts.clear();
            for quota in self.by_identity.values() {
                let account = (quota.clone(), vec![0; quota.hard.len()]);
                self.accounts.entry(quota.covers.clone()).or_default().push(account);
            }
            records.for_each(|(key, record)| self.book(key, record, 1));
        }
        std::mem::take(&mut self.changed)
    }

    #[inline]
    pub(super) fn book(&mut self, key: &PlacementKey, record: &Record, sign: i128) {
        if self.accounts.is_empty() || record.shares.is_empty() {
            return;
        }
        for path in key.workspace.lineage() {
            for (quota, held) in self.accounts.get_mut(path).into_iter().flatten() {
                for ((name, _), held) in quota.hard.iter().zip(held).filter(|_| quota.covers(key)) {
                    *held += sign * sum(record, name);
                }
            }
        }
    }

    /// Every limit over a placement whose record is counted in the accounts, from the top of the tree.
    pub(crate) fn headroom<'a>(
        &'a self,
        key: &'a PlacementKey,
        own: &'a Record,
    ) -> impl Iterator<Item = Headroom<'a>> {
        let depth = if self.accounts.is_empty() { 0 } else { usize::MAX };
        let accounts =
            key.workspace.lineage().take(depth).filter_map(|path| self.accounts.get(path));
        accounts.flatten().filter(|(quota, _)| quota.covers(key)).flat_map(move |(quota, held)| {
            quota.hard.iter().zip(held).map(move |(&(ref resource, hard), held)| {
                let own = sum(own, resource);
                let left = (i128::from(hard) - (held - own)).max(own);
                Headroom { quota, resource, hard, left: left.try_into().unwrap_or(i64::MAX) }
            })
        })
    }
}

fn sum(record: &Record, resource: &str) -> i128 {
    record.shares.iter().map(|share| i128::from(share.resources.get(resource))).sum()
}
