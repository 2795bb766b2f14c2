//! The loop of one controller, from standby to the end of its term.

use std::time::{Duration, Instant};

use berth_control::{Action, Answer, Controller, Event, Request, Settings};
use berth_discovery::{DefinitionRead, Discovery};
use berth_hub::{Election, Hub, Leadership};
use berth_placement_api::{Timestamp, layout};
use futures::future::{BoxFuture, FutureExt, OptionFuture, pending};
use tokio_util::sync::CancellationToken;

use crate::Options;
use crate::clock::Clock;
use crate::endpoints::EndpointPublisher;
use crate::metrics::Totals;
use crate::writes::{Outcome, Writes};

/// How often the controller is asked for its interests and its figures.
const BEAT: Duration = Duration::from_secs(1);
/// An answer that is held takes the place of a request, so a shard that hangs must not keep it for ever.
const LONGEST_HOLD: Duration = Duration::from_secs(15);

pub(crate) struct Session<'a> {
    hub: &'a Hub,
    options: &'a Options,
    clock: Clock,
    controller: Controller,
    discovery: Discovery,
    writes: Writes,
    endpoints: EndpointPublisher,
    /// The answers that wait for a read of a CRD or an API binding, and since when.
    held_answers: Vec<(DefinitionRead, Instant, Outcome)>,
    leadership: Option<Leadership>,
    /// Whether the controller has been told that it leads.
    elected: bool,
    /// When to tick next.
    wake_at: Option<Timestamp>,
    next_beat: Instant,
    totals: Totals,
}

impl<'a> Session<'a> {
    pub(crate) fn new(hub: &'a Hub, options: &'a Options) -> Self {
        let mut settings = Settings::default();
        settings.home = hub.workspace().clone();
        settings.kcp = hub.is_kcp();
        settings.identity.clone_from(&options.identity);
        settings.concurrency = options.concurrency.max(1);
        settings.pause = options.failover_pause;
        settings.abandon_after = options.abandon_after;
        settings.pacing = options.pacing.clone();
        settings.planner = options.planner.clone();
        settings.publish_namespaces.clone_from(&options.publish_namespaces);
        settings.profile_namespaces.clone_from(&options.profile_namespaces);
        let mut discovery = options.discovery.clone();
        discovery.profiles = !options.profile_namespaces.is_empty();
        Self {
            hub,
            options,
            clock: Clock::start(),
            controller: Controller::new(settings),
            discovery: Discovery::start(hub.clone(), &discovery),
            writes: Writes::new(options.metrics.clone()),
            endpoints: EndpointPublisher::start(hub),
            held_answers: Vec::new(),
            leadership: None,
            elected: false,
            wake_at: None,
            next_beat: Instant::now(),
            totals: Totals::default(),
        }
    }

    /// Returns when it is stopped, or has lost the Lease.
    pub(crate) async fn run(mut self, stop: &CancellationToken) {
        let mut candidacy = self.stand();
        while !stop.is_cancelled() && self.leadership.as_ref().is_none_or(Leadership::is_valid) {
            self.work();
            let pause = self.wake_at.map_or(BEAT, |at| self.clock.until(at).min(BEAT));
            tokio::select! {
                biased;
                () = stop.cancelled() => {}
                leadership = &mut candidacy => {
                    candidacy = pending().boxed();
                    self.discovery.elect(leadership.term());
                    self.leadership = Some(leadership);
                }
                Some(()) = OptionFuture::from(self.leadership.as_ref().map(Leadership::lost)) => {}
                Some(outcome) = self.writes.next() => self.answer(outcome),
                events = self.discovery.next() => self.handle(events),
                () = rest(pause) => {}
            }
        }
        Box::pin(self.end(stop.is_cancelled())).await;
    }

