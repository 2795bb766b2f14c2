//! Keeps the controller's token fresh, and in its kubeconfig for the next start.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use berth_placement_api::layout::{CONTROLLER, SYSTEM_NAMESPACE};
use serde_json::json;

use crate::{ApiClient, Collection, Error, Hub, Renewal, Settings, Token};

/// How soon a kubeconfig that was replaced is noticed.
const INTERVAL: Duration = Duration::from_secs(10);
const SETTINGS: Settings = Settings::with_deadline(Duration::from_secs(30));
const CURE: &str = "`berth init --controller-kubeconfig-out FILE` writes a new kubeconfig";

/// Where a hub's kubeconfig was read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub(crate) path: Option<PathBuf>,
    pub(crate) context: Option<String>,
}

impl Origin {
    async fn token(&self) -> Option<Token> {
        Token::of(&crate::config(self.path.as_deref(), self.context.as_deref()).await.ok()?)
    }

    /// The file that has this token in it, and its text.
    fn holding(&self, token: &Token) -> Option<(PathBuf, String)> {
        let files = match (&self.path, std::env::var_os("KUBECONFIG")) {
            (Some(path), _) => vec![path.clone()],
            (None, Some(paths)) => std::env::split_paths(&paths).collect(),
            (None, None) => vec![std::env::home_dir()?.join(".kube/config")],
        };
        let read = |path: PathBuf| fs::read_to_string(&path).ok().map(|text| (path, text));
        files.into_iter().filter_map(read).find(|(_, text)| text.contains(token.text()))
    }
}

/// Renews the token of a hub's clients for ever, if it is one of the controller's account that expires.
///
/// Each new one is written to the kubeconfig that the hub was [connected](Hub::connect) by. If that is mounted
/// from a `secret` of this pod's namespace, it is written there. Any other credentials are their owner's to renew.
pub async fn keep_token_fresh(hub: Hub, secret: Option<String>) {
    let mut keeper = Keeper { hub, secret, renewal: Renewal::default(), stored: None };
    let mut last_error = None;
    while let Some(token) = keeper.hub.token().filter(|it| it.is_of(SYSTEM_NAMESPACE, CONTROLLER)) {
        let error = keeper.check(token).await.err();
        if let Some(error) = error.as_ref().filter(|_| error != last_error) {
            tracing::warn!(error, "cannot keep the hub's token fresh; trying again");
        }
        last_error = error;
        tokio::time::sleep(INTERVAL).await;
    }
}

struct Keeper {
    hub: Hub,
    secret: Option<String>,
    renewal: Renewal,
    /// What this process last stored. A mounted Secret shows it only after a while.
    stored: Option<Token>,
}

impl Keeper {
    async fn check(&mut self, mut token: Token) -> Result<(), String> {
        let origin = self.hub.origin().cloned();
        let kept = match &origin {
            Some(origin) => origin.token().await,
            None => None,
        };
        if let Some(newer) = kept.clone().filter(|it| it.supersedes(&token)) {
            token = self.switch_to(newer);
        }
        let client = ApiClient::<Error>::new(self.hub.client(), SETTINGS);
        match self.renewal.renew(&client, &token).await {
            Ok(Some(renewed)) => token = self.switch_to(renewed),
            Ok(None) => {}
            Err(error) if matches!(error.code(), Some(401 | 403)) => {
                return Err(format!("{error}; {CURE}"));
            }
            Err(error) => return Err(error.to_string()),
        }
        let stale = kept.filter(|it| token.supersedes(it) && self.stored.as_ref() != Some(&token));
        let Some((origin, stale)) = origin.zip(stale) else { return Ok(()) };
        let Some((path, text)) = origin.holding(&stale) else { return Ok(()) };
        let text = text.replace(stale.text(), token.text());
        let failure = match &self.secret {
            Some(name) => {
                store(name, &path, &text).await.err().map(|it| format!("the Secret {name}: {it}"))
            }
            None => replace(&path, &text).err().map(|it| format!("{}: {it}", path.display())),
        };
        if let Some(failure) = failure {
            return Err(format!(
                "cannot write it to {failure}; once the old one has expired, a restart is locked out"
            ));
        }
        self.stored = Some(token);
        Ok(())
    }

    fn switch_to(&self, token: Token) -> Token {
        self.hub.use_token(token.clone());
        tracing::info!("using a new token for the hub");
        token
    }
}

/// In one step, since another controller may be reading it.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    let draft = path.with_extension(format!("{:x}", fastrand::u64(..)));
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(&draft)?;
    let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
    written.and_then(|()| fs::rename(&draft, &path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// The key of a mounted Secret is the name of its file.
async fn store(secret: &str, mounted: &Path, text: &str) -> Result<(), String> {
    let config = crate::config(None, None).await.map_err(|it| it.to_string())?;
    let secrets = Collection::new("v1", "secrets").in_namespace(&config.default_namespace);
    let client =
        ApiClient::<Error>::new(crate::client(config).map_err(|it| it.to_string())?, SETTINGS);
    let key = mounted.file_name().unwrap_or_default().to_string_lossy();
    let patch = json!({"data": {key: STANDARD.encode(text)}});
    // A refusal may quote the token.
    client.patch(&secrets.path_of(secret), &patch).await.map(drop).map_err(|error| {
        error.status().map_or_else(|| error.to_string(), |it| format!("{} {}", it.code, it.reason))
    })
}
