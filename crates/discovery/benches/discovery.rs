//! Criterion benchmarks of the tree of workspaces and of the cache of access reviews.

#![allow(missing_docs, clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::hint::black_box;
use std::time::{Duration, Instant};

use berth_decision::api::{LabelSelector, Labels, WorkspacePath};
use berth_discovery::{Reviews, Tree};
use criterion::{BatchSize, Criterion, criterion_group, criterion_main};

/// The controller's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const WORKSPACES: usize = 10_000;
const CHILDREN: usize = 10;
const TEAMS: usize = 100;
const PROVIDERS: usize = 20;
const INTERVAL: Duration = Duration::from_secs(30);

fn team(number: usize) -> Labels {
    Labels::from([("team".to_owned(), format!("t{}", number % TEAMS))])
}

/// Workspaces that are all known, and of which none is reached yet.
fn unplanted(workspaces: usize) -> Tree {
    let mut tree = Tree::default();
    for number in 1..workspaces {
        let parent = format!("c{}", (number - 1) / CHILDREN);
        tree.link(&parent, &format!("w{number}"), &format!("c{number}"), team(number));
    }
    tree
}

fn tree(criterion: &mut Criterion) {
    let root = WorkspacePath::root();
    let selector = LabelSelector { match_labels: Some(team(7)), ..Default::default() };
    // The smallest fits in a core's own cache, and the others do not.
    for workspaces in [WORKSPACES / 10, WORKSPACES, WORKSPACES * 10] {
        let mut tree = unplanted(workspaces);
        criterion.bench_function(&format!("discovery/walk/{workspaces}"), |bencher| {
            bencher.iter_batched_ref(
                || tree.clone(),
                |tree| tree.plant(&root, "c0"),
                BatchSize::LargeInput,
            );
        });
        assert_eq!(tree.plant(&root, "c0").len(), workspaces);
        assert_eq!(tree.select(&selector).len(), workspaces / TEAMS);
        criterion.bench_function(&format!("discovery/select/{workspaces}"), |bencher| {
            bencher.iter(|| tree.select(black_box(&selector)));
        });
    }
    let mut tree = unplanted(WORKSPACES);
    assert_eq!(tree.plant(&root, "c0").len(), WORKSPACES);
    criterion.bench_function("discovery/add-and-delete-one", |bencher| {
        bencher.iter(|| (tree.link("c999", "new", "new", team(0)), tree.unlink("c999", "new")));
    });
}

/// One interval at rest, in which every tenant may use every provider and holds shares on one.
fn reviews(criterion: &mut Criterion) {
    let path = |word, number| WorkspacePath::root().child(&format!("{word}-{number}")).unwrap();
    let (mut reviews, mut now) = (Reviews::new(INTERVAL), Instant::now());
    (0..PROVIDERS).for_each(|number| reviews.provider_appeared(&path("provider", number), now));
    let pair = |number| (path("tenant", number), path("provider", number % PROVIDERS));
    let holding: BTreeSet<_> = (0..WORKSPACES).map(pair).collect();
    holding.iter().for_each(|(tenant, _)| reviews.placement_changed(tenant, now));
    let mut interval = || {
        let mut asked = 0;
        for _ in 0..INTERVAL.as_secs() {
            reviews.follow(holding.clone(), &BTreeSet::new(), now);
            while let Some(review) = reviews.next(now) {
                reviews.answer(&review, Some(true), now);
                asked += 1;
            }
            black_box(reviews.news(now));
            now += Duration::from_secs(1);
        }
        asked
    };
    let asked = [(); 4].map(|()| interval());
    assert_eq!(asked, [WORKSPACES * PROVIDERS, WORKSPACES, WORKSPACES, WORKSPACES]);
    criterion.bench_function("discovery/reviews-at-rest", |bencher| bencher.iter(&mut interval));
}

criterion_group!(benches, tree, reviews);
criterion_main!(benches);
