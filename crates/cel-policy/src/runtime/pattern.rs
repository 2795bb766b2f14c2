//! Regular expressions: compiled once, bounded in size, and paid for when they run.

use std::any::Any;
use std::sync::Arc;

use cel_interpreter::ExecutionError;
use cel_interpreter::common::types::{Kind, Type};
use cel_interpreter::common::value::{StaticVal, Val};
use regex_automata::meta::Regex;
use regex_automata::nfa::thompson::WhichCaptures;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::meter;
use crate::limits;

static PATTERN: Type = Type::simple_type(Kind::Opaque, "pattern");
/// The memory that matching may keep, for each pattern and thread.
const SEARCH_CACHE_BYTES: usize = 64 << 10;
/// What a class counts that is slow to build, however small it turns out.
const SLOW_CLASS: u64 = 400;
/// What a pattern counts for being there at all.
const OVERHEAD: u64 = 40;

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    source: String,
    regex: Regex,
    /// The places in the pattern that a search can be at, all at once.
    places: u64,
}

impl Pattern {
    pub(super) fn matches(&self, text: &str) -> Result<bool, ExecutionError> {
        meter::pay(self.places.saturating_mul(text.len() as u64 + 1) / 16)?;
        Ok(self.regex.is_match(text))
    }

    pub(super) fn footprint(&self) -> usize {
        self.regex.memory_usage() + SEARCH_CACHE_BYTES
    }
}

/// The patterns of one expression, which share one limit.
#[derive(Default)]
pub(crate) struct Patterns {
    compiled: Vec<Arc<Pattern>>,
    size: u64,
}

impl Patterns {
    pub(crate) fn compile(&mut self, source: &str) -> Result<Arc<Pattern>, String> {
        if let Some(known) = self.compiled.iter().find(|known| known.source == source) {
            return Ok(known.clone());
        }
        let ascii = with_ascii_classes(source);
        self.spend(OVERHEAD + SLOW_CLASS * slow_classes(&ascii))?;
        let mut parser = ParserBuilder::new().nest_limit(limits::NESTING as u32).build();
        let hir = parser.parse(&ascii).map_err(|error| match error {
            regex_syntax::Error::Parse(error) => format!("invalid pattern: {}", error.kind()),
            regex_syntax::Error::Translate(error) => format!("invalid pattern: {}", error.kind()),
            _ => "invalid pattern".to_owned(),
        })?;
        self.spend(written_out(&hir, |ranges| ranges))?;
        let config = Regex::config()
            .which_captures(WhichCaptures::Implicit)
            .hybrid_cache_capacity(SEARCH_CACHE_BYTES)
            .onepass(false)
            .backtrack(false)
            .dfa(false);
        let regex = Regex::builder().configure(config).build_from_hir(&hir);
        let regex = regex.map_err(|_| too_large())?;
        let places = written_out(&hir, |_| 1);
        let pattern = Arc::new(Pattern { source: source.to_owned(), regex, places });
        self.compiled.push(pattern.clone());
        Ok(pattern)
    }

    fn spend(&mut self, size: u64) -> Result<(), String> {
        self.size = self.size.saturating_add(size);
        if self.size > limits::PATTERN_SIZE { Err(too_large()) } else { Ok(()) }
    }
}

fn too_large() -> String {
    format!("the patterns of this expression are over the size limit of {}", limits::PATTERN_SIZE)
}

/// In RE2, which CEL prescribes, `\d`, `\s`, `\w` and `\b` know only ASCII.
fn with_ascii_classes(source: &str) -> String {
    let mut pattern = String::with_capacity(source.len());
    let mut chars = source.chars();
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { chars.next() } else { None };
        match escaped {
            Some('d') => pattern.push_str("[0-9]"),
            Some('D') => pattern.push_str("[^0-9]"),
            Some('s') => pattern.push_str(r"[\t\n\f\r\x20]"),
            Some('S') => pattern.push_str(r"[^\t\n\f\r\x20]"),
            Some('w') => pattern.push_str("[0-9A-Za-z_]"),
            Some('W') => pattern.push_str("[^0-9A-Za-z_]"),
            Some('b') => pattern.push_str(r"(?-u:\b)"),
            Some('B') => pattern.push_str(r"(?-u:\B)"),
            _ => pattern.extend([c].into_iter().chain(escaped)),
        }
    }
    pattern
}

/// At least the classes that take a Unicode table, or that fold the case of a wide range.
fn slow_classes(pattern: &str) -> u64 {
    let ignores_case = pattern
        .split('?')
        .skip(1)
        .any(|rest| rest.chars().take_while(char::is_ascii_alphabetic).any(|flag| flag == 'i'));
    let tables = pattern.matches(r"\p").count() + pattern.matches(r"\P").count();
    // Each operand of a set operation is folded by itself.
    let classes = ["[", "&&", "--", "~~"].map(|mark| pattern.matches(mark).count());
    let folded = if ignores_case { classes.into_iter().sum() } else { 0 };
    (tables + folded) as u64
}

/// The size of a pattern with its repetitions written out, given what a class of so many ranges counts.
fn written_out(hir: &Hir, class: fn(u64) -> u64) -> u64 {
    let size = match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => 1,
        HirKind::Literal(literal) => literal.0.len() as u64,
        HirKind::Class(Class::Unicode(it)) => class(it.ranges().len() as u64),
        HirKind::Class(Class::Bytes(it)) => class(it.ranges().len() as u64),
        HirKind::Capture(group) => written_out(&group.sub, class),
        HirKind::Repetition(it) => {
            let copies = it.max.unwrap_or(it.min).max(1);
            written_out(&it.sub, class).saturating_mul(copies.into()).saturating_add(1)
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(|part| written_out(part, class)).fold(0, u64::saturating_add)
        }
    };
    size.max(1)
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl StaticVal for Pattern {}

impl Val for Pattern {
    fn get_type(&self) -> &Type {
        &PATTERN
    }

    fn cel_type() -> &'static Type {
        &PATTERN
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}
