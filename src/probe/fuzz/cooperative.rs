//! Barriers, atomics, warp operations and `mma` in a random program, each in a pattern that has one right answer.

use super::generate::{Generator, Nesting, Uniformity};
use crate::{
    data::{Number, Scalar, Type},
    ir::*,
    lanes::{Space, WARP},
};
use strum::VariantArray;

const ATOMIC_TYPES: [Type; 6] = [Type::U32, Type::I32, Type::U64, Type::I64, Type::F32, Type::F64];
const COMMUTING: [AtomicOp; 7] =
    [AtomicOp::Add, AtomicOp::Sub, AtomicOp::Min, AtomicOp::Max, AtomicOp::And, AtomicOp::Or, AtomicOp::Xor];

impl Generator {
    /// Each thread writes its own element, and between two barriers reads any.
    pub fn exchange(&mut self, nesting: Nesting) {
        let ty = self.ty();
        let (memory, index, barrier) = if nesting.uniformity == Uniformity::Grid && self.one_in(4) {
            let buffer = self.parameter("across", Role::Inout, ty, &vec![0; self.threads()]);
            (Memory::Buffer(buffer), self.thread, Action::GridBarrier)
        } else {
            (self.array(Space::Shared, ty, self.workgroup_threads()), self.local_thread, Action::Barrier)
        };
        let own = self.value(ty);
        self.editor.push(Action::Store(Element { memory, index }, own));
        self.read_between(barrier, memory, nesting);
    }

    fn read_between(&mut self, barrier: Action, memory: Memory, nesting: Nesting) {
        self.editor.push(barrier.clone());
        self.read_from(memory);
        self.some_statements(nesting);
        self.scope.readable.retain(|&readable| readable != memory);
        self.editor.push(barrier);
    }

    /// The threads update a shared array by one kind of atomic, and then read it.
    pub fn gather_in_shared(&mut self, nesting: Nesting) {
        let (op, ty) = self.commuting();
        let len = (1 + self.below(4)).min(self.workgroup_threads());
        let (memory, first) = (self.array(Space::Shared, ty, len), self.value(ty));
        let first = self.summable(op, first);
        let (index, has_element) = (self.local_thread, self.editor.op(Op::Lt, [self.local_thread, Operand::word(len)]));
        self.editor.when(has_element, |editor| editor.push(Action::Store(Element { memory, index }, first)));
        self.editor.push(Action::Barrier);
        self.scope.contended.push((memory, op));
        self.update(memory, op);
        self.some_statements(nesting);
        self.scope.contended.retain(|&(contended, _)| contended != memory);
        self.read_between(Action::Barrier, memory, nesting);
    }

    fn commuting(&mut self) -> (AtomicOp, Type) {
        let ty = self.pick(ATOMIC_TYPES);
        (self.any(COMMUTING.into_iter().filter(|op| op.accepts(ty))).unwrap_or(AtomicOp::Add), ty)
    }

    /// Floats add up in any order only while they are small whole numbers.
    fn summable(&mut self, op: AtomicOp, operand: Operand) -> Operand {
        if !operand.ty().is_float() || !matches!(op, AtomicOp::Add | AtomicOp::Sub) {
            return operand;
        }
        let whole = self.editor.cast(operand, Type::I8);
        self.editor.cast(whole, operand.ty())
    }

    pub fn contended_atomic(&mut self) {
        let known = self.any(self.scope.contended.clone()).filter(|_| !self.one_in(4));
        let (memory, op) = known.unwrap_or_else(|| {
            let ((op, ty), len) = (self.commuting(), 1 + self.below(4));
            let first = if ty.is_float() { self.small_whole_numbers(ty, len) } else { self.data(ty, len) };
            let memory = Memory::Buffer(self.parameter("total", Role::Inout, ty, &first));
            self.scope.contended.push((memory, op));
            (memory, op)
        });
        self.update(memory, op);
    }

    /// The old value depends on the order, so nothing reads it.
    fn update(&mut self, memory: Memory, op: AtomicOp) {
        let (element, operand) = (self.element(memory), self.operand(self.editor.program.memory(memory).ty));
        let operand = self.summable(op, operand);
        self.editor.define(Expr::Atomic(op, element, vec![operand]));
    }

