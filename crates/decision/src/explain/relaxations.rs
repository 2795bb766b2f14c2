//! The ways in which a placement can ask for less.
//!
//! None touches its labels, its class or its `movement`: those would dodge a policy, displace
//! others or lose data.

use std::collections::{BTreeMap, BTreeSet};

use berth_placement_api::matching::{PREFER_NO_SCHEDULE, tolerates};
use berth_placement_api::names::CPU;
use berth_placement_api::{
    AffinityTerm, Constraints, DivisionMode, LabelSelector, MaxClusters, Resources, RuleEffect,
    TargetWeight, Tier, Toleration, WorkloadPlacementSpec as Spec, nearest,
};
use berth_scheduler_core::{Fleet, TargetSet};

use crate::{Id, Placer};

/// The most combinations of taints that are tried.
const TAINT_SETS: usize = 8;

/// One way to ask for less. Turning it further never makes a placement harder to fit.
pub(super) struct Relaxation {
    /// How far it turns, from 1.
    pub(super) steps: u64,
    /// Turns it so far, and says what that did.
    pub(super) turn: Edit<Spec, u64, String>,
}

type Edit<T, By, Said = ()> = Box<dyn Fn(&mut T, By) -> Said>;
type AffinityTermsOf = fn(&mut Spec) -> &mut Vec<AffinityTerm>;

#[derive(Default)]
struct Relaxations(Vec<Relaxation>);

impl Relaxations {
    fn add_stepped(&mut self, steps: i64, turn: impl Fn(&mut Spec, i64) -> String + 'static) {
        let turn = Box::new(move |spec: &mut Spec, step: u64| turn(spec, step.cast_signed()));
        self.0.extend((steps > 0).then(|| Relaxation { steps: steps.unsigned_abs(), turn }));
    }

    fn switch(&mut self, words: String, flip: impl Fn(&mut Spec) + 'static) {
        self.add_stepped(1, move |spec, _| {
            flip(spec);
            words.clone()
        });
    }
}

pub(super) fn find(placer: &Placer, id: Id, visible: &TargetSet) -> Vec<Relaxation> {
    let (entry, fleet, mut relaxations) =
        (&placer.entries[id], placer.fleet(), Relaxations::default());
    if let Some((placement, application)) = entry.object().zip(entry.application()) {
        let (spec, replicas) = (&placement.spec, i64::from(application.demand.replicas));
        relaxations.size(spec, replicas);
        relaxations.taints(spec, fleet, visible);
        relaxations.selector(spec, fleet, visible);
        relaxations.reach(spec, fleet, visible);
        relaxations.terms(spec);
        relaxations.constraints(spec, replicas, visible.len());
    }
    relaxations.0
}

fn constraints(spec: &mut Spec) -> &mut Constraints {
    spec.constraints.get_or_insert_default()
}

fn selector(spec: &mut Spec) -> &mut LabelSelector {
    spec.cluster_selector.get_or_insert_default()
}

impl Relaxations {
    fn size(&mut self, spec: &Spec, replicas: i64) {
        // A divided placement needs a replica for each of its clusters.
        let minimums = spec.constraints.iter().filter(|_| spec.division.mode.divides());
        let minimums = minimums
            .flat_map(|it| it.spread.iter().map(|s| s.min_domains).chain([it.min_clusters]));
        let fewest = minimums.flatten().max().map_or(1, i64::from);
        self.add_stepped(replicas - fewest, move |spec, step| {
            spec.replicas = Some((replicas - step) as i32);
            format!("lower replicas from {replicas} to {}", replicas - step)
        });
        for (name, &was) in spec.resource_requirements.iter().flat_map(|it| &it.requests) {
            let (name, amount) = (name.clone(), Resources::amount(name, was).unwrap_or(0));
            let unit = if name != CPU && Resources::is_bytes(&name) { 1 << 20 } else { 1 };
            let units = (amount - 1) / unit + 1;
            self.add_stepped(units - 1, move |spec, step| {
                let less = Resources::quantity(&name, (units - step) * unit);
                spec.resource_requirements
                    .get_or_insert_default()
                    .requests
                    .insert(name.clone(), less);
                format!("lower the {name} request from {was} to {less}")
            });
        }
        if spec.division.mode == DivisionMode::Duplicate && replicas > 1 {
            let words =
                format!("divide the {replicas} replicas between clusters, with mode Capacity");
            self.switch(words, |spec| spec.division.mode = DivisionMode::Capacity);
        }
    }

