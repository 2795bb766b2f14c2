//! Work on all cores, with results in order.

use rayon::prelude::*;

/// The bytes of input that make one job: enough to be worth a thread.
pub(crate) const JOB_BYTES: usize = 128 << 10;

/// So many jobs are done before the next look at whether to stop.
const JOBS_AT_A_TIME: usize = 64;

/// Does the jobs until `stop` holds. The results are those of the first so many jobs.
pub(crate) fn map<J: Sync, R: Send>(
    jobs: &[J],
    stop: impl Fn() -> bool,
    work: impl Fn(&J) -> R + Sync,
) -> Vec<R> {
    // Most files are one job, and start no thread.
    if let [job] = jobs {
        return vec![work(job)];
    }
    let waves = jobs.chunks(JOBS_AT_A_TIME).take_while(|_| !stop());
    waves.flat_map(|wave| wave.par_iter().map(&work).collect::<Vec<_>>()).collect()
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
