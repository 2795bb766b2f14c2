//! Finds the Kubernetes programs, and fetches them if they are not installed.

mod conda;
mod releases;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use self::releases::Releases;
use crate::Error;

const KUBERNETES_VERSION: &str = "1.34.3";
const NAMES: [&str; 5] =
    ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"];

/// Where etcd, kube-apiserver, kube-controller-manager, kube-scheduler and kubectl are.
#[derive(Clone, Debug)]
pub struct Programs {
    paths: BTreeMap<&'static str, PathBuf>,
}

/// Everywhere that programs may come from.
struct Sources {
    folders: Vec<PathBuf>,
    cache: Option<PathBuf>,
    releases: Releases,
}

impl Programs {
    /// Finds the programs, in the first of these ways that gives all five:
    ///
    /// 1. in the folder that `KUBEBUILDER_ASSETS` names, and on `PATH`;
    /// 2. from conda-forge, if `micromamba`, `mamba` or `conda` is installed;
    /// 3. from the releases of Kubernetes and etcd, checked against their published SHA-256.
    ///
    /// What is fetched is kept in `berth` under `XDG_CACHE_HOME` or `~/.cache`.
    ///
    /// # Errors
    /// If no way works. The error says why each failed, and what to install.
    pub async fn find() -> Result<Self, Error> {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        // A runtime would wait for a blocking task, and so for the whole download, before it ends.
        std::thread::spawn(move || sender.send(Sources::from_environment().find()));
        let lost = |error| Error::io("look for the programs")(std::io::Error::other(error));
        receiver.await.map_err(lost)?
    }

    /// The programs, if [`find`](Self::find) would have nothing to fetch.
    pub fn installed() -> Option<Self> {
        Sources::from_environment().installed()
    }

    /// The path of kubectl.
    pub fn kubectl(&self) -> &Path {
        self.path("kubectl")
    }

    pub(crate) fn path<'a>(&'a self, name: &'a str) -> &'a Path {
        self.paths.get(name).map_or(Path::new(name), PathBuf::as_path)
    }

    fn among(folders: &[PathBuf]) -> Option<Self> {
        let paths = NAMES.into_iter().map(|name| Some((name, locate(folders, name)?)));
        Some(Self { paths: paths.collect::<Option<_>>()? })
    }
}

impl Sources {
    fn from_environment() -> Self {
        let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let path = env::var_os("PATH").unwrap_or_default();
        let cache = folder("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        Self {
            folders: folder("KUBEBUILDER_ASSETS")
                .into_iter()
                .chain(env::split_paths(&path))
                .collect(),
            cache: cache.map(|cache| cache.join("berth")),
            releases: Releases::official(),
        }
    }

    fn prefix(&self) -> Option<PathBuf> {
        Some(self.cache.as_ref()?.join(format!("kubernetes-{KUBERNETES_VERSION}")))
    }

    fn installed(&self) -> Option<Programs> {
        Programs::among(&self.folders).or_else(|| {
            let prefix = self.prefix().filter(|prefix| prefix.join("complete").exists())?;
            Programs::among(&[prefix.join("bin")])
        })
    }

    fn find(&self) -> Result<Programs, Error> {
        if let Some(programs) = self.installed() {
            return Ok(programs);
        }
        let (Some(cache), Some(prefix)) = (&self.cache, self.prefix()) else {
            return Err(self.failure(&["there is nowhere to keep them: set HOME".to_owned()]));
        };
        fs::create_dir_all(cache).map_err(Error::file("make", cache))?;
        let lock_path = cache.join("programs.lock");
        let lock = File::create(&lock_path).map_err(Error::file("write", &lock_path))?;
        lock.lock().map_err(Error::file("lock", &lock_path))?;
        // Whoever held the lock may have fetched them.
        if let Some(programs) = self.installed() {
            return Ok(programs);
        }

        let from_conda = || conda::install(&self.folders, &prefix);
        let from_releases = || self.releases.install(&prefix.join("bin"));
        let ways: [(&str, &dyn Fn() -> _); 2] =
            [("conda-forge", &from_conda), ("the projects' releases", &from_releases)];
        let mut attempts = Vec::new();
        for (source, install) in ways {
            tracing::info!(source, "fetching the Kubernetes programs");
            let _ = fs::remove_dir_all(&prefix);
            let found = || Programs::among(&[prefix.join("bin")]);
            match install().and_then(|()| found().ok_or("some programs are lacking".to_owned())) {
                Ok(programs) => {
                    let marker = prefix.join("complete");
                    fs::write(&marker, "").map_err(Error::file("write", &marker))?;
                    return Ok(programs);
                }
                Err(reason) => attempts.push(format!("from {source}: {reason}")),
            }
        }
        let _ = fs::remove_dir_all(&prefix);
        Err(self.failure(&attempts))
    }

    fn failure(&self, attempts: &[String]) -> Error {
        let missing = NAMES.into_iter().filter(|name| locate(&self.folders, name).is_none());
        Error::NoPrograms {
            missing: missing.collect::<Vec<_>>().join(", "),
            attempts: format!("  {}", attempts.join("\n  ")),
        }
    }
}

/// The absolute path of the first executable file of this name.
fn locate(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    let runs = |file: fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    let mut paths = folders.iter().map(|folder| folder.join(name));
    std::path::absolute(paths.find(|path| path.metadata().is_ok_and(runs))?).ok()
}
