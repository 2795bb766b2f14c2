//! From objects on the hub to the caches and the Planner.

mod placement;
mod workspace;

use std::collections::BTreeMap;

use berth_placement_api::names::SECRET_TOKEN_ANNOTATION;
use berth_placement_api::{
    FieldError, FieldPath, Kind, Malformed, Manifest, ManifestId, Object, ObjectId, ObjectMeta,
    PlacementPolicy, PlacementPriorityClass, PlacementQuota, Workload,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_path_to_error::Segment;

pub(crate) use self::workspace::Workspace;
use crate::{Address, Controller, Resource};

/// The data of a tenant's Secret, which the Planner never sees.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SecretData {
    pub(crate) token: String,
    pub(crate) data: BTreeMap<String, String>,
}

impl std::fmt::Debug for SecretData {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SecretData").finish_non_exhaustive()
    }
}

/// Takes the status out of an object. One that cannot be read counts as none, and is written anew.
pub(crate) fn take_status<S: DeserializeOwned + Default>(object: &mut Value) -> S {
    let status = object.as_object_mut().and_then(|object| object.remove("status"));
    status.and_then(|status| serde_json::from_value(status).ok()).unwrap_or_default()
}

/// An object without the metadata that every write changes, or what is known of it if it cannot be read.
pub(crate) fn decode<K: DeserializeOwned + Into<Object>>(kind: Kind, mut object: Value) -> Object {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        for field in ["resourceVersion", "managedFields", "finalizers"] {
            metadata.remove(field);
        }
    }
    serde_path_to_error::deserialize::<_, K>(&object).map_or_else(
        |error| {
            let metadata = ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default();
            let error = FieldError::new(place_of(error.path()), error.inner().to_string());
            Malformed::new(kind, metadata, vec![error]).into()
        },
        Into::into,
    )
}

fn place_of(path: &serde_path_to_error::Path) -> FieldPath {
    path.iter().fold(FieldPath::default(), |place, segment| match segment {
        Segment::Seq { index } => place.index(*index),
        Segment::Map { key } => place.key(key),
        _ => place,
    })
}

impl Controller {
    /// Takes the newest version of an object, or its deletion.
    pub(crate) fn ingest(&mut self, address: &Address, object: Option<Value>) {
        match address.resource {
            Resource::Decision => self.take_decision(address, object),
            Resource::Placement => self.take_placement(address, object),
            Resource::Target => self.take_target(address, object),
            Resource::Heartbeat => self.take_heartbeat(address, object.as_ref()),
            Resource::Binding => self.take_binding(address, object),
            Resource::SecretCopy => self.take_copy(address, object.as_ref()),
            Resource::Revision => self.take_revision(address, object.as_ref()),
            Resource::Secret => self.take_secret(address, object),
            Resource::Policy => {
                self.take_governed::<PlacementPolicy>(Kind::PlacementPolicy, address, object);
            }
            Resource::Quota => {
                self.take_governed::<PlacementQuota>(Kind::PlacementQuota, address, object);
            }
            Resource::PriorityClass => {
                self.pass_on::<PlacementPriorityClass>(
                    Kind::PlacementPriorityClass,
                    address,
                    object,
                );
            }
            Resource::Workload => drop(self.pass_on::<Workload>(Kind::Workload, address, object)),
            Resource::Workspace => {
                self.pass_on::<berth_placement_api::Workspace>(Kind::Workspace, address, object);
            }
            Resource::PublishedDecision | Resource::SigDecision => {
                self.take_published(address, object.as_ref());
            }
            Resource::Profile => self.take_profile(address, object.as_ref()),
            Resource::Event => {}
        }
    }

    /// Gives the Planner an object or its deletion, and returns what is wrong with it.
    pub(crate) fn pass_on<K: DeserializeOwned + Into<Object>>(
        &mut self,
        kind: Kind,
        address: &Address,
        object: Option<Value>,
    ) -> Vec<FieldError> {
        let Some(object) = object else {
            let id = ObjectId::new(kind, &address.namespace, &address.name);
            self.planner.remove(&address.workspace, &id);
            return Vec::new();
        };
        match self.planner.upsert(&address.workspace, decode::<K>(kind, object)) {
            Ok(()) => Vec::new(),
            Err(invalid) => {
                tracing::warn!(object = %address, "{invalid}");
                invalid.errors
            }
        }
    }

    fn take_secret(&mut self, address: &Address, secret: Option<Value>) {
        let Some(secret) = secret else {
            self.secrets.remove(address);
            let (namespace, name) = (address.namespace.clone(), address.name.clone());
            let id = ManifestId { namespace, group: String::new(), kind: "Secret".into(), name };
            return self.planner.remove(&address.workspace, &id.into());
        };
        let uid = secret["metadata"]["uid"].as_str().unwrap_or_default();
        let redacted = berth_manifests::redact(&secret, uid);
        let token = redacted["metadata"]["annotations"][SECRET_TOKEN_ANNOTATION].as_str();
        let token = token.unwrap_or_default().to_owned();
        let data = berth_manifests::secret_data(&secret);
        self.secrets.insert(address.clone(), SecretData { token, data });
        if let Ok(manifest) = Manifest::new(redacted, &address.namespace)
            && let Err(invalid) = self.planner.upsert(&address.workspace, manifest)
        {
            tracing::warn!(object = %address, "{invalid}");
        }
    }
}
