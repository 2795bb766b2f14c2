//! Manifests that are well formed, and would be taken for something that their author did not mean.

mod ciphertext;
mod fields;
mod shapes;
mod spelling;

use berth_placement_api::{FieldError, Manifest};

/// What is wrong with a manifest that is still encrypted, that misspells one of Kubernetes' own kinds, or
/// that misspells or misplaces a field of a workload.
///
/// A [`Catalog`](crate::Catalog) reports these among the faults of a manifest.
pub fn misreadings(manifest: &Manifest) -> Vec<FieldError> {
    of(manifest.object())
}

pub(crate) fn of(object: &serde_json::Value) -> Vec<FieldError> {
    let slips = || [spelling::check(object), fields::check(object)].concat();
    ciphertext::find(object).map_or_else(slips, |error| vec![error])
}
