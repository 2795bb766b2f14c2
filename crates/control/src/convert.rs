//! From objects on the hub to what the Planner takes.

use std::collections::BTreeMap;

use berth_decision::Planner;
use berth_manifests::Content;
use berth_placement_api::names::SECRET_TOKEN_ANNOTATION;
use berth_placement_api::{
    FieldError, FieldPath, Kind, Malformed, Manifest, ManifestId, ManifestRef, Object, ObjectId,
    ObjectMeta, PlacementKey,
};
use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::{Address, Resource};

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

/// Gives the Planner an object or its deletion, and returns what is wrong with it.
pub(crate) fn pass_on<K: DeserializeOwned + Into<Object>>(
    planner: &mut Planner,
    kind: Kind,
    address: &Address,
    object: Option<Value>,
) -> Vec<FieldError> {
    let Some(object) = object else {
        let id = ObjectId::new(kind, &address.namespace, &address.name);
        planner.remove(&address.workspace, &id);
        return Vec::new();
    };
    match planner.upsert(&address.workspace, decode::<K>(kind, object)) {
        Ok(()) => Vec::new(),
        Err(invalid) => {
            tracing::warn!(object = %address, "{invalid}");
            invalid.errors
        }
    }
}

/// The data of the tenants' Secrets.
#[derive(Debug, Default)]
pub(crate) struct Secrets(HashMap<Address, SecretData>);

impl Secrets {
    /// That of a Secret beside a placement.
    pub(crate) fn get(&self, key: &PlacementKey, name: &str) -> Option<&SecretData> {
        self.0.get(&Address::new(Resource::Secret, &key.workspace, &key.namespace, name))
    }

    /// Gives each Secret of some content the data that its token stands for: the present data, or else the `saved`.
    pub(crate) fn fill(
        &self,
        key: &PlacementKey,
        saved: Option<&BTreeMap<String, SecretData>>,
        content: &mut Content,
    ) -> Result<(), String> {
        for manifest in &content.manifests {
            let Some(ManifestRef { name, .. }) =
                Some(ManifestRef::of(manifest)).filter(ManifestRef::is_secret)
            else {
                continue;
            };
            let token = &manifest["metadata"]["annotations"][SECRET_TOKEN_ANNOTATION];
            let mut known =
                self.get(key, &name).into_iter().chain(saved.and_then(|it| it.get(&name)));
            let found = known.find(|it| *token == it.token);
            let found = found.ok_or(
                "a Secret is wrapped in a Workload: store it as a Secret, as berth apply does",
            )?;
            content.secrets.insert(name, found.data.clone());
        }
        Ok(())
    }

    /// Takes a Secret or its deletion, and gives the Planner all of it but its data.
    pub(crate) fn take(&mut self, planner: &mut Planner, address: &Address, secret: Option<Value>) {
        let Some(secret) = secret else {
            self.0.remove(address);
            let (namespace, name) = (address.namespace.clone(), address.name.clone());
            let id = ManifestId { namespace, group: String::new(), kind: "Secret".into(), name };
            return planner.remove(&address.workspace, &id.into());
        };
        let uid = secret["metadata"]["uid"].as_str().unwrap_or_default();
        let redacted = berth_manifests::redact(&secret, uid);
        let token = redacted["metadata"]["annotations"][SECRET_TOKEN_ANNOTATION].as_str();
        let token = token.unwrap_or_default().to_owned();
        let data = berth_manifests::secret_data(&secret);
        self.0.insert(address.clone(), SecretData { token, data });
        if let Ok(manifest) = Manifest::new(redacted, &address.namespace)
            && let Err(invalid) = planner.upsert(&address.workspace, manifest)
        {
            tracing::warn!(object = %address, "{invalid}");
        }
    }
}
