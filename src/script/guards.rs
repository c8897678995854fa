//! Turns the places where Rhai would silently do the wrong thing into errors.

use super::{
    call::{ANY, Api, Stop, mistake, value},
    convert::{describe, to_plain},
    recording::{Array, Lane},
};
use crate::{
    check::Kernel,
    data::{Tensor, Type},
    finding::{Finding, Kind},
};
use rhai::{AST, ASTFlags, ASTNode, Dynamic, FLOAT, FnPtr, INT, ImmutableString, Map, Module, ScriptFuncDef, Stmt};
use std::{any::TypeId, cmp::Ordering, rc::Rc};

/// An operator that is put before the subject of every `switch`, and refuses a kernel's value.
pub(super) const SWITCH_GUARD: &str = "switched_on";

/// Stands for the `**` of `-a ** b`, which Rhai takes as `(-a) ** b`, and refuses tensors.
pub(super) const POWER_GUARD: &str = "negated_to_the_power";
/// A function that is called at the start of each `catch` whose `try` holds a check.
pub(super) const CATCH_GUARD: &str = "caught_around_a_check";

pub(super) fn closures_that_return(ast: &AST) -> Vec<String> {
    let mut goes_on = |path: &[ASTNode]| !matches!(path.last(), Some(ASTNode::Stmt(Stmt::Return(_, flags, _))) if !flags.contains(ASTFlags::BREAK));
    let returning =
        each_function(ast).filter(|(_, alone)| !alone.walk(&mut |path: &[ASTNode]| visit(path, &mut goes_on)));
    returning.map(|(function, _)| function.name.to_string()).collect()
}

/// For each node of a walk. Rhai's own leaves out the value of a `break`, so this goes into that too.
pub(super) fn visit(path: &[ASTNode], on_node: &mut dyn FnMut(&[ASTNode]) -> bool) -> bool {
    on_node(path)
        && match path.last() {
            Some(ASTNode::Stmt(Stmt::BreakLoop(Some(value), ..))) => {
                value.walk(&mut path.to_vec(), &mut |path: &[ASTNode]| visit(path, on_node))
            }
            _ => true,
        }
}

/// With a tree of that function alone, since Rhai walks only whole ones.
pub(super) fn each_function(ast: &AST) -> impl Iterator<Item = (&ScriptFuncDef, AST)> {
    ast.iter_fn_def().map(|function| {
        let mut module = Module::new();
        module.set_script_fn(function.clone());
        (&**function, AST::new_from_module(module))
    })
}

/// Rhai's `clone_functions_only_filtered` ignores its filter.
pub(super) fn functions_named(ast: &AST, wanted: impl Fn(&str) -> bool) -> AST {
    let mut functions = ast.clone_functions_only();
    functions.retain_functions(|_, _, name, _| wanted(name));
    functions
}

pub(super) fn bind(api: &mut Api) {
    api.overloads(SWITCH_GUARD, "switch value { … }", [vec![ANY, ANY]], |call| match &call.args[1] {
        subject if !call.is_recording() && subject.is::<Lane>() => to_plain(subject),
        subject if subject.is::<Lane>() => mistake(
            "`switch` runs once, while the kernel is built, so it cannot look at a lane's value",
            "use `when(x == 1, || …)` or `select`",
        ),
        subject if subject.is_variant() => {
            mistake(format!("`switch` cannot match {}", describe(subject)), "use `if` and `==`")
        }
        subject => Ok(subject.clone()),
    });

    api.overloads(POWER_GUARD, "a ** b", [vec![ANY, ANY]], |call| match call.args.iter().any(Dynamic::is::<Tensor>) {
        true => mistake("Rhai, unlike NumPy, takes `-a ** b` as `(-a) ** b`", "write `-(a ** b)` or `(-a) ** b`"),
        false => call.context.call_native_fn("**", call.args.clone()).map_err(Stop::Rhai),
    });
    api.overloads(CATCH_GUARD, "", [vec![]], |call| {
        // An error of the check itself has been noted, and says more.
        let not_run = &mut call.state().checks_not_run;
        let unknown = Finding::new(Kind::Script, "an error has ended the block that holds a check").at(&call.at());
        not_run.extend(not_run.is_empty().then_some(unknown));
        Ok(Dynamic::UNIT)
    });

    let (int, float) = (TypeId::of::<INT>(), TypeId::of::<FLOAT>());
    let others = [
        TypeId::of::<bool>(),
        TypeId::of::<ImmutableString>(),
        TypeId::of::<rhai::Array>(),
        TypeId::of::<Map>(),
        TypeId::of::<FnPtr>(),
        TypeId::of::<Tensor>(),
        TypeId::of::<Type>(),
        TypeId::of::<Array>(),
        TypeId::of::<Rc<Kernel>>(),
    ];
    let all = move || others.into_iter().chain([int, float]);
    // A tensor is compared with a plain number lane by lane.
    let is_unlike = move |a, b| a != b && !(a == TypeId::of::<Tensor>() && [int, float].contains(&b));
    let unlike = || {
        others
            .into_iter()
            .flat_map(move |a| all().filter(move |&b| is_unlike(a, b)).flat_map(move |b| [vec![a, b], vec![b, a]]))
    };
    let relations = [
        ("==", Ordering::is_eq as fn(Ordering) -> bool),
        ("!=", Ordering::is_ne),
        ("<", Ordering::is_lt),
        ("<=", Ordering::is_le),
        (">", Ordering::is_gt),
        (">=", Ordering::is_ge),
    ];
    for (symbol, holds) in relations {
        api.overloads(symbol, "", unlike(), move |call| {
            mistake(
                format!("`{symbol}` compares {} with {}", describe(&call.args[0]), describe(&call.args[1])),
                "compare values of one kind; `assert_eq` takes a tensor and an array",
            )
        });
        // Rhai's own float comparisons allow an epsilon.
        api.overloads(symbol, "", [vec![float, float], vec![float, int], vec![int, float]], move |call| {
            value(call.arg::<f64>(0)?.partial_cmp(&call.arg(1)?).map_or(symbol == "!=", holds))
        });
    }
    for (symbol, equal) in [("==", true), ("!=", false)] {
        api.overloads(symbol, "", [vec![TypeId::of::<Type>(); 2]], move |call| {
            value((call.arg::<Type>(0)? == call.arg(1)?) == equal)
        });
        api.overloads(symbol, "", [vec![TypeId::of::<Tensor>(); 2]], move |call| {
            let (a, b): (Tensor, Tensor) = (call.arg(0)?, call.arg(1)?);
            let spread = crate::array::common_shape([a.shape(), b.shape()].into_iter());
            if !(a.is_flat() && b.is_flat()) && spread.is_ok_and(|shape| shape.lanes() > a.len().min(b.len())) {
                let message = format!("`{symbol}` between two tensors is about the whole, so it does not broadcast");
                return mistake(message, "for a tensor of bools, write `eq(a, b)` or `ne(a, b)`");
            }
            value((a == b && (a.is_flat() || b.is_flat() || a.shape() == b.shape())) == equal)
        });
    }
}
