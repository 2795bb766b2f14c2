//! The targets that have something in common.

use crate::{Slot, TargetSet};

/// Beyond this many targets, passes over words are quicker than visits to slots.
const FEW: usize = 24;

/// A list while it is short, so that a label that is unique to each target costs no bitset each.
#[derive(Clone, Debug)]
pub(crate) enum Posting {
    Few(Vec<Slot>),
    Many(TargetSet),
}

impl Default for Posting {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl Posting {
    pub(crate) fn set(&mut self, slot: Slot, member: bool) {
        match self {
            Self::Many(set) => set.set(slot, member),
            Self::Few(slots) => {
                slots.retain(|&known| known != slot);
                slots.extend(member.then_some(slot));
                if slots.len() > FEW {
                    *self = Self::Many(slots.iter().copied().collect());
                }
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Few(slots) => slots.is_empty(),
            Self::Many(set) => set.is_empty(),
        }
    }

    pub(crate) fn contains(&self, slot: Slot) -> bool {
        match self {
            Self::Few(slots) => slots.contains(&slot),
            Self::Many(set) => set.contains(slot),
        }
    }

    pub(crate) fn for_each(&self, visit: impl FnMut(Slot)) {
        match self {
            Self::Few(slots) => slots.iter().copied().for_each(visit),
            Self::Many(set) => set.iter().for_each(visit),
        }
    }

    pub(crate) fn count_in(&self, other: &TargetSet) -> usize {
        match self {
            Self::Few(slots) => slots.iter().filter(|&&slot| other.contains(slot)).count(),
            Self::Many(set) => {
                let words = set.words().iter().zip(other.words());
                words.map(|(a, b)| (a & b).count_ones() as usize).sum()
            }
        }
    }

    pub(crate) fn add_to(&self, other: &mut TargetSet) {
        match self {
            Self::Few(slots) => other.extend(slots.iter().copied()),
            Self::Many(set) => other.union_with(set),
        }
    }

    pub(crate) fn take_from(&self, other: &mut TargetSet) {
        match self {
            Self::Few(slots) => slots.iter().for_each(|&slot| other.remove(slot)),
            Self::Many(set) => other.subtract(set),
        }
    }

    pub(crate) fn narrow(&self, other: &mut TargetSet) {
        match self {
            Self::Few(slots) => {
                *other = slots.iter().copied().filter(|&slot| other.contains(slot)).collect();
            }
            Self::Many(set) => other.intersect_with(set),
        }
    }
}
