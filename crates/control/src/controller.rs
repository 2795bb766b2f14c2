//! The state machine: news and answers in, requests out. It only routes them to its parts.

use berth_decision::Access;
use berth_placement_api::{
    Kind, PlacementKey, PlacementPolicy, PlacementPriorityClass, PlacementQuota, TargetKey,
    Timestamp, WorkloadKind, Workspace, WorkspacePath,
};
use serde_json::Value;

use crate::convert::pass_on;
use crate::definition::PlacementCrd;
use crate::parts::Parts;
use crate::store::{CallOutcome, CallResult, Freshness, Notice, Urgency, Version, Work};
use crate::{
    Address, Answer, Event, Figures, Interests, Request, RequestId, Resource, Settings, Sight,
};

/// The most work that one tick looks at, so that news and answers are never kept waiting for long.
const WORK_PER_TICK: usize = 256;

/// The scheduler, the allocator, the status writer, the health monitor and the publisher.
///
/// It starts as a standby, and leads from [`Event::Elected`] on. One that has lost its Lease is dropped.
#[derive(Debug)]
pub struct Controller {
    parts: Parts,
}

/// What one call of [`Controller::tick`] asks for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use = "each request must be sent and answered"]
pub struct Tick {
    /// The calls to make.
    pub requests: Vec<Request>,
    /// When to tick again even if nothing happens. It is `now` if there is more to do.
    pub wake_at: Option<Timestamp>,
    /// How many turns the Planner gave.
    pub turns: usize,
}

impl Controller {
    /// A standby that knows nothing yet.
    pub fn new(mut settings: Settings) -> Self {
        settings.concurrency = settings.concurrency.max(2);
        Self { parts: Parts::new(settings) }
    }

    /// Takes news.
    pub fn handle(&mut self, event: Event, now: Timestamp) {
        let parts = &mut self.parts;
        parts.store.now = parts.store.now.max(now);
        match event {
            Event::Seen(address, object) => {
                match parts.store.versions.seen(&address, Version::of(&object)) {
                    Freshness::Newer => self.ingest(&address, Some(object)),
                    Freshness::Known => {}
                    Freshness::Unordered => {
                        if let Some(work) = parts.store.owner(&address).cloned() {
                            parts.store.request_live_read(work, address);
                        }
                    }
                }
            }
            Event::Gone(address, uid) => self.take_gone(&address, &uid),
            Event::Sight(path, sight) => self.take_sight(&path, &sight),
            Event::CutOff(path, ancestor) => {
                parts.store.workspaces.entry(path.clone()).or_default().cut_off_by = Some(ancestor);
                parts
                    .records
                    .placements_in(&path)
                    .for_each(|key| parts.store.enqueue_status(key, Urgency::Now));
            }
            Event::WorkspaceGone(path) => self.forget_workspace(&path),
            Event::Access { tenant, provider, access } => {
                self.take_access(tenant, provider, access);
            }
            Event::Elected(term) if parts.store.term.is_none() => self.on_started_leading(term),
            Event::Definition(Resource::Placement, uid) => {
                parts.records.placement_crd = uid.map_or(PlacementCrd::Gone, PlacementCrd::Present);
            }
            Event::Definition(Resource::Workload, uid) => {
                parts.planner.set_workload_definition(uid);
            }
            Event::TenantBinding { workspace, is_bound } => {
                parts.store.workspaces.entry(workspace.clone()).or_default().is_unbound = !is_bound;
                for key in parts.records.placements_in(&workspace).cloned().collect::<Vec<_>>() {
                    parts.scheduler().feed_placement(&key);
                }
            }
            Event::ArgoCd(visibility) => parts.reporter().see_argo_cd(visibility),
            Event::Definition(..) | Event::Elected(_) => {}
        }
        self.pass_on_notices();
    }

