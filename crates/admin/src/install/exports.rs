//! berth's APIs as kcp takes them: schemas, exports and bindings.

use berth_placement_api::WorkspacePath;
use berth_placement_api::layout::{
    GOVERNANCE_EXPORT, INTEROP_EXPORT, PROVIDERS_EXPORT, TENANTS_EXPORT, hashed,
};
use berth_placement_api::names::{HEARTBEAT_LABEL, SECRET_COPY, SECRET_LABEL, SECRET_SOURCE};
use serde_json::{Value, json};

use crate::api::Kind;
use crate::api::kinds::{
    ALLOCATION, API_BINDING, EXPORT, PLACEMENT, POLICY, PROFILE, PUBLISHED, QUOTA, SCHEMA,
    SIG_DECISION, TARGET, WORKLOAD, WORKSPACE,
};
use crate::json::Parts;
use crate::rbac::READ;

#[derive(Clone, Copy)]
pub(crate) struct Export {
    pub(crate) name: &'static str,
    kinds: &'static [Kind],
    claims: &'static [Claim],
    /// All that the controller does through it.
    pub(super) verbs: &'static [&'static str],
}

/// What an export asks of a workspace beyond its own kinds.
struct Claim {
    group: &'static str,
    resource: &'static str,
    verbs: &'static [&'static str],
    /// The label to which a binding narrows it.
    label: Option<(&'static str, &'static str)>,
}

pub(crate) const GOVERNANCE: Export = Export {
    name: GOVERNANCE_EXPORT,
    kinds: &[POLICY, QUOTA],
    claims: &[Claim { group: "tenancy.kcp.io", resource: "workspaces", verbs: READ, label: None }],
    verbs: &["get", "list", "watch", "update", "patch"],
};

pub(crate) const TENANTS: Export = Export {
    name: TENANTS_EXPORT,
    kinds: &[PLACEMENT, WORKLOAD],
    claims: &[
        Claim {
            group: "",
            resource: "secrets",
            verbs: READ,
            label: Some((SECRET_LABEL, SECRET_SOURCE)),
        },
        // It serves events.k8s.io too.
        Claim { group: "", resource: "events", verbs: &["create"], label: None },
    ],
    verbs: &["get", "list", "watch", "create", "update", "patch"],
};

pub(crate) const PROVIDERS: Export = Export {
    name: PROVIDERS_EXPORT,
    kinds: &[TARGET, ALLOCATION],
    claims: &[
        Claim {
            group: "authorization.k8s.io",
            resource: "subjectaccessreviews",
            verbs: &["create"],
            label: None,
        },
        Claim {
            group: "coordination.k8s.io",
            resource: "leases",
            verbs: READ,
            label: Some((HEARTBEAT_LABEL, "true")),
        },
        Claim {
            group: "",
            resource: "secrets",
            verbs: &["get", "list", "watch", "create", "delete"],
            label: Some((SECRET_LABEL, SECRET_COPY)),
        },
    ],
    verbs: &["get", "list", "watch", "create", "update", "patch", "delete"],
};

/// No workspace needs it, and one that has the SIG's CRDs of its own cannot bind it.
pub(crate) const INTEROP: Export = Export {
    name: INTEROP_EXPORT,
    kinds: &[PUBLISHED, SIG_DECISION, PROFILE],
    claims: &[],
    verbs: &["get", "list", "watch", "create", "patch", "delete"],
};

pub(crate) const EXPORTS: [Export; 4] = [GOVERNANCE, TENANTS, PROVIDERS, INTEROP];

impl Claim {
    /// `identity` is the hash of kcp's export of Workspaces, the one claimed kind that is not built in.
    fn object(&self, identity: &str) -> Value {
        let mut claim =
            json!({"group": self.group, "resource": self.resource, "verbs": self.verbs});
        if self.group == WORKSPACE.group() {
            claim["identityHash"] = identity.into();
        }
        claim
    }

    fn selector(&self) -> Value {
        match self.label {
            Some((key, value)) => json!({"matchLabels": {key: value}}),
            None => json!({"matchAll": true}),
        }
    }

    /// Without a default selector, a binding that a type of workspace makes would take every Secret.
    fn offered(&self, identity: &str) -> Value {
        let mut claim = self.object(identity);
        claim["defaultSelector"] = self.selector();
        claim
    }

