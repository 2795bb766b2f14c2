//! The `apiVersion` and the `kind` of an object.

use berth_placement_api::nearest;

use super::classify::{Class, classify, is_own_api, own_kind};
use crate::decode::Fault;
use crate::syntax::Cursor;
use crate::text::clipped;

const LONGEST_NAME: usize = 253;

#[derive(Clone, Copy, Default)]
pub(crate) struct Header<'a> {
    pub(crate) api_version: Option<&'a str>,
    pub(crate) kind: Option<&'a str>,
}

impl<'a> Header<'a> {
    pub(crate) fn of(node: Cursor<'a>) -> Self {
        Self { api_version: node.get_str("apiVersion"), kind: node.get_str("kind") }
    }

    /// As in kubectl, an item takes its List's type only if it has none of its own.
    pub(super) fn or(self, implied: Self) -> Self {
        if self.api_version.is_none() && self.kind.is_none() { implied } else { self }
    }

    pub(super) fn fields(self) -> [(&'static str, Option<&'a str>); 2] {
        [("apiVersion", self.api_version), ("kind", self.kind)]
    }

    pub(super) fn class(self) -> Option<Class> {
        Some(classify(self.api_version?, self.kind?))
    }

    /// To kubectl, whatever has a kind and a list of `items` is a List.
    pub(crate) fn can_be_list(self) -> bool {
        self.kind.is_some() && !matches!(self.class(), Some(Class::Own(_)))
    }

    pub(super) fn is_named_list(self) -> bool {
        self.kind.is_some_and(|kind| kind.ends_with("List"))
    }

    /// What a typed List, such as a `SyncTargetList`, says of its items.
    pub(crate) fn of_items(self) -> Self {
        match self.kind.map(|kind| kind.strip_suffix("List").unwrap_or(kind)) {
            None | Some("") => Self::default(),
            kind => Self { kind, ..self },
        }
    }

    pub(crate) fn is_secret(self) -> bool {
        self.kind == Some("Secret")
    }

    /// Tells an object that lacks a part of its header from a `Chart.yaml` or a `values.yaml`.
    pub(super) fn is_meant_as_object(self, node: Cursor<'_>) -> bool {
        let has = |field| node.get(field).is_some();
        [has("apiVersion"), has("kind"), has_name(node)].into_iter().filter(|&it| it).count() > 1
            || self.kind.and_then(own_kind).is_some()
            || self.api_version.is_some_and(is_own_api)
    }

    /// What is wrong with a header that is not whole.
    pub(super) fn faults(self, node: Cursor<'_>) -> Vec<Fault> {
        let fault = |field| match node.entry(field) {
            Some((key, value)) if !value.is_null() && value.as_str().is_none() => {
                Fault::new(key.place_of_entry(value), field, "must be text")
            }
            _ => missing(node, field),
        };
        self.fields()
            .into_iter()
            .filter(|(_, text)| text.is_none())
            .map(|(it, _)| fault(it))
            .collect()
    }

    /// How messages name the object, as in `SyncTarget fra-1`.
    pub(super) fn title(self, node: Cursor<'_>) -> Option<String> {
        let kind = clipped(self.kind?, LONGEST_NAME);
        Some(match metadata_text(node, "name") {
            Some(name) => format!("{kind} {}", clipped(name, LONGEST_NAME)),
            None => kind,
        })
    }
}

fn metadata_text<'a>(node: Cursor<'a>, field: &str) -> Option<&'a str> {
    node.get("metadata")?.get_str(field)
}

pub(super) fn has_name(node: Cursor<'_>) -> bool {
    metadata_text(node, "name").is_some()
}

/// The `generateName` of an object that has no name.
pub(super) fn generated_name(node: Cursor<'_>) -> Option<&str> {
    metadata_text(node, "generateName").filter(|_| !has_name(node))
}

/// Whether it came from a hub.
pub(super) fn is_stored(node: Cursor<'_>) -> bool {
    metadata_text(node, "uid").is_some()
}

/// A field that is missing, shown at its misspelling if there is one.
pub(super) fn missing(node: Cursor<'_>, field: &str) -> Fault {
    let is_near = |key: &Cursor<'_>| key.name() != field && nearest(key.name(), [field]).is_some();
    match node.entries().map(|(key, _)| key).find(is_near) {
        Some(key) => {
            let mut fault = Fault::new(key.span(), field, "is required");
            fault.error.suggestion = Some(field.to_owned());
            fault
        }
        None => Fault::new(node.span(), field, "is required"),
    }
}
