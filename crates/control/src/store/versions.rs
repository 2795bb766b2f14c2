//! Which version of each object is the newest known, without ever comparing two resourceVersions.
//!
//! The answer to a write is known before the watch tells of it, so the watch can bring older news
//! after it. Every write has a precondition, so the versions that it replaced are known, and their
//! echoes are dropped. News that fits neither is in doubt, and a read settles it.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use berth_placement_api::{Timestamp, WorkspacePath};
use foldhash::HashMap;
use serde_json::Value;

use crate::{Address, Resource, after};

/// No watch is this late with an object that has been deleted.
const BURIED_FOR: Duration = Duration::from_mins(10);

/// One version of one object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Version {
    pub(crate) uid: String,
    pub(crate) resource_version: String,
}

impl Version {
    pub(crate) fn of(object: &Value) -> Self {
        let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default().to_owned();
        Self { uid: text("uid"), resource_version: text("resourceVersion") }
    }
}

#[derive(Debug, Default)]
struct Known {
    version: Version,
    /// Set while the watch has yet to tell of `version`.
    ahead: Option<Box<Ahead>>,
}

#[derive(Debug, Default)]
struct Ahead {
    replaced: Vec<String>,
    /// The watch's latest news that could not be placed.
    unplaced: Option<Version>,
}

/// What to make of news from a watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Freshness {
    Newer,
    Known,
    /// It may be older or newer. Only a read can tell.
    Unordered,
}

#[derive(Debug, Default)]
pub(crate) struct Versions {
    known: BTreeMap<Address, Known>,
    /// By uid, whether the watch may tell of it again.
    tombstones: HashMap<String, bool>,
    burials: VecDeque<(Timestamp, String)>,
}

impl Versions {
    pub(crate) fn get(&self, address: &Address) -> Option<&Version> {
        self.known.get(address).map(|known| &known.version)
    }

    pub(crate) fn is_ahead(&self, address: &Address) -> bool {
        self.known.get(address).is_some_and(|known| known.ahead.is_some())
    }

    pub(crate) fn in_workspace(&self, workspace: &WorkspacePath) -> Vec<(Address, String)> {
        let within = self.known.iter().filter(|(address, _)| address.workspace == *workspace);
        within.map(|(address, known)| (address.clone(), known.version.uid.clone())).collect()
    }

    /// Takes news from the watch.
    pub(crate) fn seen(&mut self, address: &Address, version: Version) -> Freshness {
        match self.tombstones.get(&version.uid) {
            Some(false) => return Freshness::Known,
            Some(true) => drop(self.tombstones.remove(&version.uid)),
            None => {}
        }
        if let Some(known) = self.known.get_mut(address) {
            if known.version == version {
                known.ahead = None;
                return Freshness::Known;
            }
            match &mut known.ahead {
                Some(ahead) if ahead.replaced.contains(&version.resource_version) => {
                    return Freshness::Known;
                }
                Some(ahead) if address.resource.is_own() => {
                    ahead.unplaced = Some(version);
                    return Freshness::Unordered;
                }
                _ => {}
            }
        }
        self.known.insert(address.clone(), Known { version, ahead: None });
        Freshness::Newer
    }

    /// Takes the answer to a call that was sent when `before` was the newest, and says whether it is news.
    pub(crate) fn answered(
        &mut self,
        address: &Address,
        before: Option<&Version>,
        version: Version,
    ) -> bool {
        if self.tombstones.contains_key(&version.uid) || self.get(address) != before {
            return false;
        }
        let known = self.known.entry(address.clone()).or_default();
        if known.version == version {
            return false;
        }
        let mut ahead = known.ahead.take().unwrap_or_default();
        ahead.replaced.push(std::mem::take(&mut known.version.resource_version));
        known.ahead = Some(ahead).filter(|ahead| ahead.unplaced.as_ref() != Some(&version));
        known.version = version;
        true
    }

    /// Forgets an object that is gone, and says whether it was the one known at this address.
    pub(crate) fn gone(&mut self, address: &Address, uid: &str, now: Timestamp) -> bool {
        while let Some((_, uid)) = self.burials.pop_front_if(|(until, _)| *until <= now) {
            self.tombstones.remove(&uid);
        }
        // Others' objects can come back with the same uid, as a Secret does when it regains its label.
        if address.resource.is_own() && !self.tombstones.contains_key(uid) {
            self.tombstones.insert(uid.to_owned(), false);
            self.burials.push_back((after(now, BURIED_FOR), uid.to_owned()));
        }
        let known = self.get(address);
        let is_it = known.is_some_and(|known| known.uid == uid || !address.resource.is_own());
        is_it && self.known.remove(address).is_some()
    }

    /// The same on the watch's word. Content is hidden while its provider is unbound, and comes back with its uid.
    pub(crate) fn left_view(&mut self, address: &Address, uid: &str, now: Timestamp) -> bool {
        let was_known = self.gone(address, uid, now);
        if address.resource == Resource::Content {
            self.tombstones.insert(uid.to_owned(), true);
        }
        was_known
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page() -> Address {
        Address::new(Resource::Allocation, &WorkspacePath::root(), "fra", "page-0")
    }

    fn version(resource_version: &str) -> Version {
        Version { uid: "u".into(), resource_version: resource_version.into() }
    }

    fn written_twice() -> Versions {
        let mut versions = Versions::default();
        assert!(versions.answered(&page(), None, version("a")));
        assert!(versions.answered(&page(), Some(&version("a")), version("b")));
        versions
    }

    #[test]
    fn the_echoes_of_own_writes_are_no_news() {
        let mut versions = written_twice();
        let news = ["a", "b", "c"].map(|it| versions.seen(&page(), version(it)));
        assert_eq!(news, [Freshness::Known, Freshness::Known, Freshness::Newer]);
    }

    #[test]
    fn an_answer_that_the_watch_has_overtaken_is_no_news() {
        let mut versions = Versions::default();
        versions.seen(&page(), version("b"));
        assert!(!versions.answered(&page(), None, version("a")));
        assert_eq!(versions.get(&page()), Some(&version("b")));
    }

    #[test]
    fn a_read_places_what_a_list_brought() {
        let mut versions = written_twice();
        assert_eq!(versions.seen(&page(), version("z")), Freshness::Unordered);
        assert!(versions.answered(&page(), Some(&version("b")), version("z")));
        assert!(!versions.is_ahead(&page()));
    }

    #[test]
    fn a_late_echo_does_not_bring_back_what_was_deleted() {
        let mut versions = written_twice();
        assert!(versions.gone(&page(), "u", Timestamp::UNIX_EPOCH));
        assert_eq!(versions.seen(&page(), version("a")), Freshness::Known);
        assert_eq!(versions.get(&page()), None);
    }
}