    fn accepted(&self, identity: &str) -> Value {
        let mut claim = self.object(identity);
        claim["state"] = "Accepted".into();
        claim["selector"] = self.selector();
        claim
    }
}

impl Export {
    pub(super) fn has(&self, crd: &Value) -> bool {
        self.kinds.iter().any(|kind| crd.name() == format!("{}.{}", kind.plural, kind.group()))
    }

    /// Whether its virtual workspace serves a resource, as its own or by a claim.
    pub(crate) fn serves(&self, resource: &str) -> bool {
        self.kinds.iter().any(|it| it.plural == resource)
            || self.claims.iter().any(|it| it.resource == resource)
    }

    pub(super) fn first_kind(&self) -> Kind {
        self.kinds[0]
    }

    /// Its schemas, and then the APIExport that points to them.
    pub(super) fn objects(&self, crds: &[Value], identity: &str) -> Vec<Value> {
        let mut objects: Vec<Value> = crds.iter().filter(|it| self.has(it)).map(schema).collect();
        let resource = |schema: &Value| {
            json!({
                "group": schema["spec"]["group"],
                "name": schema["spec"]["names"]["plural"],
                "schema": schema.name(),
                "storage": {"crd": {}},
            })
        };
        let spec = json!({
            "resources": objects.iter().map(resource).collect::<Value>(),
            "permissionClaims": self.claims.iter().map(|it| it.offered(identity)).collect::<Value>(),
        });
        objects.push(EXPORT.object("", self.name, json!({"spec": spec})));
        objects
    }

    /// The APIBinding that accepts its claims, each as narrowly as will do.
    pub(super) fn binding(&self, home: &WorkspacePath, identity: &str) -> Value {
        let spec = json!({
            "reference": {"export": {"path": home, "name": self.name}},
            "permissionClaims": self.claims.iter().map(|it| it.accepted(identity)).collect::<Value>(),
        });
        API_BINDING.object("", self.name, json!({"spec": spec}))
    }
}

/// The APIResourceSchema of a CRD. It cannot be changed, so its name starts with a digest of it.
fn schema(crd: &Value) -> Value {
    let mut spec = crd["spec"].clone();
    for version in spec["versions"].as_array_mut().into_iter().flatten() {
        version["schema"] = version["schema"]["openAPIV3Schema"].take();
    }
    spec.sort_all_objects();
    let name = format!("h{}.{}", hashed("", &[&spec.to_string()]), crd.name());
    SCHEMA.object("", &name, json!({"spec": spec}))
}

#[cfg(test)]
mod tests {
    use berth_placement_api::{crds, multicluster};

    use super::*;

    #[test]
    fn a_schema_has_no_wrapper_and_a_name_that_follows_its_content() {
        let mut crd = crds().remove(0);
        let before = schema(&crd);
        assert_eq!(before["spec"]["versions"][0]["schema"]["type"], "object");
        let (prefix, rest) = before.name().split_once('.').unwrap();
        assert!(prefix.starts_with('h') && rest == "synctargets.workload.kcp.io");
        crd["spec"]["names"]["shortNames"] = json!(["other"]);
        assert_ne!(schema(&crd).name(), before.name());
    }

    #[test]
    fn a_binding_accepts_the_very_claims_of_its_export() {
        for export in EXPORTS {
            let offered =
                export.objects(&[crds(), multicluster::crds()].concat(), "hash").pop().unwrap();
            assert_eq!(offered.items("/spec/resources").len(), export.kinds.len());
            let mut accepted = export.binding(&WorkspacePath::root(), "hash");
            for claim in accepted["spec"]["permissionClaims"].as_array_mut().unwrap() {
                let is_narrow = claim["selector"]["matchLabels"][SECRET_LABEL].is_string();
                assert_eq!(is_narrow, claim["resource"] == "secrets");
                assert!(claim.items("/verbs").iter().all(|it| export.verbs.contains(&it.text(""))));
                claim.discard("", "state");
                claim["defaultSelector"] = claim["selector"].take();
                claim.discard("", "selector");
            }
            assert_eq!(accepted["spec"]["permissionClaims"], offered["spec"]["permissionClaims"]);
        }
    }
}
