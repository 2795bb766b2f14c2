//! `capacity`, `utilization` and `free`. The library's functions cannot see the bindings, but a value can.

use cel_interpreter::ExecutionError;
use cel_interpreter::common::traits::Indexer;
use cel_interpreter::common::types::{CelDouble, CelInt, Kind, Type};
use cel_interpreter::common::value::{CowVal, Val};

use super::library::{Outcome, text};
use super::meter;
use crate::Bindings;
use crate::capacity::{Unreserved, capacity};

static GAUGE: Type = Type::simple_type(Kind::Opaque, "gauge");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    Capacity,
    Utilization,
    Free,
}

/// Gives one measure of the resource that it is indexed by.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gauge<'a> {
    pub(super) measure: Measure,
    pub(super) bindings: &'a Bindings<'a>,
}

impl Indexer for Gauge<'_> {
    fn get<'b, 'v>(&'b self, resource: &dyn Val) -> Outcome<'b, 'v>
    where
        Self: 'v,
    {
        let (resource, target) = (text(resource)?, self.bindings.target);
        meter::pay(target.spec.cells.len() as u64)?;
        let own = Unreserved(target);
        let usage = self.bindings.usage.unwrap_or(&own);
        Ok(match self.measure {
            Measure::Capacity => CowVal::owned(CelInt::from(capacity(target, resource))),
            Measure::Utilization => CowVal::owned(CelDouble::from(usage.utilization(resource))),
            Measure::Free => CowVal::owned(CelDouble::from(usage.free(resource))),
        })
    }

    fn steal<'v>(self: Box<Self>, resource: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(resource).map(CowVal::into_owned)
    }
}

impl Val for Gauge<'_> {
    fn get_type(&self) -> &Type {
        &GAUGE
    }

    fn cel_type() -> &'static Type {
        &GAUGE
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(*self)
    }
}