    /// Takes the answer to a request.
    pub fn answer(&mut self, id: RequestId, answer: Answer, now: Timestamp) {
        self.parts.store.now = self.parts.store.now.max(now);
        let Some(CallOutcome { work, call_result, news }) = self.parts.store.conclude(id, answer)
        else {
            return;
        };
        if let Some((address, object)) = news {
            self.ingest(&address, object);
        }
        let parts = &mut self.parts;
        match &call_result {
            // A status waits for more news before it is written again.
            Some(CallResult::Done(_)) if matches!(work, Work::Placement(_)) => {}
            _ if matches!(work, Work::Event(_)) => {}
            Some(CallResult::Done(_)) if !matches!(work, Work::LiveRead(_)) => {
                parts.store.queue.add(work.clone());
            }
            _ => parts.store.queue.retry(work.clone(), parts.store.now),
        }
        match (&work, call_result) {
            (Work::Decision(key), call_result) => {
                parts.scheduler().decision_answered(key, call_result);
            }
            (Work::Allocation(target), Some(call_result)) => {
                parts.allocator().page_answered(target, call_result);
            }
            (Work::Content(key, workspace), Some(call_result)) => {
                parts.allocator().content_answered(key, workspace, call_result);
            }
            (Work::Placement(key), Some(call_result)) => {
                parts.status_writer().placement_answered(key, &call_result);
            }
            (Work::Publication(destination), Some(call_result)) => {
                parts.publisher().publication_answered(destination, call_result);
            }
            (Work::Target(key), Some(call_result)) => {
                parts.health_monitor().target_answered(key, &call_result);
            }
            (Work::LiveRead(address), Some(CallResult::Done(found))) => {
                self.take_live_read(address, found.as_ref());
            }
            _ => {}
        }
        self.pass_on_notices();
    }

    /// Does a bounded amount of work. A standby asks for nothing.
    pub fn tick(&mut self, now: Timestamp) -> Tick {
        let now = self.parts.store.now.max(now);
        self.parts.store.now = now;
        if self.parts.store.term.is_none() {
            // The Planner has no placements yet, and would pile up its notes of what has changed.
            let _ = self.parts.planner.place(now, berth_decision::Budget::steps(0));
            return Tick::default();
        }
        self.parts.store.check_echoes();
        while let Some(key) = self.parts.store.status_deferral.release(now) {
            self.parts.store.enqueue_status(&key, Urgency::Now);
        }
        if self.parts.health_monitor().check_if_due() {
            let Parts { store, planner, records, governance, workloads, .. } = &mut self.parts;
            governance.check(store, planner);
            workloads.check(store, planner, records);
        }
        self.pass_on_notices();
        let has_room = |parts: &Parts| parts.store.calls.unanswered() < parts.settings.concurrency;
        for _ in 0..WORK_PER_TICK {
            let Some(work) =
                has_room(&self.parts).then(|| self.parts.store.queue.next(now)).flatten()
            else {
                break;
            };
            self.work_on(&work);
        }
        let turns = self.parts.planner.counters().turns;
        let next_step = self.parts.scheduler().step();
        // What the Planner is told now is for its next step.
        let next_step = if self.pass_on_notices() { Some(now) } else { next_step };
        let parts = &mut self.parts;
        let next_work = parts.store.queue.wake_at(now).filter(|_| has_room(parts));
        let alarms = [
            parts.targets.next_check(),
            parts.store.status_deferral.wake_at(),
            next_step,
            next_work,
        ];
        Tick {
            requests: std::mem::take(&mut parts.store.calls.outbox),
            wake_at: alarms.into_iter().flatten().min(),
            turns: (parts.planner.counters().turns - turns) as usize,
        }
    }

    /// What it needs to have found out. This reads every decision, so ask about once a second at most.
    pub fn interests(&self) -> Interests {
        Interests::of(&self.parts)
    }

    /// Counts for metrics. This reads every placement, and notes which of them have made progress since the last call.
    pub fn figures(&mut self) -> Figures {
        Figures::of(&mut self.parts)
    }

