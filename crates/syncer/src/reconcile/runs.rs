//! Finds out which run of a Job or a Pod the member has had.

use std::sync::Arc;

use serde_json::Value;

use crate::client::{Fault, Served, Source, escape, text};
use crate::context::Context;
use crate::member::Seen;
use crate::share::{Applied, Cause, Entry, Item, JobResult, LastRun, RunPlan, Share};

/// The reasons for which a Job's controller gives up.
const FAILURES: [&str; 5] = [
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
    "PodFailurePolicy",
];

/// The run that the share of this name should have now.
pub(super) async fn plan(
    context: &Context,
    (name, share): (&str, &Share),
    served: &Served,
    item: &Item,
) -> Result<RunPlan, Fault> {
    let (id, namespace) = (&item.id, &share.spec().member_namespace);
    let (entry, cached) = {
        let cache = context.cache();
        let entry =
            cache.ledger.holders(name, id).find(|it| it.applied.is_some() || it.ending.is_some());
        (entry.cloned().unwrap_or_default(), cache.objects.get(served, namespace, &id.name))
    };
    let manifest = item.manifest();
    let plan_with = |live: Option<&Seen>| {
        RunPlan::new(&manifest["spec"], share.completions(id), &last_run(&entry, live))
    };
    // A cache that has another object than the record may lag, or be ahead.
    let mut live = cached.filter(|seen| entry.uid() == Some(&seen.state.uid));
    if live.is_none() {
        let recorded = plan_with(None);
        if entry.ending.is_some() && recorded.is_unchanged() {
            return Ok(recorded);
        }
        let found = context.member.get(&served.object(namespace, &id.name)).await?;
        live = found.map(|object| Arc::new(Seen::read(served, &object)));
    }
    let is_ours = |seen: &&Seen| seen.is_ours(&share.spec().owner(), id, Some(&entry));
    Ok(plan_with(live.as_deref().filter(is_ours)))
}

fn last_run(entry: &Entry, live: Option<&Seen>) -> LastRun {
    // An object that the record does not know was made just before the syncer stopped, or by another share.
    let entry = Some(entry)
        .filter(|it| live.is_none_or(|seen| it.uid().is_none_or(|uid| uid == seen.state.uid)));
    let ending = entry.and_then(|it| it.ending.as_ref());
    let marks = [
        ending.map(|it| &it.run),
        live.map(|seen| &seen.state.run),
        entry.and_then(|it| it.applied.as_ref()).map(|it| &it.run),
    ];
    LastRun {
        marks: marks.into_iter().flatten().filter(|it| !it.is_empty()).cloned().collect(),
        has_completed: ending.is_some_and(|it| it.failure.is_none()),
        live: live.map(|seen| seen.job),
    }
}

/// How a Job that is gone had ended, if an Event still says that it did.
pub(super) async fn ending_in_events(
    context: &Context,
    namespace: &str,
    job: &Applied,
) -> Result<Option<JobResult>, Fault> {
    let source = Source::new(format!("/api/v1/namespaces/{}/events", escape(namespace)))
        .fields(&format!("involvedObject.kind=Job,involvedObject.uid={}", job.uid));
    let mut ending = None;
    let mut read = |event: Value| {
        let reason = text(&event["reason"]);
        let failure =
            FAILURES.contains(&reason).then(|| Cause::new(reason, text(&event["message"])));
        if failure.is_some() || reason == "Completed" {
            ending = Some(JobResult { run: job.run.clone(), failure });
        }
    };
    context.member.list(&source, &mut read).await?;
    Ok(ending)
}
