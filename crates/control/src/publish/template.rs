//! Reads a generator's parameters back out of an Application, by the template from which it was made.
//!
//! An Application does not say for which entry of a copy it was made. But where the template has `web-{{.clusterName}}`
//! and the Application has `web-fra-1`, that entry was for `fra-1`, and the same goes for its replicas.

use std::collections::BTreeSet;

use serde_json::Value;

/// No name of a cluster, and no count, is longer.
const LONGEST_VALUE: usize = 253;
/// The functions that leave the name of a target, or a count, as it is, but for quotes.
const HARMLESS: [&str; 8] =
    ["atoi", "int", "lower", "normalize", "quote", "squote", "toString", "trim"];
/// With these, the text around an action may be left out or repeated.
const CONTROL: [&str; 7] = ["block", "define", "else", "end", "if", "range", "with"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Parameter {
    Cluster,
    Replicas,
}

impl Parameter {
    /// It takes Go's syntax, and that of an ApplicationSet without `goTemplate`.
    fn named(word: &str) -> Option<Self> {
        match word.trim_start_matches('$').trim_start_matches('.') {
            "clusterName" | "name" => Some(Self::Cluster),
            "replicas" => Some(Self::Replicas),
            _ => None,
        }
    }

    /// The one that an action prints unchanged.
    fn printed_by(action: &str) -> Option<Self> {
        let mut stages = action.split('|').map(str::trim);
        Self::named(stages.next()?).filter(|_| stages.all(|it| HARMLESS.contains(&it)))
    }
}

/// One place at which a template prints a parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Placeholder {
    parameter: Parameter,
    /// The JSON pointer of its string.
    pointer: String,
    /// The literal parts of that string before it and after it. Between two of them is another action.
    before: Vec<String>,
    after: Vec<String>,
}

impl Placeholder {
    /// Every value for which it would have come to what an Application has there.
    fn values<'a>(&self, application: &'a Value) -> BTreeSet<&'a str> {
        let text = application.pointer(&self.pointer).and_then(Value::as_str).unwrap_or_default();
        let (starts, ends) =
            (self.starts(text).unwrap_or_default(), self.ends(text).unwrap_or_default());
        let spans = starts.iter().flat_map(|&start| {
            let near = ends.iter().filter(move |&&end| start < end && end - start <= LONGEST_VALUE);
            near.map(move |&end| start..end)
        });
        spans.map(|span| text[span].trim_matches(['"', '\''])).collect()
    }

    fn starts(&self, text: &str) -> Option<Vec<usize>> {
        let (first, others) = self.before.split_first()?;
        let mut rest = text.strip_prefix(first)?;
        let Some((last, between)) = others.split_last() else { return Some(vec![first.len()]) };
        for part in between {
            rest = rest.split_once(part)?.1;
        }
        let offset = text.len() - rest.len() + last.len();
        Some(rest.match_indices(last).map(|(at, _)| offset + at).take(LONGEST_VALUE).collect())
    }

    fn ends(&self, text: &str) -> Option<Vec<usize>> {
        let (last, others) = self.after.split_last()?;
        let mut rest = text.strip_suffix(last)?;
        let Some((first, between)) = others.split_first() else { return Some(vec![rest.len()]) };
        for part in between.iter().rev() {
            rest = rest.rsplit_once(part)?.0;
        }
        Some(rest.rmatch_indices(first).map(|(at, _)| at).take(LONGEST_VALUE).collect())
    }
}

/// The literal parts of a string, and the actions between them.
fn split(mut text: &str) -> (Vec<String>, Vec<&str>) {
    let (mut literals, mut actions) = (Vec::new(), Vec::new());
    while let Some((mut literal, rest)) = text.split_once("{{")
        && let Some((mut action, rest)) = rest.split_once("}}")
    {
        text = rest;
        if let Some(trimming) = action.strip_prefix("- ") {
            (literal, action) = (literal.trim_end(), trimming);
        }
        if let Some(trimming) = action.strip_suffix(" -") {
            (action, text) = (trimming, text.trim_start());
        }
        literals.push(literal.to_owned());
        actions.push(action.trim());
    }
    literals.push(text.to_owned());
    (literals, actions)
}

/// Where the templates of one ApplicationSet print the cluster and the replicas.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Template {
    placeholders: Vec<Placeholder>,
    /// Whether its Applications depend on the replicas in any way.
    uses_replicas: bool,
}

/// The replicas for which an Application was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RenderedReplicas {
    Of(u32),
    /// It is the same for every count.
    Unused,
    /// The template prints them nowhere as they are.
    Unreadable,
}

impl Template {
    /// Adds a template, which has the shape of an Application.
    pub(super) fn add(&mut self, template: &Value) {
        self.add_at("", template);
    }

    /// Adds a `templatePatch`. It is parsed only after it is rendered, so nothing can be read back by it.
    pub(super) fn add_patch(&mut self, patch: &str) {
        self.note_uses(&split(patch).1);
    }

