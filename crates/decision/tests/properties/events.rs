//! What must hold of a Planner that has followed events.

use berth_decision::{Budget, Verdict};
use serde_json::{Value, json};

use crate::case::{audited, is_unstable, loaded, same_state};
use crate::generate::{Maker, Mix, PROVIDERS, TENANTS};
use crate::hub::Hub;
use crate::plans::as_the_reference;
use crate::reference::{Reference, View};
use crate::runner::{Checked, Dice, Stop, check, ensure, same};

/// A new object with one field of the old one replaced by that of `other`.
fn graft(dice: &mut Dice, old: &Value, other: &Value) -> Value {
    let fields = [old, other].into_iter().flat_map(|object| {
        ["metadata", "spec", "status"].into_iter().flat_map(move |part| {
            object[part].as_object().into_iter().flatten().map(move |(field, _)| (part, field))
        })
    });
    let differing: Vec<_> =
        fields.filter(|&(part, field)| old[part][field] != other[part][field]).collect();
    let mut new = old.clone();
    if !differing.is_empty() {
        let (part, field) = dice.pick(&differing);
        match &other[part][field] {
            Value::Null => drop(new[part].as_object_mut().unwrap().remove(field)),
            value => new[part][field] = value.clone(),
        }
    }
    new
}

/// Objects that come, go, are replaced, or change in one field.
fn change(maker: &mut Maker<'_>, known: &mut Vec<Value>) -> Vec<Value> {
    let (target, placement) =
        (maker.dice.below(maker.mix.targets), maker.dice.below(maker.mix.placements));
    let other = maker.dice.below(3);
    let fresh = match maker.dice.below(14) {
        0..=3 => maker.placement(placement),
        4 if maker.mix.rules > 0 => vec![maker.policy(other)],
        5 if maker.mix.quotas > 0 => vec![maker.quota(other)],
        6 if maker.mix.classes > 0 => vec![maker.class(other)],
        7 if maker.mix.workspaces > 0 => vec![maker.workspace(other)],
        8 if !known.is_empty() => {
            let gone = known.swap_remove(maker.dice.below(known.len()));
            return vec![json!({"do": "remove", "object": gone})];
        }
        _ => vec![maker.target(target)],
    };
    let mut events = Vec::new();
    for mut object in fresh {
        let identity =
            |it: &Value| [&it["kind"], &it["in"], &it["metadata"]["name"]].map(Value::clone);
        if let Some(index) = known.iter().position(|it| identity(it) == identity(&object)) {
            let grafted = graft(maker.dice, &known.swap_remove(index), &object);
            if maker.dice.chance(65)
                && crate::case::input(&grafted).is_ok_and(|it| it.object.validate().is_empty())
            {
                object = grafted;
            }
        }
        known.push(object.clone());
        events.push(json!({"do": "upsert", "object": object}));
    }
    events
}

/// A world and then its events. In a rough one, grants change and writes are late or fail.
pub(crate) fn history(dice: &mut Dice, mix: Mix, is_rough: bool) -> Vec<Value> {
    let mut maker = Maker::new(dice, mix);
    let mut case = maker.world();
    let mut known: Vec<Value> =
        case.iter().filter(|it| it["kind"] != "PlacementDecision").cloned().collect();
    for _ in 0..maker.dice.between(4, 14) {
        let dice = &mut *maker.dice;
        match dice.below(if is_rough { 12 } else { 9 }) {
            0 => case.push(json!({"do": "wait", "seconds": dice.pick(&[10, 30, 60])})),
            9 if mix.workspaces > 0 => case.push(json!({
                "do": "access", "tenant": dice.pick(&TENANTS), "provider": dice.pick(&PROVIDERS),
                "to": dice.pick(&["Allowed", "Denied", "Unknown"]),
            })),
            10 => case.push(
                json!({"do": "rebalance", "name": format!("p{}", dice.below(mix.placements))}),
            ),
            11 => case.push(json!({"do": "echo"})),
            _ => case.extend(change(&mut maker, &mut known)),
        }
        let dice = &mut *maker.dice;
        let turns = if dice.chance(50) { dice.below(4).into() } else { Value::Null };
        let steps = [
            json!({"do": "step", "turns": turns}),
            json!({"do": "write", "luck": dice.below(1000)}),
            json!({"do": "read"}),
        ];
        case.extend(steps.into_iter().filter(|_| is_rough && dice.chance(60)));
        case.extend(dice.chance(if is_rough { 25 } else { 80 }).then(|| json!({"do": "rest"})));
    }
    // A live Planner is told of grants, and does not read them from annotations.
    for item in &mut case {
        let object = if item["object"].is_object() { &mut item["object"] } else { item };
        if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
            annotations.remove("berth.dev/allow");
        }
    }
    case.push(json!({"do": "rest"}));
    case
}

