//! Lays a program out as a list of steps, so that a workgroup can stop at one and go on later.

use super::{Subnormals, cast, operation};
use crate::{
    data::{Scalar, Type},
    ir::{self, Action, AtomicOp, Block, Element, Expr, Op, Operand, Position, ShuffleMode, Validated, Value, WarpOp},
    lanes::{LaneFn, Space, binary, ternary, unary},
    sanitize::{Access, Arg, Purpose, RegionId, Scope, Site, Strength},
};
use rustc_hash::FxHashMap;

pub(super) type Row = usize;

/// The first rows hold the byte offsets of the next step's accesses. `mma` needs three.
const OFFSET_ROWS: usize = 3;

/// The lanes' accesses to one buffer or array.
pub(super) struct Address {
    pub access: Access,
    pub offsets: Row,
}

pub(super) struct TileAddress {
    pub start: Address,
    pub stride: usize,
}

pub(super) enum WarpFunction {
    Shuffle(ShuffleMode),
    Ballot,
    Reduce(LaneFn),
}

/// Each works on the active lanes. One that has a `target` leaves its result in that row.
pub(super) enum Step {
    /// Applies a function lane by lane.
    Compute { target: Row, function: LaneFn, sources: Vec<Row> },
    /// Defines a value as a copy of another.
    Copy { target: Row, source: Row },
    /// Assigns to a variable. Only this step changes a value that inactive lanes may still need.
    Set { target: Row, source: Row },
    /// A thread's or a workgroup's index or count.
    Position { target: Row, position: Position, axis: usize },
    /// A plain load.
    Load { target: Row, from: Address },
    /// A plain store.
    Store { to: Address, source: Row },
    /// `combine` makes the new value from the old one and the operands.
    Atomic { target: Row, op: AtomicOp, at: Address, combine: LaneFn, operands: Vec<Row> },
    /// Exchanges values within each warp.
    Warp { target: Row, function: WarpFunction, operands: Vec<Row> },
    /// The tiles are the sum and the two factors.
    Mma([TileAddress; 3]),
    /// A finding if the condition is false in any lane.
    Assert { condition: Row, why: String },
    /// Needs every lane of the workgroup.
    Barrier,
    /// Also ends the workgroup's turn.
    GridBarrier,
    /// Opens a body, and masks off the lanes whose condition is false.
    If { condition: Row },
    /// Swaps the active lanes with those that the `If` masked off.
    Else,
    /// Closes the body, and its lanes reconverge.
    EndIf,
    /// Opens a body, with no lane masked off yet.
    Loop,
    /// Masks lanes off until the end of the loop, which is number `depth` among the open bodies.
    Break { condition: Option<Row>, depth: usize },
    /// Goes back to `start` while any lane is active. Lanes in different iterations must not share a warp operation.
    EndLoop { start: usize, has_warp_operation: bool },
}

pub(super) struct PlannedStep {
    pub step: Step,
    pub site: Site,
    /// Where to go if the step leaves no lane active: the end of the body that comes next.
    pub skip_to: usize,
}

pub(super) struct Plan<'p> {
    pub program: &'p Validated,
    pub steps: Vec<PlannedStep>,
    pub row_count: usize,
    pub constants: FxHashMap<u64, Row>,
    /// The row that holds each lane's place in its warp, if any step needs it.
    pub lane_ids: Option<Row>,
    /// Threads synchronize by more than whole barriers: by atomics, or within a warp.
    pub has_partial_sync: bool,
    args: &'p [Arg],
    rows: FxHashMap<u32, Row>,
}

impl<'p> Plan<'p> {
    pub fn new(program: &'p Validated, args: &'p [Arg]) -> Self {
        let (steps, constants, rows, lane_ids, has_partial_sync) = Default::default();
        let mut plan =
            Self { program, steps, row_count: OFFSET_ROWS, constants, lane_ids, has_partial_sync, args, rows };
        plan.block(&program.body, 0, 0);
        let mut end = plan.steps.len();
        let mut outer_ends = Vec::new();
        for (index, planned) in plan.steps.iter_mut().enumerate().rev() {
            planned.skip_to = end;
            match planned.step {
                Step::EndIf | Step::EndLoop { .. } => outer_ends.push(std::mem::replace(&mut end, index)),
                Step::Else => end = index,
                Step::If { .. } | Step::Loop => end = outer_ends.pop().unwrap_or(end),
                _ => {}
            }
        }
        plan
    }

