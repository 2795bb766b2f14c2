//! The exit status of `plan`, and the flags that change it.

use crate::objects::{decision, divided, object, placement, target};
use crate::scratch::Scratch;

fn web(replicas: usize) -> String {
    placement("name: web", &divided(replicas))
}

fn status(objects: &[String], flags: &str) -> i32 {
    Scratch::with(objects).run(&format!("plan -f in.yaml {flags}")).status
}

#[test]
fn exit_code_tells_a_change_from_none_and_from_trouble() {
    let (a, held) = (target("name: a", 4), decision("web", &[("a", 2)]));
    for (objects, plain, with_flag) in [
        (vec![a.clone(), web(2), held.clone()], 0, 0),
        (vec![a.clone(), web(2)], 0, 3),
        (vec![a.clone(), web(3), held.clone()], 0, 3),
        (vec![a.clone(), held.clone()], 0, 3),
        (vec![a.clone(), web(9), held.clone()], 1, 1),
    ] {
        assert_eq!((status(&objects, ""), status(&objects, "--exit-code")), (plain, with_flag));
    }
}

#[test]
fn the_yaml_is_the_next_state_and_new_manifests_are_a_change() {
    let settings =
        |value: &str| object("v1", "ConfigMap", "name: web", &format!("data: {{a: {value}}}"));
    let scratch =
        Scratch::with(&[target("name: a", 4), placement("name: web", "workloadSelector: {}")]);
    scratch.write("app.yaml", settings("old"));
    scratch.write("state.yaml", scratch.run("plan -f . -o yaml").exits(0).out);
    assert!(scratch.run("plan -f . --exit-code").exits(0).out.ends_with("Nothing would change.\n"));
    scratch.write("app.yaml", settings("new"));
    let table = scratch.run("plan -f . --exit-code").exits(3).out;
    assert!(table.contains("~ default/web") && table.contains("new manifests"), "{table}");
}

#[test]
fn the_decisions_and_the_snapshots_of_the_first_release_plan_to_no_change() {
    let scratch = Scratch::new();
    scratch.write("shop/in.yaml", include_str!("../fixtures/first-release/shop.yaml"));
    scratch.write("shop/state.yaml", include_str!("../fixtures/first-release/decisions.yaml"));
    // It was taken in the middle of a move and of a rollout.
    scratch.write("snapshot.yaml", include_str!("../fixtures/first-release/snapshot.yaml"));
    for (files, placements) in [("shop", 4), ("snapshot.yaml", 2)] {
        let table = scratch.run(&format!("plan -f {files} --exit-code")).exits(0).out;
        assert!(
            table.ends_with(&format!("{placements} Scheduled. Nothing would change.\n")),
            "{table}"
        );
    }
}

#[test]
fn against_the_present_state_only_what_gets_worse_counts() {
    let on_hub = |phase: &str| {
        let rest = format!("spec: {{{}}}, status: {{phase: {phase}}}", divided(9));
        object("placement.kcp.io/v1alpha1", "WorkloadPlacement", "name: web, uid: u", &rest)
    };
    for (case, app, state, expected) in [
        ("new, and does not fit", web(9), String::new(), 1),
        ("held nothing", web(9), decision("web", &[]), 0),
        ("was short, and stays so", web(9), decision("web", &[("a", 4)]), 0),
        ("was short, and gains", web(9), decision("web", &[("a", 2)]), 0),
        ("was short, and loses", web(9), decision("web", &[("a", 4), ("gone", 2)]), 1),
        ("had all, and loses", web(6), decision("web", &[("a", 4), ("gone", 2)]), 1),
        (
            "had all, and breaks a new constraint",
            placement("name: web", "constraints: {minClusters: 2}"),
            decision("web", &[("a", 1)]),
            1,
        ),
        ("the hub had no room either", on_hub("Unschedulable"), String::new(), 0),
        ("the hub had scheduled it", on_hub("Scheduled"), String::new(), 1),
        ("degraded on the hub, and loses", on_hub("Degraded"), decision("web", &[("gone", 8)]), 1),
    ] {
        let objects = [target("name: a", 4), app, state];
        assert_eq!(status(&objects, ""), 1, "{case}");
        assert_eq!(status(&objects, "--fail-on regression"), expected, "{case}");
    }
}

