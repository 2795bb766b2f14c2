//! Worlds that use every feature, with few names so that the features meet.

mod placements;

use serde_json::{Value, json};

use crate::case::time;
use crate::runner::Dice;

pub(crate) const ZONE: &str = "topology.kubernetes.io/zone";
pub(crate) const TENANTS: [&str; 3] = ["root", "root:a", "root:a:x"];
pub(crate) const PROVIDERS: [&str; 3] = ["root", "root:p", "root:q"];
const GPU: &str = "example.com/gpu";

/// Rules that may be enforced at all times. The fourth fails on a target without the label.
const STEADY_RULES: [&str; 9] = [
    "target.hasLabel('env', 'prod')",
    "!target.hasLabel('rack', 'r0')",
    "target.capacity('cpu') >= 8",
    "target.metadata.labels['rack'] != 'r1'",
    "shard == placementShard",
    "!target.under('root:p') || placementWorkspace == 'root:a'",
    "placement.hasLabel('app', 'db') || target.hasLabel('env', 'dev')",
    "!target.spec.unschedulable",
    "placement.metadata.name != 'p1' || target.metadata.name.endsWith('1')",
];
const ENTRY_RULES: [&str; 4] = [
    "target.utilization('cpu') < 0.47",
    "target.free('cpu') >= 3.9",
    "target.utilization('cpu') > 0.11",
    "'hub' in target.status.latencies",
];

/// What one world leans towards. Each figure is how often a family of features is used, in percent.
#[derive(Clone, Copy)]
pub(crate) struct Mix {
    pub(crate) targets: usize,
    pub(crate) placements: usize,
    pub(crate) trouble: usize,
    pub(crate) filters: usize,
    pub(crate) shapes: usize,
    pub(crate) manifests: usize,
    pub(crate) decisions: usize,
    pub(crate) workspaces: usize,
    pub(crate) rules: usize,
    pub(crate) affinity: usize,
    pub(crate) quotas: usize,
    pub(crate) classes: usize,
}

impl Mix {
    pub(crate) fn any(dice: &mut Dice) -> Self {
        let (targets, placements) = (dice.between(2, 6), dice.between(1, 6));
        let mut some = |most: usize| dice.pick(&[0, most / 3, most]);
        Self {
            targets,
            placements,
            trouble: some(20),
            filters: some(25),
            shapes: some(45) + 15,
            manifests: some(70),
            decisions: some(90),
            workspaces: some(60),
            rules: some(45),
            affinity: some(45),
            quotas: some(60),
            classes: some(90),
        }
    }
}

pub(crate) struct Maker<'a> {
    pub(crate) dice: &'a mut Dice,
    pub(crate) mix: Mix,
    pub(crate) providers: Vec<&'static str>,
    pub(crate) tenants: Vec<(&'static str, &'static str)>,
}

pub(crate) fn world(dice: &mut Dice) -> Vec<Value> {
    let mix = Mix::any(dice);
    Maker::new(dice, mix).world()
}

impl<'a> Maker<'a> {
    pub(crate) fn new(dice: &'a mut Dice, mix: Mix) -> Self {
        let mut home = |all: &[&'static str]| {
            if dice.chance(mix.workspaces) { dice.pick(all) } else { all[0] }
        };
        let providers = (0..mix.targets).map(|_| home(&PROVIDERS)).collect();
        let tenants = (0..mix.placements)
            .map(|_| (home(&TENANTS), home(&["default", "default", "shop"])))
            .collect();
        Self { dice, mix, providers, tenants }
    }

    pub(crate) fn world(&mut self) -> Vec<Value> {
        let mut all: Vec<Value> = (0..self.mix.targets).map(|index| self.target(index)).collect();
        for index in 0..self.mix.placements {
            all.extend(self.placement(index));
            all.extend(self.maybe(self.mix.decisions, |it| it.decision(index)));
        }
        for index in 0..3 {
            all.extend(self.maybe(self.mix.rules, |it| it.policy(index)));
            all.extend(self.maybe(self.mix.quotas / 2, |it| it.quota(index)));
            all.extend(self.maybe(self.mix.workspaces, |it| it.workspace(index)));
            all.extend((self.mix.classes > 0).then(|| self.class(index)));
        }
        all
    }

    fn maybe(&mut self, percent: usize, make: impl FnOnce(&mut Self) -> Value) -> Option<Value> {
        self.dice.chance(percent).then(|| make(self))
    }

    /// Sometimes sets the field at a dotted path.
    fn set(
        &mut self,
        object: &mut Value,
        field: &str,
        percent: usize,
        make: impl FnOnce(&mut Self) -> Value,
    ) {
        if let Some(value) = self.maybe(percent, make) {
            *field.split('.').fold(object, |value, key| &mut value[key]) = value;
        }
    }

    fn one<T: Clone + Into<Value>>(&mut self, items: &[T]) -> Value {
        self.dice.pick(items).into()
    }

    fn number(&mut self, least: usize, most: usize) -> Value {
        self.dice.between(least, most).into()
    }

