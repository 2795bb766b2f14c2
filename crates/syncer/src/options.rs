//! What a syncer is told when it starts.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use tokio::sync::watch;

use crate::inventory::latency::HUB;
use crate::{Error, Metrics};

/// The settings of [`run`](crate::run).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The name of the SyncTarget.
    pub target: String,
    /// A kubeconfig for the hub. Without one, that in the member's Secret `berth-system/berth-hub` is used.
    pub hub_kubeconfig: Option<PathBuf>,
    /// A kubeconfig for the member. The default is `KUBECONFIG`, `~/.kube/config`, or the pod's account.
    pub kubeconfig: Option<PathBuf>,
    /// The context in the member's kubeconfig.
    pub context: Option<String>,
    /// The places to which round trips are measured, besides the hub.
    pub probes: Vec<Probe>,
    /// The time between two heartbeats, from 100 ms to an hour.
    pub heartbeat: Duration,
    /// Where the syncer counts what it does.
    pub metrics: Metrics,
    /// Becomes true once the member's inventory is on the hub.
    pub ready: watch::Sender<bool>,
}

impl Options {
    /// The defaults, for the SyncTarget of this name.
    pub fn new(target: impl Into<String>) -> Self {
        Self {
            target: target.into(),
            hub_kubeconfig: None,
            kubeconfig: None,
            context: None,
            probes: Vec::new(),
            heartbeat: Duration::from_secs(10),
            metrics: Metrics::default(),
            ready: watch::Sender::new(false),
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let target = &self.target;
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
        let mut names: Vec<_> = self.probes.iter().map(Probe::name).collect();
        names.sort_unstable();
        Err(Error::Options(
            if !target.starts_with(char::is_alphanumeric) || !target.chars().all(is_plain) {
                format!(
                    "{target:?} is no name of a SyncTarget: give the name that `berth join` was given"
                )
            } else if !(Duration::from_millis(100)..=Duration::from_hours(1))
                .contains(&self.heartbeat)
            {
                format!("the heartbeat must be from 100ms to 1h, not {:?}", self.heartbeat)
            } else if let Some([name, _]) = names.windows(2).find(|pair| pair[0] == pair[1]) {
                format!("two probes are named {name:?}: give each a name of its own")
            } else {
                return Ok(());
            },
        ))
    }
}

/// A place to which round trips are measured, written `NAME=HOST:PORT`.
///
/// ```
/// let probe: berth_syncer::Probe = "paris=edge.example.com:443".parse()?;
/// assert_eq!((probe.name(), probe.address()), ("paris", "edge.example.com:443"));
/// assert!("paris=edge.example.com".parse::<berth_syncer::Probe>().is_err());
/// # Ok::<(), berth_syncer::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    name: String,
    address: String,
}

impl Probe {
    /// Its key in the target's `status.latencies`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The host and the TCP port.
    pub fn address(&self) -> &str {
        &self.address
    }

    pub(crate) fn of_hub(host: &str, port: u16) -> Self {
        Self { name: HUB.to_owned(), address: format!("{host}:{port}") }
    }
}

impl FromStr for Probe {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_address = |address: &str| {
            address.rsplit_once(':').is_some_and(|(host, port)| {
                !host.is_empty()
                    && !host.contains(['/', ' '])
                    && port.parse::<u16>().is_ok_and(|port| port > 0)
            })
        };
        match text.split_once('=') {
            Some((HUB, _)) => {
                Err(Error::Options("the hub is always measured: use another name".to_owned()))
            }
            Some((name, address)) if !name.is_empty() && is_address(address) => {
                Ok(Self { name: name.to_owned(), address: address.to_owned() })
            }
            _ => Err(Error::Options(
                "write NAME=HOST:PORT, such as paris=edge.example.com:443".to_owned(),
            )),
        }
    }
}
