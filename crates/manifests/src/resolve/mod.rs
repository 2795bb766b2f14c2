//! From a placement and the catalog to an application.

mod apis;
mod demand;
mod described;
mod jobs;
mod mobility;
mod overrides;
mod patch;
mod selection;

use berth_placement_api::names::PODS;
use berth_placement_api::{FieldError, FieldPath, WorkloadPlacementSpec};

pub(crate) use self::patch::Patched;
use self::selection::Selection;
pub(crate) use self::selection::is_named;
use crate::catalog::Entry;
use crate::{Application, Catalog, revision};

impl Catalog {
    /// What a placement of this namespace selects, and what that needs.
    ///
    /// For a placement that selects nothing, the catalog is not read.
    ///
    /// # Errors
    /// All that makes the placement invalid with these manifests. The paths are the placement's.
    /// What can be told from the placement alone is left to its `validate`.
    pub fn resolve(
        &self,
        namespace: &str,
        spec: &WorkloadPlacementSpec,
    ) -> Result<Application, Vec<FieldError>> {
        if !spec.only_decides() || spec.scale_target.is_some() || !spec.overrides.is_empty() {
            self.with_manifests(namespace, spec)
        } else {
            decision_only(spec)
        }
    }

    fn with_manifests(
        &self,
        namespace: &str,
        spec: &WorkloadPlacementSpec,
    ) -> Result<Application, Vec<FieldError>> {
        let mut findings = Findings::default();
        let selection = Selection::new(self, namespace, spec, &mut findings);
        // Whatever else is said of a selection with a gap in it may be a mere consequence.
        if !selection.is_complete {
            return Err(findings.errors);
        }
        let holds_data = |entry: &&Entry| mobility::pins(selection.described.storage(entry), spec);
        let holder = selection.all().find(holds_data);
        let pinned = mobility::is_pinned(spec, holder.is_some());
        if pinned && spec.division.mode.divides() {
            findings.errors.push(mobility::divided_data(spec, holder));
        }
        let scaled = demand::scaled_workload(&selection, spec, &mut findings);
        if let Some(scaled) = scaled {
            jobs::check_division(scaled, spec, &mut findings);
        }
        let authored = selection.authored(scaled);
        let demand = demand::of(&selection, &authored, scaled, spec, &mut findings);
        let may_add_data = pinned || spec.movement.is_some();
        let counted = scaled.filter(|_| spec.replicas.is_some() || spec.division.mode.divides());
        let added = overrides::check(&selection, spec, may_add_data, counted, &mut findings);
        if !findings.errors.is_empty() {
            return Err(findings.errors);
        }

        let references = authored.iter().flat_map(|entry| &entry.facts.references);
        let (dependencies, absent) = selection.dependencies(references.chain(&added.references));
        check_dependencies(&dependencies)?;
        let mut delivered = [&authored[..], &dependencies].concat();
        delivered.sort_by_key(|&entry| &entry.id);
        let has_pods = |entry: &&&Entry| entry.facts.pods.is_some() || scaled == Some(**entry);
        let exclusive: Vec<_> = authored.iter().filter(has_pods).collect();
        let holders = selection.all().chain(dependencies.iter().copied()).filter(holds_data);
        let mut data_holders = added.data_holders;
        data_holders.extend(holders.map(|entry| entry.id.clone()));
        let at_most_once = added.at_most_once || authored.iter().any(|it| it.facts.at_most_once);
        let ceilings = demand::ceilings(&selection);
        Ok(Application {
            pinned,
            data_holders: data_holders.into_iter().collect(),
            singleton: at_most_once && mobility::runs_on_one_cluster(spec, demand.replicas),
            jobs: jobs::run_once(&selection.described, &authored, &spec.overrides),
            runs_to_completion: jobs::all_pods_end(&selection.described, &authored),
            completions: scaled.and_then(|entry| entry.facts.completions),
            surge: demand::surge(&authored, scaled, &demand, &ceilings),
            demand,
            cluster_scoped: selection.all().any(|entry| entry.id.namespace.is_empty()),
            apis: apis::needed(&authored, &spec.compatible_versions),
            objects: selection.all().map(|entry| entry.id.clone()).collect(),
            exclusive: exclusive.iter().map(|entry| entry.id.clone()).collect(),
            dependencies: dependencies.iter().map(|entry| entry.id.clone()).collect(),
            absent,
            scaled: scaled.map(|entry| Box::new(entry.id.clone())),
            delivered: delivered.iter().map(|entry| entry.id.clone()).collect(),
            autoscaled: ceilings.into_keys().cloned().collect(),
            revision: Some(revision::of_application(
                delivered
                    .iter()
                    .map(|&it| (it.digest(), (scaled != Some(it)).then(|| it.count()).flatten())),
                &spec.overrides,
            )),
            warnings: findings.warnings,
        })
    }
}

/// A dependency is delivered like a selected object, so its faults count too.
fn check_dependencies(dependencies: &[&Entry]) -> Result<(), Vec<FieldError>> {
    let errors = dependencies.iter().filter_map(|entry| {
        let fault = entry.facts.faults.first()?;
        let message = format!("its pods refer to {}, which is invalid: {fault}", entry.name());
        Some(FieldError::new(FieldPath::of("spec"), message))
    });
    let errors: Vec<_> = errors.collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// A fleet may have tens of thousands of these, so this neither searches nor hashes.
fn decision_only(spec: &WorkloadPlacementSpec) -> Result<Application, Vec<FieldError>> {
    let pinned = mobility::is_pinned(spec, false);
    if pinned && spec.division.mode.divides() {
        return Err(vec![mobility::divided_data(spec, None)]);
    }
    let mut application = Application { pinned, ..Application::default() };
    let demand = &mut application.demand;
    demand.replicas = demand::stated_replicas(spec).map_err(|error| vec![error])?.unwrap_or(1);
    let requests = &mut demand.replica.requests;
    *requests = demand::stated_requests(spec).map_err(|error| vec![error])?;
    requests.set(PODS, requests.get(PODS).max(1));
    demand::assume_tolerations(&mut demand.replica, spec);
    demand::check_total(demand).map_err(|error| vec![error])?;
    Ok(application)
}

#[derive(Default)]
struct Findings {
    errors: Vec<FieldError>,
    warnings: Vec<FieldError>,
}

impl Findings {
    fn fail(&mut self, field: &str, message: impl Into<String>) {
        self.errors.push(FieldError::new(FieldPath::of(field), message));
    }

    fn warn(&mut self, field: &str, message: impl Into<String>) {
        self.warnings.push(FieldError::new(FieldPath::of(field), message));
    }

    fn take<T>(&mut self, result: Result<T, FieldError>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }
}

/// The first few of some objects, for a message.
fn listed(entries: &[&Entry]) -> String {
    const SHOWN: usize = 3;
    let names: Vec<String> = entries.iter().take(SHOWN).map(|entry| entry.name()).collect();
    match entries.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
