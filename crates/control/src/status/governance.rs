//! The status of policies and quotas.

use berth_placement_api::conditions::{BRAKED, READY, STALLED, stamp};
use berth_placement_api::{Condition, ConditionsStatus, FieldError, Kind, Object};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{counted, status_patch};
use crate::intake::take_status;
use crate::queue::Work;
use crate::{Action, Address, Controller, Resource};

/// A policy or a quota.
#[derive(Debug)]
pub(crate) struct Governed {
    generation: Option<i64>,
    errors: Vec<FieldError>,
    status: ConditionsStatus,
    /// While it is braked: the shares that it has evicted, and those that wait.
    brake: Option<(usize, usize)>,
    /// Whether the status has been compared with all that.
    is_reported: bool,
}

impl Controller {
    pub(crate) fn take_governed<K: DeserializeOwned + Into<Object>>(
        &mut self,
        kind: Kind,
        address: &Address,
        mut object: Option<Value>,
    ) {
        let header =
            object.as_mut().map(|it| (it["metadata"]["generation"].as_i64(), take_status(it)));
        let errors = self.pass_on::<K>(kind, address, object);
        let brake = self.governed.remove(address).and_then(|old| old.brake);
        if let Some((generation, status)) = header {
            let governed = Governed { generation, errors, status, brake, is_reported: false };
            self.governed.insert(address.clone(), governed);
        }
    }

    /// Queues the status of each policy or quota that has changed, or whose brake has.
    pub(crate) fn check_brakes(&mut self) {
        let brakes = self.planner.brakes();
        for (address, governed) in &mut self.governed {
            let brake = brakes.iter().find(|it| {
                (Resource::Policy, &it.workspace, &it.policy)
                    == (address.resource, &address.workspace, &address.name)
            });
            let brake = brake.map(|it| (it.evicted, it.held));
            let is_reported = std::mem::replace(&mut governed.is_reported, true);
            if std::mem::replace(&mut governed.brake, brake) != brake || !is_reported {
                self.queue.add(Work::Governance(address.clone()));
            }
        }
    }

    pub(crate) fn report_governed(&mut self, work: &Work, address: &Address) {
        let Some(governed) = self.governed.get(address) else { return };
        let is_policy = address.resource == Resource::Policy;
        let mut new = ConditionsStatus::default();
        new.observed_generation = governed.generation;
        if governed.errors.is_empty() {
            let reason = if governed.brake.is_some() { BRAKED } else { "InForce" };
            new.conditions.push(Condition::new(READY, Some(true), reason, "It is in force."));
        } else {
            let errors: Vec<String> = governed.errors.iter().map(ToString::to_string).collect();
            let effect = if is_policy {
                "admits no newcomer, and evicts nothing"
            } else {
                "allows no growth"
            };
            let message = format!("Until it is mended, it {effect}. {}", errors.join("; "));
            new.conditions.push(Condition::new(READY, Some(false), "Invalid", &message));
            new.conditions.push(Condition::new(STALLED, Some(true), "Invalid", message));
        }
        new.conditions.extend(governed.brake.map(|(evicted, held)| {
            let message = format!(
                "This generation has evicted {}, and rejects {held} more. If that is meant, run \
                 berth acknowledge {}.",
                counted(evicted, "share"),
                address.name,
            );
            Condition::new(BRAKED, Some(true), "TooManyEvictions", message)
        }));
        stamp(&mut new.conditions, &governed.status.conditions, governed.generation, self.now);
        if let Some(patch) = status_patch(&governed.status, &new) {
            self.patch(work, address.clone(), patch, Action::PatchStatus);
        }
    }
}
