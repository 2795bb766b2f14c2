//! The incremental Planner: absence, time, budgets and writes.

use berth_decision::api::{Kind, Malformed, ObjectMeta, WorkspacePath};
use berth_decision::{Access, Budget, Planner, Write};

use crate::world::{at, delete, feed, key, loaded, objects, state, store};

const A: &str = "SyncTarget a | status: {availableResources: {cpu: 4}}";
const B: &str = "SyncTarget b | status: {availableResources: {cpu: 4}}";
const NONE: [&str; 0] = [];

fn asking(name: &str, cpu: u32) -> String {
    format!(
        "WorkloadPlacement {name} | spec: {{resourceRequirements: {{requests: {{cpu: {cpu}}}}}}}"
    )
}

fn running(lines: &[&str]) -> Planner {
    let mut planner = Planner::default();
    feed(&mut planner, &lines.join("\n"));
    store(&mut planner, 0);
    planner
}

#[test]
fn a_decision_whose_placement_is_not_known_keeps_its_room() {
    let old = "PlacementDecision old | spec: {clusters: [{clusterName: a, replicas: 1, resources: {cpu: 4}}]}";
    let mut planner = running(&[A, old, &asking("new", 1)]);
    assert_eq!(state(&mut planner, "old"), "Pending a=1");
    assert_eq!(state(&mut planner, "new"), "Unschedulable NoCandidates");

    delete(&mut planner, "WorkloadPlacement old");
    assert_eq!(store(&mut planner, 0), ["old", "new"]);
    assert_eq!(state(&mut planner, "new"), "Scheduled a=1");
}

#[test]
fn a_share_on_an_unknown_target_stays_until_the_target_is_known_to_be_gone() {
    let decision = "PlacementDecision web | spec: {clusters: [{clusterName: a, replicas: 1}]}";
    let mut planner = running(&[B, decision, &asking("web", 1)]);
    assert_eq!(state(&mut planner, "web"), "Degraded TargetUnknown a=1");
    planner.declare_complete();
    store(&mut planner, 0);
    assert_eq!(state(&mut planner, "web"), "Scheduled b=1");
}

#[test]
fn an_object_that_cannot_be_read_takes_nothing_down() {
    for (kind, name, expected) in [
        (Kind::SyncTarget, "a", "Degraded TargetUnknown a=1"),
        (Kind::WorkloadPlacement, "web", "Invalid Invalid a=1"),
        (Kind::PlacementPolicy, "law", "Scheduled a=1"),
        (Kind::PlacementQuota, "all", "Scheduled a=1"),
        (Kind::PlacementDecision, "web", "Scheduled a=1"),
    ] {
        let mut planner = running(&[A, B, &asking("web", 1)]);
        let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
        assert!(
            planner
                .upsert(&WorkspacePath::root(), Malformed::new(kind, metadata, Vec::new()))
                .is_err()
        );
        assert_eq!(store(&mut planner, 0), NONE);
        assert_eq!(state(&mut planner, "web"), expected);

        feed(&mut planner, &asking("new", 1));
        let fails_closed = matches!(kind, Kind::PlacementPolicy | Kind::PlacementQuota);
        assert_eq!(store(&mut planner, 0).is_empty(), fails_closed, "{kind:?}");
    }
}

#[test]
fn an_unknown_grant_holds_and_a_denied_one_removes() {
    let (tenant, provider) = (WorkspacePath::root(), "root:p".parse().unwrap());
    let target = "SyncTarget a, annotations: {berth.dev/workspace: 'root:p'} | status: {availableResources: {cpu: 4}}";
    let mut planner = running(&[target, &asking("web", 1)]);
    for (access, expected) in [
        (Access::Unknown, "Unschedulable NoCandidates"),
        (Access::Allowed, "Scheduled root:p/a=1"),
        (Access::Unknown, "Scheduled root:p/a=1"),
        (Access::Denied, "Unschedulable NoCandidates"),
    ] {
        planner.set_access(&tenant, &provider, access);
        store(&mut planner, 0);
        assert_eq!(state(&mut planner, "web"), expected);
    }
}

#[test]
fn it_asks_to_be_woken_when_a_hold_ends() {
    let mut planner = running(&[A, B, &asking("web", 1)]);
    let condition = "{type: Ready, status: 'False', lastTransitionTime: '2026-01-01T00:00:10Z'}";
    feed(
        &mut planner,
        &format!("SyncTarget a | status: {{phase: NotReady, conditions: [{condition}]}}"),
    );
    assert_eq!(planner.step(at(10), Budget::UNLIMITED).wake_at, Some(at(70)));
    assert_eq!(store(&mut planner, 69), NONE);
    assert_eq!(store(&mut planner, 70), ["web"]);
    assert_eq!(state(&mut planner, "web"), "Scheduled b=1");
}

