//! The hub, the members and the controllers, and the clock that runs them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Arguments;

use berth_control::{Address, Answer, Event, Request, RequestId, Resource};
use berth_decision::Access;
use berth_placement_api::{TargetKey, Timestamp, WorkspacePath};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::allocated::Allocated;
use crate::argo_cd::ArgoCd;
use crate::hub::Hub;
use crate::invariants::Watchdog;
use crate::member::Member;
use crate::objects::{object, of_heartbeat, of_trust, path};
use crate::process::{Process, Stream, Workspaces, streams};
use crate::tenants::Mishap;

/// In milliseconds, as all times here are.
pub(crate) const HEARTBEAT_EVERY: u64 = 2000;
const ROUND: u64 = 10_000;
/// Longer than any timer of the controller, or any two that follow each other with no write between.
const QUIET: u64 = 15_000;
const LONGEST_SETTLING: u64 = 300_000;

pub(crate) type Tally = BTreeMap<&'static str, u64>;

#[derive(Debug)]
pub(crate) enum Happening {
    Deliver(usize, Stream),
    List(usize, Stream),
    /// The reviews of all pairs of workspaces come in.
    Review(usize),
    /// A request reaches the hub. With `false`, nobody waits for its answer any more.
    Land(usize, Box<Request>, bool),
    Answer(usize, RequestId, Answer),
    Tick(usize),
    Elect,
    Sync(TargetKey),
    Heartbeats,
    ArgoCd,
    Return(TargetKey),
    /// A SyncTarget that was deleted is applied again.
    ApplyAgain(TargetKey, Value),
    /// The CRD of placements is installed again, and these are applied.
    Reinstall(Vec<(Address, Value)>),
    Tenant(Mishap),
    Edit,
    Fault,
}

#[derive(Debug)]
pub(crate) struct World {
    pub(crate) seed: u64,
    is_traced: bool,
    /// Whether objects are deleted and leaders end several times as often.
    pub(crate) is_harsh: bool,
    pub(crate) rng: Rng,
    pub(crate) clock: u64,
    pub(crate) agenda: BTreeMap<(u64, u64), Happening>,
    scheduled: u64,
    pub(crate) hub: Hub,
    pub(crate) allocated: Allocated,
    /// The kinds whose CRD or namespace has been deleted, each with when it is back.
    pub(crate) missing_until: BTreeMap<Resource, u64>,
    pub(crate) workspaces: Workspaces,
    /// For each shard, until when it is down.
    pub(crate) down_until: Vec<u64>,
    pub(crate) grants: BTreeSet<(WorkspacePath, WorkspacePath)>,
    /// The tenants that reject berth's claim on their Secrets.
    pub(crate) hiding: BTreeSet<WorkspacePath>,
    pub(crate) members: BTreeMap<TargetKey, Member>,
    pub(crate) argo_cd: Option<ArgoCd>,
    pub(crate) processes: BTreeMap<usize, Process>,
    started: usize,
    pub(crate) leader: Option<usize>,
    pub(crate) last_leader: usize,
    term: i64,
    /// Until then calls fail and news is slow.
    pub(crate) faulty_until: u64,
    pub(crate) last_activity: u64,
    /// Until then, a deletion that no watch has told of may still be found out.
    pub(crate) unnoticed_until: u64,
    /// The uid of the CRD of placements, unless that has been deleted.
    pub(crate) placement_crd: Option<String>,
    /// The uids of the placements that their users have deleted.
    pub(crate) deleted_placements: BTreeSet<String>,
    /// What the hub answers to every write of a page, without storing it.
    pub(crate) webhook: Option<Answer>,
    /// The kind that a new leader cannot list.
    pub(crate) unlisted: Option<Resource>,
    pub(crate) watchdog: Watchdog,
    pub(crate) tally: Tally,
    /// The controller's writes that landed, by kind.
    pub(crate) writes: BTreeMap<Resource, u64>,
}

