//! From names on the command line to the things that they mean.

use std::collections::BTreeSet;

use berth_decision::Planner;
use berth_placement_api::matching::{labels_of, selects};
use berth_placement_api::{LabelSelector, Labels, PlacementKey, TargetKey, nearest};

use crate::exit::{Refusal, error};
use crate::selector::Selector;

/// The most names that an error lists.
const LISTED: usize = 8;

/// The target `name` or `workspace/name`.
pub(crate) fn target(planner: &Planner, written: &str) -> Result<TargetKey, Refusal> {
    let spell = |key: &TargetKey, parts| match parts {
        1 => key.name.to_string(),
        _ => format!("{}/{}", key.workspace, key.name),
    };
    only("cluster", planner.targets(&LabelSelector::default()), written, spell)
}

/// The placement `name`, `namespace/name` or `workspace/namespace/name`.
///
/// A bare name is looked for in the namespace of `-n` first, and then anywhere.
pub(crate) fn placement(
    planner: &Planner,
    written: &str,
    namespace: Option<&str>,
) -> Result<PlacementKey, Refusal> {
    let mut all = planner.placements();
    let is_near = |key: &PlacementKey| *key.name == *written && Some(&*key.namespace) == namespace;
    if all.iter().any(is_near) {
        all.retain(is_near);
    }
    let spell = |key: &PlacementKey, parts| match parts {
        1 => key.name.to_string(),
        2 => format!("{}/{}", key.namespace, key.name),
        _ => format!("{}/{}/{}", key.workspace, key.namespace, key.name),
    };
    only("placement", all, written, spell)
}

/// The one thing that is spelled as written, where `spell` gives a name of so many parts.
fn only<T>(
    noun: &str,
    mut all: Vec<T>,
    written: &str,
    spell: impl Fn(&T, usize) -> String,
) -> Result<T, Refusal> {
    let parts = written.split('/').count();
    let names: Vec<String> = all.iter().map(|it| spell(it, parts)).collect();
    let found: Vec<usize> = (0..all.len()).filter(|&index| names[index] == written).collect();
    match found[..] {
        [index] => Ok(all.swap_remove(index)),
        [] => {
            let known = names.iter().map(String::as_str).collect();
            Err(unknown(format!("there is no {noun} {written:?}"), written, &known))
        }
        _ => {
            let names = list(found.iter().map(|&index| spell(&all[index], usize::MAX)));
            Err(error(format!("more than one {noun} is called {written:?}; write one of {names}"))
                .into())
        }
    }
}

/// The targets that a selector matches, of which there must be one.
pub(crate) fn matching(planner: &Planner, selector: &Selector) -> Result<Vec<TargetKey>, Refusal> {
    let wanted = selector.to_api();
    let mut found: Vec<TargetKey> = labelled(planner)
        .filter(|(_, labels)| selects(&wanted, labels))
        .map(|(key, _)| key.clone())
        .collect();
    found.sort();
    if !found.is_empty() {
        return Ok(found);
    }
    let needs_label = |operator: &str| !matches!(operator, "NotIn" | "DoesNotExist");
    for term in selector.terms.iter().filter(|term| needs_label(&term.operator)) {
        let known = label_values(planner, &term.key)?;
        if let ("In", Some(values @ [first, ..])) = (term.operator.as_str(), term.values.as_deref())
            && !values.iter().any(|value| known.contains(value.as_str()))
        {
            let message = format!("no cluster has {first:?} as its {}", term.key);
            return Err(unknown(message, first, &known));
        }
    }
    Err(error(format!("no cluster matches {:?}", selector.text)).into())
}

/// The values that a label has in the fleet, of which there must be one.
pub(crate) fn label_values<'a>(
    planner: &'a Planner,
    key: &str,
) -> Result<BTreeSet<&'a str>, Refusal> {
    let values: BTreeSet<&str> =
        labelled(planner).filter_map(|(_, labels)| Some(labels.get(key)?.as_str())).collect();
    if values.is_empty() {
        let keys = labelled(planner).flat_map(|(_, labels)| labels.keys().map(String::as_str));
        return Err(unknown(format!("no cluster has the label {key:?}"), key, &keys.collect()));
    }
    Ok(values)
}

pub(crate) fn labelled(planner: &Planner) -> impl Iterator<Item = (&TargetKey, &Labels)> {
    let fleet = planner.fleet();
    fleet.slots().filter_map(|it| Some((fleet.key(it), labels_of(&fleet.target(it)?.metadata))))
}

/// Suggests the nearest name, or else lists some.
fn unknown(message: String, written: &str, known: &BTreeSet<&str>) -> Refusal {
    let suggestion = nearest(written, known.iter().copied());
    let mut diagnostic = error(match (suggestion, known.len()) {
        (Some(_), _) | (_, 0) => message,
        _ => format!("{message}; the files have {}", list(known.iter().map(|&it| it.to_owned()))),
    });
    diagnostic.suggestion = suggestion.map(str::to_owned);
    diagnostic.into()
}

fn list(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().saturating_sub(LISTED);
    let shown = names.take(LISTED).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}
