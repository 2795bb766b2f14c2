//! Lists and watches across the workspaces of a shard, from its log.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use kube::core::{Selector, SelectorExt};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::reply::{self, Refusal, Reply};
use super::request::Request;
use super::virtual_workspace::View;
use crate::Shard;
use crate::json::{Lenient, set};
use crate::state::State;
use crate::store::{LogEntry, Stored, World, selector};

const BOOKMARK_EVERY: Duration = Duration::from_secs(10);
const LONGEST_WATCH: u64 = 1800;

/// Which objects a client asked for, and in which form.
struct Query {
    shard: Shard,
    group: String,
    resource: String,
    view: View,
    labels: Selector,
    fields: Selector,
    api_version: String,
    kind: String,
    metadata_only: bool,
}

pub(super) async fn answer(
    state: &Arc<State>,
    shard: Shard,
    view: View,
    request: &Request<'_>,
) -> Result<Reply, Refusal> {
    if !matches!(request.verb(), "list" | "watch") {
        return Err(Refusal::new(405, "only list and watch work across workspaces"));
    }
    if request.namespace.is_some() {
        return Err(Refusal::new(400, "a request across workspaces cannot name a namespace"));
    }
    if !request.parameter("continue").is_empty() {
        return Err(expired());
    }
    state.catch_up(shard).await?;
    let changed = state.changed.subscribe();
    let kind = served_kind(state, shard, &view, request).await?;
    let query = Query::new(shard, view, kind, request)?;
    if request.verb() == "list" {
        return Ok(reply::json(200, &query.list(&mut state.world.lock())));
    }
    let dropped = state.shard(shard).watches.lock().clone();
    let life = request.parameter("timeoutSeconds").parse().ok().filter(|seconds| *seconds > 0);
    let life = Duration::from_secs(life.unwrap_or(LONGEST_WATCH).min(LONGEST_WATCH));
    let cut = async move { drop(tokio::time::timeout(life, dropped.cancelled()).await) };
    let (first, cursor) = query.open(&mut state.world.lock(), request);
    let bookmark_at = request.flag("allowWatchBookmarks").then(|| Instant::now() + BOOKMARK_EVERY);
    let follower = Follower { state: state.clone(), query, changed, cursor, bookmark_at };
    let later = stream::unfold(follower, |mut follower| async {
        Some((stream::iter(follower.next().await?), follower))
    });
    Ok(reply::watch(stream::iter(first).chain(later.flatten()), cut))
}

/// The kind of a resource. Unless a workspace on the shard serves it under the view's identity, that is a 404.
async fn served_kind(
    state: &State,
    shard: Shard,
    view: &View,
    request: &Request<'_>,
) -> Result<String, Refusal> {
    let source = {
        let world = state.world.lock();
        let mut serving = world.on(shard).filter(|cluster| {
            cluster.server.is_some()
                && cluster
                    .bound(request.kind())
                    .is_some_and(|bound| bound.identity == view.identity)
        });
        match serving.next() {
            Some(cluster) => cluster.name.clone(),
            None if view.identity.is_empty() => "root".to_owned(),
            None => return Err(Refusal::not_found()),
        }
    };
    let path = request.path.trim_end_matches('/').rsplit_once('/').map_or("", |(path, _)| path);
    let listing =
        state.server(&source)?.ask(http::Method::GET, path, &Value::Null).await.unwrap_or_default();
    let entry = listing["resources"].items().iter().find(|entry| entry["name"] == request.resource);
    entry.map(|entry| entry["kind"].text().to_owned()).ok_or_else(Refusal::not_found)
}

impl Query {
    fn new(shard: Shard, view: View, kind: String, request: &Request) -> Result<Self, Refusal> {
        let parse = |name| {
            selector::parse(request.parameter(name))
                .ok_or_else(|| Refusal::new(400, format!("the {name} is malformed")))
        };
        let mut terms = request.parameter("fieldSelector").split_terminator(',');
        if terms.any(|term| {
            !matches!(term.split(['=', '!']).next(), Some("metadata.name" | "metadata.namespace"))
        }) {
            return Err(Refusal::new(
                400,
                "only metadata.name and metadata.namespace can be selected",
            ));
        }
        let metadata_only = request.header("accept").contains("as=PartialObjectMetadata");
        let (api_version, kind) = match (metadata_only, request.group) {
            (true, _) => ("meta.k8s.io/v1".to_owned(), "PartialObjectMetadata".to_owned()),
            (false, "") => (request.version.to_owned(), kind),
            (false, group) => (format!("{group}/{}", request.version), kind),
        };
        let (labels, fields) = (parse("labelSelector")?, parse("fieldSelector")?);
        let (group, resource) = (request.group.to_owned(), request.resource.to_owned());
        Ok(Self { shard, group, resource, view, labels, fields, api_version, kind, metadata_only })
    }

