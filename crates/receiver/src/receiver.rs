//! Which orders are followed.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_placement_api::names::RESTORE_ACCEPTED_ANNOTATION;
use berth_placement_api::{
    AllocatedShare, Resources, ShareReport, SyncTarget, SyncTargetStatus, Timestamp, UnmatchedShare,
};

use crate::accepted::agrees;
use crate::reports::Reports;
use crate::{Accepted, Allocation, History, Listed, PageReport, Wanted};

/// A target's status lists no more than this. The others follow as these are resolved.
const MOST_UNMATCHED: usize = 500;

/// What a syncer knows of its allocation, and has taken on of it.
#[derive(Debug, Default)]
pub struct Receiver {
    allocation: Allocation,
    accepted: BTreeMap<String, Accepted>,
    history: History,
    /// Rises with each change of what a share is to run.
    checkpoint: i64,
    /// The last list of the pages after which the hub was checked for a restore.
    checked_listing: u64,
    reports: Reports,
}

/// What the member is to do about one share.
#[derive(Clone, Debug)]
pub enum Order {
    /// Apply it or, if it is ending, remove or orphan it.
    Follow(Arc<Listed>),
    /// Leave it as it is, and report that it does not fit.
    Refuse {
        /// The share.
        listed: Arc<Listed>,
        /// The resource of which the cluster offers too little.
        lacking: String,
    },
    /// Leave it as it is. No page lists it, so the target's status does.
    Unlisted,
    /// Leave it as it is, because the hub is older than the member or cannot be read.
    Wait,
}

/// What a [`Receiver`] knew before its SyncTarget was read from the hub itself.
#[derive(Clone, Debug)]
pub struct Reading {
    listing: u64,
    history: History,
}

fn uid(target: &SyncTarget) -> &str {
    target.metadata.uid.as_deref().unwrap_or_default()
}

impl Receiver {
    /// One that goes on from what the member has stored.
    pub fn resume(history: History, accepted: impl IntoIterator<Item = Accepted>) -> Self {
        let accepted: BTreeMap<_, _> =
            accepted.into_iter().map(|it| (it.share.name.clone(), it)).collect();
        let checkpoint =
            accepted.values().map(|it| it.checkpoint).fold(history.confirmed, i64::max);
        Self { accepted, history, checkpoint, ..Self::default() }
    }

    /// The pages.
    pub fn allocation(&self) -> &Allocation {
        &self.allocation
    }

    /// The pages, to be kept up to date.
    pub fn allocation_mut(&mut self) -> &mut Allocation {
        &mut self.allocation
    }

    /// What the member must store of a share before it changes any of its objects.
    pub fn accepted(&self, name: &str) -> Option<&Accepted> {
        self.accepted.get(name)
    }

    /// The capacity that the hub counts as taken by a share, if the member has recorded that.
    pub fn reserved(&self, name: &str) -> Option<&Resources> {
        self.accepted(name).filter(|it| it.is_recorded()).map(|it| &it.share.resources)
    }

    /// The names of the shares that have been accepted.
    pub fn accepted_names(&self) -> impl Iterator<Item = &String> {
        self.accepted.keys()
    }

    /// What the member must store of the hub.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// Whether the hub has been found older than the member, and that is not resolved.
    pub fn is_hub_restored(&self) -> bool {
        self.history.restore.is_some()
    }

    /// Whether no order is followed until [`check_for_restore`](Self::check_for_restore) has been called.
    pub fn needs_check(&self) -> bool {
        self.checked_listing != self.allocation.listing()
    }

    /// Whether a cached target suggests a restore, which [`check_for_restore`](Self::check_for_restore) settles.
    pub fn suspects_restore(&self, target: &SyncTarget) -> bool {
        !self.is_hub_restored() && self.history.is_ahead_of(uid(target), target.status.checkpoint)
    }

    /// To be called before the read for [`check_for_restore`](Self::check_for_restore) begins.
    pub fn before_reading_target(&self) -> Reading {
        Reading { listing: self.allocation.listing(), history: self.history.clone() }
    }

    /// Takes the target as the hub itself has it, and stops following a hub that has lost a change.
    pub fn check_for_restore(&mut self, reading: &Reading, target: &SyncTarget, now: Timestamp) {
        // If the history has changed, a hold was resolved during the read.
        let has_lost_checkpoint = reading.history == self.history
            && self.history.is_ahead_of(uid(target), target.status.checkpoint);
        let is_new_list = self.needs_check() && reading.listing == self.allocation.listing();
        let lacks_recent_change = is_new_list
            && self.accepted.values().any(|it| {
                !it.share.is_ending()
                    && it.share.cluster_uid == target.metadata.uid
                    && it.checkpoint > reading.history.confirmed
                    && matches!(self.allocation.wanted(&it.share.name, uid(target)), Wanted::Gone)
            });
        if has_lost_checkpoint || lacks_recent_change {
            self.hold(now);
        }
        if is_new_list {
            self.checked_listing = reading.listing;
        }
    }

