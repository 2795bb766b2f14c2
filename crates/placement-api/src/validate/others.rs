//! The rules for targets, decisions, policies and quotas.

use super::Check;
use super::kubernetes::{condition, labels, name, namespace, resource, resources, selector, taint};
use crate::{
    PlacementDecisionSpec, PlacementPolicySpec, PlacementQuotaSpec, Resources, SyncTarget,
    SyncTargetSpec, SyncTargetStatus, TargetKey, WorkspacePath, limits,
};

pub(super) fn target(check: &mut Check, target: &SyncTarget) {
    check.at("spec", |check| target_spec(check, &target.spec));
    check.at("status", |check| target_status(check, &target.status));
}

fn target_spec(check: &mut Check, spec: &SyncTargetSpec) {
    check.each("taints", &spec.taints, taint);
    let mut offered = Resources::default();
    check.each("cells", &spec.cells, |check, cell| {
        check.at("capacity", |check| resources(check, &cell.capacity));
        offered.add(&Resources::from_list(&cell.capacity).unwrap_or_default(), 1);
    });
    if offered.overflowed() {
        check.fail("cells", "their sum is too large to count");
    }
    check.some("clusterProfile", spec.cluster_profile.as_ref(), |check, profile| {
        check.at("namespace", |check| namespace(check, &profile.namespace));
        name(check, "name", &profile.name);
    });
    let shared = spec.shared_namespaces.as_deref().unwrap_or(&[]);
    check.each("sharedNamespaces", shared, |check, name| namespace(check, name));
    check.each("allowClusterScoped", &spec.allow_cluster_scoped, |check, entry| {
        let (workspace, only) =
            entry.split_once('/').map_or((&**entry, None), |(w, n)| (w, Some(n)));
        if let Err(error) = workspace.parse::<WorkspacePath>() {
            check.fail("", error.to_string());
        }
        if let Some(only) = only {
            namespace(check, only);
        }
    });
}

fn target_status(check: &mut Check, status: &SyncTargetStatus) {
    check.some("availableResources", status.available_resources.as_ref(), resources);
    check.at("allocatedResources", |check| resources(check, &status.allocated_resources));
    check.at("managedResources", |check| resources(check, &status.managed_resources));
    check.at("orphanedResources", |check| resources(check, &status.orphaned_resources));
    check.each("nodeGroups", &status.node_groups, |check, group| {
        check.range("count", Some(group.count), 0..=i64::MAX);
        check.at("free", |check| resources(check, &group.free));
        check.at("labels", |check| labels(check, &group.labels));
        check.each("taints", &group.taints, taint);
    });
    check.each("apis", &status.apis, |check, api| check.required("kind", &api.kind));
    check.at("latencies", |check| {
        for (place, milliseconds) in &status.latencies {
            if !(0.0..f64::INFINITY).contains(milliseconds) {
                check.at(place, |check| check.fail("", "must be 0 or more milliseconds"));
            }
        }
    });
    check.each("conditions", &status.conditions, condition);
}

