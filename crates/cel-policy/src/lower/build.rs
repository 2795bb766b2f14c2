//! Short ways to write the CEL library's syntax tree.

use cel_interpreter::IdedExpr;
use cel_interpreter::common::ast::{
    CallExpr, ComprehensionExpr, Expr, ListExpr, LiteralValue, MapExpr, operators as op,
};
use serde_json::Value;

use crate::check::Local;

pub(super) fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

pub(super) fn literal(value: LiteralValue) -> IdedExpr {
    node(Expr::Literal(value))
}

pub(super) fn boolean(value: bool) -> IdedExpr {
    literal(LiteralValue::Boolean(value.into()))
}

pub(super) fn int(value: i64) -> IdedExpr {
    literal(LiteralValue::Int(value.into()))
}

pub(super) fn text(value: &str) -> IdedExpr {
    literal(LiteralValue::String(value.to_owned().into()))
}

/// The literal for what an absent field reads as.
pub(super) fn absent(value: &Value) -> IdedExpr {
    match value {
        Value::Null => literal(LiteralValue::Null),
        Value::Bool(value) => boolean(*value),
        Value::Number(number) => int(number.as_i64().unwrap_or(0)),
        Value::String(value) => text(value),
        Value::Array(_) => list(Vec::new()),
        Value::Object(_) => node(Expr::Map(MapExpr::default())),
    }
}

pub(super) fn list(items: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::List(ListExpr::new(items)))
}

pub(super) fn ident(name: &str) -> IdedExpr {
    node(Expr::Ident(name.to_owned()))
}

/// A name that no user can write.
pub(super) fn local_name(local: Local) -> String {
    format!("#{}", local.0)
}

pub(super) fn call(name: &str, args: impl Into<Vec<IdedExpr>>) -> IdedExpr {
    node(Expr::Call(CallExpr { func_name: name.to_owned(), target: None, args: args.into() }))
}

/// A call whose first argument is its receiver.
pub(super) fn method(name: &str, args: impl IntoIterator<Item = IdedExpr>) -> IdedExpr {
    let mut args = args.into_iter();
    let target = args.next().map(Box::new);
    node(Expr::Call(CallExpr { func_name: name.to_owned(), target, args: args.collect() }))
}

pub(super) fn choose(condition: IdedExpr, yes: IdedExpr, no: IdedExpr) -> IdedExpr {
    call(op::CONDITIONAL, [condition, yes, no])
}

/// `then`, unless `guard`, which is true or an error, fails.
pub(super) fn after(guard: IdedExpr, then: IdedExpr) -> IdedExpr {
    choose(guard, then, boolean(false))
}

/// Gives `value` a name inside `body`. CEL spells this as a loop over nothing.
pub(super) fn bind(name: &str, value: IdedExpr, body: IdedExpr) -> IdedExpr {
    node(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: list(Vec::new()),
        iter_var: String::new(),
        iter_var2: None,
        accu_var: name.to_owned(),
        accu_init: value,
        loop_cond: boolean(false),
        loop_step: boolean(false),
        result: body,
    })))
}
