//! Where things are kept on a hub, and under which names.
//!
//! Stored objects are found by these names, so none of them may ever change.
//!
//! ```
//! use berth_placement_api::{PlacementKey, WorkspacePath, layout};
//!
//! let shop = PlacementKey::new(&WorkspacePath::root(), "default", "shop");
//! assert!(layout::record_name(&shop).starts_with("default-shop-"));
//! assert_eq!(layout::target_namespace("fra-1"), "berth-target-fra-1");
//! ```

use sha2::{Digest, Sha256};

use crate::PlacementKey;
use crate::validate::is_dns_label;

/// berth's own namespace: on the hub for the decisions and the leader's Lease, and on a member for the syncer.
pub const SYSTEM_NAMESPACE: &str = "berth-system";
/// The namespace, beside that one on the hub, of the Secrets that hold each placement's last stable revision.
///
/// It has no account, since whoever may create Secrets in a namespace can get the tokens of its accounts.
pub const REVISIONS_NAMESPACE: &str = "berth-revisions";
/// The namespace, in each workspace that has targets, of the Secrets that hold the content of their shares.
///
/// A syncer may get these and not list them, so it can read only those that its allocation names. It has no account either.
pub const CONTENT_NAMESPACE: &str = "berth-content";
/// The controller's account and the leader's Lease, in [`SYSTEM_NAMESPACE`].
pub const CONTROLLER: &str = "berth-controller";
/// On kcp, the Lease on which the leader publishes the health of the exports' endpoints.
pub const ENDPOINTS_LEASE: &str = "berth-endpoints";
/// That Lease's annotation: a JSON object with each endpoint's URL, and its error or null.
pub const ENDPOINTS_ANNOTATION: &str = "berth.dev/endpoints";
/// The syncer's account, in its target's namespace on the hub and in [`SYSTEM_NAMESPACE`] on its member.
pub const SYNCER: &str = "berth-syncer";
/// The Lease that a syncer renews, in its target's namespace.
pub const HEARTBEAT: &str = "heartbeat";
/// The Secret in [`SYSTEM_NAMESPACE`] on a member whose key `kubeconfig` reaches the hub.
pub const HUB_CREDENTIALS: &str = "berth-hub";
/// On a member, the start of the names of the empty namespaces in which the syncer checks Pod Security. The level follows.
pub const POD_SECURITY_PREFIX: &str = "berth-pod-security-";

/// On kcp, the APIExport of policies and quotas.
pub const GOVERNANCE_EXPORT: &str = "governance.berth.dev";
/// On kcp, the APIExport of placements and Workloads.
pub const TENANTS_EXPORT: &str = "tenants.berth.dev";
/// On kcp, the APIExport of targets and their allocations.
pub const PROVIDERS_EXPORT: &str = "providers.berth.dev";
/// On kcp, the optional APIExport of published decisions and ClusterProfiles.
pub const INTEROP_EXPORT: &str = "interop.berth.dev";

const LONGEST_LABEL: usize = 63;

/// The namespace, in a target's own workspace, that holds its allocation, its Lease and its syncer's account.
pub fn target_namespace(target: &str) -> String {
    let plain = format!("berth-target-{target}");
    if is_dns_label(&plain) { plain } else { hashed(&format!("berth-targets-{target}"), &[target]) }
}

/// The name of a placement's decision, and of its share in each target's allocation.
pub fn record_name(placement: &PlacementKey) -> String {
    let PlacementKey { workspace, namespace, name } = placement;
    hashed(&format!("{namespace}-{name}"), &[workspace.as_str(), namespace, name])
}

/// The name of one page of a target's allocation.
pub fn page_name(index: u32) -> String {
    format!("page-{index}")
}

/// The index of the page with this name.
pub fn page_index(name: &str) -> Option<u32> {
    name.strip_prefix("page-")?.parse().ok().filter(|&index| page_name(index) == name)
}

/// The name of a tenant's namespace on a member that isolates them. `tenant` is a logical cluster.
pub fn isolated_namespace(tenant: &str, namespace: &str) -> String {
    hashed(namespace, &[tenant, namespace])
}

/// A DNS label that starts with as much of `readable` as fits, and ends in 80 bits of a digest of `identity`.
pub fn hashed(readable: &str, identity: &[&str]) -> String {
    const DIGITS: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz234567";
    const LENGTH: usize = 16;
    let mut digest = Sha256::new();
    for part in identity {
        digest.update((part.len() as u64).to_be_bytes());
        digest.update(part);
    }
    let digest = digest.finalize();
    let suffix = digest.iter().take(LENGTH).map(|byte| char::from(DIGITS[usize::from(byte & 31)]));
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let start: String = readable.chars().map(plain).take(LONGEST_LABEL - LENGTH - 1).collect();
    match start.trim_matches('-') {
        "" => suffix.collect(),
        start => start.chars().chain(['-']).chain(suffix).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::WorkspacePath;

    #[test]
    fn any_name_gives_a_dns_label() {
        for name in ["a.b", "system:reader", "--", "ü", &"x".repeat(253)] {
            assert!(is_dns_label(&hashed(name, &[name])), "{name}");
            assert!(is_dns_label(&target_namespace(name)), "{name}");
        }
    }

    #[test]
    fn names_that_read_alike_stay_apart() {
        let key = |namespace, name| PlacementKey::new(&WorkspacePath::root(), namespace, name);
        assert_ne!(record_name(&key("a-b", "c")), record_name(&key("a", "b-c")));
        assert_ne!(target_namespace("a.b"), target_namespace("a-b"));
        assert_ne!(isolated_namespace("one", "shop"), isolated_namespace("two", "shop"));
    }
}