    fn taints(&mut self, spec: &Spec, fleet: &Fleet, visible: &TargetSet) {
        let mut sets = BTreeSet::new();
        for target in visible.iter().filter_map(|slot| fleet.target(slot)) {
            let barring = target.spec.taints.iter().filter(|taint| {
                let borne =
                    |it: &Toleration| it.toleration_seconds.is_none() && tolerates(it, taint);
                taint.effect != PREFER_NO_SCHEDULE && !spec.tolerations.iter().any(borne)
            });
            let set: BTreeSet<_> =
                barring.map(|it| (it.key.clone(), it.value.clone(), it.effect.clone())).collect();
            sets.extend((!set.is_empty()).then_some((set.len(), set)));
        }
        for (count, set) in sets.into_iter().take(TAINT_SETS) {
            let names = set.iter().map(|(key, value, effect)| match value.as_deref() {
                None | Some("") => format!("{key}:{effect}"),
                Some(value) => format!("{key}={value}:{effect}"),
            });
            let (names, plural) =
                (names.collect::<Vec<_>>().join(" and "), if count > 1 { "s" } else { "" });
            self.switch(format!("tolerate the taint{plural} {names}"), move |spec| {
                for (key, value, effect) in set.clone() {
                    let (key, effect) = (Some(key), Some(effect));
                    let toleration = Toleration { key, value, effect, ..Toleration::default() };
                    if !spec.tolerations.contains(&toleration) {
                        spec.tolerations.push(toleration);
                    }
                }
            });
        }
    }

    fn selector(&mut self, spec: &Spec, fleet: &Fleet, visible: &TargetSet) {
        let Some(written) = &spec.cluster_selector else { return };
        for (key, value) in written.match_labels.clone().unwrap_or_default() {
            let values: BTreeSet<&str> =
                visible.iter().filter_map(|slot| fleet.label(slot, &key)).collect();
            if let Some(meant) = nearest(&value, values).filter(|&meant| meant != value) {
                let (words, key, meant) = (
                    format!("select {key}={meant} in place of {key}={value}"),
                    key.clone(),
                    meant.to_owned(),
                );
                self.switch(words, move |spec| {
                    let pairs = selector(spec).match_labels.iter_mut().flatten();
                    pairs
                        .filter(|(known, _)| **known == key)
                        .for_each(|(_, value)| value.clone_from(&meant));
                });
            }
            self.switch(format!("drop {key}={value} from clusterSelector"), move |spec| {
                selector(spec).match_labels.get_or_insert_with(BTreeMap::new).remove(&key);
            });
        }
        for term in written.match_expressions.clone().unwrap_or_default() {
            self.switch(
                format!("drop the {} term on {} from clusterSelector", term.operator, term.key),
                move |spec| {
                    selector(spec)
                        .match_expressions
                        .get_or_insert_default()
                        .retain(|it| *it != term);
                },
            );
        }
    }

