//! What goes wrong, none of it a user's doing.

use berth_control::{Action, Answer, Request, Resource};
use berth_decision::Access;

use crate::process::Stream;
use crate::world::{Happening, World};

impl World {
    /// Lets a request reach the hub, or not, and answers it, truly or not.
    pub(crate) fn land(&mut self, id: usize, request: &Request, is_awaited: bool) {
        let unknown = || Answer::Unknown("timed out".to_owned());
        let is_write = request.action != Action::Get;
        let answer = if !self.is_up(&request.address.workspace) {
            unknown()
        } else if let Some(answer) = &self.webhook
            && is_write
            && request.address.resource == Resource::Allocation
        {
            answer.clone()
        } else if is_write && self.missing_until.get(&request.address.resource) > Some(&self.clock)
        {
            Answer::Refused("its CRD or its namespace is missing".to_owned())
        } else if is_awaited && self.goes_wrong(6) {
            self.count("unknown outcome");
            if self.rng.bool() {
                let delay = self.rng.u64(..1000);
                self.after(delay, Happening::Land(id, Box::new(request.clone()), false));
            }
            unknown()
        } else if self.goes_wrong(3) {
            self.count("refusal");
            Answer::Refused("forbidden".to_owned())
        } else if is_write && is_awaited && self.goes_wrong(3) && !self.is_repeated(request) {
            self.count("conflict");
            Answer::Conflict
        } else {
            let answer = self.hub.call(&request.address, &request.action);
            if is_write && matches!(answer, Answer::Done(_)) {
                self.count("write");
                *self.writes.entry(request.address.resource).or_default() += 1;
                let is_deposed = id < self.last_leader;
                if !is_awaited || is_deposed {
                    self.trace(format_args!("a late write of controller {id} lands:"));
                    self.count("late write");
                    self.note_late_write(request);
                }
            }
            if self.goes_wrong(4) { unknown() } else { answer }
        };
        if is_awaited {
            let latency = self.latency();
            self.after(latency, Happening::Answer(id, request.id, answer));
        }
        if is_write && self.leader == Some(id) && self.goes_wrong(2) {
            self.end_leader();
        }
    }

    /// Whether an earlier try of this request is still on its way. A hub that says Conflict has refused that too.
    fn is_repeated(&self, request: &Request) -> bool {
        self.agenda.values().any(
            |it| matches!(it, Happening::Land(_, other, false) if other.address == request.address),
        )
    }

    pub(crate) fn fault(&mut self) {
        let shard = self.rng.usize(..self.down_until.len());
        let duration = self.rng.u64(100..12_000);
        let ends_leader = self.is_harsh && self.rng.bool();
        match (if ends_leader { 0 } else { self.rng.u32(..9) }, self.leader) {
            (0 | 1, _) => self.end_leader(),
            (2, _) if self.processes.len() < 2 => self.start_process(),
            (3, Some(id)) => {
                self.trace(format_args!("controller {id} stands still for {duration}"));
                self.count("standstill");
                self.processes.get_mut(&id).unwrap().stopped_until = self.clock + duration;
                if self.clock < self.unnoticed_until {
                    self.allow_for_unnoticed_deletions();
                }
            }
            (4, Some(id)) => {
                self.trace(format_args!("the reviews fail for {duration}"));
                self.count("failed review");
                self.review(id, |_| Access::Unknown);
                self.after(duration, Happening::Review(id));
            }
            (5, _) => self.take_down(shard, duration),
            (6, _) => {
                let key = self.rng.choice(self.members.keys()).unwrap().clone();
                self.trace(format_args!("the syncer of {key} restarts"));
                self.count("restarted syncer");
                self.members.get_mut(&key).unwrap().restart();
                self.wake_members();
            }
            _ => {
                let all: Vec<Stream> = self.streams().collect();
                let stream = self.rng.choice(all).unwrap();
                self.trace(format_args!("the watch {stream:?} is lost for {}", duration / 4));
                self.count("lost watch");
                self.lose(stream, duration / 4);
            }
        }
    }

    pub(crate) fn take_down(&mut self, shard: usize, duration: u64) {
        self.trace(format_args!("shard {shard} is down for {duration}"));
        self.count("shard outage");
        self.down_until[shard] = self.down_until[shard].max(self.clock + duration);
        let members =
            self.members.iter_mut().filter(|(key, _)| self.workspaces[&key.workspace].0 == shard);
        members.for_each(|(_, member)| member.lose_watch());
        self.wake_members();
        for stream in self.streams().filter(|&(_, own)| own == shard) {
            let delay = duration + self.rng.u64(..500);
            self.lose(stream, delay);
        }
    }

    fn lose(&mut self, stream: Stream, duration: u64) {
        let now = self.now();
        for id in self.processes.keys().copied().collect::<Vec<_>>() {
            self.processes.get_mut(&id).unwrap().lose(stream, &self.workspaces, now);
            self.after(duration, Happening::List(id, stream));
        }
    }

    /// Kills the leader, or stops it for so long that it loses its Lease.
    pub(crate) fn end_leader(&mut self) {
        let Some(id) = self.leader.take() else { return };
        self.processes.remove(&id);
        let (takeover, wakes) = (self.rng.u64(..2000), self.rng.bool());
        self.trace(format_args!(
            "controller {id} {}",
            if wakes { "is stopped" } else { "crashes" }
        ));
        self.count(if wakes { "paused leader" } else { "crash" });
        self.after(takeover, Happening::Elect);
        // Some writes had passed the check of the Lease. One that wakes sends them, and then steps down.
        let sent = self
            .agenda
            .extract_if(.., |_, it| matches!(it, Happening::Land(own, ..) if *own == id));
        for (_, happening) in sent.collect::<Vec<_>>() {
            if wakes {
                let delay = takeover + self.rng.u64(..3000);
                self.after(delay, happening);
            } else if self.rng.bool() {
                let delay = self.rng.u64(..=takeover);
                self.after(delay, happening);
            }
        }
    }
}
