//! kcp's own Workspace, of which berth reads only the metadata.

use serde_json::Value;

use super::resource::resource;

resource! {
    /// A child of the workspace that it is kept in. Its labels and its shard are the child's.
    Workspace, "tenancy.kcp.io", "workspaces", ClusterResourceScope, Value, Value
}
