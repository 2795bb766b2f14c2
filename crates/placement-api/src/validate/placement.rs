//! The rules for a WorkloadPlacement.

use super::Check;
use super::kubernetes::{label_key, namespace, resources, selector, toleration};
use crate::{
    AffinityTerm, Constraints, DivisionMode, Enforcement, IntOrString, MaxClusters, ObjectRef,
    OnViolation, Override, PatchOp, Rollout, Rule, RuleEffect, WorkloadPlacementSpec, limits,
};

const ANY: i64 = i64::MAX;

pub(super) fn spec(check: &mut Check, spec: &WorkloadPlacementSpec) {
    what(check, spec);
    r#where(check, spec);
    how_many(check, spec);
    over_time(check, spec);
}

fn what(check: &mut Check, spec: &WorkloadPlacementSpec) {
    check.each("workloads", &spec.workloads, object_ref);
    check.some("workloadSelector", spec.workload_selector.as_ref(), selector);
    check.some("clusterScopedSelector", spec.cluster_scoped_selector.as_ref(), selector);
    check.some("scaleTarget", spec.scale_target.as_ref(), object_ref);
    check.range("replicas", spec.replicas, 0..=limits::REPLICAS.into());
    check.some("resourceRequirements", spec.resource_requirements.as_ref(), |check, needs| {
        check.at("requests", |check| resources(check, &needs.requests));
    });
    check.each("compatibleVersions", &spec.compatible_versions, |check, entry| {
        check.required("kind", &entry.kind);
        check.each("versions", &entry.versions, |check, version| {
            if !super::is_dns_label(version) {
                check.fail("", format!("{version:?} is no version: write v1, without the group"));
            }
        });
    });
}

fn r#where(check: &mut Check, spec: &WorkloadPlacementSpec) {
    check.some("workspaces", spec.workspaces.as_ref(), |check, scope| {
        check.some("selector", scope.selector.as_ref(), selector);
    });
    check.some("clusterSelector", spec.cluster_selector.as_ref(), selector);
    check.each("tiers", &spec.tiers, |check, tier| {
        check.at("selector", |check| selector(check, &tier.selector));
    });
    check.each("tolerations", &spec.tolerations, toleration);
    rules(check, &spec.rules);
    check.each("affinity", &spec.affinity, affinity);
    check.each("antiAffinity", &spec.anti_affinity, affinity);
    check.some("latency", spec.latency.as_ref(), |check, latency| {
        check.required("from", &latency.from);
        check.range("maxMilliseconds", latency.max_milliseconds, 0..=ANY);
    });
    check.each("preferences", &spec.preferences, |check, preference| {
        check.range("weight", Some(preference.weight), 1..=100);
        check.at("selector", |check| selector(check, &preference.selector));
    });
    check.at("scoreWeights", |check| {
        for (name, &weight) in &spec.score_weights {
            check.at(name, |check| check.range("", Some(weight), 0..=ANY));
        }
    });
}

fn how_many(check: &mut Check, spec: &WorkloadPlacementSpec) {
    let mode = spec.division.mode;
    check.some("constraints", spec.constraints.as_ref(), constraints);
    check.at("division", |check| {
        match (mode == DivisionMode::Weighted, spec.division.weights.is_empty()) {
            (true, true) => check.fail("weights", "mode Weighted needs weights"),
            (false, false) => {
                check.fail("weights", format!("count only with mode: Weighted, not {mode:?}"));
            }
            _ => {}
        }
        check.each("weights", &spec.division.weights, |check, entry| {
            check.range("weight", Some(entry.weight), 0..=limits::WEIGHT.into());
            check.at("selector", |check| selector(check, &entry.selector));
        });
    });
    if mode == DivisionMode::Everywhere {
        let constrained = spec.constraints.as_ref().is_some_and(|c| *c != Constraints::default());
        for (field, is_set) in [("constraints", constrained), ("tiers", !spec.tiers.is_empty())] {
            if is_set {
                check.fail(field, format!("mode Everywhere takes every candidate: remove {field}"));
            }
        }
    }
}

