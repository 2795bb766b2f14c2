use berth_import::Loss;

use crate::{noted, object, planned};

const WEB: &str = "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]";
const DEPLOYMENTS: &str = "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]";

fn cluster(name: &str, spec: &str, summary: &str) -> String {
    let rest = format!("spec: {{{spec}}}, status: {{resourceSummary: {{{summary}}}}}");
    object("cluster.karmada.io/v1alpha1", "Cluster", &format!("name: {name}"), &rest)
}

fn fleet() -> String {
    cluster("a", "region: EU West, zones: [z1, z2]", "allocatable: {cpu: 40}")
        + &cluster("b", "region: EU West, zone: z3, provider: own", "allocatable: {cpu: 20}")
        + &cluster(
            "c",
            "region: 华东",
            "allocatable: {cpu: 30}, allocated: {cpu: 6}, allocating: {cpu: 4}",
        )
}

fn deployment(metadata: &str, replicas: u32) -> String {
    let pod = "{spec: {containers: [{name: app, resources: {requests: {cpu: 1}}}]}}";
    object(
        "apps/v1",
        "Deployment",
        metadata,
        &format!("spec: {{replicas: {replicas}, template: {pod}}}"),
    )
}

fn policy(kind: &str, name: &str, spec: &str) -> String {
    object(
        "policy.karmada.io/v1alpha1",
        kind,
        &format!("name: {name}"),
        &format!("spec: {{{spec}}}"),
    )
}

fn only_on(kind: &str, name: &str, spec: &str, cluster: &str) -> String {
    policy(
        kind,
        name,
        &format!("{spec}, placement: {{clusterAffinity: {{clusterNames: [{cluster}]}}}}"),
    )
}

#[track_caller]
fn check(placement: &str, shares: &str) {
    let policy = policy("PropagationPolicy", "p", &format!("{WEB}, placement: {{{placement}}}"));
    let plan = planned(&(fleet() + &deployment("name: web", 12) + &policy));
    assert_eq!(plan, [format!("default/p {shares}").trim_end()], "{placement}");
}

#[test]
fn clusters_are_chosen_by_name_field_and_group() {
    let field =
        |term| format!("clusterAffinity: {{fieldSelector: {{matchExpressions: [{{{term}}}]}}}}");
    check("", "a=12 b=12 c=12");
    check("clusterAffinity: {clusterNames: [a, b], exclude: [a]}", "b=12");
    check(&field("key: region, operator: In, values: [EU West]"), "a=12 b=12");
    check(&field("key: region, operator: In, values: [华东]"), "c=12");
    check(&field("key: region, operator: In, values: [华北]"), "");
    check(&field("key: provider, operator: NotIn, values: [own]"), "a=12 c=12");
    check(&field("key: zone, operator: In, values: [z2]"), "a=12");
    check(&field("key: zone, operator: NotIn, values: [z2]"), "b=12 c=12");
    check(
        "clusterAffinities: [{affinityName: gone, clusterNames: [x]}, \
         {affinityName: next, clusterNames: [b]}, {affinityName: last}]",
        "b=12",
    );
    check(
        "spreadConstraints: [{maxGroups: 2}, {spreadByField: region, minGroups: 2}]",
        "a=12 c=12",
    );
}

#[test]
fn replicas_are_divided_as_the_strategy_says() {
    check("replicaScheduling: {}", "a=4 b=4 c=4");
    check("replicaScheduling: {}, spreadConstraints: [{maxGroups: 1}]", "a=4 b=4 c=4");
    check("replicaScheduling: {replicaDivisionPreference: Aggregated}", "a=12");
    check(
        "replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}",
        "a=6 b=3 c=3",
    );
    for (low, high) in [(1, 4), (1_000_000_000_u64, 4_000_000_000_u64)] {
        let list = format!(
            "[{{weight: {low}, targetCluster: {{}}}}, {{weight: {high}, targetCluster: {{clusterNames: [b]}}}}]"
        );
        check(
            &format!("replicaScheduling: {{weightPreference: {{staticWeightList: {list}}}}}"),
            "a=2 b=8 c=2",
        );
    }
}

