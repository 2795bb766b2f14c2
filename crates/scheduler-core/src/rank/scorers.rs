//! The built-in scorers.

use super::{Scorer, Scores, zeros};
use crate::request::count;
use crate::{Context, TargetSet};

pub(crate) const RESOURCE: &str = "Resource";
pub(crate) const LOAD: &str = "Load";

/// The mean of the free parts of cpu and memory.
pub(crate) struct Resource;

impl Scorer for Resource {
    fn score<'a>(&self, context: &Context<'a>, _: &TargetSet) -> Scores<'a> {
        Scores::column(context.fleet.capacity.resource_scores(), 1.0)
    }
}

/// The free part of the tightest resource that matters to the placement.
pub(crate) struct Load;

impl Scorer for Load {
    fn score<'a>(&self, context: &Context<'a>, _: &TargetSet) -> Scores<'a> {
        let (capacity, demand) = (&context.fleet.capacity, context.request.demand);
        let mut requested = demand.replica.requests.clone();
        demand.base.iter().for_each(|pods| requested.raise_to(&pods.pod.requests));
        let [_, _, pods] = requested.common();
        if pods > 0 && requested.others().next().is_none() {
            Scores::column(capacity.common_load_scores(), 1.0)
        } else {
            Scores::column(capacity.load_scores(&requested), 1.0)
        }
    }
}

/// The part of the preferences that hold, by weight.
pub(crate) struct Affinity;

impl Scorer for Affinity {
    fn score<'a>(&self, context: &Context<'a>, candidates: &TargetSet) -> Scores<'a> {
        let own = &context.request.spec().preferences;
        let others = &context.request.surroundings.preferred;
        if own.is_empty() && others.is_empty() {
            return Scores::same(100.0);
        }
        let own =
            own.iter().map(|p| (count(p.weight), context.fleet.select(candidates, &p.selector)));
        let others = others.iter().map(|(weight, holds)| (*weight, holds.and(candidates)));
        // Sums of whole weights are exact, so equal sums tie.
        let (mut held, mut all) = (zeros(candidates), 0.0);
        for (weight, holds) in own.chain(others) {
            holds.iter().for_each(|slot| held[slot.index()] += weight as f32);
            all += weight as f32;
        }
        Scores::column(held, 100.0 / all.max(1.0))
    }
}

/// Nearness to `latency.from`.
pub(crate) struct Latency;

impl Scorer for Latency {
    fn score<'a>(&self, context: &Context<'a>, _: &TargetSet) -> Scores<'a> {
        let Some(latency) = &context.request.spec().latency else { return Scores::same(100.0) };
        let known = context.fleet.index.latencies(&latency.from);
        known.map_or(Scores::same(0.0), |latencies| Scores::column(latencies.scores(), 1.0))
    }
}
