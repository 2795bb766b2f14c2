//! Objects coming, changing and going.

use std::sync::Arc;

use berth_placement_api::{
    FieldError, FieldPath, Kind, ManifestId, Object, ObjectId, ObjectMeta, PlacementKey,
    PlacementPolicy, PlacementQuota, TargetKey, WorkloadPlacement, WorkloadPlacementSpec,
    WorkspacePath,
};

use super::entries::AuthoredPlacement;
use super::{Presence, TargetPresence};
use crate::applications::{Definition, selects_objects};
use crate::ledger::{Quota, Record};
use crate::policy::{self, Policy};
use crate::{Id, Placer};

/// What is wrong with an object. The Planner has taken note of it all the same.
///
/// An invalid placement keeps its shares. An invalid target keeps those on it, and their
/// placements are left as they are. An invalid policy admits no newcomer, and an invalid quota no
/// growth. An invalid decision is ignored.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{object} is invalid{}", errors.first().map(|first| format!(": {first}")).unwrap_or_default())]
#[non_exhaustive]
pub struct Invalid {
    /// The object.
    pub object: Box<ObjectId>,
    /// Everything that is wrong with it.
    pub errors: Vec<FieldError>,
}

/// Whether two objects of one name differ at most in what a hub keeps for its own bookkeeping.
pub(super) fn means_the_same(a: &ObjectMeta, b: &ObjectMeta) -> bool {
    (&a.uid, &a.creation_timestamp, &a.labels, &a.annotations)
        == (&b.uid, &b.creation_timestamp, &b.labels, &b.annotations)
}

impl Placer {
    pub(crate) fn upsert(
        &mut self,
        workspace: &WorkspacePath,
        object: impl Into<Object>,
    ) -> Result<(), Invalid> {
        let object = object.into();
        match self.admit(workspace, &object, object.validate()) {
            (_, errors) if errors.is_empty() && !matches!(object, Object::Malformed(_)) => Ok(()),
            (_, errors) => Err(Invalid { object: Box::new(object.id()), errors }),
        }
    }

    /// Takes a validated object, and returns the placement that it is or decides, and all its errors.
    pub(crate) fn admit(
        &mut self,
        workspace: &WorkspacePath,
        object: &Object,
        mut errors: Vec<FieldError>,
    ) -> (Option<Id>, Vec<FieldError>) {
        let Some((kind, metadata)) = object.header() else {
            if let Object::Manifest(manifest) = object {
                errors = self.applications.insert(workspace, manifest.clone());
            }
            return (None, errors);
        };
        let name = metadata.name.as_deref().unwrap_or_default();
        let (valid, mut placement) = (errors.is_empty(), None);
        match (kind, object) {
            (_, Object::SyncTarget(target)) if valid => {
                let slot = self.slot_for(&TargetKey::new(workspace, name));
                self.set_target(slot, TargetPresence::Present, Some(target.clone()));
            }
            (Kind::SyncTarget, _) => {
                let slot = self.slot_for(&TargetKey::new(workspace, name));
                self.set_target(slot, TargetPresence::Unreadable, None);
            }
            (Kind::WorkloadPlacement, _) => {
                placement = Some(self.admit_placement(workspace, metadata, object, &mut errors));
            }
            (_, Object::PlacementDecision(decision)) if valid => {
                let key = decision.placement(workspace);
                if decision.spec.placement_ref.is_some() {
                    self.referenced.insert((workspace.clone(), object.id()), key.clone());
                }
                let (id, scheduler) = (self.id_for(key), self.scheduler.clone());
                let record = Record::read(&decision.spec, &scheduler, |key| self.slot_for(key));
                self.read_back(id, Some(Arc::new(record)), decision.spec.sequence);
                placement = Some(id);
            }
            (_, Object::PlacementPolicy(it)) => {
                self.admit_policy(workspace, name, Some(it), &mut errors);
            }
            (Kind::PlacementPolicy, _) => self.admit_policy(workspace, name, None, &mut errors),
            (_, Object::PlacementQuota(it)) => {
                self.admit_quota(workspace, name, Some(it), &mut errors);
            }
            (Kind::PlacementQuota, _) => self.admit_quota(workspace, name, None, &mut errors),
            (Kind::PlacementPriorityClass, _) if *workspace == self.home => {
                let class =
                    if let Object::PlacementPriorityClass(it) = object { Some(it) } else { None };
                self.classes.0.insert(name.to_owned(), class.filter(|_| valid).cloned());
                self.reclassify();
            }
            // One that cannot be read does not say which kind it is for, so the last one of its name stays.
            (_, Object::WorkloadKind(it)) if valid && *workspace == self.home => {
                errors = self.applications.edit_kinds(|kinds| kinds.insert(name, &it.spec));
            }
            (Kind::Workload, _) => {
                let workload = if let Object::Workload(it) = object { Some(&**it) } else { None };
                errors.extend(self.applications.insert_wrapped(workspace, &object.id(), workload));
            }
            (Kind::Workspace, _) => self.describe_workspace(workspace, name, Some(metadata)),
            _ => {}
        }
        (placement, errors)
    }

