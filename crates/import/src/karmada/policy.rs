//! From a propagation policy to placements.
//!
//! Karmada schedules each manifest alone. So each workload gets a placement of its own, and the
//! manifests that run no pods share one in each namespace.

use std::collections::BTreeMap;

use berth_manifests::{Application, Catalog};
use berth_placement_api::names::DEFAULT_NAMESPACE;
use berth_placement_api::{ManifestId, WorkspacePath};
use serde_json::{Value, from_value, json};

use super::DIALECT;
use super::affinity::{Zones, restrict};
use super::claims::Claim;
use super::division::Sharing;
use crate::Loss;
use crate::metadata::Metadata;
use crate::output::Output;
use crate::source::{Field, Source};

/// What all the placements of one policy have in common.
struct Policy<'a> {
    source: &'a Source<'a>,
    catalog: &'a Catalog,
    metadata: Metadata,
    spec: Value,
    sharing: Sharing<'a>,
    /// `affinity` or `antiAffinity`, with the label that groups the workloads.
    groups: Vec<(&'static str, &'a str)>,
}

/// Returns the manifests that it places.
pub(super) fn convert<'a>(
    source: &Source<'_>,
    claim: &Claim<'a>,
    zones: &Zones<'_>,
    catalog: &Catalog,
    output: &mut Output<'_>,
) -> Vec<&'a ManifestId> {
    let policy = Policy::read(source, zones, catalog, output);
    let selectors = source.root().get("spec").get("resourceSelectors");
    if claim.is_outranked {
        selectors.changed("what it matches and another policy wins is left to that one");
    }
    let (mut workloads, mut passive) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for &id in &claim.objects {
        match policy.resolve(id) {
            _ if id.group.is_empty() && id.kind == "Namespace" => {
                selectors.note(Loss::Dropped, "Namespaces are left out: berth makes them itself");
            }
            Ok(application) if !application.exclusive.is_empty() => {
                workloads.push((id, application));
            }
            Ok(_) => passive.entry(namespace_of(id)).or_default().push(id),
            // What a hub has stored must not stop the import of all the rest.
            Err(why) if policy.object(id)["metadata"]["uid"].is_string() => {
                selectors.note(Loss::Dropped, format!("{id} is left out: {why}"));
            }
            Err(why) => selectors.invalid(why),
        }
    }
    if workloads.len() + passive.len() > 1 {
        selectors
            .changed("each workload gets a placement of its own, and the other objects share one");
    }
    if claim.objects.is_empty() && !claim.is_outranked {
        selectors.changed("with nothing to place, the placement only decides, for one replica");
        let mut spec = policy.spec.clone();
        spec["constraints"] = policy.sharing.constraints(None);
        if let Some(division) = &policy.sharing.division {
            spec["constraints"] = policy.sharing.constraints(Some(1));
            spec["division"] = division.clone();
        }
        output.placement(source, (source.namespace(), source.name()), &policy.metadata, spec);
    }
    for (&namespace, objects) in &passive {
        let mut spec = policy.spec.clone();
        spec["workloads"] = objects.iter().map(|id| policy.reference(id)).collect();
        spec["constraints"] = policy.sharing.constraints(None);
        output.placement(source, (namespace, source.name()), &policy.metadata, spec);
    }
    for (id, application) in &workloads {
        let is_alone = claim.objects.len() == 1;
        let name = if is_alone {
            source.name().to_owned()
        } else {
            format!("{}-{}", source.name(), id.name)
        };
        let (metadata, spec) = policy.of_workload(id, application);
        output.placement(source, (namespace_of(id), &name), &metadata, spec);
    }
    workloads.into_iter().map(|(id, _)| id).chain(passive.into_values().flatten()).collect()
}

fn namespace_of(id: &ManifestId) -> &str {
    if id.namespace.is_empty() { DEFAULT_NAMESPACE } else { &id.namespace }
}

impl<'a> Policy<'a> {
    fn read(
        source: &'a Source<'a>,
        zones: &Zones<'_>,
        catalog: &'a Catalog,
        output: &mut Output<'_>,
    ) -> Self {
        let theirs = source.root().get("spec");
        let placement = theirs.get("placement");
        let mut spec = json!({"suspend": theirs.get("suspension").get("dispatching").flag()});
        restrict(&placement, zones, &mut spec);
        DIALECT.tolerate(&placement.get("clusterTolerations"), &mut spec);
        spec["priorityClassName"] = priority_class(source, catalog, output).into();
        note_the_rest(&theirs);
        let groups = ["affinity", "antiAffinity"].into_iter().filter_map(|kind| {
            Some((kind, placement.get("workloadAffinity").get(kind).get("groupByLabelKey").text()?))
        });
        let (metadata, sharing) = (Metadata::read(source), Sharing::read(&placement, zones));
        Self { source, catalog, metadata, spec, sharing, groups: groups.collect() }
    }

