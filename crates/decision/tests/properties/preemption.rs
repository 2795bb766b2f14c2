//! The guarantees of preemption, each checked by trying every set. None rests on how ties are broken.

use std::collections::BTreeSet;

use berth_decision::api::{DivisionMode, Input, Object, PlacementKey};
use berth_decision::{Budget, Phase};
use serde_json::{Value, json};

use crate::case::{after, audited, inputs, is_unstable, loaded, planned, time};
use crate::generate::{Maker, Mix};
use crate::reference::{Losses, Reference};
use crate::runner::{Checked, Dice, Stop, check, ensure, same};

/// A full fleet, and the placement `p0`, which comes late and has a high priority.
fn contended(dice: &mut Dice) -> Vec<Value> {
    let (targets, placements) = (dice.between(2, 3), dice.between(9, 13));
    let any = Mix::any(dice);
    let mix = Mix {
        targets,
        placements,
        classes: 45,
        decisions: 0,
        filters: 0,
        trouble: 2,
        rules: any.rules / 4,
        affinity: any.affinity / 3,
        workspaces: 0,
        shapes: 20,
        manifests: any.manifests / 3,
        quotas: any.quotas / 4,
    };
    let mut case = Maker::new(dice, mix).world();
    let late = case.iter_mut().find(|it| it["kind"] == "WorkloadPlacement").unwrap();
    late["spec"]["priorityClassName"] = dice.pick(&["c1", "c2", "c2"]).into();
    late["spec"]["resourceRequirements"] = json!({"requests": {"cpu": dice.between(2, 4)}});
    case
}

pub(crate) fn keeps_its_guarantees(case: &[Value]) -> Checked {
    let is_late = |it: &Input| {
        matches!(it.object, Object::WorkloadPlacement(_)) && it.object.id().name == "p0"
    };
    let (late, early): (Vec<_>, Vec<_>) = inputs(case)?.into_iter().partition(is_late);
    let (Some(late), now) = (late.first(), time(0)) else { return Err(Stop::Moot) };
    let full = planned(&early, now)?;
    if is_unstable(&full) {
        return Err(Stop::Moot);
    }
    let mut all = after(&early, &full);
    let mut planner = loaded(&all)?;
    planner.place(now, Budget::UNLIMITED);
    all.push(late.clone());
    loaded(&all)?;
    planner.upsert(&late.workspace, late.object.clone()).unwrap();
    let key = PlacementKey::of(&late.workspace, late.object.header().unwrap().1);
    while planner.outcome(&key).unwrap().phase == Phase::Pending {
        planner.place(now, Budget::steps(1));
    }

    let world = Reference::new(&all, now);
    let (p, mut losses) = (world.find(&key).unwrap(), Losses::new());
    for (q, other) in world.placements.iter().enumerate() {
        let outcome = planner.outcome(&other.key).unwrap();
        for (&t, share) in &other.shares {
            let left = outcome.clusters.iter().find(|it| it.target == world.targets[t].0);
            let lost = match left {
                Some(left) => share.replicas - left.replicas,
                None if other.mode().divides() => share.replicas.max(1),
                None => 1,
            };
            if lost > 0 {
                ensure!(
                    left.is_none() || other.mode().divides(),
                    "{} lost part of a share",
                    other.key
                );
                same("who displaced it", &outcome.preempted_by, &vec![key.clone()])?;
                losses.insert((q, t), lost);
            }
        }
    }
    let takeable = world.takeable(p, i32::MAX);
    ensure!(losses.keys().all(|it| takeable.contains_key(it)), "{losses:?} may not be taken");
    let outcome = planner.outcome(&key).unwrap();
    if world.placements[p].application.demand.replicas == 0 {
        same("the victims", &losses, &Losses::new())?;
    } else if world.placements[p].mode() == DivisionMode::Everywhere {
        for t in losses.keys().map(|&(_, t)| t).collect::<BTreeSet<_>>() {
            ensure!(
                outcome.clusters.iter().any(|it| it.target == world.targets[t].0),
                "it evicted in vain"
            );
            let here = losses.iter().filter(|((_, on), _)| *on == t).map(|(&it, &lost)| (it, lost));
            is_least(&world, p, &here.collect(), |losses| world.fits(p, t, losses))?;
        }
    } else {
        let is_enough = |losses: &Losses| world.smallest_set(p, losses).is_some();
        let is_scheduled = outcome.phase == Phase::Scheduled;
        // Under Spread, a set can be valid only through victims outside it, and those may not be taken.
        if is_scheduled || !world.opens_a_zone(p, &takeable) {
            same("whether it is scheduled", &is_scheduled, &is_enough(&takeable))?;
        }
        if !losses.is_empty() {
            let allowed = is_least(&world, p, &losses, is_enough)?;
            let disturbed = losses.keys().map(|&(_, t)| t).collect::<BTreeSet<_>>().len();
            ensure!(
                Some(disturbed) <= world.smallest_set(p, &allowed),
                "it disturbs {disturbed} targets"
            );
        }
    }
    audited(&all, &planner.plan(now), now)?;
    if losses.is_empty() { Err(Stop::Moot) } else { Ok(()) }
}

/// The losses are enough, no lower priority would be, and none could be spared. It returns all that
/// could be taken at their priority.
fn is_least(
    world: &Reference,
    p: usize,
    losses: &Losses,
    is_enough: impl Fn(&Losses) -> bool,
) -> Checked<Losses> {
    ensure!(is_enough(losses), "{losses:?} are evicted in vain");
    let highest =
        losses.keys().map(|&(victim, _)| world.placements[victim].priority).max().unwrap();
    ensure!(!is_enough(&world.takeable(p, highest - 1)), "a priority below {highest} would do");
    for (&share, &lost) in losses {
        let mut fewer = losses.clone();
        fewer.insert(share, lost - 1);
        ensure!(!is_enough(&fewer), "one of {share:?} could be spared");
    }
    Ok(world.takeable(p, highest))
}

#[test]
fn preemption_keeps_its_guarantees() {
    check(400, contended, keeps_its_guarantees);
}

#[test]
fn a_contended_plan_equals_the_reference() {
    let with_decisions = |dice: &mut Dice| {
        let (targets, placements) = (dice.between(2, 5), dice.between(5, 9));
        let mix = Mix { targets, placements, classes: 80, decisions: 65, ..Mix::any(dice) };
        Maker::new(dice, mix).world()
    };
    check(300, with_decisions, crate::plans::equals_the_reference);
}
