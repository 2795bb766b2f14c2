//! The API version in which each kind is delivered to each chosen target.

use std::cmp::Ordering;

use berth_placement_api::{ApiNeed, NegotiatedApi};
use kube_core::Version;

use crate::{Fleet, Slot};

/// Kubernetes' order of versions, best first: v2, v1, v1beta2, v1beta1, v1alpha1.
pub fn by_preference(a: &str, b: &str) -> Ordering {
    Version::parse(b).priority().cmp(&Version::parse(a).priority()).then_with(|| a.cmp(b))
}

/// For each of `targets`, the version of each kind: the best that all serve, or else its own best.
///
/// A target that lists no APIs has no say and gets no entry, so its manifests go as they are.
pub fn negotiate(fleet: &Fleet, needs: &[ApiNeed], targets: &[Slot]) -> Vec<Vec<NegotiatedApi>> {
    let mut negotiated = vec![Vec::new(); targets.len()];
    for need in needs {
        let mut served: Vec<_> = fleet.index.serving(need).collect();
        served.sort_by(|(a, _), (b, _)| by_preference(a, b));
        let listing = || targets.iter().filter(|&&slot| fleet.index.listing_apis.contains(slot));
        let common = served.iter().find(|(_, by)| listing().all(|&slot| by.contains(slot)));
        for (&slot, apis) in targets.iter().zip(&mut negotiated) {
            if let Some((version, _)) =
                common.into_iter().chain(&served).find(|(_, by)| by.contains(slot))
            {
                apis.push(NegotiatedApi::new(&need.group, &need.kind, version));
            }
        }
    }
    for apis in &mut negotiated {
        apis.dedup();
    }
    negotiated
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_sort_as_in_kubernetes() {
        let mut versions = ["v1alpha1", "other", "v1", "v10", "v1beta1", "v2", "v1beta2"];
        versions.sort_by(|a, b| super::by_preference(a, b));
        assert_eq!(versions, ["v10", "v2", "v1", "v1beta2", "v1beta1", "v1alpha1", "other"]);
    }
}
