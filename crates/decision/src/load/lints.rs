//! Mistakes in files that leave every object valid, and would silently switch something off.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use berth_placement_api::matching::labels_of;
use berth_placement_api::names::{
    ACKNOWLEDGED_ANNOTATION, ALLOW_ANNOTATION, CLUSTER_ID_ANNOTATION, FORCE_DRAIN_ANNOTATION,
    HOME_ANNOTATION, HUB_SERVER_ANNOTATION, MEMORY, PHASE_ANNOTATION, REBALANCE_ANNOTATION,
    REQUIRES_TRUST_ANNOTATION, RESTORE_ACCEPTED_ANNOTATION, SECRET_TOKEN_ANNOTATION,
    SECRET_TYPE_ANNOTATION, STORED_FOR_ANNOTATION, WORKSPACE_ANNOTATION,
};
use berth_placement_api::{
    FieldError, FieldPath, Input, Kind, LabelSelector, Object, PolicyScope, WorkloadPlacementSpec,
    WorkspacePath,
};

/// A label may have a value for each cluster, and every placement may misspell it.
const MOST_COMPARED: usize = 64;
const PREFIX: &str = "berth.dev/";
/// berth's annotations, each with the only kinds that it counts on, unless those are all.
const ANNOTATIONS: [(&str, &[&str]); 14] = [
    (WORKSPACE_ANNOTATION, &[]),
    (ALLOW_ANNOTATION, &["Workspace"]),
    (REQUIRES_TRUST_ANNOTATION, &["Workspace"]),
    (PHASE_ANNOTATION, &[]),
    (REBALANCE_ANNOTATION, &["WorkloadPlacement"]),
    (FORCE_DRAIN_ANNOTATION, &["SyncTarget"]),
    (CLUSTER_ID_ANNOTATION, &["SyncTarget"]),
    (HUB_SERVER_ANNOTATION, &["SyncTarget"]),
    (RESTORE_ACCEPTED_ANNOTATION, &["SyncTarget"]),
    (ACKNOWLEDGED_ANNOTATION, &["PlacementPolicy", "SyncTarget", "WorkloadPlacement"]),
    (SECRET_TOKEN_ANNOTATION, &["Secret"]),
    (STORED_FOR_ANNOTATION, &["Secret"]),
    (SECRET_TYPE_ANNOTATION, &["Secret"]),
    (HOME_ANNOTATION, &["PlacementPriorityClass", "WorkloadKind"]),
];

/// What the inputs have, for those that refer to it.
#[derive(Default)]
struct KnownNames<'a> {
    /// Each workspace with a placement in or below it, with that placement's namespace.
    tenants: BTreeSet<(&'a str, &'a str)>,
    /// Each workspace with a target in or below it.
    providers: BTreeSet<&'a str>,
    label_keys: BTreeSet<&'a str>,
    places: BTreeSet<&'a str>,
}

impl<'a> KnownNames<'a> {
    fn of(inputs: &'a [Input]) -> Self {
        let mut known_names = Self::default();
        for Input { workspace, object, .. } in inputs {
            match object.header() {
                Some((Kind::WorkloadPlacement, metadata)) => {
                    let namespace = metadata.namespace.as_deref().unwrap_or("default");
                    known_names.tenants.extend(workspace.lineage().map(|path| (path, namespace)));
                }
                Some((Kind::SyncTarget, metadata)) => {
                    known_names.providers.extend(workspace.lineage());
                    known_names.label_keys.extend(labels_of(metadata).keys().map(String::as_str));
                }
                _ => {}
            }
            if let Object::SyncTarget(target) = object {
                known_names.places.extend(target.status.latencies.keys().map(String::as_str));
            }
        }
        known_names
    }

    fn namespaces_under<'s>(&'s self, path: &'s str) -> impl Iterator<Item = &'s str> {
        let from_here =
            self.tenants.range((path, "")..).take_while(move |(known, _)| *known == path);
        from_here.map(|&(_, namespace)| namespace)
    }