    fn block(&mut self, block: &Block, depth: usize, loop_depth: usize) {
        for stmt in block {
            let site = Site(stmt.span.0);
            let step = match &stmt.action {
                Action::Let(value, expr) => self.definition(*value, expr, site),
                Action::Set(value, source) => Step::Set { target: self.value(*value), source: self.row(*source) },
                Action::Store(element, source) => {
                    Step::Store { to: self.address(element, 0, site), source: self.row(*source) }
                }
                Action::If { condition, then, otherwise } => {
                    let condition = self.row(*condition);
                    if let ([ir::Stmt { action: Action::Break, .. }], []) = (&then[..], &otherwise[..]) {
                        Step::Break { condition: Some(condition), depth: loop_depth }
                    } else {
                        self.push(Step::If { condition }, site);
                        self.block(then, depth + 1, loop_depth);
                        if !otherwise.is_empty() {
                            self.push(Step::Else, site);
                            self.block(otherwise, depth + 1, loop_depth);
                        }
                        Step::EndIf
                    }
                }
                Action::Loop(body) => {
                    self.push(Step::Loop, site);
                    let start = self.steps.len();
                    self.block(body, depth + 1, depth);
                    let has_warp_operation =
                        self.steps[start..].iter().any(|inner| matches!(inner.step, Step::Warp { .. } | Step::Mma(_)));
                    Step::EndLoop { start, has_warp_operation }
                }
                Action::Break => Step::Break { condition: None, depth: loop_depth },
                Action::Barrier => Step::Barrier,
                Action::GridBarrier => Step::GridBarrier,
                Action::Assert(condition, why) => Step::Assert { condition: self.row(*condition), why: why.clone() },
                Action::Mma { sum, a, b } => {
                    self.has_partial_sync = true;
                    let tiles = [(0, sum), (1, a), (2, b)];
                    Step::Mma(tiles.map(|(offsets, tile)| TileAddress {
                        start: self.address(&tile.start, offsets, site),
                        stride: tile.stride as usize,
                    }))
                }
            };
            self.push(step, site);
        }
    }

    fn definition(&mut self, value: Value, expr: &Expr, site: Site) -> Step {
        let (target, subnormals) = (self.value(value), Subnormals::of(self.program));
        let mut compute =
            |function, operands: &[Operand]| Step::Compute { target, function, sources: self.rows_of(operands) };
        match expr {
            Expr::Op(op, operands) => compute(operation(*op, operands[0].ty(), subnormals), operands),
            Expr::Select(operands) => {
                compute(ternary(|condition, then, otherwise| if condition != 0 { then } else { otherwise }), operands)
            }
            Expr::Cast(operand, to) => compute(cast(operand.ty(), *to, subnormals), &[*operand]),
            Expr::Copy(operand) | Expr::Bitcast(operand, _) => Step::Copy { target, source: self.row(*operand) },
            Expr::Param(index) => {
                let Arg::Value(bytes) = &self.args[*index] else {
                    unreachable!("a scalar parameter is bound to a value")
                };
                let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                Step::Copy { target, source: self.row(Operand::Const(Scalar::from_bits(value.ty, bits))) }
            }
            Expr::Position(position, axis) => Step::Position { target, position: *position, axis: *axis },
            Expr::LaneId => {
                let source = self.lane_ids.unwrap_or_else(|| self.new_row());
                self.lane_ids = Some(source);
                Step::Copy { target, source }
            }
            Expr::Load(element) => {
                let load = Step::Load { target, from: self.address(element, 0, site) };
                if value.ty != Type::Bool {
                    return load;
                }
                self.push(load, site);
                Step::Compute { target, function: unary(|word| (word != 0).into()), sources: vec![target] }
            }
            Expr::Atomic(op, element, operands) => {
                let mut at = self.address(element, 0, site);
                // A lane that ignores the old value cannot have waited for anything.
                let acquire = self.program.acquires(*op, value);
                let purpose = if acquire { Purpose::Decision } else { Purpose::None };
                at.access =
                    Access { strength: Strength::Atomic(Scope::Device), acquire, release: true, purpose, ..at.access };
                self.has_partial_sync |= acquire;
                let combine = atomic(*op, value.ty, self.program.memory(element.memory).space);
                Step::Atomic { target, op: *op, at, combine, operands: self.rows_of(operands) }
            }
            Expr::Warp(op, operands) => {
                let function = match *op {
                    WarpOp::Shuffle(mode) => WarpFunction::Shuffle(mode),
                    WarpOp::Ballot => WarpFunction::Ballot,
                    WarpOp::Reduce(op) => WarpFunction::Reduce(operation(op, value.ty, subnormals)),
                };
                Step::Warp { target, function, operands: self.rows_of(operands) }
            }
        }
    }

