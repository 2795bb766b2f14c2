//! What must hold of one plan.

use std::collections::BTreeMap;

use berth_decision::api::{Input, PlacementKey, Timestamp};
use berth_decision::{Diff, Phase, Plan, Reason};
use serde_json::{Value, json};

use crate::case::{after, audited, inputs, is_unstable, loaded, planned, same_state, time};
use crate::generate::{Maker, Mix, ZONE, world};
use crate::reference::{Reference, View};
use crate::runner::{Checked, Dice, Stop, check, ensure, same};

/// Compares a plan with the reference's, which rebalances these placements.
pub(crate) fn as_the_reference(
    inputs: &[Input],
    plan: &Plan,
    now: Timestamp,
    rebalanced: &[PlacementKey],
) -> Checked<Reference> {
    let mut reference = Reference::new(inputs, now);
    reference.placements.iter_mut().for_each(|it| it.rebalance = rebalanced.contains(&it.key));
    reference.run();
    if reference.is_in_doubt.get() {
        return Err(Stop::Moot);
    }
    let (mut got, mut wanted) = (Vec::new(), Vec::new());
    for (p, it) in reference.placements.iter().enumerate() {
        let outcome = plan.get(&it.key).unwrap();
        let shares = outcome
            .clusters
            .iter()
            .map(|it| (it.target.to_string(), format!("{} ({})", it.replicas, it.resources)));
        let mut rejected: BTreeMap<String, usize> = BTreeMap::new();
        outcome
            .rejected
            .iter()
            .for_each(|it| *rejected.entry(it.reason.to_string()).or_default() += it.count);
        got.push((
            it.key.to_string(),
            outcome.phase,
            outcome.reason,
            shares.collect::<BTreeMap<_, _>>(),
            rejected,
        ));

        let shares =
            it.shares.iter().map(|(&t, share)| (&reference.targets[t].0, share)).chain(&it.lost);
        let shares = shares
            .map(|(key, it)| (key.to_string(), format!("{} ({})", it.replicas, it.resources)));
        let mut rejected: BTreeMap<String, usize> = BTreeMap::new();
        for t in reference.visible(p).filter(|_| it.reason.is_some()) {
            if let Err(reason) = reference.judge(p, t, &View::default()) {
                *rejected.entry(reason.to_string()).or_default() += 1;
            }
        }
        wanted.push((it.key.to_string(), it.phase(), it.reason, shares.collect(), rejected));
    }
    got.iter().zip(&wanted).try_for_each(|(got, wanted)| same("the outcome", got, wanted))?;
    for it in reference.placements.iter().filter(|it| !it.preempted_by.is_empty()) {
        let named = plan.get(&it.key).unwrap().preempted_by.iter().cloned().collect();
        same(&format!("who displaced {}", it.key), &named, &it.preempted_by)?;
    }
    Ok(reference)
}

pub(crate) fn equals_the_reference(case: &[Value]) -> Checked {
    let inputs = inputs(case)?;
    let mut planner = loaded(&inputs)?;
    let mut rebalanced = planner.placements();
    rebalanced
        .retain(|key| case.iter().any(|it| it["do"] == "rebalance" && it["name"] == *key.name));
    rebalanced.iter().for_each(|key| planner.rebalance(key));
    let plan = planner.plan(time(0));
    audited(&inputs, &plan, time(0))?;
    as_the_reference(&inputs, &plan, time(0), &rebalanced).map(drop)
}

#[test]
fn a_plan_equals_the_reference() {
    let with_rebalancing = |dice: &mut Dice| {
        let mut case = world(dice);
        case.extend(
            (0..6)
                .filter(|_| dice.chance(15))
                .map(|it| json!({"do": "rebalance", "name": format!("p{it}")})),
        );
        case
    };
    check(600, with_rebalancing, equals_the_reference);
}

/// Divided placements, all with tiers that overlap little.
fn tiered(dice: &mut Dice) -> Vec<Value> {
    let mut case = world(dice);
    for placement in case.iter_mut().filter(|it| it["kind"] == "WorkloadPlacement") {
        let spec = &mut placement["spec"];
        if spec["division"]["mode"] != "Duplicate" && spec["division"]["mode"] != "Everywhere" {
            let zone = |name| json!({"selector": {"matchLabels": {ZONE: name}}});
            spec["tiers"] = json!([zone("a"), zone("b"), {"selector": {}}]);
            spec["replicas"] = dice.between(1, 12).into();
        }
    }
    case
}

#[test]
fn a_plan_with_tiers_equals_the_reference_and_is_settled() {
    check(400, tiered, equals_the_reference);
    check(200, tiered, is_settled);
}

