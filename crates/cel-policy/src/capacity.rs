//! What a target's own spec and status say about a resource.

use berth_placement_api::names::{CPU, PODS};
use berth_placement_api::{Quantity, ResourceList, Resources, SyncTarget};

use crate::Usage;

/// The sum over the cells, or the total if there are none, in whole units.
pub(crate) fn capacity(target: &SyncTarget, resource: &str) -> i64 {
    if target.spec.cells.is_empty() {
        let total = target.status.available_resources.as_ref().and_then(|all| all.get(resource));
        return total.map_or(0, |total| total.units());
    }
    in_cells(target, resource).map(Quantity::units).fold(0, i64::saturating_add)
}

fn in_cells(target: &SyncTarget, resource: &str) -> impl Iterator<Item = Quantity> {
    target.spec.cells.iter().filter_map(move |cell| cell.capacity.get(resource).copied())
}

/// The usage of a target on which nothing is reserved.
pub(crate) struct Unreserved<'a>(pub(crate) &'a SyncTarget);

impl Unreserved<'_> {
    fn offered(&self, resource: &str) -> Option<i64> {
        in_cells(self.0, resource).map(|each| count(resource, each)).reduce(i64::saturating_add)
    }

    fn total(&self, resource: &str) -> Option<i64> {
        match &self.0.status.available_resources {
            Some(list) => listed(list, resource),
            None => self.offered(resource),
        }
    }

    fn foreign(&self, resource: &str) -> i64 {
        let amount = |list| listed(list, resource).unwrap_or(0);
        let status = &self.0.status;
        let others = amount(&status.allocated_resources) - amount(&status.managed_resources);
        others.max(0).saturating_add(amount(&status.orphaned_resources))
    }
}

impl Usage for Unreserved<'_> {
    fn utilization(&self, resource: &str) -> f64 {
        match self.total(resource) {
            None | Some(0) => 1.0,
            Some(total) => self.foreign(resource) as f64 / total as f64,
        }
    }

    fn free(&self, resource: &str) -> f64 {
        let total = self.total(resource).or((resource != PODS).then_some(0));
        let left = total.map(|total| total - self.foreign(resource));
        let free = left.into_iter().chain(self.offered(resource)).min();
        let per_unit = if resource == CPU { 1000.0 } else { 1.0 };
        free.map_or(f64::INFINITY, |free| free as f64 / per_unit)
    }
}

fn listed(list: &ResourceList, resource: &str) -> Option<i64> {
    list.get(resource).map(|&quantity| count(resource, quantity))
}

/// Validation refuses what cannot be counted. Without it, the nearest count stands in.
fn count(resource: &str, quantity: Quantity) -> i64 {
    Resources::amount(resource, quantity).unwrap_or(if quantity.nanos() < 0 { 0 } else { i64::MAX })
}
