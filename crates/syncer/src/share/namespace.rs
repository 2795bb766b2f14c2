//! Who may enter a namespace, and what keeps one from being removed.

use berth_placement_api::layout::{POD_SECURITY_PREFIX, SYSTEM_NAMESPACE, hashed};
use berth_placement_api::names::DEFAULT_NAMESPACE;
use berth_placement_api::{NamespaceMode, SyncTargetSpec};
use serde_json::{Value, json};

use super::{Cause, Share, marks};
use crate::client::{items, text};

pub(super) const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

/// A namespace on the member.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Namespace {
    pub(crate) name: String,
    pub(crate) uid: String,
    /// For whom the syncer made it, if it did.
    pub(crate) owner: Option<String>,
    pub(crate) level: String,
    pub(crate) terminating: bool,
}

impl Namespace {
    pub(crate) fn read(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let (name, owner) = (text(&metadata["name"]), text(&metadata["annotations"][marks::OWNER]));
        Self {
            name: name.to_owned(),
            uid: text(&metadata["uid"]).to_owned(),
            owner: (metadata["labels"][marks::OWNED] == seal(owner, name))
                .then(|| owner.to_owned()),
            level: text(&metadata["labels"][ENFORCE]).to_owned(),
            terminating: !metadata["deletionTimestamp"].is_null(),
        }
    }
}

fn seal(owner: &str, name: &str) -> String {
    hashed("", &[owner, name])
}

/// What a share must do about its namespace.
#[derive(Debug, PartialEq)]
pub(crate) enum NamespaceAction {
    Enter,
    /// Apply this first.
    Write(Value),
    Wait(Cause),
    Refused(Cause),
}

pub(crate) fn access(
    found: Option<&Namespace>,
    share: &Share,
    target: &SyncTargetSpec,
) -> NamespaceAction {
    let (name, owner) = (&share.spec().member_namespace, share.spec().owner());
    let level = json!(target.pod_security.unwrap_or_default());
    let manifest = |owner: &str| {
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {
            "name": name,
            "labels": {marks::OWNED: seal(owner, name), ENFORCE: level},
            "annotations": {marks::OWNER: owner},
        }})
    };
    let is_shared = match &target.shared_namespaces {
        Some(shared) => shared.contains(name),
        None => share.spec().namespaces == NamespaceMode::Same && name == DEFAULT_NAMESPACE,
    };
    let conflict = |what: &str| {
        NamespaceAction::Refused(Cause::new(
            Cause::CONFLICT,
            format!("the namespace {name} {what}"),
        ))
    };
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return NamespaceAction::Refused(Cause::new(
            "Invalid",
            format!("{name:?} is no name for a namespace"),
        ));
    }
    if name == SYSTEM_NAMESPACE || name.starts_with(POD_SECURITY_PREFIX) {
        return conflict("is berth's own: use another");
    }
    let Some(found) = found else { return NamespaceAction::Write(manifest(&owner)) };
    match &found.owner {
        _ if found.terminating => NamespaceAction::Wait(terminating(name)),
        Some(first) if *first != owner && !is_shared => conflict("belongs to another tenant"),
        Some(first) if level != found.level => NamespaceAction::Write(manifest(first)),
        None if !is_shared => conflict(
            "exists, and berth did not create it: use another, or list it in the target's sharedNamespaces",
        ),
        _ => NamespaceAction::Enter,
    }
}

pub(crate) fn terminating(name: &str) -> Cause {
    Cause::new("NamespaceTerminating", format!("the namespace {name} is still being deleted"))
}

/// Whether objects of this kind are mere traces of others.
pub(crate) fn is_trace(group: &str, kind: &str) -> bool {
    matches!(
        (group, kind),
        ("" | "events.k8s.io", "Event") | ("", "Endpoints") | ("coordination.k8s.io", "Lease")
    )
}

/// Whether an object that is left in a namespace is a reason to keep that.
pub(crate) fn keeps_namespace(group: &str, kind: &str, metadata: &Value) -> bool {
    match (group, kind, text(&metadata["name"])) {
        _ if !metadata["deletionTimestamp"].is_null() => false,
        ("", "PersistentVolumeClaim" | "Pod", _) => true,
        ("", "ServiceAccount", "default")
        | (
            "",
            "ConfigMap",
            "kube-root-ca.crt" | "openshift-service-ca.crt" | "istio-ca-root-cert",
        ) => false,
        // Its owner is judged in its place.
        _ => items(&metadata["ownerReferences"]).is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::share::fixtures::share;

    fn decide(found: Option<&Namespace>, spec: &Value, target: Value) -> NamespaceAction {
        let share = share("a", spec, Vec::new());
        access(found, &share, &serde_json::from_value(target).unwrap())
    }

    #[test]
    fn a_namespace_belongs_to_the_first_tenant() {
        let NamespaceAction::Write(made) = decide(None, &json!({}), json!({})) else { panic!() };
        let made = Namespace::read(&made);
        assert_eq!((made.owner.as_deref(), made.level.as_str()), (Some("root/shop"), "baseline"));
        assert_eq!(decide(Some(&made), &json!({}), json!({})), NamespaceAction::Enter);
        let guest = decide(Some(&made), &json!({"tenant": "guest"}), json!({}));
        assert!(matches!(guest, NamespaceAction::Refused(_)));
        let stricter = decide(Some(&made), &json!({}), json!({"podSecurity": "restricted"}));
        assert!(matches!(stricter, NamespaceAction::Write(_)));
    }

    #[test]
    fn a_foreign_namespace_must_be_shared() {
        let enters = |spec, target| {
            decide(Some(&Namespace::default()), &spec, target) == NamespaceAction::Enter
        };
        assert!(!enters(json!({}), json!({})));
        assert!(enters(json!({}), json!({"sharedNamespaces": ["shop"]})));
        assert!(enters(json!({"memberNamespace": "default"}), json!({})));
        assert!(!enters(json!({"memberNamespace": "default"}), json!({"sharedNamespaces": []})));
        assert!(!enters(
            json!({"memberNamespace": "default", "namespaces": "Isolated"}),
            json!({})
        ));
    }

    #[test]
    fn claims_and_strangers_keep_a_namespace() {
        let owned = json!({"name": "x", "ownerReferences": [{}]});
        assert!(keeps_namespace("", "PersistentVolumeClaim", &owned));
        assert!(keeps_namespace("", "ConfigMap", &json!({"name": "notes"})));
        assert!(!keeps_namespace("discovery.k8s.io", "EndpointSlice", &owned));
        assert!(!keeps_namespace("", "ServiceAccount", &json!({"name": "default"})));
    }
}
