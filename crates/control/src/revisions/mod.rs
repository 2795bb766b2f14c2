//! Keeps each placement's last stable revision on the hub, for the new shares that start during a rollout.

mod store;
mod stored;

use std::sync::Arc;

use berth_decision::Planner;
use berth_manifests::{Content, vault};
use berth_placement_api::layout::REVISIONS_NAMESPACE;
use berth_placement_api::{ManifestId, PlacementKey};
use serde_json::Value;

pub(crate) use self::store::Revisions;
use self::store::Write;
use self::stored::{PartId, Stable};
use crate::convert::Secrets;
use crate::records::Records;
use crate::store::{Store, Work};
use crate::{Address, Resource, Settings};

pub(crate) struct RevisionKeeper<'a> {
    pub(crate) store: &'a mut Store,
    pub(crate) planner: &'a mut Planner,
    pub(crate) revisions: &'a mut Revisions,
    pub(crate) settings: &'a Settings,
    pub(crate) records: &'a Records,
    pub(crate) secrets: &'a Secrets,
}

impl RevisionKeeper<'_> {
    pub(crate) fn take_revision(&mut self, address: &Address, secret: Option<&Value>) {
        let owner = secret.and_then(vault::owner).map(Work::Revision);
        let earlier = self.store.set_owner(address, owner.clone());
        let Some(Work::Revision(key)) = owner.or(earlier) else { return };
        let Some(part) = PartId::parse(&key, &address.name) else { return };
        match secret {
            Some(secret) if self.revisions.take_part(&key, part.clone(), vault::bytes(secret)) => {
                self.feed_stable_revision(&key);
            }
            Some(_) => {}
            None => self.revisions.lose_part(&key, &part),
        }
        self.store.queue_if_leading(Work::Revision(key));
    }

    fn feed_stable_revision(&mut self, key: &PlacementKey) {
        self.revisions.feed(self.planner, key, self.records.get(key));
    }

    /// Saves a placement's current revision if that has become stable.
    pub(crate) fn save_if_stable(&mut self, key: &PlacementKey) {
        if !self.planner.is_stable(key) {
            return self.inherit(key);
        }
        let known = self.revisions.stable(key, self.records.get(key));
        let Some(contents) = self.planner.contents(key) else { return };
        let (placement, application) = (contents.placement, contents.application);
        if known.is_some_and(|it| it.manifests.is_current(&placement.spec, application)) {
            return;
        }
        let Some(saved) = contents.catalog.save(&key.namespace, &placement.spec, application)
        else {
            return;
        };
        let ids = application.objects.iter().chain(&application.dependencies);
        let is_secret = |id: &&ManifestId| id.group.is_empty() && id.kind == "Secret";
        let secrets = ids
            .filter(is_secret)
            .filter_map(|id| Some((id.name.clone(), self.secrets.get(key, &id.name)?.clone())));
        let mut lost = Content::default();
        if let Some(known) = known.filter(|_| !application.absent.is_empty()) {
            lost.restore(&application.absent, known.content(&key.namespace));
        }
        let placement_uid = placement.metadata.uid.clone();
        let stable =
            Stable { placement_uid, manifests: Arc::new(saved), secrets: secrets.collect(), lost };
        self.keep(key, stable);
    }

    /// Gives a renamed placement that has no stable revision the one of its old name, if that has the same workloads.
    fn inherit(&mut self, key: &PlacementKey) {
        let predecessors: Vec<_> = self.planner.predecessors(key).cloned().collect();
        let bequeathed =
            predecessors.iter().filter_map(|it| self.revisions.newest(it)).find(|it| {
                let both = it.manifests.open().zip(self.planner.contents(key));
                both.is_some_and(|(old, new)| {
                    old.application.exclusive == new.application.exclusive
                })
            });
        let record = self.records.get(key);
        let Some((bequeathed, placement)) =
            bequeathed.zip(record.and_then(|it| it.placement.as_ref()))
        else {
            return;
        };
        if self.revisions.stable(key, record).is_none() {
            let placement_uid = placement.uid().map(str::to_owned);
            self.keep(key, Stable { placement_uid, ..bequeathed.clone() });
        }
    }

    fn keep(&mut self, key: &PlacementKey, stable: Stable) {
        self.revisions.replace(key, stable);
        self.feed_stable_revision(key);
        self.store.queue.add(Work::Revision(key.clone()));
    }

    pub(crate) fn store_revision(&mut self, work: &Work, key: &PlacementKey) {
        if self.revisions.is_abandoned(key, self.records.get(key)) {
            self.revisions.forget(key);
            self.feed_stable_revision(key);
        } else if self.revisions.is_arriving(key) {
            return;
        }
        let home = &self.settings.home;
        let address =
            |name: &str| Address::new(Resource::Revision, home, REVISIONS_NAMESPACE, name);
        match self.revisions.next_write(key) {
            Some(Write::Create(name, secret)) => self.store.put(work, address(&name), secret),
            Some(Write::Delete(name)) => self.store.delete(work, address(&name)),
            None => {}
        }
    }
}
