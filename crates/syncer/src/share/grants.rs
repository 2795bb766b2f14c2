//! The syncer may grant anything, and must not let a tenant use that to lift Pod Security.

use serde_json::Value;

use super::Cause;
use crate::client::items;

pub(crate) const RBAC: &str = "rbac.authorization.k8s.io";

fn allows(rules: &Value, group: &str, resources: &[&str], verbs: &[&str]) -> bool {
    let any = |list: &Value, wanted: &[&str]| {
        items(list).iter().any(|it| it == "*" || wanted.iter().any(|word| it == word))
    };
    items(rules).iter().any(|rule| {
        any(&rule["apiGroups"], &[group])
            && any(&rule["resources"], resources)
            && any(&rule["verbs"], verbs)
    })
}

/// Refuses rules that let their holder start pods, for a namespace that does not enforce Pod Security itself.
pub(crate) fn check_pods(rules: &Value) -> Option<Cause> {
    let write = ["create", "patch", "update"];
    let core = ["replicationcontrollers", "pods/ephemeralcontainers", "*/ephemeralcontainers"];
    let starts_pods = allows(rules, "", &["pods"], &["create"])
        || allows(rules, "", &core, &write)
        || allows(
            rules,
            "apps",
            &["daemonsets", "deployments", "replicasets", "statefulsets"],
            &write,
        )
        || allows(rules, "batch", &["cronjobs", "jobs"], &write);
    let message = "it allows starting pods in a shared namespace that does not enforce the target's \
                   podSecurity: use another namespace, or give this one the label \
                   pod-security.kubernetes.io/enforce";
    starts_pods.then(|| Cause::new("Forbidden", message))
}

/// Refuses rules that, bound in a namespace, let their holder change that namespace's labels.
pub(crate) fn check(rules: &Value) -> Option<Cause> {
    // A write to a subresource changes labels too.
    let namespaces =
        ["namespaces", "namespaces/status", "namespaces/finalize", "*/status", "*/finalize"];
    let what = if allows(rules, "", &namespaces, &["patch", "update"]) {
        "writing namespaces"
    } else if allows(rules, RBAC, &["roles", "clusterroles"], &["bind", "escalate"]) {
        "binding or escalating any role"
    } else {
        return None;
    };
    let message = format!(
        "it allows {what}, with which a pod could turn Pod Security off: name the resources and verbs \
         that it needs, or list this tenant in the target's allowClusterScoped"
    );
    Some(Cause::new("Forbidden", message))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_rules_that_reach_the_namespace_are_refused() {
        let refused = |group, resource, verb| {
            check(&json!([{"apiGroups": [group], "resources": [resource], "verbs": [verb]}]))
                .is_some()
        };
        assert!(
            refused("*", "*", "*")
                && refused("", "namespaces", "patch")
                && refused(RBAC, "roles", "*")
        );
        assert!(
            !refused("", "namespaces", "get")
                && !refused("apps", "*", "*")
                && !refused(RBAC, "roles", "create")
        );
    }
}
