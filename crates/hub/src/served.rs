//! The paths of a kind that a server's discovery names.

use crate::escape;

/// A kind, in one version, as a server serves it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Served {
    /// The group and the version, such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Such as `deployments`.
    pub resource: String,
    /// Whether its objects live in a namespace.
    pub namespaced: bool,
    /// Whether it has the subresource `status`.
    pub has_status: bool,
}

impl Served {
    /// The objects of one namespace, or with an empty one those of all.
    pub fn collection(&self, namespace: &str) -> String {
        let (root, resource) = (root_of(&self.api_version), escape(&self.resource));
        if self.namespaced && !namespace.is_empty() {
            format!("{root}/namespaces/{}/{resource}", escape(namespace))
        } else {
            format!("{root}/{resource}")
        }
    }

    /// One object. The namespace of a cluster-scoped one is ignored.
    pub fn object(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), escape(name))
    }
}

/// The path below which one version of one group is served.
pub fn root_of(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment() {
        let roles = Served {
            api_version: "rbac.authorization.k8s.io/v1".into(),
            kind: "Role".into(),
            resource: "roles".into(),
            namespaced: true,
            has_status: false,
        };
        assert_eq!(
            roles.object("shop", "a:b?c#d"),
            "/apis/rbac.authorization.k8s.io/v1/namespaces/shop/roles/a%3Ab%3Fc%23d"
        );
        assert_eq!(root_of("v1"), "/api/v1");
    }
}
