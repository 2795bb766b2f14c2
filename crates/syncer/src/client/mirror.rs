//! List, then watch, keeping only a slim form of each object.

use std::time::Duration;

use futures::TryStreamExt;
use http::Request;
use http::header::ACCEPT;
use kube::core::WatchEvent;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::{Fault, JSON, METADATA, Server, backoff, escape, text};

/// Short, because a connection that died silently is noticed only when its watch should have ended.
const WATCH_SECONDS: u64 = 60;

/// Which objects to list or watch.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub(super) path: String,
    selectors: String,
    pub(super) metadata_only: bool,
}

impl Source {
    pub(crate) fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), selectors: String::new(), metadata_only: false }
    }

    pub(crate) fn labels(self, selector: &str) -> Self {
        Self { selectors: format!("{}&labelSelector={}", self.selectors, escape(selector)), ..self }
    }

    pub(crate) fn fields(self, selector: &str) -> Self {
        Self { selectors: format!("{}&fieldSelector={}", self.selectors, escape(selector)), ..self }
    }

    pub(crate) fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    pub(super) fn url(&self, query: &str) -> String {
        format!("{}?{query}{}", self.path, self.selectors)
    }
}

/// News of the mirrored objects.
pub(crate) enum Change<T> {
    /// A complete list: whatever it lacks is gone.
    All(Vec<T>),
    Put(T),
    Gone(T),
    /// Nothing is known until the next `All`.
    Lost,
}

/// Reports every change, for ever.
pub(crate) async fn mirror<T: Send>(
    server: Server,
    source: Source,
    slim: impl Fn(Value) -> T + Send + Sync,
    mut report: impl FnMut(Change<T>) + Send,
) {
    let mut failures = 0;
    loop {
        let mut all = Vec::new();
        let listed = server.list(&source, &mut |object| all.push(slim(object))).await;
        let fault = match listed {
            Err(fault) => fault,
            Ok(mut version) => {
                report(Change::All(all));
                let mut each = |object, gone| {
                    report(if gone {
                        Change::Gone(slim(object))
                    } else {
                        Change::Put(slim(object))
                    });
                };
                loop {
                    match watch(&server, &source, &mut version, &mut each).await {
                        Ok(()) => failures = 0,
                        Err(fault) => break fault,
                    }
                    sleep(Duration::from_millis(100)).await;
                }
            }
        };
        report(Change::Lost);
        // An expired version is routine, and a long outage need not fill the log.
        if !fault.is(410) && failures % 20 == 0 {
            tracing::warn!(path = source.path, error = %fault, "cannot watch; trying again");
        }
        sleep(backoff(failures, Duration::from_secs(4))).await;
        failures += 1;
    }
}

async fn watch(
    server: &Server,
    source: &Source,
    version: &mut String,
    each: &mut (dyn FnMut(Value, bool) + Send),
) -> Result<(), Fault> {
    let url = source.url(&format!(
        "watch=true&allowWatchBookmarks=true&timeoutSeconds={WATCH_SECONDS}&resourceVersion={}",
        escape(version)
    ));
    let request =
        Request::get(url).header(ACCEPT, if source.metadata_only { METADATA } else { JSON });
    let request = request.body(Vec::new()).map_err(|error| Fault::unreachable(&error))?;
    let follow = Box::pin(async {
        let client = server.client();
        let mut events = Box::pin(client.request_events::<Value>(request).await?);
        while let Some(event) = events.try_next().await? {
            let (object, gone) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
                WatchEvent::Deleted(object) => (object, true),
                WatchEvent::Bookmark(bookmark) => {
                    *version = bookmark.metadata.resource_version;
                    continue;
                }
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            };
            text(&object["metadata"]["resourceVersion"]).clone_into(version);
            each(object, gone);
        }
        Ok(())
    });
    match timeout(Duration::from_secs(WATCH_SECONDS + 15), follow).await {
        Ok(Ok(())) => Ok(()),
        Ok(Err(kube::Error::Api(status))) => Err(Fault::Refused {
            code: status.code,
            reason: status.reason,
            message: status.message,
        }),
        Ok(Err(error)) => Err(Fault::unreachable(&error)),
        Err(_) => Err(Fault::Unreachable("the watch fell silent".to_owned())),
    }
}
