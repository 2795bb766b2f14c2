//! What every demo has: a sandbox, three members, and berth's controller and syncers in this process.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use berth_admin::{ApplyOptions, InitOptions, JoinOptions};
use berth_files::Source;
use berth_hub::{Hub, Timing};
use berth_placement_api::layout::{SYNCER, SYSTEM_NAMESPACE};
use berth_sandbox::{Member, Node, Programs, Sandbox};
use futures::future::try_join_all;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::advice::Advice;
use super::failure;
use crate::console::Console;
use crate::exit::{Refusal, error};

/// Each member's name, its region, and how many nodes it has.
const MEMBERS: [(&str, &str, usize); 3] =
    [("dub-1", "eu-west", 2), ("fra-1", "eu-central", 3), ("iad-1", "us-east", 3)];
const APPLICATION: &str = include_str!("app.yaml");
pub(super) const PATIENCE: Duration = Duration::from_mins(5);

pub(super) struct Stage {
    /// The controller and the syncers. Each ends only if it fails, with the reason.
    daemons: Mutex<JoinSet<String>>,
    pub(super) sandbox: Sandbox,
    dir: PathBuf,
}

/// Refuses a folder that has one of the demo's files, before anything is started.
pub(super) fn check_free(dir: &Path, workspaces: &[&str]) -> Result<(), Refusal> {
    if dir.exists() && !dir.is_dir() {
        return Err(error(format!("--dir: {} is not a folder", dir.display())).into());
    }
    let names = ["hub"].iter().chain(workspaces).copied().chain(MEMBERS.map(|(name, ..)| name));
    match names.map(|name| kubeconfig_in(dir, name)).find(|path| path.symlink_metadata().is_ok()) {
        None => Ok(()),
        Some(path) => Err(failure(format!(
            "{} exists already: stop the demo that wrote it, move it away, or give another --dir",
            path.display()
        ))),
    }
}

fn kubeconfig_in(dir: &Path, name: &str) -> PathBuf {
    dir.join(format!("{name}.kubeconfig"))
}

impl Stage {
    pub(super) fn new(programs: &Programs, dir: Option<&Path>) -> Result<Self, Refusal> {
        let sandbox = Sandbox::new(programs).map_err(failure)?;
        let dir = std::path::absolute(dir.unwrap_or(sandbox.dir())).map_err(failure)?;
        Ok(Self { daemons: Mutex::default(), sandbox, dir })
    }

    /// Where the user finds the kubeconfig of this name.
    pub(super) fn kubeconfig(&self, name: &str) -> PathBuf {
        kubeconfig_in(&self.dir, name)
    }

    /// Gives the user a copy of a kubeconfig, for as long as the demo runs.
    pub(super) fn publish(&self, name: &str, kubeconfig: &Path) -> Result<(), Refusal> {
        let contents = std::fs::read(kubeconfig).map_err(failure)?;
        self.sandbox.export(&self.kubeconfig(name), &contents).map_err(failure)
    }

    pub(super) fn advice(&self) -> Advice {
        Advice::new(self.sandbox.programs().kubectl())
    }

    pub(super) async fn start_members(&self) -> Result<Vec<Member>, Refusal> {
        try_join_all(MEMBERS.map(async |(name, _, count)| {
            let node = |number| Node::new(&format!("node-{number}"), "4", "16Gi");
            let nodes: Vec<Node> = (1..=count).map(node).collect();
            let member = self.sandbox.member(name, &nodes).await.map_err(failure)?;
            self.publish(name, member.kubeconfig()).map(|()| member)
        }))
        .await
    }

