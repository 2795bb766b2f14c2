//! The order of the candidates.

mod formula;
mod leaders;
mod ranker;
mod ranking;
pub(crate) mod scorers;
mod scoring;
mod shortlist;
mod skyline;
pub(crate) mod strategies;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub(crate) use self::leaders::Leaderboards;
pub(crate) use self::ranker::Ranker;
pub(crate) use self::ranking::{Ranked, Ranking};
pub(crate) use self::scoring::Scoring;
pub(crate) use self::strategies::BestFit;
use crate::set::BLOCK;
use crate::{Context, Slot, TargetSet};

/// Gives each candidate a value from 0 to 100, a whole set at a time.
pub trait Scorer: Send + Sync {
    /// The values of these candidates. Higher is better. Some may yet prove to lack fitting nodes,
    /// so a target's value should not depend on which others are there.
    fn score<'a>(&self, context: &Context<'a>, candidates: &TargetSet) -> Scores<'a>;
}

/// Says how candidates are ordered, once incumbency, tiers and soft taints leave them equal.
pub trait Strategy: Send + Sync {
    /// The order of these candidates.
    fn order<'a>(&self, context: &Context<'a>, candidates: &TargetSet) -> Order<'a>;
}

/// A value from 0 to 100 for each candidate.
#[derive(Clone, Debug)]
pub struct Scores<'a>(Values<'a>);

#[derive(Clone, Debug)]
enum Values<'a> {
    Same(f32),
    /// Whole blocks, each value to be multiplied by a factor. Those past the end are 0.
    Column(Cow<'a, [f32]>, f32),
}

impl<'a> Scores<'a> {
    /// The same value for all. It is brought into range, and NaN counts as 0.
    pub fn same(value: f32) -> Self {
        Self(Values::Same(in_range(value)))
    }

    /// A value for each candidate. It is brought into range, and NaN counts as 0.
    pub fn each(candidates: &TargetSet, mut value: impl FnMut(Slot) -> f32) -> Self {
        let mut column = zeros(candidates);
        candidates.iter().for_each(|slot| column[slot.index()] = in_range(value(slot)));
        Self::column(column, 1.0)
    }

    fn column(values: impl Into<Cow<'a, [f32]>>, factor: f32) -> Self {
        Self(Values::Column(values.into(), factor))
    }

    #[inline]
    fn at(&self, slot: Slot) -> f32 {
        match &self.0 {
            Values::Same(value) => *value,
            Values::Column(values, factor) => values.get(slot.index()).map_or(0.0, |v| v * factor),
        }
    }
}

fn in_range(value: f32) -> f32 {
    if value > 0.0 { value.min(100.0) } else { 0.0 }
}

fn zeros(candidates: &TargetSet) -> Vec<f32> {
    vec![0.0; candidates.words().len() * BLOCK]
}

/// What a strategy asks for. The default is the higher score first.
#[derive(Clone, Debug, Default)]
pub struct Order<'a> {
    inverted: Vec<Cow<'a, str>>,
    lead: Lead<'a>,
}

/// What comes before the score.
#[derive(Clone, Debug, Default)]
enum Lead<'a> {
    #[default]
    Nothing,
    Highest(Scores<'a>),
    TurnsBy(Cow<'a, str>),
}

impl<'a> Order<'a> {
    /// Counts the scorer of this name as 100 less its value, if there is one.
    pub fn invert(mut self, scorer: impl Into<Cow<'a, str>>) -> Self {
        self.inverted.push(scorer.into());
        self
    }

    /// Puts the higher of these values from 0 to 100 first, and leaves the score to break ties.
    /// It replaces [`take_turns_by`](Self::take_turns_by).
    pub fn highest_first(self, values: Scores<'a>) -> Self {
        Self { lead: Lead::Highest(values), ..self }
    }

    /// Takes the best target of each value of a label, then the second best of each, and so on.
    /// By default the placement then gets one target for each value. A missing label counts as
    /// `default`. It replaces [`highest_first`](Self::highest_first).
    pub fn take_turns_by(self, label: impl Into<Cow<'a, str>>) -> Self {
        Self { lead: Lead::TurnsBy(label.into()), ..self }
    }
}

/// How a target scored, from 0 to 100.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// The weighted mean of the parts.
    pub total: f32,
    parts: Parts,
}

/// The four of the built-in scorers take no allocation.
#[derive(Clone, Debug, PartialEq)]
enum Parts {
    Four([f32; 4]),
    Other(Box<[f32]>),
}

impl Score {
    /// A score that was recorded earlier.
    pub fn new(total: f32, parts: impl IntoIterator<Item = f32>) -> Self {
        let parts: Box<[f32]> = parts.into_iter().collect();
        Self { total, parts: (*parts).try_into().map_or(Parts::Other(parts), Parts::Four) }
    }

    /// What each scorer counted as, in the order of [`Scheduler::scorer_names`](crate::Scheduler::scorer_names).
    pub fn parts(&self) -> &[f32] {
        match &self.parts {
            Parts::Four(parts) => parts,
            Parts::Other(parts) => parts,
        }
    }
}
