//! A real kcp on loopback: one shard, or two behind a front-proxy.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use kube::Client;
use serde_json::json;

use crate::api_server::{connect, within_deadline};
use crate::credentials::signing_keys;
use crate::sandbox::Shared;
use crate::{Certificate, Error, Port, Process, Sandbox};

const SHARDS: [&str; 2] = ["root", "beta"];
const PROXY: &str = "kcp-front-proxy";
const CACHE: &str = "cache-server";

/// kcp's programs.
#[derive(Clone, Debug)]
pub struct KcpPrograms {
    kcp: PathBuf,
    is_sharded: bool,
}

impl KcpPrograms {
    /// The `kcp` at this path. It gets two shards if `kcp-front-proxy` and `cache-server` are beside it.
    ///
    /// # Errors
    /// If there is no such file.
    pub fn at(kcp: &Path) -> Result<Self, Error> {
        let kcp = kcp.canonicalize().map_err(Error::file("find", kcp))?;
        let is_sharded = [PROXY, CACHE].iter().all(|it| kcp.with_file_name(it).is_file());
        Ok(Self { kcp, is_sharded })
    }

    /// The first `kcp` on `PATH`.
    pub fn on_path() -> Option<Self> {
        let folders = std::env::var_os("PATH")?;
        let mut files = std::env::split_paths(&folders).map(|folder| folder.join("kcp"));
        let is_program = |it: &PathBuf| {
            it.is_file() && rustix::fs::access(it, rustix::fs::Access::EXEC_OK).is_ok()
        };
        Self::at(&files.find(is_program)?).ok()
    }

    /// The same with one shard, which starts sooner.
    pub fn with_one_shard(self) -> Self {
        Self { is_sharded: false, ..self }
    }

    /// The path of `kcp`.
    pub fn path(&self) -> &Path {
        &self.kcp
    }

    /// The names of the shards, which are also the values of their label `name`.
    pub fn shards(&self) -> &'static [&'static str] {
        if self.is_sharded { &SHARDS } else { &SHARDS[..1] }
    }
}

/// A running kcp. Its users have client certificates, and each shard signs tokens with a key of its own.
#[derive(Debug)]
pub struct Kcp {
    sandbox: Weak<Shared>,
    programs: KcpPrograms,
    certificate: Certificate,
    url: String,
    /// In the order in which they start.
    servers: Vec<Server>,
}

#[derive(Debug)]
struct Server {
    name: String,
    program: PathBuf,
    arguments: Vec<String>,
    /// A kubeconfig, and the path that answers through it once the server can be used.
    probe: (String, &'static str),
    process: Mutex<Option<Process>>,
    _port: Port,
}

impl Sandbox {
    /// Starts kcp, and waits until workspaces can be made on each shard.
    ///
    /// # Errors
    /// If the sandbox has a kcp already, or a server does not start.
    pub async fn kcp(&self, programs: &KcpPrograms) -> Result<Kcp, Error> {
        let (dir, etcd) = (self.shared.folder("kcp")?, self.etcd().await?);
        let layout = Layout { dir, programs, certificate: self.certificate(), etcd: &etcd.url };
        let (url, servers) = layout.servers()?;
        let kcp = Kcp {
            sandbox: Arc::downgrade(&self.shared),
            programs: programs.clone(),
            certificate: self.certificate().clone(),
            url,
            servers,
        };
        kcp.start().await?;
        Ok(kcp)
    }
}

impl Kcp {
    /// The address to which `/clusters/<workspace>` is appended.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The programs that it runs.
    pub fn programs(&self) -> &KcpPrograms {
        &self.programs
    }

    /// The text of a kubeconfig of `kcp-admin` for a workspace. That user is not in `system:masters`.
    ///
    /// # Errors
    /// If the certificate cannot be made.
    pub fn kubeconfig_for(&self, workspace: &str) -> Result<String, Error> {
        admin(&self.certificate, &self.url, workspace)
    }