    /// Says what the member is to do about a share. One that it is to follow counts as accepted from now on.
    pub fn order(&mut self, name: &str, target: &SyncTarget, now: Timestamp) -> Order {
        let wanted = self.allocation.wanted(name, uid(target));
        let listed = match &wanted {
            _ if self.needs_check() => return Order::Wait,
            Wanted::Share(listed) => listed.clone(),
            Wanted::Gone => return Order::Unlisted,
            Wanted::Unknown => return Order::Wait,
        };
        if self.accepted(name).is_some_and(|it| it.is_newer_than(&listed)) {
            self.hold(now);
        }
        let accepted = self.accepted(name);
        if self.is_hub_restored()
            && !agrees(accepted, &wanted)
            && !accepted.is_some_and(|it| it.is_applied_again(&listed.share))
        {
            return Order::Wait;
        }
        let is_known = accepted.is_some();
        if self.lacking(&listed.share, target).is_some() {
            self.give_back_freed(target);
        }
        if let Some(lacking) = self.lacking(&listed.share, target) {
            return Order::Refuse { lacking: lacking.to_owned(), listed: listed.clone() };
        }
        if is_known || !listed.share.is_ending() {
            self.accept(&listed, target);
        }
        Order::Follow(listed)
    }

    /// Notes that nothing of a share is left on the member, or is berth's any more.
    pub fn forget(&mut self, name: &str) {
        self.checkpoint += i64::from(self.accepted.remove(name).is_some());
    }

    /// The newest report on a share, whether or not the hub has it yet.
    pub fn last_report(&self, listed: &Listed) -> Option<&ShareReport> {
        let page = self.allocation.page(listed.page).filter(|it| it.uid == listed.page_uid)?;
        self.reports.last(page, &listed.share.name)
    }

    /// Takes a report on a share, for the next status of its page.
    pub fn report(&mut self, listed: &Listed, report: ShareReport) {
        self.reports.set(listed, report);
    }

    /// The statuses that are to be written.
    pub fn due_reports(&mut self) -> Vec<PageReport> {
        self.reports.due(&self.allocation)
    }

    /// Notes that the hub has stored a status.
    pub fn reported(&mut self, report: PageReport) {
        if let Some(page) =
            self.allocation.page_mut(report.page).filter(|it| it.uid == report.page_uid)
        {
            page.reports = report.status.shares;
        }
    }

    /// Whether the target's status has yet to answer the leader's claim. The leader delivers nothing new until it has.
    pub fn owes_answer(&self, target: &SyncTarget) -> bool {
        self.allocation
            .claim()
            .is_some_and(|it| Some(it) != target.status.observed_claim.as_deref())
    }

    /// Fills in what a target's status says of its allocation.
    pub fn describe(&self, target_uid: &str, status: &mut SyncTargetStatus) {
        if !self.allocation.is_listed() || self.needs_check() {
            return;
        }
        status.restore_detected.clone_from(&self.history.restore);
        let mut unmatched = self.unmatched(target_uid);
        status.unmatched_shares = unmatched.by_ref().take(MOST_UNMATCHED).collect();
        let is_complete = unmatched.next().is_none();
        status.observed_claim = self.allocation.claim().filter(|_| is_complete).map(str::to_owned);
        // A checkpoint vouches that this hub has every change so far.
        if self.allocation.is_current() && !self.is_hub_restored() {
            status.checkpoint = status.checkpoint.max(self.checkpoint);
        }
    }

    /// Notes the checkpoint that the target's status is known to have.
    pub fn confirm(&mut self, target_uid: &str, checkpoint: i64) {
        if !self.is_hub_restored() && !self.history.is_ahead_of(target_uid, checkpoint) {
            self.history.confirm(target_uid, checkpoint);
            // A member that has lost its records goes on from the hub's count.
            self.checkpoint = self.checkpoint.max(checkpoint);
        }
    }

    /// Follows a restored hub again once nothing differs, or its state has been accepted. Says whether it does from now on.
    pub fn resolve_restore(&mut self, target: &SyncTarget) -> bool {
        let Some(restore) = &self.history.restore else { return false };
        let annotations = target.metadata.annotations.as_ref();
        let is_accepted =
            annotations.and_then(|all| all.get(RESTORE_ACCEPTED_ANNOTATION)) == Some(restore);
        if !self.allocation.is_current()
            || (!is_accepted && self.unmatched(uid(target)).next().is_some())
        {
            return false;
        }
        tracing::info!(is_accepted, "following the restored hub from now on");
        self.history.restore = None;
        self.history.confirm(uid(target), target.status.checkpoint);
        self.checkpoint += 1;
        for accepted in self.accepted.values_mut() {
            (accepted.share.generation, accepted.checkpoint) = (0, 0);
        }
        true
    }

