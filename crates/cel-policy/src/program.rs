//! A compiled expression.

use std::fmt;
use std::sync::LazyLock;

use berth_placement_api::{SyncTarget, WorkloadPlacement, WorkspacePath};

use crate::bindings::Side;
use crate::check::{self, Type, Variables};
use crate::runtime::{self, Executable, Scope};
use crate::{Bindings, CompileError, EvalError, Problem, Reads, lower, syntax};

/// Unoptimised, the parser needs 16 MiB at the nesting limit. Pages that stay untouched are free.
const COMPILER_STACK: usize = 32 << 20;

/// An expression that has been parsed, type-checked and bounded.
pub struct Program {
    source: Box<str>,
    result: Type,
    pub(crate) executable: Executable,
    reads: Reads,
}

impl Program {
    pub(crate) fn compile(source: &str, variables: Variables) -> Result<Self, CompileError> {
        syntax::check_size(source)?;
        stacker::grow(COMPILER_STACK, || {
            let (parsed, positions) = syntax::parse(source)?;
            let tree = check::check(&parsed, &positions, variables)?;
            let executable = lower::lower(&tree, source)?;
            let reads = Reads::of(&executable.inputs);
            Ok(Self { source: source.into(), result: tree.ty, executable, reads })
        })
    }

    pub(crate) fn require_bool(&self) -> Result<(), Problem> {
        if matches!(self.result, Type::Bool | Type::Dyn) {
            return Ok(());
        }
        let start = self.source.len() - self.source.trim_start().len();
        let message = format!("the expression must give a bool, but gives {}", self.result);
        Err(Problem::new(&self.source, &(start..self.source.len()), message))
    }

    /// Roughly the bytes that it holds.
    pub(crate) fn footprint(&self) -> usize {
        2 * self.source.len() + self.executable.footprint()
    }

    /// The text that was compiled.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// What its result can depend on.
    pub fn reads(&self) -> &Reads {
        &self.reads
    }

    /// Whether the expression holds.
    ///
    /// # Errors
    /// If it fails, is over the cost limit, or gives no bool.
    pub fn test(&self, bindings: &Bindings<'_>) -> Result<bool, EvalError> {
        self.executable.run(Scope::Rule(bindings), runtime::to_bool)
    }

    /// As [`test`](Self::test), with the work that it took, in the steps of [`limits::STEPS`](crate::limits::STEPS).
    pub fn test_with_cost(&self, bindings: &Bindings<'_>) -> (Result<bool, EvalError>, u64) {
        let (result, steps) = runtime::counted(|| self.test(bindings));
        // The meter counts loops and data, and not the one pass over the expression itself.
        (result, steps.saturating_add(self.executable.weight))
    }

    /// The value of the expression. Bytes come as base64, an empty optional as null, and
    /// whatever else JSON has no type for as text.
    ///
    /// # Errors
    /// If it fails, or is over the cost limit.
    pub fn evaluate(&self, bindings: &Bindings<'_>) -> Result<serde_json::Value, EvalError> {
        self.executable.run(Scope::Rule(bindings), |value| Ok(runtime::to_json(value)))
    }

    /// An exact encoding of what the expression reads of a placement, which is empty if it reads
    /// nothing. Two placements with equal keys get equal results from this program on every target.
    pub fn placement_key(
        &self,
        placement: &WorkloadPlacement,
        placement_workspace: &WorkspacePath,
        placement_shard: &str,
    ) -> Vec<u8> {
        static UNREAD: LazyLock<SyncTarget> = LazyLock::new(SyncTarget::default);
        let bindings = Bindings::new(&UNREAD, placement_workspace, placement, placement_workspace)
            .shards("", placement_shard);
        let mut key = Vec::new();
        for input in &self.executable.inputs {
            if input.side() == Some(Side::Placement) {
                input.encode(&bindings, &mut key);
            }
        }
        key
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.source).finish()
    }
}
