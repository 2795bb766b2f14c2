//! Runs a lowered expression on the CEL library, and supplies what the library lacks.

mod convert;
mod failure;
mod input;
pub(crate) mod intrinsic;
mod library;
mod measure;
mod meter;
mod pattern;
mod pick;
mod prices;
mod quantity;
mod version;

use std::sync::OnceLock;

use cel_interpreter::common::value::{CowVal, Val};
use cel_interpreter::context::VariableResolver;
use cel_interpreter::{Context, IdedExpr, Value};

pub(crate) use self::convert::{to_bool, to_json};
pub(crate) use self::input::{Form, Input, Path};
pub(crate) use self::measure::Measure;
pub(crate) use self::meter::{counted, text_steps};
pub(crate) use self::pattern::{Pattern, Patterns};
pub(crate) use self::prices::price_of;
pub(crate) use self::version::parse as parse_semver;
use crate::{Bindings, EvalError};

/// A tree this deep fits any thread. Where the C library understates the stack, asking for room
/// would map a new one for each evaluation.
const SHALLOW: usize = 12;
/// What the library's interpreter can take for one level of the tree, unoptimised.
const STACK_PER_LEVEL: usize = 64 << 10;
/// What the deepest value, or a pattern, can take below that.
const STACK_FOR_VALUES: usize = 256 << 10;

/// The values of an expression's variables.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    Rule(&'a Bindings<'a>),
    Object([Option<&'a serde_json::Value>; 2]),
}

/// An expression with its meter woven in, and all that it reads.
pub(crate) struct Executable {
    pub(crate) expr: IdedExpr,
    pub(crate) inputs: Vec<Input>,
    pub(crate) weight: u64,
    pub(crate) depth: usize,
}

impl Executable {
    /// Roughly the bytes that it holds.
    pub(crate) fn footprint(&self) -> usize {
        let patterns = self.inputs.iter().map(|input| match input {
            Input::Pattern(pattern) => pattern.footprint(),
            _ => 0,
        });
        512 + 128 * (self.weight as usize + self.inputs.len()) + patterns.sum::<usize>()
    }

    pub(crate) fn run<T>(
        &self,
        scope: Scope<'_>,
        finish: impl FnOnce(&dyn Val) -> Result<T, EvalError>,
    ) -> Result<T, EvalError> {
        let work = || {
            let resolver = Resolver::new(&self.inputs, scope);
            let mut context = Context::with_env(library::environment()?.clone());
            context.set_variable_resolver(&resolver);
            // Running out is final, even where `||` or `exists` would absorb an error.
            match meter::metered(|| Value::resolve_val(&self.expr, &context)) {
                None => Err(EvalError::TooCostly),
                Some(Ok(value)) => finish(value.as_ref()),
                Some(Err(error)) => Err(failure::explain(&error, &self.inputs)),
            }
        };
        if self.depth <= SHALLOW {
            return work();
        }
        let stack = STACK_FOR_VALUES + self.depth * STACK_PER_LEVEL;
        stacker::maybe_grow(stack, stack, work)
    }
}

/// The name of an input in the lowered expression. No user can write it.
pub(crate) fn input_name(index: usize) -> String {
    format!("@{index}")
}

fn input_index(name: &str) -> Option<usize> {
    name.strip_prefix('@')?.parse().ok()
}

/// A field in CEL's form, made when it is first read.
type Loaded = OnceLock<Option<Box<dyn Val>>>;

struct Resolver<'a> {
    inputs: &'a [Input],
    scope: Scope<'a>,
    /// By input, up to the last that is a field or a manifest.
    loaded: Vec<Loaded>,
}

impl<'a> Resolver<'a> {
    fn new(inputs: &'a [Input], scope: Scope<'a>) -> Self {
        let last =
            inputs.iter().rposition(|input| matches!(input, Input::Field(..) | Input::Manifest(_)));
        let loaded = (0..last.map_or(0, |last| last + 1)).map(|_| Loaded::new()).collect();
        Self { inputs, scope, loaded }
    }
}

impl VariableResolver for Resolver<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        let index = input_index(name)?;
        let (input, loaded) = (self.inputs.get(index)?, self.loaded.get(index));
        match self.scope {
            Scope::Rule(bindings) => input.read(bindings, loaded),
            Scope::Object(manifests) => input.read_manifest(manifests, loaded),
        }
    }
}
