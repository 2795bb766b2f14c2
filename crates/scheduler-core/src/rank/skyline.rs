//! The best value in each block of a set of targets.

use wide::f32x4;

/// So many blocks make a range, which is passed over as one.
const RANGE: usize = 16;

/// What opening a block shows of its candidates. The default stands for one that is not open.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Summit {
    /// Those that have the block's peak.
    pub(super) members: u64,
    /// The highest value among the rest.
    pub(super) runner_up: f32,
}

/// For each block, a value that none of its candidates is above.
#[derive(Clone, Debug, Default)]
pub(super) struct Skyline(Vec<Range>);

#[derive(Clone, Copy, Debug)]
struct Range {
    /// The highest of the peaks.
    top: f32,
    /// Minus infinity stands for no candidate.
    peaks: [f32; RANGE],
    summits: [Summit; RANGE],
}

impl Range {
    #[inline]
    fn fours(&self) -> [f32x4; 4] {
        std::array::from_fn(|at| f32x4::from_array(self.peaks.as_chunks().0[at]))
    }

    #[inline]
    fn find_top(&mut self) {
        let [a, b, c, d] = self.fours();
        self.top = highest_lane(a.fast_max(b).fast_max(c.fast_max(d)));
    }
}

impl Skyline {
    /// So many blocks, none of them open.
    #[inline]
    pub(super) fn of(blocks: usize, peak: impl Fn(usize) -> f32) -> Self {
        let (top, summits) = (f32::NEG_INFINITY, [Summit::default(); RANGE]);
        let mut ranges = vec![Range { top, peaks: [top; RANGE], summits }; blocks.div_ceil(RANGE)];
        for block in 0..blocks {
            ranges[block / RANGE].peaks[block % RANGE] = peak(block);
        }
        ranges.iter_mut().for_each(Range::find_top);
        Self(ranges)
    }

    #[inline]
    pub(super) fn get(&self, block: usize) -> (f32, Summit) {
        let range = &self.0[block / RANGE];
        (range.peaks[block % RANGE], range.summits[block % RANGE])
    }

    #[inline]
    pub(super) fn set(&mut self, block: usize, found: (f32, Summit)) {
        let range = &mut self.0[block / RANGE];
        (range.peaks[block % RANGE], range.summits[block % RANGE]) = found;
        range.find_top();
    }

    /// The highest peak, unless no block has a candidate. `blocks` becomes those that have it.
    #[inline]
    pub(super) fn highest(&self, blocks: &mut Vec<usize>) -> Option<f32> {
        let highest = self.0.iter().map(|range| range.top).fold(f32::NEG_INFINITY, higher);
        if highest == f32::NEG_INFINITY {
            return None;
        }
        blocks.clear();
        for (at, range) in self.0.iter().enumerate().filter(|(_, range)| range.top >= highest) {
            let fours = range.fours();
            let lanes = |four: usize| fours[four].simd_eq(f32x4::splat(highest)).to_bitmask();
            let mut found = lanes(0) | lanes(1) << 4 | lanes(2) << 8 | lanes(3) << 12;
            while found != 0 {
                blocks.push(RANGE * at + found.trailing_zeros() as usize);
                found &= found - 1;
            }
        }
        Some(highest)
    }
}

/// Unlike `f32::max`, it is one instruction.
#[inline]
fn higher(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline]
pub(super) fn highest_lane(four: f32x4) -> f32 {
    let [a, b, c, d] = four.to_array();
    higher(higher(a, b), higher(c, d))
}
