//! Amounts of several resources, in the integers that capacity is counted in.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::names::{CPU, MEMORY, PODS};
use crate::{FieldError, FieldPath, Quantity};

/// Quantities by resource name, as objects spell them.
pub type ResourceList = BTreeMap<String, Quantity>;

const COMMON: [&str; 3] = [CPU, MEMORY, PODS];

/// Amounts by resource: cpu in thousandths, and the rest in whole units. None is negative.
///
/// Sums stop at `i64::MAX`, which is more than any target has, so they never wrap round.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    common: [i64; 3],
    /// Sorted by name, with no zeros. Most pods have none, and then nothing is allocated.
    others: Option<Box<Others>>,
}

/// Never empty, so equal amounts are equal in form.
type Others = Vec<(Arc<str>, i64)>;

impl Resources {
    /// Counts a list, rounding each quantity up.
    ///
    /// # Errors
    /// If a quantity is negative or too large to count. The path is the resource's name.
    pub fn from_list(list: &ResourceList) -> Result<Self, FieldError> {
        let mut resources = Self::default();
        for (name, &quantity) in list {
            resources.set(name, Self::amount(name, quantity)?);
        }
        Ok(resources)
    }

    /// Counts one quantity of a resource, rounding up.
    ///
    /// # Errors
    /// If it is negative or too large to count. The path is the resource's name.
    #[inline]
    pub fn amount(name: &str, quantity: Quantity) -> Result<i64, FieldError> {
        let cause = match if name == CPU { quantity.millis() } else { Some(quantity.units()) } {
            Some(amount) if amount >= 0 => return Ok(amount),
            Some(_) => "must not be negative",
            None => "is too large to count in thousandths of a cpu",
        };
        Err(uncountable(name, quantity, cause))
    }

    /// Spells a counted amount of a resource as a quantity.
    pub fn quantity(name: &str, amount: i64) -> Quantity {
        match name {
            CPU => Quantity::from_millis(amount),
            _ if Self::is_bytes(name) => Quantity::from_bytes(amount),
            _ => Quantity::from_units(amount),
        }
    }

    /// Whether a resource is counted in bytes.
    pub fn is_bytes(name: &str) -> bool {
        name.ends_with(MEMORY) || name.ends_with("storage") || name.starts_with("hugepages-")
    }

    /// The amounts that are not zero, as quantities.
    pub fn to_list(&self) -> ResourceList {
        self.iter().map(|(name, amount)| (name.to_owned(), Self::quantity(name, amount))).collect()
    }

    /// The amounts of cpu, memory and pods, in that order.
    #[inline]
    pub fn common(&self) -> [i64; 3] {
        self.common
    }

    /// The other resources with an amount that is not zero, by name.
    #[inline]
    pub fn others(&self) -> impl Iterator<Item = (&str, i64)> {
        self.listed().iter().map(|(name, amount)| (&**name, *amount))
    }

