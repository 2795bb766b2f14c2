//! The operator's answers to what berth holds back after the hub has lost something.

use berth_control::{Address, Resource};
use berth_placement_api::TargetKey;
use serde_json::json;

use crate::objects::{of_decision, of_page, of_tenant, placement_of};
use crate::world::World;

impl World {
    /// Whether something runs on until the operator says what is to become of it.
    pub(crate) fn awaits_recovery(&self) -> bool {
        let is_restored = self.members.values().any(|it| it.receiver.is_hub_restored());
        is_restored || !self.orphaned_decisions().is_empty() || !self.unknown_shares().is_empty()
    }

    /// Does what `berth recover --accept-hub` does, and releases the orphaned decisions. Says whether there was any of that.
    pub(crate) fn recover(&mut self) -> bool {
        let was_awaited = self.awaits_recovery();
        self.accept_restores();
        for (target, mut share) in self.unknown_shares() {
            let mut page = self.hub.get(&of_page(&target, 0)).unwrap().clone();
            self.excuse(|key| *key == placement_of(&json!({"spec": share})));
            share["generation"] = (page["metadata"]["generation"].as_i64().unwrap() + 1).into();
            (share["withdrawn"], share["deleteData"]) = (true.into(), false.into());
            let others = page["spec"]["shares"].as_array().cloned().unwrap_or_default();
            page["spec"]["shares"] = others.into_iter().chain([share]).collect();
            self.hub.put(&of_page(&target, 0), page);
        }
        for address in self.orphaned_decisions() {
            self.trace(format_args!("the operator releases {address}"));
            let key = placement_of(self.hub.get(&address).unwrap());
            self.excuse(|it| *it == key);
            self.hub.merge(&address, &json!({"spec": {"orphaned": false}}));
        }
        was_awaited
    }

    pub(crate) fn accept_restores(&mut self) {
        let targets = self.hub.all(Resource::Target);
        let held = targets.filter_map(|(address, it)| {
            Some((address.clone(), it["status"].get("restoreDetected")?.clone()))
        });
        for (address, restore) in held.collect::<Vec<_>>() {
            self.trace(format_args!("the hub's state is accepted for {address}"));
            // That is the order to go back, whatever it costs.
            self.excuse(|_| true);
            self.hub.merge(
                &address,
                &json!({"metadata": {"annotations": {"berth.dev/restore-accepted": restore}}}),
            );
        }
    }

    /// Those whose placement went with its CRD, and has not been applied again.
    fn orphaned_decisions(&self) -> Vec<Address> {
        let orphaned =
            self.hub.all(Resource::Decision).filter(|(_, it)| it["spec"]["orphaned"] == true);
        let unclaimed = orphaned.filter(|(_, it)| {
            self.hub.get(&of_tenant(Resource::Placement, &placement_of(it))).is_none()
        });
        unclaimed.map(|(address, _)| address.clone()).collect()
    }

    /// The shares that syncers report, and of which the hub has neither a placement nor a decision.
    fn unknown_shares(&self) -> Vec<(TargetKey, serde_json::Value)> {
        let reported = self.hub.all(Resource::Target).flat_map(|(address, it)| {
            let all = it["status"]["unmatchedShares"].as_array().into_iter().flatten();
            let running = all.filter(|it| it["absent"] != true);
            running
                .map(|it| (TargetKey::new(&address.workspace, &address.name), it["share"].clone()))
        });
        let unknown = reported.filter(|(target, share)| {
            let key = placement_of(&json!({"spec": share}));
            self.allocated.on(target).all(|it| share["name"] != it.name)
                && self.hub.get(&of_tenant(Resource::Placement, &key)).is_none()
                && self.hub.get(&of_decision(&key)).is_none()
        });
        unknown.collect()
    }
}
