//! What a share's entry and its report say, for the Planner.

use berth_decision::{Health, Observed, Running};
use berth_placement_api::{AllocatedShare, ObjectState, ShareReport, ShareState, SyncTarget};

use super::state::{AllocationCompleteness, Share};
use crate::definition::PlacementCrd;
use crate::records::Record;

pub(super) fn observed(
    knowledge: AllocationCompleteness,
    share: &Share,
    (record, crd): (&Record, &PlacementCrd),
    target: Option<&SyncTarget>,
) -> Observed {
    if knowledge == AllocationCompleteness::Unclaimed || share.is_being_written {
        return Observed::Unknown;
    }
    let Some(last) = share.last() else {
        let is_absent = knowledge == AllocationCompleteness::Complete && !share.is_held();
        return if is_absent { Observed::Absent } else { Observed::Unknown };
    };
    if share.is_held() && !last.is_ending() {
        // Its syncer does not answer for it. It keeps its capacity, counts as unready, and may get a new revision.
        return Observed::Running(given(last));
    }
    match share.answered().filter(|(entry, _)| record.is_running_as(entry, crd)) {
        Some((entry, report)) => {
            let mut running = reported(entry, report);
            let is_followed = target.is_some_and(|it| it.metadata.uid == entry.cluster_uid);
            running.allocated = is_followed.then(|| entry.resources.clone());
            Observed::Running(running)
        }
        None => Observed::Unknown,
    }
}

fn count(count: i32) -> u32 {
    count.max(0).unsigned_abs()
}

fn given(entry: &AllocatedShare) -> Running {
    let mut running = Running::default();
    running.revision = entry.revision.as_str().into();
    running.given = count(entry.replicas);
    running.present = running.given;
    running.completions = entry.completions.map(count);
    running
}

fn reported(entry: &AllocatedShare, report: &ShareReport) -> Running {
    let fails = |state| matches!(state, ObjectState::Failing | ObjectState::Refused);
    let mut running = given(entry);
    running.present = count(report.replicas);
    running.ready = count(report.ready_replicas);
    running.unschedulable = count(report.unschedulable_replicas);
    running.was_ready = report.ready_revision.as_ref() == Some(&entry.revision);
    running.health = match report.state {
        ShareState::Completed => Health::Completed,
        ShareState::Failed => Health::Failed,
        ShareState::Ready => Health::Ready,
        _ if report.objects.iter().any(|object| fails(object.state)) => Health::Failing,
        _ => Health::Progressing,
    };
    running
}
