//! Starts the syncer's tasks, and stops them.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::client::{Fault, SETTINGS, Server, backoff, text};
use crate::context::Context;
use crate::hub::credentials::{self, Credentials};
use crate::member::CLUSTER_ID_PATH;
use crate::member::records::Stored;
use crate::{Error, Options, hub, inventory, member, reconcile};

/// How long the passes under way get to finish. The records make it safe to cut them short.
const GRACE: Duration = Duration::from_secs(5);

/// Runs a syncer until `stop` is cancelled. Whatever it has placed goes on running.
///
/// # Errors
/// If the options or a kubeconfig cannot be used.
pub async fn run(options: Options, stop: CancellationToken) -> Result<(), Error> {
    let Some(started) = stop.run_until_cancelled(Box::pin(start(options))).await else {
        return Ok(());
    };
    let (context, mut tasks) = started?;
    let mut passes = JoinSet::new();
    passes.spawn(reconcile::run(context, stop.clone()));
    tokio::select! {
        biased;
        () = stop.cancelled() => {}
        _ = tasks.join_next() => return Err(Error::Broken),
        _ = passes.join_next() => return if stop.is_cancelled() { Ok(()) } else { Err(Error::Broken) },
    }
    let _ = timeout(GRACE, passes.join_next()).await;
    Ok(())
}

async fn start(options: Options) -> Result<(Arc<Context>, JoinSet<()>), Error> {
    options.check()?;
    let given = options.hub_kubeconfig.as_deref().map(Credentials::from_file).transpose()?;
    let config = berth_hub::config(options.kubeconfig.as_deref(), options.context.as_deref()).await;
    let config = config.map_err(Error::Member)?;
    tracing::info!(target = options.target, member = %config.cluster_url, "starting");
    let member = Server::new(berth_hub::client(config).map_err(Error::Member)?, SETTINGS);

    let mut failures = 0;
    let PersistedState { cluster, credentials, stored } = loop {
        match PersistedState::read(&member, &options.target).await {
            Ok(kept) => break kept,
            Err(error) if failures % 20 == 0 => {
                tracing::warn!(%error, "cannot read the member; trying again");
            }
            Err(_) => {}
        }
        sleep(backoff(failures, Duration::from_secs(4))).await;
        failures += 1;
    };
    let credentials = match given {
        Some(given) => given.or_newer(credentials.ok().as_ref()),
        None => credentials?,
    };
    let (hub, hub_probe) = credentials.connect().await?;

    let context = Arc::new(Context::new(options, Server::new(hub, SETTINGS), member, stored));
    let mut tasks = JoinSet::new();
    hub::watches::start(&context, cluster, &mut tasks);
    member::watches::start(&context, &mut tasks);
    tasks.spawn(credentials::keep_fresh(context.clone(), credentials));
    tasks.spawn(hub::heartbeat::renew_lease(context.clone()));
    tasks.spawn(hub::reports::write_all(context.clone()));
    tasks.spawn(member::discovery::follow(context.clone()));
    tasks.spawn(member::owners::follow(context.clone()));
    tasks.spawn(inventory::latency::measure(context.clone(), hub_probe));
    tasks.spawn(inventory::report(context.clone()));
    Ok((context, tasks))
}

/// What the member remembers from one run of the syncer to the next.
struct PersistedState {
    cluster: String,
    credentials: Result<Credentials, Error>,
    stored: Stored,
}

impl PersistedState {
    async fn read(member: &Server, target: &str) -> Result<Self, Fault> {
        let system = member.get_metadata(CLUSTER_ID_PATH).await?.unwrap_or_default();
        Ok(Self {
            cluster: text(&system["metadata"]["uid"]).to_owned(),
            credentials: Credentials::from_member(member).await?,
            stored: Stored::load(member, target).await?,
        })
    }
}
