//! What the loss of each failure domain would strand.

use std::collections::{BTreeMap, BTreeSet};

use berth_placement_api::{DivisionMode, LabelSelector, PlacementKey, TargetKey, Timestamp};
use berth_scheduler_core::TargetSet;
use serde::Serialize;

use crate::placer::TurnResult;
use crate::{Id, Placer};

/// What the loss of some targets would do.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Scenario {
    /// The value of the label, or the target.
    pub domain: String,
    /// How many targets fail.
    pub targets: usize,
    /// The placements that were scheduled, and are now either not or left on a failed target.
    /// One that is suspended is left there, whatever is decided. One that goes everywhere is not stranded by staying.
    pub stranded: Vec<PlacementKey>,
    /// The replicas that start somewhere else.
    pub moved_replicas: u64,
    /// The placements that those belong to.
    pub moved_placements: usize,
}

/// The scenarios in order of their domains. Each is planned and rolled back when it is asked for.
#[derive(Debug)]
pub struct Survival<'a> {
    placer: &'a mut Placer,
    now: Timestamp,
    domains: std::vec::IntoIter<(String, Vec<TargetKey>)>,
}

pub(crate) fn survive<'a>(
    placer: &'a mut Placer,
    now: Timestamp,
    label: Option<&str>,
) -> Survival<'a> {
    let targets = placer.targets(&LabelSelector::default()).into_iter();
    let domains: Vec<(String, Vec<TargetKey>)> = if let Some(label) = label {
        let mut by_value: BTreeMap<String, Vec<TargetKey>> = BTreeMap::new();
        for key in targets {
            if let Some(value) =
                placer.fleet().slot(&key).and_then(|it| placer.fleet().label(it, label))
            {
                by_value.entry(value.to_owned()).or_default().push(key);
            }
        }
        by_value.into_iter().collect()
    } else {
        targets.map(|key| (key.to_string(), vec![key])).collect()
    };
    Survival { placer, now, domains: domains.into_iter() }
}

impl Iterator for Survival<'_> {
    type Item = Scenario;

    fn next(&mut self) -> Option<Scenario> {
        let (domain, targets) = self.domains.next()?;
        let mut trial = self.placer.trial();
        targets.iter().for_each(|target| trial.fail(target));
        let mut affected = trial.run(self.now);

        let placer = &*trial.placer;
        let failed: TargetSet = targets.iter().filter_map(|key| placer.fleet().slot(key)).collect();
        affected.extend(failed.iter().flat_map(|slot| placer.ledger.holders(slot)));
        let is_suspended = |id: Id| placer.entries[id].object().is_some_and(|it| it.spec.suspend);
        // A suspended placement is decided as usual, but its new shares are never delivered.
        let replaced = placer.ledger.replaced();
        let suspended: BTreeSet<Id> = (replaced.iter())
            .filter(|&(&id, old)| is_suspended(id) && old.slots().any(|slot| failed.contains(slot)))
            .map(|(&id, _)| id)
            .collect();
        affected.extend(&suspended);
        let is_stranded = |&id: &Id| {
            let mode = placer.entries[id].object().map(|placement| placement.spec.division.mode);
            let stays = placer.ledger.record(id).slots().any(|slot| failed.contains(slot))
                || suspended.contains(&id);
            trial.before.state(id).turn_result == TurnResult::Scheduled
                && (placer.queue.state(id).turn_result != TurnResult::Scheduled
                    || (stays && mode != Some(DivisionMode::Everywhere)))
        };
        let stranded = affected.into_iter().filter(is_stranded);
        let mut stranded: Vec<_> = stranded.map(|id| placer.entries[id].key().clone()).collect();
        stranded.sort();
        stranded.dedup();

        let (mut moved_replicas, mut moved_placements) = (0, 0);
        for (id, old) in replaced.into_iter().filter(|(id, _)| !is_suspended(*id)) {
            let shares = placer.ledger.record(id).shares.iter();
            let gains = shares.map(|it| {
                it.replicas.saturating_sub(old.share(it.slot).map_or(0, |old| old.replicas))
            });
            let gained: u64 = gains.map(u64::from).sum();
            moved_replicas += gained;
            moved_placements += usize::from(gained > 0);
        }
        Some(Scenario {
            domain,
            targets: targets.len(),
            stranded,
            moved_replicas,
            moved_placements,
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.domains.size_hint()
    }
}

impl ExactSizeIterator for Survival<'_> {}
