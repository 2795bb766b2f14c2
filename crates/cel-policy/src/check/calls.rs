//! Calls of functions and methods.

use berth_placement_api::names::misspelt_resource;
use berth_placement_api::{Quantity, WorkspacePath};
use cel_interpreter::IdedExpr;
use cel_interpreter::common::ast::CallExpr;

use super::signatures::{FUNCTIONS, Signature};
use super::{Checker, ExpressionNode, Kind, Type, macros, operators};
use crate::error::tidy;
use crate::runtime::parse_semver;

const NAMESPACES: [&str; 6] = ["base64", "cel", "lists", "math", "optional", "strings"];

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, expr: &'a IdedExpr, call: &'a CallExpr) -> ExpressionNode {
        let namespace = call.target.as_ref().and_then(|target| self.global_name(target));
        let (name, receiver) = match namespace.filter(|name| NAMESPACES.contains(&name.as_str())) {
            Some(namespace) => (format!("{namespace}.{}", call.func_name), None),
            None => (call.func_name.trim_start_matches('.').to_owned(), call.target.as_deref()),
        };
        if let Some(node) =
            self.operator(expr, call).or_else(|| self.expand(expr, &name, receiver, &call.args))
        {
            return node;
        }

        let method = receiver.is_some();
        let Some((&name, signatures)) = FUNCTIONS.0.get_key_value(name.as_str()) else {
            return self.unknown_function(expr, &name, receiver, &call.args);
        };
        let written: Vec<_> = receiver.into_iter().chain(&call.args).collect();
        let args: Vec<_> = written.iter().map(|arg| self.check(arg)).collect();
        let types: Vec<_> = args.iter().map(|arg| &arg.ty).collect();
        let results: Vec<_> = (signatures.iter())
            .filter(|signature| signature.method == method)
            .filter_map(|signature| signature.apply(&types))
            .collect();
        if results.is_empty() {
            return self.fail(expr, mismatch(name, method, &types, signatures));
        }
        let ty = Type::covering(results);
        match (written.last(), args.last()) {
            (Some(pattern), _) if name == "matches" => return self.matches(pattern, args),
            (Some(last), Some(arg)) => {
                if let Some(cause) = arg.text().and_then(|text| invalid_literal(name, text)) {
                    self.fail(last, tidy(&cause));
                }
            }
            _ => {}
        }
        ExpressionNode::call(name, method, args, ty)
    }

    fn matches(&mut self, written: &IdedExpr, mut args: Vec<ExpressionNode>) -> ExpressionNode {
        let (pattern, text) = (args.pop(), args.pop());
        let (Some(pattern), Some(text)) = (pattern.as_ref().and_then(ExpressionNode::text), text)
        else {
            return self.fail(
                written,
                "a pattern must be a string literal, so that it is checked and compiled once",
            );
        };
        match self.patterns.compile(pattern) {
            Ok(pattern) => {
                ExpressionNode { kind: Kind::Matches(Box::new(text), pattern), ty: Type::Bool }
            }
            Err(cause) => self.fail(written, cause),
        }
    }

    fn unknown_function(
        &mut self,
        expr: &IdedExpr,
        name: &str,
        receiver: Option<&'a IdedExpr>,
        args: &'a [IdedExpr],
    ) -> ExpressionNode {
        let receiver = receiver.map(|receiver| self.check(receiver).ty);
        // After a misspelt macro, the loop's variable would be reported at each use.
        if !args.first().is_some_and(|first| args.len() > 1 && macros::name_of(first).is_some()) {
            for arg in args {
                self.check(arg);
            }
        }
        let suits = |signature: &Signature| match &receiver {
            Some(ty) => signature.method && signature.parameters[0].accepts(ty, &mut None),
            None => !signature.method,
        };
        let functions = FUNCTIONS.0.iter().filter(|(_, all)| all.iter().any(suits));
        let valid = functions.map(|(&name, _)| name).filter(|name| !is_operator(name));
        let message = match &receiver {
            None | Some(Type::Dyn) => format!("unknown function {:?}", tidy(name)),
            Some(ty) => format!("{ty} has no function {:?}", tidy(name)),
        };
        self.unknown(expr, message, name, valid.chain(macros::names(receiver.as_ref())))
    }
}

/// Why a function would fail on this last argument every time.
fn invalid_literal(function: &str, text: &str) -> Option<String> {
    match function {
        "quantity" => text.parse::<Quantity>().err().map(|error| error.to_string()),
        "semver" => parse_semver(text, false).err(),
        "capacity" | "utilization" | "free" => misspelt_resource(text)
            .map(|meant| format!("{text:?} is no resource: did you mean {meant:?}?")),
        "inWorkspace" | "under" => text.parse::<WorkspacePath>().err().map(|e| e.to_string()),
        _ => None,
    }
}

fn is_operator(name: &str) -> bool {
    name.ends_with('_')
}

fn mismatch(name: &str, method: bool, types: &[&Type], signatures: &[Signature]) -> String {
    if is_operator(name) {
        let operands: Vec<_> = types.iter().map(ToString::to_string).collect();
        let (symbol, advice) = (name.trim_matches('_'), operators::advice(types));
        return format!("{symbol} does not apply to {}{advice}", operands.join(" and "));
    }
    let on_receiver = |signature: &&Signature| {
        method && signature.method && signature.parameters[0].accepts(types[0], &mut None)
    };
    let mut near: Vec<_> = signatures.iter().filter(on_receiver).collect();
    if near.is_empty() {
        near.extend(signatures);
    }
    let valid: Vec<_> = near.iter().map(|it| spell(name, it.method, &it.parameters)).collect();
    format!("there is no {}, only {}", spell(name, method, types), valid.join(" or "))
}

fn spell(name: &str, method: bool, types: &[impl ToString]) -> String {
    let types: Vec<_> = types.iter().map(ToString::to_string).collect();
    match types.split_first() {
        Some((receiver, rest)) if method => format!("{receiver}.{name}({})", rest.join(", ")),
        _ => format!("{name}({})", types.join(", ")),
    }
}
