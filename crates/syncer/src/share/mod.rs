//! What the hub wants and what the member was given, and every decision between the two. No I/O.

mod bindings;
mod disposal;
pub(crate) mod grants;
mod history;
mod item;
mod kinds;
mod ledger;
pub(crate) mod marks;
pub(crate) mod namespace;
pub(crate) mod ownership;
mod placeholders;
pub(crate) mod pod_security;
mod pod_templates;
mod record;
mod run;
mod target_uids;
pub(crate) mod unmatched;
pub(crate) mod volumes;

pub(crate) use berth_manifests::Role;

pub(crate) use self::bindings::{Bindings, Part, Share, Wanted};
pub(crate) use self::disposal::Disposal;
pub(crate) use self::history::History;
pub(crate) use self::item::{Item, SecretData, scrub};
pub(crate) use self::kinds::Stage;
pub(crate) use self::ledger::{Ledger, Release};
pub(crate) use self::record::{Applied, Ending, Entry, Record};
pub(crate) use self::run::{JobSettings, LastRun, RunPlan};
pub(crate) use self::target_uids::TargetUids;

/// Why something does not run.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub(crate) struct Why {
    /// One CamelCase word.
    pub(crate) reason: String,
    pub(crate) message: String,
}

impl Why {
    /// The reason of an object or a namespace that is somebody else's.
    pub(crate) const CONFLICT: &str = "Conflict";

    /// Makes any words fit a status: other controllers' reasons need not be CamelCase, nor their messages short.
    pub(crate) fn new(reason: &str, message: impl Into<String>) -> Self {
        let word = reason.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let word: String = word.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(1024));
        Self { reason: if word.is_empty() { "Failed".to_owned() } else { word }, message }
    }
}

#[cfg(test)]
pub(crate) mod fixtures {
    use serde_json::{Value, json};

    use super::Part;

    /// A binding of the tenant `root`, with `spec` laid over the usual.
    pub(crate) fn part(name: &str, generation: i64, spec: &Value) -> Part {
        let mut binding = json!({
            "metadata": {"name": name, "uid": format!("uid-{name}"), "generation": generation},
            "spec": {
                "placementRef": {"namespace": "shop", "name": name}, "tenant": "root",
                "clusterName": "fra-1", "memberNamespace": "shop", "namespaces": "Same",
                "revision": "r", "replicas": 1, "digest": "d",
            },
        });
        for (field, value) in spec.as_object().unwrap() {
            binding["spec"][field] = value.clone();
        }
        Part::read(binding).1.unwrap()
    }

    pub(crate) fn config(name: &str, value: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": value}})
    }
}
