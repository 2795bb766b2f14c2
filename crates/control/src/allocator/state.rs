//! What the hub holds for each target, as far as it is known.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use berth_placement_api::layout::target_namespace;
use berth_placement_api::{
    AllocatedShare, ContentRef, Labels, PlacementKey, Resources, ShareReport, ShareState,
    TargetKey, Timestamp, WorkspacePath,
};
use foldhash::HashMap;

use super::volumes::LastVolumes;
use crate::sorted::SortedMap;

/// Every target's allocation.
#[derive(Debug, Default)]
pub(crate) struct Allocations {
    by_target: HashMap<TargetKey, Allocation>,
    by_placement: HashMap<PlacementKey, SortedMap<TargetKey, ()>>,
}

/// One target's.
#[derive(Debug, Default)]
pub(super) struct Allocation {
    pub(super) pages: BTreeMap<u32, Page>,
    /// Those that a decision names, that a page lists or has listed, and that the syncer reports.
    pub(super) shares: BTreeMap<PlacementKey, Box<Share>>,
    pub(super) knowledge: AllocationCompleteness,
    /// The shares whose entries are to be worked out again, oldest first.
    pub(super) due: VecDeque<PlacementKey>,
    /// Those that the write under way changes.
    pub(super) writing: Vec<PlacementKey>,
    /// Those that wait for capacity, or for all to be known.
    pub(super) blocked: BTreeSet<PlacementKey>,
    /// Those that the target's status lists.
    pub(super) unmatched: BTreeSet<PlacementKey>,
    pub(super) volumes: LastVolumes,
    /// In a burst, until when changes are gathered for the next write.
    pub(super) gathers_until: Option<Timestamp>,
    pub(super) written_at: Timestamp,
    /// Why the hub refused the last call.
    pub(super) refusal: Option<String>,
}

/// How far a target's pages tell what its cluster may be running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AllocationCompleteness {
    /// They cannot be read, or an earlier leader's write may still change them.
    #[default]
    Unclaimed,
    /// What they list is so, and the cluster may run more, of which a page was lost.
    Claimed,
    /// The syncer has said what it runs besides.
    Complete,
}

#[derive(Debug)]
pub(super) struct Page {
    pub(super) generation: i64,
    pub(super) term: i64,
    pub(super) claim: String,
    /// The shares that it lists.
    pub(super) shares: BTreeSet<PlacementKey>,
    /// Whether it also lists what it must not, such as a share of another page. The next write leaves that out.
    pub(super) has_strays: bool,
}

/// One placement on one target.
#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub(crate) struct Share {
    /// The page that lists it.
    pub(super) page: Option<u32>,
    /// Its entry there, or the last one if that has vanished.
    pub(super) entry: Option<Box<AllocatedShare>>,
    /// The syncer's last word on that entry.
    pub(super) report: Option<ShareReport>,
    /// What the target's status says of it, if its member and the hub disagree.
    pub(super) unmatched: Option<Box<Unmatched>>,
    pub(super) is_due: bool,
    pub(super) is_being_written: bool,
    /// Whether only its syncer knows of it, so that it runs until it is applied again or removed by hand.
    pub(crate) is_orphaned: bool,
    /// Whether its entry is to change again once the syncer has answered, as when it holds more than its decision does.
    pub(super) awaits_answer: bool,
    /// Since when its next content lacks a claim, a volume or a CRD that is still on the hub.
    pub(super) dropping_since: Option<Timestamp>,
    /// The content that it is about to get.
    pub(super) next_content: Option<ContentRef>,
    /// The target's labels by which its overrides were last chosen.
    pub(super) labels: Option<Labels>,
    /// Why it is not given what was decided.
    pub(super) obstacle: Option<Obstacle>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Unmatched {
    /// What the member runs of the share.
    pub(super) running: Option<AllocatedShare>,
    /// Whether the syncer has found the hub to be restored from a backup.
    pub(super) is_held: bool,
}

/// Why a share is not given what was decided.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Obstacle {
    /// Its manifests cannot be rendered, or the cluster offers too little.
    Undeliverable(String),
    /// The hub has refused a write, in these words.
    Refused(String),
}

