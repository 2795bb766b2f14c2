//! The time for which a target has lately been NotReady, so that short outages add up to a failover.

use std::time::Duration;

use berth_placement_api::Timestamp;

/// A target must be Ready for so many seconds to work off one second of downtime.
const READY_SECONDS_PER_SECOND: u32 = 10;
/// A target that has been Ready for so long starts afresh.
const FORGOTTEN_AFTER: Duration = Duration::from_mins(10);

/// The downtime that a target had when it last recovered, and when that was.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Downtime(Option<(Duration, Timestamp)>);

impl Downtime {
    /// Of a target that has just recovered from an outage that counted from `since`.
    pub(super) fn until(now: Timestamp, since: Timestamp) -> Self {
        Self(Some((elapsed(since, now), now)))
    }

    /// The time from which an outage that begins now counts, in whole seconds as a hub stores it.
    pub(super) fn outage_counts_from(self, now: Timestamp) -> Timestamp {
        let carried = self.0.map_or(Duration::ZERO, |(downtime, recovered_at)| {
            let ready_for = elapsed(recovered_at, now);
            if ready_for >= FORGOTTEN_AFTER {
                return Duration::ZERO;
            }
            downtime.saturating_sub(ready_for / READY_SECONDS_PER_SECOND)
        });
        let second = now.as_second().saturating_sub_unsigned(carried.as_secs());
        Timestamp::from_second(second).unwrap_or(now)
    }
}

fn elapsed(from: Timestamp, to: Timestamp) -> Duration {
    to.duration_since(from).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn downtime_is_worked_off_slowly_and_forgotten_after_ten_minutes() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let downtime = Downtime::until(at(1100), at(1000));
        let carried = |now| now - downtime.outage_counts_from(at(now)).as_second();
        assert_eq!([1100, 1200, 1690, 1700].map(carried), [100, 90, 41, 0]);
    }
}