/// Hundreds of targets of a few kinds, so that many tie, in the shapes that the reference can choose among.
fn large_fleet(dice: &mut Dice) -> Vec<Value> {
    let (targets, placements) = (dice.between(100, 400), dice.between(4, 12));
    let mix = Mix { targets, placements, quotas: 0, classes: 0, ..Mix::any(dice) };
    let (kinds, zones) = (dice.pick(&[1, 3, 12, 400]), dice.pick(&[2, 7, 70]));
    let mut case = Maker::new(dice, Mix { rules: mix.rules / 3, ..mix }).world();
    for index in 0..targets {
        case[index]["status"] = case[dice.below(kinds.min(index + 1))]["status"].clone();
        case[index]["metadata"]["labels"][ZONE] =
            ["a".to_owned(), format!("z{}", dice.below(zones))][usize::from(dice.chance(90))]
                .clone()
                .into();
    }
    for placement in case.iter_mut().filter(|it| it["kind"] == "WorkloadPlacement") {
        let spec = &mut placement["spec"];
        let mode = spec["division"]["mode"].clone();
        spec["tiers"] = json!([]);
        if mode == "Everywhere" {
            continue;
        }
        let mut spread = spec["constraints"]["spread"].as_array().cloned().unwrap_or_default();
        spread.truncate((mode == "Duplicate").into());
        spec["constraints"]["spread"] = spread.into();
        if mode != "Duplicate" && dice.chance(50) {
            spec["replicas"] = dice.between(10, 90).into();
        }
        if spec["constraints"]["maxClusters"] == "All" || dice.chance(30) {
            spec["constraints"]["maxClusters"] = dice.between(3, 40).into();
        }
    }
    dice.shuffle(&mut case);
    case
}

#[test]
fn a_plan_for_a_large_fleet_equals_sorting_everything() {
    check(10, large_fleet, equals_the_reference);
}

pub(crate) fn is_settled(case: &[Value]) -> Checked {
    let inputs = inputs(case)?;
    let first = planned(&inputs, time(0))?;
    if is_unstable(&first) {
        return Err(Stop::Moot);
    }
    let second = planned(&after(&inputs, &first), time(0))?;
    same_state("the second plan", &second, &first)?;
    for again in &second.placements {
        ensure!(
            again.change == Diff::None && !again.manifests_changed,
            "{} changed",
            again.placement
        );
        same("the decision", &again.decision(), &first.get(&again.placement).unwrap().decision())?;
    }
    Ok(())
}

#[test]
fn planning_the_result_again_changes_nothing() {
    check(400, world, is_settled);
}

/// More targets and placements than the reference can take, in every shape.
fn crowded(dice: &mut Dice) -> Vec<Value> {
    let mix =
        Mix { targets: dice.between(8, 90), placements: dice.between(10, 50), ..Mix::any(dice) };
    Maker::new(dice, mix).world()
}

#[test]
fn a_crowded_plan_passes_the_audit_and_is_settled() {
    check(30, crowded, is_settled);
}

#[test]
fn passes_settle_where_no_placement_depends_on_another() {
    fn property(case: &[Value]) -> Checked {
        let plan = planned(&inputs(case)?, time(0))?;
        let unsettled = |reason| matches!(reason, Some(Reason::Unstable | Reason::SearchLimit));
        ensure!(
            !plan.placements.iter().any(|it| unsettled(it.reason) || it.phase == Phase::Pending),
            "it did not settle"
        );
        Ok(())
    }
    let contended = |dice: &mut Dice| {
        let mix = Mix { affinity: 0, classes: 90, decisions: 80, placements: 8, ..Mix::any(dice) };
        Maker::new(dice, mix).world()
    };
    check(300, contended, property);
}

pub(crate) fn ignores_order(case: &[Value]) -> Checked {
    let mut inputs = inputs(case)?;
    let printed = |inputs: &[Input]| {
        let plan = planned(inputs, time(0))?;
        let decisions: Vec<_> =
            plan.placements.iter().map(berth_decision::Outcome::decision).collect();
        Ok(serde_json::to_string(&(plan, decisions)).unwrap())
    };
    let first = printed(&inputs)?;
    inputs.reverse();
    same("the plan of the reversed input", &printed(&inputs)?, &first)?;
    Dice(1).shuffle(&mut inputs);
    same("the plan of the shuffled input", &printed(&inputs)?, &first)
}

#[test]
fn the_order_of_the_input_does_not_matter() {
    check(200, world, ignores_order);
    check(10, crowded, ignores_order);
}
