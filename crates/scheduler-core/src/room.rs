//! How many replicas each target has room for.

use std::borrow::Cow;

use berth_placement_api::{Demand, PodCount, Resources, limits};
use foldhash::HashMap;

use crate::fleet::{Nodes, UNLIMITED};
use crate::request::count;
use crate::{Context, Fleet, Slot, TargetSet};

/// What evicting others would free on each target. It adds room, and changes nothing else.
#[derive(Clone, Debug, Default)]
pub struct Freed(HashMap<Slot, Resources>);

impl Freed {
    /// Frees this much more on a target.
    pub fn add(&mut self, slot: Slot, resources: &Resources) {
        self.0.entry(slot).or_default().add(resources, 1);
    }

    /// Takes back some of what was freed on a target.
    pub fn subtract(&mut self, slot: Slot, resources: &Resources) {
        self.0.entry(slot).and_modify(|freed| freed.subtract(resources));
    }
}

/// What a share of so many replicas needs on a target.
pub fn share_size(fleet: &Fleet, demand: &Demand, slot: Slot, replicas: u32) -> Resources {
    let mut size = base(demand, fleet.nodes(slot));
    size.add(&demand.replica.requests, replicas);
    size
}

fn base(demand: &Demand, nodes: Option<&Nodes>) -> Resources {
    let mut base = Resources::default();
    for pods in &demand.base {
        let count = match pods.count {
            PodCount::Fixed(count) => count,
            PodCount::PerNode => nodes.map_or(1, |nodes| nodes.count_allowing(&pods.pod)),
        };
        base.add(&pods.pod.requests, count);
    }
    base
}

/// The replicas that one resource has room for, or -1 if it has none even for the base.
#[inline]
fn fitting(free: i64, freed: i64, base: i64, each: i64) -> i64 {
    if free == UNLIMITED || (base == 0 && each == 0) {
        return UNLIMITED;
    }
    match free.saturating_add(freed).min(UNLIMITED - 1).saturating_sub(base) {
        // With nothing to reserve, no replicas fit even where too much is promised.
        ..0 => -i64::from(base > 0),
        left => left.checked_div(each).unwrap_or(UNLIMITED),
    }
}

/// The bounds on the room of one placement. A room of `None` has no place even for the base.
#[derive(Clone, Debug)]
pub(crate) struct Rooms<'a> {
    context: Context<'a>,
    freed: Option<&'a Freed>,
    /// The base on a target that lists no nodes, and on all unless it has a DaemonSet.
    base: Resources,
    pub(crate) base_varies: bool,
    pub(crate) most: u32,
    /// Whether only the replicas' cpu, memory and pods, and `most`, bound the totals.
    is_plain: bool,
}

impl<'a> Rooms<'a> {
    pub(crate) fn new(context: Context<'a>, freed: Option<&'a Freed>) -> Self {
        let (request, demand) = (&context.request, context.request.demand);
        let most = request.constraints().and_then(|c| c.max_replicas_per_cluster);
        let most = most.map_or(limits::REPLICAS, count).min(limits::REPLICAS);
        let base = base(demand, None);
        let base_varies = demand.base.iter().any(|pods| pods.count == PodCount::PerNode);
        let is_plain = demand.base.is_empty()
            && freed.is_none()
            && request.shares.is_empty()
            && request.room_limits.is_empty()
            && demand.replica.requests.others().next().is_none();
        Self { context, freed, base, base_varies, most, is_plain }
    }