    /// The process of a shard.
    pub fn shard(&self, name: &str) -> Option<Process> {
        let server = self.servers.iter().find(|it| it.name == format!("kcp-{name}"))?;
        server.process.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Kills every server. What they stored stays in etcd.
    pub async fn stop(&self) {
        for server in &self.servers {
            server.stop().await;
        }
    }

    /// Starts the servers that do not run, and waits until all can be used.
    ///
    /// # Errors
    /// If one does not start, or the sandbox has ended.
    pub async fn start(&self) -> Result<(), Error> {
        for server in &self.servers {
            server.start(&self.sandbox, &[]).await?;
        }
        Ok(())
    }

    /// Starts the server at [`url`](Self::url) again, with or without the keys of the shards' tokens.
    ///
    /// # Errors
    /// If there is no front-proxy, or it does not start.
    pub async fn set_accepts_tokens(&self, accepts: bool) -> Result<(), Error> {
        let proxy = self.servers.iter().find(|it| it.name == PROXY);
        let proxy = proxy.ok_or_else(|| Error::Name(PROXY.to_owned()))?;
        proxy.stop().await;
        // With no key at all, it leaves tokens to the shards.
        let stranger = ["--service-account-key-file=kcp/stranger.pub"];
        proxy.start(&self.sandbox, if accepts { &[] } else { &stranger }).await
    }
}

impl Server {
    async fn stop(&self) {
        let process = self.process.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(process) = process {
            process.kill().await;
        }
    }

    async fn start(&self, sandbox: &Weak<Shared>, more: &[&str]) -> Result<(), Error> {
        let (process, (_, client)) = (self.running(sandbox, more)?, connect(&self.probe.0).await?);
        process.started(|| answers(&client, self.probe.1)).await
    }

    fn running(&self, sandbox: &Weak<Shared>, more: &[&str]) -> Result<Process, Error> {
        let mut current = self.process.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(process) = current.as_ref().filter(|process| process.exited().is_none()) {
            return Ok(process.clone());
        }
        let Some(sandbox) = sandbox.upgrade() else {
            let (name, reason) = (self.name.clone(), "its sandbox has ended".to_owned());
            return Err(Error::NotStarted { name, reason, log: String::new() });
        };
        let mut command = sandbox.command_at(&self.program);
        command.args(&self.arguments).args(more);
        Ok(current.insert(sandbox.spawn(&self.name, command)?).clone())
    }
}

async fn answers(client: &Client, path: &str) -> Result<(), String> {
    let request = http::Request::get(path).body(Vec::new()).map_err(|it| it.to_string())?;
    within_deadline(client.request_text(request)).await.map(drop)
}

fn admin(certificate: &Certificate, url: &str, workspace: &str) -> Result<String, Error> {
    let user = certificate.issue_to("kcp-admin", Some("system:kcp:admin"))?;
    Ok(certificate.kubeconfig_with(workspace, &format!("{url}/clusters/{workspace}"), &user))
}

fn url_of(port: &Port) -> String {
    format!("https://{}", port.address())
}

/// Writes the servers' files, and works out their flags. Paths in flags are relative to the sandbox's directory.
struct Layout<'a> {
    dir: PathBuf,
    programs: &'a KcpPrograms,
    certificate: &'a Certificate,
    etcd: &'a str,
}

impl Layout<'_> {
    /// The address for users, and the servers.
    fn servers(&self) -> Result<(String, Vec<Server>), Error> {
        self.write("ca.crt", &self.certificate.ca_pem)?;
        self.write("server.crt", &self.certificate.certificate_pem)?;
        self.write("server.key", &self.certificate.key_pem)?;
        for name in self.programs.shards().iter().chain(&["stranger"]) {
            let (private, public) = signing_keys()?;
            self.write(&format!("{name}.key"), &private)?;
            self.write(&format!("{name}.pub"), &public)?;
        }
        let root = Port::reserve()?;
        if !self.programs.is_sharded {
            return Ok((url_of(&root), vec![self.shard(SHARDS[0], root, &[])?]));
        }
        let (cache, beta, proxy) = (Port::reserve()?, Port::reserve()?, Port::reserve()?);
        let (front, root_url) = (url_of(&proxy), url_of(&root));
        let flags = self.federate(&front, &root_url, &url_of(&cache))?;
        let follows = ["--root-shard-kubeconfig-file=kcp/root.kubeconfig".to_owned()];
        let servers = vec![
            self.cache(cache)?,
            self.shard(SHARDS[0], root, &flags)?,
            self.shard(SHARDS[1], beta, &[&flags[..], &follows].concat())?,
            self.proxy(proxy, &root_url)?,
        ];
        Ok((front, servers))
    }

