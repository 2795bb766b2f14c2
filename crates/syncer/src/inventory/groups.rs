//! Like nodes, counted together. Where groups must be merged, they promise more and never less.

use std::collections::{BTreeMap, BTreeSet};

use berth_placement_api::{NodeGroup, Resources};

use super::sums::{NodeInfo, with_zeros};

const MOST_GROUPS: usize = 32;
/// The most sets of labels and taints that are told apart. Each has room for two sizes at least.
const MOST_CLASSES: usize = MOST_GROUPS / 2;
const HOSTNAME: &str = "kubernetes.io/hostname";

/// A node, and what is free on it.
type Free<'a> = (&'a NodeInfo, Resources);

/// The key of something in which nodes can differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum NodeAttribute<'a> {
    Taint(&'a str, &'a str),
    Label(&'a str),
}

fn traits(node: &NodeInfo) -> impl Iterator<Item = (NodeAttribute<'_>, &str)> {
    let labels = node.labels.iter().map(|(key, value)| (NodeAttribute::Label(key), value.as_str()));
    let taints = node.taints.iter();
    labels.chain(taints.map(|it| {
        (NodeAttribute::Taint(&it.key, &it.effect), it.value.as_deref().unwrap_or_default())
    }))
}

pub(super) fn group(nodes: &[Free<'_>]) -> Vec<NodeGroup> {
    let classes = classes(nodes);
    let sizes = MOST_GROUPS / classes.len().max(1);
    let mut groups = Vec::new();
    for mut class in classes {
        let size = |free: &Resources| {
            (free.others().map(|(name, n)| (name.to_owned(), n)).collect::<Vec<_>>(), free.common())
        };
        class.sort_by_cached_key(|(_, free)| size(free));
        let alike: Vec<_> = class.chunk_by(|a, b| a.1 == b.1).collect();
        groups.extend(alike.chunks(alike.len().div_ceil(sizes)).map(|some| merge(&some.concat())));
    }
    groups
}

/// Sorts nodes by labels and taints, overlooking those with the most values until few classes are left.
fn classes<'a, 'b>(nodes: &'b [Free<'a>]) -> Vec<Vec<&'b Free<'a>>> {
    let mut values: BTreeMap<_, (BTreeSet<_>, usize)> = BTreeMap::new();
    for (key, value) in nodes.iter().flat_map(|(node, _)| traits(node)) {
        let (seen, carriers) = values.entry(key).or_default();
        seen.insert(value);
        *carriers += 1;
    }
    let variety = values
        .iter()
        .map(|(key, (seen, carriers))| (seen.len() + usize::from(*carriers < nodes.len()), *key));
    let mut telling: BTreeSet<_> = variety
        .filter(|(count, key)| *count > 1 && *key != NodeAttribute::Label(HOSTNAME))
        .collect();
    telling.retain(|(count, _)| *count <= MOST_CLASSES);
    loop {
        let keys: BTreeSet<_> = telling.iter().map(|(_, key)| *key).collect();
        let mut classes: BTreeMap<Vec<_>, Vec<_>> = BTreeMap::new();
        for node in nodes {
            classes
                .entry(traits(node.0).filter(|(key, _)| keys.contains(key)).collect())
                .or_default()
                .push(node);
        }
        if classes.len() <= MOST_CLASSES {
            return classes.into_values().collect();
        }
        telling.pop_last();
    }
}

fn merge(nodes: &[&Free<'_>]) -> NodeGroup {
    let mut group = NodeGroup::default();
    if let Some((first, _)) = nodes.first() {
        (group.labels, group.taints) = (first.labels.clone(), first.taints.clone());
    }
    let mut most = Resources::default();
    for (node, free) in nodes {
        most.raise_to(free);
        group.labels.retain(|key, value| node.labels.get(key) == Some(value));
        group.taints.retain(|taint| node.taints.contains(taint));
    }
    let keys = nodes.iter().flat_map(|(node, _)| node.labels.keys());
    let mixed: BTreeSet<_> = keys.filter(|key| !group.labels.contains_key(*key)).collect();
    group.mixed_labels = mixed.into_iter().cloned().collect();
    group.count = i32::try_from(nodes.len()).unwrap_or(i32::MAX);
    group.free = with_zeros(&most);
    group
}

#[cfg(test)]
mod tests {
    use berth_placement_api::{Pod, Taint};

    use super::*;

    fn node(labels: &[(&str, usize)], cpu: usize) -> NodeInfo {
        NodeInfo {
            is_ready: true,
            is_schedulable: true,
            allocatable: [("cpu", i64::try_from(cpu).unwrap()), ("pods", 110)]
                .into_iter()
                .collect(),
            labels: labels
                .iter()
                .map(|(key, value)| ((*key).to_owned(), value.to_string()))
                .collect(),
            taints: Vec::new(),
        }
    }

    fn groups_of(nodes: &[NodeInfo]) -> Vec<NodeGroup> {
        group(&nodes.iter().map(|node| (node, node.allocatable.clone())).collect::<Vec<_>>())
    }

    #[test]
    fn hostnames_do_not_tell_nodes_apart() {
        let groups =
            groups_of(&[0, 1, 2].map(|name| node(&[(HOSTNAME, name), ("zone", name / 2)], 4000)));
        assert_eq!(groups.iter().map(|it| it.count).collect::<Vec<_>>(), [2, 1]);
        assert_eq!(
            (groups[0].labels.len(), &groups[0].mixed_labels),
            (1, &vec![HOSTNAME.to_owned()])
        );
    }

    #[test]
    fn a_motley_cluster_has_few_groups_and_loses_no_node() {
        let nodes: Vec<_> = (0..600)
            .map(|n| {
                let labels =
                    [(HOSTNAME, n), ("id", n), ("rack", n % 13), ("zone", n % 3), ("disk", n % 2)];
                let taint = Taint {
                    key: "team".into(),
                    effect: "NoSchedule".into(),
                    value: Some(n.to_string()),
                    time_added: None,
                };
                NodeInfo {
                    taints: (n % 7 == 0).then_some(taint).into_iter().collect(),
                    ..node(&labels, 1000 + n * 37 % 501)
                }
            })
            .collect();
        let groups = groups_of(&nodes);
        assert!(groups.len() <= MOST_GROUPS);
        assert_eq!(groups.iter().map(|it| it.count).sum::<i32>(), 600);
        assert!(groups.iter().all(|it| it.labels.contains_key("zone")));
        for node in nodes.iter().filter(|node| node.taints.is_empty()) {
            let mut pod = Pod::requesting(node.allocatable.clone());
            pod.node_selector = node.labels.clone();
            let fits =
                |it: &NodeGroup| pod.requests.fits_in(&Resources::from_list(&it.free).unwrap());
            assert!(groups.iter().any(|it| it.allows(&pod) && fits(it)), "{node:?}");
        }
    }
}
