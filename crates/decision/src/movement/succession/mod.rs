//! Workloads that pass from one placement to another: in a rename, a split, a merge or a move.
//!
//! The **predecessor** has been deleted, or no longer selects them. It keeps running them on each cluster until their
//! **successor** has taken them over there, or has replaced them. So nothing restarts, and a rollout keeps its waves.
//!
//! | Module | Job |
//! |---|---|
//! | `workloads` | Which workloads a placement may be running, and which of those it has given up |
//! | here | Who succeeds whom |
//! | `handover` | The predecessor's side: where it waits, and what blocks that |
//! | `takeover`, `inheritance` | The successor's side: what it paces as its own, and what it starts from |

mod inheritance;
mod predecessor;
mod successor;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berth_placement_api::{ManifestId, PlacementKey, Timestamp, WorkloadPlacement, WorkspacePath};
use berth_scheduler_core::Slot;
use foldhash::HashMap;

pub(super) use self::inheritance::inherited_jobs;
pub(super) use self::predecessor::review_handover;
pub(super) use self::predecessor::{
    Handover, await_successor, has_lost_successor, new_release, wake_predecessors,
};
pub(crate) use self::predecessor::{acknowledge_deleted, orphan_if_abandoned};
pub(super) use self::successor::Takeover;
pub(super) use self::workloads::remember_workloads;
use super::{Movement, unlist};
use crate::ledger::AllowedShare;
use crate::placer::{List, Presence};
use crate::{Id, Placer};

/// A workload as a placement names it, which needs no API group.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct WorkloadName {
    workspace: WorkspacePath,
    namespace: String,
    kind: String,
    name: String,
}

impl WorkloadName {
    fn of(placer: &Placer, id: Id, workload: &ManifestId) -> Self {
        let ManifestId { namespace, kind, name, .. } = workload.clone();
        Self { workspace: placer.entries[id].key().workspace.clone(), namespace, kind, name }
    }
}

/// What finds the two sides of a succession.
#[derive(Debug, Default)]
pub(super) struct Successions {
    /// The placements that have given up a workload, and may still run it.
    giving_up: HashMap<WorkloadName, BTreeSet<Id>>,
    /// The placements that mean to run it, and claim nothing because they cannot be resolved.
    seeking: HashMap<WorkloadName, BTreeSet<Id>>,
    /// The placements that exist, and that the Placer has yet to be given.
    pending: BTreeMap<PlacementKey, Arc<WorkloadPlacement>>,
    /// Those that wait to see whether one of these succeeds them.
    awaiting_pending: BTreeSet<Id>,
}

impl Successions {
    /// To be called when a placement's row is freed.
    pub(super) fn forget(&mut self, id: Id) {
        self.awaiting_pending.remove(&id);
    }
}

/// One placement's part in a succession.
#[derive(Debug, Default)]
pub(super) struct Succession {
    /// What it claimed when it was last resolved.
    claims: Vec<ManifestId>,
    sought: Vec<ManifestId>,
    given_up: Vec<ManifestId>,
    /// Since when one of those has had no successor.
    given_up_at: Option<Timestamp>,
    /// Whether it has been deleted, and has had a successor since. Its decision may not say so yet.
    had_successor: bool,
    /// The acknowledgement on a placement that has been deleted.
    acknowledgement: Option<String>,
    /// How far its successors were when that was last worked out.
    pub(super) handover: Handover,
    /// The targets on which, as of its last visit, it needs nothing that its predecessors run.
    pub(super) replaced: Vec<Slot>,
}

/// A placement's revision, unless it only decides, or runs only Jobs. Those have no rollout.
fn served_revision(placer: &Placer, id: Id) -> Option<&Arc<str>> {
    placer.entries[id].application().filter(|it| !it.runs_to_completion)?.revision.as_ref()
}

fn claims(placer: &Placer, id: Id) -> &[ManifestId] {
    placer.entries[id].application().map_or(&[], |it| &it.exclusive)
}

/// Moves a placement in an index, from the entries of its old workloads to those of the new.
fn reindex(
    index: &mut HashMap<WorkloadName, BTreeSet<Id>>,
    (placer, id): (&Placer, Id),
    old: &mut Vec<ManifestId>,
    new: Vec<ManifestId>,
) {
    old.iter().for_each(|it| unlist(index, &WorkloadName::of(placer, id, it), id));
    for workload in &new {
        index.entry(WorkloadName::of(placer, id, workload)).or_default().insert(id);
    }
    *old = new;
}

/// To be called when a placement has been resolved or has ended, or has another decision or stable revision.
pub(super) fn refresh(placer: &mut Placer, movement: &mut Movement, id: Id) {
    wake_successors(placer, movement, id);
    let given_up = workloads::given_up(placer, movement, id);
    let (entry, own) = (&placer.entries[id], &mut movement.move_states[id.index()].succession);
    let Successions { giving_up, seeking, .. } = &mut movement.successions;
    // The predecessors of what it no longer asks for have lost a successor.
    let mut concerned = Vec::new();
    if entry.application().is_some() && own.claims != claims(placer, id) {
        concerned = std::mem::replace(&mut own.claims, claims(placer, id).to_vec());
        own.replaced.clear();
    }
    if own.sought != entry.sought() {
        concerned.extend_from_slice(&own.sought);
        reindex(seeking, (placer, id), &mut own.sought, entry.sought().to_vec());
    }
    let has_given_up_others = own.given_up != given_up;
    if has_given_up_others {
        reindex(giving_up, (placer, id), &mut own.given_up, given_up);
        own.given_up_at = None;
        placer.queue.add(List::Unwritten, id);
    }
    if giving_up.is_empty() {
        return;
    }
    for workload in concerned.iter().chain(&own.claims).chain(&own.sought) {
        let all = giving_up.get(&WorkloadName::of(placer, id, workload)).into_iter().flatten();
        all.for_each(|&predecessor| placer.queue.add(List::Unwritten, predecessor));
    }
    wake_successors(placer, movement, id);
    let successors = successors(placer, movement, id);
    let (is_gone, own) = (
        matches!(placer.entries[id].presence, Presence::Gone),
        &mut movement.move_state_mut(id).succession,
    );
    own.had_successor = is_gone && (own.had_successor || !successors.is_empty());
    for &successor in successors.iter().filter(|_| has_given_up_others) {
        movement.move_state_mut(successor).succession.replaced.clear();
    }
    for successor in successors.into_iter().chain([id]) {
        inheritance::inherit(placer, movement, successor);
    }
}

