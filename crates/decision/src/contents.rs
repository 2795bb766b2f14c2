//! The manifests behind a placement, for whoever delivers them.

use berth_manifests::{Application, Catalog};
use berth_placement_api::{PlacementKey, TargetKey, WorkloadPlacement};

use crate::Placer;

/// A valid placement, and the manifests that it selects.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Contents<'a> {
    /// The placement.
    pub placement: &'a WorkloadPlacement,
    /// What it selects.
    pub application: &'a Application,
    /// The manifests of its workspace.
    pub catalog: &'a Catalog,
}

pub(crate) fn eligible(
    placer: &mut Placer,
    placement: &PlacementKey,
    mut targets: Vec<TargetKey>,
) -> Vec<TargetKey> {
    let Some(id) = placer.entries.find(placement) else { return Vec::new() };
    let eligible = placer.look(id, |placer, turn, _| {
        let slot = |target: &TargetKey| placer.fleet().slot(target);
        targets.retain(|it| slot(it).is_some_and(|slot| turn.eligible().contains(slot)));
        targets
    });
    eligible.unwrap_or_default()
}

pub(crate) fn contents<'a>(placer: &'a Placer, placement: &PlacementKey) -> Option<Contents<'a>> {
    let entry = &placer.entries[placer.entries.find(placement)?];
    entry.class()?;
    Some(Contents {
        placement: entry.object()?,
        application: entry.application()?,
        catalog: placer.applications.catalog(&placement.workspace),
    })
}
