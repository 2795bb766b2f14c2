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
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// By a workspace's URL, where that is known.
    shards: HashMap<String, String>,
    /// Those shards, or else URLs.
    silent: HashSet<String>,
}

impl Silence {
    pub(crate) fn new(patience: Duration) -> Self {
        Self { patience, state: Mutex::default() }
    }

    pub(crate) fn locate(&self, url: String, shard: &str) {
        self.state().shards.insert(url, shard.to_owned());
    }

    /// A client that fails if an answer does not begin in time, and from then on fails at once.
    pub(crate) fn guard(self: &Arc<Self>, client: Client, url: String) -> Client {
        let (namespace, silence) = (client.default_namespace().to_owned(), self.clone());
        let service = tower::service_fn(move |request| {
            let (client, silence, url) = (client.clone(), silence.clone(), url.clone());
            async move {
                let late = Error::Timeout(silence.patience);
                let Some(deadline) = silence.deadline(&url) else { return Err(late.into()) };
                let Ok(answer) = tokio::time::timeout(deadline, client.send(request)).await else {
                    let mut state = silence.state();
                    let key = state.shards.get(&url).unwrap_or(&url).clone();
                    state.silent.insert(key);
                    return Err(late.into());
                };
                Ok::<_, tower::BoxError>(answer?)
            }
        });
        Client::new(service, namespace)
    }

    fn deadline(&self, url: &str) -> Option<Duration> {
        let state = self.state();
        if state.silent.contains(state.shards.get(url).map_or(url, String::as_str)) {
            return None;
        }
        // It may be on the shard that hangs, and the user has waited for that already.
        let is_suspect = !state.silent.is_empty() && !state.shards.contains_key(url);
        Some(if is_suspect { self.patience / 3 } else { self.patience })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
