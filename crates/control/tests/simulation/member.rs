//! A member cluster. Its syncer's gate is the real [`Receiver`], and what applies objects and runs pods is a model.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use berth_control::Resource;
use berth_placement_api::layout::target_namespace;
use berth_placement_api::{
    AllocatedShare, ContentRef, ObjectState, ObjectStatus, PlacementKey, ShareReport, ShareState,
    SyncTarget, TargetAllocation, TargetKey, Timestamp,
};
use berth_receiver::{Listed, Order, Receiver};
use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::hub::{Hub, uid};
use crate::objects::{BAD_IMAGE, Pod, given, of_page, of_target};

#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) cpu: u64,
    /// While its syncer is silent, its pods stay as they are.
    pub(crate) is_silent: bool,
    pub(crate) is_sync_due: bool,
    /// By the name of the share.
    pub(crate) apps: BTreeMap<String, App>,
    /// The Deployments that have a ready pod. One stays for as long as any share has it.
    pub(crate) serving: BTreeSet<String>,
    /// Those whose data has been deleted.
    pub(crate) erased: BTreeSet<String>,
    pub(crate) receiver: Receiver,
    pub(crate) restore: Restore,
    /// The changes of its pages that its watch has yet to tell, or `None` if they must be listed.
    watch: Option<VecDeque<(String, Option<Rc<TargetAllocation>>)>>,
    /// The content that it has read for each share.
    contents: BTreeMap<String, (ContentRef, Pod)>,
    /// Its SyncTarget, as the hub has it and as that reads.
    target: Option<(Rc<Value>, Rc<SyncTarget>)>,
    /// The uids of the SyncTargets that it has served, the present one last.
    uids: Vec<String>,
}

/// Whether a restore of the hub has lost a change that a member has made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Restore {
    LostNothing,
    Unnoticed,
    Noticed,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct App {
    pub(crate) placement: PlacementKey,
    pub(crate) pods: u64,
    pub(crate) ready: u64,
    /// Of each pod.
    pub(crate) cpu: u64,
    workloads: Vec<String>,
    /// The content that all its pods run, once they do.
    runs: Option<ContentRef>,
    /// The last revision at which it was Ready.
    ready_revision: Option<String>,
}

impl App {
    fn new(share: &AllocatedShare) -> Self {
        Self {
            placement: share.placement_ref.key(),
            pods: 0,
            ready: 0,
            cpu: 0,
            workloads: Vec::new(),
            runs: None,
            ready_revision: None,
        }
    }

    /// Takes one step towards a share. As in a rolling update, a bad image leaves the old pods ready.
    fn advance(&mut self, share: &AllocatedShare, pod: &Pod) {
        let wanted = given(share);
        if self.ready > wanted {
            self.ready = wanted;
        } else if (self.pods, self.cpu) != (wanted, pod.cpu) {
            (self.pods, self.cpu) = (wanted, pod.cpu);
        } else if pod.image != BAD_IMAGE {
            (self.ready, self.ready_revision) = (wanted, Some(share.revision.clone()));
            self.runs.clone_from(&share.content);
        }
    }

    /// With no `pod`, the share's order is not followed.
    fn report(&self, share: &AllocatedShare, pod: Option<&Pod>) -> ShareReport {
        let (wanted, mut report) = (given(share), ShareReport::default());
        let is_ready = self.ready == wanted && self.runs == share.content;
        let mut object = ObjectStatus::default();
        (report.state, object.state) = match pod {
            None => (ShareState::NotApplied, ObjectState::Progressing),
            Some(_) if share.is_ending() => (ShareState::Removing, ObjectState::Progressing),
            Some(_) if is_ready => (ShareState::Ready, ObjectState::Ready),
            Some(pod) if pod.image == BAD_IMAGE => (ShareState::NotReady, ObjectState::Failing),
            Some(_) => (ShareState::NotReady, ObjectState::Progressing),
        };
        object.reason = format!("{:?}", object.state);
        object.overdue = object.state == ObjectState::Failing;
        report.objects.extend(share.scaled.clone().map(|scaled| {
            object.object = scaled;
            object
        }));
        // Pods of an earlier size count as one more that is still stopping.
        let stopping = u64::from(pod.is_none_or(|it| it.cpu != self.cpu) && self.pods > 0);
        (report.replicas, report.ready_replicas) =
            (self.pods.max(wanted + stopping) as i32, self.ready.min(wanted) as i32);
        report.observed_generation = share.generation;
        report.ready_revision.clone_from(&self.ready_revision);
        report
    }
}