fn over_time(check: &mut Check, spec: &WorkloadPlacementSpec) {
    check.at("failover", |check| {
        check.range("afterSeconds", spec.failover.after_seconds, 0..=ANY);
        check.range("unhealthySeconds", spec.failover.unhealthy_seconds, 0..=ANY);
        check.range("failbackAfterSeconds", spec.failover.failback_after_seconds, 0..=ANY);
    });
    check.some("rollout", spec.rollout.as_ref(), rollout);
    check.each("overrides", &spec.overrides, r#override);
    check.range("overlapSeconds", spec.overlap_seconds, 0..=ANY);
    if spec.overlap_seconds.is_some() && !spec.only_decides() {
        check
            .fail("overlapSeconds", "is only for a placement that selects no manifests: remove it");
    }
    check.each("publish", &spec.publish, |check, copy| {
        check.some("namespace", copy.namespace.as_deref(), namespace);
    });
}

fn object_ref(check: &mut Check, object: &ObjectRef) {
    check.required("kind", &object.kind);
    check.required("name", &object.name);
}

fn affinity(check: &mut Check, term: &AffinityTerm) {
    check.at("placementSelector", |check| selector(check, &term.placement_selector));
    check.some("topologyKey", term.topology_key.as_deref(), |check, key| label_key(check, "", key));
    check.range("weight", term.weight, 1..=100);
}

fn constraints(check: &mut Check, constraints: &Constraints) {
    let most = match constraints.max_clusters {
        Some(MaxClusters::Count(count)) => Some(count),
        Some(MaxClusters::All) | None => None,
    };
    check.range("minClusters", constraints.min_clusters, 1..=ANY);
    check.range("maxClusters", most, 1..=ANY);
    check.range("maxReplicasPerCluster", constraints.max_replicas_per_cluster, 1..=ANY);
    if let Some((least, most)) = constraints.min_clusters.zip(most).filter(|(a, b)| a > b) {
        check.fail("minClusters", format!("{least} is above maxClusters, which is {most}"));
    }
    check.at_most("spread", &constraints.spread, limits::SPREAD_ENTRIES);
    check.each("spread", &constraints.spread, |check, entry| {
        label_key(check, "topologyKey", &entry.topology_key);
        check.range("minDomains", entry.min_domains, 1..=ANY);
        check.range("maxPerDomain", entry.max_per_domain, 1..=ANY);
    });
}

pub(super) fn rules(check: &mut Check, rules: &[Rule]) {
    check.at_most("rules", rules, limits::RULES);
    check.each("rules", rules, |check, rule| {
        check.required("name", &rule.name);
        check.range("weight", rule.weight, 1..=100);
        let (name, prefers) = (&rule.name, rule.effect == RuleEffect::Prefer);
        match (prefers, rule.weight) {
            (true, None) => check.fail("weight", format!("Prefer rule {name:?} needs a weight")),
            (false, Some(_)) => {
                check.fail("weight", format!("rule {name:?} has a weight, but no effect: Prefer"));
            }
            _ => {}
        }
        if rule.on_violation == OnViolation::Evict {
            if prefers {
                check.fail("onViolation", format!("Prefer rule {name:?} cannot Evict"));
            } else if rule.enforce == Some(Enforcement::OnEntry) {
                check.fail("onViolation", format!("rule {name:?} is OnEntry, so it cannot Evict"));
            }
        }
    });
}

fn rollout(check: &mut Check, rollout: &Rollout) {
    match &rollout.max_unavailable {
        Some(IntOrString::Int(count)) => check.range("maxUnavailable", Some(*count), 1..=ANY),
        Some(IntOrString::String(text)) => {
            let number = text.strip_suffix('%').filter(|number| !number.starts_with('+'));
            let percent = number.and_then(|number| number.parse::<u8>().ok());
            if !percent.is_some_and(|percent| (1..=100).contains(&percent)) {
                check.fail("maxUnavailable", format!("{text:?} is no number, nor 1% to 100%"));
            }
        }
        None => {}
    }
    check.range("soakSeconds", rollout.soak_seconds, 0..=ANY);
    check.some("orderBy", rollout.order_by.as_deref(), |check, key| label_key(check, "", key));
}

fn r#override(check: &mut Check, change: &Override) {
    check.some("clusterSelector", change.cluster_selector.as_ref(), selector);
    check.at("object", |check| object_ref(check, &change.object));
    check.each("patch", &change.patch, |check, operation| {
        for (field, pointer) in [("path", Some(&operation.path)), ("from", operation.from.as_ref())]
        {
            if let Some(pointer) = pointer.filter(|pointer| !pointer.starts_with('/')) {
                check.fail(field, format!("{pointer:?} must start with '/', as in /spec/paused"));
            }
        }
        match operation.op {
            PatchOp::Move | PatchOp::Copy if operation.from.is_none() => {
                check.fail("from", "is required to move or copy");
            }
            PatchOp::Add | PatchOp::Replace if operation.value.is_none() => {
                check.fail("value", "is required to add or replace");
            }
            _ => {}
        }
    });
}