impl Share {
    /// Its entry, if a page lists it.
    pub(crate) fn listed(&self) -> Option<&AllocatedShare> {
        self.entry.as_deref().filter(|_| self.page.is_some())
    }

    /// What its member may run: by its entry, the one that has vanished, or the syncer's word.
    pub(crate) fn last(&self) -> Option<&AllocatedShare> {
        self.entry.as_deref().or_else(|| self.unmatched.as_ref()?.running.as_ref())
    }

    /// What its member runs. Where the syncer contradicts the entry, it is right.
    pub(crate) fn running(&self) -> Option<&AllocatedShare> {
        let said = self.unmatched.as_ref().map_or(self.entry.as_deref(), |it| it.running.as_ref());
        said.filter(|it| !it.is_ending())
    }

    /// The last report on its entry, which may be about an earlier generation.
    pub(crate) fn last_report(&self) -> Option<&ShareReport> {
        self.report.as_ref().filter(|_| self.page.is_some())
    }

    /// Its entry and the report on that, if the syncer has answered.
    pub(crate) fn answered(&self) -> Option<(&AllocatedShare, &ShareReport)> {
        self.listed().zip(self.report.as_ref()).filter(|(entry, report)| report.answers(entry))
    }

    /// Whether its last entry ends it, and its syncer has answered that nothing of it is left.
    pub(super) fn is_removed(&self) -> bool {
        self.last().zip(self.report.as_ref()).is_some_and(|(entry, report)| {
            entry.is_ending() && report.answers(entry) && report.state == ShareState::Removed
        })
    }

    /// Whether its syncer has found too little capacity for it.
    pub(super) fn is_refused(&self) -> bool {
        self.report.as_ref().is_some_and(|it| it.state == ShareState::InsufficientCapacity)
    }

    /// Whether only the syncer has said that it runs.
    pub(crate) fn is_unverified(&self) -> bool {
        self.entry.as_ref().is_none_or(|it| it.unverified)
    }

    /// Whether the target's status says that its member and the hub disagree.
    pub(crate) fn is_unmatched(&self) -> bool {
        self.unmatched.is_some()
    }

    /// Whether its syncer does not follow the hub, which it has found to be restored from a backup.
    pub(crate) fn is_held(&self) -> bool {
        self.unmatched.as_ref().is_some_and(|it| it.is_held)
    }

    /// Says whether it had one.
    pub(super) fn forget_entry(&mut self) -> bool {
        self.report = None;
        self.entry.take().is_some()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entry.is_none() && self.unmatched.is_none() && !self.is_being_written
    }

    /// The most that it may take on the cluster.
    pub(super) fn held(&self) -> Resources {
        let mut held = Resources::default();
        self.versions().for_each(|it| held.raise_to(&it.resources));
        held
    }

    /// The contents that it has, or is about to.
    pub(super) fn contents(&self) -> impl Iterator<Item = &ContentRef> {
        self.versions().filter_map(|it| it.content.as_ref()).chain(&self.next_content)
    }

    /// Whether its entry or its member has this content already.
    pub(super) fn has_had(&self, content: &ContentRef) -> bool {
        let accepted = self.report.as_ref().and_then(|it| it.accepted.as_deref());
        self.versions().chain(accepted).any(|it| it.content.as_ref() == Some(content))
    }

    fn versions(&self) -> impl Iterator<Item = &AllocatedShare> {
        let reported = self.unmatched.as_ref().and_then(|it| it.running.as_ref());
        self.entry.as_deref().into_iter().chain(reported)
    }
}

impl Allocation {
    pub(super) fn mark_due(&mut self, key: &PlacementKey) {
        if self.shares.get_mut(key).is_some_and(|it| !std::mem::replace(&mut it.is_due, true)) {
            self.due.push_back(key.clone());
        }
    }

    pub(super) fn unblock(&mut self) {
        std::mem::take(&mut self.blocked).iter().for_each(|key| self.mark_due(key));
    }

    /// The most that all its shares may take.
    pub(super) fn taken(&self) -> Resources {
        let mut taken = Resources::default();
        self.shares.values().for_each(|share| taken.add(&share.held(), 1));
        taken
    }
}

