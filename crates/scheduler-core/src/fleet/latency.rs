//! The round trips from one place.

use std::sync::OnceLock;

use crate::set::BLOCK;
use crate::{Slot, TargetSet};

/// The round trip at which the Latency score reaches 0: about half way round the world.
const FARTHEST_MILLISECONDS: f64 = 300.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct Latencies {
    /// Sorted by slot.
    known: Vec<(Slot, f64)>,
    /// Built only for the places that placements ask about.
    columns: OnceLock<Columns>,
}

/// Whole blocks, as far as the last target whose latency is known.
#[derive(Clone, Debug, Default)]
struct Columns {
    /// Rounded up, as limits are whole. An unknown one is above every limit.
    milliseconds: Vec<u32>,
    scores: Vec<f32>,
}

impl Columns {
    fn write(&mut self, slot: Slot, milliseconds: f64) {
        let rows = self.scores.len().max((slot.index() + 1).next_multiple_of(BLOCK));
        self.milliseconds.resize(rows, u32::MAX);
        self.scores.resize(rows, 0.0);
        self.milliseconds[slot.index()] =
            u32::try_from(milliseconds.ceil() as i64).unwrap_or(u32::MAX);
        self.scores[slot.index()] =
            ((1.0 - milliseconds / FARTHEST_MILLISECONDS).max(0.0) * 100.0) as f32;
    }
}

impl Latencies {
    pub(super) fn set(&mut self, slot: Slot, milliseconds: Option<f64>) {
        match (self.known.binary_search_by_key(&slot, |&(slot, _)| slot), milliseconds) {
            (Ok(index), Some(new)) => self.known[index].1 = new,
            (Ok(index), None) => drop(self.known.remove(index)),
            (Err(index), Some(new)) => self.known.insert(index, (slot, new)),
            (Err(_), None) => {}
        }
        if let Some(columns) = self.columns.get_mut() {
            columns.write(slot, milliseconds.unwrap_or(f64::INFINITY));
        }
    }

    fn columns(&self) -> &Columns {
        self.columns.get_or_init(|| {
            let mut columns = Columns::default();
            self.known.iter().for_each(|&(slot, milliseconds)| columns.write(slot, milliseconds));
            columns
        })
    }

    /// The Latency score of each target. One past the end has 0.
    pub(crate) fn scores(&self) -> &[f32] {
        &self.columns().scores
    }

    /// Takes out the targets that are no farther than this.
    pub(crate) fn remove_within(&self, set: &mut TargetSet, most: u32) {
        let blocks = self.columns().milliseconds.as_chunks::<BLOCK>().0;
        for (word, block) in set.words_mut().iter_mut().zip(blocks).filter(|(word, _)| **word != 0)
        {
            *word &= crate::set::bits_where(block, |milliseconds| milliseconds > most);
        }
    }
}