    /// Takes the newest version of an object, or its deletion.
    fn ingest(&mut self, address: &Address, object: Option<Value>) {
        let parts = &mut self.parts;
        let planner = &mut parts.planner;
        match address.resource {
            Resource::Decision => parts.scheduler().take_decision(address, object),
            Resource::Placement => parts.scheduler().take_placement(address, object),
            Resource::Target => parts.health_monitor().take_target(address, object),
            Resource::Heartbeat => parts.health_monitor().take_heartbeat(address, object.as_ref()),
            Resource::Profile => parts.health_monitor().take_profile(address, object.as_ref()),
            Resource::Allocation => parts.allocator().take_page(address, object),
            Resource::Content => parts.allocator().take_content(address, object.as_ref()),
            Resource::Revision => parts.revision_keeper().take_revision(address, object.as_ref()),
            Resource::PublishedDecision | Resource::SigDecision => {
                parts.publisher().take_published(address, object.as_ref());
            }
            Resource::Secret => parts.secrets.take(planner, address, object),
            Resource::Policy => {
                parts.governance.take::<PlacementPolicy>(
                    planner,
                    Kind::PlacementPolicy,
                    address,
                    object,
                );
            }
            Resource::Quota => {
                parts.governance.take::<PlacementQuota>(
                    planner,
                    Kind::PlacementQuota,
                    address,
                    object,
                );
            }
            Resource::PriorityClass => {
                pass_on::<PlacementPriorityClass>(
                    planner,
                    Kind::PlacementPriorityClass,
                    address,
                    object,
                );
            }
            Resource::WorkloadKind => {
                drop(pass_on::<WorkloadKind>(planner, Kind::WorkloadKind, address, object));
            }
            Resource::Workload => parts.workloads.take(planner, address, object),
            Resource::Workspace => {
                drop(pass_on::<Workspace>(planner, Kind::Workspace, address, object));
            }
            Resource::ApplicationSet | Resource::Application => {
                parts.reporter().take_argo_cd(address, object.as_ref());
            }
            Resource::Event => {}
        }
    }

    fn work_on(&mut self, work: &Work) {
        if self.parts.store.is_calling(work) {
            return;
        }
        let parts = &mut self.parts;
        match work {
            Work::Decision(key) => parts.scheduler().store_decision(work, key),
            Work::Allocation(target) => parts.allocator().allocate(work, target),
            Work::Content(key, workspace) => parts.allocator().store_content(work, key, workspace),
            Work::Placement(key) => {
                parts.reporter().follow(key);
                for destination in parts.publisher().destinations(key) {
                    self.work_on(&Work::Publication(destination));
                }
                self.parts.scheduler().orphan_if_abandoned(key);
                self.parts.revision_keeper().save_if_stable(key);
                self.parts.status_writer().reconcile_placement(work, key);
            }
            Work::Revision(key) => parts.revision_keeper().store_revision(work, key),
            Work::Publication(destination) => parts.publisher().publish(work, destination),
            Work::Target(key) => parts.health_monitor().reconcile_target(work, key),
            Work::Governance(address) => parts.governance.report(&mut parts.store, work, address),
            Work::Workload(address) => parts.workloads.report(&mut parts.store, work, address),
            Work::LiveRead(address) => parts.store.send_live_read(work, address),
            Work::Event(address) => parts.store.send_event(work, address),
        }
        let Parts { store, records, .. } = &mut self.parts;
        if !store.calls.is_busy(work) && !records.is_refused(work) {
            store.queue.forget(work);
        }
        if let Work::Decision(key) | Work::Placement(key) = work {
            store.notify(Notice::Released(key.clone()));
        }
        self.pass_on_notices();
    }

    /// Tells each part what the others have noticed. Says whether there was anything.
    fn pass_on_notices(&mut self) -> bool {
        let (parts, mut was_any) = (&mut self.parts, false);
        while let Some(notice) = parts.store.next_notice() {
            was_any = true;
            match notice {
                Notice::Placement(key) => {
                    parts.reporter().follow(&key);
                    parts.allocator().follow_placement(&key);
                }
                Notice::Reports(key) => parts.reporter().follow(&key),
                Notice::Target { target, concerns_shares } => {
                    parts.allocator().follow_target(&target, concerns_shares);
                }
                Notice::Mentioned(key) => parts.scheduler().expect_owner(&key),
                Notice::Released(key) => parts.tidy(&key),
            }
        }
        was_any
    }

    /// Starts to lead, from the decisions as they were just listed.
    fn on_started_leading(&mut self, term: i64) {
        let parts = &mut self.parts;
        // A Lease that was deleted counts from the start again.
        let mut term = term.max(parts.records.last_term().saturating_add(1));
        while term < i64::MAX && parts.allocations.has_claim_of(term) {
            term += 1;
        }
        tracing::debug!(term, "starting to lead");
        parts.store.term = Some(term);
        // The last leader may have delivered newer manifests than a standby was told of.
        parts.store.workspaces.values_mut().for_each(|it| it.has_listed_tenant = it.sight.tenant);
        parts.scheduler().adopt_all();
        let workspaces: Vec<_> = parts.store.workspaces.keys().cloned().collect();
        workspaces.iter().for_each(|path| parts.health_monitor().watch_targets(path, true));
        parts.scheduler().feed_all();
        workspaces.iter().for_each(|path| parts.allocator().follow_workspace(path));
        parts
            .revisions
            .placements()
            .for_each(|key| parts.store.queue.add(Work::Revision(key.clone())));
    }

