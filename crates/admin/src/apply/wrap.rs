//! From the objects of files to the objects that a hub stores.

use std::collections::{BTreeMap, HashMap, HashSet};

use berth_manifests::{Catalog, misreadings, secret_data, unwrap};
use berth_placement_api::layout::hashed;
use berth_placement_api::names::{
    SECRET_LABEL, SECRET_SOURCE, SECRET_TOKEN_ANNOTATION, SECRET_TYPE_ANNOTATION,
    WORKSPACE_ANNOTATION,
};
use berth_placement_api::{
    FieldError, FieldPath, Input, Manifest, ManifestId, Object, WorkspacePath,
};
use serde_json::{Value, json};

use crate::api::Kind;
use crate::api::kinds::{NAMESPACE, SECRET, WORKLOAD};
use crate::json::{LAST_APPLIED, Parts, authored_metadata};
use crate::state::{Address, State};
use crate::{Error, Problem};

/// No two kinds of these groups share a name, so a wrapper's name can do without the group.
const COMMON_GROUPS: [&str; 9] = [
    "",
    "apiextensions.k8s.io",
    "apps",
    "autoscaling",
    "batch",
    "networking.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "storage.k8s.io",
];
/// A hub would fill the first with a token of its own, and let the second log in.
const ACTIVE_SECRET_TYPES: [&str; 2] =
    ["kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token"];
const LONGEST_NAME: usize = 253;

/// One object to store.
#[derive(Clone)]
pub(crate) struct Item {
    /// The index of the input that it comes from.
    pub(crate) input: usize,
    pub(crate) address: Address,
    pub(crate) object: Value,
    /// Whether it is a Workload made for a plain manifest.
    pub(crate) is_wrapper: bool,
}

/// The objects of files, as a hub stores them.
#[derive(Clone)]
#[non_exhaustive]
pub struct Wrapped {
    /// Namespaces first, and placements last. Secrets have their data.
    pub objects: Vec<Value>,
    /// What was left out, and why.
    pub warnings: Vec<Problem>,
}

/// Leaves out the objects, which may be Secrets.
impl std::fmt::Debug for Wrapped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Wrapped").field("warnings", &self.warnings).finish_non_exhaustive()
    }
}

/// Puts each plain manifest in a Workload, and labels each Secret for berth.
///
/// # Errors
/// [`Error::Input`], if an object cannot be stored.
pub fn wrap(inputs: &[Input]) -> Result<Wrapped, Error> {
    refuse_misreadings(inputs)?;
    let (items, warnings) = items(inputs, &State::default())?;
    let object = |Item { input, address, mut object, .. }: Item| {
        if names_workspace(&inputs[input].object) {
            let workspace = address.workspace.as_str();
            object["metadata"]["annotations"][WORKSPACE_ANNOTATION] = workspace.into();
        }
        object
    };
    Ok(Wrapped { objects: items.into_iter().map(object).collect(), warnings })
}

