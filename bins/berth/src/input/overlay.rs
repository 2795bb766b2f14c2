//! `--live`: the hub's state, with the files laid over it.

use std::cell::OnceCell;
use std::time::Instant;

use berth_admin::{ApplyOptions, Snapshot};
use berth_placement_api::{Input, Timestamp};
use clap::Args;

use super::{Paths, Reading, World, planner_at};
use crate::console::Console;
use crate::exit::{Refusal, error};
use crate::live::{Connection, HubFlags, Scope};

#[derive(Args, Debug)]
pub(super) struct Overlay {
    /// Start from the hub's state, and lay the files over it. The hub is only read
    #[arg(long, help_heading = "Hub")]
    pub(super) live: bool,
    /// With --live: leave out what `berth apply --prune` would delete
    #[arg(long, requires_all = ["live", "Paths"], help_heading = "Hub")]
    prune: bool,
    /// With --prune: as for `berth apply`
    #[arg(long, value_name = "NAME", requires = "live", help_heading = "Hub")]
    set: Option<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    hub: HubFlags,
    /// The state and the context's namespace. A second world starts from the same.
    #[arg(skip)]
    taken: OnceCell<(Snapshot, String)>,
}

impl Overlay {
    fn taken(&self, console: &Console) -> Result<&(Snapshot, String), Refusal> {
        if let Some(taken) = self.taken.get() {
            return Ok(taken);
        }
        let live = self.hub.connect()?;
        let taken = (self.scope.take(&live, console)?, live.namespace(None).to_owned());
        Ok(self.taken.get_or_init(|| taken))
    }

    pub(super) fn own_part(&self, console: &Console) -> Result<Option<Connection>, Refusal> {
        self.taken(console)?.0.is_partial().then(|| self.hub.connect()).transpose()
    }

    pub(super) fn load(
        &self,
        paths: &Paths,
        namespace: Option<&str>,
        now: Timestamp,
        console: &Console,
    ) -> Result<World, Refusal> {
        let started = Instant::now();
        let (snapshot, own_namespace) = self.taken(console)?;
        if snapshot.is_partial() {
            return Err(error(
                "a what-if needs the whole fleet, and you may read only your own part: ask berth's \
                 operator. `berth plan --live` by itself shows what is decided for that part",
            )
            .into());
        }
        let reading = Reading::new(paths, Some(namespace.unwrap_or(own_namespace)))?;
        let mut options = ApplyOptions::default();
        (options.prune, options.set) = (self.prune, self.set.clone());
        let overlay =
            snapshot.overlay(reading.inputs(), &options).map_err(|it| reading.refusal(it))?;
        let mut warnings = Vec::new();
        if !paths.is_empty() {
            warnings =
                reading.judge(planner_at(snapshot.home().clone()), &overlay.given, |_| false)?;
        }

        let parsed_at = Instant::now();
        let inputs: &[Input] = overlay.stored.leak();
        let planner = planner_at(snapshot.home().clone());
        Reading::new(&Paths::default(), None)?.judge(planner, inputs, |_| false)?;
        Ok(World {
            planner,
            inputs,
            files: None,
            warnings,
            now,
            reading_took: parsed_at - started,
            parsed_at,
        })
    }
}
