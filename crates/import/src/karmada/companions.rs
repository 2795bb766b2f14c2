//! The objects that must run beside a workload, such as its Service and its autoscaler.
//!
//! Karmada sends these to every cluster that a policy allows. berth chooses clusters by capacity, so in a placement
//! of their own they could land apart from the workload.

use std::collections::{BTreeSet, HashMap};

use berth_manifests::{Application, Catalog};
use berth_placement_api::ManifestId;
use serde_json::Value;

/// The objects of one policy in one namespace, each with what it amounts to alone.
#[derive(Default)]
pub(super) struct Objects<'a> {
    pub(super) workloads: Vec<(&'a ManifestId, Application)>,
    pub(super) others: Vec<(&'a ManifestId, Application)>,
}

/// Where the objects that run no pods belong.
pub(super) struct Companions<'a> {
    /// For each workload, the objects that go with it.
    pub(super) of_workloads: Vec<Vec<&'a ManifestId>>,
    /// Those that go with none.
    pub(super) rest: Vec<&'a ManifestId>,
}

pub(super) fn is_autoscaler(id: &ManifestId) -> bool {
    matches!(
        (id.group.as_str(), id.kind.as_str()),
        ("autoscaling", "HorizontalPodAutoscaler") | ("keda.sh", "ScaledObject")
    )
}

pub(super) fn assign<'a>(objects: &Objects<'a>, catalog: &Catalog) -> Companions<'a> {
    let object = |id| catalog.get(id).map_or(Value::Null, |it| it.object().clone());
    let pod_labels: Vec<Value> =
        objects.workloads.iter().map(|it| pod_labels(object(it.0))).collect();
    let (mut by_name, mut by_label) = (HashMap::new(), HashMap::<_, Vec<usize>>::new());
    let mut by_dependency = HashMap::<_, Vec<usize>>::new();
    for (index, (id, application)) in objects.workloads.iter().enumerate() {
        by_name.insert((id.kind.as_str(), id.name.as_str()), index);
        for (key, value) in pod_labels[index].as_object().into_iter().flatten() {
            by_label.entry((key.clone(), value.to_string())).or_default().push(index);
        }
        for dependency in &application.dependencies {
            by_dependency.entry(dependency).or_default().push(index);
        }
    }
    let selected_by = |selector: &Value| -> Vec<usize> {
        let terms = || selector.as_object().into_iter().flatten();
        let lists = terms().map(|(key, value)| by_label.get(&(key.clone(), value.to_string())));
        let shortest = lists.min_by_key(|list| list.map_or(0, Vec::len)).flatten();
        let matches = |&index: &usize| terms().all(|(key, value)| pod_labels[index][key] == *value);
        shortest.into_iter().flatten().copied().filter(matches).collect()
    };

    let mut found =
        Companions { of_workloads: vec![Vec::new(); objects.workloads.len()], rest: Vec::new() };
    for &(id, ref alone) in &objects.others {
        let spec = object(id)["spec"].take();
        let mut owners: BTreeSet<usize> = match id.kind.as_str() {
            _ if is_autoscaler(id) => {
                let target = &spec["scaleTargetRef"];
                let kind = target["kind"].as_str().unwrap_or("Deployment");
                let name = target["name"].as_str().unwrap_or_default();
                by_name.get(&(kind, name)).copied().into_iter().collect()
            }
            "Service" if id.group.is_empty() => {
                selected_by(&spec["selector"]).into_iter().collect()
            }
            "PodDisruptionBudget" => {
                selected_by(&spec["selector"]["matchLabels"]).into_iter().collect()
            }
            _ => by_dependency.get(id).into_iter().flatten().copied().collect(),
        };
        // What holds data of its own would pin a workload that does not use it.
        if objects.workloads.len() == 1 && !alone.pinned && !is_autoscaler(id) {
            owners.insert(0);
        }
        if owners.is_empty() {
            found.rest.push(id);
        }
        for owner in owners {
            found.of_workloads[owner].push(id);
        }
    }
    found
}

fn pod_labels(mut workload: Value) -> Value {
    let template = match workload["kind"].as_str() {
        Some("Pod") => "",
        Some("CronJob") => "/spec/jobTemplate/spec/template",
        _ => "/spec/template",
    };
    workload
        .pointer_mut(&format!("{template}/metadata/labels"))
        .map(Value::take)
        .unwrap_or_default()
}
