//! Label selectors as kubectl's `-l` spells them.

use std::collections::BTreeSet;
use std::str::FromStr;

use berth_placement_api::{LabelSelector, LabelSelectorRequirement};

const EXAMPLES: &str = "write key=value, key!=value, key in (a,b), key notin (a,b), key, !key, \
                        key>1 or key<1, joined by commas";
const PUNCTUATION: &str = ",()=!<>";

/// Requirements that must all hold.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Selector {
    pub(crate) text: String,
    pub(crate) terms: Vec<LabelSelectorRequirement>,
}

impl Selector {
    pub(crate) fn to_api(&self) -> LabelSelector {
        LabelSelector { match_expressions: Some(self.terms.clone()), match_labels: None }
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut rest, mut terms) = (Rest(text), Vec::new());
        loop {
            terms.push(rest.term()?);
            if rest.0.trim().is_empty() {
                return Ok(Self { text: text.to_owned(), terms });
            }
            rest.require(",", "a comma")?;
        }
    }
}

/// What has not been parsed yet.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn take(&mut self, mark: &str) -> bool {
        self.0.trim_start().strip_prefix(mark).map(|rest| self.0 = rest).is_some()
    }

    fn require(&mut self, mark: &str, wanted: &str) -> Result<(), String> {
        if self.take(mark) { Ok(()) } else { Err(self.expected(wanted)) }
    }

    fn expected(&self, wanted: &str) -> String {
        match self.0.trim() {
            "" => format!("expected {wanted} at the end; {EXAMPLES}"),
            rest => format!("expected {wanted} at {rest:?}; {EXAMPLES}"),
        }
    }

    /// A key or a value, which may be empty.
    fn word(&mut self) -> &'a str {
        let text = self.0.trim_start();
        let end = text.find(|c: char| c.is_whitespace() || PUNCTUATION.contains(c));
        let (word, rest) = text.split_at(end.unwrap_or(text.len()));
        self.0 = rest;
        word
    }

    fn value(&mut self) -> Result<String, String> {
        valid(self.word(), "value", "-_.")
    }

    fn term(&mut self) -> Result<LabelSelectorRequirement, String> {
        let is_negated = self.take("!");
        let key = valid(self.word(), "key", "-_./")?;
        if key.is_empty() {
            return Err(self.expected("a label key"));
        }
        let (operator, values) = if is_negated {
            ("DoesNotExist", None)
        } else if self.take("!=") {
            ("NotIn", Some(vec![self.value()?]))
        } else if self.take("==") || self.take("=") {
            ("In", Some(vec![self.value()?]))
        } else if self.take(">") {
            ("Gt", Some(vec![self.number()?]))
        } else if self.take("<") {
            ("Lt", Some(vec![self.number()?]))
        } else {
            let before = Rest(self.0);
            match self.word() {
                "" => ("Exists", None),
                "in" => ("In", Some(self.set()?)),
                "notin" => ("NotIn", Some(self.set()?)),
                _ => return Err(before.expected("an operator")),
            }
        };
        Ok(LabelSelectorRequirement { key, operator: operator.to_owned(), values })
    }

    fn number(&mut self) -> Result<String, String> {
        let before = Rest(self.0);
        let number = self.word().parse::<i64>().map_err(|_| before.expected("a whole number"))?;
        Ok(number.to_string())
    }

    fn set(&mut self) -> Result<Vec<String>, String> {
        self.require("(", "'('")?;
        let mut values = BTreeSet::from([self.value()?]);
        while !self.take(")") {
            self.require(",", "a comma or ')'")?;
            values.insert(self.value()?);
        }
        Ok(values.into_iter().collect())
    }
}

fn valid(word: &str, part: &str, marks: &str) -> Result<String, String> {
    match word.chars().find(|&c| !c.is_ascii_alphanumeric() && !marks.contains(c)) {
        Some(wrong) => Err(format!("a label {part} cannot contain {wrong:?}; {EXAMPLES}")),
        None => Ok(word.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str) -> Vec<String> {
        let spell = |term: LabelSelectorRequirement| {
            format!("{} {} {:?}", term.key, term.operator, term.values.unwrap_or_default())
        };
        text.parse::<Selector>().unwrap().terms.into_iter().map(spell).collect()
    }

    #[test]
    fn every_form_of_kubectl_is_read() {
        for (text, expected) in [
            ("a.io/b=c", r#"a.io/b In ["c"]"#),
            (" a == c ", r#"a In ["c"]"#),
            ("a=", r#"a In [""]"#),
            ("a!=c", r#"a NotIn ["c"]"#),
            ("a in (c, b,c)", r#"a In ["b", "c"]"#),
            ("a in(b,)", r#"a In ["", "b"]"#),
            ("a notin ()", r#"a NotIn [""]"#),
            ("in in (in)", r#"in In ["in"]"#),
            ("a", "a Exists []"),
            ("! a", "a DoesNotExist []"),
            ("a>3", r#"a Gt ["3"]"#),
            ("a < 3", r#"a Lt ["3"]"#),
        ] {
            assert_eq!(terms(text), [expected], "{text}");
        }
        assert_eq!(terms("a in (b,c),!d, e=,f").len(), 4);
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, expected) in [
            ("", "expected a label key at the end"),
            ("a=b,", "expected a label key at the end"),
            ("=b", r#"expected a label key at "=b""#),
            ("a is b", r#"expected an operator at "is b""#),
            ("a in b", r#"expected '(' at "b""#),
            ("a in (b", "expected a comma or ')' at the end"),
            ("a=b c", r#"expected a comma at "c""#),
            ("!a=b", r#"expected a comma at "=b""#),
            ("a>b", r#"expected a whole number at "b""#),
            ("a=b*", "a label value cannot contain '*'"),
        ] {
            let error = text.parse::<Selector>().unwrap_err();
            assert!(error.starts_with(expected), "{text}: {error}");
        }
    }
}
