//! Paces the statuses of placements that have very many clusters.
//!
//! A status lists every cluster, and each cluster's report changes it. Unpaced, summing it up and writing it would take
//! time that grows with the square of the fleet, and so slow the very delivery that it describes.

use std::time::Duration;

use berth_placement_api::{PlacementKey, Timestamp};
use foldhash::HashMap;

use crate::after;

/// A placement with no more clusters than this is never kept waiting.
const NARROW: usize = 100;
/// For each cluster, how long a summary keeps that of the next wide placement waiting. It takes a tenth of that.
const SUMMARY: Duration = Duration::from_micros(100);
/// For each cluster, how long a write keeps mere progress from being written: of any wide placement, and of the same one.
const WRITE: Duration = Duration::from_millis(5);
const OWN_WRITE: Duration = Duration::from_millis(20);

#[derive(Debug, Default)]
pub(crate) struct WidePlacements {
    /// When those that wait may be summed up. They take turns, so none starves.
    turns: HashMap<PlacementKey, Timestamp>,
    last_turn_ends: Option<Timestamp>,
    quiet_until: Option<Timestamp>,
}

fn weight(clusters: usize) -> Option<u32> {
    u32::try_from(clusters).ok().filter(|_| clusters > NARROW)
}

impl WidePlacements {
    /// When a placement may be summed up, unless that is now.
    pub(super) fn next_turn(
        &mut self,
        key: &PlacementKey,
        clusters: usize,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let turn = self.turns.remove(key).or_else(|| {
            let (cost, start) =
                (SUMMARY * weight(clusters)?, self.last_turn_ends.map_or(now, |it| it.max(now)));
            self.last_turn_ends = Some(after(start, cost));
            Some(start)
        });
        let turn = turn.filter(|turn| now < *turn)?;
        self.turns.insert(key.clone(), turn);
        Some(turn)
    }

    /// Until when a status that shows only progress is not written, given what its own last write returned.
    pub(super) fn quiet_until(&self, own: Option<Timestamp>) -> Option<Timestamp> {
        own.and(own.max(self.quiet_until))
    }

    /// Notes the write of a status, and returns until when that placement's progress is to wait.
    pub(super) fn note_write(&mut self, clusters: usize, now: Timestamp) -> Option<Timestamp> {
        let weight = weight(clusters)?;
        self.quiet_until = self.quiet_until.max(Some(after(now, WRITE * weight)));
        Some(after(now, OWN_WRITE * weight))
    }

    pub(crate) fn forget(&mut self, key: &PlacementKey) {
        self.turns.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use berth_placement_api::WorkspacePath;

    use super::*;

    #[test]
    fn wide_placements_take_turns_and_narrow_ones_never_wait() {
        let [a, b, narrow] =
            ["a", "b", "narrow"].map(|it| PlacementKey::new(&WorkspacePath::root(), "shop", it));
        let (mut wide, at) =
            (WidePlacements::default(), |it| Timestamp::from_millisecond(it).unwrap());
        assert_eq!(wide.next_turn(&a, 1000, at(0)), None);
        assert_eq!(wide.next_turn(&b, 1000, at(0)), Some(at(100)));
        assert_eq!(wide.next_turn(&a, 1000, at(1)), Some(at(200)));
        assert_eq!(wide.next_turn(&narrow, 100, at(1)), None);
        assert_eq!(wide.next_turn(&b, 1000, at(100)), None);
    }
}
