//! From what the member shows to a share's report, and when that is worth a write. No I/O.

pub(crate) mod custom;
mod health;
mod pace;
mod pod;
mod replacement;
mod standing;
mod summary;

pub(crate) use self::health::{Awaits, Health};
pub(crate) use self::pace::{Pace, steady};
pub(crate) use self::pod::pod_trouble;
pub(crate) use self::replacement::Retained;
pub(crate) use self::standing::{Outcome, Standing};
pub(crate) use self::summary::{hold_ready, of_removal, of_share, of_unfollowed, ready_revision};
