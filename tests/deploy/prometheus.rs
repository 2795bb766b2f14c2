//! A real Prometheus with the shipped alerts.

use std::fmt::Write;

use berth_sandbox::Port;
use serde_json::{Value, json};

use crate::harness::{Lab, fetch, same};
use crate::{shipped, tool};

pub(crate) struct Prometheus(Port);

impl Prometheus {
    /// Starts one that scrapes these ports.
    pub(crate) fn start(lab: &Lab, ports: [&Port; 2]) -> Self {
        let targets = ports.map(|it| it.address().to_string());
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
