//! The objects, indexed for looking up and nothing more.

use std::collections::BTreeMap;

use berth_cel_policy::{CompiledRule, Compiler};
use berth_manifests::{Application, Catalog};
use berth_placement_api::names::{ALLOW_ANNOTATION, REQUIRES_TRUST_ANNOTATION, SHARD_ANNOTATION};
use berth_placement_api::{
    ClusterShare, Input, Kind, Object, ObjectMeta, OnViolation, PlacementDecisionSpec,
    PlacementKey, PlacementPolicySpec, PlacementPriorityClassSpec, PlacementQuota, Resources, Rule,
    SyncTarget, TargetKey, Timestamp, WorkloadPlacement, WorkspacePath,
};
use foldhash::{HashMap, HashSet};

use super::resources;
use crate::applications::{Definition, Resolver};
use crate::{Outcome, Phase, Plan};

#[derive(Default)]
pub(super) struct World<'a> {
    pub(super) now: Timestamp,
    pub(super) targets: HashMap<TargetKey, &'a SyncTarget>,
    /// The targets that exist and are invalid.
    pub(super) unreadable: HashSet<TargetKey>,
    pub(super) policies: HashMap<&'a str, Vec<(&'a PlacementPolicySpec, Vec<Check>)>>,
    /// By the workspace that each covers.
    pub(super) quotas: HashMap<&'a str, Vec<(&'a WorkspacePath, &'a PlacementQuota)>>,
    pub(super) workspaces: HashMap<WorkspacePath, &'a ObjectMeta>,
    /// The workspaces and namespaces in which one placement can drive out another.
    pub(super) entangled: HashSet<(WorkspacePath, String)>,
    /// `None` is one that cannot be read.
    placements: HashMap<PlacementKey, Option<(&'a WorkloadPlacement, Vec<Check>)>>,
    decisions: HashMap<PlacementKey, &'a PlacementDecisionSpec>,
    classes: HashMap<&'a str, &'a PlacementPriorityClassSpec>,
    catalogs: HashMap<&'a WorkspacePath, Catalog>,
    kinds: berth_manifests::WorkloadKinds,
}

/// A rule, and whether it evicts.
pub(super) type Check = (CompiledRule, bool);

/// One placement, before and after.
pub(super) struct Subject<'a> {
    pub(super) key: &'a PlacementKey,
    pub(super) exists: bool,
    pub(super) object: Option<&'a WorkloadPlacement>,
    pub(super) rules: &'a [Check],
    pub(super) application: Option<Application>,
    /// Whether its Jobs have ended on some target, which then has no share.
    pub(super) has_ended_shares: bool,
    pub(super) outcome: Option<&'a Outcome>,
    pub(super) before: BTreeMap<TargetKey, ReservedShare>,
    pub(super) after: BTreeMap<TargetKey, ReservedShare>,
    pub(super) room_limits: BTreeMap<TargetKey, i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ReservedShare {
    pub(super) replicas: u32,
    pub(super) resources: Resources,
}

impl Subject<'_> {
    pub(super) fn is_scheduled(&self) -> bool {
        self.outcome.is_some_and(|outcome| outcome.phase == Phase::Scheduled)
    }

    /// Whether a placement that cannot be resolved is pinned is unknown.
    pub(super) fn may_be_pinned(&self) -> bool {
        self.application.as_ref().is_none_or(|application| application.pinned)
    }
}

impl<'a> World<'a> {
    pub(super) fn read(inputs: &'a [Input], now: Timestamp) -> Self {
        let (mut world, mut compiler) = (Self { now, ..Self::default() }, Compiler::new());
        for input in inputs {
            world.add(input, &mut compiler);
        }
        world.catalogs.values_mut().for_each(|it| it.set_kinds(world.kinds.clone()));
        world
    }

