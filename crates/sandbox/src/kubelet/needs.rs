//! The Secrets and ConfigMaps without which a pod cannot start.

use serde_json::Value;

use super::state::State;
use super::{containers, items, text};

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Need<'a> {
    /// `secret` or `configmap`.
    pub(super) kind: &'static str,
    pub(super) name: &'a str,
    key: Option<&'a str>,
    mounted: bool,
}

/// Volumes come first, as a kubelet mounts them before it makes any container.
pub(super) fn of(pod: &Value) -> Vec<Need<'_>> {
    let mut references = Vec::new();
    for volume in items(&pod["spec"]["volumes"]) {
        for source in items(&volume["projected"]["sources"]).iter().chain([volume]) {
            references.push(("secret", &source["secret"], true));
            references.push(("configmap", &source["configMap"], true));
        }
    }
    for container in containers(pod) {
        for source in items(&container["envFrom"]) {
            references.push(("secret", &source["secretRef"], false));
            references.push(("configmap", &source["configMapRef"], false));
        }
        for variable in items(&container["env"]) {
            references.push(("secret", &variable["valueFrom"]["secretKeyRef"], false));
            references.push(("configmap", &variable["valueFrom"]["configMapKeyRef"], false));
        }
    }
    references
        .into_iter()
        .filter(|(_, reference, _)| reference.is_object() && reference["optional"] != true)
        .map(|(kind, reference, mounted)| {
            let name = text(reference.get("secretName").unwrap_or(&reference["name"]));
            Need { kind, name, key: reference["key"].as_str(), mounted }
        })
        // Every pod mounts this one, and the control plane itself provides it.
        .filter(|need| need.name != "kube-root-ca.crt")
        .collect()
}

impl Need<'_> {
    /// How the pod waits, given the JSON of the object if that exists.
    pub(super) fn unmet_by(&self, source: Option<&str>) -> Option<State> {
        let Self { kind, name, key, mounted } = self;
        let has = |source, key| {
            serde_json::from_str::<Value>(source)
                .is_ok_and(|object| object["data"][key].is_string())
        };
        let message = match (source, key) {
            (None, _) => format!("{kind} {name:?} not found"),
            (Some(source), Some(key)) if !has(source, key) => {
                format!("{kind} {name:?} has no key {key:?}")
            }
            _ => return None,
        };
        let reason = if *mounted { "ContainerCreating" } else { "CreateContainerConfigError" };
        Some(State::Waiting { reason, message })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_reference_that_is_not_optional_is_needed() {
        let pod = json!({"spec": {
            "volumes": [
                {"name": "a", "secret": {"secretName": "tls"}},
                {"name": "b", "projected": {"sources": [
                    {"configMap": {"name": "kube-root-ca.crt"}},
                    {"configMap": {"name": "pages"}},
                ]}},
            ],
            "initContainers": [{"envFrom": [{"configMapRef": {"name": "extra", "optional": true}}]}],
            "containers": [{"env": [
                {"name": "A", "value": "a"},
                {"name": "B", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}},
            ]}],
        }});
        let needs = of(&pod);
        let names: Vec<_> = needs.iter().map(|need| (need.kind, need.name)).collect();
        assert_eq!(names, [("secret", "tls"), ("configmap", "pages"), ("secret", "db")]);

        let reason = |need: &Need, source| match need.unmet_by(source) {
            Some(State::Waiting { reason, .. }) => reason,
            _ => "",
        };
        assert_eq!(reason(&needs[0], None), "ContainerCreating");
        assert_eq!(reason(&needs[0], Some("{}")), "");
        assert_eq!(reason(&needs[2], None), "CreateContainerConfigError");
        assert_eq!(reason(&needs[2], Some("{}")), "CreateContainerConfigError");
        assert_eq!(reason(&needs[2], Some(r#"{"data": {"password": ""}}"#)), "");
    }
}
