//! Label selectors, which are read, combined, and written as selectors or as CEL.

use std::collections::BTreeMap;

use berth_placement_api::{LabelSelector, LabelSelectorRequirement};
use serde_json::json;

use crate::metadata::{NAME_LABEL, label_word};
use crate::source::SourceField;

const OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];

/// Terms that must all hold.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Selector(Vec<Term>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Term {
    pub(crate) key: String,
    pub(crate) operator: String,
    pub(crate) values: Vec<String>,
}

impl Term {
    pub(crate) fn read(term: &SourceField<'_>) -> Self {
        let operator = term.get("operator");
        operator.required();
        let read = Self {
            key: term.get("key").required().to_owned(),
            operator: operator.word(&OPERATORS).unwrap_or("Exists").to_owned(),
            values: term.get("values").texts().into_iter().map(str::to_owned).collect(),
        };
        match (operator.word(&OPERATORS), read.values.is_empty()) {
            (Some(word @ ("In" | "NotIn")), true) => {
                term.get("values").invalid(format!("{word} needs a value"));
            }
            (Some(word @ ("Exists" | "DoesNotExist")), false) => {
                term.get("values").invalid(format!("{word} takes no values"));
            }
            _ => {}
        }
        read
    }

    /// The same term, of the label in which a field is kept.
    pub(crate) fn of_label(self, key: String) -> Self {
        Self { key, values: self.values.iter().map(|it| label_word(it)).collect(), ..self }
    }

    /// Whether it holds for something that has all these values.
    pub(crate) fn holds(&self, values: &[&str]) -> bool {
        let overlaps = self.values.iter().any(|it| values.contains(&it.as_str()));
        match self.operator.as_str() {
            "In" => overlaps,
            "NotIn" => !overlaps,
            "Exists" => !values.is_empty(),
            _ => values.is_empty(),
        }
    }

    fn cel(&self) -> String {
        let (key, values) = (json!(self.key), json!(self.values));
        let test = match &self.values[..] {
            [] => format!("target.hasLabel({key})"),
            [value] => format!("target.hasLabel({key}, {})", json!(value)),
            _ => format!("(target.hasLabel({key}) && target.metadata.labels[{key}] in {values})"),
        };
        if matches!(self.operator.as_str(), "In" | "Exists") { test } else { format!("!{test}") }
    }
}

impl Selector {
    pub(crate) fn read(selector: &SourceField<'_>) -> Self {
        let mut read = Self::default();
        for (key, value) in selector.get("matchLabels").entries() {
            read = read.and(Self::any_of(key, &[value.text().unwrap_or_default()]));
        }
        read.and(selector.get("matchExpressions").items().iter().map(Term::read).collect())
    }

    /// With no value, it selects nothing.
    pub(crate) fn any_of(key: &str, values: &[&str]) -> Self {
        if values.is_empty() { Self::nothing() } else { Self::one(key, "In", values) }
    }

    pub(crate) fn none_of(key: &str, values: &[&str]) -> Self {
        if values.is_empty() { Self::default() } else { Self::one(key, "NotIn", values) }
    }

    /// It contradicts itself, since a target that was not imported may lack any label.
    pub(crate) fn nothing() -> Self {
        Self::one(NAME_LABEL, "Exists", &[]).and(Self::one(NAME_LABEL, "DoesNotExist", &[]))
    }

    fn one(key: &str, operator: &str, values: &[&str]) -> Self {
        let values = values.iter().map(|&it| it.to_owned()).collect();
        Self(vec![Term { key: key.to_owned(), operator: operator.to_owned(), values }])
    }

    pub(crate) fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub(crate) fn takes_all(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn to_api(&self) -> LabelSelector {
        let (mut labels, mut terms) = (BTreeMap::new(), Vec::new());
        for Term { key, operator, values } in self.0.iter().cloned() {
            match &values[..] {
                [value] if operator == "In" && !labels.contains_key(&key) => {
                    labels.insert(key, value.clone());
                }
                _ => {
                    let values = (!values.is_empty()).then_some(values);
                    terms.push(LabelSelectorRequirement { key, operator, values });
                }
            }
        }
        LabelSelector {
            match_labels: (!labels.is_empty()).then_some(labels),
            match_expressions: (!terms.is_empty()).then_some(terms),
        }
    }

    /// Its terms as expressions, which must all hold.
    pub(crate) fn cel(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(Term::cel)
    }
}

impl FromIterator<Term> for Selector {
    fn from_iter<I: IntoIterator<Item = Term>>(terms: I) -> Self {
        Self(terms.into_iter().collect())
    }
}
