//! Numbers, lists and names in words.

use std::fmt::Display;

use berth_decision::{Outcome, Phase};

use crate::View;
use crate::layout::{Text, Tone};

/// As in `8,152`.
pub(crate) fn number(value: impl Display) -> String {
    let mut digits = value.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// As in `1 cluster` and `5,000 clusters`.
pub(crate) fn count(value: impl Display, noun: &str) -> String {
    match (number(value), noun.strip_suffix('y')) {
        (one, _) if one == "1" => format!("1 {noun}"),
        (many, Some(stem)) => format!("{many} {stem}ies"),
        (many, None) if noun.ends_with('s') => format!("{many} {noun}es"),
        (many, None) => format!("{many} {noun}s"),
    }
}

/// As in `2 to create, 1 to delete`. What there is none of is left out.
pub(crate) fn tally<T: Display>(counts: impl IntoIterator<Item = (T, usize)>) -> String {
    let counts = counts.into_iter().filter(|&(_, count)| count > 0);
    counts.map(|(what, count)| format!("{} {what}", number(count))).collect::<Vec<_>>().join(", ")
}

/// As in `a, b, c and 7 more`.
pub(crate) fn list<T: Into<Text>>(
    view: View,
    most: usize,
    items: impl ExactSizeIterator<Item = T>,
) -> Text {
    let (all, shown) = (items.len(), view.shown(items.len(), most));
    let text = Text::join(items.take(shown).map(|item| item.into().unbroken()), ", ");
    if shown == all {
        return text;
    }
    text.then(" ").then(Tone::Faint.of(format!("and {} more", number(all - shown))).unbroken())
}

pub(crate) fn phase(phase: Phase) -> Text {
    let tone = match phase {
        Phase::Scheduled | Phase::Completed => Tone::Good,
        Phase::Deleted => Tone::Faint,
        Phase::Degraded | Phase::Pending => Tone::Warn,
        _ => Tone::Bad,
    };
    tone.of(phase)
}

/// As in `shop/web is Degraded (ConstraintsUnmet): it needs 3 clusters`.
pub(crate) fn verdict(outcome: &Outcome) -> Text {
    let mut text = Tone::Strong.of(&outcome.placement).then(" is ").then(phase(outcome.phase));
    if let Some(reason) = outcome.reason.filter(|_| outcome.phase != Phase::Invalid) {
        text = text.then(format!(" ({reason})"));
    }
    match &outcome.headline {
        Some(headline) => text.then(": ").then(headline),
        None => text,
    }
}

/// The replicas on all targets together.
pub(crate) fn replicas(outcome: &Outcome) -> u64 {
    outcome.clusters.iter().map(|cluster| u64::from(cluster.replicas)).sum()
}

/// The same in the present state.
pub(crate) fn previous_replicas(outcome: &Outcome) -> u64 {
    outcome.previous.iter().map(|&(_, replicas)| u64::from(replicas)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_in_thousands() {
        let spelled = [0, 999, 1000, 81_520, 100_000, 1_000_000].map(number);
        assert_eq!(spelled, ["0", "999", "1,000", "81,520", "100,000", "1,000,000"]);
    }

    #[test]
    fn nouns_take_their_plural() {
        assert_eq!(count(1, "PlacementPolicy"), "1 PlacementPolicy");
        assert_eq!(count(2, "PlacementPolicy"), "2 PlacementPolicies");
        assert_eq!(count(2, "PlacementPriorityClass"), "2 PlacementPriorityClasses");
        assert_eq!(count(0, "cluster"), "0 clusters");
    }
}
