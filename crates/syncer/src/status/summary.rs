//! The status of a share, summed from its objects and their pods.

use berth_placement_api::conditions::{APPLIED, COMPLETED, FAILED, READY, REMOVED, holds};
use berth_placement_api::{
    Condition, ObjectState, ObjectStatus, PlacementBindingSpec, PlacementBindingStatus,
};

use super::{Outcome, Standing};
use crate::share::{Role, Share, Why};

/// With their messages, more would crowd the manifests out of the binding.
const MOST_OBJECTS: usize = 500;
const MOST_MESSAGES: usize = 50;

/// The status of a share that is wanted. Its generation and its times are still to be added.
pub(crate) fn of_share(
    spec: &PlacementBindingSpec,
    standings: &[Standing],
) -> PlacementBindingStatus {
    let mut status = PlacementBindingStatus::default();
    status.objects = standings.iter().map(Standing::status).collect();
    let blame = |state| {
        let mut all = status.objects.iter().filter(|it| it.state == state);
        let first = all.next()?;
        let more = match all.count() {
            0 => String::new(),
            more => format!(" (and {more} more)"),
        };
        let words = if first.message.is_empty() { &first.reason } else { &first.message };
        Some(Why::new(&first.reason, format!("{}: {words}{more}", first.object)))
    };
    let waiting = standings.iter().find_map(|it| match &it.outcome {
        Outcome::Waiting(why) => Some(Why::new(&why.reason, format!("{}: {}", it.id, why.message))),
        _ => None,
    });
    let unapplied = blame(ObjectState::Refused).or(waiting);
    let unready = (unapplied.clone())
        .or_else(|| blame(ObjectState::Failing))
        .or_else(|| blame(ObjectState::Progressing));
    let is_ready = unready.is_none();

    // A share that has ended frees its capacity, and a custom object may only be between two pods.
    let runs_pods = |it: &&Standing| {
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
        Some(Condition::new(FAILED, Some(true), &why.reason, format!("{}: {words}", it.id)))
    });
    let completed = has_ended && is_ready;

    let is_scaled = |it: &Standing| spec.scaled.as_ref() == Some(&it.id);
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

    status.conditions = vec![condition(APPLIED, unapplied), condition(READY, unready)];
    status.conditions.extend(completed.then(|| condition(COMPLETED, None)));
    status.conditions.extend(failure);
    shorten(&mut status.objects);
    status
}

/// The last revision at which a share was Ready, once `new` replaces `old`.
pub(crate) fn ready_revision(
    share: &Share,
    old: &PlacementBindingStatus,
    new: &PlacementBindingStatus,
) -> Option<String> {
    let is_ready = |status: &PlacementBindingStatus| {
        status.observed_generation == Some(share.generation) && holds(&status.conditions, READY)
    };
    if is_ready(new) || is_ready(old) {
        Some(share.spec.revision.clone())
    } else {
        old.ready_revision.clone()
    }
}

/// A share is not ready, and has not ended, while a workload that it has dropped may still serve.
pub(crate) fn hold_ready(status: &mut PlacementBindingStatus, why: Why) {
    status.conditions.retain(|it| it.type_ != FAILED);
    if holds(&status.conditions, READY) {
        status.conditions = vec![condition(APPLIED, None), condition(READY, Some(why))];
    }
}

/// The status of a withdrawn or orphaned share that has these pods of its scaled workload, and this, left.
pub(crate) fn of_removal(
    spec: &PlacementBindingSpec,
    pods: usize,
    left: Option<Why>,
) -> PlacementBindingStatus {
    let mut status = PlacementBindingStatus::default();
    if left.is_some() {
        status.replicas =
            if spec.scaled.is_some() { i32::try_from(pods).unwrap_or(i32::MAX) } else { 1 };
    }
    let ending = if spec.orphaned {
        Why::new("Orphaned", "the share's objects keep running, and berth no longer manages them")
    } else {
        Why::new("Withdrawn", "the share is withdrawn")
    };
    status.conditions = vec![condition(READY, Some(ending)), condition(REMOVED, left)];
    status
}

fn condition(type_: &str, against: Option<Why>) -> Condition {
    match against {
        None => Condition::new(type_, Some(true), type_, ""),
        Some(why) => Condition::new(type_, Some(false), &why.reason, why.message),
    }
}