    fn add(&mut self, Input { workspace, object, .. }: &'a Input, compiler: &mut Compiler) {
        let mut compile = |rules: &[Rule]| -> Vec<Check> {
            let one = |rule: &Rule| {
                Some((compiler.compile_rule(rule).ok()?, rule.on_violation == OnViolation::Evict))
            };
            rules.iter().filter_map(one).collect()
        };
        let Some((kind, metadata)) = object.header() else {
            if let Object::Manifest(manifest) = object {
                self.catalogs.entry(workspace).or_default().insert(manifest.clone());
            }
            return;
        };
        let name = metadata.name.as_deref().unwrap_or_default();
        match (kind, object) {
            (_, Object::SyncTarget(target)) if object.validate().is_empty() => {
                self.targets.insert(TargetKey::new(workspace, name), target);
            }
            (Kind::SyncTarget, _) => drop(self.unreadable.insert(TargetKey::new(workspace, name))),
            (_, Object::WorkloadPlacement(it)) => {
                let key = PlacementKey::of(workspace, metadata);
                let mut terms = it.spec.affinity.iter().chain(&it.spec.anti_affinity);
                if terms.any(|term| term.weight.is_none()) {
                    self.entangled.insert((workspace.clone(), key.namespace.to_string()));
                }
                self.placements.insert(key, Some((it, compile(&it.spec.rules))));
            }
            (Kind::WorkloadPlacement, _) => {
                self.placements.insert(PlacementKey::of(workspace, metadata), None);
            }
            (_, Object::PlacementDecision(it)) => {
                self.decisions.insert(it.placement(workspace), &it.spec);
            }
            (_, Object::PlacementPolicy(it)) => {
                let rules = compile(&it.spec.rules);
                if rules.len() == it.spec.rules.len() && object.validate().is_empty() {
                    self.policies.entry(workspace.as_str()).or_default().push((&it.spec, rules));
                }
            }
            (_, Object::PlacementQuota(it)) => {
                let covered = it.spec.workspace.as_ref().unwrap_or(workspace);
                if covered.is_under(workspace) {
                    self.quotas.entry(covered.as_str()).or_default().push((workspace, it));
                }
            }
            (_, Object::PlacementPriorityClass(it)) if workspace.is_root() => {
                self.classes.insert(name, &it.spec);
            }
            (_, Object::WorkloadKind(it))
                if workspace.is_root() && object.validate().is_empty() =>
            {
                self.kinds.insert(name, &it.spec);
            }
            (_, Object::Workload(it)) => {
                let catalog = self.catalogs.entry(workspace).or_default();
                for (_, manifest) in berth_manifests::unwrap(it).0 {
                    catalog.insert(manifest);
                }
            }
            (Kind::Workspace, _) => {
                self.workspaces.extend(workspace.child(name).ok().map(|path| (path, metadata)));
            }
            _ => {}
        }
    }

