//! Small worlds, written as YAML with one object a line.

use berth_decision::api::{Input, PlacementKey, Timestamp, WorkspacePath};
use berth_decision::{Budget, Outcome, Planner, Write};
use berth_files::{Options, Source};

pub(crate) fn at(seconds: i64) -> Timestamp {
    let start: Timestamp = "2026-01-01T00:00:00Z".parse().unwrap();
    Timestamp::from_second(start.as_second() + seconds).unwrap()
}

pub(crate) fn key(name: &str) -> PlacementKey {
    PlacementKey::new(&WorkspacePath::root(), "default", name)
}

/// Each line is a kind, a name with any further metadata, a `|`, and the other fields.
pub(crate) fn objects(lines: &str) -> Vec<Input> {
    let documents = lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| {
        let (kind, rest) = line.split_once(' ').unwrap();
        let (metadata, fields) = rest.split_once('|').unwrap_or((rest, ""));
        let version = match kind {
            "SyncTarget" | "Workload" => "workload.kcp.io/v1alpha1",
            "Deployment" | "StatefulSet" => "apps/v1",
            "Job" => "batch/v1",
            "HorizontalPodAutoscaler" => "autoscaling/v2",
            "ConfigMap" | "Secret" | "Service" => "v1",
            "HTTPRoute" => "gateway.networking.k8s.io/v1beta1",
            "Workspace" => "tenancy.kcp.io/v1alpha1",
            _ => "placement.kcp.io/v1alpha1",
        };
        format!(
            "{{apiVersion: {version}, kind: {kind}, metadata: {{name: {metadata}}}, {fields}}}\n"
        )
    });
    let text = documents.collect::<Vec<_>>().join("---\n");
    let loaded = berth_files::read(vec![Source::new("world", text.into())], &Options::default());
    assert_eq!(loaded.diagnostics(), []);
    loaded.inputs().to_vec()
}

pub(crate) fn loaded(lines: &str) -> Planner {
    let mut planner = Planner::default();
    planner.load(&objects(lines)).unwrap();
    planner
}

pub(crate) fn feed(planner: &mut Planner, lines: &str) {
    for input in objects(lines) {
        planner.upsert(&input.workspace, input.object).unwrap();
    }
}

pub(crate) fn delete(planner: &mut Planner, lines: &str) {
    for input in objects(lines) {
        planner.remove(&input.workspace, &input.object.id());
    }
}

/// Stores every change, and returns the names of their placements in order.
pub(crate) fn store(planner: &mut Planner, seconds: i64) -> Vec<String> {
    let changes = planner.step(at(seconds), Budget::UNLIMITED).changes;
    changes.iter().for_each(|change| planner.settle(change.ticket, Write::Stored));
    changes.iter().map(|change| change.placement.name.to_string()).collect()
}

/// An outcome as `Degraded NoCandidates a=2 b=1`.
pub(crate) fn brief(outcome: &Outcome) -> String {
    let reason = outcome.reason.iter().map(ToString::to_string);
    let shares = outcome.clusters.iter().map(|it| format!("{}={}", it.target, it.replicas));
    [outcome.phase.to_string()]
        .into_iter()
        .chain(reason)
        .chain(shares)
        .collect::<Vec<_>>()
        .join(" ")
}

pub(crate) fn state(planner: &mut Planner, name: &str) -> String {
    brief(&planner.outcome(&key(name)).unwrap())
}
