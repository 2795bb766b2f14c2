//! Work on other cores. No result depends on how many there are, or on timing.

use std::convert::identity;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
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

/// Whether work on so many items is shared with another thread.
pub(crate) fn is_shared(items: usize) -> bool {
    threads_for(items) > 1
}

/// Runs `lead`, while another thread works on the items that it hands over. The results are those
/// that were done when it ended, which may be none.
pub(crate) fn behind<T: Send, R: Send>(
    lead: impl FnOnce(&dyn Fn(Vec<T>)),
    work: impl Fn(T) -> R + Send,
) -> Vec<R> {
    let has_ended = &AtomicBool::new(false);
    thread::scope(|scope| {
        let (sender, batches) = mpsc::channel();
        let helper = thread::Builder::new().spawn_scoped(scope, move || {
            let items = batches.iter().take_while(|_| !has_ended.load(Ordering::Relaxed)).flatten();
            items.map(work).collect()
        });
        lead(&|batch| drop(sender.send(batch)));
        has_ended.store(true, Ordering::Relaxed);
        drop(sender);
        helper.ok().and_then(|helper| helper.join().ok()).unwrap_or_default()
    })
}

/// Does two jobs of so many items each, side by side if that is worth a thread.
pub(crate) fn beside<A, B: Send>(
    items: usize,
    first: impl FnOnce() -> A,
    second: impl Fn() -> B + Sync,
) -> (A, B) {
    thread::scope(|scope| {
        let start = || thread::Builder::new().spawn_scoped(scope, &second).ok();
        let helper = is_shared(items).then(start).flatten();
        (first(), helper.and_then(|helper| helper.join().ok()).unwrap_or_else(&second))
    })
}

/// The result for each item, in order.
pub(crate) fn map<T: Send, R: Send>(items: &mut [T], work: impl Fn(&mut T) -> R + Sync) -> Vec<R> {
    let threads = threads_for(items.len());
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let jobs = Mutex::new(items.chunks_mut(BATCH).zip(results.chunks_mut(BATCH)));
    let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
    let worker = || {
        while let Some((batch, results)) = next() {
            batch.iter_mut().zip(results).for_each(|(item, result)| *result = Some(work(item)));
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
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
            assert_eq!(map(&mut items.clone(), |item| *item * 2), doubled);
            let mut consumed = Vec::new();
            ahead(&items, |&item| item, |item, prepared| consumed.push(item + prepared));
            assert_eq!(consumed, doubled);
            let lead =
                |hand_over: &dyn Fn(_)| items.chunks(7).for_each(|it| hand_over(it.to_vec()));
            assert_eq!(beside(size, || items.len(), || items.clone()), (size, items.clone()));
            assert!(doubled.starts_with(&behind(lead, |item: usize| item * 2)));
        }
    }
}
