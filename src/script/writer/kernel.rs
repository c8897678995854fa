//! A program as the body of a `kernel` closure. A value that is read once is written where it is read.

use super::{
    INDENT, WIDTH,
    values::{constant, is_variable_name, literal, quoted},
};
use crate::{data::Type, ir::*, lanes::Space};
use rustc_hash::{FxHashMap, FxHashSet};

/// A longer expression gets a variable.
const LONGEST_INLINED: usize = 60;

#[derive(Default)]
pub(super) struct Names(FxHashSet<String>);

impl Names {
    /// `wanted`, or something like it that Rhai accepts and nothing else has.
    pub fn claim(&mut self, wanted: &str) -> String {
        let stem = if is_variable_name(wanted) { wanted } else { "buffer" };
        let mut candidates = (1..).map(|number| if number == 1 { stem.into() } else { format!("{stem}{number}") });
        candidates.find(|name| self.0.insert(name.clone())).unwrap_or_default()
    }
}

pub(super) fn declaration(Param { name, role, ty, len, .. }: &Param) -> String {
    let len = if *role == Role::Scalar && *len == 1 { String::new() } else { format!(", {len}") };
    format!("{role}({}, {}{len})", quoted(name), ty.constant_name())
}

/// As many pieces to a line as fit.
pub(super) fn packed(pieces: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for piece in pieces {
        match lines.last_mut() {
            Some(line) if line.len() + piece.len() < WIDTH - 8 && !line.contains('\n') => line.extend([" ", &piece]),
            _ => lines.push(piece),
        }
    }
    lines
}

pub(super) fn body(program: &Program) -> Vec<String> {
    let mut names = Names::default();
    let params: Vec<String> = program.signature.params.iter().map(|param| names.claim(&param.name)).collect();
    let unnamed = |array: &Array| if array.space == Space::Shared { "common" } else { "own" };
    let arrays = Vec::from_iter(program.arrays.iter().map(|it| names.claim(it.name.as_deref().unwrap_or(unnamed(it)))));
    let declared_params =
        params.iter().zip(&program.signature.params).map(|(name, it)| format!("let {name} = {};", declaration(it)));
    let declared_arrays = arrays.iter().zip(&program.arrays).map(|(name, Array { space, ty, len, .. })| {
        format!("let {name} = {space}_array({}, {len});", ty.constant_name())
    });
    let mut lines = packed(declared_params.chain(declared_arrays));
    let (reads, variables) = (program.reads(), assigned_in(&program.body));
    let mut writer = Writer { params, arrays, names, reads, variables, texts: FxHashMap::default() };
    lines.extend(writer.block(&program.body));
    lines
}

/// An expression, and whether it needs parentheses beside an operator.
#[derive(Clone)]
struct Text {
    text: String,
    is_compound: bool,
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self { text, is_compound: false }
    }
}

struct Writer {
    params: Vec<String>,
    arrays: Vec<String>,
    names: Names,
    reads: Vec<usize>,
    variables: FxHashSet<Operand>,
    texts: FxHashMap<Value, Text>,
}

impl Writer {
    fn block(&mut self, block: &[Stmt]) -> Vec<String> {
        let mut lines = Vec::new();
        for (index, stmt) in block.iter().enumerate() {
            let call = |name: &str, arguments: Vec<String>| format!("{name}({});", arguments.join(", "));
            let line = match &stmt.action {
                Action::Let(value, expr) => match self.definition(*value, expr, &block[index + 1..]) {
                    Some(line) => line,
                    None => continue,
                },
                Action::Set(value, source) => {
                    format!("{} = {};", self.typed(Operand::Value(*value)), self.typed(*source))
                }
                Action::Store(element, source) => format!("{} = {};", self.element(element), self.bare(*source).text),
                Action::If { condition, then, otherwise } => match (&then[..], &otherwise[..]) {
                    ([Stmt { action: Action::Break, .. }], []) => call("break_if", vec![self.typed(*condition)]),
                    _ => {
                        let opening = format!("when({}, ", self.typed(*condition));
                        let bodies = [then].into_iter().chain(Some(otherwise).filter(|block| !block.is_empty()));
                        lines.extend(with_bodies(opening, bodies.map(|block| self.block(block)).collect()));
                        continue;
                    }
                },
                Action::Loop(body) => {
                    lines.extend(with_bodies("repeat_while(|| true, ".into(), vec![self.block(body)]));
                    continue;
                }
                Action::Break => call("break_loop", Vec::new()),
                Action::Barrier => call("barrier", Vec::new()),
                Action::GridBarrier => call("grid_barrier", Vec::new()),
                Action::Assert(condition, why) => call("assert", vec![self.typed(*condition), quoted(why)]),
                Action::Mma { sum, a, b } => {
                    let tile = |tile: &Tile| format!("tile({}, {})", self.place(&tile.start), tile.stride);
                    call("mma", [sum, a, b].map(tile).into())
                }
            };
            lines.push(line);
        }
        lines
    }