pub(crate) fn set_pending(
    placer: &mut Placer,
    movement: &mut Movement,
    key: &PlacementKey,
    placement: Option<Arc<WorkloadPlacement>>,
) {
    let Successions { pending, awaiting_pending, .. } = &mut movement.successions;
    let old = match placement {
        Some(placement) => pending.insert(key.clone(), placement),
        None => pending.remove(key),
    };
    if old.is_some() {
        std::mem::take(awaiting_pending)
            .iter()
            .for_each(|&id| placer.queue.add(List::Unwritten, id));
    }
}

/// Whether a placement that the Placer has yet to be given may select a workload of this one.
fn may_be_claimed(placer: &Placer, movement: &Movement, id: Id, workload: &ManifestId) -> bool {
    let key = placer.entries[id].key();
    let pending =
        movement.successions.pending.range(PlacementKey::new(&key.workspace, &key.namespace, "")..);
    let mut others = pending
        .take_while(|(it, _)| (&it.workspace, &it.namespace) == (&key.workspace, &key.namespace))
        .filter(|(it, _)| *it != key);
    let catalog = placer.applications.catalog(&key.workspace);
    others.any(|(_, it)| {
        catalog.selected_by(&key.namespace, &it.spec).contains(workload)
            || catalog.misspelt_by(&key.namespace, &it.spec).contains(workload)
    })
}

/// Forgets the workloads that no cluster runs any more.
pub(super) fn forget_removed(placer: &mut Placer, movement: &mut Movement, id: Id) {
    let given_up = &movement.move_state(id).succession.given_up;
    if !given_up.is_empty() && *given_up != workloads::given_up(placer, movement, id) {
        refresh(placer, movement, id);
    }
}

pub(super) fn predecessors(placer: &Placer, movement: &Movement, id: Id) -> BTreeSet<Id> {
    let (entry, giving_up) = (&placer.entries[id], &movement.successions.giving_up);
    if giving_up.is_empty() || entry.object().is_none() {
        return BTreeSet::new();
    }
    let wanted = claims(placer, id).iter().chain(entry.sought());
    let all = wanted.filter_map(|it| giving_up.get(&WorkloadName::of(placer, id, it))).flatten();
    all.copied().filter(|&it| it != id).collect()
}

/// Whether a placement is on either side of a succession.
pub(super) fn concerns(placer: &Placer, movement: &Movement, id: Id) -> bool {
    !movement.move_state(id).succession.given_up.is_empty()
        || !predecessors(placer, movement, id).is_empty()
}

/// The other placements that claim a workload of this one, or would if they were valid.
fn claimants(placer: &Placer, movement: &Movement, id: Id, workload: &ManifestId) -> Vec<Id> {
    let claiming = placer.applications.claimants(&placer.entries[id].key().workspace, workload);
    let seeking = movement.successions.seeking.get(&WorkloadName::of(placer, id, workload));
    let all = claiming.iter().chain(seeking.into_iter().flatten()).copied();
    all.filter(|&it| it != id && placer.entries[it].object().is_some()).collect()
}

pub(super) fn successors(placer: &Placer, movement: &Movement, id: Id) -> BTreeSet<Id> {
    let given_up = &movement.move_state(id).succession.given_up;
    given_up.iter().flat_map(|it| claimants(placer, movement, id, it)).collect()
}

/// Whether another placement claims a workload that this one has given up, or may be about to.
pub(crate) fn has_successor(placer: &Placer, movement: &Movement, key: &PlacementKey) -> bool {
    placer.entries.find(key).is_some_and(|id| {
        let mut given_up = movement.move_state(id).succession.given_up.iter();
        !successors(placer, movement, id).is_empty()
            || given_up.any(|it| may_be_claimed(placer, movement, id, it))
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
fn earlier_runs(placer: &Placer, movement: &Movement, id: Id) -> Vec<AllowedShare> {
    let current = placer.entries[id].application().and_then(|it| it.revision.as_ref());
    let mut runs: Vec<AllowedShare> =
        movement.move_state(id).booked[0].iter().flat_map(|it| it.runs()).collect();
    runs.retain(|it| current.is_none() || it.commitment.revision.as_ref() != current);
    runs
}

/// To be called when what a placement runs has changed, since its successors are paced by that.
pub(super) fn wake_successors(placer: &mut Placer, movement: &Movement, id: Id) {
    for successor in successors(placer, movement, id) {
        placer.queue.add(List::Unwritten, successor);
    }
}

/// Whether a revision of a placement has all its workloads: the current one, or a stable one that came with them.
fn is_whole(placer: &Placer, movement: &Movement, id: Id, revision: &Arc<str>) -> bool {
    let stable = movement.move_state(id).stable.as_ref().filter(|it| it.revision() == revision);
    placer.entries[id].application().is_some_and(|application| {
        application.revision.as_ref() == Some(revision)
            || stable
                .and_then(|it| it.open())
                .is_some_and(|it| it.application.exclusive == application.exclusive)
    })
}
