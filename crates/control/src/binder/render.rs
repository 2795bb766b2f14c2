//! The binding that a delivery amounts to.

use berth_manifests::{Destination, rescale};
use berth_placement_api::layout::{hashed, isolated_namespace, record_name, target_namespace};
use berth_placement_api::limits;
use berth_placement_api::matching::labels_of;
use berth_placement_api::names::{
    SECRET_COPY, SECRET_COPY_ANNOTATION, SECRET_LABEL, SECRET_TOKEN_ANNOTATION,
};
use berth_placement_api::{
    DeletionPolicy, Delivery, InitialReplicas, Labels, ManifestId, ManifestRef, Mobility,
    NamespaceMode, PlacementBindingSpec, PlacementKey, TargetKey,
};
use serde_json::{Value, json};

use super::parts::{Kept, split};
use crate::records::Record;
use crate::{Address, Controller, Resource};

/// The annotation of a copy that names its share: workspace/namespace/name/target.
pub(super) const OWNER_ANNOTATION: &str = "berth.dev/share";

/// All that a binding depends on. While this stays the same, nothing is rendered again.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Inputs {
    pub(super) delivery: Delivery,
    /// Whether the hub still has the manifests of the delivery's revision.
    is_current: bool,
    /// The target's labels, if an override may read them.
    pub(super) labels: Option<Labels>,
    /// The uids of the placement and of the target, which change when either is applied again.
    uids: [Option<String>; 2],
    /// Its part of a divided Job's completions.
    completions: Option<u32>,
    /// The Jobs that have ended, and must not run again.
    skipped: Vec<ManifestRef>,
    on_deletion: Option<(DeletionPolicy, bool)>,
    mobility: Option<Mobility>,
    /// The uid of the CRD that the placement is stored under.
    definition_uid: Option<String>,
}

pub(super) struct Wanted {
    /// In the order in which to write them.
    pub(super) parts: Vec<PlacementBindingSpec>,
    /// By name, the copies whose data is at hand.
    pub(super) copies: Vec<(String, Value)>,
}

/// The most replicas that each autoscaled workload runs on a placement's other clusters.
fn initial_replicas(record: Option<&Record>, autoscaled: &[ManifestId]) -> Vec<InitialReplicas> {
    let counts = autoscaled.iter().map(ManifestRef::from).filter_map(|object| {
        let bindings = record?.shares.iter().filter_map(|(_, share)| share.first());
        let reports =
            bindings.flat_map(|it| &it.binding.status.objects).filter(|it| it.object == object);
        let mut initial = InitialReplicas::default();
        // A provider writes these figures.
        initial.replicas =
            reports.filter_map(|it| it.replicas).max()?.clamp(0, limits::REPLICAS.cast_signed());
        initial.object = object;
        Some(initial)
    });
    counts.collect()
}

impl Controller {
    /// What a share is to be bound from, unless it cannot be bound yet.
    pub(super) fn inputs(&mut self, key: &PlacementKey, target: &TargetKey) -> Option<Inputs> {
        let record = self.records.get(key)?;
        let decision = record.decision.as_ref()?;
        let delivery = decision.deliveries.get(target)?.clone();
        let placement =
            record.placement.as_ref().filter(|it| it.uid() == decision.placement.uid.as_deref());
        let share = record.shares.get(target)?;
        let first = share.last_binding().map(|part| &part.binding.spec);
        if first.is_none()
            && !placement.is_some_and(|it| it.has_finalizer() && it.deleted_at.is_none())
        {
            return None;
        }
        let spec = placement.and_then(|it| it.spec());
        // Under `suspend`, a change of the target's labels must not reach it through the overrides.
        let is_frozen = spec.is_none_or(|it| {
            it.suspend && first.is_some_and(|it| it.revision == delivery.revision)
        });
        let contents = self.planner.contents(key).filter(|_| spec.is_some());
        let mobility = contents.map(|it| Mobility::of(&it.placement.spec, it.application.pinned));
        let contents = contents.filter(|_| !is_frozen);
        let is_current = contents
            .is_some_and(|it| it.application.revision.as_deref() == Some(&delivery.revision));
        let cluster = self.monitor.target(target);
        let labels = match spec {
            Some(spec) if is_current && !spec.overrides.is_empty() => {
                // An edit of the labels reaches a running share's overrides no sooner than its placement.
                let cluster = cluster?;
                let accepted = cluster
                    .status
                    .accepted
                    .as_ref()
                    .filter(|_| first.is_some() && cluster.has_unaccepted_edit());
                let known = accepted.map(|it| share.labels.as_ref().unwrap_or(&it.labels));
                Some(known.unwrap_or(labels_of(&cluster.metadata)).clone())
            }
            _ => None,
        };
        let runs = decision.jobs.as_deref();
        let assigned = runs.and_then(|it| it.share(target)?.completions);
        // A share that is leaving has handed its completions on, and goes on with them until it is withdrawn.
        let handed_on = first.and_then(|it| it.completions).filter(|_| runs.is_some());
        Some(Inputs {
            delivery,
            is_current,
            labels,
            uids: [decision.placement.uid.clone(), cluster.and_then(|it| it.metadata.uid.clone())],
            completions: assigned.or(handed_on).map(i32::unsigned_abs),
            skipped: runs.into_iter().flat_map(|it| it.skipped().cloned()).collect(),
            on_deletion: spec.map(|it| (it.deletion_policy, it.delete_data)),
            mobility,
            definition_uid: placement.and(self.placement_crd.uid()).map(str::to_owned),
        })
    }

