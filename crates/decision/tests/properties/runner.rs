//! Seeded cases, and shrinking the one that fails.

use std::panic::catch_unwind;

use serde_json::Value;

/// Why a property did not come out true.
#[derive(Debug)]
pub(crate) enum Stop {
    /// The case is bad input. Only shrinking may make one.
    Invalid(String),
    /// The case has nothing to say: two scores are too near to order, or the premise is not met.
    Moot,
    Failed(String),
}

pub(crate) type Checked<T = ()> = Result<T, Stop>;
pub(crate) type Property = fn(&[Value]) -> Checked;

macro_rules! ensure {
    ($holds:expr, $($words:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::runner::Stop::Failed(format!($($words)*)));
        }
    };
}
pub(crate) use ensure;

pub(crate) fn same<T: PartialEq + std::fmt::Debug>(what: &str, got: &T, wanted: &T) -> Checked {
    ensure!(got == wanted, "{what}\n   got {got:?}\nwanted {wanted:?}");
    Ok(())
}

/// The `SplitMix64` generator.
pub(crate) struct Dice(pub(crate) u64);

impl Dice {
    pub(crate) fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % end as u64) as usize
    }

    pub(crate) fn between(&mut self, least: usize, most: usize) -> usize {
        least + self.below(most - least + 1)
    }

    pub(crate) fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub(crate) fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|index| items.swap(index, self.below(index + 1)));
    }
}

/// Runs so many cases, of which at least a fifth must have something to say.
pub(crate) fn check(cases: u64, generate: impl Fn(&mut Dice) -> Vec<Value>, property: Property) {
    let cases = cases * std::env::var("BERTH_CASES").map_or(1, |it| it.parse().unwrap());
    let mut decided = 0;
    for seed in 0..cases {
        let case = generate(&mut Dice(seed));
        match attempt(property, &case) {
            Ok(()) => decided += 1,
            Err(Stop::Moot) => {}
            Err(Stop::Invalid(words)) => panic!("seed {seed} is bad input: {words}"),
            Err(Stop::Failed(_)) => {
                let case = shrink(case, property);
                let Err(Stop::Failed(words)) = attempt(property, &case) else { unreachable!() };
                let lines: Vec<String> = case.iter().map(Value::to_string).collect();
                panic!("seed {seed}: {words}\n{}", lines.join("\n"));
            }
        }
    }
    println!("{decided} of {cases} cases were decided");
    assert!(decided * 5 >= cases, "only {decided} of {cases} cases were decided");
}

fn attempt(property: Property, case: &[Value]) -> Checked {
    catch_unwind(|| property(case)).unwrap_or_else(|_| Err(Stop::Failed("it panicked".to_owned())))
}

/// Takes out items and fields for as long as the property still fails.
fn shrink(case: Vec<Value>, property: Property) -> Vec<Value> {
    let fails =
        |case: &Value| matches!(attempt(property, case.as_array().unwrap()), Err(Stop::Failed(_)));
    let mut case = Value::Array(case);
    loop {
        let before = case.clone();
        prune(&mut case, "", &fails);
        if case == before {
            return before.as_array().unwrap().clone();
        }
    }
}

fn prune(case: &mut Value, pointer: &str, fails: &impl Fn(&Value) -> bool) {
    const STRUCTURAL: [&str; 7] =
        ["kind", "do", "name", "metadata", "tenant", "provider", "object"];
    let children = |case: &Value| -> Vec<String> {
        match case.pointer(pointer).unwrap() {
            Value::Array(items) => (0..items.len()).rev().map(|it| it.to_string()).collect(),
            Value::Object(fields) => fields.keys().cloned().collect(),
            _ => Vec::new(),
        }
    };
    for child in children(case).into_iter().filter(|it| !STRUCTURAL.contains(&it.as_str())) {
        let mut smaller = case.clone();
        match smaller.pointer_mut(pointer).unwrap() {
            Value::Array(items) => drop(items.remove(child.parse().unwrap())),
            fields => drop(fields.as_object_mut().unwrap().remove(&child)),
        }
        if fails(&smaller) {
            *case = smaller;
        }
    }
    for child in children(case) {
        prune(case, &format!("{pointer}/{}", child.replace('/', "~1")), fails);
    }
}
