//! The hub is restored from a backup, under running syncers.

use berth_placement_api::TargetKey;

use crate::member::{Member, Restore};
use crate::objects::of_target;
use crate::world::World;

impl World {
    /// Takes a backup, lets users go on, restores it, and has the operator accept the hub's state.
    pub(crate) fn restore_from_a_backup(&mut self) {
        self.trace(format_args!("== a backup is taken"));
        self.begin_round(false);
        for _ in 0..self.rng.usize(..3) {
            self.edit_placement();
        }
        let pause = self.rng.u64(..500);
        self.run_for(pause);
        let (backup, orders) = (self.hub.objects.clone(), self.orders());
        for _ in 0..3 {
            self.edit_placement();
        }
        self.settle();
        let ahead = self.orders().into_iter().zip(orders).filter(|(now, then)| now != then);
        let ahead: Vec<_> = ahead.map(|((key, _), _)| (self.members[&key].pods(), key)).collect();

        self.trace(format_args!("== the backup is restored"));
        self.count("restore");
        // The API servers are stopped for that, so no controller keeps its Lease and no watch stays open.
        self.end_leader();
        self.processes.clear();
        self.members.values_mut().for_each(Member::lose_watch);
        for address in self.hub.objects.keys().chain(backup.keys()).cloned().collect::<Vec<_>>() {
            if self.hub.objects.get(&address) != backup.get(&address) {
                self.hub.set(&address, backup.get(&address).cloned());
            }
        }
        for change in std::mem::take(&mut self.hub.changes) {
            self.allocated.follow(&change);
        }
        self.begin_round(false);
        self.note_restore();
        for (_, key) in &ahead {
            self.members.get_mut(key).unwrap().restore = Restore::Unnoticed;
        }
        self.wake_members();
        self.run_for(5000);
        for (pods, key) in ahead {
            let member = &self.members[&key];
            // One for which the hub has come to ask just what it runs is released, and may have moved on.
            let is_released =
                !member.receiver.is_hub_restored() && member.restore == Restore::Noticed;
            assert!(
                member.pods() == pods || is_released,
                "seed {}: the restore changed {key}",
                self.seed
            );
        }
        self.repair();
    }

    /// For each member, how many changes its syncer has told the hub of.
    fn orders(&self) -> Vec<(TargetKey, serde_json::Value)> {
        let checkpoint =
            |key| self.hub.get(&of_target(key)).unwrap()["status"]["checkpoint"].clone();
        self.members.keys().map(|key| (key.clone(), checkpoint(key))).collect()
    }
}
