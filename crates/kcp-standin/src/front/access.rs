//! Who is calling, and what RBAC in a workspace lets them do.

use std::time::Duration;

use http::Method;
use http::request::Parts;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Refusal;
use super::listener::Presented;
use crate::Error;
use crate::json::Lenient;
use crate::kinds::LOGICAL_CLUSTERS;
use crate::state::State;
use crate::store::Server;

const ADMIN_GROUP: &str = "system:kcp:admin";
const AUTHENTICATED: &str = "system:authenticated";
const ACCOUNT_PREFIX: &str = "system:serviceaccount:";
const REQUIRED_GROUPS: &str = "authorization.kcp.io/required-groups";
const CALLER_EXTRA: &str = "standin-caller";
const EXPORT_EXTRA: &str = "standin-export";

/// Somebody with a valid token or certificate. Nobody is in `system:masters`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Caller {
    Admin,
    User { name: String, group: Option<String> },
    Account { home: String, namespace: String, name: String },
}

/// A caller as one workspace's API server is to see them.
#[derive(Debug)]
pub(crate) struct Identity {
    user: String,
    groups: Vec<String>,
    /// What admission needs to know, and the API server hands on to it.
    extras: Vec<(&'static str, String)>,
}

impl Caller {
    /// As long as an API server remembers a token.
    pub(crate) const REMEMBERED: Duration = Duration::from_secs(10);

    pub(crate) async fn of(state: &State, head: &Parts) -> Result<Self, Refusal> {
        if head.headers.keys().any(|name| name.as_str().starts_with("impersonate-")) {
            return Err(Refusal::forbidden("the kcp stand-in lets nobody impersonate"));
        }
        let presented = head.extensions.get::<Presented>();
        if let Some(user) = presented.and_then(|it| state.users.lock().get(&it.0).cloned()) {
            return Ok(user);
        }
        let header = head.headers.get("authorization").and_then(|value| value.to_str().ok());
        let unknown = || Refusal::new(401, "Unauthorized");
        let token = header.and_then(|value| value.strip_prefix("Bearer ")).ok_or_else(unknown)?;
        if token == state.admin_token {
            return Ok(Self::Admin);
        }
        if let Some(caller) = state.tokens.get(token) {
            return Ok(caller);
        }
        let caller = Self::account(state, token).await?.ok_or_else(unknown)?;
        state.tokens.put(token.to_owned(), caller.clone());
        Ok(caller)
    }

    /// A token holds its account's uid, so only the workspace that issued it accepts it.
    async fn account(state: &State, token: &str) -> Result<Option<Self>, Error> {
        let server = |(name, cluster): (&String, &crate::store::Cluster)| {
            Some((name.clone(), cluster.server.clone()?))
        };
        let servers: Vec<(String, Server)> =
            state.world.lock().clusters.iter().filter_map(server).collect();
        let mut nobody = Ok(None);
        for (home, server) in servers {
            let path = "/apis/authentication.k8s.io/v1/tokenreviews";
            match server.call(Method::POST, path, &json!({"spec": {"token": token}})).await {
                Ok(review) => {
                    let user =
                        review["status"]["user"]["username"].text().strip_prefix(ACCOUNT_PREFIX);
                    if let Some((namespace, name)) = user.and_then(|user| user.split_once(':')) {
                        return Ok(Some(Self::Account {
                            home,
                            namespace: namespace.into(),
                            name: name.into(),
                        }));
                    }
                }
                Err(error) => nobody = Err(error),
            }
        }
        nobody
    }

    /// The caller behind the `userInfo` of an AdmissionReview, and the export that they came through.
    pub(crate) fn from_review(user: &Value) -> Option<(Self, Option<(&str, &str)>)> {
        let caller = serde_json::from_str(user["extra"][CALLER_EXTRA][0].text()).ok()?;
        Some((caller, user["extra"][EXPORT_EXTRA][0].text().split_once('/')))
    }

    /// An account has its plain name only at home.
    pub(crate) fn identity(&self, cluster: &str) -> Identity {
        let mut groups = vec![AUTHENTICATED.to_owned()];
        let user = match self {
            Self::Admin => {
                groups.push(ADMIN_GROUP.into());
                "kcp-admin".to_owned()
            }
            Self::User { name, group } => {
                groups.extend(group.clone());
                name.clone()
            }
            Self::Account { home, namespace, name } => {
                groups.push(format!("system:cluster:{home}"));
                if home == cluster {
                    groups.extend([
                        "system:serviceaccounts".into(),
                        format!("system:serviceaccounts:{namespace}"),
                    ]);
                    format!("{ACCOUNT_PREFIX}{namespace}:{name}")
                } else {
                    format!("system:kcp:serviceaccount:{home}:{namespace}:{name}")
                }
            }
        };
        Identity { user, groups, extras: vec![(CALLER_EXTRA, json!(self).to_string())] }
    }

