//! Who serves an object.

use berth_control::Address;
use berth_placement_api::WorkspacePath;

use super::{Feed, HOME, Model, Source};
use crate::kinds::{Export, Kind};
use crate::probe::Probe;

/// Why a request cannot be sent.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NoRoute {
    /// This is proof that the object does not exist.
    #[error("the workspace {0} does not bind {export}", export = .1.name())]
    Unbound(WorkspacePath, Export),
    #[error("the workspace {0} cannot be reached")]
    Unreachable(WorkspacePath),
}

impl Model {
    /// The source of an object, and its logical cluster there.
    pub(crate) fn route(&self, address: &Address) -> Result<(Source, String), NoRoute> {
        match Export::of(address.resource).filter(|_| self.kcp) {
            Some(export) => self.route_to(&address.workspace, export),
            None if address.workspace == self.home => Ok((Source::Home, HOME.to_owned())),
            None => Err(NoRoute::Unreachable(address.workspace.clone())),
        }
    }

    /// Whether an object's workspace is unbinding the export that serves it. kcp ends that only once none of its kinds is left.
    pub(crate) fn is_unbinding(&self, address: &Address) -> bool {
        let cluster = self.tree.cluster(address.workspace.as_str());
        let state = cluster.and_then(|it| self.clusters.get(it));
        let member = state.zip(Export::of(address.resource)).and_then(|(it, of)| it.membership(of));
        member.is_some_and(|it| it.terms.leaving)
    }

    /// The read of a tenant's API binding.
    pub(super) fn binding_probe(&self, workspace: &WorkspacePath) -> Result<Probe, NoRoute> {
        let (source, cluster) = self.route_to(workspace, Export::Tenants)?;
        let member = self.clusters.get(&cluster).and_then(|it| it.membership(Export::Tenants));
        let name = member.ok_or_else(|| NoRoute::Unreachable(workspace.clone()))?.name.clone();
        Ok(Probe::ApiBinding { workspace: workspace.clone(), source, cluster, name })
    }

    pub(super) fn route_to(
        &self,
        workspace: &WorkspacePath,
        export: Export,
    ) -> Result<(Source, String), NoRoute> {
        let unreachable = || NoRoute::Unreachable(workspace.clone());
        let cluster = self.tree.cluster(workspace.as_str()).ok_or_else(unreachable)?;
        let state = self.clusters.get(cluster).ok_or_else(unreachable)?;
        match state.membership(export) {
            // Calls to a shard that hangs would use up the room of those to the others.
            Some(member)
                if self.feed(&member.source, Kind::Memberships).is_none_or(Feed::is_lost) =>
            {
                Err(unreachable())
            }
            Some(member) => Ok((member.source.clone(), cluster.to_owned())),
            // An object can be told before the API binding that serves it.
            None if export
                .resources()
                .iter()
                .any(|resource| state.all(*resource).next().is_some()) =>
            {
                Err(unreachable())
            }
            None if self.is_unbound(state, export) && !state.is_unaccounted_for() => {
                Err(NoRoute::Unbound(workspace.clone(), export))
            }
            None => Err(unreachable()),
        }
    }
}
