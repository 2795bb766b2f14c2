//! What the hub's pages allocate, in a form that the checks can read cheaply.

use std::collections::BTreeMap;
use std::rc::Rc;

use berth_control::{Address, Resource};
use berth_manifests::content_part;
use berth_placement_api::{AllocatedShare, ContentRef, TargetAllocation, TargetKey};
use serde::Deserialize;

use crate::hub::Change;
use crate::objects::{Pod, given};

#[derive(Clone, Debug, Default)]
pub(crate) struct Allocated {
    pages: BTreeMap<TargetKey, BTreeMap<String, Rc<TargetAllocation>>>,
    /// Of all content that was ever stored.
    pods: BTreeMap<ContentRef, Pod>,
}

/// A page before and after a change.
pub(crate) struct PageChange {
    pub(crate) target: TargetKey,
    pub(crate) before: Option<Rc<TargetAllocation>>,
    pub(crate) after: Option<Rc<TargetAllocation>>,
}

impl Allocated {
    /// Follows a change of the hub, and returns it if it is of a page.
    pub(crate) fn follow(
        &mut self,
        Change { address, before, after }: &Change,
    ) -> Option<PageChange> {
        let Address { resource, workspace, name, .. } = address;
        if let (Resource::Content, Some(secret)) = (resource, after) {
            self.pods.insert(content_part(name).unwrap().0, Pod::of_content(secret));
        }
        let object =
            after.as_ref().or(before.as_ref()).filter(|_| *resource == Resource::Allocation)?;
        let target = TargetKey::new(workspace, object["spec"]["clusterName"].as_str().unwrap());
        let after = after.as_ref().map(|it| Rc::new(TargetAllocation::deserialize(&**it).unwrap()));
        let pages = self.pages.entry(target.clone()).or_default();
        let before = match &after {
            Some(page) => pages.insert(name.clone(), page.clone()),
            None => pages.remove(name),
        };
        Some(PageChange { target, before, after })
    }

    pub(crate) fn on(&self, target: &TargetKey) -> impl Iterator<Item = &AllocatedShare> {
        self.pages.get(target).into_iter().flat_map(BTreeMap::values).flat_map(|it| &it.spec.shares)
    }

    /// Each share, with its target and its page.
    pub(crate) fn all(
        &self,
    ) -> impl Iterator<Item = (&TargetKey, &TargetAllocation, &AllocatedShare)> {
        let pages =
            self.pages.iter().flat_map(|(target, all)| all.values().map(move |it| (target, &**it)));
        pages.flat_map(|(target, page)| page.spec.shares.iter().map(move |it| (target, page, it)))
    }

    /// What all the pods of a share take.
    pub(crate) fn cpu(&self, share: &AllocatedShare) -> u64 {
        given(share) * self.pod(share).map_or(0, |it| it.cpu)
    }

    /// The pod of a share that has content.
    pub(crate) fn pod(&self, share: &AllocatedShare) -> Option<&Pod> {
        Some(&self.pods[share.content.as_ref()?])
    }
}
