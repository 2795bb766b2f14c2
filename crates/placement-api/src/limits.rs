//! The sizes past which input is refused.

/// The most targets in one fleet.
pub const TARGETS: usize = 100_000;
/// The most placements in one plan.
pub const PLACEMENTS: usize = 1_000_000;
/// The most replicas of one placement, and so the most on one target.
pub const REPLICAS: u32 = 1_000_000;
/// The most shares on one page of a target's allocation. Every write stores a whole page.
pub const SHARES_PER_PAGE: usize = 64;
/// The largest weight of a target in a division.
pub const WEIGHT: u32 = 1_000_000;
/// The most `spread` entries of one placement.
pub const SPREAD_ENTRIES: usize = 16;
/// The most rules of one policy or placement.
pub const RULES: usize = 64;
