//! What is to become of a share's entry.

use berth_placement_api::{SyncTarget, TargetKey};

use super::Share;
use crate::definition::PlacementCrd;
use crate::records::Record;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EntryAction {
    /// Nothing is written for it.
    Leave,
    /// It is listed as it runs, also if its page was lost. The Planner learns of it, and moves it if need be.
    Keep,
    Deliver,
    Withdraw,
    /// It is taken off its page, which leaves whatever runs as it is.
    Discard,
}

impl EntryAction {
    /// Whether its placement went with its CRD, and there is no decision to say so.
    pub(super) fn is_unclaimed(record: &Record, share: &Share, crd: &PlacementCrd) -> bool {
        record.decision.is_none() && share.last().is_some_and(|it| record.has_left(it, crd))
    }

    /// That of a share of which the hub has nothing else. Its entry holds its capacity until the syncer's word does.
    pub(super) fn of_orphan(share: &Share, target_uid: &str) -> Self {
        // A syncer answers no entry that was written for an earlier SyncTarget.
        if share.listed().and_then(|it| it.cluster_uid.as_ref()).is_some_and(|it| it != target_uid)
        {
            return Self::Keep;
        }
        let may_run =
            share.report.as_ref().is_some_and(|it| it.state.is_applied() || it.accepted.is_some());
        let is_known = match share.listed() {
            // A status from before it was listed would pass for that word, and the next one would take it back.
            Some(_) => share.answered().is_some() && !share.is_unmatched(),
            None => share.is_unmatched() || !may_run,
        };
        if share.entry.is_some() && is_known { Self::Discard } else { Self::Leave }
    }

    /// That of a share whose SyncTarget is deleted. While the cluster is still joined, that may be applied again.
    pub(super) fn without_target(record: &Record, key: &TargetKey, is_joined: bool) -> Self {
        match (record.names(key), is_joined) {
            (true, false) => Self::Leave,
            (false, false) => Self::Discard,
            (false, true) if record.is_gone => Self::Withdraw,
            (_, true) => Self::Keep,
        }
    }

    /// That of a share on a target with this uid, which is `target` if that can be read.
    pub(super) fn on(
        record: &Record,
        share: &Share,
        key: &TargetKey,
        uid: &str,
        target: Option<&SyncTarget>,
        crd: &PlacementCrd,
    ) -> Self {
        let decision = record.decision.as_ref();
        let delivery = decision.and_then(|it| it.deliveries.get(key));
        let is_earlier = |other: &Option<String>| other.as_ref().is_some_and(|other| other != uid);
        let is_another_cluster = |other: &Option<String>| {
            is_earlier(other)
                && !target.zip(other.as_ref()).is_some_and(|(it, other)| it.continues(other))
        };
        if delivery.is_some_and(|it| is_another_cluster(&it.cluster_uid)) {
            return Self::Leave;
        }
        let Some(last) = share.last() else {
            return if delivery.is_some() { Self::Deliver } else { Self::Leave };
        };
        let is_own = record.owns(last, crd);
        let is_only_reported = share.entry.is_none();
        if is_another_cluster(&last.cluster_uid) {
            let has_reported = target.is_some_and(|it| it.status.available_resources.is_some());
            return if has_reported || delivery.is_some() { Self::Discard } else { Self::Leave };
        }
        // That a restored hub does not know of a share is no order to remove it.
        if is_only_reported
            && share.is_held()
            && !last.is_ending()
            && !(delivery.is_some() && is_own)
        {
            return Self::Leave;
        }
        let live = record.placement.as_ref().filter(|it| it.deleted_at.is_none());
        let is_live = live.is_some_and(|it| it.uid() == last.placement_ref.uid.as_deref());
        match decision {
            // A late write has stored the decision of an earlier placement.
            Some(it) if !is_own && is_live && !last.is_ending() && !it.withdraws(key) => Self::Keep,
            // A new placement of the same name takes over nothing, unless the last one went with its CRD.
            _ if delivery.is_some() && (!is_own || last.orphaned) => Self::Withdraw,
            _ if delivery.is_some() => Self::Deliver,
            _ if last.is_ending() => Self::Withdraw,
            // What an earlier SyncTarget was given may be unknown because this is a new hub.
            None if is_only_reported && is_earlier(&last.cluster_uid) && live.is_none() => {
                Self::Leave
            }
            _ if record.is_gone => Self::Withdraw,
            Some(it) if !is_own || it.withdraws(key) => Self::Withdraw,
            // A restored hub lists it, its member runs nothing of it, and `berth recover --adopt` has decided so.
            Some(_) if share.is_held() && share.running().is_none() => Self::Withdraw,
            None if !share.is_unverified() && record.is_other_than(&last.placement_ref) => {
                Self::Withdraw
            }
            // The decision was lost, came late or gave up on a deleted SyncTarget, which is no word on the workload.
            _ => Self::Keep,
        }
    }
}
