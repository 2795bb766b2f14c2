//! Add-ons, which go to every candidate.

use berth_placement_api::Resources;

use super::Choice;
use super::candidates::CandidateSet;
use crate::{Reason, Share, Slot};

impl CandidateSet<'_> {
    pub(super) fn everywhere(&self) -> Result<Choice, Reason> {
        let request = &self.context.request;
        let lacking = self.sieve.candidates.without(&self.candidates);
        let stuck = |share: &&Share| {
            lacking.contains(share.slot)
                || (request.pinned && !self.candidates.contains(share.slot))
        };
        let mut shares: Vec<Share> = request.shares.iter().filter(stuck).cloned().collect();
        let mut shortfall =
            (!lacking.is_empty() || !shares.is_empty()).then_some(Reason::ConstraintsUnmet);
        if self.candidates.is_empty() && shares.is_empty() {
            return Err(Reason::NoCandidates);
        }

        if request.surroundings.allowance.is_empty() {
            shares.extend(self.candidates.iter().map(|s| self.share(s, request.demand.replicas)));
        } else if !self.add_within_quota(&mut shares) {
            shortfall = shortfall.or(Some(Reason::QuotaExceeded));
        }
        if shares.is_empty() {
            return Err(Reason::QuotaExceeded);
        }
        shares.sort_unstable_by_key(|share| share.slot);
        let wants_room = shortfall.is_some();
        Ok(Choice { shares, shortfall, can_grow: true, wants_room, provisional: false })
    }

    /// Adds the candidates in rank order for as long as the quota lasts, and says whether it did.
    /// An incumbent that it does not last for keeps its recorded share.
    fn add_within_quota(&self, shares: &mut Vec<Share>) -> bool {
        let request = &self.context.request;
        let recorded = |slot: Slot| request.share(slot);
        let growth = |share: &Share| {
            let mut growth = share.resources.clone();
            growth
                .subtract(recorded(share.slot).map_or(&Resources::default(), |old| &old.resources));
            growth
        };
        let wanted =
            self.sorted().into_iter().map(|r| self.share(r.slot(), request.demand.replicas));
        let (no_larger, larger): (Vec<_>, Vec<_>) =
            wanted.partition(|share| growth(share).is_empty());
        shares.extend(no_larger);

        let mut held = Resources::default();
        for share in shares.iter().chain(larger.iter().filter_map(|share| recorded(share.slot))) {
            held.add(&share.resources, 1);
        }
        let mut lasted = true;
        for share in larger {
            let mut after = held.clone();
            after
                .subtract(recorded(share.slot).map_or(&Resources::default(), |old| &old.resources));
            after.add(&share.resources, 1);
            if request.surroundings.allowance.iter().all(|(name, most)| after.get(name) <= *most) {
                held = after;
                shares.push(share);
            } else {
                lasted = false;
                shares.extend(recorded(share.slot).cloned());
            }
        }
        lasted
    }
}