pub(crate) fn agrees_with_a_fresh_planner(case: &[Value]) -> Checked {
    let mut hub = Hub::new(case)?;
    for event in case {
        hub.apply(event)?;
        if event["do"] == "rest" {
            hub.come_to_rest()?;
            let (plan, mut fresh) = (hub.planner.plan(hub.now), hub.restarted());
            if is_unstable(&plan) {
                return Err(Stop::Moot);
            }
            audited(&hub.inputs(), &plan, hub.now)?;
            let step = fresh.step(hub.now, Budget::UNLIMITED);
            let again = fresh.plan(hub.now);
            same_state("the live Planner, against a fresh one", &plan, &again)?;
            ensure!(
                step.changes.is_empty(),
                "a fresh Planner writes {}",
                json!(step.changes[0].decision)
            );
            same("the targets", &plan.targets, &again.targets)?;
            let own = hub.planner.step(hub.now, Budget::UNLIMITED).wake_at;
            ensure!(
                step.wake_at.is_none_or(|due| own.is_some_and(|it| it <= due)),
                "it wakes at {own:?}, and not by {:?}",
                step.wake_at
            );
        }
    }
    Ok(())
}

#[test]
fn after_any_events_a_fresh_planner_changes_nothing() {
    let rough = |dice: &mut Dice| {
        let mix = Mix::any(dice);
        history(dice, mix, true)
    };
    check(200, rough, agrees_with_a_fresh_planner);
}

/// The reference caches nothing, and gives every placement a turn in every pass.
pub(crate) fn follows_the_reference(case: &[Value]) -> Checked {
    let (mut hub, mut compared) = (Hub::new(case)?, Err(Stop::Moot));
    for event in case {
        hub.apply(event)?;
        if event["do"] != "rest" {
            continue;
        }
        let (before, plan) = (hub.inputs(), hub.planner.plan(hub.now));
        audited(&before, &plan, hub.now)?;
        hub.come_to_rest()?;
        if is_unstable(&plan) {
            break;
        }
        if loaded(&before).is_ok() {
            match as_the_reference(&before, &plan, hub.now, &[]) {
                Ok(reference) => compared = Ok(same_verdicts(&mut hub, &reference)?),
                Err(Stop::Moot) => {}
                Err(stop) => return Err(stop),
            }
        }
    }
    compared
}

/// Where a placement is not scheduled, the counts of its rejections have been compared already.
fn same_verdicts(hub: &mut Hub, reference: &Reference) -> Checked {
    for (p, it) in reference.placements.iter().enumerate().filter(|(_, it)| it.reason.is_none()) {
        let explanation = hub.planner.explain(hub.now, &it.key).unwrap();
        same("the visible targets", &explanation.targets.len(), &reference.visible(p).count())?;
        for t in reference.visible(p) {
            let (key, _) = &reference.targets[t];
            let told = explanation.targets.iter().find(|it| it.target == *key).unwrap();
            let wanted = match reference.judge(p, t, &View::default()) {
                Ok(_) if it.shares.contains_key(&t) => Verdict::Chosen,
                Ok(_) => Verdict::Candidate,
                Err(reason) => Verdict::Rejected(reason),
            };
            same(&format!("the verdict of {} on {key}", it.key), &told.verdict, &wanted)?;
            if let Some(scores) = told.scores.as_ref().filter(|_| wanted == Verdict::Candidate) {
                let (got, wanted) = (scores.total(), reference.score(p, t));
                ensure!(
                    (got - wanted).abs() < 0.001,
                    "{} scores {key} {got}, and not {wanted}",
                    it.key
                );
            }
        }
    }
    Ok(())
}

#[test]
fn each_change_is_decided_as_the_reference_decides_it() {
    let smooth = |dice: &mut Dice| {
        let mix = Mix::any(dice);
        history(dice, mix, false)
    };
    check(80, smooth, follows_the_reference);
}

#[test]
fn cached_verdicts_equal_uncached_ones_through_any_changes() {
    let ruled = |dice: &mut Dice| {
        let mix = Mix {
            rules: 70,
            trouble: 3,
            filters: 0,
            manifests: 0,
            affinity: 0,
            quotas: 0,
            ..Mix::any(dice)
        };
        history(dice, mix, false)
    };
    check(50, ruled, follows_the_reference);
}
