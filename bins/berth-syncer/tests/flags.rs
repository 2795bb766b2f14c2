//! What `berth-syncer` says before it reaches any server.
#![cfg(test)]

use std::process::Command;

fn run(arguments: &str) -> (Option<i32>, String) {
    let program = env!("CARGO_BIN_EXE_berth-syncer");
    let output = Command::new(program).args(arguments.split(' ')).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_help_has_examples() {
    let (code, help) = run("--help");
    assert_eq!(code, Some(0));
    assert!(help.contains("berth-syncer --target fra-1 --hub-kubeconfig"), "{help}");
}

#[test]
fn a_bad_flag_is_explained() {
    for (arguments, code, words) in [
        ("--target a --probe paris", 2, "write NAME=HOST:PORT"),
        ("--target a --probe hub=localhost:1", 2, "the hub is always measured"),
        ("--target a --probe x=localhost:1 --probe x=localhost:2", 1, "two probes are named \"x\""),
        ("--target a --heartbeat 1ms", 1, "from 100ms to 1h"),
        ("--target A/b", 1, "is no name of a SyncTarget"),
        ("--target a --hub-kubeconfig missing.yaml", 1, "cannot use missing.yaml"),
    ] {
        let (found, said) = run(arguments);
        assert!(found == Some(code) && said.contains(words), "{arguments}: {found:?} {said}");
    }
}
