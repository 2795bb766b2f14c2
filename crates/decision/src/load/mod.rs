//! A closed world of objects, as files give it: all of them at once, with every problem found.

mod lints;

use std::collections::hash_map::Entry;
use std::fmt;

use berth_placement_api::names::{ALLOW_ANNOTATION, DEFAULT_NAMESPACE, REQUIRES_TRUST_ANNOTATION};
use berth_placement_api::{
    FieldError, FieldPath, Input, Kind, ManifestId, Object, ObjectId, ObjectMeta, WorkspacePath,
    limits,
};
use foldhash::{HashMap, HashSet};

use self::lints::{Linter, Lints};
use crate::applications::wrapped_at;
use crate::{Access, Id, Placer, parallel, policy, warm};

/// Something that is wrong with one input.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Problem {
    /// The index of the input.
    pub input: usize,
    /// Its identity.
    pub object: ObjectId,
    /// The field and the cause.
    pub error: FieldError,
    /// The index of an earlier input with the same identity, if that is the problem.
    pub first: Option<usize>,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.object, self.error)
    }
}

/// Input that cannot be planned.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the input is invalid{}", errors.iter().fold(String::new(), |all, it| format!("{all}\n{it}")))]
#[non_exhaustive]
pub struct BadInput {
    /// All the errors, in the order of the inputs.
    pub errors: Vec<Problem>,
    /// What would have been warned of besides.
    pub warnings: Vec<Problem>,
}

struct Loader<'a> {
    placer: &'a mut Placer,
    inputs: &'a [Input],
    found: BadInput,
    /// By row: the index of each placement, and of its decision.
    placements: Vec<[Option<usize>; 2]>,
    /// The index of each other object of berth's, by its identity.
    others: HashMap<Identity<'a>, usize>,
    lints: Vec<(usize, Box<Lints>)>,
    /// Each manifest, with its input and its place in that.
    manifests: Vec<(usize, FieldPath, ManifestId)>,
    unreadable: bool,
}

impl Placer {
    pub(crate) fn load(&mut self, inputs: &[Input]) -> Result<Vec<Problem>, BadInput> {
        let (placements, others, lints, manifests) = Default::default();
        let found = BadInput { errors: Vec::new(), warnings: Vec::new() };
        let mut loader = Loader {
            placer: self,
            inputs,
            found,
            placements,
            others,
            lints,
            manifests,
            unreadable: false,
        };
        if loader.is_within_limits() {
            loader.admit_all();
            loader.check_placements();
            loader.check_manifests();
            loader.report_lints();
        }
        let Loader { mut found, unreadable, .. } = loader;
        found.errors.sort_by_key(|problem| problem.input);
        found.warnings.sort_by_key(|problem| problem.input);
        if found.errors.is_empty() && !unreadable { Ok(found.warnings) } else { Err(found) }
    }
}

/// An object's workspace, kind, namespace and name.
type Identity<'a> = (&'a WorkspacePath, Option<(Kind, &'a str, &'a str)>);

fn identity(input: &Input) -> Identity<'_> {
    let within = input.object.header().map(|(kind, metadata)| {
        let namespace = metadata.namespace.as_deref();
        let namespace = namespace.filter(|name| kind.is_namespaced() && !name.is_empty());
        (kind, namespace.unwrap_or(DEFAULT_NAMESPACE), metadata.name.as_deref().unwrap_or_default())
    });
    (&input.workspace, within)
}

fn kind_of(input: &Input) -> Option<Kind> {
    input.object.header().map(|(kind, _)| kind)
}

impl<'a> Loader<'a> {
    fn problem(&self, input: usize, error: FieldError) -> Problem {
        Problem { input, object: self.inputs[input].object.id(), error, first: None }
    }

    fn refuse(&mut self, input: usize, error: FieldError) {
        self.found.errors.push(self.problem(input, error));
    }

    fn warn(&mut self, input: usize, error: FieldError) {
        self.found.warnings.push(self.problem(input, error));
    }

    /// A decision that cannot be read hides capacity that is taken, so it is never only a warning.
    fn is_excused(&self, input: usize) -> bool {
        let input = &self.inputs[input];
        input.object.is_stored() && kind_of(input) != Some(Kind::PlacementDecision)
    }

    /// Whether two inputs are different Workloads of a hub, which lets both hold one manifest.
    fn are_stored_apart(&self, one: usize, other: usize) -> bool {
        let [one, other] = [one, other].map(|index| &self.inputs[index]);
        [one, other].iter().all(|it| it.object.is_stored() && kind_of(it) == Some(Kind::Workload))
            && identity(one) != identity(other)
    }

    fn fault(&mut self, input: usize, error: FieldError) {
        if self.is_excused(input) { self.warn(input, error) } else { self.refuse(input, error) }
    }

