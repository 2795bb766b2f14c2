//! Runs berth's binaries against real servers, as a user would.
//!
//! A test calls [`scenario`] to borrow the one shared fleet, or [`alone`] for servers of its own.
//! At most one of each runs at a time, whatever the number of test threads.

// The test targets that include this each use a part of it.
#![allow(dead_code, unused_imports)]

pub(crate) mod bare;
pub(crate) mod documents;
mod fleet;
mod guide;
mod history;
mod lab;
mod probes;
mod rest;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

pub(crate) use self::fleet::{Controller, Fleet, MEMBERS, PATIENT};
pub(crate) use self::lab::{Lab, Outcome, Run, binary};
pub(crate) use self::probes::{fetch, metric};
pub(crate) use self::rest::{Rest, condition, paths};

/// Nothing that works takes nearly this long, even on a busy machine.
pub(crate) const DEADLINE: Duration = Duration::from_mins(2);

/// How long a test waits for anything: [`DEADLINE`], or the seconds in `BERTH_TEST_PATIENCE`.
pub(crate) fn patience() -> Duration {
    let seconds = std::env::var("BERTH_TEST_PATIENCE").ok();
    seconds.map_or(DEADLINE, |seconds| Duration::from_secs(seconds.parse().unwrap()))
}

/// Clients and kubelets outlive the test that started them, so all tests have one runtime.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Runs a future on the runtime of all tests.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(Box::pin(future))
}

/// Runs a test in an empty sandbox of its own.
pub(crate) fn alone(test: impl AsyncFnOnce(&Lab)) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let lab = block_on(Lab::new());
    block_on(test(&lab));
}

/// Runs a test on the shared fleet, in a namespace of its own.
///
/// Afterwards it checks that no target was ever overcommitted, deletes all placements, and puts the fleet
/// back as it was. A fleet on which a test has failed is described and thrown away.
pub(crate) fn scenario(namespace: &str, test: impl AsyncFnOnce(&mut Fleet)) {
    static SHARED: Mutex<Option<Fleet>> = Mutex::new(None);
    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    let mut fleet = shared.take().unwrap_or_else(|| block_on(Fleet::start()));
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        block_on(fleet.enter(namespace));
        block_on(test(&mut fleet));
        block_on(fleet.leave());
    }));
    match outcome {
        Ok(()) => *shared = Some(fleet),
        Err(panic) => {
            let _ = catch_unwind(AssertUnwindSafe(|| block_on(fleet.describe())));
            resume_unwind(panic);
        }
    }
}

/// Polls until `check` passes. When [`patience`] runs out, it fails the test with the last complaint.
pub(crate) async fn eventually<T>(
    what: &str,
    mut check: impl AsyncFnMut() -> Result<T, String>,
) -> T {
    let start = Instant::now();
    loop {
        let asked = Instant::now();
        match check().await {
            Ok(value) => {
                println!("{:5.1?} until {what}", start.elapsed());
                return value;
            }
            Err(last) => {
                assert!(start.elapsed() < patience(), "waited in vain until {what}: {last}");
            }
        }
        // Costly checks leave most of the machine to what they wait for.
        let pause = (4 * asked.elapsed()).clamp(Duration::from_millis(100), Duration::from_secs(1));
        tokio::time::sleep(pause).await;
    }
}

/// For [`eventually`]: passes if the two are equal.
#[allow(clippy::needless_pass_by_value)]
pub(crate) fn same<A, B>(found: A, wanted: B) -> Result<(), String>
where
    A: PartialEq<B> + std::fmt::Debug,
    B: std::fmt::Debug,
{
    if found == wanted { Ok(()) } else { Err(format!("found {found:?}, wanted {wanted:?}")) }
}

/// For [`eventually`]: passes if `found`, as text, contains `words`.
#[allow(clippy::needless_pass_by_value)]
pub(crate) fn mentions(found: impl std::fmt::Display, words: &str) -> Result<(), String> {
    let found = found.to_string();
    if found.contains(words) { Ok(()) } else { Err(format!("no {words:?} in {found}")) }
}
