//! Placements, and the manifests that they select.

use serde_json::{Value, json};

use super::{Maker, Mix, PROVIDERS, ZONE};

impl Maker<'_> {
    fn term(&mut self, _: usize) -> Value {
        let mut term =
            json!({"placementSelector": {"matchLabels": {"app": self.one(&["db", "web"])}}});
        self.set(&mut term, "topologyKey", 50, |it| it.one(&[ZONE, "rack"]));
        self.set(&mut term, "weight", 35, |it| it.number(1, 100));
        term
    }

    /// A placement, and then its manifests.
    pub(crate) fn placement(&mut self, index: usize) -> Vec<Value> {
        let ((workspace, namespace), name) = (self.tenants[index], format!("p{index}"));
        let mut metadata = json!({"name": name, "namespace": namespace, "labels": {"app": self.one(&["db", "web", "job"])}});
        self.set(&mut metadata, "creationTimestamp", 50, Self::lately);
        let mode = self.dice.pick(&[
            "Duplicate",
            "Duplicate",
            "Duplicate",
            "Everywhere",
            "Even",
            "Weighted",
            "Capacity",
            "Pack",
            "Pack",
        ]);
        let divides = !matches!(mode, "Duplicate" | "Everywhere");
        let mut spec = json!({"division": {"mode": mode}});
        spec["replicas"] = if self.dice.chance(4) {
            0.into()
        } else {
            self.number(1, if divides { 9 } else { 3 })
        };
        if mode == "Weighted" {
            spec["division"]["weights"] = self.list(
                3,
                |it, _| json!({"selector": it.selector(), "weight": it.one(&[0, 1, 1, 2, 3, 7])}),
            );
        }
        if mode != "Everywhere" {
            self.shape(&mut spec);
        }
        self.wishes(&mut spec);
        self.set(&mut spec, "movement", if divides { 0 } else { 20 }, |_| "Pinned".into());
        let selects = self.dice.chance(self.mix.manifests);
        self.set(
            &mut spec,
            "resourceRequirements.requests",
            if selects { 15 } else { 90 },
            Self::requests,
        );
        let mut manifests =
            if selects { self.manifests(&name, divides, &mut spec) } else { Vec::new() };
        for manifest in &mut manifests {
            manifest["in"] = workspace.into();
            manifest["metadata"] =
                json!({"name": name, "namespace": namespace, "labels": {"of": name}});
        }
        let placement = json!({"kind": "WorkloadPlacement", "in": workspace, "metadata": metadata, "spec": spec});
        [placement].into_iter().chain(manifests).collect()
    }

    fn shape(&mut self, spec: &mut Value) {
        let shapes = self.mix.shapes;
        self.set(spec, "tiers", shapes / 2, |it| {
            it.list(3, |it, _| json!({"selector": it.selector()}))
        });
        self.set(spec, "constraints.minClusters", shapes / 2, |it| it.number(1, 3));
        let least = spec["constraints"]["minClusters"].as_u64().unwrap_or(1) as usize;
        self.set(spec, "constraints.maxClusters", shapes, |it| {
            if it.dice.chance(20) { "All".into() } else { it.number(least, 4) }
        });
        self.set(spec, "constraints.maxReplicasPerCluster", shapes / 3, |it| it.number(1, 4));
        let first = self.dice.below(2);
        self.set(spec, "constraints.spread", shapes * 2 / 3, |it| {
            it.list(2, |it, index| {
                let mut entry = json!({"topologyKey": ([ZONE, "rack"][(first + index) % 2])});
                it.set(&mut entry, "minDomains", 60, |it| it.one(&[1, 2, 2, 3]));
                it.set(&mut entry, "maxPerDomain", 60, |it| it.number(1, 2));
                entry
            })
        });
    }

    fn wishes(&mut self, spec: &mut Value) {
        let Mix { trouble, filters, workspaces, rules, affinity, classes, .. } = self.mix;
        self.set(spec, "strategy", 60, |it| {
            it.one(&["BestFit", "Spread", "Spread", "Binpack", "LeastLoaded"])
        });
        self.set(spec, "preferences", 20, |it| {
            it.list(2, |it, _| json!({"selector": it.selector(), "weight": it.number(1, 100)}))
        });
        for scorer in ["Resource", "Affinity", "Load", "Latency"] {
            self.set(spec, &format!("scoreWeights.{scorer}"), 6, |it| it.one(&[0, 0, 7, 500]));
        }
        self.set(spec, "clusterSelector", filters * 2, Self::selector);
        self.set(spec, "latency", 25, |_| json!({"from": "hub"}));
        self.set(
            spec,
            "latency",
            filters / 2,
            |it| json!({"from": "hub", "maxMilliseconds": it.one(&[40, 100])}),
        );
        self.set(spec, "tolerations", trouble * 3, |it| it.list(3, Self::toleration));
        self.set(spec, "failover.enabled", trouble / 2, |_| false.into());
        self.set(spec, "failover.afterSeconds", trouble, |it| it.one(&[0, 30, 100]));
        self.set(spec, "workspaces.paths", workspaces / 5, |it| {
            it.list(2, |it, _| it.one(&PROVIDERS))
        });
        self.set(
            spec,
            "workspaces.selector",
            workspaces / 8,
            |_| json!({"matchLabels": {"tier": "gold"}}),
        );
        self.set(spec, "rules", rules / 2, |it| it.list(2, Self::rule));
        self.set(spec, "affinity", affinity, |it| it.list(2, Self::term));
        self.set(spec, "antiAffinity", affinity, |it| it.list(2, Self::term));
        self.set(spec, "priorityClassName", classes, |it| it.one(&["c0", "c1", "c2"]));
    }

    fn manifests(&mut self, name: &str, divides: bool, spec: &mut Value) -> Vec<Value> {
        let mut workload = |percent: usize, api_version: &str, kind: &str| {
            self.maybe(percent, |it| {
                let mut pod = json!({"containers": [{"name": "c", "resources": {"requests": it.requests()}}]});
                it.set(&mut pod, "nodeSelector.arch", 20, |it| it.one(&["x", "y"]));
                it.set(&mut pod, "tolerations", 20, |_| json!([{"operator": "Exists"}]));
                json!({"apiVersion": api_version, "kind": kind, "spec": {"template": {"spec": pod}}})
            })
        };
        let scaled = workload(if divides { 100 } else { 80 }, "apps/v1", "Deployment");
        if scaled.is_none() {
            spec["replicas"] = Value::Null;
        }
        let mut all =
            vec![scaled, workload(30, "apps/v1", "DaemonSet"), workload(25, "batch/v1", "Job")];
        let widgets = if all.iter().all(Option::is_none) { 100 } else { 35 };
        all.push(self.maybe(widgets, |it| json!({"apiVersion": it.one(&["example.com/v1", "example.com/v1beta1"]), "kind": "Widget"})));
        self.set(
            spec,
            "compatibleVersions",
            50,
            |_| json!([{"group": "example.com", "kind": "Widget", "versions": ["v1", "v1beta1"]}]),
        );
        spec["workloadSelector"] = json!({"matchLabels": {"of": name}});
        if self.dice.chance(15) {
            spec["clusterScopedSelector"] = spec["workloadSelector"].clone();
            all.push(Some(
                json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}),
            ));
        }
        all.into_iter().flatten().collect()
    }
}
