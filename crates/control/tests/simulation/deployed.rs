//! The usual edits and faults, on a hub where Argo CD deploys most placements.

use berth_control::Resource;
use berth_placement_api::{PlacementKey, WorkspacePath};

use crate::argo_cd::{ArgoCd, application_set, applications, in_argocd, set_of};
use crate::world::{Happening, World};

/// Runs the story of a seed.
pub(crate) fn run(seed: u64, is_traced: bool) -> World {
    let mut world = World::new(seed, false, is_traced);
    let mut argo_cd = ArgoCd::default();
    argo_cd.unknown.extend(world.rng.bool().then(|| "t0".to_owned()));
    (world.argo_cd, world.is_harsh) = (Some(argo_cd), seed.is_multiple_of(4));
    for name in (0..=5).map(|it| format!("p{it}")) {
        world.hub.put(&in_argocd(Resource::ApplicationSet, &name), application_set(&name));
    }
    world.populate();
    world.after(0, Happening::ArgoCd);
    for _ in 0..2 {
        let broken = world.rng.choice(world.members.keys()).map(|it| it.name.to_string());
        world.argo_cd.as_mut().unwrap().broken = broken.into_iter().collect();
        world.round(10, 6);
    }
    let argo_cd = world.argo_cd.as_mut().unwrap();
    argo_cd.unknown.clear();
    argo_cd.broken.clear();
    world.repair();
    world.round(0, 6);
    world
}

impl World {
    /// Lets Argo CD do a part of its work, in any order.
    pub(crate) fn run_argo_cd(&mut self) {
        let delay = self.rng.u64(..500);
        self.after(delay, Happening::ArgoCd);
        if !self.is_up(&WorkspacePath::root()) {
            self.last_activity = self.clock;
            return;
        }
        // Once nothing has happened for a while, it looks at everything, and then rests.
        let is_thorough = match self.clock.saturating_sub(self.last_activity) {
            ..2000 => false,
            2000..2500 => true,
            _ => return,
        };
        if is_thorough || self.rng.u32(..4) == 0 {
            self.argo_cd.as_ref().unwrap().generate(&mut self.hub);
        }
        for address in applications(&self.hub) {
            if !is_thorough && self.rng.bool() {
                continue;
            }
            let (argo_cd, name) = (self.argo_cd.as_mut().unwrap(), set_of(&address));
            let was = argo_cd.ready(name);
            argo_cd.reconcile(&mut self.hub, &address);
            let (is, key) =
                (argo_cd.ready(name), PlacementKey::new(&address.workspace, "shop", name));
            if is != was {
                self.last_activity = self.clock;
            }
            if is < was && !self.is_excused(&key) {
                self.check_ready(&key, was, is, "move by Argo CD");
            }
        }
    }
}
