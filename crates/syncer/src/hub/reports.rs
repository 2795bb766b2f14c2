//! Writes the status of the allocation's pages.

use std::sync::Arc;
use std::time::Duration;

use berth_receiver::PageReport;
use serde_json::json;
use tokio::time::sleep;

use crate::client::{Fault, backoff};
use crate::context::Context;

/// If more is due as soon as a status is written, that is a burst, and this wait lets one write cover more of it.
const BURST_PAUSE: Duration = Duration::from_millis(250);
/// The wait doubles for as long as the burst lasts, up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Writes each page's status whenever it differs from the hub's.
pub(crate) async fn write_all(context: Arc<Context>) {
    let (mut failures, mut has_just_written, mut pause) = (0, false, BURST_PAUSE);
    loop {
        let due = context.cache().receiver.due_reports();
        if due.is_empty() {
            (has_just_written, pause) = (false, BURST_PAUSE);
            context.reports_changed.notified().await;
        } else if std::mem::take(&mut has_just_written) {
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        } else if let Some(error) = write_each(&context, due).await {
            if failures % 10 == 0 {
                tracing::warn!(%error, "cannot report on the shares; trying again");
            }
            sleep(backoff(failures, Duration::from_secs(8))).await;
            failures += 1;
        } else {
            (failures, has_just_written) = (0, true);
        }
    }
}

/// Returns the last failure. One page that is refused holds up no other.
async fn write_each(context: &Context, due: Vec<PageReport>) -> Option<Fault> {
    let mut failure = None;
    for report in due {
        // Each report names the generation that it describes, so the spec may have changed meanwhile.
        let operations = json!([
            {"op": "test", "path": "/metadata/uid", "value": report.page_uid},
            {"op": "add", "path": "/status", "value": report.status},
        ]);
        let path = format!("{}/status", context.paths.page(report.page));
        match context.hub.patch(&path, &operations).await {
            Ok(_) => {
                context.metrics().count_hub_write("allocation");
                context.cache().receiver.reported(report);
            }
            Err(error) => failure = Some(error),
        }
    }
    failure
}
