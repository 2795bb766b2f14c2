//! The kinds and versions that a target must serve.

use std::collections::BTreeSet;

use berth_placement_api::{ApiNeed, CompatibleVersions};

use crate::catalog::Entry;

pub(super) fn needed(objects: &[&Entry], compatible: &[CompatibleVersions]) -> Vec<ApiNeed> {
    let definitions = objects.iter().filter_map(|entry| entry.facts.defines.as_ref());
    let defined: BTreeSet<_> = definitions.map(|it| (&*it.group, &*it.kind)).collect();
    let used: BTreeSet<_> = objects
        .iter()
        .map(|entry| (&*entry.id.group, &*entry.id.kind, entry.manifest.version()))
        .filter(|&(group, kind, _)| !defined.contains(&(group, kind)))
        .collect();

    let mut needs = BTreeSet::new();
    for &(group, kind, own) in &used {
        let declared = compatible.iter().filter(|it| it.group == group && it.kind == kind);
        let mut versions: BTreeSet<&str> =
            declared.flat_map(|it| &it.versions).map(String::as_str).collect();
        // A manifest in a declared version needs one of those served, which does for all others.
        if !versions.iter().any(|&version| used.contains(&(group, kind, version))) {
            versions.insert(own);
        }
        needs.insert(ApiNeed::new(group, kind, versions.into_iter().map(str::to_owned).collect()));
    }
    needs.into_iter().collect()
}
