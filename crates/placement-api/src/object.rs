//! Anything that a plan can be given.

use std::fmt;
use std::sync::Arc;

use k8s_openapi::Resource;

use crate::key::namespace_of;
use crate::{
    FieldError, Manifest, ObjectMeta, PlacementDecision, PlacementPolicy, PlacementPriorityClass,
    PlacementQuota, SyncTarget, Workload, WorkloadKind, WorkloadPlacement, Workspace,
    WorkspacePath,
};

macro_rules! objects {
    ($($kind:ident),*) => {
        /// The kinds that berth itself reads.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        #[non_exhaustive]
        pub enum Kind {
            $(#[doc = concat!("[`", stringify!($kind), "`].")] $kind,)*
        }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            /// What an object has as its `kind`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $kind::KIND,)* }
            }

            /// What an object has as its `apiVersion`.
            pub fn api_version(self) -> &'static str {
                match self { $(Self::$kind => $kind::API_VERSION,)* }
            }

            /// The API group.
            pub fn group(self) -> &'static str {
                match self { $(Self::$kind => $kind::GROUP,)* }
            }
        }

        /// One object of any kind. A clone is cheap.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Object {
            $(#[doc = concat!("A [`", stringify!($kind), "`].")] $kind(Arc<$kind>),)*
            /// Somebody else's object, which a placement may select.
            Manifest(Manifest),
            /// An object of berth's that could not be read.
            Malformed(Arc<Malformed>),
        }

        impl Object {
            /// The whole object, if it is one of berth's own and could be read.
            pub fn own_json(&self) -> Option<serde_json::Value> {
                match self {
                    $(Self::$kind(object) => serde_json::to_value(object).ok(),)*
                    Self::Manifest(_) | Self::Malformed(_) => None,
                }
            }

            /// The kind and the metadata, unless it is a manifest.
            #[inline]
            pub fn header(&self) -> Option<(Kind, &ObjectMeta)> {
                match self {
                    $(Self::$kind(object) => Some((Kind::$kind, &object.metadata)),)*
                    Self::Malformed(object) => Some((object.kind, &object.metadata)),
                    Self::Manifest(_) => None,
                }
            }
        }

        $(impl From<$kind> for Object {
            fn from(object: $kind) -> Self {
                Self::$kind(Arc::new(object))
            }
        })*
    };
}

objects!(
    SyncTarget,
    WorkloadPlacement,
    PlacementDecision,
    PlacementPolicy,
    PlacementPriorityClass,
    PlacementQuota,
    WorkloadKind,
    Workload,
    Workspace
);

impl Kind {
    /// Whether its objects live in a namespace.
    pub fn is_namespaced(self) -> bool {
        matches!(self, Self::WorkloadPlacement | Self::PlacementDecision | Self::Workload)
    }
}

impl Object {
    /// Everything that is wrong with it, as far as that shows without other objects.
    pub fn validate(&self) -> Vec<FieldError> {
        crate::validate::object(self)
    }

    /// Whether it was read from a hub, which shows in its having a uid.
    pub fn is_stored(&self) -> bool {
        match self {
            Self::Manifest(manifest) => manifest.object()["metadata"]["uid"].is_string(),
            _ => self.header().is_some_and(|(_, metadata)| metadata.uid.is_some()),
        }
    }

    /// Its identity within its workspace.
    pub fn id(&self) -> ObjectId {
        match (self, self.header()) {
            (Self::Manifest(manifest), _) => manifest.id().clone().into(),
            (_, Some((kind, metadata))) => ObjectId::new(
                kind,
                namespace_of(metadata),
                metadata.name.as_deref().unwrap_or_default(),
            ),
            (_, None) => ObjectId::default(),
        }
    }
}

impl From<Manifest> for Object {
    fn from(manifest: Manifest) -> Self {
        Self::Manifest(manifest)
    }
}

impl From<Malformed> for Object {
    fn from(malformed: Malformed) -> Self {
        Self::Malformed(Arc::new(malformed))
    }
}

/// What is known of an object that could not be read. It is there, so nothing of it is deleted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Malformed {
    /// Its kind.
    pub kind: Kind,
    /// As much of its metadata as could be read.
    pub metadata: ObjectMeta,
    /// Why it could not be read.
    pub errors: Vec<FieldError>,
}

impl Malformed {
    /// An object of this kind that could not be read for these reasons.
    pub fn new(kind: Kind, metadata: ObjectMeta, errors: Vec<FieldError>) -> Self {
        Self { kind, metadata, errors }
    }
}

/// The identity of an object within its workspace. It prints as `SyncTarget fra-1`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct ObjectId {
    /// The API group, which is empty for the core group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// The namespace, which is empty for berth's cluster-scoped kinds.
    pub namespace: String,
    /// The name.
    pub name: String,
}

impl ObjectId {
    /// One of berth's own objects. A cluster-scoped kind ignores the namespace, and for
    /// any other the empty one is `default`.
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        let namespace =
            if namespace.is_empty() { crate::names::DEFAULT_NAMESPACE } else { namespace };
        Self {
            group: kind.group().to_owned(),
            kind: kind.name().to_owned(),
            namespace: if kind.is_namespaced() { namespace } else { "" }.to_owned(),
            name: name.to_owned(),
        }
    }

    /// The kind, if it is one that berth itself reads.
    pub fn own_kind(&self) -> Option<Kind> {
        Kind::ALL.iter().copied().find(|k| k.name() == self.kind && k.group() == self.group)
    }
}

impl From<crate::ManifestId> for ObjectId {
    fn from(id: crate::ManifestId) -> Self {
        Self { group: id.group, kind: id.kind, namespace: id.namespace, name: id.name }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// An object, and the workspace that it is in.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Input {
    /// The workspace.
    pub workspace: WorkspacePath,
    /// The object.
    pub object: Object,
}

impl Input {
    /// This object in this workspace.
    pub fn new(workspace: WorkspacePath, object: impl Into<Object>) -> Self {
        Self { workspace, object: object.into() }
    }
}
