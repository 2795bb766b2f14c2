//! What processes use.

use std::collections::BTreeMap;

use berth_sandbox::{Process, Programs, Sandbox};
use futures::AsyncReadExt;
use kube::Client;

use crate::harness::Lab;

/// Linux counts CPU time in hundredths of a second.
const MILLISECONDS_A_TICK: f64 = 10.0;

/// The peers' servers have their default settings too.
pub(crate) async fn untuned_lab() -> Lab {
    Lab { sandbox: Sandbox::untuned(&Programs::find().await.unwrap()).unwrap() }
}

/// A figure of `/proc/PID/status` in MiB: `VmRSS` for the resident memory, and `VmHWM` for its peak.
pub(crate) fn mebibytes(process: &Process, figure: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with(figure)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

/// The milliseconds of CPU that this process and each of a sandbox's have used.
pub(crate) struct Cpu(BTreeMap<String, f64>);

impl Cpu {
    pub(crate) fn of(sandbox: &Sandbox) -> Self {
        let running = sandbox.processes().into_iter().filter(|it| it.exited().is_none());
        let ids = running.map(|it| (it.name().to_owned(), it.id()));
        let all = ids.chain([("load".to_owned(), std::process::id())]);
        Self(all.map(|(name, id)| (name, milliseconds(id))).collect())
    }

    /// What each has used since then, divided among so many writes.
    pub(crate) fn since(&self, then: &Self, writes: usize) -> String {
        let each = |(name, now)| format!("{name} {:.2}", (now - then.0[name]) / writes as f64);
        let all: Vec<String> = self.0.iter().map(each).collect();
        format!("ms of CPU a write: {}", all.join(", "))
    }
}

fn milliseconds(process: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let user_and_system = stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap() * MILLISECONDS_A_TICK).sum()
}

/// Saves an API server's CPU profile of the next 30 seconds, if `BERTH_PROFILE` names a file.
pub(crate) async fn profile(server: &Client) {
    let Some(file) = std::env::var_os("BERTH_PROFILE") else { return };
    let request = http::Request::get("/debug/pprof/profile?seconds=30").body(Vec::new()).unwrap();
    let mut answer = std::pin::pin!(server.request_stream(request).await.unwrap());
    let mut bytes = Vec::new();
    answer.read_to_end(&mut bytes).await.unwrap();
    std::fs::write(file, bytes).unwrap();
}
