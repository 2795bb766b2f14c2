//! What is in `deploy/`, against the code, a real cluster, helm and Prometheus.
//!
//! With `BERTH_UPDATE_CHARTS=1`, the charts' generated files are rewritten.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod charts;
mod generated;
#[path = "../live/harness/mod.rs"]
mod harness;
mod image;
mod installed;
mod monitoring;
mod prometheus;

use std::env;
use std::path::{Path, PathBuf};

use crate::harness::{Lab, Run};

const REPOSITORY: &str = "registry.example.com/berth";

/// A path below `deploy/`.
fn shipped(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy").join(path)
}

fn tool(name: &str) -> PathBuf {
    let lists = ["PATH", "KUBEBUILDER_ASSETS"].map(|it| env::var_os(it).unwrap_or_default());
    let mut places = lists.iter().flat_map(env::split_paths).map(|it| it.join(name));
    let found = places.find(|it| it.is_file());
    found.unwrap_or_else(|| panic!("{name} is neither on PATH nor in KUBEBUILDER_ASSETS"))
}

/// `helm`, with the words of `line` and then a chart as its arguments.
fn helm(lab: &Lab, kubeconfig: &Path, line: &str, chart: &str) -> Run {
    lab.run(&tool("helm"), kubeconfig, line).arg(shipped("charts").join(chart))
}
