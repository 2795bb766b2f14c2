//! `berth report`.

use std::fs;
use std::path::{Path, PathBuf};

use berth_placement_api::names::{REGION_LABEL, ZONE_LABEL};
use berth_report::{Html, Unsettled};
use clap::Args;

use crate::console::Console;
use crate::exit::{Refusal, Status, error};
use crate::input::Files;
use crate::lookup;
use crate::suppose::Suppose;

const EXAMPLES: &str = "\
Examples:
  # Draw a plan
  berth report -f fleet.yaml -f app/ --out report.html

  # Draw a hub, with the map grouped by labels of your own
  berth report --live --region-label site --zone-label rack --out report.html";

/// Write a plan as one web page: a map of the fleet, the changes, and what survives each region's loss
#[derive(Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Report {
    /// The file to write, or - for standard output
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The label that groups the map, and whose values are lost in turn
    #[arg(long, value_name = "LABEL", default_value = REGION_LABEL)]
    region_label: String,
    /// The label that divides each region
    #[arg(long, value_name = "LABEL", default_value = ZONE_LABEL)]
    zone_label: String,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    suppose: Suppose,
}

impl Report {
    pub(super) fn run(&self, console: &Console) -> Result<Status, Refusal> {
        let mut world = self.files.load(console)?;
        console.report(&world.warnings);
        for (flag, label, default) in [
            ("--region-label", &self.region_label, REGION_LABEL),
            ("--zone-label", &self.zone_label, ZONE_LABEL),
        ] {
            if label != default {
                lookup::label_values(world.planner, label).map_err(|it| it.of_flag(flag))?;
            }
        }
        self.suppose.apply(world.planner)?;
        let plan = world.plan();
        let losses = super::survive::scenarios(&mut world, Some(&self.region_label));
        let page = Html::new(plan, world.planner.fleet(), world.now)
            .regions(&self.region_label, &losses)
            .zones(&self.zone_label)
            .unsettled(&Unsettled::among(world.inputs))
            .render();

        if self.out == Path::new("-") {
            Console::text(&page)?;
        } else {
            fs::write(&self.out, page)
                .map_err(|cause| error(format!("cannot write {}: {cause}", self.out.display())))?;
        }
        Ok(Status::trouble_if(plan.placements.iter().any(|it| !it.phase.is_success())))
    }
}
