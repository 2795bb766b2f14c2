//! The target's allocation on the hub, put together from its pages.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_placement_api::layout::page_index;
use berth_placement_api::{AllocatedShare, ShareReport, TargetAllocation};

/// A share, and the page that lists it.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Listed {
    /// The page's index.
    pub page: u32,
    /// The page's uid. With the share's generation, it tells this order from every other.
    pub page_uid: String,
    /// The share.
    pub share: AllocatedShare,
}

/// What the hub says of one share.
#[derive(Clone, Debug)]
pub enum Wanted {
    /// It is allocated, or withdrawn.
    Share(Arc<Listed>),
    /// No page lists it, which is no order to remove it.
    Gone,
    /// The pages have not been read or cannot be, two of them list it, or it is another target's.
    Unknown,
}

#[derive(Debug)]
pub(crate) struct Page {
    pub(crate) uid: String,
    claim: String,
    pub(crate) shares: Vec<Arc<Listed>>,
    /// As the hub has them.
    pub(crate) reports: Vec<ShareReport>,
}

/// All the pages of one target.
#[derive(Debug, Default)]
pub struct Allocation {
    /// How often they have been listed.
    listing: u64,
    is_current: bool,
    /// `None` for one that is malformed.
    pages: BTreeMap<u32, Option<Page>>,
    by_name: BTreeMap<String, Vec<Arc<Listed>>>,
}

impl Allocation {
    /// Takes a complete list of the pages, by name. One that is malformed is `None`.
    pub fn replace(&mut self, all: Vec<(String, Option<TargetAllocation>)>) {
        *self = Self { listing: self.listing + 1, is_current: true, ..Self::default() };
        for (name, page) in all {
            self.put(&name, page);
        }
    }

    /// Takes a page that has changed, and returns the names of the shares that changed with it.
    pub fn put(&mut self, name: &str, page: Option<TargetAllocation>) -> Vec<String> {
        let Some(index) = page_index(name) else { return Vec::new() };
        let page = page.map(|page| {
            let (claim, uid) = (page.claim(), page.metadata.uid.unwrap_or_default());
            let listed = |share| Arc::new(Listed { page: index, page_uid: uid.clone(), share });
            let shares = page.spec.shares.into_iter().map(listed).collect();
            Page { uid, claim, shares, reports: page.status.shares }
        });
        let new = page.iter().flat_map(|it| it.shares.clone()).collect();
        let old = self.pages.insert(index, page).flatten();
        self.index(old, new)
    }

    /// Takes the deletion of a page, and returns the names of its shares.
    pub fn remove(&mut self, name: &str) -> Vec<String> {
        let old = page_index(name).and_then(|index| self.pages.remove(&index)).flatten();
        self.index(old, Vec::new())
    }

    /// Notes that the watch has failed. What it last showed stays in force.
    pub fn lose(&mut self) {
        self.is_current = false;
    }

    /// Whether the pages have been listed.
    pub fn is_listed(&self) -> bool {
        self.listing > 0
    }

    /// The names of the shares.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.by_name.keys()
    }

    /// What the hub says of a share to the target with this uid.
    pub fn wanted(&self, name: &str, target_uid: &str) -> Wanted {
        match self.by_name.get(name).map(Vec::as_slice) {
            Some([listed])
                if listed.share.cluster_uid.as_ref().is_none_or(|it| it == target_uid) =>
            {
                Wanted::Share(listed.clone())
            }
            None if self.is_whole() => Wanted::Gone,
            _ => Wanted::Unknown,
        }
    }

    pub(crate) fn lists(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub(crate) fn listing(&self) -> u64 {
        self.listing
    }

    pub(crate) fn is_current(&self) -> bool {
        self.is_current
    }

    /// Whether every page has been read.
    fn is_whole(&self) -> bool {
        self.is_listed() && self.pages.values().all(Option::is_some)
    }

    /// The claim of the first page, if what no page lists is known.
    pub(crate) fn claim(&self) -> Option<&str> {
        Some(self.page(0).filter(|_| self.is_whole())?.claim.as_str())
    }

    pub(crate) fn page(&self, index: u32) -> Option<&Page> {
        self.pages.get(&index)?.as_ref()
    }

    pub(crate) fn page_mut(&mut self, index: u32) -> Option<&mut Page> {
        self.pages.get_mut(&index)?.as_mut()
    }

    pub(crate) fn pages(&self) -> impl Iterator<Item = (u32, &Page)> {
        self.pages.iter().filter_map(|(index, page)| Some((*index, page.as_ref()?)))
    }

    fn index(&mut self, old: Option<Page>, new: Vec<Arc<Listed>>) -> Vec<String> {
        let old = old.map(|page| page.shares).unwrap_or_default();
        let gone = old.iter().filter(|it| !new.contains(it));
        let changed = gone.chain(new.iter().filter(|it| !old.contains(it)));
        let changed = changed.map(|it| it.share.name.clone()).collect();
        for listed in &old {
            let all = self.by_name.entry(listed.share.name.clone()).or_default();
            all.retain(|it| it.page != listed.page);
            if all.is_empty() {
                self.by_name.remove(&listed.share.name);
            }
        }
        for listed in new {
            self.by_name.entry(listed.share.name.clone()).or_default().push(listed);
        }
        changed
    }
}
