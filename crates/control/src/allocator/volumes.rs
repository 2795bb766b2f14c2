//! The volumes that a cluster last reported. They outlast its SyncTarget, or a database could start empty elsewhere.

use berth_placement_api::{KeptVolume, SyncTarget};

#[derive(Debug, Default)]
pub(super) struct LastVolumes {
    /// `None` until this process has seen a report.
    reported: Option<Vec<KeptVolume>>,
    /// What the first page lists.
    stored: Vec<KeptVolume>,
    /// Whether the cluster is still joined, and no SyncTarget has its report.
    is_unreported: bool,
}

impl LastVolumes {
    pub(super) fn follow(&mut self, target: Option<&SyncTarget>, is_joined: bool) {
        let status = target.map(|it| &it.status).filter(|it| it.available_resources.is_some());
        if let Some(status) = status.filter(|it| self.reported.as_ref() != Some(&it.volumes)) {
            self.reported = Some(status.volumes.clone());
        }
        self.is_unreported = is_joined && status.is_none();
    }

    pub(super) fn take_stored(&mut self, volumes: Vec<KeptVolume>) {
        self.stored = volumes;
    }

    /// Those that no SyncTarget lists, so that the first page must.
    pub(super) fn remembered(&self) -> &[KeptVolume] {
        if self.is_unreported { self.reported.as_ref().unwrap_or(&self.stored) } else { &[] }
    }

    pub(super) fn is_stored(&self) -> bool {
        self.stored == self.remembered()
    }
}
