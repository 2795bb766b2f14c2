//! berth's agent for one member cluster.

fn main() {}
