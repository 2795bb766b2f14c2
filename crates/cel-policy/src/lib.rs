//! Type-checked, bounded [CEL](https://cel.dev) rules over clusters and placements, and expressions over manifests.
//!
//! A [`Compiler`] finds a mistake when a rule is written. What it accepts gives the same result
//! every time, within a fixed number of [steps](limits::STEPS).
//!
//! ```
//! use berth_cel_policy::{Bindings, Compiler};
//! use berth_placement_api::{SyncTarget, WorkloadPlacement, WorkspacePath};
//!
//! let mut compiler = Compiler::new();
//! let error = compiler.compile("target.hasLable('law', 'eu')").unwrap_err();
//! assert_eq!(error.problems()[0].suggestion.as_deref(), Some("hasLabel"));
//!
//! let program = compiler.compile("target.hasLabel('law', 'eu')")?;
//! let target: SyncTarget = serde_json::from_str(r#"{"metadata": {"labels": {"law": "eu"}}}"#)?;
//! let (placement, root) = (WorkloadPlacement::default(), WorkspacePath::root());
//! assert!(program.test(&Bindings::new(&target, &root, &placement, &root))?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// An expression passes through these in turn.
mod syntax;

mod check;

mod lower;

mod runtime;

mod bindings;
mod capacity;
mod compiler;
mod error;
pub mod limits;
mod object;
mod program;
mod reads;
mod rule;

pub use crate::bindings::{Bindings, Usage};
pub use crate::compiler::Compiler;
pub use crate::error::{CompileError, EvalError, Problem};
pub use crate::object::ObjectProgram;
pub use crate::program::Program;
pub use crate::reads::Reads;
pub use crate::rule::{CompiledRule, Verdict};
