//! Makes the member match its allocation: one pass at a time for each share, and several shares at once.

mod apply;
mod deletion;
mod namespace;
mod orphan;
mod pass;
mod pod_security_cache;
mod recover;
mod remove;
mod report;
mod runs;
mod strategy;
mod write;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use berth_receiver::Wanted;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use self::pass::PassState;
pub(crate) use self::pass::remove_by_hand;
use crate::client::Served;
use crate::context::{Cache, Context};
use crate::member::{owners, watches};

/// The more passes are under way, the more records one write covers.
const CONCURRENCY: usize = 32;
/// Changes come in bursts, so all but the first wait this long for more.
const GATHER: Duration = Duration::from_millis(20);

/// Runs passes until `stop`, and then lets those under way finish.
pub(crate) async fn run(context: Arc<Context>, stop: CancellationToken) {
    let mut queue = Queue::default();
    let mut passes = JoinSet::new();
    let mut watches = Watches::default();
    let mut gathers_until = Instant::now();
    loop {
        let mut next = Instant::now() + Duration::from_mins(1);
        {
            let mut cache = context.cache();
            watches.align(&context, &mut cache);
            if queue.knows_enough(&cache) {
                queue.read_news(&mut cache);
                for name in queue.take_due(&cache, &mut next) {
                    let memory = queue.memories.remove(&name).unwrap_or_default();
                    passes.spawn(pass::run(context.clone(), name, memory));
                }
            }
            context.metrics().count_shares(cache.records().count(), queue.troubled().count());
        }
        let finished = tokio::select! {
            () = stop.cancelled() => break,
            Some(finished) = passes.join_next() => Some(finished),
            () = context.shares_changed.notified() => None,
            () = sleep_until(next) => None,
        };
        // Each round goes over all the shares.
        if finished.is_none() || !passes.is_empty() {
            sleep_until(gathers_until).await;
            gathers_until = Instant::now() + GATHER;
        }
        for finished in finished.into_iter().chain(std::iter::from_fn(|| passes.try_join_next())) {
            match finished {
                Ok((name, memory)) => queue.finish(name, memory),
                Err(error) => return tracing::error!(%error, "a pass broke down"),
            }
        }
    }
    while passes.join_next().await.is_some() {}
}

#[derive(Default)]
struct Queue {
    due: HashMap<String, Instant>,
    running: HashSet<String>,
    memories: HashMap<String, PassState>,
    /// The shares that were to be removed when the syncer started. Nothing is applied before they have had a pass.
    first: Option<HashSet<String>>,
}

impl Queue {
    /// After a start, a workload would seem to have no pods until their owners have been looked up.
    fn knows_enough(&self, cache: &Cache) -> bool {
        cache.target.is_some()
            && cache.receiver.allocation().is_listed()
            && cache.pods.current
            && (self.first.is_some() || owners::to_look_up(cache, false).is_empty())
    }

    fn wake(&mut self, name: String, at: Instant) {
        self.due.entry(name).and_modify(|due| *due = at.min(*due)).or_insert(at);
    }

    fn troubled(&self) -> impl Iterator<Item = &String> {
        self.memories.iter().filter(|(_, memory)| memory.troubled).map(|(name, _)| name)
    }

    fn read_news(&mut self, cache: &mut Cache) {
        let news = std::mem::take(&mut cache.news);
        let mut names = news.shares;
        let everything = news.everything || self.first.is_none();
        let touched = cache
            .records()
            .filter(|it| everything || it.uids().any(|uid| news.objects.contains(uid)));
        names.extend(touched.map(|record| record.name.clone()));
        if everything {
            names.extend(cache.receiver.allocation().names().cloned());
        }
        if news.troubled {
            // A pass under way may have looked too early.
            names.extend(self.troubled().chain(&self.running).cloned());
        }
        let now = Instant::now();
        names.into_iter().for_each(|name| self.wake(name, now));
        self.first.get_or_insert_with(|| {
            let leaving = cache.records().filter(|record| is_leaving(cache, &record.name));
            leaving.map(|record| record.name.clone()).collect()
        });
    }

    /// The shares whose passes start now, removals first. Lowers `next` to when another is due.
    fn take_due(&mut self, cache: &Cache, next: &mut Instant) -> Vec<String> {
        let now = Instant::now();
        let may_run = |name: &String| {
            let first = self.first.as_ref().filter(|first| !first.is_empty());
            !self.running.contains(name) && first.is_none_or(|first| first.contains(name))
        };
        let mut due = BTreeSet::new();
        for (name, &at) in self.due.iter().filter(|(name, _)| may_run(name)) {
            if at <= now {
                due.insert((!is_leaving(cache, name), at, name));
            } else {
                *next = at.min(*next);
            }
        }
        let due = due.into_iter().take(CONCURRENCY - self.running.len());
        let names: Vec<_> = due.map(|(_, _, name)| name.clone()).collect();
        for name in &names {
            self.due.remove(name);
            self.running.insert(name.clone());
        }
        names
    }

    fn finish(&mut self, name: String, memory: PassState) {
        self.running.remove(&name);
        if let Some(first) = &mut self.first {
            first.remove(&name);
        }
        if let Some(at) = memory.next {
            self.wake(name.clone(), at);
            self.memories.insert(name, memory);
        }
    }
}

fn is_leaving(cache: &Cache, name: &str) -> bool {
    let (uid, record) = (cache.target_uid().unwrap_or_default(), cache.ledger.records.get(name));
    match cache.receiver.allocation().wanted(name, uid) {
        Wanted::Gone | Wanted::Unknown => false,
        Wanted::Share(listed) => {
            listed.share.is_ending() || record.is_some_and(|it| !it.continues_in(&listed.share))
        }
    }
}

/// One watch for each kind that some share holds.
#[derive(Default)]
struct Watches {
    tasks: JoinSet<()>,
    running: HashMap<(String, String), AbortHandle>,
}

impl Watches {
    fn align(&mut self, context: &Arc<Context>, cache: &mut Cache) {
        let entries = cache.records().flat_map(|record| &record.entries);
        let mut held = BTreeSet::new();
        // There are few kinds, and `collect` would sort all the entries.
        held.extend(entries.map(|it| (&it.api_version, &it.id.kind)));
        self.running.retain(|(api_version, kind), task| {
            let is_held = held.contains(&(api_version, kind));
            if !is_held {
                task.abort();
            }
            is_held
        });
        for (api_version, kind) in held {
            if let Some(served) = cache.known(api_version, kind) {
                self.running.entry((api_version.clone(), kind.clone())).or_insert_with(|| {
                    self.tasks.spawn(watches::applied(context.clone(), served.clone()))
                });
            }
        }
        let is_watched =
            |it: &Served| self.running.contains_key(&(it.api_version.clone(), it.kind.clone()));
        cache.objects.retain_kinds(is_watched);
        while self.tasks.try_join_next().is_some() {}
    }
}
