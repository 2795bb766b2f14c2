//! Misspelt and misplaced fields of Kubernetes' workload kinds and of volume claims.
//!
//! berth would schedule by the default of the field that was meant, such as one replica or no volume. Any other
//! unknown field is left to the member, whose Kubernetes may be newer.

use std::collections::{BTreeSet, VecDeque};

use berth_placement_api::{FieldError, FieldPath};
use serde_json::Value;

use super::shapes::{Member, Shape};
use super::spelling::distance;
use crate::kinds::{Role, group_of};

pub(super) fn check(object: &Value) -> Vec<FieldError> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|it| object[it].as_str().unwrap_or(""));
    let role = Role::of_kind(group_of(api_version), kind);
    let is_checked = role.has_pods() || role == Role::Claim;
    let mut walk = Walk::default();
    if let Some(shape) = is_checked.then(|| Shape::named(kind)).flatten() {
        walk.visit(shape, object);
    }
    walk.errors
}

/// A struct around the one that is being checked, and the way from it to the next.
struct Step {
    shape: &'static Shape,
    field: &'static str,
    index: Option<usize>,
}

#[derive(Default)]
struct Walk {
    /// From the top of the object down.
    steps: Vec<Step>,
    errors: Vec<FieldError>,
}

impl Walk {
    fn visit(&mut self, shape: &'static Shape, value: &Value) {
        for (key, value) in value.as_object().into_iter().flatten() {
            match shape.member(key) {
                Some(member) => self.enter(shape, member, value),
                // As in Kubernetes, a null is the same as an absent field.
                None if value.is_null() => {}
                None => self.errors.extend(self.judge(shape, key)),
            }
        }
    }

    fn enter(&mut self, shape: &'static Shape, member: &Member, value: &Value) {
        let Some(inner) = member.shape() else { return };
        let mut visit = |index, value| {
            self.steps.push(Step { shape, field: member.name, index });
            self.visit(inner, value);
            self.steps.pop();
        };
        match value.as_array() {
            Some(items) => items.iter().enumerate().for_each(|(at, item)| visit(Some(at), item)),
            None => visit(None, value),
        }
    }

    /// The path of the struct that is so many steps below the top.
    fn path(&self, depth: usize) -> FieldPath {
        self.steps[..depth].iter().fold(FieldPath::default(), |path, step| {
            step.index.into_iter().fold(path.key(step.field), FieldPath::index)
        })
    }

    /// The error for a key that `shape` does not have, if it is a slip.
    fn judge(&self, shape: &'static Shape, key: &str) -> Option<FieldError> {
        let path = || self.path(self.steps.len()).key(key);
        if let Some(meant) = respelt(shape, key) {
            let mut error = FieldError::new(path(), "unknown field");
            error.suggestion = Some(meant.to_owned());
            return Some(error);
        }
        let (depth, below) = self.home(shape, key)?;
        let home = format!("{}{below}", self.path(depth));
        let message = match home.trim_start_matches('.') {
            "" => "unknown field here: move it to the top of the object".to_owned(),
            home => format!("unknown field here: move it to {home}"),
        };
        Some(FieldError::new(path(), message))
    }

    /// The nearest struct that wrong indentation could have taken the key from: one around `shape`, inside it,
    /// or beside it. It is given as the depth of a struct of this walk, and the way down from there.
    fn home(&self, shape: &'static Shape, key: &str) -> Option<(usize, String)> {
        let depth = self.steps.len();
        let around = self.steps.iter().rposition(|it| it.shape.member(key).is_some());
        let around = around.map(|at| (depth - at, at, String::new()));
        let inside = descend(shape, key, usize::MAX).map(|(levels, way)| (levels, depth, way));
        let beside = self.steps.last().and_then(|parent| descend(parent.shape, key, 1));
        let beside = beside.map(|(_, way)| (2, depth - 1, way));
        let nearest = [around, inside, beside].into_iter().flatten().min_by_key(|it| it.0);
        nearest.map(|(_, depth, way)| (depth, way))
    }
}

/// The field that differs from a key by its case or by an edit, or by two if it is long.
fn respelt(shape: &Shape, key: &str) -> Option<&'static str> {
    let near = shape.members.iter().filter_map(|Member { name, .. }| {
        let most = usize::from(name.len() > 3) + usize::from(name.len() > 8);
        Some((distance(key, name, most)?, *name))
    });
    near.min().map(|(_, name)| name)
}

/// How many levels below `top` the nearest struct with this field is, and the way there, as in `.spec.containers[]`.
fn descend(top: &'static Shape, key: &str, most: usize) -> Option<(usize, String)> {
    let (mut pending, mut seen) = (VecDeque::from([(top, 0, String::new())]), BTreeSet::new());
    while let Some((shape, levels, way)) = pending.pop_front().filter(|it| it.1 < most) {
        for member in &shape.members {
            let Some(inner) = member.shape().filter(|it| seen.insert(it.name)) else { continue };
            let way = format!("{way}.{}{}", member.name, if member.is_list { "[]" } else { "" });
            if inner.member(key).is_some() {
                return Some((levels + 1, way));
            }
            pending.push_back((inner, levels + 1, way));
        }
    }
    None
}