/// No Planner judges what is only wrapped, and a hub cannot tell that a Secret is encrypted.
fn refuse_misreadings(inputs: &[Input]) -> Result<(), Error> {
    let mut problems = Vec::new();
    for (input, Input { object, .. }) in inputs.iter().enumerate() {
        let manifests = match object {
            Object::Manifest(manifest) => vec![(FieldPath::default(), manifest.clone())],
            Object::Workload(workload) => (unwrap(workload).0.into_iter())
                .map(|(at, manifest)| (FieldPath::of("spec.manifests").index(at), manifest))
                .collect(),
            _ => continue,
        };
        for (place, manifest) in manifests {
            problems.extend(misreadings(&manifest).into_iter().map(|mut error| {
                error.path = place.clone().join(&error.path);
                Problem { input, error }
            }));
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(Error::Input(problems)) }
}

fn names_workspace(object: &Object) -> bool {
    match object {
        Object::Manifest(manifest) => manifest.object().annotation(WORKSPACE_ANNOTATION).is_some(),
        _ => (object.header().and_then(|(_, metadata)| metadata.annotations.as_ref()))
            .is_some_and(|all| all.contains_key(WORKSPACE_ANNOTATION)),
    }
}

/// The inputs, with those that name no workspace in this one.
pub(crate) fn housed(inputs: &[Input], workspace: &WorkspacePath) -> Vec<Input> {
    let house = |input: &Input| {
        let own = if names_workspace(&input.object) { &input.workspace } else { workspace };
        Input::new(own.clone(), input.object.clone())
    };
    inputs.iter().map(house).collect()
}

/// The round in which a kind is stored. A placement must find all that it refers to.
pub(crate) fn round(kind: Kind) -> u8 {
    match kind {
        NAMESPACE => 0,
        crate::api::kinds::PLACEMENT => 3,
        WORKLOAD => 2,
        _ => 1,
    }
}

/// The objects to store, by round, and warnings of what is left out.
pub(crate) fn items(inputs: &[Input], state: &State) -> Result<(Vec<Item>, Vec<Problem>), Error> {
    let mut wrapper = Wrapper::new(inputs, state);
    for (index, input) in inputs.iter().enumerate() {
        wrapper.take(index, input);
    }
    let Wrapper { mut items, warnings, mut errors, .. } = wrapper;
    let mut seen = BTreeMap::new();
    for Item { input, address, .. } in &items {
        if seen.insert(address, input).is_some() {
            let Address { kind, name, .. } = address;
            let cause = format!("this and another object would both be the {} {name}", kind.name);
            errors.push(Problem::new(*input, "metadata.name", cause));
        }
    }
    if !errors.is_empty() {
        return Err(Error::Input(errors));
    }
    items.sort_by_key(|item| round(item.address.kind));
    Ok((items, warnings))
}

/// The name of the Workload that holds one plain manifest, such as `deployment-web`.
pub(crate) fn wrapper_name(ManifestId { group, kind, name, .. }: &ManifestId) -> String {
    let plain = format!("{}-{name}", kind.to_ascii_lowercase());
    let is_label = |it: &str| {
        let is_plain = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-');
        it.chars().all(is_plain) && !it.is_empty() && it.trim_matches('-') == it
    };
    let is_unique = COMMON_GROUPS.contains(&group.as_str()) && !kind.contains('-');
    if is_unique && plain.len() <= LONGEST_NAME && plain.split('.').all(is_label) {
        plain
    } else {
        hashed(&plain, &[group, kind, name])
    }
}

struct Wrapper<'a> {
    /// For each workspace its definitions, which say what is cluster-scoped.
    scopes: HashMap<&'a WorkspacePath, Catalog>,
    /// For each workspace, the namespace of its first placement.
    first_namespaces: HashMap<&'a WorkspacePath, &'a str>,
    /// The namespace of each stored Workload, by workspace and name.
    stored: HashMap<(&'a WorkspacePath, &'a str), &'a str>,
    /// The Namespaces that placements name among their workloads, and so must find wrapped.
    placed_namespaces: HashSet<(&'a WorkspacePath, &'a str)>,
    items: Vec<Item>,
    warnings: Vec<Problem>,
    errors: Vec<Problem>,
}

impl<'a> Wrapper<'a> {
    fn new(inputs: &'a [Input], state: &'a State) -> Self {
        let (mut scopes, mut first_namespaces, mut stored) =
            (HashMap::<_, Catalog>::new(), HashMap::new(), HashMap::new());
        let mut placed_namespaces = HashSet::new();
        let mut define = |workspace, objects: &[Value]| {
            let definitions = objects.iter().filter(|it| it["kind"] == "CustomResourceDefinition");
            for definition in definitions.filter_map(|it| Manifest::new(it.clone(), "").ok()) {
                scopes.entry(workspace).or_default().insert(definition);
            }
        };
        for (address, workload) in state.of_kind(WORKLOAD) {
            define(&address.workspace, workload.items("/spec/manifests"));
            stored.insert((&address.workspace, address.name.as_str()), address.namespace.as_str());
        }
        for Input { workspace, object, .. } in inputs {
            match object {
                Object::Manifest(it) => define(workspace, std::slice::from_ref(it.object())),
                Object::Workload(it) => define(workspace, &it.spec.manifests),
                Object::WorkloadPlacement(it) => {
                    let named = it.spec.workloads.iter().filter(|it| it.kind == NAMESPACE.name);
                    placed_namespaces.extend(named.map(|it| (workspace, it.name.as_str())));
                    if let Some(namespace) = it.metadata.namespace.as_deref() {
                        first_namespaces.entry(workspace).or_insert(namespace);
                    }
                }
                _ => {}
            }
        }
        let (items, warnings, errors) = Default::default();
        Self { scopes, first_namespaces, stored, placed_namespaces, items, warnings, errors }
    }

    fn take(&mut self, index: usize, Input { workspace, object, .. }: &Input) {
        let why = match object {
            Object::Manifest(manifest) => return self.manifest(index, workspace, manifest),
            Object::PlacementDecision(_) => "only the controller writes decisions",
            Object::Workspace(_) => "berth makes no workspaces, and `berth grant` opens one",
            _ => match object.own_json() {
                Some(whole) => return self.own(index, workspace, &whole),
                None => return self.errors.push(Problem::new(index, "", "cannot be read")),
            },
        };
        self.warnings.push(Problem::new(index, "", format!("skipped: {why}")));
    }

    fn push(&mut self, input: usize, workspace: &WorkspacePath, object: Value, is_wrapper: bool) {
        if let Some(kind) = Kind::of(&object) {
            let address = Address::new(workspace, kind, &object);
            self.items.push(Item { input, address, object, is_wrapper });
        }
    }

