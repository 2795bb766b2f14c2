//! What the parts of the stand-in share.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use berth_sandbox::{ApiServer, Sandbox};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::faults::Faults;
use crate::front::Caller;
use crate::store::etcd::Etcd;
use crate::store::{Server, World};
use crate::{Error, Fault, Shard};

#[derive(Debug)]
pub(crate) struct State {
    pub(crate) sandbox: Sandbox,
    pub(crate) lag: Duration,
    pub(crate) front_url: String,
    pub(crate) admission_url: String,
    pub(crate) admin_token: String,
    /// A secret, which guards the address of admission and is the key of the export of Workspaces.
    pub(crate) salt: String,
    pub(crate) shards: [ShardState; 2],
    pub(crate) stopping: CancellationToken,
    pub(crate) world: Locked<World>,
    /// Signals each change of the world.
    pub(crate) changed: watch::Sender<()>,
    pub(crate) faults: Locked<Faults>,
    pub(crate) processes: Locked<HashMap<String, ApiServer>>,
    pub(crate) tokens: Recent<Caller>,
    /// The user of each client certificate that was issued, by its DER.
    pub(crate) users: Locked<HashMap<Vec<u8>, Caller>>,
    pub(crate) verdicts: Recent<bool>,
}

#[derive(Debug)]
pub(crate) struct ShardState {
    pub(crate) url: String,
    pub(crate) process: berth_sandbox::Etcd,
    pub(crate) etcd: Etcd,
    /// Cuts the watches that are open now.
    pub(crate) watches: Locked<CancellationToken>,
}

impl State {
    pub(crate) fn shard(&self, shard: Shard) -> &ShardState {
        &self.shards[shard.index()]
    }

    pub(crate) fn strikes(&self, fault: Fault) -> bool {
        self.faults.lock().strikes(fault)
    }

    /// Holds a request up for as long as its shard hangs.
    pub(crate) async fn hang(&self, shard: Shard) {
        let fault = Fault::ShardHung(shard);
        self.strikes(fault);
        while self.faults.lock().lasts(fault) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// The API server of a logical cluster.
    pub(crate) fn server(&self, cluster: &str) -> Result<Server, Error> {
        let server =
            self.world.lock().clusters.get(cluster).and_then(|cluster| cluster.server.clone());
        server.ok_or_else(|| Error::UnknownWorkspace(cluster.to_owned()))
    }

    /// Waits until the world holds every write that a shard has confirmed.
    pub(crate) async fn catch_up(&self, shard: Shard) -> Result<(), Error> {
        let mut changed = self.changed.subscribe();
        let wait = async {
            // A fresh etcd is at revision 1 with nothing written.
            let revision = self.shard(shard).etcd.revision().await?;
            while self.world.lock().logs[shard.index()].head().max(1) < revision {
                let _ = changed.changed().await;
            }
            Ok(())
        };
        let late = |_| Error::Etcd("its watch has fallen behind".into());
        tokio::time::timeout(Duration::from_mins(1), wait).await.map_err(late)?
    }

    pub(crate) async fn catch_up_everywhere(&self) -> Result<(), Error> {
        futures::future::try_join_all(Shard::ALL.map(|shard| self.catch_up(shard))).await.map(drop)
    }
}

/// A mutex that outlives the panic of a test.
#[derive(Debug, Default)]
pub(crate) struct Locked<T>(Mutex<T>);

impl<T> Locked<T> {
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Answers that are reused for a while.
#[derive(Debug)]
pub(crate) struct Recent<T> {
    life: Duration,
    answers: Locked<HashMap<String, (Instant, T)>>,
}

impl<T: Clone> Recent<T> {
    pub(crate) fn new(life: Duration) -> Self {
        Self { life, answers: Locked::default() }
    }

    pub(crate) fn get(&self, question: &str) -> Option<T> {
        let mut answers = self.answers.lock();
        answers.retain(|_, (since, _)| since.elapsed() < self.life);
        answers.get(question).map(|(_, answer)| answer.clone())
    }

    pub(crate) fn put(&self, question: String, answer: T) {
        self.answers.lock().insert(question, (Instant::now(), answer));
    }
}
