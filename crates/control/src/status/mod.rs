//! The status aggregator.

mod clusters;
mod events;
mod governance;
mod placement;
mod summary;

use std::time::Duration;

use berth_placement_api::conditions::{NOT_DISCOVERED, READY, SCHEDULED, stamp};
use berth_placement_api::{
    Condition, PlacementKey, PlacementPhase, Timestamp, WorkloadPlacementStatus,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::governance::Governed;
use crate::queue::Work;
use crate::{Controller, after};

/// How soon a placement is looked at. The wait lets several changes share one write.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Urgency {
    Now,
    /// This may be its last change for a while.
    Soon,
    /// More is likely to follow.
    Later,
}

impl Controller {
    pub(crate) fn restate(&mut self, key: &PlacementKey, urgency: Urgency) {
        let delay = match urgency {
            Urgency::Now => 0,
            Urgency::Soon => 50,
            Urgency::Later => 1000,
        };
        if self.term.is_some() {
            let time = after(self.now, Duration::from_millis(delay));
            self.queue.add_at(Work::Placement(key.clone()), time);
        }
    }
}

/// The merge patch that tells a placement that the walk did not reach its workspace, unless its status says so already.
pub fn undiscovered(placement: &Value, missing: &str, now: Timestamp) -> Option<Value> {
    let old = WorkloadPlacementStatus::deserialize(&placement["status"]).unwrap_or_default();
    let mut new = not_discovered(missing);
    new.observed_generation = placement["metadata"]["generation"].as_i64();
    stamp(&mut new.conditions, &old.conditions, new.observed_generation, now);
    let mut patch = status_patch(&old, &new)?;
    patch["metadata"] = json!({"resourceVersion": placement["metadata"]["resourceVersion"]});
    Some(patch)
}

/// It has no counts, since nothing would keep them true.
fn not_discovered(missing: &str) -> WorkloadPlacementStatus {
    let message = format!(
        "The workspace {missing} has not bound berth's governance export, so the policies above \
         this placement are unknown. An administrator of {missing} must run berth enable there."
    );
    let mut new = WorkloadPlacementStatus::default();
    new.phase = Some(PlacementPhase::Pending);
    let condition = |type_| Condition::new(type_, Some(false), NOT_DISCOVERED, &message);
    new.conditions = vec![condition(SCHEDULED), condition(READY)];
    new
}

/// The merge patch from one status to another, if they differ.
fn status_patch<S: Serialize + PartialEq>(old: &S, new: &S) -> Option<Value> {
    let value = |status| serde_json::to_value(status).unwrap_or_default();
    (old != new).then(|| json!({"status": replacing(&value(old), value(new))}))
}

/// `new`, with a null for each field that only `old` has.
pub(crate) fn replacing(old: &Value, mut new: Value) -> Value {
    if let (Some(old), Some(new)) = (old.as_object(), new.as_object_mut()) {
        for (field, before) in old {
            let after = new.remove(field).map_or(Value::Null, |after| replacing(before, after));
            new.insert(field.clone(), after);
        }
    }
    new
}

/// The start of a text, in at most so many bytes.
fn clipped(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(most.saturating_sub(3))])
}

fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
