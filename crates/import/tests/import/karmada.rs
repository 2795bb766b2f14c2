use berth_import::{Loss, import};
use serde_json::{Value, json};

use crate::{noted, object, planned, planned_lossily, read};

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
    for (metadata, loss) in [("name: web", Loss::Invalid), ("name: web, uid: u", Loss::Unfaithful)]
    {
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
    let plan = planned_lossily(include_str!("karmada.yaml"));
    assert_eq!(plan, ["shop/db-db fra=4", "shop/db-load fra=2"]);
}

/// The fleet, some objects, and a policy that selects them all.
fn selecting(objects: &[String], rest: &str) -> String {
    let selector = |text: &String| {
        let object: Value = import(&read(text)).objects.remove(0);
        json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": object["metadata"]["name"]})
    };
    let selectors: Value = objects.iter().map(selector).collect();
    let spec = format!("resourceSelectors: {selectors}, {rest}");
    fleet() + &objects.concat() + &policy("PropagationPolicy", "p", &spec)
}

fn spec_of(text: &str, name: &str) -> Value {
    let is_it = |it: &Value| it["kind"] == "WorkloadPlacement" && it["metadata"]["name"] == name;
    import(&read(text)).objects.into_iter().find(is_it).unwrap()["spec"].take()
}

fn labelled(name: &str, replicas: u32) -> String {
    deployment(&format!("name: {name}"), replicas)
        .replace("template: {", &format!("template: {{metadata: {{labels: {{app: {name}}}}}, "))
}

fn autoscaler() -> String {
    let spec = "spec: {scaleTargetRef: {kind: Deployment, name: web}, maxReplicas: 25}";
    object("autoscaling/v2", "HorizontalPodAutoscaler", "name: web", spec)
}

const DIVIDED: &str = "placement: {replicaScheduling: {replicaSchedulingType: Divided}}";

#[test]
fn a_service_and_an_autoscaler_stay_with_their_deployment() {
    let service = object("v1", "Service", "name: front", "spec: {selector: {app: web}}");
    let ingress = object("networking.k8s.io/v1", "Ingress", "name: in", "spec: {}");
    let tiers = "placement: {clusterAffinities: [{clusterNames: [b]}, {clusterNames: [a]}]}";
    let one = [labelled("web", 2), autoscaler(), service, ingress];
    assert_eq!(planned(&selecting(&one, tiers)), ["default/p a=25"]);

    let two = selecting(&[&one[..], &[labelled("api", 30)]].concat(), tiers);
    assert_eq!(
        planned(&two.replace("maxReplicas: 25", "maxReplicas: 5")),
        ["default/p a=1 b=1", "default/p-api a=30", "default/p-web b=5"]
    );
    let selected = spec_of(&two, "p-web")["workloads"].take();
    let kinds: Vec<_> = selected.as_array().unwrap().iter().map(|it| &it["kind"]).collect();
    assert_eq!(kinds, ["Deployment", "HorizontalPodAutoscaler", "Service"]);
}

#[test]
fn what_berth_cannot_divide_runs_on_one_cluster_and_only_with_consent() {
    let pod = "template: {spec: {containers: [{name: c}]}}";
    let claims = format!("spec: {{replicas: 5, {pod}, volumeClaimTemplates: [{{}}]}}");
    let indexed = format!("spec: {{parallelism: 5, completionMode: Indexed, {pod}}}");
    let cron = format!("spec: {{jobTemplate: {{spec: {{{pod}}}}}}}");
    for objects in [
        vec![object("apps/v1", "StatefulSet", "name: db", &claims)],
        vec![object("batch/v1", "Job", "name: sweep", &indexed)],
        vec![object("batch/v1", "CronJob", "name: bill", &cron)],
        vec![labelled("web", 2), autoscaler()],
    ] {
        let text = selecting(&objects, DIVIDED);
        assert_eq!(noted(&text, Loss::Unfaithful), ["spec.resourceSelectors"]);
        assert_eq!(planned_lossily(&text)[0].matches('=').count(), 1);
        assert_eq!(spec_of(&text, "p")["movement"], Value::Null);
    }
}

#[test]
fn a_job_of_a_divided_policy_runs_once() {
    let job = "spec: {template: {spec: {containers: [{name: c}]}}}";
    for (api, kind, spec) in [
        ("batch/v1", "Job", job),
        ("kubeflow.org/v1", "PyTorchJob", "spec: {}"),
        ("example.com/v1", "Training", job),
    ] {
        let plan = planned(&selecting(&[object(api, kind, "name: it", spec)], DIVIDED));
        assert_eq!(plan, ["default/p a=1"], "{kind}");
    }
}

#[test]
fn failover_is_on_only_where_the_policy_asks_for_it() {
    let tolerating = |keys: &[&str], seconds| {
        let one = |key| format!("{{key: cluster.karmada.io/{key}, tolerationSeconds: {seconds}}}");
        let all: Vec<_> = keys.iter().map(one).collect();
        format!("placement: {{clusterTolerations: [{}]}}", all.join(", "))
    };
    for (rest, enabled) in [
        (String::new(), false),
        (tolerating(&["not-ready", "unreachable"], 300), false),
        (tolerating(&["not-ready"], 30), true),
        ("failover: {cluster: {}}".to_owned(), true),
    ] {
        let spec = spec_of(&selecting(&[labelled("web", 1)], &rest), "p");
        assert_eq!(spec["failover"]["enabled"], enabled, "{rest}");
    }
}

#[test]
fn no_restriction_is_dropped_as_if_it_were_harmless() {
    for (rest, field) in [
        ("placement: {clusterAfinity: {clusterNames: [a]}}", "spec.placement.clusterAfinity"),
        ("suspension: {dispatchingOnClusters: {}}", "spec.suspension.dispatchingOnClusters"),
        ("dependentOverrides: [images]", "spec.dependentOverrides"),
        ("failover: {cluster: {purgeMode: Directly}}", "spec.failover.cluster.purgeMode"),
        (
            "placement: {spreadConstraints: [{spreadByField: region, maxGroups: 1}]}",
            "spec.placement.spreadConstraints[0].maxGroups",
        ),
    ] {
        assert_eq!(noted(&selecting(&[labelled("web", 1)], rest), Loss::Unfaithful), [field]);
    }
    let pulling =
        labelled("web", 1).replace("containers", "imagePullSecrets: [{name: key}], containers");
    let text = selecting(&[pulling], "") + &object("v1", "Secret", "name: key", "data: {}");
    assert_eq!(noted(&text, Loss::Unfaithful), ["spec.propagateDeps"]);
}
