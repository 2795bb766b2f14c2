//! Writes to the hub are scarce, so a report that is about to change again is held back.

use std::time::Duration;

use berth_placement_api::{ObjectState, ShareReport, ShareState};
use tokio::time::Instant;

use super::pod::CRASH_LOOP;

/// When a share's report is next handed over.
#[derive(Debug, Default)]
pub(crate) struct ReportThrottle {
    differs_since: Option<Instant>,
}

impl ReportThrottle {
    /// How long `new` must still wait, or `None` if there is nothing to write.
    pub(crate) fn wait(
        &mut self,
        old: &ShareReport,
        new: &ShareReport,
        asked: i32,
        now: Instant,
    ) -> Option<Duration> {
        if old == new {
            self.differs_since = None;
            return None;
        }
        let since = *self.differs_since.get_or_insert(now);
        Some((since + delay(old, new, asked)).saturating_duration_since(now))
    }

    pub(crate) fn written(&mut self) {
        self.differs_since = None;
    }
}

fn delay(old: &ShareReport, new: &ShareReport, asked: i32) -> Duration {
    let same_generation = old.observed_generation == new.observed_generation;
    let was_crashing = same_generation && old.objects.iter().any(|it| it.reason == CRASH_LOOP);
    let reaches = |state| new.state == state && !(same_generation && old.state == state);
    let is_worse =
        new.ready_replicas < old.ready_replicas || (old.state.is_ready() && !new.state.is_ready());
    let is_refused = new.objects.iter().any(|it| it.state == ObjectState::Refused);
    let has_ended =
        reaches(ShareState::Failed) || (reaches(ShareState::Completed) && new.replicas <= asked);
    Duration::from_millis(if new.state == ShareState::Removed || has_ended {
        0
    } else if was_crashing {
        // A container with no readiness probe is ready for a moment after each restart.
        10_000
    } else if reaches(ShareState::Ready) && new.replicas <= asked {
        0
    } else if is_refused || (same_generation && is_worse) {
        1_000
    } else {
        3_000
    })
}

/// Keeps the words of a failure that goes on, since the member words each retry a little differently.
pub(crate) fn steady(new: &mut ShareReport, old: &ShareReport) {
    if new.observed_generation != old.observed_generation {
        return;
    }
    for object in new.objects.iter_mut().filter(|it| it.state == ObjectState::Failing) {
        let mut before = old.objects.iter().filter(|it| it.object == object.object);
        let Some(before) =
            before.find(|it| (it.state, &it.reason) == (object.state, &object.reason))
        else {
            continue;
        };
        if !object.message.is_empty() {
            new.message = new.message.replacen(&object.message, &before.message, 1);
        }
        object.message.clone_from(&before.message);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn status(ready: &str, message: &str) -> ShareReport {
        let state = if message.is_empty() { "Progressing" } else { "Failing" };
        let object =
            json!({"object": {"kind": "Pod", "name": "a"}, "state": state, "message": message});
        let message = format!("Pod a: {message}");
        from_value(json!({"name": "a", "observedGeneration": 1, "objects": [object], "state": ready, "message": message}))
            .unwrap()
    }

    #[test]
    fn a_share_that_comes_up_quickly_is_written_once() {
        let (mut throttle, none, start) =
            (ReportThrottle::default(), ShareReport::default(), Instant::now());
        let seconds = Duration::from_secs;
        assert_eq!(throttle.wait(&none, &status("NotReady", ""), 1, start), Some(seconds(3)));
        assert_eq!(
            throttle.wait(&none, &status("NotReady", "x"), 1, start + seconds(1)),
            Some(seconds(2))
        );
        let ready = status("Ready", "");
        assert_eq!(throttle.wait(&none, &ready, 1, start + seconds(2)), Some(Duration::ZERO));
        assert_eq!(throttle.wait(&ready, &ready, 1, start + seconds(3)), None);
    }

    #[test]
    fn a_failure_keeps_its_first_words() {
        let (old, mut new) =
            (status("NotReady", "pod a-1 refused"), status("NotReady", "pod a-2 refused"));
        steady(&mut new, &old);
        assert_eq!(new, old);
    }
}
