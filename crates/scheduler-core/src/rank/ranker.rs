//! The candidates in rank order, found as they are asked for.

use super::leaders::Leaders;
use super::ranking::{Merit, Ranked, Ranking};
use super::shortlist::Shortlist;
use super::skyline::{Skyline, Summit};
use crate::TargetSet;
use crate::fleet::Posting;
use crate::set::slots_of;

/// After so many passes for one round each, sorting the rest is cheaper.
const ROUND_PASSES: u32 = 4;
/// After so many peaks that prove to be gone, a new skyline is cheaper.
const FALSE_PEAKS: usize = 12;

#[derive(Debug)]
pub(crate) struct Ranker<'a> {
    ranking: &'a Ranking<'a>,
    /// Found and not yet given out, the best last.
    ready: Vec<Ranked>,
    /// The newcomers yet to be found.
    remaining: TargetSet,
    /// The best of those, if they are remembered from earlier decisions.
    leaders: Option<Leaders<'a>>,
    /// The best of those, as they are being found.
    found: Shortlist,
    /// The class that is being gone through, unless that is all of them, and its skyline.
    /// Both may still count targets that no longer remain.
    class: Option<TargetSet>,
    skyline: Skyline,
    /// The blocks that have the highest peak.
    blocks: Vec<usize>,
    rounds: Vec<u32>,
    passes: u32,
}

impl<'a> Ranker<'a> {
    /// `expected` is how many will probably be asked for.
    pub(crate) fn new(ranking: &'a Ranking<'a>, candidates: &TargetSet, expected: usize) -> Self {
        let (mut rounds, mut remaining) = (ranking.no_rounds(), candidates.clone());
        let own = ranking.context.request.shares.iter().map(|share| share.slot);
        let mut ready = ranking.sorted_after(own.filter(|&s| candidates.contains(s)), &mut rounds);
        ready.reverse();
        ready.iter().for_each(|ranked| remaining.remove(ranked.slot()));
        let found = Shortlist::new(expected.saturating_sub(ready.len()).max(1));
        let (leaders, class, skyline, blocks, passes) = Default::default();
        Self { ranking, ready, remaining, leaders, found, class, skyline, blocks, rounds, passes }
    }

    /// The incumbents in rank order, for as long as nothing has been taken.
    pub(crate) fn incumbents(&self) -> impl Iterator<Item = &Ranked> {
        self.ready.iter().rev()
    }

    /// Says that the caller would not accept these. Rounds count every candidate, so with rounds they still come.
    pub(crate) fn leave_out(&mut self, targets: &Posting) {
        if self.ranking.zones.is_none() {
            targets.take_from(&mut self.remaining);
            self.ready.retain(|ranked| !targets.contains(ranked.slot()));
        }
    }

    /// The remaining newcomers that tier and soft taints put first, unless that is all of them.
    fn first_class(&self) -> Option<TargetSet> {
        let tier = self.ranking.tiers.iter().find(|tier| tier.intersects(&self.remaining));
        let tier = tier.map(|tier| tier.and(&self.remaining));
        let (all, soft) = (tier.as_ref().unwrap_or(&self.remaining), &self.ranking.softly_tainted);
        let untainted = all.intersects(soft).then(|| all.without(soft));
        untainted.filter(|untainted| !untainted.is_empty()).or(tier)
    }

    #[inline(never)]
    fn refill(&mut self) {
        let ranking = self.ranking;
        // With fewer wanted than there are blocks, most blocks need never be opened.
        if ranking.zones.is_none() && self.found.wanted <= self.remaining.words().len() {
            if self.passes == 0 {
                let class = self.first_class();
                let class = class.as_ref().unwrap_or(&self.remaining);
                (self.leaders, self.passes) = (Leaders::of(ranking, class, self.found.wanted), 1);
                if let Some(ranked) = self.next_leader() {
                    return self.ready.push(ranked);
                }
            }
            return self.descend();
        }
        let class = self.first_class();
        let class = class.as_ref().unwrap_or(&self.remaining);
        match ranking.zones {
            None => {
                class.iter().for_each(|slot| self.found.offer(ranking.merit(slot)));
                self.found.sort();
            }
            Some(zones) if self.passes < ROUND_PASSES => {
                self.found.merits = ranking.next_round(class, zones, &mut self.rounds);
            }
            Some(_) => {
                let sorted = ranking.sorted_after(class.iter(), &mut self.rounds);
                self.found.merits = sorted.into_iter().map(|ranked| ranked.merit).collect();
            }
        }
        self.passes += 1;
        self.make_ready();
    }

    #[inline(always)]
    fn next_leader(&mut self) -> Option<Ranked> {
        let is_left = |&merit: &Merit| self.remaining.contains(self.ranking.slot(merit));
        let ranked = self.ranking.ranked(self.leaders.as_mut()?.next_where(is_left)?);
        self.remaining.remove(ranked.slot());
        Some(ranked)
    }

    /// Finds the candidates at the highest peak that still has one.
    #[inline(never)]
    fn descend(&mut self) {
        let (ranking, mut false_peaks) = (self.ranking, 0);
        while self.ready.is_empty() {
            let highest = self.skyline.highest(&mut self.blocks);
            let Some(level) = highest.filter(|_| false_peaks < FALSE_PEAKS) else {
                (self.class, false_peaks) = (self.first_class(), 0);
                let words = self.class.as_ref().unwrap_or(&self.remaining).words();
                self.skyline = ranking.first_key().skyline(words);
                continue;
            };
            for &block in &self.blocks {
                let in_class = self.class.as_ref().map_or(u64::MAX, |class| class.word(block));
                let word = self.remaining.word(block) & in_class;
                if self.skyline.get(block).1.members == 0 {
                    self.skyline.set(block, ranking.first_key().open(block, word));
                }
                let (peak, summit) = self.skyline.get(block);
                if peak >= level {
                    for slot in slots_of(block, summit.members & word) {
                        self.found.offer(ranking.merit_at(level, slot));
                    }
                }
            }
            self.found.sort();
            self.make_ready();
            for &block in &self.blocks {
                let (_, summit) = self.skyline.get(block);
                if summit.members & self.remaining.word(block) == 0 {
                    self.skyline.set(block, (summit.runner_up, Summit::default()));
                }
            }
            false_peaks += 1;
        }
    }

    fn make_ready(&mut self) {
        while let Some(merit) = self.found.merits.pop() {
            let ranked = self.ranking.ranked(merit);
            self.remaining.remove(ranked.slot());
            self.ready.push(ranked);
        }
    }
}

impl Iterator for Ranker<'_> {
    type Item = Ranked;

    #[inline(always)]
    fn next(&mut self) -> Option<Ranked> {
        if self.ready.is_empty() {
            if let Some(ranked) = self.next_leader() {
                return Some(ranked);
            }
            if !self.remaining.is_empty() {
                self.refill();
            }
        }
        self.ready.pop()
    }
}
