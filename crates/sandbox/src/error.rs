//! What can go wrong in a sandbox.

use std::io;
use std::path::Path;

/// Why a sandbox, or something in it, could not be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The Kubernetes programs are not installed, and could not be fetched.
    #[error(
        "{missing} not found, and could not be fetched:\n{attempts}\nInstall etcd, kube-apiserver, \
         kube-controller-manager, kube-scheduler and kubectl on PATH or in a folder named by \
         KUBEBUILDER_ASSETS, or install micromamba, which berth then fetches them with"
    )]
    NoPrograms {
        /// The programs that were not found.
        missing: String,
        /// Why each way of fetching them failed, one a line.
        attempts: String,
    },
    /// The operating system refused something.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was tried.
        action: String,
        /// The refusal.
        cause: io::Error,
    },
    /// A server ended, or did not answer in time.
    #[error("{name} did not start: {reason}. Its log ends:\n{log}")]
    NotStarted {
        /// The server.
        name: String,
        /// What was seen of it.
        reason: String,
        /// The last lines that it wrote.
        log: String,
    },
    /// A call to an API server failed.
    #[error("cannot {action}: {cause}")]
    Api {
        /// What was tried.
        action: String,
        /// The server's or the client's words.
        cause: String,
    },
    /// Keys, certificates or tokens could not be made.
    #[error("cannot make credentials: {0}")]
    Credentials(String),
    /// A name cannot be part of a file's name, or another server has it.
    #[error("cannot use the name {0:?}: give one of its own, of letters, digits and `-_.:`")]
    Name(String),
}

impl Error {
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { action: action.into(), cause }
    }

    pub(crate) fn file(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        Self::io(format!("{verb} {}", path.display()))
    }
}
