//! List, then watch, keeping only a slim form of each object.
//!
//! Unlike `berth_hub::watch` it reads small pages or only metadata, keeps `managedFields`, by which drift
//! shows, and goes on with a renewed token.

use std::io::ErrorKind;
use std::pin::pin;
use std::time::Duration;

use berth_hub::raw;
use futures::AsyncBufReadExt;
use http::Request;
use http::header::{ACCEPT, ACCEPT_ENCODING};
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
    let accept = if source.metadata_only { METADATA } else { JSON };
    // kube can decompress only the first event of a watch.
    let request = Request::get(url).header(ACCEPT, accept).header(ACCEPT_ENCODING, "identity");
    let request = request.body(Vec::new()).map_err(|it| Fault::Unreachable(it.to_string()))?;
    let follow = Box::pin(async {
        let lines =
            server.client().request_stream(request).await.map_err(berth_hub::Error::from)?;
        let mut lines = pin!(lines);
        loop {
            let mut line = Vec::new();
            match lines.read_until(b'\n', &mut line).await {
                Ok(_) if line.ends_with(b"\n") => {}
                Err(error) if error.kind() != ErrorKind::UnexpectedEof => {
                    return Err(Fault::Unreachable(error.to_string()));
                }
                // An event that was cut short comes again when the watch is resumed.
                _ => return Ok(()),
            }
            if line.trim_ascii().is_empty() {
                continue;
            }
            let mut event = raw::parse(&line, 1)?;
            drop(line);
            let object = event.get_mut("object").map(Value::take).unwrap_or_default();
            let type_ = text(&event["type"]);
            if !matches!(type_, "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK") {
                let code = object["code"].as_u64().unwrap_or(500);
                return Err(Fault::of_status(code as u16, &object));
            }
            text(&object["metadata"]["resourceVersion"]).clone_into(version);
            if type_ != "BOOKMARK" {
                each(object, type_ == "DELETED");
            }
        }
    });
    let silent = |_| Fault::Unreachable("the watch fell silent".to_owned());
    timeout(Duration::from_secs(WATCH_SECONDS + 15), follow).await.map_err(silent)?
}
