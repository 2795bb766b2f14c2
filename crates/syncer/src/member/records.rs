//! What the syncer remembers is kept as ConfigMaps in berth's namespace on the member.

use berth_placement_api::layout::{SYSTEM_NAMESPACE, hashed};
use berth_receiver::History;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::RecordStore;
use crate::client::{Fault, Server, Source, text};
use crate::share::volumes::{Holder, KeptData};
use crate::share::{Record, TargetUids};

pub(super) const KEY: &str = "record.json";

/// What the syncer stores in a ConfigMap of its own.
pub(crate) trait ConfigMapRecord: Serialize + DeserializeOwned + Send + Sync {
    /// The ConfigMap's label. Its value stands for the target's name.
    const LABEL: &str;

    /// The ConfigMap's name.
    fn name(&self, target: &str) -> String;
}

impl ConfigMapRecord for TargetUids {
    const LABEL: &str = "berth.dev/target-uids";

    fn name(&self, target: &str) -> String {
        hashed(&format!("target-{target}"), &[target])
    }
}

impl ConfigMapRecord for History {
    const LABEL: &str = "berth.dev/history";

    fn name(&self, target: &str) -> String {
        hashed(&format!("history-{target}"), &[target])
    }
}

impl ConfigMapRecord for KeptData {
    const LABEL: &str = "berth.dev/kept-data";

    fn name(&self, target: &str) -> String {
        let Holder { workspace, namespace, object } = &self.holder;
        let identity =
            [target, workspace.as_str(), namespace, &object.group, &object.kind, &object.name];
        hashed(&format!("data-{}", object.name), &identity)
    }
}

pub(super) fn collection() -> String {
    format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/configmaps")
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

/// All that the syncer has stored on the member for one target.
pub(crate) struct Stored {
    pub(crate) store: RecordStore,
    pub(crate) records: Vec<Record>,
    pub(crate) target_uids: TargetUids,
    pub(crate) history: History,
    pub(crate) kept: Vec<KeptData>,
}

impl Stored {
    pub(crate) async fn load(member: &Server, target: &str) -> Result<Self, Fault> {
        let (store, mut records) = RecordStore::open(member, target).await?;
        for record in &mut records {
            record.entries.sort_by(|a, b| a.id.cmp(&b.id));
        }
        let target_uids = load(member, target).await?.pop().unwrap_or_default();
        let history = load(member, target).await?.pop().unwrap_or_default();
        Ok(Self { store, records, target_uids, history, kept: load(member, target).await? })
    }
}

/// Hands over each ConfigMap that has this label for a target.
pub(super) async fn list(
    member: &Server,
    label: &str,
    target: &str,
    each: impl FnMut(Value),
) -> Result<(), Fault> {
    member
        .list(&Source::new(collection()).labels(&format!("{label}={}", label_of(target))), each)
        .await
}

async fn load<T: ConfigMapRecord>(member: &Server, target: &str) -> Result<Vec<T>, Fault> {
    let mut all = Vec::new();
    let read = |object: Value| match serde_json::from_str(text(&object["data"][KEY])) {
        Ok(stored) => all.push(stored),
        Err(error) => {
            tracing::warn!(name = text(&object["metadata"]["name"]), %error, "a record cannot be read");
        }
    };
    list(member, T::LABEL, target, read).await?;
    Ok(all)
}

pub(super) fn config_map(name: &str, label: &str, target: &str, data: &Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": name, "labels": {label: label_of(target)}},
        "data": data,
    })
}

/// Applies a ConfigMap, and makes berth's namespace if that is missing.
pub(super) async fn put(member: &Server, map: &Value) -> Result<(), Fault> {
    let path = format!("{}/{}", collection(), text(&map["metadata"]["name"]));
    match member.apply(&path, map).await {
        Err(fault) if fault.is(404) => {
            prepare(member).await?;
            member.apply(&path, map).await.map(drop)
        }
        other => other.map(drop),
    }
}

pub(crate) async fn save<T: ConfigMapRecord>(
    member: &Server,
    target: &str,
    stored: &T,
) -> Result<(), Fault> {
    let data = json!({KEY: json!(stored).to_string()});
    put(member, &config_map(&stored.name(target), T::LABEL, target, &data)).await
}

pub(crate) async fn delete(
    member: &Server,
    target: &str,
    stored: &impl ConfigMapRecord,
) -> Result<(), Fault> {
    member.delete(&format!("{}/{}", collection(), stored.name(target)), &json!({})).await
}
