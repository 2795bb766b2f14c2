//! Runs the watches and the probes that the model orders.

use std::sync::Arc;
use std::time::{Duration, Instant};

use berth_control::{Action, Address, Answer, Event, Interests, Resource};
use berth_hub::{Change, Hub};
use berth_placement_api::Timestamp;
use foldhash::HashMap;
use futures::StreamExt;
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Interval, MissedTickBehavior};

use crate::kinds::{Export, Kind};
use crate::membership::is_terminating;
use crate::model::{FeedId, Model, NoRoute, Order, Source};
use crate::probe::{Finding, Probe, client};
use crate::{Call, DefinitionRead, Figures, Options};

/// The most objects that wait to be taken. Watches pause beyond that, which bounds memory.
const BACKLOG: usize = 64;
/// The most fresh reads that run at a time. Access reviews have a bound of their own.
const MOST_READS: usize = 16;
/// How often the model's timers are looked at.
const PULSE: Duration = Duration::from_millis(250);

/// Follows a hub until it is dropped.
#[derive(Debug)]
pub struct Discovery {
    hub: Hub,
    model: Model,
    sender: mpsc::Sender<Message>,
    inbox: mpsc::Receiver<Message>,
    pulse: Interval,
    tasks: JoinSet<()>,
    watches: HashMap<FeedId, AbortHandle>,
    reads: Arc<Semaphore>,
}

#[derive(Debug)]
enum Message {
    Change(FeedId, Change),
    Finding(Finding),
}

impl Discovery {
    /// Begins to follow a hub, as news is asked for. Call it inside a tokio runtime.
    pub fn start(hub: Hub, options: &Options) -> Self {
        let (sender, inbox) = mpsc::channel(BACKLOG);
        let mut pulse = tokio::time::interval(PULSE);
        pulse.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let model = Model::new(hub.is_kcp(), hub.workspace().clone(), options, Instant::now());
        let (tasks, watches, reads) =
            (JoinSet::new(), HashMap::default(), Arc::new(Semaphore::new(MOST_READS)));
        Self { hub, model, sender, inbox, pulse, tasks, watches, reads }
    }

