//! Jobs that have ended, whose capacity is freed at once.

use std::sync::Arc;

use berth_pacing::Health;
use berth_placement_api::{DivisionMode, JobRuns, Timestamp};

use super::Movement;
use crate::jobs::Runs;
use crate::placer::{TurnResult, fewest_clusters};
use crate::{Id, Placer};

/// Frees the shares whose Jobs have ended, and ends the placement with the last. Says whether anything changed.
pub(super) fn complete(placer: &mut Placer, movement: &Movement, id: Id) -> bool {
    let (entry, record) = (&placer.entries[id], placer.ledger.record(id).clone());
    let application = entry.class().and(entry.application()).filter(|it| it.runs_to_completion);
    let (Some(application), Some(stored)) = (application, &entry.stored) else {
        return false;
    };
    let revision = application.revision.clone();
    let mut runs = Runs::of(record.history().jobs.as_ref(), application);
    let mut new = (*record).clone();
    if record.notes().completed.is_some() {
        // A decision that names only the revision would run its Jobs again for a rotated Secret.
        if record.notes().completed != revision || record.history().jobs.is_some() {
            return false;
        }
        runs.end_everywhere();
    } else if stored.placement_uid == record.placement_uid {
        let now = Timestamp::from_second(placer.now.as_second()).unwrap_or(placer.now);
        let running = record.parts().filter(|(share, _)| {
            let target = placer.fleet().key(share.slot);
            let assigned =
                runs.recorded().share(target).and_then(|it| it.completions).map(i32::unsigned_abs);
            let report = movement.move_state(id).seen.get(&share.slot).and_then(|it| it.running());
            let ended = report.filter(|it| {
                it.has_ended()
                    && (Some(&it.revision), it.completions) == (revision.as_ref(), assigned)
                    && stored.share(share.slot).is_some()
            });
            ended
                .inspect(|it| {
                    runs.end(target, share.replicas, it.health == Health::Failed, now);
                })
                .is_none()
        });
        new = record.with_parts(running.map(|(share, detail)| (share.clone(), detail.clone())));
        if new.shares.is_empty()
            && is_nothing_left(placer, id, runs.recorded(), record.shares.is_empty())
        {
            runs.end_everywhere();
            new.edit_notes(|notes| notes.completed = revision);
        } else if new.shares.len() == record.shares.len() {
            return false;
        }
    } else {
        return false;
    }
    new.edit_notes(|notes| notes.history.jobs = runs.record());
    placer.commit(id, Arc::new(new));
    placer.reconsider(id);
    true
}

/// Whether the ended shares are all that a placement asks for. `has_had_turn` says that its last turn knew of them all.
fn is_nothing_left(placer: &mut Placer, id: Id, runs: &JobRuns, has_had_turn: bool) -> bool {
    let (entry, ended) = (&placer.entries[id], runs.ended_shares().count());
    let Some((placement, application)) =
        entry.object().zip(entry.application()).filter(|_| ended > 0)
    else {
        return false;
    };
    match placement.spec.division.mode {
        DivisionMode::Everywhere if has_had_turn => {
            placer.look(id, |_, turn, _| turn.eligible().is_empty()) == Some(true)
        }
        DivisionMode::Everywhere => placer.queue.state(id).turn_result == TurnResult::Scheduled,
        DivisionMode::Duplicate => ended >= fewest_clusters(&placement.spec),
        _ => match application.completions {
            Some(total) => {
                runs.shares.iter().map(|it| i64::from(it.ended_completions)).sum::<i64>()
                    >= i64::from(total)
            }
            None => runs.ended_replicas() >= application.demand.replicas,
        },
    }
}
