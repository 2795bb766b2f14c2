//! The calls that bind a variable, or that do not evaluate their arguments as functions do.

use cel_interpreter::IdedExpr;
use cel_interpreter::common::ast::{Expr, operators as op};

use super::signatures::is_ordered;
use super::{Checker, ExpressionNode, Fold, Item, Kind, Local, Loop, Type};
use crate::runtime::Form;

/// Each macro, and how it is written.
const GLOBAL: [(&str, &str); 4] = [
    ("has", "has(object.field)"),
    ("cel.bind", "cel.bind(name, value, expression)"),
    ("math.greatest", "math.greatest(number, ...)"),
    ("math.least", "math.least(number, ...)"),
];
const ON_RANGES: [(&str, &str); 9] = [
    ("all", "all(x, condition)"),
    ("exists", "exists(x, condition)"),
    ("exists_one", "exists_one(x, condition)"),
    ("existsOne", "existsOne(x, condition)"),
    ("filter", "filter(x, condition)"),
    ("map", "map(x, value)"),
    ("sortBy", "sortBy(x, key)"),
    ("transformList", "transformList(key, x, value)"),
    ("transformMap", "transformMap(key, x, value)"),
];
const ON_OPTIONALS: [(&str, &str); 2] =
    [("optMap", "optMap(x, value)"), ("optFlatMap", "optFlatMap(x, optional)")];

/// The macros that can be called on this receiver, or without one.
pub(super) fn names<'n>(receiver: Option<&Type>) -> impl Iterator<Item = &'n str> + use<'n> {
    let macros: &[_] = match receiver {
        None => &GLOBAL,
        Some(Type::List(_) | Type::Map(..) | Type::Dyn) => &ON_RANGES,
        Some(Type::Optional(_)) => &ON_OPTIONALS,
        Some(_) => &[],
    };
    macros.iter().map(|&(name, _)| name)
}

pub(super) fn name_of(expr: &IdedExpr) -> Option<&str> {
    match &expr.expr {
        Expr::Ident(name) if !name.starts_with('.') => Some(name),
        _ => None,
    }
}

/// The parts of a loop as it is written. Without a body, it gives its variable.
#[derive(Clone, Copy)]
struct Written<'a> {
    variables: &'a [IdedExpr],
    filter: Option<&'a IdedExpr>,
    body: Option<&'a IdedExpr>,
}

impl<'a> Checker<'a> {
    /// Checks the call if `name` is that of a macro.
    pub(super) fn expand(
        &mut self,
        expr: &IdedExpr,
        name: &str,
        receiver: Option<&'a IdedExpr>,
        args: &'a [IdedExpr],
    ) -> Option<ExpressionNode> {
        let mut macros = GLOBAL.iter().chain(&ON_RANGES).chain(&ON_OPTIONALS);
        let (_, usage) = macros.find(|(known, _)| *known == name)?;
        let node = match (name, receiver, args) {
            ("has", None, [field @ IdedExpr { expr: Expr::Select(select), .. }]) => {
                Some(self.select(field, &select.operand, &select.field, Form::Presence))
            }
            ("has", None, _) => {
                let message = "write has(object.field), or 'key' in map for any other key";
                Some(self.fail(expr, message))
            }
            ("cel.bind", None, [variable, value, body]) => {
                let value = self.check(value);
                let local = self.declare(variable, value.ty.clone());
                let body = self.check(body);
                self.scope.pop();
                Some(ExpressionNode::bind(local, value, body))
            }
            ("math.greatest", None, [_, ..]) => Some(self.extreme(expr, "math.@max", args)),
            ("math.least", None, [_, ..]) => Some(self.extreme(expr, "math.@min", args)),
            ("optMap" | "optFlatMap", Some(optional), [variable, body]) => {
                Some(self.optional_map(optional, variable, body, name == "optFlatMap"))
            }
            ("sortBy", Some(list), [_, key]) => Some(self.sort_by(expr, list, &args[..1], key)),
            (_, Some(range), _) => loop_parts(name, args).map(|(fold, written)| {
                let range = self.check(range);
                self.fold(expr, fold, range, written)
            }),
            _ => None,
        };
        Some(node.unwrap_or_else(|| {
            let dot = if names(None).any(|global| global == name) { "" } else { "value." };
            self.fail(expr, format!("{name} is written as {dot}{usage}"))
        }))
    }

    fn new_local(&mut self) -> Local {
        self.locals += 1;
        Local(self.locals)
    }

    /// Brings a variable into scope. The caller takes it out again.
    fn declare(&mut self, variable: &'a IdedExpr, ty: Type) -> Local {
        let name = name_of(variable).unwrap_or_else(|| {
            self.fail(variable, "expected the name of a new variable");
            ""
        });
        let local = self.new_local();
        self.scope.push((name, local, ty));
        local
    }

