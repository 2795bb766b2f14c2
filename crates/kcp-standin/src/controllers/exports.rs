//! An export's identity and its endpoints.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::{Value, json};

use super::{Step, condition};
use crate::Shard;
use crate::json::{Lenient, digest};
use crate::kinds::{NAMESPACES, SLICES, WORKSPACES};
use crate::state::State;
use crate::store::{Cluster, Stored, World};

/// Where kcp keeps the key from which each export has its identity.
const IDENTITIES: &str = "kcp-system";

/// The hash of an export's key, or the step that gets it one. A key that is there already is used.
fn identity(state: &State, cluster: &Cluster, export: &Stored) -> Result<String, Box<Step>> {
    let name = &export.key.name;
    let is_key = |it: &&Stored| it.key.namespace == IDENTITIES && it.key.name == *name;
    if let Some(secret) = cluster.all(("", "secrets")).find(is_key) {
        let key = BASE64_STANDARD.decode(secret.object["data"]["key"].text()).unwrap_or_default();
        return Ok(digest(&[&String::from_utf8_lossy(&key)]));
    }
    if export.status()["identityHash"].is_string() || cluster.closing.is_cancelled() {
        return Ok(String::new());
    }
    let (path, body) = if cluster.get(NAMESPACES, IDENTITIES).is_some() {
        let is_tenancy = cluster.name == "root" && name == WORKSPACES.0;
        let key = if is_tenancy { &state.salt } else { export.metadata()["uid"].text() };
        let secret = json!({"metadata": {"name": name}, "stringData": {"key": key}});
        (format!("/api/v1/namespaces/{IDENTITIES}/secrets"), secret)
    } else {
        ("/api/v1/namespaces".to_owned(), json!({"metadata": {"name": IDENTITIES}}))
    };
    Err(Box::new(Step::Write { cluster: cluster.name.clone(), method: Method::POST, path, body }))
}

pub(super) fn step(state: &State, cluster: &Cluster, export: &Stored) -> Option<Step> {
    let name = &export.key.name;
    let found = match identity(state, cluster, export) {
        Ok(found) => found,
        Err(step) => return Some(*step),
    };
    let hash = export.status()["identityHash"].as_str().unwrap_or(&found);
    let problem = (hash != found).then_some("IdentityVerificationFailed");
    let status =
        json!({"identityHash": hash, "conditions": [condition(export, "IdentityValid", problem)]});
    let skipped =
        !export.metadata()["annotations"]["apiexports.apis.kcp.io/skip-endpointslice"].is_null();
    let lacks_slice =
        !skipped && !cluster.closing.is_cancelled() && cluster.get(SLICES, name).is_none();
    Step::status(export, &status).or_else(|| {
        lacks_slice.then(|| Step::Write {
            cluster: cluster.name.clone(),
            method: Method::POST,
            path: "/apis/apis.kcp.io/v1alpha1/apiexportendpointslices".into(),
            body: json!({
                "apiVersion": "apis.kcp.io/v1alpha1", "kind": "APIExportEndpointSlice",
                "metadata": {"name": name, "ownerReferences": [{
                    "apiVersion": export.object["apiVersion"], "kind": "APIExport", "name": name, "uid": export.metadata()["uid"],
                }]},
                "spec": {"export": {"path": cluster.path, "name": name}},
            }),
        })
    })
}

/// A shard is listed only while it holds a binding.
pub(super) fn endpoints(
    state: &State,
    world: &World,
    cluster: &Cluster,
    slice: &Stored,
) -> Option<Step> {
    let export = world.export(cluster, &slice.spec()["export"]);
    let endpoint = |shard: Shard| {
        let export = export
            .filter(|export| world.on(shard).any(|cluster| cluster.binding(export).is_some()))?;
        Some(
            json!({"url": format!("{}/services/apiexport/{}/{}", state.shard(shard).url, export.cluster, export.key.name)}),
        )
    };
    let endpoints: Vec<Value> = Shard::ALL.into_iter().filter_map(endpoint).collect();
    let conditions =
        [condition(slice, "APIExportValid", export.is_none().then_some("APIExportNotFound"))];
    Step::status(
        slice,
        &json!({"endpoints": (!endpoints.is_empty()).then_some(endpoints), "conditions": conditions}),
    )
}
