//! Work on other cores. No result depends on how many there are, or on timing.

use std::convert::identity;
use std::num::NonZero;
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;

/// So many items are handed over at a time.
const BATCH: usize = 256;
/// Fewer items than this are done before a thread has started.
const WORTH_A_THREAD: usize = 4 * BATCH;

fn threads_for(items: usize) -> usize {
    match items / WORTH_A_THREAD {
        0 => 1,
        worth => thread::available_parallelism().map_or(1, NonZero::get).min(worth + 1),
    }
}

/// Consumes the items in order, while another thread prepares those to come.
pub(crate) fn ahead<T: Sync, R: Send>(
    items: &[T],
    prepare: impl Fn(&T) -> R + Sync,
    mut consume: impl FnMut(&T, R),
) {
    let prepare_all = |batch: &[T]| batch.iter().map(&prepare).collect::<Vec<R>>();
    thread::scope(|scope| {
        let (sender, prepared) = mpsc::channel();
        let helper = move || items.chunks(BATCH).all(|it| sender.send(prepare_all(it)).is_ok());
        // Without a thread the sender is dropped, and this one does all the work.
        if threads_for(items.len()) > 1 {
            drop(thread::Builder::new().spawn_scoped(scope, helper));
        } else {
            drop(helper);
        }
        for batch in items.chunks(BATCH) {
            let results = prepared.recv().unwrap_or_else(|_| prepare_all(batch));
            batch.iter().zip(results).for_each(|(item, result)| consume(item, result));
        }
    });
}

/// The result for each item, in order.
pub(crate) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let jobs = Mutex::new(items.chunks(BATCH).zip(results.chunks_mut(BATCH)));
    let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
    let worker = || {
        while let Some((batch, results)) = next() {
            batch.iter().zip(results).for_each(|(item, result)| *result = Some(work(item)));
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads_for(items.len()) {
            drop(thread::Builder::new().spawn_scoped(scope, worker));
        }
        worker();
    });
    // Unlike `flatten`, this collects in place.
    results.into_iter().map_while(identity).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_order_at_any_size() {
        for size in [0, 1, BATCH + 1, 10 * WORTH_A_THREAD + 1] {
            let items: Vec<usize> = (0..size).collect();
            let doubled: Vec<usize> = items.iter().map(|item| item * 2).collect();
            assert_eq!(map(&items, |item| item * 2), doubled);
            let mut consumed = Vec::new();
            ahead(&items, |&item| item, |item, prepared| consumed.push(item + prepared));
            assert_eq!(consumed, doubled);
        }
    }
}
