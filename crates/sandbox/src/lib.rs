//! Real Kubernetes control planes on loopback, for the demo and the tests.
//!
//! A [`Sandbox`] runs etcd, kube-apiserver, kube-controller-manager and kube-scheduler. No container runs:
//! a stand-in for the kubelet reports on the pods, by the rules that [`Member`] lists. When the sandbox is
//! dropped, or its owner is killed, its processes end and its directory is removed.
//!
//! ```no_run
//! use berth_sandbox::{Node, Programs, Sandbox};
//!
//! # async fn example() -> Result<(), berth_sandbox::Error> {
//! let sandbox = Sandbox::new(&Programs::find().await?)?;
//! let hub = sandbox.hub("hub").await?;
//! let member = sandbox.member("fra-1", &[Node::new("node-1", "8", "32Gi")]).await?;
//! println!("{} and {}", hub.kubeconfig().display(), member.kubeconfig().display());
//! # Ok(())
//! # }
//! ```

mod api_server;
mod audit;
mod credentials;
mod error;
mod etcd;
mod guardian;
mod kcp;
mod kubelet;
mod member;
mod port;
mod process;
mod programs;
mod proxy;
mod sandbox;

pub use crate::api_server::ApiServer;
pub use crate::audit::Request;
pub use crate::credentials::{Certificate, ClientCertificate, random_token};
pub use crate::error::Error;
pub use crate::etcd::Etcd;
pub use crate::kcp::{Kcp, KcpPrograms};
pub use crate::kubelet::Readiness;
pub use crate::member::{Member, Node};
pub use crate::port::Port;
pub use crate::process::{Process, Signal};
pub use crate::programs::Programs;
pub use crate::proxy::Proxy;
pub use crate::sandbox::Sandbox;
