//! The identities of berth's exports. kcp stores tenants' objects under them, so a new one hides them all.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use berth_placement_api::layout::SYSTEM_NAMESPACE;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::exports::{EXPORTS, INTEROP};
use crate::Error;
use crate::api::Api;
use crate::api::kinds::{CONFIG_MAP, DECISION, EXPORT, SECRET};
use crate::error::or_unserved;
use crate::json::Parts;

/// Where kcp keeps the key of each export, in a Secret of the export's name.
const KEYS: &str = "kcp-system";
/// The ConfigMap with the hash that each export had at the last `init`.
const RECORD: &str = "berth-identities";

/// Refuses if an export has, or would get, another identity than the one that placements were decided under.
pub(super) async fn check(api: &Api) -> Result<(), Error> {
    let record = api.get(CONFIG_MAP, SYSTEM_NAMESPACE, RECORD).await?.unwrap_or_default();
    let (mut secrets, mut remade) = (Vec::new(), Vec::new());
    for name in EXPORTS.map(|it| it.name) {
        let recorded = record["data"][name].as_str();
        let export = api.get(EXPORT, "", name).await?;
        let hash = match &export {
            Some(export) => export["status"]["identityHash"].as_str().map(str::to_owned),
            None => api.get(SECRET, KEYS, name).await?.as_ref().map(hash_of),
        };
        let is_lost = match (recorded, hash) {
            (Some(recorded), Some(hash)) => recorded != hash,
            // The first release lacked the optional one.
            (_, None) => export.is_none() && (recorded.is_some() || name != INTEROP.name),
            (None, Some(_)) => false,
        };
        if is_lost {
            secrets.push(format!("{KEYS}/{name}"));
            remade.extend(export.map(|_| name));
        }
    }
    if secrets.is_empty() || or_unserved(api.list(DECISION, SYSTEM_NAMESPACE, "").await)?.is_empty()
    {
        return Ok(());
    }
    let first = match &remade[..] {
        [] => String::new(),
        names => format!("delete the APIExport that has a new one ({}), ", names.join(", ")),
    };
    Err(Error::Declined(format!(
        "placements are running, and the identity of an APIExport is lost: under a new one, kcp hides \
         every object that workspaces have stored through it. To get the old one back, {first}restore \
         the Secret {} in this workspace from a backup, and run `berth init` again. If there is no \
         backup, give --new-identity, and have every tenant and provider apply its objects again",
        secrets.join(" and ")
    )))
}

/// Notes the identities that the exports have now.
pub(super) async fn record(api: &Api) -> Result<(), Error> {
    let mut hashes = Map::new();
    for name in EXPORTS.map(|it| it.name) {
        let export = api.require(EXPORT, "", name).await?;
        hashes.insert(name.to_owned(), export.text("/status/identityHash").into());
    }
    api.apply(&CONFIG_MAP.object(SYSTEM_NAMESPACE, RECORD, json!({"data": hashes})), false).await?;
    Ok(())
}

fn hash_of(secret: &Value) -> String {
    let key = STANDARD.decode(secret.text("/data/key")).unwrap_or_default();
    Sha256::digest(key).iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}
