//! Which pods are the replicas, and which are the base.

use std::collections::BTreeMap;

use berth_placement_api::names::PODS;
use berth_placement_api::{
    BasePods, Demand, FieldError, FieldPath, ManifestId, Pod, PodCount, Resources, Toleration,
    WorkloadPlacementSpec, limits,
};

use super::selection::Selection;
use super::{Findings, listed};
use crate::catalog::Entry;
use crate::kinds::{Role, may_hide_pods};
use crate::surge::{Surge, SurgingDeployment};

/// For each autoscaled workload, the most replicas, and the autoscaler that allows them.
type Ceilings<'a> = BTreeMap<&'a ManifestId, (u32, &'a Entry)>;

/// The workload whose pods are the replicas, if there is one.
pub(super) fn scaled_workload<'a>(
    selection: &Selection<'a>,
    spec: &WorkloadPlacementSpec,
    findings: &mut Findings,
) -> Option<&'a Entry> {
    if let Some(target) = &spec.scale_target {
        let entry = findings.take(selection.get(target, FieldPath::of("spec.scaleTarget")))?;
        if entry.facts.role.count_field().is_none() {
            let scalable = "a Deployment, StatefulSet, ReplicaSet, ReplicationController, Job, \
                            CronJob or custom kind";
            let message = format!("{} cannot be scaled: name {scalable}", entry.name());
            findings.fail("spec.scaleTarget", message);
            return None;
        }
        if selection.is_derived(entry, None) {
            let message = format!("{} was made by a selected workload: name that", entry.name());
            findings.fail("spec.scaleTarget", message);
            return None;
        }
        return Some(entry);
    }
    let (authored, described) = (selection.authored(None), &selection.described);
    let among = |test: &dyn Fn(&Entry) -> bool| {
        authored.iter().copied().filter(|entry| test(entry)).collect::<Vec<_>>()
    };
    let mut candidates = among(&|it| it.facts.role.is_replicated() && !described.is_referenced(it));
    // Where nothing is divided, a custom object keeps its own count unless `scaleTarget` names it.
    if candidates.is_empty() && spec.division.mode.divides() {
        candidates =
            among(&|entry| described.get(entry).is_some_and(|it| it.description.is_scalable()));
    }
    if let [only] = candidates[..] {
        return Some(only);
    }
    let cause = || match candidates.len() {
        0 => "no Deployment or StatefulSet is selected".to_owned(),
        _ => format!("several workloads are selected ({})", listed(&candidates)),
    };
    let mode = spec.division.mode;
    if mode.divides() && !selection.is_empty() {
        let is_custom =
            |it: &&Entry| it.facts.role == Role::Custom && may_hide_pods(&it.id.group, &it.id.kind);
        let check = match authored.iter().copied().find(is_custom) {
            _ if !candidates.is_empty() => String::new(),
            Some(Entry { id, .. }) => format!(
                "give the kind {:?} of the group {:?} a WorkloadKind with a replicasPath, or ",
                id.kind, id.group
            ),
            None => "check its labels, or ".to_owned(),
        };
        let message =
            format!("{mode:?} divides one workload, and {}: {check}set scaleTarget", cause());
        findings.fail("spec.division.mode", message);
    } else if spec.replicas.is_some_and(|replicas| replicas != 1) {
        let message = format!("has no effect, as {}: set scaleTarget", cause());
        // A second workload that joins the selection must not put the first back to its manifest's count.
        if candidates.is_empty() {
            findings.warn("spec.replicas", message);
        } else {
            findings.fail("spec.replicas", message);
        }
    }
    None
}