    fn add_at(&mut self, pointer: &str, value: &Value) {
        match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    let name = name.replace('~', "~0").replace('/', "~1");
                    self.add_at(&format!("{pointer}/{name}"), field);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.add_at(&format!("{pointer}/{index}"), item);
                }
            }
            Value::String(text) => self.add_string(pointer, text),
            _ => {}
        }
    }

    fn add_string(&mut self, pointer: &str, text: &str) {
        let (literals, actions) = split(text);
        self.note_uses(&actions);
        if actions.iter().filter_map(|it| it.split(' ').next()).any(|it| CONTROL.contains(&it)) {
            return;
        }
        for (index, action) in actions.into_iter().enumerate() {
            let (before, after) = literals.split_at(index + 1);
            self.placeholders.extend(Parameter::printed_by(action).map(|parameter| Placeholder {
                parameter,
                pointer: pointer.to_owned(),
                before: before.to_vec(),
                after: after.to_vec(),
            }));
        }
    }

    fn note_uses(&mut self, actions: &[&str]) {
        let is_gap = |c: char| !c.is_alphanumeric() && !"._".contains(c);
        let mut words = actions.iter().flat_map(|it| it.split(is_gap));
        self.uses_replicas |= words.any(|it| Parameter::named(it) == Some(Parameter::Replicas));
    }

    /// The values of a parameter that fit everywhere. A string that fits no value has been overridden, and says nothing.
    fn values<'a>(&self, parameter: Parameter, application: &'a Value) -> BTreeSet<&'a str> {
        let own = self.placeholders.iter().filter(|it| it.parameter == parameter);
        let all = own.map(|it| it.values(application)).filter(|it| !it.is_empty());
        all.reduce(|a, b| &a & &b).unwrap_or_default()
    }

    /// The clusters for which an Application may have been made. There are several if other actions stand beside it.
    pub(super) fn clusters(&self, application: &Value) -> Vec<String> {
        self.values(Parameter::Cluster, application).into_iter().map(str::to_owned).collect()
    }

    pub(super) fn replicas(&self, application: &Value) -> RenderedReplicas {
        let values = self.values(Parameter::Replicas, application);
        match values.into_iter().filter_map(|it| it.parse().ok()).collect::<Vec<_>>()[..] {
            [count] => RenderedReplicas::Of(count),
            _ if self.uses_replicas => RenderedReplicas::Unreadable,
            _ => RenderedReplicas::Unused,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(template: &Value, application: &Value) -> (String, RenderedReplicas) {
        let mut all = Template::default();
        all.add(template);
        (all.clusters(application).join(" "), all.replicas(application))
    }

    #[test]
    fn a_parameter_is_read_wherever_it_is_printed_as_it_is() {
        for (template, made, clusters, count) in [
            ("web-{{.clusterName}}", "web-fra-1", "fra-1", RenderedReplicas::Unused),
            ("{{name}}-web", "fra-1-web", "fra-1", RenderedReplicas::Unused),
            ("{{ .name | normalize }}", "fra-1", "fra-1", RenderedReplicas::Unused),
            ("{{.path}}-{{.name}}", "web-fra-1", "1 fra-1", RenderedReplicas::Unused),
            ("{{.name | upper}}", "FRA", "", RenderedReplicas::Unused),
            ("web-{{.name}}", "api-fra", "", RenderedReplicas::Unused),
            ("{{.values.replicas}}", "3", "", RenderedReplicas::Unused),
            ("{{ replicas }}", "12", "", RenderedReplicas::Of(12)),
            (
                "é: {{.x}}\nn: {{.replicas | quote}}\nm: {{.y}}\n",
                "é: 1\nn: \"3\"\nm: 2\n",
                "",
                RenderedReplicas::Of(3),
            ),
            ("n= {{- .replicas -}} ;", "n=3;", "", RenderedReplicas::Of(3)),
            ("{{mul (atoi .replicas) 2}}", "6", "", RenderedReplicas::Unreadable),
            ("{{if .x}}1{{end}}{{.replicas}}", "13", "", RenderedReplicas::Unreadable),
            ("{{.x}}{{.replicas}}", "13", "", RenderedReplicas::Unreadable),
            ("{{.replicas", "{{.replicas", "", RenderedReplicas::Unused),
        ] {
            let found = read(&json!({"a/b": [template]}), &json!({"a/b": [made]}));
            assert_eq!(found, (clusters.to_owned(), count), "{template}");
        }
    }

    #[test]
    fn one_plain_place_settles_what_the_others_leave_open() {
        let template =
            json!(["{{.x}}-{{.name}}", "{{.name}}", "{{add .replicas 1}}", "{{.replicas}}"]);
        let found = read(&template, &json!(["web-fra-1", "fra-1", "4", "3"]));
        assert_eq!(found, ("fra-1".to_owned(), RenderedReplicas::Of(3)));

        let mut patched = Template::default();
        patched.add_patch("count: {{index . \"replicas\"}}");
        assert_eq!(patched.replicas(&json!({})), RenderedReplicas::Unreadable);
    }
}
