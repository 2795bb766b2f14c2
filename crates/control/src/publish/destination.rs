//! Where the copies of a decision go, under which names, and how they tell whose they are.

use berth_placement_api::layout::hashed;
use berth_placement_api::names::COPY_OWNER_ANNOTATION as OWNER;
use berth_placement_api::{PlacementKey, Publication, PublicationFormat, limits};
use serde_json::{Value, json};

use super::sig;
use crate::store::Destination;
use crate::{Address, Resource};

/// The annotation that holds the uid of a copy's placement.
const OWNER_UID: &str = "berth.dev/placement-uid";
const NAMESPACE_LABEL: &str = "berth.dev/placement-namespace";
const NAME_LABEL: &str = "berth.dev/placement-name";

/// It leaves room for the number of a slice.
const LONGEST_STEM: usize = 240;
const LONGEST_LABEL: usize = 63;

impl Destination {
    pub(super) fn new(placement: &PlacementKey, entry: &Publication) -> Self {
        let resource = match entry.format {
            PublicationFormat::SIGMulticluster => Resource::SigDecision,
            _ => Resource::PublishedDecision,
        };
        let namespace = entry.namespace.as_deref().unwrap_or(&placement.namespace).into();
        Self { placement: placement.clone(), resource, namespace }
    }

    /// The destination and the slice that an object says it is, if it also has the name of that.
    pub(super) fn of(address: &Address, object: &Value) -> Option<(Self, usize)> {
        let (namespace, name) =
            object["metadata"]["annotations"][OWNER].as_str()?.split_once('/')?;
        let destination = Self {
            placement: PlacementKey::new(&address.workspace, namespace, name),
            resource: address.resource,
            namespace: (*address.namespace).into(),
        };
        let slice = if destination.is_sliced() {
            address.name.rsplit('-').next()?.parse().ok()?
        } else {
            0
        };
        (slice <= limits::TARGETS / sig::MOST_ENTRIES && destination.address(slice) == *address)
            .then_some((destination, slice))
    }

    pub(super) fn is_sliced(&self) -> bool {
        self.resource == Resource::SigDecision
    }

    pub(super) fn is_at_home(&self) -> bool {
        *self.namespace == *self.placement.namespace
    }

    /// What its copies are called, in at most so many bytes.
    ///
    /// A namespace has no dot, so the placements of two tenants never share a stem.
    fn stem(&self, longest: usize) -> String {
        let PlacementKey { namespace, name, .. } = &self.placement;
        let stem = if self.is_at_home() { name.to_string() } else { format!("{namespace}.{name}") };
        shortened(stem, longest)
    }

    /// The stem as the value of a label.
    pub(super) fn key(&self) -> String {
        self.stem(LONGEST_LABEL)
    }

    pub(super) fn address(&self, slice: usize) -> Address {
        let stem = self.stem(LONGEST_STEM);
        let name = if self.is_sliced() { format!("{stem}-{slice}") } else { stem };
        Address::new(self.resource, &self.placement.workspace, &self.namespace, &name)
    }

    /// The placement's own labels are left out, or a tenant could slip into another's selector.
    pub(super) fn metadata(&self, slice: usize, uid: &str) -> Value {
        let PlacementKey { namespace, name, .. } = &self.placement;
        json!({
            "name": *self.address(slice).name,
            "namespace": self.namespace,
            "labels": {
                NAMESPACE_LABEL: **namespace,
                NAME_LABEL: shortened(name.to_string(), LONGEST_LABEL),
            },
            "annotations": {OWNER: format!("{namespace}/{name}"), OWNER_UID: uid},
        })
    }
}

fn shortened(text: String, longest: usize) -> String {
    if text.len() <= longest { text } else { hashed(&text, &[&text]) }
}
