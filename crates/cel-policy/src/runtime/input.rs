//! The only ways in which a running expression reaches its bindings.

use std::sync::Arc;

use cel_interpreter::common::types::{CelBool, CelOptional, CelString};
use cel_interpreter::common::value::{CowVal, Val};
use serde_json::Value;

use super::measure::Gauge;
use super::pick::pick;
use super::{Loaded, Measure, Pattern, convert, meter};
use crate::Bindings;
use crate::bindings::Side;
use crate::check::{SchemaField, Type, root};

const LABELS: [&str; 2] = ["metadata", "labels"];
const NAMESPACES: [&str; 2] = ["spec", "namespaces"];

#[derive(Debug, PartialEq)]
pub(crate) enum Input {
    /// One label, by its key.
    Label(Side, String, Form),
    /// Whether the label with this key has this value.
    LabelIs(Side, String, String),
    Field(Side, Path, Form),
    Workspace(Side),
    Shard(Side),
    /// `object` or `referenced`, by its index.
    Manifest(usize),
    /// A figure of the target, to be indexed by resource.
    Measure(Measure),
    /// A constant that CEL has no literal for.
    Pattern(Arc<Pattern>),
}

/// How something that may be absent is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// `a.b`
    Value,
    /// `has(a.b)`
    Presence,
    /// `a.?b`
    Optional,
}

/// The fields that lead into an object. With none, it is the whole object.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Path {
    pub(super) names: Vec<String>,
    last: Option<Arc<SchemaField>>,
}

impl Path {
    pub(crate) fn child(mut self, name: &str, field: &Arc<SchemaField>) -> Self {
        self.names.push(name.to_owned());
        Self { last: Some(field.clone()), ..self }
    }

    pub(crate) fn labels(side: Side) -> Self {
        LABELS.into_iter().fold(Self::default(), |path, name| {
            let field = match path.ty(side) {
                Type::Object(object) => object.fields.get(name).cloned(),
                _ => None,
            };
            field.iter().fold(path, |path, field| path.child(name, field))
        })
    }

    pub(crate) fn is_labels(&self) -> bool {
        self.names == LABELS
    }

    /// Whether one of the two paths leads through the other.
    pub(crate) fn overlaps(&self, other: &[&str]) -> bool {
        self.names.iter().zip(other).all(|(mine, theirs)| mine == theirs)
    }

    fn ty(&self, side: Side) -> &Type {
        self.last.as_ref().map_or(root(side), |field| &field.ty)
    }

    fn find(&self, bindings: &Bindings<'_>, side: Side, form: Form) -> Option<Value> {
        match side {
            Side::Target => pick(bindings.target, &self.names, form),
            Side::Placement => pick(bindings.placement, &self.names, form),
        }
    }

    fn load(&self, bindings: &Bindings<'_>, side: Side, form: Form) -> Option<Box<dyn Val>> {
        let mut found = self.find(bindings, side, form);
        // A plain hub has all its targets in `root`, and by default isolates no namespace.
        if side == Side::Target && bindings.workspace.is_root() && self.overlaps(&NAMESPACES) {
            match (&mut found, &NAMESPACES[self.names.len().min(2)..]) {
                (None, []) if form == Form::Value => found = Some("Same".into()),
                (Some(holder), below @ [_, ..]) if form != Form::Presence => {
                    let mode = below.iter().fold(holder, |holder, name| &mut holder[*name]);
                    if mode.is_null() {
                        *mode = "Same".into();
                    }
                }
                _ => {}
            }
        }
        let convert = |json| convert::from_json(json, self.ty(side));
        match form {
            Form::Value => found.or_else(|| self.last.as_ref()?.absent.clone()).map(convert),
            Form::Presence => Some(Box::new(CelBool::from(found.is_some()))),
            Form::Optional => Some(Box::new(CelOptional::from(found.map(convert)))),
        }
    }
}

impl Input {
    pub(crate) fn whole(side: Side) -> Self {
        Self::Field(side, Path::default(), Form::Value)
    }

