//! What runs once, runs once.

use berth_decision::Health;
use berth_placement_api::JobRuns;

use super::live::Live;
use super::{EVEN, app, on, silent, target, target_with};

const DAY: i64 = 86_400;

/// A Job of four pods of one CPU, which read the Secret `key`.
fn job(name: &str, image: &str, fields: &str) -> String {
    let container = format!(
        "{{name: main, image: {image}, envFrom: [{{secretRef: {{name: key}}}}], resources: {{requests: {{cpu: 1}}}}}}"
    );
    format!(
        "Job {name}, labels: {{app: job}} | spec: {{parallelism: 4, {fields} template: {{spec: {{containers: [{container}]}}}}}}\n"
    )
}

fn placement(spec: &str) -> String {
    format!(
        "WorkloadPlacement job | spec: {{workloadSelector: {{matchLabels: {{app: job}}}}, scaleTarget: {{kind: Job, name: job}}, {spec}}}\n"
    )
}

fn running(clusters: &[&str], fields: &str, spec: &str) -> Live {
    let fleet: Vec<String> = clusters.iter().map(|name| target(name, 4)).collect();
    Live::running(&[
        &fleet.concat(),
        "Secret key | data: {k: b25l}\n",
        &job("job", "v1", fields),
        &placement(spec),
    ])
}

fn end(live: &mut Live, target: &str, health: Health) {
    live.report("job", target, |it| it.health = health);
}

/// Each target's completions, as `a=5 b=5`.
fn completions(live: &Live) -> String {
    let shares = live.spec("job").jobs.iter().flat_map(|runs| &runs.shares);
    shares
        .map(|it| format!("{}={}", it.cluster_name, it.completions.unwrap()))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn an_ended_job_frees_its_capacity_at_once_and_stays_for_a_day_or_its_ttl() {
    for (health, phase, fields, stays) in [
        (Health::Completed, "Completed", "", DAY),
        (Health::Failed, "Failed", "ttlSecondsAfterFinished: 90,", 90),
    ] {
        let mut live = running(&["a"], fields, "");
        live.apply(&app("next", 4, &on("a")));
        end(&mut live, "a", health);
        live.restart();
        assert_eq!([live.state("job"), live.runs("next")], [phase, "a=4"]);
        live.pass(stays - 1);
        assert_eq!([live.runs("job"), live.waits("job")], ["a=4", "a:Retained"]);
        live.pass(1);
        live.converge();
        assert_eq!([live.state("job"), live.runs("job")], [phase, ""]);
    }
}

#[test]
fn an_ended_job_runs_again_only_when_its_own_spec_changes() {
    for (health, phase) in [(Health::Completed, "Completed"), (Health::Failed, "Failed")] {
        let mut live = running(&["a", "b"], "", "");
        end(&mut live, "a", health);
        live.apply("Secret key | data: {k: dHdv}");
        live.apply(&silent("a", 4, "Silent", ""));
        live.elect();
        live.pass(2 * DAY);
        assert_eq!([live.state("job"), live.runs("job")], [phase, ""]);
        live.apply(&job("job", "v2", ""));
        assert_eq!([live.state("job"), live.runs("job")], ["Scheduled b=4", "b=4"]);
    }
}

#[test]
fn a_changed_job_leaves_the_one_beside_it_alone() {
    let mut live = Live::running(&[
        &target("a", 8),
        &job("job", "v1", ""),
        &job("other", "v1", ""),
        &placement(""),
    ]);
    end(&mut live, "a", Health::Completed);
    live.apply(&job("job", "v2", ""));
    for _ in 0..2 {
        let skipped: Vec<_> =
            live.spec("job").jobs.iter().flat_map(JobRuns::skipped).map(|it| &it.name).collect();
        assert_eq!(skipped, ["other"]);
        end(&mut live, "a", Health::Completed);
    }
    assert_eq!(live.state("job"), "Completed");
}

#[test]
fn a_share_that_has_ended_does_not_fail_over_and_one_that_runs_does() {
    let mut live = running(&["a", "b", "c", "d"], "", "constraints: {minClusters: 2}");
    end(&mut live, "a", Health::Failed);
    live.apply(&silent("a", 4, "Silent", ""));
    live.restart();
    assert_eq!(live.state("job"), "Scheduled b=4");
    live.apply(&silent("b", 4, "Silent", ""));
    assert_eq!(live.state("job"), "Scheduled c=4");
    end(&mut live, "c", Health::Completed);
    assert_eq!(live.state("job"), "Failed");
}

#[test]
fn a_drain_removes_an_ended_job_and_runs_it_nowhere() {
    let mut live = running(&["a", "b"], "", "");
    end(&mut live, "a", Health::Completed);
    live.apply(&target_with("a", 4, "", "draining: true"));
    assert_eq!([live.state("job"), live.runs("job")], ["Completed", ""]);
}

#[test]
fn a_job_for_every_cluster_is_not_completed_while_one_lacks_room() {
    let fleet = target("a", 4) + &target("b", 1);
    let mut live =
        Live::running(&[&fleet, &job("job", "v1", ""), &placement("division: {mode: Everywhere}")]);
    end(&mut live, "a", Health::Completed);
    assert_eq!(live.state("job"), "Unschedulable NoCandidates");
    live.delete("SyncTarget b");
    assert_eq!(live.state("job"), "Completed");
}

#[test]
fn completions_are_divided_with_the_parallelism_and_only_those_of_a_lost_share_move() {
    let mut live = running(&["a", "b", "c"], "completions: 101,", EVEN);
    assert_eq!(
        [live.state("job"), completions(&live)],
        ["Scheduled a=2 b=1 c=1", "a=51 b=25 c=25"]
    );
    live.apply(&target("d", 4));
    assert_eq!(live.state("job"), "Scheduled a=2 b=1 c=1");
    live.delete("SyncTarget d");

    end(&mut live, "a", Health::Completed);
    end(&mut live, "b", Health::Completed);
    live.restart();
    assert_eq!(live.state("job"), "Scheduled c=1");
    live.delete("SyncTarget b\nSyncTarget c");
    assert_eq!([live.state("job"), completions(&live)], ["Scheduled a=1", "a=76 b=25"]);
    end(&mut live, "a", Health::Completed);
    assert_eq!(live.state("job"), "Completed");
}
