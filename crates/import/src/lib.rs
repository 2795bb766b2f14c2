//! Turns the objects of Karmada and Open Cluster Management, and ClusterProfiles, into berth's.
//!
//! Every field of those objects is either carried over, or named in a [`Note`].
//!
//! ```
//! use berth_placement_api::{Input, Manifest, WorkspacePath};
//! use serde_json::json;
//!
//! let cluster = json!({
//!     "apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": "fra-1"},
//!     "spec": {"syncMode": "Push"},
//!     "status": {"resourceSummary": {"allocatable": {"cpu": "8"}}},
//! });
//! let input = Input::new(WorkspacePath::root(), Manifest::new(cluster, "default")?);
//! let imported = berth_import::import(&[input]);
//!
//! assert_eq!(imported.objects[0]["kind"], "SyncTarget");
//! assert_eq!(imported.objects[0]["status"]["availableResources"]["cpu"], "8");
//! assert_eq!(imported.notes[0].field.to_string(), "spec.syncMode");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod health;
mod karmada;
mod metadata;
mod ocm;
mod output;
mod profile;
mod selector;
mod source;

use std::collections::BTreeMap;

use berth_manifests::Catalog;
use berth_placement_api::{FieldPath, Input, Manifest, Object, WorkspacePath, multicluster};
use serde_json::Value;

use crate::output::Output;
use crate::source::Source;

/// berth's objects, and what was lost on the way.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Imported {
    /// What was made, and then what passes through. It is incomplete if a note is [`Loss::Invalid`].
    pub objects: Vec<Value>,
    /// The notes, in the order of the inputs.
    pub notes: Vec<Note>,
}

/// A field that is not carried over as it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Note {
    /// The index of the input.
    pub input: usize,
    /// The field, with all below it. The empty path is the whole object.
    pub field: FieldPath,
    /// What happened to it.
    pub loss: Loss,
    /// Why, and what berth does instead.
    pub message: String,
}

/// What happened to a field, from the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Loss {
    /// It cannot be read, and must be fixed.
    Invalid,
    /// Without it, the result runs something else, or runs it where or as often as the source would not.
    /// The objects are complete, and should be used only with the user's consent.
    Unfaithful,
    /// It is left out, because berth does not know it.
    Unknown,
    /// It is carried over, and means something else.
    Changed,
    /// It is left out, because berth has nothing like it.
    Dropped,
}

/// Converts what belongs to Karmada and Open Cluster Management, and ClusterProfiles. It passes all else through.
///
/// Each workspace counts as a hub of its own.
pub fn import(inputs: &[Input]) -> Imported {
    let mut hubs = BTreeMap::<&WorkspacePath, Vec<(usize, &Object)>>::new();
    for (index, input) in inputs.iter().enumerate() {
        hubs.entry(&input.workspace).or_default().push((index, &input.object));
    }
    let mut imported = Imported::default();
    for (workspace, objects) in hubs {
        import_hub(workspace, &objects, &mut imported);
    }
    imported.notes.sort();
    imported.notes.dedup();
    imported
}

fn import_hub(workspace: &WorkspacePath, objects: &[(usize, &Object)], imported: &mut Imported) {
    let (mut sources, mut others, mut catalog) = (Vec::new(), Vec::new(), Catalog::default());
    let mut output = Output::new(workspace);
    for &(index, object) in objects {
        match object {
            Object::Manifest(manifest) if is_peers(manifest) => {
                sources.push(Source::new(index, manifest));
                continue;
            }
            Object::Manifest(manifest) => drop(catalog.insert(manifest.clone())),
            _ => output.reserve(&object.id()),
        }
        others.push((index, object));
    }
    karmada::convert(&sources, &catalog, &mut output);
    ocm::convert(&sources, &mut output);
    profile::convert(&sources, &mut output);

    imported.objects.extend(output.finish());
    imported.notes.extend(sources.into_iter().flat_map(Source::finish));
    for (input, object) in others {
        match output::unchanged(object, &catalog) {
            Some(object) => imported.objects.push(object),
            None => imported.notes.push(Note {
                input,
                field: FieldPath::default(),
                loss: Loss::Invalid,
                message: "cannot be read; berth check says why".to_owned(),
            }),
        }
    }
}

fn is_peers(manifest: &Manifest) -> bool {
    let group = &manifest.id().group;
    group.ends_with(".karmada.io")
        || group.ends_with(".open-cluster-management.io")
        || (group == multicluster::GROUP && manifest.id().kind == "ClusterProfile")
}
