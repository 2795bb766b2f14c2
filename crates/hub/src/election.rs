//! Leader election by a Lease. Every write is a compare-and-swap, and no two machines' clocks are compared.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use http::Method;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::{Collection, Error, call};

/// The timers of an [`Election`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    lease_duration: Duration,
    renew_deadline: Duration,
    retry_period: Duration,
}

impl Timing {
    /// Others wait `lease_duration` for a silent leader, which itself gives up after `renew_deadline`.
    /// Everybody tries once in `retry_period`.
    ///
    /// # Errors
    /// Unless each is longer than the next, and the last is more than zero.
    pub fn new(
        lease_duration: Duration,
        renew_deadline: Duration,
        retry_period: Duration,
    ) -> Result<Self, Error> {
        if lease_duration > renew_deadline
            && renew_deadline > retry_period
            && !retry_period.is_zero()
        {
            return Ok(Self { lease_duration, renew_deadline, retry_period });
        }
        Err(Error::Config(format!(
            "the lease duration ({lease_duration:?}) must be longer than the renew deadline \
             ({renew_deadline:?}), that longer than the retry period ({retry_period:?}), and that more than zero"
        )))
    }
}

impl Default for Timing {
    fn default() -> Self {
        let [lease_duration, renew_deadline, retry_period] = [15, 10, 2].map(Duration::from_secs);
        Self { lease_duration, renew_deadline, retry_period }
    }
}

/// One candidate for one Lease.
#[derive(Clone)]
pub struct Election {
    client: Client,
    leases: Collection,
    name: String,
    identity: String,
    timing: Timing,
}

impl fmt::Debug for Election {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Election")
            .field("name", &self.name)
            .field("identity", &self.identity)
            .finish_non_exhaustive()
    }
}

impl Election {
    /// A candidate, whose `identity` no other may have. It needs `get`, `create` and `update` on the Lease.
    pub fn new(
        client: Client,
        namespace: &str,
        name: &str,
        identity: &str,
        timing: Timing,
    ) -> Self {
        let leases = Collection::of::<Lease>().in_namespace(namespace);
        Self { client, leases, name: name.to_owned(), identity: identity.to_owned(), timing }
    }

    /// Waits until this candidate leads, through any outage. A task then renews the Lease.
    pub async fn win(&self) -> Leadership {
        let mut rival = Rival::default();
        let mut complaint = String::new();
        loop {
            match self.try_to_win(&mut rival).await {
                Ok(Some(leadership)) => return leadership,
                Ok(None) => complaint.clear(),
                Err(error) if error.code() == Some(409) => {}
                Err(error) if error.to_string() == complaint => {}
                Err(error) => {
                    tracing::warn!(lease = self.name, %error, "cannot take part in the election");
                    complaint = error.to_string();
                }
            }
            tokio::time::sleep(self.timing.retry_period.mul_f64(0.8 + fastrand::f64() / 5.0)).await;
        }
    }

