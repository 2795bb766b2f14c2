//! Tries each override, to see that it applies and keeps what a share is reserved for.

use std::collections::{BTreeMap, BTreeSet};

use berth_placement_api::{
    FieldError, FieldPath, LabelSelector, ManifestId, Override, PatchOp, Pod, WorkloadPlacementSpec,
};
use serde_json::Value;

use super::described::Described;
use super::patch::Patched;
use super::selection::Selection;
use super::{Findings, mobility};
use crate::catalog::Entry;
use crate::kinds::Role;
use crate::read::{Facts, References, Storage};

/// Each override is tried on top of earlier ones, which takes quadratic time.
const MOST_OVERRIDES: usize = 1024;
const MOST_OPERATIONS: usize = 4096;

/// What the patched objects amount to, on any target.
#[derive(Default)]
pub(super) struct Added {
    /// The objects that their pods refer to.
    pub(super) references: References,
    pub(super) data_holders: BTreeSet<ManifestId>,
    pub(super) at_most_once: bool,
}

/// `counted` is the workload whose count the placement sets.
pub(super) fn check(
    selection: &Selection<'_>,
    spec: &WorkloadPlacementSpec,
    may_add_data: bool,
    counted: Option<&Entry>,
    findings: &mut Findings,
) -> Added {
    let (overrides, mut added) = (&spec.overrides, Added::default());
    let operations: usize = overrides.iter().map(|change| change.patch.len()).sum();
    if overrides.len() > MOST_OVERRIDES || operations > MOST_OPERATIONS {
        let limit = format!("{MOST_OVERRIDES} overrides with {MOST_OPERATIONS} operations in all");
        findings.fail("spec.overrides", format!("are past the limit of {limit}"));
        return added;
    }
    let mut trials: BTreeMap<&ManifestId, Trial<'_>> = BTreeMap::new();
    for (index, change) in overrides.iter().enumerate() {
        let path = |field| FieldPath::of("spec.overrides").index(index).key(field);
        let entry = findings.take(selection.get(&change.object, path("object")));
        let Some(entry) = entry.filter(|entry| entry.facts.faults.is_empty()) else { continue };
        if entry.id.group.is_empty() && entry.id.kind == "Secret" {
            let cause = "is a Secret, whose data must not stand in a placement: make a second \
                         Secret, and patch the pods to refer to that";
            findings.errors.push(FieldError::new(path("object"), cause));
            continue;
        }
        // Even the manifest's own count would be another than the share's, and so be ignored.
        let count = match entry.facts.role {
            Role::Custom => selection.described.replicas_path(entry).to_owned(),
            role => format!("/{}", role.count_field().unwrap_or_default().join("/")),
        };
        if counted == Some(entry) && sets(change, &count) {
            let cause =
                format!("changes the replicas of {}, which an override may not", entry.name());
            findings.errors.push(FieldError::new(path("patch"), cause));
            continue;
        }
        let trial = trials.entry(&entry.id).or_insert_with(|| Trial {
            entry,
            described: selection.described.get(entry),
            spec,
            may_add_data,
            is_divided: counted == Some(entry) && spec.division.mode.divides(),
            accepted: Vec::new(),
            with_all: Patched::new(entry.manifest.object()),
        });
        if let Err(mut error) = trial.add(change, &mut added) {
            error.path = path("patch").join(&error.path);
            findings.errors.push(error);
        }
    }
    added
}

fn sets(change: &Override, pointer: &str) -> bool {
    change.patch.iter().any(|it| it.op != PatchOp::Test && it.path == pointer)
}

/// The overrides of one object.
struct Trial<'a> {
    entry: &'a Entry,
    described: Option<&'a Described<'a>>,
    spec: &'a WorkloadPlacementSpec,
    may_add_data: bool,
    is_divided: bool,
    accepted: Vec<&'a Override>,
    /// The object on a target that every selector matches.
    with_all: Patched,
}

impl<'a> Trial<'a> {
    /// An override may build on the earlier ones that reach every target which it reaches.
    fn add(&mut self, change: &'a Override, added: &mut Added) -> Result<(), FieldError> {
        let mut patched = Patched::new(self.entry.manifest.object());
        let reaches = |earlier: &&&Override| {
            covers(earlier.cluster_selector.as_ref(), change.cluster_selector.as_ref())
        };
        let failed = |error: FieldError| {
            let message = format!("does not apply to {}: {}", self.entry.name(), error.message);
            FieldError::new(error.path, message)
        };
        for earlier in self.accepted.iter().filter(reaches) {
            patched.apply(&earlier.patch).map_err(|error| {
                let message =
                    format!("where it is used, an earlier override {}", failed(error).message);
                FieldError::new(FieldPath::default(), message)
            })?;
        }
        patched.apply(&change.patch).map_err(failed)?;
        self.judge(&patched.object, added)?;

        // Selectors may exclude each other, so a patch need not apply on top of all the others.
        let mut with_all = self.with_all.clone();
        if with_all.apply(&change.patch).is_ok() {
            self.judge(&with_all.object, added)?;
            self.with_all = with_all;
        }
        self.accepted.push(change);
        Ok(())
    }