    fn hold(&mut self, now: Timestamp) {
        if !self.is_hub_restored() {
            tracing::warn!(
                "the hub is older than what has been applied here, so nothing is changed: run `berth recover`"
            );
            self.history.restore = Some(now.to_string());
            // They answer generations that the hub will use again.
            self.reports.clear();
        }
    }

    /// The resource of which the cluster offers too little for a share to grow.
    fn lacking<'a>(&self, share: &'a AllocatedShare, target: &SyncTarget) -> Option<&'a str> {
        let (own, none) = (self.accepted(&share.name), Resources::default());
        let held = own.map_or(&none, |it| &it.share.resources);
        if share.is_ending()
            || share.resources.fits_in(held)
            || own.is_some_and(|it| !it.is_recorded())
        {
            return None;
        }
        let mut others = Resources::default();
        let is_other = |it: &&Accepted| {
            it.share.name != share.name && !share.succeeds.contains(&it.share.name)
        };
        self.accepted.values().filter(is_other).for_each(|it| others.add(&it.share.resources, 1));
        target.lacks(held, &share.resources, &others)
    }

    /// Lowers what the shares that have shrunk hold. Once another share has that capacity, they cannot grow back into it.
    fn give_back_freed(&mut self, target: &SyncTarget) {
        let freed = self
            .accepted
            .iter()
            .filter_map(|(name, it)| Some((name.clone(), self.freed_to(it, target)?)));
        for (name, resources) in freed.collect::<Vec<_>>() {
            self.accepted.entry(name).and_modify(|it| it.share.resources = resources);
        }
    }

    /// The less that a share takes now, if the hub says so and no replica of it is still stopping.
    fn freed_to(&self, accepted: &Accepted, target: &SyncTarget) -> Option<Resources> {
        let Wanted::Share(listed) = self.allocation.wanted(&accepted.share.name, uid(target))
        else {
            return None;
        };
        let (share, held) = (&listed.share, &accepted.share.resources);
        let has_shrunk = || {
            self.last_report(&listed)
                .is_some_and(|it| it.answers(share) && it.replicas <= share.replicas)
        };
        (!share.is_ending()
            && share.resources != *held
            && share.resources.fits_in(held)
            && accepted.runs(share)
            && has_shrunk())
        .then(|| share.resources.clone())
    }

    fn accept(&mut self, listed: &Listed, target: &SyncTarget) {
        let mut share = listed.share.clone();
        if let Some(accepted) =
            self.accepted(&share.name).filter(|it| self.freed_to(it, target).is_none())
        {
            share.resources.raise_to(&accepted.share.resources);
        }
        share.cluster_uid.clone_from(&target.metadata.uid);
        let accepted = self.accepted.entry(share.name.clone()).or_default();
        // A placement that is applied again may be listed before its own content is. That must still count as the same.
        if self.history.restore.is_some()
            && accepted.share.content == share.content
            && accepted.is_recorded()
        {
            share.placement_ref.uid.clone_from(&accepted.share.placement_ref.uid);
        }
        if !accepted.runs(&share) || accepted.share.cluster_uid != share.cluster_uid {
            self.checkpoint += 1;
            accepted.checkpoint = self.checkpoint;
        }
        accepted.page_uid.clone_from(&listed.page_uid);
        accepted.share = share;
    }

    /// The shares that no page lists and, on a restored hub, all that differ from it.
    fn unmatched(&self, target_uid: &str) -> impl Iterator<Item = UnmatchedShare> {
        let is_restored = self.is_hub_restored();
        let describe = |share: &AllocatedShare, absent| {
            let mut unmatched = UnmatchedShare::default();
            (unmatched.share, unmatched.absent) = (share.clone(), absent);
            unmatched
        };
        let running = self.accepted.iter().filter(move |(name, accepted)| {
            let wanted = self.allocation.wanted(name, target_uid);
            (is_restored || matches!(wanted, Wanted::Gone)) && !agrees(Some(accepted), &wanted)
        });
        let absent = self.allocation.names().filter(move |_| is_restored).filter_map(move |name| {
            let Wanted::Share(listed) = self.allocation.wanted(name, target_uid) else {
                return None;
            };
            let runs = self.accepted(name).is_some_and(Accepted::is_managed);
            (!runs && !listed.share.is_ending()).then(|| describe(&listed.share, true))
        });
        running.map(move |(_, it)| describe(&it.share, false)).chain(absent)
    }
}
