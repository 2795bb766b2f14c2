//! The state of one object, from what it says of itself and from its pods.

use std::sync::Arc;
use std::time::Duration;

use berth_placement_api::{ManifestRef, ObjectState, ObjectStatus, Timestamp};

use super::health::pods_not_ready;
use super::pod::UNSCHEDULABLE;
use super::{Health, ReadinessGate};
use crate::member::Pod;
use crate::share::{Cause, Role};

/// How long an object is not ready after one of its containers has restarted, which is long enough to be reported.
const AFTER_RESTART: Duration = Duration::from_secs(10);

/// What came of applying one manifest.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Outcome {
    Applied,
    /// It will be applied once something else has happened.
    Waiting(Cause),
    Refused(Cause),
}

/// All that is known of one object.
#[derive(Clone, Debug)]
pub(crate) struct ObservedObject {
    pub(crate) id: ManifestRef,
    pub(crate) outcome: Outcome,
    /// Of what is on the member, which after a refusal is an earlier version.
    pub(crate) health: Health,
    pub(crate) pods: Vec<Arc<Pod>>,
    /// The member's last complaint that it could not create a pod for it.
    pub(crate) failed_create: Option<Cause>,
    /// When it turns ready, if only time stands in the way.
    pub(crate) settles_in: Option<Duration>,
}

impl ObservedObject {
    /// Decides the health of an object whose own status does not.
    pub(crate) fn go_by_pods(&mut self, now: Timestamp) {
        let ReadinessGate::Pods { deadline } = self.health.awaits else { return };
        let (staying, wanted) = (self.count(|pod| !pod.terminating), self.health.wanted);
        let is_ready = if self.pods.is_empty() {
            self.settles_in = deadline.and_then(|it| it.duration_since(now).try_into().ok());
            wanted == Some(0) || deadline.is_some_and(|deadline| deadline <= now)
        } else {
            self.health.why = Some(pods_not_ready());
            self.count(|pod| pod.ready) >= staying.max(wanted.unwrap_or(1))
        };
        if is_ready {
            (self.health.state, self.health.why) = (ObjectState::Ready, None);
        }
    }

    /// A container can crash and be back before its pod is seen to be not ready. A Job is allowed its retries.
    pub(crate) fn note_restart(&mut self, ago: Option<Duration>) {
        let left = ago.and_then(|ago| AFTER_RESTART.checked_sub(ago));
        if left.is_some()
            && self.health.state == ObjectState::Ready
            && !matches!(Role::of(&self.id), Role::Job | Role::CronJob)
        {
            self.health.state = ObjectState::Progressing;
            self.health.why = Some(Cause::new("Restarted", "a container has just been restarted"));
            self.settles_in = left;
        }
    }

    pub(super) fn count(&self, test: impl Fn(&Pod) -> bool) -> i32 {
        i32::try_from(self.pods.iter().filter(|pod| test(pod)).count()).unwrap_or(i32::MAX)
    }

    pub(super) fn unschedulable(&self) -> i32 {
        self.count(|pod| pod.trouble.as_ref().is_some_and(|why| why.reason == UNSCHEDULABLE))
    }

    /// The pods and the workload's status each lag in their own way, so the lower figure counts.
    pub(super) fn ready(&self) -> Option<i32> {
        let has_pods = Role::of(&self.id).has_pods() || !self.pods.is_empty();
        let pods = has_pods.then(|| self.count(|pod| pod.ready));
        let least = pods.into_iter().chain(self.health.ready).min()?;
        Some(least.min(self.health.wanted.unwrap_or(least)))
    }

    pub(super) fn judge(&self) -> (ObjectState, Option<Cause>) {
        let (role, health) = (Role::of(&self.id), &self.health);
        let wanted = health.wanted.unwrap_or(0);
        let is_short = (role.keeps_pods() || !self.pods.is_empty())
            && role != Role::Job
            && self.ready().is_some_and(|ready| ready < wanted);
        match &self.outcome {
            Outcome::Refused(why) => return (ObjectState::Refused, Some(why.clone())),
            Outcome::Waiting(why) => return (ObjectState::Progressing, Some(why.clone())),
            Outcome::Applied if health.finished => return (health.state, health.why.clone()),
            Outcome::Applied => {}
        }
        if health.state == ObjectState::Ready && !is_short && role != Role::Job {
            return (ObjectState::Ready, None);
        }
        let of_pods = self.pods.iter().filter_map(|pod| pod.trouble.as_deref()).min();
        let lacks_pods =
            self.count(|pod| !pod.terminating) < wanted && health.state != ObjectState::Ready;
        match of_pods.or(self.failed_create.as_ref().filter(|_| lacks_pods)) {
            Some(why) => (ObjectState::Failing, Some(why.clone())),
            None if health.state == ObjectState::Ready && is_short => {
                (ObjectState::Progressing, Some(pods_not_ready()))
            }
            None => (health.state, health.why.clone()),
        }
    }

    pub(super) fn status(&self) -> ObjectStatus {
        let (state, why) = self.judge();
        let mut status = ObjectStatus::default();
        (status.object, status.state) = (self.id.clone(), state);
        status.overdue = self.health.overdue && matches!(self.outcome, Outcome::Applied);
        status.replicas = self.health.wanted;
        status.ready_replicas = self.health.wanted.and(self.ready());
        if let Some(why) = why {
            (status.reason, status.message) = (why.reason, why.message);
        }
        status
    }
}
