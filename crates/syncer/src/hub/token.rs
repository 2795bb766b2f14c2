//! What a ServiceAccount's token says of itself. Only the hub verifies it.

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
    pub(super) issued: i64,
    #[serde(rename = "exp")]
    expires: i64,
}

impl Claims {
    pub(super) fn of(token: &str) -> Option<Self> {
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()
    }

    /// A day, unless the hub grants only short lives.
    pub(super) fn renewal_period(&self) -> i64 {
        (self.expires.saturating_sub(self.issued) / 2).clamp(1, DAY)
    }

    pub(super) fn is_due(&self, now: i64) -> bool {
        now.saturating_sub(self.issued) >= self.renewal_period()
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
    fn a_token_is_renewed_daily_or_at_half_its_life() {
        assert!(!claims(30 * DAY).is_due(99 + DAY) && claims(30 * DAY).is_due(100 + DAY));
        assert!(!claims(600).is_due(399) && claims(600).is_due(400));
        assert_eq!(Claims::of("opaque"), None);
    }
}