#[test]
fn the_shortest_toleration_counts_and_an_untimed_one_outlasts_it() {
    let taint = "{key: k, effect: NoExecute, timeAdded: '2026-01-01T00:00:00Z'}";
    let timed =
        |seconds: i32| format!("{{key: k, effect: NoExecute, tolerationSeconds: {seconds}}}");
    for (tolerations, leaves_at) in [
        (timed(0), Some(0)),
        (timed(-5), Some(0)),
        (timed(300), Some(300)),
        (format!("{}, {}", timed(300), timed(60)), Some(60)),
        ("{key: k}".to_owned(), None),
        (format!("{}, {{key: k}}", timed(60)), None),
    ] {
        let mut planner = running(&[
            A,
            B,
            &format!("WorkloadPlacement web | spec: {{tolerations: [{tolerations}]}}"),
        ]);
        feed(&mut planner, &format!("SyncTarget a | spec: {{taints: [{taint}]}}"));
        let moved =
            [0, 59, 60, 299, 300, 9999].into_iter().find(|&t| !store(&mut planner, t).is_empty());
        assert_eq!(moved, leaves_at, "{tolerations}");
    }
}

#[test]
fn an_event_that_changes_nothing_costs_no_turn() {
    let mut planner = running(&[A, B, &asking("web", 1), &asking("huge", 9)]);
    feed(&mut planner, &[A, &asking("web", 1), &asking("huge", 9)].join("\n"));
    assert_eq!(planner.place(at(0), Budget::UNLIMITED).taken, 0);
}

#[test]
fn a_budget_stops_the_work_and_the_next_step_goes_on() {
    let mut planner = Planner::default();
    feed(&mut planner, &[A, &asking("x", 1), &asking("xx", 1), &asking("z", 1)].join("\n"));
    let first = planner.step(at(0), Budget::steps(2));
    assert_eq!((first.changes.len(), first.more), (2, true));
    assert_eq!(store(&mut planner, 0), ["z"]);
}

#[test]
fn a_refused_write_is_rolled_back_and_offered_again() {
    let mut planner = running(&[A]);
    feed(&mut planner, &asking("web", 3));
    let change = planner.step(at(0), Budget::UNLIMITED).changes.remove(0);
    assert_eq!(store(&mut planner, 0), NONE, "one write at a time");
    planner.settle(change.ticket, Write::Refused);
    let slot = planner.fleet().all().iter().next().unwrap();
    assert_eq!(planner.fleet().usage(slot, "cpu").reserved, 0);
    assert_eq!(store(&mut planner, 0), ["web"]);
}

#[test]
fn a_write_of_unknown_outcome_reserves_both_until_it_is_read_back() {
    let mut planner = running(&[A, &asking("web", 4)]);
    feed(&mut planner, &asking("web", 1));
    let change = planner.step(at(0), Budget::UNLIMITED).changes.remove(0);
    planner.settle(change.ticket, Write::Unknown);
    feed(&mut planner, &asking("new", 3));
    assert_eq!(store(&mut planner, 0), NONE);

    planner.upsert(&WorkspacePath::root(), change.decision.unwrap()).unwrap();
    assert_eq!(store(&mut planner, 0), ["new"]);
}

#[test]
fn a_late_echo_of_an_earlier_write_frees_nothing() {
    let mut planner = running(&[A]);
    feed(&mut planner, &asking("web", 1));
    let first = planner.step(at(0), Budget::UNLIMITED).changes.remove(0);
    planner.settle(first.ticket, Write::Stored);
    feed(&mut planner, &asking("web", 4));
    store(&mut planner, 0);

    feed(&mut planner, &asking("early", 3));
    planner.upsert(&WorkspacePath::root(), first.decision.unwrap()).unwrap();
    assert_eq!(store(&mut planner, 0), NONE);
}

#[test]
fn room_is_not_handed_out_until_the_write_that_frees_it_is_stored() {
    for (outcome, then) in
        [(Write::Stored, vec!["new"]), (Write::Refused, vec![]), (Write::Unknown, vec![])]
    {
        let mut planner = running(&[A, &asking("web", 4)]);
        feed(&mut planner, &asking("web", 1));
        let shrinking = planner.step(at(0), Budget::UNLIMITED).changes.remove(0);
        feed(&mut planner, &[asking("new", 3), asking("slot-only", 0)].join("\n"));
        assert_eq!(store(&mut planner, 0), ["slot-only"]);

        planner.settle(shrinking.ticket, outcome);
        if outcome == Write::Refused {
            assert_eq!(state(&mut planner, "new"), "Pending");
            feed(&mut planner, &asking("web", 4));
        }
        assert_eq!(store(&mut planner, 0), then, "{outcome:?}");
    }
}

