//! The shape of a program.

use super::{AtomicOp, Op, Role, Signature, WarpOp};
use crate::{
    base::Location,
    data::{Scalar, Type},
    lanes::Space,
};
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

/// A value that every lane holds its own copy of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, derive_more::Display)]
#[display("v{id}")]
pub struct Value {
    pub id: u32,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, derive_more::Display)]
pub enum Operand {
    Value(Value),
    #[display("{}({_0})", _0.ty)]
    Const(Scalar),
}

impl Operand {
    pub fn ty(self) -> Type {
        match self {
            Self::Value(value) => value.ty,
            Self::Const(scalar) => scalar.ty,
        }
    }
}

/// An index into [`Program::locations`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(pub u32);

/// Something that can be indexed: a buffer among the parameters, or one of [`Program::arrays`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    Buffer(usize),
    Array(usize),
}

#[derive(Clone, Debug)]
pub struct Array {
    pub space: Space,
    /// What the script calls it.
    pub name: Option<String>,
    pub ty: Type,
    pub len: usize,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Element {
    pub memory: Memory,
    pub index: Operand,
}

/// A row-major square of [`Tile::SIDE`] rows that are `stride` elements apart.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub start: Element,
    pub stride: u32,
}

impl Tile {
    pub const SIDE: usize = 16;
}

/// In CUDA's words: the global thread index, `threadIdx`, `blockIdx`, `blockDim` and `gridDim`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Position {
    Gid,
    Lid,
    GroupId,
    GroupSize,
    GroupCount,
}

#[derive(Clone, Debug)]
pub enum Expr {
    Copy(Operand),
    /// The scalar parameter with this index.
    Param(usize),
    /// Along the axis with this number.
    Position(Position, usize),
    LaneId,
    Op(Op, Vec<Operand>),
    /// The condition, the value where it holds, and the value where it does not.
    Select([Operand; 3]),
    Cast(Operand, Type),
    Bitcast(Operand, Type),
    Load(Element),
    Atomic(AtomicOp, Element, Vec<Operand>),
    Warp(WarpOp, Vec<Operand>),
}

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug)]
pub struct Stmt {
    pub action: Action,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Defines a value for the rest of the enclosing block.
    Let(Value, Expr),
    /// Changes a value, in the active lanes only.
    Set(Value, Operand),
    /// Writes an element of memory.
    Store(Element, Operand),
    /// Each lane runs one of the two blocks, and all go on together afterwards.
    If { condition: Operand, then: Block, otherwise: Block },
    /// Repeats until every lane has met a `Break`.
    Loop(Block),
    /// Leaves the innermost loop.
    Break,
    /// Like `__syncthreads`.
    Barrier,
    /// The same for every thread of the grid.
    GridBarrier,
    /// A condition, and the message for when it is false.
    Assert(Operand, String),
    /// `sum += a × b`, by a whole warp on the tensor cores.
    Mma { sum: Tile, a: Tile, b: Tile },
}

#[derive(Clone, Debug)]
pub struct Program {
    pub signature: Signature,
    /// Flush subnormal f32 operands and results to zero.
    pub ftz: bool,
    pub arrays: Vec<Array>,
    pub body: Block,
    /// One more than the greatest [`Value::id`].
    pub value_count: u32,
    pub locations: Vec<Location>,
}

/// What buffers and arrays have in common.
#[derive(Clone, Copy)]
pub struct MemoryInfo {
    pub space: Space,
    pub ty: Type,
    pub len: usize,
    pub writable: bool,
}

impl Program {
    /// One with no statement yet.
    pub(super) fn new(signature: Signature) -> Self {
        Self { signature, ftz: false, arrays: Vec::new(), body: Vec::new(), value_count: 0, locations: Vec::new() }
    }

    /// The caller must define it with a `Let`.
    pub fn new_value(&mut self, ty: Type) -> Value {
        self.value_count += 1;
        Value { id: self.value_count - 1, ty }
    }
    pub fn location(&self, span: Span) -> &Location {
        &self.locations[span.0 as usize]
    }

