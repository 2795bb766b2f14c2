//! The orders by which a copy may lose its last cluster, or be left behind. Nothing else does either.

use std::collections::{BTreeMap, BTreeSet};

use berth_decision::Access;
use berth_placement_api::names::{ACKNOWLEDGED_ANNOTATION, ORPHANED_COPY_ANNOTATION};
use berth_placement_api::{DeletionPolicy, HoldReason, WorkspacePath};
use serde_json::{Value, json};

use crate::records::Record;

/// For each tenant, the providers that are known to refuse it.
#[derive(Debug, Default)]
pub(crate) struct DeniedProviders(BTreeMap<WorkspacePath, BTreeSet<WorkspacePath>>);

/// What becomes of the copies of a placement that is being deleted, or is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CopyAction {
    /// They stay as they are, for as long as its decision does.
    Keep,
    /// They are marked as orphaned, and then left alone.
    Orphan,
    Delete,
}

impl DeniedProviders {
    pub(crate) fn set_access(
        &mut self,
        tenant: &WorkspacePath,
        provider: &WorkspacePath,
        access: Access,
    ) {
        if access == Access::Denied {
            self.0.entry(tenant.clone()).or_default().insert(provider.clone());
        } else if self.0.get_mut(tenant).is_some_and(|all| all.remove(provider) && all.is_empty()) {
            self.0.remove(tenant);
        }
    }

    pub(crate) fn denies(&self, tenant: &WorkspacePath, provider: &WorkspacePath) -> bool {
        self.0.get(tenant).is_some_and(|it| it.contains(provider))
    }

    pub(super) fn providers_denying(
        &self,
        tenant: &WorkspacePath,
    ) -> impl Iterator<Item = &WorkspacePath> {
        self.0.get(tenant).into_iter().flatten()
    }
}

impl CopyAction {
    /// It is `None` for a placement that lives, or is not known.
    pub(super) fn of(record: &Record, is_placement_crd_gone: bool) -> Option<Self> {
        let deleted = record.placement.as_ref().filter(|it| it.deleted_at.is_some());
        // The second is a placement that went with its CRD, and has no decision to remember that.
        let must_be_marked = deleted
            .is_some_and(|it| it.deletion_policy() != Some(DeletionPolicy::Delete))
            || (deleted.is_some() && record.is_gone && is_placement_crd_gone);
        if must_be_marked {
            Some(Self::Orphan)
        } else if record.is_gone {
            Some(Self::Delete)
        } else {
            (record.is_orphaned || deleted.is_some()).then_some(Self::Keep)
        }
    }
}

pub(super) fn is_orphaned(copy: &Value) -> bool {
    !copy["metadata"]["annotations"][ORPHANED_COPY_ANNOTATION].is_null()
}

/// The merge patch that marks a copy as orphaned.
pub(super) fn orphaning() -> Value {
    json!({"metadata": {"annotations": {ORPHANED_COPY_ANNOTATION: "true"}}})
}

/// The placement's acknowledgement, if it is for the clusters that its copies keep.
pub(super) fn acknowledgement(record: &Record) -> Option<&str> {
    let annotations = record.placement.as_ref()?.metadata()?.annotations.as_ref()?;
    let value = annotations.get(ACKNOWLEDGED_ANNOTATION)?;
    (HoldReason::acknowledged_by(value)? == HoldReason::NoReplacement).then_some(value)
}

/// Whether a copy was last written before this acknowledgement, which so has not been used up.
pub(super) fn is_released_by(copy: &Value, acknowledgement: Option<&str>) -> bool {
    acknowledgement.is_some_and(|it| copy["metadata"]["annotations"][ACKNOWLEDGED_ANNOTATION] != it)
}

/// Has a write take an orphaned copy over, and use the acknowledgement up.
pub(super) fn annotate(write: &mut Value, held: Option<&Value>, acknowledgement: Option<&str>) {
    let annotations = &mut write["metadata"]["annotations"];
    if held.is_some_and(is_orphaned) {
        annotations[ORPHANED_COPY_ANNOTATION] = Value::Null;
    }
    if let Some(value) = acknowledgement {
        annotations[ACKNOWLEDGED_ANNOTATION] = value.into();
    }
}
