//! What one placement holds.

use std::sync::Arc;

use berth_pacing::Goal;
use berth_placement_api::{
    ClusterShare, NegotiatedApi, PlacementDecisionSpec, PlacementKey, PlacementRef, Resources,
    TargetKey,
};
use berth_scheduler_core::{Scheduler, Score, Share, Slot};

use super::{AllowedShare, DecisionState, History};

/// A PlacementDecision, in the Planner's terms.
#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    /// Sorted by slot.
    pub(crate) shares: Vec<Share>,
    /// One for each share, or none if all would be empty.
    details: Vec<ShareDetail>,
    /// Sorted by slot. A limit outlives its share, or the placement would go straight back.
    pub(crate) room_limits: Vec<(Slot, u32)>,
    pub(crate) preempted_by: Vec<PlacementKey>,
    pub(crate) placement_uid: Option<String>,
    /// `None` if they would be empty, as most are.
    pub(super) notes: Option<Arc<DecisionState>>,
}

/// What a share records besides its size.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ShareDetail {
    pub(crate) target_uid: Option<String>,
    pub(crate) revision: Option<Arc<str>>,
    pub(crate) apis: Vec<NegotiatedApi>,
    /// The decision gave no resources, and today's demand has not been put in their place yet.
    pub(crate) is_unsized: bool,
}

impl ShareDetail {
    /// What a target with this share is to run in the end.
    pub(crate) fn goal<'a>(&'a self, share: &'a Share) -> Goal<'a> {
        Goal {
            replicas: share.replicas,
            resources: &share.resources,
            revision: self.revision.as_ref(),
            apis: &self.apis,
        }
    }
}

static NO_DETAIL: ShareDetail =
    ShareDetail { target_uid: None, revision: None, apis: Vec::new(), is_unsized: false };

impl Record {
    pub(crate) fn read(
        spec: &PlacementDecisionSpec,
        scheduler: &Scheduler,
        mut slot_for: impl FnMut(&TargetKey) -> Slot,
    ) -> Self {
        let (mut parts, mut room_limits) = (Vec::new(), Vec::new());
        for cluster in &spec.clusters {
            let slot = slot_for(&TargetKey::new(&cluster.workspace, &cluster.cluster_name));
            room_limits.extend(cluster.room_limit.map(|limit| (slot, limit.unsigned_abs())));
            parts.push(read_share(cluster, slot, &spec.apis, scheduler));
        }
        for limit in &spec.room_limits {
            let slot = slot_for(&TargetKey::new(&limit.workspace, &limit.cluster_name));
            room_limits.push((slot, limit.room_limit.unsigned_abs()));
        }
        room_limits.sort_unstable();
        room_limits.dedup_by_key(|&mut (slot, _)| slot);
        parts.sort_unstable_by_key(|(share, _)| share.slot);
        let mut preempted_by: Vec<_> = spec.preempted_by.iter().map(PlacementRef::key).collect();
        preempted_by.sort();
        let placement_uid = spec.placement_ref.as_ref().and_then(|placement| placement.uid.clone());
        let mut record =
            Self { room_limits, preempted_by, placement_uid, ..Self::default() }.with_parts(parts);
        record.set_notes(DecisionState::read(spec, slot_for));
        record
    }

    #[inline]
    pub(crate) fn notes(&self) -> &DecisionState {
        self.notes.as_deref().unwrap_or(DecisionState::NONE)
    }

    #[inline]
    pub(crate) fn history(&self) -> &History {
        &self.notes().history
    }

    fn set_notes(&mut self, notes: DecisionState) {
        self.notes = (notes != *DecisionState::NONE).then(|| Arc::new(notes));
    }

    pub(crate) fn edit_notes(&mut self, edit: impl FnOnce(&mut DecisionState)) {
        let mut notes = self.notes.take().map(Arc::unwrap_or_clone).unwrap_or_default();
        edit(&mut notes);
        self.set_notes(notes);
    }

    /// An orphaned record, as that of the placement with this uid.
    pub(crate) fn taken_over_by(&self, uid: Option<String>) -> Self {
        /// A share is allocated again long before its placement can be orphaned so often.
        const REMEMBERED: usize = 8;
        let mut new = self.clone();
        let old = std::mem::replace(&mut new.placement_uid, uid)
            .filter(|old| Some(old) != new.placement_uid.as_ref());
        new.edit_notes(|DecisionState { history, .. }| {
            history.orphaned = false;
            history.previous_uids.splice(..0, old);
            history.previous_uids.truncate(REMEMBERED);
        });
        new
    }

    /// What each target that it names may run now, sorted by slot.
    pub(crate) fn runs(&self) -> Vec<AllowedShare> {
        let transit = &self.notes().transit;
        let settled = self.parts().filter(|(share, _)| {
            transit.binary_search_by_key(&share.slot, |run| run.target).is_err()
        });
        let settled = settled.map(|(share, detail)| AllowedShare {
            target: share.slot,
            uid: detail.target_uid.clone(),
            commitment: detail.goal(share).into(),
        });
        let mut runs: Vec<AllowedShare> = settled.chain(transit.iter().cloned()).collect();
        runs.sort_by_key(|run| run.target);
        runs
    }

