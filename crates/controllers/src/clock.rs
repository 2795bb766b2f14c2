//! The time that the controller is given.

use std::time::{Duration, Instant};

use berth_placement_api::Timestamp;

/// The wall clock's time at the start, and the monotonic clock from there on. Setting the machine's clock
/// therefore makes no target silent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    origin: Timestamp,
    started: Instant,
}

impl Clock {
    pub(crate) fn start() -> Self {
        Self { origin: Timestamp::now(), started: Instant::now() }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.origin.checked_add(self.started.elapsed()).unwrap_or(Timestamp::MAX)
    }

    /// How long it is until a time, which is nothing if that has passed.
    pub(crate) fn until(&self, time: Timestamp) -> Duration {
        time.duration_since(self.now()).try_into().unwrap_or_default()
    }
}
