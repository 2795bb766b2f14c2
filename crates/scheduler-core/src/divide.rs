//! Sharing replicas out over the chosen targets, at a cost that does not grow with the replicas.

use std::cmp::Ordering;

use berth_placement_api::DivisionMode;

/// The bits after the point of a multiplier. With weights below 2²⁰, a step of 1 adds at most one replica.
const POINT: u32 = 20;
/// A multiplier at which a weight of 1 gets more replicas than any room holds.
const AMPLE: u64 = 1 << (POINT + 22);

/// One chosen target.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Part {
    /// From 1 to 1,000,000.
    pub(crate) weight: u32,
    /// At least 1.
    pub(crate) room: u32,
    /// The replicas that it has now.
    pub(crate) has: u32,
    /// The result.
    pub(crate) gets: u32,
}

/// Shares out `replicas`, which are at least one for each part and fit their rooms. Parts are in rank order.
pub(crate) fn divide(mode: DivisionMode, replicas: u32, parts: &mut [Part]) {
    let sticks = matches!(mode, DivisionMode::Capacity | DivisionMode::Pack);
    for part in parts.iter_mut() {
        part.gets = if sticks { part.has.min(part.room).max(1) } else { 1 };
    }
    // Taking away the weakest claims leaves what granting the strongest anew would.
    if total(parts, |part| part.gets) > replicas.into() {
        for part in parts.iter_mut() {
            (part.room, part.gets) = (part.gets, 1);
        }
    }
    if mode == DivisionMode::Pack {
        fill_in_order(replicas.into(), parts);
    } else {
        sainte_lague(replicas.into(), parts);
    }
}

fn total(parts: &[Part], each: impl Fn(&Part) -> u32) -> u64 {
    parts.iter().map(|part| u64::from(each(part))).sum()
}

fn fill_in_order(replicas: u64, parts: &mut [Part]) {
    let mut missing = replicas.saturating_sub(total(parts, |part| part.gets));
    for part in parts {
        let more = missing.min((part.room - part.gets).into());
        part.gets += more as u32;
        missing -= more;
    }
}

/// Grants at once every claim above a threshold found by bisection, and the last few by sorting.
fn sainte_lague(replicas: u64, parts: &mut [Part]) {
    let granted = |parts: &[Part], multiplier| total(parts, |part| part.at(multiplier));
    let estimate = (replicas << (POINT + 1)) / total(parts, |part| part.weight).max(1);
    // The estimate is seldom off by more than a replica or two, so the steps start at one.
    let (mut low, mut high, mut step) = (estimate, estimate, estimate / replicas.max(1) + 1);
    let mut most = granted(parts, estimate);
    let mut least = most;
    while most < replicas && high < AMPLE {
        (low, least, high, step) = (high, most, (high + step).min(AMPLE), step * 2);
        most = granted(parts, high);
    }
    while least > replicas && low > 0 {
        (high, most, low, step) = (low, least, low.saturating_sub(step), step * 2);
        least = granted(parts, low);
    }
    while most > replicas && most - least > 2 * parts.len() as u64 && high - low > 1 {
        let middle = low.midpoint(high);
        match granted(parts, middle) {
            count if count < replicas => (low, least) = (middle, count),
            count => (high, most) = (middle, count),
        }
    }

    // All claims up to `high` are granted, and the weakest of those above `low` taken back.
    let mut claims = smallvec::SmallVec::<[Claim; 16]>::new();
    for (rank, part) in parts.iter_mut().enumerate() {
        if most > replicas {
            let Part { weight, has, .. } = *part;
            claims.extend((part.at(low)..part.at(high)).map(|held| Claim {
                weight,
                has,
                held,
                rank,
            }));
        }
        part.gets = part.at(high);
    }
    claims.sort_unstable_by(Claim::weakest_first);
    for claim in claims.iter().take(most.saturating_sub(replicas) as usize) {
        parts[claim.rank].gets -= 1;
    }
}

impl Part {
    /// Its replicas once every claim with `2n + 1 ≤ weight × multiplier` is granted.
    #[inline]
    fn at(&self, multiplier: u64) -> u32 {
        let claims = ((u64::from(self.weight) * multiplier) >> POINT).div_ceil(2);
        (claims.min(self.room.into()) as u32).max(self.gets)
    }
}

/// The claim to one more replica of a target that holds `held`.
struct Claim {
    weight: u32,
    has: u32,
    held: u32,
    rank: usize,
}

impl Claim {
    fn weakest_first(&self, other: &Self) -> Ordering {
        let strength = |a: &Self, b: &Self| u64::from(a.weight) * (2 * u64::from(b.held) + 1);
        let runs_already = |claim: &Self| claim.has > claim.held;
        strength(self, other)
            .cmp(&strength(other, self))
            .then(runs_already(self).cmp(&runs_already(other)))
            .then(other.rank.cmp(&self.rank))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The method as it is defined: one replica at a time.
    fn one_by_one(mode: DivisionMode, replicas: u32, parts: &[Part]) -> Vec<u32> {
        let sticks = matches!(mode, DivisionMode::Capacity | DivisionMode::Pack);
        let start = |p: &Part| if sticks { p.has.clamp(1, p.room) } else { 1 };
        let mut gets: Vec<u32> = parts.iter().map(start).collect();
        let quotient = |index: usize, divisor: u32| match mode {
            DivisionMode::Pack => 0.0,
            _ => f64::from(parts[index].weight) / f64::from(divisor),
        };
        while gets.iter().sum::<u32>() < replicas {
            let runs = |i: usize| mode != DivisionMode::Pack && parts[i].has > gets[i];
            let key = |i: usize| (quotient(i, 2 * gets[i] + 1), runs(i), std::cmp::Reverse(i));
            let open = (0..parts.len()).filter(|&i| gets[i] < parts[i].room);
            let next = open.max_by(|&a, &b| key(a).partial_cmp(&key(b)).unwrap()).unwrap();
            gets[next] += 1;
        }
        while gets.iter().sum::<u32>() > replicas {
            let key = |i: usize| (quotient(i, 2 * gets[i] - 1), std::cmp::Reverse(i));
            let open = (0..parts.len()).filter(|&i| gets[i] > 1);
            let next = open.min_by(|&a, &b| key(a).partial_cmp(&key(b)).unwrap()).unwrap();
            gets[next] -= 1;
        }
        gets
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn it_equals_granting_one_by_one(
            parts in prop::collection::vec((prop_oneof![1..6_u32, 1..=1_000_000_u32], 1..60_u32, 0..50_u32), 1..8),
            mode in prop::sample::select(vec![DivisionMode::Weighted, DivisionMode::Capacity, DivisionMode::Pack]),
            wanted in 0..300_u32,
        ) {
            let mut parts: Vec<Part> =
                parts.into_iter().map(|(weight, room, has)| Part { weight, room, has, gets: 0 }).collect();
            let replicas = wanted.clamp(parts.len() as u32, parts.iter().map(|part| part.room).sum());
            let expected = one_by_one(mode, replicas, &parts);
            divide(mode, replicas, &mut parts);
            prop_assert_eq!(parts.iter().map(|part| part.gets).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn the_largest_figures_do_not_overflow() {
        let part = |weight, room| Part { weight, room, has: 0, gets: 0 };
        let mut parts = [part(1_000_000, 10), part(1, 1_000_000)];
        divide(DivisionMode::Weighted, 1_000_000, &mut parts);
        assert_eq!(parts.map(|part| part.gets), [10, 999_990]);
    }
}
