//! From the checked tree to one that the CEL library can run safely.
//!
//! Two things change. Each use of the bindings becomes an [`Input`], which names exactly what is
//! read. And the meter is woven in, so that all work is paid for:
//!
//! - a value pays for its size when it is read from a variable or made by a function, which covers
//!   whatever takes time in proportion to its arguments;
//! - a function that can take longer, or make more, pays before it starts;
//! - a loop pays for all its turns before the first.

mod build;
mod inputs;
mod loops;
mod weigh;

use cel_interpreter::IdedExpr;
use cel_interpreter::common::ast::{
    EntryExpr, Expr, IdedEntryExpr, ListExpr, MapEntryExpr, MapExpr, SelectExpr, operators as op,
};

use self::build::{after, bind, call, choose, ident, local_name, method, node, text};
use crate::check::{ExpressionNode, Item, Kind, Type};
use crate::error::Span;
use crate::runtime::{self, Executable, Form, Input, intrinsic};
use crate::{Problem, limits};

pub(crate) fn lower(tree: &ExpressionNode, source: &str) -> Result<Executable, Problem> {
    let mut lowering = Lowering { turns: 1, ..Lowering::default() };
    let mut expr = lowering.value(tree);
    if let Some(span) = lowering.too_costly {
        let message = format!("this loop is over the cost limit of {} steps", limits::STEPS);
        return Err(Problem::new(source, &span, message));
    }
    let (weight, depth) = (weigh::weigh(&mut expr, 0), weigh::depth(&mut expr));
    Ok(Executable { expr, inputs: lowering.inputs, weight, depth })
}

#[derive(Default)]
struct Lowering {
    inputs: Vec<Input>,
    temporaries: usize,
    /// How often the loops around this place turn, as far as the text tells.
    turns: u64,
    /// The steps of all loops so far, by the same measure.
    steps: u64,
    too_costly: Option<Span>,
}

impl Lowering {
    /// A value that has been paid for.
    fn value(&mut self, tree: &ExpressionNode) -> IdedExpr {
        let (expr, unpaid) = self.lower(tree);
        if unpaid { call(intrinsic::PAY, [expr]) } else { expr }
    }

    /// A value that is only looked into, so that just the part that is taken out need pay.
    fn holder(&mut self, tree: &ExpressionNode) -> IdedExpr {
        let is_place = match &tree.kind {
            Kind::Call { name, .. } => *name == op::INDEX,
            Kind::Select { form, .. } => *form == Form::Value,
            kind => matches!(kind, Kind::Local(_) | Kind::Object(_) | Kind::Manifest(_)),
        };
        // Looking into an optional copies what it finds, and `dyn` may be one.
        if is_place && !matches!(tree.ty, Type::Optional(_) | Type::Dyn) {
            self.lower(tree).0
        } else {
            self.value(tree)
        }
    }

    /// The expression, and whether its value has yet to pay for its size.
    fn lower(&mut self, tree: &ExpressionNode) -> (IdedExpr, bool) {
        if let Some(input) = inputs::direct(tree) {
            let unpaid = matches!(input, Input::Field(..)) && !tree.ty.is_scalar();
            return (self.input(input), unpaid);
        }
        let expr = match &tree.kind {
            Kind::Local(local) => return (ident(&local_name(*local)), true),
            Kind::Select { operand, name, form, field } => {
                let operand = self.holder(operand);
                let absent = field.as_ref().and_then(|field| field.absent.as_ref());
                return (select(operand, name, *form, absent), *form != Form::Presence);
            }
            Kind::Call { name, method, args } => {
                let unpaid = !tree.ty.is_scalar() || *name == op::INDEX;
                return (self.call(name, *method, args), unpaid && *name != op::CONDITIONAL);
            }
            Kind::Literal(value) => build::literal(value.clone()),
            Kind::TypeName(name) => ident(name),
            Kind::Object(side) => self.input(Input::whole(*side)),
            Kind::Workspace(side) => self.input(Input::Workspace(*side)),
            Kind::Shard(side) => self.input(Input::Shard(*side)),
            Kind::Manifest(index) => self.input(Input::Manifest(*index)),
            Kind::List(items) => self.list(items),
            Kind::Map(entries) => self.map(entries),
            Kind::Matches(text, pattern) => {
                let pattern = self.input(Input::Pattern(pattern.clone()));
                call(intrinsic::MATCHES, [self.value(text), pattern])
            }
            Kind::Bind { local, value, body } => {
                bind(&local_name(*local), self.value(value), self.value(body))
            }
            Kind::Loop(it) => self.fold(it),
        };
        (expr, matches!(tree.kind, Kind::Object(_) | Kind::Manifest(_)))
    }

