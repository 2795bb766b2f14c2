//! From a propagation policy to placements.
//!
//! Karmada schedules each manifest alone. So each workload gets a placement of its own, with the objects that belong
//! beside it, and the other objects share one in each namespace.

use std::collections::{BTreeMap, BTreeSet};

use berth_manifests::{Application, Catalog, may_hide_pods};
use berth_placement_api::ManifestId;
use berth_placement_api::names::DEFAULT_NAMESPACE;
use serde_json::{Value, from_value, json};

use super::affinity::Zones;
use super::claims::Claim;
use super::companions::{self, Objects, is_autoscaler};
use super::division::Sharing;
use super::settings::common_spec;
use crate::Loss;
use crate::metadata::{Metadata, label_word};
use crate::output::Output;
use crate::source::{Source, SourceField};

/// Marks the placements of a policy's workloads, for the placement that must follow them.
const POLICY_LABEL: &str = "propagationpolicy.karmada.io/name";

/// What all the placements of one policy have in common.
pub(super) struct Policy<'a> {
    source: &'a Source<'a>,
    catalog: &'a Catalog,
    /// The manifests that any policy gets.
    propagated: &'a BTreeSet<&'a ManifestId>,
    metadata: Metadata,
    spec: Value,
    sharing: Sharing<'a>,
    /// `affinity` or `antiAffinity`, with the label that groups the workloads.
    groups: Vec<(&'static str, &'a str)>,
}

fn namespace_of(id: &ManifestId) -> &str {
    if id.namespace.is_empty() { DEFAULT_NAMESPACE } else { &id.namespace }
}

impl<'a> Policy<'a> {
    pub(super) fn read(
        source: &'a Source<'a>,
        zones: &Zones<'_>,
        catalog: &'a Catalog,
        propagated: &'a BTreeSet<&'a ManifestId>,
        output: &mut Output<'_>,
    ) -> Self {
        let placement = source.root().get("spec").get("placement");
        let spec = common_spec(source, zones, catalog, output);
        let groups = ["affinity", "antiAffinity"].into_iter().filter_map(|kind| {
            Some((kind, placement.get("workloadAffinity").get(kind).get("groupByLabelKey").text()?))
        });
        let (metadata, sharing) = (Metadata::read(source), Sharing::read(&placement, zones));
        Self { source, catalog, propagated, metadata, spec, sharing, groups: groups.collect() }
    }

