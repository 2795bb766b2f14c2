//! Tells a hub that was restored from a backup from one that has merely lost a page.
//!
//! A page's generation cannot: it climbs again after a restore, and starts again when the page is made again.
//! So the syncer counts its own changes, and writes the count into its target's status. Nobody else writes that,
//! so it goes back only when the hub does.

use serde::{Deserialize, Serialize};

/// How far the hub is known to have come. It is stored on the member, so later versions must be able to read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct History {
    /// The SyncTarget that has stored `confirmed`.
    target_uid: String,
    /// The last checkpoint that the hub is known to have stored.
    pub(crate) confirmed: i64,
    /// When the hub was found to be older than the member, until that is resolved.
    pub(crate) restore: Option<String>,
}

impl History {
    /// Whether a target that was read after this history was taken has lost a checkpoint.
    pub(crate) fn is_ahead_of(&self, target_uid: &str, checkpoint: i64) -> bool {
        // A SyncTarget that is made again starts without one.
        checkpoint < self.confirmed && (target_uid == self.target_uid || checkpoint > 0)
    }

    /// Notes the checkpoint that the hub has.
    pub(crate) fn confirm(&mut self, target_uid: &str, checkpoint: i64) {
        target_uid.clone_into(&mut self.target_uid);
        self.confirmed = checkpoint;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lost_checkpoint_is_a_restore() {
        let mut history = History::default();
        history.confirm("target", 5);
        let read = [("target", 5), ("target", 6), ("made-again", 0)];
        assert_eq!(read.map(|(uid, at)| history.is_ahead_of(uid, at)), [false; 3]);
        let read = [("target", 4), ("target", 0), ("earlier", 2)];
        assert_eq!(read.map(|(uid, at)| history.is_ahead_of(uid, at)), [true; 3]);
    }
}
