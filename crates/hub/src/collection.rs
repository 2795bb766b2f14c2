//! Which objects to ask for, and the URLs of that.

use std::fmt::{self, Write};
use std::time::Duration;

use berth_placement_api::names::CLUSTER_ANNOTATION;
use serde_json::Value;

use crate::Source;

/// The objects of one kind, perhaps narrowed.
///
/// ```
/// use berth_hub::Collection;
///
/// let secrets = Collection::new("v1", "secrets").in_namespace("shop");
/// assert_eq!(secrets.path_of("a/b"), "/api/v1/namespaces/shop/secrets/a%2Fb");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collection {
    api_version: &'static str,
    plural: &'static str,
    cluster: String,
    namespace: String,
    /// Without its path, which the other fields give.
    source: Source,
}

impl Collection {
    /// All objects of a resource, in every namespace.
    pub fn new(api_version: &'static str, plural: &'static str) -> Self {
        let [cluster, namespace] = Default::default();
        Self { api_version, plural, cluster, namespace, source: Source::new("") }
    }

    /// All objects of a kind, in every namespace.
    pub fn of<K: k8s_openapi::Resource>() -> Self {
        Self::new(K::API_VERSION, K::URL_PATH_SEGMENT)
    }

    /// For the client of a [virtual workspace](crate::Hub::endpoint): the logical cluster, or `*` for all.
    pub fn in_cluster(self, cluster: &str) -> Self {
        Self { cluster: cluster.to_owned(), ..self }
    }

    /// Only those in this namespace, unless it is empty.
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self }
    }

    /// Only those that have this label, besides any that was asked for before.
    pub fn labelled(self, key: &str, value: &str) -> Self {
        Self { source: self.source.labels(&format!("{key}={value}")), ..self }
    }

    /// Only the one of this name, for which a role with `resourceNames` is enough.
    pub fn named(self, name: &str) -> Self {
        Self { source: self.source.fields(&format!("metadata.name={name}")), ..self }
    }

    /// As [`Source::renewed_every`].
    pub fn renewed_every(self, period: Duration) -> Self {
        Self { source: self.source.renewed_every(period), ..self }
    }

    /// The name of the resource, such as `secrets`.
    pub fn plural(&self) -> &'static str {
        self.plural
    }

    /// The path to which a new object is sent.
    pub fn path(&self) -> String {
        let scope = |word, name| match name {
            "" => String::new(),
            name => format!("/{word}/{}", Escaped(name)),
        };
        let (cluster, namespace) =
            (scope("clusters", &self.cluster), scope("namespaces", &self.namespace));
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        format!("{cluster}/{root}/{}{namespace}/{}", self.api_version, self.plural)
    }

    /// The path of one object.
    pub fn path_of(&self, name: &str) -> String {
        format!("{}/{}", self.path(), Escaped(name))
    }
}

impl From<Collection> for Source {
    fn from(collection: Collection) -> Self {
        let path = collection.path();
        let mut source = collection.source;
        source.path = path;
        source
    }
}

/// Makes any text one segment of a path, or one value of a query.
pub fn escape(text: &str) -> String {
    Escaped(text).to_string()
}

/// Text that stays one segment of a path, or one value of a query.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let only_dots = self.0.bytes().all(|byte| byte == b'.');
        self.0.bytes().try_for_each(|byte| {
            if byte.is_ascii_alphanumeric() || (b"-_.*".contains(&byte) && !only_dots) {
                f.write_char(char::from(byte))
            } else {
                write!(f, "%{byte:02X}")
            }
        })
    }
}

/// What tells the objects of one watch apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// The annotation `kcp.io/cluster`, or nothing. On plain Kubernetes anybody can write it, so ignore it there.
    pub cluster: String,
    /// The namespace, which is empty for a cluster-scoped kind.
    pub namespace: String,
    /// The name.
    pub name: String,
}

impl Key {
    /// The key of an object, unless it has no name.
    pub fn of(object: &Value) -> Option<Self> {
        let metadata = &object["metadata"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Some(Self {
            cluster: text(&metadata["annotations"][CLUSTER_ANNOTATION]),
            namespace: text(&metadata["namespace"]),
            name: metadata["name"].as_str().filter(|name| !name.is_empty())?.to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(collection: Collection, token: Option<&str>) -> String {
        Source::from(collection).list(5, token.map(str::to_owned)).unwrap().uri().to_string()
    }

    #[test]
    fn each_label_narrows_further() {
        let both = Collection::new("v1", "pods").labelled("a", "1").labelled("b", "2");
        assert_eq!(page(both, None), "/api/v1/pods?&labelSelector=a%3D1%2Cb%3D2&limit=5");
    }

    #[test]
    fn names_stay_text() {
        let leases = Collection::new("coordination.k8s.io/v1", "leases").in_cluster("*");
        assert_eq!(
            page(leases.clone().labelled("a/b", "c"), Some("x+y&z")),
            "/clusters/*/apis/coordination.k8s.io/v1/leases?&labelSelector=a%2Fb%3Dc&limit=5&continue=x%2By%26z"
        );
        assert!(
            leases.in_namespace("..").path_of("a?b").ends_with("/namespaces/%2E%2E/leases/a%3Fb")
        );
    }
}
