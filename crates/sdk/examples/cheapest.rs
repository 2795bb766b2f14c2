//! berth's controller, with a scorer of its own that prefers the cheapest clusters.
//!
//! It reads `KUBECONFIG`, and runs until it is interrupted.

use berth_sdk::Planner;
use berth_sdk::controller::{self, CancellationToken, Hub, Options};
use berth_sdk::plugin::{Context, Scorer, Scores, TargetSet};

/// Cents for a core and an hour.
const PRICE: &str = "example.com/price";

struct Cheapness;

impl Scorer for Cheapness {
    fn score<'a>(&self, context: &Context<'a>, candidates: &TargetSet) -> Scores<'a> {
        Scores::each(candidates, |slot| {
            let cents = context.fleet.label(slot, PRICE).and_then(|text| text.parse::<u16>().ok());
            cents.map_or(0.0, |cents| 100.0 / f32::from(cents.max(1)))
        })
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut options = Options::default();
    options.planner = Planner::builder().scorer("Cheapness", 1000, Cheapness);

    let stop = CancellationToken::new();
    let on_interrupt = stop.clone().drop_guard();
    tokio::spawn(async move {
        let _ = tokio::signal::ctrl_c().await;
        drop(on_interrupt);
    });
    let hub = Hub::connect(None, None).await?;
    Ok(controller::run(hub, options, stop).await?)
}
