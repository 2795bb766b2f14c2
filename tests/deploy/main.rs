//! What is in `deploy/`, against the code, real helm and a real cluster.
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

use std::env;
use std::path::{Path, PathBuf};

use crate::harness::{Lab, Run};

/// A path below `deploy/`.
fn shipped(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy").join(path)
}

fn helm_program() -> PathBuf {
    let lists = ["PATH", "KUBEBUILDER_ASSETS"].map(|it| env::var_os(it).unwrap_or_default());
    let mut places = lists.iter().flat_map(env::split_paths).map(|it| it.join("helm"));
    places.find(|it| it.is_file()).expect("helm is on PATH or in KUBEBUILDER_ASSETS")
}

/// `helm`, with the words of `line` and then a chart as its arguments.
fn helm(lab: &Lab, kubeconfig: &Path, line: &str, chart: &str) -> Run {
    lab.run(&helm_program(), kubeconfig, line).arg(shipped("charts").join(chart))
}
