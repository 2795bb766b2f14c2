//! Mistakes that would silently switch a rule or a grant off.

use berth_decision::Planner;

use crate::world::objects;

const WORLD: &str = "SyncTarget a, labels: {region: eu} | status: {latencies: {paris: 3}}
    WorkloadPlacement web, annotations: {berth.dev/workspace: 'root:bank'}";

fn said(line: &str) -> Vec<String> {
    let (errors, warnings) = match Planner::default().load(&objects(&format!("{WORLD}\n{line}"))) {
        Ok(warnings) => (Vec::new(), warnings),
        Err(bad) => (bad.errors, bad.warnings),
    };
    let errors = errors.iter().map(|it| format!("error: {}", it.error));
    errors.chain(warnings.iter().map(|it| format!("warning: {}", it.error))).collect()
}

#[test]
fn each_mistake_is_named_once_with_what_was_meant() {
    let in_bnak = "annotations: {berth.dev/workspace: 'root:bnak'}";
    for (line, severity, words) in [
        (
            "WorkloadPlacement x, annotations: {berth.dev/workspace: bank}",
            "error",
            r#""root:bank"?"#,
        ),
        (
            "WorkloadPlacement x, annotations: {berth.dev/workspce: root}",
            "error",
            r#""berth.dev/workspace"?"#,
        ),
        ("HTTPRoute x, labels: {berth.dev/workspace: root}", "error", "not a label"),
        ("Workspace x, annotations: {berth.dev/alow: root}", "error", r#""berth.dev/allow"?"#),
        ("SyncTarget x, annotations: {berth.dev/allow: root}", "error", "only on a Workspace"),
        (&format!("PlacementPolicy x, {in_bnak}"), "warning", r#""root:bank"?"#),
        (
            &format!("PlacementPolicy x, {in_bnak} | spec: {{appliesTo: Targets}}"),
            "warning",
            "no cluster is in",
        ),
        ("PlacementQuota x | spec: {workspace: 'root:bnak'}", "warning", r#""root:bank"?"#),
        ("PlacementQuota x | spec: {namespace: defualt}", "warning", r#""default"?"#),
        ("PlacementQuota x, namespace: shop", "error", "spec.namespace"),
        ("PlacementPolicy x, namespace: shop", "error", "spec.placementSelector"),
        ("PlacementPriorityClass x, namespace: shop | spec: {value: 1}", "error", "no namespace"),
        (
            "WorkloadPlacement x | spec: {antiAffinity: [{placementSelector: {}, topologyKey: regoin}]}",
            "warning",
            r#""region"?"#,
        ),
        ("WorkloadPlacement x | spec: {latency: {from: pariss}}", "warning", r#""paris"?"#),
        (
            "WorkloadPlacement x | spec: {resourceRequirements: {requests: {memory: 512m}}}",
            "error",
            "are Mi",
        ),
        (
            "WorkloadPlacement x | spec: {rules: [{name: r, celExpression: \"target.free('cpus') > 1\"}]}",
            "error",
            r#""cpu"?"#,
        ),
        (
            "WorkloadPlacement x | spec: {tiers: [{selector: {matchLabels: {region: eur}}}]}",
            "warning",
            r#""eu"?"#,
        ),
        (
            "WorkloadPlacement x | spec: {preferences: [{weight: 1, selector: {matchLabels: {regoin: eu}}}]}",
            "warning",
            r#""region"?"#,
        ),
        (
            "WorkloadPlacement x | spec: {replicas: 1, division: {mode: Weighted, weights: [{weight: 1, selector: {matchExpressions: [{key: region, operator: In, values: [us]}]}}]}}",
            "warning",
            "weights[0].selector: matches nothing",
        ),
        (
            "PlacementPolicy x | spec: {placementSelector: {matchLabels: {data: eu}}}",
            "warning",
            "no WorkloadPlacement has",
        ),
        ("WorkloadPlacement x, uid: u | spec: {replicas: -1}", "warning", "spec.replicas"),
    ] {
        let mut said = said(line);
        said.retain(|it| !it.contains("no placement selects"));
        assert!(
            said.len() == 1 && said[0].starts_with(severity) && said[0].contains(words),
            "{line}: {said:?}"
        );
    }
}

#[test]
fn what_is_meant_draws_nothing() {
    let lines =
        "PlacementPolicy x\n PlacementQuota x | spec: {workspace: 'root:bank', namespace: default}
        WorkloadPlacement x, annotations: {berth.dev/note: hello} | spec: {latency: {from: paris}}
        WorkloadPlacement w | spec: {tiers: [{selector: {matchExpressions: [{key: region, operator: In, values: [us, eu]}]}}]}
        WorkloadPlacement z | spec: {resourceRequirements: {requests: {memory: 1.1Gi}}}";
    assert_eq!(said(lines), [""; 0]);
}

#[test]
fn an_annotation_of_berths_counts_on_its_own_kind_and_never_has_a_stored_object_refused() {
    let is_accepted = |line: &str| Planner::default().load(&objects(line)).is_ok();
    for (kind, name) in [
        ("WorkloadPlacement", "rebalance"),
        ("SyncTarget", "force-drain"),
        ("SyncTarget", "cluster-id"),
        ("PlacementPolicy", "acknowledged"),
        ("Secret", "secret-token"),
    ] {
        let annotations = format!("annotations: {{berth.dev/{name}: x}}");
        assert!(is_accepted(&format!("{kind} it, {annotations}")), "{name}");
        assert!(!is_accepted(&format!("PlacementQuota it, {annotations}")), "{name}");
        assert!(is_accepted(&format!("PlacementQuota it, uid: u, {annotations}")), "{name}");
    }
}