    fn own(&mut self, index: usize, workspace: &WorkspacePath, whole: &Value) {
        let Some(kind) = Kind::of(whole) else { return };
        let namespace = if kind.is_namespaced() { whole.namespace() } else { "" };
        let mut spec = whole["spec"].clone();
        if let Some(manifests) = spec.get_mut("manifests").and_then(Value::as_array_mut) {
            for (at, manifest) in std::mem::take(manifests).into_iter().enumerate() {
                if Manifest::new(manifest.clone(), "").is_ok_and(|it| it.is_inactive_hook()) {
                    let cause = "skipped: it is a hook for deletion, rollback or tests";
                    let path = FieldPath::of("spec.manifests").index(at);
                    self.warnings
                        .push(Problem { input: index, error: FieldError::new(path, cause) });
                } else if is_secret(&manifest) {
                    let field = format!("spec.manifests[{at}]: ");
                    self.secret(index, workspace, namespace, &manifest, &field);
                } else {
                    manifests.push(cleaned(manifest));
                }
            }
        }
        let fields = json!({"metadata": authored_metadata(whole), "spec": spec});
        self.push(index, workspace, kind.object(namespace, whole.name(), fields), false);
    }

    fn manifest(&mut self, index: usize, workspace: &WorkspacePath, manifest: &Manifest) {
        let (id, object) = (manifest.id(), manifest.object());
        if is_secret(object) {
            return self.secret(index, workspace, &id.namespace, object, "");
        }
        if NAMESPACE.is_of(object) {
            let fields = json!({"metadata": authored_metadata(object)});
            self.push(index, workspace, NAMESPACE.object("", &id.name, fields), false);
            if !self.placed_namespaces.contains(&(workspace, id.name.as_str())) {
                return;
            }
        }
        let (name, mut object) = (wrapper_name(id), cleaned(object.clone()));
        let canonical = match self.scopes.get(workspace) {
            Some(scopes) => scopes.canonical(id),
            None => Catalog::default().canonical(id),
        };
        let mut namespace = id.namespace.as_str();
        // Its wrapper needs a namespace all the same: where it is already, or beside the placement.
        if canonical.namespace.is_empty() {
            object.discard("/metadata", "namespace");
            let known = self.stored.get(&(workspace, name.as_str()));
            namespace = known.or(self.first_namespaces.get(workspace)).unwrap_or(&namespace);
        }
        let wrapper = WORKLOAD.object(namespace, &name, json!({"spec": {"manifests": [object]}}));
        self.push(index, workspace, wrapper, true);
    }

    fn secret(
        &mut self,
        index: usize,
        workspace: &WorkspacePath,
        namespace: &str,
        secret: &Value,
        place: &str,
    ) {
        let entries = ["data", "stringData"].into_iter().flat_map(|field| {
            secret[field].as_object().into_iter().flatten().map(move |entry| (field, entry))
        });
        for (field, (key, _)) in entries.filter(|(_, (_, it))| !it.is_string() && !it.is_null()) {
            let cause = format!("{place}{field}.{key} must be a text; put it in quotes");
            self.errors.push(Problem::new(index, if place.is_empty() { field } else { "" }, cause));
        }
        if secret_data(secret).is_empty() && secret.annotation(SECRET_TOKEN_ANNOTATION).is_some() {
            let cause = format!("{place}skipped: this Secret is from a snapshot, and has no data");
            return self.warnings.push(Problem::new(index, "", cause));
        }
        self.push(index, workspace, stored_secret(namespace, secret), false);
    }
}

fn is_secret(object: &Value) -> bool {
    object["kind"] == SECRET.name && !object.text("/apiVersion").contains('/')
}

fn stored_secret(namespace: &str, secret: &Value) -> Value {
    let mut fields = json!({"metadata": authored_metadata(secret), "data": secret_data(secret)});
    fields.discard("/metadata/annotations", SECRET_TOKEN_ANNOTATION);
    fields["metadata"]["labels"][SECRET_LABEL] = SECRET_SOURCE.into();
    fields["type"] = match secret.text("/type") {
        "" => "Opaque",
        active if ACTIVE_SECRET_TYPES.contains(&active) => {
            fields["metadata"]["annotations"][SECRET_TYPE_ANNOTATION] = active.into();
            "Opaque"
        }
        other => other,
    }
    .into();
    if secret["immutable"] == true {
        fields["immutable"] = true.into();
    }
    SECRET.object(namespace, secret.name(), fields)
}

/// A manifest without what only takes room. Its revision stays the same.
fn cleaned(mut manifest: Value) -> Value {
    manifest.discard("", "status");
    manifest.discard("/metadata", "managedFields");
    manifest.discard("/metadata", "resourceVersion");
    manifest.discard("/metadata/annotations", LAST_APPLIED);
    manifest.discard("/metadata/annotations", WORKSPACE_ANNOTATION);
    if manifest["metadata"]["annotations"] == json!({}) {
        manifest.discard("/metadata", "annotations");
    }
    manifest
}
