//! The settings of a propagation policy that all its placements share.

use berth_manifests::Catalog;
use berth_placement_api::{ManifestId, WorkspacePath};
use serde_json::{Value, json};

use super::DIALECT;
use super::affinity::{Zones, restrict};
use crate::output::Output;
use crate::source::{Source, SourceField};

/// The `tolerationSeconds` of Karmada's own defaults.
const DEFAULT_TOLERATION: i64 = 300;
/// A wait that never ends, in seconds.
const FOR_EVER: i64 = i32::MAX as i64;

/// The part of a placement's spec that does not depend on what it selects.
pub(super) fn common_spec(
    source: &Source<'_>,
    zones: &Zones<'_>,
    catalog: &Catalog,
    output: &mut Output<'_>,
) -> Value {
    let theirs = source.root().get("spec");
    let placement = theirs.get("placement");
    let mut spec = json!({"suspend": theirs.get("suspension").get("dispatching").flag()});
    restrict(&placement, zones, &mut spec);
    let waits = DIALECT.tolerate(&placement.get("clusterTolerations"), &mut spec);
    spec["failover"] = failover(&theirs, &waits);
    spec["priorityClassName"] = priority_class(source, catalog, output).into();
    if theirs.get("preserveResourcesOnDeletion").flag() == Some(true) {
        spec["deletionPolicy"] = "Orphan".into();
    }
    note_the_rest(&theirs);
    spec
}

/// Karmada fails over only where it is switched on, so a policy that does not ask for it gets none.
fn failover(spec: &SourceField<'_>, waits: &[Option<i64>]) -> Value {
    let (cluster, application) =
        (spec.get("failover").get("cluster"), spec.get("failover").get("application"));
    let wait = waits.iter().flatten().min();
    // Karmada's webhook has added these two to every policy, whether or not failover was on.
    let is_default = waits == [Some(DEFAULT_TOLERATION); 2];
    let is_asked = if waits.is_empty() || is_default { cluster.is_set() } else { wait.is_some() };
    if !is_asked {
        cluster.dropped("the policy tolerates a cluster that is down for ever");
        application.dropped("berth replaces unhealthy replicas only where clusters fail over too");
        return json!({"enabled": false});
    }
    for behaviour in [&cluster, &application] {
        let purge = behaviour.get("purgeMode");
        if matches!(purge.peek().as_str(), Some("Directly" | "Immediately")) {
            purge.unfaithful("berth starts the new replicas before it stops the old ones");
        } else {
            purge.dropped("berth stops the old replicas once the new ones are ready");
        }
        behaviour.get("statePreservation").unfaithful("berth carries no state over");
    }
    application.get("gracePeriodSeconds").dropped("berth has no such setting");
    let unhealthy = application.get("decisionConditions").get("tolerationSeconds").number();
    let otherwise = if application.is_set() { DEFAULT_TOLERATION } else { FOR_EVER };
    json!({"enabled": true, "afterSeconds": wait, "unhealthySeconds": unhealthy.unwrap_or(otherwise)})
}

/// Makes the class that the policy names, from Kubernetes' own.
fn priority_class<'a>(
    source: &'a Source<'a>,
    catalog: &Catalog,
    output: &mut Output<'_>,
) -> Option<&'a str> {
    let priority = source.root().get("spec").get("schedulePriority");
    let name = priority.get("priorityClassName").text();
    let is_kubernetes = priority.get("priorityClassSource").text() == Some("KubePriorityClass");
    let id = ManifestId {
        namespace: String::new(),
        group: "scheduling.k8s.io".to_owned(),
        kind: "PriorityClass".to_owned(),
        name: name.unwrap_or_default().to_owned(),
    };
    match catalog.get(&id).and_then(|class| class.object()["value"].as_i64()) {
        Some(value) if is_kubernetes && *output.workspace == WorkspacePath::root() => {
            output.priority_class(source, &id.name, value);
            name
        }
        _ => {
            priority.dropped(
                "it needs its Kubernetes PriorityClass in the input, in the workspace root",
            );
            None
        }
    }
}

fn note_the_rest(spec: &SourceField<'_>) {
    spec.get("propagateDeps").flag();
    spec.get("association").dropped("berth always brings along what pods refer to");
    spec.get("preemption").dropped("which policy gets a manifest is settled once, by the import");
    spec.get("dependentOverrides")
        .unfaithful("the manifests would go out unchanged: write the placement's spec.overrides");
    spec.get("suspension")
        .get("dispatchingOnClusters")
        .unfaithful("berth suspends all clusters or none, so these would get changes");
    let scheduler = spec.get("schedulerName");
    if scheduler.peek().as_str().is_none_or(|name| ["", "default-scheduler"].contains(&name)) {
        scheduler.dropped("berth has no such setting");
    } else {
        scheduler.unfaithful("berth does not know the rules of that scheduler");
    }
    spec.drop_each(&["activationPreference", "conflictResolution"], "berth has no such setting");
}
