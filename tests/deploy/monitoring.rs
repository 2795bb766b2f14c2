//! The metrics that the alerts and the dashboard ask for.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::shipped;

const OPERATORS: [&str; 5] = ["and", "or", "unless", "bool", "offset"];
/// A list of labels follows these.
const GROUPINGS: [&str; 4] = ["by", "without", "on", "ignoring"];

/// A metric, and the labels by which it is selected.
type Selector = (String, Vec<String>);

/// Passes if this text from `/metrics` has every metric that is asked for, with the labels that select it.
pub(crate) fn check(served: &str) -> Result<(), String> {
    let samples = served.lines().filter(|it| !it.starts_with('#'));
    let served: BTreeSet<_> = samples.filter_map(|it| selectors(it).into_iter().next()).collect();
    let mut missing: BTreeSet<_> = queries().iter().flat_map(|it| selectors(it)).collect();
    missing.retain(|(name, labels)| {
        !served.iter().any(|it| it.0 == *name && labels.iter().all(|label| it.1.contains(label)))
    });
    if missing.is_empty() { Ok(()) } else { Err(format!("nothing serves {missing:?}")) }
}

fn read(name: &str) -> String {
    fs::read_to_string(shipped("monitoring").join(name)).unwrap()
}

pub(crate) fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(&read("dashboard.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = panels.filter_map(|it| it["targets"].as_array()).flatten();
    targets.map(|it| it["expr"].as_str().unwrap().to_owned()).collect()
}

fn queries() -> Vec<String> {
    let alerts = read("alerts.yaml");
    let of_alerts = alerts.lines().filter_map(|it| it.trim().strip_prefix("expr: "));
    let all = of_alerts.map(str::to_owned).chain(dashboard_queries());
    all.inspect(|it| assert!(!selectors(it).is_empty(), "{it:?} is not a query on one line"))
        .collect()
}

/// The selectors in a query.
fn selectors(mut rest: &str) -> Vec<Selector> {
    let is_in_word = |it: char| it.is_ascii_alphanumeric() || it == '_';
    let mut found = Vec::new();
    while let Some(start) = rest.find(|it| is_in_word(it) || it == '[') {
        let from = &rest[start..];
        let word;
        (word, rest) = from.split_at(from.find(|it| !is_in_word(it)).unwrap_or(from.len()));
        let mut take_until = |end| {
            let inside;
            (inside, rest) = rest.split_once(end).unwrap();
            inside
        };
        let after = from[word.len()..].trim_start();
        let is_function = after.starts_with('(') || after.starts_with("by (");
        if word.is_empty() {
            take_until(']');
        } else if GROUPINGS.contains(&word) {
            take_until(')');
        } else if after.starts_with('{') {
            // Every other piece is a value.
            let keys = take_until('}').split('"').step_by(2);
            let keys = keys.map(|it| it.trim_matches(|it| !is_in_word(it)).to_owned());
            found.push((word.to_owned(), keys.filter(|it| !it.is_empty()).collect()));
        } else if !is_function && !OPERATORS.contains(&word) && !word.starts_with(char::is_numeric)
        {
            found.push((word.to_owned(), Vec::new()));
        }
    }
    found
}

#[test]
fn every_metric_of_a_query_is_found() {
    let query = r#"sum by (le) (rate(a{x=~"1|2",y!="b"}[$__rate_interval])) > 0.5 and on (z) c"#;
    let labels = vec!["x".to_owned(), "y".to_owned()];
    assert_eq!(selectors(query), [("a".to_owned(), labels), ("c".to_owned(), Vec::new())]);
    assert!(check("").unwrap_err().contains("berth_syncer_connected"));
}