    /// The parts and the copies that a share should have, or why there can be none.
    pub(super) fn wanted(
        &mut self,
        key: &PlacementKey,
        target: &TargetKey,
        inputs: &Inputs,
    ) -> Result<Wanted, String> {
        let Inputs { delivery, .. } = inputs;
        let share = self.records.share(key, target);
        let first = share.and_then(|it| it.last_binding()).map(|part| part.binding.spec.clone());
        let mut spec = first.clone().map_or_else(|| self.new_spec(key, target), Ok)?;
        spec.withdrawn = false;
        spec.replicas = delivery.replicas.cast_signed();
        spec.revision.clone_from(&delivery.revision);
        (spec.deletion_policy, spec.delete_data) =
            inputs.on_deletion.unwrap_or((spec.deletion_policy, spec.delete_data));
        let [placement_uid, cluster_uid] = inputs.uids.clone();
        (spec.placement_ref.uid, spec.cluster_uid) =
            (placement_uid, cluster_uid.or(spec.cluster_uid));
        spec.definition_uid = inputs.definition_uid.clone().or(spec.definition_uid);
        spec.mobility = inputs.mobility.unwrap_or(spec.mobility);

        let is_stored = first.as_ref().is_some_and(|it| it.revision == delivery.revision);
        if let Some((mut stored, true)) =
            share.filter(|_| is_stored && !inputs.is_current).map(super::Share::manifests)
        {
            spec.scaled.iter().for_each(|scaled| rescale(&mut stored, scaled, delivery.replicas));
            let copies = self.copies(key, target, &mut stored.clone());
            return Ok(Wanted { parts: split(&spec, stored), copies });
        }
        let stable = self.stable_revision(key).map(|it| it.manifests.clone());
        let stable = stable.filter(|it| **it.revision() == delivery.revision);
        let (placement, application, catalog, labels) =
            if let Some(it) = self.planner.contents(key).filter(|_| inputs.is_current) {
                (&it.placement.spec, it.application, it.catalog, inputs.labels.as_ref())
            } else if let Some(it) = stable.as_ref().and_then(|it| it.open()) {
                let labels = self.monitor.target(target).map(|it| labels_of(&it.metadata));
                (&it.spec, &it.application, &it.catalog, labels)
            } else {
                let revision = &delivery.revision;
                return Err(format!("the hub no longer has the manifests of revision {revision}"));
            };
        let labels = labels.cloned().unwrap_or_default();
        let mut destination = Destination::new(&spec.member_namespace, delivery.replicas, &labels);
        (destination.apis, destination.completions) = (&delivery.apis, inputs.completions);
        let rendered = catalog.render(&key.namespace, placement, application, &destination);
        let mut manifests = rendered.map_err(|error| error.to_string())?;
        manifests.retain(|it| {
            inputs.skipped.is_empty() || !inputs.skipped.contains(&ManifestRef::of(it))
        });
        spec.scaled = application.scaled.as_deref().map(ManifestRef::from);
        let is_job = spec.scaled.as_ref().is_some_and(|it| it.kind == "Job");
        spec.completions = inputs.completions.filter(|_| is_job).map(u32::cast_signed);
        if first.is_none() {
            spec.initial_replicas =
                initial_replicas(self.records.get(key), &application.autoscaled);
        }
        spec.cluster_scoped = application.cluster_scoped;

        let stored = share
            .into_iter()
            .flat_map(|it| it.parts.values().chain(it.lost.values()))
            .map(|part| part.spec());
        let kept = Kept::find(&application.absent, stored);
        let copies = self.copies(key, target, &mut manifests);
        let secrets = manifests.iter().map(ManifestRef::of).filter(ManifestRef::is_secret);
        if secrets.count() > copies.len() {
            return Err(
                "a Secret is wrapped in a Workload: store it as a Secret, as berth apply does"
                    .into(),
            );
        }
        Ok(Wanted { parts: kept.split_with(&spec, manifests), copies })
    }

