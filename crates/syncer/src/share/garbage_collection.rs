//! Which volume claims the garbage collector would delete with an object.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Value, json};

use super::record::Claims;
use super::volumes::ClaimName;
use crate::client::{items, text};

/// The owner references of a member's objects, as far as they have been read.
#[derive(Debug, Default)]
pub(crate) struct OwnerGraph {
    /// By uid, the uids of an object's owners, or `None` if the object is gone.
    owners: HashMap<String, Option<Vec<String>>>,
}

impl OwnerGraph {
    pub(crate) fn knows(&self, uid: &str) -> bool {
        self.owners.contains_key(uid)
    }

    pub(crate) fn learn(&mut self, uid: &str, metadata: Option<&Value>) {
        self.owners.insert(uid.to_owned(), metadata.map(|it| owner_uids(it).collect()));
    }

    /// An object and all that it descends from. Owner references can form a ring.
    fn lineage<'a>(&'a self, uid: &'a str) -> HashSet<&'a str> {
        let (mut found, mut next) = (HashSet::new(), vec![uid]);
        while let Some(uid) = next.pop() {
            if found.insert(uid) {
                next.extend(
                    self.owners.get(uid).into_iter().flatten().flatten().map(String::as_str),
                );
            }
        }
        found
    }

    fn descends(&self, uid: &str, root: &str) -> bool {
        self.lineage(uid).contains(root)
    }

    /// Whether the garbage collector is about to delete an object, since all that it descends from is gone.
    pub(crate) fn is_garbage(&self, uid: &str) -> bool {
        let stands =
            |uid| self.owners.get(uid).is_none_or(|it| it.as_ref().is_some_and(Vec::is_empty));
        !self.lineage(uid).into_iter().any(stands)
    }
}

fn owner_uids(metadata: &Value) -> impl Iterator<Item = String> {
    items(&metadata["ownerReferences"]).iter().map(|it| text(&it["uid"]).to_owned())
}

/// The owners of a claim, unless it is a pod's ephemeral volume, which is meant to go with the pod.
pub(crate) fn claim_owners(metadata: &Value) -> &[Value] {
    let owners = items(&metadata["ownerReferences"]);
    let is_its_pod = |owner: &Value| {
        let rest = text(&metadata["name"]).strip_prefix(text(&owner["name"]));
        owner["kind"] == "Pod" && rest.is_some_and(|rest| rest.starts_with('-'))
    };
    if owners.iter().any(is_its_pod) { &[] } else { owners }
}

pub(crate) fn name_of(metadata: &Value) -> ClaimName {
    (text(&metadata["namespace"]).to_owned(), text(&metadata["name"]).to_owned())
}

/// A StatefulSet with `volumeClaimTemplates`.
#[derive(Debug)]
pub(crate) struct StatefulSet {
    name: (String, String),
    uid: String,
    templates: Claims,
    /// Whether its controller makes it the owner of its claims.
    deletes_claims: bool,
    /// Whether its controller has seen this version.
    is_observed: bool,
}

impl StatefulSet {
    pub(crate) fn read(object: &Value) -> Option<Self> {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        Some(Self {
            templates: Claims::of(text(&metadata["name"]), spec)?,
            name: name_of(metadata),
            uid: text(&metadata["uid"]).to_owned(),
            deletes_claims: spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete",
            is_observed: object["status"]["observedGeneration"].as_i64()
                >= metadata["generation"].as_i64(),
        })
    }
}

/// The claims of a namespace, and what makes or owns them.
#[derive(Debug, Default)]
pub(crate) struct NamespaceClaims {
    /// The metadata of each.
    pub(crate) claims: Vec<Value>,
    pub(crate) sets: Vec<StatefulSet>,
    pub(crate) graph: OwnerGraph,
}

/// The merge patches after which no claim goes with an object. Each comes with a namespace and a name.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Orphaning {
    pub(crate) sets: Vec<((String, String), Value)>,
    pub(crate) claims: Vec<(ClaimName, Value)>,
    /// Whether the controller of a StatefulSet may still act on its earlier retention policy.
    pub(crate) is_pending: bool,
}

