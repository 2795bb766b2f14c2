//! What a syncer reports where its member and the hub's bindings disagree.

use super::resource::{is_default, parts};
use crate::layout::record_name;
use crate::{DeletionPolicy, NamespaceMode, PlacementBindingSpec, PlacementRef};

parts! {
    /// A share that runs without a binding or, on a restored hub, otherwise than its binding says.
    pub struct UnmatchedShare {
        /// The name that its binding has, or had.
        pub binding: String,
        /// Its placement. The name is empty if the member has not recorded it.
        pub placement_ref: PlacementRef,
        /// Whether the hub has a binding for it, and the member runs nothing of it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub absent: bool,
        /// The logical cluster of the placement's workspace.
        #[serde(default, skip_serializing_if = "is_default")]
        pub tenant: String,
        /// The uid of the SyncTarget that it was placed for.
        #[serde(default, skip_serializing_if = "is_default")]
        pub cluster_uid: Option<String>,
        /// Its namespace on the member.
        #[serde(default, skip_serializing_if = "is_default")]
        pub member_namespace: String,
        /// The revision that it runs.
        #[serde(default, skip_serializing_if = "is_default")]
        pub revision: String,
        /// The replicas that it was given.
        #[schemars(range(min = 0, max = 1_000_000))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub replicas: i32,
        /// What the deletion of its placement is to do to it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub deletion_policy: DeletionPolicy,
        /// The uid that the WorkloadPlacement CRD had.
        #[serde(default, skip_serializing_if = "is_default")]
        pub definition_uid: Option<String>,
    }
}

impl UnmatchedShare {
    /// Whether its placement is known, so that a binding can be written for it.
    pub fn is_named(&self) -> bool {
        record_name(&self.placement_ref.key()) == self.binding
    }

    /// The binding that it amounts to on this target, without the manifests.
    pub fn spec(&self, target: &str) -> PlacementBindingSpec {
        let is_same = self.member_namespace == self.placement_ref.namespace;
        PlacementBindingSpec {
            placement_ref: self.placement_ref.clone(),
            tenant: self.tenant.clone(),
            cluster_name: target.to_owned(),
            cluster_uid: self.cluster_uid.clone(),
            member_namespace: self.member_namespace.clone(),
            namespaces: if is_same { NamespaceMode::Same } else { NamespaceMode::Isolated },
            revision: self.revision.clone(),
            replicas: self.replicas,
            deletion_policy: self.deletion_policy,
            definition_uid: self.definition_uid.clone(),
            ..PlacementBindingSpec::default()
        }
    }
}

impl std::fmt::Display for UnmatchedShare {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.is_named() { self.placement_ref.key().fmt(f) } else { f.write_str(&self.binding) }
    }
}
