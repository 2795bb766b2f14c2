//! The Jobs, the Pods and the custom objects that run to completion.

use berth_placement_api::{Override, WorkloadPlacementSpec};

use super::described::DescribedObjects;
use super::{Findings, is_named};
use crate::catalog::Entry;
use crate::kinds::{Role, may_hide_pods};
use crate::{RunOnce, clean, revision};

pub(super) fn run_once(
    described: &DescribedObjects<'_>,
    authored: &[&Entry],
    overrides: &[Override],
) -> Vec<RunOnce> {
    let jobs = authored.iter().filter(|entry| described.runs_once(entry)).map(|entry| {
        let object = clean::authored(entry.manifest.object());
        let own = overrides.iter().filter(|change| is_named(&change.object, &entry.id));
        RunOnce {
            id: entry.id.clone(),
            digest: revision::of_run(&object["spec"], own),
            ttl_seconds: object["spec"]["ttlSecondsAfterFinished"].as_i64(),
        }
    });
    jobs.collect()
}

/// Whether there are pods, and all of them end.
pub(super) fn all_pods_end(described: &DescribedObjects<'_>, authored: &[&Entry]) -> bool {
    let may_run_pods = |entry: &&&Entry| {
        entry.facts.pods.is_some()
            || (entry.facts.role == Role::Custom && may_hide_pods(&entry.id.group, &entry.id.kind))
    };
    let mut workloads = authored.iter().filter(may_run_pods).peekable();
    workloads.peek().is_some() && workloads.all(|entry| described.runs_once(entry))
}

/// Refuses to divide an Indexed Job, because Kubernetes numbers the pods of each copy from zero.
pub(super) fn check_division(
    scaled: &Entry,
    spec: &WorkloadPlacementSpec,
    findings: &mut Findings,
) {
    let mode = spec.division.mode;
    if mode.divides() && scaled.facts.is_indexed {
        let message = format!(
            "{mode:?} cannot divide {}, which is Indexed, so that every cluster would run the \
             same indexes: use Duplicate on one cluster, or split it into several Jobs",
            scaled.name()
        );
        findings.fail("spec.division.mode", message);
    }
}
