//! Which policy gets which manifest. In Karmada, each has only one.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use berth_manifests::Catalog;
use berth_placement_api::matching::selects;
use berth_placement_api::{LabelSelector, Labels, ManifestId};
use serde_json::Value;

use super::POLICY_GROUP;
use crate::selector::Selector;
use crate::source::{Source, SourceField};

/// A policy, as far as it competes for manifests.
pub(super) struct Claimant<'a> {
    pub(super) source: &'a Source<'a>,
    /// A `ClusterPropagationPolicy` has none.
    namespace: Option<&'a str>,
    priority: i64,
    selectors: Vec<ResourceSelector<'a>>,
}

struct ResourceSelector<'a> {
    field: SourceField<'a>,
    api_version: &'a str,
    kind: &'a str,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
    labels: Option<LabelSelector>,
}

/// How closely a selector names a manifest, from the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    Kind,
    Labels,
    Name,
}

/// What one policy gets.
#[derive(Clone, Default)]
pub(super) struct Claim<'a> {
    pub(super) objects: Vec<&'a ManifestId>,
    /// Whether it matches something that another policy gets.
    pub(super) is_outranked: bool,
}

impl<'a> Claimant<'a> {
    pub(super) fn read(source: &'a Source<'a>) -> Option<Self> {
        let namespace = source.is(POLICY_GROUP, "PropagationPolicy").then(|| source.namespace());
        if namespace.is_none() && !source.is(POLICY_GROUP, "ClusterPropagationPolicy") {
            return None;
        }
        let spec = source.root().get("spec");
        let selectors = spec.get("resourceSelectors").items().into_iter().map(|field| {
            let (name, labels) = (field.get("name").text(), field.get("labelSelector"));
            if name.is_some() {
                labels.dropped("Karmada ignores it beside a name");
            }
            ResourceSelector {
                api_version: field.get("apiVersion").required(),
                kind: field.get("kind").required(),
                namespace: field.get("namespace").text(),
                name,
                labels: labels.is_set().then(|| Selector::read(&labels).to_api()),
                field,
            }
        });
        let priority = spec.get("priority").number().unwrap_or(0);
        Some(Self { source, namespace, priority, selectors: selectors.collect() })
    }

    /// Whether Karmada has marked the manifest as this policy's.
    fn holds(&self, object: &Value) -> bool {
        let key = match self.namespace {
            Some(_) => "propagationpolicy.karmada.io/name",
            None => "clusterpropagationpolicy.karmada.io/name",
        };
        object["metadata"]["annotations"][key] == self.source.name()
    }
}

impl ResourceSelector<'_> {
    fn closeness(&self, id: &ManifestId, object: &Value, labels: &Labels) -> Option<Closeness> {
        if self.kind != id.kind
            || object["apiVersion"] != self.api_version
            || self.namespace.is_some_and(|it| it != id.namespace)
        {
            return None;
        }
        match (self.name, &self.labels) {
            (Some(name), _) => (name == id.name).then_some(Closeness::Name),
            (None, Some(selector)) => selects(selector, labels).then_some(Closeness::Labels),
            (None, None) => Some(Closeness::Kind),
        }
    }
}

/// The claim of each policy, in their order.
pub(super) fn settle<'a>(policies: &[Claimant<'_>], catalog: &'a Catalog) -> Vec<Claim<'a>> {
    let mut by_namespace = HashMap::<Option<&str>, Vec<usize>>::new();
    for (index, policy) in policies.iter().enumerate() {
        by_namespace.entry(policy.namespace).or_default().push(index);
    }
    let (mut claims, mut used) = (vec![Claim::default(); policies.len()], BTreeSet::new());
    for id in catalog.ids().filter(|id| !is_reserved(&id.namespace)) {
        let Some(manifest) = catalog.get(id) else { continue };
        let object = manifest.object();
        let labels = labels_of(object);
        let scopes = [Some(id.namespace.as_str()), None];
        let mut rivals = Vec::new();
        for &index in scopes.iter().filter_map(|it| by_namespace.get(it)).flatten() {
            let policy = &policies[index];
            let matches = policy.selectors.iter().enumerate().filter_map(|(position, it)| {
                it.closeness(id, object, &labels).inspect(|_| _ = used.insert((index, position)))
            });
            if let Some(closeness) = matches.max() {
                let standing = (policy.holds(object), policy.namespace.is_some(), policy.priority);
                rivals.push((standing, closeness, Reverse(policy.source.name()), index));
            }
        }
        rivals.sort();
        if let Some((.., winner)) = rivals.pop() {
            claims[winner].objects.push(id);
        }
        rivals.iter().for_each(|&(.., loser)| claims[loser].is_outranked = true);
    }
    for (index, policy) in policies.iter().enumerate() {
        for (position, selector) in policy.selectors.iter().enumerate() {
            if !used.contains(&(index, position)) {
                let why = "it matches nothing in the input: import the manifests too";
                selector.field.note(crate::Loss::Dropped, why);
            } else if selector.name.is_none() {
                selector.field.changed("it becomes a list of the objects that it matches now");
            }
        }
    }
    claims
}

fn labels_of(object: &Value) -> Labels {
    let labels = object["metadata"]["labels"].as_object().into_iter().flatten();
    labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}

/// Karmada propagates nothing from its own namespaces, which hold the clusters' credentials.
fn is_reserved(namespace: &str) -> bool {
    matches!(namespace, "karmada-system" | "karmada-cluster")
        || namespace.starts_with("karmada-es-")
}
