//! berth's controller: schedules, binds, and sums up status.

fn main() {}
