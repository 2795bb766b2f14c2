//! How long each placement has been in trouble without getting any further.
//!
//! On a busy hub some placement is always starting or moving, so a count says nothing. An age does.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use berth_placement_api::conditions::{HELD, READY, find};
use berth_placement_api::{HoldReason, PlacementKey, Timestamp, WorkloadPlacementStatus};
use foldhash::HashMap;

use super::troubles::{Trouble, is_ordinary, zeros};

/// The seconds for which the oldest placement in each trouble has made no progress. Every reason is listed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StuckSeconds {
    /// Among those that are not Ready, by reason.
    pub not_ready: BTreeMap<&'static str, u64>,
    /// Among those that are still leaving a cluster, by reason.
    pub leaving: BTreeMap<&'static str, u64>,
    /// Among those that want replicas, and have none that is known to be ready.
    pub down: u64,
}

/// It knows only the placements that were in trouble when they were last looked at.
#[derive(Debug, Default)]
pub(crate) struct StuckTimers {
    by_placement: HashMap<PlacementKey, Timers>,
}

#[derive(Debug, Default)]
struct Timers {
    not_ready_since: Option<Timestamp>,
    leaving_since: Option<Timestamp>,
    down_since: Option<Timestamp>,
    /// A digest of what the placement is heading for, and the furthest that it has got.
    furthest: Option<(u64, i64)>,
}

impl StuckTimers {
    /// Looks at all placements, which is to be done about once a second.
    pub(crate) fn look<'a>(
        &mut self,
        placements: impl Iterator<Item = (&'a PlacementKey, &'a WorkloadPlacementStatus)>,
        now: Timestamp,
    ) -> StuckSeconds {
        let mut known = std::mem::take(&mut self.by_placement);
        let mut oldest = StuckSeconds { not_ready: zeros(), leaving: zeros(), down: 0 };
        let age =
            |since: Timestamp| u64::try_from(now.as_second() - since.as_second()).unwrap_or(0);
        for (key, status) in placements {
            let trouble = Trouble::of(status);
            if trouble.has_ended || (trouble.not_ready.is_none() && trouble.leaving.is_none()) {
                continue;
            }
            let mut timers = known.remove(key).unwrap_or_default();
            timers.update(status, trouble, now);
            for (ages, label, since) in [
                (&mut oldest.not_ready, trouble.not_ready, timers.not_ready_since),
                (&mut oldest.leaving, trouble.leaving, timers.leaving_since),
            ] {
                if let Some((label, since)) = label.zip(since) {
                    ages.entry(label).and_modify(|it| *it = age(since).max(*it));
                }
            }
            oldest.down = oldest.down.max(timers.down_since.map_or(0, age));
            self.by_placement.insert(key.clone(), timers);
        }
        oldest
    }
}

impl Timers {
    fn update(&mut self, status: &WorkloadPlacementStatus, trouble: Trouble, now: Timestamp) {
        let ready = find(&status.conditions, READY).filter(|it| it.status != "True");
        let not_ready_at = ready.and_then(|it| Some(it.last_transition_time.as_ref()?.0));
        // A controller that has just started takes the status's word for how long this has lasted.
        let began = not_ready_at.filter(|_| self.furthest.is_none()).unwrap_or(now);
        let held = find(&status.conditions, HELD).and_then(|it| HoldReason::named(&it.reason));
        let waits_for_timer = held.is_some_and(HoldReason::is_timed);
        let has_advanced = self.advance(status);
        let run = |since: Option<Timestamp>, label: Option<&str>| {
            let is_fine = has_advanced || (waits_for_timer && label.is_some_and(is_ordinary));
            label.map(|_| if is_fine { now } else { since.unwrap_or(began) })
        };
        // It may have been Ready between two looks.
        self.not_ready_since = run(self.not_ready_since, trouble.not_ready)
            .map(|it| not_ready_at.map_or(it, |at| it.max(at)));
        self.leaving_since = run(self.leaving_since, trouble.leaving);
        self.down_since = trouble.is_down.then(|| self.down_since.unwrap_or(began));
    }

