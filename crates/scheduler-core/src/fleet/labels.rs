//! The targets by label.

use std::sync::OnceLock;

use berth_placement_api::{LabelSelector, Labels};
use foldhash::HashMap;

use super::posting::Posting;
use crate::{Slot, TargetSet};

/// The domain of a target that lacks the label.
pub(crate) const NO_DOMAIN: u32 = 0;

#[derive(Clone, Debug, Default)]
pub(crate) struct LabelIndex {
    by_key: HashMap<String, Label>,
}

/// One label key. Its values are numbered from 1, and a value's number is called a domain.
#[derive(Clone, Debug)]
pub(crate) struct Label {
    pub(crate) present: Posting,
    domain_by_value: HashMap<String, u32>,
    by_domain: Vec<Posting>,
    unused_domains: Vec<u32>,
    /// Built only for the keys that serve as a topology.
    domain_by_slot: OnceLock<Vec<u32>>,
}

impl Default for Label {
    fn default() -> Self {
        Self {
            present: Posting::default(),
            domain_by_value: HashMap::default(),
            by_domain: vec![Posting::default()],
            unused_domains: Vec::new(),
            domain_by_slot: OnceLock::new(),
        }
    }
}

impl LabelIndex {
    pub(super) fn add(&mut self, slot: Slot, labels: &Labels) {
        for (key, value) in labels {
            match self.by_key.get_mut(key) {
                Some(label) => label.add(slot, value),
                None => self.by_key.entry(key.clone()).or_default().add(slot, value),
            }
        }
    }

    pub(super) fn remove(&mut self, slot: Slot, labels: &Labels) {
        for (key, value) in labels {
            let Some(label) = self.by_key.get_mut(key) else { continue };
            label.remove(slot, value);
            if label.domain_by_value.is_empty() {
                self.by_key.remove(key);
            }
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Label> {
        self.by_key.get(key)
    }

    fn with_value(&self, key: &str, value: &str) -> Option<&Posting> {
        self.get(key)?.with_value(value)
    }

    /// Keeps the targets whose label has this value, or with `None` those that lack it.
    pub(super) fn narrow_to_value(&self, set: &mut TargetSet, key: &str, value: Option<&str>) {
        match value {
            Some(value) => narrow(set, self.with_value(key, value)),
            None => self.get(key).into_iter().for_each(|label| label.present.take_from(set)),
        }
    }

    pub(super) fn narrow_to_key(&self, set: &mut TargetSet, key: &str) {
        narrow(set, self.get(key).map(|label| &label.present));
    }

    /// Keeps the targets that the selector matches.
    pub(super) fn narrow(&self, set: &mut TargetSet, selector: &LabelSelector) {
        for (key, value) in selector.match_labels.iter().flatten() {
            self.narrow_to_value(set, key, Some(value));
        }
        for term in selector.match_expressions.iter().flatten() {
            let label = self.get(&term.key);
            let listed = term.values.iter().flatten().filter_map(|value| label?.with_value(value));
            match term.operator.as_str() {
                "In" => {
                    let mut any = TargetSet::default();
                    listed.for_each(|posting| posting.add_to(&mut any));
                    set.intersect_with(&any);
                }
                "NotIn" => listed.for_each(|posting| posting.take_from(set)),
                "Exists" => self.narrow_to_key(set, &term.key),
                "DoesNotExist" => self.narrow_to_value(set, &term.key, None),
                _ => narrow(set, None),
            }
        }
    }
}

fn narrow(set: &mut TargetSet, posting: Option<&Posting>) {
    match posting {
        Some(posting) => posting.narrow(set),
        None => *set = TargetSet::default(),
    }
}

impl Label {
    fn add(&mut self, slot: Slot, value: &str) {
        let domain = self.domain_of_value(value).unwrap_or_else(|| {
            let domain = self.unused_domains.pop().unwrap_or_else(|| {
                self.by_domain.push(Posting::default());
                self.by_domain.len() as u32 - 1
            });
            self.domain_by_value.insert(value.to_owned(), domain);
            domain
        });
        self.mark(slot, domain, true);
    }

    fn remove(&mut self, slot: Slot, value: &str) {
        let Some(domain) = self.domain_of_value(value) else { return };
        self.mark(slot, domain, false);
        if self.members(domain).is_empty() {
            self.domain_by_value.remove(value);
            self.unused_domains.push(domain);
        }
    }

    fn mark(&mut self, slot: Slot, domain: u32, member: bool) {
        self.present.set(slot, member);
        self.by_domain[domain as usize].set(slot, member);
        if let Some(column) = self.domain_by_slot.get_mut() {
            write(column, slot, if member { domain } else { NO_DOMAIN });
        }
    }

    fn with_value(&self, value: &str) -> Option<&Posting> {
        self.domain_of_value(value).map(|domain| self.members(domain))
    }

    pub(crate) fn domain_of_value(&self, value: &str) -> Option<u32> {
        self.domain_by_value.get(value).copied()
    }

    pub(crate) fn members(&self, domain: u32) -> &Posting {
        &self.by_domain[domain as usize]
    }
}

fn write(column: &mut Vec<u32>, slot: Slot, domain: u32) {
    if column.len() <= slot.index() {
        column.resize(slot.index() + 1, NO_DOMAIN);
    }
    column[slot.index()] = domain;
}

/// The domain of each target under one label key.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Topology<'a> {
    label: Option<&'a Label>,
    column: &'a [u32],
}

impl<'a> Topology<'a> {
    pub(crate) fn new(label: Option<&'a Label>) -> Self {
        let column = label.map_or(&[][..], |label| {
            label.domain_by_slot.get_or_init(|| {
                let mut column = Vec::new();
                for (domain, members) in (0..).zip(&label.by_domain) {
                    members.for_each(|slot| write(&mut column, slot, domain));
                }
                column
            })
        });
        Self { label, column }
    }

    #[inline]
    pub(crate) fn of(&self, slot: Slot) -> u32 {
        self.column.get(slot.index()).copied().unwrap_or(NO_DOMAIN)
    }

    pub(crate) fn of_value(&self, value: &str) -> u32 {
        self.label.and_then(|label| label.domain_of_value(value)).unwrap_or(NO_DOMAIN)
    }

    /// A number above every domain.
    pub(crate) fn width(&self) -> usize {
        self.label.map_or(1, |label| label.by_domain.len())
    }

    /// The targets of a domain, which are none for [`NO_DOMAIN`].
    pub(crate) fn members(&self, domain: u32) -> Option<&'a Posting> {
        self.label.map(|label| label.members(domain))
    }

    /// How many of these targets each domain has.
    pub(crate) fn census(&self, targets: &TargetSet) -> Vec<usize> {
        // A few large domains are quicker to count a word at a time.
        let all = targets.len();
        if let Some(label) = self.label.filter(|_| self.width() * targets.words().len() < all) {
            let mut counts: Vec<usize> =
                label.by_domain.iter().map(|members| members.count_in(targets)).collect();
            counts[NO_DOMAIN as usize] = all - counts.iter().sum::<usize>();
            return counts;
        }
        let mut counts = vec![0; self.width()];
        targets.iter().for_each(|slot| counts[self.of(slot) as usize] += 1);
        counts
    }
}
