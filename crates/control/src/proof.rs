//! Placements and targets that a decision names, and that the caches lack or know by another uid.
//!
//! A new leader's caches can be behind those of the old one. So absence from them proves nothing, and
//! such an object is read before anything follows from it. Until then the Planner holds its shares.

use std::collections::BTreeMap;

use berth_placement_api::{PlacementKey, TargetKey, WorkspacePath};
use serde_json::Value;

use crate::queue::Work;
use crate::versions::Version;
use crate::{Action, Address, Controller, Resource};

/// For each object in doubt, the uid that would end the doubt, if one is known.
#[derive(Debug, Default)]
pub(crate) struct Doubts(BTreeMap<Address, Option<String>>);

impl Doubts {
    pub(crate) fn contains(&self, address: &Address) -> bool {
        self.0.contains_key(address)
    }

    pub(crate) fn remove(&mut self, address: &Address) {
        self.0.remove(address);
    }

    /// Ends the doubt if this is the object that was looked for, and says whether none is left.
    pub(crate) fn clear(&mut self, address: &Address, uid: Option<&str>) -> bool {
        let is_clear =
            self.0.get(address).is_none_or(|wanted| wanted.is_some() && wanted.as_deref() == uid);
        if is_clear {
            self.0.remove(address);
        }
        is_clear
    }

    pub(crate) fn within(&self, workspace: &WorkspacePath) -> Vec<Address> {
        self.0.keys().filter(|address| address.workspace == *workspace).cloned().collect()
    }

    pub(crate) fn workspaces(&self) -> impl Iterator<Item = &WorkspacePath> {
        self.0.keys().map(|address| &address.workspace)
    }
}

impl Controller {
    /// Doubts an object unless the cache has it with this uid.
    pub(crate) fn expect(&mut self, address: Address, uid: Option<&str>) {
        let known = self.versions.get(&address);
        if known.is_none_or(|known| uid.is_some_and(|uid| uid != known.uid)) {
            // Two decisions can name two uids, and then neither ends the doubt.
            let wanted = self.doubts.0.entry(address.clone()).or_insert(uid.map(str::to_owned));
            wanted.take_if(|wanted| Some(wanted.as_str()) != uid);
            self.queue.add(Work::Proof(address));
        }
    }

    pub(crate) fn ask_for_proof(&mut self, work: &Work, address: &Address) {
        let is_current = self.sees(&address.workspace, |sight| match address.resource {
            Resource::Target => sight.provider,
            _ => sight.tenant,
        });
        if is_current && self.doubts.contains(address) {
            self.call(work, address.clone(), Action::Get);
        }
    }

    /// Takes what a read found.
    pub(crate) fn take_proof(&mut self, address: &Address, found: Option<&Value>) {
        let Some(wanted) = self.doubts.0.get_mut(address) else { return };
        *wanted = found.map(|object| Version::of(object).uid);
        let Address { workspace, namespace, name, .. } = address;
        let is_target = address.resource == Resource::Target;
        if found.is_none() {
            self.doubts.remove(address);
            if is_target {
                self.drop_target(&TargetKey::new(workspace, name));
            } else {
                self.drop_placement(&PlacementKey::new(workspace, namespace, name));
            }
        }
        // What the cache holds now is either the object that was found, or has been made since.
        if is_target {
            self.feed_target(&TargetKey::new(workspace, name));
        } else {
            self.feed_placement(&PlacementKey::new(workspace, namespace, name));
        }
    }
}
