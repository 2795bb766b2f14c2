//! A client certificate, which takes the place of a service account's token.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::api::Api;
use crate::api::kinds::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING};
use crate::json::Parts;
use crate::{Error, rbac};

/// It ends the name of each binding for such a user. No target's name has a colon.
const SUFFIX: &str = ":certificate";
const COMMON_NAME: [u8; 3] = [0x55, 4, 3];

/// A certificate that the hub trusts, with its key.
#[derive(Clone)]
pub struct ClientCertificate {
    user: String,
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl ClientCertificate {
    /// Reads both from PEM files.
    ///
    /// # Errors
    /// If a file cannot be read, or the first is no certificate with a common name.
    pub fn read(certificate: &Path, key: &Path) -> Result<Self, Error> {
        let read = |path: &Path| {
            std::fs::read(path).map_err(|cause| {
                Error::Declined(format!("cannot read {}: {cause}", path.display()))
            })
        };
        let pem = read(certificate)?;
        let user = common_name(&String::from_utf8_lossy(&pem)).ok_or_else(|| {
            let path = certificate.display();
            Error::Declined(format!("{path} is no PEM certificate with a common name"))
        })?;
        Ok(Self { user, certificate: pem, key: read(key)? })
    }

    /// The name by which a server knows its holder.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The `user` of a kubeconfig.
    pub(crate) fn entry(&self) -> Value {
        let [certificate, key] = [&self.certificate, &self.key].map(|it| STANDARD.encode(it));
        json!({"client-certificate-data": certificate, "client-key-data": key})
    }
}

/// Leaves out the key.
impl std::fmt::Debug for ClientCertificate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClientCertificate").field("user", &self.user).finish_non_exhaustive()
    }
}

/// The bindings that give a user what those among `objects` give an account, and entry to the workspace.
///
/// `holder` names the account's cluster-wide binding.
pub(crate) fn bindings(objects: &[Value], account: &Value, holder: &str, user: &str) -> Vec<Value> {
    let own = objects.iter().filter(|it| it.items("/subjects").contains(account));
    let access = CLUSTER_ROLE.bare("", "system:kcp:workspace:access");
    let entry = rbac::binding("", &format!("{holder}:access"), &access, account);
    own.chain([&entry]).map(|it| twin(it, user)).collect()
}

/// A binding like this one, for a user.
pub(crate) fn twin(binding: &Value, user: &str) -> Value {
    let mut twin = binding.clone();
    twin["metadata"]["name"] = format!("{}{SUFFIX}", binding.name()).into();
    twin["subjects"] = json!([rbac::user(user)]);
    twin
}

/// The user who has been given the [`bindings`] of this `holder`, if any.
pub(crate) async fn bound_user(api: &Api, holder: &str) -> Result<Option<String>, Error> {
    let binding = api.get(CLUSTER_ROLE_BINDING, "", &format!("{holder}{SUFFIX}")).await?;
    Ok(binding.map(|it| it.text("/subjects/0/name").to_owned()))
}

/// That of the subject of the first certificate.
fn common_name(pem: &str) -> Option<String> {
    let (body, _) = pem.split_once("-----BEGIN CERTIFICATE-----")?.1.split_once("-----")?;
    let der = STANDARD.decode(body.split_whitespace().collect::<String>()).ok()?;
    let (_, signed) = elements(elements(&der).next()?.1).next()?;
    // The version is optional. The serial number, the algorithm, the issuer and the validity follow.
    let (_, subject) = elements(signed).filter(|(tag, _)| *tag != 0xa0).nth(4)?;
    let attributes = elements(subject).flat_map(|(_, set)| elements(set));
    let named = attributes.filter_map(|(_, attribute)| {
        let mut parts = elements(attribute);
        (parts.next()?.1 == COMMON_NAME).then(|| parts.next())?
    });
    String::from_utf8(named.last()?.1.to_vec()).ok().filter(|it| !it.is_empty())
}

/// The tag and the contents of each element of some DER, as far as it is well formed.
fn elements(mut der: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let ([tag, size], rest) = der.split_first_chunk()?;
        let (length, rest) = if *size < 0x80 {
            (usize::from(*size), rest)
        } else {
            let (digits, rest) = rest.split_at_checked(usize::from(size & 0x7f))?;
            let add = |sum: usize, digit: &u8| sum.checked_mul(256)?.checked_add((*digit).into());
            (digits.iter().try_fold(0, add)?, rest)
        };
        let contents;
        (contents, der) = rest.split_at_checked(length)?;
        Some((*tag, contents))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_no_certificate_has_no_name() {
        for der in [&[][..], &[0x30, 0x84, 0xff, 0xff, 0xff, 0xff], &[0x30, 2, 0x30, 0]] {
            let body = STANDARD.encode(der);
            let pem = format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----");
            assert_eq!(common_name(&pem), None);
        }
    }
}