#[test]
fn a_state_that_berth_wrote_knows_what_was_scheduled() {
    let two_clusters = || placement("name: web", "constraints: {minClusters: 2}");
    for (case, before, after, expected) in [
        ("asks for more than fits", web(4), web(9), 1),
        ("was short of replicas", web(9), web(9), 0),
        (
            "was short of clusters",
            two_clusters() + &decision("web", &[("a", 1)]),
            two_clusters(),
            0,
        ),
    ] {
        let scratch = Scratch::with(&[target("name: a", 4), before]);
        let state = scratch.run("plan -f in.yaml -o yaml").out;
        assert_eq!(
            status(&[target("name: a", 4), after, state], "--fail-on regression"),
            expected,
            "{case}"
        );
    }
}

#[test]
fn against_base_files_only_what_gets_worse_counts() {
    let held = |replicas| web(9) + &decision("web", &[("a", replicas)]);
    let fleet = |cpu| target("name: a", cpu);
    for (case, before, after, expected) in [
        ("absent before", fleet(4), fleet(4) + &web(9), 1),
        ("only a decision before", fleet(4) + &decision("web", &[]), fleet(4) + &web(9), 1),
        ("scheduled before", fleet(9) + &web(9), fleet(4) + &web(9), 1),
        ("as bad before", fleet(4) + &web(9), fleet(4) + &web(9), 0),
        ("worse before", fleet(3) + &held(3), fleet(4) + &held(3), 0),
        ("less bad before", fleet(4) + &held(3), fleet(3) + &held(3), 1),
        ("mended", fleet(4) + &web(9), fleet(9) + &web(9), 0),
    ] {
        let scratch = Scratch::with(&[after]);
        scratch.write("base.yaml", before);
        let run = scratch.run("plan -f in.yaml --fail-on regression --base base.yaml");
        assert_eq!(run.status, expected, "{case}: {run:?}");
    }
}

#[test]
fn the_finding_stays_out_of_json_and_joins_exit_code() {
    let fine = placement("name: fine", "");
    let scratch =
        Scratch::with(&[target("name: a", 4), web(9), decision("web", &[("a", 4)]), fine]);
    let run = scratch.run("plan -f in.yaml --fail-on regression --exit-code -o json").exits(3);
    assert_eq!(run.json()["placements"][1]["phase"], "Degraded");
    assert_eq!(run.err, "Not scheduled, but no worse than before: default/web\nNo regression.\n");
}

#[test]
fn an_error_in_the_base_says_so() {
    let scratch = Scratch::with(&[target("name: a", 4), web(1)]);
    scratch.write("base.yaml", placement("name: web", "replicas: -1"));
    scratch
        .run("plan -f in.yaml --fail-on regression --base base.yaml")
        .refuses(&["--base", "base.yaml:2"]);
}

#[test]
fn a_rename_that_parts_a_pinned_workload_from_its_data_is_a_regression() {
    let claim = object("v1", "PersistentVolumeClaim", "name: data", "spec: {}");
    let world = |name: &str, state: &str| {
        let own = placement(&format!("name: {name}"), "workloadSelector: {}");
        [target("name: a", 4), target("name: b", 4), claim.clone(), own, state.to_owned()]
    };
    for (before, status) in [("a", 0), ("b", 1)] {
        let state = decision("db", &[(before, 1)]);
        let scratch = Scratch::with(&world("postgres", &state));
        scratch.write("base.yaml", world("db", &state).join("---\n"));
        let out =
            scratch.run("plan -f in.yaml --fail-on regression --base base.yaml").exits(status).out;
        assert_eq!(out.contains("without its data: default/postgres"), status == 1, "{out}");
    }
}