    /// Every placement that an object or the plan names, in order.
    pub(super) fn subjects(&'a self, plan: &'a Plan) -> Vec<Subject<'a>> {
        let mut outcomes: BTreeMap<&PlacementKey, Option<&Outcome>> =
            self.placements.keys().map(|key| (key, None)).collect();
        outcomes.extend(plan.placements.iter().map(|it| (&it.placement, Some(it))));
        let empty = Catalog::default();
        let subject = |(key, outcome): (&'a PlacementKey, _)| {
            self.subject(key, outcome, self.catalogs.get(&key.workspace).unwrap_or(&empty))
        };
        outcomes.into_iter().map(subject).collect()
    }

    fn subject(
        &'a self,
        key: &'a PlacementKey,
        outcome: Option<&'a Outcome>,
        catalog: &Catalog,
    ) -> Subject<'a> {
        let written = self.placements.get(key).and_then(Option::as_ref);
        let object = written.map(|&(object, _)| object);
        let decision = self.decision(key, object);
        let after = outcome.iter().flat_map(|outcome| &outcome.clusters).map(|it| {
            (
                it.target.clone(),
                ReservedShare { replicas: it.replicas, resources: it.resources.clone() },
            )
        });
        let mut subject = Subject {
            key,
            exists: self.placements.contains_key(key) || decision.is_some_and(|it| it.orphaned),
            object,
            rules: written.map_or(&[], |(_, rules)| rules),
            application: object.and_then(|it| self.application(key, it, catalog)),
            has_ended_shares: decision
                .and_then(|it| it.jobs.as_ref())
                .is_some_and(|it| it.ended_shares().next().is_some()),
            outcome,
            before: BTreeMap::new(),
            after: after.collect(),
            room_limits: BTreeMap::new(),
        };
        if let Some(decision) = decision {
            decision.clusters.iter().for_each(|share| self.recall(&mut subject, share));
            subject.room_limits.extend(decision.room_limits.iter().map(|it| {
                (TargetKey::new(&it.workspace, &it.cluster_name), i64::from(it.room_limit))
            }));
        }
        subject
    }

    /// A placement's decision, unless that is of an earlier placement of the same name.
    fn decision(
        &self,
        key: &PlacementKey,
        object: Option<&WorkloadPlacement>,
    ) -> Option<&'a PlacementDecisionSpec> {
        self.decisions.get(key).copied().filter(|decision| {
            let recorded = decision.placement_ref.as_ref().and_then(|it| it.uid.as_ref());
            decision.orphaned || !differ(recorded, object.and_then(|it| it.metadata.uid.as_ref()))
        })
    }

    fn application(
        &self,
        key: &PlacementKey,
        object: &WorkloadPlacement,
        catalog: &Catalog,
    ) -> Option<Application> {
        let remembered = self.decision(key, Some(object)).and_then(|it| it.selection.as_ref());
        let resolver =
            Resolver { catalog, namespace: &key.namespace, definition: &Definition::Untracked };
        let resolution = resolver.resolve(&object.spec, remembered, |candidate| {
            self.placements.iter().any(|(other, written)| {
                other.workspace == key.workspace
                    && written
                        .as_ref()
                        .is_some_and(|(it, _)| candidate.is_selected_by(&other.namespace, &it.spec))
            })
        });
        resolution.application.ok()
    }

    fn recall(&self, subject: &mut Subject<'_>, share: &ClusterShare) {
        let key = TargetKey::new(&share.workspace, &share.cluster_name);
        let target = self.targets.get(&key).copied();
        let is_another =
            target.zip(share.cluster_uid.as_ref()).is_some_and(|(it, uid)| !it.continues(uid));
        if is_another && !subject.may_be_pinned() {
            return;
        }
        let replicas = share.replicas.unsigned_abs();
        let resources = match (&share.resources, &subject.application) {
            (Some(list), _) => Resources::from_list(list).unwrap_or_default(),
            (None, Some(application)) => resources::need(&application.demand, target, replicas),
            // Nothing says what it held, so nothing says that it grew.
            (None, None) => {
                subject.after.get(&key).map(|it| it.resources.clone()).unwrap_or_default()
            }
        };
        subject.room_limits.extend(share.room_limit.map(|most| (key.clone(), most.into())));
        subject.before.insert(key, ReservedShare { replicas, resources });
    }

    fn annotation(&self, workspace: &WorkspacePath, name: &str) -> Option<&'a str> {
        Some(self.workspaces.get(workspace)?.annotations.as_ref()?.get(name)?)
    }

    pub(super) fn shard(&self, workspace: &WorkspacePath) -> &'a str {
        self.annotation(workspace, SHARD_ANNOTATION).unwrap_or_default()
    }

    pub(super) fn requires_trust(&self, provider: &WorkspacePath) -> bool {
        self.annotation(provider, REQUIRES_TRUST_ANNOTATION) == Some("true")
    }

    pub(super) fn may_use(&self, tenant: &WorkspacePath, provider: &WorkspacePath) -> bool {
        let lists = |tenants: &str| tenants.split(',').any(|it| it.trim() == tenant.as_str());
        tenant == provider || self.annotation(provider, ALLOW_ANNOTATION).is_none_or(lists)
    }

    pub(super) fn class(&self, placement: &PlacementKey) -> Option<&PlacementPriorityClassSpec> {
        let (object, _) = self.placements.get(placement)?.as_ref()?;
        self.classes.get(object.spec.priority_class_name.as_deref()?).copied()
    }
}

fn differ(a: Option<&String>, b: Option<&String>) -> bool {
    a.zip(b).is_some_and(|(a, b)| a != b)
}