    fn object(&self, id: &ManifestId) -> Value {
        self.catalog.get(id).map_or(Value::Null, |it| it.object().clone())
    }

    fn reference(&self, id: &ManifestId) -> Value {
        json!({"apiVersion": self.object(id)["apiVersion"], "kind": id.kind, "name": id.name})
    }

    /// The selection of one manifest. berth scales a Job or a custom kind only if told to.
    fn selection(&self, id: &ManifestId) -> Value {
        let is_scaled = match (id.group.as_str(), id.kind.as_str()) {
            ("batch", "Job") => true,
            ("" | "apps" | "extensions", _) => false,
            _ => self.object(id)["spec"]["replicas"].is_number(),
        };
        let scaled = is_scaled.then(|| self.reference(id));
        json!({"workloads": [self.reference(id)], "scaleTarget": scaled})
    }

    fn resolve(&self, id: &ManifestId) -> Result<Application, String> {
        let spec = from_value(self.selection(id)).map_err(|cause| cause.to_string())?;
        self.catalog.resolve(namespace_of(id), &spec).map_err(|errors| {
            errors.into_iter().map(|it| it.message).collect::<Vec<_>>().join("; ")
        })
    }

    fn of_workload(&self, id: &ManifestId, application: &Application) -> (Metadata, Value) {
        let (mut metadata, mut spec) = (self.metadata.clone(), self.spec.clone());
        let theirs = self.source.root().get("spec");
        let mut selection = self.selection(id);
        for key in ["workloads", "scaleTarget"] {
            spec[key] = selection[key].take();
        }
        spec["constraints"] = self.sharing.constraints(None);
        match &self.sharing.division {
            Some(division) if application.scaled.is_some() => {
                let replicas = application.demand.replicas.into();
                spec["constraints"] = self.sharing.constraints(Some(replicas));
                spec["division"] = division.clone();
                spec["movement"] = application.pinned.then_some("Free").into();
            }
            Some(_) if id.group.is_empty() && id.kind == "Pod" => {
                spec["constraints"] = json!({"maxClusters": 1});
            }
            _ => {}
        }
        let selectors = theirs.get("resourceSelectors");
        if application.pinned && spec["movement"].is_null() {
            selectors
                .changed("a workload with volumes is pinned, and stays on a cluster that fails");
        }
        if application.scaled.is_some() && !application.warnings.is_empty() {
            selectors.changed(format!(
                "berth cannot see what a {} requests: set resourceRequirements",
                id.kind
            ));
        }
        let has_dependencies =
            !(application.dependencies.is_empty() && application.absent.is_empty());
        if has_dependencies && theirs.get("propagateDeps").flag() != Some(true) {
            theirs.get("propagateDeps").changed("berth always brings along what pods refer to");
        }
        for &(kind, key) in &self.groups {
            if let Some(group) = self.object(id)["metadata"]["labels"][key].as_str() {
                metadata.labels.insert(key.to_owned(), group.to_owned());
                spec[kind] = json!([{"placementSelector": {"matchLabels": {key: group}}}]);
            }
        }
        (metadata, spec)
    }
}

/// Makes the class that the policy names, from Kubernetes' own.
fn priority_class<'a>(
    source: &'a Source<'a>,
    catalog: &Catalog,
    output: &mut Output<'_>,
) -> Option<&'a str> {
    let priority = source.root().get("spec").get("schedulePriority");
    let name = priority.get("priorityClassName").text();
    let is_kubernetes = priority.get("priorityClassSource").text() == Some("KubePriorityClass");
    let id = ManifestId {
        namespace: String::new(),
        group: "scheduling.k8s.io".to_owned(),
        kind: "PriorityClass".to_owned(),
        name: name.unwrap_or_default().to_owned(),
    };
    match catalog.get(&id).and_then(|class| class.object()["value"].as_i64()) {
        Some(value) if is_kubernetes && *output.workspace == WorkspacePath::root() => {
            output.priority_class(source, &id.name, value);
            name
        }
        _ => {
            priority.dropped(
                "it needs its Kubernetes PriorityClass in the input, in the workspace root",
            );
            None
        }
    }
}

fn note_the_rest(spec: &Field<'_>) {
    spec.get("propagateDeps").flag();
    spec.get("association").dropped("berth always brings along what pods refer to");
    spec.get("preemption").dropped("which policy gets a manifest is settled once, by the import");
    spec.get("dependentOverrides").dropped("write the overrides in the placement's spec.overrides");
    spec.get("suspension")
        .get("dispatchingOnClusters")
        .dropped("berth suspends all clusters or none");
    spec.get("failover").get("application").dropped("berth does not move what is merely unhealthy");
    spec.get("failover")
        .get("cluster")
        .dropped("berth has no purge modes, and carries no state over");
    spec.drop_each(
        &[
            "activationPreference",
            "conflictResolution",
            "preserveResourcesOnDeletion",
            "schedulerName",
        ],
        "berth has no such setting",
    );
}
