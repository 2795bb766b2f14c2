//! The library's errors, reworded. Its own texts print whole values, and maps in any order.

use cel_interpreter::ExecutionError as Error;

use super::{Input, input_index};
use crate::EvalError;
use crate::error::tidy;

pub(super) fn explain(error: &Error, inputs: &[Input]) -> EvalError {
    let cause = match error {
        Error::UndeclaredReference(name) => {
            return EvalError::Missing(match input_index(name).and_then(|at| inputs.get(at)) {
                Some(Input::Label(side, key, _)) => {
                    format!("the {} has no label {:?}", side.variable(), tidy(key))
                }
                Some(Input::Field(side, path, _)) => {
                    format!("{}.{} is not set", side.variable(), path.names.join("."))
                }
                _ => format!("{name} is unknown"),
            });
        }
        Error::NoSuchKey(key) => {
            return EvalError::Missing(format!("no such key: {:?}", tidy(key)));
        }
        Error::NoSuchOverload(call) => {
            let types = call.argument_types().join(" and ");
            match call.function() {
                "_[_]" | "_[?_]" | "_._" => {
                    format!("a field or an index does not apply to {types}")
                }
                name => format!("{} does not apply to {types}", name.trim_matches(['_', '@'])),
            }
        }
        Error::UnexpectedType { got, want } => format!("expected {want}, but found {got}"),
        // Which value of a map it names depends on the order of the map.
        Error::FunctionError { function, message } if function == "format" => {
            format!("format: {}", message.split(", was given").next().unwrap_or_default())
        }
        Error::FunctionError { function, message } => format!("{function}: {message}"),
        Error::UnsupportedBinaryOperator(name, left, right) => {
            format!("{name} does not apply to {} and {}", left.type_of(), right.type_of())
        }
        Error::ValuesNotComparable(left, right) => {
            format!("this {} and this {} have no order", left.type_of(), right.type_of())
        }
        Error::UnsupportedKeyType(key) => format!("{} cannot be the key of a map", key.type_of()),
        Error::DivisionByZero(_) | Error::RemainderByZero(_) => "division by zero".to_owned(),
        Error::Overflow(..) => "the result is out of range".to_owned(),
        Error::IndexOutOfBounds(_) => "the index is out of range".to_owned(),
        Error::DuplicateKey(_) => "a map has the same key twice".to_owned(),
        _ => "an operation does not apply to its operands".to_owned(),
    };
    EvalError::Failed(tidy(&cause))
}
