//! The report on a share, summed from its objects and their pods.

use berth_placement_api::{AllocatedShare, ObjectState, ShareReport, ShareState};

use super::{ObservedObject, Outcome};
use crate::share::{Cause, Role};

/// One status holds the reports of a whole page.
const MOST_OBJECTS: usize = 50;
const MOST_MESSAGES: usize = 10;

/// The report on a share that is wanted. Its name and its generation are still to be added.
pub(crate) fn of_share(spec: &AllocatedShare, standings: &[ObservedObject]) -> ShareReport {
    let mut status = ShareReport::default();
    status.objects = standings.iter().map(ObservedObject::status).collect();
    let blame = |state| {
        let mut all = status.objects.iter().filter(|it| it.state == state);
        let first = all.next()?;
        let more = match all.count() {
            0 => String::new(),
            more => format!(" (and {more} more)"),
        };
        let words = if first.message.is_empty() { &first.reason } else { &first.message };
        Some(Cause::new(&first.reason, format!("{}: {words}{more}", first.object)))
    };
    let waiting = standings.iter().find_map(|it| match &it.outcome {
        Outcome::Waiting(why) => {
            Some(Cause::new(&why.reason, format!("{}: {}", it.id, why.message)))
        }
        _ => None,
    });
    let unapplied = blame(ObjectState::Refused).or(waiting);
    let unready = (unapplied.clone())
        .or_else(|| blame(ObjectState::Failing))
        .or_else(|| blame(ObjectState::Progressing));
    let is_ready = unready.is_none();

    // A share that has ended frees its capacity, and a custom object may only be between two pods.
    let runs_pods = |it: &&ObservedObject| {
        Role::of(&it.id).has_pods()
            || it.health.wanted.is_some()
            || !it.pods.is_empty()
            || berth_manifests::may_hide_pods(&it.id.group, &it.id.kind)
    };
    let with_pods: Vec<_> = standings.iter().filter(runs_pods).collect();
    let has_ended = unapplied.is_none()
        && !with_pods.is_empty()
        && with_pods.iter().all(|it| it.health.finished);
    let failure = with_pods.iter().filter(|_| has_ended).find_map(|it| {
        let why = it.health.why.as_ref()?;
        let words = if why.message.is_empty() { &why.reason } else { &why.message };
        Some(Cause::new(&why.reason, format!("{}: {words}", it.id)))
    });

    let is_scaled = |it: &ObservedObject| spec.scaled.as_ref() == Some(&it.id);
    let asked = spec.replicas;
    if let Some(scaled) = standings.iter().find(|it| is_scaled(it)) {
        // These have no pods to count, and yet do all that is asked of them.
        let is_idle = Role::of(&scaled.id) == Role::CronJob || scaled.health.finished;
        let is_well = matches!(scaled.judge().0, ObjectState::Ready | ObjectState::Completed);
        let whole = if is_well { asked } else { 0 };
        status.replicas = scaled.count(|_| true).max(asked);
        status.ready_replicas = scaled.ready().filter(|_| !is_idle).unwrap_or(whole).min(asked);
        status.unschedulable_replicas = scaled.unschedulable().min(asked);
    } else {
        status.replicas = asked;
        status.ready_replicas = if is_ready { asked } else { 0 };
    }
    if standings.iter().any(|it| !is_scaled(it) && it.unschedulable() > 0) {
        status.unschedulable_replicas = asked;
    }

    let state = match (&unapplied, &failure, &unready) {
        (Some(_), ..) => ShareState::NotApplied,
        (_, Some(_), _) => ShareState::Failed,
        (.., Some(_)) => ShareState::NotReady,
        _ if has_ended => ShareState::Completed,
        _ => ShareState::Ready,
    };
    set_state(&mut status, state, failure.or(unready));
    shorten(&mut status);
    status
}

/// The report on a share whose order cannot be followed, and whose objects run on as they were.
pub(crate) fn of_unfollowed(
    spec: &AllocatedShare,
    standings: &[ObservedObject],
    why: Cause,
) -> ShareReport {
    let mut report = of_share(spec, standings);
    if standings.is_empty() {
        report.ready_replicas = 0;
    }
    set_state(&mut report, ShareState::NotApplied, Some(why));
    report
}

