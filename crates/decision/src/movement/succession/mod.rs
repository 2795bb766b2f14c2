//! Workloads that pass from one placement to another: in a rename, a split, a merge or a move.
//!
//! The **predecessor** has been deleted, or no longer selects them. It keeps running them on each cluster until their
//! **successor** has taken them over there, or has replaced them. So nothing restarts, and a rollout keeps its waves.

mod inheritance;
mod legacy;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use berth_pacing::{Running, after};
use berth_placement_api::{ManifestId, ManifestRef, PlacementKey, Timestamp, WorkspacePath};
use berth_scheduler_core::Slot;
use foldhash::HashMap;

pub(super) use self::inheritance::{inherited_jobs, remember_succession};
pub(super) use self::legacy::Legacy;
use super::{Movement, unlist};
use crate::ledger::Run;
use crate::placer::{List, Presence, Standing};
use crate::{Id, Placer};

/// How long a workload that an edit drops waits for a successor. Two placements are never edited at the same moment.
const SUCCESSOR_AWAITED_FOR: Duration = Duration::from_secs(5);

/// What finds the two sides of a succession.
#[derive(Debug, Default)]
pub(super) struct Successions {
    /// The placements that have given up a workload, and may still run it.
    givers: HashMap<(WorkspacePath, ManifestId), BTreeSet<Id>>,
    /// The placements that claim nothing because they cannot be resolved.
    unresolved: BTreeSet<Id>,
}

/// One placement's part in a succession.
#[derive(Debug, Default)]
pub(super) struct Succession {
    /// What it claimed when it was last resolved.
    claims: Vec<ManifestId>,
    given_up: Vec<ManifestId>,
    /// Since when one of those has had no successor.
    given_up_at: Option<Timestamp>,
    /// The targets on which, as of its last visit, it needs nothing that its predecessors run.
    pub(super) released: Vec<Slot>,
}

/// A placement's revision, unless it only decides, or runs only Jobs. Those have no rollout.
fn served_revision(placer: &Placer, id: Id) -> Option<&Arc<str>> {
    placer.entries[id].application().filter(|it| !it.runs_to_completion)?.revision.as_ref()
}

fn claims(placer: &Placer, id: Id) -> &[ManifestId] {
    placer.entries[id].application().map_or(&[], |it| &it.exclusive)
}

/// The workloads that a placement's clusters may run, and that it no longer claims.
fn find_given_up(placer: &Placer, movement: &Movement, id: Id) -> Vec<ManifestId> {
    let (entry, track) = (&placer.entries[id], movement.track(id));
    let Some(stored) = &entry.stored else { return Vec::new() };
    let Succession { claims, given_up, .. } = &track.succession;
    let mut all = [&**claims, given_up].concat();
    if let Some(application) = entry.application() {
        let is_earlier = |revision: &Arc<str>| Some(revision) != application.revision.as_ref();
        let mut reports = track.seen.values().filter_map(|it| it.last());
        let may_run_them = !all.iter().all(|it| application.exclusive.contains(it))
            && !placer.is_replaced(id, stored)
            && (stored
                .runs()
                .iter()
                .any(|it| it.commitment.revision.as_ref().is_some_and(is_earlier))
                || reports.any(|it| is_earlier(&it.revision)));
        if !may_run_them {
            all.clear();
        }
        // A new leader knows only what the stable revision had.
        let stable = track.stable.as_ref().filter(|it| is_earlier(it.revision()));
        all.extend(
            stable
                .and_then(|it| it.open())
                .into_iter()
                .flat_map(|it| it.application.exclusive.clone()),
        );
        all.retain(|it| !application.exclusive.contains(it));
    } else if !matches!(entry.presence, Presence::Gone) {
        // Until it is valid again, what it has given up stays so.
        return given_up.clone();
    } else if all.is_empty() {
        let remembered = stored.history().selection.iter().flat_map(|it| &it.objects);
        all.extend(remembered.cloned().map(|ManifestRef { group, kind, name, .. }| ManifestId {
            namespace: entry.key().namespace.to_string(),
            group,
            kind,
            name,
        }));
    }
    all.sort();
    all.dedup();
    all
}