    /// Refuses a caller who lacks `access` to a workspace.
    pub(crate) async fn enter(&self, state: &State, cluster: &str) -> Result<(), Refusal> {
        let Identity { user, groups, .. } = self.identity(cluster);
        let enters = enters(state, cluster, &json!({"user": user, "groups": groups})).await?;
        if enters { Ok(()) } else { Err(Refusal::no_access()) }
    }

    /// Whether the caller has a verb on an APIExport, or on a subresource of it.
    pub(crate) async fn may(
        &self,
        state: &State,
        verb: &str,
        (cluster, export): (&str, &str),
        subresource: &str,
    ) -> Result<bool, Error> {
        let Identity { user, groups, .. } = self.identity(cluster);
        let asked = json!({
            "verb": verb, "group": "apis.kcp.io", "resource": "apiexports", "subresource": subresource, "name": export,
        });
        allows(
            state,
            cluster,
            &json!({"user": user, "groups": groups, "resourceAttributes": asked}),
        )
        .await
    }
}

impl Identity {
    /// With the warrant that a virtual workspace attaches, against which the consumer's RBAC is no barrier.
    pub(crate) fn through(mut self, (cluster, export): (&str, &str)) -> Self {
        self.groups.push(ADMIN_GROUP.into());
        self.extras.push((EXPORT_EXTRA, format!("{cluster}/{export}")));
        self
    }

    pub(crate) fn impersonate(&self, request: http::request::Builder) -> http::request::Builder {
        let request = request.header("impersonate-user", &self.user);
        let request = self
            .groups
            .iter()
            .fold(request, |request, group| request.header("impersonate-group", group));
        self.extras.iter().fold(request, |request, (key, value)| {
            request.header(format!("impersonate-extra-{key}"), value)
        })
    }
}

/// Whether the `user` and `groups` of a review may enter a workspace. Its own accounts always may.
pub(crate) async fn enters(state: &State, cluster: &str, subject: &Value) -> Result<bool, Error> {
    let home = &subject["extra"]["authentication.kcp.io/cluster-name"][0];
    if subject["user"].text().starts_with(ACCOUNT_PREFIX) && (home.is_null() || home == cluster) {
        return Ok(true);
    }
    if !has_required_groups(state, cluster, &subject["groups"]) {
        return Ok(false);
    }
    let access = json!({"path": "/", "verb": "access"});
    let spec = json!({"user": subject["user"], "groups": subject["groups"], "nonResourceAttributes": access});
    allows(state, cluster, &spec).await
}

/// A workspace may require one of several sets of groups, of all but service accounts and kcp's administrators.
fn has_required_groups(state: &State, cluster: &str, groups: &Value) -> bool {
    let world = state.world.lock();
    let itself = world.clusters.get(cluster).and_then(|it| it.get(LOGICAL_CLUSTERS, "cluster"));
    let required = itself.and_then(|it| it.metadata()["annotations"][REQUIRED_GROUPS].as_str());
    let has = |group: &str| groups.as_array().into_iter().flatten().any(|it| it == group);
    required
        .is_none_or(|sets| sets.split(';').chain([ADMIN_GROUP]).any(|it| it.split(',').all(has)))
}

/// Whether one of the warrants of a review's subject may do what the review asks about.
pub(crate) async fn is_warranted(
    state: &State,
    cluster: &str,
    spec: &Value,
) -> Result<bool, Error> {
    let warrants = spec["extra"]["authorization.kcp.io/warrant"].as_array().into_iter().flatten();
    for warrant in warrants.filter_map(|it| serde_json::from_str::<Value>(it.text()).ok()) {
        let mut asked = spec.clone();
        (asked["user"], asked["groups"]) = (warrant["user"].clone(), warrant["groups"].clone());
        if state.server(cluster)?.allows(&asked).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Verdicts are reused for the stand-in's lag, as changes of RBAC take a moment to count on kcp.
async fn allows(state: &State, cluster: &str, spec: &Value) -> Result<bool, Error> {
    let question = format!("{cluster}{spec}");
    if let Some(verdict) = state.verdicts.get(&question) {
        return Ok(verdict);
    }
    let verdict = state.server(cluster)?.allows(spec).await?;
    state.verdicts.put(question, verdict);
    Ok(verdict)
}
