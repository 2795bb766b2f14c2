//! Whom one grant is for, and the role binding that stores it.

use std::time::Duration;

use berth_hub::Hub;
use berth_placement_api::WorkspacePath;
use berth_placement_api::grant::{PATH_GROUP_PREFIX, SUBTREE_GROUP_PREFIX, USER_PREFIX};
use berth_placement_api::layout::hashed;
use berth_placement_api::names::CLUSTER_ANNOTATION;
use serde_json::Value;

use super::{Reach, role};
use crate::api::Api;
use crate::api::kinds::{LOGICAL_CLUSTER, WORKSPACE};
use crate::error::{if_allowed, or_unserved};
use crate::json::Parts;
use crate::{Error, rbac};

/// The annotation of a grant to a logical cluster that says by which name it was made. It is for people, and for `revoke`.
pub(super) const GRANTEE_ANNOTATION: &str = "berth.dev/grantee";
/// The lengths of the names that kcp gives to logical clusters: those of home workspaces, and the others.
const CLUSTER_NAME_LENGTHS: [usize; 3] = [12, 13, 16];
const REVIEW_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Grantee {
    /// With the path or the name by which it was found.
    Cluster(String, WorkspacePath),
    Path(WorkspacePath),
    Subtree(WorkspacePath),
}

impl Grantee {
    /// # Errors
    /// If the workspace is known not to exist, which is mostly a misspelt path.
    pub(super) async fn find(hub: &Hub, name: &WorkspacePath, reach: Reach) -> Result<Self, Error> {
        match (look_up(hub, name).await?, reach) {
            (Lookup::Missing, _) => Err(Error::Declined(format!(
                "there is no workspace {name}: give its whole path, as in root:shop"
            ))),
            (_, Reach::Subtree) => Ok(Self::Subtree(name.clone())),
            (Lookup::Found(cluster), _) => Ok(Self::Cluster(cluster, name.clone())),
            (Lookup::Forbidden, _) => Ok(Self::Path(name.clone())),
        }
    }

    pub(super) fn name(&self) -> &WorkspacePath {
        let (Self::Cluster(_, name) | Self::Path(name) | Self::Subtree(name)) = self;
        name
    }

    pub(super) fn cluster(&self) -> Option<&str> {
        if let Self::Cluster(cluster, _) = self { Some(cluster) } else { None }
    }

    pub(super) fn binding(&self) -> Value {
        let of_group = |kind: &str, prefix: &str, path: &WorkspacePath| {
            let readable = format!("berth-grant-{kind}-{}", path.as_str().replace(':', "-"));
            let name = hashed(&readable, &[kind, path.as_str()]);
            rbac::binding("", &name, &role(), &rbac::group(&format!("{prefix}{path}")))
        };
        match self {
            Self::Path(path) => of_group("path", PATH_GROUP_PREFIX, path),
            Self::Subtree(path) => of_group("subtree", SUBTREE_GROUP_PREFIX, path),
            Self::Cluster(cluster, name) => {
                let user = rbac::user(&format!("{USER_PREFIX}{cluster}"));
                let mut binding = rbac::binding("", &binding_name(cluster), &role(), &user);
                binding["metadata"]["annotations"][GRANTEE_ANNOTATION] = name.as_str().into();
                binding
            }
        }
    }

    /// What the controller's own review says.
    pub(super) async fn is_granted(&self, hub: &Hub) -> Result<bool, Error> {
        let (client, cluster) = (hub.client(), self.cluster());
        let review =
            berth_hub::is_granted(&client, "", cluster, Some(self.name()), REVIEW_DEADLINE);
        review.await.map_err(|error| Error::Unreachable {
            action: format!("review the grant to {}", self.name()),
            cause: error.to_string(),
        })
    }
}

pub(super) fn binding_name(cluster: &str) -> String {
    format!("berth-grant-{cluster}")
}

/// What a user can find out about a workspace.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Lookup {
    /// With its logical cluster.
    Found(String),
    Missing,
    /// kcp says the same of a workspace that does not exist.
    Forbidden,
}

pub(crate) async fn look_up(hub: &Hub, path: &WorkspacePath) -> Result<Lookup, Error> {
    let is_cluster =
        |name: &str| CLUSTER_NAME_LENGTHS.contains(&name.len()) && !name.contains(['-', ':']);
    if path.is_root() || is_cluster(path.as_str()) {
        return Ok(Lookup::Found(path.to_string()));
    }
    let parent = path.as_str().rsplit_once(':');
    if let Some((parent, name)) = parent {
        let parent = Api::at(hub, &parent.parse().unwrap_or_default())?;
        if let Some(found) = if_allowed(or_unserved(parent.get(WORKSPACE, "", name).await))? {
            let cluster = found.and_then(|it| it["spec"]["cluster"].as_str().map(str::to_owned));
            return Ok(cluster.map_or(Lookup::Missing, Lookup::Found));
        }
    }
    // The server sets this annotation, whatever the workspace's owner has written.
    let own = if_allowed(Api::at(hub, path)?.get(LOGICAL_CLUSTER, "", "cluster").await)?.flatten();
    let unread = if parent.is_some() { Lookup::Forbidden } else { Lookup::Missing };
    let cluster = own.and_then(|it| it.annotation(CLUSTER_ANNOTATION).map(str::to_owned));
    Ok(cluster.map_or(unread, Lookup::Found))
}

/// The logical cluster of a path, if the user can find it out.
pub(crate) async fn cluster_of(hub: &Hub, path: &WorkspacePath) -> Result<Option<String>, Error> {
    Ok(if let Lookup::Found(cluster) = look_up(hub, path).await? { Some(cluster) } else { None })
}
