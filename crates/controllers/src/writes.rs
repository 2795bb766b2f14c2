//! The requests that are under way. Dropping this ends them at once.

use std::time::{Duration, Instant};

use berth_control::{Address, Answer, RequestId, Resource};
use berth_discovery::{Call, plural};
use berth_hub::Leadership;
use tokio::task::JoinSet;

use crate::Metrics;

/// Short enough for a clean stop within the 30 seconds that Kubernetes gives a pod.
const DEADLINE: Duration = Duration::from_secs(15);

pub(crate) struct Writes {
    requests: JoinSet<Outcome>,
    notices: JoinSet<()>,
    metrics: Metrics,
}

pub(crate) struct Outcome {
    pub(crate) id: RequestId,
    pub(crate) address: Address,
    pub(crate) verb: &'static str,
    pub(crate) answer: Answer,
}

impl Writes {
    pub(crate) fn new(metrics: Metrics) -> Self {
        Self { requests: JoinSet::new(), notices: JoinSet::new(), metrics }
    }

    pub(crate) fn send(
        &mut self,
        id: RequestId,
        address: Address,
        verb: &'static str,
        call: Result<Call, Answer>,
        leadership: Option<Leadership>,
    ) {
        let metrics = self.metrics.clone();
        self.requests.spawn(async move {
            let began = Instant::now();
            let answer = match call {
                Ok(call) => send(call, leadership.as_ref()).await,
                Err(answer) => answer,
            };
            metrics.answered(address.resource, verb, &answer, began.elapsed());
            log(&address, verb, &answer);
            Outcome { id, address, verb, answer }
        });
    }

    /// Writes the status of undiscovered placements one by one, so that strangers cannot crowd out tenants.
    pub(crate) fn notify(&mut self, calls: Vec<Call>, leadership: Option<Leadership>) {
        let metrics = self.metrics.clone();
        self.notices.spawn(async move {
            for call in calls {
                let began = Instant::now();
                let answer = send(call, leadership.as_ref()).await;
                metrics.answered(Resource::Placement, "status", &answer, began.elapsed());
            }
        });
    }

    pub(crate) fn is_done_with_notices(&mut self) -> bool {
        while self.notices.try_join_next().is_some() {}
        self.notices.is_empty()
    }

    pub(crate) async fn next(&mut self) -> Option<Outcome> {
        self.requests.join_next().await.and_then(joined)
    }

    pub(crate) fn try_next(&mut self) -> Option<Outcome> {
        self.requests.try_join_next().and_then(joined)
    }

    /// Waits for every request. Returns whether the outcome of each is known.
    pub(crate) async fn finish(&mut self) -> bool {
        self.notices.abort_all();
        let mut known = true;
        while let Some(outcome) = self.next().await {
            known &= !matches!(outcome.answer, Answer::Unknown(_));
        }
        known
    }
}

async fn send(call: Call, leadership: Option<&Leadership>) -> Answer {
    let lost = || "this controller has lost the Lease".to_owned();
    match leadership {
        None => call.send(DEADLINE).await,
        Some(leadership) if !leadership.is_valid() => Answer::Refused(lost()),
        // A process that was stopped while it connected must not send on waking.
        Some(leadership) => tokio::select! {
            biased;
            () = leadership.lost() => Answer::Unknown(lost()),
            answer = call.send(DEADLINE) => answer,
        },
    }
}

/// A request that is never answered would hold its reservation for ever, so a panic is passed on.
fn joined(result: Result<Outcome, tokio::task::JoinError>) -> Option<Outcome> {
    result.map_err(|error| error.try_into_panic().map(std::panic::resume_unwind)).ok()
}

fn log(address: &Address, verb: &str, answer: &Answer) {
    let Address { resource, workspace, namespace, name } = address;
    let (resource, workspace) = (plural(*resource), workspace.as_str());
    if let Answer::Refused(error) | Answer::Unknown(error) = answer {
        tracing::warn!(verb, resource, workspace, namespace, name, error, "a request failed");
    } else {
        tracing::debug!(
            verb,
            resource,
            workspace,
            namespace,
            name,
            result = crate::metrics::result(answer),
            "request"
        );
    }
}
