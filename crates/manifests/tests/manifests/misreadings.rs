//! Hooks, ciphertext and misspelt kinds, as they reach a catalog from a hub.

use berth_manifests::misreadings;
use serde_json::{Value, json};

use crate::fixtures::*;

const CIPHERTEXT: &str = "ENC[AES256_GCM,data:abc,iv:def,tag:ghi,type:str]";

fn hook(object: Value, key: &str, events: &str) -> Value {
    object.with("metadata.annotations", json!({key: events}))
}

#[test]
fn a_hook_is_selected_only_if_an_install_or_an_upgrade_runs_it() {
    let alone = application(&[web()], all());
    for (key, events, is_kept) in [
        ("helm.sh/hook", "pre-delete", false),
        ("helm.sh/hook", "test, post-rollback", false),
        ("argocd.argoproj.io/hook", "PostDelete", false),
        ("helm.sh/hook", "pre-rollback, Pre-Upgrade", true),
        ("helm.sh/hook", "post-install", true),
        ("argocd.argoproj.io/hook", "PreSync", true),
    ] {
        let found = application(&[web(), hook(workload("Job", "it"), key, events)], all());
        assert_eq!(found != alone, is_kept, "{events}");
    }
}

#[test]
fn a_hook_for_deletion_is_neither_a_dependency_nor_placed_by_name() {
    let pull = json!([{"name": "key"}]);
    let objects = [
        web().with("spec.template.spec.imagePullSecrets", pull),
        hook(object("v1", "Secret", "key"), "helm.sh/hook", "pre-delete"),
    ];
    assert_eq!(names(&application(&objects, all()).absent), ["Secret key"]);
    assert_refused(&objects, only("Secret", "key"), "spec.workloads[0]", "never delivers");
}

#[test]
fn a_near_miss_of_a_built_in_kind_gets_the_right_spelling() {
    for (api_version, kind, meant) in [
        ("apps/v1", "deployment", &["Deployment"][..]),
        ("apps/v1", "Deployments", &["Deployment"]),
        ("apps/v1", "sts", &["StatefulSet"]),
        ("batch/v1", "Cronjob", &["CronJob"]),
        ("v1", "Deployment", &["apps/v1"]),
        ("app/v1", "Deploymnt", &["apps/v1", "Deployment"]),
        ("apps", "Deployment", &["apps/v1"]),
        ("apps/v2", "Deployment", &["apps/v1"]),
        ("apps.k8s.io/v1", "Deployment", &["apps/v1"]),
        ("core/v1", "Service", &["v1"]),
        ("networking.k8s.io/v1", "Service", &["v1"]),
        ("rbac.authorisation.k8s.io/v1", "Role", &["rbac.authorization.k8s.io/v1"]),
        ("autoscaling/v2beta2", "HorizontalPodAutoscaler", &[]),
        ("extensions/v1beta1", "Ingress", &[]),
        ("resource.k8s.io/v2alpha1", "ResourceClaim", &[]),
        ("scheduling.k8s.io/v1alpha1", "Workload", &[]),
        ("serving.knative.dev/v1", "Service", &[]),
        ("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", &[]),
        ("apps.kruise.io/v1beta1", "StatefulSet", &[]),
    ] {
        let errors = misreadings(&manifest(&object(api_version, kind, "it")));
        let suggested: Vec<_> = errors.into_iter().filter_map(|it| it.suggestion).collect();
        assert_eq!(suggested, meant, "{api_version} {kind}");
    }
    let misspelt = [web().with("kind", "deployment")];
    assert_refused(&misspelt, all(), "spec.workloadSelector", "Deployment");
}

#[test]
fn ciphertext_is_a_fault_wherever_it_stands() {
    let secret = || object("v1", "Secret", "it");
    for (object, path) in [
        (secret().with("stringData.key", CIPHERTEXT), "stringData.key"),
        (secret().with("data.key", "RU5DW0FFUzI1Nl9HQ00sZGF0YTph"), "data.key"),
        (widget("it").with("spec.keys", json!(["a", CIPHERTEXT])), "spec.keys[1]"),
        (secret().with("sops.version", "3.9.0"), "sops"),
    ] {
        assert_one(&misreadings(&manifest(&object)), path, "encrypted");
    }
    let for_operator = object("isindir.github.com/v1alpha3", "SopsSecret", "it");
    assert_eq!(misreadings(&manifest(&for_operator.with("spec.key", CIPHERTEXT))), []);

    let from = json!([{"configMapRef": {"name": "it"}}]);
    let objects = [
        web().with("spec.template.spec.containers.0.envFrom", from),
        object("v1", "ConfigMap", "it").with("data.key", CIPHERTEXT),
    ];
    assert_refused(&objects, only("Deployment", "web"), "spec", "encrypted");
}

#[test]
fn a_misspelt_or_misplaced_field_of_a_workload_is_a_fault() {
    let (pod, container) = ("spec.template.spec", "spec.template.spec.containers.0");
    let cron_pod = "move it to spec.jobTemplate.spec.template.spec";
    for (kind, place, field, words) in [
        ("Deployment", "spec", "replica", "did you mean \"replicas\""),
        ("StatefulSet", "spec", "volumeClaimTemplate", "did you mean \"volumeClaimTemplates\""),
        ("Job", "spec", "paralelism", "did you mean \"parallelism\""),
        ("DaemonSet", pod, "nodeselector", "did you mean \"nodeSelector\""),
        ("Pod", "metadata", "lables", "did you mean \"labels\""),
        ("Deployment", container, "resource", "did you mean \"resources\""),
        ("Deployment", "", "replicas", "move it to spec"),
        ("Deployment", "spec.template", "replicas", "move it to spec"),
        ("StatefulSet", pod, "volumeClaimTemplates", "move it to spec"),
        ("Deployment", "spec", "resources", "move it to spec.template.spec"),
        ("Deployment", pod, "volumeMounts", "move it to spec.template.spec.containers[]"),
        (
            "Deployment",
            container,
            "limits",
            "move it to spec.template.spec.containers[0].resources",
        ),
        ("Deployment", container, "volumes", "move it to spec.template.spec"),
        ("Deployment", "spec.template.metadata", "tolerations", "move it to spec.template.spec"),
        ("Deployment", "metadata", "spec", "move it to the top of the object"),
        ("CronJob", "spec", "nodeSelector", cron_pod),
    ] {
        let path = format!("{place}.{field}");
        let path = path.trim_start_matches('.');
        let object = workload(kind, "it").with(path, 6);
        assert_one(&misreadings(&manifest(&object)), &path.replace(".0", "[0]"), words);
        let errors = resolve(&catalog(&[object]), only(kind, "it")).unwrap_err();
        assert!(errors[0].message.contains(words), "{errors:?}");
    }
}

#[test]
fn a_field_that_a_newer_kubernetes_may_have_is_no_fault() {
    for object in [
        web().with("spec.warmPoolSize", 2),
        web().with("spec.template.spec.checkpoint", json!({"replica": 1, "image": "a"})),
        web().with("spec.template.spec.resources.limits.cpu", "2"),
        web().with("spec.template.spec.containers.0.restartPolicyRules", json!([])),
        web().with("spec.template.spec.nodeSelector.replicas", "many"),
        web().with("metadata.labels.names", "a").with("status.replica", 1),
        web().with("spec.replica", Value::Null),
        widget("it").with("spec.replica", 1),
        web().with("apiVersion", "apps.kruise.io/v1").with("spec.replica", 1),
    ] {
        assert_eq!(misreadings(&manifest(&object)), [], "{object}");
    }
}
