//! What a pod is doing, given its spec and how long it has been there.

use std::time::Duration;

use serde_json::Value;

use super::image::{Pull, pull};
use super::{Readiness, containers, text};

/// The exit code of a process that SIGTERM ended.
pub(super) const TERMINATED: i32 = 143;
/// More than the restarts after which a Job gives up, unless it says otherwise.
const MOST_RESTARTS: u64 = 10;
const FIRST_PULL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum State {
    Waiting { reason: &'static str, message: String },
    Running,
    Ready { restarts: u64 },
    Crashing { code: i32, restarts: u64 },
    Exited(i32),
}

/// How a pod waits if one of its images cannot be pulled.
pub(super) fn unpullable(pod: &Value, age: Duration) -> Option<State> {
    containers(pod).find_map(|container| {
        let image = text(&container["image"]);
        let (reason, message) = match pull(image) {
            Pull::Succeeds => return None,
            Pull::Malformed => ("InvalidImageName", format!("{image:?} is not an image's name")),
            Pull::NotFound if age < FIRST_PULL => ("ErrImagePull", format!("{image:?} not found")),
            Pull::NotFound => ("ImagePullBackOff", format!("Back-off pulling image {image:?}")),
        };
        Some(State::Waiting { reason, message })
    })
}

/// The state of a pod that started `ran` ago.
pub(super) fn running(pod: &Value, ran: Duration, readiness: Readiness, was_ready: bool) -> State {
    let code = annotation(pod, "exit-code").and_then(|code| code.parse().ok()).unwrap_or(0);
    let policy = text(&pod["spec"]["restartPolicy"]);
    if let Some(over) = ran.checked_sub(seconds(pod, "run-seconds")) {
        match (policy, code) {
            ("Never", _) | ("OnFailure", 0) => return State::Exited(code),
            (_, 0) => {}
            _ => return State::Crashing { code, restarts: MOST_RESTARTS.min(over.as_secs() + 1) },
        }
    }
    let due = matches!(readiness, Readiness::After(delay) if ran >= delay);
    if was_ready || (due && ran >= seconds(pod, "ready-seconds")) {
        let restarts = ran.as_millis().checked_div(seconds(pod, "restart-seconds").as_millis());
        State::Ready { restarts: restarts.and_then(|it| it.try_into().ok()).unwrap_or(0) }
    } else {
        State::Running
    }
}

/// The state of a pod on a member where every container fails.
pub(super) fn crashing(pod: &Value) -> State {
    if pod["spec"]["restartPolicy"] == "Never" {
        State::Exited(1)
    } else {
        State::Crashing { code: 1, restarts: MOST_RESTARTS }
    }
}

/// The time that one of the sandbox's annotations gives, or none.
pub(super) fn seconds(pod: &Value, name: &str) -> Duration {
    let seconds = annotation(pod, name).and_then(|text| text.parse().ok());
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or_default()
}

fn annotation<'a>(pod: &'a Value, name: &str) -> Option<&'a str> {
    pod["metadata"]["annotations"][format!("sandbox.berth.dev/{name}")].as_str()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const READY: State = State::Ready { restarts: 0 };

    fn after(seconds: u64, policy: &str, annotations: &[(&str, &str)]) -> State {
        let mut pod = json!({"spec": {"restartPolicy": policy}});
        for (name, value) in annotations {
            pod["metadata"]["annotations"][format!("sandbox.berth.dev/{name}")] = json!(value);
        }
        running(&pod, Duration::from_secs(seconds), Readiness::default(), false)
    }

    #[test]
    fn annotations_set_how_long_a_pod_runs_and_how_it_ends() {
        assert_eq!(after(0, "Always", &[]), READY);
        assert_eq!(after(5, "Always", &[("restart-seconds", "2")]), State::Ready { restarts: 2 });
        assert_eq!(after(1, "Always", &[("ready-seconds", "2")]), State::Running);
        assert_eq!(after(0, "Always", &[("ready-seconds", "-1")]), READY);
        assert_eq!(after(0, "OnFailure", &[]), State::Exited(0));
        assert_eq!(after(4, "Never", &[("run-seconds", "5")]), READY);
        assert_eq!(
            after(5, "Never", &[("run-seconds", "5"), ("exit-code", "3")]),
            State::Exited(3)
        );
        for policy in ["Always", "OnFailure"] {
            let crashing = State::Crashing { code: 1, restarts: 3 };
            assert_eq!(after(2, policy, &[("exit-code", "1")]), crashing);
        }
    }

    #[test]
    fn a_hold_stops_only_pods_that_are_not_ready_yet() {
        let pod = json!({"spec": {"restartPolicy": "Always"}});
        assert_eq!(running(&pod, Duration::MAX, Readiness::Held, false), State::Running);
        assert_eq!(running(&pod, Duration::ZERO, Readiness::Held, true), READY);
    }
}
