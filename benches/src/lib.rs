//! The fleets and the placements that the benchmarks plan.
//!
//! The fleet has 10 regions of 3 zones, 3 providers, 256 to 1,024 cores a target, 0 to 79% in use,
//! and a taint on every eleventh.

use berth_decision::api::{Input, Timestamp};
use berth_decision::{Budget, Planner, Write};
use berth_files::{Options, Source};
use serde_json::{Value, json};

/// The binary's allocator, so that the figures are comparable.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The label of a target's region.
pub const REGION: &str = "topology.kubernetes.io/region";
/// The time of every plan.
pub const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// What each placement asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// The best 3 targets in production, with 10 replicas on each.
    Pick,
    /// 6 targets over at least 3 regions, with 60 replicas divided by capacity.
    Spread,
    /// `Pick`, with a CEL rule on two labels.
    Cel,
    /// The three in turn, with differing requests, 30 rules, and a preference on every second one.
    Mixed,
    /// `Mixed`, with the strategies in turn, and a selector and a preference of its own for each.
    Unlike,
}

impl Work {
    /// Every work, with its name.
    pub const ALL: [(&str, Self); 5] = [
        ("pick", Self::Pick),
        ("spread", Self::Spread),
        ("cel", Self::Cel),
        ("mixed", Self::Mixed),
        ("unlike", Self::Unlike),
    ];
}

/// One of berth's objects.
pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    let group = if kind == "SyncTarget" { "workload" } else { "placement" };
    let mut object = json!({"apiVersion": format!("{group}.kcp.io/v1alpha1"), "kind": kind});
    (object["metadata"], object["spec"]) = (json!({"name": name}), spec);
    object
}

/// The target with this number.
pub fn target(i: usize) -> Value {
    let (region, cores) = (format!("r{}", i / 4 % 10), 256 + 64 * (i % 13));
    let taint = json!({"key": "dedicated", "value": "batch", "effect": "NoSchedule"});
    let taints = Vec::from_iter(i.is_multiple_of(11).then_some(taint));
    let mut target = object("SyncTarget", &format!("c{i:05}"), json!({"taints": taints}));
    target["metadata"]["labels"] = json!({
        "env": (["prod", "prod", "staging", "dev"][i % 4]),
        "provider": format!("p{}", i % 3),
        "topology.kubernetes.io/zone": format!("{region}-z{}", i / 40 % 3),
        REGION: region,
    });
    target["status"] = json!({
        "phase": "Ready",
        "availableResources": {"cpu": cores.to_string(), "memory": format!("{}Gi", cores * 4), "pods": "100000"},
        "allocatedResources": {
            "cpu": format!("{}m", cores * 10 * (i * 37 % 80)),
            "memory": format!("{}Mi", cores * 4096 * (i * 53 % 80) / 100),
        },
    });
    target
}

/// The placement with this number.
pub fn placement(work: Work, j: usize) -> Value {
    let varies = matches!(work, Work::Mixed | Work::Unlike);
    let (cpu, memory) = if varies { (50 + j * 7 % 450, 64 + j * 13 % 960) } else { (500, 1024) };
    let mut spec = json!({
        "replicas": 10,
        "resourceRequirements": {"requests": {"cpu": format!("{cpu}m"), "memory": format!("{memory}Mi")}},
        "clusterSelector": {"matchLabels": {"env": "prod"}},
        "constraints": {"minClusters": 3, "maxClusters": 3},
    });
    match if varies { [Work::Pick, Work::Spread, Work::Cel][j % 3] } else { work } {
        Work::Spread => {
            (spec["replicas"], spec["division"]) = (json!(60), json!({"mode": "Capacity"}));
            spec["clusterSelector"] = json!({"matchExpressions": [{"key": "env", "operator": "In", "values": ["prod", "staging"]}]});
            spec["constraints"] = json!({"minClusters": 6, "maxClusters": 6, "spread": [{"topologyKey": REGION, "minDomains": 3}]});
        }
        Work::Cel => {
            let rule = if varies { rule(j / 3 % 10, j / 30 % 3) } else { rule(0, 2) };
            spec["rules"] = json!([{"name": "where", "effect": "Require", "celExpression": rule}]);
        }
        _ => {}
    }
    if varies && j % 2 == 1 {
        let selector = json!({"matchLabels": {REGION: format!("r{}", j / 2 % 10)}});
        spec["preferences"] = json!([{"weight": 1 + j % 100, "selector": selector}]);
    }
    if work == Work::Unlike {
        make_unlike(&mut spec, j);
    }
    object("WorkloadPlacement", &format!("p{j:06}"), spec)
}

fn make_unlike(spec: &mut Value, j: usize) {
    let zones = |operator: &str, salt: usize| {
        let zone = |k: usize| {
            format!("r{}-z{}", (j / 30_usize.pow(k as u32) + salt) % 10, (j / 10 + k) % 3)
        };
        let values = [zone(0), zone(1), zone(2), format!("none-{j}")];
        json!({"key": "topology.kubernetes.io/zone", "operator": operator, "values": values})
    };
    let terms = &mut spec["clusterSelector"]["matchExpressions"];
    *terms = terms.as_array().into_iter().flatten().cloned().chain([zones("NotIn", 0)]).collect();
    spec["preferences"] =
        json!([{"weight": 1 + j % 100, "selector": {"matchExpressions": [zones("In", 5)]}}]);
    spec["strategy"] = json!(["BestFit", "Spread", "Binpack", "LeastLoaded"][j % 4]);
    spec["scoreWeights"] = json!({"Resource": 1 + j % 199, "Load": 1 + j % 97});
}

/// A rule that takes five regions from `first` on, without one provider.
pub fn rule(first: usize, provider: usize) -> String {
    let regions: Vec<String> = (first..first + 5).map(|k| format!("'r{}'", k % 10)).collect();
    let labels = "target.metadata.labels";
    format!(
        "{labels}['provider'] != 'p{provider}' && {labels}['{REGION}'] in [{}]",
        regions.join(", ")
    )
}

/// A fleet and its placements.
pub fn world(work: Work, targets: usize, placements: usize) -> Vec<Value> {
    (0..targets).map(target).chain((0..placements).map(|j| placement(work, j))).collect()
}

/// Objects as one JSON List.
pub fn list(objects: &[Value]) -> Vec<u8> {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string().into_bytes()
}

/// Objects as a stream of YAML documents.
///
/// # Panics
/// If one cannot be written.
pub fn yaml(objects: &[Value]) -> Vec<u8> {
    let documents: Result<Vec<String>, _> = objects.iter().map(berth_files::to_yaml).collect();
    assert!(documents.is_ok());
    documents.unwrap_or_default().join("---\n").into_bytes()
}

/// Steps until every change is stored, and returns how many there were.
pub fn settle(planner: &mut Planner) -> usize {
    let changes = planner.step(NOW, Budget::UNLIMITED).changes;
    changes.iter().for_each(|change| planner.settle(change.ticket, Write::Stored));
    changes.len()
}

/// Objects as the reader gives them.
///
/// # Panics
/// If one is malformed.
pub fn inputs(objects: &[Value]) -> Vec<Input> {
    let loaded =
        berth_files::read(vec![Source::new("fleet.json", list(objects))], &Options::default());
    assert_eq!(loaded.diagnostics(), []);
    loaded.inputs().to_vec()
}
