//! What the hub holds for one placement on one target.

use std::collections::{BTreeMap, BTreeSet};

use berth_placement_api::conditions::{COMPLETED, FAILED, READY, REMOVED, holds};
use berth_placement_api::layout::record_name;
use berth_placement_api::names::SECRET_COPY_ANNOTATION;
use berth_placement_api::{
    Labels, ObjectState, PlacementBinding, PlacementBindingSpec, PlacementKey, TargetKey, Timestamp,
};
use serde_json::Value;

use super::fence::{Inherited, TERM_ANNOTATION};
use super::render::{Inputs, OWNER_ANNOTATION};
use super::{Report, beside, part_address};
use crate::intake::take_status;
use crate::queue::Work;
use crate::status::Urgency;
use crate::{Address, Controller, Resource, as_text};

#[derive(Debug, Default)]
pub(crate) struct Share {
    /// Boxed, since there is mostly one, and a map has room for eleven.
    pub(super) parts: BTreeMap<i32, Box<Part>>,
    /// The parts that vanished before the syncer had reported the share removed.
    pub(super) lost: BTreeMap<i32, Box<Part>>,
    /// What the target's status says of it, if its member and the hub disagree.
    pub(crate) report: Option<Box<Report>>,
    /// The names of its copies of Secrets.
    pub(super) copies: BTreeSet<String>,
    /// What the parts were last found to be right for.
    pub(super) bound: Option<Inputs>,
    /// What the decision that this leader inherited delivers here, until the binding is safe from the last leader.
    pub(super) inherited: Option<Inherited>,
    /// Whether it had no binding when this leader took office, though its placement's status had ready replicas here.
    pub(super) was_ready: bool,
    /// The target's labels by which its overrides were last chosen.
    pub(super) labels: Option<Labels>,
    /// When its target was first found to be gone.
    pub(super) target_gone_at: Option<Timestamp>,
    /// Why its manifests cannot be rendered.
    pub(crate) obstacle: Option<String>,
    /// Why the hub refused the last call.
    pub(crate) refusal: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Part {
    /// With the generation as its only metadata, and without the manifests.
    pub(crate) binding: PlacementBinding,
    /// As JSON, which takes a fraction of the memory.
    manifests: Box<str>,
    /// The copies that its Secrets name.
    pub(super) copies: Vec<String>,
    /// The term of the leader that last wrote it.
    pub(super) term: Option<i64>,
}

impl Share {
    /// The part that has the status.
    pub(crate) fn first(&self) -> Option<&Part> {
        self.parts.get(&0).map(Box::as_ref)
    }

    /// The binding, also if it has vanished.
    pub(crate) fn last_binding(&self) -> Option<&Part> {
        self.first().or_else(|| self.lost.get(&0).map(Box::as_ref))
    }

    /// What its member may run: by its binding, the one that has vanished, or the syncer's report.
    pub(crate) fn last_spec(&self) -> Option<&PlacementBindingSpec> {
        let reported = || self.report.as_ref()?.running.as_ref();
        self.last_binding().map(|part| &part.binding.spec).or_else(reported)
    }

    /// Whether its syncer does not follow the hub, which it has found to be restored from a backup.
    pub(crate) fn is_held(&self) -> bool {
        self.report.as_ref().is_some_and(|it| it.is_held)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.parts.is_empty()
            && self.copies.is_empty()
            && self.lost.is_empty()
            && self.report.is_none()
    }

    /// Takes the deletion of a part. Only a leader has followed the syncer's answers, and `remembers` it.
    fn remove_part(&mut self, index: i32, remembers: bool) {
        let Some(part) = self.parts.remove(&index) else { return };
        let is_removed =
            part.binding.is_reported() && holds(&part.binding.status.conditions, REMOVED);
        if remembers && if index == 0 { !is_removed } else { !self.lost.is_empty() } {
            self.lost.insert(index, part);
        }
    }

    /// The manifests of the parts that agree with the first, and whether those are all.
    pub(super) fn manifests(&self) -> (Vec<Value>, bool) {
        let Some(first) = self.last_binding().map(|first| &first.binding.spec) else {
            return (Vec::new(), false);
        };
        let all: BTreeMap<_, _> =
            self.lost.iter().chain(&self.parts).map(|(index, part)| (*index, part)).collect();
        let parts = all.range(..=first.further_parts).map(|(_, part)| part);
        let agreeing =
            parts.clone().filter(|part| part.binding.spec.digest == first.digest).count();
        let is_whole = i32::try_from(agreeing) == Ok(first.further_parts.saturating_add(1));
        (parts.flat_map(|part| part.spec().manifests).collect(), is_whole)
    }
}

impl Part {
    fn new(mut binding: PlacementBinding) -> Self {
        let manifests = std::mem::take(&mut binding.spec.manifests);
        let metadata = std::mem::take(&mut binding.metadata);
        binding.metadata.generation = metadata.generation;
        let term = metadata.annotations.and_then(|all| all.get(TERM_ANNOTATION)?.parse().ok());
        // The status of a placement names only what is amiss, and a move needs the counts that autoscalers have set.
        binding.status.objects.retain(|it| it.state != ObjectState::Ready || it.replicas.is_some());
        binding.status.objects.shrink_to_fit();
        let copy = |it: &Value| {
            Some(it["metadata"]["annotations"][SECRET_COPY_ANNOTATION].as_str()?.to_owned())
        };
        let copies = manifests.iter().filter_map(copy).collect();
        Self { binding, manifests: as_text(&manifests), copies, term }
    }