impl Member {
    pub(crate) fn new(cpu: u64) -> Self {
        Self {
            cpu,
            is_silent: false,
            is_sync_due: false,
            apps: BTreeMap::new(),
            serving: BTreeSet::new(),
            erased: BTreeSet::new(),
            receiver: Receiver::default(),
            restore: Restore::LostNothing,
            watch: None,
            contents: BTreeMap::new(),
            target: None,
            uids: Vec::new(),
        }
    }

    /// The count and the size of each share's pods.
    pub(crate) fn pods(&self) -> Vec<(String, u64, u64)> {
        self.apps.iter().map(|(name, app)| (name.clone(), app.pods, app.cpu)).collect()
    }

    /// Whether a SyncTarget with this uid stands for it, or did.
    pub(crate) fn has_served(&self, uid: Option<&str>) -> bool {
        uid.is_none_or(|uid| self.uids.iter().any(|it| it == uid))
    }

    pub(crate) fn serve(&mut self, uid: &str) {
        if !self.has_served(Some(uid)) {
            self.uids.push(uid.to_owned());
        }
    }

    pub(crate) fn hear(&mut self, name: &str, page: Option<Rc<TargetAllocation>>) {
        if let Some(pending) = &mut self.watch {
            pending.push_back((name.to_owned(), page));
        }
    }

    pub(crate) fn lose_watch(&mut self) {
        self.watch = None;
        self.receiver.allocation_mut().lose();
    }

    /// Starts its syncer again, with only what is stored on the member.
    pub(crate) fn restart(&mut self) {
        let accepted = self.apps.keys().filter_map(|name| self.receiver.accepted(name).cloned());
        self.receiver =
            Receiver::resume(self.receiver.history().clone(), accepted.collect::<Vec<_>>());
        (self.watch, self.contents) = (None, BTreeMap::new());
    }

    /// Takes one step towards its allocation and reports it, and says whether more is to be done.
    pub(crate) fn sync(
        &mut self,
        hub: &mut Hub,
        key: &TargetKey,
        now: Timestamp,
        rng: &mut Rng,
    ) -> bool {
        let Some(target) = self.read_target(hub, key) else { return false };
        let is_behind = self.read_pages(hub, key, rng);
        if self.receiver.needs_check() || self.receiver.suspects_restore(&target) {
            self.receiver.check_for_restore(&self.receiver.before_reading_target(), &target, now);
        }
        if self.receiver.is_hub_restored() {
            self.restore = Restore::Noticed;
        }
        self.receiver.resolve_restore(&target);
        let before = self.apps.clone();
        let names: BTreeSet<_> =
            self.receiver.allocation().names().chain(self.apps.keys()).cloned().collect();
        for name in names {
            match self.receiver.order(&name, &target, now) {
                Order::Follow(listed) => self.follow(hub, key, &listed),
                Order::Refuse { listed, .. } => self.stand_by(&listed, true),
                Order::Unlisted | Order::Wait => {}
            }
        }
        let unlisted = |name: &String| {
            !self.apps.contains_key(name)
                && !self.receiver.allocation().names().any(|it| it == name)
        };
        for name in
            self.receiver.accepted_names().filter(|it| unlisted(it)).cloned().collect::<Vec<_>>()
        {
            self.receiver.forget(&name);
        }
        for report in self.receiver.due_reports() {
            let address = of_page(key, report.page);
            if let Some(mut page) =
                hub.get(&address).filter(|it| uid(it) == report.page_uid).cloned()
            {
                page["status"] = json!(report.status);
                hub.put(&address, page);
                self.receiver.reported(report);
            }
        }
        // An inventory waits for more to report, unless a leader waits for it.
        let may_wait = !self.receiver.owes_answer(&target) && rng.bool();
        let is_inventory_due = self.report_inventory(hub, key, &target, may_wait);
        is_behind || is_inventory_due || self.apps != before
    }

    fn read_target(&mut self, hub: &Hub, key: &TargetKey) -> Option<Rc<SyncTarget>> {
        let stored = hub.objects.get(&of_target(key))?;
        if self.target.as_ref().is_none_or(|(known, _)| !Rc::ptr_eq(known, stored)) {
            self.serve(uid(stored));
            self.target =
                Some((stored.clone(), Rc::new(SyncTarget::deserialize(&**stored).unwrap())));
        }
        self.target.as_ref().map(|(_, target)| target.clone())
    }

