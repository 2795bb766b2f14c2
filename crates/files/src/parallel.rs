//! Work on all cores, with results in order.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// The bytes of input that make one job: enough to be worth a thread.
pub(crate) const JOB_BYTES: usize = 128 << 10;

/// Does the jobs until `stop` holds. The results are those of the first so many jobs.
pub(crate) fn map<J: Sync, R: Send>(
    jobs: &[J],
    stop: impl Fn() -> bool + Sync,
    work: impl Fn(&J) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let mut results = Vec::new();
        while !stop() {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(job) = jobs.get(index) else { break };
            results.push((index, work(job)));
        }
        results
    };
    let threads = match jobs.len() {
        0 | 1 => 1,
        count => thread::available_parallelism().map_or(1, NonZero::get).min(count),
    };
    let mut results = thread::scope(|scope| {
        // If the system has no thread to spare, this one does all the work.
        let others: Vec<_> = (1..threads)
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, worker).ok())
            .collect();
        let mut results = worker();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Cuts `items` into runs of about [`JOB_BYTES`].
pub(crate) fn jobs<T>(items: &[T], bytes: impl Fn(&T) -> usize) -> Vec<&[T]> {
    let mut total = 0;
    let is_last = |item: &T| {
        total += bytes(item);
        total >= JOB_BYTES && std::mem::take(&mut total) > 0
    };
    items.split_inclusive(is_last).collect()
}
