//! The bounds on one expression, and on one evaluation of it.

/// The most bytes of source text.
pub const SOURCE_BYTES: usize = 8192;
/// The most levels of brackets, calls and operators.
pub const NESTING: usize = 64;
/// The most steps of one evaluation. A step is one operation in a loop, one value that is read or
/// made, or 16 bytes of text, so this bounds memory as well as time.
pub const STEPS: u64 = 250_000;
/// The most characters and character ranges in all patterns together, with repetitions written out.
pub const PATTERN_SIZE: u64 = 10_000;