/// The last revision at which a share was Ready, once `new` replaces `old`.
pub(crate) fn ready_revision(
    share: &AllocatedShare,
    old: &ShareReport,
    new: &ShareReport,
) -> Option<String> {
    match [old, new].iter().any(|it| it.answers(share) && it.state.is_ready()) {
        _ if share.is_ending() => None,
        true => Some(share.revision.clone()),
        false => old.ready_revision.clone(),
    }
}

/// A share is not ready, and has not ended, while a workload that it has dropped may still serve.
pub(crate) fn hold_ready(report: &mut ShareReport, why: Cause) {
    if report.state.is_ready() {
        set_state(report, ShareState::NotReady, Some(why));
    } else if report.state == ShareState::Failed {
        report.state = ShareState::NotReady;
    }
}

/// The report on a withdrawn or orphaned share that has these pods of its scaled workload, and this, left.
pub(crate) fn of_removal(spec: &AllocatedShare, pods: usize, left: Option<Cause>) -> ShareReport {
    let mut report = ShareReport::default();
    let mut state = ShareState::Removed;
    if left.is_some() {
        state = ShareState::Removing;
        report.replicas =
            if spec.scaled.is_some() { i32::try_from(pods).unwrap_or(i32::MAX) } else { 1 };
    }
    set_state(&mut report, state, left);
    report
}

fn set_state(report: &mut ShareReport, state: ShareState, why: Option<Cause>) {
    let Cause { reason, message } = why.unwrap_or_default();
    (report.state, report.reason, report.message) = (state, reason, message);
}

