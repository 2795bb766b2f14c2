//! An operator that embeds the Planner, and prefers the clusters with the cleanest power.
//!
//! A real one would take these objects from watches, and store each change on its hub.

use berth_sdk::api::{
    PlacementKey, SyncTarget, TargetKey, Timestamp, WorkloadPlacement, WorkspacePath,
};
use berth_sdk::plugin::{Context, Scorer, Scores, TargetSet};
use berth_sdk::{Budget, Planner, Write};
use serde_json::{from_value, json};

/// Grams of CO₂ for a kilowatt-hour.
const INTENSITY: &str = "example.com/carbon-intensity";
const COAL: f32 = 800.0;

struct Carbon;

impl Scorer for Carbon {
    fn score<'a>(&self, context: &Context<'a>, candidates: &TargetSet) -> Scores<'a> {
        Scores::each(candidates, |slot| {
            let grams = context.fleet.label(slot, INTENSITY).and_then(|text| text.parse().ok());
            100.0 * (1.0 - grams.unwrap_or(COAL) / COAL)
        })
    }
}

fn cluster(name: &str, grams: u32) -> serde_json::Result<SyncTarget> {
    from_value(json!({
        "metadata": {"name": name, "labels": {INTENSITY: grams.to_string()}},
        "status": {"availableResources": {"cpu": "16", "memory": "64Gi"}},
    }))
}

fn training(replicas: u32) -> serde_json::Result<WorkloadPlacement> {
    from_value(json!({
        "metadata": {"name": "train", "namespace": "ml"},
        "spec": {"replicas": replicas, "resourceRequirements": {"requests": {"cpu": "2"}}},
    }))
}

fn reconcile(planner: &mut Planner, now: Timestamp) {
    loop {
        // A budget keeps each step short, so that events are not kept waiting.
        let step = planner.step(now, Budget::steps(1000));
        // Settling a change may release one that waited for it.
        let is_done = !step.more && step.changes.is_empty();
        for change in step.changes {
            for share in change.decision.iter().flat_map(|decision| &decision.spec.clusters) {
                println!(
                    "store {}: {} on {}",
                    change.placement, share.replicas, share.cluster_name
                );
            }
            // After `Write::Refused`, back off: the next step hands out the same change at once.
            planner.settle(change.ticket, Write::Stored);
        }
        if is_done {
            return;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (root, now) = (WorkspacePath::root(), Timestamp::UNIX_EPOCH);
    let mut planner = Planner::builder().scorer("Carbon", 200, Carbon).build();
    for (name, grams) in [("frankfurt", 380), ("stockholm", 20), ("warsaw", 660)] {
        planner.upsert(&root, cluster(name, grams)?)?;
    }
    planner.upsert(&root, training(4)?)?;
    reconcile(&mut planner, now);

    let stockholm = TargetKey::new(&root, "stockholm");
    for outcome in planner.what_if(now, |trial| trial.fail(&stockholm)) {
        let targets: Vec<String> =
            outcome.clusters.iter().map(|it| it.target.to_string()).collect();
        println!("without stockholm, {} would go to {}", outcome.placement, targets.join(", "));
    }

    planner.upsert(&root, training(20)?)?;
    reconcile(&mut planner, now);
    if let Some(why) = planner.explain(now, &PlacementKey::new(&root, "ml", "train")) {
        println!("{}: {}", why.outcome.phase, why.outcome.message.unwrap_or_default());
        why.fixes.iter().for_each(|fix| println!("  fix: {}", fix.description));
    }
    Ok(())
}
