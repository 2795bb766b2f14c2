//! Workspaces are a bound kind like any other: `root` exports them, and every logical cluster binds that.

use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};

use super::provision::{self, Birth};
use crate::Error;
use crate::json::digest;
use crate::kinds::{self, BINDINGS, PATH_ANNOTATION, WORKSPACES};
use crate::state::State;
use crate::store::{Bound, Cluster, Server};

const EXPORT: &str = WORKSPACES.0;
const SCHEMA: &str = "v1.workspaces.tenancy.kcp.io";
const BINDING: &str = "tenancy.kcp.io-default";
const SCHEMAS: &str = "/apis/apis.kcp.io/v1alpha1/apiresourceschemas";

/// Serves Workspaces in a new logical cluster.
pub(super) async fn bind(state: &State, birth: &Birth, server: &Server) -> Result<(), Error> {
    let schema = if birth.owner.is_null() {
        export(server).await?
    } else {
        state
            .server("root")?
            .call(Method::GET, &format!("{SCHEMAS}/{SCHEMA}"), &Value::Null)
            .await?
    };
    let identity = digest(&[&state.salt]);
    let bound = Bound { binding: BINDING.into(), identity, schema: Arc::new(schema) };
    provision::bind(state, &birth.name, server, bound).await?;
    let binding = json!({
        "apiVersion": "apis.kcp.io/v1alpha2", "kind": "APIBinding",
        "metadata": {"name": BINDING, "annotations": {PATH_ANNOTATION: birth.path}},
        "spec": {"reference": {"export": {"path": "root", "name": EXPORT}}},
    });
    server.call(Method::POST, "/apis/apis.kcp.io/v1alpha2/apibindings", &binding).await.map(drop)
}

/// Whether a new logical cluster's binding has yet to report that it is bound.
pub(crate) fn is_pending(cluster: &Cluster) -> bool {
    cluster.get(BINDINGS, BINDING).is_some_and(|binding| binding.status()["phase"] != "Bound")
}

/// Makes the export, and gives its schema.
async fn export(root: &Server) -> Result<Value, Error> {
    let schema = json!({
        "apiVersion": "apis.kcp.io/v1alpha1", "kind": "APIResourceSchema",
        "metadata": {"name": SCHEMA}, "spec": kinds::workspaces(),
    });
    let export = json!({
        "apiVersion": "apis.kcp.io/v1alpha2", "kind": "APIExport",
        "metadata": {"name": EXPORT, "annotations": {PATH_ANNOTATION: "root"}},
        "spec": {"resources": [{"group": WORKSPACES.0, "name": WORKSPACES.1, "schema": SCHEMA}]},
    });
    root.call(Method::POST, "/apis/apis.kcp.io/v1alpha2/apiexports", &export).await?;
    root.call(Method::POST, SCHEMAS, &schema).await
}
