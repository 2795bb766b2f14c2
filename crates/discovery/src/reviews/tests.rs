use Access::{Allowed, Denied, Unknown};

use super::*;

const INTERVAL: Duration = Duration::from_secs(30);

struct Bench {
    reviews: Reviews,
    now: Instant,
    holding: BTreeSet<Key>,
    wanting: BTreeSet<WorkspacePath>,
}

fn path(name: &str) -> WorkspacePath {
    name.parse().unwrap()
}

impl Bench {
    /// The tenant `shop` has a new placement, and `fleet` has targets.
    fn new() -> Self {
        let (mut reviews, now) = (Reviews::new(INTERVAL), Instant::now());
        reviews.provider_appeared(&path("fleet"), now);
        reviews.placement_changed(&path("shop"), now);
        Self { reviews, now, holding: BTreeSet::new(), wanting: BTreeSet::new() }
    }

    fn holding() -> Self {
        let mut bench = Self::new();
        bench.holding.insert((path("shop"), path("fleet")));
        assert_eq!(bench.run(1, Some(true)), (1, vec![Allowed]));
        bench
    }

    /// Gives one answer to all that is asked for so many seconds. Returns how much was asked, and the news.
    fn run(&mut self, seconds: u32, allowed: Option<bool>) -> (usize, Vec<Access>) {
        let (mut asked, mut news) = (0, Vec::new());
        for _ in 0..seconds {
            self.reviews.follow(self.holding.clone(), &self.wanting, self.now);
            while let Some(review) = self.reviews.next(self.now) {
                asked += 1;
                self.reviews.answer(&review, allowed, self.now);
            }
            news.extend(self.reviews.news(self.now).into_iter().map(|event| match event {
                Event::Access { access, .. } => access,
                other => panic!("{other:?}"),
            }));
            self.now += Duration::from_secs(1);
        }
        (asked, news)
    }
}

#[test]
fn at_rest_only_pairs_that_hold_shares_are_asked_about() {
    let mut bench = Bench::holding();
    (0..50).for_each(|n| bench.reviews.provider_appeared(&path(&format!("other-{n}")), bench.now));
    assert_eq!(bench.run(1, Some(false)), (50, vec![]));
    assert_eq!(bench.run(300, Some(true)), (10, vec![]));
}

#[test]
fn two_noes_in_a_row_withdraw_and_the_second_is_asked_for_soon() {
    let mut bench = Bench::holding();
    assert_eq!(bench.run(30, Some(false)), (1, vec![Unknown]));
    assert_eq!(bench.run(1, Some(false)), (1, vec![Denied]));
}

#[test]
fn noes_between_failures_withdraw_nothing() {
    let mut bench = Bench::holding();
    assert_eq!(bench.run(30, Some(false)).1, [Unknown]);
    for _ in 0..10 {
        assert_eq!(bench.run(5, None), (1, vec![]));
        assert_eq!(bench.run(1, Some(false)), (1, vec![]));
    }
    assert_eq!(bench.run(1, Some(true)).1, [Allowed]);
}

#[test]
fn a_yes_that_is_not_renewed_runs_out_and_the_next_placement_waits_for_another() {
    let mut bench = Bench::new();
    assert!(bench.reviews.is_awaited(&path("shop")));
    assert_eq!(bench.run(1, Some(true)), (1, vec![Allowed]));
    bench.reviews.placement_changed(&path("shop"), bench.now);
    assert!(!bench.reviews.is_awaited(&path("shop")));
    assert_eq!(bench.run(100, Some(true)), (0, vec![Unknown]));
    bench.reviews.placement_changed(&path("shop"), bench.now);
    assert!(bench.reviews.is_awaited(&path("shop")));
}

