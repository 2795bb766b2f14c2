//! The ranker against sorting, on fleets of many blocks that change between decisions.

use std::sync::Arc;

use berth_placement_api::{
    Demand, PlacementKey, TargetKey, Timestamp, WorkloadPlacement, WorkspacePath,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{from_value, json};

use super::{Ranker, Ranking, Scoring};
use crate::{Context, Fleet, Request, Scheduler, Share, Slot, Surroundings};

const TARGETS: usize = 700;

/// With few levels of load there are many ties. The first region is by far the emptiest.
fn fleet(levels: usize) -> Fleet {
    let mut fleet = Fleet::default();
    for i in 0..TARGETS {
        let used = i * 37 % levels + if i % 5 == 0 { 0 } else { 500 };
        let soft = json!({"key": "old", "effect": "PreferNoSchedule"});
        let target = json!({
            "metadata": {"labels": {"region": format!("r{}", i % 5), "rack": format!("k{}", i % 3)}},
            "spec": {"taints": Vec::from_iter((i % 7 == 0).then_some(soft))},
            "status": {
                "availableResources": {"cpu": 1000, "memory": 1000},
                "allocatedResources": {"cpu": used, "memory": used + i % 2},
            },
        });
        let key = TargetKey::new(&WorkspacePath::root(), &format!("c{}", i * 13 % TARGETS));
        let slot = fleet.slot_for(&key);
        fleet.set(slot, Some(Arc::new(from_value(target).unwrap())));
    }
    fleet
}

fn placement(strategy: &str, prefers: bool) -> WorkloadPlacement {
    let preference = json!({"weight": 1, "selector": {"matchLabels": {"rack": "k1"}}});
    let preferences = Vec::from_iter(prefers.then_some(preference));
    from_value(json!({"spec": {"strategy": strategy, "preferences": preferences}})).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn candidates_come_as_if_all_were_sorted(
        levels in prop::sample::select(vec![1, 8, 100, 499]),
        strategy in prop::sample::select(vec!["BestFit", "Binpack", "LeastLoaded"]),
        (prefers, tiered) in any::<(bool, bool)>(),
        turns in prop::collection::vec((1..14_usize, prop_oneof![9 => 1..10_usize, 1 => 1..TARGETS], 0..8_usize, 0..TARGETS), 24),
    ) {
        let (mut fleet, placement) = (fleet(levels), placement(strategy, prefers));
        let (key, mut demand) = (PlacementKey::new(&WorkspacePath::root(), "a", "b"), Demand::default());
        demand.replica.requests = [("cpu", 2000), ("pods", 1)].into_iter().collect();
        let tiers = Vec::from_iter(tiered.then(|| fleet.all().iter().step_by(90).collect()));

        let mut held: Vec<Share> = Vec::new();
        for (expected, asked, closing, chance) in turns {
            // Now and then a candidate is missing, room is freed, or a name shifts the others.
            let is_visible = |slot: &Slot| !slot.index().is_multiple_of(11) && slot.index() != chance.max(300);
            let surroundings = Surroundings::seeing(fleet.all().iter().filter(is_visible).collect());
            held.drain(..held.len().min(chance % 4)).for_each(|share| fleet.release(&share));
            if chance.is_multiple_of(20) {
                fleet.slot_for(&TargetKey::new(&WorkspacePath::root(), &format!("c{chance}x")));
            }
            let request = Request::new(&key, &placement, &demand, &surroundings, Timestamp::UNIX_EPOCH);
            let (context, candidates) = (Context { fleet: &fleet, request }, &surroundings.visible);
            let scoring = Scoring::new(&Scheduler::default(), &context, candidates);
            let (ranking, regions) = (Ranking::new(&context, &scoring, &tiers), fleet.topology("region"));
            let mut ranker = Ranker::new(&ranking, candidates, expected);
            let mut sorted = ranking.sorted(candidates);
            sorted.reverse();

            let mut taken: Vec<Slot> = Vec::new();
            for index in 0..asked {
                let next = ranker.next();
                prop_assert_eq!(next, sorted.pop());
                let Some(slot) = next.map(|ranked| ranked.slot()) else { break };
                taken.push(slot);
                if index == closing {
                    ranker.leave_out(regions.members(regions.of(slot)).unwrap());
                    sorted.retain(|ranked| regions.of(ranked.slot()) != regions.of(slot));
                }
            }
            drop(ranker);
            for slot in taken {
                let share = Share::new(slot, 1, demand.replica.requests.clone());
                fleet.reserve(&share);
                held.push(share);
            }
        }
    }
}