    fn judge(&self, patched: &Value, added: &mut Added) -> Result<(), FieldError> {
        let (before, name) = (&self.entry.facts, self.entry.name());
        let mut after = Facts::of(&self.entry.id, patched);
        if let Some(described) = self.described {
            let refuse = |message| FieldError::new(FieldPath::default(), message);
            let pods = described
                .pods_of(patched)
                .map_err(|it| refuse(format!("makes {name} invalid: {it}")))?;
            if pods.sets != described.pods.sets {
                return Err(refuse(format!(
                    "changes the pods of {name}, which an override may not"
                )));
            }
            if after.storage == Storage::Possible {
                after.storage = pods.storage;
            }
        }
        let holds_data = mobility::pins(after.storage, self.spec);
        // Any change of these two is refused, so a better spelling would not help.
        let is_header =
            |it: &&FieldError| ["apiVersion", "kind"].map(FieldPath::of).contains(&it.path);
        let message = if let Some(fault) = after.faults.iter().find(|it| !is_header(it)) {
            format!("makes {name} invalid: {fault}")
        } else if let Some(part) = changed_part(self.entry, patched, &after) {
            format!("changes the {part} of {name}, which an override may not")
        } else if self.is_divided
            && (before.completions, before.is_indexed) != (after.completions, after.is_indexed)
        {
            format!("changes the completions or completionMode of {name}, which is divided")
        } else if holds_data && !self.may_add_data {
            let storage = match after.storage {
                Storage::Claim => "a volume claim",
                Storage::HostPath => "a writable hostPath",
                _ => "data to keep",
            };
            format!("gives {name} {storage}: set movement to Pinned or Free")
        } else {
            added.references.extend(after.references);
            added.data_holders.extend(holds_data.then(|| self.entry.id.clone()));
            added.at_most_once |= after.at_most_once;
            return Ok(());
        };
        Err(FieldError::new(FieldPath::default(), message))
    }
}

fn changed_part(entry: &Entry, patched: &Value, after: &Facts) -> Option<&'static str> {
    let (object, before) = (entry.manifest.object(), &entry.facts);
    let differs = |pointer| object.pointer(pointer) != patched.pointer(pointer);
    let pods = before.pods.as_ref().zip(after.pods.as_ref());
    let pod_differs = |test: fn(&Pod, &Pod) -> bool| pods.is_some_and(|(a, b)| test(&a.0, &b.0));
    let moved = differs("/metadata/namespace")
        && patched["metadata"]["namespace"] != entry.manifest.id().namespace;
    let rescaled = pods.is_some_and(|(a, b)| a.1 != b.1)
        || (before.role == Role::Custom && differs("/spec/replicas"));
    let parts = [
        ("apiVersion", differs("/apiVersion")),
        ("kind", differs("/kind")),
        ("name", differs("/metadata/name")),
        ("namespace", moved),
        ("replicas", rescaled),
        ("requests", pod_differs(|a, b| a.requests != b.requests)),
        ("node constraints", pod_differs(|a, b| a != b)),
        ("maxReplicas or scaleTargetRef", before.scales != after.scales),
        ("defined kind", before.defines != after.defines),
    ];
    parts.into_iter().find(|&(_, changed)| changed).map(|(part, _)| part)
}

/// Whether `narrow` has every term of `wide`, and so matches only targets that `wide` matches.
fn covers(wide: Option<&LabelSelector>, narrow: Option<&LabelSelector>) -> bool {
    let Some(wide) = wide else { return true };
    let labels = narrow.and_then(|it| it.match_labels.as_ref());
    let terms = narrow.and_then(|it| it.match_expressions.as_deref()).unwrap_or(&[]);
    let has = |(key, value)| labels.is_some_and(|labels| labels.get::<String>(key) == Some(value));
    wide.match_labels.iter().flatten().all(has)
        && wide.match_expressions.iter().flatten().all(|term| terms.contains(term))
}
