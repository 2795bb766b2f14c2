//! Finds the least that an expression must be given of `target` and `placement`.
//!
//! Any use that is not recognised here takes all of the value that it starts from.

use cel_interpreter::IdedExpr;
use cel_interpreter::common::ast::operators as op;

use super::Lowering;
use super::build::{absent, after, call, method, text};
use crate::bindings::Side;
use crate::check::{ExpressionNode, Kind};
use crate::runtime::{Form, Input, Measure, Path, intrinsic};

/// The input that gives the value of `tree` by itself, if there is one.
pub(super) fn direct(tree: &ExpressionNode) -> Option<Input> {
    let label = |holder, key: &str, form| {
        let (side, chained) = labels(holder)?;
        let form = if chained && form == Form::Value { Form::Optional } else { form };
        Some(Input::Label(side, key.to_owned(), form))
    };
    match &tree.kind {
        Kind::Select { operand, name, form, field: None } => label(operand, name, *form),
        Kind::Select { .. } => place(tree).map(|(side, path, form)| Input::Field(side, path, form)),
        Kind::Call { name, args, .. } => match (*name, args.as_slice()) {
            (op::INDEX, [holder, key]) => label(holder, key.text()?, Form::Value),
            (op::OPT_INDEX, [holder, key]) => label(holder, key.text()?, Form::Optional),
            (op::IN, [key, holder]) => label(holder, key.text()?, Form::Presence),
            ("hasLabel", [ExpressionNode { kind: Kind::Object(side), .. }, key, rest @ ..]) => {
                let key = key.text()?.to_owned();
                Some(match rest.first() {
                    None => Input::Label(*side, key, Form::Presence),
                    Some(value) => Input::LabelIs(*side, key, value.text()?.to_owned()),
                })
            }
            _ => None,
        },
        _ => None,
    }
}

/// The fields that lead from one of the objects to `tree`.
fn place(tree: &ExpressionNode) -> Option<(Side, Path, Form)> {
    match &tree.kind {
        Kind::Object(side) => Some((*side, Path::default(), Form::Value)),
        Kind::Select { operand, name, form, field: Some(field) } => {
            let (side, path, _) = place(operand)?;
            Some((side, path.child(name, field), *form))
        }
        _ => None,
    }
}

/// Whose labels `tree` is, and whether they are inside an optional.
fn labels(tree: &ExpressionNode) -> Option<(Side, bool)> {
    let (side, path, form) = place(tree)?;
    (path.is_labels() && form != Form::Presence).then_some((side, form == Form::Optional))
}

impl Lowering {
    /// Lowers the call if it is one of the methods of `target` and `placement`.
    pub(super) fn berth_call(&mut self, name: &str, args: &[ExpressionNode]) -> Option<IdedExpr> {
        let [receiver, first, rest @ ..] = args else { return None };
        let measure = |it: &mut Self, measure| {
            call(op::INDEX, [it.input(Input::Measure(measure)), it.value(first)])
        };
        let workspace = |it: &mut Self, test| {
            call(test, [it.input(Input::Workspace(Side::Target)), it.value(first)])
        };
        let expr = match name {
            "hasLabel" => return Some(self.has_label(receiver, first, rest.first())),
            "capacity" => measure(self, Measure::Capacity),
            "utilization" => measure(self, Measure::Utilization),
            "free" => measure(self, Measure::Free),
            "inWorkspace" => workspace(self, op::EQUALS),
            "under" => workspace(self, intrinsic::UNDER),
            _ => return None,
        };
        Some(match receiver.kind {
            Kind::Object(_) => expr,
            // There is only one target, under whatever name.
            _ => after(call(intrinsic::IS_TARGET, [self.holder(receiver)]), expr),
        })
    }

    fn has_label(
        &mut self,
        receiver: &ExpressionNode,
        key: &ExpressionNode,
        value: Option<&ExpressionNode>,
    ) -> IdedExpr {
        let found = match (&receiver.kind, key.text()) {
            (Kind::Object(side), Some(key)) => {
                self.input(Input::Label(*side, key.to_owned(), Form::Optional))
            }
            (Kind::Object(side), None) => {
                let labels = self.input(Input::Field(*side, Path::labels(*side), Form::Value));
                call(intrinsic::LABEL, [labels, self.value(key)])
            }
            _ => {
                let metadata = call(op::INDEX, [self.holder(receiver), text("metadata")]);
                let none = absent(&serde_json::json!({}));
                let labels = call(intrinsic::FIELD_OR, [metadata, text("labels"), none]);
                call(intrinsic::LABEL, [labels, self.value(key)])
            }
        };
        match value {
            None => method("hasValue", [found]),
            Some(value) => call(op::EQUALS, [found, call("optional.of", [self.value(value)])]),
        }
    }
}