    async fn try_to_win(&self, rival: &mut Rival) -> Result<Option<Leadership>, Error> {
        let found = self.read().await?;
        if rival.holds(found.as_ref(), &self.identity, Instant::now()) {
            return Ok(None);
        }
        let exists = found.is_some();
        let mut lease = found.unwrap_or_else(
            || json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name}}),
        );
        let now = MicroTime(Timestamp::now());
        lease["spec"] = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self.timing.lease_duration.as_millis().div_ceil(1000) as u32,
            "acquireTime": MicroTime(start_of_next_term(&lease, now.0)),
            "renewTime": now,
            "leaseTransitions": lease["spec"]["leaseTransitions"].as_i64().map_or(0, |n| n + 1),
        });
        let sent = Moment::now();
        let lease = if exists {
            self.write(&lease).await?
        } else {
            call(
                &self.client,
                Method::POST,
                &self.leases.path(),
                Some(&lease),
                self.timing.renew_deadline,
            )
            .await?
        };
        let tenure = Arc::new(Tenure {
            term: term(&lease),
            renewed: Mutex::new(sent),
            deadline: self.timing.renew_deadline,
            over: CancellationToken::new(),
        });
        tokio::spawn(self.clone().renew(lease, Arc::downgrade(&tenure)));
        Ok(Some(Leadership { election: self.clone(), tenure }))
    }

    async fn renew(self, mut lease: Value, tenure: std::sync::Weak<Tenure>) {
        let mut confirmed = renewed_at(&lease);
        loop {
            tokio::time::sleep(self.timing.retry_period).await;
            let Some(tenure) = tenure.upgrade().filter(|tenure| tenure.is_valid()) else { return };
            let sent = Moment::now();
            lease["spec"]["renewTime"] = json!(MicroTime(Timestamp::now()));
            match self.swap(&lease, tenure.term, confirmed).await {
                // A term that has lapsed stays over, because writes were held back meanwhile.
                Ok(Some(renewed)) if tenure.is_valid() => {
                    *tenure.renewed.lock().unwrap_or_else(PoisonError::into_inner) = sent;
                    (confirmed, lease) = (renewed_at(&renewed), renewed);
                }
                Ok(_) => return tenure.over.cancel(),
                Err(error) => tracing::warn!(lease = self.name, %error, "cannot renew the Lease"),
            }
        }
    }

    /// Writes the spec of `lease`, unless the term is no longer this candidate's.
    ///
    /// A Lease from before the `confirmed` renewal means that the hub was restored from a backup. That ends the
    /// term too, since all that its leader remembers is void.
    async fn swap(
        &self,
        lease: &Value,
        own_term: i64,
        confirmed: Option<Timestamp>,
    ) -> Result<Option<Value>, Error> {
        match self.write(lease).await {
            Err(error) if matches!(error.code(), Some(404 | 409)) => {}
            written => {
                return written.map(|lease| Some(lease).filter(|lease| term(lease) == own_term));
            }
        }
        // An earlier write, whose answer was lost, may be all that changed it.
        let found = self.read_own(own_term).await?.filter(|it| renewed_at(it) >= confirmed);
        let Some(mut found) = found else { return Ok(None) };
        found["spec"] = lease["spec"].clone();
        self.write(&found).await.map(Some)
    }

    async fn read_own(&self, own_term: i64) -> Result<Option<Value>, Error> {
        let own = |lease: &Value| {
            lease["spec"]["holderIdentity"] == *self.identity && term(lease) == own_term
        };
        Ok(self.read().await?.filter(own))
    }

    async fn read(&self) -> Result<Option<Value>, Error> {
        match call(
            &self.client,
            Method::GET,
            &self.leases.path_of(&self.name),
            None,
            self.patience(),
        )
        .await
        {
            Err(error) if error.is_absence_of("leases", &self.name) => Ok(None),
            Ok(lease) if !lease["spec"].is_object() => {
                Err(Error::Broken("the answer is no Lease".into()))
            }
            read => read.map(Some),
        }
    }

    async fn write(&self, lease: &Value) -> Result<Value, Error> {
        call(
            &self.client,
            Method::PUT,
            &self.leases.path_of(&self.name),
            Some(lease),
            self.patience(),
        )
        .await
    }

    /// One connection that hangs leaves time to try another.
    fn patience(&self) -> Duration {
        self.timing.renew_deadline / 2
    }
}

/// A term is the second in which it began. Unlike a count, that keeps rising when somebody deletes the Lease.
fn term(lease: &Value) -> i64 {
    lease["spec"]["acquireTime"]
        .as_str()
        .and_then(|time| time.parse().ok())
        .map_or(0, Timestamp::as_second)
}

fn renewed_at(lease: &Value) -> Option<Timestamp> {
    lease["spec"]["renewTime"].as_str()?.parse().ok()
}

fn start_of_next_term(lease: &Value, now: Timestamp) -> Timestamp {
    Timestamp::from_second(term(lease) + 1).map_or(now, |earliest| earliest.max(now))
}

/// Another's hold on the Lease, timed from when this candidate last saw it change.
#[derive(Default)]
struct Rival {
    spec: Value,
    until: Option<Instant>,
}

impl Rival {
    fn holds(&mut self, lease: Option<&Value>, identity: &str, now: Instant) -> bool {
        // A leader whose Lease was deleted may not know yet, so its time runs on.
        if let Some(spec) = lease.map(|lease| &lease["spec"]).filter(|spec| **spec != self.spec) {
            let holder =
                spec["holderIdentity"].as_str().filter(|holder| !["", identity].contains(holder));
            if let Some(holder) = holder.filter(|holder| self.spec["holderIdentity"] != **holder) {
                tracing::info!(leader = holder, "standing by");
            }
            let duration =
                Duration::from_secs(spec["leaseDurationSeconds"].as_u64().unwrap_or_default());
            self.until = holder.and_then(|_| now.checked_add(duration));
            self.spec = spec.clone();
        }
        self.until.is_some_and(|until| now < until)
    }
}

