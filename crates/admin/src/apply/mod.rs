//! Storing the objects of files on a hub, and taking them off it.

mod brakes;
pub(crate) mod delete;
pub(crate) mod draft;
mod hazard;
mod needed;
mod rename;
mod set;
mod settle;
mod survey;
#[cfg(test)]
mod tests;
pub(crate) mod wrap;

use std::collections::BTreeSet;
use std::time::Duration;

use berth_hub::Hub;
use berth_placement_api::names::{SECRET_LABEL, SECRET_SOURCE};
use berth_placement_api::{Input, WorkspacePath};
use futures::{StreamExt, stream};
use serde_json::Value;

use self::draft::{Draft, Twin};
use self::rename::Rename;
use self::survey::Survey;
use self::wrap::{Item, housed, round};
use crate::api::kinds::{NAMESPACE, SECRET};
use crate::api::{AT_ONCE, Api, change};
use crate::error::if_allowed;
use crate::json::Parts;
use crate::state::{self, Address, held};
use crate::{Change, Error, Note, Notes, Problem};

/// How to apply, or to delete.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(clippy::struct_excessive_bools, reason = "each is a flag of the command")]
pub struct ApplyOptions {
    /// Deletes what an earlier apply of the same set stored, and the objects no longer include.
    pub prune: bool,
    /// Allows pruning what is pinned or may hold data, and more than half of the set.
    pub confirmed: bool,
    /// The name of the set. The default is the set that the placements are in, or a new one.
    pub set: Option<String>,
    /// Waits until the placements are Ready.
    pub wait: bool,
    /// How long to wait for that, and for a placement's workloads to be removed.
    pub timeout: Duration,
    /// Has the hub check each object, and store none.
    pub dry_run: bool,
}

impl Default for ApplyOptions {
    fn default() -> Self {
        Self {
            prune: false,
            confirmed: false,
            set: None,
            wait: false,
            timeout: Duration::from_mins(5),
            dry_run: false,
        }
    }
}

/// Stores objects on a hub, each in the workspace of its annotation or else in the kubeconfig's.
///
/// It does not validate them. For that, give [`Changeset::world`] to a Planner first.
///
/// # Errors
/// As [`Changeset::prepare`] and [`Changeset::apply`].
pub async fn apply(
    hub: &Hub,
    inputs: &[Input],
    options: &ApplyOptions,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let changeset = Changeset::prepare(hub, inputs, options).await?;
    for Problem { input, error } in changeset.warnings() {
        notes(Note::Warning(format!("{}: {error}", inputs[*input].object.id())));
    }
    changeset.apply(hub, notes).await
}

/// Objects that are ready to be applied, with what the hub holds around them.
pub struct Changeset {
    inputs: Vec<Input>,
    options: ApplyOptions,
    survey: Survey,
    draft: Draft,
    /// The pruned placements whose workloads go to placements of the files.
    renames: Vec<Rename>,
    /// What pruning would do that needs confirmation.
    hazards: Vec<String>,
}

/// Leaves out the objects, which may be Secrets.
impl std::fmt::Debug for Changeset {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Changeset").field("options", &self.options).finish_non_exhaustive()
    }
}

impl Changeset {
    /// Reads as much of the hub as the objects touch and the user may, and writes nothing.
    ///
    /// # Errors
    /// [`Error::Input`], if an object cannot be stored or would collide with one on the hub.
    pub async fn prepare(
        hub: &Hub,
        inputs: &[Input],
        options: &ApplyOptions,
    ) -> Result<Self, Error> {
        let inputs = housed(inputs, hub.workspace());
        let survey = Survey::take(hub, &inputs).await?;
        let draft = Draft::new(&inputs, &survey.state, options)?;
        for Address { workspace, kind, .. } in &draft.given {
            if survey.unserved.contains(&(workspace.clone(), *kind)) {
                return Err(Api::at(hub, workspace)?.not_served(*kind));
            }
        }
        if options.prune && survey.hides_placements {
            return Err(Error::Declined(
                "--prune cannot tell which manifests are in use, because you may not list \
                 the WorkloadPlacements in the files' namespaces"
                    .to_owned(),
            ));
        }
        let mut problems = draft.clashes(&survey.state);
        for Twin { input, workload, manifest } in draft.twins(&survey.state) {
            let Address { namespace, name, .. } = workload;
            let cause = format!(
                "{manifest} is on the hub already, in the Workload {namespace}/{name}: \
                 change it there, or delete that Workload"
            );
            problems.push(Problem::new(input, "metadata.name", cause));
        }
        if !problems.is_empty() {
            return Err(Error::Input(problems));
        }
        let renames = rename::find(&draft, &survey.state, |it| draft.leftovers.pruned.contains(it));
        let hazards = hazard::of(&draft, &renames, &survey.state);
        Ok(Self { inputs, options: options.clone(), survey, draft, renames, hazards })
    }