    fn stand(&mut self) -> BoxFuture<'static, Leadership> {
        let Some(timing) = self.options.election else {
            // The Lease's terms are seconds too, so elections can be turned on and off.
            self.discovery.elect(self.clock.now().as_second());
            return pending().boxed();
        };
        let (client, identity) = (self.hub.client(), &self.options.identity);
        let election =
            Election::new(client, layout::SYSTEM_NAMESPACE, layout::CONTROLLER, identity, timing);
        async move { election.win().await }.boxed()
    }

    /// Takes all that has arrived, and lets the controller act on it.
    fn work(&mut self) {
        while let Some(outcome) = self.writes.try_next() {
            self.answer(outcome);
        }
        let events = self.discovery.drain();
        self.handle(events);
        self.release_answers();
        if self.wake_at.is_some_and(|at| at <= self.clock.now()) {
            let began = Instant::now();
            let tick = self.controller.tick(self.clock.now());
            self.options.metrics.ticked(tick.turns, began.elapsed());
            self.wake_at = tick.wake_at;
            tick.requests.into_iter().for_each(|request| self.send(request));
        }
        let synced = self.discovery.is_synced();
        if self.options.ready.send_if_modified(|ready| std::mem::replace(ready, synced) != synced)
            && synced
        {
            tracing::info!("the caches are synced");
        }
        if self.next_beat <= Instant::now() {
            self.beat();
        }
    }

    fn beat(&mut self) {
        let began = Instant::now();
        if self.hub.is_kcp() {
            self.discovery.follow(self.controller.interests());
            if self.elected {
                self.endpoints.set(self.discovery.endpoint_health());
            }
            if self.elected && self.writes.is_done_with_notices() {
                self.writes
                    .notify(self.discovery.notices(self.clock.now()), self.leadership.clone());
            }
        }
        self.options.metrics.show(
            &self.controller.figures(),
            &self.discovery.figures(),
            &mut self.totals,
        );
        // On a great fleet this must not become the main work.
        self.next_beat = Instant::now() + BEAT.max(began.elapsed() * 10);
    }

    fn handle(&mut self, events: Vec<Event>) {
        for event in events {
            if let Event::Elected(term) = event {
                tracing::info!(term, identity = self.options.identity, "leading");
                self.elected = true;
                self.options.metrics.lead(true);
            }
            let now = self.clock.now();
            self.controller.handle(event, now);
            self.wake_at = Some(now);
        }
    }

    fn send(&mut self, request: Request) {
        let Request { id, address, action, .. } = request;
        let verb = verb(&action);
        let call = self.discovery.route(&address, action);
        self.writes.send(id, address, verb, call, self.leadership.clone());
    }

    fn answer(&mut self, outcome: Outcome) {
        if let ("create", Answer::Done(object)) = (outcome.verb, &outcome.answer) {
            self.discovery.created(&outcome.address, object);
        }
        match self.discovery.read_before(&outcome.address, outcome.verb == "get", &outcome.answer) {
            Some(read) => self.held_answers.push((read, Instant::now(), outcome)),
            None => self.pass_on(outcome),
        }
    }

    fn release_answers(&mut self) {
        for (read, since, outcome) in std::mem::take(&mut self.held_answers) {
            if self.discovery.has_answered(&read) {
                self.pass_on(outcome);
            } else if LONGEST_HOLD < since.elapsed() {
                let answer = Answer::Unknown("its CRD or API binding cannot be read".to_owned());
                self.pass_on(Outcome { answer, ..outcome });
            } else {
                self.held_answers.push((read, since, outcome));
            }
        }
    }

    fn pass_on(&mut self, outcome: Outcome) {
        let now = self.clock.now();
        self.controller.answer(outcome.id, outcome.answer, now);
        self.wake_at = Some(now);
    }

    async fn end(mut self, stopped: bool) {
        self.options.ready.send_replace(false);
        self.options.metrics.lead(false);
        if !stopped {
            tracing::warn!("lost the Lease; starting again as a standby");
            return;
        }
        // While a write may still land, the Lease is left to run out.
        if self.writes.finish().await
            && let Some(leadership) = self.leadership
        {
            match leadership.release().await {
                Ok(()) => tracing::info!("released the Lease"),
                Err(error) => {
                    tracing::warn!(%error, "cannot release the Lease, which will run out");
                }
            }
        }
    }
}

/// A timer would take a millisecond even for no time at all.
async fn rest(pause: Duration) {
    if pause.is_zero() { tokio::task::yield_now().await } else { tokio::time::sleep(pause).await }
}

fn verb(action: &Action) -> &'static str {
    match action {
        Action::Create(_) => "create",
        Action::Replace(_) => "update",
        Action::Patch(_) => "patch",
        Action::PatchStatus(_) => "status",
        Action::Delete { .. } => "delete",
        Action::Get => "get",
    }
}
