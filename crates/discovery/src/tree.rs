//! The tree of workspaces, as their parents tell it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use berth_placement_api::matching::selects;
use berth_placement_api::{LabelSelector, Labels, WorkspacePath};
use foldhash::{HashMap, HashSet};

/// The workspaces that a walk from the roots reaches. Each change costs as much as the subtree that it moves.
///
/// ```
/// use berth_discovery::Tree;
/// use berth_placement_api::{Labels, WorkspacePath};
///
/// let mut tree = Tree::default();
/// tree.link("c1", "cards", "c2", Labels::new());
/// tree.plant(&WorkspacePath::root(), "root");
/// assert_eq!(tree.path("c2"), None);
/// tree.link("root", "bank", "c1", Labels::new());
/// assert_eq!(tree.path("c2").map(WorkspacePath::as_str), Some("root:bank:cards"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Tree {
    /// What each logical cluster says of its children, reached or not.
    children: HashMap<String, BTreeMap<String, Child>>,
    paths: HashMap<Arc<str>, WorkspacePath>,
    nodes: HashMap<WorkspacePath, TreeEntry>,
    by_label: HashMap<String, HashMap<String, HashSet<WorkspacePath>>>,
}

/// What a parent says of a workspace. The walk shares it, and copies nothing.
#[derive(Clone, Debug)]
struct Child {
    cluster: Arc<str>,
    labels: Arc<Labels>,
}

#[derive(Clone, Debug)]
struct TreeEntry {
    cluster: Arc<str>,
    parent: Option<WorkspacePath>,
    labels: Arc<Labels>,
}

/// A change of what the walk reaches. A parent's comes before its children's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// This logical cluster now has this path.
    Reached(Arc<str>, WorkspacePath),
    /// It has that path no longer.
    Cut(Arc<str>, WorkspacePath),
}

impl Tree {
    /// Starts a walk at a logical cluster, in place of any other that had the path.
    pub fn plant(&mut self, path: &WorkspacePath, cluster: &str) -> Vec<Step> {
        let mut steps = Vec::new();
        if self.cluster(path.as_str()) != Some(cluster) {
            self.cut(path, &mut steps);
            if self.nodes.is_empty() {
                // To grow a table is to read every key again, wherever it lies in memory.
                let known = 1 + self.children.values().map(BTreeMap::len).sum::<usize>();
                self.nodes.reserve(known);
                self.paths.reserve(known);
                steps.reserve(known);
            }
            let root = TreeEntry { cluster: cluster.into(), parent: None, labels: Arc::default() };
            self.walk(path.clone(), root, &mut steps);
        }
        steps
    }

    /// Takes a Workspace object of the logical cluster `parent`. `cluster` is empty while it has none.
    pub fn link(&mut self, parent: &str, name: &str, cluster: &str, labels: Labels) -> Vec<Step> {
        let moved = self.child(parent, name).is_some_and(|old| old != cluster);
        let mut steps = if moved { self.unlink(parent, name) } else { Vec::new() };
        let (cluster, labels) = (Arc::<str>::from(cluster), Arc::new(labels));
        let child = Child { cluster: cluster.clone(), labels: labels.clone() };
        self.children.entry(parent.to_owned()).or_default().insert(name.to_owned(), child);
        if let Some(above) = self.paths.get(parent).cloned()
            && let Ok(path) = above.child(name)
        {
            let node = TreeEntry { cluster, parent: Some(above), labels };
            if self.remove(&path).is_some() {
                self.insert(path, node);
            } else {
                self.walk(path, node, &mut steps);
            }
        }
        steps
    }

    /// Takes the deletion of a Workspace object, which ends all that was below it.
    pub fn unlink(&mut self, parent: &str, name: &str) -> Vec<Step> {
        let mut steps = Vec::new();
        if let Some(children) = self.children.get_mut(parent)
            && children.remove(name).is_some()
        {
            if children.is_empty() {
                self.children.remove(parent);
            }
            if let Some(Ok(path)) = self.paths.get(parent).map(|above| above.child(name)) {
                self.cut(&path, &mut steps);
            }
        }
        steps
    }

    /// The path of a logical cluster, if the walk reaches it.
    pub fn path(&self, cluster: &str) -> Option<&WorkspacePath> {
        self.paths.get(cluster)
    }

