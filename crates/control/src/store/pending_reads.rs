//! Placements and targets that a decision names, and that the caches lack or know by another uid.
//!
//! A new leader's caches can be behind those of the old one. So absence from them proves nothing, and
//! such an object is read before anything follows from it. Until then the Planner holds its shares.

use std::collections::BTreeMap;

use berth_placement_api::WorkspacePath;
use serde_json::Value;

use super::{Store, Version, Work};
use crate::{Action, Address, Resource};

/// For each object that is to be read, the uid that would make the read needless, if one is known.
#[derive(Debug, Default)]
pub(crate) struct PendingReads(BTreeMap<Address, Option<String>>);

impl PendingReads {
    pub(crate) fn contains(&self, address: &Address) -> bool {
        self.0.contains_key(address)
    }

    pub(crate) fn remove(&mut self, address: &Address) {
        self.0.remove(address);
    }

    /// Drops the read if this is the object that was looked for, and says whether none is left.
    pub(crate) fn clear(&mut self, address: &Address, uid: Option<&str>) -> bool {
        let is_clear =
            self.0.get(address).is_none_or(|wanted| wanted.is_some() && wanted.as_deref() == uid);
        if is_clear {
            self.0.remove(address);
        }
        is_clear
    }

    /// Takes what a read found, and says whether it was waited for.
    pub(crate) fn settle(&mut self, address: &Address, found: Option<&Value>) -> bool {
        let was_doubted = self.0.remove(address).is_some();
        if let Some(object) = found.filter(|_| was_doubted) {
            self.0.insert(address.clone(), Some(Version::of(object).uid));
        }
        was_doubted
    }

    pub(crate) fn within(&self, workspace: &WorkspacePath) -> Vec<Address> {
        self.0.keys().filter(|address| address.workspace == *workspace).cloned().collect()
    }

    pub(crate) fn workspaces(&self) -> impl Iterator<Item = &WorkspacePath> {
        self.0.keys().map(|address| &address.workspace)
    }
}

impl Store {
    /// Asks for a live read unless the cache has it with this uid.
    pub(crate) fn expect(&mut self, address: Address, uid: Option<&str>) {
        let known = self.versions.get(&address);
        if known.is_none_or(|known| uid.is_some_and(|uid| uid != known.uid)) {
            // Two decisions can name two uids, and then neither makes the read needless.
            let wanted =
                self.pending_reads.0.entry(address.clone()).or_insert(uid.map(str::to_owned));
            wanted.take_if(|wanted| Some(wanted.as_str()) != uid);
            self.queue.add(Work::LiveRead(address));
        }
    }

    pub(crate) fn send_live_read(&mut self, work: &Work, address: &Address) {
        let is_current = self.sees(&address.workspace, |sight| match address.resource {
            Resource::Target => sight.provider,
            _ => sight.tenant,
        });
        if is_current && self.pending_reads.contains(address) {
            self.call(work, address.clone(), Action::Get);
        }
    }
}
