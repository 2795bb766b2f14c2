//! Lets go of an object, which keeps running as it is.

use serde_json::{Value, json};

use super::deletion::FINALIZER_MANAGER;
use super::write::HANDOVER_MANAGER;
use crate::client::{MANAGER, items};
use crate::share::marks;

/// The merge patch that takes berth's marks off the object with this metadata, and berth off its field managers.
///
/// An apply of no fields would delete the fields. Dropping the managers leaves them, with no owner.
pub(super) fn patch(metadata: &Value) -> Value {
    let is_berths = |entry: &&Value| {
        [MANAGER, HANDOVER_MANAGER, FINALIZER_MANAGER].iter().any(|it| entry["manager"] == *it)
    };
    let others: Vec<_> =
        items(&metadata["managedFields"]).iter().filter(|it| !is_berths(it)).collect();
    let finalizers = items(&metadata["finalizers"]).iter().filter(|it| *it != marks::KEEP_CLAIMS);
    json!({"metadata": {
        "resourceVersion": metadata["resourceVersion"],
        "labels": {marks::OWNED: null},
        "annotations": {marks::OWNER: null, marks::CONTENT: null, marks::RUN: null},
        "finalizers": finalizers.collect::<Vec<_>>(),
        // A server takes an empty list for no change, and one empty entry for none at all.
        "managedFields": if others.is_empty() { json!([{}]) } else { json!(others) },
    }})
}
