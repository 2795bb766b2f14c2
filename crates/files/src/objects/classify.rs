//! Whose an object is, by its `apiVersion` and `kind`.

use berth_placement_api::{FieldError, FieldPath, Kind, nearest};

use crate::text::clipped;

const OUTPUTS: [&str; 3] = ["PlacementBinding", "TargetAllocation", "PublishedDecision"];
const GROUPS: [&str; 2] = ["placement.kcp.io", "workload.kcp.io"];
/// No API group is longer.
const LONGEST_NAME: usize = 253;

pub(super) enum Class {
    Own(Kind),
    /// Meant to be one of berth's: of this kind, if that much is certain.
    Mistaken(Option<Kind>, Vec<FieldError>),
    /// Only the controller writes it, and no plan depends on it.
    Output,
    Kustomization,
    Foreign,
}

pub(super) fn own_kind(name: &str) -> Option<Kind> {
    Kind::ALL.iter().copied().find(|kind| kind.name() == name)
}

pub(super) fn is_own_api(api_version: &str) -> bool {
    GROUPS.contains(&group_of(api_version))
}

/// The group, also where the version was forgotten.
fn group_of(api_version: &str) -> &str {
    match api_version.split_once('/') {
        Some((group, _)) => group,
        None if api_version.contains('.') => api_version,
        None => "",
    }
}

pub(super) fn classify(api_version: &str, name: &str) -> Class {
    let group = group_of(api_version);
    match own_kind(name) {
        Some(kind) if kind.api_version() == api_version => Class::Own(kind),
        Some(kind) if is_nobody_elses(group) => {
            Class::Mistaken(Some(kind), vec![wrong_api_version(api_version, kind)])
        }
        None if OUTPUTS.contains(&name) && group == GROUPS[0] => Class::Output,
        None if is_near_own(group) => unknown_kind(api_version, name),
        None if is_nobody_elses(group) && !group.ends_with(".kcp.io") && is_near_own_kind(name) => {
            unknown_kind(api_version, name)
        }
        None if group == Kind::Workspace.group() && is_near(name, Kind::Workspace.name()) => {
            unknown_kind(api_version, name)
        }
        _ if group == "kustomize.config.k8s.io" => Class::Kustomization,
        _ => Class::Foreign,
    }
}

fn is_near(written: &str, name: &str) -> bool {
    const SLIPS: usize = 2;
    written.len().abs_diff(name.len()) <= SLIPS
        && strsim::osa_distance(&written.to_lowercase(), &name.to_lowercase()) <= SLIPS
}

fn is_near_own_kind(name: &str) -> bool {
    Kind::ALL.iter().any(|kind| is_near(name, kind.name()))
}

fn is_near_own(group: &str) -> bool {
    !group.ends_with(".k8s.io") && GROUPS.iter().any(|own| is_near(group, own))
}

/// Other projects have a Workload or a PlacementDecision too, but in none of these groups.
/// The group of a CRD has a dot.
fn is_nobody_elses(group: &str) -> bool {
    !group.contains('.')
        || group.split('.').any(|label| label == "kcp" || label == "berth")
        || is_near_own(group)
        || is_near(group, Kind::Workspace.group())
}

fn wrong_api_version(written: &str, kind: Kind) -> FieldError {
    let message = format!("{:?} has no {}", clipped(written, LONGEST_NAME), kind.name());
    let mut error = FieldError::new(FieldPath::of("apiVersion"), message);
    error.suggestion = Some(kind.api_version().to_owned());
    error
}

fn unknown_kind(api_version: &str, name: &str) -> Class {
    let names = || Kind::ALL.iter().map(|kind| kind.name());
    let is_short = name.eq_ignore_ascii_case("placement");
    let meant = if is_short {
        Some(Kind::WorkloadPlacement)
    } else {
        nearest(name, names()).and_then(own_kind)
    };
    let mut message = format!("unknown kind {:?}", clipped(name, LONGEST_NAME));
    if meant.is_none() {
        message = format!("{message}; berth reads {}", names().collect::<Vec<_>>().join(", "));
    }
    let mut error = FieldError::new(FieldPath::of("kind"), message);
    error.suggestion = meant.map(|kind| kind.name().to_owned());
    let version = meant.filter(|kind| kind.api_version() != api_version);
    let version = version.map(|kind| wrong_api_version(api_version, kind));
    Class::Mistaken(None, version.into_iter().chain([error]).collect())
}
