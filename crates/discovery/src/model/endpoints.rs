//! The endpoints of the exports, as shards come and go.
//!
//! A slice says where to look, and proves nothing: it lags, and somebody may delete it. So an endpoint that
//! its slice lacks is watched until it says itself that no workspace binds there.

use std::collections::BTreeSet;
use std::time::Duration;

use berth_hub::Key;
use foldhash::HashSet;
use serde_json::Value;

use super::{Model, Source};
use crate::kinds::{Export, Kind};

/// How long a shard that has got its first workspace, perhaps from another shard, may take to show in the slices.
pub(super) const SLICE_LAG: Duration = Duration::from_mins(1);

#[derive(Debug)]
pub(super) struct Slice {
    urls: BTreeSet<String>,
    seen: u64,
}

#[derive(Debug)]
pub(super) struct Endpoint {
    pub(super) source: Source,
    pub(super) export: Export,
    /// Whether it is proven to serve nobody, and is no longer watched.
    pub(super) vacant: bool,
}

impl Endpoint {
    /// What the URLs of all exports on one shard start with.
    pub(super) fn shard(&self) -> Option<&str> {
        self.source.url().strip_suffix(self.export.name())
    }
}

impl Model {
    pub(super) fn slice_changed(&mut self, key: &Key, slice: Option<&Value>) {
        let Some(export) = Export::ALL.into_iter().find(|export| export.name() == key.name) else {
            return;
        };
        let before = self.slices.remove(&export).map(|slice| slice.urls);
        if let Some(slice) = slice {
            let endpoints = slice["status"]["endpoints"].as_array().into_iter().flatten();
            let urls = endpoints.filter_map(|endpoint| endpoint["url"].as_str());
            let urls = urls.map(|url| url.trim_end_matches('/').to_owned()).collect();
            self.slices.insert(export, Slice { urls, seen: self.sequence });
        }
        if before.as_ref() != self.slices.get(&export).map(|slice| &slice.urls) {
            (self.slices_changed, self.all_stale) = (self.now, true);
        }
        if !key.cluster.is_empty()
            && self.roots.iter().any(|root| root.path == self.home && root.cluster.is_none())
        {
            self.plant(&self.home.clone(), &key.cluster);
        }
    }

    pub(super) fn slices_listed(&mut self, began: u64) {
        self.slices.retain(|_, slice| slice.seen > began);
        (self.slices_changed, self.all_stale) = (self.now, true);
        for export in Export::ALL.into_iter().filter(|export| !self.slices.contains_key(export)) {
            let (export, workspace) = (export.name(), self.home.as_str());
            tracing::warn!(
                export,
                workspace,
                "the export has no endpoint slice: run `berth init` in this workspace"
            );
        }
    }

    pub(super) fn tend_endpoints(&mut self) {
        let listed = self
            .slices
            .iter()
            .flat_map(|(export, slice)| slice.urls.iter().map(|url| (url.clone(), *export)));
        let listed: Vec<_> = listed.collect();
        for (url, export) in &listed {
            if self.endpoints.get(url).is_none_or(|endpoint| endpoint.vacant) {
                tracing::info!(endpoint = url, "watching a shard");
                self.add_endpoint(url, *export);
            }
        }
        for (url, export) in &listed {
            let Some(shard) = url.strip_suffix(export.name()) else { continue };
            for sibling in Export::ALL {
                let url = format!("{shard}{}", sibling.name());
                if !self.endpoints.contains_key(&url) {
                    self.add_endpoint(&url, sibling);
                }
            }
        }
        self.drop_idle_endpoints(&listed.iter().map(|(url, _)| &**url).collect());
        let at_rest = self.is_current(&Source::Home, Kind::Slices)
            && self.slices_changed + SLICE_LAG <= self.now;
        let complete = Export::ALL.map(|export| {
            let mut endpoints =
                self.endpoints.values().filter(|endpoint| endpoint.export == export);
            at_rest
                && self.slices.contains_key(&export)
                && endpoints.all(|endpoint| self.knows_members(endpoint))
        });
        self.all_stale |= complete != self.complete;
        self.complete = complete;
    }

    pub(super) fn knows_members(&self, endpoint: &Endpoint) -> bool {
        endpoint.vacant || self.is_current(&endpoint.source, Kind::Memberships)
    }

    /// Starts the watches of an endpoint's objects. They begin after the API bindings are known, so that
    /// their lists hold all that those promise.
    pub(super) fn watch_objects(&mut self, source: &Source) {
        let Some(endpoint) = self.endpoints.get(source.url()) else { return };
        for kind in endpoint.export.resources().iter().copied().map(Kind::Objects) {
            if self.feed(source, kind).is_none() {
                self.watch(source, kind);
            }
        }
    }

    fn add_endpoint(&mut self, url: &str, export: Export) {
        let source = Source::Endpoint(url.into());
        self.watch(&source, Kind::Memberships);
        self.endpoints.insert(url.to_owned(), Endpoint { source, export, vacant: false });
        self.all_stale = true;
    }

    fn drop_idle_endpoints(&mut self, listed: &HashSet<&str>) {
        let unlisted =
            self.endpoints.values().filter(|endpoint| !listed.contains(endpoint.source.url()));
        let unlisted: Vec<_> =
            unlisted.map(|endpoint| (endpoint.source.clone(), endpoint.export)).collect();
        for (source, export) in unlisted {
            let Some(endpoint) = self.endpoints.get(source.url()) else { continue };
            let shard_listed = endpoint
                .shard()
                .is_some_and(|shard| listed.iter().any(|url| url.starts_with(shard)));
            let current = self.is_current(&source, Kind::Memberships);
            if !endpoint.vacant {
                if !current {
                    self.drop_superseded(&source, export);
                }
                // One that does not answer is given up only when its whole shard has left the slices.
                let given_up = !shard_listed
                    && self.feed(&source, Kind::Memberships).is_some_and(super::Feed::is_lost);
                if self.has_members(&source) || !(current || given_up) {
                    continue;
                }
                let objects = export.resources().iter().copied().map(Kind::Objects);
                for kind in objects.chain([Kind::Memberships]) {
                    self.unwatch(&source, kind);
                }
                self.doubt_all_of(&source);
            }
            if !shard_listed {
                self.endpoints.remove(source.url());
            } else if let Some(endpoint) = self.endpoints.get_mut(source.url()) {
                endpoint.vacant = true;
            }
        }
    }
}
