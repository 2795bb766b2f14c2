//! Whether an object runs as it is written, going by its own status.

use berth_placement_api::{ObjectState, Timestamp};
use serde_json::Value;

use crate::client::{items, text};
use crate::share::{Cause, Role};

/// What an object says of itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Health {
    pub(crate) state: ObjectState,
    pub(crate) why: Option<Cause>,
    /// How many pods it should have, if it says.
    pub(crate) wanted: Option<i32>,
    /// How many are ready, if it says.
    pub(crate) ready: Option<i32>,
    /// Whether it will never run again.
    pub(crate) finished: bool,
    /// Whether it has made no progress for as long as it allows itself.
    pub(crate) overdue: bool,
    pub(crate) awaits: ReadinessGate,
}

/// What else decides whether an object is ready, when its own status does not.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum ReadinessGate {
    #[default]
    Nothing,
    /// Its pods do. If it has none, it is ready from `deadline` on, and without one never.
    Pods { deadline: Option<Timestamp> },
    /// It is a claim that is ready if its storage class waits for a first consumer, and no pod uses it.
    Consumer { class: String },
}

impl Health {
    pub(crate) fn of(role: Role, object: &Value) -> Self {
        let (spec, status) = (&object["spec"], &object["status"]);
        let health = match role {
            _ if role.keeps_pods() => return of_workload(role, object),
            Role::Job => of_job(object),
            Role::Pod => of_pod(object),
            Role::Claim => match text(&status["phase"]) {
                "Bound" => Self::ready(),
                "Lost" => Self::failing(Cause::new("Lost", "its volume is gone")),
                _ => of_unbound_claim(object),
            },
            Role::Definition => match condition(object, "NamesAccepted", "False") {
                Some(why) => Self::failing(why),
                None => awaiting(object, "Established"),
            },
            Role::ApiService => awaiting(object, "Available"),
            _ => of_any(object),
        };
        match (role, count(&spec["replicas"])) {
            (Role::Custom | Role::Passive, wanted @ Some(_)) => {
                Self { wanted, ready: count(&status["readyReplicas"]), ..health }
            }
            _ => health,
        }
    }

    /// Of a Job or a Pod.
    pub(crate) fn ended(failure: Option<Cause>) -> Self {
        let state = if failure.is_some() { ObjectState::Failing } else { ObjectState::Completed };
        Self { state, why: failure, finished: true, ..Self::default() }
    }

    /// Of a divided Job that has completed, and has been given more to do.
    pub(crate) fn between_runs() -> Self {
        Self::progressing(Cause::new(
            "MoreCompletions",
            "its further completions are about to be run",
        ))
    }

    pub(crate) fn ready() -> Self {
        Self { state: ObjectState::Ready, ..Self::default() }
    }

    pub(super) fn progressing(why: Cause) -> Self {
        Self { why: Some(why), ..Self::default() }
    }

    pub(super) fn failing(why: Cause) -> Self {
        Self { state: ObjectState::Failing, ..Self::progressing(why) }
    }
}

pub(super) fn pods_not_ready() -> Cause {
    Cause::new("PodsNotReady", "not all of its pods are ready yet")
}

pub(super) fn count(value: &Value) -> Option<i32> {
    value.as_i64().map(|count| count.clamp(0, i32::MAX.into()) as i32)
}

/// The words of a condition, if it has this status.
pub(super) fn condition(object: &Value, type_: &str, status: &str) -> Option<Cause> {
    let mut conditions = items(&object["status"]["conditions"]).iter();
    let found = conditions.find(|it| it["type"] == type_ && it["status"] == status)?;
    let reason = found["reason"].as_str().filter(|reason| !reason.is_empty());
    let plain = if status == "True" { type_.to_owned() } else { format!("Not{type_}") };
    Some(Cause::new(reason.unwrap_or(&plain), text(&found["message"])))
}

pub(super) fn unobserved() -> Health {
    Health::progressing(Cause::new("NotObserved", "its controller has not seen this version yet"))
}

fn awaiting(object: &Value, type_: &str) -> Health {
    match condition(object, type_, "True") {
        Some(_) => Health::ready(),
        None => condition(object, type_, "False").map_or_else(unobserved, Health::progressing),
    }
}

