//! The SyncTargets of one name that a member has served.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// So many earlier uids are remembered, besides those that a share's record still names.
const MOST_PREVIOUS: usize = 8;

/// Their uids.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TargetUids {
    pub(crate) current: String,
    /// The oldest first.
    pub(crate) previous: Vec<String>,
}

impl TargetUids {
    /// The uids once the member serves `current`, and has records of shares for the targets `recorded`.
    pub(crate) fn serving(&self, current: &str, recorded: &BTreeSet<&str>) -> Self {
        let known = || self.previous.iter().chain([&self.current]).map(String::as_str);
        let unknown = recorded.iter().copied().filter(|uid| known().all(|it| it != *uid));
        let all: Vec<_> =
            unknown.chain(known()).filter(|uid| !uid.is_empty() && *uid != current).collect();
        let first = all.len().saturating_sub(MOST_PREVIOUS);
        let kept =
            all.iter().enumerate().filter(|(at, uid)| *at >= first || recorded.contains(*uid));
        let previous = kept.map(|(_, uid)| (*uid).to_owned()).collect();
        Self { current: current.to_owned(), previous }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_eight_are_remembered_and_any_that_a_record_names() {
        let recorded = BTreeSet::from(["recorded"]);
        let mut uids = TargetUids::default();
        for uid in 0..=10 {
            uids = uids.serving(&uid.to_string(), &recorded);
        }
        assert_eq!(uids.previous, ["recorded", "2", "3", "4", "5", "6", "7", "8", "9"]);
        assert_eq!(uids.serving("10", &recorded), uids);
        assert!(!uids.serving("9", &recorded).previous.contains(&"9".to_owned()));
    }
}
