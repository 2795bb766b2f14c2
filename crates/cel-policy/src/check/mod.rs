//! The type checker. It resolves names, expands macros, and reports every mistake that it finds.

mod calls;
mod macros;
mod operators;
mod schema;
mod signatures;
mod tree;
mod types;

use berth_placement_api::nearest;
use cel_interpreter::IdedExpr;
use cel_interpreter::common::ast::{EntryExpr, Expr, ListExpr, LiteralValue, MapExpr, SourceInfo};

pub(crate) use self::schema::{SchemaField, root};
pub(crate) use self::tree::{ExpressionNode, Fold, Item, Kind, Local, Loop};
pub(crate) use self::types::Type;
use crate::bindings::Side;
use crate::error::{Span, tidy};
use crate::runtime::{Form, Patterns};
use crate::{CompileError, Problem, limits, syntax};

/// Nobody reads more, and each costs a search for the nearest name.
const MOST_PROBLEMS: usize = 50;
/// The variables of an [`ObjectProgram`](crate::ObjectProgram), in the order of their values.
const MANIFESTS: [&str; 2] = ["object", "referenced"];
const VARIABLES: [&str; 6] =
    ["target", "placement", "workspace", "placementWorkspace", "shard", "placementShard"];
const TYPE_NAMES: [&str; 13] = [
    "bool",
    "int",
    "uint",
    "double",
    "string",
    "bytes",
    "list",
    "map",
    "type",
    "null_type",
    "optional_type",
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
];

/// What an expression can read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Variables {
    /// A target and a placement.
    OfRule,
    /// Manifests.
    OfObject,
}

pub(crate) fn check(
    parsed: &IdedExpr,
    positions: &SourceInfo,
    variables: Variables,
) -> Result<ExpressionNode, CompileError> {
    let mut checker = Checker {
        positions,
        variables,
        scope: Vec::new(),
        locals: 0,
        depth: 0,
        too_deep: None,
        patterns: Patterns::default(),
        problems: Vec::new(),
    };
    let node = checker.check(parsed);
    match checker.too_deep {
        Some(span) => Err(syntax::too_deep(&positions.source, &span).into()),
        None if checker.problems.is_empty() => Ok(node),
        None => Err(CompileError::new(checker.problems)),
    }
}

struct Checker<'a> {
    positions: &'a SourceInfo,
    variables: Variables,
    /// The local variables, innermost last.
    scope: Vec<(&'a str, Local, Type)>,
    locals: usize,
    depth: usize,
    too_deep: Option<Span>,
    patterns: Patterns,
    problems: Vec<Problem>,
}

impl<'a> Checker<'a> {
    fn check(&mut self, expr: &'a IdedExpr) -> ExpressionNode {
        if self.depth > limits::NESTING {
            self.too_deep = self.too_deep.take().or_else(|| Some(self.span(expr)));
            return ExpressionNode::mistake();
        }
        self.depth += 1;
        let node = match &expr.expr {
            Expr::Literal(value) => literal(value),
            Expr::Ident(name) => self.variable(expr, name),
            Expr::Select(select) => {
                match self.global_name(expr).and_then(|name| type_name(&name)) {
                    Some(node) => node,
                    None => self.select(expr, &select.operand, &select.field, Form::Value),
                }
            }
            Expr::Call(call) => self.call(expr, call),
            Expr::List(list) => self.list(list),
            Expr::Map(map) => self.map(map),
            _ => self.fail(expr, "messages cannot be built here; write a map, as in {'a': 1}"),
        };
        self.depth -= 1;
        node
    }

