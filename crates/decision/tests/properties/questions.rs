//! What must hold of `explain`, `what_if` and `survive`.

use berth_decision::api::{
    Input, LabelSelector, Object, PlacementKey, Resources, TargetKey, matching,
};
use berth_decision::{Budget, Outcome, Phase, Plan, Planner};
use serde_json::{Value, json};

use crate::case::{after, input, inputs, is_unstable, loaded, planned, summary, time};
use crate::events::history;
use crate::generate::{Maker, Mix, ZONE, world};
use crate::hub::Hub;
use crate::reference::Reference;
use crate::runner::{Checked, Dice, Stop, check, ensure, same};

/// The placement with a number that a patch has set moved one step back towards what it was.
fn one_step_back(original: &Value, fixed: &Value, pointer: &str) -> Option<Value> {
    let (old, new) = (original.pointer(pointer)?, fixed.pointer(pointer)?);
    let back = if pointer.contains("/requests/") {
        let name = pointer.rsplit('/').next()?.replace("~1", "/");
        let amount = Resources::amount(&name, serde_json::from_value(new.clone()).ok()?).ok()?;
        json!(Resources::quantity(&name, amount + if name == "memory" { 1 << 20 } else { 1 }))
    } else {
        json!(new.as_i64()? + (old.as_i64()? - new.as_i64()?).signum())
    };
    let mut placement = fixed.clone();
    *placement.pointer_mut(pointer)? = back;
    Some(placement)
}

pub(crate) fn fixes_work(case: &[Value]) -> Checked {
    let (now, mut planner, mut checked) = (time(0), loaded(&inputs(case)?)?, Err(Stop::Moot));
    for (index, original) in
        case.iter().enumerate().filter(|(_, it)| it["kind"] == "WorkloadPlacement")
    {
        let Input { workspace, object, .. } = input(original)?;
        let key = PlacementKey::of(&workspace, object.header().unwrap().1);
        let is_scheduled = |edited: &Value| {
            let mut case = case.to_vec();
            case[index] = edited.clone();
            match inputs(&case).and_then(|inputs| planned(&inputs, now)) {
                Err(Stop::Invalid(_)) => Ok(false),
                plan => Ok(plan?.get(&key).unwrap().phase == Phase::Scheduled),
            }
        };
        let explanation = planner.explain(now, &key).unwrap();
        same(
            "whether it is scheduled",
            &(explanation.outcome.phase == Phase::Scheduled),
            &is_scheduled(original)?,
        )?;
        for fix in explanation.fixes {
            let (mut fixed, words) =
                (original.clone(), format!("for {key}, {}: {}", fix.description, fix.patch));
            let applied = json_patch::patch(
                &mut fixed,
                &serde_json::from_value::<json_patch::Patch>(fix.patch.clone()).unwrap(),
            );
            ensure!(applied.is_ok(), "it does not apply {words}");
            ensure!(is_scheduled(&fixed)?, "it does not work {words}");
            let pointers =
                fix.patch.as_array().unwrap().iter().filter_map(|it| it["path"].as_str());
            for less in pointers.filter_map(|it| one_step_back(original, &fixed, it)) {
                ensure!(!is_scheduled(&less)?, "less would do {words}");
            }
            checked = Ok(());
        }
    }
    checked
}

#[test]
fn every_fix_works_and_asks_no_more_than_it_must() {
    check(60, world, fixes_work);
}

fn ask_everything(
    planner: &mut Planner,
    dice: &mut Dice,
    now: berth_decision::api::Timestamp,
    edits: &[Input],
) {
    let (placements, targets) = (planner.placements(), planner.targets(&LabelSelector::default()));
    if !placements.is_empty() {
        planner.explain(now, &dice.pick(&placements));
    }
    planner.place(now, Budget::UNLIMITED);
    planner.survive(now, dice.pick(&[None, Some(ZONE)])).take(2).for_each(drop);
    planner.what_if(now, |trial| {
        targets.iter().filter(|_| dice.chance(25)).for_each(|it| trial.fail(it));
        targets.iter().filter(|_| dice.chance(25)).for_each(|it| trial.drain(it));
        placements.iter().filter(|_| dice.chance(25)).for_each(|it| trial.rebalance(it));
        for edit in edits.iter().filter(|_| dice.chance(40)) {
            if let Object::WorkloadPlacement(placement) = &edit.object {
                trial.edit(&edit.workspace, (**placement).clone());
            }
        }
    });
}

pub(crate) fn leaves_no_trace(case: &[Value]) -> Checked {
    let (mut asked, mut left_alone, mut dice) = (Hub::new(case)?, Hub::new(case)?, Dice(7));
    let edits: Vec<Input> = case
        .iter()
        .filter(|it| it["do"] == "upsert")
        .map(|it| input(&it["object"]))
        .collect::<Checked<_>>()?;
    for event in case {
        asked.apply(event)?;
        left_alone.apply(event)?;
        if event["do"] == "rest" {
            ask_everything(&mut asked.planner, &mut dice, asked.now, &edits);
            let [got, wanted] = [&mut asked, &mut left_alone].map(|hub| hub.planner.plan(hub.now));
            got.placements
                .iter()
                .zip(&wanted.placements)
                .try_for_each(|(a, b)| same("the outcome", a, b))?;
            same("the plan", &got, &wanted)?;
            asked.come_to_rest()?;
            left_alone.come_to_rest()?;
            same("the hub", &asked.inputs(), &left_alone.inputs())?;
        }
    }
    Ok(())
}

