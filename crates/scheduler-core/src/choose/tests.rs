//! Every method against trying all subsets.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const WIDTH: u32 = 4;

fn is_valid(items: &[Item], bounds: &Bounds, set: &[usize]) -> bool {
    let spread = bounds.spread.iter().enumerate().all(|(entry, spread)| {
        let count = |domain| set.iter().filter(|&&i| items[i].domains[entry] == domain).count();
        (0..WIDTH).all(|domain| count(domain) <= spread.max_per_domain)
            && (0..WIDTH).filter(|&domain| count(domain) > 0).count() >= spread.min_domains
    });
    let cost = |entry: usize| set.iter().map(|&i| items[i].costs[entry]).sum::<i64>();
    (bounds.min..=bounds.max).contains(&set.len())
        && set.iter().map(|&i| u64::from(items[i].room)).sum::<u64>() >= bounds.room
        && bounds.budget.iter().enumerate().all(|(entry, &most)| cost(entry) <= most)
        && spread
}

fn brute_force(items: &[Item], bounds: &Bounds, wish: &Wish) -> Option<Vec<usize>> {
    let subset = |bits: u32| (0..items.len()).filter(|i| bits >> i & 1 == 1).collect::<Vec<_>>();
    let mut sets: Vec<_> = (0..1 << items.len()).map(subset).collect();
    sets.retain(|set| is_valid(items, bounds, set));
    for index in 0..wish.stayers {
        let holds = |set: &Vec<usize>| set.contains(&index);
        if wish.all_stay || sets.iter().any(holds) {
            sets.retain(holds);
        }
    }
    let size = |set: &Vec<usize>| if wish.smallest { set.len() } else { items.len() - set.len() };
    sets.into_iter().min_by_key(|set| (size(set), set.clone()))
}

prop_compose! {
    fn problem(entries: usize, budgets: usize)(
        items in prop::collection::vec((1..9_u32, [0..WIDTH, 0..WIDTH], 0..4_i64), 1..10),
        spread in prop::collection::vec((1..4_usize, 1..5_usize), 0..=entries),
        budget in prop::collection::vec(0..12_i64, 0..=budgets),
        (min, max, room) in (1..4_usize, 1..9_usize, prop_oneof![Just(0), 1..30_u64]),
        (stayers, all_stay, smallest) in (0..8_usize, prop::bool::weighted(0.2), any::<bool>()),
    ) -> (Vec<Item>, Bounds, Wish) {
        let items: Vec<Item> = items.into_iter().map(|(room, domains, cost)| Item {
            room,
            domains: domains[..spread.len()].into(),
            costs: smallvec::smallvec![cost; budget.len()],
        }).collect();
        let min = spread.iter().map(|&(domains, _)| domains).fold(min, usize::max);
        let spread = spread.into_iter().map(|(min_domains, max_per_domain)| {
            Spread { min_domains, max_per_domain, width: WIDTH as usize }
        });
        let bounds = Bounds { min, max, room, spread: spread.collect(), budget: budget.into() };
        let wish = Wish { stayers: stayers.min(items.len()), all_stay, smallest };
        (items, bounds, wish)
    }
}

impl<'a, I: Iterator<Item = (usize, &'a Item)>> greedy::Stream for I {
    type Candidate = usize;

    fn next(&mut self, item: &mut Item) -> Option<usize> {
        let (index, next) = Iterator::next(self)?;
        item.clone_from(next);
        Some(index)
    }

    fn close(&mut self, _: usize, _: u32) {}
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn the_matroid_is_exact((items, bounds, wish) in problem(1, 0)) {
        prop_assert_eq!(matroid::choose(&items, &bounds, &wish), brute_force(&items, &bounds, &wish));
    }

    #[test]
    fn the_search_is_exact((items, bounds, wish) in problem(2, 1)) {
        let expected = Found { set: brute_force(&items, &bounds, &wish), cut_short: false };
        prop_assert_eq!(search::choose(&items, &bounds, &wish), expected);
    }

    #[test]
    fn what_greed_finds_is_the_answer((items, bounds, wish) in problem(2, 1)) {
        let wish = Wish { smallest: false, ..wish };
        let (size, required) = (bounds.max.min(items.len()), if wish.all_stay { wish.stayers } else { 0 });
        if let Some(taken) = greedy::take(&mut items.iter().enumerate(), &bounds, size, required) {
            let set = taken.into_iter().map(|(index, _)| index).collect();
            prop_assert_eq!(Some(set), brute_force(&items, &bounds, &wish));
        }
    }
}

/// One target to each row and each column, where rows 0 to `rows` reach only `rows - 1` columns.
fn pigeonholes(rows: u32, min: usize) -> Found {
    let item = |row, column| Item { room: 1, domains: [row, column][..].into(), ..Item::default() };
    let mut items: Vec<Item> = (0..rows).flat_map(|r| (1..rows).map(move |c| item(r, c))).collect();
    items.extend([item(rows, 0), item(rows, rows)]);
    let entry = Spread { min_domains: 1, max_per_domain: 1, width: rows as usize + 1 };
    let bounds = Bounds { min, max: 1000, spread: [entry; 2].into(), ..Bounds::default() };
    choose(&items, &bounds, &Wish::default())
}

#[test]
fn a_search_that_runs_out_says_so_and_keeps_its_best() {
    assert_eq!(pigeonholes(4, 5), Found { set: None, cut_short: false });
    assert_eq!(pigeonholes(14, 15), Found { set: None, cut_short: true });
    let best = pigeonholes(14, 1);
    assert_eq!((best.set.map(|set| set.len()), best.cut_short), (Some(14), true));
}
