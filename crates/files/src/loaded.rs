//! What was read, and the way back from an object to its lines.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use berth_placement_api::terminal::escaped;
use berth_placement_api::{FieldError, FieldPath, Input, Segment};
use serde::Serialize;
use serde_json::Value;

use crate::diagnostic::{Quoter, mentions_secret};
use crate::read::Batch;
use crate::rewrite::rewrite;
use crate::syntax::{Cursor, Piece, SyntaxNode, Tree};
use crate::text::{File, Span};
use crate::{Diagnostic, Severity};

/// A piece of this many bytes is parsed only once, however many errors it has.
const WORTH_KEEPING: usize = 4096;
/// A map of this many entries gets an index.
const WORTH_INDEXING: usize = 64;

/// Where an input came from.
pub(crate) struct Origin {
    pub(crate) file: u32,
    pub(crate) piece: Piece,
    /// The object, in the tree of its piece.
    pub(crate) node: SyntaxNode,
    /// Whether the List around the piece makes it a Secret.
    pub(crate) is_private: bool,
}

/// The objects of some sources, and what is wrong with how they are written.
pub struct Loaded {
    files: Vec<File>,
    inputs: Vec<Input>,
    origins: Vec<Origin>,
    diagnostics: Vec<Diagnostic>,
    parsed: Mutex<HashMap<(u32, Piece), Parsed>>,
}

/// A place in a source. It prints as `fleet.yaml:12`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Location {
    /// The name of the source.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The column, in characters from 1.
    pub column: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", escaped(&self.file), self.line)
    }
}

impl Loaded {
    pub(crate) fn new(files: Vec<File>, batch: Batch) -> Self {
        let Batch { inputs, origins, diagnostics, .. } = batch;
        Self { files, inputs, origins, diagnostics, parsed: Mutex::default() }
    }

    /// The objects, in the order of the sources. One with errors is here too, as far as it could
    /// be read, so that further checks find their errors in the same run.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The errors and warnings, in the order of the sources.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Whether any diagnostic is an error.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// Where the input with this index begins, if there is one.
    pub fn location(&self, input: usize) -> Option<Location> {
        let origin = self.origins.get(input)?;
        let file = &self.files[origin.file as usize];
        let (line, column) = file.position(origin.node.span.start());
        Some(Location { file: file.name.clone(), line, column })
    }

    /// The text of the source of the input with this index, with that object as `edit` returns it.
    /// Its document, or its item of a large List, loses its comments and layout. All else stays.
    ///
    /// There is none if no input has the index, or if `edit` returns none.
    pub fn rewrite(
        &self,
        input: usize,
        edit: impl FnOnce(Value) -> Option<Value>,
    ) -> Option<String> {
        let origin = self.origins.get(input)?;
        rewrite(&self.files[origin.file as usize].text, origin, edit)
    }

    /// Places an error of the input with this index at its field, or else at the nearest ancestor
    /// that is written. With an index that no input has, the diagnostic has no place.
    pub fn locate(&self, input: usize, severity: Severity, error: &FieldError) -> Diagnostic {
        let title = self.inputs.get(input).map(|input| input.object.id().to_string());
        let mut diagnostic = Diagnostic::of_field(severity, title, error);
        let Some(origin) = self.origins.get(input) else { return diagnostic };
        let (file, piece) = (&self.files[origin.file as usize], origin.piece);

        let mut kept = self.parsed.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (origin.file, piece);
        let mut parsed = kept.remove(&key).unwrap_or_else(|| Parsed::new(&file.text, piece));
        let span = parsed.place(&file.text, &origin.node, &error.path);
        Quoter::decided(file, piece.span, origin.is_private || parsed.is_private)
            .quote(&mut diagnostic, span);
        if piece.span.len() >= WORTH_KEEPING {
            kept.insert(key, parsed);
        }
        diagnostic
    }
}

/// Leaves out the content, which may hold Secrets.
impl fmt::Debug for Loaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loaded")
            .field("inputs", &self.inputs.len())
            .field("diagnostics", &self.diagnostics)
            .finish_non_exhaustive()
    }
}

/// A piece that was parsed again.
struct Parsed {
    tree: Option<Tree>,
    is_private: bool,
    /// For each large map, by its place, the index of every key.
    indexes: HashMap<Span, HashMap<String, usize>>,
}

impl Parsed {
    fn new(text: &str, piece: Piece) -> Self {
        let is_private = mentions_secret(piece.span.of(text));
        Self {
            tree: piece.parse_again(text).map(|(tree, _)| tree),
            is_private,
            indexes: HashMap::new(),
        }
    }

    fn place(&mut self, text: &str, object: &SyntaxNode, path: &FieldPath) -> Span {
        let Some(tree) = &self.tree else { return object.span };
        place(Cursor::new(text, tree, object), path, |map, name| {
            if map.entries().len() < WORTH_INDEXING {
                return map.entry(name);
            }
            let index = self.indexes.entry(map.span()).or_insert_with(|| {
                map.entries().map(|(key, _)| key.name().to_owned()).zip(0..).collect()
            });
            map.entry_at(*index.get(name)?)
        })
    }
}

/// The place of a field, or of its nearest ancestor that is written.
pub(crate) fn place<'a>(
    object: Cursor<'a>,
    path: &FieldPath,
    mut entry: impl FnMut(Cursor<'a>, &str) -> Option<(Cursor<'a>, Cursor<'a>)>,
) -> Span {
    let (mut node, mut span) = (object, object.span());
    for segment in path.segments() {
        let next = match segment {
            Segment::Key(name) => entry(node, name).map(|(key, it)| (it, key.place_of_entry(it))),
            Segment::Index(index) => node.item_at(*index).map(|item| (item, item.span())),
        };
        let Some(next) = next else { break };
        (node, span) = next;
    }
    span
}
