//! The writes that one placement costs the hub, with real syncers and members.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::harness::documents::{evenly, only_on, placed};
use crate::harness::{Fleet, scenario};
use crate::usage::mebibytes;

/// Longer than any write is put off.
const AFTERMATH: Duration = Duration::from_secs(15);

pub(crate) fn count() {
    scenario("writes", async |fleet| {
        for (name, targets, spec) in [("one", 1, only_on("a")), ("three", 3, evenly())] {
            tokio::time::sleep(AFTERMATH).await;
            let start = fleet.hub.audit().unwrap().len();
            fleet.apply(&placed(name, 3, spec)).await;
            fleet.wait_ready(name).await;
            let until_ready = since(fleet, start);
            tokio::time::sleep(AFTERMATH).await;
            for (when, writes) in [("until Ready", until_ready), ("in all", since(fleet, start))] {
                let sum: usize = writes.values().sum();
                println!("== on {targets} of the targets: {sum} writes {when}: {writes:?}");
            }
        }
        println!("== an idle syncer: {:.0} MiB", mebibytes(&fleet.syncers[0], "VmRSS"));
    });
}

/// berth's writes after this place in the audit log, by resource, but for the Leases.
fn since(fleet: &Fleet, start: usize) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for request in fleet.hub.audit().unwrap().split_off(start) {
        if request.is_write() && request.user.contains(":berth-") && request.resource != "leases" {
            let resource = format!("{}/{}", request.resource, request.subresource);
            *counts.entry(resource.trim_end_matches('/').to_owned()).or_default() += 1;
        }
    }
    counts
}
