//! The history of one target's heartbeats, on the controller's clock.

use std::time::Duration;

use berth_placement_api::Timestamp;
use serde_json::Value;

use crate::after;

/// For a Lease that states no duration.
const USUAL_TIMEOUT: Duration = Duration::from_secs(40);
/// The longest duration that a Lease may state.
const LONGEST_TIMEOUT_SECONDS: u64 = 600;

#[derive(Debug)]
pub(super) struct Heartbeat {
    /// The Lease's `renewTime`, which is only compared: the syncer's clock is never read.
    renewed: Value,
    timeout: Duration,
    renewals: Option<Renewals>,
}

/// When a Lease was seen to be renewed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Renewals {
    pub(super) last: Timestamp,
    /// Since when it has never expired.
    pub(super) unexpired_since: Timestamp,
    /// Since when it has never come halfway to expiring.
    steady_since: Timestamp,
}

/// The history of a target that has no Lease.
pub(super) static NEVER_HEARD: Heartbeat =
    Heartbeat { renewed: Value::Null, timeout: USUAL_TIMEOUT, renewals: None };

impl Heartbeat {
    /// The first sight of a Lease, which says nothing of when it was renewed.
    pub(super) fn new(lease: &Value) -> Self {
        let stated = lease["spec"]["leaseDurationSeconds"].as_u64();
        let timeout = stated
            .map_or(USUAL_TIMEOUT, |it| Duration::from_secs(it.clamp(1, LONGEST_TIMEOUT_SECONDS)));
        Self { renewed: lease["spec"]["renewTime"].clone(), timeout, renewals: None }
    }

    /// Takes a later version of the Lease.
    pub(super) fn observe(&mut self, lease: &Value, now: Timestamp) {
        let old = std::mem::replace(self, Self::new(lease));
        self.renewals = old.renewals;
        if old.renewed != self.renewed {
            let within = |gap| old.renewals.filter(|it| now <= after(it.last, gap));
            self.renewals = Some(Renewals {
                last: now,
                unexpired_since: within(self.timeout).map_or(now, |it| it.unexpired_since),
                steady_since: within(self.timeout / 2).map_or(now, |it| it.steady_since),
            });
        }
    }

    /// When the Lease says that it was renewed. That is the syncer's clock, and so only for people to read.
    pub(super) fn stated_renewal(&self) -> Option<Timestamp> {
        self.renewed.as_str()?.parse().ok()
    }

    /// How long the target may go without a heartbeat.
    pub(super) fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Its renewals, unless the Lease has expired.
    pub(super) fn unexpired(&self, now: Timestamp) -> Option<Renewals> {
        self.renewals.filter(|it| now <= after(it.last, self.timeout))
    }

    /// Whether it has been renewed steadily for about half of the Lease's duration, and still is.
    pub(super) fn is_steady(&self, now: Timestamp) -> bool {
        // A little under half, so that three heartbeats are enough even if the first came late.
        self.renewals.is_some_and(|it| {
            after(it.steady_since, self.timeout * 2 / 5) <= it.last
                && now <= after(it.last, self.timeout / 2)
        })
    }
}
