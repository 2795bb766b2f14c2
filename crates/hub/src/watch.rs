//! List, then watch, for ever.
//!
//! kube builds the requests, but its `watcher` is not used. That does not say when a watch is open or has fallen
//! silent, resumes after a failure without a new list, and has no deadline for a list. It also fails a whole page
//! for one object that it cannot decode, and logs that page, which may hold Secrets.

use std::collections::VecDeque;
use std::pin::Pin;
use std::time::{Duration, Instant};

use futures::stream::BoxStream;
use futures::{AsyncBufRead, AsyncBufReadExt, StreamExt};
use serde_json::Value;

use crate::decode::List;
use crate::error::root_cause;
use crate::source::USUAL_PERIOD;
use crate::{ApiClient, Error, Key, Settings, Source, decode, within};

const PAGE_DEADLINE: Duration = Duration::from_mins(1);
/// How late a server may be in opening a watch. In ending one, it has half of that.
const LATENESS: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// So many watches in a row that end at once and say nothing are an outage.
const MOST_DUDS: u32 = 3;

/// News of a [`Source`].
///
/// The stream goes `Listing`, any number of `Seen`, `Listed`, `Current`, and then `Seen` and `Deleted` as they
/// happen. `Lost`, `Unserved` or a new `Listing` may come at any point, and each ends being current.
#[derive(Debug)]
pub enum Change {
    /// A list begins.
    Listing,
    /// An object exists, and this is its state.
    Seen(Key, Value),
    /// The list is complete: what has not been `Seen` since `Listing` is not in the collection.
    Listed,
    /// The watch is open, so changes arrive as they happen.
    Current,
    /// An object left the collection, and this is its last state.
    Deleted(Key, Value),
    /// Changes may be missed from now on. A new list follows when the server answers again.
    Lost(Error),
    /// kcp's shard does not serve the resource, or not yet. That proves nothing, and the list is tried again.
    Unserved,
}

/// Follows a collection until the stream is dropped. It never ends, and does nothing unless it is polled.
///
/// A watch that merely ends is resumed unnoticed. After a failure it lists again, so that
/// [`Change::Current`] never comes before what was missed. Objects come without `managedFields`.
pub fn watch(client: kube::Client, source: impl Into<Source>) -> BoxStream<'static, Change> {
    watch_with::<Error>(
        ApiClient::new(client, Settings::with_deadline(PAGE_DEADLINE)),
        source.into(),
    )
}

/// As [`watch`], with the settings and the changing credentials of an [`ApiClient`].
pub fn watch_with<E: 'static>(client: ApiClient<E>, source: Source) -> BoxStream<'static, Change> {
    let watcher = Watcher {
        client,
        source,
        step: Step::Start,
        version: String::new(),
        ready: VecDeque::new(),
        pause: Duration::ZERO,
        duds: 0,
    };
    let next = |mut watcher: Watcher<E>| async move { Some((watcher.next().await, watcher)) };
    futures::stream::unfold(watcher, next).boxed()
}

struct Watcher<E> {
    client: ApiClient<E>,
    source: Source,
    step: Step,
    /// Where to resume. It is only ever handed back to the server.
    version: String,
    ready: VecDeque<Change>,
    /// What to wait before the next list.
    pause: Duration,
    duds: u32,
}

enum Step {
    Start,
    Page { token: Option<String> },
    Items(List),
    Open { resumed: bool },
    Read { lines: Pin<Box<dyn AsyncBufRead + Send>>, opened: Instant },
}

impl<E> Watcher<E> {
    /// A watch that is renewed less often than the default is that much more patient, and retries that much
    /// less often. Thousands of syncers watch one hub.
    fn stretched(&self, time: Duration) -> Duration {
        time.mul_f64(self.source.period.div_duration_f64(USUAL_PERIOD).max(1.0))
    }

    async fn next(&mut self) -> Change {
        loop {
            if let Some(change) = self.ready.pop_front() {
                return change;
            }
            let step = match std::mem::replace(&mut self.step, Step::Start) {
                Step::Start => Ok(self.start().await),
                Step::Page { token } => self.page(token).await,
                Step::Items(page) => self.item(page),
                Step::Open { resumed } => self.open(resumed).await,
                Step::Read { lines, opened } => self.read(lines, opened).await,
            };
            match step {
                Ok(step) => self.step = step,
                // The server has forgotten that version, which is routine.
                Err(error) if error.code() == Some(410) && self.pause <= FIRST_PAUSE => {}
                Err(error) => return Change::Lost(error),
            }
        }
    }

