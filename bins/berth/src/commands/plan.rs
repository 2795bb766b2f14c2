//! `berth plan`.

use berth_decision::Outcome;
use clap::Args;

use super::Format;
use crate::console::Console;
use crate::exit::{Refusal, Status};
use crate::input::Files;
use crate::suppose::Suppose;

/// Show where every replica goes, and what would change
#[derive(Args, Debug)]
pub(crate) struct Flags {
    #[command(flatten)]
    files: Files,
    /// The format
    #[arg(short, long, default_value = "json")]
    output: Format,
    /// End standard error with the times taken, as one line of JSON
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    suppose: Suppose,
}

impl Flags {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let mut world = self.files.load()?;
        self.suppose.apply(world.planner)?;
        world.place();
        let plan = Box::leak(Box::new(world.planner.plan(world.now)));
        let scheduling_took = world.parsed_at.elapsed();
        console.report(&world.warnings);
        match self.output {
            Format::Json => Console::json(plan)?,
            Format::Yaml => Console::yaml(plan.placements.iter().filter_map(Outcome::decision))?,
        }
        if self.stats {
            let (load, schedule) =
                (world.reading_took.as_secs_f64(), scheduling_took.as_secs_f64());
            Console::note(&format!(
                r#"{{"loadSeconds": {load:.6}, "scheduleSeconds": {schedule:.6}}}"#
            ));
        }
        Ok(Status::trouble_if(plan.placements.iter().any(|it| !it.phase.is_success())))
    }
}
