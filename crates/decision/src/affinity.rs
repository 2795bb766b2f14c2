//! Affinity and anti-affinity between the placements of one namespace.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use berth_placement_api::matching::{labels_of, selects};
use berth_placement_api::{AffinityTerm, LabelSelector, PlacementKey, WorkloadPlacement};
use berth_scheduler_core::{Surroundings, TargetSet};
use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::{Id, Placer};

/// Finds the placements that a term may match, and the terms that may match a placement.
/// Both are kept by a hash of the namespace and one label, so every hit is checked.
#[derive(Clone, Debug, Default)]
pub(crate) struct Peers {
    /// Off until some placement has a term, so that others pay nothing.
    active: bool,
    members: HashMap<u64, BTreeSet<Id>>,
    requiring: HashMap<u64, BTreeSet<Id>>,
}

type Pair<'a> = Option<(&'a String, &'a String)>;

fn bucket(key: &PlacementKey, label: Pair<'_>) -> u64 {
    FixedState::default().hash_one((&key.workspace, &key.namespace, label))
}

fn bucket_of_selector(key: &PlacementKey, selector: &LabelSelector) -> u64 {
    bucket(key, selector.match_labels.iter().flatten().next())
}

fn buckets_of(key: &PlacementKey, placement: &WorkloadPlacement) -> impl Iterator<Item = u64> {
    labels_of(&placement.metadata).iter().map(Some).chain([None]).map(|label| bucket(key, label))
}

fn required(terms: &[AffinityTerm]) -> impl Iterator<Item = &AffinityTerm> {
    terms.iter().filter(|term| term.weight.is_none())
}

fn all_required(placement: &WorkloadPlacement) -> impl Iterator<Item = &AffinityTerm> {
    required(&placement.spec.affinity).chain(required(&placement.spec.anti_affinity))
}

fn matches(term: &AffinityTerm, placement: &WorkloadPlacement) -> bool {
    selects(&term.placement_selector, labels_of(&placement.metadata))
}

impl Peers {
    fn mark(&mut self, id: Id, key: &PlacementKey, placement: &WorkloadPlacement, member: bool) {
        let mark = |index: &mut HashMap<u64, BTreeSet<Id>>, bucket: u64| {
            let ids = index.entry(bucket).or_default();
            if member {
                ids.insert(id)
            } else {
                ids.remove(&id)
            };
            if ids.is_empty() {
                index.remove(&bucket);
            }
        };
        buckets_of(key, placement).for_each(|bucket| mark(&mut self.members, bucket));
        for term in all_required(placement) {
            mark(&mut self.requiring, bucket_of_selector(key, &term.placement_selector));
        }
    }
}

impl Placer {
    /// Enters a placement's object in the index of peers, or takes it out.
    pub(crate) fn index_peer(&mut self, id: Id, member: bool) {
        let Some(placement) = self.entries[id].object() else { return };
        if self.peers.active {
            self.peers.mark(id, self.entries[id].key(), placement, member);
        } else if !placement.spec.affinity.is_empty() || !placement.spec.anti_affinity.is_empty() {
            self.peers.active = true;
            for (id, entry) in self.entries.iter() {
                entry
                    .object()
                    .into_iter()
                    .for_each(|it| self.peers.mark(id, entry.key(), it, true));
            }
        }
    }

