//! Reasons in words and figures.

use berth_placement_api::matching::{NO_EXECUTE, NO_SCHEDULE, labels_of, selects};
use berth_placement_api::{LabelSelector, Labels, Pod, PodCount, Resources, SyncTarget};

use super::terms::Terms;
use super::{Rejected, Turn};
use crate::filter::{Tolerance, tolerance};
use crate::fleet::Nodes;
use crate::room::Rooms;
use crate::{Rejection, Slot};

/// So many rejected targets are looked at before the others.
const SAMPLE: usize = 32;
/// A product of floats that is lowered by this factor is below the exact one.
const ROUNDING: f64 = 1.0 - 1e-12;

impl Turn<'_> {
    /// What a rejection means for one target, such as `needs 12 cpu; the largest node has 8 free`.
    pub fn describe(&self, slot: Slot, reason: &Rejection) -> String {
        let request = &self.context.request;
        let Some(target) = self.context.fleet.target(slot) else { return "it is gone".to_owned() };
        let described = match reason {
            Rejection::NotReady => Some(match target.ready_changed_at() {
                Some(since) => format!("not ready since {since}"),
                None => "its phase is not Ready".to_owned(),
            }),
            Rejection::Draining => Some("it is being emptied, by spec.draining".to_owned()),
            Rejection::Cordoned => Some("it takes nothing new, by spec.unschedulable".to_owned()),
            Rejection::NoSyncer => {
                Some("manifests are selected, and no syncer would deliver them there".to_owned())
            }
            Rejection::SelectorMismatch => Some(self.mismatch(labels_of(&target.metadata))),
            Rejection::UntoleratedTaint => self.taint(target),
            Rejection::NotPermitted if request.surroundings.unconfirmed.contains(slot) => {
                Some("its workspace's grant could not be confirmed".to_owned())
            }
            Rejection::NotPermitted => Some(format!(
                "cluster-scoped objects are selected, and its allowClusterScoped lacks {}/{}",
                request.key.workspace, request.key.namespace
            )),
            Rejection::NotTrusted => Some(format!(
                "its provider is not trusted. To let it run this workload and read its Secrets, run: berth trust {}",
                self.context.fleet.key(slot).workspace
            )),
            Rejection::MissingApi => self.missing_api(slot),
            Rejection::TooFar => self.distance(target),
            Rejection::MissingTopologyLabel => {
                let mut keys = request.spread().iter().map(|entry| &entry.topology_key);
                let key = keys.find(|key| self.context.fleet.label(slot, key).is_none());
                key.map(|key| format!("it has no label {key} to spread over"))
            }
            Rejection::InsufficientResources => self.shortage(slot),
            Rejection::NoNodeFits => self.context.fleet.nodes(slot).and_then(|n| self.misfit(n)),
            _ => None,
        };
        described.unwrap_or_else(|| format!("rejected by {reason}"))
    }

    /// The one of some rejected targets that best shows why: the nearest to fitting, or the first by name.
    pub fn example(&self, rejected: &Rejected) -> Option<Slot> {
        let fleet = self.context.fleet;
        let first = fleet.first(&rejected.targets)?;
        if rejected.reason != Rejection::InsufficientResources {
            return Some(first);
        }
        let wanted = Rooms::new(self.context, None).size(first, self.context.request.need());
        let others: Vec<_> =
            wanted.others().map(|(name, n)| (fleet.capacity.free_of(name), n)).collect();
        let covered = |slot| {
            let lower = |least: f64, (free, n): (i64, i64)| {
                let part = free as f64 / n as f64;
                if n > 0 && part < least { part } else { least }
            };
            let common = fleet.capacity.common_free(slot).into_iter().zip(wanted.common());
            others.iter().map(|(free, n)| (free(slot), *n)).fold(common.fold(1.0, lower), lower)
        };
        // Few others can equal the best of a sample, and a pass over the columns finds those.
        let sample = rejected.targets.iter().take(SAMPLE).map(covered).fold(0.0, f64::max);
        let least = wanted.iter().map(|(name, n)| (name, (sample * n as f64 * ROUNDING) as i64));
        let mut near = rejected.targets.clone();
        fleet.capacity.narrow(&mut near, &least.collect());
        let keyed = near.iter().map(|slot| (covered(slot), fleet.position(slot), slot));
        keyed.min_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))).map(|(_, _, slot)| slot)
    }

    /// Why no set of the candidates is valid, quotas aside.
    pub fn describe_constraints(&self) -> String {
        let (field, request) = (self.field(None), &self.context.request);
        let (terms, candidates) = (Terms::of(&field), field.candidates.len());
        let stranded = request.shares.iter().filter(|share| !field.candidates.contains(share.slot));
        let first = stranded.map(|share| (self.context.fleet.key(share.slot), share.slot)).min();
        if let Some((target, slot)) = first.filter(|_| request.pinned) {
            return if request.surroundings.visible.contains(slot) {
                format!("it is pinned to {target}, which is no candidate")
            } else {
                "it is pinned to a cluster that it can no longer see".to_owned()
            };
        }
        let mut most = terms.max.min(candidates);
        let entries = request.spread().iter().zip(&terms.spread).zip(&field.topologies);
        for (index, ((entry, bounds), topology)) in entries.enumerate() {
            let (counts, key) = (topology.census(&field.candidates), &entry.topology_key);
            let domains = counts.iter().filter(|&&count| count > 0).count();
            let allowed: usize = counts.iter().map(|&count| count.min(bounds.max_per_domain)).sum();
            if domains < bounds.min_domains {
                let unlabelled = usize::from(field.holds_unlabelled(index));
                let [least, domains] =
                    [bounds.min_domains, domains].map(|count| count.saturating_sub(unlabelled));
                return format!("needs {least} values of {key}, and the candidates have {domains}");
            }
            if allowed < terms.min && allowed < candidates {
                let least = terms.min;
                return format!(
                    "needs {least} clusters, and maxPerDomain on {key} allows {allowed}"
                );
            }
            most = most.min(allowed);
        }
        let (least, replicas, divides) = (terms.min, terms.replicas, request.mode().divides());
        let room =
            if divides { field.roomiest(&field.candidates, most, replicas.into()) } else { 0 };
        if candidates < least {
            format!("needs {least} clusters, and only {candidates} can take it")
        } else if terms.max < least {
            format!("needs {least} clusters to spread over, and maxClusters is {}", terms.max)
        } else if request.pinned && terms.max < request.shares.len() {
            format!(
                "it is pinned to {} clusters, and maxClusters is {}",
                request.shares.len(),
                terms.max
            )
        } else if divides && (replicas as usize) < least {
            format!("needs {least} clusters, and has only {replicas} replicas to give them")
        } else if divides && room < replicas.into() && most < candidates {
            format!(
                "needs room for {replicas} replicas; the roomiest {most} that it may use have {room}"
            )
        } else if divides && room < replicas.into() {
            format!("needs room for {replicas} replicas; the candidates have room for {room}")
        } else {
            format!("no set of the {candidates} candidates meets all the constraints at once")
        }
    }

    fn mismatch(&self, labels: &Labels) -> String {
        let spec = self.context.request.spec();
        if let Some(words) = spec.cluster_selector.as_ref().and_then(|s| unmet_term(s, labels)) {
            words
        } else if !spec.tiers.is_empty() && !spec.tiers.iter().any(|t| selects(&t.selector, labels))
        {
            "it is in no tier".to_owned()
        } else {
            "it has no weight in the division".to_owned()
        }
    }

    fn taint(&self, target: &SyncTarget) -> Option<String> {
        let tolerations = &self.context.request.spec().tolerations;
        target.spec.taints.iter().find_map(|taint| {
            let value = taint.value.as_ref().filter(|value| !value.is_empty());
            let value = value.map(|value| format!("={value}")).unwrap_or_default();
            let name = format!("{}{value}:{}", taint.key, taint.effect);
            match (taint.effect.as_str(), tolerance(tolerations, taint)) {
                (NO_SCHEDULE | NO_EXECUTE, Tolerance::None) => {
                    Some(format!("the taint {name} is not tolerated"))
                }
                (_, Tolerance::Seconds(seconds)) => {
                    Some(format!("the taint {name} is tolerated for only {seconds} s"))
                }
                _ => None,
            }
        })
    }

    fn missing_api(&self, slot: Slot) -> Option<String> {
        let index = &self.context.fleet.index;
        let mut needs = self.context.request.apis.iter();
        let need = needs.find(|need| !index.serving(need).any(|(_, by)| by.contains(slot)))?;
        let dot = if need.group.is_empty() { "" } else { "." };
        let versions = need.versions.join(" or ");
        Some(format!("it does not serve {}{dot}{} in {versions}", need.kind, need.group))
    }

    fn distance(&self, target: &SyncTarget) -> Option<String> {
        let latency = self.context.request.spec().latency.as_ref()?;
        let (place, most) = (&latency.from, latency.max_milliseconds?);
        Some(match target.status.latencies.get(place) {
            Some(milliseconds) => format!("{milliseconds} ms from {place}; the limit is {most} ms"),
            None => format!("its latency from {place} is unknown"),
        })
    }

    fn shortage(&self, slot: Slot) -> Option<String> {
        let (rooms, need) = (Rooms::new(self.context, None), self.context.request.need());
        if rooms.most < need {
            return Some(format!("needs {need} replicas; maxReplicasPerCluster is {}", rooms.most));
        }
        if let Some(limit) = rooms.limit(slot).filter(|&limit| limit < need) {
            return Some(format!("needs {need} replicas; it could run only {limit}"));
        }
        let free = |name: &str| self.context.fleet.capacity.free(slot, name);
        let wanted = rooms.size(slot, need);
        let is_unlisted = |&(name, amount): &(&str, i64)| {
            amount > free(name)
                && self.context.fleet.usage(slot, name).total.is_none()
                && name != berth_placement_api::names::PODS
        };
        let unlisted = wanted.iter().find(is_unlisted).map(|(name, amount)| {
            format!("needs {} {name}; it lists none", rounded(name, amount, true))
        });
        unlisted.or_else(|| lacking(&wanted, free, "it has"))
    }

    fn misfit(&self, nodes: &Nodes) -> Option<String> {
        let request = &self.context.request;
        let base = request.demand.base.iter().filter_map(|pods| match pods.count {
            PodCount::Fixed(count) => Some((format!("{} ", pods.workload), &pods.pod, count)),
            PodCount::PerNode => None,
        });
        let of_replicas = request.demand.pods_of_replica();
        let mut all = base.chain(
            of_replicas
                .map(|(pod, each)| (String::new(), pod, request.need().saturating_mul(each))),
        );
        all.find_map(|(who, pod, count)| Some(who + &unfit(nodes, pod, count)?))
    }
}

