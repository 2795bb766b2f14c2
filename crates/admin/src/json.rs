//! Reading and trimming whole objects.

use berth_placement_api::names::WORKSPACE_ANNOTATION;
use serde_json::{Map, Value, json};

pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The parts that every object may have. What is missing reads as empty.
pub(crate) trait Parts {
    fn text(&self, pointer: &str) -> &str;
    fn items(&self, pointer: &str) -> &[Value];
    fn label(&self, key: &str) -> Option<&str>;
    fn annotation(&self, key: &str) -> Option<&str>;
    /// Takes `key` out of the map at `pointer`.
    fn discard(&mut self, pointer: &str, key: &str);

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    fn is_being_deleted(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }

    fn condition(&self, type_: &str) -> Option<&Value> {
        self.items("/status/conditions").iter().find(|it| it["type"] == type_)
    }

    /// The reason and the message of a condition, or of a cluster in a status.
    fn words(&self) -> String {
        let words = [self.text("/reason"), self.text("/message")];
        words.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(": ")
    }

    fn holds(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(|it| it["status"] == "True")
    }
}

impl Parts for Value {
    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    fn items(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    fn discard(&mut self, pointer: &str, key: &str) {
        self.pointer_mut(pointer).and_then(Value::as_object_mut).and_then(|map| map.remove(key));
    }
}

/// The name, the labels and the annotations, less what a server or a tool has added.
pub(crate) fn authored_metadata(object: &Value) -> Value {
    let is_authored = |key: &str| {
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        let is_kcps = domain == "kcp.io" || domain.ends_with("apis.kcp.io");
        !is_kcps && key != LAST_APPLIED && key != WORKSPACE_ANNOTATION
    };
    let mut metadata = json!({"name": object.name()});
    for field in ["labels", "annotations"] {
        let entries = object["metadata"][field].as_object().into_iter().flatten();
        let kept: Map<_, _> = entries
            .filter(|(key, _)| is_authored(key))
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect();
        if !kept.is_empty() {
            metadata[field] = kept.into();
        }
    }
    metadata
}

/// Whether two states of an object agree in all that `berth` writes.
pub(crate) fn says_the_same(before: &Value, after: &Value) -> bool {
    fn content(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
        let fields = object.as_object().into_iter().flatten();
        fields.filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"))
    }
    authored_metadata(before) == authored_metadata(after)
        && content(before).count() == content(after).count()
        && content(before).all(|(key, value)| after[key] == *value)
}
