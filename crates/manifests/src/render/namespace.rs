//! References that follow a namespace when it gets another name on a member.

use serde_json::Value;

use crate::kinds::group_of;

const RBAC: &str = "rbac.authorization.k8s.io";

/// Rewrites what an object says of the placement's namespace, `from`.
pub(super) fn follow(object: &mut Value, from: &str, to: &str) {
    if from == to {
        return;
    }
    let group = group_of(object["apiVersion"].as_str().unwrap_or_default());
    let rename = |place: Option<&mut Value>| {
        place.filter(|name| **name == from).into_iter().for_each(|name| *name = to.into());
    };
    match (group, object["kind"].as_str().unwrap_or_default()) {
        (RBAC, "RoleBinding" | "ClusterRoleBinding") => {
            for subject in items(object, "subjects") {
                rename(subject.get_mut("namespace"));
                let name = subject["name"].as_str().filter(|_| subject["kind"] != "ServiceAccount");
                if let Some(name) = name.and_then(|name| account_name(name, from, to)) {
                    subject["name"] = name.into();
                }
            }
        }
        ("admissionregistration.k8s.io", _) => items(object, "webhooks")
            .for_each(|hook| rename(hook.pointer_mut("/clientConfig/service/namespace"))),
        ("apiregistration.k8s.io", _) => rename(object.pointer_mut("/spec/service/namespace")),
        ("apiextensions.k8s.io", _) => {
            rename(object.pointer_mut("/spec/conversion/webhook/clientConfig/service/namespace"));
        }
        _ => {}
    }
}

fn items<'a>(object: &'a mut Value, field: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten()
}

/// The new name of a user or a group that stands for service accounts of the namespace.
fn account_name(name: &str, from: &str, to: &str) -> Option<String> {
    if name.strip_prefix("system:serviceaccounts:") == Some(from) {
        return Some(format!("system:serviceaccounts:{to}"));
    }
    let (namespace, account) = name.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    (namespace == from).then(|| format!("system:serviceaccount:{to}:{account}"))
}
