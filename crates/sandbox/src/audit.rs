//! Who asked an API server for what.

use serde_json::{Value, json};

/// The users of the control plane itself, whose requests are not recorded.
pub(crate) const CONTROL_PLANE: &str = "sandbox-control-plane";

/// A request that an API server has answered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// Who asked, such as `system:serviceaccount:berth-system:berth-controller`.
    pub user: String,
    /// The verb, as RBAC knows it.
    pub verb: String,
    /// The resource, such as `leases`, or nothing for a path such as `/version`.
    pub resource: String,
    /// The subresource, such as `status`, or nothing.
    pub subresource: String,
    /// The object's namespace, or nothing.
    pub namespace: String,
    /// The object's name, or nothing.
    pub name: String,
    /// The HTTP status of the answer.
    pub code: u16,
}

impl Request {
    /// Whether it asked for a change, whatever came of it.
    pub fn is_write(&self) -> bool {
        matches!(&*self.verb, "create" | "update" | "patch" | "delete" | "deletecollection")
    }
}

pub(crate) fn policy() -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived", "ResponseStarted"],
        "rules": [
            {"level": "None", "users": ["system:apiserver", CONTROL_PLANE]},
            {"level": "Metadata"},
        ],
    })
}

/// The requests in a log, less a last line that is still being written.
pub(crate) fn parse(log: &str) -> Vec<Request> {
    let request = |event: Value| {
        let text =
            |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or("").to_owned();
        Request {
            user: text("/user/username"),
            verb: text("/verb"),
            resource: text("/objectRef/resource"),
            subresource: text("/objectRef/subresource"),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            code: event["responseStatus"]["code"].as_u64().unwrap_or(0) as u16,
        }
    };
    log.lines().filter_map(|line| serde_json::from_str(line).ok()).map(request).collect()
}
