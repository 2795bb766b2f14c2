//! How the syncer uses `berth_hub`'s client: its settings, what a failure means, and watches as whole lists.

use std::mem::{replace, take};
use std::time::Duration;

use berth_hub::{ApiClient, Settings};
pub(crate) use berth_hub::{Served, Source, escape, root_of};
pub(crate) use berth_manifests::group_of;
use futures::StreamExt;
use serde_json::Value;

/// The field manager of all that the syncer applies. Changing it would strand every field.
pub(crate) const MANAGER: &str = "berth-syncer";

pub(crate) const SETTINGS: Settings = Settings {
    read_deadline: Duration::from_secs(20),
    // Longer than an admission webhook may take, so that the server says which one hangs.
    write_deadline: Duration::from_secs(40),
    // A page is held in memory, of which a syncer has little.
    page_size: 50,
    field_manager: MANAGER,
    // Drift shows in them.
    keeps_managed_fields: true,
    throttled_pauses: &[],
};

/// Short, because a connection that died silently is noticed only when its watch should have ended.
const WATCH_PERIOD: Duration = Duration::from_mins(1);

/// The hub or the member.
pub(crate) type Server = ApiClient<Fault>;

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Fault {
    /// The server judged the request.
    #[error("{message}")]
    Refused { code: u16, reason: String, message: String },
    /// Nothing was learnt about the request.
    #[error("{0}")]
    Unreachable(String),
}

impl Fault {
    pub(crate) fn is(&self, status: u16) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == status)
    }
}

impl From<berth_hub::Error> for Fault {
    fn from(error: berth_hub::Error) -> Self {
        let message = error.message();
        match error.status() {
            Some(status) if !matches!(status.code, 401 | 429) => {
                Self::Refused { code: status.code, reason: status.reason.clone(), message }
            }
            _ => Self::Unreachable(message),
        }
    }
}

/// News of the mirrored objects.
pub(crate) enum MirrorEvent<T> {
    /// A complete list: whatever it lacks is gone.
    All(Vec<T>),
    Put(T),
    Gone(T),
    /// Nothing is known until the next `All`.
    Lost,
}

/// Reports every change, for ever, keeping only a slim form of each object.
pub(crate) async fn mirror<T: Send>(
    server: Server,
    source: Source,
    slim: impl Fn(Value) -> T + Send + Sync,
    mut report: impl FnMut(MirrorEvent<T>) + Send,
) {
    use berth_hub::Change as Watched;
    let path = source.path().to_owned();
    let mut changes = berth_hub::watch_with(server, source.renewed_every(WATCH_PERIOD));
    let (mut all, mut is_listed, mut failures) = (Vec::new(), false, 0_u64);
    while let Some(change) = changes.next().await {
        let mut failure = None;
        match change {
            Watched::Seen(_, object) if is_listed => report(MirrorEvent::Put(slim(object))),
            Watched::Seen(_, object) => all.push(slim(object)),
            Watched::Deleted(_, object) => report(MirrorEvent::Gone(slim(object))),
            Watched::Listed => {
                is_listed = true;
                report(MirrorEvent::All(take(&mut all)));
            }
            Watched::Current => failures = 0,
            Watched::Listing | Watched::Lost(_) | Watched::Unserved => {
                all.clear();
                if replace(&mut is_listed, false) {
                    report(MirrorEvent::Lost);
                }
                failure = match change {
                    Watched::Lost(error) => Some(error.message()),
                    Watched::Unserved => Some("the server does not serve it yet".to_owned()),
                    _ => None,
                };
            }
        }
        if let Some(error) = failure {
            // A long outage need not fill the log.
            if failures % 20 == 0 {
                tracing::warn!(path, %error, "cannot watch; trying again");
            }
            failures += 1;
        }
    }
}

/// A text field, which is empty if it is absent.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a list field, which has none if it is absent.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The pause after so many failures in a row.
pub(crate) fn backoff(failures: u32, longest: Duration) -> Duration {
    (Duration::from_millis(250) * (1 << failures.min(12))).min(longest)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A server that gives these answers in turn.
    fn answering(answers: Vec<(u16, Value)>) -> kube::Client {
        let mut answers = answers.into_iter();
        let service = tower::service_fn(move |_| {
            let (code, answer) = answers.next().unwrap_or((503, Value::Null));
            let body = kube::client::Body::from(format!("{answer}\n").into_bytes());
            std::future::ready(http::Response::builder().status(code).body(body))
        });
        kube::Client::new(service, "default")
    }

    #[tokio::test]
    async fn a_mirror_reports_only_whole_lists_and_says_when_it_is_behind() {
        let object = |name: &str| json!({"metadata": {"name": name, "managedFields": []}});
        let page = move |name: &str, next: &str| {
            let metadata = json!({"resourceVersion": "1", "continue": next});
            (200, json!({"metadata": metadata, "items": [object(name)]}))
        };
        let first = answering(vec![
            page("partial", "more"),
            (500, Value::Null),
            (200, json!({"metadata": {}, "items": []})),
            page("a", "more"),
            page("b", ""),
            (200, json!({"type": "DELETED", "object": object("a")})),
            (200, json!({"type": "ERROR", "object": {"code": 410}})),
        ]);
        let server = Server::new(first, SETTINGS);
        let slim = |it: Value| {
            assert!(it["metadata"]["managedFields"].is_array());
            text(&it["metadata"]["name"]).to_owned()
        };
        let (sender, reports) = futures::channel::mpsc::unbounded();
        let renewed = server.clone();
        let report = move |change: MirrorEvent<String>| {
            let words = match change {
                MirrorEvent::All(all) => format!("all {}", all.join(" ")),
                MirrorEvent::Put(name) => format!("put {name}"),
                MirrorEvent::Gone(name) => format!("gone {name}"),
                MirrorEvent::Lost => {
                    renewed.switch_to(answering(vec![page("c", "")]));
                    "lost".to_owned()
                }
            };
            sender.unbounded_send(words).unwrap();
        };
        tokio::spawn(mirror(server, Source::new("/api/v1/pods"), slim, report));
        let reports = tokio::time::timeout(WATCH_PERIOD, reports.take(4).collect::<Vec<_>>());
        assert_eq!(reports.await.unwrap(), ["all a b", "gone a", "lost", "all c"]);
    }
}
