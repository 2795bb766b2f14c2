//! One look at one share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use berth_manifests::Content;
use berth_placement_api::{ManifestRef, PodSecurity, ShareState, SyncTarget, Timestamp};
use berth_receiver::{Listed, Order};
use tokio::time::Instant;
use tracing::Instrument;

use super::pod_security_cache::PodSecurityCache;
use super::recover;
use crate::client::{Fault, backoff};
use crate::context::Context;
use crate::hub::{content, restore};
use crate::share::{Cause, Entry, Item, Record, Share, Stage};
use crate::status::{self, Health, ObservedObject, Outcome, ReadinessGate, ReportThrottle};

/// Every share gets a pass this often. With the watches running, that makes no call.
const RESYNC: Duration = Duration::from_mins(1);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const NO_CAPACITY: &str = "InsufficientCapacity";

/// What one pass over a share leaves for the next. A restart may lose it.
#[derive(Debug, Default)]
pub(super) struct PassState {
    /// When the next pass is due, unless the share is done with.
    pub(super) next: Option<Instant>,
    /// Whether it waits for something, or something was refused.
    pub(super) troubled: bool,
    /// The record as the member has it, if that is known.
    saved: Option<Record>,
    /// Whether the record in the ledger may be ahead of the member's.
    unsaved: bool,
    failures: u32,
    /// The page and the generation of the share that `attempts` and `waiting_since` are about.
    generation: (String, i64),
    pub(super) attempts: BTreeMap<ManifestRef, Attempts>,
    pub(super) waiting_since: Option<Instant>,
    /// Since when its order has been one that cannot be followed.
    standing_by_since: Option<Instant>,
    /// Of an orphaned share, the number of its request for an inventory.
    inventory_asked: Option<u64>,
    /// Whether the share's objects are known to be in its record, if it has any.
    has_searched: bool,
    pub(super) admissions: PodSecurityCache,
    pub(super) throttle: ReportThrottle,
}

/// The latest writes of one object.
#[derive(Debug)]
pub(super) struct Attempts {
    pub(super) count: u32,
    pub(super) not_before: Instant,
    pub(super) refusal: Option<Cause>,
}

pub(super) struct Pass<'a> {
    pub(super) context: &'a Context,
    pub(super) name: &'a str,
    pub(super) target: Arc<SyncTarget>,
    pub(super) memory: &'a mut PassState,
    /// The target's Pod Security level, if the share's namespace does not enforce it.
    pub(super) unenforced: Option<PodSecurity>,
}

pub(super) async fn run(
    context: Arc<Context>,
    name: String,
    mut memory: PassState,
) -> (String, PassState) {
    let (target, record) = {
        let cache = context.cache();
        (cache.target.clone(), cache.ledger.records.get(&name).cloned())
    };
    if !memory.unsaved {
        memory.saved = record;
    }
    (memory.next, memory.troubled) = (Some(Instant::now() + RESYNC), false);
    if let Some(target) = target {
        let span = tracing::info_span!("share", name);
        let mut pass =
            Pass { context: &context, name: &name, target, memory: &mut memory, unenforced: None };
        pass.run().instrument(span).await;
    }
    (name, memory)
}

/// Takes a step in removing a share on a person's word, and not the hub's. Returns what is left, if anything is.
pub(crate) async fn remove_by_hand(context: &Context, name: &str) -> Result<Option<Cause>, Fault> {
    let (target, memory) = (Arc::default(), &mut PassState::default());
    let mut pass = Pass { context, name, target, memory, unenforced: None };
    let Some(record) = pass.record() else { return Ok(None) };
    pass.memory.saved = Some(record.clone());
    pass.remove_confirmed(&record, None).await
}

