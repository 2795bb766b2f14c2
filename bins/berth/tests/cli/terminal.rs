//! The two streams: colour, width, escapes, logs, and readers that go away.

use std::fs::File;
use std::io;

use serde_json::Value;

use crate::objects::{in_workspace, object, placement, target};
use crate::pages::crowd;
use crate::scratch::{Run, Scratch};

fn with_rule(message: &str) -> Scratch {
    let rules = format!(
        "rules: [{{name: never, celExpression: \"target.hasLabel('x')\", message: \"{message}\"}}]"
    );
    Scratch::with(&[target("name: a", 4), placement("name: web", &rules)])
}

fn without_colour(text: &str) -> String {
    let mut parts = text.split('\x1b');
    parts.next().into_iter().chain(parts.map(|part| part.split_once('m').unwrap().1)).collect()
}

#[test]
fn colour_is_off_in_a_pipe_and_changes_no_text() {
    let scratch = Scratch::with(&[crowd()]);
    for command in [
        "plan",
        "plan -o wide",
        "explain p63",
        "survive --by site",
        "eval true",
        "check",
        "explain q",
    ] {
        let run = |flag| {
            let run = Run::of(
                scratch.berth(&format!("{command} -f in.yaml {flag}")).env("NO_COLOR", "1"),
            );
            run.out + &run.err
        };
        let (auto, always) = (run(""), run("--color always"));
        assert!(!auto.contains('\x1b') && always.contains('\x1b'), "{command}");
        assert_eq!(without_colour(&always), auto);
    }
    assert!(!scratch.run("--color never plan -f in.yaml").out.contains('\x1b'));
    assert!(!scratch.run("plan -f in.yaml --color always -o json").out.contains('\x1b'));
}

#[test]
fn long_names_and_many_resources_stay_within_100_columns() {
    let devices = (0..9)
        .map(|it| format!("vendor-{it}.example.com/device: 4"))
        .collect::<Vec<_>>()
        .join(", ");
    let status = format!("status: {{availableResources: {{cpu: 4, memory: 1Ti, {devices}}}}}");
    let scratch = Scratch::with(&[
        crowd(),
        object(
            "workload.kcp.io/v1alpha1",
            "SyncTarget",
            &in_workspace("frankfurt-1", "root:fleet:europe"),
            &status,
        ),
        placement(
            &format!("name: {}", "long-".repeat(14) + "name"),
            "resourceRequirements: {requests: {memory: 1Ti}}",
        ),
    ]);
    for command in ["plan", "explain p63", "explain p99", "survive --by site"] {
        let table = scratch.run(&format!("{command} -f in.yaml")).out;
        let fits = |line: &str| line.chars().count() <= 100 || line.trim().starts_with("[{");
        assert!(!table.is_empty() && table.lines().all(fits), "{table}");
    }
}

#[test]
fn wide_leaves_nothing_out() {
    let scratch = Scratch::with(&[crowd()]);
    let plan = scratch.run("plan -f in.yaml -o wide").exits(1).out;
    assert!((0..100).all(|it| plan.contains(&format!(" default/p{it:02} "))));
    for command in ["plan", "explain p63", "explain p99", "survive", "eval true"] {
        let table = scratch.run(&format!("{command} -f in.yaml -o wide")).out;
        let starts = |name: String| table.lines().any(|line| line.trim().starts_with(&name));
        assert!(
            (0..60).all(|it| starts(format!("c{it:02} "))) && !table.contains("-o wide"),
            "{command}"
        );
    }
}

#[test]
fn users_text_gives_no_orders_to_the_terminal() {
    let scratch = with_rule(r"no\e[2J\u009b\u202e\rway");
    let is_order = |it: char| (it.is_control() && it != '\n') || it == '\u{202e}';
    for format in ["table", "wide", "json", "yaml"] {
        for command in ["plan -v", "explain web", "eval placement.spec.rules --placement web"] {
            let run = scratch.run(&format!("{command} -f in.yaml -o {format}"));
            assert!(
                run.status < 2 && !(run.out + &run.err).contains(is_order),
                "{command} {format}"
            );
        }
    }
    assert!(scratch.run("plan -f in.yaml").out.contains(r"no\u{1b}[2J\u{9b}\u{202e}\rway"));
    let plan = scratch.run("plan -f in.yaml -o json").json();
    assert!(
        plan["placements"][0]["message"].as_str().unwrap().contains("no\x1b[2J\u{9b}\u{202e}\rway")
    );
    assert!(!Run::of(scratch.berth("plan -f").arg("a\x1b[2J")).refuses(&[]).err.contains(is_order));
}

#[test]
fn rule_results_are_logged_only_when_asked_for() {
    let scratch = with_rule("no");
    let quiet = scratch.run("plan -f in.yaml").exits(1);
    assert_eq!(quiet.err, "");
    let by_variable =
        Run::of(scratch.berth("plan -f in.yaml").env("RUST_LOG", "berth_decision=debug"));
    for run in [scratch.run("plan -v -f in.yaml"), by_variable] {
        assert!(
            run.err.contains("DEBUG") && run.err.contains("target.hasLabel('x')"),
            "{}",
            run.err
        );
        assert_eq!(run.out, quiet.out);
    }
    let mistaken = Run::of(scratch.berth("plan -f in.yaml").env("RUST_LOG", "berth=loud")).exits(1);
    assert!(mistaken.err.contains("RUST_LOG is ignored"));
}

#[test]
fn stats_are_the_last_line_of_standard_error() {
    let scratch = Scratch::with(&[crowd(), object("v1", "ConfigMap", "name: idle", "data: {}")]);
    let run = scratch.run("plan -f in.yaml --stats -o json --fail-on regression").exits(1);
    let stats: Value = serde_json::from_str(run.err.lines().last().unwrap()).unwrap();
    assert!(run.err.starts_with("warning"));
    assert!(
        ["loadSeconds", "scheduleSeconds"].iter().all(|key| stats[key].as_f64().unwrap() > 0.0)
    );
}

#[test]
fn a_closed_pipe_ends_quietly_with_the_status_of_the_plan() {
    let scratch = Scratch::with(&[crowd()]);
    for format in ["table", "json", "yaml"] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let run = Run::of(scratch.berth(&format!("plan -f in.yaml -o {format}")).stdout(writer));
        assert_eq!(run.exits(1).err, "");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let full = File::options().write(true).open("/dev/full").unwrap();
    Run::of(Scratch::new().berth("crds").stdout(full)).refuses(&["cannot write the output"]);
}

#[test]
fn the_crds_are_manifests_that_berth_reads() {
    let scratch = Scratch::new();
    let crds = scratch.run("crds").exits(0).out;
    assert!(crds.contains("name: workloadplacements.placement.kcp.io"));
    assert_eq!(scratch.pipe("check -f -", [&*crds]).exits(0).out, "No errors in 10 manifests.\n");
}
