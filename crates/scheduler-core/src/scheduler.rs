//! The registry of filters, scorers and strategies.

use std::fmt;
use std::sync::Arc;

use berth_placement_api::{FieldError, FieldPath, WorkloadPlacementSpec};

use crate::rank::{BestFit, scorers, strategies};
use crate::{Context, Filter, Fleet, Request, Scorer, Strategy, Turn};

/// The filters, scorers and strategies by which placements are decided. The default has the built-in ones.
#[derive(Clone)]
pub struct Scheduler {
    pub(crate) filters: Vec<(Arc<str>, Arc<dyn Filter>)>,
    pub(crate) scorers: Vec<Weighted>,
    strategies: Vec<(Arc<str>, Arc<dyn Strategy>)>,
}

#[derive(Clone)]
pub(crate) struct Weighted {
    pub(crate) name: Arc<str>,
    pub(crate) weight: u32,
    pub(crate) scorer: Arc<dyn Scorer>,
}

impl Default for Scheduler {
    fn default() -> Self {
        Self { filters: Vec::new(), scorers: Vec::new(), strategies: Vec::new() }
            .scorer(scorers::RESOURCE, 100, scorers::Resource)
            .scorer("Affinity", 80, scorers::Affinity)
            .scorer(scorers::LOAD, 60, scorers::Load)
            .scorer("Latency", 40, scorers::Latency)
            .strategy("BestFit", BestFit)
            .strategy("Spread", strategies::Spread)
            .strategy("Binpack", strategies::Binpack)
            .strategy("LeastLoaded", strategies::LeastLoaded)
    }
}

impl Scheduler {
    /// Adds a filter, which runs after the built-in ones and before the checks of room.
    /// Its name is the reason of the targets that it rejects. It replaces an earlier one of that name.
    pub fn filter(mut self, name: &str, filter: impl Filter + 'static) -> Self {
        self.filters.retain(|(known, _)| **known != *name);
        self.filters.push((name.into(), Arc::new(filter)));
        self
    }

    /// Adds a scorer with its default weight, or replaces the one of that name.
    pub fn scorer(mut self, name: &str, weight: u32, scorer: impl Scorer + 'static) -> Self {
        let scorer = Weighted { name: name.into(), weight, scorer: Arc::new(scorer) };
        match self.scorers.iter_mut().find(|known| known.name == scorer.name) {
            Some(known) => *known = scorer,
            None => self.scorers.push(scorer),
        }
        self
    }

    /// Adds a strategy that placements can name, or replaces the one of that name.
    pub fn strategy(mut self, name: &str, strategy: impl Strategy + 'static) -> Self {
        self.strategies.retain(|(known, _)| **known != *name);
        self.strategies.push((name.into(), Arc::new(strategy)));
        self
    }

    /// The names of the scorers, in the order of [`Score::parts`](crate::Score::parts).
    pub fn scorer_names(&self) -> impl Iterator<Item = &Arc<str>> + Clone {
        self.scorers.iter().map(|scorer| &scorer.name)
    }

    /// The strategy and the scorers that a placement names and that are not registered.
    pub fn validate(&self, spec: &WorkloadPlacementSpec) -> Vec<FieldError> {
        let strategies = self.strategies.iter().map(|(name, _)| name);
        let strategy = spec.strategy.iter().filter_map(|name| {
            unknown("strategy", name, strategies.clone(), || FieldPath::of("spec.strategy"))
        });
        let scorers = spec.score_weights.keys().filter_map(|name| {
            let path = || FieldPath::of("spec.scoreWeights").key(name);
            unknown("scorer", name, self.scorer_names(), path)
        });
        strategy.chain(scorers).collect()
    }

    /// Starts a placement's turn, by finding the targets that would do if they had the room.
    pub fn turn<'a>(&'a self, fleet: &'a Fleet, request: Request<'a>) -> Turn<'a> {
        Turn::new(self, Context { fleet, request })
    }

    pub(crate) fn strategy_of(&self, spec: &WorkloadPlacementSpec) -> &dyn Strategy {
        let name = spec.strategy.as_deref().unwrap_or("BestFit");
        let found = self.strategies.iter().find(|(known, _)| **known == *name);
        found.map_or(&BestFit, |(_, strategy)| &**strategy)
    }
}

fn unknown<'a>(
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a Arc<str>> + Clone,
    path: impl FnOnce() -> FieldPath,
) -> Option<FieldError> {
    if known.clone().any(|known| **known == *name) {
        return None;
    }
    let known: Vec<&str> = known.map(|known| &**known).collect();
    let message = format!("{name:?} is no {what}: use one of {}", known.join(", "));
    Some(FieldError::new(path(), message).suggesting(name, known))
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scorers: Vec<_> = self.scorer_names().collect();
        f.debug_struct("Scheduler").field("scorers", &scorers).finish_non_exhaustive()
    }
}