#[test]
fn a_change_is_listed_after_the_move_that_frees_its_room() {
    let spec = |name: &str, fields: &str| {
        format!(
            "WorkloadPlacement {name} | spec: {{resourceRequirements: {{requests: {{cpu: 1}}}}, {fields}}}"
        )
    };
    let even = |replicas: u32| {
        spec(
            "first",
            &format!(
                "replicas: {replicas}, division: {{mode: Even}}, constraints: {{maxClusters: 2}}"
            ),
        )
    };
    let mut planner = running(&[A, B, &even(2), &spec("second", "replicas: 3")]);
    assert_eq!(state(&mut planner, "second"), "Scheduled a=3");

    feed(
        &mut planner,
        "SyncTarget c, labels: {new: 'yes'} | status: {availableResources: {cpu: 4}}",
    );
    feed(&mut planner, &even(4));
    feed(
        &mut planner,
        &spec("second", "replicas: 3, clusterSelector: {matchLabels: {new: 'yes'}}"),
    );
    assert_eq!(store(&mut planner, 0), ["second", "first"]);
    assert_eq!(state(&mut planner, "first"), "Scheduled a=2 b=2");
}

#[test]
fn a_victim_is_written_before_its_preemptor() {
    let mut planner =
        running(&[A, &asking("zz", 4), "PlacementPriorityClass high | spec: {value: 9}"]);
    let urgent = "spec: {priorityClassName: high, resourceRequirements: {requests: {cpu: 4}}}";
    feed(&mut planner, &format!("WorkloadPlacement aa | {urgent}"));
    assert_eq!(store(&mut planner, 0), ["zz", "aa"]);
    assert_eq!(planner.outcome(&key("zz")).unwrap().preempted_by, [key("aa")]);
}

#[test]
fn a_target_that_took_the_name_of_another_is_not_that_one() {
    let target = |uid: &str| format!("SyncTarget a, uid: {uid}");
    let mut planner =
        running(&[&target("first"), "WorkloadPlacement db | spec: {movement: Pinned}"]);
    feed(&mut planner, &target("second"));
    assert_eq!(store(&mut planner, 0), NONE);
    assert_eq!(state(&mut planner, "db"), "Degraded PinnedTargetGone a=1");
}

#[test]
fn a_room_limit_outlives_the_share_that_it_drove_away() {
    let mut planner = loaded(
        "SyncTarget a\n SyncTarget b
         WorkloadPlacement web | spec: {replicas: 3, constraints: {maxClusters: All}}
         PlacementDecision web | spec: {clusters: [{clusterName: a, replicas: 3, roomLimit: 2}]}",
    );
    let decision = planner.plan(at(0)).placements[0].decision().unwrap();
    assert_eq!(state(&mut planner, "web"), "Scheduled b=3");
    assert_eq!(
        (&*decision.spec.room_limits[0].cluster_name, decision.spec.room_limits[0].room_limit),
        ("a", 2)
    );
}

#[test]
fn a_chain_that_needs_a_tenth_pass_is_unstable() {
    let link = |n: u32| {
        let next =
            format!("affinity: [{{placementSelector: {{matchLabels: {{link: '{}'}}}}}}]", n + 1);
        format!(
            "WorkloadPlacement p{n}, labels: {{link: '{n}'}} | spec: {{{}}}\n",
            if n < 9 { &next } else { "" }
        )
    };
    let mut planner = loaded(&format!("{A}\n{}", (0..10).map(link).collect::<String>()));
    store(&mut planner, 0);
    assert_eq!(state(&mut planner, "p1"), "Scheduled a=1");
    assert_eq!(state(&mut planner, "p0"), "Unschedulable Unstable");
}

#[test]
fn an_edited_manifest_is_a_new_revision_and_a_missing_one_removes_nothing() {
    let web = |image: &str| {
        let deployment = format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, \
             spec: {{template: {{spec: {{containers: [{{name: app, image: {image}}}]}}}}}}}}"
        );
        format!("Workload wrapper | spec: {{manifests: [{deployment}]}}")
    };
    let mut planner =
        running(&[A, &web("one"), "WorkloadPlacement web | spec: {workloadSelector: {}}"]);
    feed(&mut planner, &web("two"));
    let outcome = planner.plan(at(0)).placements.remove(0);
    assert_eq!((outcome.manifests_changed, outcome.change.to_string()), (true, "None".to_owned()));
    assert_eq!(store(&mut planner, 0), ["web"]);

    delete(&mut planner, "Workload wrapper");
    assert_eq!(store(&mut planner, 0), NONE);
    assert_eq!(state(&mut planner, "web"), "Invalid Invalid a=1");
}

#[test]
fn a_workload_that_two_placements_claim_is_refused() {
    let inputs = objects(
        "Deployment web | spec: {template: {spec: {containers: [{name: app}]}}}
         WorkloadPlacement two | spec: {workloads: [{kind: Deployment, name: web}]}
         WorkloadPlacement one | spec: {workloadSelector: {}}",
    );
    let errors = berth_decision::plan(&inputs, at(0)).unwrap_err().errors;
    assert_eq!(
        errors.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "WorkloadPlacement two: spec.workloads[0]: Deployment web is claimed by the placement one too, and only one can run it"
        ]
    );
}
