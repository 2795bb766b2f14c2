//! Where other tools run a placement that has no decision: it was deleted and applied again, or its decision was lost.

use std::collections::BTreeMap;

use berth_placement_api::{PlacementKey, TargetKey, WorkloadPlacementSpec, limits};

use super::entries::{Entry, entries};
use super::{Publications, Reporting, named_destinations};
use crate::Settings;
use crate::health::Targets;
use crate::records::Records;
use crate::store::Destination;

/// What other tools run of a placement.
#[derive(Debug, Default)]
pub(crate) struct RunningShares {
    pub(crate) replicas: BTreeMap<TargetKey, u32>,
    /// Whether that is read from a namespace that the operator has named. In its own, a tenant could have made it up.
    pub(crate) is_trusted: bool,
}

/// The destinations of a placement that only decides, in the format that has workspaces and replicas.
fn destinations(records: &Records, key: &PlacementKey) -> impl Iterator<Item = Destination> {
    let spec = records.get(key).and_then(|it| it.placement.as_ref()?.spec());
    let only_decides = spec.is_some_and(WorkloadPlacementSpec::only_decides);
    named_destinations(records, key).filter(move |it| only_decides && !it.is_sliced())
}

impl Publications {
    /// Why a placement's [`origin`](Self::origin) cannot be told yet. A first copy that lists other clusters would remove what runs.
    pub(crate) fn origin_unknown(
        &self,
        key: &PlacementKey,
        records: &Records,
    ) -> Option<Reporting> {
        let spec = records.get(key)?.placement.as_ref()?.spec()?;
        let unwritten = destinations(records, key)
            .filter(|it| spec.overlap_seconds.is_none() && self.held(it).is_empty());
        unwritten.filter_map(|it| self.why_unknown(&it)).max()
    }

    /// What its copies list, or else what the Applications run that were made from an earlier copy of the same name.
    pub(crate) fn origin(
        &self,
        key: &PlacementKey,
        records: &Records,
        targets: &Targets,
        settings: &Settings,
    ) -> RunningShares {
        let mut origin = RunningShares { replicas: BTreeMap::new(), is_trusted: !settings.kcp };
        for destination in destinations(records, key) {
            let is_shared =
                settings.publish_namespaces.iter().any(|it| **it == *destination.namespace);
            if !is_shared && !destination.is_at_home() {
                continue;
            }
            let held = self.held(&destination);
            let mut found: Vec<_> = if let Some(copy) = held.get(&0) {
                let share = |it: Entry<'_>| {
                    Some((
                        TargetKey::new(&it.workspace()?.parse().ok()?, it.name()),
                        it.replicas()?,
                    ))
                };
                entries(&destination, copy).filter_map(share).collect()
            } else {
                let reports = self
                    .applications(&destination, &held, targets)
                    .into_iter()
                    .flat_map(|it| it.reports);
                reports
                    .map(|(name, it)| (TargetKey::new(&key.workspace, &name), it.given))
                    .collect()
            };
            found.retain(|(target, replicas)| {
                (1..=limits::REPLICAS).contains(replicas) && targets.target(target).is_some()
            });
            origin.is_trusted &= is_shared || found.is_empty();
            origin.replicas.extend(found);
        }
        origin
    }
}
