//! Writes a binding's status.

use berth_placement_api::{PlacementBindingStatus, Timestamp, conditions};
use serde_json::json;
use tokio::time::Instant;

use super::pass::Pass;
use crate::client::{Fault, escape};
use crate::share::Share;
use crate::status::{ready_revision, steady};

impl Pass<'_> {
    /// Until every object `is_settled`, applied or refused, the status keeps its earlier generation.
    pub(super) async fn report(
        &mut self,
        share: &Share,
        mut new: PlacementBindingStatus,
        is_settled: bool,
    ) -> Result<(), Fault> {
        let (version, mut old) = {
            let world = self.context.world();
            let part = world.bindings.part(self.name);
            let Some(part) =
                part.filter(|it| it.uid == share.uid && it.generation == share.generation)
            else {
                return Ok(());
            };
            (part.version.clone(), part.status.clone())
        };
        // The watch may not have echoed the last write yet.
        self.memory.written.take_if(|(before, _)| *before != version);
        if let Some((_, written)) = &self.memory.written {
            old.clone_from(written);
        }
        let generation = if is_settled { Some(share.generation) } else { old.observed_generation };
        new.observed_generation = generation;
        new.ready_revision = ready_revision(share, &old, &new);
        steady(&mut new, &old);
        let described = generation.filter(|generation| *generation >= 0);
        conditions::stamp(&mut new.conditions, &old.conditions, described, Timestamp::now());

        match self.memory.pace.wait(&old, &new, share.spec.replicas, Instant::now()) {
            None => {}
            Some(pause) if !pause.is_zero() => self.retry_in(pause),
            Some(_) => {
                let patch = json!([
                    {"op": "test", "path": "/metadata/uid", "value": share.uid},
                    {"op": "test", "path": "/metadata/generation", "value": share.generation},
                    {"op": "add", "path": "/status", "value": new},
                ]);
                let url = format!("{}/{}/status", self.context.paths.bindings, escape(self.name));
                match self.context.hub.patch(&url, &patch).await {
                    Err(fault) if fault.is(404) => return Ok(()),
                    other => drop(other?),
                }
                self.context.metrics().count_hub_write("binding");
                self.memory.pace.written();
                self.memory.written = Some((version, new));
            }
        }
        Ok(())
    }
}
