//! kcp's controllers. Each round looks at the whole world, and takes one step for each object that needs one.

mod bindings;
mod contents;
mod exports;
pub(crate) mod provision;
mod step;
pub(crate) mod tenancy;
mod workspaces;

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};

use self::step::Step;
use crate::kinds::{BINDINGS, EXPORTS, SLICES, WORKSPACES};
use crate::state::State;
use crate::store::Stored;

/// How soon a step that failed is tried again, and the least time between rounds.
const RETRY: Duration = Duration::from_millis(500);
const PAUSE: Duration = Duration::from_millis(10);

pub(crate) async fn run(state: Arc<State>) {
    let mut changed = state.changed.subscribe();
    loop {
        changed.mark_unchanged();
        let steps = plan(&state);
        let outcomes = join_all(steps.into_iter().map(|step| step.take(&state))).await;
        if outcomes.is_empty() {
            let _ = changed.changed().await;
        } else {
            let caught_up = state.catch_up_everywhere().await;
            if let Some(error) = outcomes.into_iter().chain([caught_up]).find_map(Result::err) {
                tracing::debug!(%error, "a step of the kcp stand-in failed");
                tokio::time::sleep(RETRY).await;
            }
        }
        tokio::time::sleep(state.lag.max(PAUSE)).await;
    }
}

fn plan(state: &State) -> Vec<Step> {
    let world = state.world.lock();
    let mut steps = Vec::new();
    for cluster in world.clusters.values().filter(|cluster| cluster.server.is_some()) {
        steps.extend(
            cluster
                .all(WORKSPACES)
                .flat_map(|workspace| workspaces::steps(state, &world, cluster, workspace)),
        );
        // One at a time, since all keep their keys in one namespace, which the first makes.
        steps.extend(cluster.all(EXPORTS).find_map(|export| exports::step(state, cluster, export)));
        steps.extend(
            cluster
                .all(SLICES)
                .filter_map(|slice| exports::endpoints(state, &world, cluster, slice)),
        );
        // As on kcp, a binding reports its claims as applied only after the objects are labelled.
        let relabelling = contents::relabelling(&world, cluster);
        if relabelling.is_empty() {
            steps.extend(
                cluster.all(BINDINGS).flat_map(|binding| bindings::steps(&world, cluster, binding)),
            );
        }
        steps.extend(relabelling);
        steps.extend(contents::steps(cluster));
    }
    steps
}

/// A condition that is true, or false for a reason.
fn condition(of: &Stored, name: &str, problem: Option<&str>) -> Value {
    let since = &of.metadata()["creationTimestamp"];
    match problem {
        None => json!({"type": name, "status": "True", "lastTransitionTime": since}),
        Some(reason) => {
            json!({"type": name, "status": "False", "reason": reason, "severity": "Error", "lastTransitionTime": since})
        }
    }
}
