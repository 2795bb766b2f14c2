//! A revision that outlasts the edit of its manifests.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use berth_placement_api::layout::hashed;
use berth_placement_api::{Manifest, WorkloadKindSpec, WorkloadPlacementSpec};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Application, Catalog, WorkloadKinds};

/// All that it takes to deliver one revision of a placement, but for the data of its Secrets.
///
/// It is kept as text, and parsed only when it is [opened](Self::open). Its JSON is stored on hubs, so that must not change.
#[derive(Debug, Serialize, Deserialize)]
pub struct SavedRevision {
    revision: Arc<str>,
    /// A digest of the `clusterSelector`, which may change within a revision.
    selector: Box<str>,
    has_overrides: bool,
    contents: Box<str>,
    #[serde(skip)]
    opened: OnceLock<Option<Box<OpenedRevision>>>,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    namespace: String,
    spec: WorkloadPlacementSpec,
    /// Each with the namespace that it was read into.
    manifests: Vec<(String, Value)>,
    /// The hub's own descriptions of their kinds, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    kinds: BTreeMap<String, WorkloadKindSpec>,
}

/// A placement and its manifests, as they were when a revision was saved.
#[derive(Debug)]
#[non_exhaustive]
pub struct OpenedRevision {
    /// The placement's spec.
    pub spec: WorkloadPlacementSpec,
    /// What it selected.
    pub application: Application,
    /// Those manifests, and no others.
    pub catalog: Catalog,
}

fn selector_digest(spec: &WorkloadPlacementSpec) -> String {
    hashed("", &[&serde_json::to_string(&spec.cluster_selector).unwrap_or_default()])
}

impl Catalog {
    /// Saves what [`resolve`](Self::resolve) gave for `namespace` and `spec`, unless that selects nothing.
    pub fn save(
        &self,
        namespace: &str,
        spec: &WorkloadPlacementSpec,
        application: &Application,
    ) -> Option<SavedRevision> {
        let ids = application.objects.iter().chain(&application.dependencies);
        let mut entries: Vec<_> = ids.filter_map(|id| self.entry(id)).collect();
        let referenced = entries.iter().filter_map(|it| self.referenced_by(namespace, it));
        let further = referenced.filter(|it| !entries.contains(it));
        let further: BTreeMap<_, _> = further.map(|it| (&it.id, it)).collect();
        let own = entries.iter().flat_map(|it| self.kinds().own(&it.id.group, &it.id.kind));
        let kinds = own.map(|(name, spec)| (name.clone(), spec.clone())).collect();
        entries.extend(further.into_values());
        let stored = entries.iter().map(|it| &it.manifest);
        let manifests = stored.map(|it| (it.id().namespace.clone(), it.object())).collect();
        let contents =
            Contents { namespace: namespace.to_owned(), spec: spec.clone(), manifests, kinds };
        Some(SavedRevision {
            revision: application.revision.clone()?,
            selector: selector_digest(spec).into(),
            has_overrides: !spec.overrides.is_empty(),
            contents: serde_json::to_string(&contents).ok()?.as_str().into(),
            opened: OnceLock::new(),
        })
    }
}

impl SavedRevision {
    /// The revision's digest.
    pub fn revision(&self) -> &Arc<str> {
        &self.revision
    }

    /// Whether a target's labels can change its manifests.
    pub fn has_overrides(&self) -> bool {
        self.has_overrides
    }

    /// Whether it is this application's revision, and was meant for the same clusters.
    pub fn is_current(&self, spec: &WorkloadPlacementSpec, application: &Application) -> bool {
        application.revision.as_ref() == Some(&self.revision)
            && *self.selector == selector_digest(spec)
    }

    /// What was saved, unless that no longer amounts to the same revision.
    pub fn open(&self) -> Option<&OpenedRevision> {
        let parse = || {
            let Contents { namespace, spec, manifests, kinds } =
                serde_json::from_str(&self.contents).ok()?;
            let (mut catalog, mut own) = (Catalog::default(), WorkloadKinds::default());
            kinds.iter().for_each(|(name, spec)| drop(own.insert(name, spec)));
            catalog.set_kinds(own);
            for (namespace, object) in manifests {
                catalog.insert(Manifest::new(object, &namespace).ok()?);
            }
            let application = catalog.resolve(&namespace, &spec).ok()?;
            let is_same = application.revision.as_ref() == Some(&self.revision);
            is_same.then(|| Box::new(OpenedRevision { spec, application, catalog }))
        };
        self.opened.get_or_init(parse).as_deref()
    }
}

#[cfg(test)]
mod tests {
    use berth_placement_api::Labels;
    use serde_json::json;

    use super::*;
    use crate::Destination;

    fn shop() -> (Catalog, WorkloadPlacementSpec) {
        let container = json!({"name": "app", "image": "app:1", "envFrom": [{"configMapRef": {"name": "settings"}}]});
        let objects = [
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
                   "spec": {"template": {"spec": {"containers": [container]}}}}),
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}),
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "unrelated"}}),
        ];
        let mut catalog = Catalog::default();
        for object in objects {
            catalog.insert(Manifest::new(object, "shop").unwrap());
        }
        let spec = json!({
            "workloads": [{"kind": "Deployment", "name": "web"}],
            "overrides": [{
                "clusterSelector": {"matchLabels": {"region": "us"}},
                "object": {"kind": "Deployment", "name": "web"},
                "patch": [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "us/app:1"}],
            }],
        });
        (catalog, serde_json::from_value(spec).unwrap())
    }

    #[test]
    fn a_stored_revision_renders_as_its_source_did() {
        let (catalog, spec) = shop();
        let application = catalog.resolve("shop", &spec).unwrap();
        let text = serde_json::to_string(&catalog.save("shop", &spec, &application)).unwrap();
        assert!(!text.contains("unrelated"));

        let saved: SavedRevision = serde_json::from_str(&text).unwrap();
        assert!(saved.is_current(&spec, &application));
        let opened = saved.open().unwrap();
        let labels = Labels::from([("region".to_owned(), "us".to_owned())]);
        let to = Destination::new("elsewhere", 4, &labels);
        let rendered = opened.catalog.render("shop", &opened.spec, &opened.application, &to);
        assert_eq!(rendered, catalog.render("shop", &spec, &application, &to));
        assert!(json!(rendered.unwrap()).to_string().contains("us/app:1"));
    }

    #[test]
    fn a_revision_that_was_altered_does_not_open() {
        let (catalog, spec) = shop();
        let application = catalog.resolve("shop", &spec).unwrap();
        let text = serde_json::to_string(&catalog.save("shop", &spec, &application)).unwrap();
        let saved: SavedRevision = serde_json::from_str(&text.replace("app:1", "app:2")).unwrap();
        assert!(saved.open().is_none());
    }
}
