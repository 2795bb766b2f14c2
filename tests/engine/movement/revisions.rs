//! A revision spreads only once it is proven.

use super::live::Live;
use super::rollouts::{ALL, on_four};
use super::{acknowledged, app, deployment, placement, silent, target, target_with};

const TWO: &str = "constraints: {minClusters: 2}";

fn draining(name: &str) -> String {
    target_with(name, 8, "", "draining: true")
}

/// On `a` and `b`, beside an empty `c`. A bad image is on `a`, whose old pods still serve.
fn stuck_on_a(report: fn(&mut Live)) -> Live {
    let fleet = ["a", "b", "c"].map(|name| target(name, 8)).concat();
    let mut live = Live::running(&[&fleet, &app("web", 2, TWO)]);
    live.apply(&deployment("web", "bad", 1));
    report(&mut live);
    live.pass(600);
    live
}

#[test]
fn a_failed_revision_reaches_no_other_cluster_when_its_own_is_drained_or_lost() {
    let failing: fn(&mut Live) = |live| live.failing("web", "a", 2, false);
    let never_ready: fn(&mut Live) = |live| live.starting("web", "a", 2);
    let losses: [fn(&mut Live); 2] =
        [|live| live.apply(&draining("a")), |live| live.apply(&silent("a", 8, "Silent", ""))];
    for (report, lose) in
        [failing, never_ready].into_iter().flat_map(|it| losses.map(|lose| (it, lose)))
    {
        let mut live = stuck_on_a(report);
        lose(&mut live);
        live.delete("SyncTarget a");
        live.elect();
        live.pass(100_000);
        assert_eq!(
            [live.runs("web"), live.updated("web"), live.held("web")],
            ["b=2", "", "RevisionFailed"]
        );
        assert_eq!(live.waits("web"), "b:Rollout c:RevisionFailed");

        live.apply(&deployment("web", "v3", 1));
        live.converge();
        assert_eq!(
            [live.runs("web"), live.updated("web"), live.held("web")],
            ["b=2 c=2", "b c", ""]
        );
    }
}

#[test]
fn a_failed_revision_goes_on_once_it_has_recovered_or_is_acknowledged() {
    let mut live = stuck_on_a(|live| live.failing("web", "a", 2, false));
    live.done("web", "a");
    live.pass(59);
    assert_eq!([live.updated("web"), live.held("web")], ["a", "RevisionFailed"]);
    live.pass(1);
    assert_eq!(live.updated("web"), "a b");

    let mut live = stuck_on_a(|live| live.failing("web", "a", 2, false));
    live.apply(&acknowledged(&placement("web", 2, TWO), "ObjectsUnselected"));
    assert_eq!(live.updated("web"), "a");
    live.apply(&acknowledged(&placement("web", 2, TWO), "RevisionFailed"));
    assert_eq!(live.updated("web"), "a b");
}

#[test]
fn a_revision_whose_first_cluster_is_lost_waits_for_an_acknowledgement() {
    let spec = format!("{ALL}, failover: {{enabled: false}}");
    let mut live = on_four("failover: {enabled: false}");
    live.apply(&deployment("web", "v2", 1));
    live.apply(&silent("a", 8, "Silent", ""));
    live.delete("SyncTarget a");
    live.pass(100_000);
    assert_eq!([live.updated("web"), live.held("web")], ["", "RevisionUnproven"]);
    live.apply(&acknowledged(&placement("web", 2, &spec), "RevisionUnproven"));
    live.converge();
    assert_eq!(live.updated("web"), "b c d");
}

#[test]
fn a_revision_that_crashes_during_its_soak_stays_on_one_cluster() {
    let mut live = on_four("");
    live.apply(&deployment("web", "v2", 1));
    for _ in 0..10 {
        live.done("web", "a");
        live.pass(20);
        live.starting("web", "a", 0);
        live.pass(10);
    }
    assert_eq!(live.updated("web"), "a");
}

#[test]
fn a_rollout_stops_when_an_earlier_wave_turns_unhealthy() {
    let mut live = on_four("");
    live.apply(&deployment("web", "v2", 1));
    live.done("web", "a");
    live.pass(60);
    live.failing("web", "a", 0, true);
    live.done("web", "b");
    live.pass(100_000);
    assert_eq!([live.updated("web"), live.held("web")], ["a b", "RevisionFailed"]);
}

#[test]
fn old_replicas_outlast_the_soak_of_the_revision_that_replaces_them() {
    let mut live = Live::running(&[&target("a", 8), &target("b", 8), &app("web", 2, "")]);
    live.apply(&(draining("a") + &deployment("web", "v2", 1)));
    live.done("web", "b");
    live.pass(59);
    assert_eq!([live.runs("web"), live.updated("web")], ["a=2 b=2", "b"]);
    live.pass(1);
    assert_eq!(live.runs("web"), "b=2");
}

#[test]
fn a_cluster_that_was_unhealthy_before_holds_no_revision_back() {
    for ready in [0, 1] {
        let mut live = on_four("");
        live.failing("web", "a", ready, true);
        live.apply(&deployment("web", "v2", 1));
        live.failing("web", "a", ready, false);
        live.elect();
        live.done("web", "b");
        live.pass(60);
        live.done("web", "c");
        assert_eq!(live.updated("web"), "a b c d");
    }
}

#[test]
fn bad_revisions_in_a_row_break_no_further_cluster() {
    let mut live = on_four("");
    for image in ["bad-1", "bad-2", "bad-3"] {
        live.apply(&deployment("web", image, 1));
        live.failing("web", "a", 0, false);
        live.pass(1000);
        assert_eq!(live.updated("web"), "a");
    }
}

#[test]
fn a_copy_that_a_larger_revision_outgrows_runs_until_that_has_soaked() {
    let fleet = [target("a", 8), target("b", 8), target("c", 1)].concat();
    let mut live = Live::running(&[&fleet, &app("web", 1, "constraints: {maxClusters: 3}")]);
    live.apply(&deployment("web", "bad", 2));
    live.failing("web", "a", 0, false);
    live.pass(600);
    assert_eq!([live.runs("web"), live.held("web")], ["a=1 b=1 c=1", "RevisionFailed"]);
    live.restart();

    live.apply(&deployment("web", "v3", 2));
    live.converge();
    assert_eq!([live.runs("web"), live.updated("web")], ["a=1 b=1", "a b"]);
}