/// Keeps the objects that are worst off or have pods, in the order of their names.
fn shorten(report: &mut ShareReport) {
    let (all, objects) = (report.objects.len(), &mut report.objects);
    objects.retain(|it| it.state != ObjectState::Ready || it.replicas.is_some());
    objects.sort_by_key(|it| match it.state {
        ObjectState::Refused | ObjectState::Failing => 0,
        ObjectState::Progressing => 1,
        _ => 2,
    });
    objects.truncate(MOST_OBJECTS);
    objects.iter_mut().skip(MOST_MESSAGES).for_each(|it| it.message.clear());
    objects.sort_by(|a, b| a.object.cmp(&b.object));
    report.other_objects = i32::try_from(all - objects.len()).unwrap_or(i32::MAX);
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use berth_placement_api::{ManifestRef, Timestamp};
    use serde_json::json;

    use super::*;
    use crate::member::Pod;
    use crate::share::fixtures::share;
    use crate::status::pod::UNSCHEDULABLE;
    use crate::status::{Health, ReadinessGate};

    /// A pod for each letter: ready, terminating, unschedulable or starting.
    fn deployment(
        name: &str,
        state: ObjectState,
        wanted: i32,
        ready: i32,
        pods: &str,
    ) -> ObservedObject {
        let pod = |letter| Pod {
            ready: letter == 'r',
            terminating: letter == 't',
            trouble: (letter == 'u').then(|| Box::new(Cause::new(UNSCHEDULABLE, "no node"))),
            ..Pod::default()
        };
        ObservedObject {
            id: ManifestRef::new("apps", "Deployment", name),
            outcome: Outcome::Applied,
            health: Health { state, wanted: Some(wanted), ready: Some(ready), ..Health::default() },
            pods: pods.chars().map(pod).map(Arc::new).collect(),
            failed_create: None,
            settles_in: None,
        }
    }

    fn sum(standings: &[ObservedObject]) -> ShareReport {
        let scaled = json!({"replicas": 2, "scaled": {"group": "apps", "kind": "Deployment", "name": "web"}});
        of_share(share("a", &scaled, Vec::new()).spec(), standings)
    }

    fn figures(standings: &[ObservedObject]) -> (i32, i32, i32, bool) {
        let status = sum(standings);
        let ready = status.state.is_ready();
        (status.replicas, status.ready_replicas, status.unschedulable_replicas, ready)
    }

    #[test]
    fn pods_that_are_leaving_take_room_and_are_not_ready() {
        use ObjectState::{Progressing, Ready};
        assert_eq!(figures(&[deployment("web", Progressing, 2, 0, "")]), (2, 0, 0, false));
        assert_eq!(figures(&[deployment("web", Progressing, 2, 4, "rrrr")]), (4, 2, 0, false));
        assert_eq!(figures(&[deployment("web", Ready, 2, 2, "rrtt")]), (4, 2, 0, true));
        assert_eq!(figures(&[deployment("web", Ready, 2, 2, "rts")]), (3, 1, 0, false));
    }

    #[test]
    fn an_object_without_a_status_goes_by_its_pods_and_with_none_by_the_time() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let state = |pods, deadline: Option<i64>| {
            let health = Health {
                awaits: ReadinessGate::Pods { deadline: deadline.map(at) },
                ..Health::default()
            };
            let id = ManifestRef::new("example.com", "Widget", "w");
            let mut widget =
                ObservedObject { id, health, ..deployment("", ObjectState::Ready, 0, 0, pods) };
            widget.go_by_pods(at(10));
            (widget.judge().0 == ObjectState::Ready, widget.settles_in.map(|it| it.as_secs()))
        };
        assert_eq!([state("rrt", None), state("rs", Some(5))], [(true, None), (false, None)]);
        assert_eq!([state("", None), state("", Some(5))], [(false, None), (true, None)]);
        assert_eq!(state("", Some(15)), (false, Some(5)));
    }

    #[test]
    fn an_unschedulable_base_pod_counts_for_the_whole_share() {
        let web = deployment("web", ObjectState::Progressing, 2, 1, "ru");
        assert_eq!(figures(std::slice::from_ref(&web)), (2, 1, 1, false));
        assert_eq!(
            figures(&[web, deployment("db", ObjectState::Progressing, 1, 0, "u")]),
            (2, 1, 2, false)
        );
    }

    #[test]
    fn what_ran_before_a_refusal_is_still_counted() {
        let outcome = Outcome::Refused(Cause::new("Invalid", "no"));
        let status =
            sum(&[ObservedObject { outcome, ..deployment("web", ObjectState::Ready, 2, 2, "rr") }]);
        assert_eq!((status.ready_replicas, status.objects[0].state), (2, ObjectState::Refused));
        assert_eq!(
            (status.state, &*status.message),
            (ShareState::NotApplied, "Deployment web: no")
        );
    }

    #[test]
    fn a_share_has_failed_when_all_its_jobs_have_ended_and_one_badly() {
        let job = |name, health| ObservedObject {
            id: ManifestRef::new("batch", "Job", name),
            health,
            ..deployment(name, ObjectState::Ready, 0, 0, "")
        };
        let bad = job("bad", Health::ended(Some(Cause::new("BackoffLimitExceeded", "too often"))));
        let status = sum(&[job("good", Health::ended(None)), bad.clone()]);
        assert_eq!((status.state, &*status.message), (ShareState::Failed, "Job bad: too often"));
        let web = deployment("web", ObjectState::Ready, 2, 2, "rr");
        for other in [job("retrying", Health::default()), web] {
            assert_eq!(sum(&[bad.clone(), other]).state, ShareState::NotReady);
        }
    }

    #[test]
    fn a_share_is_completed_when_only_finished_jobs_had_pods() {
        let web = deployment("web", ObjectState::Ready, 2, 2, "rr");
        let id = ManifestRef::new("batch", "Job", "once");
        let job =
            ObservedObject { id, health: Health::ended(None), pods: Vec::new(), ..web.clone() };
        assert_eq!(sum(std::slice::from_ref(&job)).state, ShareState::Completed);
        for (group, kind, expected) in
            [("postgresql.cnpg.io", "Cluster", false), ("cert-manager.io", "Certificate", true)]
        {
            let health = Health { state: ObjectState::Ready, ..Health::default() };
            let other =
                ObservedObject { id: ManifestRef::new(group, kind, "x"), health, ..job.clone() };
            assert_eq!(sum(&[job.clone(), other]).state == ShareState::Completed, expected);
        }
        assert_ne!(sum(&[job, web]).state, ShareState::Completed);
        assert_ne!(sum(&[]).state, ShareState::Completed);
    }
}
