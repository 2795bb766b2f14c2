//! What keeps a pod from running, in words that stay the same while the kubelet retries.

use serde_json::Value;

use super::health::condition;
use crate::client::{items, text};
use crate::share::Cause;

pub(super) const UNSCHEDULABLE: &str = "Unschedulable";
pub(super) const CRASH_LOOP: &str = "CrashLoopBackOff";

pub(crate) fn pod_trouble(pod: &Value) -> Option<Cause> {
    if let Some(why) =
        condition(pod, "PodScheduled", "False").filter(|it| it.reason == UNSCHEDULABLE)
    {
        let nodes = why.message.split(" preemption:").next().unwrap_or_default();
        // What the scheduler then tried, in vain, says nothing of the cause.
        let nodes = nodes.trim_end_matches(" no new claims to deallocate,");
        return Some(Cause::new(UNSCHEDULABLE, nodes));
    }
    let status = &pod["status"];
    let containers = items(&status["initContainerStatuses"]).iter();
    containers.chain(items(&status["containerStatuses"])).find_map(container_trouble)
}

fn container_trouble(container: &Value) -> Option<Cause> {
    let (name, state) = (text(&container["name"]), &container["state"]);
    let message = text(&state["waiting"]["message"]);
    let crashed = || {
        let end = state.get("terminated").unwrap_or(&container["lastState"]["terminated"]);
        let how = end["exitCode"].as_i64().map_or(String::new(), |code| {
            format!(", last with code {code} ({})", end["reason"].as_str().unwrap_or("Error"))
        });
        Some(Cause::new(CRASH_LOOP, format!("the container {name} keeps exiting{how}")))
    };
    match text(&state["waiting"]["reason"]) {
        "ErrImagePull" | "ImagePullBackOff" => {
            let image = text(&container["image"]);
            let message = if message.contains(image) {
                message.to_owned()
            } else {
                format!("{image}: {message}")
            };
            Some(Cause::new("ImagePullBackOff", message))
        }
        CRASH_LOOP => crashed(),
        // Between two pauses, a crashing container runs or has just exited.
        "" if container["ready"] != true
            && container["restartCount"].as_i64() >= Some(2)
            && state["terminated"]["exitCode"] != 0 =>
        {
            crashed()
        }
        "" | "ContainerCreating" | "PodInitializing" => None,
        reason => Some(Cause::new(reason, message)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn trouble(container: &Value) -> Option<Cause> {
        pod_trouble(&json!({"status": {"containerStatuses": [container]}}))
    }

    #[test]
    fn both_words_for_a_bad_image_are_one() {
        for reason in ["ErrImagePull", "ImagePullBackOff"] {
            let waiting = json!({"image": "web:2", "state": {"waiting": {"reason": reason, "message": "not found"}}});
            assert_eq!(trouble(&waiting), Some(Cause::new("ImagePullBackOff", "web:2: not found")));
        }
        assert_eq!(trouble(&json!({"state": {"waiting": {"reason": "ContainerCreating"}}})), None);
    }

    #[test]
    fn a_crash_loop_reads_the_same_in_every_phase() {
        let end = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
        let waiting = json!({"waiting": {"reason": CRASH_LOOP, "message": "back-off 40s"}});
        for (restarts, state) in [(2, &waiting), (3, &json!({"running": {}})), (3, &end)] {
            let container =
                json!({"name": "app", "restartCount": restarts, "state": state, "lastState": end});
            let message = "the container app keeps exiting, last with code 137 (OOMKilled)";
            assert_eq!(trouble(&container), Some(Cause::new(CRASH_LOOP, message)));
        }
    }
}