pub(super) fn decision(check: &mut Check, spec: &PlacementDecisionSpec) {
    check.some("placementRef", spec.placement_ref.as_ref(), |check, placement| {
        check.at("namespace", |check| namespace(check, &placement.namespace));
        name(check, "name", &placement.name);
    });
    let refers = |check: &mut Check, index: Option<i32>| {
        if index.is_some_and(|index| spec.interim_at(index).is_none()) {
            check.fail("interim", "is the index of no entry in spec.interim");
        }
    };
    check.each("clusters", &spec.clusters, |check, share| {
        refers(check, share.interim);
        name(check, "clusterName", &share.cluster_name);
        check.range("replicas", Some(share.replicas), 0..=limits::REPLICAS.into());
        check.range("weight", share.weight, 0..=100);
        check.range("roomLimit", share.room_limit, 0..=i64::MAX);
        check.range("milliScore", share.milli_score, 0..=100_000);
        // Any resource that a pod can request can be reserved, so the names are not judged.
        if let Some(Err(error)) = share.resources.as_ref().map(Resources::from_list) {
            check.at("resources", |check| check.push(error));
        }
    });
    check.distinct("clusters", &spec.clusters, |s| TargetKey::new(&s.workspace, &s.cluster_name));
    let mut named = std::collections::BTreeSet::new();
    if !spec.leaving.is_empty() {
        named.extend(spec.clusters.iter().map(|it| (&it.workspace, &it.cluster_name)));
    }
    check.each("leaving", &spec.leaving, |check, share| {
        name(check, "clusterName", &share.cluster_name);
        refers(check, Some(share.interim));
        if named.contains(&(&share.workspace, &share.cluster_name)) {
            check.fail("clusterName", "has a share in spec.clusters, so it cannot be leaving");
        }
    });
    check.distinct("leaving", &spec.leaving, |s| TargetKey::new(&s.workspace, &s.cluster_name));
    check.each("interim", &spec.interim, |check, interim| {
        check.range("replicas", Some(interim.replicas), 0..=limits::REPLICAS.into());
        check.range("sizedFor", Some(interim.sized_for), 0..=limits::REPLICAS.into());
        if let Err(error) = Resources::from_list(&interim.resources) {
            check.at("resources", |check| check.push(error));
        }
    });
    check.each("evictions", &spec.evictions, |check, lost| {
        check.range("shares", Some(lost.shares), 0..=i64::MAX);
        check.range("outOf", Some(lost.out_of), 0..=i64::MAX);
    });
    check.each("roomLimits", &spec.room_limits, |check, limit| {
        name(check, "clusterName", &limit.cluster_name);
        check.range("roomLimit", Some(limit.room_limit), 0..=i64::MAX);
    });
}

pub(super) fn policy(check: &mut Check, spec: &PlacementPolicySpec) {
    check.some("placementSelector", spec.placement_selector.as_ref(), selector);
    super::placement::rules(check, &spec.rules);
    if !spec.providers.is_empty() && !spec.can_trust() {
        let cause = "trust is for all of a workspace's placements: \
                     use a policy without appliesTo, mode or placementSelector";
        check.fail("providers", cause);
    }
}

/// Whether a ResourceQuota would take this as a count of objects.
fn counts_objects(name: &str) -> bool {
    const KINDS: [&str; 6] = [
        "configmaps",
        "persistentvolumeclaims",
        "replicationcontrollers",
        "resourcequotas",
        "secrets",
        "services",
    ];
    name.starts_with("count/") || name.split('.').next().is_some_and(|first| KINDS.contains(&first))
}

pub(super) fn workload_kind(check: &mut Check, spec: &crate::WorkloadKindSpec) {
    check.required("group", &spec.group);
    check.required("kind", &spec.kind);
    if let Some((group, _)) = spec.group.split_once('/') {
        check.fail("group", format!("takes no version: write {group:?}"));
    }
    let is_pointer = |path: &str| {
        let keys = path.strip_prefix("/spec/");
        keys.is_some_and(|it| it.split('/').all(|key| !key.is_empty() && !key.contains('~')))
    };
    if spec.replicas_path.as_deref().is_some_and(|it| !is_pointer(it)) {
        check.fail("replicasPath", "must be a JSON pointer into the spec, such as /spec/replicas");
    }
}

pub(super) fn quota(check: &mut Check, spec: &PlacementQuotaSpec) {
    check.some("namespace", spec.namespace.as_deref(), namespace);
    check.at("hard", |check| {
        for (key, (name, quantity)) in spec.hard.keys().zip(spec.limits()) {
            check.at(key, |check| match name.strip_prefix("limits.") {
                Some(plain) => {
                    check.fail("", format!("berth reserves requests: write {plain}, not {key}"));
                }
                None if key != name && spec.hard.contains_key(name) => {
                    check.fail("", format!("means the same as {name}, which is also set"));
                }
                None if counts_objects(name) => {
                    check.fail("", "berth limits what pods request, and counts no other objects");
                }
                None => resource(check, name, quantity),
            });
        }
    });
}
