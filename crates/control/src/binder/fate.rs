//! What is to become of a share's binding.

use std::time::Duration;

use berth_placement_api::conditions::{READY, holds};
use berth_placement_api::{PlacementBindingSpec, SyncTarget, TargetKey};

use crate::records::{PlacementCrd, Record};

/// A syncer removes nothing once its target is deleted. This lets it learn of that before its bindings go.
pub(super) const LEFTOVERS_KEPT_FOR: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Keep,
    /// It is kept for something of which no event tells, so it is looked at again.
    KeepAndRetry,
    Deliver,
    Withdraw,
    /// No syncer will answer for it.
    Discard,
    /// The same, once [`LEFTOVERS_KEPT_FOR`] has passed.
    DiscardLater,
}

impl Fate {
    /// Whether its placement went with its CRD, and there is no decision to say so.
    pub(super) fn is_unclaimed(record: &Record, key: &TargetKey, crd: &PlacementCrd) -> bool {
        let Some(share) = record.shares.get(key) else { return false };
        let Some(spec) = share.last_spec().filter(|it| !it.is_ending()) else { return false };
        record.decision.is_none() && crd.has_replaced(spec.definition_uid.as_deref())
    }

    /// That of a share whose SyncTarget is deleted. While the cluster is still joined, that may be applied again.
    pub(super) fn without_target(record: &Record, key: &TargetKey, is_joined: bool) -> Self {
        let is_named = record.decision.as_ref().is_some_and(|it| it.targets.contains_key(key));
        match record.shares.get(key) {
            Some(share) if is_named || share.is_empty() => Self::Keep,
            Some(share) if !is_joined || share.first().is_none() => Self::DiscardLater,
            _ if record.is_gone => Self::Withdraw,
            _ => Self::Keep,
        }
    }

    /// That of a share on a target with this uid, which is `target` if that can be read.
    pub(super) fn on(
        record: &Record,
        key: &TargetKey,
        uid: &str,
        target: Option<&SyncTarget>,
    ) -> Self {
        let decision = record.decision.as_ref();
        let delivery = decision.and_then(|it| it.deliveries.get(key));
        let share = record.shares.get(key);
        let first = share.and_then(|it| it.last_spec());
        let is_only_reported = share.is_some_and(|it| it.last_binding().is_none());
        let is_earlier = |other: &Option<String>| other.as_ref().is_some_and(|other| other != uid);
        let is_another_cluster = |other: &Option<String>| {
            is_earlier(other)
                && !target.zip(other.as_ref()).is_some_and(|(it, other)| it.continues(other))
        };
        let has_reported = target.is_some_and(|it| it.status.available_resources.is_some());
        let is_own =
            |it: &PlacementBindingSpec| decision.is_some_and(|own| own.owns(&it.placement_ref));
        let is_held = target.is_some_and(|it| it.status.restore_detected.is_some());
        match (delivery, first) {
            (Some(delivery), _) if is_another_cluster(&delivery.cluster_uid) => Self::Keep,
            (None, Some(first)) if is_another_cluster(&first.cluster_uid) && !has_reported => {
                Self::Keep
            }
            (_, Some(first)) if is_another_cluster(&first.cluster_uid) => Self::Discard,
            // That a restored hub does not know of a share is no order to remove it.
            (_, Some(first))
                if is_held && is_only_reported && !(delivery.is_some() && is_own(first)) =>
            {
                Self::Keep
            }
            // Nor that a hub does not know of what an earlier SyncTarget was given: it may be a new hub.
            (None, Some(first))
                if is_only_reported && decision.is_none() && is_earlier(&first.cluster_uid) =>
            {
                Self::Keep
            }
            // A new placement of the same name takes over nothing, unless the last one went with its CRD.
            (Some(_), Some(first)) if !is_own(first) => Self::Withdraw,
            (Some(_), Some(first)) if first.orphaned => Self::Withdraw,
            (Some(_), _) => Self::Deliver,
            (None, None) => Self::Discard,
            (None, Some(first))
                if is_earlier(&first.cluster_uid) && may_be_needed(record, key, first) =>
            {
                Self::KeepAndRetry
            }
            (None, Some(_)) if decision.is_some() || record.is_gone => Self::Withdraw,
            (None, Some(first)) if first.is_ending() => Self::Withdraw,
            // The placement may be about to take it up.
            (None, Some(_)) if is_only_reported => Self::Keep,
            (None, Some(first)) if record.is_other_than(&first.placement_ref) => Self::Withdraw,
            // Its decision was deleted under it, which is no word on the workload.
            (None, Some(_)) => Self::Keep,
        }
    }
}

/// Whether what ran on while its SyncTarget was deleted is about to be taken up, or has no ready replacement yet.
fn may_be_needed(record: &Record, key: &TargetKey, binding: &PlacementBindingSpec) -> bool {
    let is_replaced =
        record.placement.as_ref().is_some_and(|it| holds(&it.status.conditions, READY));
    let is_named = record.decision.as_ref().is_some_and(|it| it.targets.contains_key(key));
    let has_ended = record.decision.as_ref().is_some_and(|it| it.has_ended);
    !binding.is_ending() && !record.is_gone && (is_named || !(is_replaced || has_ended))
}