    fn repeated(&mut self, input: usize, first: usize, path: FieldPath, what: &dyn fmt::Display) {
        let error = FieldError::new(
            path.join(&FieldPath::of("metadata.name")),
            format!("{what} is given twice"),
        );
        self.found.errors.push(Problem { first: Some(first), ..self.problem(input, error) });
    }

    fn is_within_limits(&mut self) -> bool {
        let limited =
            [(Kind::SyncTarget, limits::TARGETS), (Kind::WorkloadPlacement, limits::PLACEMENTS)];
        for (kind, most) in limited.into_iter().filter(|&(_, most)| self.inputs.len() > most) {
            let mut all =
                self.inputs.iter().enumerate().filter(|(_, input)| kind_of(input) == Some(kind));
            if let Some((index, _)) = all.nth(most) {
                let cause = format!("this is one {} more than the limit of {most}", kind.name());
                self.refuse(index, FieldError::new(FieldPath::default(), cause));
            }
        }
        self.found.errors.is_empty()
    }

    fn admit_all(&mut self) {
        if self.placer.workspaces.default_access() == Access::Unknown {
            self.placer.workspaces.set_default_access(Access::Allowed);
        }
        // Placements come last, so that no other object has any to wake.
        let is_late = |input: &Input| {
            matches!(kind_of(input), Some(Kind::WorkloadPlacement | Kind::PlacementDecision))
        };
        let (late, mut all): (Vec<_>, Vec<_>) =
            self.inputs.iter().enumerate().partition(|(_, it)| is_late(it));
        let count = |among: &[(usize, &Input)], kind| {
            among.iter().filter(|(_, input)| kind_of(input) == Some(kind)).count()
        };
        self.placer
            .preallocate(count(&all, Kind::SyncTarget), count(&late, Kind::WorkloadPlacement));
        self.others.reserve(all.len());
        let first_late = late.first().map(|&(index, _)| index);
        all.extend(late);
        let (linter, mut rivals) = (Linter::new(self.inputs, &self.placer.home), Vec::new());
        let mut upcoming = all.chunks(warm::AT_ONCE).peekable();
        parallel::pipeline(
            &all,
            |(_, input)| (input.object.validate(), linter.lints(input)),
            |&(index, input), (errors, lints)| {
                if let Some(next) = upcoming.next_if(|next| next[0].0 == index) {
                    warm::objects(next.iter().map(|(_, input)| &input.object));
                }
                if Some(index) == first_late {
                    self.placer.resolve_all();
                }
                self.admit(index, input, errors);
                self.placer.resolve_latest(&mut rivals);
                self.lints.extend(lints.map(|lints| (index, lints)));
            },
        );
        self.placer.declare_complete();
        self.placer.resolve_rest(rivals);
    }

    fn report_lints(&mut self) {
        for (index, lints) in std::mem::take(&mut self.lints) {
            lints.faults.into_iter().for_each(|error| self.fault(index, error));
            lints.warnings.into_iter().for_each(|warning| self.warn(index, warning));
        }
    }

    fn admit(&mut self, index: usize, input: &'a Input, errors: Vec<FieldError>) {
        let Input { workspace, object, .. } = input;
        let (placement, errors) = self.placer.admit(workspace, object, errors);
        errors.into_iter().for_each(|error| self.fault(index, error));
        self.unreadable |= matches!(object, Object::Malformed(_)) && !self.is_excused(index);

        let first = match (placement, object) {
            (_, Object::Manifest(manifest)) => {
                return self.manifests.push((index, FieldPath::default(), manifest.id().clone()));
            }
            (Some(id), _) => {
                self.placements.resize(self.placements.len().max(id.index() + 1), [None; 2]);
                let is_decision = kind_of(input) == Some(Kind::PlacementDecision);
                *self.placements[id.index()][usize::from(is_decision)].get_or_insert(index)
            }
            (None, _) => *self.others.entry(identity(input)).or_insert(index),
        };
        match placement {
            _ if first == index => {}
            Some(id) if identity(input) != identity(&self.inputs[first]) => {
                let what = format!("the decision for {}", self.placer.entries[id].key());
                self.repeated(index, first, FieldPath::default(), &what);
            }
            _ => self.repeated(index, first, FieldPath::default(), &object.id()),
        }
        match object {
            Object::Workload(workload) => {
                let inside = berth_manifests::unwrap(workload).0.into_iter();
                self.manifests
                    .extend(inside.map(|(at, it)| (index, wrapped_at(at), it.id().clone())));
            }
            Object::PlacementPolicy(it) => {
                let name = it.metadata.name.as_deref().unwrap_or_default();
                let policy = self.placer.policies.get(workspace, name).cloned();
                let warnings = policy.iter().flat_map(|it| policy::warnings(it.rules()));
                warnings.for_each(|warning| self.warn(index, warning));
            }
            Object::PlacementPriorityClass(_) if *workspace != self.placer.home => {
                let cause = format!("a priority class counts only in {}", self.placer.home);
                self.warn(index, FieldError::new(FieldPath::default(), cause));
            }
            Object::WorkloadKind(_) if *workspace != self.placer.home => {
                let cause = format!("a WorkloadKind counts only in {}", self.placer.home);
                self.warn(index, FieldError::new(FieldPath::default(), cause));
            }
            _ => {}
        }
        if let Some((Kind::Workspace, metadata)) = object.header() {
            self.grant(index, metadata);
        }
    }

