//! What the syncer's tasks share.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use berth_placement_api::SyncTarget;
use berth_receiver::Receiver;
use tokio::sync::Notify;

use crate::client::{Fault, Served, Server};
use crate::hub::Paths;
use crate::inventory::NodeInfo;
use crate::member::discovery::{self, Catalog};
use crate::member::records::Stored;
use crate::member::{Objects, Pods, RecordStore};
use crate::share::namespace::Namespace;
use crate::share::volumes::{ClaimName, Holder, KeptData};
use crate::share::{Cause, OwnershipIndex, Record, TargetUids};
use crate::{Metrics, Options};

/// The two servers, all that is known of them, and the notifications by which tasks wake each other.
pub(crate) struct Context {
    pub(crate) options: Options,
    pub(crate) hub: Server,
    pub(crate) paths: Paths,
    pub(crate) member: Server,
    pub(crate) records: RecordStore,
    pub(crate) shares_changed: Notify,
    pub(crate) reports_changed: Notify,
    /// A leader waits for the answer to its claim.
    pub(crate) answer_wanted: Notify,
    pub(crate) inventory_changed: Notify,
    pub(crate) kinds_changed: Notify,
    pub(crate) owners_wanted: Notify,
    pub(crate) heartbeat_wanted: Notify,
    /// Held while `Cache::kept` and its stored form are changed.
    pub(crate) kept_lock: tokio::sync::Mutex<()>,
    cache: Mutex<Cache>,
}

/// All that is known. A `None` has not been read yet, or cannot be read now.
#[derive(Default)]
pub(crate) struct Cache {
    /// Also `None` once it has been deleted, or if it stands for another cluster.
    pub(crate) target: Option<Arc<SyncTarget>>,
    pub(crate) receiver: Receiver,

    pub(crate) ledger: OwnershipIndex,
    /// The uids of the SyncTargets that this member has served, as it has stored them.
    pub(crate) target_uids: TargetUids,
    pub(crate) nodes: Option<BTreeMap<String, NodeInfo>>,
    pub(crate) pods: Pods,
    /// The volume claims that are not being deleted, and whether each has an owner.
    pub(crate) claims: Option<BTreeMap<ClaimName, bool>>,
    /// The storage classes whose claims are bound only once a pod uses them.
    pub(crate) late_binding_classes: HashSet<String>,
    /// The data that removed objects have left, as the member has stored it.
    pub(crate) kept: BTreeMap<Holder, KeptData>,
    pub(crate) objects: Objects,
    pub(crate) namespaces: HashMap<String, Namespace>,
    /// By the uid of a workload, the uid and the words of its latest `FailedCreate` event.
    pub(crate) failed_creates: HashMap<String, (String, Cause)>,
    /// The member's kinds and its version.
    pub(crate) discovered: Option<Arc<(Catalog, String)>>,
    /// The kinds of the API versions that have been asked about.
    pub(crate) served: HashMap<String, Vec<Served>>,
    /// By place, the shortest recent round trip in milliseconds, if it has answered.
    pub(crate) latencies: Option<BTreeMap<String, Option<f64>>>,

    /// The uid of the target whose status has the inventory.
    pub(crate) reported: Option<String>,
    /// How often a pass has asked for an inventory, and how many of those the hub's inventory is newer than.
    pub(crate) inventories_asked: u64,
    pub(crate) inventories_answered: u64,
    pub(crate) news: DirtyShares,
}

/// Which shares must be looked at again.
#[derive(Default)]
pub(crate) struct DirtyShares {
    pub(crate) everything: bool,
    /// Those that wait for something, or were refused.
    pub(crate) troubled: bool,
    pub(crate) shares: HashSet<String>,
    /// Those that hold the objects with these uids.
    pub(crate) objects: HashSet<String>,
}

impl Cache {
    pub(crate) fn target_uid(&self) -> Option<&str> {
        self.target.as_ref()?.metadata.uid.as_deref()
    }

    /// Whether the target is there, and its status has the inventory.
    pub(crate) fn is_reported(&self) -> bool {
        self.reported.is_some() && self.reported.as_deref() == self.target_uid()
    }

    /// Whether a leader waits for the target's status to answer its claim.
    pub(crate) fn owes_answer(&self) -> bool {
        self.target.as_ref().is_some_and(|it| self.receiver.owes_answer(it))
    }

    /// The records of all shares, also of those that an earlier SyncTarget of this name was given.
    pub(crate) fn records(&self) -> impl Iterator<Item = &Record> {
        self.ledger.records.values()
    }

    /// By uid, the name of the share that holds each object.
    pub(crate) fn managed(&self) -> HashMap<&str, &str> {
        self.records().flat_map(|record| record.uids().map(|uid| (uid, &*record.name))).collect()
    }

    /// The kind, if the member is known to serve it.
    pub(crate) fn known(&self, api_version: &str, kind: &str) -> Option<&Served> {
        self.served.get(api_version)?.iter().find(|served| served.kind == kind)
    }

    /// Forgets what is of no more use.
    pub(crate) fn tidy(&mut self) {
        self.pods.tidy();
        let held: HashSet<_> = self.ledger.records.values().flat_map(Record::uids).collect();
        self.objects.retain_endings(|uid| held.contains(uid));
    }
}

impl Context {
    pub(crate) fn new(options: Options, hub: Server, member: Server, stored: Stored) -> Self {
        let mut cache = Cache { target_uids: stored.target_uids, ..Cache::default() };
        cache.kept = stored.kept.into_iter().map(|it| (it.holder.clone(), it)).collect();
        let accepted = stored.records.iter().map(Record::to_accepted);
        cache.receiver = Receiver::resume(stored.history, accepted);
        let records = stored.records.into_iter();
        cache.ledger.records = records.map(|it| (it.name.clone(), it)).collect();
        Self {
            paths: Paths::new(&options.target),
            options,
            hub,
            member,
            records: stored.store,
            shares_changed: Notify::new(),
            reports_changed: Notify::new(),
            answer_wanted: Notify::new(),
            inventory_changed: Notify::new(),
            kinds_changed: Notify::new(),
            owners_wanted: Notify::new(),
            heartbeat_wanted: Notify::new(),
            kept_lock: tokio::sync::Mutex::default(),
            cache: Mutex::new(cache),
        }
    }

    pub(crate) fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Uses the receiver. If it finds the hub restored, or follows it again, every share is looked at.
    pub(crate) fn with_receiver<T>(&self, use_it: impl FnOnce(&mut Receiver) -> T) -> T {
        let cache = &mut *self.cache();
        let was_restored = cache.receiver.is_hub_restored();
        let result = use_it(&mut cache.receiver);
        if cache.receiver.is_hub_restored() != was_restored {
            cache.ledger.records.values_mut().for_each(Record::note_restore);
            cache.news.everything = true;
            self.shares_changed.notify_one();
            self.inventory_changed.notify_one();
        }
        result
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.options.metrics
    }

    /// How the member serves a kind, if it does. Only a yes is remembered.
    pub(crate) async fn served(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Served>, Fault> {
        if let Some(served) = self.cache().known(api_version, kind) {
            return Ok(Some(served.clone()));
        }
        let kinds = discovery::kinds_of(&self.member, api_version).await?;
        let mut cache = self.cache();
        cache.served.insert(api_version.to_owned(), kinds);
        Ok(cache.known(api_version, kind).cloned())
    }
}
