//! Starts the stand-in, and steers it.

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use berth_sandbox::{Certificate, ClientCertificate, Programs, Sandbox, random_token};
use futures::{Stream, StreamExt};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::try_join;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::controllers::provision::{self, Birth};
use crate::controllers::tenancy;
use crate::front::{self, Caller, Door};
use crate::state::{Locked, Recent, ShardState, State};
use crate::store::etcd::{Etcd, Event};
use crate::{Error, Fault, Shard, controllers};

/// The stand-in's settings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How long each step of kcp's controllers takes, and how long a change of `access` may take to count.
    pub lag: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { lag: Duration::from_millis(100) }
    }
}

/// A running stand-in. When it is dropped, it stops answering and its servers end.
///
/// It starts with the workspace `root`. Others are made and deleted through the API, as on kcp.
#[derive(Debug)]
pub struct StandIn {
    state: Arc<State>,
    kubeconfig: PathBuf,
    _stop: DropGuard,
}

impl StandIn {
    /// Starts both shards and the workspace `root`.
    ///
    /// # Errors
    /// If a server does not start.
    pub async fn start(programs: &Programs, options: Options) -> Result<Self, Error> {
        let sandbox = Sandbox::new(programs)?;
        let ((front, front_url), (admission, admission_url)) = try_join!(listen(), listen())?;
        let ((root_door, root), (beta_door, beta)) = try_join!(shard(&sandbox), shard(&sandbox))?;
        let tls = front::acceptor(sandbox.certificate())?;
        let kubeconfig = sandbox.dir().join("kcp-admin.kubeconfig");
        let state = Arc::new(State {
            sandbox,
            lag: options.lag,
            front_url,
            admission_url,
            admin_token: random_token()?,
            salt: random_token()?,
            shards: [root, beta],
            stopping: CancellationToken::new(),
            world: Locked::default(),
            changed: watch::Sender::new(()),
            faults: Locked::default(),
            processes: Locked::default(),
            tokens: Recent::new(Caller::REMEMBERED),
            users: Locked::default(),
            verdicts: Recent::new(options.lag),
        });
        let this =
            Self { _stop: state.stopping.clone().drop_guard(), state: state.clone(), kubeconfig };

        for shard in Shard::ALL {
            let events = state.shard(shard).etcd.watch().await?;
            tokio::spawn(state.stopping.clone().run_until_cancelled_owned(record(
                state.clone(),
                shard,
                events,
            )));
        }
        for (door, listener) in [
            (Door::Front, front),
            (Door::Admission, admission),
            (Door::Shard(Shard::Root), root_door),
            (Door::Shard(Shard::Beta), beta_door),
        ] {
            tokio::spawn(front::serve(state.clone(), door, listener, tls.clone()));
        }
        let root = Birth {
            name: "root".into(),
            path: "root".into(),
            shard: Shard::Root,
            owner: Value::Null,
            creator: None,
        };
        provision::reserve(&state, &root);
        provision::start(&state, &root).await?;
        tokio::spawn(
            state.stopping.clone().run_until_cancelled_owned(controllers::run(state.clone())),
        );
        let mut changed = state.changed.subscribe();
        while state.world.lock().find("root").is_some_and(tenancy::is_pending) {
            let _ = changed.changed().await;
        }
        std::fs::write(&this.kubeconfig, this.kubeconfig_for("root"))?;
        Ok(this)
    }

    /// The front's address, to which `/clusters/<workspace>` is appended.
    pub fn url(&self) -> &str {
        &self.state.front_url
    }

    /// The kubeconfig of `kcp-admin` for the workspace `root`. That user is not in `system:masters`.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The text of a kubeconfig of `kcp-admin` for a workspace.
    pub fn kubeconfig_for(&self, workspace: &str) -> String {
        let server = format!("{}/clusters/{workspace}", self.url());
        self.state.sandbox.certificate().kubeconfig(workspace, &server, &self.state.admin_token)
    }

    /// The certificate that it presents, whose authority also issues those of its users.
    pub fn certificate(&self) -> &Certificate {
        self.state.sandbox.certificate()
    }

    /// A client certificate of an ordinary user, who has only the rights that are bound to this name or group.
    ///
    /// # Errors
    /// If it cannot be made.
    pub fn issue_to(&self, user: &str, group: Option<&str>) -> Result<ClientCertificate, Error> {
        let issued = self.certificate().issue_to(user, group)?;
        let der = front::der(&issued.certificate_pem)?;
        let caller = Caller::User { name: user.to_owned(), group: group.map(str::to_owned) };
        self.state.users.lock().insert(der.to_vec(), caller);
        Ok(issued)
    }

    /// Starts a fault. One that is about a shard also drops the watches there.
    pub fn inject(&self, fault: Fault) {
        self.state.faults.lock().inject(fault);
        if let Fault::ShardDown(shard) | Fault::ShardHung(shard) | Fault::Forbidden(shard) = fault {
            self.drop_watches(shard);
        }
    }

    /// Ends a fault.
    pub fn clear(&self, fault: Fault) {
        self.state.faults.lock().clear(fault);
    }

    /// How many requests a fault has met since it was injected.
    pub fn met(&self, fault: Fault) -> u64 {
        self.state.faults.lock().met(fault)
    }

    /// Ends every watch that is open on a shard.
    pub fn drop_watches(&self, shard: Shard) {
        std::mem::take(&mut *self.state.shard(shard).watches.lock()).cancel();
    }

    /// As [`drop_watches`](Self::drop_watches), and a watch across workspaces that resumes gets 410.
    pub fn expire_watches(&self, shard: Shard) {
        self.drop_watches(shard);
        self.state.world.lock().logs[shard.index()].expire();
    }

    /// Removes a workspace's logical cluster with no final events. Its Workspace stays until it is deleted.
    ///
    /// # Errors
    /// If there is no such workspace.
    pub async fn vanish(&self, workspace: &str) -> Result<(), Error> {
        let name = self.state.world.lock().find(workspace).map(|cluster| cluster.name.clone());
        let name = name.ok_or_else(|| Error::UnknownWorkspace(workspace.to_owned()))?;
        provision::forget(&self.state, &name);
        provision::kill(&self.state, &name).await;
        Ok(())
    }
}

async fn listen() -> Result<(TcpListener, String), Error> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("https://{}", listener.local_addr()?);
    Ok((listener, url))
}

async fn shard(sandbox: &Sandbox) -> Result<(TcpListener, ShardState), Error> {
    let ((listener, url), process) = (listen().await?, sandbox.etcd().await?);
    Ok((
        listener,
        ShardState { url, etcd: Etcd::new(process.socket()), process, watches: Locked::default() },
    ))
}

async fn record(state: Arc<State>, shard: Shard, events: impl Stream<Item = Vec<Event>>) {
    let mut events = pin!(events);
    while let Some(batch) = events.next().await {
        let mut world = state.world.lock();
        batch.into_iter().for_each(|event| world.record(shard, event));
        state.changed.send_replace(());
    }
    tracing::error!(shard = shard.name(), "the kcp stand-in has lost its etcd");
}
