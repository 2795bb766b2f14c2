//! What the program says before it reaches a hub.

use std::process::Command;

#[test]
fn help_has_examples_and_bad_input_names_its_cause() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("broken.yaml"), "users: [{token: hunter2\n").unwrap();
    for (arguments, code, expected) in [
        ("--help", 0, "berth-controller --kubeconfig controller.yaml"),
        ("--review-interval 30", 2, "write a number and a unit"),
        ("--review-interval 0s", 2, "100ms or more"),
        ("--root root/fleet", 2, "is no workspace path"),
        ("--metrics-bind-address 8080", 2, "write HOST:PORT"),
        ("--leader-elect-renew-deadline 20s", 1, "must be longer than the renew deadline"),
        (
            "--leader-elect=false",
            1,
            "cannot use the kubeconfig broken.yaml: it is malformed at line",
        ),
    ] {
        let output = Command::new(env!("CARGO_BIN_EXE_berth-controller"))
            .current_dir(&directory)
            .args(["--kubeconfig", "broken.yaml"])
            .args(arguments.split(' '))
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{arguments}: {text}");
        assert!(text.contains(expected) && !text.contains("hunter2"), "{arguments}: {text}");
    }
}
