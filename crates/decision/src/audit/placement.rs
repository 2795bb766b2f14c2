//! What must hold of one placement, whatever the others do.

use std::collections::BTreeMap;

use berth_manifests::Application;
use berth_placement_api::matching::labels_of;
use berth_placement_api::{
    DivisionMode, MaxClusters, PreemptionPolicy, TargetKey, WorkloadPlacementSpec,
};
use berth_scheduler_core::Rejection;

use super::filters::Pair;
use super::world::{ReservedShare, Subject, World};
use super::{Fault, Finding, resources};

struct Audit<'a> {
    world: &'a World<'a>,
    subject: &'a Subject<'a>,
    findings: &'a mut Vec<Finding>,
}

pub(super) fn check(world: &World<'_>, subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let mut audit = Audit { world, subject, findings };
    let resolved = subject.object.map(|it| &it.spec).zip(subject.application.as_ref());
    for (target, held) in &subject.after {
        let before = subject.before.get(target);
        if let Some(cause) = audit.why_void(target) {
            audit.report(Fault::Void, Some(target), cause.to_owned());
        } else if let Some((resolved, pair)) = resolved.zip(Pair::new(world, subject, target)) {
            audit.share(resolved, &pair, target, held);
        } else if before != Some(held) && before.is_none_or(|it| it.replicas <= held.replicas) {
            let cause = "it changed, though it or its target is invalid or gone";
            audit.report(Fault::Void, Some(target), cause.to_owned());
        }
    }
    if let Some((spec, application)) =
        resolved.filter(|_| subject.is_scheduled() && !subject.has_ended_shares)
    {
        audit.replicas(spec, application.demand.replicas);
        audit.constraints(spec, application.demand.replicas);
    }
    audit.losses();
}