    /// A warning if there are placements, and none in or below this workspace.
    fn no_tenant(&self, workspace: &WorkspacePath, field: FieldPath) -> Option<FieldError> {
        let is_idle =
            !self.tenants.is_empty() && self.namespaces_under(workspace.as_str()).next().is_none();
        let cause = format!("binds nothing, because no placement is in or below {workspace}");
        let paths = self.tenants.iter().map(|&(path, _)| path);
        is_idle.then(|| FieldError::new(field, cause).suggesting(workspace.as_str(), paths))
    }

    fn unknown_names(&self, spec: &WorkloadPlacementSpec) -> Vec<FieldError> {
        let mut wanted = Vec::new();
        for (field, terms) in
            [("spec.affinity", &spec.affinity), ("spec.antiAffinity", &spec.anti_affinity)]
        {
            for (index, term) in terms.iter().enumerate() {
                let path = || FieldPath::of(field).index(index).key("topologyKey");
                wanted.extend(
                    term.topology_key
                        .as_ref()
                        .map(|key| (path(), key, &self.label_keys, "the label")),
                );
            }
        }
        if let Some(latency) = &spec.latency {
            wanted.push((
                FieldPath::of("spec.latency.from"),
                &latency.from,
                &self.places,
                "a latency from",
            ));
        }
        wanted.retain(|(_, name, known, _)| {
            !self.providers.is_empty() && !known.contains(name.as_str())
        });
        let warning = |(path, name, known, what): (_, &String, &BTreeSet<&str>, _)| {
            FieldError::new(path, format!("no cluster has {what} {name:?}"))
                .suggesting(name, known.iter().copied())
        };
        wanted.into_iter().map(warning).collect()
    }
}

/// The values of each label on the objects of one kind.
struct KnownLabels<'a>(BTreeMap<&'a str, BTreeSet<&'a str>>);

impl<'a> KnownLabels<'a> {
    /// `None` if there is no such object, so that nothing can be told from the inputs.
    fn of(inputs: &'a [Input], kind: Kind) -> Option<Self> {
        let headers = inputs.iter().filter_map(|it| it.object.header());
        let mut objects = headers.filter(|(own, _)| *own == kind).peekable();
        objects.peek()?;
        let mut known: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (key, value) in objects.flat_map(|(_, metadata)| labels_of(metadata)) {
            known.entry(key.as_str()).or_default().insert(value.as_str());
        }
        Some(Self(known))
    }

    /// A warning if a selector needs a label that no object has.
    fn unmatched(
        &self,
        selector: &LabelSelector,
        noun: &str,
        path: impl FnOnce() -> FieldPath,
    ) -> Option<FieldError> {
        let labels = selector.match_labels.iter().flatten();
        let labels = labels.map(|(key, value)| (key, std::slice::from_ref(value)));
        let sets = selector.match_expressions.iter().flatten().filter(|it| it.operator == "In");
        let mut needed = labels.chain(sets.filter_map(|it| Some((&it.key, it.values.as_deref()?))));
        let (key, wanted) = needed.find(|(key, wanted)| {
            self.0
                .get(key.as_str())
                .is_none_or(|known| wanted.iter().all(|it| !known.contains(it.as_str())))
        })?;
        let value = wanted.first()?;
        let cause = format!(
            "matches nothing, because no {noun} has the label {:?}",
            format!("{key}={value}")
        );
        let error = FieldError::new(path(), cause);
        Some(match self.0.get(key.as_str()) {
            Some(values) => error.suggesting(value, values.iter().copied().take(MOST_COMPARED)),
            None => error.suggesting(key, self.0.keys().copied().take(MOST_COMPARED)),
        })
    }
}

fn workspace_field() -> FieldPath {
    FieldPath::of("metadata.annotations").key(WORKSPACE_ANNOTATION)
}

/// The keys of an object's labels or annotations that have berth's prefix.
fn own_keys<'a>(object: &'a Object, field: &'static str) -> impl Iterator<Item = &'a String> {
    let typed = object.header().and_then(|(_, metadata)| {
        if field == "labels" { metadata.labels.as_ref() } else { metadata.annotations.as_ref() }
    });
    let untyped = match object {
        Object::Manifest(manifest) => manifest.object()["metadata"][field].as_object(),
        _ => None,
    };
    let keys = typed
        .into_iter()
        .flat_map(|map| map.keys())
        .chain(untyped.into_iter().flat_map(|map| map.keys()));
    keys.filter(|key| key.starts_with(PREFIX))
}