    fn take_gone(&mut self, address: &Address, uid: &str) {
        if self.parts.store.versions.left_view(address, uid, self.parts.store.now) {
            self.ingest(address, None);
        }
    }

    /// Takes what the live read of a placement or target found.
    fn take_live_read(&mut self, address: &Address, found: Option<&Value>) {
        let (parts, Address { workspace, namespace, name, .. }) = (&mut self.parts, address);
        if !parts.store.pending_reads.settle(address, found) {
            return;
        }
        // What the cache holds now is either the object that was found, or has been made since.
        if address.resource == Resource::Target {
            let (mut monitor, key) = (parts.health_monitor(), TargetKey::new(workspace, name));
            if found.is_none() {
                monitor.drop_target(&key);
            }
            monitor.feed_target(&key);
        } else {
            let (mut scheduler, key) =
                (parts.scheduler(), PlacementKey::new(workspace, namespace, name));
            if found.is_none() {
                scheduler.drop_missing_placement(&key);
            }
            scheduler.feed_placement(&key);
        }
    }

    fn take_sight(&mut self, path: &WorkspacePath, sight: &Sight) {
        let parts = &mut self.parts;
        let old = parts.store.workspaces.entry(path.clone()).or_default().see(sight);
        if old == *sight {
            return;
        }
        tracing::debug!(workspace = %path, ?sight, "its sight changed");
        if sight.tenant {
            parts.planner.set_secrets_hidden(path, sight.hides_secrets);
        }
        if (old.governed, old.provider) != (sight.governed, sight.provider) {
            parts.health_monitor().watch_targets(path, sight.provider && !old.provider);
            parts.allocator().follow_workspace(path);
        }
        if (old.governed, old.tenant, old.hides_secrets)
            != (sight.governed, sight.tenant, sight.hides_secrets)
        {
            for key in parts.records.placements_in(path).cloned().collect::<Vec<_>>() {
                parts.scheduler().feed_placement(&key);
                parts.store.enqueue_status(&key, Urgency::Now);
                parts.store.notify(Notice::Placement(key));
            }
        }
        for address in parts.store.pending_reads.within(path) {
            parts.store.queue.add(Work::LiveRead(address));
        }
    }

    fn take_access(&mut self, tenant: WorkspacePath, provider: WorkspacePath, access: Access) {
        let Parts { store, planner, publications, records, .. } = &mut self.parts;
        publications.denials.set_access(&tenant, &provider, access);
        planner.set_access(&tenant, &provider, access);
        if access == Access::Denied {
            let is_orphan = |key: &&PlacementKey| records.get(key).is_some_and(|it| it.is_orphaned);
            for key in records.placements_in(&tenant).filter(is_orphan) {
                store.queue_if_leading(Work::Decision(key.clone()));
                store.notify(Notice::Placement(key.clone()));
            }
        }
        if access != Access::Unknown {
            store.workspaces.entry(tenant.clone()).or_default().partners.insert(provider.clone());
            store.workspaces.entry(provider).or_default().partners.insert(tenant);
        }
    }

    fn forget_workspace(&mut self, path: &WorkspacePath) {
        tracing::info!(workspace = %path, "the workspace is gone");
        self.parts.store.workspaces.entry(path.clone()).or_default().is_gone = true;
        for work in self.parts.store.calls.abandon(|address| address.workspace == *path) {
            self.parts.store.queue.add(work);
        }
        for address in self.parts.store.pending_reads.within(path) {
            self.take_live_read(&address, None);
        }
        for (address, uid) in self.parts.store.versions.in_workspace(path) {
            self.take_gone(&address, &uid);
        }
        for key in self.parts.records.placements_in(path).cloned().collect::<Vec<_>>() {
            self.parts.scheduler().drop_missing_placement(&key);
        }
        self.pass_on_notices();
        self.parts.allocator().forget_workspace(path);
        // A workspace that is made again under this path inherits no grant.
        let Parts { store, planner, .. } = &mut self.parts;
        for partner in store.workspaces.remove(path).map(|it| it.partners).unwrap_or_default() {
            planner.set_access(path, &partner, Access::Unknown);
            planner.set_access(&partner, path, Access::Unknown);
            store.workspaces.get_mut(&partner).map(|it| it.partners.remove(path));
        }
    }
}
