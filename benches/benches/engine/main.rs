//! The engine's benchmarks. They are one program, because each link takes long.
//!
//! | First argument | What it does |
//! |---|---|
//! | `budgets` | Counts instructions under valgrind, and fails above a budget |
//! | `ratios [NAME...]` | Growth, memory, single changes, `survive` and preemption |
//! | `openb FOLDER` | Replays a GPU trace |
//! | `once FILE` | Reads and plans a file as `berth plan -o json` does, for a profiler |
//! | Any other, or none | Criterion's timings, with Criterion's own flags |

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod budgets;
mod once;
mod openb;
mod ratios;
mod timings;

use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["budgets"] => return budgets::check(),
        [budgets::UNDER_VALGRIND] => budgets::do_all(),
        ["ratios", ref names @ ..] => ratios::print(names),
        ["openb", folder] => openb::replay(Path::new(folder)),
        ["once", file] => once::plan(Path::new(file)),
        _ => timings::run(),
    }
    ExitCode::SUCCESS
}
