//! The admission policy that keeps `kubectl delete --cascade=orphan` from being lost.
//!
//! That command only adds the finalizer `orphan`, which the garbage collector removes at once. A controller
//! that is down or slow would then see an ordinary deletion, and remove the workloads. The policy keeps the
//! finalizer in place until the controller has written the wish into the placement's spec.

use berth_placement_api::names::FINALIZER;
use serde_json::{Value, json};

use crate::Error;
use crate::api::Api;
use crate::api::kinds::{ADMISSION_BINDING, ADMISSION_POLICY, PLACEMENT};

const NAME: &str = "berth-keep-orphan-finalizer";

/// The policy and its binding.
pub(super) fn objects() -> Vec<Value> {
    let has = |object: &str, finalizer: &str| {
        format!(
            "has({object}.metadata.finalizers) && '{finalizer}' in {object}.metadata.finalizers"
        )
    };
    let policy = json!({"spec": {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [{
            "apiGroups": [PLACEMENT.group()],
            "apiVersions": ["*"],
            "operations": ["UPDATE"],
            "resources": [PLACEMENT.plural],
        }]},
        "matchConditions": [
            {"name": "was-being-orphaned", "expression": has("oldObject", "orphan")},
            {"name": "has-workloads", "expression": has("object", FINALIZER)},
        ],
        "validations": [{
            "expression": "'orphan' in object.metadata.finalizers || (has(object.spec) && \
                has(object.spec.deletionPolicy) && object.spec.deletionPolicy == 'Orphan')",
            "message": "the finalizer orphan must stay until berth's controller has seen it and has \
                set spec.deletionPolicy to Orphan, or else the workloads would be deleted",
        }],
    }});
    let binding = json!({"spec": {"policyName": NAME, "validationActions": ["Deny"]}});
    vec![ADMISSION_POLICY.object("", NAME, policy), ADMISSION_BINDING.object("", NAME, binding)]
}

/// Refuses a hub on which that command could remove the workloads that it is meant to keep.
pub(super) async fn check_is_served(api: &Api) -> Result<(), Error> {
    if api.serves(ADMISSION_POLICY).await? {
        return Ok(());
    }
    Err(Error::Declined(format!(
        "the hub does not serve {} in {}, so nothing was installed: berth needs Kubernetes 1.30 or later",
        ADMISSION_POLICY.name, ADMISSION_POLICY.api_version
    )))
}
