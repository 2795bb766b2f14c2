//! Whether a controller of the first release still leads. It would go on changing the bindings.

use std::time::Duration;

use berth_placement_api::Timestamp;
use berth_placement_api::layout::{CONTROLLER, SYSTEM_NAMESPACE};
use serde_json::Value;

use crate::api::Api;
use crate::api::kinds::{ALLOCATION, LEASE};
use crate::error::if_allowed;
use crate::json::Parts;
use crate::patience::Patience;
use crate::{Error, Note, Notes};

/// Long enough for a new leader to claim a page.
const AWAITED_FOR: Duration = Duration::from_secs(10);

/// A new leader writes its term into every target's pages at once, so a leader whose term no page has is an old one.
pub(super) async fn check_is_not_old(
    home: &Api,
    provider: &Api,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let mut patience = Patience::new(AWAITED_FOR, notes);
    loop {
        let Some(lease) = if_allowed(home.get(LEASE, SYSTEM_NAMESPACE, CONTROLLER).await)? else {
            notes(Note::Warning(
                "you may not read the controller's Lease, so this cannot check that the old \
                 controller has stopped"
                    .to_owned(),
            ));
            return Ok(());
        };
        let lease = lease.unwrap_or_default();
        let Some(term) = current_term(&lease, Timestamp::now()) else { return Ok(()) };
        if provider.list(ALLOCATION, "", "").await?.iter().any(|it| it["spec"]["term"] == term) {
            return Ok(());
        }
        let leader = lease.text("/spec/holderIdentity");
        if patience.wait_for(&format!("the controller {leader} to claim a target")).await.is_err() {
            return Err(Error::Declined(format!(
                "the controller {leader} leads, and has written no TargetAllocation, so it seems to \
                 be an old one: stop it or replace it, and then run this again"
            )));
        }
    }
}

/// The term of a Lease that is held, which is the second in which it was acquired.
fn current_term(lease: &Value, now: Timestamp) -> Option<i64> {
    let second = |field| lease.text(field).parse().ok().map(Timestamp::as_second);
    let age = now.as_second() - second("/spec/renewTime")?;
    let is_held = !lease.text("/spec/holderIdentity").is_empty()
        && age <= lease["spec"]["leaseDurationSeconds"].as_i64()?;
    second("/spec/acquireTime").filter(|_| is_held)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_that_is_released_or_has_run_out_has_no_term() {
        let term = |holder: &str, now| {
            let lease = serde_json::json!({"spec": {
                "holderIdentity": holder, "leaseDurationSeconds": 15,
                "acquireTime": "1970-01-01T00:00:07.5Z", "renewTime": "1970-01-01T00:01:00Z",
            }});
            current_term(&lease, Timestamp::from_second(now).unwrap())
        };
        assert_eq!([term("a", 70), term("", 70), term("a", 80)], [Some(7), None, None]);
    }
}
