//! What the controller is told about the hub.

use berth_decision::Access;
use berth_placement_api::{PlacementKey, TargetKey, WorkspacePath};
use serde_json::Value;

/// The kinds of objects that the controller reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Resource {
    /// A PlacementDecision, in berth's own workspace and namespace.
    Decision,
    /// A PlacementPriorityClass, in berth's own workspace.
    PriorityClass,
    /// A `WorkloadKind`, in berth's own workspace.
    WorkloadKind,
    /// A PlacementPolicy.
    Policy,
    /// A PlacementQuota.
    Quota,
    /// One of kcp's Workspaces, in its parent.
    Workspace,
    /// A WorkloadPlacement.
    Placement,
    /// A Workload.
    Workload,
    /// A tenant's Secret, labelled `berth.dev/secret=source`.
    Secret,
    /// A SyncTarget.
    Target,
    /// A page of a TargetAllocation.
    Allocation,
    /// A syncer's Lease, labelled `berth.dev/heartbeat=true`.
    Heartbeat,
    /// A Secret in a provider's workspace that holds a part of some shares' manifests, labelled `berth.dev/secret=copy`.
    Content,
    /// A Secret in berth's own workspace that holds a part of a stable revision, labelled `berth.dev/secret=revision`.
    Revision,
    /// An Event of `events.k8s.io/v1`. It is only ever written.
    Event,
    /// A PublishedDecision.
    PublishedDecision,
    /// SIG Multicluster's PlacementDecision.
    SigDecision,
    /// SIG Multicluster's ClusterProfile.
    Profile,
    /// Argo CD's ApplicationSet, on a plain hub. It is only ever read.
    ApplicationSet,
    /// Argo CD's Application, likewise.
    Application,
}

impl Resource {
    /// Whether the controller makes its objects, and so knows of each before the watch does.
    pub(crate) fn is_own(self) -> bool {
        matches!(self, Self::Decision | Self::Allocation | Self::Content | Self::Revision)
    }
}

/// Where an object is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    /// Its kind.
    pub resource: Resource,
    /// Its workspace.
    pub workspace: WorkspacePath,
    /// Its namespace, which is empty for a cluster-scoped kind.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl Address {
    /// The object of this kind and name.
    pub fn new(resource: Resource, workspace: &WorkspacePath, namespace: &str, name: &str) -> Self {
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        Self { resource, workspace: workspace.clone(), namespace, name }
    }

    pub(crate) fn of_placement(key: &PlacementKey) -> Self {
        Self::new(Resource::Placement, &key.workspace, &key.namespace, &key.name)
    }

    pub(crate) fn of_target(key: &TargetKey) -> Self {
        Self::new(Resource::Target, &key.workspace, "", &key.name)
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { resource, workspace, namespace, name } = self;
        match namespace.as_str() {
            "" => write!(f, "{resource:?} {workspace}/{name}"),
            _ => write!(f, "{resource:?} {workspace}/{namespace}/{name}"),
        }
    }
}

/// News from the hub. The news of one object must come in the order in which it happened.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// An object exists, and this is all of it. A list may leave out what has not changed.
    Seen(Address, Value),
    /// The object with this uid is proven gone.
    Gone(Address, String),
    /// How much is known of a workspace. It comes after the objects that it vouches for.
    Sight(WorkspacePath, Sight),
    /// A workspace that was in sight is not governed, because this ancestor no longer shows its children.
    CutOff(WorkspacePath, WorkspacePath),
    /// A workspace is proven gone, with all that was in it. Its children get news of their own.
    WorkspaceGone(WorkspacePath),
    /// Whether a tenant's workspace may use the targets of a provider's.
    Access {
        /// The workspace of the placements.
        tenant: WorkspacePath,
        /// The workspace of the targets.
        provider: WorkspacePath,
        /// The answer.
        access: Access,
    },
    /// The uid of the CRD of placements or of Workloads, or `None` while that is being deleted or is missing.
    ///
    /// It comes before the first list of that kind is vouched for. The news that one of its objects is terminating or gone
    /// comes only after a read of the CRD that began later, and after this event if the answer has changed. kcp has no such CRDs.
    Definition(Resource, Option<String>),
    /// The same on kcp, where a tenant's placements and Workloads go with its API binding. A tenant is bound until this says otherwise.
    TenantBinding {
        /// The tenant's workspace.
        workspace: WorkspacePath,
        /// It is false while the API binding is being deleted or is missing.
        is_bound: bool,
    },
    /// How much is known of Argo CD's ApplicationSets and Applications. It comes after the objects that it vouches for.
    ArgoCd(Visibility),
    /// This controller leads, in this term. It comes after lists of the decisions, the priority classes and the `WorkloadKind`s that
    /// began once the Lease was won. Where such a list of another kind is still missing, that part of the
    /// workspace's [`Sight`] is false. Every [`Access::Denied`] has been taken back before it, since the last
    /// leader may have had a later yes.
    Elected(i64),
}

/// How much is known of the objects of another tool, which the hub may not serve.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Visibility {
    /// A list is under way.
    #[default]
    Listing,
    /// All have been told and their watches are open, or the hub has none because it does not serve them.
    Current,
    /// They cannot be read, for this reason.
    Unreadable(String),
}

/// How much is known of one workspace.
///
/// A part is current when everything of it has been told and its watches are open, or when it is proven
/// that the workspace has none of it. Only then does the absence of an object say anything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Sight {
    /// Its logical cluster, which is `root` on a plain hub.
    pub cluster: String,
    /// Whether the policies and the quotas of this workspace and of all above it have been told at least once,
    /// counting from when the Lease was won.
    pub governed: bool,
    /// Whether its placements, Workloads and Secrets are current, but for Secrets that it hides.
    pub tenant: bool,
    /// Whether it rejects berth's claim on Secrets. That counts only while `tenant` is true.
    pub hides_secrets: bool,
    /// Whether its targets, allocations, heartbeats and contents are current.
    pub provider: bool,
}
