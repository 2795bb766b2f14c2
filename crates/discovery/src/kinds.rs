//! Which resource is served where.

use std::time::Duration;

use berth_control::Resource;
use berth_hub::Collection;
use berth_placement_api::names::{
    HEARTBEAT_LABEL, SECRET_COPY, SECRET_LABEL, SECRET_REVISION, SECRET_SOURCE,
};
use berth_placement_api::{self as api, layout, multicluster};

/// The kinds of Argo CD that say how the shares which it deploys fare. No export serves them, so only a plain hub has them.
pub(crate) const ARGO_CD: [Resource; 2] = [Resource::ApplicationSet, Resource::Application];

/// One of berth's four API exports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Export {
    Governance,
    Tenants,
    Providers,
    /// The optional one.
    Interop,
}

impl Export {
    pub(crate) const ALL: [Self; 4] =
        [Self::Governance, Self::Tenants, Self::Providers, Self::Interop];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Governance => layout::GOVERNANCE_EXPORT,
            Self::Tenants => layout::TENANTS_EXPORT,
            Self::Providers => layout::PROVIDERS_EXPORT,
            Self::Interop => layout::INTEROP_EXPORT,
        }
    }

    /// What is watched through it.
    pub(crate) fn resources(self) -> &'static [Resource] {
        use Resource as R;
        match self {
            Self::Governance => &[R::Policy, R::Quota, R::Workspace],
            Self::Tenants => &[R::Placement, R::Workload, R::Secret],
            Self::Providers => &[R::Target, R::Allocation, R::Heartbeat, R::Content],
            Self::Interop => &[R::PublishedDecision, R::SigDecision, R::Profile],
        }
    }

    /// The export that serves a resource, unless that is kept in berth's own workspace.
    pub(crate) fn of(resource: Resource) -> Option<Self> {
        let watched = Self::ALL.into_iter().find(|export| export.resources().contains(&resource));
        watched.or((resource == Resource::Event).then_some(Self::Tenants))
    }
}

/// What one watch follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Objects(Resource),
    /// The API bindings that point at an export.
    Memberships,
    /// The endpoint slices of the exports.
    Slices,
}

impl Kind {
    /// Whether berth can place and deliver without it.
    pub(crate) fn is_optional(self) -> bool {
        self.may_be_unserved()
            || matches!(self, Self::Objects(resource) if Export::of(resource) == Some(Export::Interop))
    }

    /// Whether it is another tool's, which most plain hubs do without.
    pub(crate) fn may_be_unserved(self) -> bool {
        matches!(self, Self::Objects(it) if it == Resource::SigDecision || ARGO_CD.contains(&it))
    }

    pub(crate) fn collection(self) -> Collection {
        let all = match self {
            Self::Objects(resource) => collection(resource),
            Self::Memberships => Collection::new("apis.kcp.io/v1alpha2", "apibindings"),
            Self::Slices => Collection::new("apis.kcp.io/v1alpha1", "apiexportendpointslices"),
        };
        // A watch of heartbeats that hangs must be noticed before the targets seem silent.
        let period = if self == Self::Objects(Resource::Heartbeat) { 3 } else { 10 };
        all.renewed_every(Duration::from_secs(period))
    }
}

/// Whether it is somebody else's kind, which a workspace shows only while it accepts berth's claim.
pub(crate) fn is_claimed(resource: Resource) -> bool {
    resource == Resource::Workspace || (label(resource).is_some() && Export::of(resource).is_some())
}

/// What to do about a hub that does not serve a resource.
pub(crate) fn unserved(resource: Resource) -> String {
    match resource {
        Resource::SigDecision | Resource::Profile => format!(
            "the hub does not serve {}.{}: install that CRD",
            plural(resource),
            multicluster::GROUP
        ),
        _ => format!("the hub does not serve {}: run `berth init` there", plural(resource)),
    }
}

/// The label that marks the objects which concern berth.
pub(crate) fn label(resource: Resource) -> Option<(&'static str, &'static str)> {
    match resource {
        Resource::Secret => Some((SECRET_LABEL, SECRET_SOURCE)),
        Resource::Content => Some((SECRET_LABEL, SECRET_COPY)),
        Resource::Revision => Some((SECRET_LABEL, SECRET_REVISION)),
        Resource::Heartbeat => Some((HEARTBEAT_LABEL, "true")),
        _ => None,
    }
}

/// The name of a resource in Kubernetes' API, such as `synctargets`.
pub fn plural(resource: Resource) -> &'static str {
    unlabelled(resource).plural()
}

/// The name of the CRD of placements or of Workloads.
pub(crate) fn definition_name(resource: Resource) -> String {
    use k8s_openapi::Resource as _;
    let group = match resource {
        Resource::Workload => api::Workload::GROUP,
        _ => api::WorkloadPlacement::GROUP,
    };
    format!("{}.{group}", plural(resource))
}

pub(crate) fn collection(resource: Resource) -> Collection {
    let all = unlabelled(resource);
    match label(resource) {
        Some((key, value)) => all.labelled(key, value),
        None => all,
    }
}

fn unlabelled(resource: Resource) -> Collection {
    match resource {
        Resource::Decision => {
            Collection::of::<api::PlacementDecision>().in_namespace(layout::SYSTEM_NAMESPACE)
        }
        Resource::PriorityClass => Collection::of::<api::PlacementPriorityClass>(),
        Resource::WorkloadKind => Collection::of::<api::WorkloadKind>(),
        Resource::Policy => Collection::of::<api::PlacementPolicy>(),
        Resource::Quota => Collection::of::<api::PlacementQuota>(),
        Resource::Workspace => Collection::of::<api::Workspace>(),
        Resource::Placement => Collection::of::<api::WorkloadPlacement>(),
        Resource::Workload => Collection::of::<api::Workload>(),
        Resource::Target => Collection::of::<api::SyncTarget>(),
        Resource::Allocation => Collection::of::<api::TargetAllocation>(),
        Resource::Secret | Resource::Content => Collection::new("v1", "secrets"),
        Resource::Revision => {
            Collection::new("v1", "secrets").in_namespace(layout::REVISIONS_NAMESPACE)
        }
        Resource::Heartbeat => Collection::new("coordination.k8s.io/v1", "leases"),
        Resource::PublishedDecision => Collection::of::<api::PublishedDecision>(),
        Resource::SigDecision => Collection::new(multicluster::API_VERSION, "placementdecisions"),
        Resource::Profile => Collection::new(multicluster::API_VERSION, "clusterprofiles"),
        Resource::ApplicationSet => Collection::new("argoproj.io/v1alpha1", "applicationsets"),
        Resource::Application => Collection::new("argoproj.io/v1alpha1", "applications"),
        _ => Collection::new("events.k8s.io/v1", "events"),
    }
}
