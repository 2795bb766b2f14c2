//! Whether an object is ready whose controller may run pods, and may follow any convention or none.

use berth_manifests::{Description, Progress};
use berth_placement_api::{ManifestRef, ObjectState, Timestamp};
use k8s_openapi::jiff::SignedDuration;
use serde_json::Value;

use super::health::{Health, ReadinessGate, condition, count, unobserved};
use crate::client::{items, text};
use crate::share::{Cause, Role};

/// How long an object that shows nothing gets to start a first pod.
const TIME_FOR_PODS: SignedDuration = SignedDuration::from_secs(30);

/// Conditions that hold for as long as an object works.
const WORKING: [&str; 3] = ["Available", "Healthy", "Programmed"];
/// Conditions that say so when they are true, and little otherwise.
const REACHED: [&str; 6] =
    ["Running", "Succeeded", "Complete", "Completed", "Deployed", "Established"];

const GOOD_PHASES: &str = "active applied available bound complete completed deployed established finished \
                           green healthy installed ok online provisioned ready reconciled running success \
                           successful succeeded synced";
const BAD_PHASES: &str = "degraded error failed failing failure invalid red unhealthy";
const PASSING_PHASES: &str = "bootstrapping creating deploying initializing installing not notready pending \
                              progressing provisioning reconciling starting unavailable updating upgrading waiting";

/// `has_status` says whether the kind has the subresource `status`, which promises that one will come.
pub(crate) fn health(id: &ManifestRef, object: &Value, has_status: bool) -> Health {
    let description = Description::of_delivered(id, object);
    let described = description.and_then(|it| by_description(&it, object));
    described.unwrap_or_else(|| by_convention(object, has_status))
}

fn by_description(description: &Description, object: &Value) -> Option<Health> {
    let (progress, status) = (description.progress(object)?, &object["status"]);
    let observed = status["observedGeneration"].as_i64();
    let is_stale = observed.is_some_and(|it| Some(it) < object["metadata"]["generation"].as_i64());
    let why = |reason, otherwise: &str| {
        phase(status).map_or_else(|| Cause::new(reason, otherwise), in_phase)
    };
    let failure = || {
        condition(object, "Failed", "True")
            .unwrap_or_else(|| why("Failed", "its status says that it has failed"))
    };
    let health = match progress {
        _ if is_stale => unobserved(),
        Progress::Completed => Health::ended(None),
        Progress::Failed if description.runs_once() => Health::ended(Some(failure())),
        Progress::Failed => Health::failing(failure()),
        Progress::Ready => Health::ready(),
        Progress::Progressing => {
            Health::progressing(why("NotReady", "its status does not say that it is ready"))
        }
    };
    let wanted = description.replicas(object).and_then(|it| it.try_into().ok());
    // A replica may be several pods, so those cannot be counted in its place.
    let assumed = wanted.map(|all| if health.state == ObjectState::Ready { all } else { 0 });
    Some(Health {
        wanted,
        ready: wanted.and(count(&status["readyReplicas"])).or(assumed),
        ..health
    })
}

fn by_convention(object: &Value, has_status: bool) -> Health {
    let usual = Health::of(Role::Custom, object);
    if usual.state != ObjectState::Ready || condition(object, "Ready", "True").is_some() {
        return usual;
    }
    let told = of_status(object).unwrap_or_else(|| undecided(object, has_status));
    Health { wanted: usual.wanted, ready: usual.ready, ..told }
}

fn phase(status: &Value) -> Option<&str> {
    ["phase", "state", "status", "health"]
        .iter()
        .map(|it| text(&status[it]))
        .find(|it| !it.is_empty())
}

fn in_phase(phase: &str) -> Cause {
    Cause::new("Phase", format!("its controller reports it as {phase}"))
}

fn of_status(object: &Value) -> Option<Health> {
    let status = &object["status"];
    let phase = phase(status).unwrap_or_default();
    let has = |known: &str| {
        let mut words = phase.split(|c: char| !c.is_alphanumeric());
        words.any(|word| known.split(' ').any(|it| it.eq_ignore_ascii_case(word)))
    };
    let mut conditions = items(&status["conditions"]).iter();
    let lacking =
        conditions.find(|it| WORKING.contains(&text(&it["type"])) && it["status"] != "True");
    let lacking = lacking.and_then(|it| condition(object, text(&it["type"]), text(&it["status"])));
    let holds = |type_: &&str| condition(object, type_, "True").is_some();
    let ready = count(&status["readyReplicas"]).or(count(&status["availableReplicas"]));
    let counts = ready.zip(count(&object["spec"]["replicas"]));
    if let Some(why) =
        condition(object, "Failed", "True").or(has(BAD_PHASES).then(|| in_phase(phase)))
    {
        Some(Health::failing(why))
    } else if let Some(why) = lacking.or(has(PASSING_PHASES).then(|| in_phase(phase))) {
        Some(Health::progressing(why))
    } else {
        let is_ready = has(GOOD_PHASES)
            || status["ready"] == true
            || WORKING.iter().chain(&REACHED).any(holds)
            || counts.is_some_and(|(ready, wanted)| ready >= wanted);
        is_ready.then(Health::ready)
    }
}

/// The status says neither yes nor no, so the pods must.
fn undecided(object: &Value, has_status: bool) -> Health {
    let status = &object["status"];
    let is_empty = status.as_object().is_none_or(serde_json::Map::is_empty);
    let (why, is_expected_to_say) = match phase(status) {
        Some(phase) => (in_phase(phase), true),
        None => (
            Cause::new("NoStatus", "it has no pods yet, and no status that says that it is ready"),
            is_empty && has_status || status["ready"] == false,
        ),
    };
    let created = text(&object["metadata"]["creationTimestamp"]).parse::<Timestamp>().ok();
    let deadline = created.and_then(|it| it.checked_add(TIME_FOR_PODS).ok());
    let awaits = ReadinessGate::Pods { deadline: deadline.filter(|_| !is_expected_to_say) };
    Health { awaits, ..Health::progressing(why) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judge(status: &Value, has_status: bool) -> String {
        let metadata = json!({"creationTimestamp": "2020-01-01T00:00:00Z"});
        let health = by_convention(&json!({"metadata": metadata, "status": status}), has_status);
        match health.awaits {
            ReadinessGate::Pods { deadline: Some(_) } => "pods or time".to_owned(),
            ReadinessGate::Pods { deadline: None } => "pods".to_owned(),
            _ => format!("{:?}", health.state),
        }
    }

    #[test]
    fn a_status_counts_in_any_common_form_and_silence_is_no_yes() {
        let with = |type_, status| json!({"conditions": [{"type": type_, "status": status}]});
        for (status, expected) in [
            (json!({"phase": "Running"}), "Ready"),
            (json!({"phase": "Cluster in healthy state"}), "Ready"),
            (json!({"state": "not ready"}), "Progressing"),
            (json!({"phase": "Failed"}), "Failing"),
            (json!({"phase": "Setting up primary"}), "pods"),
            (with("Available", "True"), "Ready"),
            (with("Available", "Degraded"), "Progressing"),
            (with("Accepted", "True"), "pods or time"),
            (json!(null), "pods"),
        ] {
            assert_eq!(judge(&status, true), expected, "{status}");
        }
        assert_eq!(judge(&json!(null), false), "pods or time");
    }
}
