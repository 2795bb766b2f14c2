//! The built-in strategies.

use berth_placement_api::names::ZONE_LABEL;

use super::scorers::{LOAD, Load, RESOURCE};
use super::{Order, Scorer, Strategy};
use crate::{Context, TargetSet};

/// The highest score first.
pub(crate) struct BestFit;

impl Strategy for BestFit {
    fn order<'a>(&self, _: &Context<'a>, _: &TargetSet) -> Order<'a> {
        Order::default()
    }
}

/// The best of each zone first.
pub(crate) struct Spread;

impl Strategy for Spread {
    fn order<'a>(&self, _: &Context<'a>, _: &TargetSet) -> Order<'a> {
        Order::default().take_turns_by(ZONE_LABEL)
    }
}

/// The fullest first.
pub(crate) struct Binpack;

impl Strategy for Binpack {
    fn order<'a>(&self, _: &Context<'a>, _: &TargetSet) -> Order<'a> {
        Order::default().invert(RESOURCE).invert(LOAD)
    }
}

/// The one with the most left of its tightest resource first.
pub(crate) struct LeastLoaded;

impl Strategy for LeastLoaded {
    fn order<'a>(&self, context: &Context<'a>, candidates: &TargetSet) -> Order<'a> {
        Order::default().highest_first(Load.score(context, candidates))
    }
}
