//! The calls that are under way, and what their answers mean.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berth_placement_api::Timestamp;
use foldhash::HashMap;
use serde_json::Value;

use super::{Store, Version, Work};
use crate::{Action, Address, Answer, Request, RequestId, after};

/// If the watch has not told of a write by then, the object is read.
const ECHO_WITHIN: Duration = Duration::from_secs(30);

/// How long after an unknown outcome a write may still land. The server is told to give it up much sooner.
const LANDS_WITHIN: Duration = Duration::from_mins(1);

#[derive(Debug)]
struct Call {
    address: Address,
    action: Action,
    /// The newest version that was known when it was first sent.
    before: Option<Version>,
    /// If an earlier try may have had effect: until when it may still.
    may_land_until: Option<Timestamp>,
    /// Whether the watch brought news that could not be placed since it was sent.
    is_outdated: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Calls {
    last_id: u64,
    sent: HashMap<RequestId, Work>,
    /// With whether it is sent. One that is not waits to be sent again.
    by_work: HashMap<Work, (Call, bool)>,
    /// The objects that must be read before their work goes on.
    unsure: BTreeMap<Work, BTreeSet<Address>>,
    /// The writes whose echoes are awaited, oldest first.
    echoes: std::collections::VecDeque<(Timestamp, Work, Address)>,
    pub(crate) outbox: Vec<Request>,
}

impl Calls {
    pub(crate) fn unanswered(&self) -> usize {
        self.sent.len()
    }

    /// Whether the hub may hold something for this work that is not known.
    pub(crate) fn is_busy(&self, work: &Work) -> bool {
        self.by_work.contains_key(work) || self.unsure.contains_key(work)
    }

    fn send(&mut self, work: Work, call: Call) {
        self.last_id += 1;
        let (id, address, action) =
            (RequestId(self.last_id), call.address.clone(), call.action.clone());
        self.outbox.push(Request { id, address, action });
        self.sent.insert(id, work.clone());
        self.by_work.insert(work, (call, true));
    }

    /// Gives up all calls to a workspace that is gone, and returns their work.
    pub(crate) fn abandon(&mut self, is_gone: impl Fn(&Address) -> bool) -> BTreeSet<Work> {
        let calls = self.by_work.extract_if(|_, (call, _)| is_gone(&call.address));
        let mut works: BTreeSet<Work> = calls.map(|(work, _)| work).collect();
        self.sent.retain(|_, work| !works.contains(work));
        let unsure = self.unsure.extract_if(.., |_, addresses| addresses.iter().any(&is_gone));
        works.extend(unsure.map(|(work, _)| work));
        works
    }
}

/// How a call ended.
#[derive(Debug)]
pub(crate) enum CallResult {
    /// It was a write, and it landed. Or it was a read, and this is what it found.
    Done(Option<Value>),
    /// The hub holds something else than was thought.
    Overtaken,
    Refused(String),
}

/// What an answer means.
pub(crate) struct CallOutcome {
    pub(crate) work: Work,
    /// `None` if the call is to be sent again.
    pub(crate) call_result: Option<CallResult>,
    pub(crate) news: NewerVersion,
}

/// The newest version of an object, or its deletion, if that was not known yet.
type NewerVersion = Option<(Address, Option<Value>)>;

impl Store {
    pub(crate) fn call(&mut self, work: &Work, address: Address, action: Action) {
        let before = self.versions.get(&address).cloned();
        let call = Call { address, action, before, may_land_until: None, is_outdated: false };
        self.calls.send(work.clone(), call);
    }

    /// Creates an object, or replaces the version that is known.
    pub(crate) fn put(&mut self, work: &Work, address: Address, mut object: Value) {
        let action = match self.versions.get(&address) {
            Some(version) => {
                object["metadata"]["resourceVersion"] = version.resource_version.as_str().into();
                Action::Replace(object)
            }
            None => Action::Create(object),
        };
        self.call(work, address, action);
    }

    /// Deletes the version that is known.
    pub(crate) fn delete(&mut self, work: &Work, address: Address) {
        if let Some(Version { uid, resource_version }) = self.versions.get(&address).cloned() {
            self.call(work, address, Action::Delete { uid, resource_version });
        }
    }

    /// Patches the version that is known.
    pub(crate) fn patch(
        &mut self,
        work: &Work,
        address: Address,
        mut patch: Value,
        action: fn(Value) -> Action,
    ) {
        if let Some(version) = self.versions.get(&address) {
            patch["metadata"]["resourceVersion"] = version.resource_version.as_str().into();
            self.call(work, address, action(patch));
        }
    }

    /// Has an object read before its work goes on.
    pub(crate) fn request_live_read(&mut self, work: Work, address: Address) {
        if let Some((call, _)) = self.calls.by_work.get_mut(&work) {
            call.is_outdated = true;
        }
        self.calls.unsure.entry(work.clone()).or_default().insert(address);
        self.queue.add(work);
    }

