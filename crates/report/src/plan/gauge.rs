//! How full one resource is, as a bar and in figures.

use berth_decision::core::Usage;
use berth_placement_api::Resources;
use berth_placement_api::names::CPU;

use crate::layout::{Text, Tone};
use crate::words::number;

const OTHERS: &str = "▒";
const BERTH: &str = "█";
const FREE: &str = "·";
pub(super) const NEARLY_FULL: i128 = 90;

/// One resource on one target, or on many together.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Gauge {
    total: i128,
    others: i128,
    berth: i128,
}

impl Gauge {
    /// There is none for a resource without a limit, or one that is neither there nor used.
    pub(super) fn of(usage: &Usage) -> Option<Self> {
        let total = usage.total.or(usage.free.map(|_| 0))?;
        let [total, others, berth] =
            [total, usage.foreign, usage.reserved].map(|it| i128::from(it.max(0)));
        (total > 0 || berth > 0).then_some(Self { total, others, berth })
    }

    /// One that does not tell berth's pods from others.
    pub(crate) fn filled(used: i64, total: i64) -> Self {
        Self { total: total.into(), others: used.into(), berth: 0 }
    }

    pub(super) fn plus(self, more: Self) -> Self {
        Self {
            total: self.total + more.total,
            others: self.others + more.others,
            berth: self.berth + more.berth,
        }
    }

    pub(super) fn is_used_by_berth(self) -> bool {
        self.berth > 0
    }

    fn used(self) -> i128 {
        self.others + self.berth
    }

    /// It is 0 only if empty, 100 only if exactly full, and more only if overcommitted.
    pub(crate) fn percent(self) -> i128 {
        let rounded = part(self.used(), self.total, 100);
        match self.used() {
            0 => 0,
            used if used < self.total => rounded.clamp(1, 99),
            used if used > self.total => rounded.clamp(101, 999),
            _ => 100,
        }
    }

    /// The part of [`Self::percent`] that other pods use.
    pub(crate) fn others_percent(self) -> i128 {
        Self { berth: 0, ..self }.percent()
    }

    /// Whatever berth has reserved fills at least one cell.
    pub(super) fn bar(self, cells: usize) -> Text {
        let whole = self.total.max(self.used());
        let fill = |amount| usize::try_from(part(amount, whole, cells as i128)).unwrap_or(0);
        let least = usize::from(self.berth > 0);
        let used = fill(self.used()).max(least);
        let others = fill(self.others).min(used - least);
        let tone = match self.percent() {
            101.. => Tone::Bad,
            NEARLY_FULL.. => Tone::Warn,
            _ => Tone::Plain,
        };
        Text::from(OTHERS.repeat(others))
            .then(Tone::Accent.of(BERTH.repeat(used - others)))
            .then(Tone::Faint.of(FREE.repeat(cells - used)))
            .then(tone.of(format!(" {:>3}%", self.percent())))
    }

    /// As in `of 128Gi`.
    pub(crate) fn capacity(self, resource: &str) -> String {
        format!("of {}", amount(resource, self.total))
    }

    /// As in `30Gi + 17Gi of 128Gi`: what others use, and what berth has reserved.
    pub(crate) fn figures(self, resource: &str) -> String {
        let [others, berth] = [self.others, self.berth].map(|it| amount(resource, it));
        format!("{others} + {berth} {}", self.capacity(resource))
    }

    pub(super) fn legend() -> Text {
        Text::from(OTHERS)
            .then(Tone::Faint.of(" other pods  "))
            .then(Tone::Accent.of(BERTH))
            .then(Tone::Faint.of(format!(" placed by berth  {FREE} free")))
    }
}

/// `amount` in `whole`, rounded, on a scale that ends at `scale`.
fn part(amount: i128, whole: i128, scale: i128) -> i128 {
    (amount * scale + whole / 2).checked_div(whole).unwrap_or(i128::MAX)
}

/// Short rather than exact.
fn amount(resource: &str, amount: i128) -> String {
    let (unit, suffix) = if resource == CPU {
        (1000, "")
    } else if Resources::is_bytes(resource) {
        let units = [(60, "Ei"), (50, "Pi"), (40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")];
        units
            .map(|(bits, it)| (1 << bits, it))
            .into_iter()
            .find(|it| amount >= it.0)
            .unwrap_or((1, ""))
    } else {
        (1, "")
    };
    match part(amount, unit, 10) {
        0 if amount > 0 => format!("{amount}m"),
        tenths if tenths >= 1000 || tenths % 10 == 0 => number(part(amount, unit, 1)) + suffix,
        tenths => format!("{}.{}{suffix}", tenths / 10, tenths % 10),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_hides_a_load_a_gap_or_an_excess() {
        let percent = |berth| Gauge { total: 10_000, others: 0, berth }.percent();
        assert_eq!([0, 1, 9_999, 10_000, 10_001].map(percent), [0, 1, 99, 100, 101]);
        assert_eq!(Gauge { total: 0, others: 0, berth: 1 }.percent(), 999);
    }

    #[test]
    fn a_bar_keeps_its_length_whatever_the_figures() {
        let amounts = [0, 1, 5, 999, 1000, 1001, i128::from(i64::MAX)];
        for (total, others) in amounts.into_iter().flat_map(|a| amounts.map(|b| (a, b))) {
            for berth in amounts.into_iter().filter(|&berth| total > 0 || berth > 0) {
                assert_eq!(Gauge { total, others, berth }.bar(10).width(), 15);
            }
        }
    }

    #[test]
    fn amounts_are_short() {
        assert_eq!(
            [0, 20, 500, 24_000, 1_234_567].map(|it| amount(CPU, it)),
            ["0", "20m", "0.5", "24", "1,235"]
        );
        assert_eq!(
            [512, 3 << 29, 192 << 30].map(|it| amount("memory", it)),
            ["512", "1.5Gi", "192Gi"]
        );
    }
}