    /// The line that it needs, if any.
    fn definition(&mut self, value: Value, expr: &Expr, rest: &[Stmt]) -> Option<String> {
        let (text, reads) = (self.expression(expr), self.reads[value.id as usize]);
        if !self.variables.contains(&Operand::Value(value)) {
            if reads == 0 {
                return Some(format!("{};", text.text));
            }
            // It can move to where it is read only if no store, atomic or assignment lies between.
            let changes_nothing =
                |stmt: &Stmt| matches!(&stmt.action, Action::Let(_, expr) if !matches!(expr, Expr::Atomic(..)));
            let harmless = rest.iter().take_while(|stmt| changes_nothing(stmt)).count();
            let is_read_next =
                rest.iter().take(harmless + 1).any(|stmt| stmt.action.operands().contains(&Operand::Value(value)));
            let can_move = reads == 1 && is_read_next && !matches!(expr, Expr::Atomic(..));
            if matches!(expr, Expr::Param(_)) || can_move && text.text.len() <= LONGEST_INLINED {
                self.texts.insert(value, text);
                return None;
            }
        }
        let name = self.names.claim(if matches!(expr, Expr::Position(Position::Gid, 0)) { "i" } else { "v" });
        self.texts.insert(value, name.clone().into());
        Some(format!("let {name} = {};", text.text))
    }

    fn expression(&self, expr: &Expr) -> Text {
        let call = |name: &dyn std::fmt::Display, arguments: Vec<String>| {
            Text::from(format!("{name}({})", arguments.join(", ")))
        };
        let all_typed = |operands: &[Operand]| operands.iter().map(|&operand| self.typed(operand)).collect();
        match expr {
            Expr::Copy(Operand::Value(value)) => self.bare(Operand::Value(*value)),
            Expr::Copy(operand) => self.typed(*operand).into(),
            Expr::Param(index) => self.params[*index].clone().into(),
            Expr::Position(position, axis) => {
                call(position, (*axis > 0).then(|| axis.to_string()).into_iter().collect())
            }
            Expr::LaneId => call(&"lane_id", Vec::new()),
            Expr::Op(op, operands) => {
                let has_value = operands.iter().any(|operand| matches!(operand, Operand::Value(_)));
                let text = |&operand| if has_value { self.bare(operand) } else { self.typed(operand).into() };
                let texts: Vec<Text> = operands.iter().map(text).collect();
                let side =
                    |Text { text, is_compound }: &Text| if *is_compound { format!("({text})") } else { text.clone() };
                match (op.symbol(), &texts[..]) {
                    (Some(symbol), [a, b]) => {
                        Text { text: format!("{} {symbol} {}", side(a), side(b)), is_compound: true }
                    }
                    _ => call(op, texts.into_iter().map(|text| text.text).collect()),
                }
            }
            Expr::Select(operands) => call(&"select", all_typed(operands)),
            Expr::Cast(operand, to) => call(&"cast", vec![self.typed(*operand), to.constant_name()]),
            Expr::Bitcast(operand, to) => call(&"bitcast", vec![self.typed(*operand), to.constant_name()]),
            Expr::Load(element) => self.element(element).into(),
            Expr::Atomic(op, element, operands) => {
                let operands = operands.iter().map(|&operand| self.bare(operand).text);
                call(op, [self.place(element)].into_iter().chain(operands).collect())
            }
            Expr::Warp(op, operands) => call(op, all_typed(operands)),
        }
    }

    fn typed(&self, operand: Operand) -> String {
        match operand {
            Operand::Const(scalar) => constant(scalar),
            Operand::Value(_) => self.bare(operand).text,
        }
    }

    /// For where something else gives a constant its type.
    fn bare(&self, operand: Operand) -> Text {
        match operand {
            Operand::Const(scalar) => literal(scalar).unwrap_or_else(|| constant(scalar)).into(),
            Operand::Value(value) => self.texts.get(&value).cloned().unwrap_or_else(|| value.to_string().into()),
        }
    }

    fn parts(&self, element: &Element) -> (&str, String) {
        let index =
            if element.index.ty() == Type::U32 { self.bare(element.index).text } else { self.typed(element.index) };
        match element.memory {
            Memory::Buffer(buffer) => (&self.params[buffer], index),
            Memory::Array(array) => (&self.arrays[array], index),
        }
    }

    fn element(&self, element: &Element) -> String {
        let (memory, index) = self.parts(element);
        format!("{memory}[{index}]")
    }

    /// As the first two arguments of a call.
    fn place(&self, element: &Element) -> String {
        let (memory, index) = self.parts(element);
        format!("{memory}, {index}")
    }
}

/// A call that ends in closures.
fn with_bodies(opening: String, bodies: Vec<Vec<String>>) -> Vec<String> {
    let short: Vec<String> = bodies.iter().map(|lines| format!("|| {{ {} }}", lines.join(" "))).collect();
    let line = format!("{opening}{});", short.join(", "));
    if line.len() <= WIDTH - 8 && bodies.iter().all(|lines| lines.len() <= 2) {
        return vec![line];
    }
    let mut lines = Vec::new();
    for (index, body) in bodies.into_iter().enumerate() {
        lines.push(if index == 0 { format!("{opening}|| {{") } else { "}, || {".into() });
        lines.extend(body.into_iter().map(|line| format!("{INDENT}{line}")));
    }
    lines.push("});".into());
    lines
}
