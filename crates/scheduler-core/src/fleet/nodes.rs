//! The nodes of a target, as far as they bound what fits.

use std::sync::Arc;

use berth_placement_api::matching::PREFER_NO_SCHEDULE;
use berth_placement_api::names::PODS;
use berth_placement_api::{Pod, Resources, SyncTarget};

use super::account::UNLIMITED;
use crate::request::count;

#[derive(Clone, Debug)]
pub(crate) struct Nodes {
    target: Arc<SyncTarget>,
    groups: Box<[Group]>,
}

#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub(crate) count: u32,
    pub(crate) free: Resources,
    untainted: bool,
}

impl Nodes {
    /// `None` if the target lists no node groups.
    pub(super) fn of(target: &Arc<SyncTarget>) -> Option<Self> {
        let groups = target.status.node_groups.iter().map(|group| {
            let mut free = Resources::from_list(&group.free).unwrap_or_default();
            if !group.free.contains_key(PODS) {
                free.set(PODS, UNLIMITED);
            }
            let untainted = group.taints.iter().all(|taint| taint.effect == PREFER_NO_SCHEDULE);
            Group { count: count(group.count), free, untainted }
        });
        (groups.len() > 0).then(|| Self { target: target.clone(), groups: groups.collect() })
    }

    /// The groups with nodes that the pod may run on.
    #[inline]
    pub(crate) fn allowing(&self, pod: &Pod) -> impl Iterator<Item = &Group> {
        let anywhere = pod.node_selector.is_empty() && pod.node_affinity.is_none();
        self.groups.iter().enumerate().filter_map(move |(index, group)| {
            let allowed =
                (anywhere && group.untainted) || self.target.status.node_groups[index].allows(pod);
            (allowed && group.count > 0).then_some(group)
        })
    }

    /// Whether some node is closed to the pod, and would have room for it.
    pub(crate) fn bars(&self, pod: &Pod) -> bool {
        let mut groups = self.groups.iter().zip(&self.target.status.node_groups);
        groups.any(|(it, listed)| {
            it.count > 0 && pod.requests.fits_in(&it.free) && !listed.allows(pod)
        })
    }

    pub(crate) fn count_allowing(&self, pod: &Pod) -> u32 {
        self.allowing(pod).fold(0, |nodes, group| nodes.saturating_add(group.count))
    }

    /// How many such pods fit, counting no further than `most`.
    #[inline]
    pub(crate) fn room_for(&self, pod: &Pod, most: u32) -> u32 {
        let mut room = 0_u32;
        for group in self.allowing(pod).filter(|group| pod.requests.fits_in(&group.free)) {
            // One pod a node often suffices, which saves the divisions.
            let each = if group.count >= most { 1 } else { group.room_on_each(&pod.requests) };
            room = room.saturating_add(group.count.saturating_mul(each));
            if room >= most {
                return most;
            }
        }
        room
    }
}

impl Group {
    #[inline]
    fn room_on_each(&self, requests: &Resources) -> u32 {
        let common = requests.common().into_iter().zip(self.free.common());
        let others = requests.others().map(|(name, amount)| (amount, self.free.get(name)));
        let fits = common.chain(others).filter_map(|(amount, free)| free.checked_div(amount)).min();
        fits.and_then(|fits| fits.try_into().ok()).unwrap_or(u32::MAX)
    }
}
