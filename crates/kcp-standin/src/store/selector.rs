//! Label selectors, from objects and from query strings.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector};
use serde::Deserialize;
use serde_json::Value;

/// Reads `{matchLabels, matchExpressions}`.
pub(crate) fn from_json(selector: &Value) -> Option<Selector> {
    LabelSelector::deserialize(selector).ok()?.try_into().ok()
}

/// Reads the text of a `labelSelector` or a `fieldSelector`.
pub(crate) fn parse(text: &str) -> Option<Selector> {
    let mut in_list = false;
    let terms = text.split(|c| {
        in_list = (in_list || c == '(') && c != ')';
        c == ',' && !in_list
    });
    terms.map(str::trim).filter(|term| !term.is_empty()).map(expression).collect()
}

fn expression(term: &str) -> Option<Expression> {
    let own = |text: &str| text.trim().to_owned();
    if let Some((head, values)) = term.split_once('(') {
        let values = values.strip_suffix(')')?.split(',').map(own).collect();
        return match head.trim().rsplit_once(' ')? {
            (key, "in") => Some(Expression::In(own(key), values)),
            (key, "notin") => Some(Expression::NotIn(own(key), values)),
            _ => None,
        };
    }
    if let Some((key, value)) = term.split_once("!=") {
        Some(Expression::NotEqual(own(key), own(value)))
    } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
        Some(Expression::Equal(own(key), own(value)))
    } else if let Some(key) = term.strip_prefix('!') {
        Some(Expression::DoesNotExist(own(key)))
    } else {
        (!term.contains([' ', ')', '<', '>'])).then(|| Expression::Exists(own(term)))
    }
}

#[cfg(test)]
mod tests {
    use kube::core::SelectorExt;

    use super::*;

    #[test]
    fn every_form_of_term_is_read() {
        let labels = [("a".to_owned(), "1".to_owned()), ("b".to_owned(), "2".to_owned())].into();
        for text in ["", "a", "!c", "a=1,b==2", "a!=2", "a in (0, 1),b notin (3)"] {
            assert!(parse(text).unwrap().matches(&labels), "{text}");
        }
        for text in ["c", "!a", "a=1,b=1", "a!=1", "a in (2,3)", "b notin (2)"] {
            assert!(!parse(text).unwrap().matches(&labels), "{text}");
        }
        for text in ["a in (1", "a within (1)", "a b"] {
            assert!(parse(text).is_none(), "{text}");
        }
    }
}
