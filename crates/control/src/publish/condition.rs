//! What a placement's status says of its copies.

use berth_placement_api::conditions::{HELD, PUBLISHED, READY, find};
use berth_placement_api::{Condition, HoldReason, PlacementKey};

use super::{Publications, named_destinations};
use crate::records::Records;
use crate::store::Destination;

/// How the copies of one destination stand, from the best.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    Current,
    /// They stay as they are, since it is not known what they should say.
    Held,
    /// There are none, since nothing has been decided.
    Undecided,
    /// They keep these clusters, since the decision has none.
    NoReplacement(Vec<String>),
    #[default]
    Writing,
    /// With a reason and a message.
    Refused(&'static str, String),
}

impl Publications {
    pub(super) fn refused(
        &self,
        reason: &'static str,
        destination: &Destination,
        cause: &str,
    ) -> Progress {
        let format = if destination.is_sliced() { "SIGMulticluster" } else { "ArgoCD" };
        let remains = self.destinations.get(destination).is_some_and(|it| !it.slices.is_empty());
        let state = if remains {
            "remains, but is no longer updated and may be outdated"
        } else {
            "cannot be made"
        };
        Progress::Refused(
            reason,
            format!("Its {format} copy in {} {state}: {cause}.", destination.namespace),
        )
    }
}

fn held_message(
    PlacementKey { namespace, name, .. }: &PlacementKey,
    clusters: &[String],
) -> String {
    let first = clusters.first().map_or("", String::as_str);
    let more = if clusters.len() > 1 {
        format!(" and {} more", clusters.len() - 1)
    } else {
        String::new()
    };
    format!(
        "It has no cluster left, so its published copies still list {first}{more} until there is a \
         replacement. To empty them, so that their readers delete the application, run: \
         berth acknowledge --placement {namespace}/{name}"
    )
}

impl Publications {
    /// Adds Published if the placement publishes, and Held if a copy keeps old clusters.
    ///
    /// It is `None` while a copy is being written.
    pub(crate) fn report_copies(
        &self,
        key: &PlacementKey,
        records: &Records,
        conditions: &mut Vec<Condition>,
    ) -> Option<()> {
        let progress = |destination| self.destinations.get(&destination).map(|it| &it.progress);
        let Some(worst) = named_destinations(records, key).filter_map(progress).max() else {
            return Some(());
        };
        let kept = named_destinations(records, key).filter_map(progress).find_map(|it| match it {
            Progress::NoReplacement(clusters) => Some(clusters),
            _ => None,
        });
        let no_replacement = HoldReason::NoReplacement.to_string();
        if let Some(clusters) = kept.filter(|_| find(conditions, HELD).is_none()) {
            conditions.push(Condition::new(
                HELD,
                Some(true),
                &no_replacement,
                held_message(key, clusters),
            ));
        }
        let (holds, reason, message) = match worst {
            Progress::NoReplacement(_) => (
                Some(false),
                no_replacement.as_str(),
                "Its copies keep their last clusters until it has another.",
            ),
            Progress::Writing => return None,
            Progress::Current => (Some(true), PUBLISHED, "Every copy says what was decided."),
            Progress::Held => (None, "Held", "Its copies stay as they are until more is known."),
            Progress::Undecided => (Some(false), "NotDecided", "Nothing has been decided yet."),
            Progress::Refused(reason, message) => {
                let ready =
                    conditions.iter_mut().find(|it| it.type_ == READY && it.status != "False");
                if let Some(ready) = ready {
                    *ready = Condition::new(READY, Some(false), reason, message);
                }
                (Some(false), *reason, message.as_str())
            }
        };
        conditions.push(Condition::new(PUBLISHED, holds, reason, message));
        Some(())
    }
}
