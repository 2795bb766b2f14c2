//! Waiting for the hub, by asking again.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{Error, Note, Notes};

const FIRST_PAUSE: Duration = Duration::from_millis(40);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Quicker waits are not worth a line.
const QUIET: Duration = Duration::from_millis(500);

/// One of several things that a command waits for.
pub(crate) struct Awaited {
    /// It follows "waiting for".
    pub(crate) what: String,
    /// What holds it up, if that is known.
    pub(crate) why: Option<String>,
}

impl Awaited {
    fn line(&self) -> String {
        self.why.as_ref().map_or_else(|| self.what.clone(), |why| format!("{}: {why}", self.what))
    }
}

/// Paces one wait, and ends it.
pub(crate) struct Patience<'a> {
    started: Instant,
    limit: Duration,
    pause: Duration,
    told: BTreeSet<String>,
    notes: Notes<'a>,
}

impl<'a> Patience<'a> {
    pub(crate) fn new(limit: Duration, notes: Notes<'a>) -> Self {
        Self { started: Instant::now(), limit, pause: FIRST_PAUSE, told: BTreeSet::new(), notes }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Pauses before the next look, or fails if the time is up. `what` follows "waiting for".
    pub(crate) async fn wait_for(&mut self, what: &str) -> Result<(), Error> {
        self.wait_for_each(&[Awaited { what: what.to_owned(), why: None }]).await
    }

    /// The same for several things. Each gets a line when it changes, and the error only names them.
    pub(crate) async fn wait_for_each(&mut self, all: &[Awaited]) -> Result<(), Error> {
        let Some(left) = self.limit.checked_sub(self.elapsed()) else {
            self.tell(all.iter().filter(|it| it.why.is_some()));
            let names: Vec<_> = all.iter().map(|it| it.what.clone()).collect();
            let (limit, what) = (self.limit, some_of(&names));
            return Err(Error::Unfinished(format!(
                "gave up after {limit:?} of waiting for {what}"
            )));
        };
        if self.elapsed() >= QUIET {
            self.tell(all.iter());
        }
        sleep(self.pause.min(left)).await;
        self.pause = (self.pause * 3 / 2).min(LONGEST_PAUSE);
        Ok(())
    }

    fn tell<'b>(&mut self, all: impl Iterator<Item = &'b Awaited>) {
        let before = std::mem::take(&mut self.told);
        for line in all.map(Awaited::line) {
            if !before.contains(&line) {
                (self.notes)(Note::Waiting(line.clone()));
            }
            self.told.insert(line);
        }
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

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[test]
    fn each_thing_gets_a_line_only_when_it_changes() {
        let heard = Mutex::new(Vec::new());
        let notes = |note| heard.lock().unwrap().push(note);
        let mut patience = Patience::new(Duration::ZERO, &notes);
        let awaited = |what: &str, why: &str| Awaited { what: what.into(), why: Some(why.into()) };
        for why in ["x", "x", "y"] {
            patience.tell([awaited("a", "x"), awaited("b", why)].iter());
        }
        let lines = ["a: x", "b: x", "b: y"].map(|it| Note::Waiting(it.into()));
        assert_eq!(*heard.lock().unwrap(), lines);
    }
}