impl World {
    /// An empty plain hub, or an empty kcp with two shards.
    pub(crate) fn new(seed: u64, is_kcp: bool, is_traced: bool) -> Self {
        let all = [("root", 0), ("root:a", 0), ("root:b", 1), ("root:edge", 0), ("root:fleet", 1)];
        let workspaces = all.into_iter().take(if is_kcp { all.len() } else { 1 });
        let mut world = Self {
            seed,
            is_traced,
            is_harsh: false,
            rng: Rng::with_seed(seed),
            clock: 0,
            agenda: BTreeMap::new(),
            scheduled: 0,
            hub: Hub::default(),
            allocated: Allocated::default(),
            missing_until: BTreeMap::new(),
            workspaces: workspaces
                .map(|(it, shard)| (path(it), (shard, it.replace(':', "-"))))
                .collect(),
            down_until: vec![0; 1 + usize::from(is_kcp)],
            grants: BTreeSet::new(),
            hiding: BTreeSet::new(),
            members: BTreeMap::new(),
            argo_cd: None,
            processes: BTreeMap::new(),
            started: 0,
            leader: None,
            last_leader: 0,
            term: 0,
            faulty_until: 0,
            last_activity: 0,
            unnoticed_until: 0,
            placement_crd: Some("crd".to_owned()),
            deleted_placements: BTreeSet::new(),
            webhook: None,
            unlisted: None,
            watchdog: Watchdog::default(),
            tally: Tally::new(),
            writes: BTreeMap::new(),
        };
        if is_kcp {
            let trust = json!({"providers": [{"path": "root", "subtree": true}]});
            world.hub.put(&of_trust(), object("PlacementPolicy", trust));
        }
        world.after(0, Happening::Heartbeats);
        world.after(0, Happening::Elect);
        world
    }

    pub(crate) fn now(&self) -> Timestamp {
        Timestamp::from_millisecond(1_767_225_600_000 + self.clock.cast_signed()).unwrap()
    }

    pub(crate) fn trace(&self, what: Arguments<'_>) {
        if self.is_traced {
            println!("{:>7} {what}", self.clock);
        }
    }

    pub(crate) fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    pub(crate) fn after(&mut self, delay: u64, happening: Happening) {
        self.scheduled += 1;
        self.agenda.insert((self.clock + delay, self.scheduled), happening);
    }

    /// Whether something with these odds in a hundred goes wrong now.
    pub(crate) fn goes_wrong(&mut self, odds: u32) -> bool {
        self.clock < self.faulty_until && self.rng.u32(..100) < odds
    }

    pub(crate) fn latency(&mut self) -> u64 {
        if self.goes_wrong(15) { self.rng.u64(..1500) } else { self.rng.u64(1..10) }
    }

    pub(crate) fn is_up(&self, workspace: &WorkspacePath) -> bool {
        self.down_until[self.workspaces[workspace].0] <= self.clock
    }

    /// So many edits and faults at random times, and then none until all is still.
    pub(crate) fn round(&mut self, edits: usize, faults: usize) {
        self.trace(format_args!("== a round of {edits} edits and {faults} faults"));
        self.begin_round(edits == 0);
        self.faulty_until = self.clock + ROUND;
        let mut time = 0;
        for index in 0..edits + faults {
            // Things go wrong in bursts, while something else is under way.
            time = if self.rng.bool() { time + self.rng.u64(..100) } else { self.rng.u64(..ROUND) };
            self.after(time, if index < edits { Happening::Edit } else { Happening::Fault });
        }
        self.run_for(ROUND);
        self.settle();
    }

    /// A controller reads an object again half a minute after it has written it, if no watch has told of that.
    pub(crate) fn allow_for_unnoticed_deletions(&mut self) {
        let awake = self.processes.values().map(|it| it.stopped_until).fold(self.clock, u64::max);
        self.unnoticed_until = self.unnoticed_until.max(awake + 20_000);
    }

    /// Runs until all is still, and checks the state that is reached.
    pub(crate) fn settle(&mut self) {
        self.run_until_still();
        self.check_settled();
    }

    /// Runs until nothing but heartbeats has happened for a while.
    pub(crate) fn run_until_still(&mut self) {
        let start = self.clock;
        self.last_activity = start;
        // A controller that stands still has its timers ahead of it.
        let quiet_at = |world: &Self| {
            let wakes = world.processes.values().map(|it| it.stopped_until);
            wakes.fold(world.last_activity.max(world.unnoticed_until), u64::max) + QUIET
        };
        while let Some(left @ 1..) = quiet_at(self).checked_sub(self.clock) {
            assert!(self.clock < start + LONGEST_SETTLING, "seed {}: it never settles", self.seed);
            self.run_for(left);
        }
    }

    pub(crate) fn run_for(&mut self, duration: u64) {
        let end = self.clock + duration;
        self.publish();
        while let Some(entry) = self.agenda.first_entry().filter(|entry| entry.key().0 <= end) {
            let ((time, _), happening) = entry.remove_entry();
            self.clock = time;
            self.happen(happening);
            self.publish();
        }
        self.clock = end;
    }