    fn list(&mut self, most: usize, mut make: impl FnMut(&mut Self, usize) -> Value) -> Value {
        (0..self.dice.between(1, most)).map(|index| make(self, index)).collect()
    }

    fn lately(&mut self) -> Value {
        time(-self.dice.pick(&[0, 10, 30, 60, 200])).to_string().into()
    }

    fn amounts(&mut self, cpu: &[&str], memory: &[&str]) -> Value {
        let mut amounts = json!({"cpu": self.one(cpu)});
        self.set(&mut amounts, "memory", 70, |it| it.one(memory));
        if self.dice.chance(self.mix.filters / 2) {
            amounts[GPU] = self.number(1, 2);
        }
        amounts
    }

    fn requests(&mut self) -> Value {
        self.amounts(&["250m", "1", "1", "1500m", "2", "3"], &["512Mi", "1Gi", "3Gi"])
    }

    pub(crate) fn target(&mut self, index: usize) -> Value {
        let Mix { trouble, filters, manifests, .. } = self.mix;
        let mut target = json!({
            "kind": "SyncTarget", "in": self.providers[index],
            "metadata": {"name": format!("t{index}"), "labels": {"env": self.one(&["prod", "prod", "dev"])}},
            "status": {"availableResources": {"cpu": self.one(&[5, 7, 11, 11, 17]), "memory": self.one(&["13Gi", "29Gi"])}},
        });
        let it = &mut target;
        if self.dice.chance(90) {
            it["metadata"]["labels"][ZONE] = self.one(&["a", "b", "c"]);
        }
        if self.dice.chance(filters * 3) {
            it["status"]["availableResources"][GPU] = self.number(0, 7);
        }
        self.set(it, "metadata.labels.rack", 85, |it| it.one(&["r0", "r1", "r2"]));
        self.set(it, "status.availableResources.pods", 25, |it| it.number(2, 12));
        self.set(it, "status.allocatedResources", 40, |it| {
            it.amounts(&["700m", "2", "6"], &["1Gi", "5Gi"])
        });
        self.set(it, "status.managedResources.cpu", 15, |it| it.number(1, 3));
        self.set(it, "status.latencies.hub", 75, |it| it.one(&[5, 40, 90, 400]));
        self.set(it, "status.phase", trouble, |it| it.one(&["NotReady", "NotReady", "Pending"]));
        self.set(
            it,
            "status.conditions",
            trouble * 4,
            |it| json!([{"type": "Ready", "status": "False", "lastTransitionTime": it.lately()}]),
        );
        self.set(it, "spec.draining", trouble / 2, |_| true.into());
        self.set(it, "spec.unschedulable", trouble, |_| true.into());
        self.set(it, "spec.taints", trouble * 2, |it| it.list(2, Self::taint));
        self.set(it, "spec.cells", filters, |it| {
            it.list(2, |it, _| json!({"capacity": it.amounts(&["3", "5"], &["7Gi"])}))
        });
        if it["spec"]["cells"].is_array() && self.dice.chance(40) {
            it["status"]["availableResources"] = Value::Null;
        }
        self.set(it, "spec.allowClusterScoped", manifests, |it| {
            it.list(2, |it, _| it.one(&["root", "root:a", "root/shop", "root:a:x/default"]))
        });
        self.set(it, "status.nodeGroups", manifests / 2 + filters, |it| {
            it.list(2, Self::node_group)
        });
        self.set(it, "status.apis", manifests / 2, |it| {
            let kinds = ["Deployment", "DaemonSet", "Job", "ClusterRole", "Widget"];
            let groups = ["apps", "apps", "batch", "rbac.authorization.k8s.io", "example.com"];
            let served = groups.into_iter().zip(kinds).map(|(group, kind)| {
                let versions = if kind == "Widget" {
                    it.dice.pick(&[&["v1"][..], &["v1beta1"], &["v1beta1", "v1"], &["v2"]])
                } else {
                    &["v1"]
                };
                json!({"group": group, "kind": kind, "versions": versions})
            });
            served.collect()
        });
        target
    }

    fn taint(&mut self, index: usize) -> Value {
        let effect = self.one(&["NoSchedule", "NoExecute", "NoExecute", "PreferNoSchedule"]);
        let mut taint = json!({"key": format!("k{index}"), "effect": effect});
        self.set(&mut taint, "timeAdded", 75, Self::lately);
        taint
    }

    fn toleration(&mut self, _: usize) -> Value {
        let mut toleration = json!({"operator": "Exists"});
        self.set(&mut toleration, "key", 70, |it| it.one(&["k0", "k0", "k1"]));
        self.set(&mut toleration, "effect", 70, |it| {
            it.one(&["NoSchedule", "NoExecute", "NoExecute"])
        });
        if toleration["effect"] == "NoExecute" {
            self.set(&mut toleration, "tolerationSeconds", 70, |it| it.one(&[0, 30, 100]));
        }
        toleration
    }

