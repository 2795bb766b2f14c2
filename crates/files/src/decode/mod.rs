//! Strict reading of berth's own kinds, which finds every fault of an object.
//!
//! serde stops at the first error. So a field that fails is noted and left out, and the struct
//! around it is read again. A valid object is read once.

mod access;
mod field;
mod problem;
mod schema;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashSet};

use berth_placement_api::{
    FieldError, FieldPath, Kind, Object, ObjectMeta, PlacementDecision, PlacementPolicy,
    PlacementPriorityClass, PlacementQuota, Segment, SyncTarget, Workload, WorkloadKind,
    WorkloadPlacement, Workspace,
};
use serde::de::DeserializeOwned;

use self::field::FieldDeserializer;
pub(crate) use self::problem::describe;
use crate::ERROR_LIMIT;
use crate::syntax::Cursor;
use crate::text::{Span, clipped};

/// An error and its place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fault {
    pub(crate) span: Span,
    pub(crate) error: FieldError,
}

impl Fault {
    pub(crate) fn new(span: Span, path: &str, message: impl Into<String>) -> Self {
        Self { span, error: FieldError::new(FieldPath::of(path), message) }
    }
}

macro_rules! kinds {
    ($($kind:ident),*) => {
        /// The object without its faulty fields, if it can do without them, and the faults in order.
        pub(crate) fn object(kind: Kind, node: Cursor<'_>, namespace: &str) -> (Option<Object>, Vec<Fault>) {
            let run = Run::new(kind);
            let object = match kind {
                $(Kind::$kind => run.read::<$kind>(node).map(|mut object| {
                    settle_namespace(kind, &mut object.metadata, namespace);
                    Object::from(object)
                }),)*
                _ => None,
            };
            (object.filter(|_| !run.is_broken.get()), run.faults.take().into_iter().collect())
        }

        fn schema_of(kind: Kind, generator: schemars::SchemaGenerator) -> schemars::Schema {
            match kind {
                $(Kind::$kind => generator.into_root_schema_for::<$kind>(),)*
                _ => schemars::Schema::default(),
            }
        }
    };
}

kinds!(
    SyncTarget,
    WorkloadPlacement,
    PlacementDecision,
    PlacementPolicy,
    PlacementPriorityClass,
    PlacementQuota,
    WorkloadKind,
    Workload,
    Workspace
);

/// As much of an object's metadata as can be read.
pub(crate) fn metadata(kind: Kind, object: Cursor<'_>, namespace: &str) -> ObjectMeta {
    let read = |node| Run::new(kind).read(node);
    let mut metadata = object.get("metadata").and_then(read).unwrap_or_default();
    settle_namespace(kind, &mut metadata, namespace);
    metadata
}

fn settle_namespace(kind: Kind, metadata: &mut ObjectMeta, namespace: &str) {
    if kind.is_namespaced() && metadata.namespace.as_deref().is_none_or(str::is_empty) {
        metadata.namespace = Some(namespace.to_owned());
    }
}

/// What the attempts to read one object have found.
struct Run {
    kind: Kind,
    faults: RefCell<BTreeSet<Fault>>,
    /// The fields that failed, by their key's place and their struct.
    left_out: RefCell<HashSet<(Span, &'static str)>>,
    /// Whether a required field or an item of a list is lost. What is left would mislead.
    is_broken: Cell<bool>,
}

impl Run {
    fn new(kind: Kind) -> Self {
        Self {
            kind,
            faults: RefCell::default(),
            left_out: RefCell::default(),
            is_broken: false.into(),
        }
    }

    fn read<T: DeserializeOwned>(&self, node: Cursor<'_>) -> Option<T> {
        FieldDeserializer { node, trail: Trail::Top, run: self }.read().ok()
    }

    fn report(&self, span: Span, error: impl FnOnce() -> FieldError) {
        let mut faults = self.faults.borrow_mut();
        if faults.len() <= ERROR_LIMIT {
            faults.insert(Fault { span, error: error() });
        }
    }
}

/// The way from an object to one of its fields, kept on the stack.
#[derive(Clone, Copy)]
enum Trail<'a> {
    Top,
    Key(&'a Trail<'a>, Cursor<'a>),
    Index(&'a Trail<'a>, usize),
}

impl Trail<'_> {
    fn path(&self) -> FieldPath {
        const LONGEST_KEY: usize = 320;
        let mut segments = Vec::new();
        let mut trail = self;
        loop {
            let (parent, segment) = match *trail {
                Trail::Top => return segments.into_iter().rev().collect(),
                Trail::Key(parent, key) => (parent, Segment::Key(clipped(key.name(), LONGEST_KEY))),
                Trail::Index(parent, index) => (parent, Segment::Index(index)),
            };
            segments.push(segment);
            trail = parent;
        }
    }
}
