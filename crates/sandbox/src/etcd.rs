//! The store under a sandbox's API servers.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, Process, Sandbox, Signal};

/// A running etcd. It listens on sockets in the sandbox's directory, which other users cannot enter.
#[derive(Clone, Debug)]
pub struct Etcd {
    /// Relative to the sandbox's directory, because a socket's whole path may have only about 100 bytes.
    pub(crate) url: String,
    socket: PathBuf,
    name: String,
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
        self.start_etcd(format!("etcd-{}", self.shared.next_number())).await
    }

    /// Copies an etcd's data, for which that stands still for a moment, and gives the copy's folder.
    ///
    /// # Errors
    /// If the files cannot be copied.
    pub fn back_up(&self, etcd: &Etcd) -> Result<PathBuf, Error> {
        let backup = self.dir().join(format!("backup-{}", self.shared.next_number()));
        let process = self.process_of(etcd);
        process.iter().for_each(|it| it.signal(Signal::STOP));
        let copied = copy_folder(&self.dir().join(&etcd.name), &backup);
        process.iter().for_each(|it| it.signal(Signal::CONT));
        copied.map_err(Error::file("write", &backup)).map(|()| backup)
    }

    /// Starts an etcd again from a [backup](Self::back_up), which is used up. Stop its API servers first.
    ///
    /// # Errors
    /// If the files cannot be replaced, or it does not start.
    pub async fn restore(&self, etcd: &Etcd, backup: &Path) -> Result<(), Error> {
        if let Some(process) = self.process_of(etcd) {
            process.kill().await;
        }
        let data = self.dir().join(&etcd.name);
        let replaced = fs::remove_file(&etcd.socket)
            .and_then(|()| fs::remove_dir_all(&data))
            .and_then(|()| fs::rename(backup, &data));
        replaced.map_err(Error::file("replace", &data))?;
        self.start_etcd(etcd.name.clone()).await.map(drop)
    }

    fn process_of(&self, etcd: &Etcd) -> Option<Process> {
        self.processes().into_iter().rfind(|it| it.name() == etcd.name)
    }

    async fn start_etcd(&self, name: String) -> Result<Etcd, Error> {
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
        Ok(Etcd { url, socket, name })
    }
}

fn copy_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let (entry, to) = entry.map(|it| (it.path(), to.join(it.file_name())))?;
        if entry.is_dir() {
            copy_folder(&entry, &to)?;
        } else {
            fs::copy(entry, to)?;
        }
    }
    Ok(())
}
