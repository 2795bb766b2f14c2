//! What can go wrong in the stand-in.

/// Why the stand-in could not start, or could not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An etcd or an API server did not start.
    #[error(transparent)]
    Sandbox(#[from] berth_sandbox::Error),
    /// A port or a file could not be opened.
    #[error("the kcp stand-in could not open a port or a file: {0}")]
    Io(#[from] std::io::Error),
    /// The front's certificate could not be read.
    #[error("the kcp stand-in could not set up TLS: {0}")]
    Tls(String),
    /// A shard's etcd did not answer as it should.
    #[error("the kcp stand-in could not read etcd: {0}")]
    Etcd(String),
    /// A workspace's API server failed, or refused a request of the stand-in's own.
    #[error("a workspace's API server failed: {0}")]
    Server(String),
    /// No workspace has this path or name.
    #[error("there is no workspace {0:?}")]
    UnknownWorkspace(String),
}