    /// The other placements of this one's namespace among the contents of some buckets.
    fn neighbours<'a>(
        &'a self,
        id: Id,
        buckets: impl Iterator<Item = Option<&'a BTreeSet<Id>>>,
    ) -> impl Iterator<Item = (Id, &'a WorkloadPlacement)> {
        let key = self.entries[id].key();
        buckets.flatten().flatten().filter_map(move |&other| {
            let entry = &self.entries[other];
            let beside =
                entry.key().workspace == key.workspace && entry.key().namespace == key.namespace;
            Some((other, &**entry.object().filter(|_| beside && other != id)?))
        })
    }

    fn matched_by<'a>(&'a self, id: Id, term: &'a AffinityTerm) -> impl Iterator<Item = Id> {
        let bucket = bucket_of_selector(self.entries[id].key(), &term.placement_selector);
        let near = self.neighbours(id, std::iter::once(self.peers.members.get(&bucket)));
        near.filter(|(_, other)| matches(term, other)).map(|(other, _)| other)
    }

    /// The others whose required terms may match this placement.
    fn watching<'a>(
        &'a self,
        id: Id,
        placement: &'a WorkloadPlacement,
    ) -> impl Iterator<Item = (Id, &'a WorkloadPlacement)> {
        let buckets = buckets_of(self.entries[id].key(), placement);
        self.neighbours(id, buckets.map(|bucket| self.peers.requiring.get(&bucket)))
    }

    /// Wakes the placements whose candidates depend on where this one is.
    pub(crate) fn wake_peers(&mut self, id: Id) {
        let Some(placement) = self.entries[id].object().filter(|_| self.peers.active) else {
            return;
        };
        let watching = self.watching(id, placement);
        let watching =
            watching.filter(|(_, other)| all_required(other).any(|t| matches(t, placement)));
        let shunned = required(&placement.spec.anti_affinity).flat_map(|t| self.matched_by(id, t));
        let peers: Vec<Id> = watching.map(|(other, _)| other).chain(shunned).collect();
        peers.into_iter().for_each(|peer| self.queue.wake(peer, &self.entries));
    }

    /// Whether a required affinity term of one placement selects another.
    pub(crate) fn needs(&self, id: Id, other: Id) -> bool {
        let placement = self.entries[id].object().filter(|it| !it.spec.affinity.is_empty());
        placement.is_some_and(|placement| {
            let pair = BTreeSet::from([other]);
            let mut beside = self.neighbours(id, std::iter::once(Some(&pair)));
            beside.any(|(_, other)| required(&placement.spec.affinity).any(|t| matches(t, other)))
        })
    }

    fn held_by(&self, ids: impl Iterator<Item = Id>) -> TargetSet {
        ids.flat_map(|id| &self.ledger.record(id).shares).map(|share| share.slot).collect()
    }

    fn domains(&self, term: &AffinityTerm, targets: TargetSet) -> TargetSet {
        match &term.topology_key {
            Some(key) => self.ledger.fleet().domains_of(&targets, key),
            None => targets,
        }
    }

    /// Adds what follows for this placement from where the others run.
    pub(crate) fn add_affinity(&self, id: Id, surroundings: &mut Surroundings) {
        let Some(placement) = self.entries[id].object().filter(|_| self.peers.active) else {
            return;
        };
        let (fleet, order) = (self.ledger.fleet(), &self.entries[id].order);
        let weight = |term: &AffinityTerm| term.weight.map(i32::unsigned_abs);
        for term in &placement.spec.affinity {
            let held = self.held_by(self.matched_by(id, term));
            let alive =
                |slot| fleet.target(slot).is_some_and(|it| it.is_ready() && !it.spec.draining);
            let starts_the_group = matches(term, placement) && !held.iter().any(alive);
            let met = self.domains(term, held);
            match weight(term) {
                Some(weight) => surroundings.preferred.push((weight, met)),
                None if starts_the_group => {}
                None => surroundings.affinity_unmet.union_with(&fleet.all().without(&met)),
            }
        }
        let mut keep_from = |term: &AffinityTerm, others: Vec<Id>| {
            let near = self.domains(term, self.held_by(others.iter().copied()));
            if let Some(weight) = weight(term) {
                return surroundings.preferred.push((weight, fleet.all().without(&near)));
            }
            let earlier = others.into_iter().filter(|&other| self.entries[other].order < *order);
            surroundings.outranked.union_with(&self.domains(term, self.held_by(earlier)));
            surroundings.conflicts.union_with(&near);
        };
        for term in &placement.spec.anti_affinity {
            keep_from(term, self.matched_by(id, term).collect());
        }
        for (other, object) in self.watching(id, placement) {
            for term in required(&object.spec.anti_affinity).filter(|term| matches(term, placement))
            {
                keep_from(term, vec![other]);
            }
        }
    }

    /// In words, which placement an affinity term misses on a target.
    pub(crate) fn describe_unmet_affinity(
        &self,
        id: Id,
        slot: berth_scheduler_core::Slot,
    ) -> Option<String> {
        let placement = self.entries[id].object()?;
        let unmet = |term: &&AffinityTerm| {
            !self.domains(term, self.held_by(self.matched_by(id, term))).contains(slot)
        };
        let terms = required(&placement.spec.affinity).filter(unmet);
        let term = terms.min_by_key(|term| matches(term, placement))?;
        Some(match self.matched_by(id, term).map(|other| self.entries[other].key()).min() {
            Some(other) => format!("must run beside {}, which is not {}", other.name, place(term)),
            None => "must run beside another placement, and its affinity selects none".to_owned(),
        })
    }

    /// In words, which placement keeps this one off a target.
    pub(crate) fn describe_conflict(
        &self,
        id: Id,
        slot: berth_scheduler_core::Slot,
    ) -> Option<String> {
        let placement = self.entries[id].object()?;
        let own = required(&placement.spec.anti_affinity);
        let own = own.flat_map(|term| self.matched_by(id, term).map(move |other| (other, term)));
        let theirs = self.watching(id, placement).flat_map(|(other, object)| {
            let terms =
                required(&object.spec.anti_affinity).filter(|term| matches(term, placement));
            terms.map(move |term| (other, term))
        });
        let near = |&(other, term): &(Id, &AffinityTerm)| {
            self.domains(term, self.held_by(std::iter::once(other))).contains(slot)
        };
        let (other, term) =
            own.chain(theirs).filter(near).min_by_key(|&(id, _)| self.entries[id].key())?;
        Some(format!(
            "must keep apart from {}, which is {}",
            self.entries[other].key().name,
            place(term)
        ))
    }
}

fn place(term: &AffinityTerm) -> String {
    term.topology_key.as_ref().map_or_else(|| "on it".to_owned(), |key| format!("in its {key}"))
}
