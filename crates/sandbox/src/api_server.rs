//! A kube-apiserver with RBAC, which can be stopped and started again.

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};

use crate::audit::{self, CONTROL_PLANE};
use crate::credentials::{crypto, signing_keys};
use crate::sandbox::Shared;
use crate::{Certificate, Error, Etcd, Port, Process, Request, Sandbox, random_token};

const CALL_DEADLINE: Duration = Duration::from_mins(1);

const FLAGS: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    // Loopback is not a valid endpoint of a Service.
    "--endpoint-reconciler-type=none",
    "--authorization-mode=RBAC",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--allow-privileged",
    // No controller runs that would lift the taint of a new node.
    "--disable-admission-plugins=TaintNodesByCondition",
];

const TUNED_FLAGS: &[&str] = &[
    "--enable-priority-and-fairness=false",
    "--runtime-config=flowcontrol.apiserver.k8s.io/v1=false,certificates.k8s.io/v1=false",
    "--profiling=false",
    "--etcd-count-metric-poll-period=0",
    "--etcd-db-metric-poll-interval=0",
    "--audit-log-maxsize=64",
    "--audit-log-maxbackup=1",
];

/// A handle to a kube-apiserver.
#[derive(Clone)]
pub struct ApiServer(Arc<Server>);

struct Server {
    sandbox: Weak<Shared>,
    name: String,
    dir: PathBuf,
    port: Port,
    url: String,
    flags: Vec<String>,
    certificate: Certificate,
    kubeconfig: PathBuf,
    config: Config,
    client: Client,
    control_plane: Client,
    process: Mutex<Option<Process>>,
}

impl Sandbox {
    /// Starts an API server with no controllers, under a prefix of its own in `etcd`.
    ///
    /// # Errors
    /// If the name is taken or unfit for a file, or the server does not start.
    pub async fn api_server(
        &self,
        etcd: &Etcd,
        name: &str,
        extra_flags: &[&str],
    ) -> Result<ApiServer, Error> {
        let dir = self.shared.folder(name)?;
        let write = |file: &str, text: &str| {
            let path = dir.join(file);
            std::fs::write(&path, text).map_err(Error::file("write", &path)).map(|()| path)
        };
        let file_flag = |flag: &str, file: &str, text: &str| {
            write(file, text).map(|_| format!("--{flag}={name}/{file}"))
        };
        let port = Port::reserve()?;
        let url = format!("https://{}", port.address());
        let certificate = self.certificate();
        let (admin_token, own_token) = (random_token()?, random_token()?);
        let (private, public) = signing_keys()?;
        let tokens = format!(
            "{admin_token},admin,admin,system:masters\n\
             {own_token},{CONTROL_PLANE},{CONTROL_PLANE},system:masters\n"
        );
        let mut flags = vec![
            format!("--etcd-servers={}", etcd.url),
            format!("--etcd-prefix=/{name}"),
            format!("--secure-port={}", port.address().port()),
            file_flag("tls-cert-file", "server.crt", &certificate.certificate_pem)?,
            file_flag("tls-private-key-file", "server.key", &certificate.key_pem)?,
            file_flag("token-auth-file", "tokens.csv", &tokens)?,
            file_flag("service-account-signing-key-file", "accounts.key", &private)?,
            file_flag("service-account-key-file", "accounts.pub", &public)?,
        ];
        if self.shared.is_tuned {
            let policy = audit::policy().to_string();
            flags.push(file_flag("audit-policy-file", "audit-policy.json", &policy)?);
            flags.push(format!("--audit-log-path={name}/audit.log"));
            flags.extend(TUNED_FLAGS.iter().map(|&flag| flag.to_owned()));
        }
        flags.extend(FLAGS.iter().chain(extra_flags).map(|&flag| flag.to_owned()));

        let admin = certificate.kubeconfig(name, &url, &admin_token);
        let own = certificate.kubeconfig(name, &url, &own_token);
        write("control-plane.kubeconfig", &own)?;
        write("ca.crt", &certificate.ca_pem)?;
        let (config, client) = connect(&admin).await?;
        let server = ApiServer(Arc::new(Server {
            sandbox: Arc::downgrade(&self.shared),
            name: name.to_owned(),
            kubeconfig: write("admin.kubeconfig", &admin)?,
            control_plane: connect(&own).await?.1,
            certificate: certificate.clone(),
            process: Mutex::default(),
            dir,
            port,
            url,
            flags,
            config,
            client,
        }));
        // The port stays reserved for as long as the server may run.
        self.shared.keep(server.clone());
        server.start().await?;
        Ok(server)
    }
}