    fn grant(&mut self, index: usize, metadata: &ObjectMeta) {
        let annotation = |name| metadata.annotations.as_ref()?.get(name);
        let name = metadata.name.as_deref().unwrap_or_default();
        let Ok(provider) = self.inputs[index].workspace.child(name) else { return };
        if annotation(REQUIRES_TRUST_ANNOTATION).is_some_and(|it| it == "true") {
            self.placer.trust.require_of(provider.clone());
        }
        let Some(tenants) = annotation(ALLOW_ANNOTATION) else { return };
        self.placer.workspaces.grant(None, &provider, Access::Denied);
        for tenant in tenants.split(',').map(str::trim).filter(|tenant| !tenant.is_empty()) {
            match tenant.parse::<WorkspacePath>() {
                Ok(tenant) => {
                    self.placer.workspaces.grant(Some(&tenant), &provider, Access::Allowed);
                }
                Err(error) => {
                    let path = FieldPath::of("metadata.annotations").key(ALLOW_ANNOTATION);
                    self.refuse(index, FieldError::new(path, error.to_string()));
                }
            }
        }
    }

    fn check_placements(&mut self) {
        for (id, [index, decision]) in (0..).map(Id).zip(std::mem::take(&mut self.placements)) {
            let Some(index) = index else { continue };
            decision.into_iter().for_each(|decision| self.check_size(id, index, decision));
            let entry = &self.placer.entries[id];
            let mut warnings: Vec<FieldError> = policy::warnings(entry.rules()).collect();
            warnings
                .extend(entry.application().into_iter().flat_map(|it| it.warnings.iter().cloned()));
            entry
                .reference_errors()
                .to_vec()
                .into_iter()
                .for_each(|error| self.fault(index, error));
            warnings.into_iter().for_each(|warning| self.warn(index, warning));
        }
    }

    /// A share without `resources` takes its size from its placement, which an invalid one may not give.
    fn check_size(&mut self, id: Id, placement: usize, decision: usize) {
        let is_unsized = self.placer.ledger.record(id).parts().any(|(_, it)| it.is_unsized);
        if is_unsized
            && self.placer.entries[id].application().is_none()
            && self.is_excused(placement)
        {
            let cause = "a share has no resources and its placement is invalid, so it may take more than is counted";
            self.warn(decision, FieldError::new(FieldPath::of("spec.clusters"), cause));
        }
    }

    fn check_manifests(&mut self) {
        if self.manifests.is_empty() {
            return;
        }
        let mut selected: HashSet<(WorkspacePath, ManifestId)> = HashSet::default();
        // What an invalid placement would have selected is unknown.
        let mut uncertain: HashSet<WorkspacePath> = HashSet::default();
        for (_, entry) in self.placer.entries.iter().filter(|(_, entry)| entry.object().is_some()) {
            let workspace = &entry.key().workspace;
            match entry.application() {
                Some(it) => selected.extend(
                    it.objects
                        .iter()
                        .chain(&it.dependencies)
                        .map(|id| (workspace.clone(), id.clone())),
                ),
                None => drop(uncertain.insert(workspace.clone())),
            }
        }
        let mut seen = HashMap::default();
        for (index, path, id) in std::mem::take(&mut self.manifests) {
            let workspace = &self.inputs[index].workspace;
            let identity =
                (workspace.clone(), self.placer.applications.catalog(workspace).canonical(&id));
            let is_idle = !selected.contains(&identity) && !uncertain.contains(workspace);
            match seen.entry(identity) {
                Entry::Occupied(first) if self.are_stored_apart(index, *first.get()) => {
                    let other = self.inputs[*first.get()].object.id();
                    self.warn(index, FieldError::new(path, format!("{id} is also in {other}")));
                }
                Entry::Occupied(first) => self.repeated(index, *first.get(), path, &id),
                Entry::Vacant(vacant) => {
                    vacant.insert(index);
                    if is_idle && (id.group.as_str(), id.kind.as_str()) != ("", "Namespace") {
                        self.warn(
                            index,
                            FieldError::new(path, format!("no placement selects {id}")),
                        );
                    }
                }
            }
        }
    }
}