    fn address(&mut self, element: &Element, offsets: Row, site: Site) -> Address {
        let size = self.program.memory(element.memory).ty.size();
        let (ty, shift) = (element.index.ty(), size.trailing_zeros());
        let unused_bits = if ty.is_signed() { 64 - ty.width() } else { 0 };
        let function = match ty {
            Type::U8 | Type::U16 | Type::U32 => unary(move |index| index << shift),
            // A huge index must stay out of bounds, and not wrap back in.
            _ => unary(move |index| {
                (((index << unused_bits) as i64 >> unused_bits).clamp(-1 << 59, 1 << 59) << shift) as u64
            }),
        };
        let sources = vec![self.row(element.index)];
        self.push(Step::Compute { target: offsets, function, sources }, site);
        let region = match element.memory {
            ir::Memory::Array(index) => RegionId::Group(index),
            ir::Memory::Buffer(index) => match self.args[index] {
                Arg::Buffer(buffer) => RegionId::Global(buffer),
                Arg::Value(_) => unreachable!("a buffer parameter is bound to a buffer"),
            },
        };
        Address { access: Access::plain(region, size, site), offsets }
    }

    fn push(&mut self, step: Step, site: Site) {
        self.steps.push(PlannedStep { step, site, skip_to: 0 });
    }

    fn rows_of(&mut self, operands: &[Operand]) -> Vec<Row> {
        operands.iter().map(|&operand| self.row(operand)).collect()
    }

    fn row(&mut self, operand: Operand) -> Row {
        match operand {
            Operand::Value(value) => self.value(value),
            Operand::Const(Scalar { bits, .. }) => {
                let row = self.constants.get(&bits).copied().unwrap_or_else(|| self.new_row());
                *self.constants.entry(bits).or_insert(row)
            }
        }
    }

    fn value(&mut self, value: Value) -> Row {
        let row = self.rows.get(&value.id).copied().unwrap_or_else(|| self.new_row());
        *self.rows.entry(value.id).or_insert(row)
    }

    fn new_row(&mut self) -> Row {
        self.row_count += 1;
        self.row_count - 1
    }
}

fn atomic(op: AtomicOp, ty: Type, space: Space) -> LaneFn {
    // The hardware's adder for global memory flushes f32 subnormals.
    let subnormals = if space == Space::Global { Subnormals::Flush } else { Subnormals::Keep };
    match op {
        AtomicOp::Add => operation(Op::Add, ty, subnormals),
        AtomicOp::Sub => operation(Op::Sub, ty, subnormals),
        AtomicOp::Min => operation(Op::Min, ty, Subnormals::Keep),
        AtomicOp::Max => operation(Op::Max, ty, Subnormals::Keep),
        AtomicOp::And => operation(Op::And, ty, Subnormals::Keep),
        AtomicOp::Or => operation(Op::Or, ty, Subnormals::Keep),
        AtomicOp::Xor => operation(Op::Xor, ty, Subnormals::Keep),
        AtomicOp::Nand => binary(move |old, value| !(old & value) & ty.mask()),
        AtomicOp::Exchange => binary(|_, value| value),
        AtomicOp::CompareExchange => ternary(|old, expected, value| if old == expected { value } else { old }),
        AtomicOp::Load => unary(|old| old),
    }
}