    /// Lets the watch tell some of what it has, and says whether it has more.
    fn read_pages(&mut self, hub: &Hub, key: &TargetKey, rng: &mut Rng) -> bool {
        let allocation = self.receiver.allocation_mut();
        let Some(pending) = &mut self.watch else {
            let namespace = target_namespace(&key.name);
            let pages = hub
                .all(Resource::Allocation)
                .filter(|(it, _)| (&it.workspace, &it.namespace) == (&key.workspace, &namespace));
            allocation.replace(
                pages
                    .map(|(it, page)| (it.name.clone(), Deserialize::deserialize(&**page).ok()))
                    .collect(),
            );
            self.watch = Some(VecDeque::new());
            return false;
        };
        let told = if rng.u32(..4) == 0 { rng.usize(..=pending.len()) } else { pending.len() };
        for (name, page) in pending.drain(..told) {
            match page {
                Some(page) => allocation.put(&name, Some(TargetAllocation::clone(&page))),
                None => allocation.remove(&name),
            };
        }
        !pending.is_empty()
    }

    fn follow(&mut self, hub: &Hub, key: &TargetKey, listed: &Listed) {
        let share = &listed.share;
        if share.is_ending() {
            return self.remove(listed);
        }
        let known =
            self.contents.get(&share.name).filter(|(it, _)| Some(it) == share.content.as_ref());
        let read = || Pod::stored(hub, &key.workspace, share.content.as_ref()?);
        let Some((content, pod)) =
            share.content.clone().zip(known.map(|(_, pod)| pod.clone()).or_else(read))
        else {
            return self.stand_by(listed, false);
        };
        let app = self.apps.entry(share.name.clone()).or_insert_with(|| App::new(share));
        app.advance(share, &pod);
        if app.ready > 0 && app.runs == share.content {
            self.serving.extend(pod.workloads.iter().cloned());
        }
        self.receiver.report(listed, app.report(share, Some(&pod)));
        self.keep_only(share, &pod.workloads);
        self.contents.insert(share.name.clone(), (content, pod));
    }

    /// Removes the other Deployments of a share, unless another share has them.
    fn keep_only(&mut self, share: &AllocatedShare, workloads: &[String]) {
        let Some(app) = self.apps.get_mut(&share.name).filter(|it| it.workloads != workloads)
        else {
            return;
        };
        for name in std::mem::replace(&mut app.workloads, workloads.to_vec()) {
            if !self.apps.values().any(|it| it.workloads.contains(&name)) {
                self.serving.remove(&name);
                self.erased.extend((share.withdrawn && share.delete_data).then_some(name));
            }
        }
    }

    fn remove(&mut self, listed: &Listed) {
        let share = &listed.share;
        self.keep_only(share, &[]);
        let mut report = ShareReport::default();
        (report.state, report.observed_generation) = (ShareState::Removed, share.generation);
        if let Some(app) = self.apps.get_mut(&share.name).filter(|it| it.pods > 0) {
            let pod = Pod { cpu: app.cpu, ..Pod::default() };
            app.advance(share, &pod);
            report = app.report(share, Some(&pod));
        } else {
            self.apps.remove(&share.name);
            self.receiver.forget(&share.name);
        }
        self.receiver.report(listed, report);
    }

    fn stand_by(&mut self, listed: &Listed, lacks_capacity: bool) {
        let app =
            self.apps.get(&listed.share.name).cloned().unwrap_or_else(|| App::new(&listed.share));
        let mut report = app.report(&listed.share, None);
        if lacks_capacity {
            report.state = ShareState::InsufficientCapacity;
            report.accepted =
                self.receiver.accepted(&listed.share.name).map(|it| it.share.clone().into());
            report.unschedulable_replicas = listed.share.replicas - report.ready_replicas;
        }
        self.receiver.report(listed, report);
    }

    /// Writes its target's status if that differs and may not wait, and says whether it differed.
    fn report_inventory(
        &mut self,
        hub: &mut Hub,
        key: &TargetKey,
        target: &SyncTarget,
        may_wait: bool,
    ) -> bool {
        let (mut status, (uid, previous)) =
            (target.status.clone(), self.uids.split_last().unwrap());
        self.receiver.describe(uid, &mut status);
        status.previous_uids = previous.to_vec();
        let differs = status != target.status || status.available_resources.is_none();
        if differs && may_wait {
            return true;
        }
        if differs {
            let unmatched = Some(&status.unmatched_shares).filter(|it| !it.is_empty());
            let patch = json!({
                "availableResources": {"cpu": self.cpu}, "previousUids": status.previous_uids,
                "unmatchedShares": unmatched, "observedClaim": status.observed_claim,
                "checkpoint": status.checkpoint, "restoreDetected": status.restore_detected,
            });
            hub.merge(&of_target(key), &json!({"status": patch}));
        }
        self.receiver.confirm(uid, status.checkpoint);
        differs
    }
}
