//! What the commands that talk to a hub share. Only they start an async runtime.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use berth_admin::{ClientCertificate, Credentials, Error, Note, Snapshot, SnapshotOptions};
use berth_files::{Diagnostic, Severity};
use berth_hub::{Hub, Shards};
use berth_placement_api::WorkspacePath;
use berth_placement_api::terminal::escaped;
use clap::Args;
use kube::config::{Kubeconfig, KubeconfigError};
use tokio::runtime::Runtime;

use crate::console::Console;
use crate::exit::{Refusal, Status, error};

#[derive(Args, Debug)]
pub(crate) struct HubFlags {
    #[arg(long, global = true, value_name = "FILE", help_heading = "Hub")]
    #[arg(help = "The hub's kubeconfig [default: $KUBECONFIG, or ~/.kube/config]")]
    kubeconfig: Option<PathBuf>,
    /// The context of that kubeconfig [default: its current one]
    #[arg(long, global = true, value_name = "NAME", help_heading = "Hub")]
    context: Option<String>,
}

pub(crate) struct Connection {
    pub(crate) hub: Hub,
    pub(crate) runtime: Runtime,
    /// How long a shard of kcp may be silent, if the command only takes a quick look.
    patience: Option<Duration>,
}

pub(crate) fn runtime() -> Result<Runtime, Refusal> {
    (tokio::runtime::Builder::new_current_thread().enable_all().build())
        .map_err(|cause| error(format!("cannot start the runtime: {cause}")).into())
}

async fn open(
    config: kube::Config,
    shards: Shards,
    patience: Option<Duration>,
) -> Result<Hub, berth_hub::Error> {
    let hub = match patience {
        Some(patience) => Hub::impatient(config, patience).await?,
        None => Hub::from_config(config).await?,
    };
    Ok(hub.with_shards(shards))
}

impl HubFlags {
    /// The namespace that the context names, if there is a kubeconfig. The hub is not asked.
    pub(crate) fn context_namespace(&self) -> Result<Option<String>, Refusal> {
        let is_named = self.kubeconfig.is_some() || self.context.is_some();
        let kubeconfig =
            match self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
                Ok(kubeconfig) => kubeconfig,
                Err(KubeconfigError::FindPath) if !is_named => return Ok(None),
                Err(KubeconfigError::ReadConfig(cause, _))
                    if !is_named && cause.kind() == ErrorKind::NotFound =>
                {
                    return Ok(None);
                }
                // A parser's message would quote the file, which holds credentials.
                Err(KubeconfigError::Parse(_)) => {
                    return Err(
                        error("the kubeconfig is malformed; fix it, or give --namespace").into()
                    );
                }
                Err(cause) => {
                    return Err(error(format!("{cause}; fix it, or give --namespace")).into());
                }
            };
        let Some(name) =
            self.context.clone().or(kubeconfig.current_context).filter(|it| !it.is_empty())
        else {
            return Ok(None);
        };
        let named = kubeconfig.contexts.into_iter().find(|it| it.name == name);
        let named =
            named.ok_or_else(|| error(format!("the kubeconfig has no context {name:?}")))?;
        Ok(named.context.and_then(|context| context.namespace))
    }

    pub(crate) fn connect(&self) -> Result<Connection, Refusal> {
        self.connect_within(None)
    }

    pub(crate) fn connect_within(&self, patience: Option<Duration>) -> Result<Connection, Refusal> {
        let runtime = runtime()?;
        let config = berth_hub::config(self.kubeconfig.as_deref(), self.context.as_deref());
        let shards = Shards::read(self.kubeconfig.as_deref());
        match runtime.block_on(async { open(config.await?, shards.await?, patience).await }) {
            Ok(hub) => Ok(Connection { hub, runtime, patience }),
            Err(cause) => {
                // A name that is still being looked up must not hold the exit back.
                runtime.shutdown_background();
                Err(error(cause.to_string()).into())
            }
        }
    }
}

impl Connection {
    pub(crate) fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// The hub as seen from a workspace that the user has named, or else from the kubeconfig's.
    pub(crate) fn hub_at(&self, workspace: Option<&str>) -> Result<Hub, Refusal> {
        let Some(written) = workspace.filter(|it| *it != self.hub.workspace().as_str()) else {
            return Ok(self.hub.clone());
        };
        let path = written.parse::<WorkspacePath>().map_err(|cause| error(cause.to_string()))?;
        let url = self.hub.url_for(&path).map_err(Error::from)?;
        let mut config = self.hub.config().clone();
        config.cluster_url = url.parse().map_err(|_| error(format!("{url} is no URL")))?;
        let entered = self.run(open(config, self.hub.shards().clone(), self.patience));
        entered.map_err(|cause| error(format!("cannot enter the workspace {path}: {cause}")).into())
    }

    /// The namespace of `-n`, or else that of the kubeconfig's context.
    pub(crate) fn namespace<'a>(&'a self, flag: Option<&'a str>) -> &'a str {
        flag.unwrap_or(&self.hub.config().default_namespace)
    }
}

