//! Leaving rolling updates, which server-side apply alone cannot do.
//!
//! The server fills in `rollingUpdate` by default. No manager owns that, so no apply removes it, and it is
//! invalid beside any other type.

use serde_json::{Value, json};

use crate::client::{Fault, MANAGER, Server, items};

/// The managers are sorted by time, so a write by the workload's controller can move an entry.
const RELEASE_TRIES: usize = 8;

/// The field of a workload's spec that an apply was refused for in this way.
pub(super) fn blamed(fault: &Fault, body: &Value) -> Option<&'static str> {
    ["strategy", "updateStrategy"].into_iter().find(|field| {
        let strategy = &body["spec"][field];
        fault.is(422)
            && fault.to_string().contains(&format!("spec.{field}.rollingUpdate"))
            && strategy["type"].as_str().is_some_and(|it| it != "RollingUpdate")
            && strategy["rollingUpdate"].is_null()
    })
}

/// Sets the type that `body` has, and takes away what the server had filled in.
pub(super) async fn switch(
    member: &Server,
    path: &str,
    field: &str,
    body: &Value,
) -> Result<(), Fault> {
    let change = json!({
        "metadata": {"uid": body["metadata"]["uid"]},
        "spec": {field: {"type": body["spec"][field]["type"], "rollingUpdate": null}},
    });
    member.patch(path, &change).await?;
    // If the patch kept its claim on the type, no later manifest could drop that.
    for _ in 1..RELEASE_TRIES {
        match release(member, path).await {
            Err(fault) if fault.is(422) => {}
            other => return other,
        }
    }
    release(member, path).await
}

/// Removes the syncer's entry for patches from an object's managers, unless that has moved since it was read.
async fn release(member: &Server, path: &str) -> Result<(), Fault> {
    let object = member.get_metadata(path).await?.unwrap_or_default();
    let mut managers = items(&object["metadata"]["managedFields"]).iter().enumerate();
    let claim = managers.find(|(_, it)| it["manager"] == MANAGER && it["operation"] == "Update");
    let Some((index, claim)) = claim else { return Ok(()) };
    let at = format!("/metadata/managedFields/{index}");
    let change = json!([{"op": "test", "path": at, "value": claim}, {"op": "remove", "path": at}]);
    member.patch(path, &change).await.map(drop)
}