    /// The given objects in their order, and then those of the hub that stay and may meet their references.
    ///
    /// # Errors
    /// If an object of the hub is not even well enough formed to be called invalid.
    pub fn world(&self) -> Result<Vec<Input>, Error> {
        let rest = self.survey.state.0.iter().filter(|(address, _)| self.draft.spares(address));
        let rest = state::inputs(rest.map(|(address, object)| state::document(address, object)))?;
        Ok([self.inputs.clone(), rest].concat())
    }

    /// berth's own workspace, if the user may read the priority classes there.
    pub fn home(&self) -> Option<&WorkspacePath> {
        self.survey.home.as_ref()
    }

    /// What will be left out, and why.
    pub fn warnings(&self) -> &[Problem] {
        &self.draft.warnings
    }

    /// How to rename each placement of the hub whose workloads a placement of the files selects too.
    pub fn rename_advice(&self) -> Vec<Problem> {
        rename::advice(&self.draft, &self.survey.state)
    }

    /// What pruning would delete that needs [confirmation](Self::confirm), as a sentence.
    pub fn unconfirmed_loss(&self) -> Option<String> {
        (!self.options.confirmed && !self.hazards.is_empty())
            .then(|| format!("--prune would {}", self.hazards.join(", and ")))
    }

    /// Accepts the [`unconfirmed_loss`](Self::unconfirmed_loss).
    pub fn confirm(&mut self) {
        self.options.confirmed = true;
    }

    /// Stores the objects, placements last, and prunes. A renamed placement is deleted only once the
    /// controller has seen its successor.
    ///
    /// It then gives the controller a moment to see the change, so that no stale Ready is left to read.
    ///
    /// # Errors
    /// [`Error::Declined`], before anything is written, if there is an [`unconfirmed_loss`](Self::unconfirmed_loss).
    /// If the hub refuses an object, nothing of a later round is stored or pruned.
    /// [`Error::Unfinished`], if a wait ends badly.
    pub async fn apply(self, hub: &Hub, notes: Notes<'_>) -> Result<(), Error> {
        match self.unconfirmed_loss() {
            Some(loss) if self.options.dry_run => {
                notes(Note::Warning(format!("{loss}: that needs a yes at the terminal, or --yes")));
            }
            Some(loss) => {
                return Err(Error::Declined(format!(
                    "{loss}. Nothing was written: check that these are the right files, and \
                     confirm with --yes"
                )));
            }
            None => {}
        }
        let Self { options, mut survey, draft, renames, .. } = self;
        let missing = make_namespaces(hub, &draft.items, options.dry_run, notes).await?;
        if !options.dry_run {
            brakes::set(hub, &draft.items, &survey.state, options.timeout, notes).await?;
        }
        let mut changes = std::collections::BTreeMap::new();
        let stored: Vec<_> = draft.items.iter().filter(|it| it.address.kind != NAMESPACE).collect();
        for items in stored.chunk_by(|a, b| round(a.address.kind) == round(b.address.kind)) {
            let writes = items.iter().map(|&item| {
                let Address { workspace, namespace, .. } = &item.address;
                // The hub cannot try an object in a namespace that a dry run has not made.
                let is_untried = missing.contains(&(workspace, namespace.as_str()));
                store(hub, item, survey.state.0.get(&item.address), options.dry_run, is_untried)
            });
            let mut writes = stream::iter(writes.collect::<Vec<_>>()).buffered(AT_ONCE);
            let (mut done, mut errors) = (Vec::new(), Vec::new());
            while let Some(written) = writes.next().await {
                match written {
                    Ok(written) => {
                        notes(Note::Changed(written.description.clone(), written.change));
                        done.push(written);
                    }
                    Err(error @ Error::Refused { .. }) => errors.push(error),
                    Err(error) => return Err(error),
                }
            }
            drop(writes);
            Error::of_all(errors)?;
            for Written { address, object, change, .. } in done {
                survey.state.0.insert(address.clone(), object);
                changes.insert(address, change);
            }
        }
        if !options.dry_run {
            brakes::hand_over(hub, &draft.items, &survey.state).await?;
            rename::check_none_is_being_deleted(&changes, &survey.state)?;
            rename::until_seen(hub, &renames, options.timeout, notes).await?;
        }

        delete::tell_of_kept(hub, &draft.leftovers.in_use, "pruned", notes)?;
        let pruned = draft.leftovers.pruned.iter();
        let pruned: Vec<_> = pruned.filter_map(|it| survey.state.0.remove_entry(it)).collect();
        changes.extend(pruned.iter().map(|(address, _)| (address.clone(), Change::Deleted)));
        delete::remove(hub, pruned, &options, notes).await?;
        if options.dry_run {
            return Ok(());
        }
        rename::until_taken_over(hub, &renames).await?;
        settle::settle(hub, &survey, &changes, &options, notes).await
    }
}

