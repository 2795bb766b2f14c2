//! What the hub wants and what the member was given, and every decision between the two. No I/O.

mod contents;
mod controller_fields;
mod disposal;
pub(crate) mod garbage_collection;
pub(crate) mod grants;
mod item;
mod kinds;
pub(crate) mod marks;
pub(crate) mod namespace;
mod ownership_index;
pub(crate) mod pod_security;
mod pod_templates;
mod record;
mod run;
mod target_uids;
pub(crate) mod volumes;

pub(crate) use berth_manifests::Role;

pub(crate) use self::contents::{Contents, Share};
pub(crate) use self::disposal::Disposal;
pub(crate) use self::item::{Item, scrub};
pub(crate) use self::kinds::Stage;
pub(crate) use self::ownership_index::{OwnershipIndex, ReleaseAction};
pub(crate) use self::record::{Applied, Entry, JobResult, Record};
pub(crate) use self::run::{JobSettings, LastRun, RunPlan};
pub(crate) use self::target_uids::TargetUids;

/// Why something does not run.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub(crate) struct Cause {
    /// One CamelCase word.
    pub(crate) reason: String,
    pub(crate) message: String,
}

impl Cause {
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
    use berth_manifests::Content;
    use berth_placement_api::TargetAllocation;
    use berth_receiver::{Allocation, Wanted};
    use serde_json::{Value, json};

    use super::Share;

    /// A page with one share of the tenant `root`, with `spec` laid over the usual.
    pub(crate) fn page(name: &str, spec: &Value) -> TargetAllocation {
        let mut share = json!({
            "name": name, "generation": 1, "placementRef": {"namespace": "shop", "name": name},
            "tenant": "root", "memberNamespace": "shop", "namespaces": "Same", "revision": "r", "replicas": 1,
        });
        share.as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
        serde_json::from_value(json!({"spec": {"clusterName": "fra-1", "shares": [share]}}))
            .unwrap()
    }

    /// That share, with these manifests.
    pub(crate) fn share(name: &str, spec: &Value, manifests: Vec<Value>) -> Share {
        let mut allocation = Allocation::default();
        allocation.put("page-0", Some(page(name, spec)));
        let Wanted::Share(listed) = allocation.wanted(name, "t") else { unreachable!() };
        Share::new(listed, Content { manifests, ..Content::default() })
    }

    pub(crate) fn config(name: &str, value: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": value}})
    }
}
