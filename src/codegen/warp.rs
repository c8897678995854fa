//! Rewrites warp operations into what the hardware has: ballots and u32 shuffles that name the
//! lanes taking part, as one more operand.
//!
//! A GPU need not bring a warp's lanes back together after a branch, so `activemask` cannot say
//! who takes part. The members are worked out instead, by a ballot at every branch on the way.

use crate::{data::Type, ir::*, lanes::WARP};

pub(super) fn lower(program: &Program) -> Program {
    if !program.body.iter().any(has_warp_operation) {
        return program.clone();
    }
    let mut editor = Editor::like(program);
    editor.span = program.body[0].span;
    let members = editor.whole_warp(&program.signature);
    editor.block(&program.body, members, None);
    editor.program
}

fn has_warp_operation(stmt: &Stmt) -> bool {
    match &stmt.action {
        Action::If { then, otherwise, .. } => then.iter().chain(otherwise).any(has_warp_operation),
        Action::Loop(body) => body.iter().any(has_warp_operation),
        action => matches!(action, Action::Let(_, Expr::Warp(..))),
    }
}

fn word(bits: u32) -> Operand {
    Operand::of(Type::U32, bits.into())
}

impl Editor {
    /// `staying` is the enclosing loop's flag, which a lane clears in place of a `Break`: it must
    /// reach the ballot at the end of the iteration, which takes it out of the member mask.
    fn block(&mut self, block: &[Stmt], members: Operand, staying: Option<Value>) {
        for (index, stmt) in block.iter().enumerate() {
            self.span = stmt.span;
            let leaves = staying.filter(|_| stmt.has_break());
            match (&stmt.action, leaves) {
                (_, None) if !has_warp_operation(stmt) => self.push(stmt.action.clone()),
                (Action::Break, Some(staying)) => return self.push(Action::Set(staying, Operand::of(Type::Bool, 0))),
                (Action::Let(value, Expr::Warp(op, operands)), _) => {
                    let result = self.operation(*op, operands, members);
                    self.push(Action::Let(*value, Expr::Copy(result)));
                }
                (Action::If { condition, then, otherwise }, _) => {
                    let taken = self.ballot(*condition, members);
                    let others = self.op(Op::Xor, [members, taken]);
                    let then = self.nested(|editor| editor.block(then, taken, staying));
                    let otherwise = self.nested(|editor| editor.block(otherwise, others, staying));
                    self.push(Action::If { condition: *condition, then, otherwise });
                }
                (Action::Loop(body), _) => self.repeat(body, members),
                _ => self.push(stmt.action.clone()),
            }
            if let Some(flag) = leaves.filter(|_| index + 1 < block.len()) {
                let condition = self.define(Expr::Copy(Operand::Value(flag)));
                let remaining = self.ballot(condition, members);
                return self.when(condition, |editor| editor.block(&block[index + 1..], remaining, staying));
            }
        }
    }

    fn repeat(&mut self, body: &[Stmt], members: Operand) {
        let staying = self.variable(Expr::Copy(Operand::of(Type::Bool, 1)));
        let looping = self.variable(Expr::Copy(members));
        let body = self.nested(|editor| {
            editor.block(body, Operand::Value(looping), Some(staying));
            let remaining = editor.ballot(Operand::Value(staying), Operand::Value(looping));
            editor.push(Action::Set(looping, remaining));
            let condition = editor.define(Expr::Op(Op::Not, vec![Operand::Value(staying)]));
            editor.when(condition, |editor| editor.push(Action::Break));
        });
        self.push(Action::Loop(body));
    }

    /// The last warp of a workgroup may be short.
    fn whole_warp(&mut self, signature: &Signature) -> Operand {
        let threads = signature.threads() as u32;
        let short = threads % WARP as u32;
        if short == 0 {
            return word(u32::MAX);
        }
        let flat = self.flat(Position::Lid, signature.workgroup);
        let is_last = self.op(Op::Ge, [flat, word(threads - short)]);
        self.define(Expr::Select([is_last, word((1 << short) - 1), word(u32::MAX)]))
    }

    fn operation(&mut self, op: WarpOp, operands: &[Operand], members: Operand) -> Operand {
        match op {
            WarpOp::Ballot => self.ballot(operands[0], members),
            WarpOp::Reduce(combine) => self.reduce(combine, operands[0], members),
            WarpOp::Shuffle(mode) => {
                let lane = self.op(Op::And, [operands[1], word(31)]);
                self.shuffle(mode, operands[0], lane, members)
            }
        }
    }

    fn reduce(&mut self, combine: Op, mut value: Operand, members: Operand) -> Operand {
        let steps = [(16, 0x0000_0001), (8, 0x0001_0001), (4, 0x0101_0101), (2, 0x1111_1111), (1, 0x5555_5555)];
        if members == word(u32::MAX) {
            return steps.into_iter().fold(value, |value, (apart, _)| {
                let other = self.shuffle(ShuffleMode::Xor, value, word(apart), members);
                self.op(combine, [value, other])
            });
        }
        // The partner may be absent. By now every lane that is a multiple of `2 * apart` away from
        // it holds the same partial result, so any member among those will do.
        let lane = self.define(Expr::LaneId);
        for (apart, spaced) in steps {
            let partner = self.op(Op::Xor, [lane, word(apart)]);
            let first = self.op(Op::And, [partner, word(2 * apart - 1)]);
            let alike = self.op(Op::Shl, [word(spaced), first]);
            let present = self.op(Op::And, [alike, members]);
            let any = self.op(Op::Ne, [present, word(0)]);
            let lowest = self.op(Op::Ctz, [present]);
            let source = self.define(Expr::Select([any, lowest, lane]));
            let other = self.shuffle(ShuffleMode::Index, value, source, members);
            let both = self.op(combine, [value, other]);
            value = self.define(Expr::Select([any, both, value]));
        }
        value
    }

    fn shuffle(&mut self, mode: ShuffleMode, value: Operand, lane: Operand, members: Operand) -> Operand {
        let ty = value.ty();
        let unsigned = match ty {
            Type::U32 => return self.define(Expr::Warp(WarpOp::Shuffle(mode), vec![value, lane, members])),
            Type::U64 => {
                let high = self.op(Op::Shr, [value, Operand::of(ty, 32)]);
                let [low, high] = [value, high].map(|half| self.shuffle_as_word(mode, half, lane, members));
                let high = self.op(Op::Shl, [high, Operand::of(ty, 32)]);
                return self.op(Op::Or, [high, low]);
            }
            Type::Bool | Type::U8 | Type::U16 => return self.shuffle_as_word(mode, value, lane, members),
            _ => ty.unsigned(),
        };
        let bits = self.define(Expr::Bitcast(value, unsigned));
        let moved = self.shuffle(mode, bits, lane, members);
        self.define(Expr::Bitcast(moved, ty))
    }

    fn shuffle_as_word(&mut self, mode: ShuffleMode, value: Operand, lane: Operand, members: Operand) -> Operand {
        let bits = self.define(Expr::Cast(value, Type::U32));
        let moved = self.shuffle(mode, bits, lane, members);
        self.define(Expr::Cast(moved, value.ty()))
    }

    fn ballot(&mut self, condition: Operand, members: Operand) -> Operand {
        self.define(Expr::Warp(WarpOp::Ballot, vec![condition, members]))
    }
}
