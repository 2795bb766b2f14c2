//! Who is displaced.

use std::collections::{BTreeMap, BTreeSet};

use berth_decision::api::DivisionMode;

use super::{Reference, Share, View};

/// By victim and target, in that order: the replicas that are taken, or 1 for an undivided share.
pub(crate) type Losses = BTreeMap<(usize, usize), u32>;

impl Reference {
    /// All that a placement may take from the placements up to a priority.
    pub(crate) fn takeable(&self, p: usize, highest: i32) -> Losses {
        let (it, mut losses) = (&self.placements[p], Losses::new());
        for (q, other) in self.placements.iter().enumerate() {
            let mut required = it.spec().affinity.iter().filter(|term| term.weight.is_none());
            let is_needed =
                self.peers(p).any(|peer| peer == q) && required.any(|term| self.matches(term, q));
            let is_lower = other.priority < it.priority && other.priority <= highest;
            if it.preempts
                && is_lower
                && other.preemptible
                && !other.application.pinned
                && !is_needed
            {
                let pieces =
                    |share: &Share| if other.mode().divides() { share.replicas.max(1) } else { 1 };
                losses.extend(other.shares.iter().map(|(&t, share)| ((q, t), pieces(share))));
            }
        }
        losses
    }

    pub(super) fn left_after(&self, victim: usize, t: usize, lost: u32) -> Option<Share> {
        let (it, mut share) =
            (&self.placements[victim], self.placements[victim].shares[&t].clone());
        if lost > 0 && (!it.mode().divides() || lost >= share.replicas) {
            return None;
        }
        if lost > 0 {
            // It may have been reserved for other manifests, so it keeps at least its proportion.
            let (had, left) = (i64::from(share.replicas), share.replicas - lost);
            let today = self.need(victim, Some(t), left);
            let kept = share.resources.iter().map(|(name, recorded)| {
                (
                    name,
                    today.get(name).clamp((recorded * i64::from(left) + had - 1) / had, recorded),
                )
            });
            share = Share { replicas: left, resources: kept.collect() };
        }
        Some(share)
    }

    pub(super) fn after(&self, losses: &Losses) -> View {
        let mut view = View::default();
        for (&(victim, t), &lost) in losses {
            let freed = view.freed.entry(t).or_default();
            freed.add(&self.placements[victim].shares[&t].resources, 1);
            self.left_after(victim, t, lost)
                .iter()
                .for_each(|left| freed.subtract(&left.resources));
        }
        view
    }

    /// The size of the smallest valid set after these losses, if there is one.
    pub(crate) fn smallest_set(&self, p: usize, losses: &Losses) -> Option<usize> {
        self.contest(p, &self.after(losses)).valid_sets().iter().map(Vec::len).min()
    }

    /// Whether these losses raise the default of `maxClusters`, by making room in another zone.
    pub(crate) fn opens_a_zone(&self, p: usize, losses: &Losses) -> bool {
        self.contest(p, &self.after(losses)).most > self.contest(p, &View::default()).most.max(1)
    }

    pub(crate) fn fits(&self, p: usize, t: usize, losses: &Losses) -> bool {
        self.judge(p, t, &self.after(losses)).is_ok()
    }

    /// What may be taken at the lowest priority that is enough.
    pub(crate) fn least_takeable(
        &self,
        p: usize,
        is_enough: impl Fn(&Losses) -> bool,
    ) -> Option<Losses> {
        let priorities: BTreeSet<i32> = self.placements.iter().map(|it| it.priority).collect();
        priorities
            .into_iter()
            .map(|it| self.takeable(p, it))
            .find(|it| !it.is_empty() && is_enough(it))
    }

    pub(super) fn preempt(&self, p: usize) -> Option<Losses> {
        if self.placements[p].replicas() == 0 {
            return None;
        }
        if self.placements[p].mode() == DivisionMode::Everywhere {
            return self.preempt_everywhere(p);
        }
        let is_enough = |losses: &Losses| self.smallest_set(p, losses).is_some();
        let losses = self.least_takeable(p, is_enough)?;
        let contest = self.contest(p, &self.after(&losses));
        contest.rely_on(contest.ranking.candidates.len());
        let smallest =
            contest.valid_sets().into_iter().min_by_key(|set| (set.len(), set.clone()))?;
        let mut on_set = losses;
        on_set.retain(|&(_, t), _| {
            smallest.iter().any(|&rank| contest.ranking.candidates[rank].t == t)
        });
        // Under Spread, a set may be valid only while a zone outside it has room.
        is_enough(&on_set).then(|| give_back(on_set, is_enough))
    }

    fn preempt_everywhere(&self, p: usize) -> Option<Losses> {
        let mut all = Losses::new();
        for t in self.cramped(p, &View::default()) {
            let is_enough = |losses: &Losses| self.fits(p, t, losses);
            all.extend(
                self.least_takeable(p, is_enough)
                    .map(|it| give_back(it, is_enough))
                    .unwrap_or_default(),
            );
        }
        // A quota may keep it from a target that it could clear.
        let shares = self.decide(p, &self.after(&all)).0?;
        all.retain(|&(_, t), _| {
            shares.get(&t) == Some(&self.share(p, t, self.placements[p].replicas()))
        });
        Some(all).filter(|it| !it.is_empty())
    }
}

fn give_back(mut losses: Losses, is_enough: impl Fn(&Losses) -> bool) -> Losses {
    for (share, taken) in losses.clone() {
        for fewer in (0..taken).rev() {
            losses.insert(share, fewer);
            if !is_enough(&losses) {
                losses.insert(share, fewer + 1);
                break;
            }
        }
    }
    losses.retain(|_, lost| *lost > 0);
    losses
}
