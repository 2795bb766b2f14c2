//! One resource on one target.

/// Above every amount, as quantities stop short of it.
pub(crate) const UNLIMITED: i64 = i64::MAX;
/// Below every total.
const UNLISTED: i64 = -1;

/// The figures of one resource on one target: cpu in thousandths, and the rest in whole units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// All that it has, if it lists the resource.
    pub total: Option<i64>,
    /// What pods that berth did not place request.
    pub foreign: i64,
    /// What berth has promised.
    pub reserved: i64,
    /// What can still be promised, which is negative once too much is. `None` means no limit.
    pub free: Option<i64>,
}

impl Usage {
    /// The part of the total that is used, which can be above 1. It is 1 where the total is 0.
    #[inline]
    pub fn utilization(&self) -> f64 {
        match self.total {
            Some(total) if total > 0 => (self.foreign as f64 + self.reserved as f64) / total as f64,
            _ => 1.0,
        }
    }
}

/// It is packed so that those of cpu, memory and pods fit two cache lines.
#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed(8))]
pub(super) struct Account {
    /// Wide, so that releasing undoes reserving exactly, whatever decisions claim.
    reserved: i128,
    total: i64,
    foreign: i64,
    /// What berth may promise in all.
    ceiling: i64,
}

impl Default for Account {
    fn default() -> Self {
        Self { reserved: 0, total: UNLISTED, foreign: 0, ceiling: 0 }
    }
}

impl Account {
    /// Takes a target's own figures, and keeps what is reserved.
    pub(super) fn set(&mut self, total: Option<i64>, foreign: i64, ceiling: i64) {
        (self.total, self.foreign, self.ceiling) = (total.unwrap_or(UNLISTED), foreign, ceiling);
    }

    #[inline]
    pub(super) fn book(&mut self, amount: i64) {
        self.reserved += i128::from(amount);
    }

    #[inline]
    pub(super) fn foreign(&self) -> i64 {
        self.foreign
    }

    #[inline]
    pub(super) fn usage(&self) -> Usage {
        let Self { reserved, total, foreign, ceiling } = *self;
        let reserved = i64::try_from(reserved).unwrap_or(i64::MAX);
        let free = (ceiling != UNLIMITED).then(|| ceiling.saturating_sub(reserved));
        Usage { total: (total != UNLISTED).then_some(total), foreign, reserved, free }
    }

    #[inline]
    pub(super) fn free(&self) -> i64 {
        self.usage().free.unwrap_or(UNLIMITED)
    }
}
