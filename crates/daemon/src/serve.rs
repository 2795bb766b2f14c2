//! `/metrics`, `/healthz` and `/readyz`.

use std::str::FromStr;
use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::{Daemon, Error, Registry};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Where to listen, as Kubernetes' controllers write it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    /// `0`
    Off,
    /// `:8080`
    Everywhere(u16),
    /// `127.0.0.1:8080`
    Host(String),
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.rsplit_once(':').map(|(host, port)| (host, port.parse())) {
            None if text == "0" => Ok(Self::Off),
            Some(("", Ok(port))) => Ok(Self::Everywhere(port)),
            Some((_, Ok(_))) => Ok(Self::Host(text.to_owned())),
            _ => Err("write HOST:PORT, or :PORT for every interface, or 0 for none"),
        }
    }
}

pub(crate) async fn start(
    metrics_at: Option<&Address>,
    probes_at: Option<&Address>,
    registry: Registry,
    daemon: Daemon,
) -> Result<(), Error> {
    let registry = Arc::new(registry);
    let metrics = Router::new().route(
        "/metrics",
        get(move || {
            let mut text = String::new();
            let encoded = prometheus_client::encoding::text::encode(&mut text, &registry);
            let status = encoded.map_or(StatusCode::INTERNAL_SERVER_ERROR, |()| StatusCode::OK);
            std::future::ready((status, [(CONTENT_TYPE, OPEN_METRICS)], text))
        }),
    );
    let readiness = move || {
        let not_ready = (StatusCode::SERVICE_UNAVAILABLE, "not ready\n");
        std::future::ready(if daemon.is_ready() { (StatusCode::OK, "ok\n") } else { not_ready })
    };
    let probes =
        Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(readiness));
    if metrics_at == probes_at {
        return listen("--metrics-bind-address", metrics_at, metrics.merge(probes)).await;
    }
    listen("--metrics-bind-address", metrics_at, metrics).await?;
    listen("--health-probe-bind-address", probes_at, probes).await
}

async fn listen(
    flag: &'static str,
    address: Option<&Address>,
    routes: Router,
) -> Result<(), Error> {
    let (address, bound) = match address {
        None | Some(Address::Off) => return Ok(()),
        Some(Address::Host(address)) => (address.clone(), TcpListener::bind(address).await),
        Some(Address::Everywhere(port)) => {
            // The first takes IPv4 too, on a machine that has IPv6.
            let both = [([0_u16; 8], *port).into(), ([0_u8; 4], *port).into()];
            (format!(":{port}"), TcpListener::bind::<&[std::net::SocketAddr]>(&both).await)
        }
    };
    let listener = bound.map_err(|cause| Error::Listen { flag, address, cause })?;
    if let Ok(address) = listener.local_addr() {
        tracing::info!(%address, flag, "listening");
    }
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_other_controllers_read_them() {
        assert_eq!(":8080".parse(), Ok(Address::Everywhere(8080)));
        assert_eq!("0".parse(), Ok(Address::Off));
        assert_eq!("[::1]:80".parse(), Ok(Address::Host("[::1]:80".into())));
        for text in ["", "8080", "localhost", ":http", ":65536"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
