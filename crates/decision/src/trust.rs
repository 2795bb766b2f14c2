//! The tenant's consent to a provider. A grant is only the provider's, and whoever runs a workload can read its Secrets.

use berth_placement_api::{ProviderTrust, WorkloadPlacementSpec, WorkspacePath};
use berth_scheduler_core::{Fleet, TargetSet};
use foldhash::{HashMap, HashSet};

use crate::policy::Policies;
use crate::workspaces::bounded;

/// Which providers need their tenants' trust, and which have it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trust {
    is_always_required: bool,
    /// Those that need it even so, as a snapshot says.
    required_of: HashSet<WorkspacePath>,
    by_tenant: HashMap<WorkspacePath, UntrustedTargets>,
}

/// The targets that lack a tenant's trust.
#[derive(Clone, Debug, Default)]
pub(crate) struct UntrustedTargets {
    /// They get nothing more. What they run stays, since a lost policy is no order to move it.
    pub(crate) untrusted: TargetSet,
    /// Those of them whose trust was taken back. What they run moves.
    pub(crate) revoked: TargetSet,
}

impl Trust {
    pub(crate) fn require_always(&mut self) {
        self.is_always_required = true;
    }

    pub(crate) fn require_of(&mut self, provider: WorkspacePath) {
        self.required_of.insert(provider);
        self.forget();
    }

    /// To be called when a policy changes, or a target comes or goes.
    pub(crate) fn forget(&mut self) {
        self.by_tenant.clear();
    }

    #[inline]
    pub(crate) fn is_required(&self) -> bool {
        self.is_always_required || !self.required_of.is_empty()
    }

    /// The targets that neither a placement nor the policies above it trust.
    pub(crate) fn lacking(
        &mut self,
        fleet: &Fleet,
        policies: &Policies,
        tenant: &WorkspacePath,
        spec: &WorkloadPlacementSpec,
    ) -> UntrustedTargets {
        if !self.by_tenant.contains_key(tenant) {
            let distrust = self.of_workspace(fleet, policies, tenant);
            bounded(&mut self.by_tenant).insert(tenant.clone(), distrust);
        }
        let mut distrust = self.by_tenant.get(tenant).cloned().unwrap_or_default();
        // A path above the tenant only narrows the choice: the other workspaces below it are strangers.
        let paths = spec.workspaces.iter().flat_map(|it| &it.paths);
        for named in paths.filter(|it| *it == tenant || !tenant.is_under(it)) {
            let targets = fleet.in_workspaces(|provider| provider.is_under(named));
            distrust.untrusted.subtract(&targets);
            distrust.revoked.subtract(&targets);
        }
        distrust
    }

    fn of_workspace(
        &self,
        fleet: &Fleet,
        policies: &Policies,
        tenant: &WorkspacePath,
    ) -> UntrustedTargets {
        let entries: Vec<&ProviderTrust> = policies.providers_of(tenant).collect();
        let is_listed = |provider: &WorkspacePath, revoked: bool| {
            entries.iter().any(|it| it.revoked == revoked && it.covers(provider))
        };
        let is_untrusted = |provider: &WorkspacePath| {
            (self.is_always_required || self.required_of.contains(provider))
                && !tenant.is_under(provider)
                && !is_listed(provider, false)
        };
        UntrustedTargets {
            untrusted: fleet.in_workspaces(is_untrusted),
            revoked: fleet.in_workspaces(|it| is_untrusted(it) && is_listed(it, true)),
        }
    }
}
