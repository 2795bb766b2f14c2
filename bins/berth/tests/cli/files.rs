//! What `-f` reads, and what it refuses.

use std::fs::File;

use crate::objects::{divided, object, placement, target};
use crate::scratch::Scratch;

const BOTH: &str = "No errors in 1 SyncTarget, 1 WorkloadPlacement.\n";

fn fleet_and_app() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("all/fleet.yml", target("name: a", 4));
    scratch.write("all/deep/er/web.yaml", placement("name: web", &divided(2)));
    scratch
}

#[test]
fn a_folder_is_read_recursively_by_extension() {
    let scratch = fleet_and_app();
    scratch.write("all/b.json", r#"{"apiVersion": "workload.kcp.io/v1alpha1", "kind": "SyncTarget", "metadata": {"name": "b"}}"#);
    scratch.write("all/notes.txt", "{ not read");
    scratch.write("all/values.yaml", "replicas: 3\n");
    let run = scratch.run("check -f all").exits(0);
    assert_eq!(run.out, "No errors in 2 SyncTargets, 1 WorkloadPlacement.\n");
    assert!(run.err.contains("skipped") && run.err.contains("all/values.yaml"), "{}", run.err);
}

#[test]
fn nothing_is_read_twice_however_it_is_named() {
    let scratch = fleet_and_app();
    scratch.link("all/deep/loop", "..");
    scratch.link("all/again.yaml", "fleet.yml");
    scratch.link("all/dangling", "nowhere");
    assert_eq!(scratch.run("check -f all/fleet.yml -f all -f ./all/deep/..").exits(0).out, BOTH);
}

#[test]
fn standard_input_is_read_once_beside_files() {
    let (scratch, text) = (fleet_and_app(), target("name: a", 4));
    assert_eq!(scratch.pipe("check -f - -f all/deep -f -", [&*text]).exits(0).out, BOTH);
    scratch.pipe("check -f -", ["kind: ["]).refuses(&["<stdin>:1"]);
}

#[test]
fn the_order_of_the_files_changes_no_byte() {
    let scratch = fleet_and_app();
    for format in ["table", "wide", "json", "yaml"] {
        let run = |files| scratch.run(&format!("plan -o {format} {files}")).exits(0).out;
        assert_eq!(run("-f all/fleet.yml -f all/deep"), run("-f all/deep -f all/fleet.yml"));
    }
}

#[test]
fn the_namespace_flag_is_for_objects_that_name_none() {
    let own = placement("name: db, namespace: own", "");
    let scratch = Scratch::with(&[target("name: a", 4), placement("name: web", ""), own]);
    let plan = scratch.run("plan -f in.yaml -n shop -o json").exits(0).json();
    assert_eq!([0, 1].map(|it| &plan["placements"][it]["namespace"]), ["own", "shop"]);
    scratch.run("plan -f in.yaml -n Shop").refuses(&["Shop", "--namespace"]);
}

#[test]
fn one_run_reports_every_error_once_in_order() {
    let scratch = Scratch::new();
    scratch.write("a.yaml", placement("name: web", "replicas: -1") + &target("name: twin", 1));
    scratch.write("b.yaml", placement("name: db", "replicas: many") + &target("name: twin", 2));
    scratch.link("lost.yaml", "nowhere");
    let run = scratch.run("plan -f . -f missing.yaml").refuses(&[
        "cannot read ./lost.yaml",
        "cannot read missing.yaml: there is no such file or folder",
        "web: spec.replicas",
        "a.yaml:2",
        "db: spec.replicas",
        "b.yaml:2",
        "given twice; first given at ./a.yaml:4",
        "b.yaml:4",
        "the 5 errors above",
    ]);
    assert_eq!(run.err.matches("error: ").count(), 6);
}

#[test]
fn input_without_an_object_is_refused() {
    let scratch = Scratch::new();
    scratch.write("empty/readme.txt", "");
    scratch.run("plan -f empty").refuses(&["there is no object in empty"]);
    scratch.pipe("plan -f -", ["# nothing\n"]).refuses(&["there is no object in <stdin>"]);
}

#[test]
fn files_over_the_limit_together_are_refused() {
    let scratch = Scratch::new();
    for name in ["a.yaml", "b.yaml"] {
        File::create(scratch.path(name)).unwrap().set_len((128 << 20) + 1).unwrap();
    }
    scratch.run("plan -f .").refuses(&["limit of 256 MiB", "b.yaml"]);
}

#[test]
fn standard_input_that_never_ends_is_refused() {
    let lines = "#\n".repeat(1 << 16);
    let endless = std::iter::repeat(lines.as_str());
    Scratch::new().pipe("plan -f -", endless).refuses(&["limit of 256 MiB", "<stdin>"]);
}

#[test]
fn each_limit_inside_a_file_is_named() {
    let rule = |text: String| {
        placement("name: web", &format!("rules: [{{name: r, celExpression: '{text}'}}]"))
    };
    let nested =
        |depth, open: &str, close: &str| format!("{}1{}", open.repeat(depth), close.repeat(depth));
    let aliases = (1..12)
        .map(|it| format!("a{it}: &a{it} [{}]", vec![format!("*a{}", it - 1); 10].join(",")));
    let aliases = format!("data: {{a0: &a0 lol, {}}}", aliases.collect::<Vec<_>>().join(", "));
    for (text, limit) in [
        (
            object("v1", "ConfigMap", "name: deep", &format!("data: {}", nested(200, "[", "]"))),
            "128",
        ),
        (object("v1", "ConfigMap", "name: bomb", &aliases), "alias"),
        (placement("name: web", "replicas: 1000001"), "1000000"),
        (rule("true && ".repeat(1100) + "true"), "8"),
        (rule(nested(70, "(", ")") + " == 1"), "64"),
    ] {
        Scratch::with(&[text]).run("check -f in.yaml").refuses(&[limit, "in.yaml:2"]);
    }
}

#[test]
fn one_target_too_many_is_refused() {
    let one = |it| {
        format!(
            r#"{{"apiVersion":"workload.kcp.io/v1alpha1","kind":"SyncTarget","metadata":{{"name":"c{it}"}}}}"#
        )
    };
    let items = (0..=100_000).map(one).collect::<Vec<_>>().join(",\n");
    let list = [r#"{"apiVersion":"v1","kind":"List","items":["#, &items, "]}"];
    Scratch::new().pipe("plan -f -", list).refuses(&["limit of 100000", "<stdin>:100001"]);
}

#[test]
fn many_warnings_of_one_kind_are_summed_up_and_hide_no_other() {
    let mut objects: Vec<String> = (0..50)
        .map(|it| object("v1", "ConfigMap", &format!("name: idle-{it}"), "data: {}"))
        .collect();
    objects.push(placement("name: web", "latency: {from: paris}"));
    objects.push(target("name: a", 4));
    let scratch = Scratch::with(&objects);
    let brief = scratch.run("check -f in.yaml").exits(0).err;
    assert_eq!(brief.matches("no placement selects").count(), 3);
    assert!(brief.contains("spec.latency") && brief.contains("and 47 more"), "{brief}");
    let full = scratch.run("check -v -f in.yaml").exits(0).err;
    assert_eq!(full.matches("no placement selects").count(), 50);
}

#[test]
fn bad_usage_exits_with_2() {
    let scratch = fleet_and_app();
    for (arguments, phrase) in [
        ("", "Usage"),
        ("plna", "plan"),
        ("plan", "--filename"),
        ("plan -f all -o xml", "table, wide, json, yaml"),
        ("plan -f all --now yesterday", "2026-01-01T00:00:00Z"),
        ("plan -f all --fail a=b=c", "expected a comma"),
        ("plan -f all --base all", "--base needs --fail-on regression"),
        ("plan -f - --base - --fail-on regression", "only one of -f and --base"),
        ("explain -f all", "<NAME>"),
    ] {
        scratch.run(arguments).refuses(&[phrase]);
    }
}