    fn variable(&mut self, expr: &IdedExpr, name: &str) -> ExpressionNode {
        if let Some((_, local, ty)) = self.scope.iter().rfind(|(known, ..)| *known == name) {
            return ExpressionNode::local(*local, ty);
        }
        let object = |side| (Kind::Object(side), root(side).clone());
        let known = if self.variables == Variables::OfRule { &VARIABLES[..] } else { &MANIFESTS };
        let global = name.trim_start_matches('.');
        let Some(index) = known.iter().position(|it| *it == global) else {
            return type_name(global).unwrap_or_else(|| {
                let locals = self.scope.iter().map(|&(name, ..)| name);
                let valid: Vec<_> =
                    locals.chain(known.iter().copied()).chain(["true", "false"]).collect();
                let meant = if name == "cluster" { "target" } else { name };
                self.unknown(expr, format!("unknown variable {:?}", tidy(name)), meant, valid)
            });
        };
        let (kind, ty) = match global {
            "target" => object(Side::Target),
            "placement" => object(Side::Placement),
            "workspace" => (Kind::Workspace(Side::Target), Type::String),
            "placementWorkspace" => (Kind::Workspace(Side::Placement), Type::String),
            "shard" => (Kind::Shard(Side::Target), Type::String),
            "placementShard" => (Kind::Shard(Side::Placement), Type::String),
            _ => (Kind::Manifest(index), Type::map(Type::String, Type::Dyn)),
        };
        ExpressionNode { kind, ty }
    }

    /// The dotted name that `expr` spells, unless it starts with a local variable.
    fn global_name(&self, expr: &IdedExpr) -> Option<String> {
        match &expr.expr {
            Expr::Ident(name) if self.scope.iter().all(|(local, ..)| local != name) => {
                Some(name.trim_start_matches('.').to_owned())
            }
            Expr::Select(select) => {
                Some(format!("{}.{}", self.global_name(&select.operand)?, select.field))
            }
            _ => None,
        }
    }

    fn select(
        &mut self,
        expr: &IdedExpr,
        operand: &'a IdedExpr,
        name: &str,
        form: Form,
    ) -> ExpressionNode {
        let operand = self.check(operand);
        let (holder, chained) = see_through_optional(&operand.ty);
        let (ty, field) = match holder {
            Type::Dyn => (Type::Dyn, None),
            Type::Map(key, value) if key.can_equal(&Type::String) => ((**value).clone(), None),
            Type::Object(object) => {
                let Some(field) = object.fields.get(name) else {
                    let message = format!("{holder} has no field {:?}", tidy(name));
                    return self.unknown_field(expr, message, name, object);
                };
                (field.ty.clone(), Some(field.clone()))
            }
            _ => return self.fail(expr, format!("{holder} has no field {:?}", tidy(name))),
        };
        let form = if chained && form == Form::Value { Form::Optional } else { form };
        let ty = match form {
            Form::Value => ty,
            Form::Presence => Type::Bool,
            Form::Optional => Type::optional(ty),
        };
        let (operand, name) = (Box::new(operand), name.to_owned());
        ExpressionNode { kind: Kind::Select { operand, name, form, field }, ty }
    }

    /// Suggests a field of the object, or else the way to one just below it, as in `metadata.labels`.
    fn unknown_field(
        &mut self,
        expr: &IdedExpr,
        message: String,
        name: &str,
        object: &schema::Object,
    ) -> ExpressionNode {
        let below = object.fields.iter().find_map(|(outer, field)| match &field.ty {
            Type::Object(inner) if inner.fields.contains_key(name) => {
                Some(format!("{outer}.{name}"))
            }
            _ => None,
        });
        let near = || nearest(name, object.fields.keys().map(String::as_str)).map(str::to_owned);
        self.report(expr, message, || below.or_else(near))
    }

    fn list(&mut self, list: &'a ListExpr) -> ExpressionNode {
        let (items, types): (Vec<_>, Vec<_>) = (list.elements.iter().enumerate())
            .map(|(index, item)| self.item(item, list.optional_indices.contains(&index)))
            .unzip();
        ExpressionNode { kind: Kind::List(items), ty: Type::list(Type::covering(types)) }
    }