    /// The flags by which a shard reaches the others, and believes the front-proxy.
    fn federate(&self, front: &str, root: &str, cache: &str) -> Result<Vec<String>, Error> {
        for (file, url, group) in [
            ("cache", cache, "system:masters"),
            ("root", root, "system:masters"),
            ("internal", root, "system:kcp:logical-cluster-admin"),
            ("external", front, "system:kcp:external-logical-cluster-admin"),
        ] {
            self.write(&format!("{file}.kubeconfig"), &self.kubeconfig(url, group)?)?;
        }
        // Whoever has a certificate of this authority may speak for any user.
        let proxies = Certificate::generate()?;
        self.write("proxies.crt", &proxies.ca_pem)?;
        for (file, client) in [
            ("proxy", proxies.issue_to(PROXY, None)?),
            ("shard", self.certificate.issue_to("shard", Some("system:masters"))?),
        ] {
            self.write(&format!("{file}.crt"), &client.certificate_pem)?;
            self.write(&format!("{file}.key"), &client.key_pem)?;
        }
        let flags = [
            &format!("--shard-external-url={front}"),
            "--cache-kubeconfig=kcp/cache.kubeconfig",
            "--logical-cluster-admin-kubeconfig=kcp/internal.kubeconfig",
            "--external-logical-cluster-admin-kubeconfig=kcp/external.kubeconfig",
            "--shard-client-cert-file=kcp/shard.crt",
            "--shard-client-key-file=kcp/shard.key",
            "--shard-virtual-workspace-ca-file=kcp/ca.crt",
            "--requestheader-client-ca-file=kcp/proxies.crt",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
        ];
        Ok(flags.map(str::to_owned).into())
    }

    fn cache(&self, port: Port) -> Result<Server, Error> {
        let probe = (self.kubeconfig(&url_of(&port), "system:masters")?, "/readyz");
        let program = self.programs.kcp.with_file_name(CACHE);
        Ok(server("kcp-cache", program, port, self.storage("cache").into(), probe))
    }

    fn shard(&self, name: &str, port: Port, more: &[String]) -> Result<Server, Error> {
        let url = url_of(&port);
        let mut arguments = vec![
            "start".to_owned(),
            format!("--shard-name={name}"),
            format!("--shard-base-url={url}"),
            "--external-hostname=127.0.0.1".to_owned(),
            format!("--service-account-private-key-file=kcp/{name}.key"),
            format!("--service-account-signing-key-file=kcp/{name}.key"),
        ];
        let keys = self.programs.shards().iter();
        arguments.extend(keys.map(|it| format!("--service-account-key-file=kcp/{it}.pub")));
        arguments.extend(self.storage(name).into_iter().chain(more.iter().cloned()));
        let probe = (self.kubeconfig(&url, "system:masters")?, "/readyz");
        Ok(server(&format!("kcp-{name}"), self.programs.kcp.clone(), port, arguments, probe))
    }

    fn proxy(&self, port: Port, root: &str) -> Result<Server, Error> {
        let mapping = json!([{
            "path": "/clusters/", "backend": root, "backend_server_ca": "kcp/ca.crt",
            "proxy_client_cert": "kcp/proxy.crt", "proxy_client_key": "kcp/proxy.key",
        }]);
        self.write("mapping.json", &mapping.to_string())?;
        let arguments = [
            "--root-directory=kcp/proxy",
            "--mapping-file=kcp/mapping.json",
            "--root-kubeconfig=kcp/root.kubeconfig",
            "--shards-kubeconfig=kcp/root.kubeconfig",
        ];
        let probe = (
            admin(self.certificate, &url_of(&port), "root")?,
            "/apis/core.kcp.io/v1alpha1/shards/beta",
        );
        let program = self.programs.kcp.with_file_name(PROXY);
        Ok(server(PROXY, program, port, arguments.map(str::to_owned).into(), probe))
    }

    fn storage(&self, name: &str) -> [String; 3] {
        [
            format!("--root-directory=kcp/{name}"),
            format!("--etcd-servers={}", self.etcd),
            format!("--etcd-prefix=/{name}"),
        ]
    }

    /// A shard reads the root shard's kubeconfig by the name of this context.
    fn kubeconfig(&self, url: &str, group: &str) -> Result<String, Error> {
        let user = self.certificate.issue_to("kcp", Some(group))?;
        Ok(self.certificate.kubeconfig_with("shard-base", url, &user))
    }

    fn write(&self, file: &str, text: &str) -> Result<(), Error> {
        let path = self.dir.join(file);
        std::fs::write(&path, text).map_err(Error::file("write", &path))
    }
}

fn server(
    name: &str,
    program: PathBuf,
    port: Port,
    mut arguments: Vec<String>,
    probe: (String, &'static str),
) -> Server {
    let serving = [
        "--bind-address=127.0.0.1",
        &format!("--secure-port={}", port.address().port()),
        "--tls-cert-file=kcp/server.crt",
        "--tls-private-key-file=kcp/server.key",
        "--client-ca-file=kcp/ca.crt",
    ];
    arguments.extend(serving.map(str::to_owned));
    let (name, process) = (name.to_owned(), Mutex::default());
    Server { name, program, arguments, probe, process, _port: port }
}