#[test]
fn a_tenant_that_wants_more_backs_off_and_gets_a_grant_within_the_interval() {
    let mut bench = Bench::new();
    bench.wanting.insert(path("shop"));
    assert_eq!(bench.run(31, Some(false)), (5, vec![Denied]));
    assert_eq!(bench.run(300, Some(false)), (10, vec![]));
    assert_eq!(bench.run(30, Some(true)).1, [Allowed]);
    assert_eq!(bench.run(300, Some(true)), (10, vec![]));
}

#[test]
fn a_workspace_made_again_inherits_not_even_an_answer_that_was_under_way() {
    let mut bench = Bench::new();
    let old = bench.reviews.next(bench.now).unwrap();
    bench.reviews.forget(&[path("shop")].into_iter().collect());
    assert!(!bench.reviews.is_awaited(&path("shop")));
    bench.reviews.placement_changed(&path("shop"), bench.now);
    bench.reviews.answer(&old, Some(true), bench.now);
    assert_eq!(bench.run(1, Some(false)), (1, vec![]));
}

#[test]
fn reviews_are_bounded_and_those_that_hold_shares_go_first() {
    let mut bench = Bench::new();
    (0..100).for_each(|n| bench.reviews.placement_changed(&path(&format!("guest-{n}")), bench.now));
    bench.reviews.placement_changed(&path("fleet"), bench.now);
    bench.reviews.follow([(path("shop"), path("fleet"))].into(), &BTreeSet::new(), bench.now);
    let asked: Vec<_> = std::iter::from_fn(|| bench.reviews.next(bench.now)).collect();
    assert_eq!((asked.len(), asked[0].tenant.as_str()), (MOST_AT_ONCE, "shop"));
    assert!(asked.iter().all(|review| review.tenant != review.provider));
}

#[test]
fn a_new_leader_needs_two_noes_of_its_own() {
    let mut bench = Bench::holding();
    assert_eq!(bench.run(35, Some(false)).1, [Unknown, Denied]);
    bench.reviews.forget_noes(bench.now);
    assert_eq!(bench.run(1, Some(false)), (1, vec![Unknown]));
    assert_eq!(bench.run(1, Some(false)), (1, vec![Denied]));
}

#[test]
fn at_rest_a_thousand_tenants_cost_no_more_than_fifteen_and_none_loses_its_yes() {
    let mut bench = Bench::holding();
    for tenant in (0..1000).map(|n| path(&format!("tenant-{n}"))) {
        bench.reviews.placement_changed(&tenant, bench.now);
        bench.holding.insert((tenant.clone(), path("fleet")));
        bench.wanting.insert(tenant);
    }
    assert_eq!(bench.run(120, Some(true)).1, [Allowed; 1000]);
    assert_eq!(bench.run(600, Some(true)), (300, vec![]));

    // Each has its turn in the end, and the second no does not wait for another.
    let denied = bench.run(2010, Some(false)).1.into_iter().filter(|it| *it == Denied);
    assert_eq!(denied.count(), 1001);
}

#[test]
fn a_grant_that_is_said_to_have_changed_is_reviewed_at_once_and_no_other() {
    let mut bench = Bench::holding();
    bench.reviews.grants_changed(&path("fleet"), |it| it.as_str() == "lab", bench.now);
    bench.reviews.grants_changed(&path("edge"), |_| true, bench.now);
    assert_eq!(bench.run(2, Some(false)), (0, vec![]));
    bench.reviews.grants_changed(&path("fleet"), |it| it.as_str() == "shop", bench.now);
    assert_eq!(bench.run(2, Some(false)), (2, vec![Unknown, Denied]));
}

#[test]
fn an_answer_from_before_a_change_is_not_the_last_word() {
    let mut bench = Bench::new();
    let old = bench.reviews.next(bench.now).unwrap();
    bench.reviews.grants_changed(&path("fleet"), |_| true, bench.now);
    bench.reviews.answer(&old, Some(false), bench.now);
    assert_eq!(bench.run(2, Some(true)), (1, vec![Allowed]));
}