    /// The logical cluster of a path, if the walk reaches it.
    pub fn cluster(&self, path: &str) -> Option<&str> {
        self.nodes.get(path).map(|node| &*node.cluster)
    }

    /// The reached workspaces whose labels match, in no particular order. `matchLabels` is answered from the index.
    pub fn select(&self, selector: &LabelSelector) -> Vec<&WorkspacePath> {
        let having = |(key, value)| self.by_label.get::<String>(key)?.get::<String>(value);
        let required = selector.match_labels.iter().flatten().map(having);
        let terms = required.clone().count() + selector.match_expressions.iter().flatten().count();
        let matches = |path: &&WorkspacePath| {
            self.nodes.get(*path).is_some_and(|n| selects(selector, &n.labels))
        };
        match required.min_by_key(|paths| paths.map(HashSet::len)) {
            Some(Some(all)) if terms == 1 => all.iter().collect(),
            Some(fewest) => fewest.into_iter().flatten().filter(matches).collect(),
            None => self.nodes.keys().filter(matches).collect(),
        }
    }

    pub(crate) fn paths(&self) -> impl ExactSizeIterator<Item = &WorkspacePath> {
        self.nodes.keys()
    }

    /// A root has none.
    pub(crate) fn parent(&self, path: &WorkspacePath) -> Option<&WorkspacePath> {
        self.nodes.get(path)?.parent.as_ref()
    }

    /// What a parent says is the logical cluster of its child.
    pub(crate) fn child(&self, parent: &str, name: &str) -> Option<&str> {
        Some(&self.children.get(parent)?.get(name)?.cluster)
    }

    pub(crate) fn children(&self, parent: &str) -> impl Iterator<Item = &WorkspacePath> {
        let children = self.children.get(parent).into_iter().flat_map(BTreeMap::values);
        children.filter_map(|child| self.path(&child.cluster))
    }

    /// Follows the parents' word from `root`, whether or not a walk starts there.
    pub(crate) fn resolve(&self, path: &WorkspacePath) -> Option<&str> {
        let mut names = path.as_str().split(':');
        names.next().filter(|top| *top == "root")?;
        names
            .try_fold("root", |parent, name| self.child(parent, name))
            .filter(|cluster| !cluster.is_empty())
    }