pub(super) fn of<'a>(
    selection: &Selection<'a>,
    authored: &[&'a Entry],
    scaled: Option<&'a Entry>,
    spec: &WorkloadPlacementSpec,
    findings: &mut Findings,
) -> Demand {
    let ceilings = ceilings(selection);
    let mut demand = Demand::default();
    demand.replicas = 1;
    let described = &selection.described;
    if let Some(scaled) = scaled {
        let own;
        (demand.replica, own) = match &scaled.facts.pods {
            Some((pod, PodCount::Fixed(count))) => (pod.clone(), *count),
            _ => (
                Pod::requesting([(PODS, 1)].into_iter().collect()),
                described.replicas(scaled, findings),
            ),
        };
        demand.replicas = count(scaled, own, &ceilings, spec, findings);
        if let Some(described) = described.get(scaled) {
            [demand.base, demand.group] = described.scaled(demand.replicas, findings);
        }
    }
    let mut stated = findings.take(stated_requests(spec)).unwrap_or_default();
    for &entry in authored.iter().filter(|&&entry| scaled != Some(entry)) {
        let Some(described) = described.get(entry) else { continue };
        let sets = described.whole(ceilings.get(&entry.id).map(|it| it.0), findings);
        // With no replicas to apply to, `resourceRequirements` stands for these very pods.
        if scaled.is_none() {
            stated.subtract(&total(&sets));
        }
        demand.base.extend(sets);
    }
    if !demand.group.is_empty() {
        demand.replica.requests = total(&demand.group);
    }
    demand.replica.requests.raise_to(&stated);
    if scaled.is_none_or(|scaled| scaled.facts.pods.is_none()) {
        assume_tolerations(&mut demand.replica, spec);
    }
    for &entry in authored.iter().filter(|&&entry| scaled != Some(entry)) {
        if let Some((pod, own)) = &entry.facts.pods {
            let count = match ceilings.get(&entry.id) {
                Some(&(most, _)) if entry.facts.role.is_replicated() => PodCount::Fixed(most),
                _ => *own,
            };
            demand.base.push(BasePods::new(entry.name(), pod.clone(), count));
        }
    }
    if findings.errors.is_empty() {
        findings.take(check_total(&demand));
    }
    warn_of_unseen_pods(selection, authored, spec, findings);
    demand
}

fn total(sets: &[BasePods]) -> Resources {
    let mut total = Resources::default();
    sets.iter().for_each(|it| total.add(&it.pod.requests, it.count.fixed().unwrap_or(0)));
    total
}

pub(super) fn surge(
    authored: &[&Entry],
    scaled: Option<&Entry>,
    demand: &Demand,
    ceilings: &Ceilings<'_>,
) -> Surge {
    let deployments = authored.iter().filter_map(|&entry| {
        let strategy = entry.facts.rolling_update?;
        let (pod, PodCount::Fixed(own)) = entry.facts.pods.as_ref()? else { return None };
        let (pod, replicas) = if scaled == Some(entry) {
            (&demand.replica, None)
        } else {
            (pod, Some(ceilings.get(&entry.id).map_or(*own, |&(most, _)| most)))
        };
        Some(SurgingDeployment { requests: pod.requests.clone(), replicas, strategy })
    });
    Surge { deployments: deployments.collect() }
}

/// Gives a pod whose template is out of sight the placement's tolerations, and one for each device that it asks for.
///
/// Nodes with a device are commonly tainted with its name, and no pod could get it without tolerating that.
#[inline]
pub(super) fn assume_tolerations(pod: &mut Pod, spec: &WorkloadPlacementSpec) {
    pod.tolerations.clone_from(&spec.tolerations);
    for (name, _) in pod.requests.others().filter(|(name, _)| name.contains('/')) {
        let (key, operator) = (Some(name.to_owned()), Some("Exists".to_owned()));
        pod.tolerations.push(Toleration { key, operator, ..Toleration::default() });
    }
}

pub(super) fn ceilings<'a>(selection: &Selection<'a>) -> Ceilings<'a> {
    let mut ceilings = Ceilings::new();
    for autoscaler in selection.all() {
        if let Some((target, most)) = &autoscaler.facts.scales
            && let Some(workload) = selection.referred(target)
            && (workload.facts.role.is_replicated() || workload.facts.role == Role::Custom)
        {
            let highest = ceilings.entry(&workload.id).or_insert((*most, autoscaler));
            *highest = (*highest).max((*most, autoscaler));
        }
    }
    ceilings
}

