//! What the owners of workspaces impose: policy, priority and quota.

use super::resource::{is_default, parts, resource, words};
use crate::{ConditionsStatus, LabelSelector, ResourceList, Rule, WorkspacePath};

resource! {
    /// Rules that bind a workspace and all below it.
    PlacementPolicy, "placement.kcp.io", "placementpolicies", ClusterResourceScope,
    PlacementPolicySpec, ConditionsStatus
}

resource! {
    /// A priority that placements can name. It counts only in berth's own workspace.
    PlacementPriorityClass, "placement.kcp.io", "placementpriorityclasses", ClusterResourceScope,
    PlacementPriorityClassSpec
}

resource! {
    /// The most that a workspace and all below it may hold, on all clusters together.
    PlacementQuota, "placement.kcp.io", "placementquotas", ClusterResourceScope,
    PlacementQuotaSpec, ConditionsStatus
}

parts! {
    /// Rules, and whom they bind.
    pub struct PlacementPolicySpec {
        /// Whom the rules bind. The default is Placements.
        #[serde(default, skip_serializing_if = "is_default")]
        pub applies_to: PolicyScope,
        /// Whether the rules change decisions. The default is Enforce.
        #[serde(default, skip_serializing_if = "is_default")]
        pub mode: PolicyMode,
        /// The placements that are bound. The default is all. Tenants write these labels, so a hard rule uses none.
        #[serde(default, skip_serializing_if = "is_default")]
        pub placement_selector: Option<LabelSelector>,
        /// Up to 64 rules, which run in order.
        #[schemars(length(max = 64))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub rules: Vec<Rule>,
        /// On kcp, up to 256 providers that the placements in and below its workspace trust. `appliesTo`, `mode` and `placementSelector` must then have their defaults.
        #[schemars(length(max = 256))]
        #[serde(default, skip_serializing_if = "is_default")]
        pub providers: Vec<ProviderTrust>,
    }

    /// Trust in a provider, which can read the Secrets of what runs on its clusters.
    pub struct ProviderTrust {
        /// The provider's workspace.
        pub path: WorkspacePath,
        /// Whether this is for the workspaces below that too.
        #[serde(default, skip_serializing_if = "is_default")]
        pub subtree: bool,
        /// Whether the trust has been taken back. What runs there then moves, unless it has trust from elsewhere.
        #[serde(default, skip_serializing_if = "is_default")]
        pub revoked: bool,
    }

    /// A priority, and who may use it.
    pub struct PlacementPriorityClassSpec {
        /// The priority. Higher is served first, and a placement without a class has 0.
        pub value: i32,
        /// Whether its placements displace others. The default is PreemptLowerPriority.
        #[serde(default, skip_serializing_if = "is_default")]
        pub preemption_policy: PreemptionPolicy,
        /// Whether its placements can be displaced. The default is true.
        #[serde(default, skip_serializing_if = "is_default")]
        pub preemptible: Option<bool>,
        /// The workspaces that may use it, with all below them. The default is all.
        #[serde(default, skip_serializing_if = "is_default")]
        pub workspaces: Option<Vec<WorkspacePath>>,
        /// When to use it, for people.
        #[serde(default, skip_serializing_if = "is_default")]
        pub description: Option<String>,
    }

    /// A limit, and whom it covers.
    pub struct PlacementQuotaSpec {
        /// The workspace that is covered, with all below it: the quota's own (the default) or one below that.
        #[serde(default, skip_serializing_if = "is_default")]
        pub workspace: Option<WorkspacePath>,
        /// Covers only the placements of this namespace.
        #[serde(default, skip_serializing_if = "is_default")]
        pub namespace: Option<String>,
        /// The limits on requests. As in a ResourceQuota, `requests.cpu` means `cpu`. Giving both is an error, and so is `limits.cpu`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub hard: ResourceList,
    }
}

impl PlacementPolicySpec {
    /// Whether its `providers` count.
    pub fn can_trust(&self) -> bool {
        (self.applies_to, self.mode) == (PolicyScope::Placements, PolicyMode::Enforce)
            && self.placement_selector.is_none()
    }
}

impl ProviderTrust {
    /// Whether it is about this provider.
    pub fn covers(&self, provider: &WorkspacePath) -> bool {
        *provider == self.path || (self.subtree && provider.is_under(&self.path))
    }
}

impl PlacementQuotaSpec {
    /// The limits, each with the name of the resource that it applies to.
    pub fn limits(&self) -> impl Iterator<Item = (&str, crate::Quantity)> {
        self.hard.iter().map(|(key, &most)| (key.strip_prefix("requests.").unwrap_or(key), most))
    }
}

words! {
    /// Whom a policy binds.
    pub enum PolicyScope {
        /// The placements in and below its workspace.
        #[default]
        Placements,
        /// Anybody's use of the clusters in and below its workspace.
        Targets,
    }

    /// Whether a policy changes decisions.
    pub enum PolicyMode {
        /// It does.
        #[default]
        Enforce,
        /// It only lists what it would reject.
        Audit,
    }

    /// Whether the placements of a class displace others.
    pub enum PreemptionPolicy {
        /// They displace those of a lower priority when nothing else will do.
        #[default]
        PreemptLowerPriority,
        /// They wait for room.
        Never,
    }
}