    fn map(&mut self, map: &'a MapExpr) -> ExpressionNode {
        let (mut entries, mut keys, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { continue };
            let key = self.check(&entry.key);
            if !matches!(key.ty, Type::String | Type::Int | Type::Uint | Type::Bool | Type::Dyn) {
                self.fail(&entry.key, format!("{} cannot be the key of a map", key.ty));
            }
            let (item, ty) = self.item(&entry.value, entry.optional);
            keys.push(key.ty.clone());
            values.push(ty);
            entries.push((key, item));
        }
        ExpressionNode {
            kind: Kind::Map(entries),
            ty: Type::map(Type::covering(keys), Type::covering(values)),
        }
    }

    fn item(&mut self, expr: &'a IdedExpr, optional: bool) -> (Item, Type) {
        let value = self.check(expr);
        let ty = if optional { self.inside_optional(expr, &value.ty) } else { value.ty.clone() };
        (Item { value, optional }, ty)
    }

    fn inside_optional(&mut self, expr: &IdedExpr, ty: &Type) -> Type {
        match ty {
            Type::Optional(inner) => (**inner).clone(),
            Type::Dyn => Type::Dyn,
            _ => self.fail(expr, format!("expected an optional, but this is {ty}")).ty,
        }
    }

    fn condition(&mut self, expr: &'a IdedExpr) -> ExpressionNode {
        let node = self.check(expr);
        if !matches!(node.ty, Type::Bool | Type::Dyn) {
            return self.fail(expr, format!("expected a bool, but this is {}", node.ty));
        }
        node
    }

    /// The name or the operator of `expr`. The parser records only its dot or its bracket.
    fn span(&self, expr: &IdedExpr) -> Span {
        let source = self.positions.source.as_str();
        let (first, last) = self.positions.offset_for(expr.id).unwrap_or_default();
        let (before, after) = source.split_at(source.floor_char_boundary(first as usize));
        let following = |name: &str| after.find(name).map(|at| (before.len() + at, name.len()));
        let name = match &expr.expr {
            Expr::Select(select) => following(&select.field),
            Expr::Call(call) => match operators::optional_field(call) {
                Some((_, field)) => following(field),
                None => before
                    .rfind(&call.func_name)
                    .filter(|_| after.starts_with('('))
                    .map(|at| (at, call.func_name.len())),
            },
            _ => None,
        };
        name.map_or(before.len()..last as usize + 1, |(start, length)| start..start + length)
    }

    fn fail(&mut self, expr: &IdedExpr, message: impl Into<String>) -> ExpressionNode {
        self.report(expr, message.into(), || None)
    }

    fn unknown<'n>(
        &mut self,
        expr: &IdedExpr,
        message: String,
        written: &str,
        valid: impl IntoIterator<Item = &'n str>,
    ) -> ExpressionNode {
        self.report(expr, message, || nearest(written, valid).map(str::to_owned))
    }

    fn report(
        &mut self,
        expr: &IdedExpr,
        message: String,
        suggest: impl FnOnce() -> Option<String>,
    ) -> ExpressionNode {
        if self.problems.len() < MOST_PROBLEMS {
            let problem = Problem::new(&self.positions.source, &self.span(expr), message);
            self.problems.push(Problem { suggestion: suggest(), ..problem });
        }
        ExpressionNode::mistake()
    }
}

fn literal(value: &LiteralValue) -> ExpressionNode {
    let ty = match value {
        LiteralValue::Boolean(_) => Type::Bool,
        LiteralValue::Bytes(_) => Type::Bytes,
        LiteralValue::Double(_) => Type::Double,
        LiteralValue::Int(_) => Type::Int,
        LiteralValue::Null => Type::Null,
        LiteralValue::String(_) => Type::String,
        LiteralValue::UInt(_) => Type::Uint,
    };
    ExpressionNode { kind: Kind::Literal(value.clone()), ty }
}

fn type_name(name: &str) -> Option<ExpressionNode> {
    let name = TYPE_NAMES.into_iter().find(|&known| known == name)?;
    Some(ExpressionNode { kind: Kind::TypeName(name), ty: Type::Meta })
}

/// What a selection or an index looks into, and whether that is the value of an optional.
fn see_through_optional(ty: &Type) -> (&Type, bool) {
    match ty {
        Type::Optional(inner) => (inner, true),
        _ => (ty, false),
    }
}
