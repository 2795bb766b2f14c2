//! An expression whose names are resolved and whose types are known.

use std::sync::Arc;

use cel_interpreter::common::ast::LiteralValue;

use super::{SchemaField, Type};
use crate::bindings::Side;
use crate::error::Span;
use crate::runtime::{Form, Pattern};

pub(crate) struct ExpressionNode {
    pub(crate) kind: Kind,
    pub(crate) ty: Type,
}

/// A variable of a loop or a binding. Each has its own number, so none hides another.
#[derive(Clone, Copy)]
pub(crate) struct Local(pub(crate) usize);

pub(crate) enum Kind {
    Literal(LiteralValue),
    Object(Side),
    Workspace(Side),
    Shard(Side),
    /// `object` or `referenced`, by its index.
    Manifest(usize),
    Local(Local),
    TypeName(&'static str),
    List(Vec<Item>),
    Map(Vec<(ExpressionNode, Item)>),
    /// `a.b`, `has(a.b)` or `a.?b`. The field is known if `a` is an object.
    Select {
        operand: Box<ExpressionNode>,
        name: String,
        form: Form,
        field: Option<Arc<SchemaField>>,
    },
    /// A function or an operator. The receiver of a method is the first argument.
    Call {
        name: &'static str,
        method: bool,
        args: Vec<ExpressionNode>,
    },
    Matches(Box<ExpressionNode>, Arc<Pattern>),
    Bind {
        local: Local,
        value: Box<ExpressionNode>,
        body: Box<ExpressionNode>,
    },
    Loop(Box<Loop>),
}

/// An item of a list or a value of a map. An optional one is left out if it is empty.
pub(crate) struct Item {
    pub(crate) value: ExpressionNode,
    pub(crate) optional: bool,
}

pub(crate) struct Loop {
    pub(crate) fold: Fold,
    pub(crate) range: ExpressionNode,
    /// The item or the key. With a second variable, the index or the key.
    pub(crate) first: Local,
    pub(crate) second: Option<Local>,
    pub(crate) filter: Option<ExpressionNode>,
    pub(crate) body: ExpressionNode,
    pub(crate) span: Span,
}

/// What a loop makes of the values of its body.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fold {
    All,
    Exists,
    ExistsOne,
    List,
    Map,
}

impl ExpressionNode {
    /// Stands where a mistake has been reported.
    pub(super) fn mistake() -> Self {
        Self { kind: Kind::Literal(LiteralValue::Null), ty: Type::Dyn }
    }

    pub(super) fn call(name: &'static str, method: bool, args: Vec<Self>, ty: Type) -> Self {
        Self { kind: Kind::Call { name, method, args }, ty }
    }

    pub(super) fn local(local: Local, ty: &Type) -> Self {
        Self { kind: Kind::Local(local), ty: ty.clone() }
    }

    pub(super) fn bind(local: Local, value: Self, body: Self) -> Self {
        let ty = body.ty.clone();
        Self { kind: Kind::Bind { local, value: Box::new(value), body: Box::new(body) }, ty }
    }

    /// Its text, if it is a string literal.
    pub(crate) fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Literal(LiteralValue::String(text)) => Some(text.inner()),
            _ => None,
        }
    }
}