    /// Says whether it is further than it has ever been on this way. Replicas that come and go are no progress.
    fn advance(&mut self, status: &WorkloadPlacementStatus) -> bool {
        let (mut goal, mut reached) = (DefaultHasher::new(), 0);
        status.revision.hash(&mut goal);
        for it in status.decision.iter().flat_map(|it| &it.clusters) {
            (&it.workspace, &it.cluster_name, it.replicas).hash(&mut goal);
            reached +=
                i64::from(it.ready_replicas.min(it.replicas)) + i64::from(it.reason.is_empty());
        }
        for it in status.decision.iter().flat_map(|it| &it.leaving) {
            reached -= i64::from(it.replicas) + 1;
        }
        let goal = goal.finish();
        let before = self.furthest.filter(|(old, _)| *old == goal).map(|(_, before)| before);
        self.furthest = Some((goal, before.map_or(reached, |it| it.max(reached))));
        before.is_some_and(|before| reached > before)
    }
}

#[cfg(test)]
mod tests {
    use berth_placement_api::WorkspacePath;
    use serde_json::{Value, json};

    use super::*;

    /// Of 100 clusters, so many run as decided. It has not been Ready since the second `since`.
    fn status(reason: &str, done: i64, since: i64, held: &str) -> Value {
        let cluster = |it: i64| {
            let (ready, reason) = if it < done { (1, "") } else { (0, reason) };
            json!({"clusterName": it.to_string(), "replicas": 1, "readyReplicas": ready, "reason": reason})
        };
        let since = Timestamp::from_second(since).unwrap().to_string();
        json!({
            "wantedReplicas": 1, "readyReplicas": done,
            "conditions": [
                {"type": "Scheduled", "status": "True"},
                {"type": "Ready", "status": "False", "reason": reason, "lastTransitionTime": since},
                {"type": "Held", "status": "True", "reason": held},
            ],
            "decision": {
                "clusters": (0..100).map(cluster).collect::<Value>(),
                "leaving": [{"clusterName": "old", "reason": "WaitingForReplacement"}],
            },
        })
    }

    /// The greatest ages of an hour in which each minute has this placement: not Ready, leaving and down.
    fn worst(at_minute: impl Fn(i64) -> (i64, Value)) -> [u64; 3] {
        let (mut timers, mut worst) = (StuckTimers::default(), [0; 3]);
        for minute in 0..=60 {
            let (name, status) = at_minute(minute);
            let key = PlacementKey::new(&WorkspacePath::root(), "shop", &name.to_string());
            let status = serde_json::from_value(status).unwrap();
            let now = Timestamp::from_second(minute * 60).unwrap();
            let ages = timers.look([(&key, &status)].into_iter(), now);
            let [not_ready, leaving] =
                [ages.not_ready, ages.leaving].map(|it| it.into_values().max().unwrap());
            worst = [worst[0].max(not_ready), worst[1].max(leaving), worst[2].max(ages.down)];
        }
        worst
    }

    #[test]
    fn a_healthy_busy_hub_has_nothing_that_is_old() {
        let newcomers = worst(|minute| (minute / 2, status("Delivering", 0, minute / 2 * 120, "")));
        assert_eq!(newcomers, [60; 3]);
        let long_rollout = worst(|minute| (0, status("Rollout", 1 + minute / 2, 0, "")));
        assert_eq!(long_rollout, [60, 60, 0]);
        assert_eq!(worst(|_| (0, status("Rollout", 1, 0, "Soaking"))), [0; 3]);
        let mut failed_job = status("Failed", 0, 0, "");
        failed_job["phase"] = "Failed".into();
        assert_eq!(worst(|_| (0, failed_job.clone())), [0; 3]);
    }

    #[test]
    fn what_gets_no_further_grows_old_however_its_replicas_flap() {
        assert_eq!(worst(|_| (0, status("ImagePullBackOff", 0, 0, "Soaking")))[0], 3600);
        assert_eq!(worst(|_| (0, status("Delivering", 0, 0, ""))), [3600; 3]);
        let flapping = worst(|minute| (0, status("CrashLoopBackOff", 2 - minute % 2, 0, "")));
        assert_eq!(flapping, [3600, 3600, 0]);
    }
}