/// The monotonic clock runs while the process is stopped, but only the wall clock does while the machine sleeps.
#[derive(Clone, Copy, Debug)]
struct Moment(Instant, SystemTime);

impl Moment {
    fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

#[derive(Debug)]
struct Tenure {
    term: i64,
    /// When the last renewal that succeeded was sent.
    renewed: Mutex<Moment>,
    deadline: Duration,
    over: CancellationToken,
}

impl Tenure {
    fn left(&self) -> Duration {
        self.deadline
            .saturating_sub(self.renewed.lock().unwrap_or_else(PoisonError::into_inner).elapsed())
    }

    fn is_valid(&self) -> bool {
        if self.left().is_zero() {
            self.over.cancel();
        }
        !self.over.is_cancelled()
    }
}

/// One term as the leader. The Lease is renewed until the term is lost or released, or the last clone is dropped.
#[derive(Clone, Debug)]
pub struct Leadership {
    election: Election,
    tenure: Arc<Tenure>,
}

impl Leadership {
    /// A number that is higher than that of every earlier term.
    pub fn term(&self) -> i64 {
        self.tenure.term
    }

    /// Whether it is safe to write now. This only reads the clock. Once false, it stays so.
    pub fn is_valid(&self) -> bool {
        self.tenure.is_valid()
    }

    /// Waits until the term is over.
    pub async fn lost(&self) {
        while self.is_valid() {
            self.tenure.over.run_until_cancelled(tokio::time::sleep(self.tenure.left())).await;
        }
    }

    /// Ends the term, and lets a standby take over at once.
    ///
    /// # Errors
    /// If the Lease could not be written. It then runs out by itself.
    pub async fn release(self) -> Result<(), Error> {
        self.tenure.over.cancel();
        if let Some(mut lease) = self.election.read_own(self.term()).await? {
            lease["spec"]["holderIdentity"] = "".into();
            self.election.swap(&lease, self.term(), None).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lease(holder: &str, renewed: &str) -> Value {
        json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": renewed}})
    }

    #[test]
    fn a_rival_is_timed_from_its_last_change_whatever_its_clock_says() {
        let (mut rival, start) = (Rival::default(), Instant::now());
        let mut holds = |lease: Option<Value>, at| {
            rival.holds(lease.as_ref(), "me", start + Duration::from_secs(at))
        };
        assert!(!holds(None, 0));
        assert!(holds(Some(lease("other", "1970")), 0));
        assert!(holds(Some(lease("other", "1971")), 10));
        assert!(holds(Some(lease("other", "1971")), 24));
        assert!(holds(None, 24), "deleting the Lease does not end the wait");
        assert!(!holds(Some(lease("other", "1971")), 25));
        assert!(!holds(Some(lease("", "1972")), 26));
        assert!(!holds(Some(lease("me", "1973")), 27));
    }

    #[test]
    fn a_lapsed_term_does_not_come_back() {
        let hour = Duration::from_hours(1);
        let asleep = Moment(Instant::now(), SystemTime::now() - 2 * hour);
        let tenure = Tenure {
            term: 1,
            renewed: Mutex::new(asleep),
            deadline: hour,
            over: CancellationToken::new(),
        };
        assert!(!tenure.is_valid());
        *tenure.renewed.lock().unwrap() = Moment::now();
        assert!(!tenure.is_valid());
    }

    #[test]
    fn terms_rise_across_a_deletion_and_on_a_slow_clock() {
        let next = |lease: &Value, now| {
            let start = start_of_next_term(lease, Timestamp::from_second(now).unwrap());
            json!({"spec": {"acquireTime": MicroTime(start)}})
        };
        let first = next(&Value::Null, 1000);
        assert_eq!(
            [&first, &next(&first, 5), &next(&Value::Null, 1020)].map(term),
            [1000, 1001, 1020]
        );
    }

    #[test]
    fn timers_must_nest() {
        let timing = |seconds: [u64; 3]| {
            let [duration, deadline, retry] = seconds.map(Duration::from_secs);
            Timing::new(duration, deadline, retry).ok()
        };
        assert_eq!(timing([15, 10, 2]), Some(Timing::default()));
        assert_eq!([[10, 10, 2], [15, 2, 2], [15, 10, 0]].map(timing), [None; 3]);
    }
}