    pub(super) fn spec(&self) -> PlacementBindingSpec {
        let mut spec = self.binding.spec.clone();
        spec.manifests = serde_json::from_str(&self.manifests).unwrap_or_default();
        spec
    }

    /// Whether it is this part. The digest stands for the manifests, which a server may write otherwise.
    pub(super) fn says(&self, wanted: &PlacementBindingSpec) -> bool {
        let mut wanted = wanted.clone();
        wanted.manifests = Vec::new();
        self.binding.spec == wanted
    }
}

impl Controller {
    pub(crate) fn take_binding(&mut self, address: &Address, object: Option<Value>) {
        let binding = object.and_then(|mut object| {
            let status = take_status(&mut object);
            let mut binding: PlacementBinding = serde_json::from_value(object).ok()?;
            binding.status = status;
            Some(binding)
        });
        let owner = binding.as_ref().map(|PlacementBinding { spec, .. }| {
            (
                spec.placement_ref.key(),
                TargetKey::new(&address.workspace, &spec.cluster_name),
                spec.part,
            )
        });
        // A provider can write any binding in its workspace, so only one at its own address counts.
        let owner =
            owner.filter(|(key, target, part)| part_address(key, target, *part) == *address);
        let work =
            owner.as_ref().map(|(key, target, _)| Work::Binding(key.clone(), target.clone()));
        let Some((key, target)) = self.change_owner(address, work) else { return };
        let share = self.records.open_share(&key, &target);
        let mut urgency = Urgency::Later;
        if let Some((binding, (.., index))) = binding.zip(owner) {
            let part = Part::new(binding);
            if [READY, COMPLETED, FAILED]
                .iter()
                .any(|it| holds(&part.binding.status.conditions, it))
            {
                urgency = Urgency::Soon;
            }
            if share.parts.get(&index).is_none_or(|old| old.binding.spec != part.binding.spec) {
                share.bound = None;
            }
            share.parts.insert(index, Box::new(part));
            if index == 0 {
                share.lost.clear();
                share.was_ready = false;
            }
        } else {
            let is_it = |part: &i32| part_address(&key, &target, *part) == *address;
            if let Some(index) = share.parts.keys().copied().find(is_it) {
                share.remove_part(index, self.term.is_some());
            }
            share.bound = None;
        }
        self.share_changed(key.clone(), target);
        self.restate(&key, urgency);
    }

    pub(crate) fn take_copy(&mut self, address: &Address, copy: Option<&Value>) {
        let owner = copy.and_then(|copy| {
            let owner = copy["metadata"]["annotations"][OWNER_ANNOTATION].as_str()?;
            let [workspace, namespace, name, target] = owner.split('/').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let key = PlacementKey::new(&workspace.parse().ok()?, namespace, name);
            let target = TargetKey::new(&address.workspace, target);
            let is_in_place = beside(Resource::SecretCopy, &target, &address.name) == *address
                && address.name.starts_with(&record_name(&key));
            is_in_place.then_some(Work::Binding(key, target))
        });
        let is_there = owner.is_some();
        let Some((key, target)) = self.change_owner(address, owner) else { return };
        let share = self.records.open_share(&key, &target);
        if is_there {
            share.copies.insert(address.name.clone());
        } else {
            share.copies.remove(&address.name);
            share.bound = None;
        }
        self.share_changed(key, target);
    }

    /// Notes which share an object belongs to, and returns that, or the one that it belonged to.
    fn change_owner(
        &mut self,
        address: &Address,
        work: Option<Work>,
    ) -> Option<(PlacementKey, TargetKey)> {
        let old = self.records.set_owner(address, work.clone());
        if let Work::Binding(key, target) = work.or(old)? { Some((key, target)) } else { None }
    }

    pub(super) fn share_changed(&mut self, key: PlacementKey, target: TargetKey) {
        if self.term.is_some() {
            self.observe(&key, &target);
            self.expect_owner(&key);
            self.queue.add(Work::Binding(key, target));
        } else if self.records.share(&key, &target).is_some_and(Share::is_empty) {
            self.records.close_share(&key, &target);
            self.tidy(&key);
        }
    }
}