    async fn start(&mut self) -> Step {
        tokio::time::sleep(self.pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, self.stretched(LONGEST_PAUSE));
        self.duds = 0;
        self.ready.push_back(Change::Listing);
        Step::Page { token: None }
    }

    async fn page(&mut self, token: Option<String>) -> Result<Step, Error> {
        // For what a shard does not serve, kcp v0.32 gives a 404, and later releases a list with no version.
        let page = match self.client.page(&self.source, token).await {
            Err(error) if error.code() == Some(404) && self.source.spans_workspaces() => None,
            page => Some(page?),
        };
        let Some(page) = page.filter(|it| version_of(&it.outline).is_some()) else {
            self.ready.push_back(Change::Unserved);
            return Ok(Step::Start);
        };
        version_of(&page.outline).unwrap_or_default().clone_into(&mut self.version);
        Ok(Step::Items(page))
    }

    fn item(&mut self, mut page: List) -> Result<Step, Error> {
        if let Some(item) = page.next_item()? {
            self.tell(Change::Seen, item);
            return Ok(Step::Items(page));
        }
        if let token @ Some(_) = page.continue_token() {
            return Ok(Step::Page { token });
        }
        self.ready.push_back(Change::Listed);
        Ok(Step::Open { resumed: false })
    }

    async fn open(&mut self, resumed: bool) -> Result<Step, Error> {
        let (transport, request) = (self.client.transport(), self.source.watch(&self.version)?);
        let lines = within(self.stretched(LATENESS), transport.request_stream(request)).await?;
        if !resumed {
            self.ready.push_back(Change::Current);
        }
        Ok(Step::Read { lines: Box::pin(lines), opened: Instant::now() })
    }

    async fn read(
        &mut self,
        mut lines: Pin<Box<dyn AsyncBufRead + Send>>,
        opened: Instant,
    ) -> Result<Step, Error> {
        // The server ends every watch after its period, so a longer silence is a dead connection.
        let patience = self.source.period + self.stretched(LATENESS) / 2;
        let mut line = Vec::new();
        let read = tokio::time::timeout(patience, lines.read_until(b'\n', &mut line)).await;
        let read = read.map_err(|_| Error::Timeout(patience))?;
        let lasted = opened.elapsed() > LONGEST_PAUSE;
        if lasted {
            (self.pause, self.duds) = (Duration::ZERO, 0);
        }
        if read.is_ok() && line.ends_with(b"\n") {
            self.event(&line)?;
            return Ok(Step::Read { lines, opened });
        }
        self.duds += u32::from(!lasted);
        if self.duds < MOST_DUDS {
            return Ok(Step::Open { resumed: true });
        }
        Err(Error::Broken(
            read.map_or_else(|cause| root_cause(&cause), |_| "watches end at once".into()),
        ))
    }

    fn event(&mut self, line: &[u8]) -> Result<(), Error> {
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let mut event = decode::parse(line, 1)?;
        let object = event.get_mut("object").map(Value::take).unwrap_or_default();
        if let Some(version) = version_of(&object) {
            version.clone_into(&mut self.version);
        }
        match event["type"].as_str() {
            Some("ADDED" | "MODIFIED") => self.tell(Change::Seen, object),
            Some("DELETED") => self.tell(Change::Deleted, object),
            Some("BOOKMARK") => return Ok(()),
            Some("ERROR") => {
                return Err(serde_json::from_value(object)
                    .map_or_else(|e| Error::unreadable(&e), Error::Api));
            }
            _ => return Err(Error::Broken("the answer is no watch event".into())),
        }
        self.duds = 0;
        Ok(())
    }

    fn tell(&mut self, change: fn(Key, Value) -> Change, object: Value) {
        if let Some(key) = Key::of(&object) {
            self.ready.push_back(change(key, self.client.trimmed(object)));
        }
    }
}

fn version_of(object: &Value) -> Option<&str> {
    object["metadata"]["resourceVersion"].as_str().filter(|version| !version.is_empty())
}
