//! The sizes past which input is refused.

/// The most bytes of all sources together.
pub const INPUT_LIMIT: usize = 256 << 20;
/// The most lists and maps inside one another, those behind aliases included.
pub const NESTING_LIMIT: usize = 128;
/// The most bytes of memory, by estimate, that the aliases of all sources may expand to.
pub const ALIAS_LIMIT: usize = 512 << 20;
/// The number of errors and warnings after which reading stops.
pub const ERROR_LIMIT: usize = 100_000;
