//! The sums over all placements: on each target, and under each quota.
//!
//! A sum may be above its limit only if no placement added to it.

use std::collections::BTreeMap;

use berth_placement_api::{PlacementKey, Resources, TargetKey};

use super::world::{ReservedShare, Subject, World};
use super::{Fault, Finding, resources};

/// An amount, and the first placement that has more of it than before.
#[derive(Default)]
struct Sum<'a> {
    amount: i128,
    grown_by: Option<&'a PlacementKey>,
}

impl<'a> Sum<'a> {
    fn add(&mut self, placement: &'a PlacementKey, before: i128, after: i128) {
        self.amount += after;
        self.grown_by = self.grown_by.or((after > before).then_some(placement));
    }

    fn passes(&self, resource: &str, limit: i128) -> Option<(PlacementKey, String)> {
        let placement = self.grown_by.filter(|_| self.amount > limit)?;
        let [amount, limit] = [self.amount, limit.max(0)]
            .map(|it| Resources::quantity(resource, it.try_into().unwrap_or(i64::MAX)));
        Some((
            placement.clone(),
            format!("it grew, and {amount} {resource} is reserved of {limit}"),
        ))
    }
}

pub(super) fn check_targets(world: &World<'_>, subjects: &[Subject<'_>], out: &mut Vec<Finding>) {
    let mut sums: BTreeMap<(&TargetKey, &str), Sum<'_>> = BTreeMap::new();
    for subject in subjects {
        for (target, held) in &subject.after {
            for (resource, amount) in held.resources.iter() {
                let before = subject.before.get(target).map_or(0, |it| it.resources.get(resource));
                let sum = sums.entry((target, resource)).or_default();
                sum.add(subject.key, before.into(), amount.into());
            }
        }
    }
    out.extend(sums.into_iter().filter_map(|((target, resource), sum)| {
        let capacity = resources::capacity(world.targets.get(target)?, resource)?;
        let (placement, message) = sum.passes(resource, capacity)?;
        Some(Finding {
            fault: Fault::Overcommitted,
            placement,
            target: Some(target.clone()),
            message,
        })
    }));
}

pub(super) fn check_quotas(world: &World<'_>, subjects: &[Subject<'_>], out: &mut Vec<Finding>) {
    let mut sums: BTreeMap<_, Sum<'_>> = BTreeMap::new();
    for subject in subjects {
        let above = subject.key.workspace.lineage().filter_map(|path| world.quotas.get(path));
        for (workspace, quota) in above.flatten() {
            if quota.spec.namespace.as_deref().is_some_and(|it| *it != *subject.key.namespace) {
                continue;
            }
            for (index, (resource, hard)) in quota.spec.limits().enumerate() {
                let total = |shares: &BTreeMap<TargetKey, ReservedShare>| {
                    shares.values().map(|it| i128::from(it.resources.get(resource))).sum()
                };
                let hard = Resources::amount(resource, hard).unwrap_or(0);
                let name = quota.metadata.name.as_deref().unwrap_or_default();
                let sum = sums.entry((workspace, name, index, resource, hard)).or_default();
                sum.add(subject.key, total(&subject.before), total(&subject.after));
            }
        }
    }
    out.extend(sums.into_iter().filter_map(|((workspace, name, _, resource, hard), sum)| {
        let (placement, words) = sum.passes(resource, hard.into())?;
        let message = format!("{words} under quota {name} in {workspace}");
        Some(Finding { fault: Fault::OverQuota, placement, target: None, message })
    }));
}