impl Pass<'_> {
    async fn run(&mut self) {
        let started = Instant::now();
        let result = self.follow_the_hub().await;
        self.context.metrics().count_pass(result.is_ok(), started.elapsed());
        self.memory.unsaved = self.record() != self.memory.saved;
        match result {
            Ok(()) => self.memory.failures = 0,
            Err(error) => {
                if self.memory.failures.is_multiple_of(10) {
                    tracing::warn!(%error, "the pass failed; trying again");
                }
                self.retry_in(backoff(self.memory.failures, Duration::from_secs(8)));
                self.memory.failures += 1;
            }
        }
    }

    async fn follow_the_hub(&mut self) -> Result<(), Fault> {
        restore::check(self.context).await?;
        let order =
            self.context.with_receiver(|it| it.order(self.name, &self.target, Timestamp::now()));
        if self.context.cache().receiver.is_hub_restored() {
            self.context.inventory_changed.notify_one();
        }
        match order {
            Order::Follow(listed) => self.follow(listed).await,
            Order::Refuse { listed, lacking } => {
                let message = format!(
                    "the cluster offers too little {lacking} for it, beside the other shares"
                );
                self.stand_by(&listed, Cause::new(NO_CAPACITY, message));
                Ok(())
            }
            Order::Unlisted if !self.record().is_some_and(|it| it.is_running()) => {
                self.remove_all(None).await?;
                self.forget_if_unrecorded();
                self.memory.next = self.memory.next.filter(|_| self.record().is_some());
                Ok(())
            }
            // A missing allocation is no order to remove anything. The target's status lists the share.
            Order::Unlisted => {
                self.context.inventory_changed.notify_one();
                self.save().await
            }
            Order::Wait => self.save().await,
        }
    }

    async fn follow(&mut self, listed: Arc<Listed>) -> Result<(), Fault> {
        let (spec, record) = (&listed.share, self.record());
        if self.memory.generation != (listed.page_uid.clone(), spec.generation) {
            self.memory.generation = (listed.page_uid.clone(), spec.generation);
            self.memory.attempts.clear();
            self.memory.waiting_since = None;
            self.memory.inventory_asked = None;
            self.memory.throttle.written();
        }
        let must_search = spec.is_ending()
            && record.is_none()
            && !self.memory.has_searched
            && !self.is_reported_removed(&listed);
        // Removal goes by the member's own record, so it needs no manifests.
        let loaded = if must_search || !spec.is_ending() {
            content::load(self.context, &listed).await?
        } else {
            None
        };
        let share = match loaded {
            Some(share) => share,
            None if spec.is_ending() => Arc::new(Share::new(listed.clone(), Content::default())),
            None => {
                let message =
                    "the hub lacks its manifests, or has lost the namespace berth-content";
                self.stand_by(&listed, Cause::new("ContentMissing", message));
                return self.save().await;
            }
        };
        self.memory.standing_by_since = None;
        self.memory.admissions.retain(&share);
        if must_search {
            recover::record(self.context, self.name, &share, self.target_uid()).await?;
        }
        self.memory.has_searched = true;
        let has_moved = record.as_ref().is_some_and(|record| !record.continues_in(spec));
        if !has_moved && (record.is_some() || !spec.is_ending()) {
            self.open(&share);
        }
        self.context.cache().ledger.reaffirm(self.name, &share);
        if spec.orphaned {
            return self.orphan(&share).await;
        }
        if spec.withdrawn {
            return self.withdraw(&share).await;
        }
        if has_moved {
            if let Some(why) = self.remove_all(Some(&share)).await? {
                let waiting = |item: &Arc<Item>| {
                    self.observed_object(&item.id, Outcome::Waiting(why.clone()), None)
                };
                let report =
                    status::of_share(spec, &share.items.iter().map(waiting).collect::<Vec<_>>());
                self.report(&listed, report, false);
                return Ok(());
            }
            self.open(&share);
        }
        self.deliver(&share).await
    }

    fn open(&self, share: &Share) {
        let cache = &mut *self.context.cache();
        let record = cache.ledger.records.get_mut(self.name);
        if let Some(record) = record.filter(|_| cache.receiver.is_hub_restored()) {
            // It is the same placement to its user, so its Jobs have had their run.
            record.placement_uid.clone_from(&share.spec().placement_ref.uid);
        }
        cache.ledger.open(self.name, share, self.target_uid());
    }

    /// Leaves a share as it runs, and answers an order that cannot be followed.
    fn stand_by(&mut self, listed: &Listed, why: Cause) {
        let (spec, record) = (&listed.share, self.record().unwrap_or_default());
        let observed_object =
            |entry: &Entry| self.observed_object(&entry.id, Outcome::Applied, None);
        let mut report = status::of_unfollowed(
            spec,
            &record.entries.iter().map(observed_object).collect::<Vec<_>>(),
            why,
        );
        if report.reason == NO_CAPACITY {
            report.state = ShareState::InsufficientCapacity;
            report.accepted =
                self.context.cache().receiver.accepted(self.name).map(|it| it.share.clone().into());
            report.unschedulable_replicas = spec.replicas - report.ready_replicas;
        }
        // The objects of a share that it succeeds must stay until it can take them over.
        if spec.succeeds.is_empty() {
            self.context.cache().ledger.note_claimed(listed);
        }
        self.memory.troubled = true;
        let waited = self.memory.standing_by_since.get_or_insert_with(Instant::now).elapsed();
        self.retry_in((waited / 4).clamp(Duration::from_millis(200), Duration::from_secs(10)));
        self.report(listed, report, true);
    }

    async fn withdraw(&mut self, share: &Share) -> Result<(), Fault> {
        let mut left = self.remove_all(Some(share)).await?;
        // A placement that is made again at once must find the data.
        if left.is_none() && !self.is_kept_data_reported() && !self.is_inventory_newer() {
            self.retry_in(Duration::from_millis(200));
            left = Some(Cause::new("Removing", "its volumes are still to be reported"));
        }
        let scaled = share.spec().scaled.as_ref();
        let pods =
            scaled.map_or(0, |id| self.observed_object(id, Outcome::Applied, None).pods.len());
        self.forget_if_unrecorded();
        self.report(&share.listed, status::of_removal(share.spec(), pods, left), true);
        Ok(())
    }

    /// The controller frees a share's capacity at Removed, so the hub must first count its pods as foreign.
    async fn orphan(&mut self, share: &Share) -> Result<(), Fault> {
        self.context.cache().ledger.orphan(self.name);
        if self.record().is_none() && self.is_reported_removed(&share.listed) {
            return Ok(());
        }
        let mut left = self.remove_all(Some(share)).await?;
        if left.is_none() && !self.is_inventory_newer() {
            self.retry_in(Duration::from_millis(200));
            left = Some(Cause::new("Orphaning", "the inventory is still to be reported"));
        }
        self.forget_if_unrecorded();
        self.report(&share.listed, status::of_removal(share.spec(), 0, left), true);
        Ok(())
    }

    /// Gives up the capacity of a share that holds no object.
    fn forget_if_unrecorded(&self) {
        let cache = &mut *self.context.cache();
        let record = cache.ledger.records.get(self.name);
        if record.is_none_or(|it| it.entries.is_empty()) {
            cache.receiver.forget(self.name);
            cache.ledger.contents.forget(self.name);
        }
    }

    fn is_reported_removed(&self, listed: &Listed) -> bool {
        let cache = self.context.cache();
        let report = cache.receiver.last_report(listed);
        report.is_some_and(|it| it.answers(&listed.share) && it.state == ShareState::Removed)
    }

    fn is_kept_data_reported(&self) -> bool {
        let cache = self.context.cache();
        let listed = cache.target.as_ref().map_or(&[][..], |it| &it.status.volumes);
        crate::share::volumes::are_listed(&cache.kept, listed)
    }

    /// Whether the hub has an inventory from after the first call of this.
    fn is_inventory_newer(&mut self) -> bool {
        let mut cache = self.context.cache();
        let asked = *self.memory.inventory_asked.get_or_insert_with(|| {
            cache.inventories_asked += 1;
            self.context.inventory_changed.notify_one();
            cache.inventories_asked
        });
        cache.inventories_answered >= asked
    }

    async fn deliver(&mut self, share: &Share) -> Result<(), Fault> {
        let applied = self.apply_all(share).await;
        self.context.cache().ledger.note_claimed(&share.listed);
        let standings = applied?;
        if let Some(pause) = standings.iter().filter_map(|it| it.settles_in).min() {
            self.retry_in(pause);
        }
        // What a refused manifest was to replace must go on running.
        let pruned = if standings.iter().all(|it| it.outcome == Outcome::Applied) {
            self.prune(share, &standings).await
        } else {
            self.memory.troubled = true;
            Ok(None)
        };
        self.save().await?;
        let is_settled = !standings.iter().any(|it| matches!(it.outcome, Outcome::Waiting(_)));
        let mut status = status::of_share(share.spec(), &standings);
        if let Some(why) = pruned.unwrap_or_else(|fault| {
            self.retry_in(Duration::from_secs(2));
            Some(Cause::new("Removing", fault.to_string()))
        }) {
            status::hold_ready(&mut status, why);
        }
        self.report(&share.listed, status, is_settled);
        Ok(())
    }

    /// Adds an object's pods to its outcome. Without `health`, the cache is asked.
    pub(super) fn observed_object(
        &self,
        id: &ManifestRef,
        outcome: Outcome,
        health: Option<Health>,
    ) -> ObservedObject {
        let cache = self.context.cache();
        let is_known = health.is_some();
        let mut observed_object = ObservedObject {
            id: id.clone(),
            outcome,
            health: health.unwrap_or_default(),
            pods: Vec::new(),
            failed_create: None,
            settles_in: None,
        };
        let record = cache.ledger.records.get(self.name);
        let held = record.and_then(|record| Some((record, record.entry(id)?)));
        if let Some((record, entry, uid)) =
            held.and_then(|(record, it)| Some((record, it, it.uid()?)))
        {
            let served = cache.known(&entry.api_version, &id.kind).filter(|_| !is_known);
            let seen =
                served.and_then(|it| cache.objects.get(it, record.namespace_of(entry), &id.name));
            if let Some(seen) = seen {
                observed_object.health = seen.health.clone();
            }
            if Stage::of(id) >= Stage::Workloads {
                observed_object.pods = cache.pods.under(&record.namespace, uid);
            }
            observed_object.failed_create =
                cache.failed_creates.get(uid).map(|(_, why)| why.clone());
            match &observed_object.health.awaits {
                ReadinessGate::Nothing => {}
                ReadinessGate::Pods { .. } => observed_object.go_by_pods(Timestamp::now()),
                ReadinessGate::Consumer { class } => {
                    let mut pods = cache.pods.within(&record.namespace);
                    if cache.late_binding_classes.contains(class)
                        && !pods.any(|pod| pod.claims.contains(&id.name))
                    {
                        observed_object.health = Health::ready();
                    }
                }
            }
            observed_object.note_restart(cache.pods.since_restart(&observed_object.pods));
        }
        observed_object
    }

    pub(super) fn target_uid(&self) -> &str {
        self.target.metadata.uid.as_deref().unwrap_or_default()
    }

    /// The share's record, with the order that was last accepted.
    pub(super) fn record(&self) -> Option<Record> {
        let cache = self.context.cache();
        let accepted = cache.receiver.accepted(self.name).cloned();
        Some(Record { accepted, ..cache.ledger.records.get(self.name)?.clone() })
    }

    /// Brings the member's copy of the record up to the ledger.
    pub(super) async fn save(&mut self) -> Result<(), Fault> {
        let Some(record) = self.record().filter(|it| Some(it) != self.memory.saved.as_ref()) else {
            return Ok(());
        };
        // New kinds need watches before their first object is made.
        self.context.shares_changed.notify_one();
        self.context.records.save(&self.context.member, self.name, Some(&record)).await?;
        if let Some(kept) = self.context.cache().ledger.records.get_mut(self.name) {
            kept.accepted.clone_from(&record.accepted);
        }
        self.memory.saved = Some(record);
        self.announce();
        Ok(())
    }

    pub(super) async fn forget(&mut self) -> Result<(), Fault> {
        self.context.records.save(&self.context.member, self.name, None).await?;
        self.context.cache().ledger.forget(self.name);
        self.memory.saved = None;
        self.announce();
        Ok(())
    }

    /// A changed record may end another share's conflict, and changes which pods are berth's.
    fn announce(&self) {
        self.context.cache().news.troubled = true;
        self.context.shares_changed.notify_one();
        self.context.owners_wanted.notify_one();
        self.context.inventory_changed.notify_one();
    }

    pub(super) fn retry_in(&mut self, pause: Duration) {
        let at = Instant::now() + pause;
        self.memory.next = Some(self.memory.next.map_or(at, |next| next.min(at)));
    }
}
