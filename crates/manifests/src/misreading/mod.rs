//! Manifests that are well formed, and would be taken for something that their author did not mean.

mod ciphertext;
mod spelling;

use berth_placement_api::{FieldError, Manifest};

/// What is wrong with a manifest that is still encrypted, or that misspells one of Kubernetes' own kinds.
///
/// A [`Catalog`](crate::Catalog) reports these among the faults of a manifest.
pub fn misreadings(manifest: &Manifest) -> Vec<FieldError> {
    of(manifest.object())
}

pub(crate) fn of(object: &serde_json::Value) -> Vec<FieldError> {
    ciphertext::find(object).map_or_else(|| spelling::check(object), |error| vec![error])
}
