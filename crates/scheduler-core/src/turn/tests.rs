//! The shortcuts for a full fleet against looking at every target, on fleets of many blocks.

use std::sync::Arc;

use berth_placement_api::{
    Demand, PlacementKey, TargetKey, Timestamp, WorkloadPlacement, WorkspacePath,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{from_value, json};

use crate::{Fleet, Rejection, Request, Scheduler, Slot, Surroundings, TargetSet};

/// One target for each pair of free cpu and memory. Their names are not in the order of their slots.
fn fleet(free: &[(i64, i64)]) -> Fleet {
    let mut fleet = Fleet::default();
    for (i, (cpu, memory)) in free.iter().enumerate() {
        let region = (i % 7 > 0).then(|| json!({"region": format!("r{}", i % 5)}));
        let target = json!({
            "metadata": {"labels": region},
            "status": {
                "availableResources": {"cpu": 100, "memory": 100},
                "allocatedResources": {"cpu": 100 - cpu, "memory": 100 - memory},
            },
        });
        let key = TargetKey::new(&WorkspacePath::root(), &format!("c{}", i * 389 % 1009));
        let slot = fleet.slot_for(&key);
        fleet.set(slot, Some(Arc::new(from_value(target).unwrap())));
    }
    fleet
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn shortcuts_miss_no_target(
        free in prop::collection::vec((-3..100_i64, -3..100_i64), 1..500),
        (cpu, memory) in (1..120_i64, 1..120_i64),
        (count, enough, stride) in (0..9_usize, 1..200_u64, 1..4_usize),
    ) {
        let (fleet, scheduler) = (fleet(&free), Scheduler::default());
        let placement: WorkloadPlacement = from_value(json!({"spec": {"division": {"mode": "Capacity"}}})).unwrap();
        let (key, mut demand) = (PlacementKey::new(&WorkspacePath::root(), "a", "b"), Demand::default());
        demand.replicas = 60;
        demand.replica.requests = [("cpu", cpu * 1000), ("memory", memory)].into_iter().collect();
        let visible: TargetSet = fleet.all().iter().step_by(stride).collect();
        let surroundings = Surroundings::seeing(visible.clone());
        let request = Request::new(&key, &placement, &demand, &surroundings, Timestamp::UNIX_EPOCH);
        let turn = scheduler.turn(&fleet, request);

        let room = |slot: Slot| (free[slot.index()].0 / cpu).min(free[slot.index()].1 / memory).max(0);
        let mut rooms: Vec<u64> = visible.iter().map(|slot| room(slot).unsigned_abs()).collect();
        rooms.sort_unstable_by(|a, b| b.cmp(a));
        let field = turn.field(None);
        let found = field.roomiest(&field.candidates, count, enough);
        prop_assert_eq!(found.min(enough), rooms.iter().take(count).sum::<u64>().min(enough));

        // Cross-multiplied, so that it is exact.
        let covered = |slot: Slot| (free[slot.index()].0 * memory).min(free[slot.index()].1 * cpu);
        for group in turn.survey().rejected {
            prop_assert_eq!(&group.reason, &Rejection::InsufficientResources);
            let nearest = group.targets.iter().min_by_key(|&slot| (-covered(slot), fleet.key(slot)));
            prop_assert_eq!(turn.example(&group), nearest);
            prop_assert_eq!(fleet.first(&group.targets), group.targets.iter().min_by_key(|&slot| fleet.key(slot)));
        }

        let regions = fleet.topology("region");
        let mut counts = vec![0; regions.width()];
        visible.iter().for_each(|slot| counts[regions.of(slot) as usize] += 1);
        prop_assert_eq!(regions.census(&visible), counts);
    }
}
