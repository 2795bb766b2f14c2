//! A real Prometheus with the shipped alerts.

use std::fmt::Write;

use berth_sandbox::Port;
use serde_json::{Value, json};

use crate::harness::bare::{Bare, decide, until_says};
use crate::harness::documents::{only_on, placed};
use crate::harness::{Lab, Rest, alone, eventually, fetch, paths, same};
use crate::{shipped, tool};

pub(crate) struct Prometheus(Port);

impl Prometheus {
    /// Starts one that scrapes these ports.
    pub(crate) fn start(lab: &Lab, ports: &[&Port]) -> Self {
        let targets: Vec<_> = ports.iter().map(|it| it.address().to_string()).collect();
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [shipped("monitoring/alerts.yaml")],
            "scrape_configs": [{"job_name": "berth", "static_configs": [{"targets": targets}]}],
        });
        lab.write("prometheus.yml", &config.to_string());
        let port = lab.sandbox.port().unwrap();
        let line = format!("--config.file=prometheus.yml --web.listen-address={}", port.address());
        lab.sandbox.spawn("prometheus", lab.command(&tool("prometheus"), &line)).unwrap();
        Self(port)
    }

    pub(crate) async fn has_data(&self, query: &str) -> Result<(), String> {
        let mut path = "query?query=".to_owned();
        query.bytes().for_each(|byte| write!(path, "%{byte:02X}").unwrap());
        same(self.get(&path).await?["result"][0].is_object(), true)
    }

    /// The name and the summary of each alert that is pending or firing, in order. Every rule must evaluate.
    pub(crate) async fn alerts(&self) -> Result<Vec<String>, String> {
        let groups = self.get("rules").await?;
        let mut alerts = Vec::new();
        for rule in items(&groups["groups"]).flat_map(|group| items(&group["rules"])) {
            same(&rule["health"], "ok").map_err(|_| rule.to_string())?;
            alerts.extend(items(&rule["alerts"]).map(|alert| {
                let [name, summary] = [&rule["name"], &alert["annotations"]["summary"]];
                format!("{}: {}", name.as_str().unwrap(), summary.as_str().unwrap())
            }));
        }
        alerts.sort();
        Ok(alerts)
    }

    async fn get(&self, path: &str) -> Result<Value, String> {
        let answer = fetch(&self.0, &format!("/api/v1/{path}")).await?;
        Ok(serde_json::from_str::<Value>(&answer).map_err(|e| e.to_string())?["data"].take())
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// An alert that is not pending cannot fire, however long the hub stays as busy as this.
#[test]
fn placements_raise_no_alert_until_they_are_stuck_or_held() {
    alone(async |lab| {
        let hub = Bare::start(lab, &[], "").await;
        let (client, metrics) = (hub.client(), lab.sandbox.port().unwrap());
        let flags = format!("--metrics-bind-address {}", metrics.address());
        let controller = hub.controller("controller", &flags);
        let prometheus = Prometheus::start(lab, &[&metrics]);
        let until = async |wanted: &[&str]| {
            eventually(&format!("the alerts are {wanted:?}"), async || {
                let alerts = prometheus.alerts().await?;
                let names = alerts.iter().filter_map(|it| it.split(':').next());
                same(names.collect::<Vec<_>>(), wanted)
            })
            .await;
        };
        // These are Ready, and no syncer answers: a placement on them is always just starting.
        for name in ["a", "b", "c"] {
            let join =
                format!("join {name} --label name={name} --hub-kubeconfig-out {name}.kubeconfig");
            hub.berth(&join).ok().await;
            let path = format!("{}/{name}", paths::TARGETS);
            until_says(&client, &path, "Ready", "NoHeartbeat").await;
            let status = json!({"phase": "Ready", "availableResources": {"cpu": 8, "pods": 100}});
            client.merge(&format!("{path}/status"), &json!({"status": status})).await;
        }
        let web = paths::named(paths::PLACEMENTS, "default", "web");
        for target in ["a", "b"] {
            hub.berth("apply -f -").input(&placed("web", 1, only_on(target))).ok().await;
            until_says(&client, &web, "Ready", &format!("{target}: its syncer has not answered"))
                .await;
        }
        let lost = decide(&client, "default", "lost", only_on("nowhere")).await;
        let mut spec = only_on("c");
        spec["publish"] = json!([{"format": "ArgoCD"}]);
        let published = decide(&client, "default", "published", spec).await;
        until_says(&client, &published, "Published", "True").await;
        for busy in [
            "berth_placements_down > 0",
            "berth_placements_leaving > 0",
            r#"berth_oldest_not_ready_placement_seconds{reason="Starting"} > 2"#,
            r#"berth_oldest_not_ready_placement_seconds{reason="NotScheduled"} > 2"#,
        ] {
            eventually(busy, async || prometheus.has_data(busy).await).await;
        }
        until(&[]).await;

        controller.kill().await;
        for path in [web, lost] {
            let mut conditions = client.read(&path).await["status"]["conditions"].take();
            for condition in conditions.as_array_mut().unwrap() {
                condition["lastTransitionTime"] = "2020-01-01T00:00:00Z".into();
            }
            client
                .merge(&format!("{path}/status"), &json!({"status": {"conditions": conditions}}))
                .await;
        }
        client.remove(&format!("{}/c", paths::TARGETS)).await;
        let _controller = hub.controller("successor", &flags);
        until(&[
            "BerthMovesStuck",
            "BerthPlacementsDown",
            "BerthPlacementsHeld",
            "BerthPlacementsNotReady",
            "BerthPlacementsNotScheduled",
        ])
        .await;
    });
}
