//! The extra pods that Deployments run during a rolling update.

use berth_placement_api::Resources;
use serde_json::Value;

/// What a rolling update of an application takes beyond its share.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Surge {
    pub(crate) deployments: Vec<SurgingDeployment>,
}

impl Surge {
    /// Whether no share of any size surges.
    pub fn is_empty(&self) -> bool {
        self.deployments.is_empty()
    }

    /// Whether the scaled workload is the only Deployment that surges.
    pub fn is_only_of_scaled_workload(&self) -> bool {
        self.deployments.iter().all(|deployment| deployment.replicas.is_none())
    }

    /// The requests of all surge pods, for a share of so many replicas.
    pub fn resources(&self, replicas: u32) -> Resources {
        let mut total = Resources::default();
        for deployment in &self.deployments {
            let replicas = deployment.replicas.unwrap_or(replicas);
            total.add(&deployment.requests, deployment.strategy.surge(replicas));
        }
        total
    }

    /// Whether the update of such a share proceeds even if no surge pod can be scheduled, because every
    /// Deployment may stop an old pod first.
    pub fn is_optional(&self, replicas: u32) -> bool {
        self.deployments.iter().all(|deployment| {
            let (strategy, replicas) =
                (deployment.strategy, deployment.replicas.unwrap_or(replicas));
            strategy.surge(replicas) == 0 || strategy.unavailable(replicas) > 0
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SurgingDeployment {
    /// The requests of one pod.
    pub(crate) requests: Resources,
    /// `None` for the scaled workload, which has the replicas of the share.
    pub(crate) replicas: Option<u32>,
    pub(crate) strategy: RollingUpdate,
}

/// A Deployment's `strategy.rollingUpdate`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RollingUpdate {
    max_surge: Amount,
    max_unavailable: Amount,
}

impl RollingUpdate {
    /// The strategy in a Deployment's spec, unless it never surges.
    pub(crate) fn of(spec: &Value) -> Option<Self> {
        let strategy = &spec["strategy"];
        let [max_surge, max_unavailable] =
            ["maxSurge", "maxUnavailable"].map(|key| Amount::of(&strategy["rollingUpdate"][key]));
        let surges = strategy["type"] != "Recreate"
            && !matches!(max_surge, Amount::Pods(0) | Amount::Percent(0));
        surges.then_some(Self { max_surge, max_unavailable })
    }

    /// The new ReplicaSet never has more than all the replicas.
    fn surge(self, replicas: u32) -> u32 {
        let pods = self.max_surge.hundredths(replicas).div_ceil(100);
        u32::try_from(pods).unwrap_or(u32::MAX).min(replicas)
    }

    fn unavailable(self, replicas: u32) -> u64 {
        self.max_unavailable.hundredths(replicas) / 100
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Amount {
    Pods(u32),
    Percent(u32),
}

impl Amount {
    /// A malformed value counts as the default. The member's API server reports it.
    fn of(value: &Value) -> Self {
        let pods = value.as_u64().and_then(|pods| pods.try_into().ok()).map(Self::Pods);
        let percent = || value.as_str()?.strip_suffix('%')?.parse().ok().map(Self::Percent);
        pods.or_else(percent).unwrap_or(Self::Percent(25))
    }

    fn hundredths(self, replicas: u32) -> u64 {
        match self {
            Self::Pods(pods) => u64::from(pods) * 100,
            Self::Percent(percent) => u64::from(percent) * u64::from(replicas),
        }
    }
}
