//! Records are kept as ConfigMaps in berth's namespace on the member.

use berth_placement_api::layout::{SYSTEM_NAMESPACE, hashed};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::client::{Fault, Server, Source, text};
use crate::share::volumes::{Holder, KeptData};
use crate::share::{History, Record, TargetUids};

const KEY: &str = "record.json";

/// What the syncer stores in a ConfigMap of its own.
pub(crate) trait Storable: Serialize + DeserializeOwned + Send + Sync {
    /// The ConfigMap's label. Its value stands for the target's name.
    const LABEL: &str;

    /// The ConfigMap's name.
    fn name(&self, target: &str) -> String;
}

impl Storable for Record {
    const LABEL: &str = "berth.dev/record";

    fn name(&self, target: &str) -> String {
        hashed(&format!("share-{}", self.binding), &[target, &self.binding])
    }
}

impl Storable for TargetUids {
    const LABEL: &str = "berth.dev/target-uids";

    fn name(&self, target: &str) -> String {
        hashed(&format!("target-{target}"), &[target])
    }
}

impl Storable for History {
    const LABEL: &str = "berth.dev/history";

    fn name(&self, target: &str) -> String {
        hashed(&format!("history-{target}"), &[target])
    }
}

impl Storable for KeptData {
    const LABEL: &str = "berth.dev/kept-data";

    fn name(&self, target: &str) -> String {
        let Holder { workspace, namespace, object } = &self.holder;
        let identity =
            [target, workspace.as_str(), namespace, &object.group, &object.kind, &object.name];
        hashed(&format!("data-{}", object.name), &identity)
    }
}

fn collection() -> String {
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
    pub(crate) records: Vec<Record>,
    pub(crate) target_uids: TargetUids,
    pub(crate) history: History,
    pub(crate) kept: Vec<KeptData>,
}

impl Stored {
    pub(crate) async fn load(member: &Server, target: &str) -> Result<Self, Fault> {
        let mut records: Vec<Record> = load(member, target).await?;
        for record in &mut records {
            record.entries.sort_by(|a, b| a.id.cmp(&b.id));
        }
        let target_uids = load(member, target).await?.pop().unwrap_or_default();
        let history = load(member, target).await?.pop().unwrap_or_default();
        Ok(Self { records, target_uids, history, kept: load(member, target).await? })
    }
}

async fn load<T: Storable>(member: &Server, target: &str) -> Result<Vec<T>, Fault> {
    let source = Source::new(collection()).labels(&format!("{}={}", T::LABEL, label_of(target)));
    let mut all = Vec::new();
    let mut read = |object: Value| match serde_json::from_str(text(&object["data"][KEY])) {
        Ok(stored) => all.push(stored),
        Err(error) => {
            let name = text(&object["metadata"]["name"]);
            tracing::warn!(name, %error, "a record cannot be read; that of a share is rebuilt from its binding");
        }
    };
    member.list(&source, &mut read).await?;
    Ok(all)
}

pub(crate) async fn save<T: Storable>(
    member: &Server,
    target: &str,
    stored: &T,
) -> Result<(), Fault> {
    let name = stored.name(target);
    let object = json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": name, "labels": {T::LABEL: label_of(target)}},
        "data": {KEY: json!(stored).to_string()},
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

pub(crate) async fn delete(
    member: &Server,
    target: &str,
    stored: &impl Storable,
) -> Result<(), Fault> {
    member.delete(&format!("{}/{}", collection(), stored.name(target)), &json!({})).await
}
