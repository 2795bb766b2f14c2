//! Waiting for the hub, by asking again.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{Error, Note, Notes};

const FIRST_PAUSE: Duration = Duration::from_millis(40);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Quicker waits are not worth a line.
const QUIET: Duration = Duration::from_millis(500);

/// Paces one wait, and ends it.
pub(crate) struct Patience<'a> {
    started: Instant,
    limit: Duration,
    pause: Duration,
    told: String,
    notes: Notes<'a>,
}

impl<'a> Patience<'a> {
    pub(crate) fn new(limit: Duration, notes: Notes<'a>) -> Self {
        Self { started: Instant::now(), limit, pause: FIRST_PAUSE, told: String::new(), notes }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Pauses before the next look, or fails if the time is up. `what` follows "waiting for".
    pub(crate) async fn wait_for(&mut self, what: &str) -> Result<(), Error> {
        let Some(left) = self.limit.checked_sub(self.elapsed()) else {
            let limit = self.limit;
            return Err(Error::Unfinished(format!(
                "gave up after {limit:?} of waiting for {what}"
            )));
        };
        if self.told != what && self.elapsed() >= QUIET {
            what.clone_into(&mut self.told);
            (self.notes)(Note::Waiting(what.to_owned()));
        }
        sleep(self.pause.min(left)).await;
        self.pause = (self.pause * 3 / 2).min(LONGEST_PAUSE);
        Ok(())
    }

    /// The result of a look, or after a pause `None` if the hub is away for a moment.
    pub(crate) async fn tolerate<T>(&mut self, look: Result<T, Error>) -> Result<Option<T>, Error> {
        match look {
            Err(error) if error.is_passing() => match self.wait_for("the hub to answer").await {
                Ok(()) => Ok(None),
                Err(_) => Err(error),
            },
            other => other.map(Some),
        }
    }
}

/// The first few of some items, and how many more there are.
pub(crate) fn some_of(items: &[String]) -> String {
    const SHOWN: usize = 5;
    match items.split_at_checked(SHOWN) {
        Some((first, rest @ [_, ..])) => format!("{}; and {} more", first.join("; "), rest.len()),
        _ => items.join("; "),
    }
}
