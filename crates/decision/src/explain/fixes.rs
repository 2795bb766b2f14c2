//! The search for the smallest changes that get a placement scheduled. Each try is a plan.

use std::collections::BTreeSet;

use berth_placement_api::{PlacementKey, Timestamp, WorkloadPlacement};

use super::relaxations::Relaxation;
use super::{Fix, patch};
use crate::{Budget, Id, Phase, Placer};

/// With more relaxations than this, pairs are not tried one by one.
const KNOBS_FOR_PAIRS: usize = 14;
/// The most combinations that are reported.
const COMBINATIONS: usize = 3;
/// The most relaxations that are tried at all.
const KNOBS: usize = 48;

/// How far each of some relaxations is turned, in the order of the relaxations.
type RelaxationLevels = Vec<(usize, u64)>;

struct Search<'a> {
    placer: &'a mut Placer,
    id: Id,
    now: Timestamp,
    original: WorkloadPlacement,
    relaxations: &'a [Relaxation],
}

pub(super) fn search(
    placer: &mut Placer,
    id: Id,
    now: Timestamp,
    relaxations: &[Relaxation],
) -> Vec<Fix> {
    let Some(original) = placer.entries[id].object().map(|it| (**it).clone()) else {
        return Vec::new();
    };
    let relaxations = &relaxations[..relaxations.len().min(KNOBS)];
    let mut search = Search { placer, id, now, original, relaxations };
    let fully = |index: usize| (index, relaxations[index].steps);

    let singles = (0..relaxations.len()).map(|index| vec![fully(index)]);
    let mut found: Vec<RelaxationLevels> =
        singles.filter(|setting| search.is_schedulable(setting)).collect();
    if found.is_empty() && relaxations.len() <= KNOBS_FOR_PAIRS {
        let pairs = (0..relaxations.len())
            .flat_map(|a| (a + 1..relaxations.len()).map(move |b| vec![fully(a), fully(b)]));
        found = pairs.filter(|setting| search.is_schedulable(setting)).take(COMBINATIONS).collect();
    }
    if found.is_empty() && relaxations.len() > 2 {
        // Dividing makes some placements invalid, so relaxations that do are left out of the whole.
        let all: RelaxationLevels = (0..relaxations.len())
            .map(fully)
            .filter(|&it| search.phase(&[it]) != Phase::Invalid)
            .collect();
        found.extend(search.is_schedulable(&all).then(|| search.fewest(all)));
    }
    let least: Vec<RelaxationLevels> = found.iter().map(|setting| search.least(setting)).collect();
    let short_anyway = if least.is_empty() { BTreeSet::new() } else { search.not_scheduled(&[]) };
    least.iter().map(|setting| search.fix(setting, &short_anyway)).collect()
}

impl Search<'_> {
    fn edited(&self, setting: &[(usize, u64)]) -> (WorkloadPlacement, Vec<String>) {
        let mut placement = self.original.clone();
        let turn = |&(index, step): &(usize, u64)| {
            (self.relaxations[index].turn)(&mut placement.spec, step)
        };
        let words = setting.iter().map(turn).collect();
        (placement, words)
    }

    /// Plans with a setting, and looks at the result.
    fn planned<T>(&mut self, setting: &[(usize, u64)], see: impl FnOnce(&Placer) -> T) -> T {
        let (placement, _) = self.edited(setting);
        let workspace = self.placer.entries[self.id].key().workspace.clone();
        let mut trial = self.placer.trial();
        trial.edit(&workspace, placement);
        trial.placer.place(self.now, Budget::UNLIMITED);
        see(trial.placer)
    }

    fn phase(&mut self, setting: &[(usize, u64)]) -> Phase {
        let id = self.id;
        self.planned(setting, |placer| placer.phase(id))
    }

    fn not_scheduled(&mut self, setting: &[(usize, u64)]) -> BTreeSet<PlacementKey> {
        self.planned(setting, |placer| {
            let short = placer.entries.iter().filter(|&(id, _)| !placer.phase(id).is_success());
            short.map(|(_, entry)| entry.key().clone()).collect()
        })
    }

    fn is_schedulable(&mut self, setting: &[(usize, u64)]) -> bool {
        self.phase(setting) == Phase::Scheduled
    }

    /// A setting that works, without the relaxations that it can do without.
    fn fewest(&mut self, mut setting: RelaxationLevels) -> RelaxationLevels {
        for position in (0..setting.len()).rev() {
            let removed = setting.remove(position);
            if !self.is_schedulable(&setting) {
                setting.insert(position, removed);
            }
        }
        setting
    }

    /// A setting that works, with each relaxation turned back as far as it still does.
    /// The size comes first in the list, so it is given up least.
    fn least(&mut self, setting: &RelaxationLevels) -> RelaxationLevels {
        let lower = self.turned_back(setting.clone());
        if lower.len() == 1 || lower == *setting {
            return lower;
        }
        // Others react to what it takes, so with one relaxation turned back another may not be needed.
        let fewer = self.fewest(lower);
        self.least(&fewer)
    }

    fn turned_back(&mut self, mut setting: RelaxationLevels) -> RelaxationLevels {
        for position in 0..setting.len() {
            let (mut fails, mut is_schedulable) = (0, setting[position].1);
            while is_schedulable - fails > 1 {
                setting[position].1 = fails.midpoint(is_schedulable);
                *(if self.is_schedulable(&setting) { &mut is_schedulable } else { &mut fails }) =
                    setting[position].1;
            }
            setting[position].1 = is_schedulable;
        }
        setting
    }

    fn fix(&mut self, setting: &RelaxationLevels, short_anyway: &BTreeSet<PlacementKey>) -> Fix {
        let ((edited, words), short) = (self.edited(setting), self.not_scheduled(setting));
        let workspace = &self.placer.entries[self.id].key().workspace;
        let (displaces, elsewhere): (Vec<_>, Vec<_>) =
            short.difference(short_anyway).cloned().partition(|key| key.workspace == *workspace);
        Fix {
            description: words.join(", and "),
            patch: patch::between(&self.original.spec, &edited.spec),
            displaces,
            displaces_elsewhere: elsewhere.len(),
        }
    }
}
