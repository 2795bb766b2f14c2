//! What a placement needs from each target that it is given.

use crate::{Labels, NodeSelectorTerm, Resources, Toleration};

/// The pods of a placement. A share of `n` replicas needs the base and `n` times the replica.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Demand {
    /// The replicas wanted: over all targets under a dividing mode, and else on each.
    pub replicas: u32,
    /// One replica. It requests nothing when the whole selection is base.
    pub replica: Pod,
    /// If a replica is a group of pods, those. `replica` then has the sum of their requests, and fits no node by itself.
    pub group: Vec<BasePods>,
    /// The pods that every chosen target runs once.
    pub base: Vec<BasePods>,
}

impl Demand {
    /// Each sort of pod in one replica, and how many it has of that.
    pub fn pods_of_replica(&self) -> impl Iterator<Item = (&Pod, u32)> {
        let group = self.group.iter().filter_map(|it| Some((&it.pod, it.count.fixed()?)));
        group.chain(self.group.is_empty().then_some((&self.replica, 1)))
    }
}

/// One pod, as far as it matters for where it fits.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pod {
    /// What Kubernetes reserves for it, its pod slot included.
    pub requests: Resources,
    /// The labels that its node must have.
    pub node_selector: Labels,
    /// Its required node affinity, of which one term must hold.
    pub node_affinity: Option<Vec<NodeSelectorTerm>>,
    /// The node taints that it tolerates.
    pub tolerations: Vec<Toleration>,
}

impl Pod {
    /// A pod with these requests that may run on any node without taints.
    pub fn requesting(requests: Resources) -> Self {
        Self { requests, ..Self::default() }
    }
}

/// The pods of one workload that is not scaled.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BasePods {
    /// The workload, for messages: `Deployment cache`.
    pub workload: String,
    /// Each of its pods.
    pub pod: Pod,
    /// How many there are.
    pub count: PodCount,
}

impl BasePods {
    /// `count` pods of this workload.
    pub fn new(workload: impl Into<String>, pod: Pod, count: PodCount) -> Self {
        Self { workload: workload.into(), pod, count }
    }
}

/// How many pods a workload has on one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodCount {
    /// The same number on every target.
    Fixed(u32),
    /// One on each node that allows it, or one if the target lists no nodes.
    PerNode,
}

impl PodCount {
    /// The number, if it is the same on every target.
    pub fn fixed(self) -> Option<u32> {
        if let Self::Fixed(count) = self { Some(count) } else { None }
    }
}

/// A kind that a target must serve, in one of these versions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct ApiNeed {
    /// The API group, which is empty for the core group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// The usable versions: the manifest's own, and those declared compatible with it.
    pub versions: Vec<String>,
}

impl ApiNeed {
    /// This kind, in one of these versions.
    pub fn new(group: impl Into<String>, kind: impl Into<String>, versions: Vec<String>) -> Self {
        Self { group: group.into(), kind: kind.into(), versions }
    }
}
