//! What a program's result can depend on.

use crate::bindings::Side;
use crate::runtime::{Input, Measure};

/// What a program can read. It may name more than an evaluation does read, but never less.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "the facts are independent")]
pub struct Reads {
    load: bool,
    status: bool,
    labels_or_workspaces: bool,
    target_workspace: bool,
    target_labels: Option<Vec<String>>,
}

impl Reads {
    /// A program reaches the bindings only through its inputs, so these tell all.
    pub(crate) fn of(inputs: &[Input]) -> Self {
        let any = |test: fn(&Input) -> bool| inputs.iter().any(test);
        let mut keys: Vec<String> = inputs
            .iter()
            .filter_map(|input| match input {
                Input::Label(Side::Target, key, _) | Input::LabelIs(Side::Target, key, _) => {
                    Some(key.clone())
                }
                _ => None,
            })
            .collect();
        keys.sort_unstable();
        keys.dedup();
        let more = any(|input| matches!(input, Input::Field(Side::Target, ..) | Input::Measure(_)));
        Self {
            load: any(|input| {
                matches!(input, Input::Measure(Measure::Utilization | Measure::Free))
            }),
            status: any(
                |input| matches!(input, Input::Field(Side::Target, path, _) if path.overlaps(&["status"])),
            ),
            labels_or_workspaces: any(|input| match input {
                Input::Label(..) | Input::LabelIs(..) | Input::Workspace(_) => true,
                Input::Field(_, path, _) => path.overlaps(&["metadata", "labels"]),
                _ => false,
            }),
            target_workspace: any(|input| {
                matches!(input, Input::Workspace(Side::Target) | Input::Shard(Side::Target))
            }),
            target_labels: (!more).then_some(keys),
        }
    }

    /// Whether it calls `utilization` or `free`.
    pub fn load(&self) -> bool {
        self.load
    }

    /// The label keys, sorted, if all that it reads of the target is these labels and perhaps its
    /// [workspace](Self::target_workspace). `None` if it can read anything else.
    pub fn target_labels(&self) -> Option<&[String]> {
        self.target_labels.as_deref()
    }

    /// Whether it reads the target's workspace or shard.
    pub fn target_workspace(&self) -> bool {
        self.target_workspace
    }

    pub(crate) fn status(&self) -> bool {
        self.status
    }

    pub(crate) fn labels_or_workspaces(&self) -> bool {
        self.labels_or_workspaces
    }
}