    /// Makes the placements, and returns the manifests that they place.
    pub(super) fn convert<'c>(
        &self,
        claim: &Claim<'c>,
        output: &mut Output<'_>,
    ) -> Vec<&'c ManifestId> {
        if claim.is_outranked {
            self.selectors().changed("what it matches and another policy wins is left to that one");
        } else if claim.objects.is_empty() {
            self.only_decide(output);
        }
        let namespaces = self.by_namespace(claim);
        let has_workloads = namespaces.values().any(|it| !it.workloads.is_empty());
        let mut placed = Vec::new();
        for (&namespace, objects) in &namespaces {
            let companions = companions::assign(objects, self.catalog);
            let is_alone =
                namespaces.len() == 1 && objects.workloads.len() == 1 && companions.rest.is_empty();
            if !is_alone && has_workloads {
                self.selectors().changed(
                    "each workload gets a placement of its own, and the objects that belong to none share one",
                );
            }
            // Where the policy leaves a choice of clusters, the rest must follow the workloads' choice.
            let has_choice = self.sharing.limits_clusters() || self.spec["tiers"][1].is_object();
            let follows = has_choice && !companions.rest.is_empty() && has_workloads;
            if follows && namespace.is_empty() {
                let cause = "its cluster-scoped objects may get other clusters than its workloads";
                self.selectors().note(Loss::Unfaithful, cause);
            }
            let follows = follows && !objects.workloads.is_empty() && !namespace.is_empty();
            self.place_rest(&companions.rest, follows, output);
            for ((id, alone), companions) in objects.workloads.iter().zip(&companions.of_workloads)
            {
                let own = self.source.name();
                let name = if is_alone { own.to_owned() } else { format!("{own}-{}", id.name) };
                let (mut metadata, spec) = self.of_workload(id, alone, companions);
                if follows {
                    metadata.labels.insert(POLICY_LABEL.to_owned(), label_word(own));
                }
                output.placement(self.source, (namespace_of(id), &name), &metadata, spec);
            }
            placed.extend(objects.workloads.iter().chain(&objects.others).map(|it| it.0));
        }
        placed
    }

    fn selectors(&self) -> SourceField<'a> {
        self.source.root().get("spec").get("resourceSelectors")
    }

    fn only_decide(&self, output: &mut Output<'_>) {
        self.selectors()
            .changed("with nothing to place, the placement only decides, for one replica");
        let (source, mut spec) = (self.source, self.spec.clone());
        spec["constraints"] = self.sharing.constraints(None);
        if let Some(division) = &self.sharing.division {
            spec["constraints"] = self.sharing.constraints(Some(1));
            spec["division"] = division.clone();
        }
        output.placement(source, (source.namespace(), source.name()), &self.metadata, spec);
    }

    /// The empty namespace has the cluster-scoped objects.
    fn by_namespace<'c>(&self, claim: &Claim<'c>) -> BTreeMap<&'c str, Objects<'c>> {
        let (selectors, mut namespaces) = (self.selectors(), BTreeMap::<_, Objects<'_>>::new());
        for &id in &claim.objects {
            match self.resolve(id, self.selection(id, &[])) {
                _ if id.group.is_empty() && id.kind == "Namespace" => {
                    selectors
                        .note(Loss::Dropped, "Namespaces are left out: berth makes them itself");
                }
                Ok(alone) => {
                    let objects = namespaces.entry(id.namespace.as_str()).or_default();
                    let runs_pods = !alone.exclusive.is_empty() || self.is_custom_workload(id);
                    let list = if runs_pods { &mut objects.workloads } else { &mut objects.others };
                    list.push((id, alone));
                }
                // With --lossy, what a hub has stored does not stop the import of all the rest.
                Err(why) if self.object(id)["metadata"]["uid"].is_string() => {
                    selectors.note(Loss::Unfaithful, format!("{id} is left out: {why}"));
                }
                Err(why) => selectors.invalid(why),
            }
        }
        namespaces
    }

    /// Places the objects of one namespace that belong to no workload.
    fn place_rest(&self, objects: &[&ManifestId], follows: bool, output: &mut Output<'_>) {
        let Some(first) = objects.first() else { return };
        for id in objects.iter().filter(|id| is_autoscaler(id)) {
            let cause = format!("{id} would be placed without the workload that it scales");
            self.selectors()
                .note(Loss::Unfaithful, format!("{cause}: select both with one policy"));
        }
        let mut spec = self.spec.clone();
        spec["workloads"] = objects.iter().map(|id| self.reference(id)).collect();
        spec["constraints"] = self.sharing.constraints(None);
        if follows {
            let labels = json!({POLICY_LABEL: label_word(self.source.name())});
            spec["affinity"] = json!([{"placementSelector": {"matchLabels": labels}}]);
            (spec["tiers"], spec["constraints"]) = (Value::Null, json!({"maxClusters": "All"}));
        }
        let name = (namespace_of(first), self.source.name());
        output.placement(self.source, name, &self.metadata, spec);
    }

    fn object(&self, id: &ManifestId) -> Value {
        self.catalog.get(id).map_or(Value::Null, |it| it.object().clone())
    }

    fn reference(&self, id: &ManifestId) -> Value {
        json!({"apiVersion": self.object(id)["apiVersion"], "kind": id.kind, "name": id.name})
    }

    /// Whether an object of a custom kind runs pods, by its name or its pod templates.
    fn is_custom_workload(&self, id: &ManifestId) -> bool {
        const ENDINGS: [&str; 5] = ["Job", "JobSet", "SparkApplication", "Deployment", "Workflow"];
        may_hide_pods(&id.group, &id.kind)
            && (ENDINGS.iter().any(|ending| id.kind.ends_with(ending))
                || has_containers(&self.object(id)["spec"]))
    }

    /// The selection of one manifest and its companions. berth scales a Job or a custom kind only if told to.
    fn selection(&self, id: &ManifestId, companions: &[&ManifestId]) -> Value {
        let is_scaled = match (id.group.as_str(), id.kind.as_str()) {
            ("batch", "Job") => true,
            ("" | "apps" | "extensions", _) => false,
            _ => self.object(id)["spec"]["replicas"].is_number(),
        };
        let all: Vec<_> =
            [&id].into_iter().chain(companions).map(|id| self.reference(id)).collect();
        json!({"workloads": all, "scaleTarget": is_scaled.then(|| self.reference(id))})
    }

    fn resolve(&self, id: &ManifestId, mut spec: Value) -> Result<Application, String> {
        crate::output::remove_nulls(&mut spec);
        let spec = from_value(spec).map_err(|cause| cause.to_string())?;
        self.catalog.resolve(namespace_of(id), &spec).map_err(|errors| {
            errors.into_iter().map(|it| it.message).collect::<Vec<_>>().join("; ")
        })
    }

    fn of_workload(
        &self,
        id: &ManifestId,
        alone: &Application,
        companions: &[&ManifestId],
    ) -> (Metadata, Value) {
        let (mut metadata, mut spec) = (self.metadata.clone(), self.spec.clone());
        let selection = self.selection(id, companions);
        for key in ["workloads", "scaleTarget"] {
            spec[key] = selection[key].clone();
        }
        spec["constraints"] = self.sharing.constraints(None);
        if let Some(division) = &self.sharing.division {
            let mut divided = selection;
            divided["division"] = json!({"mode": "Even"});
            if alone.scaled.is_some() && self.resolve(id, divided).is_ok() {
                spec["constraints"] = self.sharing.constraints(Some(alone.demand.replicas.into()));
                spec["division"] = division.clone();
            } else {
                self.note_undivided(id, alone, companions);
                spec["constraints"] = json!({"maxClusters": 1});
            }
        }
        if alone.pinned && spec["division"].is_null() && spec["failover"]["enabled"] == true {
            self.selectors().changed(
                "a workload that may hold data is pinned, and stays on a cluster that fails",
            );
        }
        if may_hide_pods(&id.group, &id.kind) {
            let kind = &id.kind;
            self.selectors().changed(format!(
                "berth cannot see what a {kind} requests: set resourceRequirements"
            ));
        }
        self.note_dependencies(alone);
        for &(kind, key) in &self.groups {
            if let Some(group) = self.object(id)["metadata"]["labels"][key].as_str() {
                metadata.labels.insert(key.to_owned(), group.to_owned());
                spec[kind] = json!([{"placementSelector": {"matchLabels": {key: group}}}]);
            }
        }
        (metadata, spec)
    }

    /// For a workload of a Divided policy that runs whole on one cluster, says where Karmada would do otherwise.
    fn note_undivided(&self, id: &ManifestId, alone: &Application, companions: &[&ManifestId]) {
        let cause = match () {
            () if self.sharing.allows_one_cluster() => return,
            () if id.group == "batch" && id.kind == "CronJob" => {
                "Karmada divides no CronJob, and runs it on every cluster"
            }
            () if companions.iter().any(|it| is_autoscaler(it)) => {
                "berth does not divide what an autoscaler scales"
            }
            () if alone.scaled.is_none() || alone.demand.replicas <= 1 => return,
            () if alone.pinned => {
                "berth does not divide what has volumes, because it moves no data"
            }
            () => "berth does not divide an Indexed Job",
        };
        self.selectors()
            .note(Loss::Unfaithful, format!("{cause}, so {id} would run on one cluster"));
    }

    fn note_dependencies(&self, alone: &Application) {
        let flag = self.source.root().get("spec").get("propagateDeps");
        if flag.flag() == Some(true) || (alone.dependencies.is_empty() && alone.absent.is_empty()) {
            return;
        }
        flag.changed("berth always brings along what pods refer to");
        let secrets = alone.dependencies.iter().filter(|it| it.kind == "Secret");
        for secret in secrets.filter(|it| !self.propagated.contains(it)) {
            let cause = format!("Karmada keeps {secret} on the hub, and berth would deliver it");
            flag.note(Loss::Unfaithful, cause);
        }
    }
}

fn has_containers(value: &Value) -> bool {
    match value {
        Value::Object(map) => {
            map.get("containers").is_some_and(Value::is_array) || map.values().any(has_containers)
        }
        Value::Array(items) => items.iter().any(has_containers),
        _ => false,
    }
}
