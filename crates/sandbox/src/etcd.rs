//! The store under a sandbox's API servers.

use std::path::{Path, PathBuf};

use crate::{Error, Sandbox};

/// A running etcd. It listens on sockets in the sandbox's directory, which other users cannot enter.
#[derive(Clone, Debug)]
pub struct Etcd {
    /// Relative to the sandbox's directory, because a socket's whole path may have only about 100 bytes.
    pub(crate) url: String,
    socket: PathBuf,
}

impl Etcd {
    /// The socket on which it serves clients, by gRPC and by its JSON gateway.
    pub fn socket(&self) -> &Path {
        &self.socket
    }
}

impl Sandbox {
    /// Starts an etcd, which any number of API servers can share.
    ///
    /// # Errors
    /// If it does not start.
    pub async fn etcd(&self) -> Result<Etcd, Error> {
        let name = format!("etcd-{}", self.shared.next_number());
        // etcd wants a host and a port even here, and names the socket after both.
        let (socket, peer) = (format!("{name}:0"), format!("unix://{name}:1"));
        let url = format!("unix://{socket}");
        let mut command = self.shared.command("etcd");
        command.args([
            format!("--data-dir={name}"),
            format!("--listen-client-urls={url}"),
            format!("--advertise-client-urls={url}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster=default={peer}"),
        ]);
        command.args(["--enable-grpc-gateway=true", "--logger=zap", "--log-level=warn"]);
        if self.shared.is_tuned {
            // As a variable, it is ignored by the versions that lack the flag.
            command.env("ETCD_UNSAFE_NO_FSYNC", "true");
        }
        let process = self.spawn(&name, command)?;
        let socket = self.dir().join(socket);
        let listens = || std::future::ready(socket.metadata().map(drop).map_err(|e| e.to_string()));
        process.started(listens).await?;
        Ok(Etcd { url, socket })
    }
}