fn count(
    scaled: &Entry,
    own: u32,
    ceilings: &Ceilings<'_>,
    spec: &WorkloadPlacementSpec,
    findings: &mut Findings,
) -> u32 {
    let stated = findings.take(stated_replicas(spec)).flatten();
    let Some(&(most, autoscaler)) = ceilings.get(&scaled.id) else {
        // Each share of a divided Job needs a completion for each of its pods.
        let completions = scaled.facts.completions.filter(|_| spec.division.mode.divides());
        return stated.unwrap_or(own).min(completions.unwrap_or(u32::MAX));
    };
    let (mode, scaled, autoscaler) = (spec.division.mode, scaled.name(), autoscaler.name());
    if mode.divides() {
        let cure = "leave the autoscaler out, or use Duplicate";
        let message = format!("{mode:?} cannot divide {scaled}, which {autoscaler} scales: {cure}");
        findings.fail("spec.division.mode", message);
    } else if let Some(stated) = stated.filter(|&stated| stated < most) {
        // An autoscaled workload is delivered with no count, so a lower one would only reserve too little.
        let cure = "leave replicas out, or lower the autoscaler's maximum";
        let message = format!("is {stated}, but {autoscaler} may scale {scaled} to {most}: {cure}");
        findings.fail("spec.replicas", message);
    }
    stated.unwrap_or(most)
}

fn warn_of_unseen_pods(
    selection: &Selection<'_>,
    authored: &[&Entry],
    spec: &WorkloadPlacementSpec,
    findings: &mut Findings,
) {
    let is_opaque = |it: &&Entry| {
        it.facts.role == Role::Custom
            && may_hide_pods(&it.id.group, &it.id.kind)
            && selection.described.get(it).is_none()
    };
    let custom: Vec<_> = authored.iter().copied().filter(is_opaque).collect();
    if !custom.is_empty() && spec.resource_requirements.is_none() {
        let message = format!(
            "nothing is reserved for the pods of a custom kind ({}): describe it in a WorkloadKind, \
             or set resourceRequirements, to {{}} if it runs none",
            listed(&custom)
        );
        findings.warn("spec.resourceRequirements", message);
    }
}

#[inline]
pub(super) fn stated_replicas(spec: &WorkloadPlacementSpec) -> Result<Option<u32>, FieldError> {
    let in_range = |replicas: i32| {
        u32::try_from(replicas).ok().filter(|&count| count <= limits::REPLICAS).ok_or_else(|| {
            let message =
                format!("must be from 0 to the limit of {}, not {replicas}", limits::REPLICAS);
            FieldError::new(FieldPath::of("spec.replicas"), message)
        })
    };
    spec.replicas.map(in_range).transpose()
}

#[inline]
pub(super) fn stated_requests(spec: &WorkloadPlacementSpec) -> Result<Resources, FieldError> {
    let Some(requirements) = &spec.resource_requirements else { return Ok(Resources::default()) };
    Resources::from_list(&requirements.requests).map_err(|mut error| {
        error.path = FieldPath::of("spec.resourceRequirements.requests").join(&error.path);
        error
    })
}

/// Refuses a demand whose sum cannot be held, even with a single node for each DaemonSet.
#[inline]
pub(super) fn check_total(demand: &Demand) -> Result<(), FieldError> {
    let replica = &demand.replica.requests;
    let too_large = |amount: i64| amount.saturating_mul(demand.replicas.into()) == i64::MAX;
    let overflows = if demand.base.is_empty() {
        replica.common().into_iter().any(too_large) || replica.others().any(|it| too_large(it.1))
    } else {
        let mut total = Resources::default();
        total.add(replica, demand.replicas);
        for base in &demand.base {
            total.add(&base.pod.requests, if let PodCount::Fixed(n) = base.count { n } else { 1 });
        }
        total.overflowed()
    };
    if overflows {
        let message = "the requests of all its pods together are too large to count: \
                       lower the replicas or the requests";
        return Err(FieldError::new(FieldPath::of("spec"), message));
    }
    Ok(())
}
