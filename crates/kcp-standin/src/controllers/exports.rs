//! An export's identity and its endpoints.

use http::Method;
use serde_json::{Value, json};

use super::{Step, condition, identity_hash};
use crate::Shard;
use crate::kinds::SLICES;
use crate::state::State;
use crate::store::{Cluster, Stored, World};

pub(super) fn step(state: &State, cluster: &Cluster, export: &Stored) -> Option<Step> {
    let name = &export.key.name;
    let status = json!({
        "identityHash": identity_hash(state, &cluster.name, name),
        "conditions": [condition(export, "IdentityValid", None)],
    });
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
