//! A random program's data: inputs, operands, operations, and the stores that make its values count.

use super::generate::Generator;
use crate::{
    check::Binding,
    data::{Tensor, Type, corpus},
    ir::*,
    lanes::Space,
};
use strum::VariantArray;

impl Generator {
    pub fn ty(&mut self) -> Type {
        let choices = if self.one_in(8) { self.all_types.clone() } else { self.types.clone() };
        choices[self.below(choices.len())]
    }

    pub fn data(&mut self, ty: Type, len: usize) -> Vec<u64> {
        // Only a size can be refused, and these are small.
        let data = corpus::edge_heavy(ty, len, &mut self.rng);
        data.map_or_else(|_| vec![0; len], |data| data.iter().map(|element| element.bits).collect())
    }

    pub fn parameter(&mut self, stem: &str, role: Role, ty: Type, bits: &[u64]) -> usize {
        let name = format!("{stem}{}", self.editor.program.signature.params.len());
        // One that is left unbound fails the check.
        self.bindings.extend(Tensor::from_bits(ty, bits).map(|tensor| (name.clone(), Binding::Data(tensor))));
        self.editor.declare(name, role, ty, bits.len())
    }

    pub fn scalar_parameter(&mut self, ty: Type) -> Operand {
        let bits = self.data(ty, 1);
        let index = self.parameter("p", Role::Scalar, ty, &bits);
        self.editor.define(Expr::Param(index))
    }

    /// Defines a value that later statements may take.
    pub fn define_in_scope(&mut self, expr: Expr) -> Value {
        let value = self.editor.variable(expr);
        self.scope.values.push(value);
        self.unread.push(value);
        value
    }

    pub fn operand(&mut self, ty: Type) -> Operand {
        if self.one_in(6) { Operand::of(ty, self.data(ty, 1)[0]) } else { self.value(ty) }
    }

    /// Mostly a recent one.
    pub fn value(&mut self, ty: Type) -> Operand {
        let recent = if self.one_in(3) { usize::MAX } else { 3 };
        let known: Vec<Value> =
            self.scope.values.iter().rev().copied().filter(|value| value.ty == ty).take(recent).collect();
        let is_fresh = self.one_in(1 + 2 * known.len().min(3));
        let value = self.any(known).filter(|_| !is_fresh).unwrap_or_else(|| self.input(ty));
        // A chain of operations soon settles on 0 or NaN, so some intermediate results are stored too.
        if !self.one_in(3) {
            self.unread.retain(|unread| *unread != value);
        }
        Operand::Value(value)
    }

    fn input(&mut self, ty: Type) -> Value {
        let mut bits = self.data(ty, self.threads());
        if ty == Type::Bool && self.one_in(2) {
            bits.iter_mut().for_each(|word| *word *= self.rng.bits());
        }
        let memory = Memory::Buffer(self.parameter("x", Role::Input, ty, &bits));
        self.scope.readable.push(memory);
        self.define_in_scope(Expr::Load(Element { memory, index: self.thread }))
    }

    pub fn condition(&mut self) -> Operand {
        let ty = self.ty();
        if ty == Type::Bool {
            return self.value(ty);
        }
        let (op, operands) = (self.pick([Op::Lt, Op::Le, Op::Gt, Op::Ge, Op::Ne]), [self.value(ty), self.operand(ty)]);
        self.editor.op(op, operands)
    }

    /// Any element of `memory`, by an index of any integer type.
    pub fn element(&mut self, memory: Memory) -> Element {
        let (len, number) = (self.editor.program.memory(memory).len, self.value(Type::U32));
        let index = self.editor.op(Op::Rem, [number, Operand::word(len)]);
        let fits = |ty: &Type| ty.is_int() && ty.int_range().is_some_and(|(_, max)| max >= len as i128);
        let ty = self.any(self.all_types.clone().into_iter().filter(fits)).unwrap_or(Type::U32);
        Element { memory, index: self.editor.cast(index, ty) }
    }

    pub fn exact_operations(ty: Type) -> impl Iterator<Item = Op> {
        Op::for_type(ty).filter(move |op| op.bound(ty) == 0)
    }

    pub fn computation(&mut self) {
        let ty = self.ty();
        let expr = match self.below(20) {
            0..3 => {
                let from = self.ty();
                Expr::Cast(self.operand(from), ty)
            }
            3 if ty != Type::Bool => {
                let alike =
                    Type::SCRIPTED.iter().copied().filter(|other| other.size() == ty.size() && *other != Type::Bool);
                let (source, to) = (self.value(ty), self.any(alike).unwrap_or(ty));
                Expr::Bitcast(if ty.is_float() { self.editor.portable_bits(source) } else { source }, to)
            }
            4 => Expr::Select([self.condition(), self.operand(ty), self.operand(ty)]),
            5 => match self.any(Position::VARIANTS.iter().copied()).filter(|_| !self.one_in(6)) {
                Some(position) => Expr::Position(position, self.below(3)),
                None => Expr::LaneId,
            },
            6 => Expr::Copy(self.scalar_parameter(ty)),
            7 if !self.scope.readable.is_empty() => {
                let chosen = self.below(self.scope.readable.len());
                Expr::Load(self.element(self.scope.readable[chosen]))
            }
            _ => {
                let op = self.any(Self::exact_operations(ty)).unwrap_or(Op::Eq);
                Expr::Op(op, (0..op.info().arity).map(|_| self.operand(ty)).collect())
            }
        };
        self.define_in_scope(expr);
    }

    pub fn approximation(&mut self) {
        if let Some((op, ty)) = self.approximate {
            let operand = self.operand(ty);
            let result = self.editor.op(op, [operand]);
            self.store_as_it_is(result);
        }
    }

    pub fn local_array(&mut self) {
        let (ty, len) = (self.ty(), 1 + self.below(5));
        let memory = self.array(Space::Local, ty, len);
        for index in 0..len {
            let first = self.operand(ty);
            self.editor.push(Action::Store(Element { memory, index: Operand::word(index) }, first));
        }
        let (written, source) = (self.element(memory), self.operand(ty));
        self.editor.push(Action::Store(written, source));
        self.read_from(memory);
    }

    pub fn array(&mut self, space: Space, ty: Type, len: usize) -> Memory {
        let arrays = &mut self.editor.program.arrays;
        arrays.push(Array { space, name: None, ty, len, span: self.editor.span });
        Memory::Array(arrays.len() - 1)
    }

    pub fn read_from(&mut self, memory: Memory) {
        self.scope.readable.push(memory);
        let element = self.element(memory);
        self.define_in_scope(Expr::Load(element));
    }

    /// The program's tolerance is for its approximate results alone, so other floats go as bits then.
    pub fn store(&mut self, mut value: Operand) {
        // A comparison gives a bool even where the repertoire has no buffers of them.
        if !self.repertoire.has("store", &[value.ty()]) {
            if !self.repertoire.has("cast", &[value.ty(), Type::U32]) {
                return;
            }
            value = self.editor.cast(value, Type::U32);
        }
        let as_bits = self.approximate.is_some() && value.ty().is_float();
        let value = if as_bits { self.editor.portable_bits(value) } else { value };
        self.store_as_it_is(value);
    }

    fn store_as_it_is(&mut self, value: Operand) {
        let memory = Memory::Buffer(self.parameter("out", Role::Inout, value.ty(), &vec![0; self.threads()]));
        self.editor.push(Action::Store(Element { memory, index: self.thread }, value));
    }
}
