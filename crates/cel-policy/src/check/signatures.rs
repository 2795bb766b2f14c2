//! The functions that an expression may call, and their types.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use cel_interpreter::common::ast::operators as op;

use super::Type::{
    self, Bool, Bytes, Double, Duration, Dyn, Int, Meta, Parameter as T, Quantity, Semver, String,
    Timestamp, Uint,
};
use super::schema::root;
use crate::bindings::Side;

pub(super) struct Signature {
    /// Whether the first parameter is written before a dot.
    pub(super) method: bool,
    pub(super) parameters: Vec<Type>,
    result: Type,
}

impl Signature {
    /// The type of the result, if it takes these arguments.
    pub(super) fn apply(&self, args: &[&Type]) -> Option<Type> {
        let mut parameter = None;
        let fits = self.parameters.len() == args.len()
            && self.parameters.iter().zip(args).all(|(ty, arg)| ty.accepts(arg, &mut parameter));
        fits.then(|| self.result.with_parameter(&parameter.unwrap_or(Dyn)))
    }
}

/// Signatures by the name of the function.
#[derive(Default)]
pub(super) struct Functions(pub(super) BTreeMap<&'static str, Vec<Signature>>);

pub(super) static FUNCTIONS: LazyLock<Functions> = LazyLock::new(|| {
    let mut all = Functions::default();
    all.operators();
    all.standard();
    all.optionals();
    all.strings();
    all.lists();
    all.math();
    all.kubernetes();
    all.berth();
    all
});

const NUMBERS: [Type; 3] = [Int, Uint, Double];
/// The types whose values can be sorted.
const ORDERED: [Type; 10] =
    [Int, Uint, Double, Bool, String, Bytes, Duration, Timestamp, Quantity, Semver];

pub(super) fn is_ordered(ty: &Type) -> bool {
    *ty == Dyn || ORDERED.contains(ty)
}

impl Functions {
    fn add(&mut self, names: &'static str, method: bool, parameters: &[Type], result: &Type) {
        for name in names.split_whitespace() {
            let (parameters, result) = (parameters.to_vec(), result.clone());
            self.0.entry(name).or_default().push(Signature { method, parameters, result });
        }
    }

    fn function(&mut self, names: &'static str, parameters: &[Type], result: &Type) {
        self.add(names, false, parameters, result);
    }

    fn method(&mut self, names: &'static str, parameters: &[Type], result: &Type) {
        self.add(names, true, parameters, result);
    }

    fn operators(&mut self) {
        const ORDER: &str = "_<_ _<=_ _>_ _>=_";
        self.function("_&&_ _||_", &[Bool, Bool], &Bool);
        self.function(op::LOGICAL_NOT, &[Bool], &Bool);
        for ty in [Int, Double] {
            self.function(op::NEGATE, std::slice::from_ref(&ty), &ty);
        }
        for (names, types) in [
            ("_+_ _-_ _*_ _/_", &NUMBERS[..]),
            (op::MODULO, &[Int, Uint]),
            (op::ADD, &[String, Bytes, Duration]),
            (op::SUBSTRACT, &[Duration]),
        ] {
            for ty in types {
                self.function(names, &[ty.clone(), ty.clone()], ty);
            }
        }
        self.function(op::ADD, &[Type::list(T), Type::list(T)], &Type::list(T));
        self.function("_+_ _-_", &[Timestamp, Duration], &Timestamp);
        self.function(op::ADD, &[Duration, Timestamp], &Timestamp);
        self.function(op::SUBSTRACT, &[Timestamp, Timestamp], &Duration);
        for left in &ORDERED {
            for right in ORDERED.iter().filter(|right| left.can_equal(right)) {
                self.function(ORDER, &[left.clone(), right.clone()], &Bool);
            }
        }
    }

    fn standard(&mut self) {
        for (name, result, sources) in [
            ("bool", Bool, &[Bool, String][..]),
            ("int", Int, &[Int, Uint, Double, String, Timestamp]),
            ("uint", Uint, &[Int, Uint, Double, String]),
            ("double", Double, &[Int, Uint, Double, String]),
            ("string", String, &ORDERED),
            ("bytes", Bytes, &[Bytes, String]),
            ("duration", Duration, &[Duration, String]),
            ("timestamp", Timestamp, &[Timestamp, String, Int]),
            ("dyn", Dyn, &[Dyn]),
            ("type", Meta, &[Dyn]),
        ] {
            for source in sources.chunks(1) {
                self.function(name, source, &result);
            }
        }
        for sized in [String, Bytes, Type::list(Dyn), Type::map(Dyn, Dyn)].chunks(1) {
            self.function("size", sized, &Int);
            self.method("size", sized, &Int);
        }
        self.method("contains startsWith endsWith matches", &[String, String], &Bool);
        self.function("matches", &[String, String], &Bool);

        let time = "getHours getMinutes getSeconds getMilliseconds";
        let date = "getFullYear getMonth getDate getDayOfMonth getDayOfWeek getDayOfYear";
        self.method(time, &[Duration], &Int);
        for names in [time, date] {
            self.method(names, &[Timestamp], &Int);
            self.method(names, &[Timestamp, String], &Int);
        }
    }

    fn optionals(&mut self) {
        let optional = || Type::optional(T);
        self.function("optional.of optional.ofNonZeroValue", &[T], &optional());
        self.function("optional.none", &[], &optional());
        self.method("hasValue", &[optional()], &Bool);
        self.method("value", &[optional()], &T);
        self.method("or", &[optional(), optional()], &optional());
        self.method("orValue", &[optional(), T], &T);
    }

    fn strings(&mut self) {
        let strings = || Type::list(String);
        self.method("charAt substring", &[String, Int], &String);
        self.method("substring", &[String, Int, Int], &String);
        self.method("indexOf lastIndexOf", &[String, String], &Int);
        self.method("indexOf lastIndexOf", &[String, String, Int], &Int);
        self.method("lowerAscii upperAscii trim reverse", &[String], &String);
        self.method("replace", &[String, String, String], &String);
        self.method("replace", &[String, String, String, Int], &String);
        self.method("split", &[String, String], &strings());
        self.method("split", &[String, String, Int], &strings());
        self.method("join", &[strings()], &String);
        self.method("join", &[strings(), String], &String);
        self.method("format", &[String, Type::list(Dyn)], &String);
        self.function("strings.quote", &[String], &String);
        self.function("base64.encode", &[Bytes], &String);
        self.function("base64.decode", &[String], &Bytes);
    }

    fn lists(&mut self) {
        let list = || Type::list(T);
        self.method("slice", &[list(), Int, Int], &list());
        self.method("distinct reverse", &[list()], &list());
        self.method("flatten", &[Type::list(Dyn)], &Type::list(Dyn));
        self.method("flatten", &[Type::list(Dyn), Int], &Type::list(Dyn));
        self.function("lists.range", &[Int], &Type::list(Int));
        for ty in ORDERED {
            self.method("sort", &[Type::list(ty.clone())], &Type::list(ty));
        }
    }

    fn math(&mut self) {
        self.function("math.ceil math.floor math.round math.trunc", &[Double], &Double);
        self.function("math.isInf math.isNaN math.isFinite", &[Double], &Bool);
        for ty in NUMBERS.chunks(1) {
            self.function("math.abs math.sign", ty, &ty[0]);
            self.function("math.sqrt", ty, &Double);
        }
        for ty in [Int, Uint] {
            self.function("math.bitAnd math.bitOr math.bitXor", &[ty.clone(), ty.clone()], &ty);
            self.function("math.bitShiftLeft math.bitShiftRight", &[ty.clone(), Int], &ty);
            self.function("math.bitNot", std::slice::from_ref(&ty), &ty);
        }
    }

    fn kubernetes(&mut self) {
        self.function("quantity", &[String], &Quantity);
        self.function("quantity", &[Quantity], &Quantity);
        self.function("isQuantity isSemver", &[String], &Bool);
        self.method("sign asInteger", &[Quantity], &Int);
        self.method("isInteger", &[Quantity], &Bool);
        self.method("asApproximateFloat", &[Quantity], &Double);
        self.method("add sub", &[Quantity, Quantity], &Quantity);
        self.method("add sub", &[Quantity, Int], &Quantity);

        self.function("semver", &[String], &Semver);
        self.function("semver", &[String, Bool], &Semver);
        self.function("isSemver", &[String, Bool], &Bool);
        self.method("major minor patch", &[Semver], &Int);
        for pair in [[Quantity, Quantity], [Semver, Semver]] {
            self.method("isGreaterThan isLessThan", &pair, &Bool);
            self.method("compareTo", &pair, &Int);
        }
    }

    fn berth(&mut self) {
        for side in [Side::Target, Side::Placement] {
            self.method("hasLabel", &[root(side).clone(), String], &Bool);
            self.method("hasLabel", &[root(side).clone(), String, String], &Bool);
        }
        let of_target = [root(Side::Target).clone(), String];
        self.method("capacity", &of_target, &Int);
        self.method("utilization free", &of_target, &Double);
        self.method("inWorkspace under", &of_target, &Bool);
    }
}
