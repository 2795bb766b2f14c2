//! A model of what an API server does with a write: versions, preconditions, finalizers and status.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use berth_control::{Action, Address, Answer, Resource};
use berth_placement_api::WorkspacePath;
use serde_json::{Value, json};

/// An object as it was stored, or its deletion.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub(crate) address: Address,
    pub(crate) before: Option<Rc<Value>>,
    pub(crate) after: Option<Rc<Value>>,
}

#[derive(Debug, Default)]
pub(crate) struct Hub {
    pub(crate) objects: BTreeMap<Address, Rc<Value>>,
    /// The changes that the watches have not been given yet.
    pub(crate) changes: Vec<Change>,
    last_version: u64,
    history: DefaultHasher,
}

pub(crate) fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap()
}

impl Hub {
    pub(crate) fn get(&self, address: &Address) -> Option<&Value> {
        self.objects.get(address).map(Rc::as_ref)
    }

    pub(crate) fn all(&self, resource: Resource) -> impl Iterator<Item = (&Address, &Rc<Value>)> {
        let all = self.objects.range(Address::new(resource, &WorkspacePath::root(), "", "")..);
        all.take_while(move |(address, _)| address.resource == resource)
    }

    /// A digest of the order in which objects were written.
    pub(crate) fn history(&self) -> u64 {
        self.history.finish()
    }

    pub(crate) fn call(&mut self, address: &Address, action: &Action) -> Answer {
        let Some(old) = self.objects.get(address).cloned() else {
            return match action {
                Action::Create(_) if address.resource == Resource::Event => Answer::Done(json!({})),
                Action::Create(object) => Answer::Done(self.put(address, object.clone())),
                _ => Answer::NotFound,
            };
        };
        let version = &old["metadata"]["resourceVersion"];
        let is_current = |body: &Value| body["metadata"]["resourceVersion"] == *version;
        Answer::Done(match action {
            Action::Get => Value::clone(&old),
            Action::Replace(object) if is_current(object) => {
                let mut new = object.clone();
                new["status"] = old["status"].clone();
                self.put(address, new)
            }
            Action::Patch(patch) | Action::PatchStatus(patch) if is_current(patch) => {
                // A copy's status is no subresource.
                let is_of_status = patch.get("status").is_some()
                    && address.resource != Resource::PublishedDecision;
                assert_eq!(is_of_status, matches!(action, Action::PatchStatus(_)));
                self.merge(address, patch).unwrap()
            }
            Action::Delete { uid: wanted, resource_version }
                if wanted == uid(&old) && version == resource_version =>
            {
                self.delete(address);
                json!({"kind": "Status"})
            }
            _ => return Answer::Conflict,
        })
    }

    /// Creates or replaces an object, whatever its version.
    pub(crate) fn put(&mut self, address: &Address, mut new: Value) -> Value {
        let old = self.objects.get(address).cloned();
        if let Some(old) = old.as_ref().filter(|_| address.resource == Resource::Workload)
            && new.get("status").is_none()
        {
            // A user who applies it again does not write its status.
            new["status"] = old["status"].clone();
        }
        new.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let is_edited = old.as_ref().is_none_or(|old| old["spec"] != new["spec"]);
        let metadata = &mut new["metadata"];
        metadata["name"] = address.name.as_str().into();
        if !address.namespace.is_empty() {
            metadata["namespace"] = address.namespace.as_str().into();
        }
        if let Some(old) = &old {
            for field in ["uid", "resourceVersion", "generation"] {
                metadata[field] = old["metadata"][field].clone();
            }
            if new == **old {
                return new;
            }
        } else {
            metadata["uid"] = format!("uid-{}", self.last_version).into();
        }
        self.last_version += 1;
        let metadata = &mut new["metadata"];
        metadata["generation"] =
            (metadata["generation"].as_i64().unwrap_or(0) + i64::from(is_edited)).into();
        // Nobody may compare versions, so these are in no order.
        metadata["resourceVersion"] = format!("{:x}", self.last_version.reverse_bits()).into();
        let is_released = metadata.get("deletionTimestamp").is_some() && !has_finalizers(&new);
        self.set(address, (!is_released).then(|| Rc::new(new.clone())));
        new
    }

    pub(crate) fn merge(&mut self, address: &Address, patch: &Value) -> Option<Value> {
        let mut object = self.get(address)?.clone();
        json_patch::merge(&mut object, patch);
        Some(self.put(address, object))
    }

    pub(crate) fn delete(&mut self, address: &Address) {
        match self.get(address) {
            Some(object) if has_finalizers(object) => {
                self.merge(
                    address,
                    &json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
                );
            }
            Some(_) => self.set(address, None),
            None => {}
        }
    }

    pub(crate) fn set(&mut self, address: &Address, after: Option<Rc<Value>>) {
        address.hash(&mut self.history);
        let before = match &after {
            Some(object) => self.objects.insert(address.clone(), object.clone()),
            None => self.objects.remove(address),
        };
        self.changes.push(Change { address: address.clone(), before, after });
    }
}

fn has_finalizers(object: &Value) -> bool {
    object["metadata"]["finalizers"].as_array().is_some_and(|all| !all.is_empty())
}
