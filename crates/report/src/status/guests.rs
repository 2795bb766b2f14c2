//! The shares on a provider's targets, whose placements are in workspaces that it cannot read.

use std::collections::BTreeSet;

use berth_placement_api::{AllocatedShare, PlacementRef, TargetKey, TargetPhase};
use serde::Serialize;

use super::{Kept, Overview, ready_of, unknown_of};
use crate::layout::{Text, Tone};

pub(super) const TITLES: [&str; 3] = ["TENANT'S PLACEMENT", "CLUSTER", "REPLICAS"];

/// A share, as its target's allocation or its syncer tells of it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Guest {
    /// Its placement.
    pub placement: PlacementRef,
    /// Its target.
    pub cluster_name: String,
    /// How many replicas it is to run.
    pub replicas: i32,
    /// How many are ready, if the syncer has said.
    pub ready_replicas: Option<i64>,
    /// Whether it runs although no page lists it.
    #[serde(rename = "unallocated")]
    pub is_unallocated: bool,
}

impl Guest {
    /// One of which nothing is known but this order.
    pub fn new(share: &AllocatedShare) -> Self {
        Self {
            placement: share.placement_ref.clone(),
            cluster_name: String::new(),
            replicas: share.replicas,
            ready_replicas: None,
            is_unallocated: false,
        }
    }
}

/// A row for each, with whether it is fine.
pub(super) fn rows(overview: &Overview) -> Vec<(bool, Vec<Text>)> {
    let heard =
        overview.targets.iter().filter(|it| it.object.status.phase == Some(TargetPhase::Ready));
    let heard: BTreeSet<_> =
        heard.map(|it| (&it.workspace, it.object.metadata.name.as_ref())).collect();
    let row = |Kept { workspace, object: guest }: &Kept<Guest>| {
        let ready = guest
            .ready_replicas
            .filter(|_| heard.contains(&(workspace, Some(&guest.cluster_name))));
        let mut replicas =
            ready.map_or_else(|| unknown_of(guest.replicas), |it| ready_of(it, guest.replicas));
        if guest.is_unallocated {
            replicas = replicas.then(Tone::Warn.of(", not allocated"));
        }
        let target = TargetKey::new(workspace, &guest.cluster_name);
        let cells = vec![guest.placement.key().to_string().into(), Text::from(target), replicas];
        (ready >= Some(guest.replicas.into()), cells)
    };
    overview.guests.iter().map(row).collect()
}
