//! Priority classes, and the order in which placements take turns.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use berth_placement_api::{
    FieldError, FieldPath, PlacementKey, PlacementPriorityClass, PreemptionPolicy, Timestamp,
    WorkspacePath,
};

/// What a placement's class gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Class {
    pub(crate) priority: i32,
    pub(crate) preempts: bool,
    pub(crate) preemptible: bool,
}

impl Default for Class {
    fn default() -> Self {
        Self { priority: 0, preempts: true, preemptible: true }
    }
}

/// The classes by name. `None` is one that cannot be read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Classes(pub(crate) BTreeMap<String, Option<Arc<PlacementPriorityClass>>>);

impl Classes {
    pub(crate) fn resolve(
        &self,
        workspace: &WorkspacePath,
        name: &str,
    ) -> Result<Class, FieldError> {
        let error = |cause| FieldError::new(FieldPath::of("spec.priorityClassName"), cause);
        let allows = |class: &PlacementPriorityClass| {
            class
                .spec
                .workspaces
                .as_ref()
                .is_none_or(|all| all.iter().any(|w| workspace.is_under(w)))
        };
        match self.0.get(name) {
            Some(Some(class)) if allows(class) => Ok(Class {
                priority: class.spec.value,
                preempts: class.spec.preemption_policy != PreemptionPolicy::Never,
                preemptible: class.spec.preemptible != Some(false),
            }),
            Some(Some(_)) => {
                Err(error(format!("workspace {workspace} may not use the priority class {name:?}")))
            }
            Some(None) => Err(error(format!("the priority class {name:?} is itself invalid"))),
            None => {
                let usable =
                    self.0.iter().filter(|(_, class)| class.as_deref().is_some_and(allows));
                let cause = format!("workspace {workspace} has no priority class {name:?} to use");
                Err(error(cause).suggesting(name, usable.map(|(name, _)| name.as_str())))
            }
        }
    }
}

/// A placement's place in a pass. The lower comes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Order {
    pub(crate) priority: Reverse<i32>,
    pub(crate) created: Timestamp,
    pub(crate) key: PlacementKey,
}

impl Order {
    /// That of a placement with no class and no creation time.
    pub(crate) fn last(key: PlacementKey) -> Self {
        Self { priority: Reverse(0), created: Timestamp::MAX, key }
    }
}
