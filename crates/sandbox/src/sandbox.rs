//! A directory, and the processes that end with it.

use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::guardian::Guardian;
use crate::{ApiServer, Certificate, Error, Etcd, Port, Process, Programs, Signal};

const HUB_CONTROLLERS: &[&str] = &[
    "namespace-controller",
    "garbage-collector-controller",
    "clusterrole-aggregation-controller",
    "serviceaccount-token-controller",
];

/// A private temporary directory, and every process that is started through it.
///
/// When it is dropped, or the program that holds it ends in any way, the processes are killed, with their
/// own children, and the directory is removed.
#[derive(Debug)]
pub struct Sandbox {
    pub(crate) shared: Arc<Shared>,
    /// The store of all hubs and members.
    etcd: OnceCell<Etcd>,
    certificate: Certificate,
}

#[derive(Debug)]
pub(crate) struct Shared {
    programs: Programs,
    /// Whether its servers give up durability, fairness and memory to be light.
    pub(crate) is_tuned: bool,
    dir: PathBuf,
    numbers: AtomicUsize,
    processes: Mutex<Vec<Process>>,
    pub(crate) ended: CancellationToken,
    guardian: Guardian,
    servers: Mutex<Vec<ApiServer>>,
}

impl Sandbox {
    /// An empty sandbox. Its directory is under `TMPDIR` if that is set, and otherwise in memory where there is room.
    ///
    /// # Errors
    /// If the directory cannot be made, or there is no `/bin/sh`.
    pub fn new(programs: &Programs) -> Result<Self, Error> {
        Self::create(programs, true)
    }

    /// An empty sandbox for measurements, whose servers keep their default settings: etcd syncs to the temporary
    /// directory, and an API server applies priority and fairness, serves its profiles, and keeps no audit log.
    ///
    /// # Errors
    /// As for [`Sandbox::new`].
    pub fn untuned(programs: &Programs) -> Result<Self, Error> {
        Self::create(programs, false)
    }

    fn create(programs: &Programs, is_tuned: bool) -> Result<Self, Error> {
        let certificate = Certificate::generate()?;
        let parent = if is_tuned { scratch_space() } else { std::env::temp_dir() };
        let mut builder = tempfile::Builder::new();
        builder.prefix("berth-sandbox-").permissions(Permissions::from_mode(0o700));
        let dir = builder.tempdir_in(&parent).map_err(Error::file("make a folder in", &parent))?;
        let guardian = Guardian::start(dir.path()).map_err(Error::io("run /bin/sh"))?;
        let shared = Shared {
            programs: programs.clone(),
            is_tuned,
            dir: dir.keep(),
            numbers: AtomicUsize::new(1),
            processes: Mutex::default(),
            ended: CancellationToken::new(),
            guardian,
            servers: Mutex::default(),
        };
        Ok(Self { shared: Arc::new(shared), etcd: OnceCell::new(), certificate })
    }

    /// Its directory, which holds each process's log as `NAME.log`.
    pub fn dir(&self) -> &Path {
        &self.shared.dir
    }

    /// The programs that it runs.
    pub fn programs(&self) -> &Programs {
        &self.shared.programs
    }

    /// The certificate that its servers present.
    pub fn certificate(&self) -> &Certificate {
        &self.certificate
    }

    /// Reserves a port on loopback.
    ///
    /// # Errors
    /// If none is free.
    pub fn port(&self) -> Result<Port, Error> {
        Port::reserve()
    }

    /// Starts a process, with its output and errors appended to `NAME.log`.
    ///
    /// # Errors
    /// If the name is unfit for a file, or the program cannot be run.
    pub fn spawn(&self, name: &str, command: Command) -> Result<Process, Error> {
        self.shared.spawn(name, command)
    }

    /// Writes a private file anywhere, which is removed with the sandbox. So are the folders that are made
    /// for it, if they hold nothing else by then.
    ///
    /// # Errors
    /// If the file exists already, or cannot be written.
    pub fn export(&self, path: &Path, contents: &[u8]) -> Result<(), Error> {
        let guardian = &self.shared.guardian;
        let write = || {
            let path = std::path::absolute(path)?;
            let folders: Vec<_> = path.ancestors().skip(1).collect();
            for folder in folders.into_iter().rev().filter(|folder| !folder.exists()) {
                fs::create_dir(folder)?;
                guardian.sweep(folder).inspect_err(|_| drop(fs::remove_dir(folder)))?;
            }
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
            guardian.sweep(&path).inspect_err(|_| drop(fs::remove_file(&path)))?;
            file.write_all(contents)
        };
        write().map_err(Error::file("write", path))
    }

    /// Makes the process that the caller starts with `command` end with the sandbox too.
    pub fn adopt(&self, command: &mut Command) {
        self.shared.guardian.adopt(command);
    }

