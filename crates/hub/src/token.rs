//! The token of a service account, and its renewal. Only the hub verifies it.

use std::fmt;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use berth_placement_api::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{ApiClient, Collection, Error};

const HOUR: i64 = 60 * 60;
const DAY: i64 = 24 * HOUR;

/// A token that expires, and what it says of itself.
#[derive(Clone, PartialEq, Eq)]
pub struct Token {
    text: String,
    namespace: String,
    account: String,
    /// In Unix seconds.
    issued: i64,
    expires: i64,
}

impl Token {
    /// How long the tokens of berth's accounts last, unless the hub grants less.
    pub const LIFE: Duration = Duration::from_hours(30 * 24);

    /// Gives `None` for any other kind of token.
    pub fn read(text: &str) -> Option<Self> {
        let claims = URL_SAFE_NO_PAD.decode(text.split('.').nth(1)?).ok()?;
        let claims: Value = serde_json::from_slice(&claims).ok()?;
        let (namespace, account) =
            claims["sub"].as_str()?.strip_prefix("system:serviceaccount:")?.split_once(':')?;
        Some(Self {
            text: text.to_owned(),
            namespace: namespace.to_owned(),
            account: account.to_owned(),
            issued: claims["iat"].as_i64()?,
            expires: claims["exp"].as_i64()?,
        })
    }

    /// The one that is written in a kubeconfig. A pod's own is in a file, which its kubelet renews.
    pub(crate) fn of(config: &kube::Config) -> Option<Self> {
        Self::read(json!(config.auth_info)["token"].as_str()?)
    }

    /// The token itself, which is a secret.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it is a token of this service account.
    pub fn is_of(&self, namespace: &str, account: &str) -> bool {
        self.namespace == namespace && self.account == account
    }

    /// Whether it is for the same account, and was issued later or lasts longer.
    pub fn supersedes(&self, other: &Self) -> bool {
        self.is_of(&other.namespace, &other.account)
            && (self.issued, self.expires) > (other.issued, other.expires)
    }

    /// Whether its time is up, by this machine's clock.
    pub fn has_expired(&self) -> bool {
        Timestamp::now().as_second() >= self.expires
    }

    fn life(&self) -> i64 {
        self.expires.saturating_sub(self.issued)
    }

    /// The least time until the next renewal. A hub may grant only short lives, and clocks may differ.
    fn rest(&self) -> Duration {
        Duration::from_secs((self.life() / 2).clamp(1, HOUR).unsigned_abs())
    }

    /// Early, so that its holder can be away for nearly all of its life.
    fn is_due(&self, now: i64) -> bool {
        now.saturating_sub(self.issued) >= (self.life() / 30).min(DAY)
            || self.expires.saturating_sub(now) < DAY
    }
}

/// Leaves out the text.
impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("account", &self.account).finish_non_exhaustive()
    }
}

/// Paces the renewals of one account's token.
#[derive(Debug, Default)]
pub struct Renewal {
    not_before: Option<Instant>,
}

impl Renewal {
    /// Asks the hub for the token's successor, if that is due.
    ///
    /// # Errors
    /// If the hub refuses, or cannot be reached.
    pub async fn renew<E: From<Error>>(
        &mut self,
        hub: &ApiClient<E>,
        token: &Token,
    ) -> Result<Option<Token>, E> {
        let is_resting = self.not_before.is_some_and(|it| Instant::now() < it);
        if is_resting || !token.is_due(Timestamp::now().as_second()) {
            return Ok(None);
        }
        let accounts = Collection::new("v1", "serviceaccounts").in_namespace(&token.namespace);
        let request = json!({
            "apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest",
            "spec": {"expirationSeconds": Token::LIFE.as_secs()},
        });
        let granted = hub.post(&(accounts.path_of(&token.account) + "/token"), &request).await?;
        let renewed = granted["status"]["token"].as_str().and_then(Token::read);
        self.not_before = Some(Instant::now() + renewed.as_ref().unwrap_or(token).rest());
        Ok(renewed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token(life: i64) -> Token {
        let claims = json!({"sub": "system:serviceaccount:a:b", "iat": 100, "exp": 100 + life});
        let claims = URL_SAFE_NO_PAD.encode(claims.to_string());
        Token::read(&format!("head.{claims}.signature")).unwrap()
    }

    #[test]
    fn a_token_is_renewed_daily_and_a_short_one_sooner() {
        assert!(!token(30 * DAY).is_due(99 + DAY) && token(30 * DAY).is_due(100 + DAY));
        assert!(token(600).is_due(100));
        assert_eq!(token(600).rest(), Duration::from_mins(5));
        assert_eq!(Token::read("opaque"), None);
    }

    #[test]
    fn a_token_that_a_hub_caps_at_a_day_or_two_is_never_two_hours_old() {
        for life in [DAY, 2 * DAY] {
            assert!(token(life).is_due(100 + 2 * HOUR));
            assert!(token(life).rest() <= Duration::from_hours(1));
        }
    }
}
