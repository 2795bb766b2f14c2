//! The entry point, and its cache of programs.

use std::mem;
use std::sync::Arc;

use berth_placement_api::{FieldError, Rule};
use foldhash::HashMap;

use crate::check::Variables;
use crate::{CompileError, CompiledRule, Program, limits};

/// Roughly the bytes that one generation of the cache may hold.
const GENERATION_BYTES: usize = 32 << 20;

type Compiled = Result<Arc<Program>, CompileError>;

/// Compiles expressions, and remembers the recent ones by their text, mistakes included.
///
/// Making one costs nothing. What all compilers share is built when the first needs it.
#[derive(Debug, Default)]
pub struct Compiler {
    /// When this is full it replaces `older`, so what nobody asked for in that time is dropped.
    recent: HashMap<Box<str>, Compiled>,
    recent_bytes: usize,
    older: HashMap<Box<str>, Compiled>,
}

impl Compiler {
    /// A compiler with an empty cache.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compiles an expression that gives a bool.
    ///
    /// # Errors
    /// If it does not parse, fails the type check, is over a [limit](limits), or gives no bool.
    pub fn compile(&mut self, source: &str) -> Result<Arc<Program>, CompileError> {
        let program = self.compile_any(source)?;
        program.require_bool()?;
        Ok(program)
    }

    /// Compiles an expression that gives any type.
    ///
    /// # Errors
    /// If it does not parse, fails the type check, or is over a [limit](limits).
    pub fn compile_any(&mut self, source: &str) -> Result<Arc<Program>, CompileError> {
        if let Some(known) = self.recent.get(source) {
            return known.clone();
        }
        let compiled = self
            .older
            .remove(source)
            .unwrap_or_else(|| Program::compile(source, Variables::OfRule).map(Arc::new));
        if source.len() <= limits::SOURCE_BYTES {
            self.remember(source, compiled.clone());
        }
        compiled
    }

    /// Compiles a rule's expression, and checks that the rule can be enforced as it asks.
    ///
    /// # Errors
    /// With every mistake, at paths relative to the rule.
    pub fn compile_rule(&mut self, rule: &Rule) -> Result<CompiledRule, Vec<FieldError>> {
        CompiledRule::new(rule, self.compile(&rule.cel_expression))
    }

    fn remember(&mut self, source: &str, compiled: Compiled) {
        const PROBLEM_BYTES: usize = 1024;
        let bytes = match &compiled {
            Ok(program) => program.footprint(),
            Err(error) => source.len() + error.problems().len() * PROBLEM_BYTES,
        };
        if self.recent_bytes + bytes > GENERATION_BYTES {
            self.older = mem::take(&mut self.recent);
            self.recent_bytes = 0;
        }
        self.recent_bytes += bytes;
        self.recent.insert(source.into(), compiled);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_keeps_what_is_in_use_and_drops_the_rest() {
        let mut compiler = Compiler::new();
        let (used, idle) = (compiler.compile("true").unwrap(), compiler.compile("false").unwrap());
        let most = 2 * GENERATION_BYTES / used.footprint();
        for filler in 0..=most {
            compiler.remember(&filler.to_string(), Ok(used.clone()));
            assert!(Arc::ptr_eq(&used, &compiler.compile("true").unwrap()));
        }
        assert!(compiler.recent.len() + compiler.older.len() <= most);
        assert!(!Arc::ptr_eq(&idle, &compiler.compile("false").unwrap()));
    }
}
