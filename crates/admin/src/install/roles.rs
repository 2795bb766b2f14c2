//! The controller's account and rights, and the roles for users.

use berth_placement_api::layout::{
    CONTENT_NAMESPACE, CONTROLLER, ENDPOINTS_LEASE, REVISIONS_NAMESPACE, SYSTEM_NAMESPACE,
};
use serde_json::{Value, json};

use super::content;
use super::exports::{EXPORTS, GOVERNANCE, INTEROP, PROVIDERS, TENANTS};
use crate::api::kinds::{
    ACCOUNT, ALLOCATION, CRD, DECISION, ENDPOINT_SLICE, EXPORT, LEASE, LOGICAL_CLUSTER, NAMESPACE,
    PLACEMENT, POLICY, PRIORITY_CLASS, PROFILE, PUBLISHED, QUOTA, SECRET, SIG_DECISION, TARGET,
    WORKLOAD, WORKLOAD_KIND,
};
use crate::json::Parts;
use crate::rbac::{self, READ, given, only, role, rule, subresource_rule};

pub(crate) fn controller() -> Value {
    rbac::account(SYSTEM_NAMESPACE, CONTROLLER)
}

/// berth's namespace, the controller's account, and what that may do there.
pub(super) fn at_home() -> Vec<Value> {
    let rules = [
        // A name cannot be required of what does not exist yet.
        rule(&["create"], LEASE),
        only(&[CONTROLLER], rule(&["get", "update"], LEASE)),
        rule(&["get", "list", "watch", "create", "update", "delete"], DECISION),
    ];
    let mut objects =
        vec![NAMESPACE.bare("", SYSTEM_NAMESPACE), ACCOUNT.bare(SYSTEM_NAMESPACE, CONTROLLER)];
    objects.extend(given(&controller(), role(SYSTEM_NAMESPACE, CONTROLLER, rules)));
    let revisions = [rule(&["get", "list", "watch", "create", "delete"], SECRET)];
    objects.push(NAMESPACE.bare("", REVISIONS_NAMESPACE));
    objects.extend(given(&controller(), role(REVISIONS_NAMESPACE, CONTROLLER, revisions)));
    objects
}

/// The right to renew its own token, which a controller in one of the hub's pods does not need.
pub(super) fn renewal() -> [Value; 2] {
    let rule = only(&[CONTROLLER], subresource_rule(&["create"], ACCOUNT, "token"));
    given(&controller(), role(SYSTEM_NAMESPACE, "berth-controller-renewal", [rule]))
}

/// What the controller may do in a target's namespace, where `join` binds it.
pub(crate) fn delivery() -> Value {
    role("", "berth-controller-delivery", [rule(&["create", "update", "delete"], ALLOCATION)])
}

/// What the controller needs to keep targets for ClusterProfiles. It is bound only on request.
fn profiles() -> Value {
    let rules = [rule(READ, PROFILE), rule(&["create", "patch", "delete"], TARGET)];
    role("", "berth-controller-profiles", rules)
}

pub(super) fn profiles_binding() -> Value {
    let [_, binding] = given(&controller(), profiles());
    binding
}

/// The roles of a hub that is not kcp.
pub(super) fn on_kubernetes() -> Vec<Value> {
    let read = [
        TARGET,
        WORKLOAD,
        PLACEMENT,
        ALLOCATION,
        POLICY,
        QUOTA,
        PRIORITY_CLASS,
        WORKLOAD_KIND,
        SECRET,
        LEASE,
    ];
    let reported = [PLACEMENT, WORKLOAD, TARGET, POLICY, QUOTA];
    // These tell an object that was deleted from one that goes with its CRD.
    let crds = [PLACEMENT, WORKLOAD].map(|kind| format!("{}.{}", kind.plural, kind.group()));
    let rules = (read.map(|kind| rule(READ, kind)).into_iter())
        .chain(reported.map(|kind| subresource_rule(&["patch"], kind, "status")))
        .chain([PUBLISHED, SIG_DECISION].map(|kind| rule(INTEROP.verbs, kind)))
        .chain([
            rule(&["patch"], PLACEMENT),
            only(&crds.each_ref().map(String::as_str), rule(&["get"], CRD)),
            // These say how the shares that Argo CD deploys fare.
            json!({"apiGroups": ["argoproj.io"], "resources": ["applications", "applicationsets"], "verbs": READ}),
            json!({"apiGroups": ["events.k8s.io"], "resources": ["events"], "verbs": ["create"]}),
        ]);
    let mut objects = given(&controller(), role("", CONTROLLER, rules)).to_vec();
    objects.extend([delivery(), profiles()]);
    objects.extend(for_users());
    objects.extend(content::objects());
    let stores = [rule(&["get", "create", "delete"], SECRET)];
    objects.extend(given(&controller(), role(CONTENT_NAMESPACE, CONTROLLER, stores)));
    objects
}