impl ApiServer {
    /// The name that it was given.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// `https://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.0.url
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.0.port.address()
    }

    /// The administrator's kubeconfig, which refers to no other file.
    pub fn kubeconfig(&self) -> &Path {
        &self.0.kubeconfig
    }

    /// The text of a kubeconfig that reaches this server at `url`, such as a proxy's, with `token`.
    pub fn kubeconfig_for(&self, url: &str, token: &str) -> String {
        self.0.certificate.kubeconfig(self.name(), url, token)
    }

    /// The text of a kubeconfig with the rights that a pod of this service account would have, for a year.
    ///
    /// # Errors
    /// If there is no such account.
    pub async fn kubeconfig_of(&self, namespace: &str, account: &str) -> Result<String, Error> {
        const YEAR: u64 = 365 * 24 * 3600;
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let answer = self.create(&path, &json!({"spec": {"expirationSeconds": YEAR}})).await;
        let action = format!("get a token of {namespace}/{account}");
        let answer = answer.map_err(|cause| Error::Api { action, cause })?;
        Ok(self.kubeconfig_for(self.url(), answer["status"]["token"].as_str().unwrap_or_default()))
    }

    /// The administrator's settings, without retries.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// The administrator's client.
    pub fn client(&self) -> Client {
        self.0.client.clone()
    }

    /// Kills the server. What it stored stays in etcd, and its port stays reserved.
    pub async fn stop(&self) {
        let process = self.0.process.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(process) = process {
            process.kill().await;
        }
    }

    /// Starts the server again on the same port, unless it runs, and waits until it is ready.
    ///
    /// # Errors
    /// If it does not start, or its sandbox has ended.
    pub async fn start(&self) -> Result<(), Error> {
        let ready = || async {
            self.get("/readyz").await?;
            self.get("/api/v1/namespaces/kube-system").await?;
            self.get("/api/v1/namespaces/default").await
        };
        self.running()?.started(ready).await
    }

    /// The requests that it has answered, oldest first, but for those of the control plane itself.
    ///
    /// # Errors
    /// If the audit log cannot be read. In a sandbox that is [untuned](Sandbox::untuned), there is none.
    pub fn audit(&self) -> Result<Vec<Request>, Error> {
        let path = self.0.dir.join("audit.log");
        let log = std::fs::read(&path).map_err(Error::file("read", &path))?;
        Ok(audit::parse(&String::from_utf8_lossy(&log)))
    }

    pub(crate) fn control_plane(&self) -> Client {
        self.0.control_plane.clone()
    }

    pub(crate) fn control_plane_kubeconfig(&self) -> PathBuf {
        self.0.dir.join("control-plane.kubeconfig")
    }

    pub(crate) async fn get(&self, path: &str) -> Result<(), String> {
        let request = http::Request::get(path).body(Vec::new()).map_err(|e| e.to_string())?;
        within_deadline(self.0.control_plane.request_text(request)).await.map(drop)
    }

    pub(crate) async fn create(&self, path: &str, object: &Value) -> Result<Value, String> {
        let request =
            http::Request::post(path).header(http::header::CONTENT_TYPE, "application/json");
        let request = request.body(object.to_string().into_bytes()).map_err(|e| e.to_string())?;
        within_deadline(self.0.control_plane.request(request)).await
    }

    fn running(&self) -> Result<Process, Error> {
        let mut current = self.0.process.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(process) = current.as_ref().filter(|process| process.exited().is_none()) {
            return Ok(process.clone());
        }
        let name = format!("{}-apiserver", self.name());
        let Some(sandbox) = self.0.sandbox.upgrade() else {
            let reason = "its sandbox has ended".to_owned();
            return Err(Error::NotStarted { name, reason, log: String::new() });
        };
        let mut command = sandbox.command("kube-apiserver");
        command.args(&self.0.flags);
        Ok(current.insert(sandbox.spawn(&name, command)?).clone())
    }
}

impl fmt::Debug for ApiServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ApiServer({} at {})", self.name(), self.url())
    }
}

pub(crate) async fn within_deadline<T>(
    call: impl Future<Output = kube::Result<T>>,
) -> Result<T, String> {
    let answer = tokio::time::timeout(CALL_DEADLINE, call).await;
    answer.map_err(|_| "no answer in time".to_owned())?.map_err(|error| error.to_string())
}

pub(crate) async fn connect(kubeconfig: &str) -> Result<(Config, Client), Error> {
    fn failed(cause: impl fmt::Display) -> Error {
        Error::Api { action: "make a client".to_owned(), cause: cause.to_string() }
    }
    // It fails only if a provider is installed already.
    let _ = crypto().install_default();
    let kubeconfig: Kubeconfig = serde_json::from_str(kubeconfig).map_err(failed)?;
    let options = KubeConfigOptions::default();
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(failed)?;
    config.default_retry = false;
    // A proxy from the environment could not reach this machine's loopback.
    config.proxy_url = None;
    Ok((config.clone(), Client::try_from(config).map_err(failed)?))
}