/// Keeps the worst, in the order of their names.
fn shorten(objects: &mut Vec<ObjectStatus>) {
    objects.sort_by_key(|it| match it.state {
        ObjectState::Refused | ObjectState::Failing => 0,
        ObjectState::Progressing => 1,
        _ if it.replicas.is_some() => 2,
        _ => 3,
    });
    objects.truncate(MOST_OBJECTS);
    objects.iter_mut().skip(MOST_MESSAGES).for_each(|it| it.message.clear());
    objects.sort_by(|a, b| a.object.cmp(&b.object));
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use berth_placement_api::conditions::find;
    use berth_placement_api::{ManifestRef, Timestamp};
    use serde_json::json;

    use super::*;
    use crate::member::Pod;
    use crate::share::fixtures::part;
    use crate::status::pod::UNSCHEDULABLE;
    use crate::status::{Awaits, Health};

    /// A pod for each letter: ready, terminating, unschedulable or starting.
    fn deployment(name: &str, state: ObjectState, wanted: i32, ready: i32, pods: &str) -> Standing {
        let pod = |letter| Pod {
            ready: letter == 'r',
            terminating: letter == 't',
            trouble: (letter == 'u').then(|| Box::new(Why::new(UNSCHEDULABLE, "no node"))),
            ..Pod::default()
        };
        Standing {
            id: ManifestRef::new("apps", "Deployment", name),
            outcome: Outcome::Applied,
            health: Health { state, wanted: Some(wanted), ready: Some(ready), ..Health::default() },
            pods: pods.chars().map(pod).map(Arc::new).collect(),
            failed_create: None,
            settles_in: None,
        }
    }

    fn sum(standings: &[Standing]) -> PlacementBindingStatus {
        let scaled = json!({"replicas": 2, "scaled": {"group": "apps", "kind": "Deployment", "name": "web"}});
        of_share(&part("a", 1, &scaled).spec, standings)
    }

    fn figures(standings: &[Standing]) -> (i32, i32, i32, bool) {
        let status = sum(standings);
        let ready = holds(&status.conditions, READY);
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
            let health =
                Health { awaits: Awaits::Pods { deadline: deadline.map(at) }, ..Health::default() };
            let id = ManifestRef::new("example.com", "Widget", "w");
            let mut widget =
                Standing { id, health, ..deployment("", ObjectState::Ready, 0, 0, pods) };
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
        let outcome = Outcome::Refused(Why::new("Invalid", "no"));
        let status =
            sum(&[Standing { outcome, ..deployment("web", ObjectState::Ready, 2, 2, "rr") }]);
        assert_eq!((status.ready_replicas, status.objects[0].state), (2, ObjectState::Refused));
        assert_eq!(find(&status.conditions, APPLIED).unwrap().message, "Deployment web: no");
    }

    #[test]
    fn a_share_has_failed_when_all_its_jobs_have_ended_and_one_badly() {
        let job = |name, health| Standing {
            id: ManifestRef::new("batch", "Job", name),
            health,
            ..deployment(name, ObjectState::Ready, 0, 0, "")
        };
        let bad = job("bad", Health::ended(Some(Why::new("BackoffLimitExceeded", "too often"))));
        let status = sum(&[job("good", Health::ended(None)), bad.clone()]);
        assert_eq!(find(&status.conditions, FAILED).unwrap().message, "Job bad: too often");
        assert!(!holds(&status.conditions, COMPLETED));
        let web = deployment("web", ObjectState::Ready, 2, 2, "rr");
        for other in [job("retrying", Health::default()), web] {
            assert!(!holds(&sum(&[bad.clone(), other]).conditions, FAILED));
        }
    }

    #[test]
    fn a_share_is_completed_when_only_finished_jobs_had_pods() {
        let web = deployment("web", ObjectState::Ready, 2, 2, "rr");
        let id = ManifestRef::new("batch", "Job", "once");
        let job = Standing { id, health: Health::ended(None), pods: Vec::new(), ..web.clone() };
        assert!(holds(&sum(std::slice::from_ref(&job)).conditions, COMPLETED));
        for (group, kind, expected) in
            [("postgresql.cnpg.io", "Cluster", false), ("cert-manager.io", "Certificate", true)]
        {
            let health = Health { state: ObjectState::Ready, ..Health::default() };
            let other = Standing { id: ManifestRef::new(group, kind, "x"), health, ..job.clone() };
            assert_eq!(holds(&sum(&[job.clone(), other]).conditions, COMPLETED), expected);
        }
        assert!(!holds(&sum(&[job, web]).conditions, COMPLETED));
        assert!(!holds(&sum(&[]).conditions, COMPLETED));
    }
}
