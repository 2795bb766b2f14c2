//! On kcp, which workspaces may use the targets of this one.

mod grantee;
mod reading;
mod revoke;

use std::time::Duration;

use berth_hub::Hub;
use berth_placement_api::grant::CHANGED_ANNOTATION;
use berth_placement_api::layout::PROVIDERS_EXPORT;
use berth_placement_api::{Timestamp, WorkspacePath};
use serde_json::{Value, json};

use self::grantee::Grantee;
pub(crate) use self::grantee::{Lookup, cluster_of, look_up};
pub(crate) use self::reading::Grants;
pub use self::revoke::{RevokeOptions, revoke};
use crate::api::kinds::{API_BINDING, TARGET};
use crate::api::{Api, side_by_side};
use crate::install::needs_kcp;
use crate::json::Parts;
use crate::patience::Patience;
use crate::{Error, Note, Notes, rbac};

/// How long kcp may take to act on a change of RBAC.
const RBAC_LAG: Duration = Duration::from_secs(10);
/// For more tenants than this, the controller is told to review them all.
const MOST_ANNOUNCED: usize = 100;

/// How far a grant reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// The workspace alone.
    #[default]
    Workspace,
    /// The workspace and all below it, also those that are made later.
    Subtree,
}

fn role() -> Value {
    let entry = json!({"nonResourceURLs": ["/"], "verbs": ["access"]});
    rbac::role("", "berth-use-targets", [entry, rbac::rule(&["use"], TARGET)])
}

/// Lets workspaces, given by their paths or their logical clusters, use the targets of the kubeconfig's.
///
/// A grant is to the logical cluster if the user can find that out, so that a workspace which is made again does not
/// inherit it. Otherwise it is to the path.
///
/// # Errors
/// If the hub is not kcp, a workspace is known not to exist, or the controller's review does not see a grant.
pub async fn grant(
    hub: &Hub,
    tenants: &[WorkspacePath],
    reach: Reach,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let api = provider(hub).await?;
    let found = side_by_side(tenants.iter().map(|it| Grantee::find(hub, it, reach)).collect());
    let grantees = found.await?;
    api.ensure(&[role()], notes).await?;
    for grantee in &grantees {
        if let Grantee::Path(path) = grantee {
            notes(Note::Warning(format!(
                "you may not look {path} up, so the grant is for whichever workspace has that path, now or later"
            )));
        }
        let binding = grantee.binding();
        api.ensure(std::slice::from_ref(&binding), notes).await?;
        revoke::end_drain(&api, &binding, notes).await?;
    }
    let mut patience = Patience::new(RBAC_LAG, notes);
    for grantee in &grantees {
        while !grantee.is_granted(hub).await? {
            patience.wait_for(&format!("kcp to let {} use the targets", grantee.name())).await?;
        }
    }
    announce(&api, tenants).await
}

async fn provider(hub: &Hub) -> Result<Api, Error> {
    if !hub.is_kcp() {
        return Err(needs_kcp("workspaces to grant targets to"));
    }
    let api = Api::of(hub);
    api.list(TARGET, "", "").await?;
    Ok(api)
}

/// Has the controller review these tenants now. It cannot watch RBAC, but it does watch the provider's APIBinding.
async fn announce(api: &Api, tenants: &[WorkspacePath]) -> Result<(), Error> {
    let mut words = vec![Timestamp::now().to_string()];
    if tenants.len() <= MOST_ANNOUNCED {
        words.extend(tenants.iter().map(ToString::to_string));
    }
    let patch = json!({"metadata": {"annotations": {CHANGED_ANNOTATION: words.join(" ")}}});
    for binding in api.list(API_BINDING, "", "").await? {
        if binding.text("/spec/reference/export/name") == PROVIDERS_EXPORT {
            api.patch(API_BINDING, "", binding.name(), &patch).await?;
        }
    }
    Ok(())
}
