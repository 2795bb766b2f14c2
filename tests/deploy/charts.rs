//! What the charts render, and which values they refuse.

use std::path::Path;

use crate::harness::documents::stream;
use crate::harness::{Lab, alone, mentions};
use crate::{REPOSITORY, generated, helm};

const NO_CLUSTER: &str = "/dev/null";

async fn render(lab: &Lab, chart: &str, flags: &str) -> String {
    let line = format!("template {flags} --set image.repository={REPOSITORY} berth");
    helm(lab, Path::new(NO_CLUSTER), &line, chart).ok().await
}

fn kinds(rendered: &str) -> Vec<&str> {
    let mut kinds: Vec<_> = rendered.lines().filter_map(|it| it.strip_prefix("kind: ")).collect();
    kinds.sort_unstable();
    kinds
}

#[test]
fn the_controllers_chart_holds_what_init_installs() {
    alone(async |lab| {
        let objects = generated::check_hub();
        let rendered = render(lab, "berth-controller", "-n berth-system").await;
        assert_eq!(kinds(&rendered).len(), objects.len() + 2);
        for object in objects {
            let name = object["metadata"]["name"].clone();
            let text = stream(&[object]);
            assert!(rendered.contains(text.trim_start_matches("---").trim()), "{name} differs");
        }
    });
}

#[test]
fn what_is_not_the_charts_to_make_is_left_out() {
    alone(async |lab| {
        let both = ["Deployment", "PodDisruptionBudget"];
        let elsewhere = [&both[..], &["Role", "RoleBinding", "ServiceAccount"]].concat();
        for (chart, flags, expected) in [
            ("berth-controller", "-n anywhere --set hub.kubeconfigSecret=kcp", &elsewhere[..]),
            ("berth-controller", "-n berth-system --set hub.init=false,replicas=1", &both[..1]),
            ("berth-syncer", "-n berth-system --set target=1,rbac.create=false", &both[..1]),
        ] {
            assert_eq!(kinds(&render(lab, chart, flags).await), expected, "{flags}");
        }
    });
}

#[test]
fn the_values_for_other_tools_give_their_flags_and_the_right_to_keep_targets() {
    alone(async |lab| {
        let values = "-n berth-system --set publishNamespaces={argocd},clusterProfiles={fleet}";
        let rendered = render(lab, "berth-controller", values).await;
        for words in [
            "--publish-namespace=argocd",
            "--cluster-profiles=fleet",
            "kind: ClusterRole, name: berth-controller-profiles",
        ] {
            mentions(&rendered, words).unwrap();
        }
        let is_the_role = |it: &serde_json::Value| {
            it["kind"] == "ClusterRole" && it["metadata"]["name"] == "berth-controller-profiles"
        };
        assert!(berth_admin::kubernetes_objects().iter().any(is_the_role));
    });
}

#[test]
fn the_values_of_a_pod_reach_it() {
    alone(async |lab| {
        let values = "image.pullPolicy=Never,podLabels.team=fleet,affinity.nodeAffinity.any=thing";
        for (chart, own) in [("berth-controller", "replicas=2"), ("berth-syncer", "target=a")] {
            let rendered =
                render(lab, chart, &format!("-n berth-system --set {own},{values}")).await;
            for words in ["imagePullPolicy: Never", r#""team":"fleet""#, r#"{"nodeAffinity":"#] {
                mentions(&rendered, words).unwrap();
            }
            assert!(!rendered.contains("podAntiAffinity:"), "{chart}");
        }
    });
}

#[test]
fn bad_values_are_refused_with_their_cause() {
    alone(async |lab| {
        for (chart, flags, cause) in [
            ("berth-controller", "-n default", "--namespace berth-system"),
            ("berth-controller", "-n berth-system --set replica=3", "replica"),
            (
                "berth-controller",
                "-n berth-system --set publishNamespaces={Argo_CD}",
                "publishNamespaces",
            ),
            ("berth-syncer", "-n default --set target=a", "--namespace berth-system"),
            ("berth-syncer", "-n berth-system", "--set target=NAME"),
            ("berth-syncer", "-n berth-system --set target=a,replicas=2", "replicas"),
        ] {
            let line = format!("template {flags} --set image.repository={REPOSITORY} berth");
            mentions(helm(lab, Path::new(NO_CLUSTER), &line, chart).fails().await, cause).unwrap();
        }
    });
}

#[test]
fn the_image_is_required() {
    alone(async |lab| {
        for (chart, own) in [("berth-controller", "replicas=2"), ("berth-syncer", "target=a")] {
            let line = format!("template -n berth-system --set {own} berth");
            let refusal = helm(lab, Path::new(NO_CLUSTER), &line, chart).fails().await;
            mentions(refusal, "--set image.repository=").unwrap();
        }
    });
}