    /// What never changes in a binding. Above all, a running workload keeps its namespace.
    fn new_spec(
        &self,
        key: &PlacementKey,
        target: &TargetKey,
    ) -> Result<PlacementBindingSpec, String> {
        let decision = self.records.get(key).and_then(|record| record.decision.as_ref());
        let tenant = self
            .workspaces
            .get(&key.workspace)
            .map(|it| &it.sight.cluster)
            .filter(|it| !it.is_empty());
        let (Some(decision), Some(tenant), Some(cluster)) =
            (decision, tenant, self.monitor.target(target))
        else {
            return Err("its workspace or its target cannot be read".to_owned());
        };
        let in_namespace = format!("{}/{}", key.workspace, key.namespace);
        let is_trusted = cluster
            .spec
            .allow_cluster_scoped
            .iter()
            .any(|it| *it == in_namespace || it == key.workspace.as_str());
        let usual = if self.settings.kcp { NamespaceMode::Isolated } else { NamespaceMode::Same };
        let mut spec = PlacementBindingSpec::default();
        spec.placement_ref = decision.placement.clone();
        spec.tenant.clone_from(tenant);
        spec.cluster_name = target.name.to_string();
        spec.cluster_uid.clone_from(&cluster.metadata.uid);
        spec.namespaces =
            if is_trusted { NamespaceMode::Same } else { cluster.spec.namespaces.unwrap_or(usual) };
        spec.member_namespace = match spec.namespaces {
            NamespaceMode::Same => key.namespace.to_string(),
            _ => isolated_namespace(tenant, &key.namespace),
        };
        let running = self.records.share(key, target).and_then(super::Share::last_spec);
        if let Some(running) = running.filter(|it| it.tenant == spec.tenant) {
            spec.namespaces = running.namespaces;
            spec.member_namespace.clone_from(&running.member_namespace);
        }
        Ok(spec)
    }

    /// Points each Secret whose data is at hand to its copy, and returns those copies.
    fn copies(
        &self,
        key: &PlacementKey,
        target: &TargetKey,
        manifests: &mut [Value],
    ) -> Vec<(String, Value)> {
        let PlacementKey { workspace, namespace, name: placement } = key;
        let copies = manifests.iter_mut().filter_map(|manifest| {
            let secret = Some(ManifestRef::of(manifest)).filter(ManifestRef::is_secret)?;
            let current = self.secrets.get(&Address::new(Resource::Secret, workspace, namespace, &secret.name));
            let saved = self.stable_revision(key).and_then(|it| it.secrets.get(&secret.name));
            let annotations = manifest.pointer_mut("/metadata/annotations")?;
            let source = current.into_iter().chain(saved).find(|it| annotations[SECRET_TOKEN_ANNOTATION] == it.token)?;
            let name = format!("{}.{}", record_name(key), hashed("", &[&secret.name, &source.token]));
            annotations[SECRET_COPY_ANNOTATION] = name.as_str().into();
            let copy = json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {
                    "name": name,
                    "namespace": target_namespace(&target.name),
                    "labels": {SECRET_LABEL: SECRET_COPY},
                    "annotations": {OWNER_ANNOTATION: format!("{workspace}/{namespace}/{placement}/{}", target.name)},
                },
                "type": "Opaque",
                "immutable": true,
                "data": source.data,
            });
            Some((name, copy))
        });
        copies.collect()
    }
}