    /// The last reached workspace on the way to a path, and the name of the step after it.
    pub(crate) fn frontier<'a>(
        &self,
        path: &'a WorkspacePath,
    ) -> Option<(&WorkspacePath, &'a str)> {
        let (above, _) =
            path.lineage().filter_map(|above| self.nodes.get_key_value(above)).last()?;
        Some((above, path.as_str()[above.as_str().len()..].split(':').nth(1)?))
    }

    fn walk(&mut self, path: WorkspacePath, node: TreeEntry, steps: &mut Vec<Step>) {
        let mut queue = VecDeque::from([(path, node)]);
        while let Some((path, node)) = queue.pop_front() {
            // A cluster has one path, so that not even a cycle can hold up the walk.
            if node.cluster.is_empty() || self.paths.contains_key(&node.cluster) {
                continue;
            }
            for (name, Child { cluster, labels }) in
                self.children.get(&*node.cluster).into_iter().flatten()
            {
                let child = TreeEntry {
                    cluster: cluster.clone(),
                    parent: Some(path.clone()),
                    labels: labels.clone(),
                };
                queue.extend(path.child(name).ok().map(|path| (path, child)));
            }
            steps.push(Step::Reached(node.cluster.clone(), path.clone()));
            self.insert(path, node);
        }
    }

    fn cut(&mut self, path: &WorkspacePath, steps: &mut Vec<Step>) {
        let mut queue = VecDeque::from([path.clone()]);
        while let Some(path) = queue.pop_front() {
            if let Some(node) = self.remove(&path) {
                let children = self.children.remove(&*node.cluster).unwrap_or_default();
                queue.extend(children.keys().filter_map(|name| path.child(name).ok()));
                steps.push(Step::Cut(node.cluster, path));
            }
        }
    }

    fn insert(&mut self, path: WorkspacePath, node: TreeEntry) {
        for (key, value) in node.labels.iter() {
            let known = self.by_label.get_mut(key).and_then(|values| values.get_mut(value));
            if let Some(paths) = known {
                paths.insert(path.clone());
            } else {
                let values = self.by_label.entry(key.clone()).or_default();
                values.entry(value.clone()).or_default().insert(path.clone());
            }
        }
        self.paths.insert(node.cluster.clone(), path.clone());
        self.nodes.insert(path, node);
    }

    fn remove(&mut self, path: &WorkspacePath) -> Option<TreeEntry> {
        let node = self.nodes.remove(path)?;
        self.paths.remove(&node.cluster);
        for (key, value) in node.labels.iter() {
            let Some(values) = self.by_label.get_mut(key) else { continue };
            if values.get_mut(value).is_some_and(|paths| paths.remove(path) && paths.is_empty()) {
                values.remove(value);
            }
            if values.is_empty() {
                self.by_label.remove(key);
            }
        }
        Some(node)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tier(value: &str) -> Labels {
        Labels::from([("tier".to_owned(), value.to_owned())])
    }

    fn show(steps: &[Step]) -> Vec<String> {
        let show = |step: &Step| match step {
            Step::Reached(cluster, path) => format!("+{path}={cluster}"),
            Step::Cut(cluster, path) => format!("-{path}={cluster}"),
        };
        steps.iter().map(show).collect()
    }

    fn bank() -> Tree {
        let mut tree = Tree::default();
        tree.link("b", "cards", "c", tier("gold"));
        tree.link("root", "bank", "b", tier("gold"));
        tree.link("root", "shop", "s", tier("free"));
        let steps = tree.plant(&WorkspacePath::root(), "root");
        assert_eq!(
            show(&steps),
            ["+root=root", "+root:bank=b", "+root:shop=s", "+root:bank:cards=c"]
        );
        tree
    }

    #[test]
    fn a_workspace_made_again_loses_what_was_below_it() {
        let steps = bank().link("root", "bank", "b2", Labels::new());
        assert_eq!(show(&steps), ["-root:bank=b", "-root:bank:cards=c", "+root:bank=b2"]);
    }

    #[test]
    fn the_index_follows_labels_and_deletions() {
        let mut tree = bank();
        let gold = LabelSelector { match_labels: Some(tier("gold")), ..Default::default() };
        let names = |tree: &Tree, by| {
            let mut names: Vec<_> = tree.select(by).iter().map(ToString::to_string).collect();
            names.sort();
            names
        };
        let mut narrower = gold.clone();
        narrower.match_labels.get_or_insert_default().insert("team".into(), "a".into());
        tree.link("b", "loans", "l", narrower.match_labels.clone().unwrap());
        let term = serde_json::json!([{"key": "team", "operator": "DoesNotExist"}]);
        let others = LabelSelector {
            match_expressions: serde_json::from_value(term).unwrap(),
            ..gold.clone()
        };
        assert_eq!(names(&tree, &narrower), ["root:bank:loans"]);
        assert_eq!(names(&tree, &others), ["root:bank", "root:bank:cards"]);
        tree.unlink("b", "loans");
        assert_eq!(names(&tree, &gold), ["root:bank", "root:bank:cards"]);
        assert_eq!(tree.link("root", "shop", "s", tier("gold")), []);
        tree.unlink("root", "bank");
        assert_eq!(names(&tree, &gold), ["root:shop"]);
        let any = LabelSelector::default();
        assert_eq!(names(&tree, &any), ["root", "root:shop"]);
        tree.unlink("root", "shop");
        assert!(tree.by_label.is_empty() && tree.children.is_empty());
    }

    #[test]
    fn cycles_and_workspaces_without_a_cluster_lead_nowhere() {
        let mut tree = bank();
        assert_eq!(tree.link("c", "loop", "b", Labels::new()), []);
        assert_eq!(tree.unlink("c", "loop"), []);
        assert_eq!(tree.link("root", "new", "", Labels::new()), []);
        assert_eq!(show(&tree.link("root", "new", "n", Labels::new())), ["+root:new=n"]);
    }

    #[test]
    fn the_frontier_is_the_last_reached_ancestor() {
        let (tree, path) = (bank(), "root:bank:loans:eu".parse().unwrap());
        assert_eq!(
            tree.frontier(&path).map(|(above, next)| (above.as_str(), next)),
            Some(("root:bank", "loans"))
        );
        assert_eq!(tree.frontier(&"other:bank".parse().unwrap()), None);
        assert_eq!(tree.resolve(&"root:bank:cards".parse().unwrap()), Some("c"));
    }
}