    #[inline]
    pub(crate) fn base_on(&self, slot: Slot) -> Cow<'_, Resources> {
        match self.base_varies.then(|| self.context.fleet.nodes(slot)).flatten() {
            None => Cow::Borrowed(&self.base),
            nodes => Cow::Owned(base(self.context.request.demand, nodes)),
        }
    }

    pub(crate) fn size(&self, slot: Slot, replicas: u32) -> Resources {
        let mut size = Resources::default();
        self.add_size(&mut size, slot, replicas);
        size
    }

    #[inline]
    pub(crate) fn add_size(&self, sum: &mut Resources, slot: Slot, replicas: u32) {
        let demand = self.context.request.demand;
        // Most placements have no base.
        if !demand.base.is_empty() {
            sum.add(&self.base_on(slot), 1);
        }
        sum.add(&demand.replica.requests, replicas);
    }

    /// The room within all bounds.
    #[inline]
    pub(crate) fn room(&self, slot: Slot) -> Option<u32> {
        let room = if self.is_plain { self.by_replicas_alone(slot) } else { self.by_totals(slot)? };
        self.by_nodes(slot, room)
    }

    /// Keeps the targets whose totals and limits have room for so many replicas.
    pub(crate) fn narrow_by_totals(&self, set: &mut TargetSet, need: u32) {
        let Context { fleet, request } = self.context;
        if need > self.most {
            *set = TargetSet::default();
            return;
        }
        // The pass over the columns takes all targets to be alike. These are not.
        let own = request.shares.iter().map(|share| share.slot);
        let limited = request.room_limits.iter().map(|&(slot, _)| slot);
        let freed = self.freed.into_iter().flat_map(|freed| freed.0.keys().copied());
        let varying = if self.base_varies { &fleet.index.listing_nodes } else { TargetSet::EMPTY };
        let special = own.chain(limited).chain(freed).chain(varying.iter());
        let mut exceptions = smallvec::SmallVec::<[Slot; 8]>::new();
        special.filter(|&slot| set.contains(slot)).for_each(|slot| exceptions.push(slot));

        let mut wanted = self.base.clone();
        wanted.add(&request.demand.replica.requests, need);
        fleet.capacity.narrow(set, &wanted);
        for slot in exceptions {
            set.set(slot, self.by_totals(slot) >= Some(need));
        }
    }

    /// Keeps the targets whose nodes have room for the placement's need.
    pub(crate) fn narrow_by_nodes(&self, set: &mut TargetSet) {
        let listing = &self.context.fleet.index.listing_nodes;
        if !listing.intersects(set) {
            return;
        }
        for slot in set.and(listing).iter() {
            set.set(slot, self.fits_nodes(slot));
        }
    }

    #[inline]
    pub(crate) fn fits_nodes(&self, slot: Slot) -> bool {
        let need = self.context.request.need();
        self.by_nodes(slot, need) == Some(need)
    }

    /// The replicas that an incumbent keeps whatever else has arrived on its target.
    #[inline]
    fn protected(&self, slot: Slot) -> Option<u32> {
        let share = self.context.request.share(slot)?;
        self.size(slot, share.replicas).fits_in(&share.resources).then_some(share.replicas)
    }

    pub(crate) fn limit(&self, slot: Slot) -> Option<u32> {
        let limits = self.context.request.room_limits;
        limits.binary_search_by_key(&slot, |&(slot, _)| slot).ok().map(|index| limits[index].1)
    }

    #[inline(never)]
    fn by_totals(&self, slot: Slot) -> Option<u32> {
        let room = self.by_free(slot).max(self.protected(slot))?;
        Some(room.min(self.most).min(self.limit(slot).unwrap_or(u32::MAX)))
    }

    /// The same for a [plain](Self::is_plain) placement.
    #[inline]
    fn by_replicas_alone(&self, slot: Slot) -> u32 {
        let free = self.context.fleet.capacity.common_free(slot);
        let each = self.context.request.demand.replica.requests.common();
        let room = |index: usize| {
            let room = free[index].max(0).unsigned_abs() / each[index].unsigned_abs().max(1);
            if free[index] == UNLIMITED || each[index] == 0 { u64::MAX } else { room }
        };
        room(0).min(room(1)).min(room(2)).min(self.most.into()) as u32
    }

    fn by_free(&self, slot: Slot) -> Option<u32> {
        let (capacity, base) = (&self.context.fleet.capacity, self.base_on(slot));
        let replica = &self.context.request.demand.replica.requests;
        let freed = self.freed.and_then(|freed| freed.0.get(&slot));
        let (free, more) = (capacity.common_free(slot), freed.map_or([0; 3], Resources::common));
        let common = |i: usize| fitting(free[i], more[i], base.common()[i], replica.common()[i]);
        let mut room = common(0).min(common(1)).min(common(2)).min(limits::REPLICAS.into());
        base.others().chain(replica.others()).for_each(|(name, _)| {
            let (free, more) = (capacity.free(slot, name), freed.map_or(0, |it| it.get(name)));
            room = room.min(fitting(free, more, base.get(name), replica.get(name)));
        });
        room.try_into().ok()
    }

    /// The room that the nodes leave, counting no further than `most`.
    #[inline]
    fn by_nodes(&self, slot: Slot, most: u32) -> Option<u32> {
        self.context.fleet.nodes(slot).map_or(Some(most), |nodes| self.on_nodes(slot, nodes, most))
    }

    #[inline(never)]
    fn on_nodes(&self, slot: Slot, nodes: &Nodes, most: u32) -> Option<u32> {
        let demand = self.context.request.demand;
        let base_fits = demand.base.iter().all(|pods| match pods.count {
            PodCount::Fixed(count) => nodes.room_for(&pods.pod, count) == count,
            PodCount::PerNode => true,
        });
        let room = base_fits.then(|| {
            if demand.replica.requests.is_empty() {
                most
            } else if demand.group.is_empty() {
                nodes.room_for(&demand.replica, most)
            } else {
                demand.pods_of_replica().fold(most, |most, (pod, each)| {
                    nodes.room_for(pod, most.saturating_mul(each)).checked_div(each).unwrap_or(most)
                })
            }
        });
        if room == Some(most) { room } else { room.max(self.protected(slot)).map(|n| n.min(most)) }
    }
}
