//! Sums of resources, against what a target has.

use berth_placement_api::Resources;
use berth_scheduler_core::{Fleet, Slot};

/// The resources of which a target has too little for `needed`, beside what `others` take.
pub fn lacking<'a>(
    fleet: &'a Fleet,
    slot: Slot,
    others: &'a Resources,
    needed: &'a Resources,
) -> impl Iterator<Item = &'a str> {
    needed.iter().filter_map(move |(name, amount)| {
        let usage = fleet.usage(slot, name);
        let most = usage.free?.saturating_add(usage.reserved);
        (others.get(name).saturating_add(amount) > most).then_some(name)
    })
}

/// Each amount times a fraction, rounded up.
pub(crate) fn scaled(resources: &Resources, times: u32, over: u32) -> Resources {
    let scale = |amount: i64| {
        let product = u128::from(amount.unsigned_abs()) * u128::from(times);
        product.div_ceil(over.max(1).into()).try_into().unwrap_or(i64::MAX)
    };
    resources.iter().map(|(name, amount)| (name, scale(amount))).collect()
}
