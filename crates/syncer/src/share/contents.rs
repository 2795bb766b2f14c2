//! Each share with its manifests, which are read from the hub once.

use std::collections::HashMap;
use std::sync::Arc;

use berth_manifests::{Content, rescale};
use berth_placement_api::{AllocatedShare, ManifestRef};
use berth_receiver::Listed;

use super::item::Autoscaling;
use super::{Item, Stage};

/// An allocated share, with its manifests.
#[derive(Debug)]
pub(crate) struct Share {
    pub(crate) listed: Arc<Listed>,
    /// In the order in which they are applied.
    pub(crate) items: Vec<Arc<Item>>,
    /// What the pods refer to, and the hub has no copy of.
    missing: Vec<ManifestRef>,
}

impl Share {
    pub(crate) fn new(
        listed: Arc<Listed>,
        Content { mut manifests, mut secrets, missing }: Content,
    ) -> Self {
        set_count(&mut manifests, &listed.share);
        let item = |manifest| {
            let mut item = Item::new(manifest);
            item.data = item.id.is_secret().then(|| secrets.remove(&item.id.name)).flatten();
            Arc::new(item)
        };
        let mut items: Vec<_> = manifests.into_iter().map(item).collect();
        items.sort_by(|a, b| (Stage::of(&a.id), &a.id).cmp(&(Stage::of(&b.id), &b.id)));
        items.dedup_by(|a, b| a.id == b.id);
        Self { listed, items, missing }
    }

    /// The same manifests for a later order, which may have another count.
    fn renewed(&self, listed: Arc<Listed>) -> Self {
        let item = |item: &Arc<Item>| {
            if listed.share.scaled.as_ref() != Some(&item.id) {
                return item.clone();
            }
            let mut manifest = item.manifest();
            set_count(std::slice::from_mut(&mut manifest), &listed.share);
            Arc::new(Item::new(manifest))
        };
        Self { items: self.items.iter().map(item).collect(), listed, missing: self.missing.clone() }
    }

    pub(crate) fn spec(&self) -> &AllocatedShare {
        &self.listed.share
    }

    pub(crate) fn item(&self, id: &ManifestRef) -> Option<&Item> {
        let place = (Stage::of(id), id);
        let index = self.items.binary_search_by(|it| (Stage::of(&it.id), &it.id).cmp(&place));
        index.ok().map(|index| &*self.items[index])
    }

    /// Whether an object must stay on the member.
    pub(crate) fn needs(&self, id: &ManifestRef) -> bool {
        self.item(id).is_some() || self.missing.contains(id)
    }

    /// Whether an absent `replicas` in this manifest leaves the count to an autoscaler.
    pub(crate) fn is_autoscaled(&self, id: &ManifestRef) -> bool {
        self.spec().scaled.as_ref() == Some(id) || self.autoscalers(id).next().is_some()
    }

    /// The count at which an autoscaled workload is created, if the allocation gives one.
    pub(crate) fn initial_replicas(&self, id: &ManifestRef) -> Option<i64> {
        let given = self.spec().initial_replicas.iter().find(|it| it.object == *id)?;
        Some(self.autoscalers(id).fold(given.replicas.into(), |count, it| it.bound(count)))
    }

    /// This member's part of the completions, if the object is a divided Job.
    pub(crate) fn completions(&self, id: &ManifestRef) -> Option<i64> {
        self.spec().completions.filter(|_| self.spec().scaled.as_ref() == Some(id)).map(i64::from)
    }

    fn autoscalers(&self, id: &ManifestRef) -> impl Iterator<Item = &Autoscaling> {
        self.items.iter().filter_map(|item| item.autoscaling.as_ref()).filter(|it| it.scales(id))
    }
}

fn set_count(manifests: &mut [serde_json::Value], share: &AllocatedShare) {
    if let Some(scaled) = &share.scaled {
        rescale(manifests, scaled, share.replicas.max(0).unsigned_abs());
    }
}

/// By name, each share as it was when its manifests were last needed.
#[derive(Debug, Default)]
pub(crate) struct Contents(HashMap<String, Arc<Share>>);

impl Contents {
    /// The share that this order amounts to, if its content has been read.
    pub(crate) fn get(&self, listed: &Arc<Listed>) -> Option<Arc<Share>> {
        let known = self.0.get(&listed.share.name)?;
        if known.listed == *listed {
            return Some(known.clone());
        }
        (known.spec().content == listed.share.content)
            .then(|| Arc::new(known.renewed(listed.clone())))
    }

    pub(crate) fn keep(&mut self, share: Arc<Share>) {
        self.0.insert(share.spec().name.clone(), share);
    }

    pub(crate) fn forget(&mut self, name: &str) {
        self.0.remove(name);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::share::fixtures::share;

    #[test]
    fn a_new_count_needs_no_new_content() {
        let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": 1}});
        let scaled = |replicas, digest| {
            let spec = json!({"replicas": replicas, "content": {"digest": digest}, "scaled": ManifestRef::of(&web)});
            share("a", &spec, vec![web.clone()])
        };
        let mut contents = Contents::default();
        contents.keep(Arc::new(scaled(2, "d")));
        let renewed = contents.get(&scaled(5, "d").listed).unwrap();
        assert_eq!(renewed.items[0].manifest()["spec"]["replicas"], 5);
        assert_eq!(renewed.items[0].content, scaled(5, "d").items[0].content);
        assert!(contents.get(&scaled(2, "other").listed).is_none());
    }
}