    fn happen(&mut self, happening: Happening) {
        use Happening::{Answer, Deliver, List, Review, Tick};
        if let Deliver(id, _) | List(id, _) | Review(id) | Answer(id, ..) | Tick(id) = happening {
            match self.processes.get(&id).map(|process| process.stopped_until) {
                None => {}
                Some(until) if until > self.clock => self.after(until - self.clock, happening),
                Some(_) => self.reach(id, happening),
            }
            return;
        }
        match happening {
            Happening::Land(id, request, is_awaited) => self.land(id, &request, is_awaited),
            Happening::Elect => self.elect(),
            Happening::Sync(target) => self.sync(&target),
            Happening::ArgoCd => self.run_argo_cd(),
            Happening::Heartbeats => self.send_heartbeats(),
            Happening::Return(target) => {
                self.members.get_mut(&target).into_iter().for_each(|it| it.is_silent = false);
                self.last_activity = self.clock;
                self.wake_member(&target);
            }
            Happening::ApplyAgain(target, object) => self.apply_again(&target, object),
            Happening::Reinstall(placements) => self.reinstall(placements),
            Happening::Tenant(mishap) => self.befall(mishap),
            Happening::Edit => self.edit(),
            _ => self.fault(),
        }
    }

    /// Lets something reach a controller.
    fn reach(&mut self, id: usize, happening: Happening) {
        let now = self.now();
        let process = self.processes.get_mut(&id).unwrap();
        match happening {
            Happening::Deliver(_, stream) => process.deliver(stream, now),
            Happening::List(_, stream) if self.down_until[stream.1] > self.clock => {
                return self.after(self.down_until[stream.1] - self.clock, happening);
            }
            Happening::List(_, stream) => process.list(stream, &self.hub, &self.workspaces, now),
            Happening::Answer(_, request, answer) => {
                process.controller.answer(request, answer, now);
            }
            Happening::Review(_) => {
                self.review(id, |granted| if granted { Access::Allowed } else { Access::Denied });
            }
            _ if process.tick_at.is_some_and(|time| time <= self.clock) => return self.tick(id),
            _ => return,
        }
        let delay = self.rng.u64(..3);
        self.tick_after(id, delay);
    }

    pub(crate) fn tick_after(&mut self, id: usize, delay: u64) {
        let (time, process) = (self.clock + delay, self.processes.get_mut(&id).unwrap());
        if self.leader == Some(id) && process.tick_at.is_none_or(|known| time < known) {
            process.tick_at = Some(time);
            self.after(delay, Happening::Tick(id));
        }
    }

    fn tick(&mut self, id: usize) {
        let (now, process) = (self.now(), self.processes.get_mut(&id).unwrap());
        process.tick_at = None;
        let tick = process.controller.tick(now);
        for request in tick.requests {
            self.last_activity = self.clock;
            let latency = self.latency();
            self.after(latency, Happening::Land(id, Box::new(request), true));
        }
        if let Some(time) = tick.wake_at {
            self.tick_after(
                id,
                (time.as_millisecond() - now.as_millisecond()).max(1).cast_unsigned(),
            );
        }
    }

    /// Tells a controller who may use whose targets, given whether each pair has a grant.
    pub(crate) fn review(&mut self, id: usize, answer: fn(bool) -> Access) {
        let (now, process) = (self.now(), self.processes.get_mut(&id).unwrap());
        let pairs =
            ["root:a", "root:b"].into_iter().flat_map(|it| [(it, "root:edge"), (it, "root:fleet")]);
        for (tenant, provider) in pairs.filter(|_| self.workspaces.len() > 1) {
            let (tenant, provider) = (path(tenant), path(provider));
            let is_granted = self.grants.contains(&(tenant.clone(), provider.clone()));
            let access = answer(is_granted);
            // Before the first answer, a controller hears nothing of a pair.
            let pair = (tenant.clone(), provider.clone());
            if access != Access::Unknown || process.reviewed.contains(&pair) {
                process.reviewed.insert(pair);
                process.controller.handle(Event::Access { tenant, provider, access }, now);
            }
        }
    }

    /// The watches of each controller.
    pub(crate) fn streams(&self) -> impl Iterator<Item = Stream> + use<> {
        streams(self.down_until.len(), self.argo_cd.is_some())
    }

    pub(crate) fn start_process(&mut self) {
        let (id, shards) = (self.started, self.down_until.len());
        self.started += 1;
        let mut process = Process::new(shards, self.rng.usize(2..12), self.argo_cd.is_some());
        process.hiding.clone_from(&self.hiding);
        if shards == 1 {
            process.define_placements(self.placement_crd.clone(), self.now());
        }
        self.processes.insert(id, process);
        for happening in
            self.streams().map(|it| Happening::List(id, it)).chain([Happening::Review(id)])
        {
            let latency = self.latency();
            self.after(latency, happening);
        }
    }

