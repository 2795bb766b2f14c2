//! Keeps each placement's last stable revision on the hub, for the new shares that start during a rollout.

mod store;
mod stored;

use std::sync::Arc;

use berth_placement_api::layout::REVISIONS_NAMESPACE;
use berth_placement_api::{ManifestId, PlacementKey};
use serde_json::Value;

pub(crate) use self::store::Revisions;
use self::store::Write;
use self::stored::{PartId, Stable, bytes_of, owner_of};
use crate::queue::Work;
use crate::{Address, Controller, Resource};

impl Controller {
    pub(crate) fn take_revision(&mut self, address: &Address, secret: Option<&Value>) {
        let owner = secret.and_then(owner_of).map(Work::Revision);
        let earlier = self.records.set_owner(address, owner.clone());
        let Some(Work::Revision(key)) = owner.or(earlier) else { return };
        let Some(part) = PartId::parse(&key, &address.name) else { return };
        match secret {
            Some(secret) if self.revisions.take_part(&key, part.clone(), bytes_of(secret)) => {
                self.feed_stable_revision(&key);
            }
            Some(_) => {}
            None => self.revisions.lose_part(&key, &part),
        }
        self.queue_if_leading(Work::Revision(key));
    }

    /// A placement's stable revision. One that an earlier placement of its name left behind does not count.
    pub(crate) fn stable_revision(&self, key: &PlacementKey) -> Option<&Stable> {
        let uid = self.records.get(key)?.placement.as_ref()?.uid();
        self.revisions.stable(key).filter(|it| it.placement_uid.as_deref() == uid)
    }

    pub(crate) fn feed_stable_revision(&mut self, key: &PlacementKey) {
        let manifests = self.stable_revision(key).map(|it| it.manifests.clone());
        self.planner.set_stable_revision(key, manifests);
    }

    /// Saves a placement's current revision if that has become stable.
    pub(crate) fn save_revision(&mut self, key: &PlacementKey) {
        if !self.planner.is_stable(key) {
            return;
        }
        let known = self.stable_revision(key).map(|it| it.manifests.clone());
        let Some(contents) = self.planner.contents(key) else { return };
        let (placement, application) = (contents.placement, contents.application);
        if known.is_some_and(|it| it.is_current(&placement.spec, application)) {
            return;
        }
        let Some(saved) = contents.catalog.save(&key.namespace, &placement.spec, application)
        else {
            return;
        };
        let ids = application.objects.iter().chain(&application.dependencies);
        let is_secret = |id: &&ManifestId| id.group.is_empty() && id.kind == "Secret";
        let secrets = ids.filter(is_secret).filter_map(|id| {
            let source = Address::new(Resource::Secret, &key.workspace, &key.namespace, &id.name);
            Some((id.name.clone(), self.secrets.get(&source)?.clone()))
        });
        let placement_uid = placement.metadata.uid.clone();
        let stable =
            Stable { placement_uid, manifests: Arc::new(saved), secrets: secrets.collect() };
        self.revisions.replace(key, stable);
        self.feed_stable_revision(key);
        self.queue.add(Work::Revision(key.clone()));
    }

    pub(crate) fn store_revision(&mut self, work: &Work, key: &PlacementKey) {
        if self.is_revision_abandoned(key) {
            self.revisions.forget(key);
            self.feed_stable_revision(key);
        } else if self.revisions.is_arriving(key) {
            return;
        }
        let home = &self.settings.home;
        let address =
            |name: &str| Address::new(Resource::Revision, home, REVISIONS_NAMESPACE, name);
        match self.revisions.next_write(key) {
            Some(Write::Create(name, secret)) => self.store(work, address(&name), secret),
            Some(Write::Delete(name)) => self.delete(work, address(&name)),
            None => {}
        }
    }

    /// Whether neither a placement nor a decision is left that a stored revision could be for.
    pub(crate) fn is_revision_abandoned(&self, key: &PlacementKey) -> bool {
        let record = self.records.get(key);
        let placement = record.and_then(|it| it.placement.as_ref()).map(|it| it.uid());
        let decided =
            record.and_then(|it| it.on_hub.as_ref()).map(|it| it.placement.uid.as_deref());
        let saved = self.revisions.stable(key).map(|it| it.placement_uid.as_deref());
        self.revisions.contains(key)
            && !placement.into_iter().chain(decided).any(|uid| saved.is_none_or(|it| it == uid))
    }
}