    fn reach(&mut self, spec: &Spec, fleet: &Fleet, visible: &TargetSet) {
        if spec.workspaces.is_some() {
            let words = "remove workspaces, to use all that its workspace may".to_owned();
            self.switch(words, |spec| spec.workspaces = None);
        }
        if !spec.tiers.is_empty() {
            self.switch("add a last tier for all other clusters".to_owned(), |spec| {
                spec.tiers.push(Tier::default());
            });
        }
        if spec.division.mode == DivisionMode::Weighted {
            self.switch("give all other clusters a weight of 1".to_owned(), |spec| {
                spec.division
                    .weights
                    .iter_mut()
                    .for_each(|entry| entry.weight = entry.weight.max(1));
                let mut rest = TargetWeight::default();
                rest.weight = 1;
                spec.division.weights.push(rest);
            });
        }
        let Some((latency, was)) =
            spec.latency.as_ref().and_then(|it| Some((it, it.max_milliseconds?)))
        else {
            return;
        };
        let known = visible
            .iter()
            .filter_map(|slot| fleet.target(slot)?.status.latencies.get(&latency.from));
        let farther: BTreeSet<i32> =
            known.map(|it| it.ceil() as i32).filter(|&it| it > was).collect();
        let farther: Vec<i32> = farther.into_iter().collect();
        self.add_stepped(farther.len().cast_signed() as i64 + 1, move |spec, step| {
            let most = farther.get(step.unsigned_abs() as usize - 1).copied();
            spec.latency.get_or_insert_default().max_milliseconds = most;
            match most {
                Some(most) => format!("raise latency.maxMilliseconds from {was} to {most}"),
                None => "remove latency.maxMilliseconds".to_owned(),
            }
        });
    }

    fn terms(&mut self, spec: &Spec) {
        for rule in spec.rules.iter().filter(|rule| rule.effect != RuleEffect::Prefer).cloned() {
            self.switch(format!("remove its own rule {}", rule.name), move |spec| {
                spec.rules.retain(|it| *it != rule);
            });
        }
        let lists: [(&str, AffinityTermsOf); 2] = [
            ("affinity", |spec| &mut spec.affinity),
            ("antiAffinity", |spec| &mut spec.anti_affinity),
        ];
        for ((field, list), terms) in lists.into_iter().zip([&spec.affinity, &spec.anti_affinity]) {
            for (index, _) in terms.iter().enumerate().filter(|(_, term)| term.weight.is_none()) {
                let words = format!("make {field}[{index}] a preference, by giving it a weight");
                self.switch(words, move |spec| list(spec)[index].weight = Some(100));
            }
        }
    }

    fn constraints(&mut self, spec: &Spec, replicas: i64, targets: usize) {
        let Some(written) = &spec.constraints else { return };
        let targets = targets.cast_signed() as i64;
        let mut add_stepped =
            |field: String, was: Option<i32>, end: i64, set: Edit<Constraints, i32>| {
                let Some(was) = was.map(i64::from) else { return };
                let (sign, verb) = if field.contains("max") { (1, "raise") } else { (-1, "lower") };
                self.add_stepped((end - was) * sign, move |spec, step| {
                    set(constraints(spec), (was + sign * step) as i32);
                    format!("{verb} {field} from {was} to {}", was + sign * step)
                });
            };
        let most = match written.max_clusters {
            Some(MaxClusters::Count(most)) => Some(most),
            _ => None,
        };
        add_stepped(
            "minClusters".into(),
            written.min_clusters,
            1,
            Box::new(|it, n| it.min_clusters = Some(n)),
        );
        add_stepped(
            "maxClusters".into(),
            most,
            targets,
            Box::new(|it, n| it.max_clusters = Some(MaxClusters::Count(n))),
        );
        let (field, was) = ("maxReplicasPerCluster".into(), written.max_replicas_per_cluster);
        add_stepped(field, was, replicas, Box::new(|it, n| it.max_replicas_per_cluster = Some(n)));
        for (i, entry) in written.spread.iter().enumerate() {
            let (min, max) =
                (format!("spread[{i}].minDomains"), format!("spread[{i}].maxPerDomain"));
            add_stepped(
                min,
                entry.min_domains,
                1,
                Box::new(move |it, n| it.spread[i].min_domains = Some(n)),
            );
            add_stepped(
                max,
                entry.max_per_domain,
                targets,
                Box::new(move |it, n| it.spread[i].max_per_domain = Some(n)),
            );
        }
        // These come last, because they move the entries that the dials count.
        for key in
            written.spread.iter().map(|entry| entry.topology_key.clone()).collect::<BTreeSet<_>>()
        {
            self.switch(format!("stop spreading over {key}"), move |spec| {
                constraints(spec).spread.retain(|entry| entry.topology_key != key);
            });
        }
    }
}