    fn elect(&mut self) {
        if self.processes.is_empty() {
            self.start_process();
        }
        if !self.is_up(&WorkspacePath::root()) {
            return self.after(500, Happening::Elect);
        }
        let streams = self.streams();
        let (now, mut entry) = (self.now(), self.processes.first_entry().unwrap());
        let (id, process) = (*entry.key(), entry.get_mut());
        let mut postponed = Vec::new();
        for stream in streams {
            if self.unlisted == Some(stream.0) {
                process.lose(stream, &self.workspaces, now);
            } else if self.down_until[stream.1] <= self.clock {
                process.list(stream, &self.hub, &self.workspaces, now);
            } else {
                process.watches.get_mut(&stream).unwrap().has_listed = false;
                process.lose(stream, &self.workspaces, now);
                postponed.push(Happening::List(id, stream));
            }
        }
        (self.term, self.last_leader) = (self.term + 1, id);
        process.controller.handle(Event::Elected(self.term), now);
        (self.leader, self.last_activity) = (Some(id), self.clock);
        self.review(id, |granted| if granted { Access::Allowed } else { Access::Unknown });
        let latency = self.latency();
        self.after(latency, Happening::Review(id));
        self.trace(format_args!("controller {id} leads in term {}", self.term));
        postponed.into_iter().for_each(|happening| self.after(0, happening));
        self.tick_after(id, 0);
    }

    fn send_heartbeats(&mut self) {
        let living =
            self.members.iter().filter(|(key, it)| !it.is_silent && self.is_up(&key.workspace));
        for key in living.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            let spec = json!({"renewTime": self.clock, "leaseDurationSeconds": HEARTBEAT_EVERY * 4 / 1000});
            self.hub.put(&of_heartbeat(&key), json!({"spec": spec}));
        }
        self.after(HEARTBEAT_EVERY, Happening::Heartbeats);
    }

    pub(crate) fn wake_members(&mut self) {
        self.members.keys().cloned().collect::<Vec<_>>().iter().for_each(|it| self.wake_member(it));
    }

    fn wake_member(&mut self, target: &TargetKey) {
        if self
            .members
            .get_mut(target)
            .is_some_and(|it| !std::mem::replace(&mut it.is_sync_due, true))
        {
            let delay = self.latency() + self.rng.u64(..200);
            self.after(delay, Happening::Sync(target.clone()));
        }
    }

    fn sync(&mut self, target: &TargetKey) {
        let (is_up, now) = (self.is_up(&target.workspace), self.now());
        let Some(member) = self.members.get_mut(target) else { return };
        member.is_sync_due = false;
        if !member.is_silent && (!is_up || member.sync(&mut self.hub, target, now, &mut self.rng)) {
            self.last_activity = self.clock;
            self.wake_member(target);
        }
        self.publish();
        self.check_capacity(target);
        self.check_workloads();
    }

    /// Checks each change of the hub, and gives it to the watches and the syncers.
    pub(crate) fn publish(&mut self) {
        for change in std::mem::take(&mut self.hub.changes) {
            let address = &change.address;
            let page = self.allocated.follow(&change);
            if address.resource != Resource::Heartbeat {
                self.last_activity = self.clock;
                self.trace_change(&change);
                self.check_change(&change, page.as_ref());
            }
            if let Some(page) = page {
                self.members.get_mut(&page.target).unwrap().hear(&address.name, page.after);
                self.wake_member(&page.target);
            } else if address.resource == Resource::Target {
                self.wake_member(&TargetKey::new(&address.workspace, &address.name));
            } else if address.resource == Resource::Content && change.after.is_some() {
                self.wake_members();
            }
            let stream = (address.resource, self.workspaces[&address.workspace].0);
            for id in self.processes.keys().copied().collect::<Vec<_>>() {
                let watch = self.processes.get_mut(&id).unwrap().watches.get_mut(&stream).unwrap();
                if watch.is_open {
                    watch.pending.push_back(change.clone());
                    let latency = self.latency();
                    self.after(latency, Happening::Deliver(id, stream));
                }
            }
        }
    }

    fn trace_change(&self, change: &crate::hub::Change) {
        if self.is_traced {
            let object = change.after.as_deref().cloned().unwrap_or_default();
            let is_edited = change.before.as_ref().is_none_or(|old| old["spec"] != object["spec"]);
            self.trace(format_args!(
                "{} {}",
                change.address,
                object[if is_edited { "spec" } else { "status" }]
            ));
        }
    }
}