impl Audit<'_> {
    fn report(&mut self, fault: Fault, target: Option<&TargetKey>, message: String) {
        let (placement, target) = (self.subject.key.clone(), target.cloned());
        self.findings.push(Finding { fault, placement, target, message });
    }

    fn why_void(&self, target: &TargetKey) -> Option<&'static str> {
        let (world, subject) = (self.world, self.subject);
        let exists = world.targets.contains_key(target) || world.unreadable.contains(target);
        if !subject.exists {
            Some("the placement is gone")
        } else if !exists && !subject.may_be_pinned() {
            Some("the target is gone")
        } else if !world.may_use(&subject.key.workspace, &target.workspace) {
            Some("its workspace may not use the target")
        } else {
            let pair = Pair::new(world, subject, target);
            pair.is_some_and(|pair| pair.is_evicted()).then_some("a rule evicts it")
        }
    }

    fn share(
        &mut self,
        (spec, application): (&WorkloadPlacementSpec, &Application),
        pair: &Pair<'_>,
        target: &TargetKey,
        held: &ReservedShare,
    ) {
        let (before, demand) = (self.subject.before.get(target), &application.demand);
        let grew = before.is_none_or(|before| {
            held.replicas > before.replicas || !held.resources.fits_in(&before.resources)
        });
        // One that is not scheduled keeps what it holds, even where it should leave.
        if !grew && !self.subject.is_scheduled() {
            return;
        }
        if !pair.is_in_scope() {
            let cause = "the target is outside its workspaces".to_owned();
            self.report(Fault::Constraints, Some(target), cause);
        }
        let may_be_held = before.is_some_and(|before| {
            !spec.division.mode.divides() || held.replicas <= before.replicas
        });
        let objections = pair.objections(application).into_iter();
        let mut reasons = objections.filter(|it| !(it.holds && may_be_held)).map(|it| it.reason);
        let per_cluster = spec.constraints.as_ref().and_then(|it| it.max_replicas_per_cluster);
        let mut limits = self
            .subject
            .room_limits
            .get(target)
            .copied()
            .into_iter()
            .chain(per_cluster.map(i64::from));
        let too_many = limits.any(|most| i64::from(held.replicas) > most);
        let no_nodes = grew && !resources::nodes_hold(pair.target, demand, held.replicas);
        let reason = reasons
            .next()
            .or(too_many.then_some(Rejection::InsufficientResources))
            .or(no_nodes.then_some(Rejection::NoNodeFits));
        if let Some(reason) = reason {
            let cause = format!("it has {} replicas there in spite of {reason}", held.replicas);
            self.report(Fault::Rejected(reason), Some(target), cause);
        }
        let need = resources::need(demand, Some(pair.target), held.replicas);
        if need != held.resources {
            let cause = format!("it reserves {}, and needs {need}", held.resources);
            self.report(Fault::Reservation, Some(target), cause);
        }
    }

    fn replicas(&mut self, spec: &WorkloadPlacementSpec, wanted: u32) {
        let counts: Vec<u32> = self.subject.after.values().map(|held| held.replicas).collect();
        let is_right = if wanted == 0 {
            let (before, after) = (&self.subject.before, &self.subject.after);
            after.iter().all(|(target, held)| held.replicas == 0 && before.contains_key(target))
        } else if spec.division.mode.divides() {
            !counts.contains(&0)
                && counts.iter().copied().map(u64::from).sum::<u64>() == u64::from(wanted)
        } else {
            !counts.is_empty() && counts.iter().all(|&count| count == wanted)
        };
        if !is_right {
            self.report(
                Fault::Replicas,
                None,
                format!("it wants {wanted} replicas, and has {counts:?}"),
            );
        }
    }

    fn constraints(&mut self, spec: &WorkloadPlacementSpec, wanted: u32) {
        if wanted == 0 || spec.division.mode == DivisionMode::Everywhere {
            return;
        }
        let (world, after) = (self.world, &self.subject.after);
        let written = spec.constraints.clone().unwrap_or_default();
        let count = |written: Option<i32>| written.map(|it| it.unsigned_abs() as usize);
        let fewest = count(written.min_clusters).unwrap_or(1);
        let most = match written.max_clusters {
            Some(MaxClusters::Count(most)) => count(Some(most)),
            // A strategy can raise the default, by as much as the candidates of that turn allow.
            None if !spec.division.mode.divides()
                && matches!(
                    spec.strategy.as_deref(),
                    None | Some("BestFit" | "Binpack" | "LeastLoaded")
                ) =>
            {
                written.spread.iter().filter_map(|it| count(it.min_domains)).chain([fewest]).max()
            }
            _ => None,
        };
        if after.len() < fewest || most.is_some_and(|most| after.len() > most) {
            self.report(
                Fault::Constraints,
                None,
                format!("it may not be on {} clusters", after.len()),
            );
        }
        for entry in &written.spread {
            let mut domains: BTreeMap<&String, usize> = BTreeMap::new();
            let targets = after.keys().filter_map(|key| world.targets.get(key));
            for value in targets.filter_map(|it| labels_of(&it.metadata).get(&entry.topology_key)) {
                *domains.entry(value).or_default() += 1;
            }
            if count(entry.min_domains).is_some_and(|fewest| domains.len() < fewest)
                || count(entry.max_per_domain)
                    .is_some_and(|most| domains.values().any(|&n| n > most))
            {
                let cause = format!("its clusters by {} are {domains:?}", entry.topology_key);
                self.report(Fault::Constraints, None, cause);
            }
        }
    }

    fn losses(&mut self) {
        let (world, subject) = (self.world, self.subject);
        let had: Vec<_> =
            subject.before.iter().filter(|(target, _)| self.why_void(target).is_none()).collect();
        if subject.may_be_pinned() {
            for (target, _) in had.iter().filter(|(it, _)| !subject.after.contains_key(it)) {
                self.report(Fault::PinnedMoved, Some(target), "it is pinned, and left".to_owned());
            }
        }
        if had.is_empty() || subject.is_scheduled() || self.is_displaced() {
            return;
        }
        let ready = |(target, held): (&TargetKey, &ReservedShare)| {
            u64::from(held.replicas)
                * u64::from(world.targets.get(target).is_some_and(|it| it.is_ready()))
        };
        let before: u64 = had.into_iter().map(ready).sum();
        let after: u64 = subject.after.iter().map(ready).sum();
        // These can shrink as they were asked to, and fall short for another reason.
        let may_shrink =
            subject.object.is_some_and(|it| it.spec.division.mode == DivisionMode::Everywhere)
                || world
                    .entangled
                    .contains(&(subject.key.workspace.clone(), subject.key.namespace.to_string()));
        if subject.after.is_empty() || (after < before && !may_shrink) {
            let cause = format!(
                "it is not scheduled, and went from {before} replicas on Ready clusters to {after}"
            );
            self.report(Fault::Dropped, None, cause);
        }
    }

    /// Whether it names a placement that may displace it.
    fn is_displaced(&self) -> bool {
        let (own, mut named) = (
            self.world.class(self.subject.key),
            self.subject.outcome.iter().flat_map(|outcome| &outcome.preempted_by),
        );
        own.is_none_or(|class| class.preemptible != Some(false))
            && named.any(|other| {
                let other = self.world.class(other);
                other.is_none_or(|class| class.preemption_policy != PreemptionPolicy::Never)
                    && other.map_or(0, |class| class.value) > own.map_or(0, |class| class.value)
            })
    }
}
