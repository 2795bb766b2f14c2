//! A case is a list of JSON values: objects, which have a `kind` and may have a workspace under
//! `in`, and events, which have a `do`.

use berth_decision::api::{
    Input, Manifest, Object, PlacementDecision, PlacementPolicy, PlacementPriorityClass,
    PlacementQuota, SyncTarget, Timestamp, WorkloadPlacement, Workspace, WorkspacePath,
};
use berth_decision::{Outcome, Plan, Planner, Reason};
use serde_json::{Value, from_value};

use crate::runner::{Checked, Stop, ensure, same};

/// So many seconds after the moment at which every case starts.
pub(crate) fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_767_225_600 + seconds).unwrap()
}

pub(crate) fn path(value: &Value) -> WorkspacePath {
    value.as_str().unwrap_or("root").parse().unwrap()
}

pub(crate) fn invalid(error: impl std::fmt::Display) -> Stop {
    Stop::Invalid(error.to_string())
}

pub(crate) fn input(value: &Value) -> Checked<Input> {
    let mut body = value.clone();
    let fields = body.as_object_mut().unwrap();
    let workspace = path(&fields.remove("in").unwrap_or_default());
    if fields.contains_key("apiVersion") {
        return Ok(Input::new(workspace, Manifest::new(body, "default").map_err(invalid)?));
    }
    let object = match fields.remove("kind").unwrap().as_str().unwrap() {
        "SyncTarget" => from_value::<SyncTarget>(body).map(Object::from),
        "WorkloadPlacement" => from_value::<WorkloadPlacement>(body).map(Object::from),
        "PlacementDecision" => from_value::<PlacementDecision>(body).map(Object::from),
        "PlacementPolicy" => from_value::<PlacementPolicy>(body).map(Object::from),
        "PlacementPriorityClass" => from_value::<PlacementPriorityClass>(body).map(Object::from),
        "PlacementQuota" => from_value::<PlacementQuota>(body).map(Object::from),
        "Workspace" => from_value::<Workspace>(body).map(Object::from),
        other => return Err(invalid(other)),
    };
    Ok(Input::new(workspace, object.map_err(invalid)?))
}

pub(crate) fn inputs(case: &[Value]) -> Checked<Vec<Input>> {
    case.iter().filter(|it| it["kind"].is_string()).map(input).collect()
}

pub(crate) fn loaded(inputs: &[Input]) -> Checked<Planner> {
    let mut planner = Planner::default();
    planner.load(inputs).map_err(invalid)?;
    Ok(planner)
}

pub(crate) fn audited(inputs: &[Input], plan: &Plan, now: Timestamp) -> Checked {
    let findings = berth_decision::audit(inputs, plan, now);
    same("the audit", &findings.iter().map(ToString::to_string).collect(), &Vec::new())
}

/// The plan, which has passed the audit.
pub(crate) fn planned(inputs: &[Input], now: Timestamp) -> Checked<Plan> {
    let plan = loaded(inputs)?.plan(now);
    audited(inputs, &plan, now)?;
    Ok(plan)
}

/// The inputs with the plan's decisions in place of their own.
pub(crate) fn after(inputs: &[Input], plan: &Plan) -> Vec<Input> {
    let objects = inputs.iter().filter(|it| !matches!(it.object, Object::PlacementDecision(_)));
    let decision = |it: &Outcome| Some(Input::new(it.placement.workspace.clone(), it.decision()?));
    objects.cloned().chain(plan.placements.iter().filter_map(decision)).collect()
}

pub(crate) fn is_unstable(plan: &Plan) -> bool {
    plan.placements.iter().any(|it| it.reason == Some(Reason::Unstable))
}

/// The phase, the reason, the shares and the rejections, on one line.
pub(crate) fn summary(outcome: &Outcome) -> String {
    let shares = outcome
        .clusters
        .iter()
        .map(|it| format!("{}={} ({})", it.target, it.replicas, it.resources));
    let rejected = outcome.rejected.iter().map(|it| format!("{} {}", it.count, it.reason));
    let words: Vec<String> = shares.chain(rejected).collect();
    format!("{} {} {:?}: {}", outcome.placement, outcome.phase, outcome.reason, words.join("; "))
}

/// Both plans leave every placement that exists in the same state.
pub(crate) fn same_state(what: &str, got: &Plan, wanted: &Plan) -> Checked {
    let existing = |plan: &Plan| -> Vec<String> {
        plan.placements.iter().filter(|it| it.decision().is_some()).map(summary).collect()
    };
    let (got, wanted) = (existing(got), existing(wanted));
    ensure!(got.len() == wanted.len(), "{what}\n   got {got:?}\nwanted {wanted:?}");
    got.iter().zip(&wanted).try_for_each(|(got, wanted)| same(what, got, wanted))
}
