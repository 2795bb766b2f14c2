//! `plan --live` and `explain --live` for a tenant or a provider, who cannot read all that a plan needs.

use berth_placement_api::PlacementPhase::{Completed, Failed, Scheduled};
use berth_report::Overview;

use super::{Output, status};
use crate::console::Console;
use crate::exit::{Refusal, Status};
use crate::live::Connection;

const NOTE: &str = "You may read only a part of the fleet, so this is what the controller has decided, and no new plan.";

/// Shows the user's own placements and the shares on their targets, or those of one placement.
pub(super) fn show(
    live: &Connection,
    name: Option<&str>,
    namespace: Option<&str>,
    output: &Output,
    console: &Console,
) -> Result<Status, Refusal> {
    Console::note(NOTE);
    let mut found = live.run(berth_admin::overview(&live.hub, None))?;
    if let Some(name) = name {
        found.guests.retain(|it| {
            let whole = it.object.placement.key().to_string();
            whole == name || whole.ends_with(&format!("/{name}"))
        });
        if found.guests.is_empty() {
            let found = status::of_placement(live, name, namespace)?;
            output.print(console, &found.to_json(), |it| {
                berth_report::placement_status(&found, it)
            })?;
            return Ok(outcome(&found));
        }
        found.placements.clear();
    }
    output.print(console, &found.to_json(), |view| berth_report::status(&found, view))?;
    Ok(outcome(&found))
}

fn outcome(found: &Overview) -> Status {
    let mut phases = found.placements.iter().map(|it| it.object.status.phase.unwrap_or_default());
    Status::trouble_if(!phases.all(|it| matches!(it, Scheduled | Completed | Failed)))
}