/// A client certificate for the controller or a syncer.
#[derive(Args, Debug)]
pub(crate) struct CertificateFlags {
    /// Use this PEM certificate in place of a token, and give its common name the rights
    #[arg(long, value_name = "FILE", requires = "client_key", help_heading = "kcp")]
    client_certificate: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", requires = "client_certificate", help_heading = "kcp")]
    client_key: Option<PathBuf>,
}

impl CertificateFlags {
    pub(crate) fn read(&self) -> Result<Option<ClientCertificate>, Error> {
        let both = self.client_certificate.as_deref().zip(self.client_key.as_deref());
        both.map(|(certificate, key)| ClientCertificate::read(certificate, key)).transpose()
    }
}

/// The workspace and the rest of `[WORKSPACE/]NAME`.
pub(crate) fn split_target(written: &str) -> (Option<&str>, &str) {
    written.split_once('/').map_or((None, written), |(workspace, name)| (Some(workspace), name))
}

/// The workspace and the rest of `[[WORKSPACE/]NAMESPACE/]NAME`.
pub(crate) fn split_placement(written: &str) -> (Option<&str>, &str) {
    Some(split_target(written)).filter(|(_, rest)| rest.contains('/')).unwrap_or((None, written))
}

/// Which part of kcp a snapshot takes.
#[derive(Args, Debug)]
pub(crate) struct Scope {
    /// On kcp: the workspace in which `berth init` was run [default: look for it]
    #[arg(long, value_name = "PATH", help_heading = "Hub")]
    home: Option<WorkspacePath>,
    /// On kcp: the workspace from which the controller walks down [default: root]
    #[arg(long, value_name = "PATH", help_heading = "Hub")]
    root: Option<WorkspacePath>,
}

impl Scope {
    pub(crate) fn take(&self, live: &Connection, console: &Console) -> Result<Snapshot, Refusal> {
        let mut options = SnapshotOptions::default();
        (options.home, options.root) = (self.home.clone(), self.root.clone());
        Ok(live.run(Snapshot::take(&live.hub, &options, &console.notes(Changes::Aside)))?)
    }
}

impl From<Error> for Refusal {
    fn from(cause: Error) -> Self {
        match cause {
            Error::Several(all) => Self(all.into_iter().flat_map(|it| Self::from(it).0).collect()),
            one => error(one.to_string()).into(),
        }
    }
}

/// Where the lines go that say what has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Changes {
    /// They are the result.
    Shown,
    /// They are the result, and nothing has changed.
    Supposed,
    /// Standard output is for something else.
    Aside,
}

impl Changes {
    pub(crate) fn supposed_if(dry_run: bool) -> Self {
        if dry_run { Self::Supposed } else { Self::Shown }
    }
}

impl Console {
    /// Shows the notes of a command as they come.
    pub(crate) fn notes(&self, changes: Changes) -> impl Fn(Note) + Sync {
        move |note| match note {
            Note::Changed(object, change) => changes.show(&format!("{object} {change}")),
            Note::Warning(text) => self.warn(text),
            Note::Waiting(what) => Self::note(&escaped(&format!("waiting for {what}"))),
            _ => {}
        }
    }

    pub(crate) fn warn(&self, text: impl Into<String>) {
        self.report(&[Diagnostic::new(Severity::Warning, text)]);
    }

    /// The end of a command that waits: a wait that ends badly is trouble, and no refusal.
    pub(crate) fn outcome(&self, result: Result<(), Error>) -> Result<Status, Refusal> {
        match result {
            Ok(()) => Ok(Status::Fine),
            Err(Error::Unfinished(text)) => {
                self.report(&[error(text)]);
                Ok(Status::Trouble)
            }
            Err(other) => Err(other.into()),
        }
    }
}

impl Changes {
    pub(crate) fn show(self, line: &str) {
        let line = escaped(line);
        // A closed pipe must not stop a command halfway through its writes.
        match self {
            Self::Shown => drop(Console::text(&format!("{line}\n"))),
            Self::Supposed => drop(Console::text(&format!("{line} (dry run)\n"))),
            Self::Aside => Console::note(&line),
        }
    }
}

pub(crate) fn write_credentials(credentials: &Credentials, path: &Path) -> Result<(), Refusal> {
    let failed = |cause| error(format!("cannot write {}: {cause}", path.display())).into();
    credentials.write(path).map_err(failed)
}

/// Refuses a file that plainly cannot be written, before the hub is changed for it.
pub(crate) fn check_destination(path: Option<&Path>) -> Result<(), Refusal> {
    let Some(path) = path else { return Ok(()) };
    let cause = match path.parent().filter(|it| !it.as_os_str().is_empty()) {
        _ if path.is_dir() => "it is a folder",
        Some(folder) if !folder.is_dir() => "there is no such folder",
        _ => return Ok(()),
    };
    Err(error(format!("cannot write {}: {cause}", path.display())).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_status_prints_them() {
        assert_eq!(split_target("fra-1"), (None, "fra-1"));
        assert_eq!(split_target("root:fleet/fra-1"), (Some("root:fleet"), "fra-1"));
        assert_eq!(split_placement("web"), (None, "web"));
        assert_eq!(split_placement("shop/web"), (None, "shop/web"));
        assert_eq!(split_placement("root:a/shop/web"), (Some("root:a"), "shop/web"));
    }
}
