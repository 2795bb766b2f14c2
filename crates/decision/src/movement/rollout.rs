//! Which targets get a new revision next.

use berth_placement_api::{IntOrString, Rollout};

use super::legs::{Journey, Leg};
use super::{Health, Running};

const DEFAULT_PERCENT: usize = 25;

/// How a target fares on its old revision. The worse, the sooner it gets the new one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fitness {
    /// It has nothing to lose, so it waits for no wave.
    Broken,
    Unwell,
    Unknown,
    Well,
}

fn wave_size(rollout: Option<&Rollout>, targets: usize) -> usize {
    let size = match rollout.and_then(|rollout| rollout.max_unavailable.as_ref()) {
        Some(IntOrString::Int(count)) => count.unsigned_abs() as usize,
        Some(IntOrString::String(text)) => {
            targets * text.trim_end_matches('%').parse().unwrap_or(DEFAULT_PERCENT) / 100
        }
        None => targets * DEFAULT_PERCENT / 100,
    };
    size.max(1)
}

impl Leg<'_> {
    /// Whether it runs another revision than that of its share.
    fn is_outdated(&self) -> bool {
        let wanted = self.goal.and_then(|(_, detail)| detail.revision.as_ref());
        self.stage.revision.as_ref().zip(wanted).is_some_and(|(given, wanted)| given != wanted)
    }

    /// The member's answer for the revision that it has, at whatever count.
    fn report(&self) -> Option<&Running> {
        let report = if self.is_silent { self.seen.last() } else { self.seen.running() };
        report.filter(|it| Some(&it.revision) == self.stage.revision.as_ref())
    }

    fn fitness(&self, has_replicas: bool) -> Fitness {
        match self.report() {
            _ if self.stage.replicas == 0 && self.wanted() > Some(0) => Fitness::Broken,
            Some(it) if it.is_well() => Fitness::Well,
            Some(it) if it.health == Health::Failing => Fitness::Broken,
            Some(it) if has_replicas && it.given > 0 && it.ready == 0 => Fitness::Broken,
            None if !self.stage.on_trial => Fitness::Unknown,
            _ => Fitness::Unwell,
        }
    }
}

impl<'a> Journey<'a> {
    /// Takes out the legs, and says of each whether it may get the current revision now.
    ///
    /// A wave starts only when all of the last one are ready, so one that is not stops the rollout.
    pub(super) fn next_wave(&mut self) -> (Vec<Leg<'a>>, Vec<bool>) {
        let mut legs = std::mem::take(&mut self.legs);
        let mut wave = vec![false; legs.len()];
        let Some(application) = self.application().filter(|_| legs.iter().any(Leg::is_outdated))
        else {
            return (legs, wave);
        };
        let (fleet, current) = (self.planner.fleet(), &application.revision);
        let rollout = self.spec().and_then(|spec| spec.rollout.as_ref());
        let updated =
            || legs.iter().filter(|it| it.goal.is_some() && it.stage.revision == *current);
        let is_testing =
            updated().any(|leg| leg.stage.on_trial && !leg.report().is_some_and(Running::is_well));
        let has_failed = updated().filter_map(Leg::report).any(|it| it.health == Health::Failing);

        let has_replicas = !application.demand.replica.requests.is_empty();
        let order_by = rollout.and_then(|rollout| rollout.order_by.as_deref());
        // A silent target could not pass its trial, and would stop the rollout for no fault of that.
        let due = legs.iter().enumerate().filter(|(_, leg)| {
            leg.is_outdated()
                && !leg.is_silent
                && leg.deliverable().is_some_and(|(_, detail)| detail.revision == *current)
        });
        let due = due.map(|(index, leg)| {
            let label = order_by.and_then(|key| fleet.label(leg.slot, key));
            let number = label.and_then(|label| label.parse::<u64>().ok());
            let rank = (label.is_none(), number.is_none(), number, label, fleet.position(leg.slot));
            (leg.fitness(has_replicas), rank, index)
        });
        let mut due: Vec<_> = due.collect();
        due.sort_unstable();
        let size = wave_size(rollout, legs.iter().filter(|leg| leg.goal.is_some()).count());
        for (place, &(fitness, _, index)) in due.iter().enumerate() {
            let may_risk = !has_failed || fitness == Fitness::Unwell;
            wave[index] = fitness == Fitness::Broken || (!is_testing && place < size && may_risk);
        }
        if !is_testing {
            let passed = legs.iter_mut().filter(|leg| leg.stage.revision == *current);
            passed.for_each(|leg| leg.stage.on_trial = false);
        }
        (legs, wave)
    }

    /// Nothing waits for the last wave, so its end needs no write.
    pub(super) fn end_trials(&mut self) {
        let is_over = !self.legs.iter().any(Leg::is_outdated);
        self.legs.iter_mut().for_each(|leg| leg.stage.on_trial &= !is_over && leg.goal.is_some());
    }
}
