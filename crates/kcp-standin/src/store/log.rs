//! The changes of one shard, from which watches are served.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use super::Stored;

const KEPT: usize = 10_000;

/// An object before and after one write.
#[derive(Debug)]
pub(crate) struct LogEntry {
    pub(crate) revision: u64,
    pub(crate) before: Option<Arc<Stored>>,
    pub(crate) after: Option<Arc<Stored>>,
}

/// The latest changes of all workspaces on a shard, in etcd's order.
#[derive(Debug, Default)]
pub(crate) struct Log {
    changes: VecDeque<LogEntry>,
    head: u64,
    /// The last revision whose change has been forgotten.
    forgotten: u64,
    /// The revisions that clients were told. Both shards count from 1, so only this tells theirs apart.
    issued: BTreeSet<u64>,
}

impl Log {
    pub(super) fn append(&mut self, revision: u64, change: Option<LogEntry>) {
        self.head = revision;
        self.changes.extend(change);
        if self.changes.len() > KEPT
            && let Some(oldest) = self.changes.pop_front()
        {
            self.forgotten = oldest.revision;
            self.issued = self.issued.split_off(&oldest.revision);
        }
    }

    pub(crate) fn head(&self) -> u64 {
        self.head
    }

    /// Notes that a client may come back with this revision.
    pub(crate) fn issue(&mut self, revision: u64) {
        self.issued.insert(revision);
    }

    pub(crate) fn was_issued(&self, revision: u64) -> bool {
        self.issued.contains(&revision)
    }

    /// Makes every revision that clients hold too old.
    pub(crate) fn expire(&mut self) {
        self.issued.clear();
    }

    /// The changes after a revision, unless some have been forgotten.
    pub(crate) fn after(&self, revision: u64) -> Option<impl Iterator<Item = &LogEntry>> {
        let start = self.changes.partition_point(|change| change.revision <= revision);
        (revision >= self.forgotten).then(|| self.changes.range(start..))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_misses_nothing_or_is_told() {
        let mut log = Log::default();
        let last = KEPT as u64 + 5;
        for revision in 1..=last {
            log.append(revision, Some(LogEntry { revision, before: None, after: None }));
            log.issue(revision);
        }
        assert!(log.after(4).is_none() && !log.was_issued(4));
        assert!(log.after(5).unwrap().map(|change| change.revision).eq(6..=last));
        assert_eq!(log.after(last).unwrap().count(), 0);
    }
}
