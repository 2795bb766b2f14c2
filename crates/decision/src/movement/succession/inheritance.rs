//! What a successor starts from: its predecessor's shares and ended Jobs.

use std::sync::Arc;

use berth_pacing::Commitment;
use berth_scheduler_core::{Share, share_size};

use super::{earlier_runs, predecessors};
use crate::ledger::{AllowedShare, Record, ShareDetail};
use crate::movement::Movement;
use crate::{Id, Placer, jobs};

/// Gives a placement that has no shares those of a predecessor.
pub(super) fn inherit(placer: &mut Placer, movement: &Movement, id: Id) {
    let entry = &placer.entries[id];
    let is_undecided = entry.stored.is_none() && entry.write.is_none();
    if !is_undecided || !placer.ledger.record(id).shares.is_empty() {
        return;
    }
    let all = predecessors(placer, movement, id).into_iter();
    let records =
        all.filter_map(|it| first_record(placer, id, placer.entries[it].stored.as_ref()?));
    if let Some(record) = records.max_by_key(|it| it.shares.len()) {
        placer.commit(id, Arc::new(record));
        placer.reconsider(id);
    }
}

fn first_record(placer: &Placer, id: Id, stored: &Record) -> Option<Record> {
    let (placement, application) =
        (placer.entries[id].object()?, placer.entries[id].application()?);
    let runs = stored.runs().into_iter();
    let running =
        runs.filter(|it| it.commitment.revision.is_some() && !it.commitment.is_retained());
    let parts = running.map(|run| {
        let replicas = run.commitment.replicas.min(application.demand.replicas);
        let size = share_size(placer.fleet(), &application.demand, run.target, replicas);
        let share = Share::new(run.target, replicas, size.least(&run.commitment.resources));
        (share, ShareDetail { target_uid: run.uid, ..ShareDetail::default() })
    });
    let mut record = Record::default().with_parts(parts);
    record.placement_uid.clone_from(&placement.metadata.uid);
    record.edit_notes(|notes| {
        notes.completed.clone_from(&stored.notes().completed);
        notes.history.jobs.clone_from(&stored.history().jobs);
    });
    Some(record)
}

/// The ended Jobs that a placement's predecessors keep on their clusters for their logs, at its own revision.
pub(crate) fn inherited_jobs(placer: &Placer, movement: &Movement, id: Id) -> Vec<AllowedShare> {
    let both =
        placer.entries[id].application().zip(placer.ledger.record(id).history().jobs.as_ref());
    let Some((application, _)) = both.filter(|(it, runs)| jobs::are_current(runs, it)) else {
        return Vec::new();
    };
    let all = predecessors(placer, movement, id).into_iter();
    let retained = all.flat_map(|it| earlier_runs(placer, movement, it)).filter(|run| {
        let is_open = placer.fleet().target(run.target).is_some_and(|it| !it.spec.draining);
        run.commitment.is_retained() && run.commitment.until > Some(placer.now) && is_open
    });
    let revision = &application.revision;
    retained
        .map(|run| AllowedShare {
            commitment: Commitment { revision: revision.clone(), ..run.commitment },
            ..run
        })
        .collect()
}
