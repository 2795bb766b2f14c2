//! kcp's admission. Each API server calls it as a webhook, so it sees whole objects, patched or not.

mod rules;
mod schemas;

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::claims;
use crate::front::{Caller, Refusal};
use crate::json::{Lenient, set};
use crate::kinds::{self, Resource};
use crate::state::State;
use crate::store::{Cluster, World};

/// A write that waits to be admitted.
struct Attempt<'a> {
    cluster: &'a str,
    kind: Resource<'a>,
    caller: Caller,
    /// The cluster and name of the export whose virtual workspace it came through.
    export: Option<(&'a str, &'a str)>,
    user: &'a Value,
    /// Null for a deletion.
    new: &'a Value,
    /// Null for a creation.
    old: &'a Value,
}

/// The webhook by which a logical cluster's API server asks. The stand-in's own writes pass it by.
pub(crate) fn webhook(state: &State, cluster: &str) -> Value {
    let conditions = [
        ("by-a-client", "!('system:masters' in request.userInfo.groups)"),
        (
            "stored",
            "!(request.resource.group in ['authorization.k8s.io', 'authentication.k8s.io'])",
        ),
    ];
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "admission.kcp.io", "labels": {kinds::SYSTEM_LABEL: "true"}},
        "webhooks": [{
            "name": "admission.kcp.io", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
            "clientConfig": {
                "url": format!("{}/{}/{cluster}", state.admission_url, state.salt),
                "caBundle": BASE64_STANDARD.encode(&state.sandbox.certificate().ca_pem),
            },
            "rules": [{
                "operations": ["CREATE", "UPDATE", "DELETE"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"],
            }],
            "matchConditions": conditions.map(|(name, expression)| json!({"name": name, "expression": expression})),
        }],
    })
}

/// Answers an AdmissionReview.
pub(crate) async fn answer(state: &State, path: &str, body: &[u8]) -> Result<Value, Refusal> {
    let cluster = path.strip_prefix(&format!("/{}/", state.salt)).ok_or_else(Refusal::not_found)?;
    let review: Value =
        serde_json::from_slice(body).map_err(|error| Refusal::new(400, error.to_string()))?;
    let request = &review["request"];
    let mut response = match admit(state, cluster, request).await {
        Ok(changes) => {
            json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(changes.to_string())})
        }
        Err(refusal) => json!({"allowed": false, "status": refusal.status()}),
    };
    response["uid"] = request["uid"].clone();
    Ok(json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}))
}

/// The JSON patch with which a write is admitted.
async fn admit(state: &State, cluster: &str, request: &Value) -> Result<Value, Refusal> {
    let user = &request["userInfo"];
    let (caller, export) = Caller::from_review(user).ok_or_else(Refusal::no_access)?;
    let kind = claims::resource(&request["resource"]);
    let attempt = Attempt {
        cluster,
        kind,
        caller,
        export,
        user,
        new: &request["object"],
        old: &request["oldObject"],
    };
    rules::check(state, &attempt).await?;

    let world = state.world.lock();
    let cluster = world.clusters.get(cluster).ok_or_else(Refusal::no_access)?;
    let subject = if attempt.new.is_null() { attempt.old } else { attempt.new };
    let mut labels = subject["metadata"]["labels"].strings();
    select(&world, cluster, &attempt, &mut labels)?;
    if attempt.new.is_null() {
        return Ok(json!([]));
    }
    let mut labelled = json!({"metadata": {"labels": labels}});
    if kind == kinds::BINDINGS {
        set(&mut labelled, &["spec"], attempt.new["spec"].clone());
    }
    labels.retain(|key, _| !key.starts_with(claims::LABEL_PREFIX));
    labels.extend(claims::labels(&world, cluster, kind, &labelled));
    let changes = [("labels", labels), ("annotations", annotations(cluster, &attempt))];
    let changes =
        changes.into_iter().filter(|(field, new)| *new != attempt.new["metadata"][field].strings());
    Ok(changes
        .map(
            |(field, new)| json!({"op": "add", "path": format!("/metadata/{field}"), "value": new}),
        )
        .collect())
}

/// Through a virtual workspace, a claimed object gets the labels that the claim selects, and must match it.
fn select(
    world: &World,
    cluster: &Cluster,
    attempt: &Attempt,
    labels: &mut BTreeMap<String, String>,
) -> Result<(), Refusal> {
    let export =
        attempt.export.and_then(|(home, name)| world.clusters.get(home)?.get(kinds::EXPORTS, name));
    let mut accepted =
        export.and_then(|export| cluster.binding(export)).into_iter().flat_map(claims::accepted);
    let Some(claim) =
        accepted.find(|claim| claims::resource(claim) == claims::claimed_as(attempt.kind))
    else {
        return Ok(());
    };
    if !attempt.new.is_null() {
        for (key, value) in claim["selector"]["matchLabels"].strings() {
            labels.entry(key).or_insert(value);
        }
    }
    if claims::covers(claim, labels) {
        Ok(())
    } else {
        Err(Refusal::forbidden("the object lacks the labels that the claim selects"))
    }
}

fn annotations(cluster: &Cluster, attempt: &Attempt) -> BTreeMap<String, String> {
    let mut annotations = attempt.new["metadata"]["annotations"].strings();
    annotations.remove(kinds::CLUSTER_ANNOTATION);
    let has_path = [kinds::EXPORTS, kinds::BINDINGS].contains(&attempt.kind)
        || annotations.contains_key(kinds::PATH_ANNOTATION);
    // As on kcp, the path is what the LogicalCluster says, which the workspace's administrator can change.
    if let Some(own) = cluster
        .get(kinds::LOGICAL_CLUSTERS, "cluster")
        .filter(|_| has_path && attempt.kind != kinds::LOGICAL_CLUSTERS)
    {
        let path = own.metadata()["annotations"][kinds::PATH_ANNOTATION].text();
        annotations.insert(kinds::PATH_ANNOTATION.into(), path.into());
    }
    if attempt.kind == kinds::WORKSPACES && attempt.old.is_null() {
        annotations.insert(
            kinds::OWNER_ANNOTATION.into(),
            json!({"username": attempt.user["username"]}).to_string(),
        );
    }
    annotations
}
