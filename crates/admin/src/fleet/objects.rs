//! What a target consists of, on the hub and on its member.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use berth_placement_api::WorkspacePath;
use berth_placement_api::layout::{
    CONTROLLER, HEARTBEAT, HUB_CREDENTIALS, SYNCER, SYSTEM_NAMESPACE, target_namespace,
};
use berth_placement_api::names::{CLUSTER_ID_ANNOTATION, HEARTBEAT_LABEL, HUB_SERVER_ANNOTATION};
use serde_json::{Value, json};

use crate::api::kinds::{ACCOUNT, ALLOCATION, DEPLOYMENT, LEASE, NAMESPACE, SECRET, TARGET};
use crate::install::{content, roles};
use crate::rbac::{self, READ, given, only, role, rule, subresource_rule};
use crate::{Credentials, JoinOptions, certificate};

/// The annotation of the Secret on a member that says whose it is, as `workspace/name`.
pub(super) const TARGET_ANNOTATION: &str = "berth.dev/target";
const WRITE: &[&str] = &["patch", "update"];
const MOUNT: &str = "/etc/berth";
const PROBE_PORT: u16 = 8081;
const METRICS_PORT: u16 = 8080;

pub(super) fn target(name: &str, options: &JoinOptions, cluster_id: Option<&str>) -> Value {
    let mut target = TARGET.object("", name, json!({"spec": {}}));
    if !options.labels.is_empty() {
        target["metadata"]["labels"] = json!(options.labels);
    }
    if let Some(id) = cluster_id {
        target["metadata"]["annotations"][CLUSTER_ID_ANNOTATION] = id.into();
    }
    if let Some(server) = &options.hub_server {
        target["metadata"]["annotations"][HUB_SERVER_ANNOTATION] = server.as_str().into();
    }
    if options.cordoned {
        target["spec"]["unschedulable"] = true.into();
    }
    target
}

/// What a syncer may do in its target's namespace.
pub(crate) fn syncer_role(name: &str) -> Value {
    let rules = [
        rule(READ, ALLOCATION),
        subresource_rule(WRITE, ALLOCATION, "status"),
        only(&[HEARTBEAT], rule(&["get", "update", "patch"], LEASE)),
        only(&[SYNCER], subresource_rule(&["create"], ACCOUNT, "token")),
    ];
    role(&target_namespace(name), SYNCER, rules)
}

/// The target's namespace, its syncer's account, and the rights of that and of the controller.
pub(super) fn on_hub(name: &str, is_kcp: bool) -> Vec<Value> {
    let namespace = &target_namespace(name);
    let syncer = rbac::account(namespace, SYNCER);
    let on_target = [rule(READ, TARGET), subresource_rule(WRITE, TARGET, "status")];
    let heartbeat = json!({"metadata": {"labels": {HEARTBEAT_LABEL: "true"}}});

    let mut objects = vec![NAMESPACE.bare("", namespace)];
    // On kcp the controller comes in through the export.
    if !is_kcp {
        objects.push(rbac::binding(
            namespace,
            CONTROLLER,
            &roles::delivery(),
            &roles::controller(),
        ));
    }
    objects.push(LEASE.object(namespace, HEARTBEAT, heartbeat));
    objects.extend(given(&syncer, syncer_role(name)));
    objects.extend(given(&syncer, role("", namespace, on_target.map(|it| only(&[name], it)))));
    objects.push(content::binding(name));
    // It comes last, so that it shows that a join went through.
    objects.push(ACCOUNT.bare(namespace, SYNCER));
    objects
}

/// On kcp, the bindings that give the user of a client certificate the rights of a syncer.
pub(super) fn for_user(name: &str, user: &str) -> Vec<Value> {
    let namespace = &target_namespace(name);
    certificate::bindings(&on_hub(name, true), &rbac::account(namespace, SYNCER), namespace, user)
}

/// The syncer's namespace, account and rights. It applies any kind, so it may do anything.
pub(super) fn member_account() -> Vec<Value> {
    let everything = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]});
    let mut objects =
        vec![NAMESPACE.bare("", SYSTEM_NAMESPACE), ACCOUNT.bare(SYSTEM_NAMESPACE, SYNCER)];
    objects.extend(given(&rbac::account(SYSTEM_NAMESPACE, SYNCER), role("", SYNCER, [everything])));
    objects
}

pub(super) fn owner(workspace: &WorkspacePath, name: &str) -> String {
    format!("{workspace}/{name}")
}

pub(super) fn member_secret(owner: &str, credentials: &Credentials) -> Value {
    let fields = json!({
        "metadata": {"annotations": {TARGET_ANNOTATION: owner}},
        "type": "Opaque",
        "data": {"kubeconfig": STANDARD.encode(credentials.kubeconfig())},
    });
    SECRET.object(SYSTEM_NAMESPACE, HUB_CREDENTIALS, fields)
}

pub(super) fn deployment(name: &str, image: &str, credentials: &Credentials) -> Value {
    let labels = json!({"app.kubernetes.io/name": SYNCER});
    let probe = |path| json!({"httpGet": {"path": path, "port": "probes"}});
    let container = json!({
        "name": "syncer",
        "image": image,
        "command": [SYNCER],
        "args": [
            format!("--target={name}"),
            format!("--hub-kubeconfig={MOUNT}/kubeconfig"),
            format!("--health-probe-bind-address=:{PROBE_PORT}"),
            format!("--metrics-bind-address=:{METRICS_PORT}"),
        ],
        "ports": [
            {"name": "metrics", "containerPort": METRICS_PORT},
            {"name": "probes", "containerPort": PROBE_PORT},
        ],
        "livenessProbe": probe("/healthz"),
        "readinessProbe": probe("/readyz"),
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [{"name": "hub", "mountPath": MOUNT, "readOnly": true}],
    });
    let pod = json!({
        "serviceAccountName": SYNCER,
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": 65532,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
        "volumes": [{"name": "hub", "secret": {"secretName": HUB_CREDENTIALS}}],
    });
    // A new token makes a new pod.
    let expires = credentials.expires().map(|it| it.to_string()).unwrap_or_default();
    let annotations = json!({"berth.dev/first-token-expires": expires});
    let spec = json!({
        "replicas": 1,
        // Two syncers of one target would undo each other's work.
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod},
    });
    DEPLOYMENT.object(SYSTEM_NAMESPACE, SYNCER, json!({"spec": spec}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_syncer_reaches_only_its_own() {
        assert_eq!(
            rbac::rights(&[content::objects().to_vec(), on_hub("fra-1", false)].concat()),
            [
                "berth-content/berth-syncer: get secrets",
                "berth-target-fra-1/berth-syncer: get,list,watch targetallocations",
                "berth-target-fra-1/berth-syncer: patch,update targetallocations/status",
                "berth-target-fra-1/berth-syncer: get,update,patch leases heartbeat",
                "berth-target-fra-1/berth-syncer: create serviceaccounts/token berth-syncer",
                "/berth-target-fra-1: get,list,watch synctargets fra-1",
                "/berth-target-fra-1: patch,update synctargets/status fra-1",
            ]
        );
    }

    #[test]
    fn on_kcp_no_account_of_the_controllers_name_gets_a_right() {
        assert!(!Value::from(on_hub("fra-1", true)).to_string().contains(CONTROLLER));
    }
}
