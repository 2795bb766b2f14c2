//! The Containerfile, as far as it can be checked without building it.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::Value;

use crate::harness::alone;
use crate::shipped;

#[test]
fn the_containerfile_copies_a_whole_workspace_and_the_programs_that_it_builds() {
    let file = fs::read_to_string(shipped("Containerfile")).unwrap();
    let (build, image) = file.rsplit_once("\nFROM ").unwrap();
    assert!(build.contains(concat!("FROM rust:", env!("CARGO_PKG_RUST_VERSION"), "-")));
    assert!(build.contains(concat!("--tag berth:", env!("CARGO_PKG_VERSION"), " ")));

    alone(async |lab| {
        for copy in build.lines().filter_map(|it| it.strip_prefix("COPY ")) {
            for name in copy.rsplit(' ').skip(1) {
                symlink(shipped("..").join(name).canonicalize().unwrap(), lab.path(name)).unwrap();
            }
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["metadata", "--offline", "--no-deps", "--format-version=1"]);
        let output = cargo.current_dir(lab.sandbox.dir()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();

        let targets = build.split("--package ").skip(1).flat_map(|rest| {
            let (name, packages) = (rest.split_whitespace().next().unwrap(), &metadata["packages"]);
            let package = packages.as_array().unwrap().iter().find(|it| it["name"] == name);
            package.unwrap()["targets"].as_array().unwrap()
        });
        let programs: Vec<_> =
            targets.filter(|it| it["kind"][0] == "bin").map(|it| &it["name"]).collect();
        for program in ["berth", "berth-controller", "berth-syncer"] {
            assert!(programs.iter().any(|it| *it == program), "{program} is not built");
            assert!(
                image.contains(&format!("/target/release/{program} ")),
                "{program} is not copied"
            );
        }
    });
}
