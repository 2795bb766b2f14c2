//! Where a hub has not reached the end state that a plan shows.

use berth_placement_api::conditions::{BRAKED, READY, find};
use berth_placement_api::{Input, Object, WorkloadPlacement};

use super::{cause_of, has_ended, name, waits};
use crate::words::count;

/// The placements that are not ready or still move, and the braked policies, by their stored status.
///
/// A plan shows where the hub is heading, so it has no word of these.
#[derive(Clone, Debug, Default)]
pub struct Unsettled {
    pub(crate) policies: Vec<Lag>,
    pub(crate) placements: Vec<Lag>,
}

/// One object, and what holds it back. Neither is escaped.
#[derive(Clone, Debug)]
pub(crate) struct Lag {
    pub(crate) name: String,
    pub(crate) causes: Vec<String>,
}

impl Unsettled {
    /// Those among these objects. One without a status has nothing to say.
    pub fn among(inputs: &[Input]) -> Self {
        let mut found = Self::default();
        for Input { workspace, object, .. } in inputs {
            let (list, metadata, causes) = match object {
                Object::WorkloadPlacement(it) => (&mut found.placements, &it.metadata, causes(it)),
                Object::PlacementPolicy(it) => {
                    let braked = find(&it.status.conditions, BRAKED);
                    let causes = braked.filter(|it| it.status == "True").map(cause_of);
                    (&mut found.policies, &it.metadata, Vec::from_iter(causes))
                }
                _ => continue,
            };
            if !causes.is_empty() {
                list.push(Lag { name: name(workspace, metadata), causes });
            }
        }
        found
    }

    /// One line that counts them and points to `berth status`, if there are any.
    pub fn note(&self) -> Option<String> {
        let parts = [
            (self.placements.len(), "placement", "not ready or still moving"),
            (self.policies.len(), "policy", "braked"),
        ];
        let parts = parts.into_iter().filter(|(all, ..)| *all > 0);
        let parts: Vec<_> =
            parts.map(|(all, noun, state)| format!("{} {state}", count(all, noun))).collect();
        (!parts.is_empty()).then(|| {
            format!(
                "This is the end state, which ignores waits, holds and suspend. \
                 The hub has {}: see `berth status`.",
                parts.join(", and ")
            )
        })
    }
}

fn causes(placement: &WorkloadPlacement) -> Vec<String> {
    let ready = find(&placement.status.conditions, READY)
        .filter(|it| it.status != "True" && !has_ended(placement));
    let ready = ready.map(|it| format!("is not ready: {}", cause_of(it)));
    ready.into_iter().chain(waits(placement)).collect()
}
