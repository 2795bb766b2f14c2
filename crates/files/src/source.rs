//! What the caller gives.

use std::fmt;

use berth_placement_api::names::DEFAULT_NAMESPACE;

/// The content of one file, or of standard input.
#[derive(Clone)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) bytes: Vec<u8>,
    pub(crate) in_folder: bool,
}

impl Source {
    /// These bytes, which errors refer to by this name.
    pub fn new(name: impl Into<String>, bytes: Vec<u8>) -> Self {
        Self { name: name.into(), bytes, in_folder: false }
    }

    /// Marks it as found by walking a folder. If it holds no Kubernetes object, it is then skipped
    /// with a warning.
    pub fn in_folder(mut self) -> Self {
        self.in_folder = true;
        self
    }
}

/// Leaves out the bytes, which may hold Secrets.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("name", &self.name).finish_non_exhaustive()
    }
}

/// How to read.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The namespace of objects that name none. Without it, that is `default`.
    pub namespace: Option<String>,
}

impl Options {
    pub(crate) fn default_namespace(&self) -> &str {
        self.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(DEFAULT_NAMESPACE)
    }
}
