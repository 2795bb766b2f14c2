//! The flags that ask "what if".

use berth_decision::Planner;
use clap::Args;

use crate::exit::Refusal;
use crate::lookup;
use crate::selector::Selector;

#[derive(Args, Debug)]
#[command(next_help_heading = "What if")]
pub(crate) struct Suppose {
    /// The clusters that match this label selector, or else the one of this name, have been NotReady for long. Repeats
    #[arg(long, value_name = "SELECTOR")]
    fail: Vec<Selector>,
    /// This cluster, as NAME or WORKSPACE/NAME, is draining. Repeats
    #[arg(long, value_name = "NAME")]
    drain: Vec<String>,
    /// Every placement is decided afresh, and may leave clusters that still suit it
    #[arg(long)]
    rebalance: bool,
}

impl Suppose {
    pub(crate) fn is_empty(&self) -> bool {
        self.fail.is_empty() && self.drain.is_empty() && !self.rebalance
    }

    pub(crate) fn apply(&self, planner: &mut Planner) -> Result<(), Refusal> {
        let mut errors = Vec::new();
        for selector in &self.fail {
            let named = |refusal| {
                lookup::target(planner, &selector.text).map(|it| vec![it]).map_err(|_| refusal)
            };
            match lookup::matching(planner, selector).or_else(named) {
                Ok(targets) => targets.iter().for_each(|target| planner.fail(target)),
                Err(refusal) => errors.extend(refusal.of_flag("--fail").0),
            }
        }
        for name in &self.drain {
            match lookup::target(planner, name) {
                Ok(target) => planner.drain(&target),
                Err(refusal) => errors.extend(refusal.of_flag("--drain").0),
            }
        }
        if self.rebalance {
            planner.placements().iter().for_each(|placement| planner.rebalance(placement));
        }
        if errors.is_empty() { Ok(()) } else { Err(Refusal(errors)) }
    }
}
