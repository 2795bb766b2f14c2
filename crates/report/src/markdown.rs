//! A plan as the comment of a pull request.
//!
//! Users' text stands only in code spans, where it can be no markup, link or mention.

use std::cmp::Reverse;
use std::fmt::Display;

use berth_decision::{Diff, Outcome, Plan, TargetLoad};
use berth_placement_api::PlacementKey;
use berth_placement_api::names::{CPU, MEMORY};
use berth_placement_api::terminal::escaped;

use crate::plan::{alike, change, gauges, remarks, shares, state, summary, total};
use crate::words::{count, number};
use crate::{Regressions, View};

/// The bytes of each section. With the few other lines, they stay below GitHub's 65,536 characters.
const TROUBLE: usize = 18_000;
const CHANGES: usize = 24_000;
const REMARKS: usize = 8_000;
const CLUSTERS: usize = 4_000;
/// The most bytes of one text of a user's.
const LONGEST_TEXT: usize = 600;
const NAMES: usize = 4;
const REJECTIONS: usize = 6;

/// The comment of `berth plan -o markdown`, in GitHub's dialect and at most 65,000 bytes long.
pub fn markdown(plan: &Plan, regressions: Option<&Regressions>) -> String {
    let [state, changes] = summary(plan);
    let mut parts = vec!["### berth plan".to_owned(), format!("**{state}** {changes}")];
    parts.extend(regressions.map(verdict));

    let troubled = plan.placements.iter().filter(|it| !it.phase.is_success()).collect();
    let cases = alike(troubled).into_iter().filter_map(|case| trouble(&case));
    parts.extend(section("#### Not scheduled\n", cases.collect::<Vec<_>>().into_iter(), TROUBLE));

    let mut changing: Vec<_> =
        plan.placements.iter().filter(|it| change(it) != Diff::None).collect();
    changing.sort_by_key(|it| (change(it) != Diff::Delete, change(it) != Diff::Update));
    let head = "#### Changes\n\n| Change | Placement | Phase | Replicas | Clusters |\n|---|---|---|---|---|";
    parts.extend(section(head, changing.into_iter().map(change_row), CHANGES));

    let noted: Vec<_> = (plan.placements.iter())
        .flat_map(|it| remarks(it).into_iter().map(|remark| (&it.placement, remark)))
        .collect();
    let noted =
        noted.into_iter().map(|(name, remark)| format!("- {} {}", code(name), code(remark)));
    parts.extend(section("#### Also\n", noted, REMARKS));

    let mut fullest: Vec<_> = plan.targets.iter().collect();
    fullest.sort_by_cached_key(|it| Reverse(gauges(it).map(|(_, gauge)| gauge.percent()).max()));
    let head = "<details><summary>Clusters, the fullest first</summary>\n\n\
                | Cluster | State | Shares | cpu | memory |\n|---|---|--:|--:|--:|";
    let clusters = section(head, fullest.into_iter().map(cluster_row), CLUSTERS);
    parts.extend(clusters.map(|it| it + "\n\n</details>"));
    parts.join("\n\n") + "\n"
}

/// As many lines as fit in `budget`, under their head, unless there are none.
fn section(
    head: &str,
    lines: impl ExactSizeIterator<Item = String>,
    budget: usize,
) -> Option<String> {
    let (all, mut kept, mut used) = (lines.len(), vec![head.to_owned()], 0);
    for (index, line) in lines.enumerate() {
        used += line.len() + 1;
        if used > budget {
            kept.push(format!("\nAnd {} more, which `berth report` shows.", number(all - index)));
            break;
        }
        kept.push(line);
    }
    (all > 0).then(|| kept.join("\n"))
}

fn verdict(regressions: &Regressions) -> String {
    let verdict = match &regressions.worse[..] {
        [] => "No regression.".to_owned(),
        worse => format!("**{}:** {}.", count(worse.len(), "regression"), names(worse.iter())),
    };
    let verdict = match &regressions.without_data[..] {
        [] => verdict,
        all => format!("{verdict} {}: {}.", crate::regression::WITHOUT_DATA, names(all.iter())),
    };
    match regressions.excused.len() {
        0 => verdict,
        all => format!(
            "{verdict} Not scheduled, but no worse than before: {}.",
            count(all, "placement")
        ),
    }
}

/// Placements that fail for the same reasons.
fn trouble(case: &[&Outcome]) -> Option<String> {
    let (first, others) = case.split_first()?;
    let headline = first.headline.as_ref().map(|it| format!(": {}", code(it))).unwrap_or_default();
    let mut lines = vec![format!("- {} is **{}**{headline}", code(&first.placement), first.phase)];
    lines.extend(first.rejected.iter().take(REJECTIONS).map(|it| {
        let (clusters, example) = (number(it.count), format!("{}: {}", it.example, it.message));
        let lead = if it.count == 1 { ":" } else { ", such as" };
        format!("  - {clusters} {}{lead} {}", it.reason, code(example))
    }));
    if let Some(hidden @ [_, ..]) = first.rejected.get(REJECTIONS..) {
        lines.push(format!(
            "  - {} for other reasons",
            number(hidden.iter().map(|it| it.count).sum::<usize>())
        ));
    }
    if !others.is_empty() {
        lines.push(format!(
            "  - For the same reasons: {}",
            names(others.iter().map(|it| &it.placement))
        ));
    }
    Some(lines.join("\n"))
}

fn change_row(outcome: &Outcome) -> String {
    let (name, shares) = (cell(&outcome.placement), cell(shares(View::default(), outcome).plain()));
    let replicas = total(outcome).plain().replace("->", "→");
    format!("| {} | {name} | {} | {replicas} | {shares} |", change(outcome), outcome.phase)
}

fn cluster_row(load: &TargetLoad) -> String {
    let [cpu, memory] = [CPU, MEMORY].map(|wanted| {
        let gauge = gauges(load).find(|(name, _)| *name == wanted);
        gauge
            .map_or("-".to_owned(), |(name, it)| format!("{}% {}", it.percent(), it.capacity(name)))
    });
    let (name, shares) = (cell(&load.target), number(load.placements));
    format!("| {name} | {} | {shares} | {cpu} | {memory} |", state(load))
}

fn names<'a>(names: impl ExactSizeIterator<Item = &'a PlacementKey>) -> String {
    let more = names.len().saturating_sub(NAMES);
    let shown = names.take(NAMES).map(code).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {} more", number(more)) }
}

/// A code span on one line, whose fence is longer than any run of backticks in it.
fn code(text: impl Display) -> String {
    // GitHub knows no fence of more than 80.
    const LONGEST_RUN: &str = "````````";
    let mut text = escaped(&text.to_string()).replace(LONGEST_RUN, "```````\\u{60}");
    if text.len() > LONGEST_TEXT {
        text.truncate(text.floor_char_boundary(LONGEST_TEXT));
        text.push('…');
    }
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) =
        ("`".repeat(longest + 1), if longest > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// In a table, a bar ends the cell even inside a code span, and dialects differ on how to escape it.
fn cell(text: impl Display) -> String {
    code(text.to_string().replace('|', "\\u{7c}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_leaves_a_code_span() {
        assert_eq!(code("@all <b>"), "`@all <b>`");
        assert_eq!(code("`a`` [x](y)"), "``` `a`` [x](y) ```");
        assert_eq!(code("a\n\n# b"), r"`a\n\n# b`");
        assert_eq!(cell("a|b"), r"`a\u{7c}b`");
        assert!(code("`".repeat(100)).starts_with("```````` `"));
        assert_eq!(code("é".repeat(1000)).chars().count(), LONGEST_TEXT / 2 + 3);
    }
}
