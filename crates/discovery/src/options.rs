//! What an operator chooses.

use std::str::FromStr;
use std::time::Duration;

use berth_placement_api::{PathError, WorkspacePath};

/// The settings of a [`Discovery`](crate::Discovery).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// On kcp, where the walk starts.
    pub roots: Vec<Root>,
    /// On kcp, how often the grants that hold shares are reviewed.
    pub review_interval: Duration,
    /// On a plain hub, whether to watch ClusterProfiles.
    pub profiles: bool,
}

impl Default for Options {
    fn default() -> Self {
        let root = Root { path: WorkspacePath::root(), cluster: None };
        Self { roots: vec![root], review_interval: Duration::from_secs(30), profiles: false }
    }
}

/// The top of a part of the tree that berth serves, written `PATH` or `PATH=LOGICAL-CLUSTER`.
///
/// The second form is for a workspace that berth may not enter and whose ancestors do not bind governance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root {
    pub(crate) path: WorkspacePath,
    pub(crate) cluster: Option<String>,
}

impl FromStr for Root {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        let Some((path, cluster)) = text.split_once('=') else {
            return Ok(Self { path: text.parse()?, cluster: None });
        };
        // A logical cluster is spelt as a workspace's name is.
        WorkspacePath::root().child(cluster)?;
        Ok(Self { path: path.parse()?, cluster: Some(cluster.to_owned()) })
    }
}
