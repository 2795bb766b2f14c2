//! berth across kcp's workspaces. The tests take turns on one tree, and leave it as they found it.
//!
//! ```text
//! root
//! ├─ org      berth's own workspace
//! │  └─ shop  a tenant
//! ├─ fleet    a provider, with the target fra-1
//! ├─ lab      a tenant, on the shard beta
//! └─ edge     a provider, with the target nyc-1, on the shard beta
//! ```
//!
//! If `BERTH_TEST_KCP` names a kcp binary, the tests that need no faults run on that, with one shard.

mod strictness;
mod tree;

use std::sync::{Mutex, PoisonError};

use self::tree::Tree;
use crate::harness::block_on;

const HOME: &str = "root:org";
const SHOP: &str = "root:org:shop";
const FLEET: &str = "root:fleet";
const LAB: &str = "root:lab";
const EDGE: &str = "root:edge";

/// Runs a test on the stand-in.
fn on_stand_in(test: impl AsyncFnOnce(&Tree)) {
    static SHARED: Mutex<Option<Tree>> = Mutex::new(None);
    borrow(&SHARED, Tree::stand_in(), test);
}

/// Runs a test on a real kcp if there is one, and otherwise on the stand-in.
fn on_kcp(test: impl AsyncFnOnce(&Tree)) {
    static SHARED: Mutex<Option<Tree>> = Mutex::new(None);
    match std::env::var_os("BERTH_TEST_KCP") {
        Some(binary) => borrow(&SHARED, Tree::real(binary.as_ref()), test),
        None => on_stand_in(test),
    }
}

/// A tree on which a test has failed is thrown away.
fn borrow(
    shared: &Mutex<Option<Tree>>,
    start: impl Future<Output = Tree>,
    test: impl AsyncFnOnce(&Tree),
) {
    let mut shared = shared.lock().unwrap_or_else(PoisonError::into_inner);
    let tree = shared.take().unwrap_or_else(|| block_on(start));
    block_on(test(&tree));
    *shared = Some(tree);
}
