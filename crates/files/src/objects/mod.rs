//! From the tree of a piece to the objects in it.

mod classify;
mod header;

use berth_placement_api::names::WORKSPACE_ANNOTATION;
use berth_placement_api::{
    FieldError, FieldPath, Input, Kind, Malformed, Manifest, Object, WorkspacePath,
};

use self::classify::Class;
pub(crate) use self::header::Header;
use crate::decode::{self, Fault, describe};
use crate::diagnostic::Quoter;
use crate::loaded::Origin;
use crate::read::Batch;
use crate::syntax::{Cursor, Piece, View};
use crate::text::Span;
use crate::{Diagnostic, Severity};

/// Adds the objects of one piece to a batch.
pub(crate) struct Collector<'a> {
    pub(crate) batch: &'a mut Batch,
    pub(crate) quoter: Quoter<'a>,
    pub(crate) file: u32,
    pub(crate) piece: Piece,
    pub(crate) namespace: &'a str,
    /// Whether the file has bytes that are no text.
    pub(crate) is_damaged: bool,
}

impl Collector<'_> {
    /// Takes an object, a List or an array. `implied` is what the List around it says of its items.
    pub(crate) fn collect(&mut self, node: Cursor<'_>, implied: Header<'_>) {
        match node.view() {
            View::Null => {}
            View::List => node.items().for_each(|item| self.collect(item, implied)),
            View::Map => {
                let header = Header::of(node).or(implied);
                self.check_joined(node, header);
                match node.get("items").filter(|items| items.view() == View::List) {
                    Some(items) if header.can_be_list() => {
                        self.batch.objects += 1;
                        self.collect(items, header.of_items());
                    }
                    _ if header.is_named_list() && !header::has_name(node) => self.empty_list(node),
                    _ => self.object(node, header),
                }
            }
            _ => self.stray(
                node,
                "expected a Kubernetes object, which is a map with apiVersion and kind",
            ),
        }
    }

    /// Where a `---` is missing, the second object overwrites the first, and kubectl says nothing.
    pub(crate) fn check_joined(&mut self, node: Cursor<'_>, header: Header<'_>) {
        let kinds = || node.entries().filter(|(key, _)| key.name() == "kind");
        let Some((second, _)) = kinds().nth(1) else { return };
        if matches!(header.class(), Some(Class::Own(_))) {
            return;
        }
        // A template may print its header twice, and that loses nothing.
        let loses_object = kinds().any(|(_, kind)| Some(kind.name()) != header.kind)
            || node.entries().filter(|(key, _)| key.name() == "metadata").nth(1).is_some();
        let severity = if loses_object { Severity::Error } else { Severity::Warning };
        let fault = Fault::new(second.span(), "kind", "is repeated; is a line of --- missing?");
        self.report(severity, node, header, &fault);
    }

    fn empty_list(&mut self, node: Cursor<'_>) {
        self.batch.objects += 1;
        let fault = match node.entry("items") {
            Some((_, items)) if items.is_null() => return,
            Some((key, items)) => {
                let found = if items.view() == View::Map { "a map" } else { "a single value" };
                Fault::new(key.span(), "items", format!("must be a list, not {found}"))
            }
            None => header::missing(node, "items"),
        };
        self.report(Severity::Error, node, Header::of(node), &fault);
    }

    fn object(&mut self, node: Cursor<'_>, header: Header<'_>) {
        let class = match header.class() {
            Some(Class::Kustomization) => {
                return self.stray(node, "this is a kustomization; give its folder to -k");
            }
            None if !header.is_meant_as_object(node) => {
                return self.stray(node, "expected a Kubernetes object, with apiVersion and kind");
            }
            class => class,
        };
        self.batch.objects += 1;
        if let Some(fault) = self.unreadable(node, class.as_ref()) {
            return self.report(Severity::Error, node, header, &fault);
        }
        let mut faults = Vec::new();
        let object = match class {
            Some(Class::Own(kind)) => {
                let (object, found) = decode::object(kind, node, self.namespace);
                Some(self.own(kind, node, object, found, &mut faults))
            }
            Some(Class::Mistaken(kind, errors)) => {
                let found = errors.into_iter().map(|error| placed(node, error)).collect();
                match kind {
                    Some(kind) => Some(self.own(kind, node, None, found, &mut faults)),
                    None if header::is_stored(node) => {
                        return self.skip(node, header, "berth does not read this kind");
                    }
                    None => {
                        faults = found;
                        None
                    }
                }
            }
            Some(Class::Output) => {
                return self.skip(node, header, "it is a hub's output, not input");
            }
            Some(Class::Foreign | Class::Kustomization) => match self.manifest(node, header) {
                Ok(manifest) if manifest.is_inactive_hook() => {
                    return self.skip(node, header, "it is a hook for deletion, rollback or tests");
                }
                read => read.map_err(|it| faults.push(placed(node, it))).ok().map(Object::from),
            },
            None => {
                faults = header.faults(node);
                None
            }
        };
        match (workspace(node), object) {
            (Ok(workspace), Some(object)) => {
                let is_private = self.quoter.is_known_private();
                let origin =
                    Origin { file: self.file, piece: self.piece, node: node.node(), is_private };
                self.batch.inputs.push(Input::new(workspace, object));
                self.batch.origins.push(origin);
            }
            (Err(fault), _) if faults.iter().all(|other| other.error.path != fault.error.path) => {
                faults.insert(faults.partition_point(|other| *other < fault), fault);
            }
            _ => {}
        }
        for fault in &faults {
            self.report(Severity::Error, node, header, fault);
        }
    }

    /// Why none of an object's values can be trusted.
    fn unreadable(&self, node: Cursor<'_>, class: Option<&Class>) -> Option<Fault> {
        // A manifest keeps its `sops` field, and is judged with its other fields.
        let is_manifest = matches!(class, Some(Class::Foreign));
        if let Some((key, sops)) = node.entry("sops").filter(|_| !is_manifest)
            && sops.view() == View::Map
        {
            let cause = "is encrypted with SOPS: decrypt it first, as with sops --decrypt";
            return Some(Fault::new(key.span(), "", cause));
        }
        let damaged = self.is_damaged.then(|| damaged_text(node))??;
        let cause = "has bytes that are no UTF-8, which would be changed; save the file as UTF-8";
        Some(Fault::new(damaged, "", cause))
    }

    /// What to hand on for an object of berth's. What was `found` in it goes to `faults`, unless
    /// it came from a hub.
    fn own(
        &self,
        kind: Kind,
        node: Cursor<'_>,
        object: Option<Object>,
        found: Vec<Fault>,
        faults: &mut Vec<Fault>,
    ) -> Object {
        let malformed = |errors| {
            Malformed::new(kind, decode::metadata(kind, node, self.namespace), errors).into()
        };
        if !found.is_empty() && header::is_stored(node) {
            return malformed(found.into_iter().map(|fault| fault.error).collect());
        }
        *faults = found;
        object.unwrap_or_else(|| malformed(Vec::new()))
    }

    fn manifest(&self, node: Cursor<'_>, header: Header<'_>) -> Result<Manifest, FieldError> {
        let mut json = node.to_json();
        for (field, text) in header.fields() {
            if node.get_str(field).is_none() {
                json[field] = text.into();
            }
        }
        // A server would add a random suffix, but every plan and every cluster must agree on the name.
        if let Some(prefix) = header::generated_name(node) {
            json["metadata"]["name"] = prefix.trim_end_matches('-').into();
        }
        Manifest::new(json, self.namespace)
    }

    fn skip(&mut self, node: Cursor<'_>, header: Header<'_>, why: &str) {
        let fault = Fault::new(node.span(), "", format!("skipped: {why}"));
        self.report(Severity::Warning, node, header, &fault);
    }

    /// Notes something that is no object. Whether that is an error depends on the whole file.
    fn stray(&mut self, node: Cursor<'_>, message: &str) {
        if self.batch.wants_strays() {
            let mut diagnostic = Diagnostic::new(Severity::Error, message);
            // It may be the part of a Secret after a stray `---`, so its line is not shown.
            self.quoter.place(&mut diagnostic, node.span());
            self.batch.strays.push(diagnostic);
        }
    }

    fn report(&mut self, severity: Severity, node: Cursor<'_>, header: Header<'_>, fault: &Fault) {
        if !self.batch.is_full() {
            let mut diagnostic = Diagnostic::of_field(severity, header.title(node), &fault.error);
            self.quoter.quote(&mut diagnostic, fault.span);
            self.batch.diagnostics.push(diagnostic);
        }
    }
}

