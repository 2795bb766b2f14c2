//! Expressions over a manifest, as a `WorkloadKind` has them.

use std::fmt;

use serde_json::Value;

use crate::check::Variables;
use crate::runtime::{self, Scope};
use crate::{CompileError, EvalError, Program};

/// A bounded expression over `object` and `referenced`, which are manifests of any kind.
///
/// ```
/// use serde_json::json;
///
/// let program = berth_cel_policy::ObjectProgram::compile("object.spec.size + referenced.?extra.orValue(1)")?;
/// assert_eq!(program.evaluate(&json!({"spec": {"size": 2}}), None)?, 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ObjectProgram(Program);

impl ObjectProgram {
    /// Compiles an expression that gives any type.
    ///
    /// # Errors
    /// If it does not parse, fails the type check, or is over a [limit](crate::limits).
    pub fn compile(source: &str) -> Result<Self, CompileError> {
        Program::compile(source, Variables::OfObject).map(Self)
    }

    /// Compiles an expression that gives a bool.
    ///
    /// # Errors
    /// The same, and if it gives another type.
    pub fn compile_test(source: &str) -> Result<Self, CompileError> {
        let program = Self::compile(source)?;
        program.0.require_bool()?;
        Ok(program)
    }

    /// The text that was compiled.
    pub fn source(&self) -> &str {
        self.0.source()
    }

    /// Its value. Without a `referenced` manifest, that variable is an empty map.
    ///
    /// # Errors
    /// If it fails, or is over the cost limit.
    pub fn evaluate(&self, object: &Value, referenced: Option<&Value>) -> Result<Value, EvalError> {
        self.0
            .executable
            .run(Scope::Object([Some(object), referenced]), |it| Ok(runtime::to_json(it)))
    }

    /// Whether it holds for an object.
    ///
    /// # Errors
    /// If it fails, is over the cost limit, or gives no bool.
    pub fn test(&self, object: &Value) -> Result<bool, EvalError> {
        self.0.executable.run(Scope::Object([Some(object), None]), runtime::to_bool)
    }
}

impl fmt::Debug for ObjectProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
