//! One `WorkloadKind`, compiled.

use berth_cel_policy::{CompileError, EvalError, ObjectProgram};
use berth_placement_api::{FieldError, FieldPath, WorkloadKindSpec};
use serde::Deserialize;
use serde_json::Value;

use super::PodSets;
use crate::kinds::Role;
use crate::read::Link;

/// Where a custom kind has its count, unless its description says otherwise.
const USUAL_REPLICAS_PATH: &str = "/spec/replicas";

/// What berth can tell of the objects of a custom kind.
#[derive(Debug)]
pub struct Description {
    pod_sets: ObjectProgram,
    refers_to: Option<ObjectProgram>,
    replicas_path: Option<String>,
    holds_data: Option<ObjectProgram>,
    ready: Option<ObjectProgram>,
    completed: Option<ObjectProgram>,
    failed: Option<ObjectProgram>,
    /// What a syncer needs of a hub's own description, as JSON. It has the shipped ones itself.
    pub(crate) annotation: Option<String>,
}

/// What an object's status amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It is not ready yet.
    Progressing,
    /// It runs as it should.
    Ready,
    /// It has finished well.
    Completed,
    /// It has failed, and that is final if it [runs once](Description::runs_once).
    Failed,
}

impl Description {
    pub(super) fn compile(spec: &WorkloadKindSpec, is_own: bool) -> Result<Self, Vec<FieldError>> {
        let mut errors = Vec::new();
        if Role::of_kind(&spec.group, &spec.kind) != Role::Custom {
            let cause = "berth knows this kind itself, so it takes no description";
            errors.push(FieldError::new(FieldPath::of("spec.kind"), cause));
        }
        let mut compile = |field, source: Option<&String>, how: fn(&str) -> _| {
            let compiled: Result<_, CompileError> = how(source?);
            compiled.map_err(|it| errors.extend(it.at(&FieldPath::of("spec").key(field), ""))).ok()
        };
        let pod_sets = compile("podSets", Some(&spec.pod_sets), ObjectProgram::compile);
        let refers_to = compile("refersTo", spec.refers_to.as_ref(), ObjectProgram::compile);
        let [holds_data, ready, completed, failed] = [
            ("holdsData", &spec.holds_data),
            ("ready", &spec.ready),
            ("completed", &spec.completed),
            ("failed", &spec.failed),
        ]
        .map(|(field, source)| compile(field, source.as_ref(), ObjectProgram::compile_test));
        let pod_sets = pod_sets.filter(|_| errors.is_empty()).ok_or(errors)?;
        let annotation = is_own.then(|| {
            let mut for_syncer = spec.clone();
            "[]".clone_into(&mut for_syncer.pod_sets);
            for_syncer.refers_to = None;
            serde_json::to_string(&for_syncer).unwrap_or_default()
        });
        let replicas_path = spec.replicas_path.clone();
        Ok(Self {
            pod_sets,
            refers_to,
            replicas_path,
            holds_data,
            ready,
            completed,
            failed,
            annotation,
        })
    }

    /// Whether its objects end, like a Job.
    pub fn runs_once(&self) -> bool {
        self.completed.is_some()
    }

    /// Whether it names the count of replicas.
    pub(crate) fn is_scalable(&self) -> bool {
        self.replicas_path.is_some()
    }

    /// The JSON pointer of the count that berth sets when it scales an object with this description, or with none.
    pub(crate) fn replicas_path(description: Option<&Self>) -> &str {
        description.and_then(|it| it.replicas_path.as_deref()).unwrap_or(USUAL_REPLICAS_PATH)
    }

    /// The replicas that an object asks for, if its kind can be scaled and it says.
    pub fn replicas(&self, object: &Value) -> Option<i64> {
        object.pointer(self.replicas_path.as_ref()?)?.as_i64()
    }

    /// What an object's status says, unless it is neither failed nor completed and the description has no `ready`.
    ///
    /// An expression that fails counts as false, since a status often lacks fields at first.
    pub fn progress(&self, object: &Value) -> Option<Progress> {
        let holds = |test: &ObjectProgram| test.test(object).unwrap_or(false);
        if self.failed.as_ref().is_some_and(holds) {
            Some(Progress::Failed)
        } else if self.completed.as_ref().is_some_and(holds) {
            Some(Progress::Completed)
        } else if holds(self.ready.as_ref()?) {
            Some(Progress::Ready)
        } else {
            Some(Progress::Progressing)
        }
    }

    /// The manifest that an object's pods depend on.
    pub(crate) fn reference(&self, object: &Value) -> Result<Option<Link>, String> {
        let Some(program) = &self.refers_to else { return Ok(None) };
        let found = program.evaluate(object, None).map_err(failure("refersTo"))?;
        Option::deserialize(found).map_err(|error| format!("refersTo gives no reference: {error}"))
    }

    pub(crate) fn pod_sets(
        &self,
        object: &Value,
        referenced: Option<&Value>,
    ) -> Result<PodSets, String> {
        let found = self.pod_sets.evaluate(object, referenced).map_err(failure("podSets"))?;
        PodSets::read(&found, self.holds_data(object).map_err(failure("holdsData"))?)
    }

    /// Whether an object keeps data on its cluster, besides the volumes of its pods.
    ///
    /// # Errors
    /// If the expression fails.
    pub fn holds_data(&self, object: &Value) -> Result<bool, EvalError> {
        self.holds_data.as_ref().map_or(Ok(false), |it| it.test(object))
    }

    /// Whether it says that its objects run no pods at all.
    pub(crate) fn is_podless(&self) -> bool {
        self.pod_sets.source().trim() == "[]"
    }
}

fn failure(field: &str) -> impl Fn(EvalError) -> String {
    move |error| format!("{field} fails: {error}")
}
