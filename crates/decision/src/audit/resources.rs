//! What a target has, and what a share needs.

use berth_placement_api::names::PODS;
use berth_placement_api::{Demand, NodeGroup, Pod, PodCount, ResourceList, Resources, SyncTarget};

fn listed(list: &ResourceList, resource: &str) -> Option<i128> {
    Resources::amount(resource, *list.get(resource)?).ok().map(i128::from)
}

/// What is not listed is 0, except that pods then have no limit.
fn or_unlisted(amount: Option<i128>, resource: &str) -> Option<i128> {
    amount.or((resource != PODS).then_some(0))
}

/// The most that all shares on a target may add up to, if there is a limit.
pub(super) fn capacity(target: &SyncTarget, resource: &str) -> Option<i128> {
    let cells = target.spec.cells.iter().filter_map(|cell| listed(&cell.capacity, resource));
    let (offered, status) = (cells.reduce(|a, b| a + b), &target.status);
    let total = status.available_resources.as_ref().map_or(offered, |it| listed(it, resource));
    let amount = |list| listed(list, resource).unwrap_or(0);
    let foreign = (amount(&status.allocated_resources) - amount(&status.managed_resources)).max(0)
        + amount(&status.orphaned_resources);
    or_unlisted(total, resource).map(|total| total - foreign).into_iter().chain(offered).min()
}

fn groups_for<'a>(target: &'a SyncTarget, pod: &'a Pod) -> impl Iterator<Item = &'a NodeGroup> {
    target.status.node_groups.iter().filter(|it| it.allows(pod))
}

/// What so many replicas and the base need on a target.
pub(super) fn need(demand: &Demand, target: Option<&SyncTarget>, replicas: u32) -> Resources {
    let mut need = Resources::default();
    need.add(&demand.replica.requests, replicas);
    for base in &demand.base {
        let count = match (base.count, target.filter(|it| !it.status.node_groups.is_empty())) {
            (PodCount::Fixed(count), _) => count,
            (PodCount::PerNode, None) => 1,
            (PodCount::PerNode, Some(target)) => groups_for(target, &base.pod)
                .fold(0, |nodes: u32, group| nodes.saturating_add(group.count.unsigned_abs())),
        };
        need.add(&base.pod.requests, count);
    }
    need
}

/// Whether the nodes of a target, if it lists them, can hold the replicas and each base workload.
pub(super) fn nodes_hold(target: &SyncTarget, demand: &Demand, replicas: u32) -> bool {
    let holds = |pod: &Pod, count: u32| {
        let on_group = |group: &NodeGroup| {
            let by_resource = pod.requests.iter().filter_map(|(resource, amount)| {
                Some(or_unlisted(listed(&group.free, resource), resource)? / i128::from(amount))
            });
            by_resource.min().unwrap_or(count.into()) * i128::from(group.count)
        };
        pod.requests.is_empty()
            || groups_for(target, pod).map(on_group).sum::<i128>() >= count.into()
    };
    target.status.node_groups.is_empty()
        || demand.pods_of_replica().all(|(pod, each)| holds(pod, replicas.saturating_mul(each)))
            && demand.base.iter().all(|base| match base.count {
                PodCount::Fixed(count) => holds(&base.pod, count),
                PodCount::PerNode => true,
            })
}