#[test]
fn questions_leave_no_trace() {
    let rough = |dice: &mut Dice| {
        let mix = Mix::any(dice);
        history(dice, mix, true)
    };
    check(50, rough, leaves_no_trace);
}

fn with_failed(inputs: &[Input], failed: &[TargetKey]) -> Vec<Input> {
    let fail = |input: &Input| match &input.object {
        Object::SyncTarget(target)
            if failed.contains(&TargetKey::new(&input.workspace, &input.object.id().name)) =>
        {
            let mut target = (**target).clone();
            target.status.phase = Some(berth_decision::api::TargetPhase::NotReady);
            target.status.conditions.clear();
            Input::new(input.workspace.clone(), target)
        }
        _ => input.clone(),
    };
    inputs.iter().map(fail).collect()
}

fn gained(outcome: &Outcome) -> u64 {
    let had = |target: &TargetKey| {
        outcome.previous.iter().find(|it| it.0 == *target).map_or(0, |it| it.1)
    };
    outcome.clusters.iter().map(|it| u64::from(it.replicas.saturating_sub(had(&it.target)))).sum()
}

pub(crate) fn scenarios_are_plans(case: &[Value]) -> Checked {
    let (inputs, now) = (inputs(case)?, time(0));
    let mut planner = loaded(&inputs)?;
    let first: Plan = planner.plan(now);
    let (settled, world) = (after(&inputs, &first), Reference::new(&inputs, now));
    for scenario in planner.survive(now, Some(ZONE)).collect::<Vec<_>>() {
        let in_zone = world.targets.iter().filter(|(_, it)| {
            matching::labels_of(&it.metadata).get(ZONE) == Some(&scenario.domain)
        });
        let failed: Vec<TargetKey> = in_zone.map(|(key, _)| key.clone()).collect();
        let fresh = planned(&with_failed(&settled, &failed), now)?;
        if is_unstable(&first) || is_unstable(&fresh) {
            return Err(Stop::Moot);
        }
        let stranded = fresh.placements.iter().filter(|it| {
            let stays = it.clusters.iter().any(|it| failed.contains(&it.target));
            first.get(&it.placement).unwrap().phase == Phase::Scheduled
                && (it.phase != Phase::Scheduled
                    || stays && it.mode != berth_decision::api::DivisionMode::Everywhere)
        });
        let gains: Vec<u64> = fresh.placements.iter().map(gained).filter(|&it| it > 0).collect();
        same(
            &format!("the loss of zone {}", scenario.domain),
            &(
                scenario.targets,
                scenario.stranded,
                scenario.moved_replicas,
                scenario.moved_placements,
            ),
            &(
                failed.len(),
                stranded.map(|it| it.placement.clone()).collect(),
                gains.iter().sum(),
                gains.len(),
            ),
        )?;

        let affected = planner.what_if(now, |trial| failed.iter().for_each(|it| trial.fail(it)));
        for wanted in &fresh.placements {
            match affected.iter().find(|it| it.placement == wanted.placement) {
                Some(got) => same("what if", &summary(got), &summary(wanted))?,
                None => same(
                    "what was left out",
                    &(first.get(&wanted.placement).unwrap().phase, berth_decision::Diff::None),
                    &(wanted.phase, wanted.change),
                )?,
            }
        }
    }
    Ok(())
}

#[test]
fn each_scenario_equals_a_fresh_plan_with_those_targets_failed() {
    check(150, world, scenarios_are_plans);
}

pub(crate) fn hides_what_may_not_be_used(case: &[Value]) -> Checked {
    let (inputs, now, mut checked) = (inputs(case)?, time(0), Err(Stop::Moot));
    let (plan, mut planner, world) =
        (planned(&inputs, now)?, loaded(&inputs)?, Reference::new(&inputs, now));
    for (p, it) in world.placements.iter().enumerate() {
        let outcome = plan.get(&it.key).unwrap();
        // A tenant knows where its own decision had put it.
        let is_secret = |key: &&TargetKey| {
            !world.may_use(p, &key.workspace) && outcome.previous.iter().all(|it| it.0 != **key)
        };
        let secrets: Vec<_> = world.targets.iter().map(|(key, _)| key).filter(is_secret).collect();
        if !secrets.is_empty() {
            let explanation = planner.explain(now, &it.key).unwrap();
            same("the visible targets", &explanation.targets.len(), &world.visible(p).count())?;
            let told = serde_json::to_string(&(outcome, outcome.decision(), explanation)).unwrap();
            let mut words = told.split(|it: char| !it.is_alphanumeric());
            ensure!(
                !words.any(|word| secrets.iter().any(|it| *it.name == *word)),
                "{told} names one of {secrets:?}"
            );
            checked = Ok(());
        }
    }
    checked
}

#[test]
fn a_target_that_a_tenant_may_not_use_appears_nowhere() {
    let divided = |dice: &mut Dice| {
        let mix = Mix { workspaces: 95, ..Mix::any(dice) };
        Maker::new(dice, mix).world()
    };
    check(80, divided, hides_what_may_not_be_used);
}