    /// Waits a moment for news, and returns what there is, which may be none. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Vec<Event> {
        tokio::select! {
            Some(message) = self.inbox.recv() => self.take(message),
            _ = self.pulse.tick() => {}
        }
        self.drain()
    }

    /// The news that has arrived, without waiting.
    pub fn drain(&mut self) -> Vec<Event> {
        for _ in 0..self.inbox.len() {
            if let Ok(message) = self.inbox.try_recv() {
                self.take(message);
            }
        }
        while self.tasks.try_join_next().is_some() {}
        let (events, orders) = self.model.settle(Instant::now());
        orders.into_iter().for_each(|order| self.obey(order));
        events
    }

    /// Whether berth's own watches work, and every shard has been tried.
    pub fn is_synced(&self) -> bool {
        self.model.is_synced()
    }

    /// Lists again what an earlier leader wrote, after which [`Event::Elected`] follows.
    pub fn elect(&mut self, term: i64) {
        self.model.elect(term, Instant::now());
        self.pulse.reset_immediately();
    }

    /// Takes what the controller needs to have found out. On kcp, call it about once a second.
    pub fn follow(&mut self, interests: Interests) {
        self.model.follow(interests, Instant::now());
    }

    /// By URL, each of kcp's endpoints that is watched, and its error if it has one.
    pub fn endpoint_health(&self) -> std::collections::BTreeMap<String, Option<String>> {
        self.model.endpoint_health()
    }

    /// Finds the URL of a request.
    ///
    /// # Errors
    /// The answer, if there is no need or no way to ask the hub.
    pub fn route(&self, address: &Address, action: Action) -> Result<Call, Answer> {
        if matches!(action, Action::Create(_)) && self.model.is_unbinding(address) {
            let workspace = &address.workspace;
            return Err(Answer::Refused(format!("the workspace {workspace} is unbinding berth")));
        }
        let (source, cluster) =
            self.model.route(address).map_err(|reason| match (&reason, &action) {
                // That its kind is no longer served must not take a profile's target away.
                (NoRoute::Unbound(_, Export::Interop), _) => {
                    Answer::Refused(format!("{reason}: run `berth enable --interop` there"))
                }
                (NoRoute::Unbound(..), Action::Get | Action::Delete { .. }) => Answer::NotFound,
                _ => Answer::Refused(reason.to_string()),
            })?;
        let client =
            client(&self.hub, &source).map_err(|error| Answer::Refused(error.to_string()))?;
        Ok(Call::new(client, &cluster, address, action))
    }

    /// Takes note of an object that a call has created, so that its end is told even if no watch ever saw it.
    pub fn created(&mut self, address: &Address, object: &Value) {
        if address.resource != Resource::Event {
            self.model.created(address, object, Instant::now());
        }
    }

    /// The read of a CRD or an API binding that an answer must wait for, if it may show that an object is terminating or gone.
    ///
    /// The controller learns from answers as it does from news, so [`Event::Definition`] and
    /// [`Event::TenantBinding`] must precede both.
    pub fn read_before(
        &mut self,
        address: &Address,
        is_get: bool,
        answer: &Answer,
    ) -> Option<DefinitionRead> {
        let may_show_deletion = match answer {
            Answer::NotFound => true,
            // A read may also find a successor with another uid.
            Answer::Done(object) => is_get || is_terminating(object),
            _ => false,
        };
        may_show_deletion.then(|| self.model.read_definition(address))?
    }

    /// Whether that read has answered, and its news has been handed out.
    pub fn has_answered(&self, read: &DefinitionRead) -> bool {
        self.model.has_answered(read)
    }

    /// The writes that tell placements that the walk does not reach them. The leader asks about once a second.
    pub fn notices(&mut self, now: Timestamp) -> Vec<Call> {
        let mut calls = Vec::new();
        self.model.undiscovered(|source, cluster, address, placement, missing| {
            if let Some(patch) = berth_control::undiscovered(placement, missing, now)
                && let Ok(client) = client(&self.hub, source)
            {
                calls.push(Call::new(client, cluster, address, Action::PatchStatus(patch)));
            }
        });
        calls
    }

    /// Counts for metrics.
    pub fn figures(&self) -> Figures {
        self.model.figures()
    }

    fn take(&mut self, message: Message) {
        match message {
            Message::Change(feed, change) => self.model.take(feed, change, Instant::now()),
            Message::Finding(finding) => self.model.found(finding, Instant::now()),
        }
    }

    fn obey(&mut self, order: Order) {
        let (hub, sender) = (self.hub.clone(), self.sender.clone());
        match order {
            Order::Watch(feed, source, kind) => {
                self.watches.insert(feed, self.tasks.spawn(watch(hub, feed, source, kind, sender)));
            }
            Order::Stop(feed) => self.watches.remove(&feed).iter().for_each(AbortHandle::abort),
            Order::Probe(probe) => {
                let reads = Arc::clone(&self.reads);
                self.tasks.spawn(async move {
                    let _turn = if matches!(probe, Probe::Access { .. }) {
                        None
                    } else {
                        reads.acquire().await.ok()
                    };
                    // Boxed, so that the many which wait their turn stay small.
                    if let Some(finding) = Box::pin(probe.run(&hub)).await {
                        let _ = sender.send(Message::Finding(finding)).await;
                    }
                });
            }
        }
    }
}

async fn watch(hub: Hub, feed: FeedId, source: Source, kind: Kind, sender: mpsc::Sender<Message>) {
    let everywhere = if source == Source::Home { "" } else { "*" };
    let mut changes = match client(&hub, &source) {
        Ok(client) => berth_hub::watch(client, kind.collection().in_cluster(everywhere)),
        Err(error) => futures::stream::iter([Change::Lost(error)]).boxed(),
    };
    while let Some(change) = changes.next().await {
        if sender.send(Message::Change(feed, change)).await.is_err() {
            return;
        }
    }
}