    /// Sends what must precede any new call of this work, and says whether the work has to wait.
    pub(crate) fn is_calling(&mut self, work: &Work) -> bool {
        match self.calls.by_work.remove(work) {
            Some((call, true)) => drop(self.calls.by_work.insert(work.clone(), (call, true))),
            Some((call, false)) => self.calls.send(work.clone(), call),
            None => match self.calls.unsure.get(work).and_then(BTreeSet::first) {
                Some(address) => self.call(work, address.clone(), Action::Get),
                None => return false,
            },
        }
        true
    }

    /// Reads back the writes of which the watch has not told. What is deleted while a watch is down leaves no trace.
    pub(crate) fn check_echoes(&mut self) {
        let now = self.now;
        while let Some((_, work, address)) = self.calls.echoes.pop_front_if(|(by, ..)| *by <= now) {
            if self.versions.is_ahead(&address) {
                self.request_live_read(work, address);
            }
        }
    }

    pub(crate) fn conclude(&mut self, id: RequestId, answer: Answer) -> Option<CallOutcome> {
        let work = self.calls.sent.remove(&id)?;
        let (mut call, _) = self.calls.by_work.remove(&work)?;
        let (is_own, is_read) = (call.address.resource.is_own(), call.action == Action::Get);
        let mut news = None;
        let call_result = match answer {
            // A refusal of the same write says nothing of an earlier try.
            Answer::Refused(cause) if call.may_land_until > Some(self.now) => {
                tracing::debug!(object = %call.address, cause, "the write is still in doubt");
                None
            }
            Answer::Refused(cause) if call.may_land_until.is_some() => {
                self.calls.unsure.entry(work.clone()).or_default().insert(call.address.clone());
                Some(CallResult::Refused(cause))
            }
            Answer::Unknown(cause) if is_own && !is_read => {
                if call.may_land_until.replace(after(self.now, LANDS_WITHIN)).is_none() {
                    tracing::warn!(object = %call.address, cause, "the outcome of a write is unknown");
                }
                None
            }
            Answer::Unknown(cause) | Answer::Refused(cause) => {
                tracing::debug!(object = %call.address, cause, "the call is given up");
                Some(CallResult::Refused(cause))
            }
            Answer::NotFound if is_read && !is_own => Some(CallResult::Done(None)),
            Answer::Done(object) if is_read && !is_own => Some(CallResult::Done(Some(object))),
            Answer::NotFound if is_read => {
                news = self.take_read(&work, &call, None);
                Some(CallResult::Done(None))
            }
            Answer::Done(object) => {
                news = if is_read {
                    self.take_read(&work, &call, Some(object))
                } else {
                    self.take_written(&work, &call, object)
                };
                Some(CallResult::Done(None))
            }
            Answer::NotFound | Answer::Conflict => {
                if is_own {
                    self.calls.unsure.entry(work.clone()).or_default().insert(call.address.clone());
                }
                Some(CallResult::Overtaken)
            }
        };
        if call_result.is_none() {
            self.calls.by_work.insert(work.clone(), (call, false));
        }
        Some(CallOutcome { work, call_result, news })
    }

    fn take_written(&mut self, work: &Work, call: &Call, object: Value) -> NewerVersion {
        match &call.action {
            Action::Delete { uid, .. } => self.take_absence(call, uid),
            _ if matches!(work, Work::Event(_)) => None,
            _ => self.take_object(work, call, object),
        }
    }

    fn take_absence(&mut self, call: &Call, uid: &str) -> NewerVersion {
        self.versions.gone(&call.address, uid, self.now).then(|| (call.address.clone(), None))
    }

    fn take_object(&mut self, work: &Work, call: &Call, object: Value) -> NewerVersion {
        let is_news =
            self.versions.answered(&call.address, call.before.as_ref(), Version::of(&object));
        if call.address.resource.is_own() && self.versions.is_ahead(&call.address) {
            let by = after(self.now, ECHO_WITHIN);
            self.calls.echoes.push_back((by, work.clone(), call.address.clone()));
        }
        is_news.then(|| (call.address.clone(), Some(object)))
    }

    /// Takes what the read of one of the controller's own objects found.
    fn take_read(&mut self, work: &Work, call: &Call, object: Option<Value>) -> NewerVersion {
        let found = object.as_ref().map(Version::of);
        let news = match object {
            Some(object) => self.take_object(work, call, object),
            None => call.before.as_ref().and_then(|before| self.take_absence(call, &before.uid)),
        };
        let is_ahead = self.versions.is_ahead(&call.address);
        let is_sure =
            self.versions.get(&call.address) == found.as_ref() && !(call.is_outdated && is_ahead);
        if is_sure && let Some(addresses) = self.calls.unsure.get_mut(work) {
            addresses.remove(&call.address);
            if addresses.is_empty() {
                self.calls.unsure.remove(work);
            }
        }
        news
    }
}