    /// The uid that it records for a target which holds a share or is leaving.
    pub(crate) fn target_uid(&self, slot: Slot) -> Option<&String> {
        let transit = &self.notes().transit;
        match transit.binary_search_by_key(&slot, |run| run.target) {
            Ok(index) => transit[index].uid.as_ref(),
            Err(_) => self.part(slot)?.1.target_uid.as_ref(),
        }
    }

    /// Whether a target holds a share or is leaving.
    pub(crate) fn names(&self, slot: Slot) -> bool {
        self.share(slot).is_some()
            || self.notes().transit.binary_search_by_key(&slot, |run| run.target).is_ok()
    }

    /// This record with other shares, which come with a detail each or with none.
    pub(crate) fn with(&self, shares: Vec<Share>, mut details: Vec<ShareDetail>) -> Self {
        if details.iter().all(|detail| *detail == NO_DETAIL) {
            details = Vec::new();
        }
        let mut new = Self {
            shares,
            details,
            room_limits: self.room_limits.clone(),
            preempted_by: self.preempted_by.clone(),
            placement_uid: self.placement_uid.clone(),
            notes: self.notes.clone(),
        };
        // The way to one end state says nothing of the way to another.
        let is_under_way = !self.notes().transit.is_empty();
        if is_under_way && !(self.holds_the_same(&new.shares) && self.details == new.details) {
            new.edit_notes(|notes| notes.transit.clear());
        }
        new
    }

    pub(crate) fn with_parts(&self, parts: impl IntoIterator<Item = (Share, ShareDetail)>) -> Self {
        let parts = parts.into_iter();
        // Most have one part, and `unzip` would make room for four.
        let count = parts.size_hint().0;
        let mut both = (Vec::with_capacity(count), Vec::with_capacity(count));
        both.extend(parts);
        self.with(both.0, both.1)
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = (&Share, &ShareDetail)> {
        self.shares.iter().zip(self.details.iter().chain(std::iter::repeat(&NO_DETAIL)))
    }

    #[inline]
    pub(crate) fn part(&self, slot: Slot) -> Option<(&Share, &ShareDetail)> {
        let index = self.shares.binary_search_by_key(&slot, |share| share.slot).ok()?;
        Some((&self.shares[index], self.details.get(index).unwrap_or(&NO_DETAIL)))
    }

    #[inline]
    pub(crate) fn share(&self, slot: Slot) -> Option<&Share> {
        self.part(slot).map(|(share, _)| share)
    }

    #[inline]
    pub(crate) fn slots(&self) -> impl Iterator<Item = Slot> {
        self.shares.iter().map(|share| share.slot)
    }

    /// What it reserves beyond another, target by target.
    pub(crate) fn beyond(&self, other: &Self) -> Vec<Share> {
        let more = self.shares.iter().map(|share| {
            let mut resources = share.resources.clone();
            other
                .share(share.slot)
                .into_iter()
                .for_each(|less| resources.subtract(&less.resources));
            Share::new(share.slot, 0, resources)
        });
        more.filter(|share| !share.resources.is_empty()).collect()
    }

    /// Whether both reserve the same on the same targets.
    #[inline]
    pub(crate) fn holds_the_same(&self, shares: &[Share]) -> bool {
        let same = |(a, b): (&Share, &Share)| {
            (a.slot, a.replicas, &a.resources) == (b.slot, b.replicas, &b.resources)
        };
        self.shares.len() == shares.len() && self.shares.iter().zip(shares).all(same)
    }

    /// Whether storing one in place of the other would be pointless. Scores alone are not worth a write.
    pub(crate) fn says_the_same(&self, other: &Self) -> bool {
        // What stands in for the size of an unsized share is never stored.
        let same = |((a, detail), b): ((&Share, &ShareDetail), &Share)| {
            (a.slot, a.replicas) == (b.slot, b.replicas)
                && (detail.is_unsized || a.resources == b.resources)
        };
        self.shares.len() == other.shares.len()
            && self.parts().zip(&other.shares).all(same)
            && self.details == other.details
            && self.room_limits == other.room_limits
            && self.preempted_by == other.preempted_by
            && self.placement_uid == other.placement_uid
            && self.notes == other.notes
    }
}

fn read_share(
    cluster: &ClusterShare,
    slot: Slot,
    common_apis: &[NegotiatedApi],
    scheduler: &Scheduler,
) -> (Share, ShareDetail) {
    let resources = cluster.resources.as_ref().and_then(|list| Resources::from_list(list).ok());
    let is_unsized = resources.is_none();
    let mut share =
        Share::new(slot, cluster.replicas.unsigned_abs(), resources.unwrap_or_default());
    let points = |thousandths: i32| thousandths as f32 / 1000.0;
    share.score = cluster.milli_score.map(|total| {
        let parts = scheduler.scorer_names().map(|name| cluster.milli_scores.get(&**name));
        Score::new(points(total), parts.map(|part| points(part.copied().unwrap_or(0))))
    });
    let excepted = |api: &NegotiatedApi| {
        cluster.apis.iter().any(|own| own.group == api.group && own.kind == api.kind)
    };
    let common = common_apis.iter().filter(|api| !excepted(api));
    let mut apis: Vec<NegotiatedApi> = common.chain(&cluster.apis).cloned().collect();
    apis.sort();
    apis.shrink_to_fit();
    let (target_uid, revision) =
        (cluster.cluster_uid.clone(), cluster.revision.as_deref().map(Arc::from));
    (share, ShareDetail { target_uid, revision, apis, is_unsized })
}
