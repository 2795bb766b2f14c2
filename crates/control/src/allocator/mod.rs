//! The allocator: it makes each target's allocation say what the stored decisions let that target run.
//!
//! It chooses nothing, and it is the one place where capacity is committed. A target's pages change only by
//! compare-and-swap, one write at a time, and only once this leader has claimed them all. So no late write can add
//! to what it has counted.
//!
//! | Module | Job |
//! |---|---|
//! | `state` | What the hub holds for each target |
//! | here | Takes in pages, targets and decisions, and tells the Planner what runs |
//! | `entry_action`, `entry` | What one share's entry should say |
//! | `pages` | The next write of a target's pages |
//! | `volumes` | What is remembered of a cluster's data while its SyncTarget is deleted |
//! | `render`, `contents` | The manifests, which are stored once for all that get them |

mod contents;
mod entry;
mod entry_action;
mod observe;
mod pages;
mod render;
mod state;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};

use berth_decision::Planner;
use berth_placement_api::layout::{page_index, target_namespace};
use berth_placement_api::{
    AllocatedShare, PlacementKey, ShareReport, ShareState, TargetAllocation, TargetKey,
    WorkspacePath,
};
use serde_json::Value;

pub(crate) use self::contents::Contents;
use self::state::{AllocationCompleteness, Page, Unmatched};
pub(crate) use self::state::{Allocations, Obstacle, Share};
use crate::convert::{Secrets, take_status};
use crate::health::Targets;
use crate::publish::Publications;
use crate::records::Records;
use crate::revisions::Revisions;
use crate::store::{Notice, Store, Urgency, Work};
use crate::{Address, Settings};

pub(crate) struct Allocator<'a> {
    pub(crate) store: &'a mut Store,
    pub(crate) planner: &'a mut Planner,
    pub(crate) allocations: &'a mut Allocations,
    pub(crate) contents: &'a mut Contents,
    pub(crate) settings: &'a Settings,
    pub(crate) records: &'a Records,
    pub(crate) secrets: &'a Secrets,
    pub(crate) revisions: &'a Revisions,
    pub(crate) targets: &'a Targets,
    pub(crate) publications: &'a Publications,
}

fn read_page(mut object: Value) -> Option<TargetAllocation> {
    let status = take_status(&mut object);
    let mut page: TargetAllocation = serde_json::from_value(object).ok()?;
    page.status = status;
    Some(page)
}

