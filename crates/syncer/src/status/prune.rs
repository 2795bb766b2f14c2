//! Which of the objects that a share has dropped must stay until its new ones are ready.

use std::collections::HashSet;

use berth_placement_api::{ManifestRef, ObjectState};

use super::ObservedObject;
use super::pod::UNSCHEDULABLE;
use crate::share::{Role, Stage};

/// The words in which a member says that other pods are in the way.
const CROWDED: [&str; 5] =
    ["Insufficient ", "Too many pods", "free ports", "anti-affinity", "exceeded quota"];

/// What must stay of the dropped objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeferredPrune {
    Nothing,
    /// The old pods of a rolling update may still use these.
    Configuration,
    /// A dropped workload serves, and its replacement does not yet.
    Workloads,
}

impl DeferredPrune {
    /// `wanted` are the objects of the share's manifests, and `dropped` those that have left them.
    pub(crate) fn of(wanted: &[ObservedObject], dropped: &[ObservedObject]) -> Self {
        let is_starting = |it: &&ObservedObject| {
            Stage::of(&it.id) >= Stage::Workloads
                && !it.health.finished
                && it.judge().0 != ObjectState::Ready
        };
        let starting: Vec<_> = wanted.iter().filter(is_starting).collect();
        let serves = |it: &&ObservedObject| !is_batch(&it.id) && it.count(|pod| pod.ready) > 0;
        let old_pods = || dropped.iter().filter(serves).flat_map(|it| &it.pods);
        let old_claims: HashSet<_> = old_pods().flat_map(|pod| &pod.claims).collect();
        let is_blocked = |it: &&ObservedObject| {
            let troubles = it.pods.iter().filter_map(|pod| pod.trouble.as_deref());
            let unschedulable = troubles.filter(|why| why.reason == UNSCHEDULABLE);
            // A volume may attach to one node only, and two databases must not write to it at once.
            it.pods.iter().flat_map(|pod| &pod.claims).any(|claim| old_claims.contains(claim))
                || (unschedulable.chain(&it.failed_create))
                    .any(|why| CROWDED.iter().any(|words| why.message.contains(words)))
        };
        if !starting.is_empty() && old_pods().next().is_some() && !starting.iter().any(is_blocked) {
            Self::Workloads
        } else if starting.iter().any(serves) {
            Self::Configuration
        } else {
            Self::Nothing
        }
    }

    pub(crate) fn includes(self, id: &ManifestRef) -> bool {
        match self {
            Self::Nothing => false,
            Self::Configuration => Role::of(id) == Role::Config,
            Self::Workloads => !is_batch(id),
        }
    }
}

/// These serve nobody, and beside their replacements they would do their work twice.
fn is_batch(id: &ManifestRef) -> bool {
    matches!(Role::of(id), Role::Job | Role::CronJob)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::member::Pod;
    use crate::share::Cause;
    use crate::status::{Health, Outcome};

    fn deployment(state: ObjectState, pod: Pod) -> ObservedObject {
        ObservedObject {
            id: ManifestRef::new("apps", "Deployment", "web"),
            outcome: Outcome::Applied,
            health: Health { state, ..Health::default() },
            pods: vec![Arc::new(pod)],
            failed_create: None,
            settles_in: None,
        }
    }

    #[test]
    fn the_old_workload_stays_unless_it_is_replaced_useless_or_in_the_way() {
        use ObjectState::{Progressing, Ready};
        let mounting = || Pod { claims: ["data".to_owned()].into(), ..Pod::default() };
        let ready = || Pod { ready: true, ..mounting() };
        let pending = |words: &str| Pod {
            trouble: Some(Box::new(Cause::new(UNSCHEDULABLE, words))),
            ..Pod::default()
        };
        let after = |state, new, old| {
            DeferredPrune::of(&[deployment(state, new)], &[deployment(Ready, old)])
        };
        assert_eq!(after(Progressing, Pod::default(), ready()), DeferredPrune::Workloads);
        assert_eq!(
            after(Progressing, pending("no match for selector"), ready()),
            DeferredPrune::Workloads
        );
        assert_eq!(
            after(Progressing, pending("1 Insufficient cpu"), ready()),
            DeferredPrune::Nothing
        );
        assert_eq!(after(Progressing, mounting(), ready()), DeferredPrune::Nothing);
        assert_eq!(after(Progressing, Pod::default(), Pod::default()), DeferredPrune::Nothing);
        assert_eq!(after(Ready, ready(), ready()), DeferredPrune::Nothing);
        assert_eq!(
            DeferredPrune::of(&[deployment(Progressing, ready())], &[]),
            DeferredPrune::Configuration
        );
    }
}