fn misplaced_keys(object: &Object) -> Vec<FieldError> {
    let at = |field: &str, key: &str| FieldPath::of("metadata").key(field).key(key);
    let known = |key: &str| ANNOTATIONS.into_iter().find(|&(known, _)| known == key);
    let labels = own_keys(object, "labels").filter(|key| known(key).is_some());
    let labels =
        labels.map(|key| FieldError::new(at("labels", key), "must be an annotation, not a label"));
    let annotations = own_keys(object, "annotations").filter_map(|key| {
        let path = at("annotations", key);
        if let Some((_, kinds)) = known(key) {
            let is_misplaced = !kinds.is_empty() && !kinds.contains(&&*object.id().kind);
            return is_misplaced.then(|| {
                FieldError::new(path, format!("counts only on a {}", kinds.join(" or a ")))
            });
        }
        // Nobody types that one, and many short words are near it.
        let typed = ANNOTATIONS.into_iter().filter(|&(known, _)| known != HOME_ANNOTATION);
        let names = typed.map(|(known, _)| &known[PREFIX.len()..]);
        let meant = berth_placement_api::nearest(&key[PREFIX.len()..], names)?;
        let mut error = FieldError::new(path, "is no annotation of berth's");
        error.suggestion = Some(format!("{PREFIX}{meant}"));
        Some(error)
    });
    let errors: Vec<FieldError> = labels.chain(annotations).collect();
    // Other programs, and later versions of berth, put keys of their own on what a hub stores.
    if errors.is_empty() || has_uid(object) { Vec::new() } else { errors }
}

fn has_uid(object: &Object) -> bool {
    match object {
        Object::Manifest(manifest) => manifest.object()["metadata"]["uid"].is_string(),
        _ => object.header().is_some_and(|(_, metadata)| metadata.uid.is_some()),
    }
}

/// What is amiss with one input.
pub(super) struct Lints {
    pub(super) faults: Vec<FieldError>,
    pub(super) warnings: Vec<FieldError>,
}

/// Finds such mistakes from the inputs alone, so on any thread.
pub(super) struct Linter<'a> {
    inputs: &'a [Input],
    home: WorkspacePath,
    known_names: OnceLock<KnownNames<'a>>,
    cluster_labels: OnceLock<Option<KnownLabels<'a>>>,
    placement_labels: OnceLock<Option<KnownLabels<'a>>>,
}

impl<'a> Linter<'a> {
    pub(super) fn new(inputs: &'a [Input], home: &WorkspacePath) -> Self {
        Self {
            inputs,
            home: home.clone(),
            known_names: OnceLock::new(),
            cluster_labels: OnceLock::new(),
            placement_labels: OnceLock::new(),
        }
    }