    fn shows(&self, stored: &Stored) -> bool {
        if stored.key.kind() != (self.group.as_str(), self.resource.as_str())
            || stored.identity != self.view.identity
        {
            return false;
        }
        let labels = stored.metadata()["labels"].strings();
        let fields =
            [("metadata.name", &stored.key.name), ("metadata.namespace", &stored.key.namespace)];
        self.view.label.as_ref().is_none_or(|(key, value)| labels.get(key) == Some(value))
            && self.labels.matches(&labels)
            && self
                .fields
                .matches(&fields.map(|(field, value)| (field.to_owned(), value.clone())).into())
    }

    fn render(&self, stored: &Stored) -> Value {
        let mut object = if self.metadata_only {
            json!({"metadata": stored.metadata()})
        } else {
            stored.object.clone()
        };
        set(&mut object, &["apiVersion"], self.api_version.as_str());
        set(&mut object, &["kind"], self.kind.as_str());
        object
    }

    /// Every object, and the revision at which they all are.
    fn snapshot(&self, world: &mut World) -> (Vec<Value>, u64) {
        let all =
            world.on(self.shard).flat_map(|cluster| cluster.all((&self.group, &self.resource)));
        let items =
            all.filter(|stored| self.shows(stored)).map(|stored| self.render(stored)).collect();
        let log = &mut world.logs[self.shard.index()];
        log.issue(log.head());
        (items, log.head())
    }

    fn list(&self, world: &mut World) -> Value {
        let (items, revision) = self.snapshot(world);
        let metadata = json!({"resourceVersion": revision.to_string()});
        json!({"apiVersion": self.api_version, "kind": format!("{}List", self.kind), "metadata": metadata, "items": items})
    }

    /// The first events of a watch, and the revision from which it goes on, if it does.
    fn open(&self, world: &mut World, request: &Request) -> (Vec<Value>, Option<u64>) {
        let (from, initial) =
            (request.parameter("resourceVersion"), request.flag("sendInitialEvents"));
        if !initial && !matches!(from, "" | "0") {
            let from =
                from.parse().ok().filter(|from| world.logs[self.shard.index()].was_issued(*from));
            return (
                from.is_none().then(|| event("ERROR", expired().status())).into_iter().collect(),
                from,
            );
        }
        let (items, revision) = self.snapshot(world);
        let end = initial.then(|| {
            let mut end = self.bookmark(revision);
            set(
                &mut end,
                &["object", "metadata", "annotations", "k8s.io/initial-events-end"],
                "true",
            );
            end
        });
        (items.into_iter().map(|item| event("ADDED", item)).chain(end).collect(), Some(revision))
    }

    /// An object that leaves the view looks deleted.
    fn event(&self, change: &LogEntry) -> Option<Value> {
        let [before, after] = [&change.before, &change.after]
            .map(|side| side.as_deref().filter(|stored| self.shows(stored)));
        let (what, stored) = match (before, after) {
            (None, after) => ("ADDED", after?),
            (Some(_), Some(after)) => ("MODIFIED", after),
            (Some(before), None) => ("DELETED", before),
        };
        let mut object = self.render(stored);
        set(&mut object, &["metadata", "resourceVersion"], change.revision.to_string());
        Some(event(what, object))
    }

    fn bookmark(&self, revision: u64) -> Value {
        let metadata = json!({"resourceVersion": revision.to_string()});
        event(
            "BOOKMARK",
            json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata}),
        )
    }
}

/// An open watch.
struct Follower {
    state: Arc<State>,
    query: Query,
    changed: watch::Receiver<()>,
    cursor: Option<u64>,
    bookmark_at: Option<Instant>,
}

impl Follower {
    async fn next(&mut self) -> Option<Vec<Value>> {
        loop {
            let events = self.read()?;
            if !events.is_empty() {
                return Some(events);
            }
            let _ = timeout_at(
                self.bookmark_at.unwrap_or_else(|| Instant::now() + BOOKMARK_EVERY),
                self.changed.changed(),
            )
            .await;
        }
    }

    fn read(&mut self) -> Option<Vec<Value>> {
        let mut world = self.state.world.lock();
        let log = &mut world.logs[self.query.shard.index()];
        let Some(changes) = log.after(self.cursor.take()?) else {
            return Some(vec![event("ERROR", expired().status())]);
        };
        let mut events: Vec<_> = changes
            .filter_map(|change| Some((change.revision, self.query.event(change)?)))
            .collect();
        if self.bookmark_at.is_some_and(|at| at <= Instant::now()) {
            self.bookmark_at = Some(Instant::now() + BOOKMARK_EVERY);
            events.push((log.head(), self.query.bookmark(log.head())));
        }
        self.cursor = Some(log.head());
        events.iter().for_each(|(revision, _)| log.issue(*revision));
        Some(events.into_iter().map(|(_, event)| event).collect())
    }
}

fn event(what: &str, object: Value) -> Value {
    let mut event = json!({"type": what});
    event["object"] = object;
    event
}

fn expired() -> Refusal {
    Refusal::new(410, "too old resource version")
}
