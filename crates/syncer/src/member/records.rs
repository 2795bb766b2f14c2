//! Records are kept as ConfigMaps in berth's namespace on the member.

use berth_placement_api::layout::{SYSTEM_NAMESPACE, hashed};
use serde_json::json;

use crate::client::{Fault, Server, Source, text};
use crate::share::Record;

/// The label of a record. Its value stands for the target's name.
const LABEL: &str = "berth.dev/record";
const KEY: &str = "record.json";

fn collection() -> String {
    format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/configmaps")
}

fn name_of(target: &str, binding: &str) -> String {
    hashed(&format!("share-{binding}"), &[target, binding])
}

fn label_of(target: &str) -> String {
    hashed(target, &[target])
}

/// Makes berth's namespace, if it is missing.
pub(crate) async fn prepare(member: &Server) -> Result<(), Fault> {
    if member.get(&format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}")).await?.is_some() {
        return Ok(());
    }
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": SYSTEM_NAMESPACE}});
    member.post("/api/v1/namespaces", &namespace).await.map(drop)
}

pub(crate) async fn load(member: &Server, target: &str) -> Result<Vec<Record>, Fault> {
    let source = Source::new(collection()).labels(&format!("{LABEL}={}", label_of(target)));
    let mut records = Vec::new();
    let mut read = |object: serde_json::Value| match serde_json::from_str::<Record>(text(
        &object["data"][KEY],
    )) {
        Ok(mut record) => {
            record.entries.sort_by(|a, b| a.id.cmp(&b.id));
            records.push(record);
        }
        Err(error) => {
            let name = text(&object["metadata"]["name"]);
            tracing::warn!(name, %error, "a record cannot be read, so its objects will not be removed");
        }
    };
    member.list(&source, &mut read).await?;
    Ok(records)
}

pub(crate) async fn save(member: &Server, target: &str, record: &Record) -> Result<(), Fault> {
    let name = name_of(target, &record.binding);
    let object = json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": name, "labels": {LABEL: label_of(target)}},
        "data": {KEY: json!(record).to_string()},
    });
    let path = format!("{}/{name}", collection());
    match member.apply(&path, &object).await {
        Err(fault) if fault.is(404) => {
            prepare(member).await?;
            member.apply(&path, &object).await.map(drop)
        }
        other => other.map(drop),
    }
}

pub(crate) async fn delete(member: &Server, target: &str, binding: &str) -> Result<(), Fault> {
    member.delete(&format!("{}/{}", collection(), name_of(target, binding)), &json!({})).await
}
