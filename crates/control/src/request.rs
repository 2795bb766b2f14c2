//! What the controller asks of the hub, and what comes of it.

use serde_json::Value;

use crate::Address;

/// One call to the hub. Every request must be answered once, and they may run side by side.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// To be given to [`Controller::answer`](crate::Controller::answer).
    pub id: RequestId,
    /// The object.
    pub address: Address,
    /// What to do with it.
    pub action: Action,
}

/// Names one [`Request`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub(crate) u64);

/// A call of Kubernetes' API. Every write has a precondition, so sending it twice does no harm.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// POST this object.
    Create(Value),
    /// PUT this object, which has a `resourceVersion`.
    Replace(Value),
    /// PATCH with this JSON merge patch, which has a `resourceVersion`.
    Patch(Value),
    /// PATCH the status subresource with this JSON merge patch, which has a `resourceVersion`.
    PatchStatus(Value),
    /// DELETE, on these preconditions.
    Delete {
        /// The uid that the object must have.
        uid: String,
        /// The version that it must have.
        resource_version: String,
    },
    /// GET the object.
    Get,
}

/// What came of a request.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// It succeeded, and this is the body of the response.
    Done(Value),
    /// The hub says that this very object does not exist. A 404 for its kind, its namespace or its workspace is `Refused`.
    NotFound,
    /// A precondition failed, or the object exists already.
    Conflict,
    /// It certainly had no effect, for this reason.
    Refused(String),
    /// It may have had effect, or may still, as after a timeout.
    Unknown(String),
}
