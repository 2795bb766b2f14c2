//! The target and the placement that most tests evaluate against.

#![expect(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "helpers of tests")]

use berth_cel_policy::{Bindings, Compiler, EvalError, Problem};
use berth_placement_api::{SyncTarget, WorkloadPlacement, WorkspacePath};
use serde_json::{Value, json};

pub(crate) struct World {
    pub(crate) target: SyncTarget,
    pub(crate) placement: WorkloadPlacement,
    pub(crate) workspace: WorkspacePath,
    placement_workspace: WorkspacePath,
}

impl World {
    pub(crate) fn of(target: Value, placement: Value) -> Self {
        Self {
            target: serde_json::from_value(target).unwrap(),
            placement: serde_json::from_value(placement).unwrap(),
            workspace: "root:fleet:eu".parse().unwrap(),
            placement_workspace: "root:shop".parse().unwrap(),
        }
    }

    pub(crate) fn bare() -> Self {
        Self::of(json!({}), json!({}))
    }

    pub(crate) fn usual() -> Self {
        let target = json!({
            "metadata": {
                "name": "paris",
                "creationTimestamp": "2024-05-01T12:00:00Z",
                "labels": {"law": "eu", "team": "shop", "example.com/tier": "gold"},
            },
            "spec": {
                "taints": [{"key": "gpu", "effect": "NoSchedule"}],
                "cells": [{"capacity": {"cpu": "7500m"}}, {"capacity": {"cpu": "8200m"}}],
            },
            "status": {
                "availableResources": {"cpu": "64", "memory": "256Gi"},
                "allocatedResources": {"cpu": "20", "memory": "64Gi"},
                "managedResources": {"cpu": "4"},
                "kubernetesVersion": "v1.33.2+k3s1",
                "latencies": {"london": 12},
                "apis": [{"kind": "Pod", "versions": ["v1"]}],
                "nodeGroups": [{"count": 3, "free": {"cpu": "2"}}],
            },
        });
        let placement = json!({
            "metadata": {"name": "web", "labels": {"team": "shop"}},
            "spec": {"replicas": 3, "constraints": {"maxClusters": "All"}},
        });
        Self::of(target, placement)
    }

    pub(crate) fn bindings(&self) -> Bindings<'_> {
        Bindings::new(&self.target, &self.workspace, &self.placement, &self.placement_workspace)
    }

    pub(crate) fn evaluate(&self, source: &str) -> Result<Value, EvalError> {
        let program = Compiler::new().compile_any(source);
        program.unwrap_or_else(|error| panic!("{source}: {error}")).evaluate(&self.bindings())
    }

    /// Asserts that each line is true.
    pub(crate) fn holds(&self, lines: &str) {
        for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
            assert_eq!(self.evaluate(line), Ok(json!(true)), "{line}");
        }
    }
}

pub(crate) fn problems(source: &str) -> Vec<Problem> {
    Compiler::new().compile(source).expect_err(source).problems().to_vec()
}
