//! One request on its way to the hub, and what its outcome proves.

use std::fmt;
use std::time::Duration;

use berth_control::{Action, Address, Answer, Resource};
use berth_hub::{Collection, Error};
use http::Method;
use kube::Client;
use serde_json::json;

use crate::kinds::{Kind, collection, unserved};

/// The words of those 500s that come before anything is stored.
const CERTAIN_500S: [&str; 4] =
    ["too large", "larger than max", "failed calling webhook", "admission webhook"];

/// What Kubernetes asks for with a 429. The call keeps its place meanwhile, or the next of a backlog would follow at once.
const THROTTLED_FOR: Duration = Duration::from_secs(1);

/// A request that has found its URL.
pub struct Call {
    client: Client,
    resource: Resource,
    objects: Collection,
    name: String,
    action: Action,
}

/// The body is left out, because it may be a Secret.
impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Call").field(&self.objects.path_of(&self.name)).finish()
    }
}

impl Call {
    pub(crate) fn new(client: Client, cluster: &str, address: &Address, action: Action) -> Self {
        let objects =
            collection(address.resource).in_cluster(cluster).in_namespace(&address.namespace);
        Self { client, resource: address.resource, objects, name: address.name.clone(), action }
    }

    /// Sends it once, and waits no longer than `deadline`. "Too many requests" is passed on a second late.
    pub async fn send(self, deadline: Duration) -> Answer {
        let Self { client, resource, objects, name, action } = self;
        let own = objects.path_of(&name);
        let (method, path, body) = match action {
            Action::Get => (Method::GET, own, None),
            Action::Create(object) => (Method::POST, objects.path(), Some(object)),
            Action::Replace(mut object) => {
                // This stops the server from tracking who owns each field, in this write and in the later ones.
                if matches!(resource, Resource::Allocation | Resource::Decision) {
                    object["metadata"]["managedFields"] = json!([{}]);
                }
                (Method::PUT, own, Some(object))
            }
            Action::Patch(patch) => (Method::PATCH, own, Some(patch)),
            Action::PatchStatus(patch) => (Method::PATCH, own + "/status", Some(patch)),
            Action::Delete { uid, resource_version } => {
                let given = |text: String| Some(text).filter(|text| !text.is_empty());
                let preconditions =
                    json!({"uid": given(uid), "resourceVersion": given(resource_version)});
                let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": preconditions});
                (Method::DELETE, own, Some(options))
            }
        };
        // The server gives up when the client does, so that a write cannot land long after.
        let mut path = format!("{path}?timeout={}s", deadline.as_secs().max(1));
        if matches!(method, Method::POST | Method::PUT | Method::PATCH) {
            // The server would parse the body once more, for warnings that nobody reads.
            path.push_str("&fieldValidation=Ignore");
        }
        match berth_hub::call(&client, method, &path, body.as_ref(), deadline).await {
            Ok(object) => Answer::Done(object),
            Err(error) if Kind::Objects(resource).is_optional() && is_unserved(&error) => {
                Answer::Refused(unserved(resource))
            }
            Err(error) => {
                if error.code() == Some(429) {
                    tokio::time::sleep(THROTTLED_FOR).await;
                }
                classify(&error, objects.plural(), &name)
            }
        }
    }
}

/// A 404 for an object or a namespace has its name.
fn is_unserved(error: &Error) -> bool {
    let Error::Api(status) = error else { return false };
    status.code == 404 && status.details.as_ref().is_none_or(|details| details.name.is_empty())
}

fn classify(error: &Error, plural: &str, name: &str) -> Answer {
    let reason = error.to_string();
    match (error, error.code()) {
        _ if error.is_absence_of(plural, name) => Answer::NotFound,
        (_, Some(409)) => Answer::Conflict,
        (_, Some(500)) if CERTAIN_500S.iter().any(|words| reason.contains(words)) => {
            Answer::Refused(reason)
        }
        // 408 and 499 say that somebody stopped waiting.
        (Error::Connect(_) | Error::Config(_), _) | (_, Some(400..=407 | 410..=498)) => {
            Answer::Refused(reason)
        }
        _ => Answer::Unknown(reason),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_call_that_is_throttled_keeps_its_place_for_a_while() {
        let refuse = tower::service_fn(|_| async {
            let status = json!({"kind": "Status", "status": "Failure", "code": 429});
            let body = kube::client::Body::from(status.to_string().into_bytes());
            http::Response::builder().status(429).body(body)
        });
        let root = berth_placement_api::WorkspacePath::root();
        let address = Address::new(Resource::Placement, &root, "shop", "web");
        let call = Call::new(Client::new(refuse, "shop"), "", &address, Action::Get);
        let start = std::time::Instant::now();
        assert!(matches!(call.send(Duration::from_mins(1)).await, Answer::Refused(_)));
        assert!(start.elapsed() >= THROTTLED_FOR);
    }

    #[test]
    fn only_what_certainly_had_no_effect_is_refused() {
        let word = |error: Error| match classify(&error, "secrets", "a") {
            Answer::Done(_) => "done",
            Answer::NotFound => "absent",
            Answer::Conflict => "conflict",
            Answer::Refused(_) => "refused",
            Answer::Unknown(_) => "unknown",
        };
        for (code, message, kind, expected) in [
            (404, "", "secrets", "absent"),
            (404, "", "namespaces", "refused"),
            (409, "", "secrets", "conflict"),
            (403, "", "secrets", "refused"),
            (413, "", "", "refused"),
            (429, "", "", "refused"),
            (408, "", "", "unknown"),
            (500, "etcdserver: request is too large", "", "refused"),
            (500, "trying to send message larger than max (2200000 vs. 2097152)", "", "refused"),
            (500, "etcdserver: request timed out", "", "unknown"),
            (503, "", "", "unknown"),
            (504, "", "", "unknown"),
        ] {
            let status =
                json!({"code": code, "message": message, "details": {"kind": kind, "name": "a"}});
            assert_eq!(
                word(Error::Api(serde_json::from_value(status).unwrap())),
                expected,
                "{code} {message}"
            );
        }
        assert_eq!(word(Error::Connect(String::new())), "refused");
        assert_eq!(word(Error::Broken(String::new())), "unknown");
        assert_eq!(word(Error::Timeout(Duration::ZERO)), "unknown");
    }
}
