//! The selected objects of described kinds, and the pods that they run.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_placement_api::{BasePods, ManifestId, PodCount};
use serde_json::Value;

use super::Findings;
use crate::catalog::Entry;
use crate::described::{Description, PodSets};
use crate::read::{Storage, custom_replicas};
use crate::render::set_at;
use crate::{Catalog, Role};

/// One such object.
pub(super) struct Described<'a> {
    entry: &'a Entry,
    pub(super) description: Arc<Description>,
    object: Value,
    /// The manifest that its pods depend on.
    pub(super) referenced: Option<&'a Entry>,
    pub(super) pods: PodSets,
}

/// All such objects of a selection.
#[derive(Default)]
pub(super) struct DescribedObjects<'a>(BTreeMap<&'a ManifestId, Described<'a>>);

impl<'a> DescribedObjects<'a> {
    pub(super) fn new(
        catalog: &'a Catalog,
        namespace: &str,
        selected: impl Iterator<Item = &'a Entry>,
        findings: &mut Findings,
    ) -> Self {
        let mut all = BTreeMap::new();
        for entry in selected.filter(|it| it.facts.role == Role::Custom) {
            match Described::new(catalog, namespace, entry, findings) {
                Ok(described) => all.extend(described.map(|it| (&entry.id, it))),
                Err(cause) => findings.fail("spec", uncounted(entry, &cause)),
            }
        }
        Self(all)
    }

    pub(super) fn get(&self, entry: &Entry) -> Option<&Described<'a>> {
        self.0.get(&entry.id)
    }

    /// Whether an object is there to lend its pod template to another.
    pub(super) fn is_referenced(&self, entry: &Entry) -> bool {
        self.0.values().any(|it| it.referenced == Some(entry))
    }

    pub(super) fn storage(&self, entry: &Entry) -> Storage {
        let own = entry.facts.storage;
        self.get(entry).filter(|_| own == Storage::Possible).map_or(own, |it| it.pods.storage)
    }

    pub(super) fn runs_once(&self, entry: &Entry) -> bool {
        entry.facts.runs_once || self.get(entry).is_some_and(|it| it.description.runs_once())
    }

    /// The JSON pointer of a custom object's count.
    pub(super) fn replicas_path(&self, entry: &Entry) -> &str {
        Description::replicas_path(self.get(entry).map(|it| &*it.description))
    }

    /// The replicas that a custom object asks for.
    pub(super) fn replicas(&self, entry: &Entry, findings: &mut Findings) -> u32 {
        let found = custom_replicas(&entry.manifest.object(), self.replicas_path(entry));
        found.unwrap_or_else(|fault| {
            findings
                .fail("spec.scaleTarget", format!("{} cannot be scaled: {fault}", entry.name()));
            1
        })
    }
}

impl<'a> Described<'a> {
    fn new(
        catalog: &'a Catalog,
        namespace: &str,
        entry: &'a Entry,
        findings: &mut Findings,
    ) -> Result<Option<Self>, String> {
        let Some(description) = catalog.description(&entry.id)? else { return Ok(None) };
        let object = entry.manifest.object();
        let reference = description.reference(&object)?;
        let referenced =
            reference.as_ref().and_then(|it| catalog.find(namespace, it.into()).next());
        let lacking = reference.filter(|_| referenced.is_none()).map(|link| {
            let (kind, name) = (link.kind.escape_debug(), link.name.escape_debug());
            format!("refers to {kind} {name}, which is not among the manifests")
        });
        let other = referenced.map(|it| it.manifest.object());
        let pods =
            description.pod_sets(&object, other.as_ref()).map_err(|cause| match &lacking {
                Some(lacking) => format!("it {lacking}, and {cause}"),
                None => cause,
            })?;
        let doubt = match (lacking, &pods.blank) {
            (Some(lacking), _) => Some(format!(
                "{lacking}, so what that adds to its pods is not reserved: give it too, even if no placement selects it"
            )),
            (_, Some(set)) => Some(format!(
                "has no containers for its pods {set:?}, so no requests are reserved: check its fields"
            )),
            _ if pods.sets.is_empty() && !description.is_podless() => {
                Some("has no pods, so nothing is reserved: check its fields".to_owned())
            }
            _ => None,
        };
        doubt.into_iter().for_each(|it| findings.warn("spec", format!("{} {it}", entry.name())));
        Ok(Some(Self { entry, description, object, referenced, pods }))
    }

    /// The pod sets of a changed copy of the object.
    pub(super) fn pods_of(&self, object: &Value) -> Result<PodSets, String> {
        self.description.pod_sets(object, self.referenced.map(|it| it.manifest.object()).as_ref())
    }

    fn pods_at(&self, replicas: u32) -> Result<PodSets, String> {
        let mut object = self.object.clone();
        let path = Description::replicas_path(Some(&self.description));
        set_at(&mut object, path.split('/').skip(1), replicas);
        self.pods_of(&object)
    }

    /// All its pods, when it has its own replicas or an autoscaler's most.
    pub(super) fn whole(&self, most: Option<u32>, findings: &mut Findings) -> Vec<BasePods> {
        let pods = most.map_or_else(|| Ok(self.pods.clone()), |most| self.pods_at(most));
        let pods = pods.map_err(|cause| findings.fail("spec", uncounted(self.entry, &cause)));
        self.named(pods.map(|it| it.sets).unwrap_or_default())
    }

    /// The pods that every share has once, and those of each replica. No share has more than `most` replicas.
    pub(super) fn scaled(&self, most: u32, findings: &mut Findings) -> [Vec<BasePods>; 2] {
        let split = || {
            let parts = PodSets::split(&self.pods_at(1)?, &self.pods_at(2)?);
            for replicas in [2, 3, most / 2, most].into_iter().filter(|&it| it > 1) {
                let pods = self.pods_at(replicas)?;
                if !parts.as_ref().is_some_and(|parts| pods.follow(parts, replicas)) {
                    return Err("each replica must add the same pods, and one does not".to_owned());
                }
            }
            let parts = parts.unwrap_or_default();
            // A misspelt path would count one replica, and every other share would be removed.
            let path = Description::replicas_path(Some(&self.description));
            let has_effect = parts[1].iter().any(|it| it.count != PodCount::Fixed(0))
                || (self.description.is_podless() && self.object.pointer(path).is_some());
            if self.description.is_scalable() && !has_effect {
                return Err(format!(
                    "its WorkloadKind has the replicasPath {path:?}, and no pod set depends on that"
                ));
            }
            Ok(parts)
        };
        let parts = split().map_err(|cause| findings.fail("spec", uncounted(self.entry, &cause)));
        parts.unwrap_or_default().map(|sets| self.named(sets))
    }

    /// Names the sets for messages. Like pods are counted together, since they compete for the same nodes.
    fn named(&self, sets: Vec<BasePods>) -> Vec<BasePods> {
        let mut merged: Vec<BasePods> = Vec::new();
        for mut set in sets.into_iter().filter(|it| it.count != PodCount::Fixed(0)) {
            if let Some(like) = merged.iter_mut().find(|it| it.pod == set.pod) {
                let counts = [like.count, set.count].map(|it| it.fixed().unwrap_or(0));
                (like.count, like.workload) =
                    (PodCount::Fixed(counts[0].saturating_add(counts[1])), self.entry.name());
            } else {
                set.workload = format!("{} ({})", self.entry.name(), set.workload.escape_debug());
                merged.push(set);
            }
        }
        merged
    }
}

fn uncounted(entry: &Entry, cause: &str) -> String {
    format!("the pods of {} cannot be counted: {cause}", entry.name())
}
