//! From what the member shows to a share's report, and when that is worth a write. No I/O.

pub(crate) mod custom;
mod health;
mod observed_object;
mod pod;
mod prune;
mod summary;
mod throttle;

pub(crate) use self::health::{Health, ReadinessGate};
pub(crate) use self::observed_object::{ObservedObject, Outcome};
pub(crate) use self::pod::pod_trouble;
pub(crate) use self::prune::DeferredPrune;
pub(crate) use self::summary::{hold_ready, of_removal, of_share, of_unfollowed, ready_revision};
pub(crate) use self::throttle::{ReportThrottle, steady};