struct Written {
    address: Address,
    description: String,
    object: Value,
    change: Change,
}

async fn store(
    hub: &Hub,
    Item { address, object, .. }: &Item,
    before: Option<&Value>,
    dry_run: bool,
    is_untried: bool,
) -> Result<Written, Error> {
    let Address { workspace, kind, namespace, name } = address;
    let api = Api::at(hub, workspace)?;
    let description = api.describe(*kind, namespace, name);
    // A plain hub has Secrets of its own, which berth must neither overwrite nor send out.
    if *kind == SECRET
        && before.is_none()
        && let Some(Some(other)) = if_allowed(api.get(SECRET, namespace, name).await)?
        && other.label(SECRET_LABEL) != Some(SECRET_SOURCE)
    {
        let message = format!(
            "the hub has a Secret of this name that is not berth's: rename yours, \
             or label that one {SECRET_LABEL}={SECRET_SOURCE}"
        );
        return Err(Error::Refused { action: format!("apply {description}"), code: 409, message });
    }
    let object = held(if is_untried { object.clone() } else { api.apply(object, dry_run).await? });
    Ok(Written { address: address.clone(), description, change: change(before, &object), object })
}

/// Makes the namespaces that the items are or need, and returns those that a dry run leaves missing.
///
/// One that exists is left as it is: its labels may be what the hub's own policies rest on.
async fn make_namespaces<'a>(
    hub: &Hub,
    items: &'a [Item],
    dry_run: bool,
    notes: Notes<'_>,
) -> Result<BTreeSet<(&'a WorkspacePath, &'a str)>, Error> {
    let mut wanted = std::collections::BTreeMap::new();
    for Item { address: Address { workspace, kind, namespace, name }, object, .. } in items {
        if *kind == NAMESPACE {
            wanted.insert((workspace, name.as_str()), object.clone());
        } else if !namespace.is_empty() {
            let bare = || NAMESPACE.bare("", namespace);
            wanted.entry((workspace, namespace.as_str())).or_insert_with(bare);
        }
    }
    let make = async |(workspace, name): (&'a WorkspacePath, &'a str), object: Value| {
        let api = Api::at(hub, workspace)?;
        // A tenant may not be allowed to see its own namespace.
        if !matches!(if_allowed(api.get(NAMESPACE, "", name).await)?, Some(None)) {
            return Ok(None);
        }
        api.apply(&object, dry_run).await?;
        notes(Note::Changed(api.describe(NAMESPACE, "", name), Change::Created));
        Ok::<_, Error>(dry_run.then_some((workspace, name)))
    };
    let calls: Vec<_> = wanted.into_iter().map(|(place, object)| make(place, object)).collect();
    Ok(crate::api::side_by_side(calls).await?.into_iter().flatten().collect())
}
