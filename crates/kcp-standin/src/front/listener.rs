//! The stand-in's TLS addresses.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use berth_sandbox::Certificate;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::reply::{self, Refusal, Reply};
use super::{direct, virtual_workspace};
use crate::state::State;
use crate::{Error, Fault, Shard, admission};

const LARGEST_BODY: usize = 16 << 20;

/// What an address serves.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Door {
    Front,
    Shard(Shard),
    Admission,
}

/// The certificate that the client of a request has presented.
#[derive(Clone)]
pub(super) struct Presented(pub(super) Vec<u8>);

fn failed(error: impl Display) -> Error {
    Error::Tls(error.to_string())
}

pub(crate) fn der(pem: &str) -> Result<CertificateDer<'static>, Error> {
    CertificateDer::from_pem_slice(pem.as_bytes()).map_err(failed)
}

/// What presents a certificate to clients, and takes theirs if it is of the same authority.
pub(crate) fn acceptor(certificate: &Certificate) -> Result<TlsAcceptor, Error> {
    let chain = der(&certificate.certificate_pem)?;
    let key = PrivateKeyDer::from_pem_slice(certificate.key_pem.as_bytes()).map_err(failed)?;
    #[expect(deprecated, reason = "kube and rcgen use ring too, and this is loopback")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut authorities = rustls::RootCertStore::empty();
    authorities.add(der(&certificate.ca_pem)?).map_err(failed)?;
    let users = WebPkiClientVerifier::builder_with_provider(authorities.into(), provider.clone());
    let users = users.allow_unauthenticated().build().map_err(failed)?;
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|it| it.with_client_cert_verifier(users).with_single_cert(vec![chain], key));
    Ok(Arc::new(config.map_err(failed)?).into())
}

/// Answers on an address until the stand-in stops.
pub(crate) async fn serve(state: Arc<State>, door: Door, listener: TcpListener, tls: TlsAcceptor) {
    while let Some(accepted) = state.stopping.run_until_cancelled(listener.accept()).await {
        let Ok((stream, _)) = accepted else { continue };
        let connection = connection(state.clone(), door, stream, tls.clone());
        tokio::spawn(state.stopping.clone().run_until_cancelled_owned(connection));
    }
}

async fn connection(
    state: Arc<State>,
    door: Door,
    stream: TcpStream,
    tls: TlsAcceptor,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let stream = tls.accept(stream).await?;
    let presented = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    let (presented, stream) = (presented.map(|it| Presented(it.to_vec())), TokioIo::new(stream));
    let service = service_fn(|mut request: http::Request<Incoming>| {
        if let Some(presented) = &presented {
            request.extensions_mut().insert(presented.clone());
        }
        answer(state.clone(), door, request)
    });
    hyper::server::conn::http1::Builder::new()
        .serve_connection(stream, service)
        .await
        .map_err(io::Error::other)
}

/// An error drops the connection with no answer.
async fn answer(
    state: Arc<State>,
    door: Door,
    request: http::Request<Incoming>,
) -> io::Result<Reply> {
    if matches!(door, Door::Shard(shard) if state.strikes(Fault::ShardDown(shard))) {
        return Err(io::ErrorKind::ConnectionReset.into());
    }
    if let Door::Shard(shard) = door {
        state.hang(shard).await;
    }
    let (head, body) = request.into_parts();
    let Ok(body) = Limited::new(body, LARGEST_BODY).collect().await else {
        return Ok(Refusal::new(413, "the request is too large").into());
    };
    let body = body.to_bytes();
    let answer = match door {
        Door::Front => direct::answer(&state, &head, body).await,
        Door::Shard(shard) => virtual_workspace::answer(&state, shard, &head, body).await,
        Door::Admission => admission::answer(&state, head.uri.path(), &body)
            .await
            .map(|review| reply::json(200, &review)),
    };
    let reply = answer.unwrap_or_else(Reply::from);
    tracing::trace!(?door, method = %head.method, uri = %head.uri, status = %reply.status(), "answered");
    Ok(reply)
}