#[test]
fn each_workload_is_divided_alone_and_the_rest_goes_everywhere() {
    let spec = "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}, {apiVersion: v1, kind: Service}, \
                {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}, {apiVersion: v1, kind: Namespace}], \
                placement: {replicaScheduling: {}}";
    let objects = [
        fleet(),
        deployment("name: web, namespace: shop", 6),
        deployment("name: api, namespace: shop", 3),
        deployment("name: agent, namespace: karmada-system", 3),
        object("v1", "Service", "name: web, namespace: shop", "spec: {}"),
        object("v1", "Namespace", "name: shop", "spec: {}"),
        object("rbac.authorization.k8s.io/v1", "ClusterRole", "name: 'system:x'", "rules: []"),
        policy("ClusterPropagationPolicy", "all", spec),
    ];
    let expected = [
        "default/all a=1 b=1 c=1",
        "shop/all a=1 b=1 c=1",
        "shop/all-api a=1 b=1 c=1",
        "shop/all-web a=2 b=2 c=2",
    ];
    assert_eq!(planned(&objects.concat()), expected);
}

#[test]
fn a_manifest_goes_to_the_policy_that_karmada_would_give_it_to() {
    let winner = |metadata: &str, policies: &[&String]| {
        let policies: String = policies.iter().map(|it| it.as_str()).collect();
        planned(&(fleet() + &deployment(metadata, 1) + &policies)).join(", ")
    };
    let wide = only_on("ClusterPropagationPolicy", "wide", &format!("{WEB}, priority: 9"), "a");
    let loose = only_on("PropagationPolicy", "loose", DEPLOYMENTS, "a");
    let named = only_on("PropagationPolicy", "named", WEB, "b");
    let twin = only_on("PropagationPolicy", "twin", WEB, "a");
    let urgent =
        only_on("PropagationPolicy", "urgent", &format!("{DEPLOYMENTS}, priority: 1"), "c");
    assert_eq!(winner("name: web", &[&wide, &loose]), "default/loose a=1");
    assert_eq!(winner("name: web", &[&loose, &twin, &named]), "default/named b=1");
    assert_eq!(winner("name: web", &[&named, &urgent]), "default/urgent c=1");
    let held = "name: web, annotations: {clusterpropagationpolicy.karmada.io/name: wide}";
    assert_eq!(winner(held, &[&urgent, &wide]), "default/wide a=1");
}

#[test]
fn a_policy_without_its_manifests_still_decides() {
    let objects = fleet() + &only_on("PropagationPolicy", "p", WEB, "b");
    assert_eq!(planned(&objects), ["default/p b=1"]);
    assert_eq!(noted(&objects, Loss::Dropped), ["spec.resourceSelectors[0]"]);
}

#[test]
fn a_faulty_manifest_is_an_error_unless_a_hub_has_stored_it() {
    for (metadata, loss) in [("name: web", Loss::Invalid), ("name: web, uid: u", Loss::Dropped)] {
        let faulty = deployment(metadata, 9).replace("replicas: 9", "replicas: '9'");
        let objects = faulty + &policy("PropagationPolicy", "p", WEB);
        assert_eq!(noted(&objects, loss), ["spec.resourceSelectors"]);
    }
}

#[test]
fn what_karmada_placed_is_not_counted_twice() {
    let objects = cluster("a", "", "allocatable: {cpu: 10}, allocated: {cpu: 9}")
        + &deployment("name: web", 8)
        + &policy("PropagationPolicy", "p", WEB);
    let binding = object(
        "work.karmada.io/v1alpha2",
        "ResourceBinding",
        "name: web-deployment",
        "spec: {resource: {kind: Deployment, namespace: default, name: web}, \
         replicaRequirements: {resourceRequest: {cpu: 1}}, clusters: [{name: a, replicas: 8}]}",
    );
    assert_eq!(planned(&objects), ["default/p"]);
    assert_eq!(planned(&(objects + &binding)), ["default/p a=8"]);
}

#[test]
fn workloads_of_one_group_keep_apart() {
    let spec = format!(
        "{DEPLOYMENTS}, placement: {{spreadConstraints: [{{maxGroups: 1}}], \
         clusterAffinity: {{clusterNames: [a]}}, workloadAffinity: {{antiAffinity: {{groupByLabelKey: ring}}}}}}"
    );
    let [one, two] =
        ["one", "two"].map(|it| deployment(&format!("name: {it}, labels: {{ring: r}}"), 1));
    let plan = planned(&(fleet() + &one + &two + &policy("PropagationPolicy", "p", &spec)));
    assert_eq!(plan, ["default/p-one a=1", "default/p-two"]);
}

#[test]
fn a_whole_dump_can_be_planned() {
    assert_eq!(planned(include_str!("karmada.yaml")), ["shop/db-db fra=4", "shop/db-load fra=2"]);
}
