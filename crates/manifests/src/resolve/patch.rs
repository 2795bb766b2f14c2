//! JSON Patch, within bounds.

use berth_placement_api::{FieldError, FieldPath, PatchOp, PatchOperation};
use json_patch::PatchErrorKind;
use serde_json::{Value, json};

/// A copy can double an object, so a few dozen would exhaust any memory.
const MOST_COPIED_BYTES: usize = 1 << 20;
/// A Workload adds three levels, and what is read from a hub is sure to be whole only up to 100.
const DEEPEST: usize = 96;

/// An object, as patches change it.
#[derive(Clone)]
pub(crate) struct Patched {
    pub(crate) object: Value,
    copied_bytes: usize,
}

impl Patched {
    pub(crate) fn new(object: Value) -> Self {
        Self { object, copied_bytes: 0 }
    }

    /// Applies operations up to the first that fails. The error's path starts at its index.
    pub(crate) fn apply(&mut self, patch: &[PatchOperation]) -> Result<(), FieldError> {
        patch.iter().enumerate().try_for_each(|(index, operation)| {
            self.step(operation)
                .map_err(|cause| FieldError::new(FieldPath::default().index(index), cause))
        })
    }

    fn step(&mut self, operation: &PatchOperation) -> Result<(), String> {
        let PatchOperation { op, path, from, value, .. } = operation;
        let from = from.as_deref().unwrap_or_default();
        let depth = if matches!(op, PatchOp::Copy | PatchOp::Move) {
            let (bytes, depth) = self.object.pointer(from).map_or((0, 0), measure);
            self.copied_bytes += bytes;
            depth
        } else {
            value.as_ref().map_or(0, |value| measure(value).1)
        };
        if self.copied_bytes > MOST_COPIED_BYTES {
            return Err("the patches copy or move more than the limit of 1 MiB".to_owned());
        }
        if depth + path.matches('/').count() > DEEPEST {
            return Err(format!("the result nests deeper than the limit of {DEEPEST}"));
        }
        let parsed =
            serde_json::from_value(json!({"op": op, "path": path, "from": from, "value": value}))
                .map_err(|_| "a JSON Pointer starts with '/', and has '~' only in ~0 and ~1")?;
        json_patch::patch_unsafe(&mut self.object, &[parsed]).map_err(|error| match error.kind {
            PatchErrorKind::TestFailed => {
                format!("the value at {path:?} is not the one tested for")
            }
            PatchErrorKind::InvalidFromPointer => format!("there is nothing at {from:?}"),
            PatchErrorKind::CannotMoveInsideItself => format!("{from:?} cannot move into itself"),
            _ if matches!(op, PatchOp::Add | PatchOp::Copy | PatchOp::Move) => {
                format!("there is no map or list to hold {path:?}")
            }
            _ => format!("there is nothing at {path:?}"),
        })
    }
}

/// About how many bytes a value has as JSON, and how deep it nests.
fn measure(value: &Value) -> (usize, usize) {
    let sum = |(bytes, depth): (usize, usize), (key, child): (usize, &Value)| {
        let (child_bytes, child_depth) = measure(child);
        (bytes + key + child_bytes, depth.max(child_depth + 1))
    };
    match value {
        Value::String(text) => (text.len() + 4, 0),
        Value::Array(items) => items.iter().map(|item| (0, item)).fold((4, 1), sum),
        Value::Object(map) => map.iter().map(|(key, it)| (key.len() + 4, it)).fold((4, 1), sum),
        _ => (4, 0),
    }
}
