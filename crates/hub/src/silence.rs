//! Waits for a shard that hangs once, and not for each of its workspaces and kinds.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kube::Client;

use crate::Error;

/// Which API roots have not answered in time.
#[derive(Debug)]
pub(crate) struct Silence {
    patience: Duration,
    /// The URL of the workspace that has answered when the hub was connected.
    own: String,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// By a workspace's URL, where that is known.
    shards: HashMap<String, String>,
    /// The shards that have answered, and so are at worst slow.
    heard: HashSet<String>,
    silent: HashSet<String>,
}

impl State {
    /// What stands for the shard of an API root: its name, its own address, or else that root.
    fn shard<'a>(&'a self, url: &'a str) -> &'a str {
        match self.shards.get(url) {
            Some(name) => name,
            None => url.split_once("/services/").map_or(url, |(address, _)| address),
        }
    }
}

impl Silence {
    pub(crate) fn new(patience: Duration, own: String) -> Self {
        Self { patience, own, state: Mutex::default() }
    }

    pub(crate) fn locate(&self, url: String, shard: &str) {
        self.state().shards.insert(url, shard.to_owned());
    }

    /// A client that fails if its shard has begun no answer in time, and from then on fails at once.
    pub(crate) fn guard(self: &Arc<Self>, client: Client, url: String) -> Client {
        let (namespace, silence) = (client.default_namespace().to_owned(), self.clone());
        let service = tower::service_fn(move |request| {
            let (client, silence, url) = (client.clone(), silence.clone(), url.clone());
            async move {
                let answer = tokio::select! {
                    biased;
                    () = silence.given_up(&url) => return Err(Error::Timeout(silence.patience).into()),
                    answer = client.send(request) => answer?,
                };
                let mut state = silence.state();
                let shard = state.shard(&url).to_owned();
                state.heard.insert(shard);
                Ok::<_, tower::BoxError>(answer)
            }
        });
        Client::new(service, namespace)
    }

    /// Ends when a request that begins now is to be given up, which for a shard that has answered is never.
    async fn given_up(&self, url: &str) {
        let deadline = {
            let state = self.state();
            if url != self.own && state.silent.contains(state.shard(url)) {
                return;
            }
            // It may be on the shard that hangs, and the user has waited for that already.
            let is_suspect = !state.silent.is_empty() && !state.shards.contains_key(url);
            if is_suspect { self.patience / 3 } else { self.patience }
        };
        tokio::time::sleep(deadline).await;
        {
            let mut state = self.state();
            let shard = state.shard(url).to_owned();
            if url != self.own && !state.heard.contains(&shard) {
                state.silent.insert(shard);
                return;
            }
        }
        std::future::pending::<()>().await;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
