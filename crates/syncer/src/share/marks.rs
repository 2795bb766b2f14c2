//! How the syncer marks what it makes. Running objects carry these, so none may ever change.

use berth_placement_api::ManifestRef;
use berth_placement_api::layout::hashed;

/// The label of every object and namespace that the syncer made. Its value is a [`seal`].
pub(crate) const OWNED: &str = "berth.dev/owned";
/// The annotation that names the tenant and its namespace on the hub.
pub(crate) const OWNER: &str = "berth.dev/owner";
/// The annotation with the digest of the manifest.
pub(crate) const CONTENT: &str = "berth.dev/content";
/// The annotation of a Job or a Pod that says which run it is.
pub(crate) const RUN: &str = "berth.dev/run";
/// The finalizer that holds a deleted object until no volume claim would go with it.
pub(crate) const KEEP_CLAIMS: &str = "berth.dev/keep-claims";

/// Proof that this very object was made for this owner.
///
/// People and controllers copy labels from one object to another, so a constant would prove nothing.
/// A cluster-scoped object, whose namespace is empty, has no one owner.
pub(crate) fn seal(owner: &str, namespace: &str, object: &ManifestRef) -> String {
    let owner = if namespace.is_empty() { "" } else { owner };
    hashed("", &[owner, namespace, &object.group, &object.kind, &object.name])
}
