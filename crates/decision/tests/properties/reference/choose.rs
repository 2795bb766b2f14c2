//! The valid sets, the choice among them, and the division.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use berth_decision::Reason;
use berth_decision::api::{Constraints, DivisionMode, MaxClusters, Resources};

use super::rank::Ranking;
use super::rows::Candidate;
use super::{Placement, Reference, Ruling, Shares, View};

/// With more candidates than this, the subsets are too many to list.
const LISTABLE: usize = 10;

/// Ranks, in order.
type Set = Vec<usize>;

/// One placement's candidates, and what a set of them must meet.
pub(super) struct Contest<'a> {
    world: &'a Reference,
    p: usize,
    it: &'a Placement,
    pub(super) ranking: Ranking,
    constraints: Constraints,
    pub(super) most: usize,
    replicas: u32,
    allowance: Vec<(&'a str, i64)>,
}

fn count(written: Option<i32>) -> Option<usize> {
    written.map(|it| it.try_into().unwrap())
}

/// The first of the smallest or largest sets, after preferring those that hold each of `wanted` in turn.
fn first(mut sets: Vec<Set>, wanted: impl Iterator<Item = usize>, smallest: bool) -> Option<Set> {
    for rank in wanted {
        if sets.iter().any(|set| set.contains(&rank)) {
            sets.retain(|set| set.contains(&rank));
        }
    }
    sets.into_iter().min_by_key(|set| (if smallest { set.len() } else { !set.len() }, set.clone()))
}

impl Reference {
    pub(super) fn contest(&self, p: usize, view: &View) -> Contest<'_> {
        let (it, ranking) = (&self.placements[p], self.rank(p, view));
        let constraints = it.spec().constraints.clone().unwrap_or_default();
        let zones: BTreeSet<_> = ranking.candidates.iter().map(|it| self.zone(it.t)).collect();
        let default = match it.mode().divides() {
            _ if it.has_strategy("Spread") => {
                zones.len().max(ranking.candidates.iter().filter(|it| it.has.is_some()).count())
            }
            true => usize::MAX,
            false => 1,
        };
        let minimums =
            constraints.spread.iter().map(|it| it.min_domains).chain([constraints.min_clusters]);
        let most = match constraints.max_clusters {
            Some(MaxClusters::Count(most)) => most.try_into().unwrap(),
            Some(_) => usize::MAX,
            None => minimums.filter_map(count).fold(default, usize::max),
        };
        Contest {
            world: self,
            p,
            it,
            ranking,
            constraints,
            most,
            replicas: it.replicas(),
            allowance: self.allowance(p),
        }
    }

    pub(super) fn decide(&self, p: usize, view: &View) -> Ruling {
        let mut contest = self.contest(p, view);
        let stays = |&t: &usize| contest.ranking.candidates.iter().any(|it| it.t == t);
        if contest.replicas == 0
            && (!contest.it.application.pinned || contest.it.shares.keys().all(stays))
        {
            let incumbents = contest.ranking.candidates.iter().filter(|it| it.has.is_some());
            let shares: Shares = incumbents.map(|it| (it.t, self.share(p, it.t, 0))).collect();
            let mut total = Resources::default();
            shares.values().for_each(|share| total.add(&share.resources, 1));
            return if contest.is_allowed(&total) {
                (Some(shares), None)
            } else {
                (None, Some(Reason::QuotaExceeded))
            };
        }
        if contest.it.mode() == DivisionMode::Everywhere {
            return contest.everywhere(&self.cramped(p, view));
        }
        if let Some(shares) = contest.shares() {
            return (Some(shares), None);
        }
        let had_quota = !std::mem::take(&mut contest.allowance).is_empty();
        let reason = match () {
            () if contest.ranking.candidates.is_empty() => Reason::NoCandidates,
            () if had_quota && contest.choose().is_some() => Reason::QuotaExceeded,
            () => Reason::ConstraintsUnmet,
        };
        (None, Some(reason))
    }

    pub(super) fn make_do(&self, p: usize) -> Option<Shares> {
        let mut contest = self.contest(p, &View::default());
        contest.constraints.min_clusters = None;
        contest.constraints.spread.iter_mut().for_each(|it| it.min_domains = None);
        let fewest = if contest.it.mode().divides() { 1 } else { contest.replicas };
        let shares = (fewest..=contest.replicas).rev().find_map(|replicas| {
            contest.replicas = replicas;
            contest.shares()
        })?;
        let ready = |shares: &Shares| -> u32 {
            shares
                .iter()
                .filter(|&(&t, _)| self.targets[t].1.is_ready() || self.targets[t].1.is_in_doubt())
                .map(|(_, it)| it.replicas)
                .sum()
        };
        (ready(&shares) > ready(&contest.it.shares)).then_some(shares)
    }
}

