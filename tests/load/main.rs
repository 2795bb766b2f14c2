//! Measures berth's binaries against real servers on loopback. Each part prints figures, and stops by itself.
//!
//! ```sh
//! cargo build --release --workspace --bins && cargo test --release --workspace --test load -- hub
//! ```

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod crowd;
#[path = "../live/harness/mod.rs"]
mod harness;
mod hub;
mod members;
mod soak;
mod usage;
mod writes;

const USAGE: &str = "give one of: writes, members [FOLDER], hub [TARGETS BURST PLACEMENTS], fan-out [TARGETS PLACEMENTS], failover [PLACEMENTS], soak [MINUTES]";

fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let number =
        |index: usize, usual| words.get(index).map_or(usual, |it| it.parse().expect(USAGE));
    match words.first().map(String::as_str) {
        Some("writes") => writes::count(),
        Some("members") => members::compare(words.get(1).map(Into::into)),
        Some("hub") => hub::measure(number(1, 1000), number(2, 2000), number(3, 10_000)),
        Some("fan-out") => hub::fan_out(number(1, 2000), number(2, 50)),
        Some("failover") => hub::failover(number(1, 1000)),
        Some("soak") => soak::run(number(1, 20)),
        _ => panic!("{USAGE}"),
    }
}
