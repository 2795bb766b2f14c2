//! One physical cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::resource::{is_default, parts, resource, words};
use crate::conditions::{READY, find};
use crate::layout::hashed;
use crate::matching::labels_of;
use crate::names::{ACKNOWLEDGED_ANNOTATION, UNJOINING_TAINT};
use crate::{
    Condition, Labels, ManifestRef, ResourceList, Resources, Taint, Time, Timestamp,
    UnmatchedShare, WorkspacePath,
};

resource! {
    /// One physical cluster that workloads can be placed on.
    SyncTarget, "workload.kcp.io", "synctargets", ClusterResourceScope, SyncTargetSpec, SyncTargetStatus
}

impl SyncTarget {
    /// Whether its phase is Ready, as it is taken to be when it has none.
    pub fn is_ready(&self) -> bool {
        self.status.phase.is_none_or(|phase| phase == TargetPhase::Ready)
    }

    /// When its Ready condition last changed, if it says.
    pub fn ready_changed_at(&self) -> Option<Timestamp> {
        let ready = find(&self.status.conditions, READY)?;
        ready.last_transition_time.as_ref().map(|time| time.0)
    }

    /// A digest of its labels and taints, by which an acknowledgement names the edit that it is for.
    pub fn terms_digest(&self) -> String {
        // The same edit, made again later, needs an acknowledgement of its own.
        let since = self.status.accepted.as_ref().map(|accepted| &accepted.at);
        let terms = serde_json::json!([labels_of(&self.metadata), self.spec.taints, since]);
        hashed("", &[&terms.to_string()])
    }

    /// Its taints, but for the one by which it is being unjoined.
    pub fn edited_taints(&self) -> impl Iterator<Item = &Taint> {
        self.spec.taints.iter().filter(|taint| taint.key != UNJOINING_TAINT)
    }

    /// Whether its labels or taints differ from the accepted ones.
    pub fn is_edited(&self) -> bool {
        self.status.accepted.as_ref().is_some_and(|accepted| {
            accepted.labels != *labels_of(&self.metadata)
                || !self.edited_taints().eq(&accepted.taints)
        })
    }

    /// Whether it has an edit that running shares are not to go by yet.
    pub fn has_unaccepted_edit(&self) -> bool {
        let acknowledged =
            self.metadata.annotations.as_ref().and_then(|all| all.get(ACKNOWLEDGED_ANNOTATION));
        self.is_edited() && acknowledged.is_none_or(|digest| *digest != self.terms_digest())
    }

    /// A resource of which it offers too little for a share to grow from `held` to `needed`, beside what `others` take.
    ///
    /// This is the limit that no delivery may pass. It counts no pods but berth's own, so that it does not come and go with them.
    pub fn lacks<'a>(
        &self,
        held: &Resources,
        needed: &'a Resources,
        others: &Resources,
    ) -> Option<&'a str> {
        let offered = |name: &str| {
            let amount = |list: &ResourceList| Resources::amount(name, *list.get(name)?).ok();
            let cells = self.spec.cells.iter().filter_map(|cell| amount(&cell.capacity));
            let nodes = self.status.available_resources.as_ref().and_then(amount);
            cells.reduce(i64::saturating_add).into_iter().chain(nodes).min()
        };
        let is_lacking = |&(name, amount): &(&str, i64)| {
            amount > held.get(name)
                && offered(name).is_some_and(|most| others.get(name).saturating_add(amount) > most)
        };
        needed.iter().find(is_lacking).map(|(name, _)| name)
    }

    /// Whether it is, or stands for the same cluster as, the SyncTarget of its name that had this uid.
    pub fn continues(&self, uid: &str) -> bool {
        self.metadata.uid.as_ref().is_none_or(|own| own == uid)
            || self.status.previous_uids.iter().any(|it| it == uid)
    }
}

