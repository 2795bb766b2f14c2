//! A placement's constraints, with their defaults, as bounds on a set.

use berth_placement_api::{DivisionMode, MaxClusters};
use smallvec::SmallVec;

use super::candidates::CandidateSet;
use crate::choose::{Bounds, Spread};
use crate::request::count;

/// What a set must meet in one attempt.
#[derive(Clone, Debug)]
pub(super) struct Terms {
    pub(super) replicas: u32,
    pub(super) min: usize,
    /// `maxClusters` or its default.
    pub(super) max: usize,
    /// Whether `max` is a default that follows the candidates.
    pub(super) max_follows_zones: bool,
    pub(super) spread: SmallVec<[Spread; 2]>,
    pub(super) with_quota: bool,
    pub(super) aim: Aim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aim {
    Largest,
    /// The smallest that keeps what runs.
    Pack,
    /// The smallest of all.
    Smallest,
}

impl Terms {
    pub(super) fn of(field: &CandidateSet<'_>) -> Self {
        let request = &field.context.request;
        let size = |value: i32| count(value) as usize;
        let spread =
            request.spread().iter().zip(&field.topologies).map(|(entry, topology)| Spread {
                min_domains: entry.min_domains.map_or(1, size),
                max_per_domain: entry.max_per_domain.map_or(usize::MAX, size),
                width: topology.width(),
            });
        let mut spread: SmallVec<[Spread; 2]> = spread.collect();
        let least = request.constraints().and_then(|c| c.min_clusters).map_or(1, size);
        let min = spread.iter().map(|entry| entry.min_domains).fold(least.max(1), usize::max);

        let stated = request.constraints().and_then(|constraints| constraints.max_clusters);
        let max = match (stated, field.scoring.zones) {
            (Some(MaxClusters::Count(most)), _) => size(most),
            (Some(_), _) => usize::MAX,
            (None, Some(zones)) => zones.among(&field.candidates).max(field.incumbents()).max(min),
            (None, None) if request.mode().divides() => usize::MAX,
            (None, None) => min,
        };
        // The search takes the targets without the label for one more domain, but they cover no value.
        for (index, entry) in request.spread().iter().enumerate() {
            spread[index].min_domains +=
                usize::from(entry.min_domains.is_some() && field.holds_unlabelled(index));
        }
        let min = spread.iter().map(|entry| entry.min_domains).fold(min, usize::max);
        Self {
            replicas: request.demand.replicas,
            min,
            max,
            max_follows_zones: stated.is_none() && field.scoring.zones.is_some(),
            spread,
            with_quota: true,
            aim: if request.mode() == DivisionMode::Pack { Aim::Pack } else { Aim::Largest },
        }
    }

    pub(super) fn smallest(self) -> Self {
        Self { aim: Aim::Smallest, ..self }
    }

    pub(super) fn without_minimums(mut self) -> Self {
        self.spread.iter_mut().for_each(|entry| entry.min_domains = 1);
        Self { min: 1, ..self }
    }

    /// The bounds, and for each entry of their budget its resource and what each target adds to its base.
    pub(super) fn bounds<'a>(&self, field: &CandidateSet<'a>) -> (Bounds, Vec<(&'a str, i64)>) {
        let request = &field.context.request;
        let divides = request.mode().divides();
        let mut bounds = Bounds {
            min: self.min,
            max: if divides { self.max.min(self.replicas as usize) } else { self.max },
            room: if divides { self.replicas.into() } else { 0 },
            spread: self.spread.clone(),
            budget: SmallVec::new(),
        };
        let mut priced = Vec::new();
        for (name, allowed) in request.surroundings.allowance.iter().filter(|_| self.with_quota) {
            let replicas =
                request.demand.replica.requests.get(name).saturating_mul(self.replicas.into());
            let (once, on_each) = if divides { (replicas, 0) } else { (0, replicas) };
            let budget = allowed.saturating_sub(once);

            // Without a DaemonSet, any one target stands for all.
            let samples = if field.rooms.base_varies { usize::MAX } else { 1 };
            let costs = field.candidates.iter().take(samples);
            let costs =
                costs.map(|slot| field.rooms.base_on(slot).get(name).saturating_add(on_each));
            let (cheapest, dearest, all) = costs
                .fold((i64::MAX, 0, 0_i64), |(low, high, all), cost| {
                    (low.min(cost), cost.max(high), all.saturating_add(cost))
                });
            let affordable = |cost: i64| match budget.checked_div(cost) {
                _ if budget < 0 => 0,
                count => count.and_then(|n| n.try_into().ok()).unwrap_or(usize::MAX),
            };
            bounds.max = bounds.max.min(affordable(cheapest));
            if affordable(dearest) < bounds.max && all > budget {
                bounds.budget.push(budget);
                priced.push((&**name, on_each));
            }
        }
        (bounds, priced)
    }
}
