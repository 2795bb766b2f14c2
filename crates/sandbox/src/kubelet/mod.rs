//! The stand-in for the kubelets of one member. It watches pods and writes their status.

mod image;
mod needs;
mod state;
mod status;

use std::collections::HashMap;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use http::Method;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use serde_json::{Value, json};
use tokio::sync::watch;

use self::state::State;
use crate::api_server::within_deadline;

const TICK: Duration = Duration::from_millis(100);
/// How long a failed call, or a missing Secret, is left before the next try.
const RETRY: Duration = Duration::from_millis(500);
const CALLS_AT_ONCE: usize = 8;

/// When a member's running pods become Ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Readiness {
    /// Once they have run for so long.
    After(Duration),
    /// Not until the member is told otherwise.
    Held,
}

impl Default for Readiness {
    fn default() -> Self {
        Self::After(Duration::ZERO)
    }
}

/// What a test has told a member's kubelet.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) readiness: Readiness,
    pub(crate) crashing: bool,
    pub(crate) nodes_down: bool,
}

/// A pod that is bound to a node.
struct Bound {
    pod: Value,
    seen: Instant,
    started: Option<Instant>,
    deleted: Option<Instant>,
    reported: Option<State>,
    removed: bool,
    not_before: Instant,
}

pub(crate) async fn run(client: Client, settings: watch::Receiver<Settings>) {
    let api = Api::<DynamicObject>::all_with(client.clone(), &ApiResource::erase::<Pod>(&()));
    let config = watcher::Config::default().fields("spec.nodeName!=");
    let mut events = pin!(watcher::watcher(api, config).ready_chunks(256));
    let mut pods = HashMap::new();
    let mut before_relist = HashMap::new();
    loop {
        let batch = tokio::time::timeout(TICK, events.next()).await.ok().flatten();
        let mut failed = false;
        for event in batch.into_iter().flatten() {
            match event {
                Ok(Event::Init) => before_relist.extend(pods.drain()),
                Ok(Event::InitDone) => before_relist.clear(),
                Ok(Event::Apply(pod) | Event::InitApply(pod)) => {
                    let uid = pod.metadata.uid.clone();
                    let known = pods.remove(&uid).or_else(|| before_relist.remove(&uid));
                    pods.insert(uid, Bound::updated(known, json!(pod)));
                }
                Ok(Event::Delete(pod)) => drop(pods.remove(&pod.metadata.uid)),
                Err(_) => failed = true,
            }
        }
        if failed {
            tokio::time::sleep(RETRY).await;
        }
        let settings = *settings.borrow();
        let work: Vec<_> = pods.values_mut().map(|pod| pod.tend(&client, settings)).collect();
        stream::iter(work).for_each_concurrent(CALLS_AT_ONCE, |work| work).await;
    }
}

impl Bound {
    fn updated(known: Option<Self>, pod: Value) -> Self {
        let now = Instant::now();
        let deleted = pod["metadata"]["deletionTimestamp"].is_string().then_some(now);
        match known {
            Some(known) => Self { pod, deleted: known.deleted.or(deleted), ..known },
            None => Self {
                pod,
                seen: now,
                started: None,
                deleted,
                reported: None,
                removed: false,
                not_before: now,
            },
        }
    }

    async fn tend(&mut self, client: &Client, settings: Settings) {
        if self.removed || Instant::now() < self.not_before {
            return;
        }
        let outcome = match self.deleted {
            // With its node down, a pod is marked as not ready, and neither starts nor stops.
            _ if settings.nodes_down => match self.reported {
                Some(State::Ready { .. }) => self.report(client, State::Running).await,
                _ => Ok(()),
            },
            Some(since) if since.elapsed() >= state::seconds(&self.pod, "stop-seconds") => {
                self.remove(client).await
            }
            Some(_) => Ok(()),
            None => self.advance(client, settings).await,
        };
        if let Err(error) = outcome {
            tracing::debug!(pod = self.path(), error, "the kubelet will try again");
            self.not_before = Instant::now() + RETRY;
        }
    }

    async fn advance(&mut self, client: &Client, settings: Settings) -> Result<(), String> {
        if matches!(self.reported, Some(State::Exited(_))) {
            return Ok(());
        }
        let mut waiting = state::unpullable(&self.pod, self.seen.elapsed());
        if waiting.is_none() && self.started.is_none() {
            waiting = self.unmet_need(client).await?;
        }
        let state = if let Some(waiting) = waiting {
            self.started = None;
            self.not_before = Instant::now() + RETRY;
            waiting
        } else {
            let ran = self.started.get_or_insert_with(Instant::now).elapsed();
            let was_ready = matches!(self.reported, Some(State::Ready { .. }));
            if settings.crashing {
                state::crashing(&self.pod)
            } else {
                state::running(&self.pod, ran, settings.readiness, was_ready)
            }
        };
        self.report(client, state).await
    }

    async fn unmet_need(&self, client: &Client) -> Result<Option<State>, String> {
        for need in needs::of(&self.pod) {
            let path = format!("{}/{}s/{}", self.namespace_path(), need.kind, need.name);
            let source = call(client, Method::GET, &path, None).await?;
            if let Some(waiting) = need.unmet_by(source.as_deref()) {
                return Ok(Some(waiting));
            }
        }
        Ok(None)
    }

    async fn report(&mut self, client: &Client, state: State) -> Result<(), String> {
        if self.reported.as_ref() != Some(&state) {
            let status = status::of(&self.pod, &state, Timestamp::now());
            let patch = json!({"metadata": {"uid": self.pod["metadata"]["uid"]}, "status": status});
            call(client, Method::PATCH, &format!("{}/status", self.path()), Some(patch)).await?;
            self.reported = Some(state);
        }
        Ok(())
    }

    async fn remove(&mut self, client: &Client) -> Result<(), String> {
        // A Job holds on to its pod until that has a last phase.
        let held = self.pod["metadata"]["finalizers"].is_array();
        if held && !matches!(self.reported, Some(State::Exited(_))) {
            self.report(client, State::Exited(state::TERMINATED)).await?;
        }
        let uid = &self.pod["metadata"]["uid"];
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
        call(client, Method::DELETE, &self.path(), Some(options)).await?;
        self.removed = true;
        Ok(())
    }

    fn namespace_path(&self) -> String {
        format!("/api/v1/namespaces/{}", text(&self.pod["metadata"]["namespace"]))
    }

    fn path(&self) -> String {
        format!("{}/pods/{}", self.namespace_path(), text(&self.pod["metadata"]["name"]))
    }
}

/// The server's answer, or nothing if the object does not exist.
async fn call(
    client: &Client,
    method: Method,
    path: &str,
    body: Option<Value>,
) -> Result<Option<String>, String> {
    let format = if method == Method::PATCH { "merge-patch+json" } else { "json" };
    let request = http::Request::builder()
        .method(method)
        .uri(path)
        .header(http::header::CONTENT_TYPE, format!("application/{format}"))
        .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
        .map_err(|error| error.to_string())?;
    within_deadline(async {
        match client.request_text(request).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            answer => answer.map(Some),
        }
    })
    .await
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A pod's containers, in the order in which they start.
fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["spec"]["initContainers"]).iter().chain(items(&pod["spec"]["containers"]))
}