parts! {
    /// What the owner of a cluster offers, and on which terms.
    pub struct SyncTargetSpec {
        /// Cordons the cluster: what runs stays, and no placement is added. Under Duplicate, an existing share still follows `replicas`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub unschedulable: bool,
        /// Moves away everything that can move.
        #[serde(default, skip_serializing_if = "is_default")]
        pub draining: bool,
        /// Keeps away the placements that do not tolerate them.
        #[serde(default, skip_serializing_if = "is_default")]
        pub taints: Vec<Taint>,
        /// Pools of capacity that the owner offers. Their sum caps what berth reserves. A resource that no cell names is offered in full.
        #[serde(default, skip_serializing_if = "is_default")]
        pub cells: Vec<Cell>,
        /// How tenants' namespaces are named on the cluster.
        #[serde(default, skip_serializing_if = "is_default")]
        pub namespaces: Option<NamespaceMode>,
        /// Existing namespaces that tenants may use. Under `namespaces: Same` the default is `[default]`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub shared_namespaces: Option<Vec<String>>,
        /// The Pod Security level that is enforced in tenants' namespaces.
        #[serde(default, skip_serializing_if = "is_default")]
        pub pod_security: Option<PodSecurity>,
        /// Who may place cluster-scoped objects here. Each entry is `workspace` or `workspace/namespace`. The default is nobody.
        #[serde(default, skip_serializing_if = "is_default")]
        pub allow_cluster_scoped: Vec<String>,
        /// No syncer runs there, so it takes only placements that select no manifests.
        #[serde(default, skip_serializing_if = "is_default")]
        pub no_syncer: bool,
        /// The ClusterProfile of the same cluster, to which published decisions refer.
        #[serde(default, skip_serializing_if = "is_default")]
        pub cluster_profile: Option<ClusterProfileRef>,
    }

    /// A ClusterProfile of SIG Multicluster, in the cluster's workspace.
    #[derive(Eq, PartialOrd, Ord)]
    pub struct ClusterProfileRef {
        /// Its namespace.
        pub namespace: String,
        /// Its name.
        pub name: String,
    }

    /// A pool of capacity that the owner offers.
    pub struct Cell {
        /// The name of the pool.
        #[serde(default, skip_serializing_if = "is_default")]
        pub name: String,
        /// The resources in the pool.
        #[serde(default, skip_serializing_if = "is_default")]
        pub capacity: ResourceList,
    }

    /// What a cluster reports about itself.
    pub struct SyncTargetStatus {
        /// Whether it can be reached.
        #[serde(default, skip_serializing_if = "is_default")]
        pub phase: Option<TargetPhase>,
        /// The generation that the controller has seen.
        #[serde(default, skip_serializing_if = "is_default")]
        pub observed_generation: Option<i64>,
        /// What its ready, schedulable nodes can allocate. The default is the sum of the cells. An unlisted resource is 0, except `pods`, which is then unlimited.
        #[serde(default, skip_serializing_if = "is_default")]
        pub available_resources: Option<ResourceList>,
        /// What the unfinished pods on those nodes request.
        #[serde(default, skip_serializing_if = "is_default")]
        pub allocated_resources: ResourceList,
        /// The part of `allocatedResources` that berth placed, up to what each share reserves. Requests beyond that, such as an injected sidecar's, count as other pods.
        #[serde(default, skip_serializing_if = "is_default")]
        pub managed_resources: ResourceList,
        /// What is taken by shares whose placements and decisions the hub has lost. The controller writes it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub orphaned_resources: ResourceList,
        /// Its nodes, in at most 32 groups of similar ones. A merged group has the most that any node has free, and the taints that all have. Without this, node fit is not checked.
        #[serde(default, skip_serializing_if = "is_default")]
        pub node_groups: Vec<NodeGroup>,
        /// The kinds that it serves. With none listed, it is taken to serve all.
        #[serde(default, skip_serializing_if = "is_default")]
        pub apis: Arc<[ServedApi]>,
        /// Round-trip times to named locations, in milliseconds. A syncer reports the shortest TCP handshake of the last 15 minutes, when that differs by more than 5 ms and a fifth.
        #[serde(default, skip_serializing_if = "is_default")]
        pub latencies: BTreeMap<String, f64>,
        /// The version of its API server.
        #[serde(default, skip_serializing_if = "is_default")]
        pub kubernetes_version: Option<String>,
        /// How many nodes it has, and how many of them are Ready. With none Ready, the cluster is NotReady.
        #[serde(default, skip_serializing_if = "is_default")]
        pub nodes: Option<NodeCount>,
        /// The uids of earlier SyncTargets of this name that stood for this same cluster.
        #[serde(default, skip_serializing_if = "is_default")]
        pub previous_uids: Vec<String>,
        /// Up to 2,000 objects of tenants whose data this cluster holds, also after their placement is gone.
        #[serde(default, skip_serializing_if = "is_default")]
        pub volumes: Vec<KeptVolume>,
        /// The shares that run with no allocation and, while `restoreDetected` is set, all that differ from theirs.
        #[serde(default, skip_serializing_if = "is_default")]
        pub unmatched_shares: Vec<UnmatchedShare>,
        /// The claim of the first TargetAllocation as of which `unmatchedShares` is complete: its uid and its term.
        #[serde(default, skip_serializing_if = "is_default")]
        pub observed_claim: Option<String>,
        /// Rises when the syncer has changed a share. A hub that loses the latest value has been restored from a backup.
        #[serde(default, skip_serializing_if = "is_default")]
        pub checkpoint: i64,
        /// When the syncer found the hub to be older than what it has applied. While this is set, it changes no share.
        #[serde(default, skip_serializing_if = "is_default")]
        pub restore_detected: Option<String>,
        /// The labels and taints that apply to running shares. An edit is copied here once edits have stopped.
        #[serde(default, skip_serializing_if = "is_default")]
        pub accepted: Option<AcceptedTerms>,
        /// Ready, whose transition time starts the wait for failover, and Held.
        #[serde(default, skip_serializing_if = "is_default")]
        pub conditions: Vec<Condition>,
    }

    /// The nodes of a cluster, counted.
    pub struct NodeCount {
        /// All of them.
        #[schemars(range(min = 0))]
        #[serde(default)]
        pub total: i32,
        /// Those whose Ready condition is True, cordoned or not.
        #[schemars(range(min = 0))]
        #[serde(default)]
        pub ready: i32,
    }

    /// Data that a cluster holds for one object of a tenant.
    pub struct KeptVolume {
        /// The tenant's workspace. The default is root.
        #[serde(default)]
        pub workspace: WorkspacePath,
        /// The tenant's namespace on the hub.
        pub namespace: String,
        /// The volume claim, or the workload or custom object that the data belongs to.
        pub object: ManifestRef,
        /// When the object was removed from the cluster. It is absent while a share holds the object.
        #[serde(default, skip_serializing_if = "is_default")]
        pub unused_since: Option<Time>,
    }

    /// The labels and taints of a cluster as they were last accepted for running shares.
    pub struct AcceptedTerms {
        /// The labels.
        #[serde(default, skip_serializing_if = "is_default")]
        pub labels: Labels,
        /// The taints.
        #[serde(default, skip_serializing_if = "is_default")]
        pub taints: Vec<Taint>,
        /// When they were accepted.
        #[serde(default, skip_serializing_if = "is_default")]
        pub at: Option<Time>,
        /// When an accepted edit last drove shares off this cluster without being acknowledged.
        #[serde(default, skip_serializing_if = "is_default")]
        pub evicted_at: Option<Time>,
    }

    /// Nodes that are alike.
    pub struct NodeGroup {
        /// How many there are.
        #[schemars(range(min = 0))]
        pub count: i32,
        /// What is free on each, leaving out berth's own pods.
        #[serde(default, skip_serializing_if = "is_default")]
        pub free: ResourceList,
        /// The labels of each.
        #[serde(default, skip_serializing_if = "is_default")]
        pub labels: Labels,
        /// The keys of the labels in which they differ, such as the hostname. A pod that selects on one is taken to find its node.
        #[serde(default, skip_serializing_if = "is_default")]
        pub mixed_labels: Vec<String>,
        /// The taints of each.
        #[serde(default, skip_serializing_if = "is_default")]
        pub taints: Vec<Taint>,
    }

    /// A kind that a cluster serves.
    #[derive(Eq, Hash)]
    pub struct ServedApi {
        /// The API group, which is empty for the core group.
        #[serde(default)]
        pub group: String,
        /// The kind.
        pub kind: String,
        /// The plural name in URLs.
        #[serde(default, skip_serializing_if = "is_default")]
        pub resource: String,
        /// The versions that are served.
        pub versions: Vec<String>,
    }
}

words! {
    /// Whether a cluster can be reached. The default is Ready in a file, and Pending on a hub. The controller sets it from heartbeats or a ClusterProfile, and leaves it alone if there has never been a syncer.
    pub enum TargetPhase {
        /// It has not reported yet.
        #[default]
        Pending,
        /// It reports.
        Ready,
        /// It has fallen silent.
        NotReady,
    }

    /// Whether a tenant's namespace gets a unique name on the cluster (Isolated, the default on kcp) or keeps its name (Same, the default otherwise). Tenants in `allowClusterScoped` and running shares keep their names.
    pub enum NamespaceMode {
        /// Each gets a name of its own.
        #[default]
        Isolated,
        /// Each keeps its name.
        Same,
    }

    /// The Pod Security level that tenants' pods must meet. The default is baseline.
    #[serde(rename_all = "lowercase")]
    pub enum PodSecurity {
        /// No restrictions.
        Privileged,
        /// No known privilege escalations.
        #[default]
        Baseline,
        /// Hardened.
        Restricted,
    }
}
