//! Selecting without sorting all.

use super::ranking::Merit;

/// The best few of all that it is offered.
#[derive(Debug)]
pub(super) struct Shortlist {
    /// It doubles whenever some were left off, so asking again and again stays linear.
    pub(super) wanted: usize,
    pub(super) merits: Vec<Merit>,
    /// The last of the best `wanted`, once some have been left off.
    worst: Option<Merit>,
}

impl Shortlist {
    pub(super) fn new(wanted: usize) -> Self {
        Self { wanted, merits: Vec::new(), worst: None }
    }

    #[inline]
    pub(super) fn offer(&mut self, merit: Merit) {
        if self.worst.is_none_or(|worst| merit < worst) {
            self.merits.push(merit);
            if self.merits.len() == 2 * self.wanted {
                self.worst = Some(*self.merits.select_nth_unstable(self.wanted - 1).1);
                self.merits.truncate(self.wanted);
            }
        }
    }

    /// Ends one list, with the best first.
    pub(super) fn sort(&mut self) {
        self.merits.sort_unstable();
        if self.worst.take().is_some() {
            self.merits.truncate(self.wanted);
            self.wanted = (self.wanted * 2).min(berth_placement_api::limits::TARGETS);
        }
    }
}