    /// Any atomics, on an element that is the thread's alone.
    pub fn private_atomic(&mut self) {
        let ty = self.pick(ATOMIC_TYPES);
        let element = if self.one_in(2) {
            let first = self.data(ty, self.threads());
            Element { memory: Memory::Buffer(self.parameter("own", Role::Inout, ty, &first)), index: self.thread }
        } else {
            let memory = self.array(Space::Shared, ty, self.workgroup_threads());
            let (element, first) = (Element { memory, index: self.local_thread }, self.operand(ty));
            self.editor.push(Action::Store(element, first));
            element
        };
        for _ in 0..1 + self.below(2) {
            let op = self.any(AtomicOp::VARIANTS.iter().copied().filter(|op| op.accepts(ty))).unwrap_or(AtomicOp::Load);
            let mut operands: Vec<Operand> = (0..op.arity()).map(|_| self.operand(ty)).collect();
            if op == AtomicOp::CompareExchange {
                let (matches, held) = (self.condition(), self.editor.define(Expr::Load(element)));
                operands[0] = self.editor.define(Expr::Select([matches, held, operands[0]]));
            }
            self.define_in_scope(Expr::Atomic(op, element, operands));
        }
        self.define_in_scope(Expr::Load(element));
    }

    pub fn warp_operation(&mut self) {
        let (op, ty) = (self.pick(WarpOp::ALL).1, self.ty());
        let expr = match op {
            WarpOp::Ballot => Expr::Warp(op, vec![self.condition()]),
            WarpOp::Reduce(combine) => {
                let ty = if combine.info().domain.contains(ty) { ty } else { Type::U32 };
                Expr::Warp(op, vec![self.value(ty)])
            }
            WarpOp::Shuffle(mode) => Expr::Warp(op, vec![self.value(ty), self.present_lane(mode)]),
        };
        self.define_in_scope(expr);
    }

    /// A shuffle's second operand. Where it would name a lane that is not here, it names the thread's own.
    fn present_lane(&mut self, mode: ShuffleMode) -> Operand {
        let wanted = self.operand(Type::U32);
        let editor = &mut self.editor;
        let lane = editor.define(Expr::LaneId);
        let (source, own) = match mode {
            ShuffleMode::Up => (editor.op(Op::Sub, [lane, wanted]), Operand::word(0)),
            ShuffleMode::Down => (editor.op(Op::Add, [lane, wanted]), Operand::word(0)),
            ShuffleMode::Xor => (editor.op(Op::Xor, [lane, wanted]), Operand::word(0)),
            ShuffleMode::Index => (wanted, lane),
        };
        let present = editor.define(Expr::Warp(WarpOp::Ballot, vec![Operand::of(Type::Bool, 1)]));
        let shifted = editor.op(Op::Shr, [present, source]);
        let bit = editor.op(Op::And, [shifted, Operand::word(1)]);
        let is_present = editor.cast(bit, Type::Bool);
        editor.define(Expr::Select([is_present, wanted, own]))
    }

    /// Each warp adds to a tile of its own, and the sums are exact.
    pub fn mma(&mut self) {
        let [a, b] = [(); 2].map(|()| {
            let (stride, start) = (self.pick([16, 24, 32]), 16 * self.below(3));
            let cells = self.small_whole_numbers(Type::F16, start + Tile::SIDE * stride);
            let memory = Memory::Buffer(self.parameter("factor", Role::Input, Type::F16, &cells));
            Tile { start: Element { memory, index: Operand::word(start) }, stride: stride as u32 }
        });
        let stride = self.pick([16, 20]);
        let cells = self.small_whole_numbers(Type::F32, self.threads() / WARP * Tile::SIDE * stride);
        let memory = Memory::Buffer(self.parameter("sum", Role::Inout, Type::F32, &cells));
        let editor = &mut self.editor;
        let group = editor.flat(Position::GroupId, self.grid);
        let earlier = editor.op(Op::Mul, [group, Operand::word(editor.program.signature.threads() / WARP)]);
        let within = editor.op(Op::Div, [self.local_thread, Operand::word(WARP)]);
        let warp = editor.op(Op::Add, [earlier, within]);
        let index = editor.op(Op::Mul, [warp, Operand::word(Tile::SIDE * stride)]);
        editor.push(Action::Mma { sum: Tile { start: Element { memory, index }, stride: stride as u32 }, a, b });
    }

    fn small_whole_numbers(&mut self, ty: Type, len: usize) -> Vec<u64> {
        (0..len)
            .map(|_| Scalar::new(ty, Number::Int(self.below(9) as i128 - 4)).map_or(0, |whole| whole.bits))
            .collect()
    }
}