fn unfit(nodes: &Nodes, pod: &Pod, count: u32) -> Option<String> {
    let room = nodes.room_for(pod, count);
    let largest = |name: &str| nodes.allowing(pod).map(|g| g.free.get(name)).max().unwrap_or(0);
    if room >= count {
        None
    } else if nodes.allowing(pod).next().is_none() {
        let labels = pod.node_selector.iter().map(|(key, value)| format!(" {key}={value}"));
        let (labels, rest) =
            (labels.collect::<String>(), "that its node affinity and tolerations allow");
        Some(format!(
            "finds no node{}{labels} {rest}",
            if labels.is_empty() { "" } else { " with" }
        ))
    } else if room > 0 {
        Some(format!("needs {count} pods of ({}); the nodes fit {room}", pod.requests))
    } else {
        let holder = if nodes.bars(pod) {
            "the largest node that its node affinity and tolerations allow has"
        } else {
            "the largest node has"
        };
        lacking(&pod.requests, largest, holder)
            .or_else(|| Some(format!("needs {} on one node; none has all that free", pod.requests)))
    }
}

/// The resource that is shortest, in proportion.
fn lacking(wanted: &Resources, free: impl Fn(&str) -> i64, holder: &str) -> Option<String> {
    let covered = |&(name, amount): &(&str, i64)| free(name).max(0) as f64 / amount as f64;
    let short = wanted.iter().filter(|&(name, amount)| amount > free(name));
    let (name, amount) = short.min_by(|a, b| covered(a).total_cmp(&covered(b)))?;
    let left = if free(name) > 0 { rounded(name, free(name), false) } else { "none".to_owned() };
    Some(format!("needs {} {name}; {holder} {left} free", rounded(name, amount, true)))
}