    /// Every process that it has started, oldest first, whether or not it still runs.
    pub fn processes(&self) -> Vec<Process> {
        self.shared.processes.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Starts a kube-controller-manager with only these controllers.
    pub(crate) fn controller_manager(
        &self,
        server: &ApiServer,
        controllers: &[&str],
    ) -> Result<Process, Error> {
        let mut command = self.component("kube-controller-manager", server);
        command.arg(format!("--controllers={}", controllers.join(",")));
        command.arg(format!("--service-account-private-key-file={}/accounts.key", server.name()));
        command.arg(format!("--root-ca-file={}/ca.crt", server.name()));
        self.spawn(&format!("{}-controller-manager", server.name()), command)
    }

    /// Starts an API server with the controllers for namespaces, garbage collection, aggregated roles and tokens.
    ///
    /// # Errors
    /// If the name is taken or unfit for a file, or a server does not start.
    pub async fn hub(&self, name: &str) -> Result<ApiServer, Error> {
        self.hub_on(self.shared_etcd().await?, name).await
    }

    /// Starts a [hub](Self::hub) on an etcd that can be restored without the members.
    ///
    /// # Errors
    /// As for [`Sandbox::hub`].
    pub async fn hub_on(&self, etcd: &Etcd, name: &str) -> Result<ApiServer, Error> {
        let server = self.api_server(etcd, name, &[]).await?;
        self.controller_manager(&server, HUB_CONTROLLERS)?;
        Ok(server)
    }

    /// The etcd of the members and of each [hub](Self::hub). A server's keys start with a slash and its name.
    ///
    /// # Errors
    /// If it does not start.
    pub async fn shared_etcd(&self) -> Result<&Etcd, Error> {
        self.etcd.get_or_try_init(|| self.etcd()).await
    }

    /// The command for a controller manager or a scheduler, which listens on no port.
    pub(crate) fn component(&self, program: &str, server: &ApiServer) -> Command {
        let mut command = self.shared.command(program);
        command.arg("--kubeconfig").arg(server.control_plane_kubeconfig());
        command.args(["--leader-elect=false", "--secure-port=0"]);
        command.args(["--kube-api-qps=1000", "--kube-api-burst=1000"]);
        command
    }
}

impl Shared {
    /// The command for one of the Kubernetes programs.
    pub(crate) fn command(&self, program: &str) -> Command {
        self.command_at(self.programs.path(program))
    }

    /// The command for any server.
    pub(crate) fn command_at(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        // The user's ETCD_*, KUBERNETES_* and proxy settings are meant for other servers.
        command.env_clear().current_dir(&self.dir);
        if self.is_tuned {
            // Some memory buys much less time spent collecting it.
            command.env("GOGC", "200");
        }
        command
    }

    pub(crate) fn spawn(&self, name: &str, mut command: Command) -> Result<Process, Error> {
        check_name(name)?;
        self.guardian.adopt(&mut command);
        let process = Process::start(name, command, self.dir.join(format!("{name}.log")))?;
        self.processes.lock().unwrap_or_else(PoisonError::into_inner).push(process.clone());
        Ok(process)
    }

    /// Makes the folder of a server, which claims its name.
    pub(crate) fn folder(&self, name: &str) -> Result<PathBuf, Error> {
        check_name(name)?;
        let path = self.dir.join(name);
        match fs::create_dir(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(Error::Name(name.into())),
            made => made.map_err(Error::file("make", &path)).map(|()| path),
        }
    }

    pub(crate) fn keep(&self, server: ApiServer) {
        self.servers.lock().unwrap_or_else(PoisonError::into_inner).push(server);
    }

    pub(crate) fn next_number(&self) -> usize {
        self.numbers.fetch_add(1, Ordering::Relaxed)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.ended.cancel();
        let processes = self.processes.get_mut().unwrap_or_else(PoisonError::into_inner);
        processes.iter().for_each(|process| process.signal(Signal::KILL));
        processes.iter().for_each(Process::reap);
    }
}

fn check_name(name: &str) -> Result<(), Error> {
    let fits = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
    if fits { Ok(()) } else { Err(Error::Name(name.to_owned())) }
}

/// In memory, etcd's syncs cost nothing. Containers often have too little of it for etcd's files.
fn scratch_space() -> PathBuf {
    const MEMORY: &str = "/dev/shm";
    const ENOUGH: u64 = 2 << 30;
    let roomy = rustix::fs::statvfs(MEMORY)
        .is_ok_and(|space| space.f_bavail.saturating_mul(space.f_frsize) >= ENOUGH);
    let writable = rustix::fs::access(MEMORY, rustix::fs::Access::WRITE_OK).is_ok();
    if roomy && writable && std::env::var_os("TMPDIR").is_none() {
        MEMORY.into()
    } else {
        std::env::temp_dir()
    }
}