    pub(crate) fn remove(&mut self, workspace: &WorkspacePath, object: &ObjectId) {
        let (name, key) =
            (&object.name, PlacementKey::new(workspace, &object.namespace, &object.name));
        match object.own_kind() {
            Some(Kind::SyncTarget) => {
                let slot = self.slot_for(&TargetKey::new(workspace, name));
                self.set_target(slot, TargetPresence::Gone, None);
            }
            Some(Kind::WorkloadPlacement) => {
                let id = self.id_for(key);
                self.set_presence(id, Presence::Gone);
            }
            Some(Kind::PlacementDecision) => {
                let key =
                    self.referenced.remove(&(workspace.clone(), object.clone())).unwrap_or(key);
                if let Some(id) = self.entries.find(&key) {
                    self.read_back(id, None, None);
                }
            }
            Some(Kind::PlacementPolicy) => self.set_policy(workspace, name, None),
            Some(Kind::PlacementQuota) => self.ledger.quotas.set(workspace, name, None),
            Some(Kind::PlacementPriorityClass) if *workspace == self.home => {
                self.classes.0.remove(name);
                self.reclassify();
            }
            Some(Kind::WorkloadKind) if *workspace == self.home => {
                self.applications.edit_kinds(|kinds| kinds.remove(name));
            }
            Some(Kind::Workload) => self.applications.remove_wrapped(workspace, object),
            Some(Kind::Workspace) => self.describe_workspace(workspace, name, None),
            Some(_) => {}
            None => {
                let ObjectId { group, kind, namespace, name, .. } = object.clone();
                self.applications.remove(workspace, &ManifestId { namespace, group, kind, name });
            }
        }
    }

    pub(crate) fn orphan(&mut self, placement: &PlacementKey) {
        let id = self.entries.find(placement);
        if let Some(id) = id.filter(|&id| self.entries[id].object().is_some()) {
            // With nothing stored or on its way, there is nothing to keep.
            let is_empty = self.entries[id].stored.is_none() && self.entries[id].write.is_none();
            self.set_presence(id, if is_empty { Presence::Gone } else { Presence::Unknown });
        }
    }

    pub(crate) fn set_workload_definition(&mut self, uid: Option<String>) {
        self.applications.set_definition(uid.map_or(Definition::Missing, Definition::Present));
    }

    pub(crate) fn declare_complete(&mut self) {
        let is_gone = |entry: &super::Entry| {
            matches!(entry.presence, Presence::Unknown)
                && !entry.stored.as_ref().is_some_and(|it| it.history().orphaned)
        };
        for id in self.entries.ids_where(is_gone) {
            self.set_presence(id, Presence::Gone);
        }
        for slot in self.fleet().slots() {
            if self.target_presence[slot.index()] == TargetPresence::Unseen {
                self.set_target(slot, TargetPresence::Gone, None);
            }
        }
    }

    pub(crate) fn rebalance(&mut self, placement: &PlacementKey) {
        if let Some(id) = self.entries.find(placement) {
            self.queue.state_mut(id).rebalance = true;
            self.reconsider(id);
        }
    }

    pub(crate) fn placements(&self) -> Vec<PlacementKey> {
        let present = self.entries.iter().filter(|(_, entry)| entry.object().is_some());
        let mut keys: Vec<PlacementKey> = present.map(|(_, entry)| entry.key().clone()).collect();
        keys.sort();
        keys
    }

    fn admit_placement(
        &mut self,
        workspace: &WorkspacePath,
        metadata: &ObjectMeta,
        object: &Object,
        errors: &mut Vec<FieldError>,
    ) -> Id {
        let written = if let Object::WorkloadPlacement(object) = object {
            errors.extend(self.scheduler.validate(&object.spec));
            let rules = policy::compile(&mut self.compiler, &object.spec.rules, errors);
            AuthoredPlacement {
                object: object.clone(),
                readable: true,
                rules,
                errors: errors.clone(),
            }
        } else {
            let mut shell = WorkloadPlacement::new("", WorkloadPlacementSpec::default());
            shell.metadata = metadata.clone();
            AuthoredPlacement {
                object: Arc::new(shell),
                readable: false,
                rules: Vec::new(),
                errors: errors.clone(),
            }
        };
        let id = self.id_for(PlacementKey::of(workspace, metadata));
        let unchanged = self.entries[id].written().is_some_and(|old| {
            means_the_same(&old.object.metadata, metadata)
                && (old.readable, &old.errors, &old.object.spec)
                    == (written.readable, &written.errors, &written.object.spec)
        });
        if unchanged {
            self.entries[id].presence = Presence::Present(written);
        } else {
            self.set_presence(id, Presence::Present(written));
        }
        id
    }

