//! Scorers, filters and strategies of an embedder's own.

use berth_decision::core::{Context, Filter, Order, Scorer, Scores, Sieve, Strategy, TargetSet};
use berth_decision::{Builder, Outcome, Planner};

use crate::world::{at, brief, objects};

/// Reads a number from a label. `NaN` and `500` are among the values below.
struct ByLabel;

impl Scorer for ByLabel {
    fn score<'a>(&self, context: &Context<'a>, candidates: &TargetSet) -> Scores<'a> {
        Scores::each(candidates, |slot| context.fleet.label(slot, "n").unwrap().parse().unwrap())
    }
}

impl Strategy for ByLabel {
    fn order<'a>(&self, context: &Context<'a>, candidates: &TargetSet) -> Order<'a> {
        Order::default().highest_first(self.score(context, candidates))
    }
}

struct NoNewcomers;

impl Filter for NoNewcomers {
    fn filter(&self, _: &Context<'_>, sieve: &mut Sieve) {
        sieve.reject_newcomers(&sieve.candidates().clone());
    }
}

fn planned(builder: Builder, more: &str) -> Outcome {
    let fleet = "SyncTarget a, labels: {'n': NaN}\n SyncTarget b, labels: {'n': '20'}\n SyncTarget c, labels: {'n': '500'}";
    let mut planner = builder.build();
    planner.load(&objects(&format!("{fleet}\n{more}"))).unwrap();
    planner.plan(at(0)).placements.remove(0)
}

#[test]
fn a_scorer_counts_by_its_weight_within_range() {
    let builder = || Planner::builder().scorer("Label", 120, ByLabel);
    let outcome = planned(builder(), "WorkloadPlacement web");
    let scores = outcome.clusters[0].scores.as_ref().unwrap();
    assert_eq!(brief(&outcome), "Scheduled c=1");
    assert_eq!((scores.total(), scores.parts().last()), (60.0, Some(("Label", 100.0))));
    let off = planned(builder(), "WorkloadPlacement web | spec: {scoreWeights: {Label: 0}}");
    assert_eq!(brief(&off), "Scheduled a=1");
}

#[test]
fn a_strategy_is_used_only_by_name() {
    let builder = || Planner::builder().strategy("Label", ByLabel);
    assert_eq!(brief(&planned(builder(), "WorkloadPlacement web")), "Scheduled a=1");
    assert_eq!(
        brief(&planned(builder(), "WorkloadPlacement web | spec: {strategy: Label}")),
        "Scheduled c=1"
    );
}

#[test]
fn a_filter_gives_its_name_as_the_reason_and_can_hold_incumbents() {
    let builder = || Planner::builder().filter("Frozen", NoNewcomers);
    let rejected = planned(builder(), "WorkloadPlacement web").rejected;
    assert_eq!((rejected[0].reason.as_str(), rejected[0].count), ("Frozen", 3));
    let running = "WorkloadPlacement web\n PlacementDecision web | spec: {clusters: [{clusterName: b, replicas: 1}]}";
    assert_eq!(brief(&planned(builder(), running)), "Scheduled b=1");
}