impl Allocations {
    pub(crate) fn share(&self, key: &PlacementKey, target: &TargetKey) -> Option<&Share> {
        self.by_target.get(target)?.shares.get(key).map(Box::as_ref)
    }

    /// A placement's shares, by target.
    pub(crate) fn shares_of<'a>(
        &'a self,
        key: &'a PlacementKey,
    ) -> impl Iterator<Item = (&'a TargetKey, &'a Share)> {
        let targets = self.by_placement.get(key).into_iter().flat_map(SortedMap::keys);
        targets.filter_map(|target| Some((target, self.share(key, target)?)))
    }

    /// The placements that have a share on a target.
    pub(crate) fn holders(&self, target: &TargetKey) -> impl Iterator<Item = &PlacementKey> {
        self.by_target.get(target).into_iter().flat_map(|it| it.shares.keys())
    }

    /// The placements that a target runs, and that the hub does not have.
    pub(crate) fn orphans(&self, target: &TargetKey) -> impl Iterator<Item = &PlacementKey> {
        let shares = self.by_target.get(target).into_iter().flat_map(|it| &it.shares);
        shares.filter(|(_, share)| share.is_orphaned).map(|(key, _)| key)
    }

    /// The capacity that those take.
    pub(crate) fn orphaned_resources(&self, target: &TargetKey) -> Resources {
        let mut taken = Resources::default();
        let shares = self.orphans(target).filter_map(|key| self.share(key, target));
        shares.for_each(|share| taken.add(&share.held(), 1));
        taken
    }

    /// Whether a target is known to run nothing that has no share here.
    pub(crate) fn is_complete(&self, target: &TargetKey) -> bool {
        self.get(target).is_some_and(|it| it.knowledge == AllocationCompleteness::Complete)
    }

    /// The target whose pages are in this namespace.
    pub(crate) fn target_of_namespace(
        &self,
        workspace: &WorkspacePath,
        namespace: &str,
    ) -> Option<TargetKey> {
        let mut targets = self.by_target.keys();
        targets
            .find(|it| it.workspace == *workspace && target_namespace(&it.name) == namespace)
            .cloned()
    }

    pub(crate) fn has_claim_of(&self, term: i64) -> bool {
        self.by_target.values().flat_map(|it| it.pages.values()).any(|page| page.term == term)
    }

    /// Why a share is not given what was decided.
    pub(crate) fn obstacle(&self, key: &PlacementKey, target: &TargetKey) -> Option<Obstacle> {
        let (allocation, share) = (self.get(target)?, self.share(key, target)?);
        let waits = share.is_due || share.is_being_written || allocation.blocked.contains(key);
        let refusal = allocation.refusal.clone().filter(|_| waits);
        refusal.map(Obstacle::Refused).or_else(|| share.obstacle.clone())
    }

    pub(super) fn get(&self, target: &TargetKey) -> Option<&Allocation> {
        self.by_target.get(target)
    }

    pub(super) fn open(&mut self, target: &TargetKey) -> &mut Allocation {
        self.by_target.entry(target.clone()).or_default()
    }

    pub(super) fn targets_in(&self, workspace: &WorkspacePath) -> BTreeSet<TargetKey> {
        self.by_target.keys().filter(|it| it.workspace == *workspace).cloned().collect()
    }

    pub(super) fn open_share(&mut self, key: &PlacementKey, target: &TargetKey) -> &mut Share {
        if self.share(key, target).is_none() {
            self.by_placement.entry(key.clone()).or_default().insert(target.clone(), ());
        }
        self.open(target).shares.entry(key.clone()).or_default()
    }

    pub(super) fn close_share(&mut self, key: &PlacementKey, target: &TargetKey) {
        let allocation = self.open(target);
        allocation.shares.remove(key);
        allocation.blocked.remove(key);
        if self
            .by_placement
            .get_mut(key)
            .is_some_and(|all| all.remove(target).is_some() && all.is_empty())
        {
            self.by_placement.remove(key);
        }
    }

    /// Forgets a target of which nothing is left.
    pub(super) fn tidy(&mut self, target: &TargetKey) {
        if self.get(target).is_some_and(|it| it.pages.is_empty() && it.shares.is_empty()) {
            self.by_target.remove(target);
        }
    }
}