    pub(crate) fn set_presence(&mut self, id: Id, presence: Presence) -> Presence {
        self.queue.restart();
        let selecting =
            |placer: &Self| placer.entries[id].object().is_some_and(|it| selects_objects(&it.spec));
        let (was_selecting, holds) = (selecting(self), !self.ledger.record(id).shares.is_empty());
        if holds {
            self.wake_peers(id);
        }
        self.index_peer(id, false);
        let old = std::mem::replace(&mut self.entries[id].presence, presence);
        self.index_peer(id, true);
        if selecting(self) != was_selecting {
            self.applications.set_selecting(&self.entries[id].key().workspace, id, !was_selecting);
        }
        if selecting(self) {
            // It may take an object that another placement retains.
            let key = self.entries[id].key();
            let is_cluster_wide = self.entries[id]
                .object()
                .is_some_and(|it| it.spec.cluster_scoped_selector.is_some());
            let retaining = self.applications.retaining(&key.workspace);
            self.unresolved.extend(retaining.filter(|&it| {
                is_cluster_wide || self.entries[it].key().namespace == key.namespace
            }));
        }
        self.unresolved.push(id);
        self.requeue_with_peers(id);
        old
    }

    fn reclassify(&mut self) {
        let has_class =
            |placement: &Arc<WorkloadPlacement>| placement.spec.priority_class_name.is_some();
        self.unresolved
            .extend(self.entries.ids_where(|entry| entry.object().is_some_and(has_class)));
    }

    fn admit_policy(
        &mut self,
        workspace: &WorkspacePath,
        name: &str,
        object: Option<&Arc<PlacementPolicy>>,
        errors: &mut Vec<FieldError>,
    ) {
        let rules = object.map(|it| policy::compile(&mut self.compiler, &it.spec.rules, errors));
        let known = self.policies.get(workspace, name).and_then(|old| old.object.as_ref());
        let differs = |(old, new): (&Arc<PlacementPolicy>, &Arc<PlacementPolicy>)| {
            old.spec != new.spec
                || policy::policy_generation(workspace, name, old)
                    != policy::policy_generation(workspace, name, new)
        };
        if known.zip(object).is_none_or(differs) {
            let policy =
                Policy::new(workspace, name, object.cloned(), rules.filter(|_| errors.is_empty()));
            self.set_policy(workspace, name, Some(&Arc::new(policy)));
        }
    }

    fn set_policy(&mut self, workspace: &WorkspacePath, name: &str, new: Option<&Arc<Policy>>) {
        let old = self.policies.set(workspace, name, new.cloned());
        self.trust.forget();
        self.reconsider_where(|entry| {
            old.iter().chain(new).any(|it| it.reaches(&entry.key().workspace))
        });
    }

    fn admit_quota(
        &mut self,
        workspace: &WorkspacePath,
        name: &str,
        object: Option<&Arc<PlacementQuota>>,
        errors: &mut Vec<FieldError>,
    ) {
        let spec = object.map(|quota| &quota.spec);
        if let Some(covered) =
            spec.and_then(|it| it.workspace.as_ref()).filter(|it| !it.is_under(workspace))
        {
            let cause =
                format!("{covered} is not the quota's own workspace, {workspace}, nor below it");
            errors.push(FieldError::new(FieldPath::of("spec.workspace"), cause));
        }
        let quota = Quota::new(workspace, name, spec.filter(|_| errors.is_empty()));
        self.ledger.quotas.set(workspace, name, Some(quota));
    }

    fn describe_workspace(
        &mut self,
        parent: &WorkspacePath,
        name: &str,
        metadata: Option<&ObjectMeta>,
    ) {
        let Ok(path) = parent.child(name) else { return };
        let mut own_targets = self.fleet().all().clone();
        self.fleet().narrow_to_workspace(&mut own_targets, &path);
        let holds_targets = !own_targets.is_empty();
        if self.workspaces.describe(path.clone(), metadata) {
            self.verdicts.forget_all();
            if holds_targets {
                self.reconsider_where(|_| true);
            } else {
                self.reconsider_tenant(&path);
            }
        }
    }
}
