//! What a member still runs for a target, read and removed with no hub.

use std::fmt;
use std::sync::Arc;

use berth_placement_api::{AllocatedShare, ManifestRef};
use tokio::task::JoinSet;

use crate::client::{SETTINGS, Server};
use crate::context::Context;
use crate::member::records::Stored;
use crate::member::{owners, watches};
use crate::share::Record;
use crate::{Error, Options, reconcile};

/// One share that a member still runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Leftover {
    /// The order that the member last followed.
    pub share: AllocatedShare,
    /// The objects that a removal deletes.
    pub objects: Vec<ManifestRef>,
    /// Those that it leaves, because they hold data.
    pub data: Vec<ManifestRef>,
}

/// The shares that a member's own records list for one target.
pub struct Leftovers {
    context: Arc<Context>,
    /// The watches, which start with the first removal.
    tasks: JoinSet<()>,
}

impl Leftovers {
    /// Reads the records that the syncer of `target` has kept on a member.
    ///
    /// # Errors
    /// If the member refuses, or cannot be reached.
    pub async fn read(member: kube::Client, target: &str) -> Result<Self, Error> {
        let member = Server::new(member, SETTINGS);
        let stored = Stored::load(&member, target).await;
        let stored = stored.map_err(|fault| Error::Records(fault.to_string()))?;
        let nowhere = tower::service_fn(|_| {
            std::future::ready(Err::<http::Response<kube::client::Body>, _>("there is no hub"))
        });
        let hub = Server::new(kube::Client::new(nowhere, ""), SETTINGS);
        let context = Arc::new(Context::new(Options::new(target), hub, member, stored));
        Ok(Self { context, tasks: JoinSet::new() })
    }

    /// The shares that hold objects.
    pub fn shares(&self) -> Vec<Leftover> {
        let leftover = |record: &Record| {
            let ids = |is_data: bool| {
                let entries = record.entries.iter().filter(|it| it.is_data() == is_data);
                entries.map(|it| it.id.clone()).collect()
            };
            Leftover { share: record.to_accepted().share, objects: ids(false), data: ids(true) }
        };
        self.context.cache().records().filter(|it| it.is_running()).map(leftover).collect()
    }

    /// Takes the next step in removing every share, as a syncer does that is told to keep the data.
    ///
    /// It gives what is still to wait for, in words. Call it until that is nothing. No syncer may run meanwhile.
    pub async fn remove(&mut self) -> Vec<String> {
        if self.tasks.is_empty() {
            watches::start(&self.context, &mut self.tasks);
            self.tasks.spawn(owners::follow(self.context.clone()));
        }
        let shares: Vec<_> = {
            let cache = self.context.cache();
            // Until then, a workload would seem to have no pods, and its Secrets would go before they have stopped.
            if !cache.pods.current || !owners::to_look_up(&cache, false).is_empty() {
                return vec!["the member's pods to be listed".to_owned()];
            }
            cache.records().map(|it| (it.name.clone(), it.to_accepted().share)).collect()
        };
        let mut awaited = Vec::new();
        for (name, share) in shares {
            let why = match Box::pin(reconcile::remove_by_hand(&self.context, &name)).await {
                Ok(left) => left.map(|why| why.message),
                Err(fault) => Some(fault.to_string()),
            };
            awaited.extend(why.map(|why| format!("{share} to be removed: {why}")));
        }
        awaited
    }
}

impl fmt::Debug for Leftovers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Leftovers").field(&self.context.options.target).finish()
    }
}
