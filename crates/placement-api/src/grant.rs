//! How a provider's workspace is asked whether a tenant may use its targets.
//!
//! A grant is ordinary RBAC there, for a user or a group that only these reviews claim to be.

use k8s_openapi::Resource as _;
use serde_json::{Value, json};

use crate::{SyncTarget, WorkspacePath};

/// Followed by a logical cluster, the user that stands for it.
pub const USER_PREFIX: &str = "system:berth:workspace:";
/// Followed by a logical cluster, kcp's own group for it.
pub const CLUSTER_GROUP_PREFIX: &str = "system:cluster:";
/// Followed by a path, the group of whichever workspace has that path.
pub const PATH_GROUP_PREFIX: &str = "system:berth:path:";
/// Followed by a path, the group of that workspace and all below it.
pub const SUBTREE_GROUP_PREFIX: &str = "system:berth:subtree:";

/// The annotation of a provider's APIBinding that has the controller review grants at once.
///
/// Its words are a time, and then the paths and the logical clusters that are concerned, each with all below it.
/// With a time alone, all are.
pub const CHANGED_ANNOTATION: &str = "berth.dev/grants-changed";

/// kcp refuses every subject outside a workspace's required groups, but for service accounts. This one has no role.
const REVIEWER: &str = "system:serviceaccount:berth-system:berth-grant-review";
/// The identity in this extra adds its rights to the subject's.
const WARRANT_EXTRA: &str = "authorization.kcp.io/warrant";

/// The access reviews that must all say yes: for the use of the targets, and for entry to the workspace.
///
/// The path must come from the tenant's parent, since a workspace can write any path on itself.
pub fn reviews(cluster: Option<&str>, path: Option<&WorkspacePath>) -> [Value; 2] {
    let mut groups = vec!["system:authenticated".to_owned()];
    groups.extend(cluster.map(|it| format!("{CLUSTER_GROUP_PREFIX}{it}")));
    groups.extend(path.map(|it| format!("{PATH_GROUP_PREFIX}{it}")));
    let lineage = path.into_iter().flat_map(WorkspacePath::lineage);
    groups.extend(lineage.map(|it| format!("{SUBTREE_GROUP_PREFIX}{it}")));
    let user = format!("{USER_PREFIX}{}", cluster.unwrap_or_default());
    let warrant = json!({"user": user, "groups": groups}).to_string();
    let usage = json!({
        "group": SyncTarget::GROUP,
        "version": SyncTarget::VERSION,
        "resource": SyncTarget::URL_PATH_SEGMENT,
        "verb": "use",
    });
    let enters = json!({"path": "/", "verb": "access"});
    [("resourceAttributes", usage), ("nonResourceAttributes", enters)].map(|(field, attributes)| {
        json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {"user": REVIEWER, "extra": {WARRANT_EXTRA: [warrant]}, field: attributes},
        })
    })
}
