//! What kcp does to ordinary objects: claim labels, namespace deletion, garbage collection and role aggregation.

use std::collections::{BTreeSet, HashSet};

use http::Method;
use kube::core::SelectorExt;
use serde_json::{Map, Value, json};

use super::Step;
use crate::claims;
use crate::json::{Lenient, set};
use crate::kinds::{BINDINGS, CLUSTER_ROLES, NAMESPACES};
use crate::store::{Cluster, Stored, World, selector};

/// Gives objects the labels of the claims that cover them now.
pub(super) fn relabelling(world: &World, cluster: &Cluster) -> Vec<Step> {
    let claimed: BTreeSet<_> = cluster
        .all(BINDINGS)
        .flat_map(claims::accepted)
        .map(claims::resource)
        .chain([BINDINGS])
        .collect();
    let concerned = cluster.objects.values().filter(|stored| {
        let mut labels = stored.metadata()["labels"].as_object().into_iter().flat_map(Map::keys);
        claimed.contains(&stored.key.kind())
            || labels.any(|key| key.starts_with(claims::LABEL_PREFIX))
    });
    concerned.filter_map(|stored| relabel(world, cluster, stored)).collect()
}

pub(super) fn steps(cluster: &Cluster) -> Vec<Step> {
    let uids: HashSet<&str> =
        cluster.objects.values().map(|stored| stored.metadata()["uid"].text()).collect();
    let orphans = cluster.objects.values().filter(|stored| {
        let owners = stored.metadata()["ownerReferences"].items();
        !owners.is_empty() && !owners.iter().any(|owner| uids.contains(owner["uid"].text()))
    });
    let mut steps: Vec<Step> = orphans.filter_map(|stored| Step::delete(stored)).collect();
    steps.extend(
        cluster
            .all(NAMESPACES)
            .filter(|namespace| namespace.is_deleting())
            .flat_map(|namespace| empty(cluster, namespace)),
    );
    steps.extend(cluster.all(CLUSTER_ROLES).filter_map(|role| aggregate(cluster, role)));
    steps
}

fn relabel(world: &World, cluster: &Cluster, stored: &Stored) -> Option<Step> {
    let stale = stored.metadata()["labels"]
        .strings()
        .into_keys()
        .filter(|key| key.starts_with(claims::LABEL_PREFIX));
    let mut labels: Map<String, Value> = stale.map(|key| (key, Value::Null)).collect();
    let wanted = claims::labels(world, cluster, stored.key.kind(), &stored.object);
    labels.extend(wanted.into_iter().map(|(key, value)| (key, value.into())));
    Step::patch(stored, "", json!({"metadata": {"labels": labels}}))
}

fn empty(cluster: &Cluster, namespace: &Stored) -> Vec<Step> {
    let inside: Vec<_> = cluster
        .objects
        .values()
        .filter(|stored| stored.key.namespace == namespace.key.name)
        .collect();
    if !inside.is_empty() || namespace.spec()["finalizers"].items().is_empty() {
        return inside.into_iter().filter_map(|stored| Step::delete(stored)).collect();
    }
    let mut finalized = namespace.object.clone();
    set(&mut finalized, &["spec", "finalizers"], json!([]));
    vec![Step::write(namespace, Method::PUT, "/finalize", finalized)]
}

fn aggregate(cluster: &Cluster, role: &Stored) -> Option<Step> {
    let selectors = role.object.get("aggregationRule")?["clusterRoleSelectors"].items();
    let selectors: Vec<_> = selectors.iter().filter_map(selector::from_json).collect();
    let mut rules: Vec<&Value> = Vec::new();
    for other in cluster.all(CLUSTER_ROLES).filter(|other| other.key != role.key) {
        let labels = other.metadata()["labels"].strings();
        if selectors.iter().any(|selector| selector.matches(&labels)) {
            for rule in other.object["rules"].items() {
                if !rules.contains(&rule) {
                    rules.push(rule);
                }
            }
        }
    }
    let same = rules.iter().copied().eq(role.object["rules"].items());
    if same { None } else { Step::patch(role, "", json!({"rules": rules})) }
}
