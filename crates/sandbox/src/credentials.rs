//! Keys, certificates and tokens. All are made anew for each sandbox.

use std::fmt::{self, Write};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use serde_json::{Value, json};

use crate::Error;

/// A server's certificate for `127.0.0.1` and `localhost`, from the sandbox's own authority.
#[derive(Clone)]
#[non_exhaustive]
pub struct Certificate {
    /// The authority that clients trust.
    pub ca_pem: String,
    /// The server's certificate.
    pub certificate_pem: String,
    /// The server's private key, as PKCS #8.
    pub key_pem: String,
    authority: Arc<CertifiedIssuer<'static, KeyPair>>,
}

/// A user's certificate, from the same authority.
#[derive(Clone)]
#[non_exhaustive]
pub struct ClientCertificate {
    /// The certificate.
    pub certificate_pem: String,
    /// Its private key, as PKCS #8.
    pub key_pem: String,
}

impl Certificate {
    /// The text of a kubeconfig that trusts the authority. Its cluster, user and context are all called `name`.
    pub fn kubeconfig(&self, name: &str, url: &str, token: &str) -> String {
        self.kubeconfig_of(name, url, &json!({"token": token}))
    }

    /// The same for a user who has a certificate.
    pub fn kubeconfig_with(&self, name: &str, url: &str, user: &ClientCertificate) -> String {
        let [certificate, key] =
            [&user.certificate_pem, &user.key_pem].map(|it| BASE64_STANDARD.encode(it));
        let user = json!({"client-certificate-data": certificate, "client-key-data": key});
        self.kubeconfig_of(name, url, &user)
    }

    /// A certificate by which a server that trusts the authority knows a user, and a group of theirs.
    ///
    /// # Errors
    /// If no key can be made.
    pub fn issue_to(&self, user: &str, group: Option<&str>) -> Result<ClientCertificate, Error> {
        let mut client = CertificateParams::default();
        client.distinguished_name.push(DnType::CommonName, user);
        if let Some(group) = group {
            client.distinguished_name.push(DnType::OrganizationName, group);
        }
        client.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        client.use_authority_key_identifier_extension = true;
        let issued = KeyPair::generate().and_then(|key| {
            let certificate_pem = client.signed_by(&key, &self.authority)?.pem();
            Ok(ClientCertificate { certificate_pem, key_pem: key.serialize_pem() })
        });
        issued.map_err(|error| Error::Credentials(error.to_string()))
    }

    fn kubeconfig_of(&self, name: &str, url: &str, user: &Value) -> String {
        let authority = BASE64_STANDARD.encode(&self.ca_pem);
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": {"server": url, "certificate-authority-data": authority}}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        });
        format!("{config:#}\n")
    }

    /// A new authority, and a server's certificate of it.
    ///
    /// # Errors
    /// If a key cannot be made.
    pub fn generate() -> Result<Self, Error> {
        Self::issue().map_err(|error| Error::Credentials(error.to_string()))
    }

    fn issue() -> Result<Self, rcgen::Error> {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "berth sandbox authority");
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let mut server = CertificateParams::new(["127.0.0.1", "localhost"].map(String::from))?;
        server.distinguished_name.push(DnType::CommonName, "berth sandbox");
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        server.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok(Self {
            ca_pem: authority.pem(),
            certificate_pem: server.signed_by(&key, &authority)?.pem(),
            key_pem: key.serialize_pem(),
            authority: Arc::new(authority),
        })
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificate").finish_non_exhaustive()
    }
}

impl fmt::Debug for ClientCertificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientCertificate").finish_non_exhaustive()
    }
}

/// The private and the public key, as PEM, with which one server signs its accounts' tokens.
pub(crate) fn signing_keys() -> Result<(String, String), Error> {
    let key = KeyPair::generate().map_err(|error| Error::Credentials(error.to_string()))?;
    Ok((key.serialize_pem(), key.public_key_pem()))
}

/// A bearer token that cannot be guessed.
///
/// # Errors
/// If the operating system gives no random bytes.
pub fn random_token() -> Result<String, Error> {
    let mut bytes = [0; 24];
    let filled = crypto().secure_random.fill(&mut bytes);
    filled.map_err(|_| Error::Credentials("the system gives no random bytes".to_owned()))?;
    Ok(hex(&bytes))
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is the provider that kube uses"
)]
pub(crate) fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}