    fn node_group(&mut self, _: usize) -> Value {
        let free = json!({"cpu": self.one(&[1, 2, 4, 8]), "memory": "8Gi", GPU: self.number(0, 2)});
        let mut group = json!({"count": self.number(0, 3), "free": free, "labels": {"arch": self.one(&["x", "y"])}});
        self.set(&mut group, "free.pods", 20, |it| it.number(1, 3));
        self.set(&mut group, "taints", 15, |_| json!([{"key": "n", "effect": "NoSchedule"}]));
        group
    }

    fn selector(&mut self) -> Value {
        let term = |key: &str, operator: &str, values: &[&str]| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        match self.dice.below(6) {
            0 | 1 => json!({"matchLabels": {"env": self.one(&["prod", "prod", "dev"])}}),
            2 => term(ZONE, "In", &["a", "b"]),
            3 => term("rack", "NotIn", &["r0"]),
            4 => term("rack", "Exists", &[]),
            _ => json!({}),
        }
    }

    fn rule(&mut self, index: usize) -> Value {
        let is_steady = self.dice.chance(70);
        let expression = self.one(if is_steady { &STEADY_RULES } else { &ENTRY_RULES });
        let mut rule = json!({"name": format!("r{index}"), "celExpression": expression});
        match self.dice.below(8) {
            0 | 1 => (rule["effect"], rule["weight"]) = ("Prefer".into(), self.number(1, 100)),
            2 => rule["effect"] = "Forbid".into(),
            3 => rule["enforce"] = "OnEntry".into(),
            4 if is_steady => rule["onViolation"] = "Evict".into(),
            _ => {}
        }
        rule
    }

    pub(crate) fn decision(&mut self, index: usize) -> Value {
        let (workspace, namespace) = self.tenants[index];
        let mut targets: Vec<usize> = (0..self.mix.targets).collect();
        self.dice.shuffle(&mut targets);
        targets.truncate(self.dice.pick(&[1, 1, 2, 2, 3, 4]));
        let shares = targets.into_iter().map(|target| {
            let name = format!("{}{target}", if self.dice.chance(3) { "gone" } else { "t" });
            let mut share = json!({"workspace": self.providers[target], "clusterName": name, "replicas": self.one(&[0, 1, 1, 1, 2, 2, 2, 3, 3, 4])});
            self.set(&mut share, "resources", 35, |it| json!({"cpu": it.number(1, 6), "memory": it.one(&["1Gi", "6Gi"]), "pods": it.number(1, 4)}));
            self.set(&mut share, "roomLimit", 8, |it| it.number(0, 3));
            share
        });
        json!({
            "kind": "PlacementDecision", "in": workspace,
            "metadata": {"name": format!("p{index}"), "namespace": namespace},
            "spec": {"clusters": shares.collect::<Value>()},
        })
    }

    pub(crate) fn policy(&mut self, index: usize) -> Value {
        let mut spec = json!({"rules": self.list(2, Self::rule)});
        self.set(&mut spec, "appliesTo", 40, |_| "Targets".into());
        self.set(&mut spec, "mode", 15, |_| "Audit".into());
        self.set(&mut spec, "placementSelector.matchLabels.app", 30, |it| it.one(&["db", "web"]));
        let workspace = self.one(&["root", "root", "root:a", "root:p"]);
        json!({"kind": "PlacementPolicy", "in": workspace, "metadata": {"name": format!("law{index}")}, "spec": spec})
    }

    pub(crate) fn quota(&mut self, index: usize) -> Value {
        let mut spec =
            json!({"hard": {self.dice.pick(&["cpu", "requests.cpu", "pods"]): self.number(2, 16)}});
        self.set(&mut spec, "hard.memory", 20, |it| it.one(&["4Gi", "12Gi"]));
        self.set(&mut spec, "namespace", 20, |it| it.one(&["default", "shop"]));
        self.set(&mut spec, "workspace", self.mix.workspaces / 2, |it| it.one(&TENANTS[1..]));
        let workspace = self.one(&["root", "root", "root:a"]);
        json!({"kind": "PlacementQuota", "in": workspace, "metadata": {"name": format!("q{index}")}, "spec": spec})
    }

    pub(crate) fn workspace(&mut self, index: usize) -> Value {
        let mut metadata = json!({"name": (["p", "q", "a"][index]), "annotations": {"core.kcp.io/shard": self.one(&["", "s1"])}});
        self.set(&mut metadata, "labels.tier", 60, |_| "gold".into());
        if self.dice.chance(60) {
            metadata["annotations"]["berth.dev/allow"] =
                self.one(&["root", "root:a", "root, root:a:x", ""]);
        }
        json!({"kind": "Workspace", "metadata": metadata})
    }

    pub(crate) fn class(&mut self, index: usize) -> Value {
        let mut spec = json!({"value": ([-5, 10, 100][index])});
        self.set(&mut spec, "preemptionPolicy", 10, |_| "Never".into());
        self.set(&mut spec, "preemptible", 10, |_| false.into());
        json!({"kind": "PlacementPriorityClass", "metadata": {"name": format!("c{index}")}, "spec": spec})
    }
}
