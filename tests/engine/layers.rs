//! The pure crates stay pure, and the dependencies point one way.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

/// Each pure crate, with the crates of berth that it may use.
const PURE: [(&str, &[&str]); 11] = [
    ("placement-api", &[]),
    ("scheduler-core", &["placement-api"]),
    ("cel-policy", &["placement-api"]),
    ("manifests", &["placement-api", "cel-policy", "files"]),
    ("receiver", &["placement-api"]),
    ("files", &["placement-api"]),
    ("import", &["placement-api", "cel-policy", "files", "manifests"]),
    ("pacing", &["placement-api", "scheduler-core", "cel-policy", "files", "manifests"]),
    (
        "decision",
        &["placement-api", "scheduler-core", "cel-policy", "files", "manifests", "pacing"],
    ),
    (
        "report",
        &[
            "placement-api",
            "scheduler-core",
            "cel-policy",
            "files",
            "manifests",
            "pacing",
            "decision",
        ],
    ),
    (
        "control",
        &[
            "placement-api",
            "scheduler-core",
            "cel-policy",
            "files",
            "manifests",
            "pacing",
            "decision",
        ],
    ),
];
const RUNTIMES_AND_CLIENTS: [&str; 8] =
    ["tokio", "async-std", "mio", "kube-client", "kube-runtime", "hyper", "reqwest", "ureq"];
const CLOCKS_AND_IO: [&str; 8] =
    ["::now()", "std::fs", "std::net", "std::env", "std::process", "stdin()", "println!", "dbg!"];

fn dependencies(name: &str) -> BTreeSet<String> {
    let tree = Command::new(env!("CARGO"))
        .args(["tree", "--locked", "--all-features", "--edges=normal", "--prefix=none"])
        .arg(format!("--package=berth-{name}"))
        .output()
        .unwrap();
    assert!(tree.status.success(), "{}", String::from_utf8_lossy(&tree.stderr));
    let lines = String::from_utf8(tree.stdout).unwrap();
    lines.lines().skip(1).filter_map(|line| line.split(' ').next()).map(str::to_owned).collect()
}

#[test]
fn no_pure_crate_has_a_runtime_a_client_or_a_crate_above_it() {
    for (name, below) in PURE {
        let used = dependencies(name);
        assert!(used.contains("serde"), "the tree of {name} was not read");
        for package in &used {
            assert!(
                !RUNTIMES_AND_CLIENTS.contains(&package.as_str()),
                "{name} depends on {package}"
            );
            let own = package.strip_prefix("berth-");
            assert!(own.is_none_or(|own| below.contains(&own)), "{name} depends on {package}");
        }
    }
}

#[test]
fn no_pure_crate_reads_a_clock_or_does_io() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates");
    let mut pending: Vec<_> = PURE.iter().map(|(name, _)| crates.join(name).join("src")).collect();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let source = std::fs::read_to_string(&path).unwrap();
        for line in source.lines().filter(|line| !line.trim_start().starts_with("//")) {
            let found = CLOCKS_AND_IO.iter().find(|&word| line.contains(word));
            assert_eq!(found, None, "{}: {line}", path.display());
        }
    }
}