/// An amount that is quick to read. A need is rounded up and a supply down, so they never look equal.
fn rounded(name: &str, amount: i64, up: bool) -> String {
    let exact = Resources::quantity(name, amount).to_string();
    if name == berth_placement_api::names::CPU && amount >= 1000 {
        return (amount as f64 / 1000.0).to_string();
    }
    let units = [(40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")];
    match units.into_iter().find(|&(bits, _)| amount >> bits > 0) {
        Some((bits, unit)) if Resources::is_bytes(name) && exact.len() > 5 => {
            let tenths = amount as f64 / (1_i64 << bits) as f64 * 10.0;
            format!("{}{unit}", if up { tenths.ceil() } else { tenths.floor() } / 10.0)
        }
        _ => exact,
    }
}

/// The first term of a selector that the labels fail.
fn unmet_term(selector: &LabelSelector, labels: &Labels) -> Option<String> {
    let has = |key: &String| match labels.get(key) {
        Some(value) => format!("it has {key}={value}"),
        None => "it lacks that label".to_owned(),
    };
    let mut pairs = selector.match_labels.iter().flatten();
    if let Some((key, value)) = pairs.find(|&(key, value)| labels.get(key) != Some(value)) {
        return Some(format!("needs {key}={value}; {}", has(key)));
    }
    let term = selector.match_expressions.iter().flatten().find(|&term| {
        let alone =
            LabelSelector { match_expressions: Some(vec![term.clone()]), match_labels: None };
        !selects(&alone, labels)
    })?;
    let (key, values) = (&term.key, term.values.as_deref().unwrap_or(&[]).join(", "));
    let wanted = match term.operator.as_str() {
        "In" => format!("{key} in ({values})"),
        "NotIn" => format!("{key} not in ({values})"),
        "Exists" => format!("the label {key}"),
        _ => format!("no label {key}"),
    };
    Some(format!("needs {wanted}; {}", has(key)))
}