/// To be called when a placement has been resolved or has ended, or has another decision or stable revision.
pub(super) fn refresh(placer: &mut Placer, movement: &mut Movement, id: Id) {
    wake_successors(placer, movement, id);
    let entry = &placer.entries[id];
    let workspace = entry.key().workspace.clone();
    let is_unresolved = entry.object().is_some() && entry.application().is_none();
    let has_flipped = if is_unresolved {
        movement.successions.unresolved.insert(id)
    } else {
        movement.successions.unresolved.remove(&id)
    };
    let given_up = find_given_up(placer, movement, id);
    let own = &mut movement.tracks[id.index()].succession;
    let givers = &mut movement.successions.givers;
    let mut affected = Vec::new();
    if entry.application().is_some() && own.claims != claims(placer, id) {
        affected = std::mem::replace(&mut own.claims, claims(placer, id).to_vec());
    }
    if own.given_up != given_up {
        for workload in std::mem::replace(&mut own.given_up, given_up) {
            unlist(givers, &(workspace.clone(), workload), id);
        }
        for workload in &own.given_up {
            givers.entry((workspace.clone(), workload.clone())).or_default().insert(id);
        }
        own.given_up_at = None;
        placer.agenda.add(List::Unwritten, id);
    }
    if givers.is_empty() {
        return;
    }
    affected.extend_from_slice(&own.claims);
    let of_claims = affected.into_iter().filter_map(|it| givers.get(&(workspace.clone(), it)));
    let of_any = givers.values().filter(|_| has_flipped);
    of_claims.chain(of_any).flatten().for_each(|&it| placer.agenda.add(List::Unwritten, it));
    wake_successors(placer, movement, id);
    for successor in successors(placer, movement, id).into_iter().chain([id]) {
        inheritance::inherit(placer, movement, successor);
    }
}

/// Forgets the workloads that no cluster runs any more.
pub(super) fn forget_removed(placer: &mut Placer, movement: &mut Movement, id: Id) {
    let given_up = &movement.track(id).succession.given_up;
    if !given_up.is_empty() && *given_up != find_given_up(placer, movement, id) {
        refresh(placer, movement, id);
    }
}

/// Whether a placement that cannot be resolved asks for a workload, or selected it when it could.
fn would_claim(placer: &Placer, id: Id, workspace: &WorkspacePath, workload: &ManifestId) -> bool {
    let (entry, history) = (&placer.entries[id], placer.ledger.record(id).history());
    let named = entry.object().into_iter().flat_map(|it| &it.spec.workloads);
    let selected = history.selection.iter().flat_map(|it| &it.objects);
    let mut all =
        named.map(|it| (&it.kind, &it.name)).chain(selected.map(|it| (&it.kind, &it.name)));
    entry.key().workspace == *workspace
        && *entry.key().namespace == *workload.namespace
        && all.any(|it| it == (&workload.kind, &workload.name))
}

fn givers_to(placer: &Placer, movement: &Movement, id: Id) -> BTreeSet<Id> {
    let Successions { givers, unresolved } = &movement.successions;
    if givers.is_empty() || placer.entries[id].object().is_none() {
        return BTreeSet::new();
    }
    let workspace = &placer.entries[id].key().workspace;
    let mut all: BTreeSet<Id> = if unresolved.contains(&id) {
        let wanted = givers.iter().filter(|((of, it), _)| would_claim(placer, id, of, it));
        wanted.flat_map(|(_, ids)| ids).copied().collect()
    } else {
        let found = claims(placer, id).iter().map(|it| (workspace.clone(), it.clone()));
        found.filter_map(|it| givers.get(&it)).flatten().copied().collect()
    };
    all.remove(&id);
    all
}

/// Whether a placement waits for its successors. Two that swap workloads would wait for each other.
fn may_wait(placer: &Placer, movement: &Movement, id: Id) -> bool {
    givers_to(placer, movement, id).iter().all(|&it| placer.entries[it].object().is_none())
}

pub(super) fn predecessors(placer: &Placer, movement: &Movement, id: Id) -> BTreeSet<Id> {
    let mut all = givers_to(placer, movement, id);
    all.retain(|&it| may_wait(placer, movement, it));
    all
}

fn claimants(placer: &Placer, movement: &Movement, id: Id, workload: &ManifestId) -> Vec<Id> {
    let workspace = &placer.entries[id].key().workspace;
    let unresolved = movement.successions.unresolved.iter();
    let unresolved = unresolved.filter(|&&it| would_claim(placer, it, workspace, workload));
    let all = placer.applications.claimants(workspace, workload).iter().chain(unresolved);
    all.copied().filter(|&it| it != id && placer.entries[it].object().is_some()).collect()
}

pub(super) fn successors(placer: &Placer, movement: &Movement, id: Id) -> BTreeSet<Id> {
    let given_up = &movement.track(id).succession.given_up;
    if given_up.is_empty() || !may_wait(placer, movement, id) {
        return BTreeSet::new();
    }
    given_up.iter().flat_map(|it| claimants(placer, movement, id, it)).collect()
}

/// Whether another placement claims a workload that this one has given up.
pub(crate) fn has_successor(placer: &Placer, movement: &Movement, key: &PlacementKey) -> bool {
    placer.entries.find(key).is_some_and(|id| {
        let mut given_up = movement.track(id).succession.given_up.iter();
        given_up.any(|it| !claimants(placer, movement, id, it).is_empty())
    })
}

pub(crate) fn predecessor_keys<'a>(
    placer: &'a Placer,
    movement: &Movement,
    key: &PlacementKey,
) -> impl Iterator<Item = &'a PlacementKey> + use<'a> {
    let ids = placer.entries.find(key).map(|id| predecessors(placer, movement, id));
    ids.into_iter().flatten().map(|id| placer.entries[id].key())
}

