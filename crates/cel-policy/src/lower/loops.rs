//! Loops, in the shapes that the CEL library runs in linear time.

use cel_interpreter::IdedExpr;
use cel_interpreter::common::ast::{ComprehensionExpr, Expr, LiteralValue, operators as op};

use super::Lowering;
use super::build::{bind, boolean, call, choose, ident, int, list, local_name, node};
use super::weigh::weigh_turn;
use crate::check::{ExpressionNode, Fold, Kind, Loop};
use crate::limits;
use crate::runtime::intrinsic;

const RESULT: &str = "#result";

impl Lowering {
    pub(super) fn fold(&mut self, it: &Loop) -> IdedExpr {
        let range = self.value(&it.range);
        let outer = self.turns;
        self.turns = outer.saturating_mul(known_length(&it.range).unwrap_or(1));

        let first = local_name(it.first);
        let variable = if it.second.is_some() { self.temporary() } else { first.clone() };
        let half = |index| call(op::INDEX, [ident(&variable), int(index)]);
        let in_scope = |expr| match it.second {
            Some(second) => bind(&first, half(0), bind(&local_name(second), half(1), expr)),
            None => expr,
        };
        let filter = it.filter.as_ref().map(|filter| in_scope(self.value(filter)));
        let mut body = in_scope(self.value(&it.body));
        if it.fold == Fold::Map {
            body = list(vec![half(0), body]);
        }

        let mut shape = shape(it.fold, filter, body);
        let turn = weigh_turn(&mut shape, 0);
        self.steps = self.steps.saturating_add(self.turns.saturating_mul(turn));
        if self.steps > limits::STEPS {
            self.too_costly.get_or_insert_with(|| it.span.clone());
        }
        self.turns = outer;

        let over = if it.second.is_some() { intrinsic::PAIRS } else { intrinsic::ITEMS };
        shape.iter_range = call(over, [range, int(turn.cast_signed())]);
        shape.iter_var = variable;
        let expr = node(Expr::Comprehension(Box::new(shape)));
        if it.fold == Fold::Map { call(intrinsic::TO_MAP, [expr]) } else { expr }
    }
}

/// A loop without its range and its variable.
fn shape(fold: Fold, filter: Option<IdedExpr>, body: IdedExpr) -> ComprehensionExpr {
    let so_far = || ident(RESULT);
    let go_on = |undecided| call(op::NOT_STRICTLY_FALSE, [undecided]);
    let (accu_init, loop_cond, loop_step) = match fold {
        Fold::All => (boolean(true), go_on(so_far()), call(op::LOGICAL_AND, [so_far(), body])),
        Fold::Exists => {
            let undecided = call(op::EQUALS, [so_far(), boolean(false)]);
            (boolean(false), go_on(undecided), call(op::LOGICAL_OR, [so_far(), body]))
        }
        Fold::ExistsOne => {
            (int(0), boolean(true), choose(body, call(op::ADD, [so_far(), int(1)]), so_far()))
        }
        Fold::List | Fold::Map => {
            let append = call(op::ADD, [so_far(), list(vec![body])]);
            let step = match filter {
                Some(filter) => choose(filter, append, so_far()),
                None => append,
            };
            (list(Vec::new()), boolean(true), step)
        }
    };
    ComprehensionExpr {
        accu_var: RESULT.to_owned(),
        accu_init,
        loop_cond,
        loop_step,
        result: if fold == Fold::ExistsOne {
            call(op::EQUALS, [so_far(), int(1)])
        } else {
            so_far()
        },
        ..ComprehensionExpr::default()
    }
}

/// The number of items of a range, if the text alone tells it.
fn known_length(range: &ExpressionNode) -> Option<u64> {
    match &range.kind {
        Kind::List(items) => Some(items.len() as u64),
        Kind::Map(entries) => Some(entries.len() as u64),
        Kind::Loop(it) if it.filter.is_none() => known_length(&it.range),
        Kind::Call { name: "lists.range", args, .. } => match &args.first()?.kind {
            Kind::Literal(LiteralValue::Int(length)) => u64::try_from(*length.inner()).ok(),
            _ => None,
        },
        _ => None,
    }
}