fn of_unbound_claim(claim: &Value) -> Health {
    let is_promised = !text(&claim["spec"]["volumeName"]).is_empty()
        || claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_string();
    let class = claim["spec"]["storageClassName"].as_str().filter(|_| !is_promised);
    Health {
        awaits: class
            .map_or(ReadinessGate::Nothing, |it| ReadinessGate::Consumer { class: it.to_owned() }),
        ..Health::progressing(Cause::new("Unbound", "no volume is bound to it yet"))
    }
}

fn of_workload(role: Role, object: &Value) -> Health {
    let (spec, status) = (&object["spec"], &object["status"]);
    let number = |field: &str| count(&status[field]).unwrap_or(0);
    let [wanted, all, updated, ready, available] = if role == Role::DaemonSet {
        [
            "desiredNumberScheduled",
            "currentNumberScheduled",
            "updatedNumberScheduled",
            "numberReady",
            "numberAvailable",
        ]
        .map(number)
    } else {
        let mut numbers =
            ["", "replicas", "updatedReplicas", "readyReplicas", "availableReplicas"].map(number);
        numbers[0] = count(&spec["replicas"]).unwrap_or(1);
        numbers
    };
    // The pods that its controller is to bring up to date by itself.
    let strategy = &spec["updateStrategy"];
    let to_update = if role == Role::ReplicaSet || strategy["type"] == "OnDelete" {
        0
    } else {
        wanted - count(&strategy["rollingUpdate"]["partition"]).unwrap_or(0)
    };
    let stuck = condition(object, "Progressing", "False");
    let overdue = stuck.as_ref().is_some_and(|it| it.reason == "ProgressDeadlineExceeded");
    let health =
        if status["observedGeneration"].as_i64() < object["metadata"]["generation"].as_i64() {
            unobserved()
        } else if updated >= to_update && all == wanted && ready.min(available) >= wanted {
            Health::ready()
        } else if let Some(why) = condition(object, "ReplicaFailure", "True").or(stuck) {
            Health { overdue, ..Health::failing(why) }
        } else if all > wanted || (updated < to_update && updated < all) {
            Health::progressing(Cause::new("RollingOut", "old pods are still running"))
        } else {
            Health::progressing(pods_not_ready())
        };
    Health { wanted: Some(wanted), ready: Some(ready), ..health }
}

fn of_job(object: &Value) -> Health {
    let (spec, status) = (&object["spec"], &object["status"]);
    if condition(object, "Complete", "True").is_some() {
        return Health::ended(None);
    }
    if let Some(why) = condition(object, "Failed", "True") {
        return Health::ended(Some(why));
    }
    let [ready, succeeded] = ["ready", "succeeded"].map(|it| count(&status[it]).unwrap_or(0));
    let left = count(&spec["completions"]).map_or(i32::MAX, |all| (all - succeeded).max(0));
    let wanted = if spec["suspend"] == true {
        0
    } else {
        count(&spec["parallelism"]).unwrap_or(1).min(left)
    };
    // Between two of its pods, a Job is still at work.
    let at_work = ready > 0 || succeeded > 0 || wanted == 0;
    let health = if at_work { Health::ready() } else { Health::progressing(pods_not_ready()) };
    Health { wanted: Some(wanted), ready: Some(ready), ..health }
}

fn of_pod(object: &Value) -> Health {
    let status = &object["status"];
    // A pod that is told to stop may well exit with 0.
    let by_itself = object["metadata"]["deletionTimestamp"].is_null()
        && object["spec"]["restartPolicy"] != "Always";
    let is_ready = condition(object, "Ready", "True").is_some();
    let health = match text(&status["phase"]) {
        "Succeeded" if by_itself => return Health::ended(None),
        "Failed" => {
            let message = status["message"].as_str().unwrap_or("the pod has failed");
            let why = Cause::new(text(&status["reason"]), message);
            if by_itself && condition(object, "DisruptionTarget", "True").is_none() {
                return Health::ended(Some(why));
            }
            Health::failing(why)
        }
        _ if is_ready => Health::ready(),
        _ => Health::progressing(pods_not_ready()),
    };
    Health { wanted: Some(1), ready: Some(is_ready.into()), ..health }
}

