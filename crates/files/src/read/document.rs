//! Reading one document: as JSON or as YAML, whole or item by item.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::{Batch, Shared};
use crate::diagnostic::Quoter;
use crate::objects::{Collector, Header};
use crate::syntax::{
    Cursor, Piece, Syntax, SyntaxError, SyntaxNode, Tree, View, json, split, yaml,
};
use crate::text::{File, Span};
use crate::{ALIAS_LIMIT, Diagnostic, ERROR_LIMIT, Severity, parallel};

/// Reads documents of one file on one thread.
pub(super) struct Reader<'a> {
    shared: &'a Shared<'a>,
    file: &'a File,
    index: u32,
    tree: Tree,
    pub(super) batch: Batch,
}

impl<'a> Reader<'a> {
    pub(super) fn new(shared: &'a Shared<'a>, file: &'a File, index: u32) -> Self {
        Self { shared, file, index, tree: Tree::default(), batch: Batch::default() }
    }

    pub(super) fn document(&mut self, span: Span) {
        if !self.batch.is_full()
            && let Err(error) = self.json_or_yaml(span)
        {
            let mut diagnostic = Diagnostic::new(Severity::Error, error.message);
            Quoter::new(self.file, span, false).quote(&mut diagnostic, Span::point(error.at));
            self.batch.diagnostics.push(diagnostic);
        }
    }

    fn json_or_yaml(&mut self, document: Span) -> Result<(), SyntaxError> {
        let text = &self.file.text;
        if !split::is_json(text, document) {
            return self.yaml(document);
        }
        let (mut rest, mut outline) = (split::skip_blanks(text, document), Tree::default());
        while rest.len() > 0 && !self.batch.is_full() {
            let end = self.json(rest, &mut outline).map_err(|error| *error)?;
            rest = split::skip_blanks(text, Span::new(end, rest.end()));
        }
        Ok(())
    }

    /// Reads the JSON value at the start of `span`, and gives its end.
    fn json(&mut self, span: Span, tree: &mut Tree) -> Result<usize, Box<SyntaxError>> {
        let outline = json::outline(&self.file.text, span, tree)?;
        let piece = Piece { span: Span::new(span.start(), outline.end), syntax: Syntax::Json };
        let root = Cursor::new(&self.file.text, tree, &outline.root);
        let header = Header::of(root);
        if outline.items.is_empty() {
            // Lists that were set aside and then overridden are all that the outline lacks.
            if root.entry("items").is_none() {
                self.collect(piece, root, Header::default());
                return Ok(outline.end);
            }
        } else if root.view() == View::List || header.can_be_list() {
            let depth = if root.view() == View::List { 1 } else { 2 };
            self.collect(piece, root, Header::default());
            self.items(&outline.items, Syntax::Json, depth, header.of_items())?;
            return Ok(outline.end);
        }
        self.piece(piece, 0, Header::default())?;
        Ok(outline.end)
    }

    fn yaml(&mut self, span: Span) -> Result<(), SyntaxError> {
        if span.len() > parallel::JOB_BYTES && self.yaml_list(span).is_some() {
            return Ok(());
        }
        self.piece(Piece { span, syntax: Syntax::Yaml }, 0, Header::default())
    }

    /// Reads a large List item by item. If it cannot be cut, nothing is read.
    fn yaml_list(&mut self, span: Span) -> Option<()> {
        let text = &self.file.text;
        let list = split::list(text, span)?;
        let (mut head_tree, mut tail_tree) = (Tree::default(), Tree::default());
        let head = yaml::parse(text, list.head, 0, 0, &mut head_tree).ok()?.root;
        let tail = yaml::parse(text, list.tail, 0, 0, &mut tail_tree).ok()?.root;
        let (head, tail) =
            (Cursor::new(text, &head_tree, &head), Cursor::new(text, &tail_tree, &tail));
        let is_cut_well = head.entries().next_back()?.0.name() == "items"
            && (list.tail.len() == 0 || tail.view() == View::Map)
            && !list.tail.of(text).starts_with('{')
            && head.repeats().is_empty()
            && tail.repeats().is_empty()
            && ["apiVersion", "kind", "items"]
                .iter()
                .all(|it| head.entry(it).and(tail.entry(it)).is_none());
        let field = |name| head.get_str(name).or(tail.get_str(name));
        let header = Header { api_version: field("apiVersion"), kind: field("kind") };
        (is_cut_well
            && header.can_be_list()
            && self.items(&list.items, Syntax::Yaml, 1, header.of_items()).is_ok())
        .then(|| self.batch.objects += 1)
    }

    /// Reads the items of a List on all cores. If one of them does not parse, none is read.
    fn items(
        &mut self,
        items: &[Span],
        syntax: Syntax,
        depth: usize,
        implied: Header<'_>,
    ) -> Result<(), SyntaxError> {
        let (failed, reported) = (AtomicBool::new(false), AtomicUsize::new(0));
        let (shared, file, index) = (self.shared, self.file, self.index);
        let results = parallel::map(
            &parallel::jobs(items, |span| span.len()),
            || failed.load(Relaxed) || reported.load(Relaxed) > ERROR_LIMIT,
            |job| {
                let mut reader = Reader::new(shared, file, index);
                let read = |&span| reader.piece(Piece { span, syntax }, depth, implied);
                let error = job.iter().try_for_each(read).err();
                failed.fetch_or(error.is_some(), Relaxed);
                reported.fetch_add(reader.batch.diagnostics.len(), Relaxed);
                (reader.batch, error)
            },
        );
        let (batches, errors): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        if let Some(error) = errors.into_iter().flatten().next() {
            shared.expansion.fetch_sub(batches.iter().map(|batch| batch.expansion).sum(), Relaxed);
            return Err(error);
        }
        for batch in batches {
            self.batch.append(batch);
        }
        Ok(())
    }

    fn piece(
        &mut self,
        piece: Piece,
        depth: usize,
        implied: Header<'_>,
    ) -> Result<(), SyntaxError> {
        let mut tree = std::mem::take(&mut self.tree);
        let root = self.parse(piece, depth, &mut tree)?;
        self.collect(piece, Cursor::new(&self.file.text, &tree, &root), implied);
        self.tree = tree;
        Ok(())
    }

    fn parse(
        &mut self,
        piece: Piece,
        depth: usize,
        tree: &mut Tree,
    ) -> Result<SyntaxNode, SyntaxError> {
        if piece.syntax == Syntax::Json {
            return json::parse(&self.file.text, piece.span, depth, tree).map_err(|error| *error);
        }
        let used = &self.shared.expansion;
        let allowance = ALIAS_LIMIT - used.load(Relaxed);
        let document = yaml::parse(&self.file.text, piece.span, depth, allowance, tree)?;
        if document.expansion > 0 {
            // Other threads may have taken from the allowance meanwhile.
            let take = |used| Some(used + document.expansion).filter(|&sum| sum <= ALIAS_LIMIT);
            used.fetch_update(Relaxed, Relaxed, take)
                .map_err(|_| SyntaxError::too_many_aliases(document.root.span.start()))?;
            self.batch.expansion += document.expansion;
        }
        Ok(document.root)
    }

    fn collect(&mut self, piece: Piece, root: Cursor<'_>, implied: Header<'_>) {
        let quoter = Quoter::new(self.file, piece.span, implied.is_secret());
        let (namespace, is_damaged) = (self.shared.namespace, self.file.damage.is_some());
        Collector {
            batch: &mut self.batch,
            quoter,
            file: self.index,
            piece,
            namespace,
            is_damaged,
        }
        .collect(root, implied);
    }
}