    fn fold(
        &mut self,
        expr: &IdedExpr,
        fold: Fold,
        range: ExpressionNode,
        written: Written<'a>,
    ) -> ExpressionNode {
        let (key, value) = match &range.ty {
            Type::List(item) => (Type::Int, (**item).clone()),
            Type::Map(key, value) => ((**key).clone(), (**value).clone()),
            Type::Dyn => (Type::Dyn, Type::Dyn),
            other => {
                self.fail(expr, format!("a loop needs a list or a map, but this is {other}"));
                (Type::Dyn, Type::Dyn)
            }
        };
        let over_items = matches!(range.ty, Type::List(_)) && written.variables.len() == 1;
        let first_type = if over_items { value.clone() } else { key.clone() };

        let outer = self.scope.len();
        let first = self.declare(&written.variables[0], first_type.clone());
        let second = written.variables.get(1).map(|variable| self.declare(variable, value));
        let filter = written.filter.map(|filter| self.condition(filter));
        let body = match (written.body, fold) {
            (None, _) => ExpressionNode::local(first, &first_type),
            (Some(body), Fold::List | Fold::Map) => self.check(body),
            (Some(body), _) => self.condition(body),
        };
        self.scope.truncate(outer);

        let ty = match fold {
            Fold::List => Type::list(body.ty.clone()),
            Fold::Map => Type::map(key, body.ty.clone()),
            _ => Type::Bool,
        };
        let span = self.span(expr);
        ExpressionNode {
            kind: Kind::Loop(Box::new(Loop { fold, range, first, second, filter, body, span })),
            ty,
        }
    }

    fn sort_by(
        &mut self,
        expr: &IdedExpr,
        list: &'a IdedExpr,
        variables: &'a [IdedExpr],
        key: &'a IdedExpr,
    ) -> ExpressionNode {
        let (list, local) = (self.check(list), self.new_local());
        let ty = list.ty.clone();
        if !matches!(ty, Type::List(_) | Type::Dyn) {
            return self.fail(expr, format!("sortBy needs a list, but this is {ty}"));
        }
        let written = Written { variables, filter: None, body: Some(key) };
        let keys = self.fold(expr, Fold::List, ExpressionNode::local(local, &ty), written);
        if let Type::List(ty) = &keys.ty
            && !is_ordered(ty)
        {
            return self.fail(key, format!("{ty} has no order to sort by"));
        }
        let args = vec![ExpressionNode::local(local, &ty), keys];
        ExpressionNode::bind(
            local,
            list,
            ExpressionNode::call("@sortByAssociatedKeys", true, args, ty),
        )
    }

    fn optional_map(
        &mut self,
        written: &'a IdedExpr,
        variable: &'a IdedExpr,
        mapping: &'a IdedExpr,
        flat: bool,
    ) -> ExpressionNode {
        let (optional, held) = (self.check(written), self.new_local());
        let inner = self.inside_optional(written, &optional.ty);
        let local = self.declare(variable, inner.clone());
        let mut body = self.check(mapping);
        self.scope.pop();
        if flat {
            self.inside_optional(mapping, &body.ty);
        } else {
            let ty = Type::optional(body.ty.clone());
            body = ExpressionNode::call("optional.of", false, vec![body], ty);
        }
        let ask = |name, ty| {
            ExpressionNode::call(name, true, vec![ExpressionNode::local(held, &optional.ty)], ty)
        };
        let ty = body.ty.clone();
        let branches = vec![
            ask("hasValue", Type::Bool),
            ExpressionNode::bind(local, ask("value", inner), body),
            ExpressionNode::call("optional.none", false, Vec::new(), ty.clone()),
        ];
        ExpressionNode::bind(
            held,
            optional,
            ExpressionNode::call(op::CONDITIONAL, false, branches, ty),
        )
    }

    /// The greatest or the least of several numbers, or of one list of them.
    fn extreme(
        &mut self,
        expr: &IdedExpr,
        name: &'static str,
        args: &'a [IdedExpr],
    ) -> ExpressionNode {
        let mut args: Vec<_> = args.iter().map(|arg| self.check(arg)).collect();
        let types: Vec<_> = match args.as_slice() {
            [ExpressionNode { ty: Type::List(item), .. }] => vec![(**item).clone()],
            all => all.iter().map(|arg| arg.ty.clone()).collect(),
        };
        if let Some(other) = types.iter().find(|ty| !ty.can_equal(&Type::Int)) {
            return self.fail(expr, format!("expected numbers, but one is {other}"));
        }
        let ty = Type::covering(types);
        if args.len() > 1 {
            let items = args.into_iter().map(|value| Item { value, optional: false }).collect();
            args = vec![ExpressionNode { kind: Kind::List(items), ty: Type::list(ty.clone()) }];
        }
        ExpressionNode::call(name, false, args, ty)
    }
}

fn loop_parts<'a>(name: &str, args: &'a [IdedExpr]) -> Option<(Fold, Written<'a>)> {
    let (fold, variables) = match (name, args.len()) {
        ("all", 2 | 3) => (Fold::All, args.len() - 1),
        ("exists", 2 | 3) => (Fold::Exists, args.len() - 1),
        ("exists_one" | "existsOne", 2 | 3) => (Fold::ExistsOne, args.len() - 1),
        ("filter", 2) | ("map", 2 | 3) => (Fold::List, 1),
        ("transformList", 3 | 4) => (Fold::List, 2),
        ("transformMap", 3 | 4) => (Fold::Map, 2),
        _ => return None,
    };
    let (variables, rest) = args.split_at(variables);
    let (filter, body) = match rest {
        [filter] if name == "filter" => (Some(filter), None),
        [filter, body] => (Some(filter), Some(body)),
        _ => (None, rest.first()),
    };
    Some((fold, Written { variables, filter, body }))
}