impl Contest<'_> {
    fn at(&self, rank: usize) -> &Candidate {
        &self.ranking.candidates[rank]
    }

    /// Notes that the result hangs on the order of so many candidates.
    pub(super) fn rely_on(&self, ranks: usize) {
        if ranks > self.ranking.certain {
            self.world.is_in_doubt.set(true);
        }
    }

    fn is_allowed(&self, total: &Resources) -> bool {
        self.allowance.iter().all(|&(name, most)| total.get(name) <= most)
    }

    fn domains(&self, set: &[usize], key: &str) -> BTreeMap<Option<&String>, usize> {
        let mut domains = BTreeMap::new();
        for &rank in set {
            *domains.entry(self.world.labels(self.at(rank).t).get(key)).or_default() += 1;
        }
        domains
    }

    fn is_valid(&self, set: &[usize]) -> bool {
        let divides = self.it.mode().divides();
        let rooms: u64 = set.iter().map(|&rank| u64::from(self.at(rank).room)).sum();
        let is_spread = self.constraints.spread.iter().all(|entry| {
            // Pinned targets without the label cover no value, and may all have the same.
            let domains = self.domains(set, &entry.topology_key);
            domains.keys().flatten().count() >= count(entry.min_domains).unwrap_or(0)
                && domains
                    .values()
                    .all(|&it| it <= count(entry.max_per_domain).unwrap_or(usize::MAX))
        });
        let total = || {
            let mut total = self.it.application.demand.replica.requests.clone();
            total.add(
                &total.clone(),
                self.replicas * if divides { 1 } else { set.len() as u32 } - 1,
            );
            set.iter()
                .for_each(|&rank| total.add(&self.world.need(self.p, Some(self.at(rank).t), 0), 1));
            total
        };
        let contains = |&t: &usize| set.iter().any(|&rank| self.at(rank).t == t);
        (count(self.constraints.min_clusters).unwrap_or(1)..=self.most).contains(&set.len())
            && is_spread
            && (!divides || set.len() <= self.replicas as usize && rooms >= self.replicas.into())
            && (!self.it.application.pinned || self.it.shares.keys().all(contains))
            && (self.allowance.is_empty() || self.is_allowed(&total()))
    }

    pub(super) fn valid_sets(&self) -> Vec<Set> {
        let all = self.ranking.candidates.len();
        let subsets = (1..1_usize << all)
            .map(|bits| (0..all).filter(|rank| bits >> rank & 1 == 1).collect::<Set>());
        subsets.filter(|set| self.is_valid(set)).collect()
    }

    fn tier(&self, rank: usize) -> usize {
        self.world.tier(self.p, self.at(rank).t).unwrap_or(usize::MAX)
    }

    fn choose(&self) -> Option<Set> {
        let all = self.ranking.candidates.len();
        if all > LISTABLE {
            return self.choose_among_many();
        }
        let (valid, packs) = (self.valid_sets(), self.it.mode() == DivisionMode::Pack);
        let chosen = (0..self.it.spec().tiers.len().max(1)).find_map(|newest| {
            if self.it.mode().divides() && !self.it.spec().tiers.is_empty() {
                return self.overflowing(&valid, newest);
            }
            let mut sets = valid.clone();
            sets.retain(|set| {
                set.iter().all(|&rank| self.at(rank).has.is_some() || self.tier(rank) <= newest)
            });
            first(sets, self.sticky(), packs)
        })?;
        self.rely_on(all);
        Some(chosen)
    }

    /// The set of a divided placement in which no tier after `open` grows.
    fn overflowing(&self, valid: &[Set], open: usize) -> Option<Set> {
        let all = 0..self.ranking.candidates.len();
        let packs = self.it.mode() == DivisionMode::Pack;
        let has = |rank: usize| self.at(rank).has.unwrap_or(0);
        let keeps = |rank: usize| has(rank).min(self.at(rank).room);
        let takes =
            |&rank: &usize| if self.tier(rank) > open { keeps(rank) } else { self.at(rank).room };
        let mut sets = valid.to_vec();
        sets.retain(|set| {
            set.iter().all(|rank| takes(rank) > 0)
                && set.iter().map(takes).sum::<u32>() >= self.replicas
        });
        if all.clone().all(|rank| takes(&rank) == 0 || self.tier(rank) == open) {
            return first(sets, self.sticky_among(|rank| self.tier(rank) == open), packs);
        }

        let is_needed = |&rank: &usize| {
            let is_peer = |other| !packs && self.tier(other) == self.tier(rank);
            let before = (0..rank).map(|it| if is_peer(it) { keeps(it).min(1) } else { keeps(it) });
            has(rank) > 0 && before.sum::<u32>() < self.replicas
        };
        let mut earlier: Set = all.clone().filter(|&rank| self.tier(rank) < open).collect();
        earlier.sort_by_key(|&it| (self.tier(it), Reverse(self.at(it).room.min(self.replicas))));
        let fewest = first(sets.clone(), all.clone().filter(is_needed).chain(earlier), true)?;
        if packs {
            return Some(fewest);
        }
        let in_open = |rank: &&usize| self.tier(**rank) == open;
        let counts = self.counts(&fewest);
        let replicas: u32 =
            fewest.iter().zip(counts).filter(|(it, _)| in_open(it)).map(|it| it.1).sum();
        let others = |set: &Set| set.iter().filter(|it| !in_open(it)).copied().collect::<Set>();
        sets.retain(|set| {
            others(set) == others(&fewest)
                && set.iter().filter(in_open).count() <= replicas as usize
        });
        first(sets, all.filter(|&rank| has(rank) > 0), false)
    }

    /// The incumbents that stay if they can.
    fn sticky(&self) -> impl Iterator<Item = usize> {
        self.sticky_among(|_| true)
    }

    fn sticky_among(&self, pool: impl Fn(usize) -> bool) -> impl Iterator<Item = usize> {
        let (packs, mut covered) = (self.it.mode() == DivisionMode::Pack, 0);
        self.ranking.candidates.iter().enumerate().filter(move |it| pool(it.0)).map_while(
            move |(rank, it)| {
                let is_needed = !packs || covered < self.replicas;
                covered += it.has?;
                is_needed.then_some(rank)
            },
        )
    }

    /// The same choice, for the shapes in which a greedy filling shows whether a set can be
    /// completed: no tiers and no quota, and one spread entry under Duplicate or none when dividing.
    fn choose_among_many(&self) -> Option<Set> {
        let (all, divides) = (self.ranking.candidates.len(), self.it.mode().divides());
        assert!(self.it.spec().tiers.is_empty() && self.allowance.is_empty());
        assert!(self.constraints.spread.len() <= usize::from(!divides));
        let mut by_room: Set = (0..all).collect();
        by_room.sort_by_key(|&rank| Reverse(self.at(rank).room));
        let entry = self.constraints.spread.first();
        let domain: Vec<_> = (0..all)
            .map(|rank| {
                entry.and_then(|it| self.world.labels(self.at(rank).t).get(&it.topology_key))
            })
            .collect();
        let per_domain = entry.and_then(|it| count(it.max_per_domain)).unwrap_or(usize::MAX);
        let completes = |start: &Set, size: usize| {
            let mut set = start.clone();
            for most in [1, per_domain] {
                for rank in by_room.iter().copied() {
                    if set.len() >= size {
                        break;
                    }
                    if !set.contains(&rank)
                        && (entry.is_none()
                            || set.iter().filter(|&&it| domain[it] == domain[rank]).count() < most)
                    {
                        set.push(rank);
                    }
                }
            }
            set.len() == size && self.is_valid(&set)
        };
        let mut sizes: Vec<usize> =
            (1..=all.min(self.most).min(if divides { self.replicas as usize } else { all }))
                .collect();
        let mut set: Set = self.sticky().filter(|_| self.it.application.pinned).collect();
        let admit = |set: &mut Set, rank: usize, sizes: &[usize]| {
            set.push(rank);
            if !sizes.iter().any(|&size| completes(set, size)) {
                set.pop();
            }
        };
        self.sticky().skip(set.len()).for_each(|rank| admit(&mut set, rank, &sizes));
        if self.it.mode() != DivisionMode::Pack {
            sizes.reverse();
        }
        let size = sizes.into_iter().find(|&size| completes(&set, size))?;
        for rank in 0..all {
            if set.len() < size && !set.contains(&rank) {
                admit(&mut set, rank, &[size]);
            }
        }
        set.sort_unstable();
        self.rely_on(set[size - 1] + 1);
        Some(set)
    }

    fn shares(&self) -> Option<Shares> {
        let chosen = self.choose()?;
        let share =
            |(&rank, count)| (self.at(rank).t, self.world.share(self.p, self.at(rank).t, count));
        Some(chosen.iter().zip(self.counts(&chosen)).map(share).collect())
    }

    /// The replicas of each member of a valid set.
    fn counts(&self, set: &Set) -> Vec<u32> {
        if !self.it.mode().divides() {
            return vec![self.replicas; set.len()];
        }
        let mut tiers: BTreeMap<usize, Vec<&Candidate>> = BTreeMap::new();
        set.iter().for_each(|&rank| tiers.entry(self.tier(rank)).or_default().push(self.at(rank)));
        let tiers: Vec<_> = tiers.into_values().collect();
        let kept = |tier: &Vec<&Candidate>| {
            tier.iter()
                .map(|it| it.has.unwrap_or(0).min(it.room))
                .sum::<u32>()
                .max(tier.len() as u32)
        };
        let mut totals: Vec<u32> = tiers.iter().map(kept).collect();
        while totals.iter().sum::<u32>() < self.replicas {
            let has_room = |&i: &usize| totals[i] < tiers[i].iter().map(|it| it.room).sum();
            let earliest = (0..tiers.len()).find(has_room).unwrap();
            totals[earliest] += 1;
        }
        while totals.iter().sum::<u32>() > self.replicas {
            let latest = (0..tiers.len()).rfind(|&i| totals[i] as usize > tiers[i].len()).unwrap();
            totals[latest] -= 1;
        }
        let mut counts = BTreeMap::new();
        for (tier, total) in tiers.iter().zip(totals) {
            counts.extend(tier.iter().map(|it| it.t).zip(self.divide(tier, total)));
        }
        set.iter().map(|&rank| counts[&self.at(rank).t]).collect()
    }

    fn divide(&self, chosen: &[&Candidate], replicas: u32) -> Vec<u32> {
        let mode = self.it.mode();
        let (packs, is_sticky) = (
            mode == DivisionMode::Pack,
            matches!(mode, DivisionMode::Pack | DivisionMode::Capacity),
        );
        let has = |i: usize| chosen[i].has.unwrap_or(0);
        let weights: Vec<u64> = chosen
            .iter()
            .map(|it| if is_sticky { it.room } else { self.world.weight(self.p, it.t) }.into())
            .collect();
        let mut n: Vec<u32> = (0..chosen.len())
            .map(|i| if is_sticky { has(i).clamp(1, chosen[i].room) } else { 1 })
            .collect();
        let compare = |a: usize, over_a: u32, b: usize, over_b: u32| {
            (weights[a] * u64::from(over_b)).cmp(&(weights[b] * u64::from(over_a)))
        };
        while n.iter().sum::<u32>() < replicas {
            let mut open = (0..n.len()).filter(|&i| n[i] < chosen[i].room);
            let best = |&a: &usize, &b: &usize| {
                compare(a, 2 * n[a] + 1, b, 2 * n[b] + 1)
                    .then((has(a) > n[a]).cmp(&(has(b) > n[b])))
                    .then(b.cmp(&a))
            };
            let next = if packs { open.next() } else { open.max_by(best) }.unwrap();
            n[next] += 1;
        }
        while n.iter().sum::<u32>() > replicas {
            let mut spare = (0..n.len()).filter(|&i| n[i] > 1);
            let worst =
                |&a: &usize, &b: &usize| compare(a, 2 * n[a] - 1, b, 2 * n[b] - 1).then(b.cmp(&a));
            let next = if packs { spare.next_back() } else { spare.min_by(worst) }.unwrap();
            n[next] -= 1;
        }
        n
    }

    fn everywhere(&self, cramped: &[usize]) -> Ruling {
        let mut shares = self.it.shares.clone();
        let is_candidate = |t: &usize| self.ranking.candidates.iter().any(|it| it.t == *t);
        shares.retain(|t, _| cramped.contains(t) || is_candidate(t) || self.it.application.pinned);
        if shares.is_empty() && self.ranking.candidates.is_empty() {
            return (None, Some(Reason::NoCandidates));
        }
        let is_stuck = !cramped.is_empty() || !shares.keys().all(is_candidate);
        let mut reason = is_stuck.then_some(Reason::ConstraintsUnmet);
        // What shrinks does so first, and leaves more of the quota.
        let mut candidates = self.ranking.candidates.clone();
        candidates.sort_by_key(|it| {
            let need = self.world.need(self.p, Some(it.t), self.replicas);
            shares.get(&it.t).is_none_or(|held| !need.fits_in(&held.resources))
        });
        for candidate in &candidates {
            let (mut with, mut total) = (shares.clone(), Resources::default());
            with.insert(candidate.t, self.world.share(self.p, candidate.t, self.replicas));
            with.values().for_each(|share| total.add(&share.resources, 1));
            if self.is_allowed(&total) {
                shares = with;
            } else {
                reason = reason.or(Some(Reason::QuotaExceeded));
                self.rely_on(self.ranking.candidates.len());
            }
        }
        if shares.is_empty() { (None, Some(Reason::QuotaExceeded)) } else { (Some(shares), reason) }
    }
}
