//! Demand, capacity and quota.

use berth_cel_policy::Usage;
use berth_decision::api::{NodeGroup, Pod, PodCount, ResourceList, Resources};

use super::{Reference, Share, View};

const MOST: i64 = 1_000_000;

/// One target as one placement sees it.
pub(super) struct Figures<'a> {
    target: &'a berth_decision::api::SyncTarget,
    reserved: Resources,
}

fn listed(list: &ResourceList, name: &str) -> Option<i64> {
    list.get(name).map(|&it| Resources::amount(name, it).unwrap())
}

impl Figures<'_> {
    fn offered(&self, name: &str) -> Option<i64> {
        self.target
            .spec
            .cells
            .iter()
            .filter_map(|it| listed(&it.capacity, name))
            .reduce(|a, b| a + b)
    }

    pub(super) fn total(&self, name: &str) -> Option<i64> {
        self.target
            .status
            .available_resources
            .as_ref()
            .map_or(self.offered(name), |it| listed(it, name))
    }

    fn foreign(&self, name: &str) -> i64 {
        let status = &self.target.status;
        let amount = |list| listed(list, name).unwrap_or(0);
        (amount(&status.allocated_resources) - amount(&status.managed_resources)).max(0)
    }

    pub(super) fn used(&self, name: &str) -> i64 {
        self.foreign(name) + self.reserved.get(name)
    }

    fn left(&self, name: &str) -> i64 {
        let total = self.total(name).unwrap_or(if name == "pods" { i64::MAX } else { 0 });
        (total - self.foreign(name)).min(self.offered(name).unwrap_or(i64::MAX))
            - self.reserved.get(name)
    }
}

impl Usage for Figures<'_> {
    fn utilization(&self, name: &str) -> f64 {
        self.total(name)
            .filter(|&it| it > 0)
            .map_or(1.0, |total| self.used(name) as f64 / total as f64)
    }

    fn free(&self, name: &str) -> f64 {
        self.left(name) as f64 / if name == "cpu" { 1000.0 } else { 1.0 }
    }
}

fn allowed<'a>(groups: &'a [NodeGroup], pod: &'a Pod) -> impl Iterator<Item = &'a NodeGroup> {
    groups.iter().filter(|group| group.allows(pod))
}

fn on_nodes(groups: &[NodeGroup], pod: &Pod) -> i64 {
    if groups.is_empty() || pod.requests.is_empty() {
        return MOST;
    }
    let on_one = |group: &NodeGroup| {
        let free =
            |name| listed(&group.free, name).unwrap_or(if name == "pods" { MOST } else { 0 });
        pod.requests.iter().map(|(name, amount)| free(name) / amount).min().unwrap()
    };
    allowed(groups, pod).map(|group| i64::from(group.count) * on_one(group)).sum()
}

impl Reference {
    pub(super) fn others_on(&self, p: usize, t: usize) -> impl Iterator<Item = &Share> {
        let others = self.placements.iter().enumerate().filter(move |&(other, _)| other != p);
        others.filter_map(move |(_, other)| other.shares.get(&t))
    }

    pub(super) fn figures(&self, p: usize, t: usize) -> Figures<'_> {
        let mut reserved = Resources::default();
        self.others_on(p, t).for_each(|share| reserved.add(&share.resources, 1));
        Figures { target: &self.targets[t].1, reserved }
    }

    pub(super) fn need(&self, p: usize, t: Option<usize>, replicas: u32) -> Resources {
        let (demand, mut need) = (&self.placements[p].application.demand, Resources::default());
        let groups = t.map_or(&[][..], |t| &self.targets[t].1.status.node_groups);
        need.add(&demand.replica.requests, replicas);
        for base in &demand.base {
            let count = match base.count {
                PodCount::Fixed(count) => count,
                PodCount::PerNode if groups.is_empty() => 1,
                PodCount::PerNode => {
                    allowed(groups, &base.pod).map(|it| it.count.unsigned_abs()).sum()
                }
            };
            need.add(&base.pod.requests, count);
        }
        need
    }

    pub(super) fn share(&self, p: usize, t: usize, replicas: u32) -> Share {
        Share { replicas, resources: self.need(p, Some(t), replicas) }
    }

    /// The room by bounds 1 and 2, and by bound 3. It is -1 where even the base does not fit.
    pub(super) fn bounds(
        &self,
        p: usize,
        t: usize,
        held: Option<&Share>,
        view: &View,
    ) -> (i64, i64) {
        let (it, mut figures) = (&self.placements[p], self.figures(p, t));
        view.freed.get(&t).into_iter().for_each(|freed| figures.reserved.subtract(freed));
        let (demand, base) = (&it.application.demand, self.need(p, Some(t), 0));
        let by_resource = demand
            .replica
            .requests
            .iter()
            .map(|(name, each)| (figures.left(name) - base.get(name)).max(0) / each);
        let base_fits = base.iter().all(|(name, amount)| amount <= figures.left(name));
        let first = if base_fits { by_resource.min().unwrap_or(MOST) } else { -1 };

        let per_cluster = it.spec().constraints.as_ref().and_then(|it| it.max_replicas_per_cluster);
        let second = per_cluster
            .map_or(MOST, i64::from)
            .min(it.room_limits.get(&t).map_or(MOST, |&it| it.into()));

        let groups = &self.targets[t].1.status.node_groups;
        let base_has_nodes = demand.base.iter().all(|base| match base.count {
            PodCount::Fixed(count) => on_nodes(groups, &base.pod) >= count.into(),
            PodCount::PerNode => true,
        });
        let third = if base_has_nodes { on_nodes(groups, &demand.replica) } else { -1 };

        let running =
            held.filter(|held| self.need(p, Some(t), held.replicas).fits_in(&held.resources));
        let running = running.map_or(-1, |held| held.replicas.into());
        (first.max(running).min(second), third.max(running))
    }

    /// The most that a placement may hold of each resource that a quota limits.
    pub(super) fn allowance(&self, p: usize) -> Vec<(&str, i64)> {
        let mut allowance = Vec::new();
        for (workspace, quota) in &self.quotas {
            let covers = |q: &usize| {
                let key = &self.placements[*q].key;
                key.workspace.is_under(quota.spec.workspace.as_ref().unwrap_or(workspace))
                    && quota.spec.namespace.as_deref().is_none_or(|it| *it == *key.namespace)
            };
            for (name, hard) in quota.spec.limits().filter(|_| covers(&p)) {
                let holds = |q: usize| -> i64 {
                    let it = &self.placements[q];
                    it.shares
                        .values()
                        .chain(it.lost.values())
                        .map(|it| it.resources.get(name))
                        .sum()
                };
                let others: i64 =
                    (0..self.placements.len()).filter(covers).filter(|&q| q != p).map(holds).sum();
                allowance
                    .push((name, (Resources::amount(name, hard).unwrap() - others).max(holds(p))));
            }
        }
        allowance
    }
}
