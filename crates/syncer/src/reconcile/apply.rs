//! Applies a share's manifests: look at each object, claim it, save the record, and only then write.

use std::sync::Arc;
use std::time::Duration;

use berth_placement_api::ObjectState;
use tokio::time::Instant;

use super::deletion::ClaimKeeper;
use super::pass::{LONGEST_PAUSE, Pass};
use super::runs;
use crate::client::{Fault, Served};
use crate::member::Seen;
use crate::share::{Cause, Entry, Item, JobResult, Role, Share, Stage};
use crate::status::{Health, ObservedObject, Outcome};

/// After this, what is still waited for counts as refused, and stops holding back the rest.
const PATIENCE: Duration = Duration::from_mins(1);

/// One object of the share on the member.
pub(super) struct ObjectLocation<'a> {
    pub(super) item: &'a Item,
    pub(super) served: Served,
    /// Empty if it is cluster-scoped.
    pub(super) namespace: &'a str,
    /// What is there, which is the share's own.
    pub(super) seen: Option<Arc<Seen>>,
}

impl ObjectLocation<'_> {
    pub(super) fn path(&self) -> String {
        self.served.object(self.namespace, &self.item.id.name)
    }
}

/// What a look at an object leads to.
enum Step<'a> {
    Keep(ObjectLocation<'a>),
    Ended(JobResult),
    Write(ObjectLocation<'a>),
    Stop(Outcome),
}

/// The member's no is an outcome. Its silence ends the pass.
pub(super) fn refusal(fault: Fault) -> Result<Cause, Fault> {
    match fault {
        Fault::Refused { reason, message, .. } => {
            let reason = match reason.as_str() {
                "" if message.starts_with("failed to create typed patch") => "Invalid",
                "" => "Refused",
                reason => reason,
            };
            Ok(Cause::new(reason, message))
        }
        Fault::Unreachable(_) => Err(fault),
    }
}

impl Pass<'_> {
    pub(super) async fn apply_all(&mut self, share: &Share) -> Result<Vec<ObservedObject>, Fault> {
        let mut standings = Vec::new();
        if let Some(outcome) = self.enter_namespace(share).await? {
            let outcome = self.within_patience(outcome);
            standings.extend(
                share.items.iter().map(|it| self.observed_object(&it.id, outcome.clone(), None)),
            );
        } else {
            // The scope of a custom kind is known only once its definition is served.
            let split = share.items.partition_point(|it| Stage::of(&it.id) == Stage::Definitions);
            let (definitions, others) = share.items.split_at(split);
            self.apply_some(share, definitions, &mut standings).await?;
            self.apply_some(share, others, &mut standings).await?;
        }
        if standings.iter().all(|it| it.outcome == Outcome::Applied) {
            self.memory.waiting_since = None;
        } else {
            self.retry_in(LONGEST_PAUSE);
        }
        Ok(standings)
    }

    async fn apply_some(
        &mut self,
        share: &Share,
        items: &[Arc<Item>],
        standings: &mut Vec<ObservedObject>,
    ) -> Result<(), Fault> {
        let mut planned = Vec::new();
        for item in items {
            planned.push(self.with_run(share, item).await?);
        }
        let (items, mut steps) = (&planned, Vec::new());
        for item in items {
            let step = match self.look(share, item, standings).await {
                Ok(step) => step,
                Err(fault) => Step::Stop(Outcome::Refused(refusal(fault)?)),
            };
            steps.push(self.claim(item, step));
        }
        self.save().await?;
        for (item, step) in items.iter().zip(steps) {
            let (outcome, health) = match step {
                Step::Keep(place) => (Outcome::Applied, place.seen.map(|it| it.health.clone())),
                Step::Ended(ending) => (Outcome::Applied, Some(Health::ended(ending.failure))),
                Step::Stop(outcome) => (outcome, None),
                Step::Write(place) => {
                    match awaited(item, standings).filter(|_| self.waited() < PATIENCE) {
                        Some(why) => (Outcome::Waiting(why), None),
                        None => self.write(share, place).await?,
                    }
                }
            };
            let outcome = self.within_patience(outcome);
            let mut observed_object = self.observed_object(&item.id, outcome, health);
            if item.run.has_more && observed_object.health.state == ObjectState::Completed {
                observed_object.health = Health::between_runs();
                self.retry_in(Duration::from_millis(200));
            }
            standings.push(observed_object);
        }
        Ok(())
    }

    /// A Job or a Pod with the run that is due, and any other item as it is.
    async fn with_run(&self, share: &Share, item: &Arc<Item>) -> Result<Arc<Item>, Fault> {
        if !item.runs_once || item.validation_error().is_some() {
            return Ok(item.clone());
        }
        let Some(served) = self.context.served(&item.api_version, &item.id.kind).await? else {
            return Ok(item.clone());
        };
        let run = runs::plan(self.context, (self.name, share), &served, item).await?;
        Ok(Arc::new(item.with_run(run)))
    }

    fn waited(&self) -> Duration {
        self.memory.waiting_since.map(|since| since.elapsed()).unwrap_or_default()
    }

    fn within_patience(&mut self, outcome: Outcome) -> Outcome {
        let Outcome::Waiting(why) = outcome else { return outcome };
        let waited = self.memory.waiting_since.get_or_insert_with(Instant::now).elapsed();
        self.retry_in((waited / 4).clamp(Duration::from_millis(200), Duration::from_secs(10)));
        if waited < PATIENCE { Outcome::Waiting(why) } else { Outcome::Refused(why) }
    }

    fn claim<'a>(&self, item: &Item, step: Step<'a>) -> Step<'a> {
        let namespaced = match &step {
            Step::Stop(_) => return step,
            Step::Ended(_) => true,
            Step::Keep(place) | Step::Write(place) => place.served.namespaced,
        };
        let cache = &mut *self.context.cache();
        if let Err(why) =
            cache.ledger.claim(self.name, item, namespaced, cache.receiver.allocation())
        {
            return Step::Stop(Outcome::Refused(why));
        }
        let record = cache.ledger.records.get_mut(self.name);
        if let (Step::Ended(ending), Some(entry)) =
            (&step, record.and_then(|it| it.entry_mut(&item.id)))
        {
            entry.ending = Some(JobResult { run: item.run.mark.clone(), ..ending.clone() });
        }
        step
    }

    async fn look<'a>(
        &mut self,
        share: &'a Share,
        item: &'a Item,
        earlier: &[ObservedObject],
    ) -> Result<Step<'a>, Fault> {
        let refuse =
            |reason, message: String| Ok(Step::Stop(Outcome::Refused(Cause::new(reason, message))));
        if let Some(why) = item.validation_error() {
            return Ok(Step::Stop(Outcome::Refused(why)));
        }
        let (id, version) = (&item.id, &item.api_version);
        let Some(served) = self.context.served(version, &id.kind).await? else {
            return Ok(Step::Stop(unserved(share, item, earlier)));
        };
        if !served.namespaced && !share.spec().cluster_scoped {
            let message = "it is cluster-scoped, and the target's allowClusterScoped does not list this tenant";
            return refuse("Forbidden", message.to_owned());
        }
        let namespace = if served.namespaced { share.spec().member_namespace.as_str() } else { "" };
        let (entry, cached, ending) = {
            let cache = self.context.cache();
            let entry = cache.ledger.records.get(self.name).and_then(|it| it.entry(id)).cloned();
            let watched =
                entry.as_ref().and_then(Entry::uid).and_then(|uid| cache.objects.ending(uid));
            let holders = item.runs_once.then(|| cache.ledger.holders(self.name, id));
            let recorded = holders.into_iter().flatten().filter_map(|it| it.ending.as_ref());
            let ending = recorded.chain(watched).find(|it| item.run.is(&it.run));
            (entry, cache.objects.get(&served, namespace, &id.name), ending.cloned())
        };
        let entry = entry.as_ref();
        if let Some(ending) = ending {
            return Ok(Step::Ended(ending));
        }
        if let Some(level) = self.unenforced
            && let Some(outcome) = self.memory.admissions.check(self.context, level, item).await?
        {
            return Ok(Step::Stop(outcome));
        }
        let mut place = ObjectLocation { item, served, namespace, seen: cached.clone() };
        if cached.as_ref().is_some_and(|seen| seen.is_intact(item, entry)) {
            return Ok(Step::Keep(place));
        }
        if let Some(outcome) = self.paused(id) {
            return Ok(Step::Stop(outcome));
        }

        // The cache may lag, and holds nobody else's objects.
        let found = self.context.member.get(&place.path()).await?;
        place.seen = found.map(|object| Arc::new(Seen::read(&place.served, &object)));
        let Some(seen) = place.seen.clone() else {
            return self.absent(place, entry, cached.is_some()).await;
        };
        if !seen.is_ours(&share.spec().owner(), id, entry) {
            refuse(Cause::CONFLICT, unmanaged(item))
        } else if seen.deleted.is_some() {
            ClaimKeeper::new(self.context).delete(&place.served, &seen).await?;
            Ok(Step::Stop(Outcome::Waiting(being_deleted())))
        } else if seen.is_intact(item, entry) {
            Ok(Step::Keep(place))
        } else {
            Ok(Step::Write(place))
        }
    }

    /// A missing object is made, unless it is a Job that has had its run.
    async fn absent<'a>(
        &self,
        place: ObjectLocation<'a>,
        entry: Option<&Entry>,
        is_cached: bool,
    ) -> Result<Step<'a>, Fault> {
        let item = place.item;
        let applied = entry.and_then(|entry| entry.applied.as_ref());
        let Some(applied) = applied.filter(|it| item.runs_once && item.run.is(&it.run)) else {
            return Ok(Step::Write(place));
        };
        let (ending, was_cut_short) = {
            let objects = &self.context.cache().objects;
            (objects.ending(&applied.uid).cloned(), objects.was_cut_short(&applied.uid))
        };
        if let Some(ending) = ending {
            return Ok(Step::Ended(ending));
        } else if is_cached {
            // The watch is about to tell how it ended.
            return Ok(Step::Stop(Outcome::Waiting(being_deleted())));
        } else if was_cut_short {
            return Ok(Step::Write(place));
        }
        // It went while nobody watched. A TTL is the likely cause, and running twice is the worse mistake.
        let told = runs::ending_in_events(self.context, place.namespace, applied).await?;
        let assumed = item.expires.then(|| JobResult { run: applied.run.clone(), failure: None });
        Ok(told.or(assumed).map_or(Step::Write(place), Step::Ended))
    }
}

