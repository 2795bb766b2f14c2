//! Names, labels and annotations.

use berth_placement_api::Labels;
use serde_json::{Value, json};

use crate::source::{Source, SourceField};

/// Selectors cannot name a target, so each gets its name as a label, as a Namespace does.
pub(crate) const NAME_LABEL: &str = "kubernetes.io/metadata.name";
pub(crate) const RECORDED: &str = "the other hub's own bookkeeping";

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const LONGEST_LABEL: usize = 63;
const BOOKKEEPING: [&str; 9] = [
    "deletionGracePeriodSeconds",
    "finalizers",
    "generateName",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

#[derive(Clone)]
pub(crate) struct Metadata {
    pub(crate) labels: Labels,
    pub(crate) annotations: Labels,
    /// Older placements take their turns first.
    created: Option<String>,
}

impl Metadata {
    pub(crate) fn read(source: &Source<'_>) -> Self {
        let metadata = source.root().get("metadata");
        metadata.get("name").take();
        metadata.get("namespace").take();
        metadata.drop_each(&BOOKKEEPING, RECORDED);
        metadata.get("deletionTimestamp").unfaithful("it is being deleted, and would be imported");
        let read = |key| {
            let entries = metadata.get(key).entries().into_iter().filter_map(|(key, value)| {
                if key == LAST_APPLIED {
                    value.dropped(RECORDED);
                    return None;
                }
                Some((key.to_owned(), value.text().unwrap_or_default().to_owned()))
            });
            entries.collect()
        };
        let created = metadata.get("creationTimestamp").time().map(str::to_owned);
        Self { labels: read("labels"), annotations: read("annotations"), created }
    }

    pub(crate) fn of_cluster(source: &Source<'_>) -> Self {
        let mut metadata = Self::read(source);
        metadata.label(NAME_LABEL, source.name(), &source.root().get("metadata").get("name"));
        metadata
    }

    /// Keeps the text of a field in a label.
    pub(crate) fn label(&mut self, key: &str, text: &str, field: &SourceField<'_>) {
        let value = label_word(text);
        if value != text {
            field.changed("it becomes a label, so it is shortened or respelt to be a valid one");
        }
        if self.labels.insert(key.to_owned(), value.clone()).is_some_and(|old| old != value) {
            field.changed(format!("it replaces another value of the label {key}"));
        }
    }

    /// Adds one of Kubernetes' own topology labels, unless it is there.
    pub(crate) fn locate(&mut self, key: &str, text: &str) {
        self.labels.entry(key.to_owned()).or_insert_with(|| label_word(text));
    }

    pub(crate) fn named(&self, name: &str, namespace: Option<&str>) -> Value {
        let unless_empty = |map: &Labels| (!map.is_empty()).then(|| json!(map));
        json!({
            "name": name,
            "namespace": namespace,
            "labels": unless_empty(&self.labels),
            "annotations": unless_empty(&self.annotations),
            "creationTimestamp": self.created,
        })
    }
}

/// The nearest text that can be a label's value, or the part of its key after the prefix.
pub(crate) fn label_word(text: &str) -> String {
    let spell = |it: char| match it {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '_' | '.' => it.to_string(),
        _ if it.is_ascii() => "-".to_owned(),
        // Dashes would make all words of another script alike.
        _ => format!("u{:x}", u32::from(it)),
    };
    let mut word: String = text.chars().take(LONGEST_LABEL).map(spell).collect();
    word.truncate(LONGEST_LABEL);
    word.trim_matches(['-', '_', '.']).to_owned()
}