    fn known_names(&self) -> &KnownNames<'a> {
        self.known_names.get_or_init(|| KnownNames::of(self.inputs))
    }

    pub(super) fn lints(&self, Input { workspace, object, .. }: &Input) -> Option<Box<Lints>> {
        let mut faults = misplaced_keys(object);
        faults.extend(self.outside_the_tree(workspace));
        let mut warnings = match object {
            Object::WorkloadPlacement(placement) => {
                let spec = &placement.spec;
                faults.extend(memory_in_millis(spec));
                let names_labels = !spec.affinity.is_empty() || !spec.anti_affinity.is_empty();
                if names_labels || spec.latency.is_some() {
                    self.known_names().unknown_names(spec)
                } else {
                    Vec::new()
                }
            }
            Object::PlacementPolicy(_) | Object::PlacementQuota(_) => {
                governance_lints(workspace, object, self.known_names())
            }
            _ => Vec::new(),
        };
        warnings.extend(self.unmatched_selectors(object));
        (!faults.is_empty() || !warnings.is_empty()).then(|| Box::new(Lints { faults, warnings }))
    }

    /// The selectors that match nothing, and that a plan would not show to be at fault.
    fn unmatched_selectors(&self, object: &Object) -> Vec<FieldError> {
        match object {
            Object::WorkloadPlacement(placement) => {
                let spec = &placement.spec;
                let tiers = spec.tiers.iter().map(|it| Some(&it.selector));
                let weights = spec.division.weights.iter().map(|it| Some(&it.selector));
                let preferences = spec.preferences.iter().map(|it| Some(&it.selector));
                let overrides = spec.overrides.iter().map(|it| it.cluster_selector.as_ref());
                (self.unmatched_clusters("spec.tiers", "selector", tiers))
                    .chain(self.unmatched_clusters("spec.division.weights", "selector", weights))
                    .chain(self.unmatched_clusters("spec.preferences", "selector", preferences))
                    .chain(self.unmatched_clusters("spec.overrides", "clusterSelector", overrides))
                    .collect()
            }
            Object::PlacementPolicy(policy) => {
                let unmatched = |selector| {
                    let known = self
                        .placement_labels
                        .get_or_init(|| KnownLabels::of(self.inputs, Kind::WorkloadPlacement));
                    let path = || FieldPath::of("spec.placementSelector");
                    known.as_ref()?.unmatched(selector, "WorkloadPlacement", path)
                };
                policy.spec.placement_selector.iter().filter_map(unmatched).collect()
            }
            _ => Vec::new(),
        }
    }

    fn unmatched_clusters<'s>(
        &self,
        list: &'static str,
        field: &'static str,
        selectors: impl Iterator<Item = Option<&'s LabelSelector>>,
    ) -> impl Iterator<Item = FieldError> {
        selectors.enumerate().filter_map(move |(index, selector)| {
            let selector = selector?;
            let known =
                self.cluster_labels.get_or_init(|| KnownLabels::of(self.inputs, Kind::SyncTarget));
            known
                .as_ref()?
                .unmatched(selector, "cluster", || FieldPath::of(list).index(index).key(field))
        })
    }

    /// No policy or quota of the tree would reach an object there.
    fn outside_the_tree(&self, workspace: &WorkspacePath) -> Option<FieldError> {
        let top = (*workspace != self.home).then(|| self.home.lineage().next())??;
        (workspace.lineage().next() != Some(top)).then(|| {
            let mut error =
                FieldError::new(workspace_field(), format!("{workspace} is not below {top}"));
            error.suggestion = Some(format!("{top}:{workspace}"));
            error
        })
    }
}

/// `memory: 512m` is half a byte, and would reserve nothing. `1.1Gi` has a fraction too, and is meant.
fn memory_in_millis(spec: &WorkloadPlacementSpec) -> Option<FieldError> {
    const MEBIBYTE: i64 = 1000 << 20;
    let memory = spec.resource_requirements.as_ref()?.requests.get(MEMORY)?;
    memory.millis().filter(|millis| millis % 1000 > 0 && *millis < MEBIBYTE)?;
    let path = FieldPath::of("spec.resourceRequirements.requests.memory");
    Some(FieldError::new(path, format!("{memory} is thousandths of a byte; mebibytes are Mi")))
}

fn governance_lints(
    workspace: &WorkspacePath,
    object: &Object,
    known_names: &KnownNames<'_>,
) -> Vec<FieldError> {
    let mut warnings = Vec::new();
    match object {
        Object::PlacementPolicy(it) if it.spec.applies_to == PolicyScope::Targets => {
            if !known_names.providers.is_empty()
                && !known_names.providers.contains(workspace.as_str())
            {
                let cause = format!("binds nothing, because no cluster is in or below {workspace}");
                let paths = known_names.providers.iter().copied();
                warnings.push(
                    FieldError::new(workspace_field(), cause).suggesting(workspace.as_str(), paths),
                );
            }
        }
        Object::PlacementQuota(it) => {
            let covered = it.spec.workspace.as_ref().unwrap_or(workspace);
            let field = if covered == workspace {
                workspace_field()
            } else {
                FieldPath::of("spec.workspace")
            };
            warnings.extend(known_names.no_tenant(covered, field));
            let known: Vec<&str> = known_names.namespaces_under(covered.as_str()).collect();
            if let Some(only) =
                it.spec.namespace.as_deref().filter(|it| !known.is_empty() && !known.contains(it))
            {
                let cause =
                    format!("binds nothing, because no placement is in the namespace {only}");
                warnings.push(
                    FieldError::new(FieldPath::of("spec.namespace"), cause).suggesting(only, known),
                );
            }
        }
        _ => warnings.extend(known_names.no_tenant(workspace, workspace_field())),
    }
    warnings
}
