//! Whether an application may move: what pins it, and what must never run twice.

use berth_placement_api::{
    DivisionMode, FieldError, FieldPath, MaxClusters, Movement, WorkloadPlacementSpec,
};

use crate::catalog::Entry;
use crate::read::Storage;

/// Whether such storage pins a placement that does not set `movement`.
///
/// A placement that divides has said that it can move, and an add-on must be removable from a cluster that
/// leaves the fleet. Only a volume claim outweighs that.
pub(super) fn pins(storage: Storage, spec: &WorkloadPlacementSpec) -> bool {
    match storage {
        Storage::None => false,
        Storage::Possible | Storage::HostPath => spec.division.mode == DivisionMode::Duplicate,
        Storage::Claim => true,
    }
}

#[cold]
pub(super) fn divided_data(spec: &WorkloadPlacementSpec, holder: Option<&Entry>) -> FieldError {
    let mode = spec.division.mode;
    let message = match holder.filter(|_| spec.movement.is_none()) {
        Some(holder) => format!(
            "{mode:?} cannot divide what is pinned, and {} keeps data in a volume claim: \
             set movement: Free if it can do without that data, or use Duplicate",
            holder.name()
        ),
        None => {
            format!("{mode:?} cannot divide what is pinned: set movement: Free, or use Duplicate")
        }
    };
    FieldError::new(FieldPath::of("spec.division.mode"), message)
}

pub(super) fn is_pinned(spec: &WorkloadPlacementSpec, has_data: bool) -> bool {
    spec.movement.map_or(has_data, |movement| movement == Movement::Pinned)
}

/// Whether a placement of so many replicas never asks for a second cluster.
pub(super) fn runs_on_one_cluster(spec: &WorkloadPlacementSpec, replicas: u32) -> bool {
    let mode = spec.division.mode;
    let constraints = spec.constraints.as_ref();
    match constraints.and_then(|it| it.max_clusters) {
        _ if mode == DivisionMode::Everywhere => false,
        _ if mode.divides() && replicas <= 1 => true,
        Some(most) => most == MaxClusters::Count(1),
        None if mode.divides() || spec.strategy.as_deref() == Some("Spread") => false,
        None => constraints.is_none_or(|it| {
            let domains = it.spread.iter().map(|spread| spread.min_domains);
            domains.chain([it.min_clusters]).flatten().all(|least| least <= 1)
        }),
    }
}