/// The first key or value in which decoding has replaced some bytes. Annotations are mostly prose, and do not count.
fn damaged_text(node: Cursor<'_>) -> Option<Span> {
    match node.view() {
        View::Map => (node.entries().filter(|(key, _)| key.name() != "annotations"))
            .find_map(|(key, value)| damaged_text(key).or_else(|| damaged_text(value))),
        View::List => node.items().find_map(damaged_text),
        _ => node.as_str()?.contains(char::REPLACEMENT_CHARACTER).then(|| node.span()),
    }
}

/// An error, at its field or at the nearest ancestor that is there.
fn placed(object: Cursor<'_>, error: FieldError) -> Fault {
    Fault { span: crate::loaded::place(object, &error.path, Cursor::entry), error }
}

fn workspace(object: Cursor<'_>) -> Result<WorkspacePath, Fault> {
    let annotations = object.get("metadata").and_then(|metadata| metadata.get("annotations"));
    let Some(path) = annotations.and_then(|all| all.get(WORKSPACE_ANNOTATION)) else {
        return Ok(WorkspacePath::root());
    };
    let parsed = match path.as_str() {
        Some(path) => path.parse::<WorkspacePath>().map_err(|error| error.to_string()),
        None => Err(format!("must be a path such as root:fleet:eu, not {}", describe(path))),
    };
    parsed.map_err(|message| {
        let field = FieldPath::of("metadata.annotations").key(WORKSPACE_ANNOTATION);
        placed(object, FieldError::new(field, message))
    })
}