/// They join Kubernetes' own view, edit and admin. None may write a status, a decision or an allocation.
fn for_users() -> [Value; 2] {
    let aggregated = |mut role: Value, into: &[&str]| {
        for name in into {
            let label = format!("rbac.authorization.k8s.io/aggregate-to-{name}");
            role["metadata"]["labels"][label] = "true".into();
        }
        role
    };
    let all = [
        PLACEMENT,
        WORKLOAD,
        TARGET,
        POLICY,
        QUOTA,
        PRIORITY_CLASS,
        WORKLOAD_KIND,
        DECISION,
        ALLOCATION,
        PUBLISHED,
    ];
    let parts = ["status", "scale"].map(|part| subresource_rule(&["get"], PLACEMENT, part));
    let view = all.map(|kind| rule(READ, kind)).into_iter().chain(parts);
    let write = &["create", "update", "patch", "delete", "deletecollection"];
    let edit = [
        rule(write, PLACEMENT),
        rule(write, WORKLOAD),
        subresource_rule(&["update", "patch"], PLACEMENT, "scale"),
    ];
    [
        aggregated(role("", "berth-view", view), &["view", "edit", "admin"]),
        aggregated(role("", "berth-edit", edit), &["edit", "admin"]),
    ]
}

/// The same for a workspace of kcp, whose `view`, `edit` and `admin` take in no further rules. Each is enough by itself.
pub(super) fn in_workspace() -> [Value; 2] {
    let [view, edit] = for_users().map(|it| it.items("/rules").to_vec());
    let entry = json!({"nonResourceURLs": ["/"], "verbs": ["access"]});
    let view = [view, vec![entry, rule(&["get"], NAMESPACE)]].concat();
    // `berth apply` stores an application's Secrets as they are.
    let secrets = rule(&["get", "list", "watch", "create", "update", "patch", "delete"], SECRET);
    let edit = [view.clone(), edit, vec![secrets]].concat();
    [role("", "berth-view", view), role("", "berth-edit", edit)]
}

/// Who holds it may bind the providers' export.
pub(crate) fn provider() -> Value {
    role("", "berth-provider", [only(&[PROVIDERS.name], rule(&["bind"], EXPORT))])
}

/// The roles of berth's own workspace on kcp.
pub(super) fn on_kcp() -> Vec<Value> {
    let content = EXPORTS.map(|it| only(&[it.name], subresource_rule(it.verbs, EXPORT, "content")));
    let rules = content.into_iter().chain([
        rule(READ, ENDPOINT_SLICE),
        rule(READ, PRIORITY_CLASS),
        rule(READ, WORKLOAD_KIND),
        rule(&["get"], LOGICAL_CLUSTER),
    ]);
    let bind = only(&[GOVERNANCE.name, TENANTS.name, INTEROP.name], rule(&["bind"], EXPORT));
    let mut objects = given(&controller(), role("", CONTROLLER, rules)).to_vec();
    objects.extend(given(&rbac::group("system:authenticated"), role("", "berth-tenant", [bind])));
    objects.push(provider());
    let publishes = [only(&[ENDPOINTS_LEASE], rule(&["patch"], LEASE))];
    objects.extend(given(&controller(), role(SYSTEM_NAMESPACE, ENDPOINTS_LEASE, publishes)));
    objects
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rbac::rights;

    #[test]
    fn no_role_has_a_wildcard() {
        let all = [at_home(), on_kubernetes(), on_kcp()].concat();
        assert!(!Value::from(all).to_string().contains('*'));
    }

    #[test]
    fn the_controller_writes_secrets_and_allocations_only_in_namespaces_of_berth() {
        let objects = on_kubernetes();
        let mut everywhere = rights(&objects);
        let only_reads = |it: &str| it.contains("get,list,watch ") || it.contains(": get ");
        everywhere.retain(|it| it.starts_with("/berth-controller:") && !only_reads(it));
        let written: Vec<_> =
            everywhere.iter().filter_map(|it| it.split(' ').next_back()).collect();
        assert!(written.iter().all(|it| {
            it.ends_with("/status")
                || ["workloadplacements", "events", "publisheddecisions", "placementdecisions"]
                    .contains(it)
        }));
        for role in [delivery(), profiles()] {
            assert!(objects.iter().all(|it| it.text("/roleRef/name") != role.name()));
        }
    }

    #[test]
    fn a_tenant_writes_only_what_it_wants() {
        assert_eq!(
            rights(&for_users()[1..]),
            [
                "/berth-edit: create,update,patch,delete,deletecollection workloadplacements",
                "/berth-edit: create,update,patch,delete,deletecollection workloads",
                "/berth-edit: update,patch workloadplacements/scale",
            ]
        );
    }

    #[test]
    fn nobody_is_a_provider_at_first() {
        assert!(on_kcp().iter().all(|it| it.text("/roleRef/name") != provider().name()));
    }
}
