//! A pod spec: what it requests, and which nodes it accepts.

use berth_placement_api::matching::{NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE};
use berth_placement_api::{NodeSelectorTerm, Pod, Toleration};

use super::field::ManifestField;
use super::requests;

pub(super) fn require_containers(spec: &ManifestField<'_>) {
    let containers = spec.get("containers");
    if !spec.is_set() {
        spec.fail("is required: there is no pod to run");
    } else if spec.value.is_object()
        && (!containers.is_set() || containers.value.as_array().is_some_and(Vec::is_empty))
    {
        containers.fail("must list at least one container");
    }
}

pub(super) fn read(spec: &ManifestField<'_>) -> Pod {
    let mut pod = Pod::requesting(requests::of_pod(spec));
    pod.node_selector = spec.get("nodeSelector").labels();
    let required =
        spec.at(&["affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"]);
    if required.is_set() {
        let terms = required.get("nodeSelectorTerms");
        pod.node_affinity = Some(terms.items().filter_map(|term| node_term(&term)).collect());
    }
    pod.tolerations = spec.get("tolerations").items().filter_map(|it| toleration(&it)).collect();
    pod
}

fn node_term(term: &ManifestField<'_>) -> Option<NodeSelectorTerm> {
    let parsed = term.parsed()?;
    for requirement in term.get("matchExpressions").items() {
        let operator = requirement.get("operator");
        let valid = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"];
        operator.one_of(operator.text().unwrap_or_default(), &valid);
    }
    Some(parsed)
}

fn toleration(field: &ManifestField<'_>) -> Option<Toleration> {
    let word = |key, valid: &[&str]| {
        let field = field.get(key);
        field.text().filter(|word| field.one_of(word, valid)).map(str::to_owned)
    };
    field.is_set().then(|| Toleration {
        key: field.get("key").text().map(str::to_owned),
        operator: word("operator", &["Equal", "Exists", "Gt", "Lt"]),
        value: field.get("value").text().map(str::to_owned),
        effect: word("effect", &[NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE]),
        toleration_seconds: field.get("tolerationSeconds").parsed(),
    })
}

/// The tolerations that the DaemonSet controller adds to each of its pods.
pub(super) fn daemon_tolerations(
    spec: &ManifestField<'_>,
) -> impl Iterator<Item = Toleration> + use<> {
    let always = [
        ("not-ready", NO_EXECUTE),
        ("unreachable", NO_EXECUTE),
        ("disk-pressure", NO_SCHEDULE),
        ("memory-pressure", NO_SCHEDULE),
        ("pid-pressure", NO_SCHEDULE),
        ("unschedulable", NO_SCHEDULE),
    ];
    let on_host = spec.get("hostNetwork").flag().then_some(("network-unavailable", NO_SCHEDULE));
    always.into_iter().chain(on_host).map(|(condition, effect)| Toleration {
        key: Some(format!("node.kubernetes.io/{condition}")),
        operator: Some("Exists".to_owned()),
        effect: Some(effect.to_owned()),
        ..Toleration::default()
    })
}
