//! What one cluster has been told to run.

use std::sync::Arc;

use berth_placement_api::{Interim, NegotiatedApi, Resources, Time, Timestamp};

/// What one cluster may run of a placement now. It is stored as an [`Interim`]. The default is nothing at all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Commitment {
    /// The replicas.
    pub replicas: u32,
    /// The revision of the manifests. With none, berth delivers nothing, and the replicas are only [listed](Self::is_listed).
    pub revision: Option<Arc<str>>,
    /// The version in which each kind is delivered.
    pub apis: Vec<NegotiatedApi>,
    /// The most that may be running there, stopping replicas included.
    pub resources: Resources,
    /// The replicas that those resources are enough for, if that is more.
    pub sized_for: u32,
    /// Whether all is being removed, and the cluster has not reported it gone.
    pub withdrawn: bool,
    /// Whether pods of an earlier revision may be left.
    pub mixed: bool,
    /// Whether the rollout stops while this cluster is not Ready.
    pub on_trial: bool,
    /// Whether it was unhealthy before it got this revision.
    pub was_unhealthy: bool,
    /// Whether a placement of higher priority has taken its capacity.
    pub preempted: bool,
    /// When it ends: for surplus replicas on which nobody reports, and for Jobs that have ended.
    pub until: Option<Timestamp>,
}

impl Commitment {
    /// Whether it is only there for the logs of Jobs that have ended.
    pub fn is_retained(&self) -> bool {
        self.revision.is_some() && self.until.is_some()
    }

    /// Whether it is a share that another tool deploys, and may be running.
    pub fn is_listed(&self) -> bool {
        self.revision.is_none() && !self.withdrawn && self.replicas.max(self.sized_for) > 0
    }

    /// Whether its cluster has been told to run something, by a syncer or by another tool.
    pub(crate) fn is_given(&self) -> bool {
        self.revision.is_some() || self.is_listed()
    }

    /// Takes everything away. The capacity stays taken until the cluster reports it free.
    pub(crate) fn withdraw(&mut self) {
        if self.revision.is_some() {
            let (resources, preempted) = (std::mem::take(&mut self.resources), self.preempted);
            *self = Self { resources, preempted, withdrawn: true, ..Self::default() };
        } else if !self.withdrawn {
            *self = Self::default();
        }
    }

    /// Lowers the replicas, or with `None` withdraws all. The capacity stays taken.
    pub(crate) fn shrink_to(&mut self, replicas: Option<u32>) {
        match replicas {
            None => self.withdraw(),
            Some(fewer) if fewer < self.replicas && !self.withdrawn => {
                (self.sized_for, self.replicas) = (self.sized_for.max(self.replicas), fewer);
            }
            Some(_) => {}
        }
    }

    pub(crate) fn end_trial(&mut self) {
        (self.on_trial, self.was_unhealthy) = (false, false);
    }
}

impl From<&Interim> for Commitment {
    fn from(interim: &Interim) -> Self {
        Self {
            replicas: interim.replicas.unsigned_abs(),
            revision: interim.revision.as_deref().map(Arc::from),
            apis: interim.apis.clone(),
            resources: Resources::from_list(&interim.resources).unwrap_or_default(),
            sized_for: interim.sized_for.unsigned_abs(),
            withdrawn: interim.withdrawn,
            mixed: interim.mixed,
            on_trial: interim.on_trial,
            was_unhealthy: interim.was_unhealthy,
            preempted: interim.preempted,
            until: interim.until.as_ref().map(|time| time.0),
        }
    }
}

impl From<&Commitment> for Interim {
    fn from(commitment: &Commitment) -> Self {
        let mut interim = Self::default();
        interim.replicas = commitment.replicas.cast_signed();
        interim.revision = commitment.revision.as_deref().map(str::to_owned);
        interim.apis.clone_from(&commitment.apis);
        interim.resources = commitment.resources.to_list();
        interim.sized_for = commitment.sized_for.cast_signed();
        (interim.withdrawn, interim.mixed) = (commitment.withdrawn, commitment.mixed);
        (interim.on_trial, interim.was_unhealthy) = (commitment.on_trial, commitment.was_unhealthy);
        (interim.preempted, interim.until) = (commitment.preempted, commitment.until.map(Time));
        interim
    }
}