/// Why an object is in the way. An orphaned one has lost berth's marks, so it looks like a stranger's.
fn unmanaged(item: &Item) -> String {
    let cure = if item.id.group == "apps" {
        "delete it on the cluster with `kubectl delete --cascade=orphan`, which keeps its pods"
    } else {
        "delete it on the cluster, unless it holds data that you need"
    };
    format!(
        "it exists, and berth does not manage it for this tenant: an orphaning deletion left it \
         there, or somebody else made it. berth takes over no object, so rename it in the \
         manifests. Or, if it is yours, {cure}, and berth makes it again"
    )
}

pub(super) fn being_deleted() -> Cause {
    Cause::new("Terminating", "it is being deleted, and will be made again once it is gone")
}

fn unserved(share: &Share, item: &Item, earlier: &[ObservedObject]) -> Outcome {
    let kind = (item.id.group.clone(), item.id.kind.clone());
    let mut definitions = share.items.iter().zip(earlier);
    let is_coming = definitions.any(|(definition, observed_object)| {
        definition.defines.as_ref() == Some(&kind)
            && !matches!(observed_object.outcome, Outcome::Refused(_))
    });
    let why = Cause::new(
        "NotServed",
        format!("the member does not serve {} in {}", kind.1, item.api_version),
    );
    if is_coming { Outcome::Waiting(why) } else { Outcome::Refused(why) }
}

/// What must be there before pods are started, and is still on its way.
fn awaited(item: &Item, earlier: &[ObservedObject]) -> Option<Cause> {
    let is_coming = |it: &&ObservedObject| match (Role::of(&it.id), &it.outcome) {
        (Role::Config | Role::Definition, Outcome::Waiting(_)) => true,
        (Role::Definition, Outcome::Applied) => it.health.state == ObjectState::Progressing,
        _ => false,
    };
    let first =
        earlier.iter().find(is_coming).filter(|_| Stage::of(&item.id) >= Stage::Workloads)?;
    Some(Cause::new("Waiting", format!("it waits for {}", first.id)))
}
