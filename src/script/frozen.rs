//! Finds the arrays and maps that a test's closure captures and that nothing can change any more. Tests share those,
//! where they would otherwise each copy a table of all their cases.
//!
//! It goes by names alone, and takes every use of a variable for a change, but for those that plainly only read it.

use super::{
    deep_copy::cell_address,
    guards::{each_function, visit},
    recording::Lane,
};
use rhai::{AST, ASTNode, Array, Dynamic, Expr, FnPtr, ImmutableString, Map, Position, Stmt};
use rustc_hash::{FxHashMap, FxHashSet};

/// Rhai's methods that only read an array or a map, and call no closure.
const READERS: [&str; 7] = ["len", "is_empty", "keys", "values", "get", "extract", "to_string"];

#[derive(Default)]
pub(super) struct Frozen {
    /// From where on the top level no longer changes a name. `None` if it may to the end, or if a function may.
    changed_until: FxHashMap<ImmutableString, Option<Position>>,
    /// Each closure's place and parameters, which begin with what it captures.
    closures: FxHashMap<ImmutableString, (Position, Vec<ImmutableString>)>,
    /// By a variable's address: the variable, which keeps that address its own, and whether it holds only data.
    seen: FxHashMap<usize, (Dynamic, bool)>,
}

impl Frozen {
    pub fn new(ast: &AST) -> Self {
        let (mut frozen, statements) = (Self::default(), ast.statements());
        let readers =
            Vec::from_iter(READERS.into_iter().filter(|&name| ast.iter_functions().all(|it| it.name != name)));
        let mut note = |path: &[ASTNode], until: Option<Position>| {
            if let Some(name) = changed_name(path, &readers) {
                let known = frozen.changed_until.entry(name.clone()).or_insert(until);
                *known = known.and(until).filter(|_| !may_be_kept(path));
            }
            true
        };
        for (index, statement) in statements.iter().enumerate() {
            let next = statements.get(index + 1).map(Stmt::position);
            statement.walk(&mut Vec::new(), &mut |path: &[ASTNode]| visit(path, &mut |path| note(path, next)));
        }
        for (function, alone) in each_function(ast) {
            alone.walk(&mut |path: &[ASTNode]| visit(path, &mut |path| note(path, None)));
            frozen.closures.insert(function.name.clone(), (function.body.start_position(), function.params.to_vec()));
        }
        frozen
    }

    /// Those of the closure's variables, and of the closures' that it captures, by their addresses.
    pub fn of(&mut self, closure: &FnPtr) -> FxHashMap<usize, Dynamic> {
        let Some(&(defined, _)) = self.closures.get(closure.fn_name()) else { return FxHashMap::default() };
        let (mut frozen, mut visited, mut closures) =
            (FxHashMap::default(), FxHashSet::default(), vec![closure.clone()]);
        while let Some(closure) = closures.pop() {
            let names = self.closures.get(closure.fn_name()).map_or(&[][..], |(_, names)| names);
            for (cell, name) in closure.iter_curry().zip(names).filter(|(cell, _)| cell.is_shared()) {
                let Some(address) = cell_address(cell).filter(|&address| visited.insert(address)) else { continue };
                closures.extend(cell.read_lock::<FnPtr>().map(|inner| inner.clone()));
                let judge = || (cell.clone(), cell.read_lock::<Dynamic>().is_some_and(|it| is_table(&it, 0)));
                if self.changed_until.get(name).is_none_or(|until| until.is_some_and(|it| it <= defined))
                    && self.seen.entry(address).or_insert_with(judge).1
                {
                    frozen.insert(address, cell.clone());
                }
            }
        }
        frozen
    }
}

/// An array or a map of data, or below the top any data.
fn is_table(value: &Dynamic, depth: usize) -> bool {
    if value.is_shared() || depth > super::deep_copy::MAX_DEPTH / 2 {
        false
    } else if let Some(items) = value.read_lock::<Array>() {
        items.iter().all(|item| is_table(item, depth + 1))
    } else if let Some(entries) = value.read_lock::<Map>() {
        // A closure under such a name would stand in for the method.
        let is_reader = |name: &str, entry: &Dynamic| entry.is::<FnPtr>() && READERS.contains(&name);
        entries.iter().all(|(name, entry)| !is_reader(name, entry) && is_table(entry, depth + 1))
    } else {
        depth > 0 && value.read_lock::<FnPtr>().is_none_or(|it| !it.is_curried()) && !value.is::<Lane>()
    }
}

/// The variable that the last node of the path may change.
fn changed_name<'a>(path: &[ASTNode<'a>], readers: &[&str]) -> Option<&'a ImmutableString> {
    let name = |expr: &'a Expr| if let Expr::Variable(variable, ..) = expr { Some(&variable.1) } else { None };
    match *path {
        [.., ASTNode::Stmt(Stmt::Assignment(assignment))] => match &assignment.1.lhs {
            Expr::Index(chain, ..) | Expr::Dot(chain, ..) => name(&chain.lhs),
            _ => None,
        },
        [.., ASTNode::Expr(Expr::Index(chain, ..) | Expr::Dot(chain, ..)), ASTNode::Expr(own)] => {
            name(own).filter(|_| may_change(&chain.rhs, readers))
        }
        // A closure captures it under the same name.
        [.., ASTNode::Expr(Expr::FnCall(call, _)), ASTNode::Expr(_)]
            if call.name == "curry"
                && matches!(call.args.first(), Some(Expr::DynamicConstant(..)))
                && is_capture(path) =>
        {
            None
        }
        [.., ASTNode::Stmt(Stmt::For(..)), ASTNode::Expr(_)] => None,
        [.., ASTNode::Expr(own)] => name(own),
        _ => None,
    }
}

/// Whether a change may hand the variable itself on, as `call(f, table)` does, to be changed later under another name.
fn may_be_kept(path: &[ASTNode]) -> bool {
    match *path {
        [.., ASTNode::Stmt(Stmt::Assignment(assignment)), ASTNode::Expr(own)] => !std::ptr::eq(own, &assignment.1.lhs),
        [.., ASTNode::Stmt(Stmt::Assignment(_))] | [.., ASTNode::Expr(Expr::Index(..) | Expr::Dot(..)), _] => false,
        _ => true,
    }
}

fn may_change(link: &Expr, readers: &[&str]) -> bool {
    match link {
        Expr::MethodCall(call, _) => !readers.contains(&call.name.as_str()),
        Expr::Index(chain, ..) | Expr::Dot(chain, ..) => {
            may_change(&chain.lhs, readers) || may_change(&chain.rhs, readers)
        }
        _ => false,
    }
}

/// Rhai shares a closure's variables just before it curries them, which a script's own `curry` does not.
fn is_capture(path: &[ASTNode]) -> bool {
    let [.., ASTNode::Expr(Expr::Stmt(block)), _, _, _] = path else { return false };
    matches!(block.statements().first(), Some(Stmt::Share(_)))
}