impl Allocator<'_> {
    /// Takes the newest version of a page, or its deletion.
    pub(crate) fn take_page(&mut self, address: &Address, object: Option<Value>) {
        let Some(index) = page_index(&address.name) else { return };
        // A provider can write any page in its workspace, so only one in its target's own namespace counts.
        let page = object.and_then(read_page);
        let page = page.filter(|it| target_namespace(&it.spec.cluster_name) == address.namespace);
        let owner = page
            .as_ref()
            .map(|it| Work::Allocation(TargetKey::new(&address.workspace, &it.spec.cluster_name)));
        let earlier = self.store.set_owner(address, owner.clone());
        let Some(Work::Allocation(target)) = owner.or(earlier) else { return };

        let old = self.allocations.open(&target).pages.remove(&index);
        let mut vanished = old.map(|it| it.shares).unwrap_or_default();
        if let Some(page) = page {
            let page = self.take_entries(&target, index, page);
            vanished.retain(|key| !page.shares.contains(key));
            self.allocations.open(&target).pages.insert(index, page);
        }
        for key in &vanished {
            let share = self.allocations.open_share(key, &target);
            share.page = None;
            // That is no word on what runs. Only a leader has followed the syncer's answers, and can list it again.
            let never_ran =
                share.is_refused() && share.report.as_ref().is_some_and(|it| it.accepted.is_none());
            if self.store.term.is_none() || (never_ran && share.is_being_written) {
                contents::look_for_garbage(self.store, key, &target);
                share.forget_entry();
            }
            self.share_changed(key, &target);
        }
        self.review(&target, false);
    }

    fn take_entries(&mut self, target: &TargetKey, index: u32, object: TargetAllocation) -> Page {
        let mut page = Page {
            generation: object.metadata.generation.unwrap_or_default(),
            term: object.spec.term,
            claim: object.claim(),
            shares: BTreeSet::new(),
            has_strays: false,
        };
        if index == 0 {
            self.allocations.open(target).volumes.take_stored(object.spec.volumes);
        }
        let mut reports: BTreeMap<_, _> =
            object.status.shares.into_iter().map(|it| (it.name.clone(), it)).collect();
        for entry in object.spec.shares {
            let key = entry.placement_ref.key();
            let known = self.allocations.share(&key, target).filter(|it| it.page.is_some());
            let is_in_place = known.map_or_else(
                || entry.is_named(),
                |it| {
                    it.page == Some(index)
                        && it.entry.as_ref().is_some_and(|it| it.name == entry.name)
                },
            );
            if is_in_place && page.shares.insert(key.clone()) {
                let report = reports.remove(&entry.name);
                self.take_entry(&key, (target, index), entry, report);
            } else {
                page.has_strays = true;
            }
        }
        page
    }

    fn take_entry(
        &mut self,
        key: &PlacementKey,
        (target, page): (&TargetKey, u32),
        entry: AllocatedShare,
        report: Option<ShareReport>,
    ) {
        let share = self.allocations.open_share(key, target);
        let (is_new_entry, is_new_report) =
            (share.listed() != Some(&entry), share.report != report);
        let awaits_report = entry.is_ending() || share.awaits_answer;
        if share.entry.as_ref().is_some_and(|old| old.content != entry.content) {
            contents::look_for_garbage(self.store, key, target);
        }
        let is_at_rest =
            report.as_ref().is_some_and(|it| it.state.is_ready() || it.state == ShareState::Failed);
        (share.page, share.report) = (Some(page), report);
        if is_new_entry {
            share.entry = Some(Box::new(entry));
        }
        if is_new_entry || (is_new_report && (awaits_report || share.is_refused())) {
            self.share_changed(key, target);
        } else if is_new_report {
            self.observe(key, target);
            self.store.enqueue_status(key, Urgency::Later);
        }
        if is_new_report && is_at_rest {
            self.store.enqueue_status(key, Urgency::Soon);
        }
    }

    /// Has a placement's shares follow it, and its stored decision.
    pub(crate) fn follow_placement(&mut self, key: &PlacementKey) {
        let decision = self.records.get(key).and_then(|it| it.decision.as_ref());
        for target in decision.iter().flat_map(|it| it.targets.keys()) {
            self.allocations.open_share(key, target);
        }
        let targets: Vec<_> = self.allocations.shares_of(key).map(|(it, _)| it.clone()).collect();
        for target in &targets {
            self.reconsider(key, target);
        }
    }

    /// Takes what a target's status says of its allocation.
    pub(crate) fn follow_target(&mut self, target: &TargetKey, concerns_shares: bool) {
        let status = self.targets.target(target).map(|it| &it.status);
        let is_held = status.is_some_and(|it| it.restore_detected.is_some());
        let named =
            status.iter().flat_map(|it| &it.unmatched_shares).filter(|it| it.share.is_named());
        let mut said: BTreeMap<_, _> = named
            .map(|it| {
                let running = (!it.absent).then(|| it.share.clone());
                (it.share.placement_ref.key(), Some(Box::new(Unmatched { running, is_held })))
            })
            .collect();
        let listed = said.keys().cloned().collect();
        for key in std::mem::replace(&mut self.allocations.open(target).unmatched, listed) {
            said.entry(key).or_default();
        }
        for (key, unmatched) in said {
            let share = self.allocations.open_share(&key, target);
            if share.unmatched != unmatched {
                share.unmatched = unmatched;
                self.store.enqueue_status(&key, Urgency::Soon);
                contents::look_for_garbage(self.store, &key, target);
                self.share_changed(&key, target);
            }
        }
        self.review(target, concerns_shares);
    }

    /// Looks at everything in a provider's workspace, whose sight has changed.
    pub(crate) fn follow_workspace(&mut self, workspace: &WorkspacePath) {
        let mut targets = self.allocations.targets_in(workspace);
        targets.extend(self.targets.keys_in(workspace).cloned());
        targets.iter().for_each(|target| self.review(target, true));
        for key in self.contents.placements_in(workspace) {
            self.store.queue_if_leading(Work::Content(key, workspace.clone()));
        }
    }

    /// Forgets what was allocated in a workspace that is gone, since nothing there can be written again.
    pub(crate) fn forget_workspace(&mut self, workspace: &WorkspacePath) {
        for target in self.allocations.targets_in(workspace) {
            for key in self.allocations.holders(&target).cloned().collect::<Vec<_>>() {
                self.allocations.close_share(&key, &target);
                self.store.enqueue_status(&key, Urgency::Soon);
                self.store.notify(Notice::Released(key));
            }
            self.allocations.tidy(&target);
        }
        self.contents.forget_workspace(workspace);
    }

    /// Works out how much is known of a target, and has its pages looked at.
    fn review(&mut self, target: &TargetKey, concerns_shares: bool) {
        let (cluster, allocation) = (self.targets.target(target), self.allocations.open(target));
        let is_claimed =
            self.store.term.is_some_and(|term| allocation.pages.values().all(|it| it.term == term));
        let claim = allocation.pages.get(&0).map(|it| &it.claim);
        let is_answered = cluster.is_some_and(|it| {
            it.spec.no_syncer || (claim.is_some() && it.status.observed_claim.as_ref() == claim)
        });
        let knowledge = if !is_claimed || !self.store.sees(&target.workspace, |it| it.provider) {
            AllocationCompleteness::Unclaimed
        } else if is_answered {
            AllocationCompleteness::Complete
        } else {
            AllocationCompleteness::Claimed
        };
        allocation.volumes.follow(cluster, self.targets.is_joined(target));
        self.planner.remember_volumes(target, allocation.volumes.remembered());
        allocation.unblock();
        if std::mem::replace(&mut allocation.knowledge, knowledge) != knowledge || concerns_shares {
            for key in allocation.shares.keys().cloned().collect::<Vec<_>>() {
                self.reconsider(&key, target);
                self.store.enqueue_status(&key, Urgency::Later);
            }
        }
        self.store.queue_if_leading(Work::Allocation(target.clone()));
        if cluster.is_none() {
            self.allocations.tidy(target);
        }
    }

    /// Takes news of a share from the hub.
    fn share_changed(&mut self, key: &PlacementKey, target: &TargetKey) {
        if self.store.term.is_none()
            && self.allocations.share(key, target).is_some_and(Share::is_empty)
        {
            self.allocations.close_share(key, target);
            return self.store.notify(Notice::Released(key.clone()));
        }
        if self.records.get(key).is_none_or(|it| it.placement.is_none()) {
            self.store.notify(Notice::Mentioned(key.clone()));
        }
        self.reconsider(key, target);
        self.store.enqueue_status(key, Urgency::Later);
    }

    /// Tells the Planner what runs of a share, and has its entry worked out again.
    fn reconsider(&mut self, key: &PlacementKey, target: &TargetKey) {
        if self.store.term.is_some() {
            self.observe(key, target);
            self.allocations.open(target).mark_due(key);
            self.store.queue.add(Work::Allocation(target.clone()));
        }
    }

    fn observe(&mut self, key: &PlacementKey, target: &TargetKey) {
        let (Some(allocation), Some(record)) =
            (self.allocations.get(target), self.records.get(key))
        else {
            return;
        };
        if let Some(share) = allocation.shares.get(key).filter(|_| self.store.term.is_some())
            && (share.last().is_some() || !self.publications.reports_on(key, target))
        {
            let observed = observe::observed(
                allocation.knowledge,
                share,
                (record, &self.records.placement_crd),
                self.targets.target(target),
            );
            self.planner.observe(key, target, observed);
        }
    }
}
