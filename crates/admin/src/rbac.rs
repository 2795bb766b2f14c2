//! Roles and their bindings, as objects. An empty namespace makes the cluster-wide form.

use serde_json::{Value, json};

use crate::api::Kind;
use crate::api::kinds::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING};
use crate::json::Parts;

pub(crate) const READ: &[&str] = &["get", "list", "watch"];

pub(crate) fn rule(verbs: &[&str], kind: Kind) -> Value {
    json!({"apiGroups": [kind.group()], "resources": [kind.plural], "verbs": verbs})
}

pub(crate) fn subresource_rule(verbs: &[&str], kind: Kind, subresource: &str) -> Value {
    let resource = format!("{}/{subresource}", kind.plural);
    json!({"apiGroups": [kind.group()], "resources": [resource], "verbs": verbs})
}

/// Narrows a rule to the objects of these names.
pub(crate) fn only(names: &[&str], mut rule: Value) -> Value {
    rule["resourceNames"] = names.into();
    rule
}

pub(crate) fn role(namespace: &str, name: &str, rules: impl IntoIterator<Item = Value>) -> Value {
    let kind = if namespace.is_empty() { CLUSTER_ROLE } else { ROLE };
    kind.object(namespace, name, json!({"rules": rules.into_iter().collect::<Value>()}))
}

pub(crate) fn binding(namespace: &str, name: &str, role: &Value, subject: &Value) -> Value {
    let kind = if namespace.is_empty() { CLUSTER_ROLE_BINDING } else { ROLE_BINDING };
    let role = json!({"apiGroup": ROLE.group(), "kind": role["kind"], "name": role.name()});
    kind.object(namespace, name, json!({"roleRef": role, "subjects": [subject]}))
}

/// A role, and the binding of the same name that gives it to a subject.
pub(crate) fn given(subject: &Value, role: Value) -> [Value; 2] {
    let binding = binding(role.namespace(), role.name(), &role, subject);
    [role, binding]
}

pub(crate) fn account(namespace: &str, name: &str) -> Value {
    json!({"kind": "ServiceAccount", "namespace": namespace, "name": name})
}

pub(crate) fn user(name: &str) -> Value {
    json!({"apiGroup": ROLE.group(), "kind": "User", "name": name})
}

pub(crate) fn group(name: &str) -> Value {
    json!({"apiGroup": ROLE.group(), "kind": "Group", "name": name})
}

/// Each right that the roles among some objects give, as `role: verb resource names`.
#[cfg(test)]
pub(crate) fn rights(objects: &[Value]) -> Vec<String> {
    let words = |rule: &Value, field| {
        rule.items(field).iter().filter_map(Value::as_str).collect::<Vec<_>>().join(",")
    };
    let of_role = |role: &Value| {
        let line = |rule: &Value| {
            let parts = ["/verbs", "/resources", "/nonResourceURLs", "/resourceNames"];
            let parts = parts.map(|field| words(rule, field));
            let parts: Vec<_> = parts.into_iter().filter(|it| !it.is_empty()).collect();
            format!("{}/{}: {}", role.namespace(), role.name(), parts.join(" "))
        };
        role.items("/rules").iter().map(line).collect::<Vec<_>>()
    };
    objects.iter().flat_map(of_role).collect()
}
