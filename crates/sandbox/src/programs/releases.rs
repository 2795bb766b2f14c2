//! The programs as Kubernetes and etcd release them.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use super::{KUBERNETES_VERSION, NAMES};
use crate::credentials::{crypto, hex};

const ETCD_VERSION: &str = "3.6.5";
/// Several times the size of the largest program.
const LARGEST: u64 = 1 << 30;

/// Where the releases for one platform are published.
pub(super) struct Releases {
    pub(super) os: &'static str,
    /// The folder with each program, and beside it `NAME.sha256`.
    pub(super) kubernetes: String,
    /// The folder with the archive and `SHA256SUMS`.
    pub(super) etcd: String,
    pub(super) etcd_archive: String,
    pub(super) proxy: Option<ureq::Proxy>,
}

impl Releases {
    pub(super) fn official() -> Self {
        let arch = match ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            "powerpc64" => "ppc64le",
            other => other,
        };
        Self {
            os: OS,
            kubernetes: format!("https://dl.k8s.io/release/v{KUBERNETES_VERSION}/bin/linux/{arch}"),
            etcd: format!("https://github.com/etcd-io/etcd/releases/download/v{ETCD_VERSION}"),
            etcd_archive: format!("etcd-v{ETCD_VERSION}-linux-{arch}.tar.gz"),
            proxy: ureq::Proxy::try_from_env(),
        }
    }

    /// Puts the programs into `folder`. None is put there before its checksum has matched.
    pub(super) fn install(&self, folder: &Path) -> Result<(), String> {
        if self.os != "linux" {
            return Err(format!("Kubernetes releases no servers for {}", self.os));
        }
        let unwritable =
            |error: io::Error| format!("cannot write to {}: {error}", folder.display());
        fs::create_dir_all(folder).map_err(unwritable)?;
        let agent = self.agent();
        for name in NAMES.into_iter().filter(|name| *name != "etcd") {
            let url = format!("{}/{name}", self.kubernetes);
            let sum = published_sum(&agent, &format!("{url}.sha256"), name)?;
            let mut program = download(&agent, &url, &sum, folder)?;
            save(&mut program, &folder.join(name)).map_err(unwritable)?;
        }
        let url = format!("{}/{}", self.etcd, self.etcd_archive);
        let sum = published_sum(&agent, &format!("{}/SHA256SUMS", self.etcd), &self.etcd_archive)?;
        let archive = download(&agent, &url, &sum, folder)?;
        unpack_etcd(archive, folder).map_err(|error| format!("cannot unpack {url}: {error}"))
    }

    fn agent(&self) -> Agent {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(crypto()))
            .build();
        Agent::config_builder()
            .tls_config(tls)
            .proxy(self.proxy.clone())
            .https_only(self.kubernetes.starts_with("https:"))
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_recv_response(Some(Duration::from_mins(1)))
            .timeout_global(Some(Duration::from_mins(30)))
            .build()
            .into()
    }
}

/// The checksum of `file`, from a list as `sha256sum` writes it or from a file with nothing else.
fn published_sum(agent: &Agent, url: &str, file: &str) -> Result<String, String> {
    let list = agent.get(url).call().and_then(|mut answer| answer.body_mut().read_to_string());
    let list = list.map_err(|error| format!("{url}: {error}"))?;
    let sum = list.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next().filter(|sum| sum.len() == 64)?;
        words.next().is_none_or(|name| name.trim_start_matches('*') == file).then_some(sum)
    });
    sum.map(str::to_lowercase).ok_or_else(|| format!("{url} has no checksum for {file}"))
}

/// A nameless file in `folder` with what `url` serves, if that has the checksum `sum`.
fn download(agent: &Agent, url: &str, sum: &str, folder: &Path) -> Result<File, String> {
    let answer = agent.get(url).call().map_err(|error| format!("{url}: {error}"))?;
    let mut body = answer.into_body().into_reader().take(LARGEST);
    let mut digest = Sha256::new();
    let mut copy = || -> io::Result<File> {
        let mut file = tempfile::tempfile_in(folder)?;
        let mut buffer = vec![0; 1 << 16];
        loop {
            let length = body.read(&mut buffer)?;
            if length == 0 {
                return file.rewind().map(|()| file);
            }
            digest.update(&buffer[..length]);
            file.write_all(&buffer[..length])?;
        }
    };
    let file = copy().map_err(|error| format!("{url}: {error}"))?;
    if hex(&digest.finalize()) == sum {
        Ok(file)
    } else {
        Err(format!("{url} does not match its published SHA-256"))
    }
}

fn unpack_etcd(archive: File, folder: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(archive));
    for entry in archive.entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with("etcd") {
            return save(&mut entry, &folder.join("etcd"));
        }
    }
    Err(io::Error::other("it holds no etcd"))
}

fn save(program: &mut dyn Read, path: &Path) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o755).open(path)?;
    io::copy(program, &mut file).map(drop)
}
