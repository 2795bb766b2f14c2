//! When work is worth sharing with other cores. No result depends on how many there are, or on timing.

use std::sync::mpsc;

use rayon::prelude::*;

/// Fewer items than this are done before another thread has woken.
const WORTH_A_THREAD: usize = 1024;

/// Whether work on so many items is shared with another thread.
pub(crate) fn is_shared(items: usize) -> bool {
    items >= WORTH_A_THREAD && rayon::current_num_threads() > 1
}

/// Does two jobs of so many items each.
pub(crate) fn join<A, B: Default + Send>(
    items: usize,
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if !is_shared(items) {
        return (first(), second());
    }
    // The first job stays on this core, whose cache holds what it works on.
    let mut other = B::default();
    let own = rayon::in_place_scope(|scope| {
        scope.spawn(|_| other = second());
        first()
    });
    (own, other)
}

/// Consumes the items in order, while another thread prepares those to come.
pub(crate) fn pipeline<T: Sync, R: Send>(
    items: &[T],
    prepare: impl Fn(&T) -> R + Sync,
    mut consume: impl FnMut(&T, R),
) {
    let mut batches = items.chunks(WORTH_A_THREAD);
    let mut batch = batches.next().unwrap_or_default();
    let mut prepared: Vec<R> = batch.iter().map(&prepare).collect();
    while !batch.is_empty() {
        let next = batches.next().unwrap_or_default();
        ((), prepared) = join(
            next.len(),
            || batch.iter().zip(prepared).for_each(|(item, result)| consume(item, result)),
            || next.iter().map(&prepare).collect(),
        );
        batch = next;
    }
}

/// Runs `produce`, while other threads work on the items that it hands over. The results are in no order.
pub(crate) fn offload<T: Send, R: Send>(
    produce: impl FnOnce(&dyn Fn(Vec<T>)),
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let (sender, results) = mpsc::channel::<Vec<R>>();
    let work_on = |batch: Vec<T>| drop(sender.send(batch.into_iter().map(&work).collect()));
    rayon::in_place_scope(|scope| produce(&|batch| scope.spawn(|_| work_on(batch))));
    drop(sender);
    results.into_iter().flatten().collect()
}

/// The result for each item, in order.
pub(crate) fn map<T: Send, R: Send>(items: &mut [T], work: impl Fn(&mut T) -> R + Sync) -> Vec<R> {
    if is_shared(items.len()) {
        items.par_iter_mut().map(&work).collect()
    } else {
        items.iter_mut().map(work).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_is_done_once_at_any_size() {
        for size in [0, 1, WORTH_A_THREAD + 1, 10 * WORTH_A_THREAD + 1] {
            let items: Vec<usize> = (0..size).collect();
            let doubled: Vec<usize> = items.iter().map(|item| item * 2).collect();
            assert_eq!(map(&mut items.clone(), |item| *item * 2), doubled);
            let mut consumed = Vec::new();
            pipeline(&items, |&item| item, |item, prepared| consumed.push(item + prepared));
            assert_eq!(consumed, doubled);
            assert_eq!(join(size, || items.len(), || items.clone()), (size, items.clone()));
            let produce =
                |hand_over: &dyn Fn(_)| items.chunks(7).for_each(|it| hand_over(it.to_vec()));
            let mut offloaded = offload(produce, |item: usize| item * 2);
            offloaded.sort_unstable();
            assert_eq!(offloaded, doubled);
        }
    }
}