/// The conventions that most controllers follow. What shows none of them is ready.
fn of_any(object: &Value) -> Health {
    let (status, generation) = (&object["status"], object["metadata"]["generation"].as_i64());
    let ready = items(&status["conditions"]).iter().filter(|it| it["type"] == "Ready");
    let mut observed = ready.chain([status]).filter_map(|it| it["observedGeneration"].as_i64());
    let counts = count(&status["readyReplicas"]).zip(count(&object["spec"]["replicas"]));
    if observed.any(|seen| Some(seen) < generation) {
        unobserved()
    } else if let Some(why) = condition(object, "Stalled", "True") {
        Health::failing(why)
    } else if let Some(why) = condition(object, "Reconciling", "True")
        .or_else(|| condition(object, "Ready", "False"))
        .or_else(|| condition(object, "Ready", "Unknown"))
    {
        Health::progressing(why)
    } else if counts.is_some_and(|(ready, wanted)| ready < wanted) {
        Health::progressing(pods_not_ready())
    } else {
        Health::ready()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judge(role: Role, spec: &Value, status: &Value) -> String {
        let health = Health::of(
            role,
            &json!({"metadata": {"generation": 2}, "spec": spec, "status": status}),
        );
        format!("{:?} {}", health.state, health.why.unwrap_or_default().reason).trim().to_owned()
    }

    fn pods(all: i32, updated: i32, ready: i32) -> Value {
        json!({"observedGeneration": 2, "replicas": all, "updatedReplicas": updated,
            "readyReplicas": ready, "availableReplicas": ready})
    }

    #[test]
    fn a_deployment_is_ready_when_only_new_pods_serve() {
        let judge = |status| judge(Role::Deployment, &json!({"replicas": 2}), &status);
        assert_eq!(judge(pods(2, 2, 2)), "Ready");
        assert_eq!(judge(pods(2, 2, 1)), "Progressing PodsNotReady");
        assert_eq!(judge(pods(3, 2, 3)), "Progressing RollingOut");
        assert_eq!(judge(pods(2, 1, 2)), "Progressing RollingOut");
        assert_eq!(judge(json!({})), "Progressing NotObserved");
        let refused =
            json!([{"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate"}]);
        assert_eq!(
            judge(json!({"observedGeneration": 2, "conditions": refused})),
            "Failing FailedCreate"
        );
    }

    #[test]
    fn a_deployment_is_overdue_only_at_the_generation_that_missed_its_deadline() {
        let missed =
            json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
        let is_overdue = |observed: i64| {
            let status = json!({"observedGeneration": observed, "conditions": [missed]});
            Health::of(Role::Deployment, &json!({"metadata": {"generation": 2}, "status": status}))
                .overdue
        };
        assert_eq!([is_overdue(2), is_overdue(1)], [true, false]);
    }

    #[test]
    fn a_set_need_not_update_what_its_strategy_holds_back() {
        let judge = |strategy| {
            judge(
                Role::StatefulSet,
                &json!({"replicas": 3, "updateStrategy": strategy}),
                &pods(3, 1, 3),
            )
        };
        assert_eq!(judge(json!({"rollingUpdate": {"partition": 2}})), "Ready");
        assert_eq!(judge(json!({"type": "OnDelete"})), "Ready");
        assert_eq!(judge(json!({})), "Progressing RollingOut");
    }

    #[test]
    fn a_job_ends_well_or_badly() {
        let judge = |type_| {
            judge(
                Role::Job,
                &json!({}),
                &json!({"conditions": [{"type": type_, "status": "True"}]}),
            )
        };
        assert_eq!([judge("Complete"), judge("Failed")], ["Completed", "Failing Failed"]);
    }

    #[test]
    fn a_custom_kind_goes_by_the_conventions() {
        let judge = |status| judge(Role::Custom, &json!({}), &status);
        let with = |type_, status| json!({"conditions": [{"type": type_, "status": status, "reason": "no luck!"}]});
        assert_eq!(judge(json!(null)), "Ready");
        assert_eq!(judge(json!({"observedGeneration": 1})), "Progressing NotObserved");
        assert_eq!(judge(with("Ready", "False")), "Progressing noluck");
        assert_eq!(judge(with("Stalled", "True")), "Failing noluck");
        assert_eq!(judge(with("Ready", "True")), "Ready");
    }
}