    pub(crate) fn side(&self) -> Option<Side> {
        match self {
            Self::Label(side, ..)
            | Self::LabelIs(side, ..)
            | Self::Field(side, ..)
            | Self::Workspace(side)
            | Self::Shard(side) => Some(*side),
            Self::Measure(_) => Some(Side::Target),
            Self::Manifest(_) | Self::Pattern(_) => None,
        }
    }

    /// Its value, unless that is missing. Text pays here, and a field where it is used.
    pub(super) fn read<'b>(
        &'b self,
        bindings: &'b Bindings<'b>,
        loaded: Option<&'b Loaded>,
    ) -> Option<CowVal<'b, 'b>> {
        let text = |text: &'b str| -> Option<Box<dyn Val + 'b>> {
            meter::pay(meter::text_steps(text.len())).ok()?;
            Some(Box::new(CelString::from(text)))
        };
        Some(match self {
            Self::Label(side, key, form) => match (label(bindings, *side, key), form) {
                (found, Form::Presence) => convert::boolean(found.is_some()),
                (found, Form::Value) => text(found?)?.into(),
                (Some(found), Form::Optional) => CowVal::owned(CelOptional::of(text(found)?)),
                (None, Form::Optional) => CowVal::owned(CelOptional::none()),
            },
            Self::LabelIs(side, key, value) => {
                convert::boolean(label(bindings, *side, key) == Some(value))
            }
            Self::Field(side, path, form) => {
                let value = loaded?.get_or_init(|| path.load(bindings, *side, *form));
                CowVal::Borrowed(value.as_deref()?)
            }
            Self::Workspace(side) => text(bindings.workspace_of(*side))?.into(),
            Self::Shard(side) => text(bindings.shard_of(*side))?.into(),
            Self::Measure(measure) => CowVal::owned(Gauge { measure: *measure, bindings }),
            Self::Pattern(pattern) => CowVal::Borrowed(&**pattern),
            Self::Manifest(_) => return None,
        })
    }

    /// The same in an expression over manifests. One that is absent is an empty map.
    pub(super) fn read_manifest<'b>(
        &'b self,
        manifests: [Option<&Value>; 2],
        loaded: Option<&'b Loaded>,
    ) -> Option<CowVal<'b, 'b>> {
        match self {
            Self::Manifest(index) => {
                let json = || manifests[*index].cloned().unwrap_or_else(|| serde_json::json!({}));
                let value = loaded?.get_or_init(|| Some(convert::from_json(json(), &Type::Dyn)));
                Some(CowVal::Borrowed(value.as_deref()?))
            }
            Self::Pattern(pattern) => Some(CowVal::Borrowed(&**pattern)),
            _ => None,
        }
    }

    /// Appends all that [`Self::read`] depends on, in a form that shows where it ends.
    pub(crate) fn encode(&self, bindings: &Bindings<'_>, key: &mut Vec<u8>) {
        let mut put = |text: Option<&str>, form| {
            key.push(text.is_some().into());
            if let Some(text) = text.filter(|_| form != Form::Presence) {
                key.extend_from_slice(text.as_bytes());
                // UTF-8 never holds this byte.
                key.push(0xff);
            }
        };
        match self {
            Self::Label(side, name, form) => put(label(bindings, *side, name), *form),
            Self::LabelIs(side, name, value) => {
                put(label(bindings, *side, name).filter(|found| found == value), Form::Presence);
            }
            Self::Field(side, path, form) => {
                put(
                    path.find(bindings, *side, *form).map(|json| json.to_string()).as_deref(),
                    *form,
                );
            }
            Self::Workspace(side) => put(Some(bindings.workspace_of(*side)), Form::Value),
            Self::Shard(side) => put(Some(bindings.shard_of(*side)), Form::Value),
            Self::Measure(_) | Self::Manifest(_) | Self::Pattern(_) => {}
        }
    }
}

fn label<'a>(bindings: &Bindings<'a>, side: Side, key: &str) -> Option<&'a str> {
    bindings.metadata(side).labels.as_ref()?.get(key).map(String::as_str)
}
