//! What a target's status says of the shares in which its member and the hub disagree.

use std::collections::BTreeMap;

use berth_placement_api::{PlacementBindingSpec, PlacementKey, SyncTarget, TargetKey};

use crate::Controller;
use crate::status::Urgency;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Report {
    /// What the member runs of the share, without the manifests.
    pub(crate) running: Option<PlacementBindingSpec>,
    /// Whether the syncer has found the hub to be restored from a backup.
    pub(super) is_held: bool,
}

impl Report {
    /// Those in a target's status.
    pub(crate) fn all(target: Option<&SyncTarget>) -> BTreeMap<PlacementKey, Self> {
        let Some(target) = target else { return BTreeMap::new() };
        let name = target.metadata.name.as_deref().unwrap_or_default();
        let is_held = target.status.restore_detected.is_some();
        let named = target.status.unmatched_shares.iter().filter(|it| it.is_named());
        let report = |it: &berth_placement_api::UnmatchedShare| {
            (it.placement_ref.key(), Self { running: (!it.absent).then(|| it.spec(name)), is_held })
        };
        named.map(report).collect()
    }
}

impl Controller {
    /// Takes the reports of a target that has changed, and had these before.
    pub(crate) fn take_reports(
        &mut self,
        target: &TargetKey,
        mut old: BTreeMap<PlacementKey, Report>,
    ) {
        let new = Report::all(self.monitor.target(target)).into_iter();
        let mut changes: Vec<_> = (new.filter(|(key, it)| old.remove(key).as_ref() != Some(it)))
            .map(|(key, it)| (key, Some(Box::new(it))))
            .collect();
        changes.extend(old.into_keys().map(|key| (key, None)));
        for (key, report) in changes {
            self.records.open_share(&key, target).report = report;
            self.restate(&key, Urgency::Soon);
            self.share_changed(key, target.clone());
        }
    }
}
