//! The manifests behind a placement, for whoever delivers them.

use berth_manifests::{Application, Catalog};
use berth_placement_api::{PlacementKey, TargetKey, WorkloadPlacement};

use crate::Planner;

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

impl Planner {
    /// Whether a placement has had its turn since it, its manifests or its targets last changed.
    pub fn is_decided(&mut self, placement: &PlacementKey) -> bool {
        self.resolve_all();
        self.entries.find(placement).is_some_and(|id| !self.agenda.is_due(id))
    }

    /// Those of these targets that a placement could be given, if they had the capacity.
    pub fn eligible(
        &mut self,
        placement: &PlacementKey,
        mut targets: Vec<TargetKey>,
    ) -> Vec<TargetKey> {
        self.resolve_all();
        let Some(id) = self.entries.find(placement) else { return Vec::new() };
        let eligible = self.look(id, |planner, turn, _| {
            let slot = |target: &TargetKey| planner.fleet().slot(target);
            targets.retain(|it| slot(it).is_some_and(|slot| turn.eligible().contains(slot)));
            targets
        });
        eligible.unwrap_or_default()
    }

    /// What a placement selects at this moment, unless it is missing or invalid.
    pub fn contents(&mut self, placement: &PlacementKey) -> Option<Contents<'_>> {
        self.resolve_all();
        let entry = &self.entries[self.entries.find(placement)?];
        entry.class()?;
        Some(Contents {
            placement: entry.object()?,
            application: entry.application()?,
            catalog: self.applications.catalog(&placement.workspace),
        })
    }
}
