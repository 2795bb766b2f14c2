//! The targets whose scores have changed of late.

use std::fmt;

use crate::Slot;

/// At least so many changes are remembered.
const REMEMBERED: usize = 4096;

#[derive(Clone, Default)]
pub(crate) struct Changes {
    latest: Vec<Slot>,
    /// How many came before those.
    forgotten: u64,
}

impl Changes {
    #[inline]
    pub(super) fn note(&mut self, slot: Slot) {
        if self.latest.len() == 2 * REMEMBERED {
            self.latest.drain(..REMEMBERED);
            self.forgotten += REMEMBERED as u64;
        }
        self.latest.push(slot);
    }

    /// Notes that any target may have changed.
    pub(super) fn note_all(&mut self) {
        self.forgotten = self.count() + 1;
        self.latest.clear();
    }

    /// How many there have ever been.
    pub(crate) fn count(&self) -> u64 {
        self.forgotten + self.latest.len() as u64
    }

    /// Those after the first `seen`, if they are all remembered.
    pub(crate) fn after(&self, seen: u64) -> Option<&[Slot]> {
        self.latest.get(usize::try_from(seen.checked_sub(self.forgotten)?).ok()?..)
    }
}

/// It is bounded, and no part of the fleet's state.
impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Changes").finish_non_exhaustive()
    }
}
