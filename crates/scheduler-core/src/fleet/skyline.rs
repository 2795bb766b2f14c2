//! The best value in each block of a set of targets.

use wide::f32x4;

/// So many peaks are compared before a branch is taken.
const STRIDE: usize = 16;

/// What opening a block shows of its candidates. The default stands for one that is not open.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Summit {
    /// Those that have the block's peak.
    pub(crate) members: u64,
    /// The highest value among the rest.
    pub(crate) runner_up: f32,
}

/// For each block, a value that none of its candidates is above.
#[derive(Clone, Debug, Default)]
pub(crate) struct Skyline {
    /// Filled up to whole strides with minus infinity, which stands for no candidate.
    peaks: Vec<f32>,
    summits: Vec<Summit>,
}

impl Skyline {
    /// So many blocks without candidates.
    pub(crate) fn empty(blocks: usize) -> Self {
        let peaks = vec![f32::NEG_INFINITY; blocks.next_multiple_of(STRIDE)];
        Self { peaks, summits: vec![Summit::default(); blocks] }
    }

    #[inline]
    pub(crate) fn get(&self, block: usize) -> (f32, Summit) {
        (self.peaks[block], self.summits[block])
    }

    #[inline]
    pub(crate) fn set(&mut self, block: usize, (peak, summit): (f32, Summit)) {
        (self.peaks[block], self.summits[block]) = (peak, summit);
    }

    /// The highest peak, unless no block has a candidate. `blocks` becomes those that have it.
    pub(crate) fn highest(&self, blocks: &mut Vec<usize>) -> Option<f32> {
        let strides = || self.peaks.as_chunks::<STRIDE>().0.iter().map(fours);
        let highest = strides().map(|[a, b, c, d]| a.fast_max(b).fast_max(c.fast_max(d)));
        let highest = highest_lane(highest.reduce(f32x4::fast_max)?);
        if highest == f32::NEG_INFINITY {
            return None;
        }
        blocks.clear();
        for (at, stride) in strides().enumerate() {
            let lanes = |four: usize| stride[four].simd_eq(f32x4::splat(highest)).to_bitmask();
            let mut found = lanes(0) | lanes(1) << 4 | lanes(2) << 8 | lanes(3) << 12;
            while found != 0 {
                blocks.push(STRIDE * at + found.trailing_zeros() as usize);
                found &= found - 1;
            }
        }
        Some(highest)
    }
}

#[inline]
fn fours(stride: &[f32; STRIDE]) -> [f32x4; 4] {
    std::array::from_fn(|at| f32x4::from_array(stride.as_chunks().0[at]))
}

#[inline]
pub(crate) fn highest_lane(four: f32x4) -> f32 {
    let higher = |a: f32, b: f32| if a > b { a } else { b };
    let [a, b, c, d] = four.to_array();
    higher(higher(a, b), higher(c, d))
}