    /// Does `berth init`, and starts the controller under the account that this makes.
    pub(super) async fn install(&self, home: &Hub) -> Result<(), Refusal> {
        Console::note("Installing berth on the hub");
        berth_admin::init(home, &InitOptions::default(), &|_| {}).await?;
        let credentials = berth_admin::controller_credentials(home, &|_| {}).await?;
        let kubeconfig = self.keep("controller", credentials.kubeconfig())?;
        let hub = Hub::connect(Some(&kubeconfig), None).await.map_err(failure)?;
        let mut options = berth_controllers::Options::default();
        // A busy laptop keeps the Lease. One that has slept loses it, and wins it again on waking.
        let [duration, deadline, retry] = [120, 90, 2].map(Duration::from_secs);
        options.election = Some(Timing::new(duration, deadline, retry).map_err(failure)?);
        "berth-demo".clone_into(&mut options.identity);
        self.run("the controller", berth_controllers::run(hub, options, CancellationToken::new()));
        Ok(())
    }

    /// Does `berth join` for each member, starts its syncer, and waits until the hub has heard all.
    pub(super) async fn join(&self, provider: &Hub, members: &[Member]) -> Result<(), Refusal> {
        Console::note("Joining the members");
        let joins = members.iter().zip(MEMBERS).map(async |(member, (name, region, _))| {
            let mut options = JoinOptions::default();
            let labels = [("env", "prod"), ("topology.kubernetes.io/region", region)];
            options.labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
            options.member = Some(member.client());
            options.outside = true;
            let joined = berth_admin::join(provider, name, &options, &|_| {}).await?;
            let to_hub =
                self.keep(&format!("{name}-syncer-hub"), joined.credentials.kubeconfig())?;
            let account = member.server().kubeconfig_of(SYSTEM_NAMESPACE, SYNCER).await;
            let to_member = self.keep(&format!("{name}-syncer"), &account.map_err(failure)?)?;
            let mut options = berth_syncer::Options::new(name);
            (options.hub_kubeconfig, options.kubeconfig) = (Some(to_hub), Some(to_member));
            let syncer = berth_syncer::run(options, CancellationToken::new());
            self.run(&format!("the syncer of {name}"), syncer);
            Ok::<_, Refusal>(berth_admin::wait_for_target(provider, name, PATIENCE, &|_| {}).await?)
        });
        try_join_all(joins).await.map(drop)
    }

    /// Does `berth apply --wait` of the application, and gives the file that the user may edit.
    pub(super) async fn place_application(&self, tenant: &Hub) -> Result<PathBuf, Refusal> {
        Console::note("Placing the application");
        let file = self.sandbox.dir().join("app.yaml");
        std::fs::write(&file, APPLICATION).map_err(failure)?;
        let source = Source::new(file.display().to_string(), APPLICATION.as_bytes().to_vec());
        let loaded = berth_files::read(vec![source], &berth_files::Options::default());
        let mut options = ApplyOptions::default();
        (options.wait, options.timeout) = (true, PATIENCE);
        berth_admin::apply(tenant, loaded.inputs(), &options, &|_| {}).await?;
        Ok(file)
    }

    /// Waits until a server, the controller or a syncer has ended.
    pub(super) async fn breakdown(&self) -> Refusal {
        loop {
            let ended = self.daemons.lock().unwrap_or_else(PoisonError::into_inner).try_join_next();
            if let Some(reason) = ended {
                return failure(reason.unwrap_or_else(|panic| panic.to_string()));
            }
            for process in self.sandbox.processes() {
                if let Some(status) = process.exited() {
                    let (name, log) = (process.name(), process.tail(10));
                    return failure(format!("{name} ended with {status}. Its log ends:\n{log}"));
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    fn run<E: ToString>(
        &self,
        name: &str,
        daemon: impl Future<Output = Result<(), E>> + Send + 'static,
    ) {
        let name = name.to_owned();
        self.daemons.lock().unwrap_or_else(PoisonError::into_inner).spawn(async move {
            let cause = daemon.await.err().map(|cause| format!(": {}", cause.to_string()));
            format!("{name} has ended{}", cause.unwrap_or_default())
        });
    }

    /// Writes a kubeconfig of berth's own into the sandbox.
    pub(super) fn keep(&self, name: &str, kubeconfig: &str) -> Result<PathBuf, Refusal> {
        let path = kubeconfig_in(self.sandbox.dir(), name);
        std::fs::write(&path, kubeconfig).map_err(failure).map(|()| path)
    }
}