impl Orphaning {
    pub(crate) fn has_patches(&self) -> bool {
        !self.sets.is_empty() || !self.claims.is_empty()
    }
}

impl NamespaceClaims {
    fn sets_under<'a>(&'a self, root: &'a str) -> impl Iterator<Item = &'a StatefulSet> {
        self.sets.iter().filter(move |set| self.graph.descends(&set.uid, root))
    }

    /// The claims that an object owns, or that came from `templates` or from those of a StatefulSet that it owns.
    pub(crate) fn claims_of(&self, root: &str, templates: Option<&Claims>) -> BTreeSet<ClaimName> {
        let sets: Vec<_> = self.sets_under(root).collect();
        let belongs = |claim: &&Value| {
            let (name, labels) = (text(&claim["name"]), &claim["labels"]);
            let made = |set: &&StatefulSet| {
                claim["namespace"] == set.name.0 && set.templates.include(name, labels)
            };
            claim_owners(claim).iter().any(|it| self.graph.descends(text(&it["uid"]), root))
                || templates.is_some_and(|templates| templates.include(name, labels))
                || sets.iter().any(made)
        };
        self.claims.iter().filter(belongs).map(name_of).collect()
    }

    pub(crate) fn orphaning(&self, root: &str) -> Orphaning {
        let mut orphaning = Orphaning::default();
        for set in self.sets_under(root) {
            orphaning.is_pending |= !set.is_observed;
            if set.deletes_claims {
                let spec =
                    json!({"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}});
                let patch = json!({"metadata": {"uid": set.uid}, "spec": spec});
                orphaning.sets.push((set.name.clone(), patch));
            }
        }
        for claim in &self.claims {
            let owners = claim_owners(claim);
            let others: Vec<_> =
                owners.iter().filter(|it| !self.graph.descends(text(&it["uid"]), root)).collect();
            if others.len() < owners.len() {
                let metadata =
                    json!({"resourceVersion": claim["resourceVersion"], "ownerReferences": others});
                orphaning.claims.push((name_of(claim), json!({"metadata": metadata})));
            }
        }
        orphaning
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owned(name: &str, owners: &[(&str, &str)]) -> Value {
        let owner = |(kind, name): &(&str, &str)| json!({"kind": kind, "name": name, "uid": name});
        let owners: Vec<_> = owners.iter().map(owner).collect();
        json!({"namespace": "shop", "name": name, "ownerReferences": owners})
    }

    #[test]
    fn claims_are_cut_loose_at_any_depth_but_for_a_pods_scratch_space() {
        let mut survey = NamespaceClaims::default();
        survey.graph.learn("set", Some(&owned("set", &[("Cluster", "db")])));
        survey.graph.learn("db", Some(&owned("db", &[("StatefulSet", "set")])));
        survey.graph.learn("pod", Some(&owned("pod", &[("StatefulSet", "set")])));
        survey.claims = vec![
            owned("deep", &[("StatefulSet", "set"), ("Backup", "stranger")]),
            owned("pod-scratch", &[("Pod", "pod")]),
            owned("foreign", &[("Backup", "stranger")]),
        ];
        let [((_, name), patch)] = &survey.orphaning("db").claims[..] else { panic!() };
        let left = &owned("", &[("Backup", "stranger")])["ownerReferences"];
        assert_eq!((name.as_str(), &patch["metadata"]["ownerReferences"]), ("deep", left));
        assert_eq!(survey.claims_of("db", None), [("shop".into(), "deep".into())].into());
    }

    #[test]
    fn an_object_is_garbage_when_no_owner_at_the_top_stands() {
        let mut graph = OwnerGraph::default();
        graph.learn("gone", None);
        graph.learn("top", Some(&owned("top", &[])));
        graph.learn("left", Some(&owned("left", &[("A", "gone")])));
        graph.learn("held", Some(&owned("held", &[("A", "left"), ("A", "top")])));
        assert_eq!(["left", "held", "top"].map(|uid| graph.is_garbage(uid)), [true, false, false]);
    }
}
