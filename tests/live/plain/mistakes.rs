//! A mistake shows in its own placement's status, and takes nothing down.

use serde_json::{Value, json};

use crate::harness::documents::{deployment, evenly, only_on, placed, placement, stream};
use crate::harness::{Fleet, Rest, condition, eventually, mentions, paths, same, scenario};

#[test]
fn each_affects_only_its_own_placement() {
    scenario("mistakes", async |fleet| {
        let running = ["invalid", "refused", "malformed"];
        fleet.apply(&running.map(|name| placed(name, 1, only_on("a"))).concat()).await;
        for name in running {
            fleet.wait_ready(name).await;
        }
        let before = fleet.history.now().await;

        let nonsense =
            json!({"spec": {"rules": [{"name": "typo", "celExpression": "cluster.nonsense("}]}});
        fleet.client().merge(&fleet.path(paths::PLACEMENTS, "invalid"), &nonsense).await;
        let placement_ = until_false(fleet, "invalid", "Ready", "typo").await;
        assert_eq!(placement_["status"]["phase"], "Invalid");
        assert_eq!(condition(&placement_, "Stalled")["status"], "True");

        // The schema admits this quantity, and no integer holds it.
        let huge = json!({"spec": {"resourceRequirements": {"requests": {"cpu": "1e999"}}}});
        fleet.client().merge(&fleet.path(paths::PLACEMENTS, "malformed"), &huge).await;
        until_false(fleet, "malformed", "Ready", "spec.resourceRequirements.requests.cpu").await;

        let slip = r#"[{"op":"add","path":"/spec/manifests/0/spec/replica","value":6}]"#;
        let patch = "patch workload deployment-refused --type json --patch";
        fleet.kubectl(patch).arg(slip).ok().await;
        until_false(fleet, "refused", "Ready", "spec.replica: unknown field").await;
        let cure = r#"[{"op":"remove","path":"/spec/manifests/0/spec/replica"}]"#;
        fleet.kubectl(patch).arg(cure).ok().await;

        let mut refused = deployment("refused", 1, "example.com/web:1");
        refused["spec"]["template"]["spec"]["dnsPolicy"] = json!("Sometimes");
        fleet.apply(&stream(&[refused, placement("refused", only_on("a"))])).await;
        until_false(fleet, "refused", "Applied", r#"Unsupported value: "Sometimes""#).await;

        fleet.apply(&placed("bystander", 3, evenly())).await;
        fleet.wait_ready("bystander").await;
        assert_eq!(fleet.history.pod_churn("mistakes", before).await, [(1, 0); 3]);

        let cure = json!({"spec": {"rules": null}});
        fleet.client().merge(&fleet.path(paths::PLACEMENTS, "invalid"), &cure).await;
        fleet.apply(&placed("refused", 1, only_on("a"))).await;
        fleet.wait_ready("invalid").await;
        fleet.wait_ready("refused").await;
        assert_eq!(fleet.history.pod_churn("mistakes", before).await, [(1, 0); 3]);
    });
}

#[test]
fn a_bad_image_and_a_missing_secret_show_in_the_status() {
    scenario("failing", async |fleet| {
        let mut needy = deployment("needy", 1, "example.com/web:1");
        needy["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
            json!([{"secretRef": {"name": "forgotten"}}]);
        let documents = stream(&[
            deployment("typo", 1, "example.com/web:missing"),
            placement("typo", only_on("b")),
            needy,
            placement("needy", only_on("c")),
        ]);
        fleet.apply(&documents).await;
        until_false(fleet, "typo", "Ready", "example.com/web:missing").await;
        eventually("berth status has the member's words", async || {
            mentions(fleet.berth("status typo").outcome().await.stdout, "ImagePullBackOff")
        })
        .await;
        let needy = until_false(fleet, "needy", "Ready", r#"secret "forgotten" not found"#).await;
        mentions(&needy["status"]["warnings"], "forgotten").unwrap();

        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "forgotten"}});
        fleet.apply(&(documents.replace("web:missing", "web:1") + &stream(&[secret]))).await;
        fleet.wait_ready("needy").await;
        fleet.wait_ready("typo").await;
    });
}

#[test]
fn the_hub_itself_refuses_what_its_schema_can_catch() {
    scenario("schema", async |fleet| {
        for (spec, complaint) in [
            (json!({"replicas": -1}), "spec.replicas"),
            (json!({"division": {"mode": "Evenly"}}), "spec.division.mode"),
            (json!({"replcas": 1}), "unknown field"),
        ] {
            let document = stream(&[placement("web", spec)]);
            mentions(fleet.kubectl("apply -f -").input(&document).fails().await, complaint)
                .unwrap();
        }
    });
}

/// Waits until a condition is False, with a message that has these words.
async fn until_false(fleet: &Fleet, name: &str, type_: &str, words: &str) -> Value {
    eventually(&format!("{name} is not {type_}"), async || {
        let placement = fleet.placement(name).await;
        let condition = condition(&placement, type_);
        same(&condition["status"], "False")?;
        mentions(condition["message"].as_str().unwrap_or(""), words)?;
        Ok(placement)
    })
    .await
}
