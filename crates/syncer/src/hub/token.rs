//! What a ServiceAccount's token says of itself. Only the hub verifies it.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Deserialize;

pub(super) const DAY: i64 = 24 * 60 * 60;

/// The claims of a token, with times in Unix seconds.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(super) struct Claims {
    #[serde(rename = "sub")]
    pub(super) account: String,
    #[serde(rename = "iat")]
    issued: i64,
    #[serde(rename = "exp")]
    expires: i64,
}

impl Claims {
    pub(super) fn of(token: &str) -> Option<Self> {
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()
    }

    /// The least time until the next renewal. A hub may grant only short lives, and clocks may differ.
    pub(super) fn rest(&self) -> Duration {
        Duration::from_secs(
            (self.expires.saturating_sub(self.issued) / 2).clamp(1, DAY / 2).unsigned_abs(),
        )
    }

    pub(super) fn is_due(&self, now: i64) -> bool {
        now.saturating_sub(self.issued) >= DAY || self.expires.saturating_sub(now) < DAY
    }

    /// Whether it is for the same account, and was issued later or lasts longer.
    pub(super) fn supersedes(&self, other: &Self) -> bool {
        self.account == other.account && (self.issued, self.expires) > (other.issued, other.expires)
    }

    pub(super) fn has_expired(&self, now: i64) -> bool {
        now >= self.expires
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claims(lifetime: i64) -> Claims {
        let claims = format!(r#"{{"sub": "a", "iat": 100, "exp": {}}}"#, 100 + lifetime);
        Claims::of(&format!("head.{}.signature", URL_SAFE_NO_PAD.encode(claims))).unwrap()
    }

    #[test]
    fn a_token_is_renewed_daily_and_a_short_one_sooner() {
        assert!(!claims(30 * DAY).is_due(99 + DAY) && claims(30 * DAY).is_due(100 + DAY));
        assert!(claims(600).is_due(100));
        assert_eq!(claims(600).rest(), Duration::from_mins(5));
        assert_eq!(Claims::of("opaque"), None);
    }
}
