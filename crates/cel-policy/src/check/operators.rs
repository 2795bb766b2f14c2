//! The operators whose types no signature can state.

use cel_interpreter::IdedExpr;
use cel_interpreter::common::ast::{CallExpr, Expr, LiteralValue, operators as op};

use super::{Checker, ExpressionNode, Kind, Type, see_through_optional};
use crate::error::tidy;
use crate::runtime::Form;

/// The two halves of `a.?b`, which the parser makes a call of.
pub(super) fn optional_field(call: &CallExpr) -> Option<(&IdedExpr, &str)> {
    match (call.func_name.as_str(), call.args.as_slice()) {
        (
            op::OPT_SELECT,
            [operand, IdedExpr { expr: Expr::Literal(LiteralValue::String(name)), .. }],
        ) => Some((operand, name.inner())),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    pub(super) fn operator(
        &mut self,
        expr: &IdedExpr,
        call: &'a CallExpr,
    ) -> Option<ExpressionNode> {
        if let Some((operand, name)) = optional_field(call) {
            return Some(self.select(expr, operand, name, Form::Optional));
        }
        Some(match (call.func_name.as_str(), call.args.as_slice()) {
            (op::CONDITIONAL, [condition, yes, no]) => self.conditional(expr, condition, yes, no),
            (op::EQUALS, [left, right]) => self.equality(expr, op::EQUALS, left, right),
            (op::NOT_EQUALS, [left, right]) => self.equality(expr, op::NOT_EQUALS, left, right),
            (op::IN, [item, holder]) => self.membership(expr, item, holder),
            (op::INDEX, [holder, index]) => self.index(expr, op::INDEX, holder, index),
            (op::OPT_INDEX, [holder, index]) => self.index(expr, op::OPT_INDEX, holder, index),
            _ => return None,
        })
    }

    fn conditional(
        &mut self,
        expr: &IdedExpr,
        condition: &'a IdedExpr,
        yes: &'a IdedExpr,
        no: &'a IdedExpr,
    ) -> ExpressionNode {
        let (condition, yes, no) = (self.condition(condition), self.check(yes), self.check(no));
        match yes.ty.join(&no.ty) {
            Some(ty) => ExpressionNode::call(op::CONDITIONAL, false, vec![condition, yes, no], ty),
            None => {
                self.fail(expr, format!("one branch gives {}, and the other {}", yes.ty, no.ty))
            }
        }
    }

    fn equality(
        &mut self,
        expr: &IdedExpr,
        name: &'static str,
        left: &'a IdedExpr,
        right: &'a IdedExpr,
    ) -> ExpressionNode {
        let (a, b) = (self.check(left), self.check(right));
        if !a.ty.can_equal(&b.ty) {
            let advice = advice(&[&a.ty, &b.ty]);
            self.fail(expr, format!("{} can never equal {}{advice}", a.ty, b.ty));
        }
        self.known_word(&a, right);
        self.known_word(&b, left);
        ExpressionNode::call(name, false, vec![a, b], Type::Bool)
    }

    /// Catches `phase == 'Raedy'`.
    fn known_word(&mut self, node: &ExpressionNode, compared: &IdedExpr) {
        if let Kind::Select { name, field: Some(field), form: Form::Value, .. } = &node.kind
            && let Expr::Literal(LiteralValue::String(word)) = &compared.expr
            && !(word.is_empty() || field.words.is_empty())
            && !field.words.iter().any(|known| known == word.inner())
        {
            let words = field.words.join(", ");
            let message = format!("{name} is never {:?}: it is one of {words}", tidy(word));
            self.unknown(compared, message, word, field.words.iter().map(String::as_str));
        }
    }

    fn membership(
        &mut self,
        expr: &IdedExpr,
        item: &'a IdedExpr,
        among: &'a IdedExpr,
    ) -> ExpressionNode {
        let (item, holder) = (self.check(item), self.check(among));
        match &holder.ty {
            Type::Dyn => {}
            Type::List(inner) | Type::Map(inner, _) if inner.can_equal(&item.ty) => {}
            other => drop(self.fail(expr, format!("{} can never be in {other}", item.ty))),
        }
        if let Expr::List(list) = &among.expr {
            list.elements.iter().for_each(|word| self.known_word(&item, word));
        }
        ExpressionNode::call(op::IN, false, vec![item, holder], Type::Bool)
    }

    fn index(
        &mut self,
        expr: &IdedExpr,
        name: &'static str,
        holder: &'a IdedExpr,
        index: &'a IdedExpr,
    ) -> ExpressionNode {
        let (holder, index) = (self.check(holder), self.check(index));
        let (inner, chained) = see_through_optional(&holder.ty);
        let ty = match inner {
            Type::Dyn => Type::Dyn,
            Type::List(item) if index.ty.can_equal(&Type::Int) => (**item).clone(),
            Type::Map(key, value) if index.ty.can_equal(key) => (**value).clone(),
            _ => return self.fail(expr, format!("{inner} cannot be indexed by {}", index.ty)),
        };
        let ty = if chained || name == op::OPT_INDEX { Type::optional(ty) } else { ty };
        ExpressionNode::call(name, false, vec![holder, index], ty)
    }
}

/// The likely cure for operands that do not go together.
pub(super) fn advice(types: &[&Type]) -> &'static str {
    match types {
        [Type::Optional(_), ..] | [_, Type::Optional(_)] => "; use orValue() on the optional",
        [Type::Quantity, Type::Quantity] => "; use add() or sub()",
        [Type::Quantity, _] | [_, Type::Quantity] => {
            "; write quantity('4Gi'), or use asApproximateFloat()"
        }
        [Type::Null, _] | [_, Type::Null] => "; use has() to see whether a field is set",
        [Type::Bool, _] | [_, Type::Bool] => "",
        [a, b] if a != b && (a.is_number() || b.is_number()) => {
            "; convert one with int(), double() or string()"
        }
        _ => "",
    }
}