    pub fn memory(&self, memory: Memory) -> MemoryInfo {
        match memory {
            Memory::Buffer(index) => {
                let param = &self.signature.params[index];
                MemoryInfo { space: Space::Global, ty: param.ty, len: param.len, writable: param.role != Role::Input }
            }
            Memory::Array(index) => {
                let Array { space, ty, len, .. } = self.arrays[index];
                MemoryInfo { space, ty, len, writable: true }
            }
        }
    }

    pub fn memory_name(&self, memory: Memory) -> String {
        match memory {
            Memory::Buffer(index) => self.signature.params[index].name.clone(),
            Memory::Array(index) => {
                let Array { space, name, .. } = &self.arrays[index];
                name.clone().unwrap_or_else(|| format!("{space}{index}"))
            }
        }
    }

    /// Visits every statement, outer ones first.
    pub fn walk<'p>(&'p self, visit: impl FnMut(&'p Stmt)) {
        walk(&self.body, visit);
    }
}

/// Visits every statement of `block`, outer ones first.
pub fn walk<'b>(block: &'b Block, mut visit: impl FnMut(&'b Stmt)) {
    let mut pending: Vec<&Stmt> = block.iter().rev().collect();
    while let Some(stmt) = pending.pop() {
        visit(stmt);
        match &stmt.action {
            Action::If { then, otherwise, .. } => pending.extend(then.iter().chain(otherwise).rev()),
            Action::Loop(body) => pending.extend(body.iter().rev()),
            _ => {}
        }
    }
}

/// The values whose scope ends with `block`.
pub(super) fn defined_in(block: &Block) -> impl Iterator<Item = Value> {
    block.iter().filter_map(|stmt| if let Action::Let(value, _) = stmt.action { Some(value) } else { None })
}

/// The values that `block` changes.
pub fn assigned_in(block: &Block) -> FxHashSet<Operand> {
    let mut variables = FxHashSet::default();
    walk(block, |stmt| {
        if let Action::Set(variable, _) = stmt.action {
            variables.insert(Operand::Value(variable));
        }
    });
    variables
}

impl Stmt {
    /// Whether a lane can leave the enclosing loop here.
    pub fn has_break(&self) -> bool {
        match &self.action {
            Action::If { then, otherwise, .. } => then.iter().chain(otherwise).any(Self::has_break),
            action => matches!(action, Action::Break),
        }
    }
}

impl Action {
    /// What the statement itself reads, leaving out the blocks inside it.
    pub fn operands(&self) -> SmallVec<[Operand; 4]> {
        let mut copy = match self {
            Self::If { condition, .. } => return smallvec![*condition],
            Self::Loop(_) => return SmallVec::new(),
            other => other.clone(),
        };
        copy.operands_mut().into_iter().map(|operand| *operand).collect()
    }

    pub fn operands_mut(&mut self) -> SmallVec<[&mut Operand; 4]> {
        match self {
            Self::Let(_, expr) => match expr {
                Expr::Copy(operand) | Expr::Cast(operand, _) | Expr::Bitcast(operand, _) => smallvec![operand],
                Expr::Param(_) | Expr::Position(..) | Expr::LaneId => SmallVec::new(),
                Expr::Op(_, operands) | Expr::Warp(_, operands) => operands.iter_mut().collect(),
                Expr::Select(operands) => operands.iter_mut().collect(),
                Expr::Load(element) => smallvec![&mut element.index],
                Expr::Atomic(_, element, operands) => [&mut element.index].into_iter().chain(operands).collect(),
            },
            Self::Set(_, operand) | Self::Assert(operand, _) | Self::If { condition: operand, .. } => {
                smallvec![operand]
            }
            Self::Store(element, operand) => smallvec![&mut element.index, operand],
            Self::Mma { sum, a, b } => smallvec![&mut sum.start.index, &mut a.start.index, &mut b.start.index],
            Self::Loop(_) | Self::Break | Self::Barrier | Self::GridBarrier => SmallVec::new(),
        }
    }
}
