//! Logical clusters that no shard's virtual workspace shows.
//!
//! That is how one looks that has unbound, and also one that is on its way to another shard, for however long
//! that takes. kcp answers 503 for the second. So absence counts only once kcp has served the cluster for as long
//! as an endpoint may take to appear.

use std::time::{Duration, Instant};

use berth_placement_api::WorkspacePath;

use super::endpoints::SLICE_LAG;
use super::{Cluster, Model, Order};
use crate::probe::Probe;

const ASKED_EVERY: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Absence {
    #[default]
    Unquestioned,
    Doubted {
        asks_at: Instant,
        served_since: Option<Instant>,
    },
    Confirmed,
}

impl Absence {
    pub(super) fn doubted(now: Instant) -> Self {
        Self::Doubted { asks_at: now, served_since: None }
    }

    pub(super) fn is_doubted(self) -> bool {
        matches!(self, Self::Doubted { .. })
    }
}

impl Cluster {
    /// Whether it has not shown since berth started, and nobody has asked why.
    pub(super) fn is_unaccounted_for(&self) -> bool {
        self.memberships.is_empty()
            && self.unbound_on.is_none()
            && self.absence == Absence::Unquestioned
    }
}

impl Model {
    /// Starts to ask after a workspace in which the controller misses something.
    pub(super) fn question(&mut self, path: &WorkspacePath) {
        let cluster = self.tree.cluster(path.as_str()).and_then(|it| self.clusters.get_mut(it));
        if let Some(cluster) = cluster.filter(|it| it.is_unaccounted_for()) {
            cluster.absence = Absence::doubted(self.now);
        }
    }

    pub(super) fn ask_after_the_absent(&mut self) {
        for (name, cluster) in &mut self.clusters {
            if let Absence::Doubted { asks_at, .. } = &mut cluster.absence
                && *asks_at <= self.now
            {
                *asks_at = self.now + ASKED_EVERY;
                self.orders.push(Order::Probe(Probe::Cluster(name.clone())));
            }
        }
    }

    pub(super) fn heard_of(&mut self, name: &str, is_served: bool) {
        let Some(Cluster { absence, .. }) = self.clusters.get_mut(name) else { return };
        let Absence::Doubted { served_since, .. } = absence else { return };
        *served_since = is_served.then(|| served_since.unwrap_or(self.now));
        if served_since.is_some_and(|since| since + SLICE_LAG <= self.now) {
            *absence = Absence::Confirmed;
            self.touch(name);
        }
    }
}
