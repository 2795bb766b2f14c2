//! TCP ports that no other sandbox takes, even while the server on one is stopped.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

use crate::Error;

/// Below the ports that kernels give to outgoing connections, and below Kubernetes' node ports.
const RANGE: Range<u16> = 20_000..30_000;

/// A free TCP port on loopback. No other sandbox on this machine gets it until this is dropped.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    /// The UDP port of the same number is the lock: it needs no file, and ends with its owner.
    _lock: UdpSocket,
}

impl Port {
    pub(crate) fn reserve() -> Result<Self, Error> {
        let first = fastrand::u16(RANGE);
        let free = (first..RANGE.end).chain(RANGE.start..first).find_map(Self::take);
        free.ok_or_else(|| Error::io("find a free port")(io::ErrorKind::AddrInUse.into()))
    }

    fn take(number: u16) -> Option<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let lock = UdpSocket::bind(address).ok()?;
        TcpListener::bind(address).ok()?;
        Some(Self { address, _lock: lock })
    }

    /// `127.0.0.1` and the port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserved_port_is_not_given_out_again() {
        let port = Port::reserve().unwrap();
        assert!(Port::take(port.address().port()).is_none());
    }

    #[test]
    fn a_port_that_something_listens_on_is_passed_over() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        assert!(Port::take(listener.local_addr().unwrap().port()).is_none());
    }
}