    fn input(&mut self, input: Input) -> IdedExpr {
        let index = self.inputs.iter().position(|known| *known == input).unwrap_or_else(|| {
            self.inputs.push(input);
            self.inputs.len() - 1
        });
        ident(&runtime::input_name(index))
    }

    fn temporary(&mut self) -> String {
        self.temporaries += 1;
        format!("#t{}", self.temporaries)
    }

    fn list(&mut self, items: &[Item]) -> IdedExpr {
        let optional = (0..items.len()).filter(|&index| items[index].optional).collect();
        let values = items.iter().map(|item| self.value(&item.value)).collect();
        node(Expr::List(ListExpr::new_with_optionals(values, optional)))
    }

    fn map(&mut self, entries: &[(ExpressionNode, Item)]) -> IdedExpr {
        let entries = entries.iter().map(|(key, item)| {
            let (key, value) = (self.value(key), self.value(&item.value));
            let entry = MapEntryExpr { key, value, optional: item.optional };
            IdedEntryExpr { id: 0, expr: EntryExpr::MapEntry(entry) }
        });
        node(Expr::Map(MapExpr { entries: entries.collect() }))
    }

    fn call(&mut self, name: &str, is_method: bool, args: &[ExpressionNode]) -> IdedExpr {
        if let Some(expr) = self.berth_call(name, args) {
            return expr;
        }
        let apply = |args: Vec<_>| if is_method { method(name, args) } else { call(name, args) };
        match (name, args) {
            (op::INDEX | op::OPT_INDEX, [holder, index]) => {
                apply(vec![self.holder(holder), self.value(index)])
            }
            (op::IN, [key, map @ ExpressionNode { ty: Type::Map(..), .. }]) => {
                apply(vec![self.value(key), self.holder(map)])
            }
            ("size", [holder @ ExpressionNode { ty: Type::Map(..) | Type::List(_), .. }]) => {
                apply(vec![self.holder(holder)])
            }
            // The library would append the keys of a map to a list, in any order.
            (op::ADD, [left, right @ ExpressionNode { ty: Type::Dyn, .. }]) => {
                apply(vec![self.value(left), call(intrinsic::ADDEND, [self.value(right)])])
            }
            // The library would evaluate the alternative even where it is not needed.
            ("or" | "orValue", [optional, other]) if !matches!(other.kind, Kind::Literal(_)) => {
                let held = self.temporary();
                let taken =
                    if name == "or" { ident(&held) } else { method("value", [ident(&held)]) };
                let choice = choose(method("hasValue", [ident(&held)]), taken, self.value(other));
                bind(&held, self.value(optional), choice)
            }
            _ => {
                let values: Vec<_> = args.iter().map(|arg| self.value(arg)).collect();
                let Some((price, arity)) = runtime::price_of(name, values.len()) else {
                    return apply(values);
                };
                let names: Vec<_> = values.iter().map(|_| self.temporary()).collect();
                let held: Vec<_> = names.iter().map(|name| ident(name)).collect();
                let paid = after(call(price, &held[..arity]), apply(held));
                names.iter().zip(values).rfold(paid, |body, (name, value)| bind(name, value, body))
            }
        }
    }
}

fn select(
    operand: IdedExpr,
    name: &str,
    form: Form,
    absent: Option<&serde_json::Value>,
) -> IdedExpr {
    match (form, absent) {
        (Form::Value, None) => call(op::INDEX, [operand, text(name)]),
        (Form::Value, Some(absent)) => {
            call(intrinsic::FIELD_OR, [operand, text(name), build::absent(absent)])
        }
        (Form::Optional, _) => call(op::OPT_INDEX, [operand, text(name)]),
        (Form::Presence, _) => {
            let (operand, field) = (Box::new(operand), name.to_owned());
            node(Expr::Select(SelectExpr { operand, field, test: true }))
        }
    }
}
