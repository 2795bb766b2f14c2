//! The one environment of functions, and what helps to add to it.

use std::sync::{Arc, LazyLock};

use cel_interpreter::common::functions::Function;
use cel_interpreter::common::types::{CelString, Type};
use cel_interpreter::common::value::{CowVal, FromVal, Val};
use cel_interpreter::{DeclarationError, Env, ExecutionError, extensions};

use super::{intrinsic, prices, quantity, version};
use crate::EvalError;

/// The arguments of a function. The library has checked their number and their types.
pub(super) type Args<'b, 'v> = Vec<CowVal<'b, 'v>>;
pub(super) type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;
pub(super) type Declared = Result<(), DeclarationError>;

pub(super) fn environment() -> Result<&'static Arc<Env>, EvalError> {
    static ENVIRONMENT: LazyLock<Result<Arc<Env>, DeclarationError>> = LazyLock::new(|| {
        let mut env = Env::stdlib();
        for declare in [
            extensions::strings,
            extensions::lists,
            extensions::math,
            extensions::encoders,
            intrinsic::declare,
            prices::declare,
            quantity::declare,
            version::declare,
        ] {
            declare(&mut env)?;
        }
        Ok(Arc::new(env))
    });
    ENVIRONMENT.as_ref().map_err(|error| EvalError::Failed(error.to_string()))
}

pub(super) fn function(env: &mut Env, name: &str, types: &[Type], body: Function) -> Declared {
    env.add_overload(name, &id(name, types), types.iter().map(Type::to_owned).collect(), body)
}

/// Declares a function whose first argument is its receiver.
pub(super) fn method(env: &mut Env, name: &str, types: &[Type], body: Function) -> Declared {
    let rest = types[1..].iter().map(Type::to_owned).collect();
    env.add_member_overload(name, &id(name, types), types[0].to_owned(), rest, body)
}

fn id(name: &str, types: &[Type]) -> String {
    types.iter().fold(name.to_owned(), |id, ty| id + "_" + ty.name())
}

pub(super) fn cast<'b, 'v, T: FromVal<'b, 'v> + Val>(
    value: &'b (dyn Val + 'v),
) -> Result<&'b T, ExecutionError> {
    value.downcast_ref().ok_or_else(|| unexpected(value, T::cel_type().name()))
}

pub(super) fn text<'b>(value: &'b (dyn Val + '_)) -> Result<&'b str, ExecutionError> {
    cast::<CelString>(value).map(CelString::inner)
}

pub(super) fn unexpected(value: &dyn Val, want: &str) -> ExecutionError {
    ExecutionError::UnexpectedType { got: value.get_type().name().into(), want: want.into() }
}

/// Makes a type with `Ord` and `Display` a value of CEL, with Kubernetes' methods of comparison.
macro_rules! ordered_value {
    ($value:ty, $cel_type:ident) => {
        const _: () = {
            use std::any::Any;
            use std::cmp::Ordering;

            use cel_interpreter::common::traits::Comparer;
            use cel_interpreter::common::types::{CelInt, CelString, Type};
            use cel_interpreter::common::value::{CowVal, StaticVal, Val};
            use cel_interpreter::{Env, ExecutionError};

            use super::convert::boolean;
            use super::library::{Args, Declared, cast, function, method};

            static TYPE: Type = $cel_type;

            impl StaticVal for $value {}

            impl Val for $value {
                fn get_type(&self) -> &Type {
                    &TYPE
                }

                fn cel_type() -> &'static Type {
                    &TYPE
                }

                fn as_comparer(&self) -> Option<&dyn Comparer> {
                    Some(self)
                }

                fn equals(&self, other: &dyn Val) -> bool {
                    self.compare(other).is_ok_and(Ordering::is_eq)
                }

                fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
                    Box::new(self.clone())
                }

                fn as_any(&self) -> Option<&dyn Any> {
                    Some(self)
                }
            }

            impl Comparer for $value {
                fn compare(&self, other: &dyn Val) -> Result<Ordering, ExecutionError> {
                    Ok(self.0.cmp(&cast::<Self>(other)?.0))
                }
            }

            fn order(args: &Args<'_, '_>) -> Result<Ordering, ExecutionError> {
                cast::<$value>(&*args[0])?.compare(&*args[1])
            }

            impl $value {
                fn declare_common(env: &mut Env) -> Declared {
                    let two = [$cel_type, $cel_type];
                    method(env, "isLessThan", &two, |args| Ok(boolean(order(&args)?.is_lt())))?;
                    method(env, "isGreaterThan", &two, |args| Ok(boolean(order(&args)?.is_gt())))?;
                    method(env, "compareTo", &two, |args| {
                        Ok(CowVal::owned(CelInt::from(order(&args)? as i64)))
                    })?;
                    function(env, "string", &[$cel_type], |args| {
                        let text = cast::<Self>(&*args[0])?.0.to_string();
                        Ok(CowVal::owned(CelString::from(text)))
                    })
                }
            }
        };
    };
}

pub(super) use ordered_value;
