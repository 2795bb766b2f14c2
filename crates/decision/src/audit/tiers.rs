//! A later tier grows only while the shares in earlier ones cannot.

use std::collections::BTreeMap;

use berth_placement_api::matching::{labels_of, selects};
use berth_placement_api::{Resources, TargetKey};

use super::filters::Pair;
use super::world::{ReservedShare, Subject, World};
use super::{Fault, Finding, resources};

pub(super) fn check(world: &World<'_>, subjects: &[Subject<'_>], out: &mut Vec<Finding>) {
    let is_tiered = |subject: &&Subject<'_>| {
        subject.object.is_some_and(|it| it.spec.division.mode.divides() && it.spec.tiers.len() > 1)
    };
    let mut tiered = subjects.iter().filter(is_tiered).peekable();
    let gave_up_capacity = |subject: &Subject<'_>| {
        subject.before.iter().any(|(target, held)| {
            subject.after.get(target).is_none_or(|now| {
                now.replicas < held.replicas || !held.resources.fits_in(&now.resources)
            })
        })
    };
    // Otherwise, what is free or allowed now may not have been at the placement's turn.
    if tiered.peek().is_none()
        || !world.entangled.is_empty()
        || !world.policies.is_empty()
        || subjects.iter().any(gave_up_capacity)
    {
        return;
    }
    let mut reserved = BTreeMap::<&TargetKey, Resources>::new();
    for (target, held) in subjects.iter().flat_map(|subject| &subject.after) {
        reserved.entry(target).or_default().add(&held.resources, 1);
    }
    for subject in tiered.filter(|it| it.is_scheduled() && it.rules.is_empty()) {
        let Some(last) = last_grown_tier(world, subject) else { continue };
        let spare = subject.after.iter().find(|&(target, held)| {
            tier_of(world, subject, target).is_some_and(|tier| tier < last)
                && takes_one_more(world, subject, (target, held), &reserved[target])
        });
        out.extend(spare.map(|(target, _)| Finding {
            fault: Fault::Tiers,
            placement: subject.key.clone(),
            target: Some(target.clone()),
            message: "it has free capacity there, and a later tier grew".to_owned(),
        }));
    }
}

fn tier_of(world: &World<'_>, subject: &Subject<'_>, target: &TargetKey) -> Option<usize> {
    let labels = labels_of(&world.targets.get(target)?.metadata);
    subject.object?.spec.tiers.iter().position(|tier| selects(&tier.selector, labels))
}

/// The last tier that gained more than the one replica that each chosen target must have.
fn last_grown_tier(world: &World<'_>, subject: &Subject<'_>) -> Option<usize> {
    let had = |target| subject.before.get(target).map_or(0, |held| held.replicas);
    let grown = subject.after.iter().filter(|(target, held)| held.replicas > had(*target).max(1));
    grown.filter_map(|(target, _)| tier_of(world, subject, target)).max()
}

fn takes_one_more(
    world: &World<'_>,
    subject: &Subject<'_>,
    (target, held): (&TargetKey, &ReservedShare),
    reserved: &Resources,
) -> bool {
    let (Some(pair), Some(application)) = (Pair::new(world, subject, target), &subject.application)
    else {
        return false;
    };
    let (demand, replicas) = (&application.demand, held.replicas + 1);
    let per_cluster =
        subject.object.and_then(|it| it.spec.constraints.as_ref()?.max_replicas_per_cluster);
    let mut limits =
        subject.room_limits.get(target).copied().into_iter().chain(per_cluster.map(i64::from));
    let mut total = reserved.clone();
    total.add(&demand.replica.requests, 1);
    pair.objections(application).is_empty()
        && limits.all(|most| i64::from(replicas) <= most)
        && resources::nodes_hold(pair.target, demand, replicas)
        && total.iter().all(|(resource, amount)| {
            resources::capacity(pair.target, resource).is_none_or(|most| i128::from(amount) <= most)
        })
}
