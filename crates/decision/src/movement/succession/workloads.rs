//! Which workloads a placement's clusters may be running. Its decision lists them, so a new leader knows them too.

use std::sync::Arc;

use berth_placement_api::{ManifestId, ManifestRef};

use super::{claims, is_whole, predecessor};
use crate::ledger::{AllowedShare, Record};
use crate::movement::Movement;
use crate::placer::Presence;
use crate::{Id, Placer};

/// Those that its clusters may run, and that it no longer asks for.
pub(super) fn given_up(placer: &Placer, movement: &Movement, id: Id) -> Vec<ManifestId> {
    let (entry, move_state) = (&placer.entries[id], movement.move_state(id));
    let Some(stored) = &entry.stored else { return Vec::new() };
    let has_left = stored.history().orphaned || matches!(entry.presence, Presence::Gone);
    if !entry.is_readable() && !has_left {
        // What it asks for is unknown.
        return move_state.succession.given_up.clone();
    }
    let is_wanted = |kind: &str, name: &str| {
        let mut wanted = claims(placer, id).iter().chain(entry.sought());
        wanted.any(|it| it.kind == kind && it.name == name)
    };
    let written = entry.write.iter().flat_map(|it| &it.record);
    let listed = written.chain([stored]).flat_map(|it| &it.history().workloads);
    let listed = listed.filter(|it| !is_wanted(&it.kind, &it.name));
    let mut all: Vec<ManifestId> = listed.map(|it| identify(placer, id, it)).collect();
    if stored.history().workloads.is_empty() {
        // A decision that was rebuilt, or that an earlier release wrote, lists none.
        all.extend(
            move_state.succession.claims.iter().chain(&move_state.succession.given_up).cloned(),
        );
    }
    let current = entry.application().and_then(|it| it.revision.as_ref());
    let is_earlier = |revision: &Arc<str>| Some(revision) != current;
    // Until a cluster is Ready without them, they may still be there, and so may the order to remove them.
    let has_moved_on = |run: &AllowedShare| {
        let report = move_state.seen.get(&run.target).and_then(|it| it.running());
        !run.commitment.withdrawn
            && run.commitment.revision.as_ref().is_none_or(|committed| {
                !is_earlier(committed)
                    && report.is_some_and(|it| it.is_well() && it.revision == *committed)
            })
    };
    let runs_earlier = || {
        let mut reports = move_state.seen.values().filter_map(|it| it.last());
        !stored.runs().iter().all(has_moved_on) || reports.any(|it| is_earlier(&it.revision))
    };
    all.retain(|it| !is_wanted(&it.kind, &it.name));
    if !all.is_empty() && entry.application().is_some() && !runs_earlier() {
        all.clear();
    }
    // A new share may yet start at the stable revision.
    let stable =
        move_state.stable.as_ref().filter(|it| current.is_some() && is_earlier(it.revision()));
    let stable = stable.and_then(|it| it.open()).into_iter();
    let stable = stable.flat_map(|it| &it.application.exclusive);
    all.extend(stable.filter(|it| !is_wanted(&it.kind, &it.name)).cloned());
    all.sort();
    all.dedup();
    all
}

fn identify(placer: &Placer, id: Id, workload: &ManifestRef) -> ManifestId {
    let key = placer.entries[id].key();
    placer.applications.catalog(&key.workspace).canonical(&workload.within(&key.namespace))
}

/// Lists in a placement's next record the workloads that its clusters may then run, and those that wait for no successor.
pub(crate) fn remember_workloads(
    placer: &Placer,
    movement: &Movement,
    id: Id,
    stored: &Record,
    next: &mut Record,
) {
    let mut workloads = stored.history().workloads.clone();
    if placer.entries[id].application().is_some() {
        let runs = next.runs();
        let mut revisions = runs.iter().filter_map(|it| it.commitment.revision.as_ref());
        let is_delivered = revisions.any(|it| is_whole(placer, movement, id, it));
        let claimed = claims(placer, id).iter().map(ManifestRef::from);
        workloads = claimed.filter(|it| is_delivered || workloads.contains(it)).collect();
    }
    workloads.extend(movement.move_state(id).succession.given_up.iter().map(ManifestRef::from));
    workloads.sort();
    workloads.dedup();
    workloads.shrink_to_fit();
    let released = predecessor::released(placer, movement, id).map(ManifestRef::from).collect();
    next.edit_notes(|notes| {
        (notes.history.workloads, notes.history.released_workloads) = (workloads, released);
    });
}
