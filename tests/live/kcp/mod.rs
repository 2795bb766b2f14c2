//! berth across kcp's workspaces. The tests take turns on one tree, and leave it as they found it.
//!
//! ```text
//! root
//! ├─ org      berth's own workspace
//! │  └─ shop  a tenant
//! ├─ fleet    a provider, with a target in the EU
//! ├─ lab      a tenant, on the shard beta
//! └─ edge     a provider, with a target in the US, on the shard beta
//! ```
//!
//! Each workspace but `root` has an ordinary user, who administers it and no other.
//!
//! If `BERTH_TEST_KCP` names a kcp binary, the tests run on that, with two shards behind a front-proxy, but for
//! those of faults that only the stand-in can have. `BERTH_TEST_KCP_SHARDS=1` starts one shard, which is quicker.

mod consent;
mod estate;
mod faults;
mod governance;
mod guide;
mod installing;
mod interop;
mod lifecycle;
mod rejoining;
mod shards;
mod strictness;
mod tenancy;
mod tree;
mod views;

use std::sync::{Mutex, PoisonError};

use self::estate::Estate;
use self::tree::Tree;
pub(crate) use self::tree::real_kcp;
use crate::harness::block_on;

const HOME: &str = "root:org";
const SHOP: &str = "root:org:shop";
const FLEET: &str = "root:fleet";
const LAB: &str = "root:lab";
const EDGE: &str = "root:edge";

/// Runs a test on the stand-in.
fn on_stand_in(test: impl AsyncFnOnce(&Estate)) {
    static SHARED: Mutex<Option<Estate>> = Mutex::new(None);
    borrow(&SHARED, Tree::grow(None), test);
}

/// Runs a test on a real kcp if there is one, and otherwise on the stand-in.
fn on_kcp(test: impl AsyncFnOnce(&Estate)) {
    static SHARED: Mutex<Option<Estate>> = Mutex::new(None);
    match real_kcp() {
        Some(programs) => borrow(&SHARED, Tree::grow(Some(programs)), test),
        None => on_stand_in(test),
    }
}

/// Runs a test that needs two shards behind a front. A real kcp of one shard leaves it to the stand-in.
fn on_shards(test: impl AsyncFnOnce(&Estate)) {
    if real_kcp().is_some_and(|it| it.shards().len() > 1) {
        on_kcp(test);
    } else {
        on_stand_in(test);
    }
}

/// A tree on which a test has failed is thrown away.
fn borrow(
    shared: &Mutex<Option<Estate>>,
    start: impl Future<Output = Tree>,
    test: impl AsyncFnOnce(&Estate),
) {
    let mut shared = shared.lock().unwrap_or_else(PoisonError::into_inner);
    let estate = shared.take().unwrap_or_else(|| block_on(Estate::start(start)));
    block_on(test(&estate));
    block_on(estate.tidy());
    *shared = Some(estate);
}
