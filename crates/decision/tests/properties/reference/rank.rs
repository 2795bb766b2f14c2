//! Scores, and the order of the candidates.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use berth_cel_policy::Verdict;
use berth_decision::api::RuleEffect;
use berth_decision::api::matching::{selects, tolerates};

use super::rows::Candidate;
use super::{Reference, View};
use crate::generate::ZONE;

/// Twice the distance within which two scores may come in either order.
const NEAR: f64 = 0.0002;

/// A value, and the figures that it comes from. Equal figures tie exactly.
#[derive(Clone, Default, PartialEq)]
struct Measure(f64, Vec<(i64, i64)>);

pub(super) struct Ranking {
    pub(super) candidates: Vec<Candidate>,
    /// The ranks before this one do not hang on scores that are too near to order.
    pub(super) certain: usize,
}

struct Row {
    candidate: Candidate,
    first_keys: (bool, usize, Reverse<u32>, bool),
    round: usize,
    load: Measure,
    score: Measure,
    crowd: u32,
}

impl Reference {
    pub(super) fn zone(&self, t: usize) -> &str {
        self.labels(t).get(ZONE).map_or("default", String::as_str)
    }

    /// The weight of the preferences that hold, and of all.
    fn preferences(&self, p: usize, t: usize) -> (i64, i64) {
        let (spec, mut all) = (self.placements[p].spec(), Vec::new());
        all.extend(
            spec.preferences.iter().map(|it| (it.weight, selects(&it.selector, self.labels(t)))),
        );
        let rules =
            self.verdicts(p, t).into_iter().filter(|(rule, ..)| rule.effect == RuleEffect::Prefer);
        all.extend(
            rules
                .map(|(rule, _, verdict)| (rule.weight.unwrap(), verdict != Verdict::NotPreferred)),
        );
        for (terms, wanted) in [(&spec.affinity, true), (&spec.anti_affinity, false)] {
            let is_beside =
                |term| self.peers(p).any(|q| self.matches(term, q) && self.is_near(term, q, t));
            all.extend(
                terms.iter().filter_map(|term| Some((term.weight?, is_beside(term) == wanted))),
            );
        }
        let weight = |holding_only: bool| {
            all.iter().filter(|it| it.1 || !holding_only).map(|it| i64::from(it.0)).sum()
        };
        if all.is_empty() { (1, 1) } else { (weight(true), weight(false)) }
    }

    /// The Load, and the score.
    fn measure(&self, p: usize, t: usize) -> (Measure, Measure) {
        let (it, figures) = (&self.placements[p], self.figures(p, t));
        let fraction = |name: &str| match (figures.used(name), figures.total(name).unwrap_or(0)) {
            (used, total) if used >= total => (1, 1),
            (0, _) => (0, 1),
            both => both,
        };
        let value = |(part, whole): (i64, i64)| part as f64 / whole as f64;
        let (cpu, memory, demand) = (fraction("cpu"), fraction("memory"), &it.application.demand);
        let pods = demand.base.iter().map(|it| &it.pod).chain([&demand.replica]);
        let requested = pods.flat_map(|pod| pod.requests.iter()).map(|(name, _)| name);
        let listed = requested.filter(|name| figures.total(name).is_some()).map(fraction);
        let fullest =
            listed.chain([cpu, memory]).max_by(|&a, &b| value(a).total_cmp(&value(b))).unwrap();
        let nearness = it.spec().latency.as_ref().map_or((1, 1), |latency| {
            let known = self.targets[t].1.status.latencies.get(&latency.from);
            (known.map_or(0, |&it| (300 - it as i64).max(0)), 300)
        });
        let (liked, load) = (self.preferences(p, t), 1.0 - value(fullest));
        let packed = |value: f64| if it.has_strategy("Binpack") { 1.0 - value } else { value };
        let scorers = [
            ("Resource", 100, packed((2.0 - value(cpu) - value(memory)) / 2.0), vec![cpu, memory]),
            ("Affinity", 80, value(liked), vec![liked]),
            ("Load", 60, packed(load), vec![fullest]),
            ("Latency", 40, value(nearness), vec![nearness]),
        ];
        let (mut score, mut weights) = (Measure::default(), 0);
        for (name, default, value, figures) in scorers {
            let weight = it.spec().score_weights.get(name).copied().unwrap_or(default);
            (score.0, weights) = (score.0 + f64::from(weight) * value * 100.0, weights + weight);
            score.1.extend(figures.into_iter().filter(|_| weight > 0));
        }
        score.0 /= f64::from(weights.max(1));
        (Measure(load * 100.0, vec![fullest]), score)
    }

    pub(crate) fn score(&self, p: usize, t: usize) -> f64 {
        self.measure(p, t).1.0
    }

    fn row(&self, p: usize, candidate: Candidate) -> Row {
        let (it, t) = (&self.placements[p], candidate.t);
        let mut soft =
            self.targets[t].1.spec.taints.iter().filter(|it| it.effect == "PreferNoSchedule");
        let shunned =
            soft.any(|taint| !it.spec().tolerations.iter().any(|it| tolerates(it, taint)));
        let (tier, (load, score)) = (self.tier(p, t).unwrap_or(usize::MAX), self.measure(p, t));
        Row {
            first_keys: (
                candidate.has.is_none(),
                tier,
                Reverse(candidate.has.unwrap_or(0)),
                shunned,
            ),
            candidate,
            round: 0,
            load: if it.has_strategy("LeastLoaded") { load } else { Measure::default() },
            score,
            crowd: self.others_on(p, t).map(|it| it.replicas).sum(),
        }
    }

    pub(super) fn rank(&self, p: usize, view: &View) -> Ranking {
        let candidates = self.visible(p).filter_map(|t| self.judge(p, t, view).ok());
        let mut rows: Vec<Row> = candidates.map(|it| self.row(p, it)).collect();
        let order = |a: &Row, b: &Row| {
            (a.first_keys, a.round)
                .cmp(&(b.first_keys, b.round))
                .then(b.load.0.total_cmp(&a.load.0))
                .then(b.score.0.total_cmp(&a.score.0))
                .then((a.crowd, a.candidate.t).cmp(&(b.crowd, b.candidate.t)))
        };
        rows.sort_by(order);

        let mut doubtful = Vec::new();
        let mut doubt = |near: &dyn Fn(&Row, &Row) -> bool, measure: fn(&Row) -> &Measure| {
            for run in rows.chunk_by(|a, b| a.first_keys == b.first_keys && near(a, b)) {
                if run.iter().any(|it| measure(it) != measure(&run[0])) {
                    doubtful.extend(run.iter().map(|it| it.candidate.t));
                }
            }
        };
        doubt(&|a, b| a.load.0 - b.load.0 < NEAR, |it| &it.load);
        doubt(&|a, b| a.load == b.load && a.score.0 - b.score.0 < NEAR, |it| &it.score);

        if self.placements[p].has_strategy("Spread") {
            let mut seen: BTreeMap<&str, usize> = BTreeMap::new();
            for row in &mut rows {
                let before = seen.entry(self.zone(row.candidate.t)).or_default();
                (row.round, *before) = (*before, *before + 1);
            }
            rows.sort_by(order);
        }
        let certain = rows.iter().take_while(|it| !doubtful.contains(&it.candidate.t)).count();
        Ranking { candidates: rows.into_iter().map(|it| it.candidate).collect(), certain }
    }
}
