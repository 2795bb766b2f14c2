//! Taking candidates as they come.
//!
//! It passes over only what no valid set can hold. So if it reaches a size that cannot be
//! bettered, no set of that size comes earlier, and the rest of the fleet need not be ranked.

use super::tally::{Bar, Tally};
use super::{Bounds, Item};

/// After passing over so many, ranking them all is the cheaper way.
const PATIENCE: usize = 128;

/// Candidates in rank order.
pub(crate) trait Stream {
    type Candidate;

    /// The next candidate. `item` becomes its own, and is the same one in each call.
    fn next(&mut self, item: &mut Item) -> Option<Self::Candidate>;

    /// Tells the stream that it may leave out the rest of a domain of one `spread` entry.
    fn close(&mut self, entry: usize, domain: u32);
}

/// The first valid set of this size that holds the first `required` candidates, if it is easy to find.
/// Each comes with its room.
pub(crate) fn take<S: Stream>(
    stream: &mut S,
    bounds: &Bounds,
    size: usize,
    required: usize,
) -> Option<Vec<(S::Candidate, u32)>> {
    let (mut tally, mut taken, mut passed) = (Tally::new(bounds), Vec::with_capacity(size), 0);
    let mut item = Item::within(bounds);
    while tally.size < size {
        let candidate = stream.next(&mut item)?;
        match tally.bar(&item, size) {
            None => {
                tally.add(&item);
                taken.push((candidate, item.room));
                continue;
            }
            Some(Bar::Domain(entry)) => stream.close(entry, item.domains[entry]),
            Some(Bar::Other) => {}
        }
        passed += 1;
        if tally.size < required || passed > PATIENCE {
            return None;
        }
    }
    (tally.is_valid() && size >= required).then_some(taken)
}
