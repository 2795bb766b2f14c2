//! One file, read, planned and printed in a process of its own.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use berth_benches::NOW;
use berth_decision::Planner;
use berth_files::{Options, Source};
use serde_json::{Value, json};

/// Prints the plan, and its costs on standard error.
pub(crate) fn plan(file: &Path) {
    let start = Instant::now();
    let source = Source::new(file.to_string_lossy(), std::fs::read(file).unwrap());
    let loaded = berth_files::read(vec![source], &Options::default());
    let read = start.elapsed().as_secs_f64();

    let mut planner = Planner::default();
    planner.load(loaded.inputs()).unwrap();
    let plan = planner.plan(NOW);
    let all = start.elapsed().as_secs_f64();

    let mut out = BufWriter::new(std::io::stdout().lock());
    serde_json::to_writer_pretty(&mut out, &plan).unwrap();
    out.flush().unwrap();
    let costs = json!({"loadSeconds": read, "scheduleSeconds": all - read, "peakMiB": peak_mib()});
    eprintln!("{costs}");
    // Freeing it all would only blur a profile.
    std::mem::forget((loaded, planner, plan));
}

/// The most memory that this process has held, where Linux tells.
fn peak_mib() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<f64>().ok()? / 1024.0)
}

/// The seconds to read and plan these bytes, and the peak in MiB: the least of a few fresh processes.
pub(crate) fn costs(bytes: &[u8]) -> [f64; 2] {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let run = |_| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command.arg("once").arg(file.path()).stdout(Stdio::null()).output().unwrap();
        let costs: Value = serde_json::from_slice(&output.stderr).unwrap();
        let figure = |name: &str| costs[name].as_f64().unwrap_or(f64::NAN);
        [figure("loadSeconds") + figure("scheduleSeconds"), figure("peakMiB")]
    };
    (0..2).map(run).reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1])]).unwrap()
}