/// What a predecessor runs on the clusters that may still have what it has given up.
fn bequest(placer: &Placer, movement: &Movement, id: Id) -> Vec<Run> {
    let current = placer.entries[id].application().and_then(|it| it.revision.as_ref());
    let mut runs: Vec<Run> = movement.track(id).booked[0].iter().flat_map(|it| it.runs()).collect();
    runs.retain(|it| current.is_none() || it.commitment.revision.as_ref() != current);
    for run in &mut runs {
        // What it goes on running there keeps its own capacity.
        let kept = placer.ledger.record(id).share(run.target);
        kept.inspect(|it| run.commitment.resources.subtract(&it.resources));
    }
    runs
}

/// Whether a placement has given up a workload that is still on the hub, and that nobody claims.
fn has_unclaimed(placer: &Placer, movement: &Movement, id: Id) -> bool {
    let catalog = placer.applications.catalog(&placer.entries[id].key().workspace);
    let mut given_up = movement.track(id).succession.given_up.iter();
    given_up.any(|it| catalog.get(it).is_some() && claimants(placer, movement, id, it).is_empty())
}

/// Whether a placement was deleted in favour of another, which no longer takes its workloads. That is no order to remove them.
pub(super) fn has_lost_successor(placer: &Placer, movement: &Movement, id: Id) -> bool {
    let entry = &placer.entries[id];
    let runs = || entry.stored.iter().flat_map(|it| it.runs());
    let selection = entry.stored.as_ref().and_then(|it| it.history().selection.as_ref());
    matches!(entry.presence, Presence::Gone)
        && selection.is_some_and(|it| it.is_bequest())
        && runs().any(|it| it.commitment.revision.is_some())
        && successors(placer, movement, id).is_empty()
        && has_unclaimed(placer, movement, id)
}

/// Starts the wait for a successor, and says when that ends if it is under way.
pub(super) fn await_successor(
    placer: &Placer,
    movement: &mut Movement,
    id: Id,
) -> Option<Timestamp> {
    let is_awaited = match placer.entries[id].object() {
        Some(_) => has_unclaimed(placer, movement, id),
        None => has_lost_successor(placer, movement, id),
    };
    let since = &mut movement.track_mut(id).succession.given_up_at;
    *since = is_awaited.then(|| since.unwrap_or(placer.now));
    since.map(|it| after(it, SUCCESSOR_AWAITED_FOR)).filter(|&until| placer.now < until)
}

/// Orphans a deleted placement that has waited in vain for another successor, and says whether it did.
pub(crate) fn orphan_if_abandoned(
    placer: &mut Placer,
    movement: &Movement,
    key: &PlacementKey,
) -> bool {
    let is_abandoned = |&id: &Id| {
        let since = movement.track(id).succession.given_up_at;
        since.is_some_and(|it| after(it, SUCCESSOR_AWAITED_FOR) <= placer.now)
            && placer.entries[id].write.is_none()
            && has_lost_successor(placer, movement, id)
    };
    let id = placer.entries.find(key).filter(is_abandoned);
    id.map(|id| placer.set_presence(id, Presence::Unknown)).is_some()
}

/// To be called when what a placement runs has changed, since its successors are paced by that.
pub(super) fn wake_successors(placer: &mut Placer, movement: &Movement, id: Id) {
    for successor in successors(placer, movement, id) {
        placer.agenda.add(List::Unwritten, successor);
    }
}

pub(super) fn wake_predecessors(placer: &mut Placer, movement: &Movement, id: Id) {
    for predecessor in predecessors(placer, movement, id) {
        placer.agenda.add(List::Unwritten, predecessor);
    }
}

/// Whether a revision of a successor has all its workloads: the current one, or a stable one that came with them.
fn is_whole(placer: &Placer, movement: &Movement, id: Id, revision: &Arc<str>) -> bool {
    let stable = movement.track(id).stable.as_ref().filter(|it| it.revision() == revision);
    placer.entries[id].application().is_some_and(|application| {
        application.revision.as_ref() == Some(revision)
            || stable
                .and_then(|it| it.open())
                .is_some_and(|it| it.application.exclusive == application.exclusive)
    })
}

/// Whether a successor no longer needs what its predecessors run on a target.
pub(super) fn has_taken_over(placer: &Placer, movement: &Movement, id: Id, slot: Slot) -> bool {
    let report = |slot| movement.track(id).seen.get(&slot).and_then(|it| it.running());
    let runs_it = report(slot).is_some_and(|it| is_whole(placer, movement, id, &it.revision));
    let record = placer.ledger.record(id);
    let keeps_jobs = || inherited_jobs(placer, movement, id).iter().any(|it| it.target == slot);
    match placer.agenda.state(id).standing {
        _ if record.share(slot).is_some() || keeps_jobs() => runs_it,
        Standing::Completed => true,
        Standing::Scheduled if served_revision(placer, id).is_some() => {
            runs_it || movement.track(id).succession.released.contains(&slot)
        }
        Standing::Scheduled => record.slots().all(|it| report(it).is_some_and(Running::is_well)),
        _ => false,
    }
}
