//! The steps that a lowered expression takes by itself, whatever its values.

use cel_interpreter::IdedExpr;
use cel_interpreter::common::ast::{ComprehensionExpr, EntryExpr, Expr, LiteralValue};

use super::build::int;
use crate::runtime::{intrinsic, text_steps};

/// The steps of going through `expr` once, inside so many loops and bindings.
///
/// On the way it tells each loop the price of a turn, which depends on what lies around the loop.
pub(super) fn weigh(expr: &mut IdedExpr, scopes: u64) -> u64 {
    let own = match &mut expr.expr {
        Expr::Literal(LiteralValue::String(text)) => text_steps(text.len()),
        Expr::Literal(LiteralValue::Bytes(bytes)) => text_steps(bytes.len()),
        Expr::Select(select) => text_steps(select.field.len()) + scopes / 2,
        // The library looks for a name in one scope after another.
        Expr::Ident(_) => scopes / 2,
        Expr::Comprehension(it) => {
            let turn = weigh_turn(it, scopes);
            if let Expr::Call(range) = &mut it.iter_range.expr
                && [intrinsic::ITEMS, intrinsic::PAIRS].contains(&range.func_name.as_str())
                && let [_, price] = range.args.as_mut_slice()
            {
                *price = int(turn.cast_signed());
            }
            let before = weigh(&mut it.iter_range, scopes) + weigh(&mut it.accu_init, scopes);
            return 1 + before + turn + weigh(&mut it.result, scopes + 1);
        }
        _ => 0,
    };
    1 + own + children(expr).into_iter().map(|child| weigh(child, scopes)).sum::<u64>()
}

pub(super) fn weigh_turn(it: &mut ComprehensionExpr, scopes: u64) -> u64 {
    weigh(&mut it.loop_cond, scopes + 1) + weigh(&mut it.loop_step, scopes + 1)
}

pub(super) fn depth(expr: &mut IdedExpr) -> usize {
    1 + children(expr).into_iter().map(depth).max().unwrap_or(0)
}

fn children(expr: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    match &mut expr.expr {
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::Comprehension(it) => {
            let ComprehensionExpr { iter_range, accu_init, loop_cond, loop_step, result, .. } =
                &mut **it;
            vec![iter_range, accu_init, loop_cond, loop_step, result]
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => (map.entries.iter_mut())
            .flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            })
            .collect(),
        Expr::Select(select) => vec![&mut select.operand],
        _ => Vec::new(),
    }
}
