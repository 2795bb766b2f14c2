//! The status of policies and quotas.

use std::collections::BTreeMap;

use berth_decision::Planner;
use berth_placement_api::conditions::{BRAKED, READY, STALLED, holds, stamp};
use berth_placement_api::{Condition, ConditionsStatus, FieldError, Kind, Object, WorkspacePath};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{counted, status_patch};
use crate::convert::{pass_on, take_status};
use crate::store::{Store, Work};
use crate::{Action, Address, Resource};

/// The policies and the quotas.
#[derive(Debug, Default)]
pub(crate) struct Governance(BTreeMap<Address, Governed>);

#[derive(Debug)]
struct Governed {
    generation: Option<i64>,
    errors: Vec<FieldError>,
    status: ConditionsStatus,
    /// While it is braked: the shares that it has evicted, and those that wait.
    brake: Option<(usize, usize)>,
    /// Of a quota: the workspace that it names, and whether the hub is known to lack that.
    covered: Option<(WorkspacePath, bool)>,
    /// Whether the status has been compared with all that.
    is_reported: bool,
}

impl Governance {
    /// How many policies are braked, by their statuses, which a standby knows too.
    pub(crate) fn braked(&self) -> usize {
        self.0.values().filter(|it| holds(&it.status.conditions, BRAKED)).count()
    }

    pub(crate) fn take<K: DeserializeOwned + Into<Object>>(
        &mut self,
        planner: &mut Planner,
        kind: Kind,
        address: &Address,
        mut object: Option<Value>,
    ) {
        let header =
            object.as_mut().map(|it| (it["metadata"]["generation"].as_i64(), take_status(it)));
        let named = object.as_ref().and_then(|it| it["spec"]["workspace"].as_str()?.parse().ok());
        let covered = named.map(|path| (path, false));
        let errors = pass_on::<K>(planner, kind, address, object);
        let brake = self.0.remove(address).and_then(|old| old.brake);
        if let Some((generation, status)) = header {
            let governed =
                Governed { generation, errors, status, brake, covered, is_reported: false };
            self.0.insert(address.clone(), governed);
        }
    }

    /// Queues the status of each policy or quota that has changed, or whose brake or workspace has.
    pub(crate) fn check(&mut self, store: &mut Store, planner: &Planner) {
        let brakes = planner.brakes();
        for (address, governed) in &mut self.0 {
            if let Some((path, was_missing)) = &mut governed.covered {
                // Below a workspace that is not governed, nothing is known.
                let is_missing =
                    path.lineage().filter_map(|it| it.rsplit_once(':')).any(|(parent, name)| {
                        let parent: WorkspacePath = parent.parse().unwrap_or_default();
                        let child = Address::new(Resource::Workspace, &parent, "", name);
                        parent.is_under(&address.workspace)
                            && store.workspaces.get(&parent).is_some_and(|it| it.sight.governed)
                            && store.versions.get(&child).is_none()
                    });
                governed.is_reported &= std::mem::replace(was_missing, is_missing) == is_missing;
            }
            let brake = brakes.iter().find(|it| {
                (Resource::Policy, &it.workspace, &it.policy)
                    == (address.resource, &address.workspace, &address.name)
            });
            let brake = brake.map(|it| (it.evicted, it.held));
            let is_reported = std::mem::replace(&mut governed.is_reported, true);
            if std::mem::replace(&mut governed.brake, brake) != brake || !is_reported {
                store.queue.add(Work::Governance(address.clone()));
            }
        }
    }

    pub(crate) fn report(&self, store: &mut Store, work: &Work, address: &Address) {
        let Some(governed) = self.0.get(address) else { return };
        let is_policy = address.resource == Resource::Policy;
        let mut new = ConditionsStatus::default();
        new.observed_generation = governed.generation;
        if let (Some((path, true)), []) = (&governed.covered, &governed.errors[..]) {
            let message = format!("It binds nothing, because there is no workspace {path}.");
            new.conditions.push(Condition::new(READY, Some(false), "NoSuchWorkspace", message));
        } else if governed.errors.is_empty() {
            let reason = if governed.brake.is_some() { BRAKED } else { "InForce" };
            new.conditions.push(Condition::new(READY, Some(true), reason, "It is in force."));
        } else {
            let errors: Vec<String> = governed.errors.iter().map(ToString::to_string).collect();
            let effect = if is_policy {
                "admits no newcomer, and evicts nothing"
            } else {
                "allows no growth"
            };
            let message = format!("Until it is fixed, it {effect}. {}", errors.join("; "));
            new.conditions.push(Condition::new(READY, Some(false), "Invalid", &message));
            new.conditions.push(Condition::new(STALLED, Some(true), "Invalid", message));
        }
        new.conditions.extend(governed.brake.map(|(evicted, held)| {
            let message = format!(
                "It has evicted {} in this generation or in the last hour, and rejects {held} more. \
                 If that is meant, run: berth acknowledge {}",
                counted(evicted, "share"),
                address.name,
            );
            Condition::new(BRAKED, Some(true), "TooManyEvictions", message)
        }));
        stamp(&mut new.conditions, &governed.status.conditions, governed.generation, store.now);
        if let Some(patch) = status_patch(&governed.status, &new) {
            store.patch(work, address.clone(), patch, Action::PatchStatus);
        }
    }
}
