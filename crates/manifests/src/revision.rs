//! Digests of what authors wrote.
//!
//! Decisions record revisions, and a new revision is rolled out to every cluster. So the encoding
//! here must never change.

use std::sync::Arc;

use berth_placement_api::{Override, PatchOp, PatchOperation};
use serde_json::{Map, Number, Value};
use sha2::{Digest as _, Sha256};

use crate::clean::{INCIDENTAL_ANNOTATIONS, untracked_metadata};
use crate::kinds::Role;

pub(crate) type Digest = [u8; 32];

/// The revision of some objects, which are sorted, and of these overrides. Each object comes as its
/// digest, and with its count unless it has none or is the one that is scaled.
pub(crate) fn of_application<'a>(
    objects: impl Iterator<Item = (&'a Digest, Option<Value>)>,
    overrides: &[Override],
) -> Arc<str> {
    let mut encoder = Encoder::default();
    for (digest, count) in objects {
        encoder.bytes(b'o', digest);
        if let Some(count) = count {
            encoder.value(&count);
        }
    }
    for change in overrides {
        encoder.value(&serde_json::to_value(change).unwrap_or_default());
    }
    encoder.finish_short()
}

/// The fields of a Job's spec that do not change what work it does.
const NOT_THE_WORK: [&str; 3] = ["parallelism", "suspend", "ttlSecondsAfterFinished"];

/// The digest of the work of a Job or a Pod: its spec, and what its overrides do to that.
pub(crate) fn of_run<'a>(spec: &Value, overrides: impl Iterator<Item = &'a Override>) -> Arc<str> {
    let is_work = |pointer: &str| {
        let mut keys = pointer.split('/').skip(1);
        keys.next().is_none_or(|key| key == "spec")
            && keys.next().is_none_or(|key| !NOT_THE_WORK.contains(&key))
    };
    let mut encoder = Encoder::default();
    encoder.map(spec.as_object(), &NOT_THE_WORK, &[]);
    for change in overrides {
        let changes_work = |it: &&PatchOperation| {
            it.op != PatchOp::Test
                && (is_work(&it.path)
                    || (it.op == PatchOp::Move && it.from.as_deref().is_some_and(is_work)))
        };
        let patch: Vec<_> = change.patch.iter().filter(changes_work).collect();
        if !patch.is_empty() {
            let change = (&change.cluster_selector, patch);
            encoder.value(&serde_json::to_value(change).unwrap_or_default());
        }
    }
    encoder.finish_short()
}

/// The digest of an object, without its namespace, its count, and what a server sets.
pub(crate) fn of_object(role: Role, object: &Value) -> Digest {
    let mut encoder = Encoder::default();
    let untracked = untracked_metadata(object);
    let metadata = untracked.as_ref().unwrap_or(&object["metadata"]);
    encoder.value(&metadata["name"]);
    encoder.map(metadata["labels"].as_object(), &[], &[]);
    encoder.map(metadata["annotations"].as_object(), &INCIDENTAL_ANNOTATIONS, &[]);
    encoder.map(object.as_object(), &["metadata", "status"], role.count_field().unwrap_or(&[]));
    encoder.finish()
}

/// Every value has a tag, and a length or an end, so no two values have the same encoding.
#[derive(Default)]
struct Encoder(Sha256);

impl Encoder {
    fn finish(self) -> Digest {
        self.0.finalize().into()
    }

    fn finish_short(self) -> Arc<str> {
        let short = self.finish().into_iter().take(8).fold(0, |all, it| all << 8 | u64::from(it));
        format!("{short:016x}").into()
    }

    fn bytes(&mut self, tag: u8, bytes: &[u8]) {
        self.0.update([tag]);
        self.0.update((bytes.len() as u64).to_be_bytes());
        self.0.update(bytes);
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.0.update(b"n"),
            Value::Bool(flag) => self.0.update(if *flag { b"t" } else { b"f" }),
            Value::Number(number) => self.number(number),
            Value::String(text) => self.bytes(b's', text.as_bytes()),
            Value::Array(items) => {
                self.0.update(b"[");
                for item in items {
                    self.value(item);
                }
                self.0.update(b"]");
            }
            Value::Object(map) => self.map(Some(map), &[], &[]),
        }
    }

    fn number(&mut self, number: &Number) {
        let float = number.as_f64().unwrap_or_default();
        let whole = (float.fract() == 0.0 && float.abs() < 1e30).then_some(float as i128);
        match number.as_i128().or(whole) {
            Some(whole) => self.bytes(b'i', &whole.to_be_bytes()),
            None => self.bytes(b'd', &float.to_be_bytes()),
        }
    }

    /// Leaves out nulls, the keys in `skipped`, and the field at the end of the path `hidden`.
    fn map(&mut self, map: Option<&Map<String, Value>>, skipped: &[&str], hidden: &[&str]) {
        let mut fields: Vec<_> = map.into_iter().flatten().collect();
        fields.retain(|(key, value)| !value.is_null() && !skipped.contains(&key.as_str()));
        // Any crate of a program can switch serde_json to keeping the order of insertion.
        fields.sort_unstable_by_key(|&(key, _)| key);
        self.0.update(b"{");
        for (key, value) in fields {
            let below = hidden.split_first().filter(|(first, _)| *first == key).map(|it| it.1);
            if below.is_some_and(<[_]>::is_empty) {
                continue;
            }
            self.bytes(b'k', key.as_bytes());
            match (value, below) {
                (Value::Object(map), Some(below)) => self.map(Some(map), &[], below),
                _ => self.value(value),
            }
        }
        self.0.update(b"}");
    }
}
