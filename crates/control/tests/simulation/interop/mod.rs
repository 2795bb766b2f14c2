//! Published decisions and ClusterProfiles, in scripts of one controller and the model of the hub.

mod argo;
mod deploying;
mod keeping;
mod profiles;
mod sig;

use std::time::Duration;

use berth_control::{
    Action, Address, Answer, Controller, Event, Resource, Settings, Sight, Visibility,
};
use berth_placement_api::{Timestamp, WorkspacePath};
use serde_json::{Value, json};

use crate::hub::{Change, Hub, uid};
use crate::objects::{condition, object};

const OVERLAP: u64 = 30;

struct Script {
    hub: Hub,
    controller: Controller,
    now: Timestamp,
    term: i64,
    /// The kinds for which the hub refuses every call.
    refused: Vec<Resource>,
    /// The kinds whose watches tell nothing.
    unwatched: Vec<Resource>,
    /// What a new leader knows of Argo CD's objects.
    visibility: Visibility,
    /// Every change of the hub, in order.
    history: Vec<Change>,
    calls: Vec<Address>,
}

fn at(resource: Resource, namespace: &str, name: &str) -> Address {
    Address::new(resource, &WorkspacePath::root(), namespace, name)
}

fn target(name: &str) -> Address {
    at(Resource::Target, "", name)
}

fn web() -> Address {
    at(Resource::Placement, "shop", "web")
}

impl Script {
    /// A leader, and targets of these names that have no syncer.
    fn new(targets: &[&str]) -> Self {
        let mut script = Self {
            hub: Hub::default(),
            controller: Controller::new(Settings::default()),
            now: Timestamp::UNIX_EPOCH,
            term: 0,
            refused: Vec::new(),
            unwatched: Vec::new(),
            visibility: Visibility::Current,
            history: Vec::new(),
            calls: Vec::new(),
        };
        for name in targets {
            let mut new = object("SyncTarget", json!({"noSyncer": true}));
            new["metadata"]["labels"] = json!({"name": name});
            script.hub.put(&target(name), new);
        }
        script.restart();
        script
    }

    /// Replaces the controller by one that has listed all that is watched.
    fn restart(&mut self) {
        let mut settings = Settings::default();
        settings.pacing.overlap = Duration::from_secs(OVERLAP);
        settings.publish_namespaces = vec!["argocd".into()];
        settings.profile_namespaces =
            ["fleet", "other"].map(|it| (WorkspacePath::root(), it.into())).into();
        self.controller = Controller::new(settings);
        self.history.append(&mut self.hub.changes);
        for (address, object) in &self.hub.objects {
            if !self.unwatched.contains(&address.resource) {
                self.controller
                    .handle(Event::Seen(address.clone(), Value::clone(object)), self.now);
            }
        }
        self.see_tenants(true);
        self.controller.handle(Event::ArgoCd(self.visibility.clone()), self.now);
        self.term += 1;
        self.controller.handle(Event::Elected(self.term), self.now);
        self.run(3);
    }

    fn see_tenants(&mut self, tenant: bool) {
        let sight = Sight {
            cluster: "root".into(),
            governed: true,
            tenant,
            provider: true,
            ..Sight::default()
        };
        self.controller.handle(Event::Sight(WorkspacePath::root(), sight), self.now);
    }

    /// Lets so many seconds pass.
    fn run(&mut self, seconds: u64) {
        let end = self.now + Duration::from_secs(seconds);
        for _ in 0..100_000 {
            self.tell();
            let tick = self.controller.tick(self.now);
            if tick.requests.is_empty() {
                self.now = tick.wake_at.unwrap().max(self.now);
            }
            for request in tick.requests {
                let answer = self.answer(&request.address, request.action);
                self.controller.answer(request.id, answer, self.now);
            }
            if self.now >= end {
                return;
            }
        }
        panic!("the controller never rests");
    }

    fn tell(&mut self) {
        for change in std::mem::take(&mut self.hub.changes) {
            let event = match (&change.before, &change.after) {
                (_, Some(new)) => Event::Seen(change.address.clone(), Value::clone(new)),
                (old, None) => {
                    Event::Gone(change.address.clone(), uid(old.as_ref().unwrap()).into())
                }
            };
            if !self.unwatched.contains(&change.address.resource) {
                self.controller.handle(event, self.now);
            }
            self.history.push(change);
        }
    }

    fn answer(&mut self, address: &Address, action: Action) -> Answer {
        self.calls.push(address.clone());
        match action {
            _ if self.refused.contains(&address.resource) => Answer::Refused("not today".into()),
            action => self.hub.call(address, &action),
        }
    }

    fn place(&mut self, address: &Address, spec: Value) {
        self.hub.put(address, object("WorkloadPlacement", spec));
        self.run(3);
    }

    fn edit(&mut self, address: &Address, patch: &Value) {
        self.hub.merge(address, patch).unwrap();
        self.run(3);
    }

    fn delete(&mut self, address: &Address) {
        self.hub.delete(address);
        self.run(3);
    }

    /// The status and the reason of a condition.
    fn says(&self, address: &Address, type_: &str) -> String {
        let found = condition(self.hub.get(address).unwrap(), type_);
        ["status", "reason"].map(|it| found[it].as_str().unwrap_or("none")).join(" ")
    }

    fn assert_at_rest(&mut self) {
        self.calls.clear();
        self.run(60);
        assert_eq!(self.calls, []);
        self.restart();
        // A new leader cannot know whether the last one came to announce a hold.
        let placements = self.hub.all(Resource::Placement);
        let held = placements.filter(|(_, it)| condition(it, "Held")["status"] == "True").count();
        let calls: Vec<_> = self.calls.iter().map(|it| it.resource).collect();
        assert_eq!(calls, vec![Resource::Event; held]);
    }
}
