//! The scorers' values for one placement, weighted as it and its strategy ask.

use super::formula::Formula;
use super::{Lead, Parts, Score, Scores};
use crate::fleet::{NO_DOMAIN, Topology};
use crate::request::count;
use crate::{Context, Scheduler, Slot, TargetSet};

#[derive(Debug)]
pub(crate) struct Scoring<'a> {
    parts: Vec<Part<'a>>,
    lead: Option<Scores<'a>>,
    pub(crate) zones: Option<Zones<'a>>,
}

#[derive(Debug)]
struct Part<'a> {
    scores: Scores<'a>,
    /// The weights of all parts add up to 1, unless all are 0.
    weight: f32,
    inverted: bool,
}

impl<'a> Scoring<'a> {
    pub(crate) fn new(
        scheduler: &Scheduler,
        context: &Context<'a>,
        candidates: &TargetSet,
    ) -> Self {
        let spec = context.request.spec();
        let order = scheduler.strategy_of(spec).order(context, candidates);
        let mut parts = Vec::with_capacity(scheduler.scorers.len());
        for scorer in &scheduler.scorers {
            let weight = spec.score_weights.get(&*scorer.name).map_or(scorer.weight, |&w| count(w));
            parts.push(Part {
                scores: scorer.scorer.score(context, candidates),
                weight: weight as f32,
                inverted: order.inverted.iter().any(|name| **name == *scorer.name),
            });
        }
        let sum = parts.iter().map(|part| part.weight).sum::<f32>().max(1.0);
        for part in &mut parts {
            part.weight /= sum;
        }
        let (lead, zones) = match order.lead {
            Lead::Nothing => (None, None),
            Lead::Highest(values) => (Some(values), None),
            Lead::TurnsBy(label) => (None, Some(Zones::new(context.fleet.topology(&label)))),
        };
        Self { parts, lead, zones }
    }

    #[inline(always)]
    pub(crate) fn score(&self, slot: Slot) -> Score {
        let mut total = 0.0;
        let mut count = |part: &Part<'_>| {
            let value = part.scores.at(slot);
            let counted = if part.inverted { 100.0 - value } else { value };
            total += part.weight * counted;
            counted
        };
        let parts = match &self.parts[..] {
            [a, b, c, d] => Parts::Four([count(a), count(b), count(c), count(d)]),
            parts => Parts::Other(parts.iter().map(count).collect()),
        };
        Score { total, parts }
    }

    /// A formula that orders targets as their scores do.
    pub(super) fn total(&self) -> Formula<'_> {
        let mut formula = Formula::default();
        for part in &self.parts {
            formula.add(if part.inverted { -part.weight } else { part.weight }, &part.scores);
        }
        formula
    }

    pub(super) fn lead(&self) -> Option<Formula<'_>> {
        let mut formula = Formula::default();
        formula.add(1.0, self.lead.as_ref()?);
        Some(formula)
    }
}

/// The groups that take turns.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Zones<'a> {
    topology: Topology<'a>,
    /// The zone of the targets that lack the label.
    default: u32,
}

impl<'a> Zones<'a> {
    fn new(topology: Topology<'a>) -> Self {
        Self { topology, default: topology.of_value("default") }
    }

    #[inline]
    pub(super) fn of(&self, slot: Slot) -> usize {
        match self.topology.of(slot) {
            NO_DOMAIN => self.default as usize,
            zone => zone as usize,
        }
    }

    pub(super) fn width(&self) -> usize {
        self.topology.width()
    }

    /// How many zones have one of these targets.
    pub(crate) fn among(&self, targets: &TargetSet) -> usize {
        let mut seen = vec![false; self.width()];
        targets.iter().for_each(|slot| seen[self.of(slot)] = true);
        seen.into_iter().filter(|&seen| seen).count()
    }
}