    /// Every amount that is not zero: cpu, memory, pods, and then the others by name.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        COMMON.into_iter().zip(self.common).filter(|&(_, amount)| amount > 0).chain(self.others())
    }

    /// The amount of one resource.
    #[inline]
    pub fn get(&self, name: &str) -> i64 {
        match COMMON.iter().position(|&common| common == name) {
            Some(index) => self.common[index],
            None => self.find(name).map_or(0, |index| self.listed()[index].1),
        }
    }

    /// Sets the amount of one resource. A negative one counts as zero.
    pub fn set(&mut self, name: &str, amount: i64) {
        let amount = amount.max(0);
        if let Some(index) = COMMON.iter().position(|&common| common == name) {
            self.common[index] = amount;
            return;
        }
        let (found, others) = (self.find(name), self.others.get_or_insert_default());
        match (found, amount) {
            (Ok(index), 0) => drop(others.remove(index)),
            (Ok(index), _) => others[index].1 = amount,
            (Err(_), 0) => {}
            (Err(index), _) => others.insert(index, (name.into(), amount)),
        }
        self.others.take_if(|others| others.is_empty());
    }

    /// Whether every amount is zero.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.common == [0; 3] && self.others.is_none()
    }

    /// Whether a sum grew too large to hold.
    pub fn overflowed(&self) -> bool {
        self.iter().any(|(_, amount)| amount == i64::MAX)
    }

    /// Whether no amount is above that of `limit`.
    #[inline]
    pub fn fits_in(&self, limit: &Self) -> bool {
        self.common.iter().zip(limit.common).all(|(&mine, most)| mine <= most)
            && self.others().all(|(name, amount)| amount <= limit.get(name))
    }

    /// Adds `other`, `times` times.
    #[inline]
    pub fn add(&mut self, other: &Self, times: u32) {
        self.merge(other, |mine, theirs| mine.saturating_add(theirs.saturating_mul(times.into())));
    }

    /// Takes `other` away, stopping at zero.
    pub fn subtract(&mut self, other: &Self) {
        self.merge(other, |mine, theirs| (mine - theirs).max(0));
    }

    /// Each amount, or that of the other if it is less.
    pub fn least(&self, other: &Self) -> Self {
        self.iter().map(|(name, amount)| (name, amount.min(other.get(name)))).collect()
    }

    /// Raises each amount to that of `other`, and lowers none.
    pub fn raise_to(&mut self, other: &Self) {
        self.merge(other, i64::max);
    }

    #[inline]
    fn merge(&mut self, other: &Self, combine: impl Fn(i64, i64) -> i64) {
        for (mine, theirs) in self.common.iter_mut().zip(other.common) {
            *mine = combine(*mine, theirs);
        }
        if other.others.is_some() {
            self.merge_others(other, &combine);
        }
    }

    fn merge_others(&mut self, other: &Self, combine: &dyn Fn(i64, i64) -> i64) {
        for (name, theirs) in other.listed() {
            let (found, others) = (self.find(name), self.others.get_or_insert_default());
            match found {
                Ok(index) => others[index].1 = combine(others[index].1, *theirs),
                Err(index) => others.insert(index, (name.clone(), combine(0, *theirs))),
            }
        }
        self.others.take_if(|others| {
            others.retain(|&(_, amount)| amount > 0);
            others.is_empty()
        });
    }

    #[inline]
    fn listed(&self) -> &[(Arc<str>, i64)] {
        self.others.as_deref().map_or(&[], Vec::as_slice)
    }

    fn find(&self, name: &str) -> Result<usize, usize> {
        self.listed().binary_search_by(|(known, _)| (**known).cmp(name))
    }
}

#[cold]
fn uncountable(name: &str, quantity: Quantity, cause: &str) -> FieldError {
    FieldError::new(FieldPath::default().key(name), format!("{quantity} {cause}"))
}

impl<'a> FromIterator<(&'a str, i64)> for Resources {
    fn from_iter<I: IntoIterator<Item = (&'a str, i64)>>(amounts: I) -> Self {
        let mut resources = Self::default();
        for (name, amount) in amounts {
            resources.set(name, amount);
        }
        resources
    }
}

/// Prints as `cpu 3, memory 6Gi, pods 6`, or `nothing`.
impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (name, amount)) in self.iter().enumerate() {
            let separator = if index == 0 { "" } else { ", " };
            write!(f, "{separator}{name} {}", Self::quantity(name, amount))?;
        }
        if self.is_empty() { f.write_str("nothing") } else { Ok(()) }
    }
}

/// Serialises as a map of quantities.
impl Serialize for Resources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, n)| (name, Self::quantity(name, n))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_stops_at_the_top() {
        let mut sum = Resources::default();
        sum.add(&[("memory", i64::MAX / 2), ("x/y", 3)].into_iter().collect(), 3);
        assert!(sum.overflowed());
        assert_eq!((sum.get("memory"), sum.get("x/y")), (i64::MAX, 9));
    }

    #[test]
    fn a_zero_equals_an_absent_resource() {
        let gpu: Resources = [("x/gpu", 2)].into_iter().collect();
        let mut left = gpu.clone();
        left.subtract(&gpu);
        left.add(&gpu, 0);
        assert_eq!(left, Resources::default());
        assert!(left.fits_in(&gpu) && !gpu.fits_in(&left));
    }
}
