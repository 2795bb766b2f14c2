//! A pod's state, as the status that a kubelet writes.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::image::{Pull, pull};
use super::state::State;
use super::{containers, items, text};

pub(super) fn of(pod: &Value, state: &State, now: Timestamp) -> Value {
    let now = json!(now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
    let started = pod["status"].get("startTime").unwrap_or(&now);
    let phase = match state {
        State::Waiting { .. } => "Pending",
        State::Running | State::Ready { .. } | State::Crashing { .. } => "Running",
        State::Exited(0) => "Succeeded",
        State::Exited(_) => "Failed",
    };
    let ready = matches!(state, State::Ready { .. });
    let condition = |type_: &str, holds: bool| {
        let status = if holds { "True" } else { "False" };
        let old = items(&pod["status"]["conditions"]).iter().find(|old| old["type"] == type_);
        let unchanged = old.filter(|old| old["status"] == status);
        let since = unchanged.map_or(&now, |old| &old["lastTransitionTime"]);
        json!({"type": type_, "status": status, "lastTransitionTime": since})
    };
    let bad_image = |container: &Value| pull(text(&container["image"])) != Pull::Succeeds;
    let culprit = containers(pod).find(|container| bad_image(container));
    let exited = |code: i32| {
        let reason = if code == 0 { "Completed" } else { "Error" };
        json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": now}})
    };
    let container_status = |container: &Value, runs_once: bool| {
        let mut status = json!({
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "ready": ready,
            "restartCount": 0,
        });
        status["state"] = match state {
            State::Waiting { .. } if culprit.is_some_and(|culprit| culprit != container) => {
                json!({"waiting": {"reason": "ContainerCreating"}})
            }
            State::Waiting { reason, message } => {
                json!({"waiting": {"reason": reason, "message": message}})
            }
            _ if runs_once => exited(0),
            State::Ready { restarts: restarts @ 1.. } => {
                status["restartCount"] = json!(restarts);
                status["lastState"] = exited(1);
                json!({"running": {"startedAt": now}})
            }
            State::Running | State::Ready { .. } => json!({"running": {"startedAt": started}}),
            State::Exited(code) => exited(*code),
            State::Crashing { code, restarts } => {
                status["restartCount"] = json!(restarts);
                status["lastState"] = exited(*code);
                let message = format!("the container keeps exiting with code {code}");
                json!({"waiting": {"reason": "CrashLoopBackOff", "message": message}})
            }
        };
        status["started"] = json!(status["state"]["running"].is_object());
        status
    };
    let statuses = |field: &str, init: bool| -> Vec<Value> {
        let status = |one: &Value| container_status(one, init && one["restartPolicy"] != "Always");
        items(&pod["spec"][field]).iter().map(status).collect()
    };
    json!({
        "phase": phase,
        "startTime": started,
        "conditions": [
            condition("PodScheduled", true),
            condition("Initialized", phase != "Pending"),
            condition("ContainersReady", ready),
            condition("Ready", ready),
        ],
        "initContainerStatuses": statuses("initContainers", true),
        "containerStatuses": statuses("containers", false),
    })
}
