//! Reads and writes objects as JSON, which polls far more cheaply than kubectl.

use http::Method;
use kube::Client;
use serde_json::Value;

use super::DEADLINE;

/// Calls by path. All but `call` fail the test if the server refuses.
pub(crate) trait Rest {
    /// The answer, or the HTTP status of a refusal with its words. The status is 0 if there was no answer.
    async fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value, (u16, String)>;

    /// The object, or null if there is none.
    async fn read(&self, path: &str) -> Value {
        match self.call(Method::GET, path, &Value::Null).await {
            Err((404, _)) => Value::Null,
            answer => answer.unwrap(),
        }
    }

    /// The objects of a collection.
    async fn items(&self, path: &str) -> Vec<Value> {
        match self.call(Method::GET, path, &Value::Null).await.unwrap()["items"].take() {
            Value::Array(items) => items,
            other => panic!("{path} lists {other}"),
        }
    }

    /// The shares that a collection of pages lists. One that its syncer has answered for has the field `report`.
    async fn shares(&self, pages: &str) -> Vec<Value> {
        let mut shares = Vec::new();
        for page in self.items(pages).await {
            let reports = || page["status"]["shares"].as_array().into_iter().flatten();
            for mut share in page["spec"]["shares"].as_array().cloned().unwrap_or_default() {
                let report = reports().find(|it| {
                    it["name"] == share["name"] && it["observedGeneration"] == share["generation"]
                });
                share["report"] = report.cloned().unwrap_or_default();
                shares.push(share);
            }
        }
        shares
    }

    /// Adds an object to a collection.
    async fn create(&self, path: &str, object: &Value) -> Value {
        self.call(Method::POST, path, object).await.unwrap()
    }

    /// Sends a merge patch.
    async fn merge(&self, path: &str, patch: &Value) -> Value {
        self.call(Method::PATCH, path, patch).await.unwrap()
    }

    /// Deletes an object, or all of a collection.
    async fn remove(&self, path: &str) {
        self.call(Method::DELETE, path, &Value::Null).await.unwrap();
    }
}

impl Rest for Client {
    async fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value, (u16, String)> {
        let format = match method {
            Method::PATCH if body.is_array() => "json-patch+json",
            Method::PATCH => "merge-patch+json",
            _ => "json",
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("Content-Type", format!("application/{format}"))
            .body(if body.is_null() { Vec::new() } else { body.to_string().into_bytes() })
            .unwrap();
        match tokio::time::timeout(DEADLINE, self.request_text(request)).await {
            Ok(Ok(text)) => Ok(serde_json::from_str(&text).unwrap_or(Value::String(text))),
            Ok(Err(kube::Error::Api(status))) => Err((status.code, status.message)),
            Ok(Err(error)) => Err((0, format!("{path}: {error}"))),
            Err(_) => Err((0, format!("{path}: no answer"))),
        }
    }
}

/// An object's condition of this type, or null if it has none for its present generation.
pub(crate) fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let current = |condition: &&Value| {
        let seen = &condition["observedGeneration"];
        condition["type"] == type_ && (seen.is_null() || *seen == object["metadata"]["generation"])
    };
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(current).unwrap_or(&Value::Null)
}

/// The paths of collections.
pub(crate) mod paths {
    pub(crate) const TARGETS: &str = "/apis/workload.kcp.io/v1alpha1/synctargets";
    pub(crate) const PLACEMENTS: &str = "/apis/placement.kcp.io/v1alpha1/workloadplacements";
    pub(crate) const WORKLOADS: &str = "/apis/workload.kcp.io/v1alpha1/workloads";
    pub(crate) const DECISIONS: &str = "/apis/placement.kcp.io/v1alpha1/placementdecisions";
    pub(crate) const ALLOCATIONS: &str = "/apis/placement.kcp.io/v1alpha1/targetallocations";
    /// Only the first release stored these.
    pub(crate) const BINDINGS: &str = "/apis/placement.kcp.io/v1alpha1/placementbindings";
    pub(crate) const LEASES: &str = "/apis/coordination.k8s.io/v1/leases";
    pub(crate) const EVENTS: &str = "/apis/events.k8s.io/v1/events";
    pub(crate) const DEPLOYMENTS: &str = "/apis/apps/v1/deployments";
    pub(crate) const PODS: &str = "/api/v1/pods";
    pub(crate) const NODES: &str = "/api/v1/nodes";
    pub(crate) const SECRETS: &str = "/api/v1/secrets";
    pub(crate) const CONTENT: &str = "/api/v1/namespaces/berth-content/secrets";
    pub(crate) const CONFIG_MAPS: &str = "/api/v1/configmaps";

    /// The part of a collection that is in one namespace.
    pub(crate) fn within(collection: &str, namespace: &str) -> String {
        let (api, resource) = collection.rsplit_once('/').unwrap();
        format!("{api}/namespaces/{namespace}/{resource}")
    }

    /// The pages of one target's allocation.
    pub(crate) fn of_target(target: &str) -> String {
        within(ALLOCATIONS, &format!("berth-target-{target}"))
    }

    /// One object of a collection.
    pub(crate) fn named(collection: &str, namespace: &str, name: &str) -> String {
        format!("{}/{name}", within(collection, namespace))
    }
}
